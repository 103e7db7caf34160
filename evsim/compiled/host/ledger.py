"""The compiled ledger: its totals, its waiters and its history."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from evsim.compiled import layout
from evsim.compiled.host.memory import area_at, c_struct, emptied, set_area, view, words_at
from evsim.compiled.host.runtime import Runtime
from evsim.compiled.host.tallies import put_queues, take_observed, take_values
from evsim.compiled.host.views import RecordView, ring
from evsim.compiled.host.watchers import Watchers
from evsim.compiled.layout import OUTCOMES, unless_unset
from evsim.engine.history.history import Life
from evsim.engine.history.records import StoredRecord, Trace
from evsim.engine.kernel.state import Family, Rule
from evsim.engine.kernel.tallies import Tallies
from evsim.engine.kernel.totals import FamilyTotals, RowTotals
from evsim.engine.layers import Watcher

PAGE_OUT_AFTER = 200_000  # Rows written or read.
MOST_UNTAKEN = 2**17  # Records, and words of lifetimes, that may wait for `take_tallies`.
_BATCH = 4096
# The totals, which have the same names in both kernels.
_COUNTS = (
    "opened",
    "started",
    "longest_wait",
    "dropped",
    "starved",
    "served",
    "resumed",
    "overlooked",
)
_AREAS = ("running_area", "waiting_area", "total_wait")
_ENDS = OUTCOMES[1:]
_FAMILY_AREAS = ("living_area", "busy_of_removed", "off_of_removed")


class TableView(Sequence[Any]):
    """One of the trace's tables. It may move as it grows, so each look starts from its header."""

    def __init__(self, runtime: Runtime, table: int, struct: type, read: Callable[[Any], Any]):
        self._runtime = runtime  # It owns the memory.
        self._table = view(layout.Vector, table)
        self._struct, self._bytes, self._read = struct, layout.sizeof(struct), read
        self._reads = 0

    def __len__(self) -> int:
        return int(self._table.size)

    def __getitem__(self, index: Any) -> Any:
        self._reads += 1
        if self._reads % PAGE_OUT_AFTER == 0:
            self._runtime.memory.page_out()
        return self._read(
            view(self._struct, self._table.data + self._bytes * range(len(self))[index])
        )

    def raw(self) -> Iterator[tuple[Any, ...]]:
        """Each row's fields, as they are stored."""
        for first in range(0, len(self), _BATCH):
            yield from self._array()[first : first + _BATCH].tolist()
            if first % PAGE_OUT_AFTER < _BATCH:
                self._runtime.memory.page_out()

    def column(self, name: str) -> Any:
        """A field of every row. The array is valid until compiled code next runs."""
        return self._array()[name] if len(self) else np.empty(0, np.int64)

    def _array(self) -> Any:
        return np.frombuffer(
            (c_struct(self._struct) * len(self)).from_address(self._table.data),
            np.dtype(c_struct(self._struct)),
        )


class HistoryView:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.entries = TableView(runtime, runtime.k.entries, layout.StoredRecord, self._stored)
        self.lives = TableView(runtime, runtime.k.lives, layout.Life, self._life)
        self._target_ids = view(layout.Vector, runtime.k.target_ids)
        self._roles: dict[int, Any] = {}
        self._open = np.empty(0, np.int64)
        self._seen = self._paged_out = 0

    @property
    def roles(self) -> dict[int, Any]:
        runtime = self._runtime
        for id, tick, family in emptied(runtime.k.roles).reshape(-1, 3).tolist():
            self._roles.setdefault(id, []).append((tick, runtime.families[family].cls))
        return self._roles

    @roles.setter
    def roles(self, saved: dict[int, Any]) -> None:
        self._roles = saved

    def owns(self, address: int) -> bool:
        tables = self.entries._table, self.lives._table, self._target_ids
        return address != 0 and address in [table.data for table in tables]

    def trim(self) -> None:
        """Let the older records leave memory."""
        if len(self.entries) > self._paged_out + PAGE_OUT_AFTER:
            self._paged_out = len(self.entries)
            self._find_open()
            self._runtime.memory.page_out()

    def size(self) -> tuple[int, int, int]:
        return len(self.entries), self._runtime.k.holds, len(self.lives)

    def trace(self, now: int) -> Trace:
        self._find_open()
        still_open = {id: self.entries[id] for id in self._open.tolist()}
        return Trace(self._runtime.matrix.rules, self.entries, still_open)

    def _find_open(self) -> None:
        outcomes = self.entries.column("outcome")
        new = self._seen + np.flatnonzero(outcomes[self._seen :] == layout.OPEN)
        self._open = np.concatenate([self._open[outcomes[self._open] == layout.OPEN], new])
        self._seen = len(outcomes)

    def _life(self, raw: Any) -> Life:
        family = self._runtime.families[raw.family].cls
        return Life(family, raw.born, unless_unset(raw.died), unless_unset(raw.parent))

    def _stored(self, raw: Any) -> StoredRecord:
        start, end = unless_unset(raw.start), unless_unset(raw.end)
        target, outcome = self.target(raw.target), OUTCOMES[raw.outcome]
        return StoredRecord(
            raw.rule,
            raw.kept,
            raw.source,
            target,
            raw.decided,
            start,
            end,
            outcome,
            raw.applied,
            unless_unset(raw.resumes),
        )

    def target(self, code: int) -> int | tuple[int, ...] | None:
        if code > layout.FIRST_TARGETS:
            return unless_unset(code)
        place = self._target_ids.data + 8 * (layout.FIRST_TARGETS - code)
        return tuple(words_at(place + 8, ctypes.c_int64.from_address(place).value).tolist())


class CompiledLedger:
    def __init__(self, runtime: Runtime, watchers: Watchers) -> None:
        self._runtime = runtime
        self._watchers = watchers
        self.history = HistoryView(runtime) if runtime.k.tracing else None
        self._tallies = Tallies()
        self._totals: dict[Rule, tuple[Any, ...]] = {}  # Views of where they lie.
        self._observed: dict[str, Any] = {}  # Each `layout.Observed`, by name.
        self._lifetimes = view(layout.Vector, runtime.k.lifetimes)
        self._taken_at = 0  # How many records there were.
        self._sums = [ctypes.addressof(runtime.memory.new(layout.Area)) for _ in range(2)]

    @property
    def tallies(self) -> Tallies:
        """Only its observed values are up to date."""
        if self._runtime.k.observations:
            self._runtime.k.observations = 0
            take_observed(self._observed, self._tallies)
        return self._tallies

    def let_core_observe(self, name: str) -> None:
        """Python has accepted that name."""
        if name not in self._observed:
            memory, code = self._runtime.memory, self._runtime.codec.text(name)
            raw = self._observed[name] = memory.new(layout.Observed, name=code)
            memory.append(self._runtime.k.observed, ctypes.addressof(raw))

    def watch(self, family: Family, watcher: Watcher) -> None:
        self._watchers.add(family, watcher)

    def watch_use(self, watcher: Watcher, wanted: bool) -> None:
        """`Watchers.refresh` finds this out for itself."""

    @property
    def holds(self) -> int:
        return int(self._runtime.k.holds)

    def trim(self) -> None:
        """Keep compiled memory from growing with the length of the run."""
        if self.history is not None:
            self.history.trim()
        k = self._runtime.k
        if k.next_id - self._taken_at + self._lifetimes.size + k.observations > MOST_UNTAKEN:
            self.take_tallies()

    def take_tallies(self) -> Tallies:
        self._taken_at = self._runtime.k.next_id
        take_values(self._runtime, self.tallies)
        return self.tallies

    def put_tallies(self, tallies: Tallies) -> None:
        self._tallies = tallies
        put_queues(self._runtime, tallies)

    def time_in_use(self, everyone: Family, tick: int) -> Iterator[tuple[Family, int, int]]:
        for each in self._runtime.families[everyone.number].subfamilies:
            if each.raw.count:
                used, off = self._sums
                set_area(used, 0)
                set_area(off, 0)
                self._runtime.core.add_time_in_use(each.family.number, tick, used, off)
                yield each.family, area_at(used), area_at(off)

    def waiters(self, rule: Rule) -> Iterator[Any]:
        first = self._runtime.rules[rule.index].waiters
        return (RecordView(self._runtime, node.record) for node in ring(first))

    def row_totals(self, rule: Rule) -> RowTotals:
        if rule not in self._totals:  # Speed: measures ask at each sample.
            raw = self._runtime.rules[rule.index]
            ended = (ctypes.c_int64 * len(OUTCOMES)).from_address(
                view(layout.Vector, raw.ended).data
            )
            self._totals[rule] = raw, ended, *(view(layout.Area, getattr(raw, n)) for n in _AREAS)
        raw, ended, running, waiting, waits = self._totals[rule]
        totals = RowTotals()
        totals.opened, totals.started, totals.resumed = raw.opened, raw.started, raw.resumed
        totals.dropped, totals.starved, totals.served = raw.dropped, raw.starved, raw.served
        totals.longest_wait, totals.overlooked = raw.longest_wait, raw.overlooked
        totals.running_area = (running.high << 32) + running.low
        totals.waiting_area = (waiting.high << 32) + waiting.low
        totals.total_wait = (waits.high << 32) + waits.low
        totals.ended = dict(zip(_ENDS, ended[1:], strict=True))
        return totals

    def family_totals(self, family: Family) -> FamilyTotals:
        below, totals = self._runtime.families[family.number].subfamilies, FamilyTotals()
        for each in below:
            totals.living_area += area_at(each.raw.living_area)
            totals.busy_of_removed += area_at(each.raw.busy_of_removed)
            totals.off_of_removed += area_at(each.raw.off_of_removed)
        return totals

    def set_row_totals(self, rule: Rule, totals: RowTotals) -> None:
        raw = self._runtime.rules[rule.index]
        for name in _COUNTS:
            setattr(raw, name, getattr(totals, name))
        for name in _AREAS:
            set_area(getattr(raw, name), getattr(totals, name))
        self._totals.pop(rule, None)
        self._runtime.memory.fill(raw.ended, [totals.ended.get(each, 0) for each in OUTCOMES])

    def set_family_totals(self, family: Family, totals: FamilyTotals) -> None:
        """Its subclasses' must be set first: `totals` includes them, and its struct does not."""
        raw, below = self._runtime.families[family.number].raw, self.family_totals(family)
        for name in _FAMILY_AREAS:
            set_area(getattr(raw, name), getattr(totals, name) - getattr(below, name))
