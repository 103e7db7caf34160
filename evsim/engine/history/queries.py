"""What a modeller can ask the ledger."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from evsim.engine.history.history import Life
from evsim.engine.history.intervals import Intervals
from evsim.engine.history.records import Record, StoredRecord, Trace, record_values, stored_record
from evsim.engine.interface import AnyKernel
from evsim.engine.kernel.ledger import busy_until, off_until
from evsim.engine.kernel.state import Family, Rule
from evsim.engine.kernel.totals import CANCELLED, EXPIRED, RowTotals
from evsim.engine.matrix import no_such_row
from evsim.engine.time.ticks import show, to_time
from evsim.model.agent import Agent
from evsim.model.errors import ModelError, NeedsTrace
from evsim.model.interaction import Interaction
from evsim.model.row import Row

# A row, or every row of an interaction, given by its class or its name.
Rows = Row | type[Interaction] | str


@dataclass(frozen=True)
class Waits:
    """A row's waits so far. `mean` and `longest` cover those that started, at once or not."""

    started: int
    mean: float | None
    longest: float | None
    waiting: int
    expired: int
    cancelled: int


class LedgerQueries:
    """What `world.ledger` is.

    The present and the totals since time 0 are always known. A question about an earlier time or
    window needs `trace=True`; then an agent may also be given by its id.
    """

    def __init__(self, kernel: AnyKernel) -> None:
        self._kernel = kernel
        self._clock = kernel.clock
        self._rules = kernel.matrix.rules
        self._state_of = kernel.matrix.state_of
        self._intervals = Intervals(self._rules)
        self._trace = Trace()
        self._stamp: object = None
        # By the first rule of each question: the totals of the last answer, and that answer.
        self._waits: dict[Rule, tuple[object, Waits]] = {}

    def holder(self, agent: Agent | int, time: float | None = None) -> Record | None:
        """The record that holds the agent now, or that held it at `time`. None if it was free."""
        now = self._clock.tick
        tick = now if time is None else self._clock.tick_of(time, "The time")
        if tick > now:
            raise ModelError(f"The ledger cannot know time {time}: the time is {show(now)}.")
        if tick == now and isinstance(agent, Agent):
            if (claim := self._state_of(agent).claim) is None:
                return None
            return Record(*record_values(claim.id, stored_record(claim, now), self._rules))
        trace, lives = self._past()
        claims = self._claims(self._id(agent, lives), lives, tick, tick + 1)
        return trace[claims[0][2]] if claims else None

    def overlapping(
        self, start: float, end: float, agent: Agent | int | None = None
    ) -> list[Record]:
        """The records whose [decided, end) meets [start, end), or those that hold `agent` in it."""
        trace, lives = self._past()
        first, last = self._window(start, end, limit=self._clock.tick + 1)
        if first >= last:
            return []
        if agent is None:
            return [trace[id] for id in self._intervals.records(first, last)]
        return [trace[id] for _, _, id in self._claims(self._id(agent, lives), lives, first, last)]

    def utilisation(
        self, who: Agent | int | type[Agent], start: float = 0, end: float | None = None
    ) -> float | None:
        """The share of its time on duty for which an agent or a family was in use.

        It is in use while it takes part in a running interaction, held or not, or is kept.
        """
        now = self._clock.tick
        first, last = self._window(start, end, now)
        if (first, last) != (0, now) or not isinstance(who, (Agent, type)):
            busy, lived = self._use_in_window(who, first, last)
        elif isinstance(who, Agent):
            state = self._state_of(who)
            lived = _length(state.born, state.died, 0, now) - off_until(state, now)
            busy = busy_until(state, now)
        else:
            family = self._kernel.matrix.family(who)
            totals = self._kernel.ledger.family_totals(family)
            busy = totals.busy_of_removed
            lived = self._lived(family) - totals.off_of_removed
            for _, used, off in self._kernel.ledger.time_in_use(family, now):
                busy, lived = busy + used, lived - off
        return busy / lived if lived else None

    def waits(self, row: Rows) -> Waits:
        """A summary of the time from decision to first start."""
        rules, ledger = self._find(row), self._kernel.ledger
        started = total = longest = waiting = expired = cancelled = 0
        for rule in rules:
            totals = ledger.row_totals(rule)
            started += totals.started - totals.resumed
            total += totals.total_wait
            if totals.longest_wait > longest:
                longest = totals.longest_wait
            waiting += totals.waiting
            expired += totals.ended[EXPIRED]
            cancelled += totals.ended[CANCELLED]
        # Speed: a frozen class is slow to make, and most samples find nothing new.
        stamp: object = started, total, longest, waiting, expired, cancelled
        last = self._waits.get(rules[0])
        if last is not None and last[0] == stamp:
            return last[1]
        mean = to_time(total) / started if started else None
        most = to_time(longest) if started else None
        waits = Waits(started, mean, most, waiting, expired, cancelled)
        self._waits[rules[0]] = stamp, waits
        return waits

    def waiting_times(self, row: Rows) -> list[float]:
        """The time from decision to start of each interaction that started, in id order."""
        entries = (e for e in self._entries(row, 0, None) if e.resumes is None)
        return [to_time(e.start - e.decided) for e in entries if e.start is not None]

    def blocked(self, row: Rows) -> int:
        """How many tuples were dropped only because their target was busy."""
        return sum(totals.dropped for totals in self._totals(row))

    def mean_waiting(self, row: Rows, start: float = 0, end: float | None = None) -> float | None:
        """The time-weighted mean length of the queue."""
        now = self._clock.tick
        first, last = self._window(start, end, now)
        if (first, last) == (0, now):
            area = sum(t.waiting_area + t.waiting * now for t in self._totals(row))
        else:
            area = sum(
                _length(e.decided, e.end if e.start is None else e.start, first, last)
                for e in self._entries(row, first, last)
            )
        return area / (last - first) if last > first else None

    def mean_running(self, row: Rows, start: float = 0, end: float | None = None) -> float | None:
        """The time-weighted mean number of these interactions under way."""
        now = self._clock.tick
        first, last = self._window(start, end, now)
        if (first, last) == (0, now):
            area = sum(t.running_area + t.running * now for t in self._totals(row))
        else:
            entries = self._entries(row, first, last)
            area = sum(_length(e.start, e.end, first, last) for e in entries if e.start is not None)
        return area / (last - first) if last > first else None

    def mean_count(
        self, family: type[Agent], start: float = 0, end: float | None = None
    ) -> float | None:
        """The time-weighted mean size of a family."""
        now, found = self._clock.tick, self._kernel.matrix.family(family)
        first, last = self._window(start, end, now)
        if (first, last) == (0, now):
            area = self._lived(found)
        else:
            area = sum(_length(*span, first, last) for _, span in self._memberships(found.cls))
        return area / (last - first) if last > first else None

    def _totals(self, row: Rows) -> list[RowTotals]:
        return [*map(self._kernel.ledger.row_totals, self._find(row))]

    def _lived(self, family: Family) -> int:
        area = self._kernel.ledger.family_totals(family).living_area
        return area + self._kernel.population.count(family) * self._clock.tick

    def _use_in_window(self, who: Any, first: int, last: int) -> tuple[int, int]:
        trace, lives = self._past()
        if isinstance(who, type):
            spans = [*self._memberships(self._kernel.matrix.family(who).cls)]
        else:
            life = lives[agent := self._id(who, lives)]
            spans = [(agent, (life.born, life.died))]
        busy = lived = 0
        for agent, (joined, left) in spans:
            window = max(first, joined), last if left is None else min(last, left)
            counted = self._kernel.settings.shared_is_use
            used, off = self._intervals.shares(agent, *window) if counted else [], []
            for since, until, id in self._claims(agent, lives, *window):
                entry = trace.entry(id)
                if self._rules[entry.rule].off_duty:
                    off.append((since, until))
                elif entry.start is not None:
                    used.append((max(since, entry.start), until))
            busy += (in_use := _covered(used, *window))
            lived += _length(joined, left, first, last) - _covered(used + off, *window) + in_use
        return busy, lived

    def _memberships(self, family: type[Agent]) -> Iterable[tuple[int, tuple[int, int | None]]]:
        """Each agent that has been in the family, with each span for which it was."""
        _, lives = self._past()
        assert self._kernel.ledger.history is not None
        roles = self._kernel.ledger.history.roles
        for id, life in enumerate(lives):
            changes = [(life.born, life.family), *roles.get(id, ())]
            ends = [*(tick for tick, _ in changes[1:]), life.died]
            for (since, cls), until in zip(changes, ends, strict=True):
                if issubclass(cls, family):
                    yield id, (since, until)

    def _claims(
        self, agent: int, lives: Sequence[Life], first: int, last: int
    ) -> list[tuple[int, int, int]]:
        died = lives[agent].died
        if died is not None:
            last = min(last, died)
        claims = self._intervals.claims(agent, first, last) if first < last else []
        return [(since, min(until, last), id) for since, until, id in claims]

    def _entries(self, row: Rows, first: int, last: int | None) -> Iterable[StoredRecord]:
        wanted = {rule.index for rule in self._find(row)}
        trace, _ = self._past()
        ids = range(len(trace)) if last is None else self._intervals.records(first, last)
        return (e for e in map(trace.entry, ids) if e.rule in wanted and not e.kept)

    def _past(self) -> tuple[Trace, Sequence[Life]]:
        history = self._kernel.ledger.history
        if history is None:
            raise NeedsTrace(
                "The ledger has forgotten the past. To ask about earlier times, or by agent id, "
                "run with Simulation(..., trace=True)."
            )
        # Speed: a snapshot costs a pass over the open records, so it serves until one changes.
        totals = [(t.started, t.open) for t in map(self._kernel.ledger.row_totals, self._rules)]
        current = self._kernel.calls.current
        stamp = (
            history.size(),
            totals,
            current and (current.id, current.applied, current.outcome),
        )
        if stamp != self._stamp:
            self._stamp, self._trace = stamp, history.trace(self._clock.tick)
            self._intervals.catch_up(self._trace, history.lives)
        return self._trace, history.lives

    def _window(self, start: Any, end: Any, limit: int) -> tuple[int, int]:
        if end is None and type(start) is int and not start:  # Speed: the whole run is usual.
            return 0, limit
        first = self._clock.tick_of(start, "start")
        last = max(first, limit) if end is None else self._clock.tick_of(end, "end")
        if last < first:
            raise ModelError(f"The window ends at {end}, before its start at {start}.")
        return min(first, limit), min(last, limit)

    def _id(self, agent: Any, lives: Sequence[Life]) -> int:
        if not isinstance(agent, Integral):
            return int(self._state_of(agent).id)
        if not 0 <= int(agent) < len(lives):
            raise ModelError(f"No agent has had the id {agent}.")
        return int(agent)

    def _find(self, row: Rows) -> list[Rule]:
        if not (found := self._kernel.matrix.named(row)):
            raise no_such_row(row, [rule.name for rule in self._rules])
        return found


def _covered(spans: Iterable[tuple[int, int]], first: int, last: int) -> int:
    """How much of [first, last) lies in at least one of the spans."""
    total = 0
    for start, end in sorted(spans):
        total += _length(start, end, first, last)
        first = max(first, end)
    return total


def _length(start: int, end: int | None, first: int, last: int) -> int:
    """How much of [start, end) lies in [first, last). An end of None is still to come."""
    return max((last if end is None else min(end, last)) - max(start, first), 0)
