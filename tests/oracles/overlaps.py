"""The occupancy table, checked by brute force on a trace. It imports nothing from evsim."""

from collections import defaultdict
from itertools import combinations
from math import inf


def holds(trace, targets=("exclusive", "kept")):
    """By agent, each (from, to, record) that holds it. Records of `targets` hold their target."""
    held = defaultdict(list)
    for record in trace:
        end = inf if record.end is None else record.end
        if record.occupancy != "kept":
            held[record.source].append((record.decided, end, record))
        if record.occupancy in targets:
            for target in record.targets:
                held[target].append((record.start, end, record))
    return held


def forbidden_overlaps(trace, targets=("exclusive", "kept")):
    """Each (agent, record, record) that the table forbids. An instant inside an interval counts."""
    return [
        (agent, a.id, b.id)
        for agent, spans in holds(trace, targets).items()
        for (a_from, a_to, a), (b_from, b_to, b) in combinations(spans, 2)
        if a_from < b_to and b_from < a_to
    ]
