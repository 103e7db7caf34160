from math import inf

import pytest

from evsim import SKIP, WAIT, Interaction, ModelError, Row, Simulation
from evsim.engine.kernel.ledger import LedgerError
from tests.oracles import chaos
from tests.oracles.overlaps import holds
from tests.tiny import A, B, act, later, needs_source, on_first, once, simulate


class Use(Interaction):
    occupancy = "exclusive"
    duration = 3

    def effect(self, source, target, world):
        world.remove(source)


def ledger_of_a_queue(trace):
    """Clients come at 0, 1 and 2 and use one server for 3 each; the third gives up at 5.5."""
    row = Row(A, Use(abandon=lambda s, t, w, p: w.remove(s)), B, when_busy=WAIT, patience=3.5)
    simulation = simulate([row], B, later(0, A), later(1, A), later(2, A), trace=trace)
    simulation.run(10)
    return simulation.world.ledger, row, simulation.world.agents(B)[0]


@pytest.mark.parametrize("trace", [True, False])
def test_totals_need_no_trace(trace):
    ledger, row, server = ledger_of_a_queue(trace)
    for key in (row, Use, "Use"):
        waits = ledger.waits(key)
        assert (waits.started, waits.mean, waits.longest, waits.expired) == (2, 1, 2, 1)
    assert ledger.utilisation(server) == ledger.utilisation(B) == ledger.mean_running(row) == 0.6
    assert ledger.utilisation(A) == 6 / 11.5
    assert ledger.mean_waiting(row) == 0.55
    assert ledger.mean_count(A) == 1.15
    assert ledger.holder(server) is None


def test_questions_about_the_past():
    ledger, row, server = ledger_of_a_queue(trace=True)
    assert [getattr(ledger.holder(server, t), "id", None) for t in (0, 2.9, 3, 6)] == [
        0,
        0,
        1,
        None,
    ]
    assert ledger.holder(3, 4).outcome == "expired"
    assert [r.id for r in ledger.overlapping(3, 5)] == [1, 2]
    assert [r.id for r in ledger.overlapping(0, 3, server)] == [0]
    assert ledger.overlapping(2, 2) == ledger.overlapping(6, 99) == []
    assert ledger.waiting_times(row) == [0, 2]
    assert ledger.utilisation(server, 4, 8) == 0.5
    assert ledger.utilisation(2) == 0.6
    assert ledger.mean_waiting(row, 2, 4) == 1.5
    assert ledger.mean_running(row, start=5) == 0.2
    assert ledger.mean_count(A, 2, 4) == 2.5


def test_questions_that_cannot_be_answered():
    ledger, row, server = ledger_of_a_queue(trace=False)
    for question in (lambda: ledger.holder(server, 1), lambda: ledger.waiting_times(row)):
        with pytest.raises(ModelError, match="trace=True"):
            question()
    ledger, row, server = ledger_of_a_queue(trace=True)
    for question, message in [
        (lambda: ledger.holder(server, 11), "cannot know"),
        (lambda: ledger.holder(99, 1), "No agent"),
        (lambda: ledger.overlapping(3, 2), "before its start"),
        (lambda: ledger.waits("use"), "Did you mean 'Use'"),
    ]:
        with pytest.raises(ModelError, match=message):
            question()


def test_a_newborn_is_held_and_a_removed_agent_is_not():
    matrix = [Row(A, once("Bear", 4, effect=lambda s, t, w: w.spawn(B)))]
    simulation = simulate(matrix, A, later(3, on_first(B, "remove")), effects="start")
    for until in (3.5, 9):
        simulation.run(until)
        assert simulation.world.ledger.holder(1, 2).interaction == "Bear"
        assert simulation.world.ledger.holder(1, 3) is None


@pytest.mark.filterwarnings("ignore::evsim.ModelWarning")
@pytest.mark.parametrize("seed", range(12))
def test_answers_equal_brute_force_over_the_trace(seed):
    model = chaos.random_model(seed, grain=seed % 2)
    simulation = Simulation(model, seed=seed, every=99, trace=True)
    ledger = simulation.world.ledger
    for now in (7, 12.5, 20):
        trace = simulation.run(now).trace
        for a, b in [(0, 1), (2, 2.5), (3, now), (6.99, 7)]:
            ends = {r.id: inf if r.end is None else r.end for r in trace}
            assert ledger.overlapping(a, b) == [
                r for r in trace if max(r.decided, a) < min(ends[r.id], b)
            ]
            for agent, spans in holds(trace).items():
                meeting = [r for start, end, r in spans if max(start, a) < min(end, b)]
                assert ledger.overlapping(a, b, agent) == sorted(
                    meeting, key=lambda r: r.start if agent in r.targets else r.decided
                )
                at = [r for start, end, r in spans if start <= a < end]
                assert [ledger.holder(agent, a)] == (at or [None])
        # The running totals and the history are kept apart, so each checks the other.
        half = now / 2
        for mean, subjects in [
            (ledger.mean_waiting, model.matrix),
            (ledger.mean_running, model.matrix),
            (ledger.mean_count, [chaos.Thing, chaos.Elder]),
        ]:
            for subject in subjects:
                assert mean(subject) == pytest.approx(
                    (mean(subject, 0, half) + mean(subject, half)) / 2
                )
        for thing in simulation.world.agents(chaos.Thing):
            assert ledger.utilisation(thing) == ledger.utilisation(thing.id)


@needs_source
def test_the_ledger_refuses_an_illegal_claim_whatever_selection_asks(monkeypatch):
    monkeypatch.setattr("evsim.engine.kernel.selection.access", lambda *args: 0)
    with pytest.raises(LedgerError, match="X cannot hold agent 2 at time 0: it is held by X"):
        simulate([Row(A, act("X"), B, when_busy=SKIP)], A, A, B).run(1)
