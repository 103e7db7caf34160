from math import exp, hypot

import numpy as np
import pytest
import shapely
from scipy.spatial.distance import pdist
from shapely import box

from benchmarks import pedestrians
from benchmarks.pedestrians import Person, arrivals, crowd, rooms, scene
from evsim import Model, ModelError, Row, Simulation
from evsim.bodies import LAWS, Body, Environment, GiveWay, Ground, Heightmap, Move, Pedestrian, Push


def test_one_walker_covers_the_corridor_in_time():
    assert 26 <= pedestrians.corridor_time() <= 34


def test_twenty_round_a_corner_without_crossing_a_wall():
    times, least_gap = pedestrians.corner(0)
    assert len(times) == 20 and least_gap >= 0


@pytest.mark.parametrize("seed", range(3))
def test_the_flow_through_a_door(seed):
    assert 1.2 <= pedestrians.door_flow(seed, people=30) <= 2.2


@pytest.mark.slow
def test_results_hardly_depend_on_the_refresh():
    def times(refresh):
        setup = crowd((40, (3, 1, 8, 7), box(10, 0, 16, 8)))
        return arrivals(scene(rooms(0.8), setup, refresh=refresh), 30)

    usual = times(0.1)
    assert len(usual) == 40 and times(2) == usual
    for refresh in (0.25, 0.04):
        assert times(refresh)[-1] == pytest.approx(usual[-1], rel=0.1)


@pytest.mark.parametrize(("door", "least"), [(0.5, 0.5), (0.8, 0.9)])
def test_two_crowds_take_turns_in_a_narrow_door(door, least):
    setup = crowd((8, (5, 2, 8, 6), box(11, 0, 16, 8)), (8, (8, 2, 11, 6), box(0, 0, 5, 8)))
    times = arrivals(scene(rooms(door), setup), 40)
    assert len(times) == 16 and 15 / (times[-1] - times[0]) > least


def test_a_crowd_that_goes_to_one_point_gets_there_one_by_one():
    assert len(arrivals(scene(box(0, 0, 6, 6), crowd((20, (1, 1, 5, 5), (3, 3)))), 25)) == 20


def test_a_door_that_only_just_fits_is_passed():
    assert len(arrivals(scene(rooms(0.32), crowd((5, (6, 3, 8, 5), box(9, 0, 16, 8)))), 20)) == 5


def test_nobody_feels_another_through_a_thin_wall():
    def setup(world):
        world.spawn(Person, (7.8, 0.5), goal=(7.8, 3))
        world.spawn(Person, (8.2, 3), goal=(8.2, 0.5))

    assert arrivals(scene(rooms(1.0), setup), 5) == [1.9, 1.9]


def test_a_second_give_way_takes_the_place_of_the_usual_one():
    def times(laws):
        return arrivals(scene(rooms(1.0), crowd((8, (6, 2, 8, 6), box(9, 0, 16, 8))), laws=laws), 9)

    assert times(LAWS) == times([GiveWay(), *LAWS]) != times(LAWS[1:])
    slow = GiveWay(time_gap=2)
    assert Environment(9, 9, laws=[slow, *LAWS]).laws == (slow, *LAWS[1:])


@pytest.mark.parametrize("family", [Body, Pedestrian])
def test_by_default_only_a_pedestrian_steps_aside(family):
    def setup(world):
        world.spawn(Person, (1, 0.4), goal=(5, 0.4))
        world.become(world.spawn(Body, (3, 0.4), radius=0.15), family)

    simulation = scene(box(0, 0, 6, 0.8), setup)
    other = simulation.world.agents(Body)[1]
    simulation.run(5)
    assert ((other.x, other.y) != (3, 0.4)) == (family is Pedestrian)


def test_a_pedestrian_who_pushes_keeps_up_with_the_box():
    class Crate(Body):
        length = width = 1.0

    def setup(world):
        world.spawn(Pedestrian, (1.3, 2)), world.spawn(Crate, (2, 2))

    rows = [Row(Pedestrian, Push(force=(1, 0), duration=3), Crate)]
    simulation = Simulation(Model(rows, setup, Environment(9, 4)))
    simulation.run(3)
    (pusher,) = simulation.world.agents(Pedestrian)
    assert (pusher.x, pusher.y) == pytest.approx((4.3, 2))


@pytest.mark.parametrize("radius", [0.15, 0.25])
def test_the_shared_search_lets_nobody_overlap(radius):
    west, east = box(0, 0, 5, 8), box(11, 0, 16, 8)
    setup = crowd((12, (5, 2, 8, 6), east), (12, (8, 2, 11, 6), west), radius=radius)
    walls = rooms(1.0)[1]
    simulation = scene(rooms(1.0), setup, speed=4.0, laws=[GiveWay(0.02, 0.1), *LAWS])
    for k in range(1, 60):
        simulation.run(k * 0.0499)
        points = np.array([(p.x, p.y) for p in simulation.world.agents(Person)])
        assert pdist(points).min() >= 2 * radius
        assert shapely.distance(walls, shapely.points(points)).min() >= radius
    assert any(p.feedback.blocked for p in simulation.world.agents(Person))


@pytest.mark.parametrize("density", [0.5, 1.0, 2.0, 4.0])
def test_speed_falls_with_density_as_in_weidmanns_curve(density):
    speed = pedestrians.speed_at(density, 0, length=20, settle=2)
    assert speed == pytest.approx(pedestrians.weidmann(density), abs=0.2)


def test_broad_people_do_not_wedge_in_a_door():
    setup = crowd((12, (6, 2, 8, 6), box(9, 0, 16, 8)), radius=0.25)
    assert len(arrivals(scene(rooms(1.0), setup), 25)) == 12


def test_a_crowd_uses_more_of_a_gate_than_its_post(monkeypatch):
    def last_through():
        return arrivals(scene(rooms(4.0), crowd((30, (3, 0, 7, 2), box(9, 0, 16, 8)))), 30)[29]

    fanned_out = last_through()
    monkeypatch.setattr("evsim.bodies.land.floor_maps._ROOM_STEPS", np.zeros(1))
    assert fanned_out < last_through()


def test_two_who_meet_dead_on_both_keep_right():
    def setup(world):
        world.spawn(Person, (1, 1), goal=(7, 1))
        world.spawn(Person, (7, 1), goal=(1, 1))

    simulation = scene(box(0, 0, 8, 2), setup)
    simulation.run(2.5)
    east, west = simulation.world.agents(Person)
    assert east.y < 0.9 and west.y > 1.1 and not east.feedback.blocked
    assert len(arrivals(simulation, 5.5)) == 2


def test_counterflow_passes():
    setup = crowd((12, (0, 0, 5, 3), box(7, 0, 12, 3)), (12, (7, 0, 12, 3), box(0, 0, 5, 3)))
    assert len(arrivals(scene(box(0, 0, 12, 3), setup), 20)) == 24


def test_a_standing_crowd_with_no_gap_to_fit_makes_room_and_comes_to_rest():
    def setup(world):
        world.spawn(Person, (1, 1.4), goal=box(5, 0, 6, 3))
        for k in range(20):
            world.spawn(Person, (2 + 0.55 * (k // 5), 0.275 + 0.55 * (k % 5)))

    simulation = scene(box(0, 0, 6, 2.75), setup)
    assert len(arrivals(simulation, 20)) == 1
    assert not any(person.speed for person in simulation.world.agents(Person))


class Walker(Body):
    pace: float = 1.0


def marching(space, *walkers):
    def setup(world):
        for at, fields in walkers:
            world.spawn(Walker, at, **fields)

    march = Move(velocity=lambda source, target, world: (source.pace, 0), duration=100)
    simulation = Simulation(Model([Row(Walker, march)], setup, space))
    return simulation, simulation.world.agents(Walker)


@pytest.mark.parametrize("time_gap", [1.0, 1.5])
def test_a_follower_settles_at_its_time_gap(time_gap):
    space = Environment(30, 0.6, laws=[GiveWay(time_gap=time_gap), *LAWS])
    simulation, (behind, ahead) = marching(
        space, ((1, 0.3), {"pace": 1.5}), ((3, 0.3), {"pace": 0.8})
    )
    simulation.run(10)
    assert hypot(ahead.x - behind.x, ahead.y - behind.y) - 0.5 == pytest.approx(0.8 * time_gap, 0.1)


def test_a_faster_walker_overtakes_where_there_is_room():
    space = Environment(30, 3, laws=[GiveWay(), *LAWS])
    simulation, (fast, slow) = marching(space, ((1, 1.5), {"pace": 1.5}), ((3, 1.5), {"pace": 0.8}))
    simulation.run(10)
    assert fast.x > 15 and slow.x > 10.5


@pytest.mark.parametrize(
    ("slope", "share"), [(0.1, exp(-0.35)), (-0.05, 1), (-0.2, exp(-0.35)), (0.6, 0.45)]
)
def test_slopes_slow_a_walker_by_toblers_function(slope, share):
    ground = Ground(heightmap=Heightmap([10 + slope * np.arange(9)] * 3))
    space = Environment(ground=ground, laws=[GiveWay(), *LAWS])
    simulation, (walker,) = marching(space, ((2, 1.5), {}))
    simulation.run(1)
    assert walker.x - 2 == pytest.approx(share)


@pytest.mark.parametrize("fields", [{"solid": False}, {"flies": True, "z": 2.0}])
def test_what_cannot_be_met_is_ignored(fields):
    space = Environment(9, 2, laws=[GiveWay(), *LAWS], ceiling=5)
    simulation, (one, other) = marching(space, ((1, 1), {}), ((2, 1), {"pace": 0.0, **fields}))
    simulation.run(2)
    assert (one.x, one.y, other.x, other.y) == pytest.approx((3, 1, 2, 1))


def test_a_box_does_not_step_aside():
    space = Environment(9, 2, laws=[GiveWay(), *LAWS])
    crate = {"pace": 0.0, "length": 1.0, "width": 1.0}
    simulation, (_, other) = marching(space, ((1, 1), {}), ((2, 1), crate))
    simulation.run(2)
    assert (other.x, other.y) == (2, 1)


def test_a_bad_parameter_is_named():
    with pytest.raises(ModelError, match="GiveWay's fade must be more than zero"):
        GiveWay(fade=0)
