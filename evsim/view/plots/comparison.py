"""A comparison as pictures: all measures in one, or a panel at a time for the report."""

import io
from collections.abc import Callable, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.ticker import NullLocator

from evsim.study.compare.conclusion import Conclusion
from evsim.study.compare.contrast import Contrast
from evsim.study.compare.convergence import Convergence
from evsim.study.compare.ladder import LADDER, Rung
from evsim.study.compare.rung import AnyRung
from evsim.study.statistics import CONFIDENCE, as_floats, estimate
from evsim.view.plots.series import COLOURS, saved_figure
from evsim.view.terminal.comparison import by_measure, tone

Drawing = Callable[[Any, Any, str], None]  # Of (panel, result, measure).
_OTHER_COLOURS = ("#777777", "#CC79A7", "#000000", "#6A3D9A", "#8C510A", "#999933")
_TONES = {"differs": "#B3261E", "equivalent": "#1B7145", "open": "#8A6100"}


def plot_comparison(path: Path, title: str, result: Conclusion) -> None:
    """For each measure: its series on each rung, and its mean after the warm-up."""
    names, costed = list(by_measure(result)), isinstance(result, Convergence)
    draw_summary: Drawing = draw_steps if costed else draw_estimates
    height = 2.3 + _room(result)
    with saved_figure(path, title, 10, 1.1 + height * (len(names) + costed)) as figure:
        if not names:
            return
        panels = figure.subplots(len(names) + costed, 2, width_ratios=(5, 3), squeeze=False)
        for (series, summary), name in zip(panels, names, strict=False):
            draw_series(series, result, name)
            draw_summary(summary, result, name)
        panels[0, 0].set_title(f"mean over seeds, with a {CONFIDENCE:.0%} band", fontsize=10)
        panels[0, 1].set_title(f"after the warm-up, with a {CONFIDENCE:.0%} interval", fontsize=10)
        if isinstance(result, Convergence):
            panels[-1, 0].set_axis_off()
            draw_costs(panels[-1, 1], result, "")
            panels[-1, 0].legend(*panels[0, 0].get_legend_handles_labels(), loc="upper center")
        else:
            _legend(figure, panels[0, 0], 5)


def picture(draw: Drawing, result: Conclusion, measure: str) -> bytes:
    """One panel as a PNG, narrow enough to read on a phone."""
    with saved_figure(file := io.BytesIO(), "", 4.8, 3.1 + 1.6 * _room(result), dpi=170) as figure:
        draw(panel := figure.subplots(), result, measure)
        if draw is draw_series:
            _legend(figure, panel, 3)
    return file.getvalue()


def _room(result: Conclusion) -> float:
    """Inches more for a panel that names many rungs."""
    rungs = 0 if isinstance(result, Convergence) else len(result.experiment.runs)
    return 0.18 * max(rungs - len(LADDER), 0)


def draw_series(panel: Any, result: Conclusion, measure: str) -> None:
    experiment = result.experiment
    shade = 0.8 / max(len(experiment.runs), len(LADDER))  # Bands often lie on one another.
    for rung, colour in _colours(result).items():
        runs = [run for _, run in sorted(experiment.runs[rung].items())]
        times = runs[0].curves["time"]
        points = [estimate(at) for at in np.transpose([r.curves[measure] for r in runs]).tolist()]
        # Dashed, because it often lies exactly on its baseline's curve.
        line = "--" if rung == Rung("event", "start") or ":" in str(rung) else "-"
        means = as_floats(p.mean for p in points)
        panel.plot(times, means, line, color=colour, lw=1.3, label=str(rung))
        low, high = as_floats(p.low for p in points), as_floats(p.high for p in points)
        panel.fill_between(times, low, high, color=colour, alpha=shade, lw=0)
    panel.axvspan(0, experiment.design.warmup, color="black", alpha=0.05, lw=0)
    panel.margins(x=0)
    panel.set(xlabel="time (the warm-up is shaded)", ylabel=measure)


def draw_estimates(panel: Any, result: Conclusion, measure: str) -> None:
    rows = by_measure(result)[measure]
    for y, (row, colour) in enumerate(zip(rows, _colours(result).values(), strict=True)):
        panel.plot(as_floats(row.runs), [y + 0.25] * len(row.runs), "|", color=colour, ms=4)
        panel.plot(as_floats([row.low, row.high]), [y, y], color=colour, lw=2)
        panel.plot(as_floats([row.mean]), [y], "o", color=colour, ms=5)
    _name_rows(panel, [row.rung for row in rows])
    panel.set_xlabel(f"{measure} (each tick is a run)")


def draw_changes(panel: Any, result: Conclusion, measure: str) -> None:
    rows = [row for row in by_measure(result)[measure] if row.baseline]
    panel.axvline(0, color="#555555", lw=0.8)
    for y, row in enumerate(rows):
        margin, colour = row.margin or 0.0, _TONES[tone(row)]
        panel.fill_between([-margin, margin], y - 0.3, y + 0.3, color="#DDDDDD", lw=0)
        panel.plot(as_floats([row.difference_low, row.difference_high]), [y, y], color=colour, lw=2)
        panel.plot(as_floats([row.difference]), [y], "o", color=colour, ms=5)
    _name_rows(panel, [f"{row.baseline}\n→ {row.rung}" for row in rows])
    panel.set_xlabel("change (the margin is shaded)")
    panel.locator_params(axis="x", nbins=4)  # Long names leave little width.


def draw_steps(panel: Any, result: Convergence, measure: str) -> None:
    rows = by_measure(result)[measure]
    stepped = [row for row in rows if row.step is not None]
    for event in (row for row in rows if row.step is None and row.mean is not None):
        _draw_reference(panel, event, result.experiment.margins[measure].at(event.mean or 0.0))
    panel.plot([row.step for row in stepped], as_floats(r.mean for r in stepped), color="#999999")
    for row in stepped:
        colour = _TONES[tone(row)]
        panel.plot([row.step] * 2, as_floats([row.low, row.high]), color=colour, lw=2)
        panel.plot([row.step], as_floats([row.mean]), "o", color=colour, ms=5)
    if not any(row.mean or row.high for row in rows):
        panel.set_ylim(-1, 1)  # Or Matplotlib would magnify its own rounding.
    _step_axis(panel, result, "step (dashed: event; grey: margin)")
    panel.set_ylabel(measure)


def draw_costs(panel: Any, result: Convergence, measure: str) -> None:
    sizes = [step.step for step in result.steps]
    panel.axhline(1, color="black", ls="--", lw=1)
    panel.plot(sizes, as_floats(s.cpu for s in result.steps), "o-", label="CPU time")
    panel.plot(sizes, as_floats(s.interactions for s in result.steps), "s-", label="interactions")
    _step_axis(panel, result, "step")
    panel.set_ylim(0, 1.1 * panel.get_ylim()[1])
    panel.set_ylabel("cost (event is 1)")
    panel.legend()


def _draw_reference(panel: Any, event: Contrast, margin: float) -> None:
    mean = event.mean or 0.0
    panel.axhspan(mean - margin, mean + margin, color="#DDDDDD", lw=0)
    panel.axhline(mean, color="black", ls="--", lw=1)
    for end in (event.low, event.high):
        if end is not None:
            panel.axhline(end, color="black", ls=":", lw=0.7)


def _step_axis(panel: Any, result: Convergence, label: str) -> None:
    sizes = [step.step for step in result.steps]
    panel.set(xscale="log", xlabel=label, xlim=(max(sizes) * 1.3, min(sizes) / 1.3))
    panel.set_xticks(sizes, [f"{size:g}" for size in sizes])
    panel.xaxis.set_minor_locator(NullLocator())


def _name_rows(panel: Any, names: Sequence[str]) -> None:
    panel.set_yticks(range(len(names)), names)
    panel.set_ylim(max(len(names), 1) - 0.5, -0.5)


def _legend(figure: Any, panel: Any, columns: int) -> None:
    figure.legend(*panel.get_legend_handles_labels(), loc="outside lower center", ncols=columns)


def _colours(result: Conclusion) -> dict[AnyRung, Any]:
    """For the rungs that have a run. An engine has the same colour in every comparison."""
    rungs = [rung for rung, runs in result.experiment.runs.items() if runs]
    if isinstance(result, Convergence):
        shades = matplotlib.colormaps["plasma"](np.linspace(0.95, 0.2, len(rungs)))
        return {r: shade if r.step else "black" for r, shade in zip(rungs, shades, strict=True)}
    usual = {(rung.engine, rung.effects): c for rung, c in zip(LADDER, COLOURS, strict=True)}
    others, colours = cycle(_OTHER_COLOURS), {}
    for rung in rungs:
        own = usual.get((rung.engine, rung.effects or "")) or usual.get((rung.engine, "start"))
        colours[rung] = own if own and rung.schedule == "random" else next(others)
    return colours
