"""A compiled run has the very statistics of a plain one. `both_ways` compares them."""

import copy
from functools import partial

import pytest

from evsim import (
    SKIP,
    WAIT,
    ModelError,
    Row,
    Simulation,
    compare,
    load_checkpoint,
    save_checkpoint,
)
from evsim.compiled.host import ledger
from evsim.scenarios import atm
from tests.oracles import chaos
from tests.tiny import ENGINES, A, B, C, act, both_ways, simulate

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_random_models_with_a_warmup(engine, monkeypatch):
    monkeypatch.setattr(ledger, "MOST_UNTAKEN", 20)
    notes = set()
    for seed in range(12):
        model = chaos.random_model(seed, grain=0.5 * (seed % 2))
        options = {"effects": ["end", "start"][seed // 6], "warmup": [7, 9.3, 20][seed % 3]}
        build = partial(Simulation, model, engine, seed, step=0.5, every=4, **options)
        notes |= {note.split()[0] for note in both_ways(build, 20).statistics.notes}
    assert notes == ({"The"} if engine == "naive" else {"The", "Still"})


@pytest.mark.slow
def test_many_values_in_pieces_and_from_either_kernels_checkpoint(tmp_path):
    build = partial(Simulation, atm.model(patience=9.0), every=1e6, warmup=500)
    expected = both_ways(build, 9000).statistics
    assert expected["Withdraw.wait.count"] > 5000 and expected["Withdraw.expired"] > 0
    simulation = build(compiled=True)
    for time, compiled in ((300, True), (500, False), (700, True), (5000, True)):
        simulation.run(time)
        save_checkpoint(simulation, tmp_path / "run")
        simulation = load_checkpoint(tmp_path / "run", compiled=compiled)
    assert simulation.run(9000).statistics == expected
    forks = [load_checkpoint(tmp_path / "run", compiled=c, warmup=6000) for c in (False, True)]
    assert forks[0].run(7000).statistics == forks[1].run(7000).statistics


def note(source, target, world):
    world.observe("draw", world.random.normal(0, 1))
    world.observe(value=world.now > 4, name="late")
    world.observe("id", source.id)


@pytest.mark.slow
def test_observing():
    def build(compiled):
        rows = [Row(A, act("X", effect=note))]
        timer = lambda world: world.every(1, lambda w: w.observe("draw", 5))  # noqa: E731
        return simulate(rows, A, A, timer, compiled=compiled, warmup=3)

    found = both_ways(build, 6).statistics
    assert [found[name] for name in ("draw.count", "late.mean", "id.mean")] == [11, 0.5, 0.5]


def observe_nothing(source, target, world):
    world.observe("x", None)


def observe_a_wait(source, target, world):
    world.observe("X.wait", 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"effect": observe_nothing}, "must be a number, not None"),
        ({"effect": observe_a_wait}, "cannot use the name 'X.wait'"),
        ({"trigger": observe_a_wait}, "A trigger.* cannot change the world"),
    ],
)
def test_what_cannot_be_observed(methods, message):
    with pytest.raises(ModelError, match=message):
        simulate([Row(A, act("X", **methods))], A, compiled=True).run(2)


@pytest.mark.slow
def test_a_change_of_family_before_the_run_was_compiled(tmp_path):
    simulation = simulate([], A, A)
    simulation.run(2)
    simulation.world.become(simulation.world.agents(A)[0], C)
    save_checkpoint(simulation, tmp_path / "run")
    (simulation := load_checkpoint(tmp_path / "run", compiled=True)).run(5)
    simulation.world.remove(simulation.world.agents(C)[0])
    found = copy.deepcopy(simulation).run(10).statistics
    assert [found[f"{family}.lifetime.mean"] for family in "AC"] == [5, 5]
    assert [found[f"{family}.count.mean"] for family in "AC"] == [1.2, 0.3]


@pytest.mark.slow
def test_a_target_that_is_not_held_is_in_use_in_both_kernels(tmp_path):
    def build():
        return simulate([Row(A, act("Use", 3), B, when_busy=SKIP)], A, B, engine="naive")

    simulation, file = build(), tmp_path / "run.evsim"
    for time, compiled in ((4, True), (8, False)):
        simulation.run(time)
        save_checkpoint(simulation, file)
        simulation = load_checkpoint(file, compiled=compiled)
        assert simulation.world.ledger.utilisation(B) == 1
    result = simulation.run(10)
    assert (result, result.statistics["B.utilisation"]) == (build().run(10), 1)


def length(source, target, world):
    return world.random.exponential(1.0)


@pytest.mark.slow
def test_memory_stays_flat():
    rows = [Row(A, act("Use", length), B, when_busy=WAIT)]
    simulation = simulate(rows, A, A, A, B, compiled=True, trace=False, every=1e7)
    memory, sizes = simulation._evsim.kernel.runtime.memory, []
    for until in (2e5, 2e6):
        assert simulation.run(until).statistics["Use.wait.mean"] == pytest.approx(2, rel=0.02)
        sizes.append(memory.size)
    assert sizes[1] < sizes[0] + 1e6  # The further values would take 29 MB.


@pytest.mark.slow
def test_a_comparison_takes_them():
    options = {"vary": {"machines": [2, 3]}, "statistics": ["Withdraw.wait.p95"], "warmup": 20}
    found = [compare(atm.model, 100, replications=3, compiled=c, **options) for c in (False, True)]
    assert [row.runs for row in found[0].rows] == [row.runs for row in found[1].rows]
    assert found[1].rows[0].measure == "Withdraw.wait.p95"


@pytest.mark.slow
def test_machines_are_in_use_on_naive():
    plain, compiled = (Simulation(atm.model(), "naive", compiled=c).run(300) for c in (False, True))
    use = plain.statistics["Machine.utilisation"]
    assert compiled.series["machine_use"][-1] == plain.series["machine_use"][-1] == use > 0.3
