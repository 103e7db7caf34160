"""Writing files, and values as JSON and as CSV."""

import csv
import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from enum import Enum
from itertools import chain, count
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from evsim.files.writing import swapped_in
from evsim.model.errors import EvsimError
from evsim.version import __version__

# A spreadsheet runs a cell that starts with one of these. The apostrophe is here so that
# removing one leading apostrophe always gives the original text back.
RISKY = ("=", "+", "-", "@", "\t", "\r", "'")
# A file's name may hold a byte that is no letter, and must not cost the results that mention it.
UTF_8: dict[str, Any] = {"encoding": "utf-8", "errors": "backslashreplace"}
_TOO_LONG = 10**4300  # Python neither writes nor reads such a number in decimal.
DEEPEST = 300  # In JSON that is read. More than other input may be, as a measure can be a tree.


class Text(str):
    """Text for a cell, which gets the apostrophe whatever it starts with."""


def as_text(value: Any) -> str:
    """A value as `--set` takes it."""
    if isinstance(value, Enum):
        return value.name.lower()
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def to_json(value: Any, indent: int | None = None) -> str:
    """Strict JSON: a number that is not finite is null."""
    return json.dumps(as_plain(value), indent=indent, allow_nan=False)


def from_json(text: str | bytes) -> Any:
    """Raises ValueError if it is no JSON, or is nested more than DEEPEST deep."""
    with suppress(RecursionError):
        level = [value := json.loads(text)]
        for _ in range(DEEPEST + 1):
            groups = [
                v.values() if type(v) is dict else v for v in level if type(v) in (dict, list)
            ]
            if not groups:
                return value
            level = [*chain.from_iterable(groups)]
    raise ValueError(f"it is nested more than {DEEPEST} deep")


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

    A link in a folder from someone else could point at any file, so a link is refused.
    `follow_link` is for a path that the user typed, once the caller has seen that the file there
    is an earlier one of the same kind. Nobody can see that of a missing file or an empty one.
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
    if path.exists() and not path.is_file():
        kind = "a folder" if path.is_dir() else "a device or a pipe"
        raise EvsimError(f"Cannot write {path}. It is {kind}, not a file.")
    if path.is_symlink() and not (follow_link and path.exists() and path.stat().st_size):
        other = ", or name the file itself" if follow_link else ""
        raise EvsimError(f"Cannot write {path}. It is a link: delete it{other}.")


@contextmanager
def new_files(stem: str, *suffixes: str) -> Iterator[list[Path]]:
    """Unused names in the current folder, numbered if need be.

    They are made as empty files, so that a command that runs beside this one takes others.
    """
    for n in count(1):
        paths = [Path(f"{stem}{f'-{n}' if n > 1 else ''}{suffix}") for suffix in suffixes]
        with ExitStack() as made:
            try:
                for path in paths:
                    path.touch(exist_ok=False)
                    made.callback(_remove_if_empty, path)
            except FileExistsError:
                continue
            except OSError as error:
                raise EvsimError(f"Cannot write {path}. {error.strerror}.") from None
            yield paths
            return


def _remove_if_empty(path: Path) -> None:
    if not path.stat().st_size:
        path.unlink()


def write_text(path: Path, text: str, *, follow_link: bool = False, new: bool = False) -> None:
    with replacing(path, follow_link=follow_link, new=new) as temporary:
        temporary.write_text(text, **UTF_8)


def write_csv(
    path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]], *, new: bool = False
) -> None:
    with replacing(path, new=new) as temporary, temporary.open("w", newline="", **UTF_8) as file:
        # csv quotes a carriage return in a cell only if rows end with one.
        lines = SimpleNamespace(write=lambda row: file.write(row[:-2] + "\n"))
        writer = csv.writer(lines, lineterminator="\r\n")
        writer.writerow(map(as_cell, header))
        writer.writerows(map(as_cell, row) for row in rows)


def as_plain(value: Any) -> Any:
    if isinstance(value, Enum):
        return as_text(value)
    if isinstance(value, np.ndarray | np.generic):
        return as_plain(value.tolist())
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, int) and abs(value) >= _TOO_LONG:
        return hex(value)
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, Mapping):
        return {str(as_plain(key)): as_plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(as_plain, value), key=repr)
    return [as_plain(item) for item in value] if isinstance(value, list | tuple) else str(value)


def as_cell(value: Any) -> Any:
    if value is None or isinstance(value, int | float):
        return value
    plain = as_plain(value)
    text = plain if isinstance(plain, str) else to_json(plain)
    return f"'{text}" if text.startswith(RISKY) or type(text) is Text else text
