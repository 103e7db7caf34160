"""The compiled ledger, in the shapes that the engine's questions and warnings read."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from evsim.compiled import layout
from evsim.compiled.host.memory import c_struct, view, words_at
from evsim.engine.history.history import Life
from evsim.engine.history.records import StoredRecord, Trace
from evsim.engine.kernel import state

if TYPE_CHECKING:
    from evsim.compiled.host.kernel import CompiledKernel

PAGE_OUT_AFTER = 200_000  # Rows written or read.
_BATCH = 4096

# The engine's own strings, which it compares by identity.
OUTCOMES = [getattr(state, name.upper()) for name in layout.OUTCOME_NAMES]


def unless_unset(value: int) -> int | None:
    return None if value == layout.UNSET else value


def ring(first: int) -> Iterator[Any]:
    address = first
    while address:
        node = view(layout.Node, address)
        yield node
        address = 0 if node.next == first else node.next


class ActivityView:
    """As the Python kernel's Activity. It is valid until compiled code next runs."""

    def __new__(cls, kernel: CompiledKernel, address: int) -> ActivityView:
        # One view of each record, brought up to date, as the engine compares them by identity.
        return kernel.views.setdefault(view(layout.Activity, address).id, super().__new__(cls))

    def __init__(self, kernel: CompiledKernel, address: int) -> None:
        self._kernel = kernel
        self._raw = raw = view(layout.Activity, address)
        self.id, self.decided, self.applied, self.kept = raw.id, raw.decided, raw.applied, raw.kept
        self.start, self.due = unless_unset(raw.start), unless_unset(raw.due)
        self.rule = kernel.matrix.rules[view(layout.Rule, raw.rule).index]
        self.outcome = OUTCOMES[raw.outcome]
        self.source = self._row(raw.source)

    @property
    def target(self) -> Any:
        raw = self._raw
        if raw.team and self.start is not None:
            return state.Group([self._row(node.agent) for node in ring(raw.team)])
        return self._row(raw.target) if raw.target else None

    @property
    def candidates(self) -> list[Any]:
        return [self._row(node.agent) for node in ring(self._raw.nodes if self._raw.waiting else 0)]

    @property
    def reserved(self) -> list[Any]:
        return [row for row in self.candidates if row.claim_at == ctypes.addressof(self._raw)]

    def _row(self, address: int) -> Any:
        return self._kernel.proxies.at(address)._evsim


class Rows(Sequence[Any]):
    """One of the trace's tables. It may move as it grows, so each look starts from its header."""

    def __init__(
        self, kernel: CompiledKernel, table: int, struct: type, read: Callable[[Any], Any]
    ):
        self._kernel = kernel  # It owns the memory.
        self._table = view(layout.Vector, table)
        self._struct, self._bytes, self._read = struct, layout.sizeof(struct), read
        self._reads = 0

    def __len__(self) -> int:
        return int(self._table.size)

    def __getitem__(self, index: Any) -> Any:
        self._reads += 1
        if self._reads % PAGE_OUT_AFTER == 0:
            self._kernel.memory.page_out()
        return self._read(
            view(self._struct, self._table.data + self._bytes * range(len(self))[index])
        )

    def raw(self) -> Iterator[tuple[Any, ...]]:
        """Each row's fields, as they are stored."""
        for first in range(0, len(self), _BATCH):
            yield from self._array()[first : first + _BATCH].tolist()
            if first % PAGE_OUT_AFTER < _BATCH:
                self._kernel.memory.page_out()

    def column(self, name: str) -> Any:
        """A field of every row. The array is valid until compiled code next runs."""
        return self._array()[name] if len(self) else np.empty(0, np.int64)

    def _array(self) -> Any:
        return np.frombuffer(
            (c_struct(self._struct) * len(self)).from_address(self._table.data),
            np.dtype(c_struct(self._struct)),
        )


class HistoryView:
    def __init__(self, kernel: CompiledKernel) -> None:
        self._kernel = kernel
        self.entries = Rows(kernel, kernel.k.entries, layout.Entry, self._entry)
        self.lives = Rows(kernel, kernel.k.lives, layout.Life, self._life)
        self._teams = view(layout.Vector, kernel.k.teams)
        self.roles: dict[int, Any] = {}
        self._open = np.empty(0, np.int64)
        self._seen = self._paged_out = 0

    def owns(self, address: int) -> bool:
        tables = self.entries._table, self.lives._table, self._teams
        return address != 0 and address in [table.data for table in tables]

    def trim(self) -> None:
        """Let the older records leave memory."""
        if len(self.entries) > self._paged_out + PAGE_OUT_AFTER:
            self._paged_out = len(self.entries)
            self._find_open()
            self._kernel.memory.page_out()

    def size(self) -> tuple[int, int, int]:
        return len(self.entries), self._kernel.k.holds, len(self.lives)

    def trace(self, now: int) -> Trace:
        self._find_open()
        still_open = {id: self.entries[id] for id in self._open.tolist()}
        return Trace(self._kernel.matrix.rules, self.entries, still_open)

    def _find_open(self) -> None:
        outcomes = self.entries.column("outcome")
        new = self._seen + np.flatnonzero(outcomes[self._seen :] == layout.OPEN)
        self._open = np.concatenate([self._open[outcomes[self._open] == layout.OPEN], new])
        self._seen = len(outcomes)

    def _life(self, raw: Any) -> Life:
        family = self._kernel.families[raw.family].cls
        return Life(family, raw.born, unless_unset(raw.died), unless_unset(raw.parent))

    def _entry(self, raw: Any) -> StoredRecord:
        start, end = unless_unset(raw.start), unless_unset(raw.end)
        target, outcome = self.target(raw.target), OUTCOMES[raw.outcome]
        return StoredRecord(
            raw.rule, raw.kept, raw.source, target, raw.decided, start, end, outcome, raw.applied
        )

    def target(self, code: int) -> int | tuple[int, ...] | None:
        if code > layout.FIRST_TEAM:
            return unless_unset(code)
        place = self._teams.data + 8 * (layout.FIRST_TEAM - code)
        return tuple(words_at(place + 8, ctypes.c_int64.from_address(place).value).tolist())


class LedgerView:
    def __init__(self, kernel: CompiledKernel) -> None:
        self._k = kernel.k
        self.history = HistoryView(kernel) if kernel.k.tracing else None

    @property
    def holds(self) -> int:
        return int(self._k.holds)
