"""Boxes and arrows, from the top down: the drawing of an activity graph or of a pathway."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch, Polygon
from matplotlib.path import Path
from matplotlib.textpath import text_to_path

from evsim.view.plots.graph_layout import Size, Spot, lay_out
from evsim.view.plots.series import new_figure

TIMED, TIMELESS, DECIDES, EXIT = "timed", "timeless", "decides", "exit"
_INK, _QUIET = "#1F2933", "#5B6673"
_FILLS = {TIMED: "#D6EAF8", TIMELESS: "#FCEFD0", DECIDES: "#FCEFD0", EXIT: "#E4E7EB"}
_NAME: Any = {"size": 10, "weight": "bold"}
_SMALL: Any = {"size": 8}
_LINE, _MARGIN, _STEM, _SLOTS = 0.15, 0.25, 0.35, 0.3  # Inches, which are the drawing's units.
Point = tuple[float, float]


@dataclass(frozen=True)
class Node:
    """`queue`, unless it is empty, describes a queue, which is drawn as the top of the box."""

    kind: str
    name: str
    details: str = ""
    queue: str = ""


def flow_figure(
    nodes: Sequence[Node], arrows: Sequence[tuple[int, int, str]], title: str, ordered: bool = False
) -> Figure:
    """An arrow is its tail's number, its head's and a label. `ordered` is as in `lay_out`."""
    with new_figure("", 1, 1) as figure:
        sized = [(tail, head, _extent(label, _SMALL)) for tail, head, label in arrows]
        spots, ways = lay_out([*map(_size, nodes)], sized, ordered)
        figure.set_layout_engine("none")
        axes = figure.add_axes((0, 0, 1, 1))
        _frame(axes, [*spots, *(spot for way in ways for spot in way)], title)
        for node, spot in zip(nodes, spots, strict=True):
            _draw_node(axes, node, spot)
        diamonds = {spot for node, spot in zip(nodes, spots, strict=True) if node.kind == DECIDES}
        ports = _ports(ways, spots[0], diamonds)
        for number, (way, (_, _, label)) in enumerate(zip(ways, arrows, strict=True)):
            _draw_arrow(axes, _path(way, ports[number, 0], ports[number, -1]))
            if label:
                backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
                _write(axes, way[1].x, way[1].y, label, bbox=backing, **_SMALL)
        x, y = ports[-1, -1]
        axes.plot(x, y - _STEM, "o", color=_INK, markersize=8)
        _draw_arrow(axes, Path([(x, y - _STEM), (x, y)]))
    return figure


def _frame(axes: Axes, spots: list[Spot], title: str) -> None:
    left = min(spot.x - spot.width / 2 for spot in spots)
    right = max(spot.x + spot.width / 2 for spot in spots)
    middle, half = (left + right) / 2, max(right - left, _extent(title, _NAME)[0]) / 2 + _MARGIN
    top = -_STEM - _MARGIN * (2.5 if title else 1)
    bottom = max(spot.y + spot.reach for spot in spots) + _MARGIN
    axes.set(xlim=(middle - half, middle + half), ylim=(bottom, top))
    axes.set_axis_off()
    axes.figure.figure.set_size_inches(2 * half, bottom - top)
    if title:
        _write(axes, middle, top + _MARGIN, title, **_NAME)


def function_name(function: Any) -> str:
    """A function's name as words, or "" if it has none."""
    name = str(getattr(getattr(function, "func", function), "__name__", ""))
    return name.replace("_", " ").strip() if name.isidentifier() else ""


def family_names(families: Any) -> str:
    several = families if isinstance(families, tuple) else (families,)
    return " + ".join(family.__name__ for family in several)


def _extent(text: str, font: Any) -> Size:
    lines, measure = text.splitlines(), text_to_path.get_text_width_height_descent
    widths = [measure(line, FontProperties(**font), ismath=False)[0] / 72 for line in lines]
    return max(widths, default=0), _LINE * len(lines)


def _size(node: Node) -> Size:
    (name, _), (width, height) = _extent(node.name, _NAME), _extent(node.details, _SMALL)
    if node.kind == DECIDES:
        return 1.5 * name + 0.4, 0.65
    queue = _extent(node.queue, _SMALL)[0] + _SLOTS
    return max(name, width, queue, 0.6) + 0.3, height + 0.36 + _queue_height(node)


def _queue_height(node: Node) -> float:
    return _extent(node.queue, _SMALL)[1] + 0.14 if node.queue else 0.0


def _write(axes: Axes, x: float, y: float, text: str, **style: Any) -> None:
    axes.text(x, y, text, ha="center", va="center", **{"color": _INK, **style})


def _draw_node(axes: Axes, node: Node, spot: Spot) -> None:
    x, y, dx, dy = spot.x, spot.y, spot.width / 2, spot.height / 2
    style: Any = {"facecolor": _FILLS[node.kind], "edgecolor": _INK, "zorder": 2}
    if node.kind == DECIDES:
        axes.add_patch(Polygon([(x - dx, y), (x, y - dy), (x + dx, y), (x, y + dy)], **style))
        _write(axes, x, y, node.name, **_NAME)
        return
    style["boxstyle"] = f"round,pad=0,rounding_size={0.17 if node.kind == EXIT else 0.08}"
    style["linestyle"] = "--" if node.kind == TIMELESS else "-"
    top, queue = y - dy, _queue_height(node)
    if node.queue:
        whole = style | {"facecolor": "white"}
        axes.add_patch(FancyBboxPatch((x - dx, top), 2 * dx, 2 * dy, **whole))
        slots = [x - dx + 0.14 + 0.07 * each for each in range(3)]
        axes.plot(slots, [top + queue / 2] * 3, "o", color=_QUIET, markersize=3.5)
        _write(axes, x + _SLOTS / 2, top + queue / 2, node.queue, color=_QUIET, **_SMALL)
    axes.add_patch(FancyBboxPatch((x - dx, top + queue), 2 * dx, 2 * dy - queue, **style))
    _write(axes, x, top + queue + 0.17, node.name, **_NAME)
    _write(axes, x, y + queue / 2 + 0.1, node.details, color=_QUIET, **_SMALL)


def _ports(
    ways: list[list[Spot]], first: Spot, diamonds: set[Spot]
) -> dict[tuple[int, int], Point]:
    """Where each way leaves (0) and meets (-1) a node. Way -1 is the one from the starting dot."""
    sides: dict[tuple[Spot, int], list[tuple[float, int, int]]] = {(first, -1): [(0, -1, -1)]}
    for number, way in enumerate(ways):
        for end, beside in ((0, way[1]), (-1, way[-2])):
            side = way[end], beside.layer - way[end].layer
            sides.setdefault(side, []).append((beside.x, number, end))
    ports = {}
    for (spot, sign), users in sides.items():
        for place, (_, number, end) in enumerate(sorted(users), 1):
            share = 2 * place / (len(users) + 1) - 1
            depth = 1 - abs(share) if spot in diamonds else 1
            ports[number, end] = (
                spot.x + share * spot.width / 2,
                spot.y + sign * depth * spot.height / 2,
            )
    return ports


def _path(way: list[Spot], start: Point, end: Point) -> Path:
    """Straight within a layer, and curved between two."""
    xs = [start[0], *(spot.x for spot in way[1:-1]), end[0]]
    turns = way[0].layer == way[-1].layer
    if turns:  # It goes down to its label and back up, as a U.
        label, lean = way[1], 0.07 if end[0] > start[0] else -0.07
        way, xs = [way[0], label, label, way[-1]], [xs[0], xs[1] - lean, xs[1] + lean, xs[2]]
    points, codes = [start], [Path.MOVETO]
    for (a, ax), (b, bx) in pairwise(zip(way, xs, strict=True)):
        sign = b.layer - a.layer
        # The last stretch is straight, for the arrow's head.
        ay, by = a.y + sign * a.reach, b.y - sign * (b.reach + 0.08 * (b is way[-1]))
        if not sign:
            ay = by = a.y - a.reach
        middle = (ay + by) / 2 if sign else ay + 0.09
        points += [(ax, ay), (ax, middle), (bx, middle), (bx, by)]
        codes += [Path.LINETO, *[Path.CURVE4] * 3]
    return Path([*points, end], [*codes, Path.LINETO])


def _draw_arrow(axes: Axes, path: Path) -> None:
    axes.add_patch(FancyArrowPatch(path=path, arrowstyle="-|>", mutation_scale=11, color=_QUIET))
