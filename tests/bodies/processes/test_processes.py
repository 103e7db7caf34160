"""Fields against closed forms, and doors."""

import json
from math import cos, exp, pi

import numpy as np
import pytest
from pytest import approx
from scipy.linalg import expm
from shapely import LineString, box

from evsim import Agent, Box, ModelError, Row, load_checkpoint, save_checkpoint
from evsim.bodies import Body, Door, Emit, Environment, Field, Move, listen
from evsim.bodies.pictures import describe_field
from tests.bodies.plans import feature, ground_of, two_floors
from tests.tiny import later, simulate

OPEN_PLAN = Environment(20, 10)
# The wall is off the cells' edges, so that it parts some points from the centre of their own cell.
ROOMS = Environment(
    ground=ground_of(
        feature(box(0, 0, 20, 10), "floor"),
        feature(LineString([(10.4, 0), (10.4, 10)]), "wall"),
        feature(LineString([(10.4, 4), (10.4, 6)]), "door", name="north"),
    )
)


class Ant(Body):
    pass


class Beetle(Body):
    pass


def field_in(space=OPEN_PLAN, **fields):
    simulation = simulate([], space=space)
    return simulation, simulation.world.spawn(Field, **fields)


def at_first(source, target, world):
    return world.now == 0


def test_evaporation_is_exponential_at_every_instant():
    simulation, field = field_in(evaporation=0.7, diffusion=0.3)
    simulation.run(0.033)
    field.add((4, 4), 5)
    for time in (0.05, 0.1, 1.234, 9):
        simulation.run(time)
        assert field.total == approx(5 * exp(-0.7 * (time - 0.033)), rel=1e-12)


def test_a_point_spreads_as_a_gaussian():
    simulation, field = field_in(Environment(20, 20), cell=0.2, diffusion=0.5, evaporation=0.1)
    field.add((10.1, 10.1), 3)
    simulation.run(3.15)
    spread = 4 * 0.5 * (3.15 - 0.1)  # It spreads from the next refresh.
    for dx, dy in [(0, 0), (1.03, -0.7), (-2, 1.5)]:
        value = 3 * exp(-0.315) * exp(-(dx * dx + dy * dy) / spread) / (pi * spread)
        assert field.value((10.1 + dx, 10.1 + dy)) == approx(value, rel=0.005)
        slope = -2 * dx / spread * value, -2 * dy / spread * value
        assert field.gradient((10.1 + dx, 10.1 + dy)) == approx(slope, rel=0.02, abs=1e-12)


@pytest.mark.parametrize("diffusion", [0.2, 500])
def test_the_grid_is_exact_in_time_however_stiff(diffusion):
    simulation, field = field_in(Environment(6, 2.7), diffusion=diffusion)
    field.add((1.2, 0.7), 1)
    start = field.values.ravel()

    def second_difference(count, step):
        inner = np.eye(count, k=1) + np.eye(count, k=-1)
        return (inner - np.diag(inner.sum(axis=1))) / step**2

    rates = np.kron(np.eye(3), second_difference(6, 1))
    rates += np.kron(second_difference(3, 0.9), np.eye(6))
    for time in (0.1003, 0.37, 2):
        simulation.run(time)
        expected = expm(diffusion * rates * (time - 0.1)) @ start
        assert field.values.ravel() == approx(expected, abs=1e-12)


def test_a_cosine_decays_at_its_own_rate():
    simulation, field = field_in(Environment(20, 1), cell=0.25, diffusion=4)
    for x in np.arange(0.125, 20, 0.25):
        field.add((x, 0.5), 1 + cos(pi * x / 20))
    before = field.values.sum(axis=0)
    simulation.run(5.1)
    ratio = np.ptp(field.values.sum(axis=0)) / np.ptp(before)
    assert ratio == approx(exp(-4 * (pi / 20) ** 2 * 5), rel=1e-3)


def test_overlapping_emissions_add_and_follow_their_bodies():
    def setup(world):
        world.spawn(Field, evaporation=0.5)
        world.spawn(Ant, (2.5, 2.5))
        world.spawn(Beetle, (2.5, 7.5), fixed=True, idle=0.25)

    matrix = [
        Row(Ant, Emit(rate=2, velocity=(5, 0), duration=2.03, trigger=at_first), Field),
        Row(Beetle, Emit(rate=3, duration=3, trigger=lambda s, t, w: w.now == 0.25), Field),
    ]
    simulation = simulate(matrix, setup, space=OPEN_PLAN)
    (field,) = simulation.world.agents(Field)

    def left(rate, start, end, now):
        return rate / 0.5 * (exp(-0.5 * (now - min(end, now))) - exp(-0.5 * (now - start)))

    for now in (0.31, 2.02, 2.5, 5):
        simulation.run(now)
        assert field.total == approx(left(2, 0, 2.03, now) + left(3, 0.25, 3.25, now), rel=1e-12)
    assert field.value((2.5, 7.5)) == approx(left(3, 0.25, 3.25, 5))
    # It laid 0.4 to the metre, and was at x = 7.5 from time 1.
    assert field.value((7.5, 2.5)) == approx(0.4 * exp(-0.5 * (5 - 1.05)), rel=0.01)
    assert field.value((14.5, 2.5)) == field.value((7.5, 4.5)) == 0


def test_walls_and_shut_doors_hold_a_field_back():
    simulation, field = field_in(ROOMS, diffusion=5)
    world = simulation.world
    smell = world.spawn(Field, diffusion=5, through_walls=True)
    door = world.spawn(Door, name="north", state="shut")
    for each in (field, smell):
        each.add((10.2, 5), 100)
    simulation.run(4.05)
    assert not field.values[:, 11:].any() and field.value((10.45, 5)) == 0
    assert field.value((10.35, 5)) > 0 and smell.value((12, 5)) > 0.1
    door.open()
    simulation.run(6.02)
    door.shut()
    simulation.run(200)
    west, east = field.value((1, 1)), field.value((19, 9))
    assert west > 2 * east > 0.02 and west * 104 + east * 96 == approx(100)
    assert (field.value((10.39, 5)), field.value((10.41, 5))) == approx((west, east))
    assert field.total == approx(100, rel=1e-12)


def test_a_field_meets_the_walls_of_its_own_floor():
    simulation, below = field_in(Environment(ground=two_floors()), diffusion=1)
    above = simulation.world.spawn(Field, diffusion=1, z=4)
    for field in (below, above):
        field.add((17, 7), 1)
    simulation.run(1)
    assert below.value((19, 7)) < 0.01 * above.value((19, 7))


def colony(engine="event"):
    def setup(world):
        world.spawn(Field, diffusion=2, evaporation=0.1)
        world.spawn(Door, name="north", cycle=(1, 2))
        world.spawn(Ant, (6, 5))
        world.spawn(Ant, (15, 2))

    matrix = [Row(Ant, Emit(rate=2, velocity=(1.5, 0.1), duration=2), Field)]
    return simulate(matrix, setup, space=ROOMS, engine=engine)


def grid_of(simulation, until=5.55):
    simulation.run(until)
    return simulation.world.agents(Field)[0].values.tolist()


def test_a_run_is_the_same_on_every_engine_and_whoever_looks(tmp_path):
    plain, watched = grid_of(colony()), colony()
    for engine in ("naive", "parallel"):  # On `single`, the ants would take turns at the field.
        assert grid_of(colony(engine)) == plain
    listen(watched.world, lambda change: watched.world.agents(Field)[0].gradient((3, 3)))
    for time in (0.01, 0.1, 1.0, 1.37, 2.5):
        grid_of(watched, time)
    save_checkpoint(watched, tmp_path / "run.ckpt")
    assert grid_of(watched) == grid_of(load_checkpoint(tmp_path / "run.ckpt")) == plain


@pytest.mark.parametrize("effects", ["start", "end"])
@pytest.mark.parametrize("family", [Ant, Field])
def test_removal_ends_an_emission(family, effects):
    def setup(world):
        world.spawn(Field)
        world.spawn(Ant, (5, 5))
        world.at(1.25, lambda w: w.remove(w.agents(family)[0]))

    matrix = [Row(Ant, Emit(duration=3), Field)]
    simulation = simulate(matrix, setup, space=OPEN_PLAN, effects=effects)
    (field,), changes = simulation.world.agents(Field), []
    listen(simulation.world, changes.append)
    simulation.run(5)
    assert field.total == approx(1.25)
    told = [(c.time, c.kind, c.position) for c in changes if c.agent is field]
    assert told == [(0, "emission began", (5, 5, 0)), (1.25, "emission ended", (5, 5, 0))]


def test_the_picture_is_coarse_and_keeps_the_mean():
    _, field = field_in(Environment(251, 4))
    field.add((250.5, 0.5), 6)
    (picture,) = json.loads(json.dumps(describe_field(field)))
    assert picture["cell"] == [3, 3] and np.shape(picture["values"]) == (2, 84)
    assert picture["values"][0][83] == 1 == np.sum(picture["values"])


def door_log(simulation):
    log = []
    listen(simulation.world, lambda c: isinstance(c.agent, Door) and log.append((c.time, c.kind)))
    return log


def test_a_cycle_and_its_end():
    simulation = simulate([], space=ROOMS)
    log = door_log(simulation)
    door = simulation.world.spawn(Door, name="north", state="shut", cycle=(1, 2.5))
    assert (door.x, door.y) == approx((10.4, 5))
    simulation.run(4)
    simulation.world.remove(door)
    simulation.run(20)
    assert log == [(0, "shut"), (2.5, "opened"), (3.5, "shut"), (4, "opened")]


def walk_to_door(speed, *start):
    def setup(world):
        world.spawn(Door, name="north")
        world.spawn(Ant, (9, 5))

    matrix = [Row(Ant, Move(velocity=(speed, 0), duration=10))]
    simulation = simulate(matrix, setup, *start, space=ROOMS)
    return simulation, *simulation.world.agents(Agent)


def tell_door(time, verb):
    return later(time, lambda world: getattr(world.agents(Door)[0], verb)())


def test_shutting_stops_a_body_within_the_refresh():
    simulation, door, ant = walk_to_door(50, tell_door(0.02, "shut"), tell_door(1.05, "open"))
    simulation.run(1)
    assert door.state == "shut" and ant.x == approx(10.15, abs=1e-3)
    simulation.run(1.06)
    assert ant.x == approx(10.65, abs=1e-3)


def test_a_door_waits_for_its_doorway_to_clear():
    simulation, _, ant = walk_to_door(1, tell_door(1.33, "shut"))
    log = door_log(simulation)
    simulation.run(3)
    assert log == [(1.33, "closing"), (1.7, "shut")] and ant.x == approx(12)


def test_opening_calls_off_a_closing():
    simulation, door, _ = walk_to_door(1, tell_door(1.33, "shut"), tell_door(1.5, "open"))
    simulation.run(3)
    assert door.state == "open"


def test_mistakes():
    simulation, field = field_in(ROOMS)
    world = simulation.world
    door, plain = world.spawn(Door, name="north"), field_in()[0].world
    for slip, message in [
        (lambda: world.spawn(Door, name="nort"), "Did you mean 'north'"),
        (lambda: world.spawn(Door, name="north"), "already has an agent, Door 1"),
        (lambda: plain.spawn(Door, name="north"), "none at all"),
        (lambda: simulate([], space=ROOMS).world.spawn(Door, name="north", cycle=3), "seconds"),
        (lambda: setattr(door, "state", "shut"), r"Call its open\(\)"),
        (lambda: simulate([], Field, space=Box(5, 5)), "needs space=Environment"),
        (lambda: world.spawn(Field, cell=1e-3), "20,000 × 10,000 cells"),
        (lambda: world.spawn(Field, cell=0.02, diffusion=1e3), "too fast"),
        (lambda: world.spawn(Field, evaporation=-1), "evaporation must be zero or more"),
        (lambda: setattr(field, "diffusion", 1), "Give it to world.spawn"),
        (lambda: world.become(field, Door, name="north"), "cannot become a Door"),
        (lambda: world.become(door, Door, state="shut"), "state cannot be set"),
        (lambda: field.add((1, 1), float("nan")), "must be finite"),
        (lambda: field.value("here"), "must be a point"),
        (lambda: Row(Ant, Emit(duration=1)), "needs a target"),
    ]:
        with pytest.raises(ModelError, match=message):
            slip()
    assert world.count(Agent) == 2
    for change in (lambda w: w.agents(Door)[0].shut(), lambda w: w.agents(Field)[0].add((1, 1), 1)):
        start = Field, lambda w: w.spawn(Door, name="north")
        with pytest.raises(ModelError, match="measure cannot"):
            simulate([], *start, space=ROOMS, measures={"m": change}).run(1)
