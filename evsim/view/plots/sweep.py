"""A sweep as pictures: its means against what was varied, and the choice of its warm-up."""

import os
import textwrap
from itertools import count
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from evsim.files.formats import as_text
from evsim.files.privacy import without_folders
from evsim.files.writing import replacing
from evsim.model.errors import EvsimError, shortened
from evsim.study.statistics import CONFIDENCE, Estimate, as_floats, is_number
from evsim.study.sweep.result import SweepResult
from evsim.view.plots.series import COLOURS, new_figure

_COLOURS = (COLOURS[4], *COLOURS[:4], "#CC79A7", "#000000", "#777777")
_MARKERS = "os^Dv<>P"  # Lines that lie on top of each other still show.
_MOST_OUTPUTS, _MOST_PARAMETERS, _MOST_INTERVALS = 12, 5, 200


def sweep_figure(result: SweepResult, what: str) -> Figure:
    return _warmup_figure(result) if what == "warmup" else means_figure(result, result.layout.main)


def means_figure(result: SweepResult, outputs: tuple[str, ...]) -> Figure:
    """A grid gets a line for each value of the other parameters, and any other design points."""
    firsts = [runs[0] for runs in result.combinations]
    texts = {name: [as_text(row[name]) for row in firsts] for name in result.layout.varied}
    # Along the axis goes a number if there is one, and then whatever has most values.
    across = sorted(
        texts, key=lambda n: (not all(_is_amount(row[n]) for row in firsts), -len(set(texts[n])))
    )
    lines: dict[str, list[int]] = {}
    for place in range(len(firsts)):
        lines.setdefault(", ".join(f"{n}={texts[n][place]}" for n in across[1:]), []).append(place)
    joined = len(lines) <= len(_COLOURS) and (len(lines) < len(firsts) or len(lines) == 1)
    names = across[:1] if joined else [n for n in texts if n in across[:_MOST_PARAMETERS]]
    groups = lines if joined else {"": [*range(len(firsts))]}
    cells = [(output, name) for output in outputs[:_MOST_OUTPUTS] for name in names or [""]]
    columns = min(len(cells), 2) if joined else len(names)
    rows = -(-len(cells) // columns)
    title = f"Means over times {result.warmup:g} to {result.until:g}"
    title += f", with {CONFIDENCE:.0%} intervals" * (result.layout.replications > 1)
    if len(outputs) > _MOST_OUTPUTS or (not joined and len(names) < len(texts)):
        title += " (only some of the columns)"
    width = 5.2 if columns == 1 else min(4.4 * columns, 11)
    with new_figure(title, width, 0.9 + 2.5 * rows + 0.12 * len(groups)) as figure:
        for place, (output, name) in enumerate(cells, 1):
            panel = figure.add_subplot(rows, columns, place)
            _draw_means(panel, result, output, name, groups, joined)
        if len(groups) > 1:
            handles = figure.axes[0].get_legend_handles_labels()
            figure.legend(*handles, loc="outside lower center", ncols=2 * columns, fontsize=8)
    return figure


def _draw_means(
    panel: Any,
    result: SweepResult,
    output: str,
    name: str,
    groups: dict[str, list[int]],
    joined: bool,
) -> None:
    xs: list[Any] = [runs[0][name] if name else "" for runs in result.combinations]
    if amounts := all(map(_is_amount, xs)):
        whole = all(type(x) is int for x in xs)
        panel.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole))
    else:
        ticks = {text: place for place, text in enumerate(dict.fromkeys(map(as_text, xs)))}
        xs = [ticks[as_text(x)] for x in xs]
        shown = [*ticks][:: -(-len(ticks) // 12)]
        turned = {"rotation": 30, "ha": "right"} if sum(map(len, shown)) > 36 else {}
        panel.set_xticks([ticks[t] for t in shown], [_label(t, 18) for t in shown], **turned)
        panel.set_xlim(-0.5, len(ticks) - 0.5)
    for index, (label, places) in enumerate(groups.items()):
        places = sorted(places, key=xs.__getitem__)
        found: list[Estimate] = [result.estimate(place, output) for place in places]
        shift = 0 if amounts else 0.5 * (index - (len(groups) - 1) / 2) / len(groups)
        at, colour = [xs[place] + shift for place in places], _COLOURS[index]
        style = _MARKERS[index] + "-" * (joined and amounts)
        size = 5 if len(places) < 50 else 2
        means = as_floats(each.mean for each in found)
        panel.plot(at, means, style, color=colour, ms=size, lw=1.2, label=f" {_label(label, 50)}")
        if len(places) <= _MOST_INTERVALS:
            low, high = as_floats(e.low for e in found), as_floats(e.high for e in found)
            panel.vlines(at, low, high, color=colour, lw=1.2, alpha=0.6)
    panel.set(xlabel=name, ylabel=textwrap.fill(output, 28))


def _warmup_figure(result: SweepResult) -> Figure:
    chosen, pilots = result.layout.chosen, result.layout.pilots
    if chosen is None:
        raise EvsimError("Only the call that chose the warm-up, with warmup='auto', can plot that.")
    names = [*chosen.settled, *chosen.unsettled][:_MOST_OUTPUTS]
    title = f"MSER-5 leaves out the time up to {chosen.time:g}. Each curve is a combination's mean."
    with new_figure(title, 8, 1 + 1.7 * len(names)) as figure:
        panels = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
        for panel, name in zip(panels, names, strict=True):
            for curves in (each for each in pilots if name in each):
                panel.plot(curves["time"], curves[name], color=_COLOURS[0], lw=0.9, alpha=0.6)
            panel.axvspan(0, chosen.time, color="black", alpha=0.08, lw=0)
            if (time := chosen.settled.get(name)) is not None:
                panel.axvline(time, color=_COLOURS[1], ls="--")
            said = "does not settle" if time is None else f"settles at {time:g}"
            panel.set_title(f"{name}: {said}", loc="left", fontsize=10)
        panels[-1].set(xlabel="time", xlim=(0, result.until))
    return figure


def save_warmup(folder: Path, result: SweepResult) -> Path:
    """Under a name that is not taken."""
    names = (folder / f"warmup{f'-{n}' * (n > 1)}.png" for n in count(1))
    path = next(each for each in names if not os.path.lexists(each))
    with replacing(path, new=True) as file:
        _warmup_figure(result).savefig(file, format="png", dpi=110)
    return path


def _is_amount(value: Any) -> bool:
    return is_number(value) and not isinstance(value, bool)


def _label(text: str, most: int) -> str:
    return shortened(without_folders(text), most)
