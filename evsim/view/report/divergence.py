"""A divergence as HTML: one file that needs no other, or a cell's output in a notebook."""

import os
from pathlib import Path
from typing import Any

from evsim.files.privacy import without_folders
from evsim.study.explain.divergence import Divergence
from evsim.version import __version__
from evsim.view.plots.divergence import has_picture
from evsim.view.report.saving import as_address, save_page
from evsim.view.report.templates import template
from evsim.view.terminal.decisions import candidates_by_row


def save_divergence(path: str | os.PathLike[str], found: Divergence) -> None:
    title = f"First divergence, by evsim {__version__}"
    page = template("divergence.html").render(title=title, **_context(found))
    save_page(Path(path).expanduser(), page)


def divergence_html(found: Divergence) -> str:
    return template("divergence_cell.html").render(**_context(found))


def _context(found: Divergence) -> dict[str, Any]:
    return {
        "found": found,
        "private": without_folders,
        "candidates_by_row": candidates_by_row,
        "picture": has_picture(found) and as_address(found.plot()),
    }
