"""What all reports share: pictures inside the page, and a file that replaces only a report."""

import io
from base64 import b64encode
from pathlib import Path
from typing import TYPE_CHECKING

from evsim.files import checksum
from evsim.files.writing import UTF_8, replacing
from evsim.model.errors import EvsimError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_OPENING = "<!doctype html><!-- evsim report -->"


def check_report(path: Path, may_be_made: Path | None = None) -> None:
    """Refuse what `save_page` would. `may_be_made` is a folder that will be there by then."""
    checksum.check_replaceable(path, _OPENING, "a report")
    if not (path.parent.is_dir() or path.parent == may_be_made):
        raise EvsimError(f"Cannot write {path}. There is no folder {path.parent}.")


def save_page(path: Path, page: str) -> None:
    """It replaces an earlier report that nobody has edited."""
    check_report(path)
    with replacing(path, follow_link=True) as temporary:
        temporary.write_text(f"{_OPENING}<!-- {checksum.BLANK} -->\n{page}", **UTF_8)
        checksum.fill_in(temporary)


def as_address(figure: "Figure") -> str:
    figure.savefig(file := io.BytesIO(), format="png", dpi=130)
    return f"data:image/png;base64,{b64encode(file.getvalue()).decode()}"
