import random
from math import cos, dist, sin, sqrt

import pytest

from evsim import (
    Agent,
    Interaction,
    Model,
    ModelError,
    Row,
    Simulation,
    load_checkpoint,
    save_checkpoint,
)
from evsim.bodies import (
    Drive,
    Environment,
    Frame,
    IntelligentDriver,
    Junction,
    Light,
    NoRoom,
    Sphere,
    listen,
)
from evsim.minds import Actor, Behaviour, Context, context_rows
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
    village,
)
from tests.oracles.overlaps import forbidden_overlaps


class Post(Agent):
    pass


def lit(world, junctions):
    for junction in junctions:
        if len(junction.segments) == 5:
            junction.add_lights(green=8)


def busy(roads, seed, engine="event", count=30):
    uniform = random.Random(seed).uniform
    cars = [
        (
            None,
            {
                "length": uniform(3, 5),
                "max_speed": uniform(6, 40),
                "max_acceleration": uniform(5, 9),
            },
        )
        for _ in range(count)
    ]
    return simulate(roads, Roam(roads=roads), cars, engine, 0.25, seed, lit)


@pytest.mark.parametrize("v", [8, 20])
def test_behind_a_steady_leader_the_gap_is_the_equilibrium(v):
    cars = [((60, 0), {"max_speed": v}), ((30, 0), {"headway": 1.5, "gap": 3})]
    simulation = simulate(roads_of(line((0, 0), (9000, 0))), Drive(speed=30), cars, refresh=0.5)
    simulation.run(120)
    leader, follower = simulation.world.agents(Car)
    expected = (3 + v * 1.5) / sqrt(1 - (v / 30) ** 4)
    assert leader.x - follower.x - 4.5 == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("engine", "options"),
    [
        ("event", {}),
        pytest.param("event", {"laws": []}, marks=pytest.mark.slow),
        pytest.param("parallel", {"side": "left"}, marks=pytest.mark.slow),
        pytest.param("single", {"laws": []}, marks=pytest.mark.slow),
    ],
)
def test_no_vehicle_overlaps_leaves_the_road_or_breaks_a_limit(engine, options):
    roads = village(**options)
    simulation = busy(roads, len(engine) + len(options), engine)
    assert faults(simulation, roads, 60, 0.25) == []
    assert (
        sum(r.interaction == "Cross" and r.outcome == "done" for r in simulation.result().trace)
        > 20
    )


def test_a_change_of_influence_acts_at_that_instant_on_the_vehicle_and_its_follower():
    def first(source, target, world):
        return source.id == 0 and not world.now

    def others(source, target, world):
        return source.id > 0

    reacted = []
    laws = [IntelligentDriver(), lambda f: reacted.append((f.time, [car.id for car in f.bodies]))]
    roads = roads_of(line((0, 0), (900, 0), oneway="yes"), laws=laws)
    cars = [((x, 0), {}) for x in (200, 100, 10)]
    rows = [Row(Car, Drive(name="Brief", duration=2.25, trigger=first))]
    simulation = simulate(roads, Drive(trigger=others), cars, refresh=1, rows=rows)
    simulation.run(2.2)
    car = simulation.world.agents(Car)[0]
    assert car.speed == pytest.approx(1.5 * 3, abs=0.02)
    simulation.run(2.3)
    assert car.speed == pytest.approx(1.5 * 2.25 - 2 * 0.75, abs=0.02)
    assert reacted[-2:] == [(2, [0, 1, 2]), (2.25, [0, 1])]


def test_meddling_between_refreshes_and_in_junctions_causes_no_crash():
    class Fickle(Roam):
        def duration(self, source, target, world):
            return world.random.uniform(0.5, 12)

    def meddle(world):
        if crossing := [car for car in world.agents(Car) if car.feedback.influence == "Cross"]:
            world.random.choice([world.interrupt] * 3 + [world.remove])(crossing[-1])
        world.after(world.random.uniform(0, 1), meddle)

    def start(world, junctions):
        world.after(3, meddle)

    roads = village(laws=[])
    simulation = simulate(roads, Fickle(roads=roads), [(None, {})] * 25, refresh=0.25, also=start)
    assert faults(simulation, roads, 20, 0.25) == []
    outcomes = {r.outcome for r in simulation.result().trace if r.interaction == "Cross"}
    assert outcomes >= {"done", "interrupted", "aborted"}


def test_on_a_ring_a_reckless_driver_stays_behind():
    roads = roads_of(line(*circle(100, 100, 80), oneway="yes"), laws=[])
    cars = [((180, 100), {"max_speed": 2}), ((20, 100), {})]
    simulation = simulate(roads, Drive(speed=500), cars, refresh=0.25)
    assert faults(simulation, roads, 40, 0.25) == []
    slow, fast = simulation.world.agents(Car)
    assert 4.5 + 1 <= fast.ahead(50)[slow] < 7


def test_a_vehicle_changes_lane_and_brakes_once_its_drive_is_over():
    drive = Drive(
        duration=15, lane=1, offset=0.3, trigger=lambda source, target, world: not world.now
    )
    roads = roads_of(line((0, 20), (900, 20), lanes=4, maxspeed=36))
    simulation = simulate(roads, drive, [((20, 10), {})], refresh=0.25)
    simulation.run(15)
    (car,) = simulation.world.agents(Car)
    assert car.speed == pytest.approx(10, abs=0.05) and car.lane == 1
    simulation.run(21)
    assert car.speed == 0 and car.place == pytest.approx((0, car.x, -1.45))


@pytest.mark.parametrize("engine", ["event", "parallel"])
def test_a_trip_runs_through_a_free_junction_and_is_done_once(engine):
    cars = [((20, 98), {"goal": (180, 98)})]
    simulation = simulate(crossroads(), Errand(), cars, engine, 0.25)
    simulation.run(4)
    (car,) = simulation.world.agents(Car)
    while car.x < 120:
        before = car.speed
        simulation.run(simulation.world.now + 0.5)
        assert car.speed >= before
    trace = simulation.run(30).trace
    outcomes = [(r.interaction, r.outcome) for r in trace]
    assert outcomes == [("Errand", "interrupted"), ("Cross", "done"), ("Errand", "done")]
    assert (car.x, car.speed, car.trips) == (pytest.approx(180), 0, 1) and car.feedback.arrived


@pytest.mark.parametrize("engine", ["event", "naive"])
def test_only_the_naive_engine_lets_two_into_a_junction(engine):
    roads, cars = crossroads(), [((60, 98), {}), ((102, 56.5), {})]
    simulation = simulate(roads, Drive(), cars, engine, 0.25)
    crashed = any(fault[0] == "overlap" for fault in faults(simulation, roads, 14, 0.25))
    assert crashed == bool(forbidden_overlaps(simulation.result().trace)) == (engine == "naive")


def test_a_red_light_holds_a_vehicle_and_listeners_hear_it_change():
    heard = []

    def light(world, junctions):
        world.spawn(Light, (50, 98), phases=[("green", 8), ("red", 20)], offset=10)
        listen(world, lambda c: isinstance(c.agent, Light) and heard.append((c.time, c.kind)))

    simulation = simulate(crossroads(), Drive(), [((60, 98), {})], refresh=0.25, also=light)
    simulation.run(18)
    (car,) = simulation.world.agents(Car)
    assert car.speed == 0 and 90 < car.x < 96.5 - 2.25
    simulation.run(27)
    assert car.x > 110 and heard == [(18, "green"), (26, "red")]


def test_a_vehicle_keeps_out_of_a_junction_with_no_room_beyond_and_then_goes_round():
    cars = [((80, 98), {"goal": (180, 98)}), ((108, 98), {})]
    simulation = simulate(crossroads(), Errand(), cars, refresh=0.25)
    simulation.run(11)
    car = simulation.world.agents(Car)[0]
    assert car.speed == 0 and car.x < 94
    simulation.run(25)
    assert abs(car.y - 100) > 10


def test_a_given_route_is_followed_and_a_law_can_be_added():
    def crawl(following):
        following.speed = following.speed.clip(max=5)

    roads = crossroads(laws=[IntelligentDriver(), crawl])
    route, _ = roads.route((70, 100), (100, 130))
    drive = Errand(route=route)
    simulation = simulate(roads, drive, [((70, 98), {"goal": (100, 130)})], refresh=0.25)
    trace = simulation.run(25).trace
    (car,) = simulation.world.agents(Car)
    assert (car.x, car.y) == pytest.approx((101.75, 130)) and trace[-1].end > 60 / 5


def test_perception_on_every_branch_equals_brute_force():
    roads = crossroads()
    simulation, frame = (
        simulate(roads, Drive(), [(None, {})] * 25, refresh=0.25),
        Frame(1, roads=roads),
    )
    simulation.run(3.1)
    world, places = simulation.world, {}
    for car in world.agents(Car):
        segment, along, _ = car.place
        x, y = frame.point((segment, along), Frame(2))
        outward = (x - 100) * cos(car.heading) + (y - 100) * sin(car.heading) > 0
        if 12 < (radius := abs(x - 100) + abs(y - 100)) < 88:
            places[car] = segment, outward, radius

    def way(a, b):
        (arm, out, r), (other_arm, other_out, other_r) = places[a], places[b]
        if arm == other_arm and out == other_out and (other_r > r) == out:
            return abs(other_r - r)
        to_middle = 200 - r if out else r
        if arm != other_arm:
            return to_middle + (other_r if other_out else 200 - other_r)
        return 200 - r - other_r if out and not other_out else 999

    total = 0
    for car in places:
        seen = {
            other: far for other, far in car.ahead(150, branches=True).items() if other in places
        }
        near = {b: way(car, b) for b in places if b is not car and way(car, b) <= 150}
        assert seen == pytest.approx(near) and list(seen.values()) == sorted(seen.values())
        assert car.ahead(150).keys() <= car.ahead(150, branches=True).keys()
        total += len(seen)
    assert total > 50


def test_perception_on_the_route_is_a_reach():
    class Hoot(Interaction):
        duration, occupancy = 1, "parallel"

    row = Row(Car, Hoot(), Car, within=lambda car, world: car.ahead(70))
    cars = [((70, 98), {}), ((130, 98), {}), ((102, 130), {})]
    simulation = simulate(crossroads(), Drive(), cars, rows=[])
    simulation.run(0.01)
    first, second, _ = simulation.world.agents(Car)
    (middle,) = (j for j in simulation.world.agents(Junction) if len(j.segments) == 4)
    assert first.ahead(70) == pytest.approx({middle: 30, second: 60}, abs=0.01)
    trace = simulate(crossroads(), None, [cars[0], ((85, 98), {})], rows=[row]).run(0.5).trace
    assert [(r.source, tuple(r.targets)) for r in trace] == [(0, (1,))]


@pytest.mark.parametrize("engine", ["event", "parallel"])
def test_a_checkpoint_resumes_to_the_same_run(engine, tmp_path):
    roads = village()
    whole, saved = busy(roads, 1, engine, 15), busy(roads, 1, engine, 15)
    saved.run(9.13)
    save_checkpoint(saved, tmp_path / "saved")
    resumed = load_checkpoint(tmp_path / "saved")
    assert resumed.run(20) == whole.run(20)
    assert [(c.x, c.y) for c in resumed.world.agents(Car)] == [
        (c.x, c.y) for c in whole.world.agents(Car)
    ]


def test_weak_brakes_begin_early_enough_to_keep_a_limit_on_turning():
    roads = roads_of(line((0, 20), (150, 20), (150, 30), (0, 30), oneway="yes"))
    cars = [((10, 20), {"max_turn": 0.5, "max_acceleration": 0.8})]
    simulation = simulate(roads, Drive(), cars, refresh=0.5)
    assert faults(simulation, roads, 45, 0.5) == []
    assert simulation.world.agents(Car)[0].y == pytest.approx(30)


@pytest.mark.parametrize("engine", ["event", "parallel"])
def test_after_one_junction_a_vehicle_does_not_hold_the_next_from_afar(engine):
    simulation = simulate(crossroads(300), Drive(), [((280, 298), {})], engine, 0.5)
    trace = simulation.run(15).trace
    assert [r.interaction for r in trace] == ["Drive", "Cross", "Drive"]
    assert simulation.world.agents(Car)[0].speed > 13


def test_a_lane_outside_the_environment_is_like_any_other():
    def posts(world, junctions):
        for x in range(0, 200, 3):
            world.spawn(Post, (x, x % 2))

    cars = [((x, y), {}) for x in (50, 101, 152) for y in (-1.75, 1.75)]
    simulation = simulate(roads_of(line((200, 0), (0, 0))), None, cars, also=posts)
    simulation.run(0.1)
    world = simulation.world
    assert [(car.x, car.y) for car in world.agents(Car)] == [pytest.approx(at) for at, _ in cars]
    for car in world.agents(Car):
        near = [post for post in world.agents(Post) if dist((post.x, post.y), (car.x, car.y)) <= 4]
        assert world.near(car, Post, 4) == near != []
        assert len(car.perceive(Car, frustum=Sphere(10), occlusion=True)) == 1


def test_a_third_coordinate_chooses_between_a_bridge_and_the_road_under_it():
    roads = roads_of(line((0, 50, 0), (100, 50, 0)), line((50, 0, 6), (50, 100, 6)))
    simulation = simulate(roads, None, [((51, 50, 0), {}), ((50, 51, 6), {})])
    simulation.run(0.1)
    assert [car.z for car in simulation.world.agents(Car)] == [0, 6]


@pytest.mark.parametrize("gone", [3, 9, 99])
def test_a_trip_to_a_target_arrives_or_is_abandoned_once(gone):
    ended = []

    class Visit(Drive):
        def effect(self, source, target, world):
            ended.append((source.x, source.y))
            world.remove(target)

        def abandon(self, source, target, world, progress):
            ended.append(world.now)

    def post(world, junctions):
        world.after(gone, lambda world, post: world.remove(post), world.spawn(Post, (103, 130)))

    rows = [Row(Car, Visit(), Post)]
    simulate(crossroads(), None, [((20, 98), {})], refresh=0.5, also=post, rows=rows).run(25)
    assert ended == [gone if gone < 99 else pytest.approx((101.75, 130))]


@pytest.mark.parametrize(("green", "outcome"), [(7.6, "interrupted"), (10.6, "done")])
def test_on_amber_a_vehicle_gives_up_the_junction_only_if_it_can_stop(green, outcome):
    def light(world, junctions):
        world.spawn(Light, (50, 98), phases=[("green", green), ("amber", 3), ("red", 20)])

    roads = crossroads()
    simulation = simulate(roads, Drive(), [((20, 98), {})], refresh=0.25, also=light)
    assert faults(simulation, roads, 16, 0.25) == []
    assert simulation.result().trace[1].outcome == outcome
    assert (simulation.world.agents(Car)[0].x < 94) == (outcome == "interrupted")


@pytest.mark.parametrize("seed", range(2))
def test_perception_on_a_random_network_equals_brute_force(seed):
    draw = random.Random(seed)
    corners = {(i, j): (20 + 90 * i, 20 + 90 * j) for i in range(4) for j in range(4)}
    corners = {
        k: (x + draw.uniform(-15, 15), y + draw.uniform(-15, 15)) for k, (x, y) in corners.items()
    }
    pairs = [(a, b) for a in corners for b in corners if a < b and dist(a, b) == 1]
    ways = ["no", "no", "no", "yes", "-1"]
    roads = roads_of(
        *(line(corners[a], corners[b], oneway=draw.choice(ways)) for a, b in draw.sample(pairs, 20))
    )
    simulation = simulate(roads, Drive(), [(None, {})] * 25, refresh=0.5, seed=seed)
    simulation.run(6.1)
    frame, lengths, ends = Frame(1, roads=roads), [s.length for s in roads.segments], {}
    for k, segment in enumerate(roads.segments):
        points = [frame.point((k, along), Frame(2)) for along in (0, segment.length)]
        ends |= {(k, back): points[:: 1 - 2 * back] for back in (0, 1) if segment.lanes[back]}
    places = {}
    for car in simulation.world.agents(Car):
        k, along, _ = car.place
        x, y = frame.vector((1,), Frame(2), at=(k, along))
        back = int(x * cos(car.heading) + y * sin(car.heading) < 0)
        if 8 < along < lengths[k] - 8:
            places[car] = (k, back), lengths[k] - along if back else along

    def every_way(link, start):
        yield link, start
        onward = [after for after in ends if dist(ends[after][0], ends[link][1]) < 1e-6]
        for after in onward if start < 250 else ():
            if after != (link[0], 1 - link[1]) or len(onward) == 1:
                yield from every_way(after, start + lengths[link[0]])

    total = 0
    for car, (link, along) in places.items():
        near = {}
        for on, start in every_way(link, -along):
            for other, (its, at) in places.items():
                if other is not car and its == on and 0 <= start + at <= near.get(other, 250):
                    near[other] = start + at
        seen = {other: far for other, far in car.ahead(250, True).items() if other in places}
        assert seen == pytest.approx(near)
        total += len(seen)
    assert total > 30


def test_a_lane_change_on_a_bend_begins_without_a_jump():
    roads = roads_of(line(*circle(30, 30, 15), oneway="yes", lanes=2))
    simulation = simulate(roads, Drive(lane=1), [((47, 30), {"max_acceleration": 1})], refresh=0.05)
    assert faults(simulation, roads, 0.5, 0.05) == []
    assert simulation.world.agents(Car)[0].lane == 1


def test_a_vehicle_with_an_offset_turns_round_at_a_dead_end_without_spinning():
    roads = roads_of(line((0, 20), (60, 20)))
    simulation = simulate(roads, Drive(offset=0.5), [((45, 18), {"max_acceleration": 1.2})])
    assert faults(simulation, roads, 13, 0.1) == []
    assert simulation.world.agents(Car)[0].y > 20


def test_mistakes():
    road = roads_of(line((0, 0), (200, 0), oneway="yes"))
    with pytest.raises(NoRoom, match="Car 0 is too near"):
        simulate(road, Drive(), [((50, 0), {}), ((53, 0), {})]).run(1)
    with pytest.raises(ModelError, match="No road leads from Car 0"):
        simulate(road, Drive(destination=(20, 0)), [((50, 0), {})]).run(1)
    with pytest.raises(ModelError, match="deceleration must be more than zero"):
        simulate(road, Drive(), [((50, 0), {"deceleration": 0})]).run(1)


class Timed(Drive):
    """Once. It notes how it ends."""

    def trigger(self, source, target, world):
        return source.goal is None

    def effect(self, source, target, world):
        source.goal = "effect", world.now

    def abandon(self, source, target, world, progress):
        source.goal = "abandon", world.now


@pytest.mark.parametrize("engine", ["event", "parallel"])
@pytest.mark.parametrize("limit", [3, 15])
@pytest.mark.parametrize(
    ("where", "call", "outcome"),
    [
        ({"destination": (590, 298)}, "abandon", "failed"),
        ({"route": [0, 1]}, "abandon", "failed"),
        ({}, "effect", "done"),
    ],
)
def test_a_drive_that_runs_out_of_time_has_failed_unless_it_had_nowhere_to_go(
    where, call, outcome, limit, engine
):
    drive = Timed(duration=limit, **where)
    simulation = simulate(crossroads(300), drive, [((240, 298), {})], engine, 0.5)
    trace = simulation.run(17).trace
    assert simulation.world.agents(Car)[0].goal == (call, limit)
    assert [r.outcome for r in trace] == ["interrupted", "done"] * (limit > 3) + [outcome]


@pytest.mark.parametrize("length", [8, 11, 14])
def test_a_follower_keeps_clear_of_the_tail_of_a_bus_that_turns_round(length):
    roads = roads_of(line((0, 20), (90, 20)), laws=[])
    cars = [((70, 18), {"length": length}), ((66 - length / 2, 18), {})]
    found = faults(simulate(roads, Drive(), cars), roads, 16, 0.1)
    assert [fault for fault in found if fault[0] != "off the road"] == []


def test_an_actors_drive_that_runs_out_of_time_in_a_junction_leaves_the_next_its_own():
    class Driver(Actor, Car):
        pass

    class Outing(Context):
        rules = [Behaviour("Go", Timed(destination=(180, 98), duration=7))]

    def setup(world):
        Junction.spawn_all(world)
        world.spawn(Outing, members=[world.spawn(Driver, (60, 98))])

    rows = [Junction.row(Driver), *context_rows(Driver, Outing)]
    simulation = Simulation(
        Model(rows, setup, Environment(roads=crossroads(), refresh=0.5)), trace=True
    )
    (crossing,) = (r for r in simulation.run(14).trace if r.interaction == "Cross")
    assert crossing.start < 7 < crossing.end
    (driver,) = simulation.world.agents(Driver)
    assert driver.goal == ("abandon", 7)
    driver.goal = None
    simulation.world.wake(driver)
    simulation.run(22)
    assert driver.goal == ("abandon", 21)
