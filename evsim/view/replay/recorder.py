"""Recording a plain run, whose kernel tells of each event, as the chunks of FORMAT.md."""

from collections import defaultdict
from itertools import count
from typing import Any

from evsim.engine.history.records import Record, record_values, stored_record
from evsim.engine.kernel.activation import END, RATE
from evsim.engine.kernel.queue import rank_of
from evsim.engine.kernel.state import AgentState, OpenRecord, Rule
from evsim.engine.kernel.totals import OPEN
from evsim.engine.layers import Observer
from evsim.engine.processes.linear import crossing
from evsim.engine.processes.timers import Timer
from evsim.engine.processes.updates import updates
from evsim.engine.tracing.explanation import ACTIONS, CHOSEN, REASONS, Explanation
from evsim.engine.tracing.tracer import DecisionTracer
from evsim.model.agent import Agent
from evsim.simulation import Simulation
from evsim.study.explain.explanation import kernel_of
from evsim.view.replay.candidates import MOST_NAMED, Candidates
from evsim.view.replay.catalog import Catalog
from evsim.view.replay.recording import Recording
from evsim.view.replay.records import overlaps, page_record
from evsim.view.replay.shown import Region, ShownAgents

_MOST_ALIKE = 12  # Candidates of one row with one reason, but for the chosen.
_TABLES = ("records", "decisions", "candidates", "queue")


class Recorder(Recording, Observer):
    def __init__(self, simulation: Simulation, horizon: float) -> None:
        super().__init__(simulation, horizon)
        self._kernel = kernel = kernel_of(simulation)
        self._bodies = None
        if kernel.population.motion is not None:
            from evsim.view.replay.bodies import Bodies

            self._bodies = Bodies(simulation.world, horizon, self._digits, self.time)
        self.catalog = Catalog(kernel, self._bodies)
        self.shown = ShownAgents(kernel, self.catalog, self.time, self._bodies)
        self._tables: dict[str, list[Any]] = defaultdict(list)
        self._open: dict[OpenRecord, int | None] = {}  # With the end of their patience.
        self._sent: dict[OpenRecord, Record] = {}  # Those of them that the page has as they are.
        self._reserved: dict[OpenRecord, list[list[Any]]] = {}
        self._candidates = Candidates(self.shown.mention)
        self._closed: list[Record] = []
        self._keys = count()
        self._pending: dict[AgentState | Timer, list[Any]] = {}  # Their rows in the queue.
        self._timed: dict[int, list[AgentState]] = defaultdict(list)  # Given to timers, by tick.
        kernel.observers.append(self)
        self._tracer = DecisionTracer(kernel, self.shown.agents.__contains__, self._decided)
        self._set_before = kernel.activation.pending()

    @property
    def watched(self) -> int:
        return len(self.shown.agents)

    @property
    def full(self) -> bool:
        return len(self._closed) + len(self._tables["decisions"]) >= self.limit or self.full_of_keys

    @property
    def full_of_keys(self) -> bool:
        return self._bodies is not None and self._bodies.tracks.size >= self.key_limit

    def watch(self, region: Region | None) -> None:
        self.region = self.shown.region = region
        for agent in self._kernel.matrix.family(Agent).members:
            self.moved(agent)
        for tick, phase, _, event in self._set_before:
            if END < phase < RATE:
                self.process_scheduled(event, tick)
        self._set_before = []

    def advance(self, until: int) -> bool:
        simulation = self.simulation
        with simulation._evsim.pausing_on_ctrl_c():
            while True:
                goal = min(self._next_sample, until)
                if self._bodies and self.shown.region:  # No event marks a body's crossing its edge.
                    goal = min(goal, self._bodies.next_refresh())
                simulation._evsim.advance(goal)
                if self.full:
                    return False
                if self._clock.tick >= self._next_sample:
                    self.sample()
                    self.shown.all_changed()
                    if self._bodies:
                        self._bodies.sample_fields()
                elif self._clock.tick >= until or self._clock.tick < goal:
                    return True

    def take(self) -> dict[str, Any]:
        self.leaving_instant()
        for record in self._open:
            if record not in self._sent:
                self._sent[record] = self._write(record)
        chunk = self._close_chunk(
            {name: self._tables[name] for name in _TABLES}
            | self.shown.take()
            | overlaps([*self._closed, *map(self._sent.__getitem__, self._open)], self._round)
        )
        self._tables, self._closed = defaultdict(list), []
        self._pending = {each: row for each, row in self._pending.items() if row[-1] > chunk["to"]}
        return chunk

    # What the kernel tells an observer.

    def leaving_instant(self) -> None:
        for agent in self._timed.pop(self._clock.tick, ()):
            self.shown.changed(agent)
        if self._bodies and self.shown.region:
            for agent in self._bodies.crossing(self.shown.region):
                self.moved(agent)
        self._tables["candidates"] += self._candidates.new_rows(self.time(self._clock.tick))
        try:
            self.shown.note_changes()
        except Exception as error:  # In a look. It must not unwind the kernel.
            self._kernel.errors.fail(error)

    def born(self, agent: AgentState) -> None:
        self.moved(agent)

    def moved(self, agent: AgentState) -> None:
        if self.shown.moved(agent, self._kernel.calls.current):
            for record in (
                agent.claim or agent.free_wait,
                *(agent.shared_in or ()),
                *(agent.keeping or ()),
            ):
                # One that is ending holds it still, but has been told of already.
                if record is not None and record.outcome is OPEN:
                    self.record_changed(record)
            self.rested(agent)

    def removed(self, agent: AgentState) -> None:
        self.shown.leave(agent, removed=True)

    def rested(self, agent: AgentState) -> None:
        event: Any = agent.next_decision
        if event and (tick := event[0]) > self._clock.tick and agent in self.shown.agents:
            self._pending[agent] = self._queue(agent.id, None, tick, tick)

    def decision_cancelled(self, agent: AgentState) -> None:
        self._cancel(agent)

    def timer_cancelled(self, timer: Timer) -> None:
        self._cancel(timer)

    def record_changed(self, record: OpenRecord) -> None:
        seen = self.shown.agents
        self._sent.pop(record, None)
        if record not in self._open:
            involved = (record.source, *record.targets, *(record.reserved or ()))
            if seen.keys().isdisjoint(involved):
                return
            self._open[record] = None
        if record.start is None and record.due is not None:
            self._open[record] = record.due
        for agent in (record.source, *record.targets):
            self.shown.takes_part(agent)
        self._candidates.record_changed(record)
        if record.reserved or record in self._reserved:
            self._note_reservations(record)
        if record.outcome is not OPEN:
            self._closed.append(self._write(record))
            self._reserved.pop(record, None)
            del self._open[record]

    def rule_reassigned(self, rule: Rule) -> None:
        self.catalog.note_row(rule)

    def process_scheduled(self, event: Any, tick: int) -> None:
        is_timer, fired = isinstance(event, Timer), self._clock.round(tick)
        if is_timer and self._bodies and self._bodies.is_refresh(event.function):
            return
        given = (*event.arguments, getattr(event.function, "__self__", None)) if is_timer else ()
        agents = [each._evsim for each in given if isinstance(each, Agent)]
        shown = [agent for agent in agents if agent in self.shown.agents]
        if shown:
            self._timed[fired] += shown
        if fired <= self._clock.tick or (agents and not shown and self.shown.region):
            return
        name = self._timer_name(event) if is_timer else f"SimPy {type(event).__name__}"
        row = self._queue(shown[0].id if shown else None, name, tick, fired)
        if is_timer:
            self._pending[event] = row

    # The tables.

    def _decided(self, told: Explanation) -> None:
        candidates, alike = [], defaultdict[tuple[int, str], int](int)
        for index, c in zip(self._tracer.rules, told.candidates, strict=True):
            alike[index, c.fate] += 1
            if alike[index, c.fate] <= _most_named(c.fate):
                candidates.append([index, c.target, REASONS.index(c.fate), c.detail])
        for (index, reason), number in alike.items():
            if (more := number - _most_named(reason)) > 0:
                candidates.append([index, None, REASONS.index(reason), "", more])
        for agent in self._tracer.reached:
            self.shown.mention(agent)
        action, now = ACTIONS.index(told.action), self.time(self._clock.tick)
        self._tables["decisions"].append([told.agent, now, action, told.record, candidates])
        if self.full:
            self._kernel.errors.paused = True

    def _note_reservations(self, wait: OpenRecord) -> None:
        rows, now = self._reserved.setdefault(wait, []), self.time(self._clock.tick)
        held = {agent.id: agent for agent in (wait.outcome is OPEN and wait.reserved) or ()}
        for row in rows:
            if row[2] is None and held.pop(row[0], None) is None:
                row[2] = now
        for id, agent in held.items():
            self.shown.mention(agent)
            rows.append([id, now, None])

    def _queue(self, agent: int | None, name: str | None, due: int, gone: int) -> list[Any]:
        row = [next(self._keys), agent, name, *map(self.time, (self._clock.tick, due, gone))]
        self._tables["queue"].append(row)
        return row

    def _cancel(self, subject: AgentState | Timer) -> None:
        row = self._pending.pop(subject, None)
        if row and (now := self.time(self._clock.tick)) < row[-1]:
            row[-1] = now
            if row[3] <= self.time(self._from):  # It may have gone out in an earlier chunk.
                self._tables["queue"].append(row)

    def _write(self, record: OpenRecord) -> Record:
        stored = stored_record(record, self._clock.tick)
        public = Record(*record_values(record.id, stored, self._kernel.matrix.rules))
        row = page_record(
            public,
            record.rule.index,
            due=None if stored.start is None else self.time(record.due),
            patience=self.time(self._open[record]),
            newborns=[agent.id for agent in record.newborns or ()],
            reserved=[[*each] for each in self._reserved.get(record, ()) if each[1] != each[2]],
            urgency=record.urgency,
            place=record.rank - rank_of(record.urgency, 0),
            rounded=self._round,
        )
        self._tables["records"].append(row)
        return public

    def _timer_name(self, timer: Timer) -> str:
        if timer.function is crossing:
            return f"{timer.arguments[-1]} reaches a level"
        if self._bodies and self._bodies.is_own_change(timer.function):
            return "its next change"
        return "updates" if timer.function is updates else repr(timer).removeprefix("the ")


def _most_named(fate: str) -> int:
    return MOST_NAMED if fate == CHOSEN else _MOST_ALIKE
