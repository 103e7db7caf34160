"""Queues, duty, distributions, processes and pathways give the Python kernel's results."""

from collections import Counter
from functools import partial

import pytest

from evsim import (
    EXCLUSIVE,
    QUEUE,
    Agent,
    Interaction,
    Model,
    ModelError,
    Row,
    Simulation,
    load_checkpoint,
    save_checkpoint,
)
from evsim.compiled import machine
from evsim.compiled.host.answers import Answers
from evsim.scenarios import callcentre, clinic, theatre
from evsim.service import (
    Arrivals,
    Beta,
    Breakdowns,
    Discrete,
    Do,
    Empirical,
    Exponential,
    Gamma,
    GoTo,
    If,
    Lognormal,
    Normal,
    Pathway,
    Pert,
    Release,
    Roster,
    Step,
    Triangular,
    Uniform,
    Weibull,
)
from tests.compiled.samples import slow_except
from tests.compiled.service_chaos import random_model
from tests.store.stored_models import services
from tests.tiny import ENGINES, A, B, C, act, both_ways

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")

WARNINGS = ("beside a free target", "can never pre-empt")


def assert_same(compiled, plain):
    assert compiled.trace[:] == plain.trace[:]
    assert compiled == plain
    assert dict(compiled.statistics) == dict(plain.statistics)
    assert compiled.statistics.notes == plain.statistics.notes


@pytest.fixture
def eager_timers(monkeypatch):
    monkeypatch.setattr("evsim.compiled.host.timer_code.OFTEN", 1)


def chaos(seed, engine, compiled):
    effects, step = ["end", "start", "end"][seed % 3], [0.5, 0.7][seed % 2]
    options = {"every": 3, "trace": True, "compiled": compiled, "warmup": 2 * (seed % 2)}
    return Simulation(random_model(seed), engine, seed, effects, step, **options)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_random_models(eager_collector, eager_timers, engine):
    seen, loaded = Counter(), []
    for seed in range(50 if engine == "event" else 10):
        plain = chaos(seed, engine, compiled=False).run(30)
        assert_same(chaos(seed, engine, compiled=True).run(30), plain)
        seen.update(each for r in plain.trace for each in (r.outcome, r.occupancy))
        seen["resumed"] += sum(record.resumes is not None for record in plain.trace)
        seen.update(words for words in WARNINGS for each in plain.warnings if words in each)
        loaded.append(len(machine._loaded))
    held = ("expired", "resumed", "kept", *WARNINGS) if engine == "event" else ()
    assert all(seen[each] for each in ("interrupted", "off duty", *held))
    assert loaded[-1] - loaded[0] <= 4  # Only timers are left to compile.


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["event", "parallel"])
def test_checkpoints_pass_between_the_kernels(eager_collector, eager_timers, engine, tmp_path):
    for seed in range(5):
        simulation = chaos(seed, engine, compiled=True)
        for time, compiled in ((3.5, True), (6, False), (8.25, True)):
            simulation.run(time)
            save_checkpoint(simulation, path := tmp_path / str(seed))
            simulation = load_checkpoint(path, compiled=compiled)
        assert_same(simulation.run(30), chaos(seed, engine, compiled=False).run(30))


@pytest.mark.parametrize("engine", slow_except(ENGINES, "event"))
@pytest.mark.parametrize(
    ("scenario", "until", "params"),
    [(clinic, 1140, {}), (theatre, 24 * 14, {}), (callcentre, 180, {"agents": 40})],
)
def test_scenarios(scenario, until, params, engine):
    build = partial(Simulation, scenario.model(**params), engine, 2, every=10, trace=True)
    assert both_ways(build, until).interactions > 300


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["event", "single"])
def test_queues_in_every_state_that_they_have(engine, tmp_path):
    build = partial(Simulation, services.model(), engine, step=0.25, trace=True)
    simulation = build(compiled=True)
    for time in range(3, 40, 3):
        simulation.run(time)
        save_checkpoint(simulation, tmp_path / "run")
        simulation = load_checkpoint(tmp_path / "run", compiled=time % 9 > 0)
    assert_same(simulation.run(60), build().run(60))


class Charge(Interaction):
    occupancy = EXCLUSIVE
    fee: int = 1

    def duration(self, source, target, world):
        return world.random.exponential(self.fee)

    def begin(self, source, target, world):
        target.n += self.fee * world.random.integers(1, 9)


@pytest.mark.slow
def test_a_step_performs_an_interaction_with_its_own_parameters():
    steps = [Step("Book", Charge(), B, keeps=True), Release(B), Step("Pay", Charge(fee=2), B)]
    processes = [Arrivals(A, rate=0.5), Roster(B, 2)]
    measures = {"fees": lambda world: world.values(B, "n").tolist()}
    model = Model(Pathway(steps).rows(A), measures=measures, processes=processes)
    assert min(both_ways(partial(Simulation, model, trace=True), 99).series["fees"][-1]) > 99


class Customer(Agent):
    size: float = 0.0
    kind: str = ""


DISTRIBUTIONS = [Exponential(2), Uniform(1, 2), Triangular(0, 1, 4), Normal(1, 1, floor=0.2)]
DISTRIBUTIONS += [Lognormal(2, sd=1), Gamma(0.5, 2), Gamma(3, 1), Weibull(1.5, 2), Pert(0, 1, 5)]
DISTRIBUTIONS += [Beta(0.5, 2, high=4), Discrete({1: 0.3, 2.5: 0.7}), Empirical([0, 1, 3])]


@pytest.mark.parametrize("of", DISTRIBUTIONS, ids=repr)
def test_each_distribution_draws_the_same_bits(of):
    rows = Pathway([Step("Serve", of, B, patience=of, urgency=of)]).rows(Customer)
    fields = {"size": of, "kind": Discrete({"new": 0.5, "known": 0.5})}
    measures = {"fields": lambda world: [(c.size, c.kind) for c in world.agents(Customer)]}
    processes = [Arrivals(Customer, gap=of, fields=fields), Roster(B, 1)]
    model = Model(rows, measures=measures, processes=processes)
    assert both_ways(partial(Simulation, model, trace=True), 150).interactions > 20


@pytest.mark.parametrize(
    ("options", "until"),
    [
        ({"rate": [(0, 0), (1, 3), (2.5, 0.5)], "repeat": 4}, 99),
        ({"rate": [(0, 0.01), (0.1, 0)], "repeat": 0.3}, 9999),
        ({"rate": [(0, 2), (9, 0)]}, 99),
        ({"rate": 1e-8}, 3.6e9),
        ({"gap": 0.3}, 20),
        ({"times": [0, 0, 1, 1, 2.2, 7]}, 20),
    ],
)
@pytest.mark.parametrize("engine", ["event", "parallel"])
def test_arrivals(options, until, engine):
    model = Model(Pathway([Step("Stay", 0.5)]).rows(A), processes=[Arrivals(A, **options)])
    scale = {"step": max(until / 1e3, 1), "every": until / 10}
    assert both_ways(partial(Simulation, model, engine, trace=True, **scale), until).trace


def test_a_service_does_not_return_to_python(monkeypatch):
    rows = Pathway([Step("Serve", Exponential(2), B)]).rows(A)
    down = Breakdowns(B, up=Exponential(2000), repair=5, clock="busy")
    model = Model(rows, processes=[Arrivals(A, rate=1), Roster(B, 3), down])
    calls, answer = [], Answers.__call__
    monkeypatch.setattr(Answers, "__call__", lambda *given: calls.append(1) or answer(*given))
    simulation = Simulation(model, every=1e6, compiled=True)
    result = simulation.run(10_000)
    assert result.interactions > 9000 and len(calls) < 300
    assert result == Simulation(model, every=1e6).run(10_000)


def test_a_deadlock_in_queues_is_reported():
    def route(first, second):
        return Pathway([Step(first.__name__, 1, first, keeps=True), Step("More", 1, second)])

    rows = route(A, B).rows(Customer) + route(B, A).rows(C)
    model = Model(rows, lambda world: [world.spawn(each) for each in (A, B, C, Customer)])
    (warning,) = both_ways(partial(Simulation, model), 5).warnings
    assert warning.startswith("Deadlock since time 1")


def divide(agent, world):
    agent.n = 1 // agent.n


def too_likely(agent, world):
    return 1.5


@pytest.mark.slow
@pytest.mark.parametrize(
    "parts",
    [
        [Step("Wait", 1), Do(divide)],
        [Step("Wait", 1), If(too_likely, Step("More", 1))],
        [Step("Wait", 1), If(1, GoTo("Loop"), name="Loop")],
    ],
)
def test_errors_on_a_pathway_are_those_of_python(parts):
    model, told = Model(Pathway(parts).rows(A), lambda world: world.spawn(A)), []
    for compiled in (False, True):
        with pytest.raises((ModelError, ZeroDivisionError)) as caught:
            Simulation(model, compiled=compiled).run(5)
        words = str(caught.value) if caught.type is ModelError else ""
        told.append((caught.type, words, getattr(caught.value, "__notes__", ())))
    assert told[0] == told[1]


def keeps_a_log(source, target, world):
    print(source)


def uses_a_dict(source, target, world):
    source.n = {1: 2}[1]


@pytest.mark.slow
def test_all_refusals_come_at_once():
    first = Row(A, act("Log", effect=keeps_a_log), B, when_busy=QUEUE)
    rows = [first, Row(A, act("Look", effect=uses_a_dict))]
    for more, wanted in (
        ([], []),
        (
            [Row(A, act("See"), B, within=lambda s, w: [], when_busy=QUEUE)],
            ["a perception function"],
        ),
    ):
        with pytest.raises(ModelError) as caught:
            Simulation(Model(rows + more), compiled=True)
        for words in ("cannot print", "a dict", *wanted):
            assert words in str(caught.value)


@pytest.mark.parametrize(
    ("pathways", "message"),
    [
        ([[Step("Cut", 1), If(1, GoTo("Again"), name="Again"), GoTo("Cut")]], "still goes round"),
        ([[Step("Cut", 1)], [Step("Bore", 1)]], "Job has two pathways"),
    ],
)
def test_both_kernels_refuse_a_pathway_that_cannot_be_followed(pathways, message):
    class Job(Agent): ...

    rows = [row for parts in pathways for row in Pathway(parts).rows(Job)]
    for compiled in (False, True):
        with pytest.raises(ModelError, match=message):
            Simulation(Model(rows, lambda world: world.spawn(Job)), compiled=compiled).run(2)
