"""Bodies in the world: coming and going, being found, and being watched."""

from math import floor, hypot

import pytest
import shapely
from pytest import approx

from evsim import (
    HERE,
    Agent,
    Linear,
    Model,
    ModelError,
    Row,
    Simulation,
    load_checkpoint,
    save_checkpoint,
)
from evsim.bodies import Body, Environment, Limits, Move, NoRoom, listen, place
from tests.bodies.motion.test_laws_hold import Thing, scene
from tests.bodies.plans import feature, ground_of


class Crate(Body):
    length, width, heading = 2.0, 0.2, 1.0


def empty(**options):
    return Simulation(Model([], lambda world: None, Environment(10, 10, **options))).world


def poses(simulation):
    return [(b.id, b.x, b.y, b.z, b.heading, b.feedback) for b in simulation.world.agents(Body)]


def test_watching_pausing_and_saving_change_nothing(tmp_path):
    model = scene(Environment(7, 7, ceiling=3))
    whole, pieces = Simulation(model, trace=True), Simulation(model, trace=True, every=0.07)
    heard = []
    listen(pieces.world, heard.append)
    pieces.run(0.1)
    pieces.run(1.234)
    save_checkpoint(pieces, tmp_path / "run.ckpt")
    resumed = load_checkpoint(tmp_path / "run.ckpt")
    assert whole.run(3).trace == pieces.run(3).trace == resumed.run(3).trace
    assert repr(poses(whole)) == repr(poses(pieces)) == repr(poses(resumed))
    assert {change.kind for change in heard} == {"appeared", "moved", "removed"}


def test_a_listener_can_follow_every_body_from_its_changes():
    simulation, last = Simulation(scene(Environment(7, 7))), {}
    stop = listen(simulation.world, lambda change: last.update({change.agent: change}))
    simulation.run(2.345)
    followed = [(body, change) for body, change in last.items() if body.alive]
    assert len(followed) > 8
    for body, change in followed:
        ahead = [
            p + v * (2.345 - change.time)
            for p, v in zip(change.position, change.velocity, strict=True)
        ]
        assert (body.x, body.y, body.z) == approx(ahead)
    stop()
    simulation.run(3)
    assert max(change.time for change in last.values()) <= 2.345


@pytest.mark.parametrize("meddle", [lambda w: w.spawn(Agent), lambda w: w.random.random()])
def test_a_listener_cannot_meddle(meddle):
    simulation = Simulation(scene(Environment(7, 7)))
    listen(simulation.world, lambda change: meddle(simulation.world))
    with pytest.raises(ModelError, match="A listener cannot"):
        simulation.run(1)


def test_distances_and_cells_find_bodies_where_they_are_now():
    simulation = Simulation(scene(Environment(7, 7)), seed=4)
    world = simulation.world
    for k in range(9):
        world.spawn(Agent, (k * 0.7, 6 - k * 0.6))
    for k in range(1, 25):
        simulation.run(k * 0.083)
        for a in world.agents(Agent)[::3]:
            for family in (Agent, Thing):
                others = [b for b in world.agents(family) if b is not a]
                close = [b for b in others if hypot(a.x - b.x, a.y - b.y) <= 1.7]
                assert world.near(a, family, 1.7) == close
                here = [b for b in others if (floor(a.x), floor(a.y)) == (floor(b.x), floor(b.y))]
                assert world.near(a, family, HERE) == here


def test_a_taken_place_is_refused_and_nothing_changes():
    world = empty()
    crate, ball = world.spawn(Crate, (5, 5)), world.spawn(Body, (1, 1))
    with pytest.raises(NoRoom, match=r"Crate at \(5, 5\): it would overlap Crate 0"):
        world.spawn(Crate, (5, 5), heading=-0.5)  # Crossed, with no corner inside the other.
    with pytest.raises(NoRoom, match="it would overlap a wall"):
        world.move(ball, 0.1, 3)
    assert (ball.x, ball.y, crate.heading, crate.radius) == (1, 1, 1, 0)
    world.move(ball, 8, 2)
    assert world.spawn(Body, (1, 1)).id == 2 and world.near(ball, Body, 4.5) == [crate]
    assert world.spawn(Body, (1, 1), solid=False).alive


def test_a_removed_body_keeps_its_last_pose():
    world = empty(ceiling=9)
    crate = world.spawn(Crate, (5, 4), flies=True, z=2)
    world.remove(crate)
    world.spawn(Body, (1, 1))
    assert (crate.x, crate.y, crate.z, crate.heading, crate.speed) == (5, 4, 2, 1, 0)


def test_a_birthplace_may_have_a_height():
    world = empty(ceiling=9)
    high = world.spawn(Body, (5, 4, 3), flies=True)
    beside = world.spawn(Body, high, flies=True, solid=False)
    assert (high.x, high.y, high.z) == (beside.x, beside.y, beside.z) == (5, 4, 3)


def test_place_fills_an_area_and_says_when_it_is_full():
    world, area = empty(), shapely.Point(5, 5).buffer(1)
    with pytest.raises(NoRoom, match="200 tries found no room"):
        for _ in range(30):
            body = place(world, Body, area)
            assert hypot(body.x - 5, body.y - 5) <= 1
    assert world.count(Body) >= 8


def test_place_gives_each_part_of_an_area_its_floor():
    def at(z, kind, *corners, **more):
        return feature(shapely.box(*corners), kind, elevation=z, **more)

    floors = [at(z, "floor", 0, 0, 10, 10) for z in (-4, 0, 4)]
    shops = at(0, "area", 0, 0, 4, 9, name="shops"), at(4, "area", 6, 0, 9, 9, name="shops")
    world = empty(ground=ground_of(*floors, *shops, at(-4, "area", 0, 0, 9, 9, name="cellar")))
    assert place(world, Body, "cellar").z == -4
    bodies = [place(world, Body, "shops") for _ in range(20)]
    assert {(body.x > 5, body.z) for body in bodies} == {(False, 0), (True, 4)}


def test_place_copes_with_slivers_and_with_areas_that_overhang():
    world = empty()
    body = place(world, Body, shapely.Polygon([(1, 1), (9, 9), (9, 9 + 1e-9)]))
    assert body.x == approx(body.y)
    assert place(world, Body, (8, 0, 800, 2), fixed=True).x < 10
    with pytest.raises(ModelError, match="outside the environment"):
        place(world, Body, (11, 0, 12, 2))


def test_a_mixin_gives_only_the_first_heading():
    class Animal(Agent):
        heading = 1.0

    class Deer(Animal, Body):
        pass

    rows = [Row(Deer, Move(turn=0.5, duration=9))]
    simulation = Simulation(Model(rows, lambda world: world.spawn(Deer, (3, 3)), Environment(9, 9)))
    simulation.run(2)
    assert simulation.world.agents(Deer)[0].heading == approx(2)


def test_a_body_can_become_only_a_body():
    class Other(Body):
        pass

    world = empty()
    body = world.spawn(Body, (3, 3))
    world.become(body, Other, max_speed=2)
    assert (body.x, body.max_speed, world.agents(Other)) == (3, 2, [body])
    for family, fields in [(Agent, {}), (Body, {"radius": 2})]:
        with pytest.raises(ModelError, match="cannot"):
            world.become(body, family, **fields)
    assert type(body) is Other


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda w: w.spawn(Body, (3, 3), radius=0), "Body.radius must be more than zero"),
        (lambda w: w.spawn(Body, (3, 3), max_speed=-1), "Body.max_speed must be zero or more"),
        (lambda w: w.spawn(Body, (3, 3), tags=[1]), "Body.tags must be a collection of text"),
        (lambda w: w.spawn(Body, (3, 3), z=1), "z=1 in a 2D environment"),
        (lambda w: setattr(w.spawn(Body, (3, 3)), "heading", 1), "emit an influence"),
        (lambda w: setattr(w.spawn(Body, (3, 3)), "radius", 1), "cannot be changed"),
        (lambda w: setattr(w.spawn(Body, (3, 3)), "speed", 1), "Body 0.speed cannot be set"),
        (lambda w: type("Ant", (Body,), {"speed": 1.3}), "Ant.speed is built in"),
        (lambda w: type("Ant", (Body,), {"max_speed": Linear(1, 1)}), "must be a plain value"),
        (lambda w: type("Ant", (Body,), {"drag": property(id)}), "must be a plain value"),
        (lambda w: w.spawn(Body, (3, 3), filters=lambda self, percept: True), "Body.filters"),
        (lambda w: place(w, Body, "hall"), "An area must be"),
        (lambda w: Environment(), "The width of"),
        (lambda w: Environment(9, 9, laws=[Limits]), r"write Limits\(\)"),
        (lambda w: Environment(9, 9, ground="plan.json"), r"must be Ground\(...\)"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(ModelError, match=message):
        mistake(empty())
