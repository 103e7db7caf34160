import random
from math import floor, hypot, nan, pi, sqrt

import pytest

from evsim import HERE, Box, ModelError, Moore, Torus, VonNeumann
from tests.tiny import A, B, simulate


@pytest.fixture(params=[False, True], ids=["python", "compiled"])
def world_in(request):
    return lambda space: simulate([], space=space, compiled=request.param).world


def test_an_oblong_torus(world_in):
    world = world_in(Torus(20, 10))
    a, b = world.spawn(A, at=(1, 1)), world.spawn(A, at=(19, 7))
    assert world.distance(a, b) == sqrt(20)
    a.heading = world.bearing(a, b)
    world.forward(a, sqrt(20))
    assert (a.x, a.y) == pytest.approx((19, 7))


def test_rounding_at_the_seam(world_in):
    world = world_in(Torus(10, 10))
    a, b = world.spawn(A, at=(5, 5)), world.spawn(A, at=(0.5, 5))
    assert world.near(b, A, 1) == []
    world.move(a, -1e-17, 5)
    assert 0 <= a.x < 10
    assert world.near(b, A, 1) == world.near(b, A, HERE) == [a]


def test_a_box_clamps_and_its_far_wall_has_a_cell(world_in):
    world = world_in(Box(3, 2))
    tiles = world.tile(B)
    a = world.spawn(A, at=(-4, 1), heading=pi / 2)
    world.forward(a, 9)
    world.move(a, 7, a.y)
    assert (a.x, a.y) == (3, 2)
    assert [(t.x, t.y) for t in tiles] == [(x, y) for y in (0.5, 1.5) for x in (0.5, 1.5, 2.5)]
    assert world.near(a, B, HERE) == [tiles[-1]]
    assert world.distance(tiles[0], tiles[2]) == 2


@pytest.mark.parametrize("kind", [Torus, Box])
@pytest.mark.parametrize(("width", "height"), [(12, 7), (2.5, 9), (1, 1), (30, 3)])
def test_near_equals_brute_force(world_in, kind, width, height):
    rng, world = random.Random(0), world_in(kind(width, height))

    class Sub(A):
        pass

    def point():
        # Halves give distances that are exactly a radius, and points on the edges.
        return [
            rng.choice([rng.uniform(-1, s + 1), rng.randint(0, int(2 * s)) / 2])
            for s in (width, height)
        ]

    def distance(a, b):
        shifts = [-1, 0, 1] if kind is Torus else [0]
        return min(
            hypot(b.x - a.x + i * width, b.y - a.y + j * height) for i in shifts for j in shifts
        )

    def cell(a):
        return floor(min(a.x, width - 1e-9)), floor(min(a.y, height - 1e-9))

    for _ in range(300):
        world.spawn(rng.choice([A, Sub, B]), at=point())
        centre = world.spawn(rng.choice([A, B]), at=point())
        world.move(rng.choice(world.agents(A) or [centre]), *point())
        others = [other for other in world.agents(A) if other is not centre]
        radius = rng.choice([0, 0.5, 1, 2.5, 40, rng.expovariate(1)])
        assert world.near(centre, A, radius) == [o for o in others if distance(centre, o) <= radius]
        assert world.near(centre, A, HERE) == [o for o in others if cell(o) == cell(centre)]
        for agent in world.agents(A)[40:41] + world.agents(B)[:1]:
            world.remove(agent)


def test_a_vast_space_costs_nothing(world_in):
    world = world_in(Torus(1e9, 1e9))
    a, b = world.spawn(A, at=(0, 0)), world.spawn(A, at=(1e9 - 0.25, 0))
    assert (world.near(a, A, 0.25), world.near(a, A, 1e-9), world.near(a, A, HERE)) == ([b], [], [])


@pytest.mark.parametrize("kind", [Torus, Box])
def test_clusters_in_a_vast_space(world_in, kind):
    """Far-apart cells share a slot of the compiled grid, and the seam is among them."""
    rng, world = random.Random(1), world_in(kind(100_003, 70_001))
    corners = [(0, 0), (6251, 0), (0, 4376), (100_003, 70_001), (50_000, 70_001)]
    for _ in range(1200):
        x, y = rng.choice(corners)
        centre = world.spawn(A, at=(x + rng.uniform(-9, 9), y + rng.uniform(-9, 9)))
        if centre.id % 20 == 0:
            radius = 1 if centre.id == 0 else rng.choice([0.5, 1, 4])
            others = [a for a in world.agents(A) if a is not centre]
            assert world.near(centre, A, radius) == [
                a for a in others if world.distance(centre, a) <= radius
            ]


@pytest.mark.parametrize("bad", [0, -1, nan, float("inf"), "3"])
def test_bad_sizes(bad):
    with pytest.raises(ModelError, match="height of a Box"):
        Box(1, bad)


def test_bad_moves_and_radii(world_in):
    world = world_in(Torus(5, 5))
    a = world.spawn(A, at=(1, 1))
    for mistake in (lambda: world.move(a, nan, 1), lambda: world.forward(a, float("inf"))):
        with pytest.raises(ModelError, match="x must be finite"):
            mistake()
    with pytest.raises(ModelError, match="within must be zero or more"):
        world.near(a, A, -1)
    assert (a.x, a.y) == (1, 1)


@pytest.mark.parametrize("kind", [Torus, Box])
@pytest.mark.parametrize(("width", "height"), [(12, 7), (3.1, 4.1), (1, 1), (400, 300)])
def test_squares_and_diamonds_equal_brute_force(kind, width, height):
    rng, space = random.Random(2), kind(width, height)
    world = simulate([], space=space).world

    def point():
        return [rng.choice([rng.uniform(-4, 4), rng.randint(-8, 8) / 2]) for _ in "xy"]

    for _ in range(200):
        centre = world.spawn(rng.choice([A, A, B]), at=point())
        world.move(rng.choice(world.agents(A) or [centre]), *point())
        shape = rng.choice([Moore, VonNeumann])(rng.choice([0, 1, 1, 2, rng.expovariate(1)]))
        others = [other for other in world.agents(A) if other is not centre]
        covered = [other for other in others if shape.covers(*space.offset(centre, other), 0)]
        assert world.near(centre, A, shape) == covered
        if len(others) > 50:
            world.remove(rng.choice(others))
