"""Where junctions begin and end, and which links lead to which.

A link is a segment in one direction: twice the segment's number, plus one if it runs against it.
"""

from collections import defaultdict
from itertools import permutations
from math import hypot

import numpy as np
import shapely
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from evsim.bodies.arrays import Floats
from evsim.bodies.roads.graph import Segment, components

SHORTEST = 14.0  # A segment with less than this between its junctions is short.
WIDEST = 40.0  # Short segments make their junctions one, up to this far across.
_LEAST = 1.0  # The room that every street has.
CORNER = 2.5  # From the edge of the other road to the stop line.
_DEAD_END = 6.0  # Room to turn round in.
_LONGEST_FORK = 80.0
_U_TURN = 1000.0  # The detour that a driver prefers to turning round at a junction.

# A way along the roads: its links, and how far along the last one it ends.
Way = tuple[list[int], float]


class Layout:
    def __init__(self, segments: list[Segment], nodes: Floats, widest: float = WIDEST) -> None:
        self.segments, self.nodes = segments, nodes
        self.lines = [line for s in segments for line in (s._line, s._line.reversed())]
        self.lengths = np.array([line.length for line in self.lines])
        self.lanes = [count for segment in segments for count in segment.lanes]
        # The node at which each link starts, or -1 on a ring. It ends where `link ^ 1` starts.
        self.starts = [node for segment in segments for node in segment._nodes or (-1, -1)]
        self.arms: list[list[int]] = [[] for _ in nodes]
        for link, node in enumerate(self.starts):
            if node >= 0:
                self.arms[node].append(link)
        self.onward = [self._onward(link) for link in range(len(self.lines))]
        self.setbacks = self._setbacks()
        room = self.lengths - self.setbacks - self.setbacks.reshape(-1, 2)[:, ::-1].ravel()
        # No vehicle starts or ends a trip on a short link, and a long one does not stop on it.
        self.short: list[bool] = ((room < SHORTEST) & (np.array(self.starts) >= 0)).tolist()
        close = [s._nodes for s, short in zip(segments, self.short[::2], strict=True) if short]
        self.cluster_of: list[int] = components(len(nodes), close).tolist()  # For each node.
        self.junction_of: list[int] = components(len(nodes), self._merged(room, widest)).tolist()
        self.inner = [
            short and self.junction_after(link) == self.junction_after(link ^ 1)
            for link, short in enumerate(self.short)
        ]
        for link in np.flatnonzero((room < _LEAST) & self.short & ~np.array(self.inner)).tolist():
            length = self.lengths[link]
            self.setbacks[link] *= max(length - _LEAST, length / 2) / (length - room[link])
        self.junctions: dict[int, list[int]] = defaultdict(list)  # The nodes of each.
        for node, junction in enumerate(self.junction_of):
            self.junctions[junction].append(node)
        self.streets = [k for k, n in enumerate(self.lanes) if n and not self.inner[k]]
        edges = [(a, b, self._cost(a, b)) for a, after in enumerate(self.onward) for b in after]
        before, after, costs = np.array(edges).reshape(-1, 3).T
        shape = (len(self.lines),) * 2
        self._turns = csr_array((costs, (before.astype(np.int32), after.astype(np.int32))), shape)

    def junction_after(self, link: int) -> int:
        """-1 on a ring."""
        node = self.starts[link ^ 1]
        return self.junction_of[node] if node >= 0 else -1

    def circulates(self, link: int) -> bool:
        return self.segments[link // 2].roundabout

    def radius(self, node: int) -> float:
        return max(self.segments[link // 2].width for link in self.arms[node]) / 2 + CORNER

    def exits(self, link: int) -> dict[int, list[int]]:
        """The streets that can follow this one, each with the links inside the junction."""
        best: dict[int, tuple[float, list[int]]] = {}
        pending: list[tuple[float, int, list[int]]] = [(0.0, link, [])]
        while pending:
            cost, last, inside = pending.pop(0)
            for after in self.onward[last]:
                total = cost + self._cost(last, after)
                if after not in best or total < best[after][0]:
                    best[after] = total, inside
                    if self.inner[after]:
                        pending.append((total, after, [*inside, after]))
        return {after: inside for after, (_, inside) in best.items() if not self.inner[after]}

    def shortest(
        self, link: int, along: float, goals: list[tuple[int, float]]
    ) -> tuple[float, Way] | None:
        """The cost of the shortest way from a place on a link to any of the goals, and that way."""
        found: list[tuple[float, Way]] = [
            (at - along, ([link], at)) for goal, at in goals if goal == link and at >= along
        ]
        if not found:
            costs, before = dijkstra(self._turns, indices=link, return_predecessors=True)
            for goal, at in goals:
                # By way of the link before, as the goal may lie behind us on this one.
                node = self.starts[goal]
                ins = [arm ^ 1 for arm in self.arms[node]] if node >= 0 else [goal]
                cost, last = min((costs[k] + self._cost(k, goal), k) for k in ins)
                if cost < np.inf:
                    links = [goal, last]
                    while links[-1] != link:
                        links.append(int(before[links[-1]]))
                    found.append((float(cost - along + at), (links[::-1], at)))
        return min(found, default=None)

    def on_street(self, link: int, along: float, margin: float) -> float:
        """The nearest distance along a street that is `margin` clear of its junctions."""
        if self.starts[link] < 0:
            return along
        last = self.lengths[link] - self.setbacks[link ^ 1] - margin
        return float(min(max(along, self.setbacks[link] + margin), last))

    def main_streets(self) -> list[int]:
        """The longest set of streets that all lead to each other. All, if there is no such set."""
        labels = connected_components(self._turns, connection="strong")[1]
        streets = [link for link in self.streets if not self.short[link]]
        if not (cyclic := [k for k in streets if labels[k] in labels[self.onward[k]]]):
            return streets
        main = np.bincount(labels[cyclic], self.lengths[cyclic]).argmax()
        return [link for link in cyclic if labels[link] == main]

    def _merged(self, room: Floats, widest: float) -> list[tuple[int, int]]:
        """The pairs of nodes that are in one junction. The closest are joined first."""
        members = [[node] for node in range(len(self.nodes))]
        joined = []
        for link in sorted((np.flatnonzero(self.short[::2]) * 2).tolist(), key=room.item):
            a, b = self.starts[link], self.starts[link ^ 1]
            if members[a] is not members[b] and min(len(self.arms[a]), len(self.arms[b])) > 1:
                both, cramped = members[a] + members[b], room[link] < _LEAST
                across = hypot(*np.ptp(self.nodes[both, :2], axis=0))
                # Each entry to a roundabout is a junction of its own, where it can be.
                if across > widest * (1 + cramped) or (self.circulates(link) and not cramped):
                    continue
                for node in both:
                    members[node] = both
            joined.append((a, b))
        return joined

    def _onward(self, link: int) -> list[int]:
        if not self.lanes[link]:
            return []
        node = self.starts[link ^ 1]
        return [link] if node < 0 else [arm for arm in self.arms[node] if self.lanes[arm]]

    def _cost(self, link: int, after: int) -> float:
        turns_round = after == link ^ 1 and len(self.onward[link]) > 1
        return float(self.lengths[link]) + _U_TURN * turns_round

    def _setbacks(self) -> Floats:
        """For each link, how far from its start it is clear of the other roads that meet there."""
        setbacks = np.where(np.array(self.starts) >= 0, _DEAD_END, 0.0)
        pairs = [pair for arms in self.arms for pair in permutations(arms, 2)]
        if not pairs:
            return setbacks
        # Only the near half, as the far one may be the same road coming back.
        reach = np.minimum(self.lengths / 2, _LONGEST_FORK)
        marks = np.arange(0.0, _LONGEST_FORK + 1)
        halves = np.repeat([segment.width / 2 for segment in self.segments], 2)
        sides = np.array([[1.0], [-1.0]])
        across = np.empty((len(self.lines), len(marks), 2, 2), np.float32)
        near = np.empty(len(self.lines), object)
        for link, line in enumerate(self.lines):
            edges = line.at(np.stack([marks, marks]), sides * halves[link])
            across[link] = edges[..., :2].swapaxes(0, 1)
            vertices = np.append(line.along[line.along < reach[link]], reach[link])
            near[link] = shapely.linestrings(line.at(vertices))
        links, others = np.array(pairs).T
        for step, mark in enumerate(marks):
            apart = shapely.distance(shapely.linestrings(across[links, step]), near[others])
            setbacks[links] = np.maximum(setbacks[links], mark + CORNER)
            close = apart < halves[others] - 0.01
            links, others = links[close], others[close]
            if not len(links):
                break
        return setbacks
