"""The graph along which a model's agents reach one another, laid out for the page."""

import sys
from typing import Any

import numpy as np

from evsim.model.model import Model
from evsim.model.reach import Links
from evsim.model.row import QUEUE, WAIT
from evsim.view.replay.catalog import plain

MOST_NODES, MOST_LINKS = 1000, 10_000


def describe_network(model: Model) -> dict[str, Any] | None:
    """None unless the model has one graph that stays the same, and is best seen as that.

    A space has its own places, and queues need the panels that show their order.
    """
    reaches = [row.within for row in model.matrix if isinstance(row.within, Links)]
    if model.space or len({(id(links.graph), links.node) for links in reaches}) != 1:
        return None
    graph, networkx = reaches[0].graph, sys.modules.get("networkx")
    if not (networkx and isinstance(graph, networkx.Graph)):
        return None
    if any(row.when_busy in (WAIT, QUEUE) for row in model.matrix):
        return None
    if not (1 < len(graph) <= MOST_NODES and graph.number_of_edges() <= MOST_LINKS):
        return None
    numbers = {node: number for number, node in enumerate(graph)}
    links = [[numbers[a], numbers[b]] for a, b in graph.edges()]
    places = _lay_out(len(graph), links).round(3).tolist()
    return {
        "field": reaches[0].node,
        "directed": graph.is_directed(),
        "nodes": [[plain(node), *place] for node, place in zip(graph, places, strict=True)],
        "links": links,
    }


def _lay_out(count: int, links: list[list[int]]) -> Any:
    """Linked nodes are pulled together, then spread evenly over a disc so that none is hidden."""
    import networkx as nx
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    graph = nx.empty_graph(count)
    graph.add_edges_from(links)
    sprung = nx.spring_layout(graph, seed=0)
    turns = np.arange(count)
    spiral = np.sqrt((turns + 0.5) / count) * np.exp(1j * np.pi * (3 - 5**0.5) * turns)
    spots = np.column_stack([spiral.real, spiral.imag])
    costs = cdist([sprung[node] for node in range(count)], spots, "sqeuclidean")
    return spots[linear_sum_assignment(costs)[1]]
