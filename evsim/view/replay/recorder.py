"""Recording a run as the chunks that FORMAT.md describes."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from itertools import count
from math import floor, inf, log10
from typing import Any

from evsim.auditing.overlaps import audit
from evsim.engine.history.records import Record, record_values, stored_record
from evsim.engine.kernel.activation import DECISION, END, OFFER
from evsim.engine.kernel.state import AgentState, OpenRecord, Rule
from evsim.engine.kernel.totals import OPEN
from evsim.engine.output.sampling import sample
from evsim.engine.processes.linear import crossing
from evsim.engine.processes.timers import Timer
from evsim.engine.processes.updates import updates
from evsim.engine.time.ticks import to_time
from evsim.engine.tracing.explanation import ACTIONS, REASONS, Explanation
from evsim.engine.tracing.tracer import DecisionTracer
from evsim.model.agent import Agent
from evsim.simulation import Simulation
from evsim.view.replay.cast import Cast, plain
from evsim.view.replay.stage import Region, Stage
from evsim.view.replay.tap import tap

MOST_OVERLAPS = 50_000  # Marked in one chunk.
_MOST_ALIKE = 12  # Candidates of one row with one fate.


class Recorder:
    """Drives a simulation from where it stands, and notes what happens in a region."""

    def __init__(self, simulation: Simulation, horizon: float) -> None:
        self._simulation = simulation
        self._kernel = kernel = simulation._evsim.kernel
        self._clock = kernel.clock
        self._digits = max(6 - floor(log10(horizon or 1)), 3) + 2
        self._from = self._clock.tick
        self._next_sample = self._from + -self._from % simulation._evsim.settings.every
        self._bodies = None
        if kernel.population.motion is not None:
            from evsim.view.replay.bodies import Bodies

            self._bodies = Bodies(simulation.world, horizon, self._digits, self.time)
        self._cast = Cast(kernel.definition, simulation.world, self._bodies)
        self.stage = Stage(simulation.world, self._cast, self.time, self._bodies)
        self.measures = [*simulation._evsim.measures]
        self.limit: float = inf  # Of records and decisions in a chunk.
        self.key_limit: float = inf
        self.on_sample: Callable[[dict[str, Any]], None] | None = None
        self._tables: dict[str, list[Any]] = defaultdict(list)
        self._series: list[dict[str, Any]] = []
        self._open: dict[OpenRecord, int | None] = {}  # With the end of their patience.
        self._sent: dict[OpenRecord, Record] = {}  # Those of them that the page has as they are.
        self._reserved: dict[OpenRecord, list[list[Any]]] = {}
        self._closed: list[Record] = []
        self._keys = count()
        self._turns: dict[AgentState, list[Any]] = {}  # Their rows in the queue.
        self._timed: dict[int, list[AgentState]] = defaultdict(list)  # Given to timers, by tick.
        tap(kernel, self)
        self._witness = DecisionTracer(kernel, self.stage.seen.__contains__, self._decided)
        self._set_before = kernel.activation.pending()

    @property
    def tick(self) -> int:
        return self._clock.tick

    @property
    def full(self) -> bool:
        return len(self._closed) + len(self._tables["decisions"]) >= self.limit or self.full_of_keys

    @property
    def full_of_keys(self) -> bool:
        return self._bodies is not None and self._bodies.tracks.size >= self.key_limit

    def time(self, tick: int | None) -> float | None:
        if tick is None:
            return None
        time = round(to_time(tick), self._digits)
        return int(time) if time.is_integer() else time

    def watch(self, region: Region | None) -> None:
        """From now on, follow the agents in this region, or all of them."""
        self.stage.region = region
        for agent in self._kernel.matrix.family(Agent).members:
            self.moved(agent)
        for tick, phase, _, event in self._set_before:
            if END < phase < OFFER:
                self.posted(event, tick)
        self._set_before = []

    def advance(self, until: int) -> bool:
        """Run to the tick `until`. False if the chunk became full first."""
        simulation = self._simulation
        measures = {name: simulation._evsim.measures[name] for name in self.measures}
        with simulation._evsim.pausing_on_ctrl_c():
            while True:
                goal = min(self._next_sample, until)
                if self._bodies and self.stage.region:  # No event marks a body's crossing its edge.
                    goal = min(goal, self._bodies.next_refresh())
                simulation._evsim.advance(goal)
                if self.full:
                    return False
                if self._clock.tick >= self._next_sample:
                    self._series.append(sample(simulation.world, measures))
                    if self.on_sample:
                        self.on_sample(self._series[-1])
                    self._next_sample += simulation._evsim.settings.every
                    self.stage.all_changed()
                    if self._bodies:
                        self._bodies.sample_fields()
                elif self._clock.tick >= until or self._clock.tick < goal:
                    return True

    def take(self) -> dict[str, Any]:
        """The chunk since the last."""
        self.leaving_instant()
        for activity in self._open:
            if activity not in self._sent:
                self._write(activity)
                self._sent[activity] = self._record(activity)
        overlaps = audit(
            [*self._closed, *map(self._sent.__getitem__, self._open)], limit=MOST_OVERLAPS
        )
        chunk = {
            "from": self.time(self._from),
            "to": self.time(self._clock.tick),
            "region": self.stage.region,
            **{name: self._tables[name] for name in ("records", "decisions", "queue")},
            **self.stage.take(),
            **self._cast.take(self.time),
            "overlaps": [
                [o.agent, self._round(o.start), self._round(o.end), o.first.id, o.second.id]
                for o in overlaps.overlaps
            ],
            "unmarked": overlaps.unlisted,
            "series": {
                name: [plain(row[name]) if name != "time" else row[name] for row in self._series]
                for name in (self._series[0] if self._series else ["time"])
            },
        }
        self._from, self._tables = self._clock.tick, defaultdict(list)
        self._closed, self._series = [], []
        return chunk

    # What the tap tells.

    def leaving_instant(self) -> None:
        for agent in self._timed.pop(self._clock.tick, ()):
            self.stage.changed(agent)
        if self._bodies and self.stage.region:
            for agent in self._bodies.crossers(self.stage.region):
                self.moved(agent)
        try:
            self.stage.settle()
        except Exception as error:  # In a look. It must not unwind the kernel.
            self._kernel.fail(error)

    def born(self, agent: AgentState) -> None:
        self.moved(agent)

    def moved(self, agent: AgentState) -> None:
        if self.stage.moved(agent, self._kernel.current):
            for activity in (agent.claim, *(agent.shared_in or ()), *(agent.keeping or ())):
                # One that is ending holds it still, but has been told of already.
                if activity is not None and activity.outcome is OPEN:
                    self.progressed(activity)
            self.rested(agent)

    def removed(self, agent: AgentState) -> None:
        self.stage.leave(agent, removed=True)

    def rested(self, agent: AgentState) -> None:
        turn: Any = agent.turn
        if turn and turn[1] == DECISION and turn[0] > self._clock.tick and agent in self.stage.seen:
            self._turns[agent] = self._queue(agent.id, None, turn[0], turn[0])

    def withdrawn(self, agent: AgentState) -> None:
        if agent in self._turns:
            self._cancel(self._turns.pop(agent))

    def progressed(self, activity: OpenRecord) -> None:
        """It has begun to wait, started or ended."""
        seen = self.stage.seen
        self._sent.pop(activity, None)
        if activity not in self._open:
            if activity.source not in seen and seen.keys().isdisjoint(activity.targets):
                return
            self._open[activity] = activity.due if activity.start is None else None
        for agent in (activity.source, *activity.targets):
            self.stage.involve(agent)
        if activity.reserved or activity in self._reserved:
            self._note_reservations(activity)
        if activity.outcome is not OPEN:
            self._write(activity)
            self._reserved.pop(activity, None)
            self._closed.append(self._record(activity))
            del self._open[activity]

    def reassigned(self, rule: Rule) -> None:
        self._cast.note_row(rule)

    def posted(self, event: Any, tick: int) -> None:
        is_timer, fired = isinstance(event, Timer), self._clock.round(tick)
        if is_timer and self._bodies and self._bodies.is_refresh(event._function):
            return
        given = (*event._arguments, getattr(event._function, "__self__", None)) if is_timer else ()
        agents = [each._evsim for each in given if isinstance(each, Agent)]
        shown = [agent for agent in agents if agent in self.stage.seen]
        if shown:
            self._timed[fired] += shown
        if fired <= self._clock.tick or (agents and not shown and self.stage.region):
            return
        name = _timer_name(event) if is_timer else f"SimPy {type(event).__name__}"
        row = self._queue(shown[0].id if shown else None, name, tick, fired)
        if is_timer:
            event._on_cancel = partial(self._cancel_timer, row)

    # The tables.

    def _decided(self, told: Explanation) -> None:
        candidates, alike = [], defaultdict[tuple[int, str], int](int)
        for index, c in zip(self._witness.rules, told.candidates, strict=True):
            alike[index, c.fate] += 1
            if alike[index, c.fate] <= _MOST_ALIKE:
                candidates.append([index, c.target, REASONS.index(c.fate), c.detail])
        for (index, fate), number in alike.items():
            if number > _MOST_ALIKE:
                more = f"and {number - _MOST_ALIKE:,} more"
                candidates.append([index, None, REASONS.index(fate), more])
        for agent in self._witness.reached:
            self.stage.mention(agent)
        action, now = ACTIONS.index(told.action), self.time(self._clock.tick)
        self._tables["decisions"].append([told.agent, now, action, told.record, candidates])
        if self.full:
            self._kernel.paused = True

    def _note_reservations(self, wait: OpenRecord) -> None:
        rows, now = self._reserved.setdefault(wait, []), self.time(self._clock.tick)
        held = {agent.id: agent for agent in (wait.outcome is OPEN and wait.reserved) or ()}
        for row in rows:
            if row[2] is None and held.pop(row[0], None) is None:
                row[2] = now
        for id, agent in held.items():
            self.stage.mention(agent)
            rows.append([id, now, None])

    def _queue(self, agent: int | None, name: str | None, due: int, gone: int) -> list[Any]:
        row = [next(self._keys), agent, name, *map(self.time, (self._clock.tick, due, gone))]
        self._tables["queue"].append(row)
        return row

    def _cancel_timer(self, row: list[Any]) -> None:
        self._cancel(row)
        self._kernel.activation.note_dead()

    def _cancel(self, row: list[Any]) -> None:
        if (now := self.time(self._clock.tick)) < row[-1]:
            row[-1] = now
            if row[3] <= self.time(self._from):  # It may have gone out in an earlier chunk.
                self._tables["queue"].append(row)

    def _write(self, activity: OpenRecord) -> None:
        e = stored_record(activity, self._clock.tick)
        due = None if e.start is None else activity.due
        times = map(self.time, (e.decided, e.start, due, e.end))
        head = [activity.id, e.rule, int(e.kept), e.source, [*e.targets]]
        patience = self.time(self._open[activity])
        reserved = [[*row] for row in self._reserved.get(activity, ()) if row[1] != row[2]]
        self._tables["records"].append(
            [*head, *times, e.outcome, patience, _ids(activity.newborns), reserved]
        )

    def _record(self, activity: OpenRecord) -> Record:
        entry = stored_record(activity, self._clock.tick)
        return Record(*record_values(activity.id, entry, self._kernel.matrix.rules))

    def _round(self, time: float | None) -> float | None:
        return None if time is None else round(time, self._digits)


def _timer_name(timer: Timer) -> str:
    if timer._function is crossing:
        return f"{timer._arguments[-1]} reaches a level"
    if hasattr(getattr(timer._function, "__self__", None), "_settled") and "timer _" in repr(timer):
        return "its next change"  # Of a door or a light.
    return "updates" if timer._function is updates else repr(timer).removeprefix("the ")


def _ids(agents: Iterable[AgentState] | None) -> list[int]:
    return [agent.id for agent in agents or ()]
