"""The part of a trace that shows a divergence."""

from collections import deque
from collections.abc import Iterable, Sequence

from evsim.engine.history.records import Record

_MOST_RECORDS = 200


def window_around(
    differing: Sequence[Record | None], time: float, reached: float
) -> tuple[float, float]:
    """It has those records, as far as the runs have `reached`, and as long again before them."""
    records = [record for record in differing if record]
    first = min(record.decided for record in records)
    last = max(reached if record.end is None else record.end for record in records)
    length = max(last, time) - first or 1.0
    return max(first - length, 0.0), min(first + 1.25 * length, reached)


def records_near(
    trace: Iterable[Record], differing: Sequence[Record | None], start: float, end: float
) -> tuple[Record, ...]:
    agents = {agent for r in differing if r for agent in (r.source, *r.targets)}
    first = min(record.id for record in differing if record)
    before, after = deque[Record](maxlen=_MOST_RECORDS // 2), list[Record]()
    for record in trace:
        if record.decided > end or len(after) == _MOST_RECORDS // 2:
            break
        meets = record.end is None or record.end >= start
        if meets and not agents.isdisjoint((record.source, *record.targets)):
            (before if record.id < first else after).append(record)
    return (*before, *after)
