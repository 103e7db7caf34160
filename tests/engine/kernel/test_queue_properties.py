"""Random service systems against a brute-force checker; and proof that the checker can fail."""

from collections import Counter
from statistics import fmean

import pytest
from scipy.stats import ks_2samp

from evsim import (
    QUEUE,
    RESTART,
    RESUME,
    Model,
    Row,
    Simulation,
    load_checkpoint,
    save_checkpoint,
)
from evsim.engine.kernel import queueing, rankings, supply
from evsim.engine.kernel.duty import Duty
from evsim.engine.kernel.kernel import Kernel
from evsim.engine.kernel.ledger import Ledger
from evsim.engine.kernel.queueing import Queueing
from evsim.engine.kernel.supply import Supply
from evsim.engine.kernel.waiting import Waiting
from evsim.service import Arrivals, Breakdowns, Exponential, Roster
from tests.oracles.queue_chaos import END, GRID, Client, Room, Staff, Vip, random_model
from tests.oracles.queue_rules import check
from tests.tiny import ENGINES, act, needs_source

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")


def checked(seed, engine="event", **options):
    model = random_model(seed, zeros=seed % 3 == 0)
    return check(model, seed, engine, ("end", "start")[seed % 2], **options)[0]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("seeds", [range(25), pytest.param(range(25, 175), marks=pytest.mark.slow)])
def test_random_models_keep_the_rules(engine, seeds):
    seen = Counter()
    for seed in seeds:
        checker = checked(seed, engine)
        assert not checker.faults, seed
        seen += checker.seen
    if engine != "naive" and len(seeds) > 100:
        outcomes = "done", "expired", "cancelled", "aborted", "interrupted"
        assert {*outcomes, RESUME, RESTART, "order", "target", "victim", "lingering"} <= {*seen}


@pytest.mark.parametrize("schedule", ["fixed", "by_family", "synchronous"])
def test_they_keep_them_on_other_schedules(schedule):
    for seed in range(15):
        assert not checked(seed, "parallel", schedule=schedule).faults, seed


def nothing(*given):
    return None


def changed(function, change):
    """The same function, but what it gives, unless that is None, goes through `change`."""
    return lambda *given: None if (value := function(*given)) is None else change(value)


def rejoin_last(self, record, rejoin=Queueing.rejoin):
    record.request.rank = supply.rank_of(record.request.urgency, self._ledger.next_id)
    rejoin(self, record)


def reopen_whole(self, ended, request, reopen=Ledger.reopen):
    request.left = request.duration
    return reopen(self, ended, request)


def keep_reservation(self, agent, reason, interrupt, go_off=Duty.go_off):
    if agent.claim is not None and agent in (agent.claim.reserved or ()):
        agent.off = {reason: None}
    else:
        go_off(self, agent, reason, interrupt)


def negated(i):
    return lambda key: (*key[:i], -key[i], *key[i + 1 :])


newest_first = changed(rankings.free, negated(0))
PLANTED = {
    "urgency is ignored": (supply, "rank_of", lambda urgency, place: place, "out of order"),
    "a victim goes to the back": (Queueing, "rejoin", rejoin_last, "out of order"),
    "triage is ignored": (Queueing, "_by_triage", lambda self, first, a: first, "out of order"),
    "the newest target": (supply, "_HELD", (newest_first, rankings.reserved), "a wrong target"),
    "the earliest victim": (
        rankings,
        "interruptible",
        changed(rankings.interruptible, negated(1)),
        "a wrong victim",
    ),
    "no victim is spared": (Supply, "_spare_victims", lambda *given: given[3], "a needless victim"),
    "later waiters keep theirs": (
        supply,
        "_HELD",
        (rankings.free,),
        "a waiter beside a free target",
    ),
    "a waking does nothing": (Kernel, "wake", nothing, "a waiter beside a free target"),
    "a victim is not announced": (queueing, "interruptible", nothing, "a waiter beside a victim"),
    "RESUME restarts": (Ledger, "reopen", reopen_whole, "wrong work"),
    "nobody lingers": (Queueing, "_lingers", nothing, "no lingering"),
    "patience never ends": (Waiting, "expire", nothing, "past its patience"),
    "a filter is ignored": (Supply, "_kept", nothing, "an unfit target"),
    "reserved off duty": (Duty, "go_off", keep_reservation, "off duty with no spell"),
    "time off is use": (Ledger, "end_spell", nothing, "totals"),
}


@needs_source
@pytest.mark.slow
@pytest.mark.parametrize("planted", PLANTED)
def test_the_checker_finds_a_planted_fault(planted, monkeypatch):
    *patch, fault = PLANTED[planted]
    monkeypatch.setattr(*patch)
    assert any(fault in checked(seed).faults for seed in range(2000))


def simulation(seed, engine, zeros=False):
    model, effects = random_model(seed, zeros), ("end", "start")[seed % 2]
    return Simulation(model, engine, seed, effects, GRID, every=END / 10, trace=True)


def test_on_whole_steps_event_and_parallel_give_the_same_trace():
    for seed in range(60):
        assert simulation(seed, "event").run(END) == simulation(seed, "parallel").run(END), seed


@pytest.mark.parametrize("engine", ENGINES)
def test_a_run_in_pieces_or_through_checkpoints_is_the_same_run(engine, tmp_path):
    for seed in range(4):
        whole = simulation(seed, engine, zeros=True).run(END)
        pieces, restored = (simulation(seed, engine, zeros=True) for _ in range(2))
        for time in (2, 4.5, 7, 11):
            pieces.run(time)
            restored.run(time)
            save_checkpoint(restored, tmp_path / f"{seed}.ckpt")
            restored = load_checkpoint(tmp_path / f"{seed}.ckpt")
        assert pieces.run(END) == whole, seed
        assert restored.run(END).trace == whole.trace, seed
        assert restored.result().statistics == whole.statistics, seed


@pytest.mark.slow
def test_without_ties_parallel_converges_to_event():
    def work(name, mean, **options):
        return act(name, Exponential(mean), effect=lambda s, t, w: w.remove(s), **options)

    routine = work("Routine", 1, interruptible=True, after_interrupt=RESUME)
    rush = work("Rush", 0.5, after_interrupt=RESTART)
    rows = [
        Row(Client, routine, (Staff, Room), when_busy=QUEUE, patience=Exponential(9)),
        Row(Vip, rush, Staff, when_busy=QUEUE, urgency=1, preempts=True, count=(1, 2), linger=0.3),
    ]
    processes = [Arrivals(Client, 0.8), Arrivals(Vip, 0.4), Roster(Room, 2)]
    processes += [Roster(Staff, [(0, 2), (5, 0), (6, 3)], 10)]
    processes += [Breakdowns(Room, Exponential(8), Exponential(1))]
    model = Model(rows, processes=processes)

    def stays(engine, step):
        runs = (Simulation(model, engine, seed, "end", step, every=30) for seed in range(100))
        return [run.run(30).statistics["Client.lifetime.mean"] for run in runs]

    truth, stepped = stays("event", 1), [stays("parallel", step) for step in (1, 0.1, 0.0001)]
    gaps = [fmean(abs(a - b) for a, b in zip(truth, each, strict=True)) for each in stepped]
    assert gaps[0] > 3 * gaps[1] > 100 * gaps[2]
    assert ks_2samp(truth, stepped[0]).pvalue < 1e-6
