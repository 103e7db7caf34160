"""From a map's lines to segments, each of which runs from one node to the next."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from evsim.bodies.arrays import Floats
from evsim.bodies.roads.line import Line, distances, rounded
from evsim.bodies.roads.tags import Tags

LANE = 3.5  # Metres wide.
SNAP = 0.5  # An end this near another line meets it.
_SAME = 0.01  # Inner vertices this near each other are one.
_HEADROOM = 2.0  # Lines further apart in height pass over each other.
_KERB = 7.0  # The radius that a bend's inner edge has, if there is room.


@dataclass(frozen=True, eq=False)
class Segment:
    """A road from one node to the next. `lanes` counts those along it and those against it.

    Where roads meet, the one of higher `rank` has right of way.
    """

    name: str | None
    lanes: tuple[int, int]
    _line: Line
    _nodes: tuple[int, int] | None  # None for a ring that meets nothing.
    rank: int = 0
    roundabout: bool = False

    @property
    def length(self) -> float:
        return self._line.length

    @property
    def width(self) -> float:
        return LANE * sum(self.lanes)

    def __repr__(self) -> str:
        return f"Segment(name={self.name!r}, lanes={self.lanes}, length={self.length:.1f})"


@dataclass(frozen=True)
class _Piece:
    vertices: tuple[int, ...]
    limits: tuple[tuple[float, float], ...]  # From each vertex to the next, and back.
    lanes: tuple[int, int]
    name: str | None
    rank: int
    roundabout: bool

    def reversed(self) -> "_Piece":
        limits = tuple((back, along) for along, back in self.limits[::-1])
        return replace(self, vertices=self.vertices[::-1], limits=limits, lanes=self.lanes[::-1])

    def with_twin(self, twin: "_Piece") -> "_Piece":
        """One road from two lines along the same vertices."""
        if all(self.lanes):  # Each line of a two-way road has the tags of the whole road.
            return self
        if all(twin.lanes):
            return twin
        along, back = (self if self.lanes[k] >= twin.lanes[k] else twin for k in (0, 1))
        limits = tuple((a[0], b[1]) for a, b in zip(along.limits, back.limits, strict=True))
        return replace(self, lanes=(along.lanes[0], back.lanes[1]), limits=limits)


def components(count: int, pairs: Any) -> Any:
    """For each of `count` things, the number of the group that the pairs join it to."""
    first, second = np.reshape(pairs, (-1, 2)).astype(np.intp).T
    joined = coo_array((np.ones(len(first)), (first, second)), shape=(count, count))
    return connected_components(joined, directed=False)[1]


def read_graph(shapes: Sequence[Any], tags: Sequence[Tags]) -> tuple[list[Segment], Floats]:
    """The segments of these lines, and the places of their nodes."""
    if not shapes:
        return [], np.empty((0, 3))
    lines = [shapely.get_coordinates(shape, include_z=True) for shape in shapes]
    layers = [tag.layer for tag in tags]
    places, paths = _vertices(_with_side_roads(lines, layers), layers)
    pieces = _joined(_pieces(paths, tags))
    ends = Counter(piece.vertices[end] for piece in pieces for end in (0, -1))
    nodes: dict[int, int] = {}
    segments = []
    for piece in pieces:
        first, last = piece.vertices[0], piece.vertices[-1]
        points, limits = places[list(piece.vertices)], np.array([*piece.limits, piece.limits[-1]])
        joins = None
        if first == last and ends[first] == 2:
            # From the middle of a side, so that every corner is rounded.
            middle = points[:2].mean(axis=0)
            points = np.vstack([middle, points[1:], middle])
            limits = np.array([*piece.limits, limits[0], limits[0]])
        else:
            joins = nodes.setdefault(first, len(nodes)), nodes.setdefault(last, len(nodes))
        line = rounded(points, limits, _KERB + LANE * sum(piece.lanes) / 2)
        segments.append(Segment(piece.name, piece.lanes, line, joins, piece.rank, piece.roundabout))
    return segments, places[list(nodes)]


def _with_side_roads(lines: list[Floats], layers: list[int]) -> list[Floats]:
    """The lines, with a vertex wherever another ends on one between two of its own."""
    shapes = np.array([shapely.LineString(line[:, :2]) for line in lines])
    ends = np.array([line[[0, -1]] for line in lines]).reshape(-1, 3)
    points = shapely.points(ends[:, :2])
    near, met = shapely.STRtree(shapes).query(points, "dwithin", distance=SNAP)
    lines = list(lines)
    for end, index in sorted(zip(near.tolist(), met.tolist(), strict=True)):
        line = lines[index]
        if (
            layers[end // 2] == layers[index]
            and np.hypot(*(line[:, :2] - ends[end, :2]).T).min() > SNAP
        ):
            along, at = distances(line), shapes[index].project(points[end])
            vertex = [np.interp(at, along, column) for column in line.T]
            lines[index] = np.insert(line, np.searchsorted(along, at), vertex, axis=0)
    return lines


def _vertices(lines: list[Floats], layers: list[int]) -> tuple[Floats, list[list[int]]]:
    """The distinct vertices, and each line as a list of them."""
    points = np.concatenate(lines)
    stops = np.cumsum([len(line) for line in lines])
    is_end = np.zeros(len(points), bool)
    is_end[stops - 1] = is_end[stops[:-1]] = is_end[0] = True
    a, b = cKDTree(points[:, :2]).query_pairs(SNAP + _SAME, output_type="ndarray").T
    apart = points[a] - points[b]
    layer = np.repeat(layers, np.diff(stops, prepend=0))
    meet = np.where(layer[a] == layer[b], is_end[a] | is_end[b], is_end[a] & is_end[b])
    meet |= np.hypot(apart[:, 0], apart[:, 1]) <= _SAME
    meet &= ~(np.abs(apart[:, 2]) > _HEADROOM)  # A line with no heights meets any.
    labels = components(len(points), np.column_stack([a, b])[meet])
    places = points[np.unique(labels, return_index=True)[1]]
    np.fmax.at(places[:, 2], labels, points[:, 2])
    paths = [path[np.diff(path, prepend=-1) != 0] for path in np.split(labels, stops[:-1])]
    return np.nan_to_num(places), [path.tolist() for path in paths]


def _pieces(paths: list[list[int]], tags: Sequence[Tags]) -> list[_Piece]:
    """The lines, cut wherever they share a vertex, and with each stretch of road once."""
    uses = Counter(vertex for path in paths for vertex in path)
    found: dict[tuple[int, ...], _Piece] = {}
    for path, tag in zip(paths, tags, strict=True):
        cuts = [i for i, v in enumerate(path) if uses[v] > 1 or i in (0, len(path) - 1)]
        for i, j in pairwise(cuts):
            piece = _Piece(
                tuple(path[i : j + 1]),
                (tag.limits,) * (j - i),
                tag.lanes,
                tag.name,
                tag.rank,
                tag.roundabout,
            )
            if piece.vertices[::-1] in found:  # Some tools write a line for each direction.
                piece = piece.reversed()
            found[piece.vertices] = found.get(piece.vertices, piece).with_twin(piece)
    return list(found.values())


def _joined(pieces: list[_Piece]) -> list[_Piece]:
    """Two pieces that meet end to end, alike and with nothing else there, are one."""
    kept = dict(enumerate(pieces))
    at: dict[int, list[int]] = defaultdict(list)
    for index, piece in kept.items():
        at[piece.vertices[0]].append(index)
        at[piece.vertices[-1]].append(index)
    for vertex, indexes in at.items():
        if len(indexes) != 2 or indexes[0] == indexes[1]:
            continue
        i, j = sorted(indexes)
        flipped = kept[i].vertices[-1] != vertex
        a = kept[i].reversed() if flipped else kept[i]
        b = kept[j] if kept[j].vertices[0] == vertex else kept[j].reversed()
        if (a.lanes, a.rank, a.roundabout) == (b.lanes, b.rank, b.roundabout):
            both = _Piece(
                a.vertices + b.vertices[1:],
                a.limits + b.limits,
                a.lanes,
                a.name or b.name,
                a.rank,
                a.roundabout,
            )
            kept[i] = both.reversed() if flipped else both
            del kept[j]
            far = at[b.vertices[-1]]
            far[far.index(j)] = i
    return list(kept.values())
