"""Perception in a running world, against a pass over every body."""

import cmath
import math

import numpy as np
import pytest
import shapely
from shapely import LineString, box

from evsim import PARALLEL, Agent, ModelError, Row, load_checkpoint, save_checkpoint
from evsim.bodies import (
    Body,
    Door,
    Environment,
    Ground,
    Heightmap,
    Move,
    NoRoom,
    PedestrianView,
    Pyramid,
    Sphere,
    perceived,
)
from evsim.bodies.sight.lines import Lines
from evsim.bodies.sight.solids import Solid
from tests.bodies.plans import feature, ground_of, two_floors
from tests.tiny import ENGINES, act, simulate

FRUSTUMS = [Sphere(7), Pyramid(11, 1.6, 0.9, near=1), PedestrianView(3, 9)]


class Viewer(Body):
    frustum = Sphere(25)


class Thing(Body):
    fixed = True


def world_of(**space):
    space = Environment(**space) if "ground" in space else Environment(30, 20, **space)
    return simulate([], space=space).world


def seen(body, *filters, **options):
    return [percept.body for percept in body.perceive(*filters, **options)]


# The oracle: no index, and one sight line at a time.


def rectangle(body):
    ahead, centre = cmath.rect(1, body.heading), complex(body.x, body.y)
    signs = (1, 1), (-1, 1), (-1, -1), (1, -1)
    corners = [centre + ahead * complex(a * body.length, b * body.width) / 2 for a, b in signs]
    return shapely.multipoints([(c.real, c.imag) for c in corners]).convex_hull


def eye_of(body, spatial):
    return np.array([body.x, body.y, body.z + 0.93 * body.height if spatial else 0])


def class_of(frustum, body, other, spatial):
    back = cmath.rect(1, -body.heading)
    low = other.z - eye_of(body, spatial)[2]
    high = low + other.height
    heights = (max(low, -high, 0), max(-low, high), min(-low, high))
    centre, axis = complex(other.x - body.x, other.y - body.y), cmath.rect(1, other.heading)
    size = other.length / 2, other.width / 2, other.radius
    heights = heights if spatial else (0, 0, math.inf)
    return frustum._evsim_classify(Solid(centre * back, axis * back, *size, *heights))


def samples(eye, other, spatial):
    centre, core = np.array([other.x, other.y]), rectangle(other)
    on, at = np.array(shapely.shortest_line(core, shapely.Point(eye[:2])).coords)
    apart = np.hypot(*(at - on))
    nearest = at if apart <= other.radius else on + (at - on) * other.radius / apart
    left = np.array([eye[1] - other.y, other.x - eye[0]]) / np.hypot(*(centre - eye[:2]))
    corners = shapely.get_coordinates(core)
    sides = [corners[(corners @ way).argmax()] + other.radius * way for way in (left, -left)]
    levels = [other.z + other.height * k for k in (0.05, 0.5, 0.95)] if spatial else [0]
    spots = [centre + 0.9 * (point - centre) for point in (centre, nearest, *sides)]
    return [np.array([*spot, z]) for spot in spots for z in levels]


def is_clear(eye, end, sheets, spatial):
    shapes, radii, low, high = sheets
    enter, leave = np.zeros(len(low)), np.ones(len(low))
    if spatial:
        enter, leave = np.sort((np.array([low, high]) - eye[2]) / (end[2] - eye[2]), axis=0)
        enter, leave = enter.clip(min=0), leave.clip(max=1)
    k = enter <= leave
    parts = eye[:2] + np.array([enter[k], leave[k]]).T[:, :, None] * (end - eye)[:2]
    return not (shapely.distance(shapely.linestrings(parts), shapes[k]) <= radii[k]).any()


def brute_force(world, body, frustum, walls, occlusion, spatial):
    eye, found = eye_of(body, spatial), {}
    others = [other for other in world.agents(Body) if other is not body]
    blockers = [(b, rectangle(b), b.radius, b.z, b.z + b.height) for b in others if b.solid]
    blockers += [(None, line, 0, -99, top) for line, top in walls]
    who, *columns = map(np.array, zip(*blockers, strict=True))
    for other in others:
        if (kind := class_of(frustum, body, other, spatial)) == "outside":
            continue
        share = 1.0
        if occlusion:
            sheets = [column[[b is not other for b in who]] for column in columns]
            ends = samples(eye, other, spatial)
            share = sum(is_clear(eye, end, sheets, spatial) for end in ends) / len(ends)
        if share:
            found[other] = kind, share
    return found


@pytest.mark.parametrize("spatial", [False, True], ids=["2D", "3D"])
@pytest.mark.parametrize("seed", range(2))
def test_indexed_perception_equals_brute_force(seed, spatial):
    random = np.random.default_rng([seed, spatial])
    ends = random.uniform(4, 16, (5, 1, 2)) * (1.5, 1) + random.uniform(-3, 3, (5, 2, 2))
    walls = [(LineString(line), random.uniform(0.5, 5)) for line in ends]
    drawn = [feature(line, "wall", height=top) for line, top in walls]
    ground = ground_of(feature(box(0, 0, 30, 20), "floor"), *drawn)
    walls.append((box(0, 0, 30, 20).exterior, 99))

    def scatter(world, count):
        for _ in range(count):
            fields = {"heading": random.uniform(0, 7), "height": random.uniform(0.3, 2.5)}
            fields |= {"radius": random.choice([0.2, 0.4, 1.2], p=[0.6, 0.35, 0.05])}
            fields |= {"solid": random.random() < 0.8}
            if random.random() < 0.3:
                fields |= {"length": random.uniform(0, 4), "width": random.uniform(0.1, 1)}
            if spatial and random.random() < 0.5:
                fields |= {"flies": True, "z": random.uniform(0, 5)}
            family = Thing if random.random() < 0.4 else Viewer
            try:
                world.spawn(family, random.uniform((1, 1), (29, 19)), **fields)
            except NoRoom:
                continue

    wander = Move(
        velocity=lambda s, t, w: random.normal(0, 5, 3),
        turn=lambda s, t, w: random.normal(0, 2),
        duration=lambda s, t, w: random.uniform(0.3, 0.9),
    )
    space = Environment(ground=ground, refresh=0.5, ceiling=8 if spatial else None)
    simulation = simulate([Row(Viewer, wander)], lambda w: scatter(w, 90), space=space)
    world, counts = simulation.world, {False: 0, True: 0}
    for time in (0.45, 0.49, 0.97):
        simulation.run(time)
        for gone in random.choice(world.agents(Body), 6, replace=False):
            world.remove(gone)
        scatter(world, 8)
        for frustum in FRUSTUMS:
            for occlusion in (False, False, False, True):
                body = random.choice(world.agents(Body))
                percepts = body.perceive(frustum=frustum, occlusion=occlusion)
                expected = brute_force(world, body, frustum, walls, occlusion, spatial)
                assert {p.body: (p.classification, p.visible) for p in percepts} == expected
                order = [(p.distance, p.body.id) for p in percepts]
                assert order == sorted(set(order))
                for p in percepts:
                    assert p.position == (p.body.x, p.body.y, p.body.z)
                    assert p.velocity == p.body.velocity
                    assert p.classification == body.classify(p.body, frustum)
                counts[occlusion] += sum(p.visible < 1 or not occlusion for p in percepts)
    assert counts[False] > 100 and counts[True] > 10


def test_a_percept_is_of_this_instant():
    def setup(world):
        world.spawn(Viewer, (1, 10), frustum=Sphere(5), fixed=True)
        world.spawn(Runner, (21, 10))

    class Runner(Body):
        pass

    matrix = [Row(Runner, Move(velocity=(-10, 0), duration=1.8))]
    simulation = simulate(matrix, setup, space=Environment(30, 20, refresh=5, laws=()))
    viewer, runner = simulation.world.agents(Body)
    simulation.run(1.47)
    assert viewer.perceive() == [] and viewer.classify(runner) == "outside"
    simulation.run(1.5)
    (percept,) = viewer.perceive()
    assert percept[:2] == (runner, "partly inside") and percept.velocity == (-10, 0, 0)
    assert (percept.distance, *percept.position) == pytest.approx((4.75, 6, 10, 0))
    simulation.run(1.53)
    assert viewer.classify(runner) == "inside"


def test_the_search_stays_narrow_after_a_long_rest(tmp_path):
    def setup(world):
        world.spawn(Viewer, (2, 2), frustum=PedestrianView(), filters=Body)
        world.spawn(Body, (5, 2))
        world.spawn(Body, (25, 18))

    dash = Move(velocity=(1, 0), duration=1, trigger=lambda s, t, w: w.now == 0)
    simulation = simulate([Row(Viewer, dash)], setup, space=Environment(30, 20))
    simulation.run(100)
    seen(simulation.world.agents(Viewer)[0])
    save_checkpoint(simulation, tmp_path / "run.ckpt")
    viewer, near, _ = load_checkpoint(tmp_path / "run.ckpt").world.agents(Body)
    assert seen(viewer) == [near] and len(viewer._evsim_physics.around(3, 2, 5)) == 2


def test_a_zone_encloses_the_frustum_and_the_eye_has_a_height():
    world = world_of(ceiling=20)
    viewer = world.spawn(Viewer, (15, 10), frustum=Sphere(1))
    zone = world.spawn(Thing, (15, 10), length=8, width=8, height=5, solid=False)
    assert viewer.perceive()[0][:3] == (zone, "enclosing", 0)
    viewer.eye_height = 0.5
    assert viewer.classify(zone) == "partly inside"
    viewer.eye_height = 5.75
    assert viewer.perceive()[0].distance == 0.75


def test_filters_add_up():
    world = world_of()
    viewer = world.spawn(Viewer, (1, 1))
    near = world.spawn(Thing, (3, 1), tags={"food", "red"})
    far = world.spawn(Thing, (9, 1), tags="food")
    other = world.spawn(Viewer, (5, 1), tags=["red"])
    assert seen(viewer) == [near, other, far]
    assert seen(viewer, "red") == [near, other]
    assert seen(viewer, "foo") == seen(viewer, "foo", "red") == []
    assert seen(viewer, Viewer) == [other]
    assert seen(viewer, lambda percept: percept.distance > 3) == [other, far]
    viewer.filters = "food"
    assert seen(viewer) == [near, far]
    assert seen(viewer, "red") == [near]
    viewer.filters = ["red", lambda percept: not percept.body.fixed]
    assert seen(viewer) == [other]
    assert seen(viewer, occlusion=True) == []  # What is filtered out still hides.


def test_doors_hide_while_shut_and_edges_never():
    ground = ground_of(
        feature(box(0, 0, 30, 20), "floor"),
        feature(LineString([(10, 0), (10, 20)]), "wall"),
        feature(LineString([(10, 9), (10, 11)]), "door", name="d"),
        feature(box(6, 8, 8, 12), "blocked"),
    )
    world = world_of(ground=ground)
    viewer = world.spawn(Viewer, (2, 10), occlusion=True)
    ahead, aside = world.spawn(Thing, (15, 10)), world.spawn(Thing, (10.25, 3))
    door = world.spawn(Door, name="d")
    assert seen(viewer) == [ahead]
    door.shut()
    assert seen(viewer) == [] and seen(viewer, occlusion=False) == [aside, ahead]


def test_floors_and_stairs_hide():
    world = world_of(ground=two_floors(upper=box(18, 0, 30, 20)))
    viewer = world.spawn(Viewer, (8, 2), occlusion=True)
    on_balcony = world.spawn(Thing, (18.5, 2), z=4, height=3)
    set_back = world.spawn(Thing, (28, 1), z=4, height=1)
    below = world.spawn(Thing, (26, 2.5))
    behind_stairs = world.spawn(Thing, (15, 13), height=0.5)
    assert len(seen(viewer, occlusion=False)) == 4
    assert set_back not in seen(viewer) and {on_balcony, below} <= {*seen(viewer)}
    world.move(viewer, 9, 8.6)
    assert behind_stairs not in seen(viewer)
    world.move(viewer, 15, 5)  # From here the lines pass under the flight.
    assert behind_stairs in seen(viewer)
    upstairs = world.spawn(Viewer, (24, 3), z=4, occlusion=True)
    assert below not in seen(upstairs) and set_back in seen(upstairs)


def test_a_ridge_hides_what_is_under_the_line_over_it():
    heights = np.zeros((20, 30))
    heights[:, 10:12] = 3.0
    world = world_of(ground=Ground(heightmap=Heightmap(heights)))
    viewer = world.spawn(Viewer, (0.5, 10), occlusion=True, eye_height=2)
    # The line over the crest, at x = 10.5, is 4 m up at x = 20.5.
    for height, share in ((3.9, None), (4.5, 1 / 3), (9, 2 / 3)):
        pole = world.spawn(Thing, (20.5, 10), radius=0.01, height=height)
        assert [p.visible for p in viewer.perceive()] == [share] * (share is not None)
        world.remove(pole)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_row_takes_perception_as_its_reach(engine):
    def setup(world):
        world.spawn(Viewer, (10, 10), frustum=Pyramid(8), filters="ripe", occlusion=True)
        for x, y, tags in [(8, 10, "ripe"), (13, 10, ()), (16, 10, "ripe"), (15, 13, "ripe")]:
            world.spawn(Thing, (x, y), tags=tags)

    matrix = [Row(Viewer, act("Look", occupancy=PARALLEL), Thing, within=perceived)]
    trace = simulate(matrix, setup, space=Environment(30, 20), engine=engine).run(9).trace
    assert {record.targets[0] for record in trace} == {4}


def test_mistakes():
    world = world_of()
    viewer, blind, gone = (world.spawn(f, (x, 1)) for x, f in enumerate([Viewer, Body, Viewer], 1))
    world.remove(gone)
    assert viewer.classify(gone) == "outside"
    for slip, message in [
        (blind.perceive, "Body 1 has no frustum"),
        (gone.perceive, "has been removed"),
        (lambda: viewer.perceive(Sphere(2)), "must be a tag, a family or a function"),
        (lambda: viewer.perceive(frustum=5), "must be Sphere"),
        (lambda: viewer.classify(world.spawn(Agent)), "is not one"),
        (lambda: perceived(world.spawn(Agent), world), "Only a Body"),
        (lambda: world.spawn(Body, (9, 9), frustum=Sphere), "Body.frustum must be Sphere"),
        (lambda: setattr(viewer, "eye_height", -1), "eye_height must be zero or more"),
        (lambda: setattr(viewer, "occlusion", "no"), "True or False"),
    ]:
        with pytest.raises(ModelError, match=message):
            slip()


def test_occlusion_in_a_dense_crowd_tries_each_line_on_few_bodies(monkeypatch):
    tried, pairs = [], Lines._pairs

    def counted(*arguments):
        found = pairs(*arguments)
        tried.append(len(found[0]))
        return found

    monkeypatch.setattr(Lines, "_pairs", counted)
    world, random = world_of(), np.random.default_rng(1)
    for x, y in np.mgrid[5:25:0.6, 0.5:19.5:0.6].reshape(2, -1).T:
        world.spawn(
            Thing, (x + random.uniform(-0.1, 0.1), y + random.uniform(-0.1, 0.1)), radius=0.2
        )
    viewer = min(world.agents(Thing), key=lambda each: math.hypot(each.x - 15, each.y - 10))
    for radius in (4, 9):
        tried.clear()
        assert 10 < len(seen(viewer, frustum=Sphere(radius), occlusion=True)) < 80
        assert 0 < sum(tried) < 3 * 4 * len(seen(viewer, frustum=Sphere(radius)))
