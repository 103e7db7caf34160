"""A comparison as one HTML file that needs no other."""

from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evsim.files.formats import as_text
from evsim.files.privacy import without_folders
from evsim.files.writing import write_text
from evsim.study.compare.conclusion import Conclusion
from evsim.study.compare.contrast import label
from evsim.study.compare.convergence import Convergence
from evsim.study.statistics import CONFIDENCE, FEWEST_ALIKE
from evsim.version import __version__
from evsim.view.plots import comparison as plots
from evsim.view.report.templates import template
from evsim.view.terminal import comparison as tables


def write_report(path: Path, title: str, parameters: Mapping[str, Any], result: Conclusion) -> None:
    def picture(draw: plots.Drawing, measure: str = "") -> str:
        return f"data:image/png;base64,{b64encode(plots.picture(draw, result, measure)).decode()}"

    page = template("report.html").render(
        title=without_folders(title),
        parameters={name: without_folders(as_text(value)) for name, value in parameters.items()},
        notes=[*map(without_folders, result.notes + result.warnings)],
        result=result,
        experiment=result.experiment,
        steps=result.steps if isinstance(result, Convergence) else (),
        confidence=f"{CONFIDENCE:.0%}",
        fewest_alike=FEWEST_ALIKE,
        version=__version__,
        label=label,
        picture=picture,
        plots=plots,
        tables=tables,
    )
    write_text(path, page)
