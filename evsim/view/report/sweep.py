"""A sweep as HTML: one file that needs no other, or a cell's output in a notebook."""

import os
from pathlib import Path
from typing import Any

from evsim.files.formats import as_text
from evsim.files.privacy import without_folders
from evsim.study.statistics import CONFIDENCE
from evsim.study.sweep.result import OWN, SweepResult
from evsim.version import __version__
from evsim.view.plots.sweep import means_figure
from evsim.view.report.saving import as_address, save_page
from evsim.view.report.templates import template
from evsim.view.terminal import sweep as tables


def save_sweep(path: str | os.PathLike[str], result: SweepResult) -> None:
    layout, first = result.layout, result.rows[0]
    seed = OWN * ("seed" in layout.parameters) + "seed"
    page = template("sweep.html").render(
        title=f"Sweep of {layout.name}",
        settings={n: as_text(first[n]) for n in layout.parameters if n not in layout.varied},
        seeds=(first[seed], result.rows[-1][seed]),
        confidence=f"{CONFIDENCE:.0%}",
        version=__version__,
        **_context(result),
    )
    save_page(Path(path).expanduser(), page)


def sweep_html(result: SweepResult) -> str:
    return template("sweep_cell.html").render(**_context(result))


def _context(result: SweepResult) -> dict[str, Any]:
    return {
        "result": result,
        "notes": [*result.notes, *tables.left_out(result)],
        "tables": tables,
        "private": without_folders,
        "picture": lambda output: as_address(means_figure(result, (output,))),
        "warmup_picture": result.layout.chosen and as_address(result.plot("warmup")),
    }
