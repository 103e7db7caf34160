"""Shortest paths against closed forms and a brute-force search."""

import math
import pickle

import numpy as np
import pytest
import shapely
from scipy.sparse.csgraph import shortest_path
from shapely import LineString, Point, box

from evsim import ModelError, Row
from evsim.bodies import Body, Environment, Ground, Heightmap, Seek
from evsim.bodies.land.navigation import Navigator
from evsim.bodies.land.visibility import star_sees
from tests.bodies.plans import feature, ground_of, rooms, turned, two_floors
from tests.tiny import simulate


def clutter(seed):
    """A room with slanted boxes and thin walls, some of which touch or cross."""
    random = np.random.default_rng(seed)
    boxes = [
        shapely.affinity.rotate(box(x, y, *np.add((x, y), random.uniform(1, 5, 2))), turn)
        for x, y, turn in random.uniform((3, 3, 0), (23, 13, 90), (4, 3))
    ]
    lines = [LineString(random.uniform(0, (30, 20), (2, 2))) for _ in range(2)]
    walls = [feature(shape, "wall") for shape in (*boxes, *lines)]
    return ground_of(feature(box(0, 0, 30, 20)), *walls), shapely.union_all([*boxes, *lines])


def brute_force(obstacles, clearance, points):
    """Distances between `points`, trying every pair of corners of round-cornered obstacles."""
    free = box(0, 0, 30, 20).buffer(-clearance) - obstacles.buffer(clearance, quad_segs=3)
    places = np.concatenate([points, np.unique(shapely.get_coordinates(free), axis=0)])
    i, j = np.triu_indices(len(places), 1)
    shapely.prepare(room := free.buffer(1e-6, join_style="mitre"))
    clear = shapely.covers(room, shapely.linestrings(np.stack([places[i], places[j]], axis=1)))
    lengths = np.zeros((len(places),) * 2)
    lengths[i, j] = clear * np.hypot(*(places[i] - places[j]).T)
    return shortest_path(lengths, directed=False, indices=range(len(points)))[:, : len(points)]


def scatter(obstacles, count, gap, seed=0):
    points = np.random.default_rng(seed).uniform(gap, (30 - gap, 20 - gap), (4 * count, 2))
    return points[shapely.distance(obstacles, shapely.points(points)) > gap][:count]


def on_floor(points):
    return np.column_stack([points, np.zeros(len(points))])


def test_the_way_round_a_wall_is_two_tangents_and_an_arc():
    ground = Ground([box(0, 0, 20, 20), LineString([(10, 0), (10, 10)])])
    for clearance in (0, 0.3, 1):
        reach = math.hypot(5, 5)
        arc = math.pi / 2 + 2 * math.asin(clearance / reach)
        exact = 2 * math.sqrt(reach**2 - clearance**2) + clearance * arc
        path = ground.path((5, 5), (15, 5), clearance)
        assert exact - 1e-3 <= path.length <= exact + 0.35 * clearance + 0.005
        assert (path.points[0], path.points[-1]) == ((5, 5, 0), (15, 5, 0))


@pytest.mark.parametrize("seed", range(3))
def test_distances_agree_with_brute_force(seed):
    ground, obstacles = clutter(seed)
    points = scatter(obstacles, 20, gap=0.45)
    navigator = ground._evsim_geometry.navigator(0.3)
    goals = [navigator.goal(point) for point in points]
    left = navigator.aims(on_floor(points.repeat(20, axis=0)), goals * 20)[1].reshape(20, 20)
    # Cut corners lie between the circles of these two radii.
    assert (left >= brute_force(obstacles, 0.2999, points) - 1e-3).all()
    assert (left <= brute_force(obstacles, 0.385, points) + 1e-3).all()
    for i in range(1, 8):
        path = ground.path(points[i], points[0])
        assert (path.length if path else np.inf) == pytest.approx(left[i, 0])
        assert not path or LineString(path.points).distance(obstacles) > 0.2999


@pytest.mark.parametrize("seed", range(2))
def test_an_area_is_as_far_as_the_nearest_of_its_points(seed):
    ground, obstacles = clutter(seed)
    area, navigator = (
        shapely.affinity.rotate(box(10, 7, 19, 12), 20),
        ground._evsim_geometry.navigator(0.3),
    )
    starts = on_floor(scatter(obstacles, 40, gap=0.45))
    aim, left, _ = navigator.aims(starts, [navigator.goal(area)] * 40)
    rim = shapely.get_coordinates(area.exterior.segmentize(0.1))
    rim = rim[shapely.distance(obstacles, shapely.points(rim)) > 0.3]
    goals = [navigator.goal(point) for point in rim]
    each = navigator.aims(starts.repeat(len(rim), axis=0), goals * 40)[1].reshape(40, -1)
    inside = shapely.contains_xy(area, *starts.T[:2])
    assert inside.any() and not left[inside].any() and (aim[inside] == starts[inside]).all()
    assert left[~inside] == pytest.approx(each.min(axis=1)[~inside], abs=0.1)


def test_jostled_walkers_never_aim_through_a_wall_and_all_arrive():
    ground, obstacles = clutter(1)
    random, navigator = np.random.default_rng(1), ground._evsim_geometry.navigator(0.3)
    here = on_floor(scatter(obstacles, 100, gap=0.01))
    targets = [*scatter(obstacles, 97, 0.01, 9), Point(5, 5).buffer(3), box(20, 0, 25, 0.1)]
    goals = [navigator.goal(t) for t in (*targets, LineString([(28, 2), (28, 18)]))]
    possible = navigator.aims(here, goals)[1] < np.inf
    shapely.prepare(obstacles)
    for step in range(120):
        aim, left, _ = navigator.aims(here, goals)
        assert not shapely.intersects(
            obstacles, shapely.linestrings(np.stack([here, aim], 1))
        ).any()
        way = aim - here
        there = here + way * np.minimum(1, 0.5 / (np.hypot(*way.T[:2]) + 1e-12))[:, None]
        there[:, :2] += random.normal(0, 0.15, (100, 2)) * (step < 40)
        free = ~shapely.intersects(obstacles, shapely.linestrings(np.stack([here, there], 1)))
        here = np.where((free & ground.walkable(there))[:, None], there, here)
    assert possible.sum() > 25 and left[possible].max() < 1e-6


def test_answers_depend_on_neither_caches_nor_company():
    ground, obstacles = clutter(0)
    navigator, points = (
        ground._evsim_geometry.navigator(0.3),
        on_floor(scatter(obstacles, 30, gap=0.01)),
    )
    for point in points:  # Goals that die, so that their rows are used again.
        navigator.aims(points[:1], [navigator.goal(point)])
    assert len(navigator._goals._references) < 5
    goals = [navigator.goal(target) for target in (*points[:0:-1], box(1, 1, 4, 4))]
    aim, left, _ = navigator.aims(points, goals)
    assert len(pickle.dumps(ground)) == len(pickle.dumps(clutter(0)[0]))
    ground, goals = pickle.loads(pickle.dumps((ground, goals)))
    navigator = ground._evsim_geometry.navigator(navigator._clearance)
    for i in reversed(range(30)):
        alone = navigator.aims(points[i : i + 1], goals[i : i + 1])
        assert (alone[0][0] == aim[i]).all() and alone[1][0] == left[i]
    assert navigator.aims(np.empty((0, 3)), [])[0].shape == (0, 3)


def test_doors_that_are_shut_or_narrow_bar_the_way():
    ground = ground_of(
        feature(box(0, 0, 20, 10)),
        feature(LineString([(10, 0), (10, 10)])),
        feature(LineString([(10, 1), (10, 2)]), "door", name="south"),
        feature(LineString([(10, 7), (10, 9)]), "door", name="north"),
    )
    ends = (5, 1.5), (15, 1.5)
    assert ground.path(*ends, clearance=0.5).length == 10
    assert ground.path(*ends, clearance=0.51).length > 15
    assert ground.path(*ends, 0, shut=["south"]).length == pytest.approx(
        2 * math.hypot(5, 5.5), 1e-3
    )
    assert ground.path(*ends, shut=["south", "north"]) is None
    assert ground.path((9.99, 5), (10.01, 5), shut=["south", "north"]) is None
    assert ground.path(*ends, clearance=6) is None
    with pytest.raises(ModelError, match="no door 'suoth'. Did you mean 'south'"):
        ground.path(*ends, shut=["suoth"])


def test_nothing_leads_from_or_into_an_obstacle():
    ground = Ground(box(0, 0, 20, 20) - box(5, 5, 15, 15))
    assert ground.path((1, 1), (10, 10)) is None and ground.path((10, 10), (1, 1)) is None
    assert ground.path((1, 1), (50, 1)) is None
    assert ground.path((0, 0), (20, 0)).length == 20
    assert ground.path((1, 1), (1, 1)).length == 0


@pytest.mark.parametrize("turn", [0, 33])
def test_paths_change_floors_by_the_stairs(turn):
    ground = two_floors(turn=turn)

    def length(start, goal, clearance):
        ends = [turned(Point(end), turn) if turn else end for end in (start, goal)]
        return ground.path(*ends, clearance).length

    assert length((5, 9, 0), (25, 11, 4), 0.3) == pytest.approx(math.hypot(20, 2))
    assert length((25, 11, 4), (5, 9, 0), 0.3) == pytest.approx(math.hypot(20, 2))
    assert length((12, 10, 1), (17, 9, 3.5), 0.3) == pytest.approx(math.hypot(5, 1))
    # To the spot overhead: round the foot, up one side and back round the head.
    assert length((14, 5.5, 0), (14, 5.5, 4), 0) == pytest.approx(5 + 8 + 5, abs=0.02)
    assert ground.path((20, 12, 0), "gate").points[-1][2] == 4


def test_a_goal_in_parts_is_reached_at_the_nearest_whatever_its_floor():
    ground = two_floors()
    exits = shapely.GeometryCollection([box(0, 9, 1, 11), shapely.force_3d(box(19, 9, 20, 11), 4)])
    assert ground.path((4, 10), exits).length == pytest.approx(3)
    assert ground.path((10, 10), exits).length == pytest.approx(8.7 + 0.3)
    assert ground.path((10.5, 10), exits).points[-1] == pytest.approx((19, 10, 4))


def test_a_lake_of_cells_is_passed_as_the_circle_that_it_samples():
    y, x = np.mgrid[:200, :200] * 0.5 + 0.25
    lake = np.hypot(x - 50, y - 50) < 20
    ground = Ground(heightmap=Heightmap(x / 10, cell=0.5, blocked=lake))
    path = ground.path((10, 50), (90, 50), clearance=0)
    assert path.length == pytest.approx(2 * math.sqrt(40**2 - 20**2) + 20 * math.pi / 3, rel=0.01)
    assert path.points[-1] == pytest.approx((90, 50, 9))
    steps = np.diff(np.diff(lake.astype(int), axis=0), axis=1)  # The corners of the cells' outline.
    assert len(ground._evsim_geometry.walls.segments) < np.count_nonzero(steps) / 3


def test_the_work_on_a_building_goes_with_what_its_corners_see():
    def work(side):
        navigator = rooms(side, stagger=True)._evsim_geometry.navigator(0.3)
        (floor,) = navigator._maps
        steps = floor.triangles.views(floor.nodes, floor.triangles.holding(floor.nodes))[2]
        return np.array([len(steps), navigator._graph.nnz]) / len(floor.nodes)

    assert (work(10) < 1.5 * work(5)).all()  # Four times the rooms.


def test_a_row_of_doors_is_linked_from_each_to_the_next():
    navigator = rooms(8)._evsim_geometry.navigator(0.3)
    a, b = (navigator._nodes[ends] for ends in navigator._graph.nonzero())
    assert abs(a - b)[abs(a - b).min(axis=1) < 1e-9].max() < 5
    assert navigator.path((1, 2.5), (39, 2.5)).length == pytest.approx(38)


@pytest.mark.parametrize("seed", range(4))
def test_a_star_holds_just_the_points_in_sight(seed):
    ground = clutter(seed)[0] if seed else rooms(4)
    (floor,) = ground._evsim_geometry.navigator(0.1 * seed)._maps
    points = np.random.default_rng(seed).uniform(0, 20, (300, 2))
    eyes = np.concatenate([floor.nodes[::9], points[floor.contains(points)][:10]])
    for eye, star in zip(eyes, floor.triangles.stars(eyes), strict=True):
        lines = shapely.linestrings([[eye, point] for point in points])
        assert (star_sees(star, *(points - eye).T) == shapely.covers(floor.sight, lines)).all()


@pytest.mark.parametrize("fixed", [0, 1])
def test_each_size_of_body_has_its_graph_built_once(fixed, monkeypatch):
    built, link = [], Navigator._link
    monkeypatch.setattr(Navigator, "_link", lambda self: built.append(1) or link(self))

    def setup(world):
        for k in range(12):
            world.spawn(Body, (2, 2 + 3 * k), radius=0.15 + 0.05 * k)
        for _ in range(fixed):
            world.spawn(Body, (20, 20), fixed=True)

    space = Environment(ground=Ground(box(0, 0, 40, 40)))
    simulate([Row(Body, Seek(goal=(38, 20), duration=9))], setup, space=space).run(0.5)
    assert len(built) == 12
