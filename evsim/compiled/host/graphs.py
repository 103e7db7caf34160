"""Reading the networkx graph of a `Links`, as lists of ids."""

from itertools import chain
from numbers import Real
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from evsim.engine.population import linked_nodes
from evsim.space.graph_marks import cache_of, mark_of

NO_ID = -1  # For a node that no agent can be. It still takes up one of a rate's slots.


class Version:
    """Stands for a graph until it next changes. All runs share what has been read of it."""

    def __init__(self, mark: object) -> None:
        self.mark = mark
        self.lists: tuple[Any, Any] | None = None


_versions: WeakKeyDictionary[Any, Version] = WeakKeyDictionary()


def tells_of_changes(graph: Any) -> bool:
    return cache_of(graph) is not None


def version_of(graph: Any) -> Version:
    mark = mark_of(graph.__networkx_cache__)
    if graph not in _versions or _versions[graph].mark is not mark:
        _versions[graph] = Version(mark)
    return _versions[graph]


def ids_in_reach(graph: Any, id: int, hops: int) -> list[int]:
    return [_as_id(node) for node in linked_nodes(graph, id, hops) if node != id]


def whole_lists(graph: Any) -> tuple[Any, Any] | None:
    """For one hop, the `starts` and `nodes` of a `layout.Graph`. None unless the nodes are ids."""
    version = version_of(graph)
    if version.lists is None and len(graph) and {*map(type, graph)} <= {int, np.int64}:
        size, last = len(graph), max(graph)
        if min(graph) >= 0 and last < 4 * size + 1024:
            version.lists = _read(graph, size, last)
    return version.lists


def _read(graph: Any, size: int, last: int) -> tuple[Any, Any]:
    adjacent = dict(graph.adjacency())
    ids = np.fromiter(adjacent, np.int64, size)
    counts = np.fromiter(map(len, adjacent.values()), np.int64, size)
    others = np.fromiter(chain.from_iterable(adjacent.values()), np.int64, counts.sum())
    owners = np.repeat(np.arange(size), counts)
    is_link = others != ids[owners]
    others, owners = others[is_link], owners[is_link]
    counts = np.bincount(owners, minlength=size)
    starts, nodes = np.zeros(last + 1, np.int64), np.zeros(1 + size + len(others), np.int64)
    starts[ids] = np.cumsum(counts + 1) - counts
    nodes[starts[ids]] = counts
    nodes[np.arange(len(others)) + owners + 2] = others
    return starts, nodes


def _as_id(node: Any) -> int:
    number: Any = node
    is_id = isinstance(node, Real) and 0 <= number < 2**59 and number == int(number)
    return int(number) if is_id else NO_ID
