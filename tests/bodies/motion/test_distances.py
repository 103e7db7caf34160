"""Reaches and distances among floors, walls and doors, against closed forms and brute force."""

from math import hypot, inf

import numpy as np
import pytest
import shapely
from pytest import approx
from scipy.sparse.csgraph import shortest_path
from shapely import LineString, box

from evsim import (
    HERE,
    NEAREST,
    PARALLEL,
    Agent,
    Cone,
    Moore,
    Row,
    VonNeumann,
    load_checkpoint,
    save_checkpoint,
)
from evsim.bodies import Body, Door, Environment, Field, Ground, Heightmap, Move, Sphere
from evsim.minds import Actor, Context, context_rows
from tests.bodies.plans import feature, ground_of, two_floors
from tests.tiny import act, simulate

REACHES = [1.5, HERE, Moore(1), VonNeumann(2), Cone(2, 3)]


class Person(Body):
    solid = False
    radius = 0.1


class Mark(Agent):
    z: float = 0.0


def world_on(ground, **space):
    return simulate([], space=Environment(ground=ground, **space)).world


def two_rooms(*more):
    return ground_of(
        feature(box(0, 0, 10, 8), "floor"),
        feature(LineString([(5.5, 0), (5.5, 8)]), "wall"),
        feature(LineString([(5.5, 1), (5.5, 2)]), "door", name="d"),
        *more,
    )


@pytest.mark.parametrize("family", [Person, Mark])
@pytest.mark.parametrize("within", REACHES, ids=str)
@pytest.mark.parametrize("rate", [None, 5])
@pytest.mark.parametrize("parted_by", ["floor", "wall"])
def test_no_reach_passes_a_floor_or_a_wall(family, within, rate, parted_by):
    ground, z, x = (two_floors(), 4, 5.2) if parted_by == "floor" else (two_rooms(), 0, 5.8)

    def setup(world):
        for at, level in (((5.1, 5.5), 0), ((5.3, 5.5), 0), ((x, 5.5), z)):
            world.spawn(family, at, z=level)

    row = Row(family, act("Cough", 0.5, occupancy=PARALLEL), family, within=within, rate=rate)
    simulation = simulate([row], setup, space=Environment(ground=ground))
    first, second, _ = simulation.world.agents(family)
    assert simulation.world.near(first, family, within) == [second]
    assert {agent for r in simulation.run(3).trace for agent in (r.source, *r.targets)} == {0, 1}


def test_a_reach_goes_round_by_an_open_door_and_not_by_a_shut_one():
    world = world_on(two_rooms())
    a, b, ahead = (world.spawn(Person, at) for at in [(5, 2.5), (6, 2.5), (7, 0.2)])
    door = world.spawn(Door, name="d")
    assert world.distance(a, b) == approx(2 * hypot(0.5, 0.5), abs=0.005)
    assert world.distance(a, ahead) == approx(hypot(2, 2.3))
    assert (world.near(a, Person, 1.5), world.near(a, Person, 1.4)) == ([b], [])
    door.shut()
    assert world.distance(a, b) == inf and world.near(a, Person, 50) == []
    assert world.near(door, Person, 1.5) == [a, b]


def test_a_shut_door_is_reached_round_a_corner_from_either_side():
    screens = (feature(LineString([(x, 0), (x, 3)]), "wall") for x in (4.5, 6.5))
    world = world_on(two_rooms(*screens))
    door = world.spawn(Door, name="d", state="shut")
    for x in (3.5, 7.5):
        person = world.spawn(Person, (x, 1.5))
        both = world.distance(person, door), world.distance(door, person)
        assert both == approx([2 * hypot(1, 1.5)] * 2, abs=0.01)


def test_a_reach_passes_over_what_is_low_and_into_what_an_agent_stands_in():
    world = world_on(
        two_rooms(
            feature(box(1, 3, 4, 3.5), "wall", height=1.1),
            feature(box(1, 4, 4, 4.5), "blocked"),
            feature(box(1, 6, 3, 7), "wall"),
        )
    )
    person, bed, stall = (
        world.spawn(Person, (2, 2)),
        *(world.spawn(Mark, (2, y)) for y in (4.2, 6.5)),
    )
    assert [world.distance(person, each) for each in (bed, stall)] == approx([2.2, 4.5])
    outside = world.spawn(Person, (6, 3))
    assert world.distance(bed, outside) == approx(hypot(3.5, 2.2) + hypot(0.5, 1), abs=0.005)


def test_on_stairs_and_between_floors():
    world = world_on(two_floors())
    spots = [
        (9.5, 10, 0),
        (11, 10, 0.5),
        (17.5, 10, 3.75),
        (18.5, 10, 4),
        (14, 5.5, 0),
        (14, 5.5, 4),
    ]
    foot, low, high, head, under, over = (world.spawn(Person, at) for at in spots)
    assert world.distance(foot, low) == approx(hypot(1.5, 0.5))
    assert world.distance(foot, head) == approx(hypot(9, 4))
    assert world.near(foot, Person, 2) == [low] and world.near(head, Person, 2) == [high]
    assert world.distance(under, over) == approx(hypot(5 + 8 + 5, 4), abs=0.03)
    assert over in world.near(under, Person, 18.5) and over not in world.near(under, Person, 18.4)
    world.remove(over)
    assert world.distance(under, over) > 18 and world.near(over, Person, 1) == []


def test_the_nearest_is_the_nearest_by_the_way_there():
    def setup(world):
        world.spawn(Person, (3, 3, 4))
        world.spawn(Mark, (3, 3))
        world.spawn(Mark, (3, 13), z=4)

    row = Row(Person, act("Go", occupancy=PARALLEL), Mark, choose=NEAREST)
    trace = simulate([row], setup, space=Environment(ground=two_floors())).run(1).trace
    assert trace[0].targets == (2,)


def test_flight_counts_and_hills_do_not():
    world = world_on(Ground(heightmap=Heightmap(np.mgrid[:9, :9][1] * 1.0)))
    person, mark = world.spawn(Person, (2, 2)), world.spawn(Agent, (5, 2))
    drone = world.spawn(Person, (2, 2, person.z + 4), flies=True)
    assert world.distance(person, mark) == 3 and world.distance(drone, mark) == approx(5)
    world = world_on(two_floors())
    drone = world.spawn(Person, (2, 2, 3.7), flies=True, height=0.2)
    below, _ = (world.spawn(Person, (2, 2, z)) for z in (0, 4))
    assert world.near(drone, Person, 4) == [below]


@pytest.mark.parametrize("seed", range(3))
def test_distances_and_searches_agree_with_brute_force(seed):
    random = np.random.default_rng(seed)
    starts = random.uniform(3, 9, (6, 1, 2))
    ends = np.concatenate([starts, starts + random.uniform(-2.5, 2.5, (6, 1, 2))], axis=1)
    walls = shapely.linestrings(ends)
    world = world_on(ground_of(feature(box(0, 0, 12, 12)), *(feature(w, "wall") for w in walls)))
    agents = [world.spawn(Agent, (*at,)) for at in random.uniform(2, 10, (24, 2))]
    past = ends + 1e-6 * (ends - ends[:, ::-1])
    points = np.vstack([[(a.x, a.y) for a in agents], past.reshape(-1, 2)])
    lines = shapely.linestrings(np.stack(np.broadcast_arrays(points[:, None], points), axis=2))
    clear = ~shapely.intersects(shapely.union_all(shapely.buffer(walls, 1e-8)), lines)
    exact = shortest_path(clear * shapely.length(lines), directed=False)[:24, :24]
    assert (exact > shapely.length(lines)[:24, :24] + 0.1).sum() > 50
    for a, row in zip(agents[:5], exact, strict=False):
        found = [world.distance(a, b) for b in agents]
        assert found == approx(row, abs=0.02)
        for reach in (1.5, 3, 6):
            expected = [
                b for b, way in zip(agents, found, strict=True) if way <= reach and b is not a
            ]
            assert world.near(a, Agent, reach) == expected


def test_any_agent_is_spawned_on_a_floor_and_a_checkpoint_keeps_it_there(tmp_path):
    simulation = simulate([], space=Environment(ground=two_floors()))
    spawn = simulation.world.spawn
    person = spawn(Person, (3, 3, 4))
    spawn(Agent, person), spawn(Agent, (3, 4, 4)), spawn(Mark, (4, 3), z=4), spawn(Agent, (3, 3))
    save_checkpoint(simulation, tmp_path / "run.ckpt")
    for world in (simulation.world, load_checkpoint(tmp_path / "run.ckpt").world):
        assert [each.id for each in world.near(world.agents(Person)[0], Agent, 1)] == [1, 2, 3]


def test_a_zone_follows_its_leader_upstairs_and_covers_only_that_floor():
    class Guest(Actor, Person):
        pass

    def setup(world):
        leader = world.spawn(Guest, (9, 10))
        world.spawn(Context, radius=3, follows=leader)
        for z in (0, 4):
            world.spawn(Guest, (20, 11, z))

    climb = Move(velocity=(2, 0), duration=5, trigger=lambda s, t, w: s.id == 0 and w.now == 0)
    matrix = [*context_rows(Guest, Context), Row(Guest, climb, priority=9)]
    simulation = simulate(matrix, setup, space=Environment(ground=two_floors()))
    simulation.run(6)
    (zone,), (_, below, above) = (simulation.world.agents(each) for each in (Context, Guest))
    assert [*zone.members] == [above]
    simulation.world.move(below, 19.5, 11)
    assert [*zone.members] == [above]


@pytest.mark.parametrize("rise", [2.05, 2.8, 3, 4])
@pytest.mark.parametrize("level", [0, 1])
def test_a_wall_by_an_end_of_the_stairs_stops_reach_sight_and_fields(rise, level):
    x, z = (6.6, 0) if level == 0 else (1.4, rise)
    ground = ground_of(
        *(feature(box(0, 0, 12, 8), "floor", elevation=each) for each in (0, rise)),
        feature(LineString([(2, 4), (6, 4)]), "stairs", width=1.2),
        feature(LineString([(x, 0), (x, 8)]), "wall", elevation=z),
    )
    simulation = simulate([], space=Environment(ground=ground))
    spawn = simulation.world.spawn
    a, b = (spawn(Person, (x + side, 4, z), frustum=Sphere(9)) for side in (-0.3, 0.3))
    smoke = spawn(Field, diffusion=1)
    smoke.add(a, 1)
    simulation.run(1)
    assert simulation.world.distance(a, b) == inf
    assert a.perceive() and not a.perceive(occlusion=True)
    assert smoke.value(a) > 0 == smoke.value(b)


class Visitor(Actor, Person):
    pass


def test_a_zone_ends_at_a_door_while_that_is_shut(tmp_path):
    simulation = simulate(context_rows(Visitor, Context), space=Environment(ground=two_rooms()))
    simulation.world.spawn(Visitor, (6, 1.5))
    simulation.world.spawn(Context, (5, 1.5), radius=3)
    simulation.world.spawn(Door, name="d", state="shut", cycle=(2, 2))
    save_checkpoint(simulation, tmp_path / "run.ckpt")
    for each in (simulation, load_checkpoint(tmp_path / "run.ckpt")):
        (zone,), (door,) = each.world.agents(Context), each.world.agents(Door)
        for time, count in ((1, 0), (3, 1), (5, 0)):
            each.run(time)
            assert len(zone.members) == count
        each.world.remove(door)
        assert len(zone.members) == 1


def test_zones_keep_up_with_one_that_flies_straight_up():
    rise = Move(velocity=(0, 0, 1), duration=10, trigger=lambda s, t, w: s.flies)
    matrix = [*context_rows(Visitor, Context), Row(Visitor, rise, priority=9)]
    simulation = simulate(matrix, space=Environment(10, 10, ceiling=30))
    spawn = simulation.world.spawn
    drone, walker = spawn(Visitor, (6, 2), flies=True), spawn(Visitor, (5, 2))
    fixed, carried = spawn(Context, walker, radius=3), spawn(Context, radius=3, follows=drone)
    simulation.run(2)
    assert ([*fixed.members], [*carried.members]) == ([drone, walker], [walker])
    simulation.run(4)
    assert ([*fixed.members], [*carried.members]) == ([walker], [])


@pytest.mark.parametrize("count", [1, 2])
def test_of_those_that_are_shut_off_the_nearest_is_the_nearest_in_plan(count):
    def setup(world):
        world.spawn(Person, (5, 7))
        for at in [(9, 7), (6, 7), (8, 7), (7, 7), *[(1, 1)] * (count - 1)]:
            world.spawn(Mark, at)
        world.spawn(Door, name="d", state="shut")

    row = Row(Person, act("Go", occupancy=PARALLEL), Mark, choose=NEAREST, count=count)
    trace = simulate([row], setup, space=Environment(ground=two_rooms())).run(9).trace
    assert {frozenset(record.targets) for record in trace} == {frozenset([2, 5][:count])}
