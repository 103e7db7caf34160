"""The trace: one record per interaction, wait or kept hold."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, overload

from evsim.engine.kernel.state import OpenRecord, Rule
from evsim.engine.kernel.totals import OPEN
from evsim.engine.time.ticks import to_time

KEPT = "kept"


@dataclass(frozen=True, slots=True)
class Record:
    """An interaction, from the decision to its outcome. `source` and `targets` are agent ids.

    If it never started, `start` is None and `targets` is empty. `end` is None while it is open.
    `resumes` is the id of the interrupted record with which this one goes on.
    """

    id: int
    interaction: str
    occupancy: str
    source: int
    targets: tuple[int, ...]
    decided: float
    start: float | None
    end: float | None
    outcome: str
    applied: bool
    resumes: int | None = None


@dataclass(frozen=True, slots=True)
class Current(Record):
    """What `world.current` is: the record so far, and the `duration` drawn at its start.

    A wait that never started has a duration of 0.
    """

    duration: float = 0.0


COLUMNS = tuple(field.name for field in fields(Record))


class StoredRecord(NamedTuple):
    """A record as it is stored: with its row's index, and with times in ticks."""

    rule: int
    kept: bool
    source: int
    target: int | tuple[int, ...] | None
    decided: int
    start: int | None
    end: int | None
    outcome: str
    applied: bool
    resumes: int | None = None

    @property
    def targets(self) -> tuple[int, ...]:
        target = self.target
        return () if target is None else target if isinstance(target, tuple) else (target,)


def stored_record(record: OpenRecord, now: int) -> StoredRecord:
    return StoredRecord(
        record.rule.index,
        record.kept,
        record.source.id,
        None if record.target is None else record.target.id,
        record.decided,
        record.start,
        None if record.outcome is OPEN else now,
        record.outcome,
        record.applied,
        record.resumes,
    )


def record_values(id: int, entry: StoredRecord, rules: Sequence[Rule]) -> tuple[Any, ...]:
    """The fields of a Record, in order."""
    rule = rules[entry.rule]
    return (
        id,
        rule.name,
        KEPT if entry.kept else rule.occupancy,
        entry.source,
        entry.targets,
        to_time(entry.decided),
        None if entry.start is None else to_time(entry.start),
        None if entry.end is None else to_time(entry.end),
        entry.outcome,
        entry.applied,
        entry.resumes,
    )


class Trace(Sequence[Record]):
    """The records of a run up to one moment, in id order. A later run does not change it."""

    def __init__(
        self,
        rules: Sequence[Rule] = (),
        entries: Sequence[StoredRecord | None] = (),
        still_open: Mapping[int, StoredRecord] | None = None,
    ) -> None:
        # Closed entries never change, so they are shared with the run and not copied.
        self.rules = rules
        self._entries = entries
        self._length = len(entries)
        self._open = still_open or {}

    def entry(self, id: int) -> StoredRecord:
        entry = self._open.get(id) or self._entries[id]
        assert entry is not None
        return entry

    def __len__(self) -> int:
        return self._length

    @overload
    def __getitem__(self, index: int) -> Record: ...
    @overload
    def __getitem__(self, index: slice) -> list[Record]: ...
    def __getitem__(self, index: int | slice) -> Record | list[Record]:
        ids = range(self._length)[index]
        return [self._record(id) for id in ids] if isinstance(ids, range) else self._record(ids)

    def __iter__(self) -> Iterator[Record]:
        return map(self._record, range(self._length))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Trace | list | tuple):
            return NotImplemented
        return len(self) == len(other) and all(a == b for a, b in zip(self, other, strict=True))

    def __reduce__(self) -> tuple[Any, ...]:
        # As a plain list, a pickled trace does not drag the simulation along.
        return list, (self[:],)

    def __repr__(self) -> str:
        return f"<Trace of {self._length} records>"

    def _record(self, id: int) -> Record:
        return Record(*record_values(id, self.entry(id), self.rules))
