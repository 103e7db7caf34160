"""Whose numbers stay the same when something unrelated changes, and that none comes twice."""

import pickle
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import pairwise
from math import ceil

import pytest
from scipy import stats

from evsim import (
    EXCLUSIVE,
    PARALLEL,
    QUEUE,
    WAIT,
    Agent,
    Best,
    Interaction,
    Linear,
    Model,
    ModelError,
    Row,
    Simulation,
    Torus,
    Update,
    load_checkpoint,
    save_checkpoint,
)
from evsim.engine.kernel.calls import Calls
from evsim.engine.layers import Observer
from evsim.engine.randomness.keys import OTHER
from evsim.engine.randomness.streams import Streams
from evsim.engine.time.ticks import TICKS
from evsim.scenarios import clinic
from evsim.service import Arrivals, Breakdowns, Roster
from tests.tiny import ENGINES, A, B, C, act, both_ways, needs_source, simulate, small

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")
needs_numba = pytest.mark.skipif(not find_spec("numba"), reason="it needs Numba")


class Patient(Agent):
    number: int = 0
    severity: float = 0.0
    stage: int = 0


def arrive(world):
    admit(world)
    world.after(world.random.exponential(1.0), arrive)


def arrivals(world):
    while True:
        admit(world)
        yield world.env.timeout(world.random.exponential(1.0))


def fields(world):
    for _ in range(world.count(Patient)):  # How much it draws depends on the staffing.
        world.stream("noise").random()
    given = {"number": len(world.seen), "severity": world.random.random()}
    world.seen.append([world.env.now, given["severity"]])
    world.random.shuffle([*range(world.count(Patient))])
    return given


def admit(world):
    world.seen.append([world.env.now, severity := world.random.random()])
    world.spawn(Patient, number=len(world.seen) - 1, severity=severity)


class Treat(Interaction):
    occupancy = EXCLUSIVE

    def trigger(self, source, target, world):
        return world.random.random() < 0.7  # It is asked more often with more staff.

    def duration(self, source, target, world):
        world.seen[source.number].append(length := world.random.gamma(2, 0.4))
        world.random.shuffle([*range(world.count(Patient))])
        return length

    def effect(self, source, target, world):
        source.stage += 1
        if source.stage == 3:
            world.remove(source)


def patients(way, staff, engine="event", seed=0):
    """Of each of the first to arrive: the time, a field and three durations."""

    def setup(world):
        world.seen = []
        for _ in range(staff):
            world.spawn(A)
        if way == "timer":
            world.after(0, arrive)
        elif way == "simpy":
            world.env.process(arrivals(world))

    declared = way == "declared"
    rows = [Row(Patient, Treat(), A, when_busy=QUEUE if declared else WAIT)]
    processes = [Arrivals(Patient, rate=1, fields=fields)] * declared
    simulation = Simulation(Model(rows, setup, processes=processes), engine, seed=seed)
    simulation.run(60)
    return simulation.world.seen[:8]


@pytest.mark.parametrize("way", ["timer", "simpy", "declared"])
def test_arrivals_and_durations_are_the_same_under_any_staffing_and_on_every_engine(way):
    first = patients(way, 3)
    assert [*map(len, first)] == [5] * 8 and len({x for each in first for x in each}) == 40
    assert patients(way, 2) == patients(way, 7) == first != patients(way, 3, seed=1)
    assert all(patients(way, 4, engine) == first for engine in ENGINES)


def visits(engine="event", **staff):
    """Of the clinic's first patients: the steps that each takes, and their nominal lengths."""
    found, ticks = {}, Calls.ticks

    def noted(calls, record, target, length, what):
        def drawn(source, target, world):
            value = length(source, target, world)
            found.setdefault(source._evsim.key, []).append((record.rule.name, value))
            return value

        return ticks(calls, record, target, drawn, what)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Calls, "ticks", noted)
        simulation = Simulation(clinic.model(**staff), engine, every=1e4, trace=True)
        result = simulation.run(600)
    assert result.interactions > 200
    lives = simulation._evsim.kernel.ledger.history.lives
    arrivals = [life.born / TICKS for life in lives if life.family in (clinic.Minor, clinic.Trauma)]
    return arrivals, found


@needs_source
def test_the_clinics_patients_need_the_same_under_any_staffing_and_on_every_engine():
    arrivals, needs = visits(exam_rooms=20, cubicles=20, trauma_rooms=20, nurses=20)
    assert {len(steps) for steps in needs.values()} >= {3, 4}
    for engine, staff in [("event", {"exam_rooms": 1}), *((each, {}) for each in ENGINES)]:
        times, found = visits(engine, **staff)
        seen = arrivals if engine == "event" else [ceil(time) for time in arrivals if time <= 599]
        assert times == seen and len(found) > 80
        for key, steps in found.items():  # One of the two may have got further.
            assert all(a == b for a, b in zip(steps, needs[key], strict=False))


@needs_source
@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("airport", {}),
        ("ecosystem", {"engine": "parallel"}),
        ("emergency", {"schedule": "poisson"}),
        ("movers", {}),
        ("theatre", {}),
    ],
)
def test_no_layer_gets_a_number_twice_or_shares_a_stream(name, options, monkeypatch):
    drawn, draw = [], Streams.draw
    monkeypatch.setattr(Streams, "draw", lambda self: (drawn.append(draw(self)), drawn[-1])[1])
    scenario = import_module(f"evsim.scenarios.{name}")
    simulation = Simulation(small(scenario), **options)
    for part in range(1, 51):
        if len(drawn) < 5000:
            simulation.run(scenario.UNTIL * part / 50)
    assert len(set(drawn)) == len(drawn) > 300
    assert simulation._evsim.kernel.streams.of(OTHER).drawn == 0


def test_explaining_decisions_changes_no_number():
    class Curious(Observer):
        def wants_decision(self, agent):
            return True

    def drawn(*observers):
        model = everything()
        near = lambda source, world: (note(world), world.agents(Tank))[1]  # noqa: E731
        simulation = Simulation(model)
        simulation.world.add_row(Row(A, act("See", occupancy=PARALLEL), Tank, within=near))
        simulation._evsim.kernel.observers += observers
        simulation.run(6)
        return simulation.world.drawn

    assert drawn() == drawn(Curious())


def test_a_call_that_draws_nothing_still_counts():
    def drawn(skipped):
        found = {}

        def effect(source, target, world):
            if world.now != skipped:
                found[world.now] = world.random.random()

        simulate([Row(A, act("Work", effect=effect))], A).run(4)
        return found

    assert drawn(2).items() < drawn(None).items()


def test_an_agent_does_not_depend_on_its_id_or_on_other_families():
    def run(*others):
        work = act("Work", lambda s, t, w: w.random.integers(1, 3))
        result = simulate([Row(A, work)], *others, A, A, A).run(20)
        return [(r.source - len(others), r.start, r.end) for r in result.trace]

    assert run() == run(B, C, B)  # The order of ties too.


def test_a_repeating_timer_and_an_update_continue_their_streams():
    def drawn(each_time):
        found = {}

        def note(world, who):
            found.setdefault(who, []).extend(world.random.random() for _ in range(each_time))

        def setup(world):
            world.every(1, note, "timer")
            world.spawn(A), world.spawn(A)

        updates = [Update(A, lambda a, world: note(world, a.id))]
        Simulation(Model([], setup, updates=updates)).run(6 // each_time)
        return found

    assert drawn(1) == drawn(3) and len(drawn(1)) == 3


def test_a_row_with_a_rate_does_not_depend_on_another():
    def times(engine, other):
        rows = [Row(B, Interaction(name="Other"), rate=other), Row(A, Interaction(), rate=0.3)]
        trace = simulate(rows, A, B, A, engine=engine).run(40).trace
        return [(r.source, r.start) for r in trace if r.interaction != "Other"]

    for engine in "event", "naive":
        assert times(engine, 0.1) == times(engine, 2) and len(times(engine, 2)) > 10


def test_a_rate_is_exact_while_its_sum_changes():
    """Its clock keeps what is left of a draw. Here it runs at 1 and at 3 by turns."""

    def change(world):
        for extra in world.agents(A)[1:]:
            world.remove(extra)
        if world.now % 0.5:
            world.spawn(A), world.spawn(A)

    simulation = simulate([Row(A, Interaction(), rate=1)], A, lambda w: w.every(0.25, change))
    times = [divmod(record.start, 0.5) for record in simulation.run(300).trace]
    sums = [0] + [whole + part + 2 * max(part - 0.25, 0) for whole, part in times]
    gaps = [after - before for before, after in pairwise(sums)]
    assert stats.kstest(gaps, "expon").pvalue > 0.001


def test_each_machine_has_its_own_breakdowns_and_fields():
    def run(staff):
        def fields(world):
            return {"n": world.random.integers(0, 10**9)}

        def length(world):
            return world.random.exponential(2)

        processes = [Roster(A, staff, fields=fields), Breakdowns(A, length, length)]
        simulation = Simulation(Model([], processes=processes), trace=True)
        trace = simulation.run(30).trace
        spells = [[(r.start, r.end) for r in trace if r.source == id] for id in (0, 1)]
        return spells, simulation.world.values(A, "n")[:2].tolist()

    spells, numbers = run(2)
    assert run(5) == (spells, numbers) and len(spells[0]) > 3
    assert spells[0] != spells[1] and numbers[0] != numbers[1]


def note(world, *more):
    world.drawn += [world.random.random(), world.random.random()]


def nested(world, depth):
    note(world)
    for _ in range(2 * (depth < 3)):
        world.after(1, nested, depth + 1)


def noting(value=True):
    return lambda *given: (note(given[-1]), value)[1]


class Tank(Agent):
    level = Linear(1, -1, falls_to={0: lambda world, a: (note(world), setattr(a, "level", 1))})


def swap(source, target, world):
    note(world)
    world.become(source, B if type(source) is A else A)
    world.after(0, note)
    world.remove(world.spawn(Patient))


def everything():
    """Each place that can draw, most of them twice under one name."""
    twin = type("C", (C,), {})

    def setup(world):
        world.drawn, world.kept, world.weather = [], world.random, world.stream("weather")
        note(world)
        for family in (A, A, C, C, twin, Tank, Tank):
            world.spawn(family)
        for _ in range(2):
            world.every(1, note), world.every(1, partial(note)), world.at(0, nested, 0)
            world.every(2, lambda w: w.drawn.append(w.kept.random()))
            world.every(2, lambda w: w.drawn.append(w.weather.random()))
            world.every(2, lambda w: w.drawn.append(w.stream("weather").random()))

    work = act("Work", noting(1), trigger=noting(), begin=noting(), effect=swap)
    look = act("Look", noting(1), occupancy=PARALLEL)
    rows = [Row(A, work), Row(B, work), Row(C, look, Tank, choose=Best(noting(1)))]
    rows += [Row(C, act("Meet", 2, abandon=lambda s, t, w, p: note(w)), Tank, **WAITING)]
    rows += [Row(C, Interaction(effect=noting()), rate=noting(1), max_rate=2) for _ in range(2)]
    updates = [Update(C, noting()), Update(C, noting()), Update(twin, noting())]
    processes = [Arrivals(Patient, gap=noting(1), fields=noting({})) for _ in range(2)]
    return Model(rows, setup, updates=updates, processes=processes)


WAITING = {"when_busy": WAIT, "patience": noting(1), "triage": noting(1)}


@pytest.mark.parametrize("options", [{}, {"engine": "single"}, {"schedule": "poisson"}])
def test_no_number_comes_twice_and_a_run_in_pieces_is_the_same_run(options):
    whole, pieces = (Simulation(everything(), trace=True, **options) for _ in range(2))
    expected = whole.run(12)
    for time in (0, 2.5, 3, 7):
        pieces.run(time)
        pieces = pickle.loads(pickle.dumps(pieces))
    assert pieces.run(12) == expected
    note(whole.world), note(pieces.world)
    drawn = whole.world.drawn
    assert pieces.world.drawn == drawn and len(set(drawn)) == len(drawn) > 1000
    assert stats.kstest(drawn, "uniform").pvalue > 0.001


def test_a_fork_gives_every_stream_a_new_key(tmp_path):
    simulation = Simulation(everything())
    simulation.run(2.5)
    save_checkpoint(simulation, tmp_path / "run")
    past, futures = len(simulation.world.drawn), []
    for seed in None, 0, 1, 1:
        (fork := load_checkpoint(tmp_path / "run", seed=seed)).run(8)
        note(fork.world)
        futures.append(fork.world.drawn[past:])
    assert futures[2] == futures.pop()
    numbers = [*simulation.world.drawn, *(x for future in futures for x in future)]
    assert len(set(numbers)) == len(numbers)


def test_each_simpy_process_has_its_own_stream():
    def drawn(delay):
        found = {}

        def visit(world, who, start):
            yield start
            for _ in range(3):
                found.setdefault(who, []).append(world.random.random())
                yield world.env.timeout(delay * who)

        def setup(world):
            start = world.env.timeout(1)
            for who in 1, 2:
                world.env.process(visit(world, who, start))

        Simulation(Model([], setup)).run(9)
        return found

    assert drawn(0) == drawn(1) and len({*drawn(0)[1], *drawn(0)[2]}) == 6


def test_an_abandon_inside_an_effect_leaves_the_effect_its_numbers():
    def drawn(cuts):
        found = []

        def effect(source, target, world):
            found.append(world.random.random())
            if cuts:
                world.interrupt(world.agents(B)[0])
            found.append(world.random.random())

        rest = act("Rest", 9, abandon=lambda s, t, w, progress: w.random.random())
        simulate([Row(A, act("Cut", effect=effect)), Row(B, rest)], A, B).run(3)
        return found

    assert drawn(True) == drawn(False)


def test_a_named_stream_is_the_same_whoever_draws_from_it():
    world = simulate([]).world
    expected = [world.stream("rain").normal(0, 1) for _ in range(4)]
    assert world.stream("wind").normal(0, 1) not in expected
    found = []
    work = act("Work", effect=lambda s, t, w: found.append(w.stream("rain").normal(0, 1)))
    simulate([Row(A, work)], A, A).run(2)
    assert found == expected


def test_a_named_stream_is_refused_where_world_random_is():
    with pytest.raises(ModelError, match="A measure cannot draw"):
        simulate([], measures={"x": lambda w: w.stream("x").random()}).run(1)
    chancy = act("Work", prerequisite=lambda s, t, w: w.stream("x").random() < 2)
    with pytest.raises(ModelError, match="checked again"):
        simulate([Row(A, chancy)], A).run(1)
    with pytest.raises(ModelError, match="takes a name"):
        simulate([]).world.stream(3)


@needs_source
def test_two_agents_with_one_key_do_no_harm(monkeypatch):
    monkeypatch.setattr(Streams, "new_key", lambda streams, label: 7)
    assert [r.source for r in simulate([Row(A, act("Work"))], A, A).run(2).trace] == [0, 1, 0, 1]


class Cell(Agent):
    grass: float = 0.0


class Cub(Agent):
    luck: float = 0.0


def grow(cell, world):
    cell.grass += world.random.random()


def bless(world, cub):
    cub.luck += world.random.random()


class Breed(Interaction):
    def trigger(self, source, target, world):
        return world.random.random() < 0.6

    def duration(self, source, target, world):
        return world.random.uniform(1, 2)

    def effect(self, source, target, world):
        first = world.spawn(Cub)
        world.after(0.5, bless, first)
        world.remove(source)  # Its own record has ended, but those of its suitors are abandoned.
        world.after(0.5, bless, world.spawn(Cub, luck=world.random.random()))


class Court(Interaction):
    occupancy, duration = PARALLEL, 2

    def abandon(self, source, target, world, progress):
        world.after(0.1, bless, source)
        if world.random.random() < 0.2:
            world.spawn(Cub)


def litter(compiled):
    def setup(world):
        world.tile(Cell), world.spawn(Cell), world.tile(Cell), world.spawn(Cub), world.spawn(Cub)

    measures = {
        "luck": lambda world: world.values(Cub, "luck").tolist(),
        "grass": lambda world: world.values(Cell, "grass").tolist(),
    }
    rows = [Row(Cub, Breed(), priority=1), Row(Cub, Court(), Cub)]
    updates = [Update(Cell, grow), *(Update(Cub, named(f"age {n}")) for n in range(9))]
    model = Model(rows, setup, Torus(2, 1.5), measures, updates=updates)
    return Simulation(model, trace=True, compiled=compiled)


def named(name):
    return Interaction(name=name, duration=0, effect=lambda s, t, world: bless(world, s))


@needs_numba
@pytest.mark.slow
def test_both_kernels_have_the_same_keys_and_take_up_each_others(tmp_path):
    expected = both_ways(litter, 10)
    assert expected.outcomes["Court"]["aborted"] > 3
    forks = []
    for compiled in False, True:
        (first := litter(compiled)).run(5.2)
        save_checkpoint(first, path := tmp_path / str(compiled))
        assert load_checkpoint(path, compiled=not compiled).run(10) == expected
        forks.append(load_checkpoint(path, seed=3, compiled=not compiled).run(10))
    assert forks[0] == forks[1] != expected
