"""Results as pictures, made without pyplot so that no window or global state is involved."""

import io
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

import matplotlib
from matplotlib.figure import Figure

from evsim.engine.output.result import Result
from evsim.files.privacy import without_folders
from evsim.files.writing import replacing
from evsim.study.statistics import as_floats, numeric

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ("#D55E00", "#E69F00", "#009E73", "#56B4E9", "#0072B2")
_STYLE: Any = {
    "text.parse_math": False,  # A name with $ in it stays text.
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#E8E8E8",
    "axes.axisbelow": True,
    "legend.frameon": False,
}


class Picture(Figure):
    """A figure that a notebook shows even if pyplot was never loaded."""

    def draw(self, renderer: Any) -> None:
        # Ticks and their labels are made as they are drawn, so the style is needed again.
        with styled():
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        self.savefig(file := io.BytesIO(), format="png", dpi="figure")
        return file.getvalue()


def plot_run(path: Path, title: str, result: Result) -> None:
    _save(series_figure(result, title), path, dpi=110)


def series_figure(result: Result, title: str = "") -> Figure:
    """Each numeric measure against time. With none, the outcomes of each interaction."""
    names = [name for name, values in result.series.items() if name != "time" and numeric(values)]
    title += " (partial)" if result.partial else ""
    with new_figure(title.strip(), 8, 1.2 + 1.7 * max(len(names), 1)) as figure:
        panels = figure.subplots(max(len(names), 1), sharex=True, squeeze=False)[:, 0]
        if not names:
            panels[0].barh(
                list(result.outcomes), [sum(c.values()) for c in result.outcomes.values()]
            )
            panels[0].set_xlabel("records")
            return figure
        for panel, name in zip(panels, names, strict=True):
            marker = "." if len(result.series[name]) <= 30 else ""
            panel.plot(result.series["time"], as_floats(result.series[name]), marker + "-", lw=1.2)
            panel.set_ylabel(name)
        panels[-1].set_xlabel("time")
    return figure


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


@contextmanager
def new_figure(title: str, width: float, height: float) -> Iterator[Figure]:
    with styled():
        figure = Picture(figsize=(width, height), layout="constrained")
        if title:
            figure.suptitle(textwrap.fill(without_folders(title), int(10 * width)))
        yield figure


@contextmanager
def saved_figure(
    path: Path | IO[bytes], title: str, width: float, height: float, dpi: int = 110
) -> Iterator[Figure]:
    with new_figure(title, width, height) as figure:
        yield figure
        _save(figure, path, dpi)


def _save(figure: Figure, path: Path | IO[bytes], dpi: int) -> None:
    with replacing(path) if isinstance(path, Path) else nullcontext(path) as file:
        figure.savefig(file, format="png", dpi=dpi)
