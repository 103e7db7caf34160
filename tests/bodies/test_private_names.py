"""A model may use any private name of its own, and the layer keeps to the kernel's hooks."""

from dataclasses import dataclass

import pytest
from shapely import LineString, box

from evsim import HERE, Agent, Model, ModelError, Row, Simulation
from evsim import bodies as layer
from evsim.bodies import (
    LAWS,
    Body,
    Door,
    Drive,
    Emit,
    Environment,
    Field,
    Frame,
    Ground,
    Heightmap,
    Junction,
    Light,
    Limits,
    Move,
    Pedestrian,
    Seek,
    Vehicle,
)
from tests.bodies.plans import feature, ground_of
from tests.bodies.streets import crossroads, line, roads_of

# The layer makes these, and a model only reads them.
RESULTS = {"Change", "Feedback", "Percept", "Reaction"}
CLASSES = [
    thing
    for name in layer.__all__
    if name not in RESULTS and isinstance(thing := getattr(layer, name), type)
]


def taken(names):
    private = {name for name in names if name.startswith("_") and "__" not in name}
    return {name for name in private if not name.startswith("_evsim")} - {"_abc_impl"}


@pytest.mark.parametrize("cls", CLASSES)
def test_a_class_declares_no_name_that_a_model_might_choose(cls):
    assert not taken(dir(cls))


def test_a_run_gives_its_objects_no_name_that_a_model_might_choose():
    def setup(world):
        world.spawn(Pedestrian, (1, 1))
        world.spawn(Body, (8, 8))
        world.spawn(Door, name="D", cycle=(0.3, 0.3))
        world.spawn(Field, diffusion=1.0)
        world.spawn(Vehicle, (20, 100))
        for junction in Junction.spawn_all(world):
            junction.add_lights()

    ground = ground_of(
        feature(box(0, 0, 10, 10), "floor"),
        feature(LineString([(5, 0), (5, 2)]), "door", name="D"),
    )
    rows = [
        Row(Vehicle, Drive(), priority=2),
        Row(Pedestrian, Seek(goal=(9, 1), duration=5), priority=1),
        Row(Body, Emit(duration=5), Field),
    ]
    space = Environment(ground=ground, roads=crossroads())
    simulation = Simulation(Model(rows, setup, space))
    simulation.run(1)
    agents = simulation.world.agents(Agent)
    agents[0].perceive()
    assert any(isinstance(agent, Light) for agent in agents)
    terrain = Heightmap([[0.0, 1.0]])
    maps = [ground, space.roads, terrain, Ground(heightmap=terrain), Frame()]
    interactions = [rule.interaction for rule in simulation.world._evsim.matrix.rules]
    for thing in [space, *maps, *space.laws, *agents, agents[0].frustum, *interactions]:
        assert not taken(vars(thing)), thing


def test_a_models_private_names_move_nothing():
    class Rider(Body):
        _row: int = 1
        _physics = _z = _carried = _effort = "mine"

        def _entered(self):
            raise AssertionError

    class Guest(Agent):
        _entered = _admit = _leaving = _row = True

    class Walk(Move):
        _emit = _read = _subject = _around_begin = None

    def setup(world):
        world.spawn(Rider, (1, 1))
        world.spawn(Rider, (1, 5), _row=0)
        world.remove(world.spawn(Guest))

    model = Model([Row(Rider, Walk(velocity=(1, 0), duration=9))], setup, Environment(9, 9))
    simulation = Simulation(model)
    simulation.run(2)
    places = [(rider.x, rider.y, rider.z) for rider in simulation.world.agents(Rider)]
    assert places == [pytest.approx((3, 1, 0)), pytest.approx((3, 5, 0))]


def test_a_law_that_extends_a_built_in_one_acts_on_bodies_at_rest():
    @dataclass(frozen=True)
    class LateWind(Limits):
        def __call__(self, reaction):
            super().__call__(reaction)
            reaction.velocity[:, 0] += reaction.time >= 1

    space = Environment(9, 9, laws=[LateWind(), *LAWS[1:]])
    simulation = Simulation(Model([], lambda world: world.spawn(Body, (1, 1)), space))
    simulation.run(3)
    assert simulation.world.agents(Body)[0].x == pytest.approx(3)


@pytest.mark.parametrize("method", ["place", "offset", "distance", "bearing"])
def test_an_environment_with_its_own_geometry_is_refused(method):
    with pytest.raises(ModelError, match="Blocks has its own place, offset, distance or bearing"):
        type("Blocks", (Environment,), {method: lambda self, a, b: 0})(9, 9)
    assert type("Park", (Environment,), {})(9, 9).dimensions == 2


def test_a_vehicle_outside_the_space_finds_those_in_reach():
    space = Environment(roads=roads_of(line((0, 0), (100, 0))))
    world = Simulation(Model([], lambda world: None, space)).world
    car = world.spawn(Vehicle, (50, -2))
    assert car.y < -1
    others = [world.spawn(Agent, (45 + i / 2, j / 2)) for i in range(20) for j in range(8)]
    for reach in (1.0, 2.0, 3.0, 4.5):
        expected = [a for a in others if abs(complex(a.x - car.x, a.y - car.y)) <= reach]
        assert world.near(car, Agent, reach) == expected
    assert world.near(car, Agent, HERE) == [a for a in others if int(a.x) == int(car.x) and a.y < 1]
