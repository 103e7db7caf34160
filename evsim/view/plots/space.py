"""The space as a figure: a panel for each engine and floor, a legend and the time."""

from collections.abc import Iterator
from math import ceil, pi
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection, PolyCollection
from matplotlib.colors import to_rgba, to_rgba_array
from matplotlib.legend_handler import HandlerTuple
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle
from matplotlib.path import Path

from evsim.files.privacy import without_folders
from evsim.model.errors import shortened
from evsim.view.plots.scene import Group, Scene, Scenes, place_networks
from evsim.view.plots.scenery import draw_scenery, floors_of, level_at, shut_doors
from evsim.view.plots.series import new_figure
from evsim.view.replay.columns import Column
from evsim.view.replay.shown import Region

# Outlines of width 2, as complex numbers, so that a product turns them.
_SHAPES = {
    "circle": np.exp(2j * pi * np.arange(20) / 20),
    "arrow": np.array([1.25, -0.95 + 0.9j, -0.45, -0.95 - 0.9j]),
    "square": 0.88 * np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j]),
    "diamond": 1.25 * np.array([1, 1j, -1, -1j]),
    "star": np.tile([1.3j, 0.65j], 5) * np.exp(2j * pi * np.arange(10) / 10),
}
_ARCS = np.exp(0.5j * pi * (np.arange(4)[:, None] + np.linspace(0, 1, 5))).ravel()
_CORNERS = np.repeat([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j], 5)
_LEAST_RADIUS = 0.016  # Inches.
_MOST_ENTRIES, _MOST_SWATCHES = 24, 5


class SpaceFigure:
    """It has the scenery and a legend for all the scenes. `marks` adds those of one moment."""

    def __init__(self, runs: list[Scenes], region: Region | None, title: str) -> None:
        self._runs, self._space = runs, place_networks(runs)
        space, self._title = self._space, without_folders(str(title))
        self._scenery = space.get("scenery")
        self._floors = floors_of(self._scenery)
        self._peaks = _peaks(runs)
        self._colours = [to_rgba_array([look["colour"] for look in run.looks]) for run in runs]
        x0, y0, x1, y1 = region or (0, 0, space["width"], space["height"])
        shown = [(side, level) for level in range(len(self._floors)) for side in range(len(runs))]
        across = len(runs) if len(runs) > 1 and len(self._floors) > 1 else min(len(shown), 3)
        across = 1 if x1 - x0 > 2.5 * (y1 - y0) else 2 if len(shown) == 4 else across
        down = ceil(len(shown) / across)
        inches = min((7, 5.2, 4)[min(across, 3) - 1] / (x1 - x0), (5.2, 4)[down > 1] / (y1 - y0))
        self._least = _LEAST_RADIUS / inches
        usual = 0.62 * max(space["width"], space["height"]) / 33
        self._usual = max(min(0.62, 2 * usual), min(usual, 0.06 / inches))
        entries = self._legend()
        width = max(across * (inches * (x1 - x0) + 0.55) + 0.1, 5)
        longest = max(map(len, entries), default=0)
        columns = max(1, min(len(entries), int(width / (0.085 * longest + 0.75))))
        height = down * (inches * (y1 - y0) + 0.6) + 0.24 * ceil(len(entries) / columns) + 0.5
        with new_figure("", width, height) as self.figure:
            self.clock = self.figure.suptitle("time")
            self._panels: list[tuple[Axes, int, int]] = []
            for place, (side, level) in enumerate(shown):
                axes = self.figure.add_subplot(down, across, place + 1, aspect="equal")
                self._panels.append((axes, side, level))
                self._draw_panel(axes, runs[side].label, level)
                axes.set(xlim=(x0, x1), ylim=(y1, y0) if space.get("down") else (y0, y1))
                axes.set_autoscale_on(False)
            if entries:
                self.figure.legend(
                    [*entries.values()],
                    [*entries],
                    loc="outside lower center",
                    ncols=columns,
                    handler_map={tuple: HandlerTuple(ndivide=None)},
                )

    def marks(self, moment: int) -> list[Artist]:
        """Add the scene of that number, and give what was added, from the bottom up."""
        time = f"time {self._runs[0].all[moment].time:.9g}"
        self.clock.set_text(f"{self._title}, {time}" if self._title else time)
        added = []
        for axes, side, level in self._panels:
            for artist in self._of_panel(axes, side, self._runs[side].all[moment], level):
                if artist.axes is None:
                    axes.add_artist(artist)
                added.append(artist)
        return sorted(added, key=lambda artist: artist.get_zorder())

    def _draw_panel(self, axes: Axes, label: str, level: int) -> None:
        floor = f"floor {level}" * (len(self._floors) > 1)
        axes.set_title(", ".join(filter(None, [label * (len(self._runs) > 1), floor])), size=11)
        axes.grid(False)
        axes.spines[:].set(visible=True, color="#8a93a0")
        axes.tick_params(labelsize=8, colors="#5b6675", length=2)
        axes.locator_params(integer=True)
        if self._space.get("network"):
            axes.set(xticks=[], yticks=[])
        if self._scenery:
            draw_scenery(axes, self._scenery, level)

    def _of_panel(self, axes: Axes, side: int, scene: Scene, level: int) -> Iterator[Artist]:
        looks, colours = self._runs[side].looks, self._colours[side]
        shapes = np.array(["" if look.get("hidden") else look["shape"] for look in looks])
        sizes = np.array([look["size"] or self._usual for look in looks])
        zones = np.array([look.get("zone", 0) for look in looks])
        for each in scene.fields:
            if level_at(self._floors, each["z"]) == level:
                yield self._field(axes, each, looks[each["look"]]["colour"])
        if self._scenery:
            yield shut_doors(self._scenery, level, scene.shut)
        if len(scene.lines):
            yield LineCollection(self._wrapped(scene.lines), color="#8a93a099", lw=0.6, zorder=2)
        for whole in scene.groups:
            group = whole.only(level_at(self._floors, whole.z) == level)
            if len((part := group.only(zones[group.looks] > 0)).at):
                across = 2 * zones[part.looks]
                style: Any = {"color": colours[part.looks], "alpha": 0.12, "zorder": 1.8}
                style |= {"units": "xy", "offsets": part.at, "offset_transform": axes.transData}
                yield EllipseCollection(across, across, 0, **style)
            for shape in sorted({*shapes[np.unique(group.looks)]} - {""}):
                part = group.only(shapes[group.looks] == shape)
                if shape == "cell":
                    yield self._cells(axes, part, colours)
                else:
                    yield self._agents(part, shape, sizes[part.looks], colours[part.looks])

    def _agents(self, group: Group, shape: str, sizes: Column, colours: Column) -> Artist:
        turn = np.exp(1j * group.heading)[:, None]
        if group.bounds is None:
            radius = np.maximum(sizes / 2, self._least)[:, None]
            upright = np.conj(_SHAPES[shape]) if self._space.get("down") else _SHAPES[shape]
            outline = upright * radius * (turn if shape == "arrow" else 1)
        else:
            radius, length, width = group.bounds.T[:, :, None]
            radius = np.maximum(radius, self._least - np.minimum(length, width) / 2)
            box = (length * _CORNERS.real + 1j * width * _CORNERS.imag) / 2
            outline = (box + radius * _ARCS) * turn
        corners = np.stack([outline.real, outline.imag], axis=-1) + group.at[:, None]
        reach = float(abs(outline).max())
        return PolyCollection(
            corners,
            facecolors=colours,
            edgecolors="#ffffffcc",
            linewidths=0.5 * (abs(outline).max(axis=1).min() > 3 * self._least),
            zorder=3 + 1 / (1 + reach),  # The small go on top of the large.
        )

    def _cells(self, axes: Axes, group: Group, colours: Column) -> Artist:
        """Speed: as one picture, of the rectangle that holds them all."""
        last = [ceil(self._space["width"]) - 1, ceil(self._space["height"]) - 1]
        cells = np.minimum(group.at.astype(int), last)
        low, high = cells.min(axis=0), cells.max(axis=0) + 1
        picture = np.zeros((*(high - low)[::-1], 4), np.uint8)
        x, y = (cells - low).T
        picture[y, x] = np.rint(255 * colours[group.looks])
        extent = (low[0], high[0], low[1], high[1])
        # Under a plan's walls they would hide it, so there they let it show.
        style: Any = {"alpha": 0.6} if self._scenery else {}
        return axes.imshow(picture, origin="lower", extent=extent, zorder=1, **style)

    def _field(self, axes: Axes, field: dict[str, Any], colour: str) -> Artist:
        values, (dx, dy) = field["values"], field["cell"]
        picture = np.tile(to_rgba(colour), (*values.shape, 1))
        peak = self._peaks[field["family"], colour] or 1
        picture[..., 3] = 0.85 * np.sqrt(np.maximum(values, 0) / peak)
        extent = (0, dx * values.shape[1], 0, dy * values.shape[0])
        return axes.imshow(picture, origin="lower", extent=extent, zorder=1.2)

    def _wrapped(self, lines: Column) -> Any:
        """On a torus, a line goes the shortest way, and so may leave one edge and enter another."""
        if not self._space["wraps"]:
            return lines
        sides = np.array([self._space["width"], self._space["height"]])
        a, b = lines[:, 0], lines[:, 1]
        shift = sides * np.rint((b - a) / sides)
        entering = np.stack([a + shift, b], axis=1)[shift.any(axis=1)]
        return np.concatenate([np.stack([a, b - shift], axis=1), entering])

    def _legend(self) -> dict[str, Any]:
        """An entry for each family and label, with some of the looks that share it."""
        found: dict[str, dict[tuple[str, str], None]] = {}
        for run in self._runs:
            used = {
                (int(number), group.family.__name__)
                for scene in run.all
                for group in scene.groups
                for number in np.unique(group.looks)
            }
            for number, family in sorted(used):
                look = run.looks[number]
                name = f"{family}: {look['label']}" if look["label"] else family
                if (peak := self._peaks.get((family, look["colour"]))) is not None:
                    name += f", up to {peak:.3g}"
                elif look.get("hidden") and not look.get("zone"):
                    continue
                is_zone = look.get("hidden") and look.get("zone")
                swatch = (f"{look['colour']}33", "circle") if is_zone else None
                swatches = found.setdefault(shortened(without_folders(name), 50), {})
                swatches[swatch or (look["colour"], look["shape"])] = None
        entries = {
            # matplotlib would leave out a label that starts with an underscore.
            name.replace("_", " _", name.startswith("_")): tuple(
                _swatch(*swatch) for swatch in [*swatches][:_MOST_SWATCHES]
            )
            for name, swatches in sorted(found.items())[:_MOST_ENTRIES]
        }
        if len(found) > _MOST_ENTRIES:
            entries[f"and {len(found) - _MOST_ENTRIES:,} more"] = (_swatch("none", "circle"),)
        return entries


def _peaks(runs: list[Scenes]) -> dict[tuple[str, str], float]:
    """The highest value of the fields of each family and colour, so that all share one scale."""
    peaks: dict[tuple[str, str], float] = {}
    for run in runs:
        for field in (field for scene in run.all for field in scene.fields):
            key = field["family"], run.looks[field["look"]]["colour"]
            peaks[key] = max(peaks.get(key, 0.0), float(field["values"].max()))
    return peaks


def _swatch(colour: str, shape: str) -> Line2D:
    outline = _SHAPES.get(shape, _SHAPES["square"])
    points = np.column_stack([outline.real, outline.imag])
    marker = MarkerStyle(Path([*points, points[0]], closed=True))
    edge = "#8a93a0" if shape == "cell" else "none"
    return Line2D([], [], ls="", marker=marker, ms=9, color=colour, mec=edge, mew=0.5)
