"""Floor plans: what their features mean, and real bodies on their stairs."""

import json
import math

import numpy as np
import pytest
import shapely
from shapely import LineString, Point, Polygon, box

from evsim import Model, ModelError, Row, Simulation
from evsim.bodies import Body, Environment, Ground, Heightmap, Move
from tests.bodies.plans import feature, ground_of, turned, two_floors

HALL = feature(box(0, 0, 30, 20))
ABOVE = feature(box(0, 0, 30, 20), elevation=4)
FLIGHT = feature(LineString([(10, 10), (18, 10)]), "stairs")


def walk(ground, start, velocity, until):
    """Where a body is in the end. `velocity` is a function of the body."""

    def setup(world):
        world.spawn(Body, at=start[:2], z=start[2])

    move = Move(duration=0.25, velocity=lambda source, target, world: velocity(source))
    simulation = Simulation(
        Model([Row(Body, move)], setup, Environment(ground=ground, refresh=0.25))
    )
    simulation.run(until=until)
    (body,) = simulation.world.agents(Body)
    return body.x, body.y, body.z


@pytest.mark.parametrize(
    ("start", "velocity", "end"),
    [
        ((8, 10, 0), (3, 0), (20, 10, 4)),  # Up.
        ((20, 10, 4), (-3, 0), (8, 10, 0)),  # Down.
        ((14, 5, 0), (0, 3), (14, 8.25, 0)),  # Against the side.
        ((14, 5, 4), (0, 3), (14, 8.25, 4)),  # Against the side of the stairwell.
        ((14, 10, 2), (0, 3), (14, 11.25, 2)),  # Against the rail.
        ((22, 10, 0), (-3, 0), (18.35, 10, 0)),  # Against the wall under the head.
        ((5, 10, 4), (3, 0), (9.75, 10, 4)),  # Against the far end of the stairwell.
    ],
)
def test_walls_alone_guide_a_body_on_stairs(start, velocity, end):
    assert walk(two_floors(), start, lambda body: velocity, 4) == pytest.approx(end, abs=0.01)


@pytest.mark.parametrize("speed", [2, 40])
def test_bodies_that_dash_about_change_floors_only_by_the_stairs(speed):
    ground = two_floors(upper=box(18, 0, 30, 20))

    def setup(world):
        for x in np.arange(6, 23, 0.6):
            world.spawn(Body, at=(x, 10), z=ground.elevation((x, 10, 4)), solid=False)

    def velocity(source, target, world):
        return world.random.normal(0, speed), world.random.normal(0, speed / 8)

    move = Move(duration=0.5, velocity=velocity)
    simulation = Simulation(Model([Row(Body, move)], setup, Environment(ground=ground)))
    track = []
    for step in range(40):
        simulation.run(until=step / 10)
        track.append([(body.x, body.y, body.z) for body in simulation.world.agents(Body)])
    points, moves = np.concatenate(track), np.diff(track, axis=0)
    assert ground.walkable(points).all()
    assert points[:, 2] == pytest.approx(ground.elevation(points), abs=1e-6)
    assert (abs(moves[..., 2]) <= 0.5 * abs(moves[..., 0]) + 1e-6).all() and moves[..., 2].any()


def switchback():
    return ground_of(
        HALL,
        feature(box(18, 8, 21, 12), elevation=2.2),
        feature(box(0, 0, 12, 20), elevation=4.4),
        feature(box(14, 8, 18, 10), "stairs"),
        feature(box(12, 10, 18, 12), "stairs", elevation=2.2),
    )


def stage():
    steps = feature(LineString([(19.6, 10), (20, 10)]), "stairs")
    return ground_of(HALL, feature(box(20, 5, 30, 15), elevation=0.3), steps)


def basement():
    down = feature(LineString([(18, 10), (10, 10)]), "stairs", elevation=4, to=-3)
    return ground_of(HALL, ABOVE, feature(box(0, 0, 30, 20), elevation=-3), down)


@pytest.mark.parametrize(
    ("make", "low", "high"),
    [
        (lambda: two_floors(2.1, turn=33), (20, 16, 0), (22, 26, 2.1)),
        (lambda: two_floors(upper=box(18.02, 0, 30, 20)), (8, 6, 0), (20, 6, 4)),
        (switchback, (14, 5, 0), (10, 14, 4.4)),
        (stage, (17, 6, 0), (22, 7, 0.3)),
        (basement, (9, 7, -3), (19, 7, 4)),
    ],
)
def test_a_body_that_follows_the_aims_gets_from_floor_to_floor(make, low, high):
    ground = make()
    navigator = ground._evsim_geometry.navigator(0.3)
    for start, end in ((low, high), (high, low)):
        goal = navigator.goal(end)

        def steer(body, goal=goal):
            here = np.array([[body.x, body.y, body.z]])
            way = (navigator.aims(here, [goal])[0] - here)[0, :2]
            return tuple(way / max(0.25, math.hypot(*way) / 6))

        until = ground.path(start, end).length / 6 + 2
        assert walk(ground, start, steer, until) == pytest.approx(end, abs=0.01)


def test_heights_under_over_and_along():
    ground = two_floors()
    points = np.array([[5, 5, 0], [5, 5, 3.4], [5, 5, 3.6], [5, 5, -9], [12, 10, 9], [12, 10, 0]])
    assert ground.elevation(points).tolist() == [0, 0, 4, 0, 1, 1]
    assert ground._evsim_geometry.surfaces.above(points).tolist() == [
        4,
        4,
        np.inf,
        4,
        np.inf,
        np.inf,
    ]
    starts = np.array([[5, 10, 0], [25, 10, 4], [5, 5, 0], [5, 10, 0], [10, 10, 0], [5, 10, 4.0]])
    ends = np.array([[25, 10], [5, 10], [25, 5], [16, 10], [18, 10], [9, 10.0]])
    assert ground._evsim_geometry.follow(starts, ends).tolist() == [4, 0, 0, 3, 4, 4]
    assert ground.walkable([(10, 10, 0), (18, 10, 4), (14, 10, 2), (31, 1, 0)]).tolist() == [
        1
    ] * 3 + [0]
    assert (ground._evsim_geometry.flat, ground._evsim_geometry.steepest) == (False, 0.5)


def test_a_balcony_hides_nothing_and_an_outer_wall_does():
    walls = two_floors(upper=box(18, 0, 30, 20))._evsim_geometry.walls
    long = np.hypot(*(walls.segments[:, :2] - walls.segments[:, 2:]).T) > 0.01
    upstairs = (walls.heights[:, 0] == 4) & long
    balcony = (walls.segments[:, ::2] == 18).all(axis=1)
    assert (walls.opaque[upstairs] == ~balcony[upstairs]).all() and balcony[upstairs].sum() == 2


def test_plain_geometry_is_floors_and_walls():
    ground = Ground(
        "POLYGON ((0 0, 9 0, 9 6, 0 6, 0 0), (1 1, 2 1, 2 2, 1 1))\nLINESTRING (5 0, 5 4)"
    )
    assert (ground.width, ground.height, ground._evsim_geometry.flat) == (9, 6, True)
    assert (
        len(ground._evsim_geometry.walls.segments) == 8
        and ground._evsim_geometry.walls.opaque.all()
    )
    assert ground.walkable((3, 3)) is True and ground.walkable((1.8, 1.2)) is False


@pytest.mark.parametrize("turn", [0, 33])
@pytest.mark.parametrize(
    ("rooms", "door"),
    [
        ([(box(0, 0, 30, 20), None), (LineString([(15, 0), (15, 20)]), None)], 15.04),
        ([(box(0, 0, 30, 20), None), (box(14.7, 0, 15.3, 20), "wall")], 15),
        ([(box(0, 0, 30, 20), None), (box(14.7, 0, 15.3, 20), "Wall ")], 14.7),
        ([(box(0, 0, 14.8, 20), None), (box(15.2, 0, 30, 20), "floor")], 15),
        ([(box(0, 9, 30, 11), None), (LineString([(0, 9), (30, 9)]), None)], 15),
    ],
)
def test_a_door_opens_a_wall_however_that_is_drawn(rooms, door, turn):
    parts = [*rooms, (LineString([(door, 9), (door, 11)]), "door")]
    ground = ground_of(*(feature(turned(shape, turn), kind, name="D") for shape, kind in parts))
    ends = [turned(Point(x, 10), turn) for x in (5, 25)]
    assert ground.path(*ends, clearance=0.99).length == pytest.approx(20)
    assert ground.path(*ends, clearance=0, shut=["D"]) is None
    assert ground.doors == ("D",) and (ground._evsim_geometry.walls.door == 0).sum() == 1


def test_areas_and_the_picture():
    pond = feature(box(2, 2, 4, 4), "blocked")
    desk = feature(Point(3, 8), name=7)
    gate = feature(box(24, 2, 28, 6), "area", name="gate", elevation="4")
    ground = ground_of(HALL, ABOVE, FLIGHT, pond, desk, gate)
    assert ground.areas == ("7", "gate") and ground.area("7") == Point(3, 8)
    assert ground.area("gate") == shapely.force_3d(box(24, 2, 28, 6), 4)
    assert ground.walkable([(3, 3, 0), (3, 3, 4)]).tolist() == [False, True]
    picture = json.loads(json.dumps(ground._evsim_geometry.picture()))
    assert [Polygon(p[0], p[1:]).area for f in picture["floors"] for p in f["polygons"]] == [
        584
    ] * 2
    assert picture["stairs"] == [[[10, 9, 0], [10, 11, 0], [18, 11, 4], [18, 9, 4]]]
    assert Polygon(picture["blocked"][0]["polygons"][0][0]).equals(box(2, 2, 4, 4))
    with pytest.raises(ModelError, match="Did you mean 'gate'"):
        ground.area("Gates")


def test_a_building_in_rounded_degrees_keeps_its_stairs_and_joins_its_rooms():
    def on_earth(shape):
        return shapely.transform(turned(shape, 33), lambda xy: (xy / 111_000 + (30, 1)).round(7))

    ground = Ground(
        [
            feature(on_earth(box(0, 0, 6, 20))),
            feature(on_earth(box(6, 3, 30, 17))),
            feature(on_earth(box(18, 0, 30, 20)), elevation=4),
            feature(on_earth(box(10, 9, 18, 11)), "stairs"),
        ]
    )
    start, end = (ground.to_local(*on_earth(Point(x, 10)).coords[0]) for x in (2, 25))
    assert ground.path(start, (*end, 4)).length == pytest.approx(23, rel=0.01)
    assert ground.to_map(0, 0) == pytest.approx(ground.origin)


def test_a_third_coordinate_says_which_way_a_rectangle_climbs():
    ramp = Polygon([(10, 9, 4), (18, 9, 0), (18, 11, 0), (10, 11, 4)])
    assert ground_of(HALL, ABOVE, feature(ramp, "stairs")).elevation((12, 10)) == 3


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (feature(box(1, 1, 2, 2), "wal"), "Did you mean 'wall'"),
        (feature(Point(1, 1), "door"), "must be a LineString or a Polygon"),
        (feature(box(1, 1, 2, 2), "area"), "needs a 'name'"),
        (feature(box(1, 1, 2, 2), elevation="first"), "number of metres, not 'first'"),
        (feature(box(1, 1, 2, 2), "wall", elevation=3), "the floors are at 0, 4"),
        (feature(box(1, 1, 2, 2), "wall", height=0), "more than zero"),
        (feature(box(2, 2, 8, 4), "stairs"), "climbs is not clear"),
        (feature(Point(5, 5).buffer(2), "stairs"), "must be a rectangle"),
        (feature(LineString([(25, 2), (35, 2)]), "stairs"), "does not lead onto its floor"),
        (feature(LineString([(2, 2), (5, 2), (5, 5)]), "stairs"), "bends"),
        (feature(LineString([(2, 2), (5, 2)]), "stairs", elevation=4), "no other floor"),
        (feature(LineString([(14, 5), (14, 15)]), "stairs"), "overlaps the map, feature 3"),
        (feature(LineString([(14, 9), (14, 11)]), "door"), "Move it to either end"),
        (feature(LineString([(44, 9), (44, 11)]), "door"), "not on the floor"),
    ],
)
def test_a_feature_that_makes_no_sense_is_named(last, message):
    with pytest.raises(ModelError, match=f"feature 4.*{message}"):
        ground_of(HALL, ABOVE, FLIGHT, last)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Ground(), "needs a plan"),
        (lambda: Ground(Heightmap([[0]])), "heightmap="),
        (lambda: ground_of(HALL, ABOVE, heightmap=Heightmap([[0]])), "one floor"),
        (lambda: Ground("SRID=4326;POINT (2 48)", Heightmap([[0]])), "pass origin="),
        (lambda: Ground([shapely.force_3d(box(0, 0, 9, 9), z) for z in (0, 3)]), "'elevation'"),
        (lambda: ground_of(HALL).elevation((1, math.nan)), "A point must be"),
        (lambda: ground_of(HALL).path((1, 1), (2, 2), -1), "clearance"),
    ],
)
def test_mistakes_are_explained(make, message):
    with pytest.raises(ModelError, match=message):
        make()


def test_a_no_break_space_in_a_name_is_a_space():
    west = feature(box(0, 0, 2, 2), kind="area", name="gate A")
    east = feature(box(7, 0, 9, 2), kind="area", name="gate\N{NO-BREAK SPACE}A")
    ground = Ground([feature(box(0, 0, 9, 9)), west, east], units="metres")
    assert ground.area("gate A").area == 8
