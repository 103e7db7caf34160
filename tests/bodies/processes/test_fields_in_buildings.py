"""Fields among walls, doors and stairs, against closed forms, and what they hide."""

from math import exp, inf, log, pi, sin

import numpy as np
import pytest
import shapely
from pytest import approx
from shapely import LineString, Point, box

from evsim import Agent, Row, load_checkpoint, save_checkpoint
from evsim.bodies import Body, Door, Emit, Environment, Field, Sphere
from evsim.bodies.processes import cutting, lattice
from tests.bodies.plans import feature, ground_of, turned, two_floors
from tests.store.stored_cases import STORED
from tests.tiny import simulate


def field_on(ground, refresh=0.1, **fields):
    simulation = simulate([], space=Environment(ground=ground, refresh=refresh))
    return simulation, simulation.world.spawn(Field, **fields)


def slowest_rate(simulation, field, a, b, start, end):
    """At which the difference between two points dies away."""
    gaps = []
    for time in (start, end):
        simulation.run(time)
        gaps.append(field.value(a) - field.value(b))
    return log(gaps[0] / gaps[1]) / (end - start)


def door_ratio(width, x, y, turn=0, drawn=True, cell=1.0):
    """Of the rate at which two rooms of 10 × 4 m even out, to that of the closed form."""
    parts = [(box(x - 10, 0, x + 10, 4), "floor")]
    parts += [
        (LineString([(x, end), (x, y + way * width / 2)]), "wall") for end, way in ((0, -1), (4, 1))
    ]
    parts += [(LineString([(x, y - width / 2), (x, y + width / 2)]), "door")] * drawn
    a, b = (turned(Point(x + side, 2), turn).coords[0] for side in (-8, 8))
    ground = ground_of(*(feature(turned(shape, turn), kind) for shape, kind in parts))
    simulation, field = field_on(ground, refresh=10, diffusion=1, cell=cell)
    field.add(a, 1)
    # A slit in a channel resists as this much more of the channel would, by conformal mapping.
    more = -8 / pi * log(sin(pi * width / 8) * sin(pi * y / 4))
    k = np.linspace(1e-3, pi / 20, 10_000)
    exact = k[abs(k * np.tan(10 * k) - 2 / more).argmin()] ** 2
    return slowest_rate(simulation, field, a, b, 100, 150) / exact


@pytest.mark.parametrize("width", [0.7, 0.9, 2])
@pytest.mark.parametrize(
    ("x", "y", "turn"),
    [(10, 2, 0), (10, 1.5, 0), (10.5, 2.2, 0), (10.02, 1.8, 0), (10, 2, 45), (10.3, 2, 20)],
)
def test_a_doorway_passes_a_field_at_the_rate_of_a_slit_wherever_it_lies(width, x, y, turn):
    assert door_ratio(width, x, y, turn, drawn=width < 0.9) == approx(1, abs=0.15)


@pytest.mark.parametrize("turn", [0, 17, 45])
def test_a_field_fills_its_room_evenly_and_leaves_the_next_empty(turn):
    parts = [
        (box(0, 0, 9.3, 4.2), "floor", {}),
        (box(4.1, 0, 4.4, 4.2), "wall", {}),
        (LineString([(4.25, 1), (4.25, 1.8)]), "door", {"name": "d"}),
        (box(1.1, 1.1, 1.5, 1.5), "wall", {}),
    ]
    ground = ground_of(*(feature(turned(shape, turn), kind, **more) for shape, kind, more in parts))
    simulation, field = field_on(ground, refresh=10, diffusion=1)
    door = simulation.world.spawn(Door, name="d", state="shut")
    west, east = (
        [turned(Point(x, y), turn).coords[0] for x in xs for y in (0.1, 1.4, 4.1)]
        for xs in ((0.1, 4.05), (4.45, 9.2))
    )
    field.add(west[0], 1)
    simulation.run(100)
    assert [*map(field.value, west)] == approx([1 / (4.1 * 4.2 - 0.16 + 0.12)] * 6, rel=0.03)
    assert not any(map(field.value, east))
    door.open()
    simulation.run(600)
    assert [*map(field.value, west + east)] == approx([1 / (9 * 4.2 + 0.08)] * 12, rel=0.03)
    assert field.total == approx(1)


def test_a_corridor_narrower_than_a_cell_carries_a_field():
    simulation, field = field_on(ground_of(feature(box(0, 1.6, 20, 2.4))), refresh=10, diffusion=1)
    field.add((1, 2), 1)
    assert slowest_rate(simulation, field, (1, 2), (19, 2), 60, 100) == approx(
        (pi / 20) ** 2, rel=0.01
    )


@pytest.mark.parametrize("z", [0, 3])
def test_stairs_between_two_corridors_carry_a_field_as_one_corridor_would(z):
    ground = ground_of(
        feature(box(0, 0.3, 7.5, 2.3), "floor"),
        feature(LineString([(7.5, 1.3), (12.3, 1.3)]), "stairs"),
        feature(box(12.3, 0.3, 20, 2.3), "floor", elevation=3),
    )
    simulation, field = field_on(ground, refresh=10, diffusion=1, z=z)
    field.add((1, 1, 0), 40)
    rate = slowest_rate(simulation, field, (1, 1, 0), (19, 1, 3), 60, 100)
    assert rate == approx((pi / 20) ** 2, rel=0.02)
    simulation.run(500)
    assert [field.value(at) for at in [(1, 1, 0), (10, 1, 1.5), (19, 1, 3)]] == approx(
        [1] * 3, rel=0.02
    )
    assert field.values_on(3).sum() / field.values_on(0).sum() == approx(7.7 / 12.3, rel=0.02)


def test_a_floor_holds_a_field_back_and_its_stairwell_lets_it_by():
    class Sensor(Agent):
        z: float = 4.0

    def setup(world):
        world.spawn(Field, diffusion=2, evaporation=0.01)
        world.spawn(Body, (3, 3, 4))

    matrix = [Row(Body, Emit(rate=1, duration=99), Field)]
    simulation = simulate(matrix, setup, space=Environment(ground=two_floors(), refresh=0.5))
    field, body = simulation.world.agents(Agent)
    simulation.run(1)
    assert field.value(body) == field.value((3, 3, 4)) > 1e6 * field.value((3, 3))
    simulation.run(20)
    assert field.value((11, 10)) > 3 * field.value((3, 3)) > 0
    assert field.total == approx(100 * (1 - exp(-0.2)))
    assert field.value(simulation.world.spawn(Sensor, (3, 3))) == field.value(body)
    assert max(field.gradient((6, 6, 4))) < 0 < min(field.gradient((6, 6)))


def test_a_field_runs_over_a_platform():
    floors = (
        feature(box(0, 0, 10, 4), "floor"),
        feature(box(4.3, 0, 6.2, 4), "floor", elevation=0.8),
    )
    simulation, field = field_on(ground_of(*floors), refresh=10, diffusion=1)
    field.add((1, 1), 40)
    simulation.run(200)
    assert [field.value((x, 2)) for x in (1, 5, 9)] == approx([1] * 3, rel=0.01)


def test_a_checkpoint_keeps_every_floor(tmp_path):
    simulation, field = field_on(two_floors(turn=20), refresh=0.5, diffusion=2, extinction=1)
    field.add(shapely.force_3d(turned(Point(20, 10), 20), 4).coords[0], 5)
    simulation.run(1.2)
    save_checkpoint(simulation, tmp_path / "run.ckpt")
    loaded = load_checkpoint(tmp_path / "run.ckpt")
    loaded.run(3), simulation.run(3)
    (twin,) = loaded.world.agents(Field)
    assert (
        all((twin.values_on(z) == field.values_on(z)).all() for z in (0, 4)) and twin.values.any()
    )


def test_even_smoke_hides_what_is_beyond_three_over_its_extinction_coefficient():
    world = simulate([], space=Environment(30, 30)).world
    viewer = world.spawn(Body, (15, 15), frustum=Sphere(14), occlusion=True)
    spots = [(15 + r * np.cos(7 * r), 15 + r * np.sin(7 * r)) for r in np.arange(1.1, 13, 0.2)]
    things = [world.spawn(Body, spot, radius=0.01, solid=False) for spot in spots]
    for extinction in (0.2, 0.05, 0):  # They add up.
        smoke = world.spawn(Field, extinction=extinction, cell=15)
        for spot in [(0, 0), (0, 30), (30, 0), (30, 30)]:
            smoke.add(spot, 450)
        assert smoke.visibility(viewer) == approx(1.5 / extinction if extinction else inf)
    assert [p.body for p in viewer.perceive()] == [
        t for t in things if world.distance(viewer, t) < 6
    ]
    assert len(viewer.perceive(occlusion=False)) == len(things)


def test_a_cloud_hides_what_is_behind_it_on_its_own_floor_until_it_clears():
    simulation, smoke = field_on(two_floors(rise=2.1), extinction=1, evaporation=0.1)
    spawn = simulation.world.spawn
    viewers = [spawn(Body, (1.5, 2.5, z), frustum=Sphere(9), occlusion=True) for z in (0, 2.1)]
    behind = [spawn(Body, (8.5, 2.5, z)) for z in (0, 2.1)]
    smoke.add((5.5, 2.5, 2.1), 6)  # An optical depth of 6, which halves in 6.9 s.
    for time, upstairs in ((0, []), (6.8, []), (7.3, behind[1:])):
        simulation.run(time)
        assert [[p.body for p in each.perceive()] for each in viewers] == [behind[:1], upstairs]


@pytest.mark.parametrize("seed", range(8))
def test_nothing_leaks_from_a_room_of_any_shape(seed):
    random = np.random.default_rng(seed)
    corners = random.uniform(1, 9, (7, 2))
    if seed % 2:  # On the cells' sides and centres, or all but.
        corners = (2 * corners).round() / 2 + random.choice([0, 1e-9, 1e-5, -2e-4], (7, 2))
    room = shapely.multipoints(corners).convex_hull
    stubs = [LineString(random.uniform(0, 10, (2, 2))) for _ in range(2)]
    walls = (feature(line, "wall") for line in (LineString(room.exterior), *stubs))
    simulation, field = field_on(ground_of(feature(box(0, 0, 10, 10)), *walls), 5, diffusion=1)
    points = random.uniform(0, 10, (200, 2))
    inside = shapely.contains_xy(room, *points.T)
    for point in points[inside]:
        field.add(point, 1)
    simulation.run(50)
    assert field.total == approx(inside.sum())
    assert [field.value(point) > 0 for point in points] == inside.tolist()


def test_a_door_in_a_thick_wall_passes_nearly_as_much_on_a_coarse_grid_as_on_a_fine_one():
    def rate(x, y, cell):
        ground = ground_of(
            feature(box(0, 0, 10, 4), "floor"),
            feature(box(x, 0, x + 0.25, 4), "wall"),
            feature(LineString([(x + 0.1, y), (x + 0.1, y + 0.9)]), "door"),
        )
        simulation, field = field_on(ground, refresh=5, diffusion=1, cell=cell)
        field.add((1, 2), 1)
        return slowest_rate(simulation, field, (1, 2), (9, 2), 25, 40)

    ratios = [rate(x, y, 1) / rate(x, y, 0.125) for x, y in [(4.9, 1.05), (5, 1.55), (5.4, 2.3)]]
    assert ratios == approx([1] * 3, abs=0.2)


def test_a_field_that_was_stored_as_one_sheet_keeps_its_state():
    path = STORED / "checkpoint-3" / "building.ckpt"
    (smoke,) = load_checkpoint(path, trust=True).world.agents(Field)
    amounts = smoke._evsim_amounts
    stored = amounts.spreading.copy()
    assert (smoke._evsim_grid.spreading == np.pad(stored, (0, len(amounts.rates) - 144))).all()
    assert smoke.total == approx(12.066126839457569, rel=1e-12)
    # As release 0.1.0 reads it. Since its last refresh, it has spread by today's doors and stairs.
    assert smoke.value((5, 2)) == approx(0.31927, rel=0.005)


@pytest.mark.parametrize("first", ["run", "remove"])
def test_a_checkpoint_does_not_rely_on_the_order_of_pieces(first, tmp_path, monkeypatch):
    def backward(*arguments):
        shapes, cells, central = cutting.pieces_of(*arguments)
        order = np.lexsort((-np.arange(len(cells)), cells))
        return cutting.Pieces(shapes[order], cells[order], central[order])

    walls = (feature(LineString([(x, 0), (x, 4)]), "wall") for x in (4.3, 4.7))
    space = Environment(ground=ground_of(feature(box(0, 0, 9, 4)), *walls), refresh=0.5)
    simulation = simulate([Row(Body, Emit(rate=1, duration=9), Field)], space=space)
    simulation.world.spawn(Field, diffusion=1, evaporation=0.1)
    for x in (4, 3):
        simulation.world.spawn(Body, (x, 2), radius=0.1)
    simulation.run(1.2)
    save_checkpoint(simulation, tmp_path / "run.ckpt")
    monkeypatch.setattr(lattice, "pieces_of", backward)
    readings = []
    for each in (simulation, load_checkpoint(tmp_path / "run.ckpt")):
        if first == "remove":
            each.world.remove(each.world.agents(Body)[0])
        each.run(3)
        (field,) = each.world.agents(Field)
        readings.append([field.total, *(field.value((x, 2)) for x in (1, 4.2, 4.5, 4.8))])
    assert readings[1] == approx(readings[0], rel=1e-9) and readings[1][-2:] == [0, 0]
