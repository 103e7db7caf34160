"""What must hold of every model, checked on random ones; and proof that the checks can fail."""

from collections import Counter
from contextlib import suppress
from functools import cache

import pytest

from evsim import ALL, Interaction, Model, Row, Simulation
from evsim.engine.kernel.calls import Calls
from evsim.engine.kernel.kernel import Kernel
from evsim.engine.kernel.ledger import Ledger, LedgerError
from evsim.engine.kernel.waiting import Waiting
from tests.oracles import chaos, ioda_chaos
from tests.oracles.overlaps import forbidden_overlaps, holds
from tests.tiny import needs_source

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")
HELD = {
    "event": ("exclusive", "kept"),
    "parallel": ("exclusive", "kept"),
    "single": ("exclusive", "kept", "parallel"),
    "naive": (),
}
END = 200
settled, asked, faults = [], set(), set()  # Of the run in hand.


def require(holds, fault):
    if not holds:
        faults.add(fault)


class Logging:
    def effect(self, source, target, world):
        record = world.current
        settled.append((record.id, True))
        targets = target if type(target) is tuple else [target or source]
        require(source.alive and all(t.alive for t in targets), "an effect on the dead")
        require(target is None or record.targets == tuple(t.id for t in targets), "ids")
        super().effect(source, target, world)

    def abandon(self, source, target, world, progress):
        settled.append((world.current.id, False))
        require(0 <= progress <= 1, "progress out of range")
        super().abandon(source, target, world, progress)


class LoggedAct(Logging, chaos.Act):
    pass


class LoggedTeam(Logging, ioda_chaos.Team):
    pass


def note(source, target, world):
    require(source.alive, "a removed agent was asked")
    asked.add((source.id, world.now))


@cache
def logged_model(seed, keeps, features, scarce):
    options = {"grain": 0.5 * (seed % 3 == 0), "keeps": keeps, "act": LoggedAct, "scarce": scarce}
    if features:
        model = ioda_chaos.random_model(seed, features=features, team=LoggedTeam, **options)
    else:
        model = chaos.random_model(seed, **options)
    probe = Row(chaos.Actor, Interaction(duration=1, trigger=note), priority=9)
    return Model([*model.matrix, probe], model.setup, model.space, updates=model.updates)


def check(seed, engine, effects, keeps, features=(), scarce=False):
    """The trace of one random model, and the rules that it broke."""
    for log in (settled, asked, faults):
        log.clear()
    model = logged_model(seed, keeps, features, scarce)
    simulation = Simulation(model, engine, seed, effects, step=0.5, every=END, trace=True)
    # Speed: nothing more is wanted, so there is little to ask or to age. The last immigrant is
    # there by the second time.
    for time in (chaos.QUIET, chaos.QUIET + 10):
        simulation.run(time)
        actors = simulation.world.agents(chaos.Actor)
        for actor in actors:
            actor.idle = actor.idle and 20.0
        for update in model.updates:
            simulation.world.remove_row(update)
    trace = list(simulation.run(END).trace)

    require(not forbidden_overlaps(trace, HELD[engine]), "forbidden overlap")
    # A wait with no candidate may stay open, but its source is free.
    holder = simulation.world.ledger.holder
    require(keeps or not any(map(holder, simulation.world.agents(chaos.Thing))), "deadlock")
    closed = [(r.id, r.applied) for r in trace if r.outcome != "open" and r.occupancy != "kept"]
    require(sorted(settled) == closed, "not exactly one effect or abandon")
    for record in trace:
        row = next((r for r in model.matrix if r.interaction.name == record.interaction), None)
        if row and row.target and record.start is not None and record.occupancy != "kept":
            least, most = (
                {ALL: (1, None)}.get(row.count) or row.count
                if type(row.count) is not int
                else [row.count] * 2
            )
            require(
                least <= len(set(record.targets)) == len(record.targets) <= (most or 99), "count"
            )
    held = holds(trace, HELD[engine])
    for actor in actors:
        starts = Counter(start for start, _, _ in held[actor.id])
        # A reservation is not in the trace, and an agent may have had no rows when it came free.
        for start, end, _ in () if features else held[actor.id]:
            taken_again = starts[end] > (start == end)
            require(end > END or taken_again or (actor.id, end) in asked, "not asked when free")
        if actor.idle and simulation.world.ledger.holder(actor) is None:
            require(any(id == actor.id and t >= END - 20 for id, t in asked), "lost from the queue")
    return trace, {*faults}


@pytest.mark.parametrize("keeps", [False, True])
@pytest.mark.parametrize("effects", ["start", "end"])
@pytest.mark.parametrize("engine", HELD)
def test_random_models_keep_the_rules(engine, effects, keeps):
    records = []
    for seed in range(60 if engine == "event" else 20):
        trace, faults = check(seed, engine, effects, keeps)
        assert not faults, seed
        records += trace
    expected = {"done", "interrupted", "aborted"}
    expected |= {"failed"} if effects == "end" else set()
    expected |= {"expired", "cancelled"} if engine != "naive" else set()
    assert expected <= {record.outcome for record in records}
    assert any(record.occupancy == "kept" for record in records) == (keeps and engine != "naive")


@pytest.mark.parametrize("features", [("many",), ioda_chaos.FEATURES], ids=["many", "all"])
@pytest.mark.parametrize("engine", HELD)
def test_so_do_those_with_counts_policies_and_changing_matrices(engine, features):
    records = []
    for seed in range(60 if engine == "event" else 16):
        trace, faults = check(seed, engine, ["start", "end"][seed % 2], seed % 4 > 1, features)
        assert not faults, seed
        records += [record for record in trace if len(record.targets) > 1]
    expected = {"done", "interrupted", "aborted", *["failed"] * (engine == "event")}
    assert expected <= {record.outcome for record in records}
    assert any(record.start > record.decided for record in records) == (engine != "naive")


@needs_source
@pytest.mark.slow
def test_so_do_those_in_which_free_waiters_go_on_in_every_way(monkeypatch):
    seen, hold_again = Counter(), Waiting._hold_again

    def note_way(self, wait):
        deciding = wait.source.asked_at == self._clock.tick
        seen[wait.rule.many, wait.rule.holds, deciding] += 1
        hold_again(self, wait)

    monkeypatch.setattr(Waiting, "_hold_again", note_way)
    for seed in range(64):
        engine, effects = [*HELD][seed % 4], ["start", "end"][seed // 4 % 2]
        features = ioda_chaos.FEATURES if seed % 5 == 0 else ("many",)
        assert not check(seed, engine, effects, False, features, scarce=True)[1], seed
    assert len({way[:2] for way in seen}) == 4 and len({way[::2] for way in seen}) == 4


@needs_source
def test_the_checks_catch_reservations_that_go_to_the_youngest(monkeypatch):
    link = Waiting._add_candidate

    def link_in_front(self, wait, candidate):
        link(self, wait, candidate)
        candidate.waiters.move_to_end(wait, last=False)

    monkeypatch.setattr(Waiting, "_add_candidate", link_in_front)
    assert any("deadlock" in check(seed, "event", "end", False, ("many",))[1] for seed in range(60))


def forget_targets(patch):
    claim = Ledger.claim
    patch(Ledger, "claim", lambda self, agent, a: agent is a.source and claim(self, agent, a))


def forget_kept_holds(patch):
    keep = Ledger.keep
    patch(Ledger, "keep", lambda self, a, target: (keep(self, a, target), self.release(target))[0])


def never_release_tools(patch):
    release = Ledger.release
    patch(Ledger, "release", lambda self, a: isinstance(a.agent, chaos.Tool) or release(self, a))


def never_offer(patch):
    patch(Waiting, "serve", lambda self, agent, before: None)


def free_without_asking(patch):
    patch(Kernel, "free", lambda self, a: (self.ledger.release(a), self.activation.offer(a)))


def apply_twice(patch):
    call = Calls.act
    patch(Calls, "act", lambda self, *args: (call(self, *args), call(self, *args)))


@pytest.mark.parametrize(
    ("sabotage", "keeps", "complaint"),
    [
        (forget_targets, False, "forbidden overlap"),
        (forget_kept_holds, True, "forbidden overlap"),
        (never_release_tools, False, "deadlock"),
        (never_offer, False, "deadlock"),
        (free_without_asking, False, "not asked when free"),
        (free_without_asking, False, "lost from the queue"),
        (apply_twice, False, "not exactly one effect or abandon"),
    ],
)
@needs_source
def test_the_checks_catch_a_broken_kernel(monkeypatch, sabotage, keeps, complaint):
    sabotage(monkeypatch.setattr)
    for seed in range(30):
        with suppress(LedgerError):  # What is left of the ledger may notice first.
            if complaint in check(seed, "event", "end", keeps)[1]:
                return
    pytest.fail(f"no model showed: {complaint}")


@pytest.mark.parametrize("engine", HELD)
def test_pieces_tracing_and_sampling_never_change_a_run(engine):
    for seed in range(12):
        model = (chaos if seed < 7 else ioda_chaos).random_model(seed, grain=seed % 2)
        whole = Simulation(model, engine, seed, trace=True).run(20)
        pieces = Simulation(model, engine, seed, trace=True)
        early = [pieces.run(until) for until in (0, 0, 3.3, 4, 4, 11.5)]
        snapshot = list(early[2].trace)
        assert pieces.run(20) == whole
        assert early[2].trace == snapshot
        assert Simulation(model, engine, seed).run(20).series == whole.series
        assert Simulation(model, engine, seed, every=0.3, trace=True).run(20).trace == whole.trace
