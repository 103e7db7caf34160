"""Values as JSON and as CSV."""

import csv
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np

from evsim.store.parameters import as_text

# A spreadsheet runs a cell that starts with one of these. The apostrophe is here so that
# removing one leading apostrophe always gives the original text back.
_RISKY = ("=", "+", "-", "@", "\t", "\r", "'")


def to_json(value: Any, indent: int | None = None) -> str:
    """Strict JSON: a number that is not finite is null."""
    return json.dumps(_plain(value), indent=indent, allow_nan=False)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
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
    return f"'{text}" if text.startswith(_RISKY) else text
