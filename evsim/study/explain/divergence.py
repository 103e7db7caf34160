"""Where two engines' traces of one seed first part, and why."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from evsim.engine.history.records import Record, StoredRecord, Trace
from evsim.engine.kernel.state import AgentState
from evsim.engine.kernel.totals import DONE
from evsim.engine.time.length import check_steps
from evsim.engine.time.ticks import TICKS, show, to_ticks, to_time
from evsim.engine.tracing.explanation import (
    CHOSEN,
    LOST,
    LOWER,
    NO_TRIGGER,
    PASSED,
    Candidate,
    Explanation,
)
from evsim.engine.tracing.holding import holder
from evsim.engine.tracing.tracer import DecisionTracer
from evsim.model.agent import Agent
from evsim.model.errors import ModelError
from evsim.model.model import Model
from evsim.model.provided import Provided
from evsim.simulation import Simulation
from evsim.study.compare.ladder import named_rungs
from evsim.study.explain.explanation import kernel_of
from evsim.study.explain.nearby import records_near, window_around
from evsim.study.explain.states import first_other_state
from evsim.study.failure import Failure, attempt

if TYPE_CHECKING:
    from matplotlib.figure import Figure

END, START, DECISION = range(3)  # What can differ in a record, in the order within an instant.
_MOST_REASONS = 5
_NOT_YET = "its turn has not yet come"  # That follows from any other reason.
_ACTS = {
    "start": "starts at once",
    "interrupt": "has to interrupt",
    "wait": "has to wait",
    "queue": "has to queue",
    "rest": "rests",
    "continue": "goes on",
}


@dataclass(frozen=True)
class Divergence:
    """The two traces are the same before `time`. Each pair has one item per engine.

    `records` are the first that differ, and `decisions` opened them; None where there is none yet.
    `nearby` are the records of the same agents, in the `window` of time around it.
    """

    engines: tuple[str, str]
    time: float
    records: tuple[Record | None, Record | None]
    decisions: tuple[Explanation | None, Explanation | None]
    why: tuple[str, ...]
    window: tuple[float, float] = (0.0, 0.0)
    nearby: tuple[tuple[Record, ...], ...] = field(default=((), ()), repr=False)

    @property
    def headline(self) -> str:
        where = next((f", in record {record.id}" for record in self.records if record), "")
        return f"{' and '.join(self.engines)} part at time {self.time:.12g}{where}."

    def plot(self) -> "Figure":
        """What the agents of those records do around that time, on each engine."""
        return Provided.divergence_figure(self)

    def save_report(self, path: str | os.PathLike[str]) -> None:
        """Write the HTML report. It replaces an earlier report, and no other file."""
        Provided.save_divergence(path, self)

    def _repr_html_(self) -> str:
        return Provided.divergence_html(self)


def first_divergence(
    model: Model,
    until: float,
    engines: str | Sequence[str] = ("naive", "event"),
    *,
    seed: int = 0,
    effects: str | None = None,
    step: float = 1.0,
) -> Divergence | None:
    """Run one seed on two engines until their traces part. None if they agree up to `until`."""
    rungs, last = named_rungs(engines, effects), to_ticks(until, "until")
    if len(set(rungs)) != 2 or len(rungs) != 2:
        named = ",".join(map(str, rungs))
        raise ModelError(
            f"Give two different engines, as in naive,event or naive,naive:fixed, not {named}."
        )

    def fresh() -> list[Simulation]:
        return [rung.simulate(model, seed, step, trace=True) for rung in rungs]

    changed = "; ".join(rungs[1].assumptions(rungs[0], step))
    what_changes = f"What changes from {rungs[0]} to {rungs[1]}: {changed}."

    def in_fields() -> Divergence | None:
        """A schedule can change what the same records do, and updates leave no record."""
        names = str(rungs[0]), str(rungs[1])
        if (differing := first_other_state(fresh(), names, step, last)) is None:
            return None
        why = f"The traces are the same, but {differing[1]}.", what_changes
        return Divergence(names, to_time(differing[0]), (None, None), (None, None), why)

    simulations, tick, found = fresh(), 0, None
    for simulation in simulations:
        check_steps(simulation._evsim.settings, last)
    while found is None:
        if tick == last:
            return None if rungs[0].schedule == rungs[1].schedule else in_fields()
        tick = min(2 * tick or TICKS, last)
        traces = [_trace_at(simulation, tick) for simulation in simulations]
        found = min(_differences(*traces), default=None)
    reached, (tick, aspect, id) = tick, found
    while aspect != DECISION and reached < last and any(t.entry(id).end is None for t in traces):
        reached = min(2 * reached, last)
        traces = [_trace_at(simulation, reached) for simulation in simulations]
    records = [trace[id] if id < len(trace) else None for trace in traces]
    entries = [trace.entry(id) if id < len(trace) else None for trace in traces]
    deciders = {entry.source for entry in entries if entry and entry.decided == tick}
    a, b = sides = [
        _Side(str(rung), simulation, id, entry, tick, deciders)
        for rung, simulation, entry in zip(rungs, fresh(), entries, strict=True)
    ]
    why = [*_other_decision(a, b, tick)] if aspect == DECISION else _other_timing(sides, records)
    why = [reason for reason in why if not reason.endswith(f"{_NOT_YET}.")] or why[:1]
    # The picture shows what the other engine does at its next steps, unless the model fails there.
    further = min(tick + 3 * to_ticks(step, "step"), last)
    if further > reached:
        later = attempt(lambda: [_trace_at(simulation, further) for simulation in simulations])
        traces, reached = (traces, reached) if isinstance(later, Failure) else (later, further)
    return Divergence(
        engines=(a.name, b.name),
        time=to_time(tick),
        records=(records[0], records[1]),
        decisions=(a.decision, b.decision),
        why=(*dict.fromkeys(why), what_changes),
        window=(window := window_around(records, to_time(tick), to_time(reached))),
        nearby=tuple(records_near(trace, records, *window) for trace in traces),
    )


def _trace_at(simulation: Simulation, tick: int) -> Trace:
    simulation._evsim.advance(tick)  # No samples: only the trace matters.
    trace = simulation.result().trace
    assert isinstance(trace, Trace)
    return trace


def _differences(a: Trace, b: Trace) -> Iterator[tuple[int, int, int]]:
    """The (tick, aspect, record) of each difference, as far as the records still pair up."""
    for id in range(max(len(a), len(b))):
        pair = [trace.entry(id) for trace in (a, b) if id < len(trace)]
        if len(pair) == 1 or _choice(pair[0]) != _choice(pair[1]):
            yield min(entry.decided for entry in pair), DECISION, id
            return
        x, y = pair
        if (x.start, x.target) != (y.start, y.target):
            yield min(t for t in (x.start, y.start) if t is not None), START, id
        if (x.end, x.outcome) != (y.end, y.outcome):
            # Only an interaction that runs its course ends ahead of the instant's decisions.
            tick, outcome = min((e.end, e.outcome) for e in pair if e.end is not None)
            if tick > x.decided:
                yield tick, END if outcome == DONE else START, id
            else:
                yield tick, DECISION + 1, id


def _choice(entry: StoredRecord) -> tuple[object, ...]:
    at_once = entry.start == entry.decided
    return entry.rule, entry.kept, entry.source, entry.decided, at_once, at_once and entry.target


class _Side:
    """One engine, run again with a decision tracer up to the record that differs."""

    def __init__(
        self,
        name: str,
        simulation: Simulation,
        id: int,
        entry: StoredRecord | None,
        tick: int,
        deciders: set[int],
    ) -> None:
        self.name, self.entry = name, entry
        self.decision: Explanation | None = None
        self.asked: dict[int, Explanation] = {}  # At `tick`, after the last common record.
        self.status: dict[int, str] = {}  # Of the deciders, just before the traces part.
        self._kernel = kernel = kernel_of(simulation)

        def look() -> None:
            living = {a.id: a for a in kernel.matrix.family(Agent).members if a.id in deciders}
            self.status = {id: _status(living.get(id), tick) for id in deciders}

        def wanted(agent: AgentState) -> bool:
            if kernel.ledger.next_id != id:
                return False
            if entry and entry.decided == kernel.clock.tick == tick and agent.id == entry.source:
                look()
            return agent.id in deciders or bool(entry and agent.id == entry.source)

        def note(told: Explanation) -> None:
            if kernel.clock.tick == tick:
                self.asked[told.agent] = told
            if told.record == id:
                self.decision = told

        DecisionTracer(kernel, wanted, note)
        simulation._evsim.advance(tick + 1)
        if not self.status:
            look()
        simulation._evsim.advance(max(tick, entry.decided if entry else 0) + 1)
        self.queued = {str(rule.row) for rule in kernel.matrix.rules if rule.queue is not None}

    def undecided(self) -> str:
        """What opened its record, where no decision did."""
        entry = self.entry
        assert entry is not None
        rule = self._kernel.matrix.rules[entry.rule]
        if entry.kept:
            return "a target is kept"
        if rule.off_duty:
            return f"agent {entry.source} goes off duty"
        if entry.resumes is not None:
            return f"agent {entry.source} loses a target and rejoins the queue for {rule.name}"
        return f"agent {entry.source} takes a place in {rule.name} with nobody to wait for"


def _status(agent: AgentState | None, tick: int) -> str:
    if agent is None:
        return "it is not in the world"
    if agent.claim is not None:
        return f"it is not asked, as it is {holder(agent)}"
    if not isinstance(agent.next_decision, tuple):
        return "it is asleep"
    due = agent.next_decision[0]
    return _NOT_YET if due == tick else f"it is next asked at {show(due)}"


def _other_decision(a: _Side, b: _Side, tick: int) -> Iterator[str]:
    seen = set()
    for side, other in ((a, b), (b, a)):
        if side.entry is None or side.entry.decided != tick or side.entry.source in seen:
            continue
        seen.add(agent := side.entry.source)
        if (told := side.decision) is None:
            yield f"On {side.name} {side.undecided()} at this point, but not on {other.name}."
        elif told.rate is not None:
            yield (
                f"{told.interaction} comes up for {told.name} at {show(tick)} on {side.name}, and "
                f"not at that point on {other.name}."
            )
        elif agent in other.asked and other.asked[agent].rate is None:
            x, y = a.asked[agent], b.asked[agent]
            same = (
                "draws another of the same tuples"
                if x.action == y.action
                else f"{_ACTS[x.action]} on {a.name}, but {_ACTS[y.action]} on {b.name}"
            )
            yield from _other_candidates([a, b], x, y) or [f"{told.name} {same}."]
        elif other.entry and other.entry.source == agent:
            yield (
                f"{told.name} decides at {show(tick)} on {side.name}, but only at "
                f"{show(other.entry.decided)} on {other.name}. At first, {other.status[agent]}."
            )
        else:
            yield f"{told.name} decides on {side.name}. On {other.name} {other.status[agent]}."


def _other_candidates(sides: list[_Side], x: Explanation, y: Explanation) -> list[str]:
    def reason(row: str, target: str, c: Candidate | None) -> str:
        if row in queued and not target and (c is None or c.fate != NO_TRIGGER):
            return "possible"
        if c is None:
            return "out of reach"
        free = c.fate == PASSED and c.row in queued
        word = "possible" if c.fate in (CHOSEN, LOST) or free else c.fate
        word = f"ruled out by its {word.split()[0]}" if word.endswith("false") else word
        return f"{word} ({c.detail})" if c.detail and word != "possible" else word

    names, queued = [side.name for side in sides], sides[0].queued
    candidates = [{(c.row, c.name): c for c in told.candidates} for told in (x, y)]
    skipped = {c.row for told in (x, y) for c in told.candidates if c.fate == LOWER}
    differing = [
        (row, target, *words)
        for row, target in candidates[0] | candidates[1]
        if row not in skipped and (target or "->" not in row or row in queued)
        for pair in [[side.get((row, target)) for side in candidates]]
        # A decision names only a few of a QUEUE row's targets, so a missing one says nothing.
        if all(pair) or not (target and row in queued)
        for words in [[reason(row, target, c) for c in pair]]
        if words[0].partition(" (")[0] != words[1].partition(" (")[0]
    ]
    return [
        f"For {x.name}, {f'{target} in ' if target else ''}the row {row} is {first} on {names[0]}, "
        f"but {second} on {names[1]}."
        for row, target, first, second in differing[:_MOST_REASONS]
    ]


def _other_timing(sides: list[_Side], records: list[Record | None]) -> list[str]:
    def timing(record: Record | None) -> str:
        assert record is not None
        on = f" on agent {', '.join(map(str, record.targets))}" if record.targets else ""
        start = "has not started" if record.start is None else f"starts{on} at {record.start:.12g}"
        if record.end is None:
            return f"{start} and is still open"
        return f"{start} and ends at {record.end:.12g}, {record.outcome}"

    first, told, twin = records[0], sides[0].decision, sides[1].decision
    assert first is not None
    who = told.name if told else f"Agent {first.source}"
    return [
        f"{who} decides on {first.interaction} at {first.decided:.12g} on both engines. "
        + " ".join(f"On {s.name} it {timing(r)}." for s, r in zip(sides, records, strict=True)),
        *(_other_candidates(sides, told, twin) if told and twin else ()),
    ]
