import random
from itertools import combinations
from math import cos, dist, pi, sin

import pytest

from evsim import ModelError, ModelWarning, Simulation, audit, load_checkpoint, save_checkpoint
from evsim.bodies import Drive, Junction, Light
from evsim.bodies.roads.zones import Zone
from evsim.scenarios import traffic
from tests.bodies.streets import (
    Car,
    Errand,
    Roam,
    circle,
    crossroads,
    faults,
    line,
    roads_of,
    simulate,
)


def mark(x, y, kind):
    geometry = {"type": "Point", "coordinates": [x, y]}
    return {"type": "Feature", "properties": {"highway": kind}, "geometry": geometry}


def ranked(east_west=None, north_south=None, *marks, **options):
    return roads_of(
        line((0, 100), (100, 100), (200, 100), highway=east_west),
        line((100, 0), (100, 100), (100, 200), highway=north_south),
        *marks,
        **options,
    )


def roundabout(radius):
    def point(turns, far):
        return round(150 + far * cos(turns * pi / 2), 6), round(150 + far * sin(turns * pi / 2), 6)

    ring = line(*(point(k / 6, radius) for k in [*range(24), 0]), junction="roundabout")
    return roads_of(ring, *(line(point(arm, radius), point(arm, 140)) for arm in range(4)))


def random_town(seed):
    """Streets of 8 to 70 m at all angles, some wide and some one-way."""
    draw = random.Random(seed)
    xs, ys = ([30 + sum(g[:k]) for k in range(5)] for g in (
        [draw.choice([14, 22, 45, 70]) for _ in range(4)] for _ in range(2)
    ))  # fmt: skip
    at = {
        (i, j): (xs[i] + draw.uniform(-3, 3), ys[j] + draw.uniform(-3, 3))
        for i in range(5)
        for j in range(5)
    }
    features = []
    for a, b in combinations(at, 2):
        rim = (a[0] == b[0] and a[0] in (0, 4)) or (a[1] == b[1] and a[1] in (0, 4))
        if dist(a, b) == 1 and (rim or draw.random() < 0.6):
            kind = draw.choice(["primary", "secondary", "residential"])
            oneway = "no" if rim else draw.choice(["no", "no", "yes", "-1"])
            lanes = 4 if rim and draw.random() < 0.3 else None
            features.append(line(at[a], at[b], highway=kind, oneway=oneway, lanes=lanes))
    features += [
        line(at[4, j], (at[4, j][0] + 90, at[4, j][1]), highway="primary") for j in (0, 2, 4)
    ]
    return roads_of(*features, side=draw.choice(["left", "right"]))


def busy_town(seed, engine="event", count=24):
    roads, draw = random_town(seed), random.Random(seed)
    cars = [(None, {"length": draw.choice([3.5, 4.5, 5, 7])}) for _ in range(count)]

    def lights(world, junctions):
        for junction in junctions:
            if len(junction.segments) > 2 and draw.random() < 0.25:
                junction.add_lights(green=6, amber=2)

    return roads, simulate(roads, Roam(roads=roads), cars, engine, 0.25, seed, lights)


def order_of_arrival(roads, *trips, until=30):
    """The trips' numbers, as they pass the middle."""
    cars = [(start, {"goal": goal}) for start, goal in trips]
    simulation = simulate(roads, Errand(), cars, refresh=0.25)
    assert faults(simulation, roads, until, 0.25) == []
    crossings = [r for r in simulation.result().trace if r.interaction == "Cross"]
    assert [r.outcome for r in crossings] == ["done"] * len(trips)
    return [r.source for r in sorted(crossings, key=lambda r: r.end)]


EAST, WEST = ((60, 98), (140, 98)), ((140, 102), (60, 102))
NORTH, SOUTH = ((102, 60), (102, 140)), ((98, 140), (98, 60))


@pytest.mark.parametrize(
    ("seed", "engine"),
    [
        (0, "event"),
        *(pytest.param(seed, "event", marks=pytest.mark.slow) for seed in range(1, 5)),
        pytest.param(5, "parallel", marks=pytest.mark.slow),
    ],
)
def test_on_a_random_network_no_footprints_overlap_and_the_audit_is_clean(seed, engine):
    roads, simulation = busy_town(seed, engine)
    found = faults(simulation, roads, 90 if seed else 40, 0.25)
    assert [fault for fault in found if fault[0] != "off the road"] == []
    result = simulation.result()
    assert not audit(result).violations
    assert sum(r.interaction == "Occupy" for r in result.trace) > 10


@pytest.mark.slow
def test_where_nothing_is_held_each_collision_is_in_the_audit():
    roads, simulation = busy_town(1, "naive", 36)
    found = faults(simulation, roads, 60, 0.25)
    crashed = {frozenset((f[2].id, f[3].id)) for f in found if f[0] == "overlap"}
    holds = [r for r in simulation.result().trace if r.interaction == "Occupy"]
    shared = {
        frozenset((a.source, b.source))
        for a, b in combinations(holds, 2)
        if a.targets == b.targets and max(a.start, b.start) < min(a.end or 99, b.end or 99)
    }
    assert len(crashed) > 2 and crashed <= shared
    assert audit(simulation.result()).violations >= len(shared)


def test_paths_that_do_not_cross_go_together_and_need_no_zone():
    cars = [(start, {"goal": goal}) for start, goal in (EAST, WEST)]
    trace = simulate(crossroads(), Errand(), cars, refresh=0.25).run(20).trace
    one, other = (r for r in trace if r.interaction == "Cross")
    assert (one.decided, one.start, one.end) == (one.start, other.start, other.end)
    assert {r.interaction for r in trace} == {"Errand", "Cross"}


def test_paths_that_cross_hold_their_zone_in_turn_and_the_wait_is_counted():
    cars = [(start, {"goal": goal}) for start, goal in (EAST, NORTH)]
    simulation = simulate(crossroads(), Errand(), cars, refresh=0.25)
    result = simulation.run(30)
    first, second = (r for r in result.trace if r.interaction == "Occupy")
    assert (first.source, second.source, first.end) == (1, 0, second.start)
    assert first.targets == second.targets and not simulation.world.count(Zone)
    assert result.statistics["Cross.wait.max"] > 0.5


@pytest.mark.parametrize(
    ("roads", "first"),
    [
        (ranked(), 1),
        (ranked(side="left"), 0),
        (ranked("primary", "residential"), 0),
        (ranked("residential", "primary", side="left"), 1),
        (ranked(None, None, mark(100, 90, "give_way")), 0),
        (ranked("residential", "primary", mark(100, 90, "stop")), 0),
        (ranked(None, None, mark(100, 100, "mini_roundabout")), 0),
    ],
)
def test_of_two_that_come_together_the_one_with_right_of_way_goes_first(roads, first):
    left = roads._evsim_network.tracks.side > 0
    trips = [((60, 102), (140, 102)), ((98, 60), (98, 140))] if left else [EAST, NORTH]
    assert order_of_arrival(roads, *trips, until=22)[0] == first


def test_a_turn_across_gives_way_to_oncoming_traffic_and_the_stem_of_a_t_to_the_road():
    assert order_of_arrival(crossroads(), ((64, 98), (102, 140)), WEST, until=22) == [1, 0]
    tee = roads_of(line((0, 100), (100, 100), (200, 100)), line((100, 0), (100, 100)))
    assert order_of_arrival(tee, EAST, ((102, 64), (140, 98)), until=22) == [0, 1]


def test_four_that_each_give_way_to_the_next_all_get_through():
    assert sorted(order_of_arrival(crossroads(), EAST, NORTH, WEST, SOUTH)) == [0, 1, 2, 3]


def test_at_a_stop_sign_a_vehicle_halts_though_the_road_is_empty():
    roads = ranked(None, None, mark(90, 100, "stop"))
    simulation, speeds = simulate(roads, Drive(), [((60, 98), {})], refresh=0.25), []
    for step in range(8, 60):
        simulation.run(step / 4)
        (car,) = simulation.world.agents(Car)
        speeds.append(car.speed)
    assert min(speeds) < 0.1 and car.x > 105


def test_a_maps_signals_become_lights_unless_setup_gives_its_own():
    def own(world, junctions):
        world.spawn(Light, (50, 98))

    roads = ranked(None, None, mark(100, 100, "traffic_signals"))
    for also, count in ((None, 4), (own, 1)):
        (simulation := simulate(roads, None, [], also=also)).run(1)
        assert simulation.world.count(Light) == count


@pytest.mark.slow
def test_two_opposite_queues_each_leave_at_a_real_lanes_rate():
    cars = [((x, 598), {}) for x in range(590, 380, -7)]
    cars += [((1200 - x, 602), {}) for x in range(590, 380, -7)]
    trace = simulate(crossroads(600), Drive(), cars, refresh=0.2).run(65).trace
    for lane in (range(30), range(30, 60)):
        ends = sorted(
            r.end for r in trace if r.interaction == "Cross" and r.source in lane and r.end
        )
        assert 1500 < 3600 * 20 / (ends[24] - ends[4]) < 2100


@pytest.mark.slow
def test_a_turn_across_a_full_lane_is_made_on_amber():
    def lights(world, junctions):
        next(j for j in junctions if len(j.segments) == 4).add_lights(green=15)

    cars = [((290, 298), {"goal": (302, 340)})]
    cars += [((x, 302), {"goal": (x - 290, 302)}) for x in range(309, 420, 7)]
    trace = simulate(crossroads(300), Errand(), cars, refresh=0.25, also=lights).run(26).trace
    (turn,) = (r for r in trace if r.interaction == "Cross" and r.source == 0)
    assert 15 <= turn.start < 18 and turn.outcome == "done"


def test_close_junctions_merge_only_so_far_and_a_bus_does_not_stop_between_them():
    corners = [100 + 20 * k for k in range(12)]
    roads = roads_of(
        line(*((x, 80) for x in (0, *corners, 420)), highway="primary"),
        *(line((x, 80), (x, 160 * (k % 2)), highway="residential") for k, x in enumerate(corners)),
    )
    cars = [((20, 78), {"length": 12, "goal": (400, 78)}), ((400, 82), {"goal": (20, 82)})]
    simulation = simulate(roads, Errand(), cars, refresh=0.25)
    assert faults(simulation, roads, 24, 0.25) == []
    assert max(len(j.segments) for j in simulation.world.agents(Junction)) == 5
    assert all(car.speed > 13 for car in simulation.world.agents(Car))
    crossings = [r.source for r in simulation.result().trace if r.interaction == "Cross"]
    assert (crossings.count(0), crossings.count(1)) == (1, 4)


@pytest.mark.slow
@pytest.mark.parametrize("radius", [7, 12, 20])
def test_a_busy_roundabout_never_locks(radius):
    class Through(Drive):
        def route(self, source, target, world):
            return source.goal

        def effect(self, source, target, world):
            world.remove(source)

    roads, cars = roundabout(radius), []
    for arm in range(4):
        for k in range(6):
            start, end = (150 + 150j + 1j**arm * p for p in (45 + 9 * k + 1.75j, -80j - 1.75))
            start, end = (start.real, start.imag), (end.real, end.imag)
            cars.append((start, {"goal": roads.route(start, end)[0]}))
    simulation = simulate(roads, Through(), cars, refresh=0.25)
    for until in range(30, 200, 30):
        if simulation.world.count(Car):
            simulation.run(until)
    assert not simulation.world.count(Car) and not audit(simulation.result()).violations


def test_an_entry_gives_way_to_the_ring_and_straight_on_leaves_it_opposite():
    roads = roundabout(20)
    cars = [((136, 136), {}), ((152, 118), {})]
    simulation = simulate(roads, Drive(), cars, refresh=0.25)
    assert faults(simulation, roads, 26, 0.25) == []
    assert next(r for r in simulation.result().trace if r.interaction == "Occupy").source == 0
    entering = simulation.world.agents(Car)[1]
    assert entering.x == pytest.approx(151.75) and entering.y > 175


def test_gridlock_is_reported_with_its_cycle_and_a_long_red_light_is_not():
    corners = [(50, 50), (85, 50), (85, 85), (50, 85)]
    block = [line(a, b, oneway="yes") for a, b in zip(corners, [*corners[1:], corners[0]])]  # noqa: B905
    stubs = [line((x, y), (x + (x - 67.5) * 2, y + (y - 67.5) * 2)) for x, y in corners]
    roads = roads_of(*block, *stubs)

    class Round(Drive):
        def route(self, source, target, world):
            return [(source.place[0] + k) % 4 for k in range(40)]

    sides = [(complex(*a), complex(*b)) for a, b in zip(corners, [*corners[1:], corners[0]])]  # noqa: B905
    places = [a + (b - a) * far / 35 for a, b in sides for far in (10, 17, 24)]
    cars = [((at.real, at.imag), {}) for at in places]
    with pytest.warns(ModelWarning, match=r"Gridlock since time .* waits for room behind Car"):
        assert len(simulate(roads, Round(), cars, refresh=0.5).run(45).warnings) == 1

    def red(world, junctions):
        world.spawn(Light, (67, 50), state="red")

    assert not simulate(roads, Round(), cars[:6], refresh=0.5, also=red).run(60).warnings


def test_a_ring_with_no_exit_is_driven_round():
    ring = circle(60, 60, 25)
    roads = roads_of(line(*ring, junction="roundabout"), line((160, 60), ring[0], oneway="yes"))
    simulation = simulate(roads, Drive(), [((120, 60), {})], refresh=0.5)
    assert simulation.run(50).outcomes["Cross"]["done"] > 1


def test_a_checkpoint_among_zones_resumes_to_the_same_run(tmp_path):
    whole, saved = (Simulation(traffic.model(agents=30), trace=True) for _ in range(2))
    while not saved.world.count(Zone):
        saved.run(saved.world.now + 0.7)
    save_checkpoint(saved, tmp_path / "saved")
    until = saved.world.now + 10
    assert load_checkpoint(tmp_path / "saved").run(until) == whole.run(until)


def test_a_random_point_under_a_bridge_does_not_stand_for_a_road_with_no_way_back():
    roads = roads_of(line((0, 50), (100, 50)), line((10, 51.5), (300, 51.5), oneway="yes"))
    world = simulate(roads, None, []).world
    assert all(roads.route(roads.random_point(world), (5, 50)) for _ in range(30))


def test_a_driver_on_a_minor_road_takes_no_gap_shorter_than_its_critical_gap():
    def goes_first(**fields):
        cars = [((20, 98), {}), ((102, 91), fields)]
        trace = (
            simulate(ranked("primary", "residential"), Drive(), cars, refresh=0.25).run(16).trace
        )
        return min((r.end or 99, r.source) for r in trace if r.interaction == "Cross")[1] == 1

    assert goes_first() and not goes_first(critical_gap=12)
    with pytest.raises(ModelError, match="critical_gap"):
        goes_first(critical_gap=-1)


@pytest.mark.parametrize(("headway", "taken"), [(5.5, False), (7.5, True)])
def test_the_critical_gap_is_the_headway_of_the_two_that_a_driver_goes_between(headway, taken):
    def later(world, junctions):
        world.after(4, lambda world: world.spawn(Car, (302, 92)))

    roads = roads_of(
        line((0, 100), (300, 100), (500, 100), highway="primary"),
        line((300, 0), (300, 100), (300, 200), highway="residential"),
        laws=[],
    )
    cars = [((200, 98), {}), ((200 - 50 / 3.6 * headway, 98), {})]
    trace = simulate(roads, Drive(), cars, refresh=0.25, also=later).run(24).trace
    crossings = [r for r in trace if r.interaction == "Cross" and r.end]
    order = [*dict.fromkeys(r.source for r in sorted(crossings, key=lambda r: r.end))]
    assert len(order) == 3 and (order[1] != 1) == taken
