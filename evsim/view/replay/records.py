"""A chunk's tables of records and overlaps, whether they come from a run or from a folder."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from evsim.auditing.overlaps import audit
from evsim.engine.history.records import KEPT, Record

MOST_OVERLAPS = 50_000  # Marked in one chunk.
Rounding = Callable[[float | None], float | None]


class PageRecord(NamedTuple):
    """It is sent as a list, and page.py gives the page these names to read it by."""

    id: int
    row: int
    kept: int  # 1 if it holds only its targets.
    source: int
    targets: Sequence[int]
    decided: float | None
    start: float | None  # None while it waits.
    due: float | None  # The planned end.
    end: float | None  # None while it is open.
    outcome: str
    patience: float | None  # When its wait would expire.
    newborns: Sequence[int]  # It holds them too.
    reserved: Sequence[Sequence[Any]]  # The [id, from, to] of each that it held during its wait.
    resumes: int | None  # The interrupted record with which it goes on.
    urgency: float | None  # None if it is not known.
    place: int  # Among the equally urgent: the id of the record in which it first waited.


def page_record(
    record: Record,
    row: int,
    due: float | None,
    patience: float | None = None,
    newborns: Sequence[int] = (),
    reserved: Sequence[Sequence[Any]] = (),
    urgency: float | None = None,
    place: int | None = None,
    rounded: Rounding = lambda time: time,
) -> PageRecord:
    return PageRecord(
        id=record.id,
        row=row,
        kept=int(record.occupancy == KEPT),
        source=record.source,
        targets=record.targets,
        decided=rounded(record.decided),
        start=rounded(record.start),
        due=due,
        end=rounded(record.end),
        outcome=record.outcome,
        patience=patience,
        newborns=newborns,
        reserved=reserved,
        resumes=record.resumes,
        urgency=urgency,
        place=record.id if place is None else place,
    )


def overlaps(records: Iterable[Record], rounded: Rounding = lambda time: time) -> dict[str, Any]:
    found = audit(records, limit=MOST_OVERLAPS)
    rows = [
        [o.agent, rounded(o.start), rounded(o.end), o.first.id, o.second.id] for o in found.overlaps
    ]
    return {"overlaps": rows, "unmarked": found.unlisted}
