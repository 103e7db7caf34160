"""The replay from Python: in a notebook's cell, or saved as the page."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import Any

from evsim.engine.settings import Schedule
from evsim.files.folders import prepare_folder
from evsim.model.errors import EvsimError
from evsim.model.model import Model
from evsim.view import cell
from evsim.view.replay.document import Window, check_region, heading, record
from evsim.view.replay.page import render_for_others, write_page
from evsim.view.sides import side_by_side

_HEIGHT, _HEIGHT_OF_RUN = 520, 180  # Pixels.
_OPTIONS = {
    r"--from ([\d.e+-]+) --until": r"start=\1, --until",
    r"--from (?=[\dT])": "start=",
    r"--(until|every) (?=[\dT])": r"\1=",
    r"--region ([\w.+-]+(?:,[\w.+-]*\w){3})": r"region=(\1)",
    r"--from": "start",
    r"--compiled": "compiled=True",
    r"--live": "`evsim view --live`",
    r", with --set": "",
}


class Replay:
    """A recorded run, from `replay` or `Simulation.replay`.

    As the last line of a notebook's cell it plays there, if its page is at most 10 MB. `save`
    writes that page.
    """

    def __init__(self, document: dict[str, Any]) -> None:
        notices = [*map(_as_arguments, document["notices"])]
        self._evsim_document: dict[str, Any] = document | {"notices": notices}

    @property
    def notices(self) -> list[str]:
        """What the page says above the run: its warnings, and anything that is missing."""
        return [*self._evsim_document["notices"]]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML file that works offline. It replaces only an earlier, unedited page."""
        path = Path(path).expanduser()
        prepare_folder(path.parent, ())
        write_page(path, self._evsim_document)

    def _repr_html_(self) -> str:
        page = render_for_others(self._evsim_document)
        if (size := len(page.encode(errors="replace"))) > cell.MOST_CELL_BYTES:
            cure = 'Write it with .save("run.html") and open that, or record less of the run.'
            return cell.too_large_for_cell("replay", size, cure)
        height = _HEIGHT + _HEIGHT_OF_RUN * len(self._evsim_document["runs"])
        style = f"width:100%;height:{height}px;box-sizing:border-box;border:1px solid #8886"
        # The sandbox keeps the page from the notebook's cookies and its kernel.
        return (
            f'<iframe title="Replay" sandbox="allow-scripts" style="{style};resize:vertical" '
            f'srcdoc="{escape(page)}">To play this replay, run the cell or trust the notebook.'
            "</iframe>"
        )

    def __repr__(self) -> str:
        runs = self._evsim_document["runs"]
        first, last = runs[0]["chunks"][0]["from"], runs[0]["chunks"][-1]["to"]
        labels = " and ".join(run["label"] for run in runs)
        return f"<Replay of {labels} from {first:g} to {last:g}>"


def replay(
    model: Model,
    until: float,
    engines: str | Iterable[str] = "event",
    *,
    seed: int = 0,
    effects: str | None = None,
    step: float = 1.0,
    every: float = 1.0,
    schedule: Schedule = "random",
    start: float = 0,
    region: Sequence[float] | None = None,
    compiled: bool = False,
    title: str = "Replay",
) -> Replay:
    """Run a model to `until`, and record it for a notebook's cell or the offline page.

    `engines` names one, or two to show side by side: `["naive", "event"]`. A name may carry its
    own effects or schedule, as in "event(start)" or "naive:synchronous". The recording begins at
    `start`, though the run begins at 0. `region`, as (x0, y0, x1, y1), records only that part of
    the space. The other arguments are those of `Simulation`.
    """
    with naming_arguments():
        Window(start, until).check()
        options = {"every": every, "compiled": compiled, "trace": True}
        with side_by_side(model, engines, 2, seed, effects, step, schedule, **options) as sides:
            document = heading(str(title), "", model)
            record(document, sides, window_of(model, start, until, region))
    return Replay(document)


def window_of(model: Model, start: float, until: float, region: Sequence[float] | None) -> Window:
    checked = None if region is None else check_region(region, model)
    Window(start, until).check()
    return Window(float(start), float(until), checked)


@contextmanager
def naming_arguments() -> Iterator[None]:
    """The recorder's messages name the command's options."""
    try:
        yield
    except EvsimError as error:
        if " (--" not in str(error):  # Those name both already.
            error.args = (_as_arguments(str(error)),)
        raise


def _as_arguments(text: str) -> str:
    for option, argument in _OPTIONS.items():
        text = re.sub(option, argument, text)
    return text
