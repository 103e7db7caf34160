from math import hypot

import pytest
import shapely
from shapely import LineString, Point, box

from evsim import Agent, Model, ModelError, Row, Simulation, load_checkpoint, save_checkpoint
from evsim.bodies import LAWS, Body, Door, Environment, GiveWay, Ground, Move, Pedestrian, Seek
from evsim.bodies.walking import wayfinding
from evsim.minds import Actor, Behaviour, Context, Resource, context_rows


class Walker(Body):
    idle = None


class Other(Body):
    idle = None


class Once(Seek):
    duration = 60
    speed = 1.0

    def trigger(self, source, target, world):
        return source.feedback is None


def drawn(*features):
    """A ground from pairs of a geometry and its properties."""
    items = [
        {"type": "Feature", "geometry": shape.__geo_interface__, "properties": properties}
        for shape, properties in features
    ]
    return Ground({"type": "FeatureCollection", "features": items}, units="metres")


# A wall at x = 10, with a door at the bottom and a gap at the top.
HALLS = drawn(
    (box(0, 0, 20, 10), {}),
    (LineString([(10, 0), (10, 8)]), {}),
    (LineString([(10, 1), (10, 3)]), {"kind": "door", "name": "gate"}),
    (box(11, 5, 12, 6), {"kind": "area", "name": "behind"}),
    (box(0, 5, 1, 6), {"kind": "area", "name": "far"}),
    (box(15, 5, 19, 9), {"kind": "blocked"}),
)


def trip(seek, space=None, start=(2, 2), more=None, rows=(), target=None, engine="event", **fields):
    def setup(world):
        world.spawn(Walker, start, **fields)
        if more:
            more(world)

    model = Model([Row(Walker, seek, target), *rows], setup, space or Environment(20, 10))
    simulation = Simulation(model, engine, trace=True)
    return simulation, simulation.world.agents(Walker)[0]


def test_it_goes_straight_and_ends_as_done_on_arrival():
    simulation, walker = trip(Once(goal=(5, 6)))
    simulation.run(2.55)
    assert (walker.x, walker.y) == pytest.approx((2 + 0.6 * 2.55, 2 + 0.8 * 2.55))
    assert not walker.feedback.arrived
    (record,) = simulation.run(20).trace
    assert (record.outcome, record.end, walker.feedback.arrived) == ("done", 5.0, True)
    assert (walker.x, walker.y, walker.heading) == pytest.approx((5, 6, 0.9273), abs=1e-4)


@pytest.mark.parametrize("engine", ["event", "parallel", "single", "naive"])
@pytest.mark.parametrize("limit", [None, 0.7])
def test_it_never_overshoots(engine, limit):
    seek = Once(goal=(9.33, 2), speed=3.0)
    simulation, walker = trip(seek, engine=engine, max_acceleration=limit)
    for k in range(1, 100):
        simulation.run(k * 0.1)
        assert walker.x < 9.33 + 1e-6
    assert walker.x == pytest.approx(9.33) and walker.feedback.arrived


@pytest.mark.parametrize(("duration", "arrived"), [(3, False), (6, True)])
def test_the_duration_is_a_time_limit(duration, arrived):
    simulation, walker = trip(Once(goal=(9, 2), within=1.5, duration=duration), engine="parallel")
    assert simulation.run(9).trace[0].end == duration
    assert walker.feedback.arrived == arrived
    assert walker.x == pytest.approx(7.55 if arrived else 5, abs=0.051)


class Leave(Once):
    def effect(self, source, target, world):
        world.remove(source)

    def abandon(self, source, target, world, progress):
        source.tags = "late"


@pytest.mark.parametrize("engine", ["event", "parallel", "single", "naive"])
@pytest.mark.parametrize(("goal", "outcome"), [((4, 2), "done"), ((9, 2), "failed")])
def test_the_effect_comes_only_on_arrival(engine, goal, outcome):
    simulation, walker = trip(Leave(goal=goal, duration=4), engine=engine)
    simulation.run(1.5)
    assert walker.alive
    (record,) = simulation.run(9).trace
    done = outcome == "done"
    assert (record.outcome, record.applied, record.end) == (outcome, done, 2 if done else 4)
    assert (walker.alive, walker.tags) == ((False, ()) if done else (True, ("late",)))


@pytest.mark.parametrize("duration", [3, 3.03])
def test_one_that_arrives_just_in_time_is_done(duration):
    simulation, _ = trip(Leave(goal=box(2 + duration, 0, 9, 9), duration=duration))
    assert simulation.run(9).trace[0].outcome == "done"


def test_a_behaviour_that_runs_out_of_time_has_failed_too():
    class Legs(Resource):
        rules = [Behaviour("Go", Leave(name="Go", duration=2))]

    class Person(Actor, Body):
        resources = [Legs]

    class Errand(Context):
        radius = 50
        rules = [Behaviour("Go", goal=(9, 2))]

    def setup(world):
        world.spawn(Person, (2, 2)), world.spawn(Errand, (5, 5))

    simulation = Simulation(Model(context_rows(Person, Errand), setup, Environment(20, 10)))
    assert simulation.run(3).outcomes["Go"]["failed"] == simulation.world.count(Person) == 1


@pytest.mark.parametrize("laws", [LAWS, [GiveWay(), *LAWS]])
@pytest.mark.parametrize("ground", [None, HALLS])
@pytest.mark.parametrize("goal", [(4, 0.26), (4, 0.1), (4, 0), (0, 0), box(3, 0, 5, 0.05)])
def test_a_goal_at_a_wall_is_reached_as_nearly_as_can_be(goal, ground, laws):
    simulation, walker = trip(Once(goal=goal), Environment(20, 10, ground, laws=laws))
    simulation.run(4)
    assert walker.feedback.arrived and walker.y < 0.261


def test_a_goal_just_behind_a_wall_is_not_reached():
    simulation, walker = trip(Once(goal=(10.05, 6)), Environment(ground=HALLS), (9, 6))
    simulation.run(3)
    assert not walker.feedback.arrived


def test_a_goal_beside_one_who_stands_is_reached():
    simulation, walker = trip(Once(goal=(5, 2)), more=lambda w: w.spawn(Other, (5.1, 2.52)))
    simulation.run(6)
    assert walker.feedback.arrived


@pytest.mark.parametrize("start", [2e9, 3.5e9])
def test_a_trip_late_in_the_clocks_range_is_the_same(start):
    def setup(world):
        world.at(start, lambda world: world.spawn(Pedestrian, (1, 1), max_acceleration=50))

    model = Model([Row(Pedestrian, Leave(goal=(3, 1)))], setup, Environment(9, 9))
    (record,) = Simulation(model, every=start, trace=True).run(start + 5).trace
    assert (record.outcome, record.end - start) == ("done", pytest.approx(2, abs=0.11))


def test_of_several_goals_it_takes_the_nearest_by_path():
    simulation, walker = trip(Once(goal=["behind", "far"]), Environment(ground=HALLS), (7, 5.5))
    simulation.run(20)
    assert HALLS.area("far").dwithin(Point(walker.x, walker.y), 1e-5)
    simulation, walker = trip(Once(goal=[(1, 5.5), box(11, 5, 12, 6)]), start=(7, 5.5))
    simulation.run(20)
    assert 11 - 1e-6 < walker.x < 11.11 and walker.feedback.end < 4.2


@pytest.mark.parametrize("shut", [False, True])
def test_it_goes_through_a_door_only_if_that_is_open(shut):
    def door(world):
        world.spawn(Door, name="gate", state="shut" if shut else "open")

    simulation, walker = trip(Once(goal=(18, 2)), Environment(ground=HALLS), more=door)
    simulation.run(30)
    assert walker.feedback.arrived
    # Round the end of the wall is twice √(8² + 6²), and a little more to keep clear of it.
    assert walker.feedback.end == pytest.approx(20.4 if shut else 16, abs=0.2)


def test_with_no_way_it_stands_until_there_is_one():
    def block(world):
        world.spawn(Door, name="gate", state="shut")
        crate = world.spawn(Other, (10, 9), length=2, width=2, fixed=True)
        world.at(5, type(world).remove, crate)

    simulation, walker = trip(Once(goal=(18, 2)), Environment(ground=HALLS), more=block)
    simulation.run(5)
    assert walker.feedback.moved == (0, 0, 0) and not walker.feedback.arrived
    simulation.run(30)
    assert walker.feedback.arrived


def test_a_goal_on_blocked_ground_is_never_reached():
    simulation, walker = trip(Once(goal=(17, 7), duration=3), Environment(ground=HALLS))
    simulation.run(5)
    assert (walker.x, walker.y, walker.feedback.arrived) == (2, 2, False)


@pytest.mark.parametrize("laws", [LAWS, [GiveWay(), *LAWS]])
def test_a_pocket_of_fixed_bodies_is_no_trap(laws):
    def pocket(world):
        for at in [(8, 3), (9, 3), (10, 3), (10, 4), (10, 5), (10, 6), (10, 7), (9, 7), (8, 7)]:
            world.spawn(Other, at, radius=0.5, fixed=True)

    simulation, walker = trip(Once(goal=(12, 5)), Environment(20, 10, laws=laws), (9, 5), pocket)
    simulation.run(15)
    assert walker.feedback.arrived


@pytest.mark.parametrize("laws", [LAWS, [GiveWay(), *LAWS]])
def test_it_climbs_stairs_to_the_floor_above(laws):
    house = drawn(
        (box(0, 0, 20, 10), {}),
        (box(0, 0, 20, 10), {"elevation": 3}),
        (LineString([(8, 8, 0), (14, 8, 3)]), {"kind": "stairs", "width": 2}),
    )
    simulation, walker = trip(Once(goal=(2, 2, 3), speed=4.0), Environment(ground=house, laws=laws))
    simulation.run(15)
    assert (walker.x, walker.y, walker.z) == pytest.approx((2, 2, 3))


def test_one_that_flies_goes_straight_up_to_its_goal():
    simulation, bird = trip(Once(goal=(4, 5, 6)), Environment(9, 9, ceiling=9), flies=True)
    simulation.run(9)
    assert (bird.x, bird.y, bird.z, bird.feedback.end) == pytest.approx((4, 5, 6, 7))


def chase(space=None, start=(2, 2), at=(12, 2), **fields):
    return trip(
        Once(speed=2.0),
        space,
        start,
        lambda world: world.spawn(Other, at, **fields),
        [Row(Other, Move(velocity=(0, 0.5), duration=60))],
        Other,
    )


@pytest.mark.parametrize("space", [None, Environment(ground=HALLS)])
@pytest.mark.parametrize("fixed", [False, True])
def test_it_catches_up_with_its_target(space, fixed):
    simulation, walker = chase(space, fixed=fixed)
    (other,) = simulation.world.agents(Other)
    while not (walker.feedback and walker.feedback.arrived):
        assert simulation.world.now < 7
        simulation.run(simulation.world.now + 0.1)
    assert hypot(walker.x - other.x, walker.y - other.y) == pytest.approx(0.95, abs=0.15)
    assert (other.y > 4) != fixed


@pytest.mark.parametrize("within", [0.0, 2.0])
def test_a_fixed_target_is_not_reached_through_a_wall(within):
    def desk(world):
        world.spawn(Other, (10.5, 6), length=1, width=1, fixed=True)

    seek = Once(within=within, speed=3.0)
    simulation, walker = trip(seek, Environment(ground=HALLS), (9, 6), desk, target=Other)
    simulation.run(3)
    assert walker.feedback.arrived and walker.y > 6.7 and walker.x > 10 - within / 4


def test_a_target_need_not_be_a_body():
    class Flag(Agent):
        pass

    simulation, walker = trip(Once(), more=lambda w: w.spawn(Flag, (7, 2)), target=Flag)
    simulation.run(9)
    assert walker.x == pytest.approx(6.5, abs=0.06)


def test_it_stands_once_its_target_is_gone():
    simulation, walker = trip(
        Once(),
        more=lambda world: world.at(2, type(world).remove, world.spawn(Other, (12, 2))),
        target=Other,
        engine="parallel",
    )
    simulation.run(20)
    assert walker.x == pytest.approx(4) and not walker.feedback.arrived


def test_pieces_and_copies_of_a_run_agree(tmp_path):
    space = Environment(ground=HALLS, laws=[GiveWay(), *LAWS])
    (whole, one), (pieces, _) = chase(space, (2, 6)), chase(space, (2, 6))
    for k in range(1, 30):
        pieces.run(k * 0.077)
    save_checkpoint(pieces, tmp_path / "saved")
    other = load_checkpoint(tmp_path / "saved")
    assert other.run(9).trace == whole.run(9).trace
    assert other.world.agents(Walker)[0].feedback == one.feedback


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "needs a goal, or a row with a target"),
        ({"goal": "bhind"}, "no area 'bhind'.*behind"),
        ({"goal": 3}, r"goal must be \(x, y\)"),
        ({"goal": []}, r"goal must be \(x, y\)"),
        ({"goal": (1, float("nan"))}, "must be finite"),
        ({"goal": (30, 1)}, "outside the environment"),
        ({"goal": shapely.Polygon()}, "it is empty"),
        ({"goal": (1, 1), "speed": -1}, "speed must be zero or more"),
        ({"goal": (1, 1), "within": "near"}, "within must be a number"),
    ],
)
def test_mistakes(fields, message):
    with pytest.raises(ModelError, match=message):
        trip(Once(**fields), Environment(ground=HALLS))[0].run(1)


def test_too_many_fixed_bodies_are_refused(monkeypatch):
    monkeypatch.setattr(wayfinding, "MOST_FIXED", 0)
    with pytest.raises(ModelError, match="solid=False"):
        chase(fixed=True)[0].run(1)
