"""The space for a paper or a slide: over time as a GIF or a video, or at one moment."""

import os
import warnings
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil, floor, log10
from pathlib import Path
from typing import Any

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from evsim.engine.settings import Schedule
from evsim.engine.time.length import check_steps
from evsim.engine.time.ticks import period_ticks, to_ticks, to_time
from evsim.model import checks
from evsim.model.errors import ModelError, ModelWarning, NeedsTrace
from evsim.model.model import Model
from evsim.simulation import Simulation
from evsim.view import cell
from evsim.view.plots.scene import Scenes
from evsim.view.plots.series import styled
from evsim.view.plots.space import SpaceFigure
from evsim.view.plots.video import MEDIA_TYPES, check_destination, write_video
from evsim.view.replay.document import check_region
from evsim.view.replay.shown import Region
from evsim.view.sides import side_by_side

MOST_ENGINES = 6
MOST_FRAMES = 2000
MOST_MARKS = 30_000_000  # Agents times frames. All are read before the first is drawn.
MOST_GIF_PIXELS = 10**9  # Pillow holds all the frames, at a byte to a pixel.


@dataclass(frozen=True, repr=False)
class Animation:
    """The file that `animate` wrote, and the model's time in each of its frames.

    As the last line of a notebook's cell it plays there, if it is at most 10 MB.
    """

    path: Path
    times: list[float]

    def _repr_html_(self) -> str:
        if (size := self.path.stat().st_size) > cell.MOST_CELL_BYTES:
            return cell.too_large_for_cell("animation", size, f"It is in {self.path.name}.")
        kind = MEDIA_TYPES[self.path.suffix.lower()]
        source = f'src="data:{kind};base64,{b64encode(self.path.read_bytes()).decode()}"'
        if kind == "image/gif":
            return f'<img {source} alt="An animation of the run">'
        return f'<video {source} controls loop muted style="max-width:100%"></video>'

    def __repr__(self) -> str:
        return f"<Animation of {len(self.times):,} frames in {self.path.name}>"


def animate(
    model: Model,
    until: float,
    path: str | os.PathLike[str],
    engines: str | Iterable[str] = "event",
    *,
    seed: int = 0,
    effects: str | None = None,
    step: float = 1.0,
    schedule: Schedule = "random",
    start: float = 0,
    every: float | None = None,
    fps: float = 10,
    dpi: float = 100,
    region: Sequence[float] | None = None,
    compiled: bool = False,
    title: str = "",
) -> Animation:
    """Run a model to `until`, and write its space or its network as a .gif, .mp4 or .webm.

    Each frame is the `snapshot` of its time. They are `every` apart from `start`, or about a
    hundred in all, and `fps` of them play in a second. A video needs ffmpeg. The file replaces an
    earlier animation, and no other. `engines`, up to six, are named as for `replay`, and the
    other arguments are those of `replay` too.
    """
    ticks = _frames(start, until, every)
    if not 0.1 <= checks.number(fps, "fps") <= 50:
        raise ModelError(f"fps must be from 0.1 to 50, not {fps}.")
    if not 20 <= checks.number(dpi, "dpi") <= 600:
        raise ModelError(f"dpi must be from 20 to 600, not {dpi}.")
    check_destination(path := Path(path).expanduser())
    shown = _region(region, model)
    runs = _read(ticks, compiled, model, engines, MOST_ENGINES, seed, effects, step, schedule)
    picture = SpaceFigure(runs, shown, title)
    picture.figure.set_dpi(dpi)
    pixels = picture.figure.bbox.width * picture.figure.bbox.height * len(ticks)
    if path.suffix.lower() == ".gif" and pixels > MOST_GIF_PIXELS:
        raise ModelError("That is too large for a GIF. Give a lower dpi, or write an .mp4.")
    write_video(path, _pictures(picture, len(ticks)), float(fps))
    return Animation(path.absolute(), [*map(to_time, ticks)])


def snapshot(
    model: Model | Simulation,
    at: float | None = None,
    engines: str | Iterable[str] = "event",
    *,
    seed: int = 0,
    effects: str | None = None,
    step: float = 1.0,
    schedule: Schedule = "random",
    region: Sequence[float] | None = None,
    compiled: bool = False,
    title: str = "",
) -> Figure:
    """A model's space or its network at the time `at`, as a matplotlib figure.

    It shows the agents as `Simulation.run(at)` leaves them, with the model's looks and a legend.
    The arguments are those of `animate`. Given a `Simulation`, it draws that as it stands now,
    and takes only `region` and `title`.
    """
    settings = engines, MOST_ENGINES, seed, effects, step, schedule
    if isinstance(model, Simulation):
        usual = "event", MOST_ENGINES, 0, None, 1.0, "random"
        if at not in (None, model._evsim.world.now) or settings != usual or compiled:
            raise ModelError(
                "A simulation is drawn as it stands, so snapshot takes only region and title with "
                "it. For another time or engine, give the model."
            )
        shown, runs = _region(region, model._evsim.kernel.matrix.model), [Scenes(model)]
        runs[0].read()
    else:
        shown = _region(region, model)
        runs = _read([to_ticks(0 if at is None else at, "at")], compiled, model, *settings)
    picture = SpaceFigure(runs, shown, title)
    picture.marks(0)
    return picture.figure


def _region(region: Sequence[float] | None, model: Model) -> Region | None:
    """What is no model is refused later, with its cure."""
    return check_region(region, model) if region is not None and isinstance(model, Model) else None


def _frames(start: float, until: float, every: float | None) -> list[int]:
    """Their ticks. The last is at `until`, however soon after the one before."""
    first, last = to_ticks(start, "start"), to_ticks(until, "until")
    if first >= last:
        raise ModelError(f"There is nothing to show from {start:g} to {until:g}.")
    if every is None:
        rough = to_time(last - first) / 140
        unit = 10.0 ** floor(log10(rough))
        every = next(unit * n for n in (1, 2, 5, 10) if unit * n >= rough)
    period = period_ticks(every, "every")
    if (count := ceil((last - first) / period) + 1) > MOST_FRAMES:
        raise ModelError(
            f"That would take {count:,} frames, and the limit is {MOST_FRAMES:,}. Give a larger "
            "every, or a later start."
        )
    return [*range(first, last, period), last]


def _read(ticks: list[int], compiled: bool, *settings: Any, trace: bool = False) -> list[Scenes]:
    try:
        with side_by_side(*settings, compiled=compiled, trace=trace) as simulations:
            runs, marks = [*map(Scenes, simulations)], 0
            for scenes in runs:
                run = scenes.simulation._evsim
                check_steps(run.settings, ticks[-1])
                for tick in ticks:
                    with run.pausing_on_ctrl_c():
                        run.advance(tick)
                    marks += sum(len(group.at) for group in scenes.read().groups)
                    if marks > MOST_MARKS:
                        raise ModelError(
                            f"By time {to_time(tick):g} the frames hold over {MOST_MARKS:,} "
                            "agents in all, which is the limit. Give a larger every."
                        )
    except NeedsTrace:
        if trace:
            raise
        return _read(ticks, compiled, *settings, trace=True)
    for scenes in runs:
        for warning in scenes.simulation._evsim.warnings().values():
            warnings.warn(f"On {scenes.label}: {warning}", ModelWarning, stacklevel=3 + trace)
    return runs


def _pictures(picture: SpaceFigure, count: int) -> Iterator[Image.Image]:
    """Speed: the scenery, the axes and the legend are drawn only once."""
    canvas: Any = FigureCanvasAgg(picture.figure)
    picture.clock.set_alpha(0)
    canvas.draw()
    background = canvas.copy_from_bbox(picture.figure.bbox)
    picture.clock.set_alpha(1)
    for moment in range(count):
        canvas.restore_region(background)
        with styled():
            for artist in picture.marks(moment):
                picture.figure.draw_artist(artist)
                artist.remove()
            picture.figure.draw_artist(picture.clock)
        yield Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba()).convert(
            "RGB"
        )
