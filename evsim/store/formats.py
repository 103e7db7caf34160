"""Writing files, and values as JSON and as CSV."""

import csv
import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import Enum
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from evsim.model.errors import EvsimError
from evsim.model.files import swapped_in
from evsim.store.parameters import as_text
from evsim.version import __version__

# A spreadsheet runs a cell that starts with one of these. The apostrophe is here so that
# removing one leading apostrophe always gives the original text back.
RISKY = ("=", "+", "-", "@", "\t", "\r", "'")


class Text(str):
    """Text for a cell, which gets the apostrophe whatever it starts with."""


def to_json(value: Any, indent: int | None = None) -> str:
    """Strict JSON: a number that is not finite is null."""
    return json.dumps(_plain(value), indent=indent, allow_nan=False)


def check_format(path: Path, header: Mapping[str, Any], newest: int) -> None:
    """Refuse what a later release wrote."""
    if header["format"] > newest:
        raise EvsimError(
            f"{path} has format {header['format']}, from evsim {header.get('version')}. This is "
            f"evsim {__version__}, which reads formats up to {newest}: upgrade it."
        )


@contextmanager
def replacing(
    path: Path, *, follow_link: bool = False, private: bool = False, new: bool = False
) -> Iterator[Path]:
    """The way to write a file: `swapped_in`, with a failure that names `path`.

    `follow_link` is for a path that the user typed in full. A name that evsim chooses may be in
    a folder from someone else, where a link could point at any file, so there a link is refused.
    """
    try:
        check_writable(path, follow_link)
        target = Path(os.path.realpath(path)) if follow_link else path
        with swapped_in(target, private, new) as temporary:
            yield temporary
    except FileExistsError:
        raise EvsimError(f"{path} already exists. Choose another name.") from None
    except OSError as error:
        raise EvsimError(f"Cannot write {path}. {error.strerror or error}.") from None


def check_writable(path: Path, follow_link: bool = False) -> None:
    """Refuse what `replacing` would, so that a command can do so before it spends any time."""
    if path.is_symlink() and not follow_link:
        raise EvsimError(f"Cannot write {path}. It is a link to another file: delete the link.")
    if path.exists() and not path.is_file():
        kind = "a folder" if path.is_dir() else "a device or a pipe"
        raise EvsimError(f"Cannot write {path}. It is {kind}, not a file.")


def write_text(path: Path, text: str, *, follow_link: bool = False, new: bool = False) -> None:
    with replacing(path, follow_link=follow_link, new=new) as temporary:
        temporary.write_text(text, encoding="utf-8")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    with replacing(path) as temporary, temporary.open("w", newline="", encoding="utf-8") as file:
        # csv quotes a carriage return in a cell only if rows end with one.
        lines = SimpleNamespace(write=lambda row: file.write(row[:-2] + "\n"))
        writer = csv.writer(lines, lineterminator="\r\n")
        writer.writerow(map(_cell, header))
        writer.writerows(map(_cell, row) for row in rows)


def _plain(value: Any) -> Any:
    if isinstance(value, Enum):
        return as_text(value)
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, Mapping):
        return {str(_plain(key)): _plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(_plain, value), key=repr)
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else str(value)


def _cell(value: Any) -> Any:
    if value is None or isinstance(value, int | float):
        return value
    plain = _plain(value)
    text = plain if isinstance(plain, str) else to_json(plain)
    return f"'{text}" if text.startswith(RISKY) or type(text) is Text else text
