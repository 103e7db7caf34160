"""The reaches that are shapes or links."""

from math import atan2, floor, pi, sqrt

from evsim.compiled import layout
from evsim.compiled.core import indexes
from evsim.compiled.core.memory import push, sort_by_id
from evsim.compiled.layout import AgentState, Family, Graph, Kernel, Region

SLACK = 1e-9  # As a Cone has it.


def region_of(k: Kernel, within: float) -> Region:
    return k.regions[floor(layout.FIRST_REGION - within)]


def in_cone(cone: Region, dx: float, dy: float, heading: float) -> bool:
    if sqrt(dx * dx + dy * dy) > cone.distance:
        return False
    turn = abs(atan2(dy, dx) - heading) % (2.0 * pi)
    return min(turn, 2.0 * pi - turn) <= cone.angle / 2.0 + SLACK or (dx == 0.0 and dy == 0.0)


def covers(shape: Region, dx: float, dy: float, heading: float) -> bool:
    if shape.kind == layout.MOORE:
        return (abs(dx) <= shape.distance) & (abs(dy) <= shape.distance)
    if shape.kind == layout.VON_NEUMANN:
        return abs(dx) + abs(dy) <= shape.distance
    return in_cone(shape, dx, dy, heading)


def are_linked(k: Kernel, graph: Graph, source: AgentState, target: AgentState) -> bool:
    place = indexes.links_from(k, graph, source.id)
    i = place + graph.nodes[place]
    while i > place and graph.nodes[i] != target.id:
        i -= 1
    return i > place


def search_links(k: Kernel, graph: Graph, family: Family, centre: AgentState) -> None:
    members = indexes.by_id(k, family)
    first = k.found.size
    i = indexes.links_from(k, graph, centre.id)
    last = i + graph.nodes[i]
    while i < last:
        i += 1
        other = indexes.with_id(members, graph.nodes[i])
        if other:
            push(k, k.found, other)
    sort_by_id(k.found, first)
