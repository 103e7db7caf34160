"""Telling whether somebody has edited a file that evsim wrote, before it is replaced."""

import re
from hashlib import file_digest
from io import BufferedIOBase
from pathlib import Path

from evsim.files.writing import check_writable
from evsim.model.errors import EvsimError

BLANK = f"sha256:{'0' * 64}"  # Goes near the start of the file. It covers all that follows it.
_CHECKSUM = re.compile(rb"sha256:([0-9a-f]{64})")
_HEAD = 256


def fill_in(path: Path) -> None:
    with path.open("rb+") as file:
        place = file.read(_HEAD).index(BLANK.encode()) + len(BLANK)
        digest = _digest(file, place)
        file.seek(place - len(digest))
        file.write(digest)


def check_replaceable(path: Path, opening: str, kind: str) -> None:
    """Refuse any file but an empty one, or one of this kind that is as it was written."""
    check_writable(path, follow_link=True)
    if not path.exists():
        return
    with path.open("rb") as file:
        head = file.read(_HEAD)
        if head and not head.startswith(opening.encode()):
            fault = f"is not {kind}"
        elif (found := _CHECKSUM.search(head)) and found[1] != _digest(file, found.end()):
            fault = "has been edited"
        else:
            return
    raise EvsimError(f"{path} {fault}, so it will not be replaced. Choose another name.")


def _digest(file: BufferedIOBase, start: int) -> bytes:
    file.seek(start)
    return file_digest(file, "sha256").hexdigest().encode()
