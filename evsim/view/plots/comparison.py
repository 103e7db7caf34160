"""A comparison as pictures: all measures in one, or a panel at a time for the report."""

import io
from collections.abc import Callable, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from evsim.study.compare.conclusion import Conclusion
from evsim.study.compare.contrast import Contrast
from evsim.study.compare.convergence import Convergence
from evsim.study.compare.ladder import LADDER
from evsim.study.compare.rung import SET_UPS, AnyRung
from evsim.study.statistics import CONFIDENCE, as_floats
from evsim.view.plots.series import COLOURS, new_figure, saved_figure
from evsim.view.terminal.comparison import by_measure, tone

Drawing = Callable[[Any, Any, str], None]  # Of (panel, result, measure).
_OTHER_COLOURS = ("#777777", "#CC79A7", "#000000", "#6A3D9A", "#8C510A", "#999933")
_MARKERS = "os^DvPX*<>"
_TONES = {"differs": "#B3261E", "equivalent": "#1B7145", "open": "#8A6100"}


def plot_comparison(path: Path, title: str, result: Conclusion) -> None:
    with saved_figure(path, title, *_size(result)) as figure:
        _draw_all(figure, result)


def comparison_figure(result: Conclusion) -> Figure:
    with new_figure("", *_size(result)) as figure:
        _draw_all(figure, result)
    return figure


def _size(result: Conclusion) -> tuple[float, float]:
    rows = len(by_measure(result)) + isinstance(result, Convergence)
    return 10, 1.1 + (2.3 + _room(result)) * rows


def _draw_all(figure: Any, result: Conclusion) -> None:
    """For each measure: its series on each rung, or else its changes, and its means."""
    names, costed = list(by_measure(result)), isinstance(result, Convergence)
    if not names:
        return
    draw_summary: Drawing = draw_steps if costed else draw_estimates
    panels = figure.subplots(len(names) + costed, 2, width_ratios=(5, 3), squeeze=False)
    curved = []
    for (left, right), name in zip(panels, names, strict=False):
        if has_curves(result, name):
            draw_series(left, result, name)
            curved.append(left)
        else:
            draw_changes(left, result, name)
        draw_summary(right, result, name)
    title = f"{result.experiment.window}, with a {CONFIDENCE:.0%} interval"
    panels[0, 1].set_title(title, fontsize=10)
    if isinstance(result, Convergence):
        panels[-1, 0].set_axis_off()
        draw_costs(panels[-1, 1], result, "")
    for first in curved[:1]:
        first.set_title("mean over seeds, with a band of one standard error", fontsize=10)
        if costed:
            panels[-1, 0].legend(*first.get_legend_handles_labels(), loc="upper center")
        else:
            _legend(figure, first, 110)


def picture(draw: Drawing, result: Conclusion, measure: str) -> bytes:
    """One panel as a PNG, narrow enough to read on a phone."""
    with saved_figure(file := io.BytesIO(), "", 4.8, 3.1 + 1.6 * _room(result), dpi=170) as figure:
        draw(panel := figure.subplots(), result, measure)
        if draw is draw_series:
            _legend(figure, panel, 56)
    return file.getvalue()


def has_curves(result: Conclusion, measure: str) -> bool:
    """A statistic has none."""
    return measure not in result.experiment.design.statistics


def coinciding(result: Conclusion, measure: str) -> list[list[str]]:
    """The groups of rungs whose curves are the same in every run."""
    groups: dict[bytes, list[str]] = {}
    for rung, runs in result.experiment.runs.items():
        if runs and has_curves(result, measure):
            curves = [runs[seed].curves[measure] for seed in sorted(runs)]
            groups.setdefault(np.array(curves).tobytes(), []).append(str(rung))
    return [names for names in groups.values() if names[1:]]


def _room(result: Conclusion) -> float:
    """Inches more for a panel that names many rungs."""
    rungs = 0 if isinstance(result, Convergence) else len(result.experiment.runs)
    return 0.18 * max(rungs - len(LADDER), 0)


def draw_series(panel: Any, result: Conclusion, measure: str) -> None:
    experiment = result.experiment
    shade = 1 / max(len(experiment.runs), len(LADDER))  # Bands often lie on one another.
    colours = _colours(result)
    for place, (rung, colour) in enumerate(colours.items()):
        runs = [run for _, run in sorted(experiment.runs[rung].items())]
        times = runs[0].curves["time"]
        values = np.ma.masked_invalid([run.curves[measure] for run in runs])
        means = values.mean(axis=0).filled(np.nan)
        errors = (values.std(axis=0, ddof=1) / np.sqrt(values.count(axis=0))).filled(np.nan)
        # The rungs' markers take turns along the axis, so a curve shows under another.
        gap = max(len(times) // 4, len(colours)) if len(times) > len(colours) else 1
        panel.plot(
            times,
            means,
            color=colour,
            lw=1.3,
            marker=_MARKERS[place % len(_MARKERS)],
            markevery=(int((place + 0.5) * gap / len(colours)), gap),
            ms=6,
            mec="white",
            mew=0.5,
            label=str(rung),
        )
        panel.fill_between(times, means - errors, means + errors, color=colour, alpha=shade, lw=0)
    for line in [*panel.lines]:  # Or a later curve would be drawn through them.
        style = {"marker": line.get_marker(), "markevery": line.get_markevery(), "mew": 0.5}
        panel.plot(*line.get_data(), ls="", color=line.get_color(), ms=6, mec="white", **style)
    panel.margins(x=0)
    panel.set(xlabel=f"time{_draw_warmup(panel, result, measure)}", ylabel=measure)


def _draw_warmup(panel: Any, result: Conclusion, measure: str) -> str:
    """Gives what the label of the axis says of it."""
    chosen, words = result.experiment.chosen_warmup, []
    if result.warmup:
        panel.axvspan(0, result.warmup, color="black", alpha=0.07, lw=0)
        words.append("shaded: warm-up")
    if chosen and measure in chosen.settled:
        panel.axvline(chosen.settled[measure], color="black", ls=":", lw=1.2)
        words.append(f"dotted: settles at {chosen.settled[measure]:g}")
    elif chosen:
        words.append("it does not settle")
    return f" ({'; '.join(words)})" if words else ""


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
    if len({row.baseline for row in rows}) == 1:
        _name_rows(panel, [row.rung for row in rows])
        panel.set_xlabel(f"{measure}\nchange from {rows[0].baseline}\n(grey: margin)")
    else:
        _name_rows(panel, [f"{row.baseline}\n→ {row.rung}" for row in rows])
        panel.set_xlabel(f"{measure}\nchange (grey: margin)")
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


def _legend(figure: Any, panel: Any, characters: int) -> None:
    lines, names = panel.get_legend_handles_labels()
    columns = max(characters // (max(map(len, names), default=0) + 7), 1)
    figure.legend(lines, names, loc="outside lower center", ncols=columns)


def _colours(result: Conclusion) -> dict[AnyRung, Any]:
    """For the rungs that have a run. An engine has the same colour in every comparison."""
    rungs = [rung for rung, runs in result.experiment.runs.items() if runs]
    if isinstance(result, Convergence):
        shades = matplotlib.colormaps["plasma"](np.linspace(0.95, 0.2, len(rungs)))
        return {r: shade if r.step else "black" for r, shade in zip(rungs, shades, strict=True)}
    if result.experiment.ladder.kind == SET_UPS:
        return dict(zip(rungs, cycle((*COLOURS[::-2], *COLOURS[1::2], *_OTHER_COLOURS))))
    usual = {(rung.engine, rung.effects): c for rung, c in zip(LADDER, COLOURS, strict=True)}
    others, colours = cycle(_OTHER_COLOURS), {}
    for rung in rungs:
        own = usual.get((rung.engine, rung.effects or "")) or usual.get((rung.engine, "start"))
        colours[rung] = own if own and rung.schedule == "random" else next(others)
    return colours
