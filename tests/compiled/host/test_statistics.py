"""A compiled run keeps no statistics, and says so. Its ledger has the same utilisation."""

import pytest

from evsim import SKIP, EvsimError, ModelError, Row, Simulation, load_checkpoint, save_checkpoint
from evsim.scenarios import atm
from tests.tiny import A, B, act, simulate


@pytest.mark.slow
def test_statistics_a_warmup_and_observing_are_refused():
    with pytest.raises(ModelError, match="compiled run cannot use a warmup"):
        simulate([], A, compiled=True, warmup=1)
    simulation = simulate([], A, compiled=True)
    with pytest.raises(ModelError, match=r"compiled run cannot use world\.observe"):
        simulation.world.observe("x", 1)
    with pytest.raises(EvsimError, match=r"compiled run cannot keep result\.statistics"):
        _ = simulation.run(1).statistics


def note(source, target, world):
    world.observe("x", 1)


@pytest.mark.slow
def test_observing_in_compiled_code_is_refused():
    with pytest.raises(ModelError, match=r"compiled run cannot use world\.observe"):
        simulate([Row(A, act("X", effect=note))], A, compiled=True).run(1)


@pytest.mark.slow
def test_a_run_that_was_compiled_for_a_while_has_none_but_has_the_time_in_use(tmp_path):
    def build():
        return simulate([Row(A, act("Use", 3), B, when_busy=SKIP)], A, B, engine="naive")

    simulation, file = build(), tmp_path / "run.evsim"
    for time, compiled in ((4, True), (8, False)):
        simulation.run(time)
        save_checkpoint(simulation, file)
        simulation = load_checkpoint(file, compiled=compiled)
        assert simulation.world.ledger.utilisation(B) == 1
    result = simulation.run(10)
    assert (result, simulation.world.ledger.utilisation(B)) == (build().run(10), 1)
    with pytest.raises(EvsimError, match="Run from time 0 without compiling"):
        _ = result.statistics


@pytest.mark.slow
def test_machines_are_in_use_on_naive():
    plain, compiled = (Simulation(atm.model(), "naive", compiled=c).run(300) for c in (False, True))
    use = plain.statistics["Machine.utilisation"]
    assert compiled.series["machine_use"][-1] == plain.series["machine_use"][-1] == use > 0.3
