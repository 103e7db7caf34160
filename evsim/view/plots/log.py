"""Any program's log as a picture: a lane per resource, under the numbers running and waiting."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from heapq import heappop, heappush
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from evsim.auditing.logs import OFF_DUTY, Held, Log
from evsim.auditing.reading import as_log
from evsim.auditing.rows import Floats, Ints
from evsim.auditing.times import UNITS, Bound
from evsim.auditing.usage import (
    chosen,
    held_within,
    length_beside,
    levels,
    period_beside,
    period_of,
    text_of_time,
)
from evsim.files.writing import replacing
from evsim.model.errors import EvsimError
from evsim.view.plots.series import new_figure
from evsim.view.plots.timeline import FORBIDDEN, LANES, MOST_BARS, MOST_LANES, cut

# Okabe and Ito's colours and then Tol's, without the red that marks an overlap.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#332288", "#999933", "#882255")
_OTHER, _OFF_DUTY = "#999999", "#E0E0E0"
_OFFENDERS = 6  # Lanes added for agents that have an overlap and are not among the rest.
_TALLEST = 5  # Levels in a lane, beyond which its bars get thinner.
_WIDTH, _LEVEL, _STRIP = 10.0, 0.2, 0.8  # Inches.


@dataclass
class _Panel:
    log: Log
    period: tuple[float, float]
    lanes: list[int]
    bars: Held  # By time.
    level: Ints  # Each bar's place in its lane.
    depths: list[int]
    note: str

    @property
    def edges(self) -> Floats:
        return np.cumsum([0.0, *(min(depth, _TALLEST) + 0.4 for depth in self.depths)])

    def x(self, times: Any) -> Any:
        if not self.log.clock.dated:
            return times
        drawn: Any = dates
        return times / UNITS["days"] + drawn.date2num(datetime(1970, 1, 1))


def log_timeline(
    log: Any,
    start: Bound = None,
    end: Bound = None,
    *,
    agents: Iterable[Any] | None = None,
    beside: Any = None,
    beside_start: Bound = None,
) -> Figure:
    """A log from `start` to `end`, with a lane for each resource, or for each of `agents`.

    `log` is from `read_log`, or is anything that it takes. So is `beside`, of which as long a
    period is drawn underneath, from `beside_start`.
    """
    log = as_log(log)
    period = period_of(log, start, end)
    panels = [_panel(log, period, agents)]
    if beside is not None:
        other = as_log(beside)
        panels.append(_panel(other, period_beside(log, period, other, beside_start), None))
    names: dict[str, float] = defaultdict(float)  # How much of the picture each covers.
    for panel in panels:
        bars = panel.bars.take(panel.log.occupancy[panel.bars.record] != OFF_DUTY)
        widths = (bars.end - bars.begin) / (panel.period[1] - panel.period[0])
        covered = np.bincount(panel.log.interaction[bars.record], widths)
        for kind in np.flatnonzero(covered).tolist():
            names[panel.log.interactions[kind]] += covered[kind]
    colours = dict(zip(sorted(names, key=names.__getitem__, reverse=True), _COLOURS, strict=False))

    heights = [h for p in panels for h in (_STRIP, _LEVEL * max(p.edges[-1], 2))]
    with new_figure("", _WIDTH, sum(heights) + 0.9 * len(panels) + 0.5) as figure:
        grid = figure.subplots(len(heights), height_ratios=heights)
        marks: dict[str, Patch] = {}
        lengths = [period[1] - period[0], length_beside(log, period, panels[-1].log)]
        unit = log.clock.unit or panels[-1].log.clock.unit
        for panel, length, strip, axes in zip(panels, lengths, grid[::2], grid[1::2], strict=False):
            strip.sharex(axes)
            if strip is not grid[0]:
                strip.sharey(grid[0])
            _draw_counts(strip, panel)
            marks |= _draw_lanes(axes, panel, colours)
            _label_times(axes, panel, length, unit)
        grid[0].set_ylim(bottom=0)
        keys = [Patch(fc=colour, label=cut(name, 32)) for name, colour in colours.items()]
        if len(names) > len(colours):
            keys.append(Patch(fc=_OTHER, label=f"{len(names) - len(colours):,} others"))
        if keys := [*keys, *marks.values()]:
            labels = [str(key.get_label()) for key in keys]
            figure.legend(keys, labels, loc="outside lower center", ncols=4, fontsize=8)
    return figure


def save_timeline(figure: Figure, path: Path) -> None:
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=130)


def _panel(log: Log, period: tuple[float, float], agents: Iterable[Any] | None) -> _Panel:
    held, lanes, note = held_within(log, period), chosen(log, agents), ""
    if agents is None:
        if len(lanes) > LANES:
            note = f"The busiest {LANES} of {len(lanes):,}; --agent or agents= picks others."
            busy = np.bincount(held.agent, held.end - held.begin, len(log.agents))
            lanes = lanes[np.argsort(-busy[lanes], kind="stable")[:LANES]]
        lanes = np.array(sorted(lanes.tolist(), key=lambda a: _in_order(log.agents[a])), np.int64)
        steps = levels(held.agent, held.begin, held.end)
        offenders = np.setdiff1d(steps.group[steps.level > log.limits()[steps.group]], lanes)
        lanes = np.concatenate([lanes, offenders[:_OFFENDERS]])
    elif len(lanes) > MOST_LANES:
        raise EvsimError(f"A timeline has at most {MOST_LANES} lanes. Give fewer agents.")
    shown = np.flatnonzero(np.isin(held.agent, lanes))
    if len(shown) > MOST_BARS:
        reached = text_of_time(log, np.sort(held.begin[shown])[MOST_BARS])
        raise EvsimError(
            f"A timeline has at most {MOST_BARS:,} bars, and this one has more by {reached}. Give "
            "an earlier end or fewer agents."
        )
    shown = shown[np.argsort(held.begin[shown], kind="stable")]
    bars = held.take(shown)
    level, depths, limits = np.zeros(len(shown), np.int64), [], log.limits()
    for agent in lanes.tolist():
        own = np.flatnonzero(bars.agent == agent)
        level[own] = _stacked(bars.begin[own], bars.end[own])
        units = limits[agent] if np.isfinite(limits[agent]) else 1
        depths.append(int(max(level[own].max(initial=0) + 1, units)))
    return _Panel(log, period, lanes.tolist(), bars, level, depths, note)


def _in_order(name: object) -> tuple[str, int, str]:
    """Nurse 2 comes before Nurse 10."""
    text = str(name)
    return text.rstrip("0123456789").casefold(), len(text), text


def _stacked(begins: Floats, ends: Floats) -> list[int]:
    """The lowest level that is free for each interval."""
    taken: list[tuple[float, int]] = []
    free: list[int] = []
    found = []
    for begin, end in zip(begins.tolist(), ends.tolist(), strict=True):
        while taken and taken[0][0] <= begin:
            heappush(free, heappop(taken)[1])
        found.append(heappop(free) if free else len(taken))
        heappush(taken, (end, found[-1]))
    return found


def _draw_counts(axes: Axes, panel: _Panel) -> None:
    log, (a, b) = panel.log, panel.period
    known = (log.occupancy != OFF_DUTY) & ~log.start_unknown
    for name, begin, end, colour in (
        ("running", log.start, log.end, "#222222"),
        ("waiting", log.decided, np.fmin(log.start, log.end), _OTHER),
    ):
        begin, end = np.maximum(begin, a), np.fmin(end, b)
        if (inside := known & (begin < end)).any():
            steps = levels(np.zeros(inside.sum(), np.int64), begin[inside], end[inside])
            lasting = np.append(steps.length[:-1] > 0, steps.time[-1] < b)
            times, counts = [a, *steps.time[lasting], b], [0, *steps.level[lasting]]
            x, y = panel.x(np.array(times)), [*counts, counts[-1]]
            axes.step(x, y, where="post", color=colour, lw=0.8, label=name)
    if axes.lines:
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8, handlelength=1)
    axes.yaxis.set_major_locator(MaxNLocator(3, integer=True))
    axes.tick_params(labelbottom=False, labelsize=8)
    path = Path(log.file or ("the simulation" if log.is_run else "the log"))
    title = path.resolve().parent.name if log.is_run and log.file else path.name
    axes.set_title(cut(title, 50), loc="left", fontsize=10)
    axes.set_title(panel.note, loc="right", fontsize=8, color="#555555")


def _draw_lanes(axes: Axes, panel: _Panel, colours: dict[str, str]) -> dict[str, Patch]:
    """Gives the legend's entries for what it drew besides the interactions."""
    log, bars, edges = panel.log, panel.bars, panel.edges
    lane = np.zeros(len(log.agents), np.int64)
    lane[panel.lanes] = np.arange(len(panel.lanes))
    tops, heights = edges[:-1] + 0.2, np.diff(edges) - 0.4
    height = (heights / np.array(panel.depths))[lane[bars.agent]]
    top = tops[lane[bars.agent]] + (panel.level + 0.06) * height
    off = log.occupancy[bars.record] == OFF_DUTY
    named = np.array([colours.get(name, _OTHER) for name in log.interactions], str)
    fills = np.where(off, _OFF_DUTY, named[log.interaction[bars.record]])
    # A white outline parts neighbours, but would hide a bar that is as thin as itself.
    wide = (bars.end - bars.begin > (panel.period[1] - panel.period[0]) / 300) & (height > 0.4)
    boxes = _boxes(panel.x(bars.begin), panel.x(bars.end), top, 0.88 * height)
    outlines, widths = np.where(wide, "white", fills).tolist(), np.where(wide, 0.5, 0.4).tolist()
    if len(boxes):
        axes.add_collection(PolyCollection(boxes, fc=fills.tolist(), ec=outlines, lw=widths))
    marks = {"off duty": Patch(fc=_OFF_DUTY, label="off duty")} if off.any() else {}

    steps = levels(bars.agent, bars.begin, bars.end)
    lasting = np.flatnonzero((steps.length > 0) | (steps.level == 0))
    over = steps.level[lasting] > log.limits()[steps.group[lasting]]
    turns = lasting[np.diff(over, prepend=False)]
    if len(turns):
        own = lane[steps.group[turns[::2]]]
        left, right = (panel.x(steps.time[turns[side::2]]) for side in (0, 1))
        style: Any = {"fc": "none", "ec": FORBIDDEN, "lw": 1.2, "hatch": "///"}
        axes.add_collection(PolyCollection(_boxes(left, right, tops[own], heights[own]), **style))
        marks["overlap"] = Patch(label="forbidden overlap", **style)
    labels = [cut(str(log.agents[agent]), 30) for agent in panel.lanes]
    axes.set_yticks(tops + heights / 2, labels, parse_math=False, fontsize=8)
    axes.set_yticks(edges, minor=True)
    axes.tick_params(axis="y", which="both", length=0)
    axes.grid(False, axis="y")
    axes.grid(True, axis="y", which="minor")
    axes.set_ylim(max(edges[-1], 1), 0)
    return marks


def _label_times(axes: Axes, panel: _Panel, length: float, unit: str | None) -> None:
    clock, first = panel.log.clock, panel.period[0]
    last = max(first + length, panel.period[1])
    axes.set_xlim(panel.x(first), panel.x(last))
    axes.tick_params(axis="x", labelsize=8)
    if last - panel.period[1] > 1e-9 * (last - first):
        axes.axvspan(panel.x(panel.period[1]), panel.x(last), color="#F4F4F4")
        middle = panel.x((panel.period[1] + last) / 2)
        axes.text(middle, 0.5, "ended", transform=axes.get_xaxis_transform(), ha="center")
    if clock.dated:
        drawn: Any = dates
        ticks = drawn.AutoDateLocator(tz=clock.zone or UTC)
        axes.xaxis.set_major_locator(ticks)
        labels = drawn.ConciseDateFormatter(ticks, tz=clock.zone or UTC)
        labels.formats[2] = labels.zero_formats[2] = labels.zero_formats[3] = "%a %d %b"
        axes.xaxis.set_major_formatter(labels)
        axes.xaxis.get_offset_text().set_fontsize(8)
        unit = str(clock.zone or "")
    axes.set_xlabel(f"time ({unit})" if unit else "time", fontsize=8)


def _boxes(left: Floats, right: Floats, top: Floats, height: Floats) -> Any:
    corners = [(left, top), (right, top), (right, top + height), (left, top + height)]
    return np.array(corners).transpose(2, 0, 1)
