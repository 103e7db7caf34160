import random

import pytest
import shapely

from evsim import Model, ModelError, Row, Simulation
from evsim.bodies import (
    LAWS,
    Body,
    Crossing,
    Drive,
    Environment,
    GiveWay,
    Junction,
    NoRoom,
    Pedestrian,
    Seek,
    Vehicle,
    place,
)
from tests.bodies.streets import footprints, line, roads_of

ROAD = line((0, 20), (400, 20))


class Walker(Pedestrian):
    to: tuple = ()


class Walk(Seek):
    duration = 999

    def goal(self, source, target, world):
        return source.to

    def effect(self, source, target, world):
        world.remove(source)


def street(setup, *more):
    rows = [Junction.row(Vehicle), Row(Vehicle, Drive()), Row(Walker, Walk())]
    space = Environment(400, 40, roads=roads_of(ROAD, *more), laws=[GiveWay(), *LAWS], refresh=0.2)
    return Simulation(Model(rows, setup, space), trace=True)


def watch(simulation, until):
    """The least distance from a walker's edge to a vehicle, and the hardest braking."""
    least, hardest, speeds, world = 99, 0, {}, simulation.world
    for step in range(1, int(until * 5) + 1):
        simulation.run(step / 5 - 1e-4)
        cars, walkers = world.agents(Vehicle), world.agents(Walker)
        if cars and walkers:
            points = shapely.points([(w.x, w.y) for w in walkers])
            apart = shapely.distance(footprints(cars)[:, None], points).min()
            least = min(least, apart - walkers[0].radius)
        for car in cars:
            hardest = max(hardest, (speeds.get(car, 0) - car.speed) * 5)
            speeds[car] = car.speed
    return least, hardest


@pytest.mark.parametrize(
    ("fields", "y", "stops"),
    [
        ({}, 18.25, True),
        ({"fixed": True, "length": 1, "width": 10}, 20, True),
        ({"solid": False}, 18.25, False),
        ({}, 16.4, False),
    ],
)
def test_a_vehicle_brakes_for_a_solid_body_in_its_way_and_goes_on_once_that_is_gone(
    fields, y, stops
):
    def setup(world):
        world.spawn(Vehicle, (20, 18))
        world.spawn(Body, (100, y), **fields)

    simulation = street(setup)
    assert watch(simulation, 18)[1] < 2.01
    car, body = simulation.world.agents(Body)
    if not stops:
        assert car.x > 150
        return
    assert car.speed == 0 and 95 < car.x < 96.6 and car.feedback.obstacle is body
    simulation.world.remove(body)
    simulation.run(25)
    assert car.x > 110


@pytest.mark.parametrize("by", ["hand", "map", None])
def test_a_walker_goes_first_at_a_crossing_and_elsewhere_waits_for_a_gap(by):
    def setup(world):
        Junction.spawn_all(world)
        for x in range(10, 100, 15):
            world.spawn(Vehicle, (x, 18))
        if by == "hand":
            world.spawn(Crossing, (170, 20))
        world.at(11, lambda world: world.spawn(Walker, (170, 14), to=(170, 26)))

    simulation = street(setup, *[line((170, 5), (170, 35), highway="footway")] * (by == "map"))
    least, hardest = watch(simulation, 40)
    (walk,) = (r for r in simulation.result().trace if r.interaction == "Walk")
    assert least > 0.2 and hardest < 4.5 and walk.outcome == "done"
    assert (walk.end - walk.start < 15) == bool(by)


@pytest.mark.slow
def test_walkers_who_cross_anywhere_never_touch_a_vehicle():
    draw = random.Random(1)

    def walker(world):
        x, (start, end) = draw.uniform(150, 250), draw.sample([12, 28], 2)
        world.spawn(Walker, (x, start), to=(x + draw.uniform(-9, 9), end))

    def setup(world):
        Junction.spawn_all(world)
        world.spawn(Crossing, (200, 20))
        for x in range(20, 380, 40):
            world.spawn(Vehicle, (x, 18))
            world.spawn(Vehicle, (x, 22))
        world.every(2.3, walker)

    simulation = street(setup)
    assert watch(simulation, 90)[0] > 0
    assert simulation.result().outcomes["Walk"]["done"] > 20


@pytest.mark.slow
def test_a_crowd_at_the_kerb_pushes_nobody_into_the_traffic():
    def crowd(world):
        for _ in range(40):
            place(world, Walker, (197, 6, 203, 13), to=shapely.box(190, 26, 210, 30))

    def setup(world):
        Junction.spawn_all(world)
        for x in range(20, 380, 20):
            world.spawn(Vehicle, (x, 18))
            world.spawn(Vehicle, (x, 22))
        world.at(8, crowd)

    simulation = street(setup)
    least, hardest = watch(simulation, 50)
    assert least > 0.1 and hardest < 4.5
    assert simulation.result().outcomes["Walk"]["done"] > 30


def test_a_walker_goes_round_a_parked_vehicle():
    def setup(world):
        world.spawn(Vehicle, (100, 18), max_speed=0)
        world.spawn(Walker, (100, 14), to=(100, 26))

    simulation = street(setup)
    assert watch(simulation, 16)[0] > 0.1 and not simulation.world.count(Walker)


def test_mistakes():
    with pytest.raises(ModelError, match="Crossing is at .* 19 m from the nearest road"):
        street(lambda world: world.spawn(Crossing, (50, 39)))
    with pytest.raises(NoRoom, match="Body 0 is too near"):
        street(lambda world: [world.spawn(kind, (50, 18)) for kind in (Body, Vehicle)])
