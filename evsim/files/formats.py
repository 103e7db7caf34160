"""Values as text, as JSON and as CSV."""

import csv
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from itertools import chain
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from evsim.files.writing import UTF_8, replacing
from evsim.model.errors import EvsimError
from evsim.version import __version__

# A spreadsheet runs a cell that starts with one of these. The apostrophe is here so that
# removing one leading apostrophe always gives the original text back.
RISKY = ("=", "+", "-", "@", "\t", "\r", "'")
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
