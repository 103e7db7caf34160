"""Random scenes, checked against shapely at instants that the reactions know nothing of."""

from itertools import combinations, pairwise
from math import dist, hypot, inf, remainder, tau

import numpy as np
import pytest
import shapely
from scipy.interpolate import RegularGridInterpolator
from shapely import affinity

from evsim import Model, Row, Simulation
from evsim.bodies import Body, Environment, Ground, Heightmap, Move, NoRoom, Push, listen, place
from tests.bodies.plans import two_floors

SIDE = 7.0


class Thing(Body):
    pace: float = 1.0


class Dash(Move):
    def duration(self, source, target, world):
        return world.random.exponential(0.5)

    def velocity(self, source, target, world):
        return [world.random.normal(0, source.pace) for _ in range(3)]

    def turn(self, source, target, world):
        return world.random.choice([None, 0.0, world.random.normal(0, 5)])


class Shove(Push):
    def duration(self, source, target, world):
        return world.random.exponential(0.5)

    def trigger(self, source, target, world):
        return world.random.random() < 0.2

    def force(self, source, target, world):
        return world.random.normal(0, 2), world.random.normal(0, 2)


def add_thing(world, spatial):
    pick = world.random.choice
    fields = {"radius": pick([0.1, 0.3, 0.5]), "height": pick([0.3, 1.0])}
    if pick([True, False]):
        fields |= {"length": pick([0.4, 1.5]), "width": 0.4, "radius": pick([0.0, 0.1])}
    if spatial and pick([True, True, False]):
        fields |= {"flies": True, "z": world.random.uniform(0, 1.5)}
    fields |= {"pace": pick([1.0, 1.0, 5.0, 1000.0]), "heading": world.random.uniform(-3, 3)}
    fields |= {"max_speed": pick([None, 2.0]), "max_acceleration": pick([None, 3.0])}
    fields |= {"max_turn": pick([None, 2.0]), "max_turn_acceleration": pick([None, 4.0])}
    try:
        place(world, Thing, fixed=world.random.random() < 0.1, **fields)
    except NoRoom:
        return


def scene(space, count=14):
    def churn(world):
        world.remove(world.random.choice(world.agents(Thing)))
        add_thing(world, space.dimensions == 3)

    def setup(world):
        for _ in range(count):
            add_thing(world, space.dimensions == 3)
        world.every(0.77, churn)

    rows = [Row(Thing, Shove(), Thing, priority=1, within=1.5), Row(Thing, Dash())]
    return Model(rows, setup, space)


def core(body):
    """The footprint without its radius."""
    if not body.length:
        return shapely.Point(body.x, body.y)
    box = shapely.box(-body.length / 2, -body.width / 2, body.length / 2, body.width / 2)
    return affinity.translate(affinity.rotate(box, body.heading, use_radians=True), body.x, body.y)


def overlap(one, other, radii):
    if radii:
        return one.distance(other) < radii - 1e-8
    return one.intersection(other).area > 1e-9


def check_apart(bodies):
    cores = {body: core(body) for body in bodies}
    for a, b in combinations(bodies, 2):
        level = a.z < b.z + b.height - 1e-8 and b.z < a.z + a.height - 1e-8
        if level and not (a.fixed and b.fixed) and hypot(a.x - b.x, a.y - b.y) < 2:
            assert not overlap(cores[a], cores[b], a.radius + b.radius), (a, b)
    return cores


@pytest.mark.parametrize("ceiling", [None, 3.0])
@pytest.mark.parametrize(
    ("seed", "engine"),
    [
        pytest.param(0, "event", marks=pytest.mark.slow),
        pytest.param(1, "event", marks=pytest.mark.slow),
        (2, "parallel"),
    ],
)
def test_no_body_enters_another_or_leaves_the_room(seed, engine, ceiling):
    model = scene(Environment(SIDE, SIDE, ceiling=ceiling))
    simulation = Simulation(model, engine, seed, step=0.25)
    blocked = 0
    for k in range(1, 150):
        simulation.run(k * 0.0271)
        bodies = simulation.world.agents(Thing)
        for body, shape in check_apart(bodies).items():
            x0, y0, x1, y1 = shape.bounds
            if not body.fixed:
                assert min(x0, y0, SIDE - x1, SIDE - y1) >= body.radius - 1e-8
                assert -1e-8 <= body.z <= (ceiling - body.height + 1e-8 if body.flies else 0)
            blocked += bool(body.feedback and body.feedback.blocked)
    assert blocked > 100


@pytest.mark.parametrize("seed", range(3))
def test_no_body_breaks_its_limits(seed):
    simulation = Simulation(scene(Environment(SIDE, SIDE, ceiling=3.0)), seed=seed)
    changes, poses = {}, {}
    listen(simulation.world, lambda c: changes.setdefault(c.agent, []).append(c))
    for k in range(300):
        simulation.run(k * 0.013)
        for body in simulation.world.agents(Thing):
            poses.setdefault(body, []).append(((body.x, body.y, body.z), body.heading))
    for body, seen in poses.items():
        for (here, facing), (there, turned) in pairwise(seen):
            assert dist(here, there) <= (body.max_speed or inf) * 0.013 + 1e-9
            assert abs(remainder(turned - facing, tau)) <= (body.max_turn or inf) * 0.013 + 1e-9
    limited = [seen for body, seen in changes.items() if body.max_acceleration and len(seen) > 9]
    assert limited
    for seen in limited:  # A collision takes speed away at once, but never gives any.
        for a, b in combinations(seen, 2):
            assert hypot(*b.velocity) - hypot(*a.velocity) <= 3.0 * (b.time - a.time + 0.1) + 1e-9


@pytest.mark.parametrize(
    ("start", "height", "velocity", "end"),
    [
        ((25, 2, 1), 0.2, (0, 0, 2), (25, 2, 3.8)),  # Lower than a step.
        ((16, 2, 3), 1.5, (1, 0, 0), (17.75, 2, 3)),  # At the edge of the balcony.
        ((16, 2, 6), 1.0, (2, 0, -1), (22, 2, 4)),
        ((17, 10, 0.5), 1.0, (-2, 0, 0), (13, 10, 0.5)),  # Under the stairs.
        ((17, 2, 1), 1.0, (100, 0, 60), (29.75, 2, 3)),
    ],
)
def test_floors_and_stairs_stop_a_flyer(start, height, velocity, end):
    space = Environment(ground=two_floors(upper=shapely.box(18, 0, 30, 20)))
    rows = [Row(Body, Move(velocity=velocity, duration=9))]
    simulation = Simulation(Model(rows, lambda world: None, space))
    body = simulation.world.spawn(Body, start[:2], z=start[2], height=height, flies=True)
    simulation.run(3)
    assert (body.x, body.y, body.z) == pytest.approx(end, abs=1e-3) and body.feedback.blocked
    with pytest.raises(NoRoom, match="the edge of a floor"):
        simulation.world.spawn(Body, (17.9, 18), z=3, flies=True)


@pytest.mark.parametrize("seed", [0, *(pytest.param(k, marks=pytest.mark.slow) for k in (1, 2))])
def test_no_body_passes_through_a_wall_or_into_a_hill(seed):
    random = np.random.default_rng(seed)
    heights, walls = random.uniform(0, 0.8, (7, 7)), random.uniform(0.5, 6.5, (3, 2, 2))
    ground = Ground([*shapely.linestrings(walls)], Heightmap(heights, 1.0), units="metres")
    surface = RegularGridInterpolator([np.arange(7) + 0.5] * 2, heights.T)
    walls, places, went = shapely.multilinestrings(walls), {}, 0.0

    def follow(change):
        """Between two changes a body goes straight."""
        nonlocal went
        here = change.position[:2]
        piece = shapely.LineString([places.get(change.agent, here), here])
        places[change.agent], went = here, went + piece.length
        assert change.agent.fixed or not piece.intersects(walls)

    simulation = Simulation(scene(Environment(ground=ground, ceiling=9.0), count=10), seed=seed)
    listen(simulation.world, follow)
    for k in range(1, 100):
        simulation.run(k * 0.0371)
        for body, shape in check_apart(simulation.world.agents(Thing)).items():
            assert body.fixed or shape.distance(walls) >= max(body.radius - 1e-8, 1e-12)
            above = body.z - surface(np.clip([body.x, body.y], 0.5, 6.5)).item()
            assert above > -1e-9 and (body.flies or above < 1e-9)
    assert went > 20  # So that the bodies did not all stand still.


@pytest.mark.parametrize("flies", [False, True])
@pytest.mark.parametrize("speed", [2, 500])
def test_rising_ground_lifts_nobody_through_the_ceiling(flies, speed):
    ridge = 10 - abs(np.arange(40) + 0.5 - 20) / 2
    space = Environment(ground=Ground(heightmap=Heightmap([ridge] * 5)), ceiling=6)
    rows = [Row(Body, Move(velocity=(speed, 0), duration=20))]
    simulation = Simulation(Model(rows, lambda world: None, space))
    body = simulation.world.spawn(Body, (6, 2), z=3, height=1.0, flies=flies)
    simulation.run(3)
    assert 9.9 < body.x < 10 + 1e-6 and body.z < 5 + 1e-6 and body.feedback.blocked


@pytest.mark.parametrize("radius", [0.1, 0.8, 3.0])
def test_the_walls_near_a_disc_are_those_that_touch_it(radius):
    random = np.random.default_rng(0)
    lines, points = random.uniform(0, 20, (30, 2, 2)), random.uniform(-1, 21, (500, 2))
    walls = Environment(ground=Ground([*shapely.linestrings(lines)], units="metres"))._evsim_walls
    shapes = shapely.linestrings(walls.segments.reshape(-1, 2, 2))
    expected = np.nonzero(shapely.distance(shapely.points(points)[:, None], shapes) <= radius)
    assert np.array_equal(walls.near(points, np.full(500, radius)), expected)
