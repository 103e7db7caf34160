"""Agents and open records in compiled memory, in the shapes that the engine's queries read.

They are not the Python kernel's classes, so they may only reach its parameters that are typed Any.
"""

import ctypes
from collections.abc import Iterator
from typing import Any

from evsim.compiled import layout
from evsim.compiled.core import queue
from evsim.compiled.host.family import CompiledFamily
from evsim.compiled.host.memory import c_struct, view, words_at
from evsim.compiled.kinds import float_of
from evsim.engine.kernel.activation import DECISION, END, OFFER, PATIENCE, Event
from evsim.engine.kernel.state import Family, Targets

HEADER_BYTES = layout.fields(layout.AgentState)["next_decision"].offset  # What every row has.
_RENAMED = {"claim": "claim_at", "family": "family_number"}


def ring(first: int) -> Iterator[Any]:
    address = first
    while address:
        node = view(layout.Node, address)
        yield node
        address = 0 if node.next == first else node.next


def rank_at(level: int, line: int) -> int:
    return (level << 64) + line


def urgency_at(level: int) -> float:
    return float_of(-level) if level <= 0 else -float_of(level)


def events_of(runtime: Any) -> Iterator[Event]:
    """The core's live events as the Python kernel has them, but with addresses for subjects."""
    k = runtime.k
    runtime.core.compact()  # Only live events are left, and the sorted queues start at 0.
    queues = [view(layout.SortedQueue, each).events for each in (k.ends, k.decisions)]
    for address in (k.heap, *queues):
        table = view(layout.Vector, address)
        events = words_at(table.data, 4 * table.size).reshape(-1, 4).tolist()
        for tick, rank, order, subject in events:
            if rank == queue.END:
                yield tick, END, order, subject
            elif rank < queue.OFFER + queue.ASKED:
                yield tick, OFFER, rank_at(rank - queue.OFFER, order - queue.SIGN), subject
            elif rank < queue.DECISION:
                yield tick, PATIENCE, rank_at(rank, order), subject
            else:
                asked, family = divmod(rank - queue.DECISION, queue.ASKED)
                place = rank_at(family, order - queue.SIGN)
                yield tick, DECISION, (asked << runtime.order.bits) + place, subject


class CountsView:
    """An agent's counts, by label."""

    def __init__(self, agent: "AgentView") -> None:
        self._agent = agent

    def get(self, label: int, default: int) -> int:
        return self._word(label).value or default

    def __setitem__(self, label: int, count: int) -> None:
        self._word(label).value = count

    def items(self) -> Iterator[tuple[int, int]]:
        labels = view(layout.Vector, self._agent.compiled.raw.labels)
        address, counts = self._agent.counts_at, list[int]()
        while address:
            address, *words = words_at(address, 1 + layout.COUNTS).tolist()
            counts += words
        pairs = zip(words_at(labels.data, labels.size).tolist(), counts, strict=False)
        return (pair for pair in pairs if pair[1])

    def _word(self, label: int) -> ctypes.c_int64:
        core = self._agent.family.kernel.runtime.core
        return ctypes.c_int64.from_address(core.count_at(ctypes.addressof(self._agent), label))


def links_at(k: Any, place: int) -> Any:
    table = view(layout.Vector, k.links).data
    return view(layout.Links, table + place * layout.sizeof(layout.Links))


def _particular(name: str) -> Any:
    offset = layout.fields(layout.Particulars)[name].offset

    def word(row: Any) -> ctypes.c_int64:
        address = row.family.kernel.runtime.core.particulars_of(ctypes.addressof(row))
        return ctypes.c_int64.from_address(address + offset)

    return property(
        lambda row: word(row).value, lambda row, value: setattr(word(row), "value", value)
    )


class AgentView(ctypes.Structure):
    """An agent's row, as an `AgentState`. Each layout of a row has a subclass."""

    _fields_ = [
        (_RENAMED.get(name, name), kind)
        for name, kind in c_struct(layout.AgentState)._fields_
        if layout.fields(layout.AgentState)[name].offset < HEADER_BYTES
    ]
    __slots__ = ("compiled", "family")
    family: Family
    compiled: CompiledFamily
    own_rules = None
    moving = False
    key, born, counts_at, place = map(_particular, ("key", "born", "counts", "place"))

    def __hash__(self) -> int:
        return ctypes.addressof(self)

    def point(self) -> Any:
        return self

    @property
    def counts(self) -> CountsView:
        return CountsView(self)

    @property
    def levels(self) -> Any:
        return self.family.levels

    @property
    def agent(self) -> Any:
        return self.family.kernel.runtime.proxies.at(ctypes.addressof(self))

    @property
    def claim(self) -> Any:
        return RecordView(self.family.kernel.runtime, self.claim_at) if self.claim_at else None

    @property
    def free_wait(self) -> Any:
        runtime = self.family.kernel.runtime
        address = links_at(runtime.k, self.links).free_wait
        return RecordView(runtime, address) if address else None

    @property
    def sharing(self) -> tuple[int, int] | None:
        if not self.links:  # Speed: most have none.
            return None
        links = self._links()
        return (links.unused, links.off_so_far) if links.sharing else None

    @property
    def time_off(self) -> int:
        return int(self._links().time_off) if self.links else 0

    @property
    def off(self) -> dict[str, None] | None:
        if not (self.links and (first := self._links().off)):
            return None
        rules = self.family.kernel.matrix.rules
        return {rules[view(layout.Rule, node.record).index].name: None for node in ring(first)}

    @property
    def keeping(self) -> list[Any]:
        return [record for record in self._involvements() if record.kept]

    @property
    def shared_in(self) -> list[Any]:
        return [record for record in self._involvements() if not record.kept]

    def _involvements(self) -> list[Any]:
        runtime = self.family.kernel.runtime
        return [RecordView(runtime, node.record) for node in ring(self._links().involved_in)]

    def _links(self) -> Any:
        return links_at(self.family.kernel.runtime.k, self.links)

    @property
    def died(self) -> int | None:
        return None if self.alive else int(self.next)


class RecordView:
    """As an `OpenRecord`. It is valid until compiled code next runs."""

    def __new__(cls, runtime: Any, address: int) -> Any:
        # One view of each record, brought up to date, as the engine compares them by identity.
        return runtime.records.setdefault(view(layout.OpenRecord, address).id, super().__new__(cls))

    def __init__(self, runtime: Any, address: int) -> None:
        self._state_at = runtime.state_at
        self._raw = raw = view(layout.OpenRecord, address)
        self.id, self.decided, self.applied, self.kept = raw.id, raw.decided, raw.applied, raw.kept
        self.start, self.due = layout.unless_unset(raw.start), layout.unless_unset(raw.due)
        self.rule = runtime.matrix.rules[view(layout.Rule, raw.rule).index]
        self.resumes = layout.unless_unset(raw.resumes)
        self.rank, self.urgency = rank_at(raw.level, raw.line), urgency_at(raw.level)
        self.outcome = layout.OUTCOMES[raw.outcome]
        self.source = self._state_at(raw.source)

    @property
    def target(self) -> Any:
        raw = self._raw
        if raw.targets and self.start is not None:
            return Targets(self._agents(raw.targets))
        return self._state_at(raw.target) if raw.target else None

    @property
    def candidates(self) -> list[Any]:
        return self._agents(self._raw.nodes) if self._raw.waiting else []

    @property
    def reserved(self) -> list[Any]:
        return self._agents(self._raw.reservations)

    @property
    def address(self) -> int:
        return ctypes.addressof(self._raw)

    def _agents(self, first: int) -> list[Any]:
        return [self._state_at(node.agent) for node in ring(first)]
