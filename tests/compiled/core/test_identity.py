"""The compiled kernel gives the Python kernel's results, record for record."""

from functools import partial

import pytest

from evsim import SKIP, ModelWarning, Row, Simulation
from evsim.compiled import machine
from evsim.scenarios import atm, epidemic, hospital, predators, sheep, wolf
from tests.compiled.samples import slow_except
from tests.oracles import chaos
from tests.tiny import ENGINES, A, B, act, both_ways, simulate

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")


@pytest.mark.parametrize("engine", slow_except(ENGINES, "event"))
@pytest.mark.parametrize(
    ("scenario", "until", "params"),
    [
        (sheep, 40, {}),
        (sheep, 25, {"jitter": 0.1, "when_busy": "wait"}),
        (sheep, 25, {"jitter": 0.1, "when_busy": "interrupt"}),
        (wolf, 25, {}),
        (atm, 300, {"patience": 2.0}),
        (hospital, 150, {}),
        (epidemic, 10, {}),
        (predators, 15, {}),
        (predators, 15, {"classic": True}),
    ],
)
def test_scenarios(scenario, until, params, engine):
    build = partial(Simulation, scenario.model(**params), engine, seed=2, trace=True)
    assert both_ways(build, until).interactions > 500


@pytest.mark.slow
@pytest.mark.parametrize("effects", ["start", "end"])
@pytest.mark.parametrize("engine", ENGINES)
def test_random_models(eager_collector, engine, effects):
    outcomes = set()
    for seed in range(40 if engine == "event" else 15):
        model = chaos.random_model(seed, grain=0.5 * (seed % 3 == 0))
        build = partial(Simulation, model, engine, seed, effects, step=0.5, every=3, trace=True)
        outcomes |= {record.outcome for record in both_ways(build, 30).trace}
    assert len(outcomes) >= (3 if engine == "naive" else 6)


@pytest.mark.parametrize("engine", ["event", "parallel"])
@pytest.mark.parametrize("seed", range(6))
def test_pieces_changes_between_them_and_the_ledger(eager_collector, engine, seed):
    def story(compiled):
        simulation = Simulation(
            chaos.random_model(seed), engine, seed, trace=True, compiled=compiled
        )
        world, ledger, told = simulation.world, simulation.world.ledger, []
        for until in (0, 3.3, 4, 11.5, 20):
            told.append(simulation.run(until))
            things = world.agents(chaos.Thing)
            told += [
                (ledger.holder(t), ledger.holder(t, until / 2), ledger.utilisation(t))
                for t in things
            ]
            told += [ledger.overlapping(1, 3), ledger.utilisation(chaos.Actor, until / 2)]
            told += [
                world.values(chaos.Thing, name).tolist() for name in ("level", "x", "id", "idle")
            ]
            world.remove(things[0])
            world.interrupt(things[-1])
            told.append((ledger.utilisation(things[0]), world.spawn(chaos.Elder, at=things[0]).id))
        return told

    assert story(compiled=True) == story(compiled=False)


def test_a_sweep_compiles_once():
    Simulation(sheep.model(), compiled=True)
    loaded = set(machine._loaded)
    for params in ({"side": 9, "sheep": 0}, {"jitter": 0.3, "when_busy": "wait"}, {"eat_gain": 3}):
        Simulation(sheep.model(**params), "single", seed=5, step=0.5, trace=True, compiled=True)
    assert set(machine._loaded) == loaded


def test_deadlock_and_starvation_are_reported():
    take = act("Take", keeps=True, trigger=lambda s, t, w: s.n == 0, effect=took)
    matrix = [Row(A, take, B, priority=1, when_busy=SKIP), Row(A, act("More"), B, when_busy="wait")]
    with pytest.warns(ModelWarning):
        result = both_ways(partial(simulate, matrix, A, A, B, B), 50)
    assert result.warnings[0].startswith("Deadlock")
    busy = [Row(A, act("Work", 99)), Row(B, act("Meet"), A, when_busy=SKIP)]
    assert (
        "starved"
        in both_ways(partial(simulate, busy, A, lambda w: w.after(1, hire)), 50).warnings[0]
    )


def took(source, target, world):
    source.n = 1


def hire(world):
    world.spawn(B)


def test_totals_outgrow_64_bits():
    def build(compiled):
        measures = {"use": lambda w: (w.ledger.utilisation(A), w.ledger.mean_running("X"))}
        return simulate(
            [Row(A, act("X", 7e8))], *[A] * 9, measures=measures, every=1e9, compiled=compiled
        )

    assert both_ways(build, 3e9).series["use"][-1] == (1, 9)


def test_a_trace_that_moves_to_disk_is_the_same(monkeypatch):
    monkeypatch.setattr("evsim.compiled.host.answers.TRACE_IN_MEMORY", 2000)
    monkeypatch.setattr("evsim.compiled.host.ledger.PAGE_OUT_AFTER", 100)
    made = []

    def build(compiled):
        made.append(Simulation(chaos.random_model(3), trace=True, compiled=compiled))
        return made[-1]

    both_ways(build, 30)
    assert made[-1]._evsim.kernel.runtime.memory._files
