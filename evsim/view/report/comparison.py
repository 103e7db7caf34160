"""A comparison as HTML: one file that needs no other, or a cell's output in a notebook."""

import os
from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evsim.files.formats import as_text
from evsim.files.privacy import without_folders
from evsim.study.compare.conclusion import Conclusion
from evsim.study.compare.contrast import label
from evsim.study.compare.convergence import Convergence
from evsim.study.compare.rung import SET_UPS
from evsim.study.statistics import CONFIDENCE, FEWEST_ALIKE
from evsim.study.words import listed
from evsim.version import __version__
from evsim.view.plots import comparison as plots
from evsim.view.report.saving import save_page
from evsim.view.report.templates import template
from evsim.view.terminal import comparison as tables


def write_report(path: Path, title: str, parameters: Mapping[str, Any], result: Conclusion) -> None:
    page = template("report.html").render(
        title=without_folders(title),
        parameters={name: without_folders(as_text(value)) for name, value in parameters.items()},
        **_context(result),
    )
    save_page(path, page)


def save_comparison(path: str | os.PathLike[str], result: Conclusion) -> None:
    title = tables.title_of(type(result).__name__, result)
    write_report(Path(path).expanduser(), title, {}, result)


def comparison_html(result: Conclusion) -> str:
    return template("comparison_cell.html").render(**_context(result))


def _context(result: Conclusion) -> dict[str, Any]:
    def picture(draw: plots.Drawing, measure: str = "") -> str:
        return f"data:image/png;base64,{b64encode(plots.picture(draw, result, measure)).decode()}"

    return {
        "notes": [*map(without_folders, result.notes + result.warnings)],
        "result": result,
        "experiment": result.experiment,
        "set_ups": result.experiment.ladder.kind == SET_UPS,
        "steps": result.steps if isinstance(result, Convergence) else (),
        "confidence": f"{CONFIDENCE:.0%}",
        "fewest_alike": FEWEST_ALIKE,
        "version": __version__,
        "label": label,
        "listed": listed,
        "picture": picture,
        "plots": plots,
        "tables": tables,
    }
