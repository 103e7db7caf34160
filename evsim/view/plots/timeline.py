"""The trace as a picture: a lane per agent."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import accumulate, takewhile
from numbers import Integral
from statistics import median_high
from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from evsim.auditing.overlaps import audit
from evsim.engine.history.records import KEPT
from evsim.engine.output.result import Result
from evsim.model import checks
from evsim.model.agent import Agent
from evsim.model.errors import EvsimError
from evsim.model.interaction import OFF_DUTY
from evsim.results.lanes import HELD, SHARED, SOURCE, WAITING, Bar, Names, Stacks, bars, trace_of
from evsim.view.plots.series import new_figure

LANES, MOST_LANES = 24, 200  # Unless the agents are given; and if they are.
PER_LANE, MOST_BARS = 40, 50_000  # Side by side, unless the end is given; and in all, if it is.
_MOST_READ = 100_000  # Bars, in any lane, after which an end that was not given is set.
_MOST_OVERLAPS = 20_000
_TALLEST = 6  # Levels in a stack, beyond which its bars get thinner.
_WIDTH, _LEVEL = 8.0, 0.26  # Inches.
_LETTERS = 105  # That fit across the axes.
FORBIDDEN = "#D55E00"
_FILL_AND_INK = {
    SOURCE: ("#0072B2", "white"),
    HELD: ("#E69F00", "black"),
    SHARED: ("#A5D8F3", "black"),
    WAITING: ("#D9D9D9", "black"),
    KEPT: ("#CC79A7", "black"),
    OFF_DUTY: ("#555555", "white"),
}
_MARKS = {
    "failed": "X",
    "aborted": "s",
    "interrupted": "D",
    "expired": "o",
    "cancelled": "v",
    "open": ">",
}


@dataclass
class _Window:
    start: float
    end: float
    lanes: list[int]
    bars: list[Bar] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # What is left out.


def timeline_figure(
    result: Result,
    start: float,
    end: float | None,
    agents: Iterable[int | Agent] | None,
    labels: Mapping[int, str] | None,
    part: Any = None,
) -> Figure:
    """It is drawn in `part`, if that is given: a part of another figure."""
    if not isinstance(labels, Mapping | None):
        raise EvsimError(f"labels must map ids to text, as in {{0: 'the desk'}}, not {labels!r}.")
    given = None if agents is None else _named(agents)
    window = _choose(result, start, end, None if given is None else list(given))
    stacks, names = Stacks(), Names(result.trace)
    levels = [stacks.place(bar) for bar in window.bars]
    for bar in window.bars:
        names.note(bar)

    depths = {(a, s): stacks.depth(a, s) for a in window.lanes for s in (False, True)}
    heights = {stack: min(depth, _TALLEST) for stack, depth in depths.items()}
    sizes = [max(heights[a, False] + heights[a, True], 1) + 0.4 for a in window.lanes]
    edges = [0.0, *accumulate(sizes)]
    tops = {agent: edge + 0.2 for agent, edge in zip(window.lanes, edges, strict=False)}
    placed = []
    for bar, level in zip(window.bars, levels, strict=True):
        stack = bar.agent, bar.role == SHARED
        height = heights[stack] / depths[stack]
        top = tops[bar.agent] + (heights[bar.agent, False] if bar.role == SHARED else 0)
        placed.append((bar, top + level * height, height))

    height = 1.15 + _LEVEL * max(edges[-1], 1)
    with nullcontext(part) if part else new_figure("", _WIDTH, height) as figure:
        axes = figure.subplots()
        _draw_bars(axes, window, placed)
        _draw_outcomes(axes, window, placed)
        _draw_overlaps(axes, window, {a: (tops[a], heights[a, False]) for a in window.lanes})
        texts = [(labels or {}).get(a) or (given or {}).get(a) or names.of(a) for a in window.lanes]
        middles = [edge + size / 2 for edge, size in zip(edges, sizes, strict=False)]
        axes.set_yticks(middles, [cut(str(text), 30) for text in texts], parse_math=False)
        axes.set_yticks(edges, minor=True)
        axes.tick_params(axis="y", which="both", length=0)
        axes.grid(False, axis="y")
        axes.grid(True, axis="y", which="minor")
        axes.set(xlim=(window.start, window.end), ylim=(max(edges[-1], 1), 0), xlabel="time")
        if window.notes:
            axes.set_title(" ".join(window.notes), fontsize=8, loc="right", color="#555555")
        if window.bars:
            figure.legend(loc="outside lower center", ncols=6, fontsize=8)
    return figure


def _named(agents: Iterable[int | Agent]) -> dict[int, str | None]:
    if not isinstance(agents, Iterable) or isinstance(agents, str):
        raise EvsimError(f"agents must be a list of agents or of their ids, not {agents!r}.")
    found: dict[int, str | None] = {}
    for agent in agents:
        if isinstance(agent, Agent):
            found[agent.id] = repr(agent)
        elif isinstance(agent, Integral) and not isinstance(agent, bool) and agent >= 0:
            found[int(agent)] = None
        else:
            raise EvsimError(f"agents must hold agents or their ids, not {agent!r}.")
        if len(found) > MOST_LANES:
            raise EvsimError(f"A timeline has at most {MOST_LANES} lanes. Give fewer agents.")
    return found


def _choose(result: Result, start: float, end: float | None, agents: list[int] | None) -> _Window:
    """Reads the trace no further than the window's end."""
    start = checks.non_negative(start, "start")
    last = result.until if end is None else checks.non_negative(end, "end")
    if start >= min(last, result.until):
        raise EvsimError(
            f"There is no time from {start:g} to {last:g} in a run from 0 to {result.until:g}."
        )
    window = _Window(start, last, agents or [])
    early = takewhile(lambda record: record.decided < last, trace_of(result))
    records = (record for record in early if record.end is None or record.end >= start)
    lanes, others, stacks, across = set(window.lanes), False, Stacks(), Counter[int]()
    full = False
    for read, bar in enumerate(bars(records, result.until)):
        if bar.start >= last or (full and bar.start > start):
            window.end = min(bar.start, last)
            break
        if bar.start < start and bar.end <= start:
            continue
        if agents is None and len(lanes) < LANES:
            lanes.add(bar.agent)
        if bar.agent in lanes:
            window.bars.append(bar)
            across[bar.agent] += stacks.place(bar) == 0
        others |= bar.agent not in lanes
        if end is None:
            full |= across[bar.agent] >= PER_LANE or len(window.bars) >= MOST_BARS // 10
            full |= agents is None and read >= _MOST_READ
        if len(window.bars) > MOST_BARS:
            raise EvsimError(
                f"A timeline has at most {MOST_BARS:,} bars, and this one has more by time "
                f"{bar.start:g}. Give an earlier end or fewer agents, or use to_chrome_trace."
            )
    if agents is None:
        window.lanes = sorted(lanes)
        if others:
            window.notes.append(f"The first {LANES} agents to take part; agents= picks others.")
            # Where agents come and go, a few long-lived ones would squeeze the rest to the left.
            typical = median_high({bar.agent: bar.end for bar in window.bars}.values())
            if end is None and typical > start:
                window.end = min(window.end, typical)
    if not window.bars:
        window.notes.append("No record of these agents lies in this time.")
    if window.end < last:
        window.notes.append(f"The run goes on to {last:g}; end= shows more.")
    window.bars = [bar for bar in window.bars if bar.start < window.end or bar.end == window.end]
    return window


def _draw_bars(axes: Axes, window: _Window, placed: list[tuple[Bar, float, float]]) -> None:
    letter = (window.end - window.start) / _LETTERS
    for role, (fill, ink) in _FILL_AND_INK.items():
        boxes, outlines = [], []
        for bar, top, height in placed:
            if bar.role != role:
                continue
            left, right = max(bar.start, window.start), min(bar.end, window.end)
            boxes.append(_box(left, right, top + 0.06 * height, 0.88 * height))
            # A white outline parts neighbours, but would hide a bar that is as thin as itself.
            outlines.append("white" if right - left > letter / 2 and height > 0.2 else fill)
            name, room = bar.record.interaction, int((right - left) / letter - 0.5)
            if role == WAITING and bar.record.resumes is not None:
                name = f"waiting to go on: {name}" if room >= len(name) + 18 else "wait"
            elif role == WAITING:
                name = f"waiting: {name}" if room >= len(name) + 9 else "wait"
            if height > 0.6 and room >= min(len(name), 3):
                middle = (left + right) / 2, top + height / 2
                style: Any = {"ha": "center", "va": "center_baseline", "in_layout": False}
                axes.text(*middle, cut(name, room), color=ink, fontsize=7.5, **style)
        if boxes:
            axes.add_collection(PolyCollection(boxes, fc=fill, ec=outlines, lw=0.8, label=role))


def _draw_outcomes(axes: Axes, window: _Window, placed: list[tuple[Bar, float, float]]) -> None:
    ends = defaultdict(list)
    for bar, top, height in placed:
        served = bar.role == WAITING and bar.record.start is not None
        if bar.end <= window.end and not served:
            ends[bar.record.outcome].append((bar.end, top + height / 2))
    for outcome, mark in _MARKS.items():
        if outcome in ends:
            style: Any = {"ms": 5.5, "mfc": "black", "mec": "white", "mew": 0.5, "clip_on": False}
            axes.plot(*zip(*ends[outcome], strict=True), mark, label=outcome, zorder=4, **style)


def _draw_overlaps(axes: Axes, window: _Window, held: dict[int, tuple[float, int]]) -> None:
    records = {bar.record.id: bar.record for bar in window.bars if bar.role != SHARED}
    found = audit(records.values(), limit=_MOST_OVERLAPS)
    spans: dict[int, list[list[float]]] = defaultdict(list)
    for overlap in found.overlaps:
        left = max(overlap.start, window.start)
        right = window.end if overlap.end is None else min(overlap.end, window.end)
        if overlap.agent in held and left < right:
            own = spans[int(overlap.agent)]
            if own and left <= own[-1][1]:
                own[-1][1] = max(own[-1][1], right)
            else:
                own.append([left, right])
    if boxes := [_box(left, right, *held[a]) for a, own in spans.items() for left, right in own]:
        style: Any = {"fc": "none", "ec": FORBIDDEN, "lw": 1.8, "hatch": "//", "zorder": 2}
        axes.add_collection(PolyCollection(boxes, label="forbidden overlap", **style))
    if found.unlisted:
        window.notes.append(f"Overlaps are marked only up to {found.overlaps[-1].start:g}.")


def _box(left: float, right: float, top: float, height: float) -> list[tuple[float, float]]:
    return [(left, top), (right, top), (right, top + height), (left, top + height)]


def cut(text: str, room: int) -> str:
    # An SVG file with a control code in it does not open.
    text = re.sub(r"[\x00-\x1f\ufffe\uffff]", "\ufffd", " ".join(text.split()))
    return text if len(text) <= room else f"{text[: room - 1]}…"
