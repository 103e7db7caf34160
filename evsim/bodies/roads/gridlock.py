"""Cycles of standing vehicles, each of which needs the place where the next one stands."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from evsim.bodies.roads.admission import PATIENCE, Admission
from evsim.bodies.roads.motion import leaders_of
from evsim.engine.time.ticks import TICKS_AS_FLOAT, show

_CLOSE = 1.5  # Metres. With no more room than this, a vehicle that stands is held up.
_NAMED = 6


def gridlocks(traffic: Any) -> Iterator[tuple[object, str]]:
    """A subject and a warning for each cycle. It changes nothing."""
    stuck = _blockers(traffic)
    while free := [row for row, (_, rows) in stuck.items() if not all(r in stuck for r in rows)]:
        for row in free:
            del stuck[row]
    visited: set[int] = set()
    for row in sorted(stuck, key=traffic.table.id.item):
        path = []
        while row not in visited:
            visited.add(row)
            path.append(row)
            row = stuck[row][1][0]
        if row in path:
            cycle = path[path.index(row) :]
            yield ("gridlock", *sorted(traffic.table.id[cycle])), _warning(traffic, cycle, stuck)


def _blockers(traffic: Any) -> dict[int, tuple[str, list[int]]]:
    """For each that has stood for longer than a driver's patience, those of which one must move."""
    table, lanes = traffic.table, traffic.lanes
    rows = lanes.rows()
    stood = traffic.physics.tick - traffic.moved[rows] > 2 * PATIENCE * TICKS_AS_FLOAT
    if not (stood := stood & table.driven[rows]).any():
        return {}
    gap, _, _, leaders = leaders_of(lanes, rows)
    found: dict[int, tuple[str, list[int]]] = {}
    admission = Admission(traffic)
    for row in rows[stood & (lanes.to_line(rows) < _CLOSE)].tolist():
        if blockers := _in_the_way(admission, row):
            found[row] = "waits for room behind", blockers
    for conflict in traffic.zones.conflicts:
        if traffic.zones.room(conflict) < _CLOSE and not conflict.first.over:
            found[conflict.second.row] = "waits in a junction for", [conflict.first.row]
    for k in np.flatnonzero(gap < np.maximum(table.gap[rows], 1.0) + _CLOSE):
        found[rows.item(k)] = "stands behind", [leaders.item(k)]
    return {row: found[row] for row in rows[stood].tolist() if row in found}


def _in_the_way(admission: Admission, row: int) -> list[int]:
    """The last in each lane that it could take, its own way first. None if one has room."""
    traffic, blockers = admission.traffic, {True: [], False: []}  # type: ignore[var-annotated]
    for streets, has_room in admission.ways(row):
        wanted = streets == [*islice(traffic.streets_ahead(row), len(streets))]
        if wanted or traffic.journeys[row].may_divert:
            queues = [admission.queue(lane) for lane in admission.tracks.lanes(streets[-1])]
            if has_room or not all(queues):
                return []
            blockers[wanted] += [queue[-1] for queue in queues]
    return blockers[True] + blockers[False]


def _warning(traffic: Any, cycle: list[int], stuck: dict[int, tuple[str, list[int]]]) -> str:
    body = traffic.table.body
    links = [f"{body[row]!r} {stuck[row][0]} {body[stuck[row][1][0]]!r}" for row in cycle]
    if len(links) > _NAMED:
        links[_NAMED - 1 : -1] = [f"{len(links) - _NAMED} more wait in turn"]
    first = body[cycle[0]]
    return (
        f"Gridlock since time {show(int(traffic.moved[cycle].max()))}, near ({first.x:.0f}, "
        f"{first.y:.0f}): {'; '.join(links)}. This cycle lasts until one of them is removed or "
        "takes another way. Use fewer vehicles, or give Drive a destination and no route, so that "
        "drivers can avoid a full street."
    )
