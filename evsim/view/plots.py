"""Results as pictures, made without pyplot so that no window or global state is involved."""

import textwrap
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from evsim.engine.result import Result
from evsim.study.comparison import Comparison, Rung
from evsim.study.statistics import CONFIDENCE, estimate, is_number, numeric

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ("#D55E00", "#E69F00", "#009E73", "#56B4E9", "#0072B2")
_MOST_POINTS = 600  # In one curve of a comparison.
_STYLE: Any = {
    "text.parse_math": False,  # A name with $ in it stays text.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#E8E8E8",
    "axes.axisbelow": True,
    "legend.frameon": False,
}


def plot_run(path: Path, title: str, result: Result) -> None:
    """Each numeric measure against time. With none, the outcomes of each interaction."""
    names = [name for name, values in result.series.items() if name != "time" and numeric(values)]
    title += " (partial)" if result.partial else ""
    with _figure(path, title, 8, 1.2 + 1.7 * max(len(names), 1)) as figure:
        panels = figure.subplots(max(len(names), 1), sharex=True, squeeze=False)[:, 0]
        if not names:
            panels[0].barh(
                list(result.outcomes), [sum(c.values()) for c in result.outcomes.values()]
            )
            panels[0].set_xlabel("records")
            return
        for panel, name in zip(panels, names, strict=True):
            marker = "." if len(result.series[name]) <= 30 else ""
            panel.plot(result.series["time"], _floats(result.series[name]), marker + "-", lw=1.2)
            panel.set_ylabel(name)
        panels[-1].set_xlabel("time")


def plot_comparison(path: Path, title: str, comparison: Comparison) -> None:
    """For each measure: its course on each engine, and its mean after the warm-up."""
    names = comparison.measures
    title += " (partial)" if comparison.partial else ""
    with _figure(path, title, 10, 1.1 + 2.3 * len(names)) as figure:
        if not names:
            return
        panels = figure.subplots(len(names), 2, width_ratios=(5, 3), squeeze=False)
        for (course, summary), name in zip(panels, names, strict=True):
            _draw_courses(course, comparison, name)
            _draw_estimates(summary, comparison, name)
        panels[0, 0].set_title(f"mean over seeds, with a {CONFIDENCE:.0%} band", fontsize=10)
        panels[0, 1].set_title(f"after the warm-up, with a {CONFIDENCE:.0%} interval", fontsize=10)
        panels[-1, 0].set_xlabel("time (the warm-up is shaded)")
        handles, labels = panels[0, 0].get_legend_handles_labels()
        figure.legend(handles, labels, loc="outside lower center", ncols=len(labels))


def _draw_courses(panel: Any, comparison: Comparison, name: str) -> None:
    for colour, (rung, runs) in zip(COLOURS, comparison.runs.items(), strict=False):
        series = [result.series for result in runs.values()]
        stride = -(-len(series[0]["time"]) // _MOST_POINTS)
        times = series[0]["time"][::stride]
        points = [estimate(at) for at in zip(*(s[name][::stride] for s in series), strict=True)]
        # Dashed, because it often lies exactly on the curve of the rung before.
        line = "--" if rung == Rung("event", "start") else "-"
        means = _floats(p.mean for p in points)
        panel.plot(times, means, line, color=colour, lw=1.3, label=str(rung))
        low, high = _floats(p.low for p in points), _floats(p.high for p in points)
        panel.fill_between(times, low, high, color=colour, alpha=0.16, lw=0)
    panel.axvspan(0, comparison.warmup, color="black", alpha=0.05, lw=0)
    panel.margins(x=0)
    panel.set_ylabel(name)


def _draw_estimates(panel: Any, comparison: Comparison, name: str) -> None:
    estimates = comparison.estimates(name)
    for y, (colour, e) in enumerate(zip(COLOURS, estimates.values(), strict=False)):
        panel.plot(_floats([e.low, e.high]), [y, y], color=colour, lw=2)
        panel.plot(_floats([e.mean]), [y], "o", color=colour, ms=5)
    panel.set_yticks(range(len(estimates)), [str(rung) for rung in estimates])
    panel.set_ylim(len(estimates) - 0.5, -0.5)
    panel.set_xlabel(name)


def _floats(values: Iterable[Any]) -> Any:
    """A missing value becomes a gap."""
    return np.array([float(value) if is_number(value) else np.nan for value in values])


@contextmanager
def _figure(path: Path, title: str, width: float, height: float) -> Iterator[Figure]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(width, height), layout="constrained")
        figure.suptitle(textwrap.fill(title, int(10 * width)))
        yield figure
        figure.savefig(path, dpi=110)
