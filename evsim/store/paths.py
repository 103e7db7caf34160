"""Values and messages without their whole paths, for files that may be passed on."""

import os
import re
from itertools import count
from pathlib import PurePath
from typing import Any

_ROOT = r"(?:/|[A-Za-z]:[\\/]+)"
_FOLDERS = re.compile(
    rf"""(?<=['"]){_ROOT}(?:[^'"/\\]+[/\\]+)+|(?<![\w.:/)\]]){_ROOT}(?:[^\s'"/\\]+[/\\]+)+"""
)


def without_folders(text: str) -> str:
    """A message with each whole path cut down to its last name."""
    return _FOLDERS.sub("", text)


def shortened(value: Any) -> Any:
    """JSON's values, with whole paths cut down to as few last names as tell them apart."""
    paths = {text: PurePath(text).parts for text in _texts(value) if _is_whole_path(text)}
    if not paths:
        return value
    distinct = set(paths.values())
    kept = next(n for n in count(1) if len({parts[-n:] for parts in distinct}) == len(distinct))
    return _replaced(value, {text: PurePath(*p[-kept:]).as_posix() for text, p in paths.items()})


def _is_whole_path(text: str) -> bool:
    parts = PurePath(text).parts
    # A label such as /api/orders is no path.
    return os.path.isabs(text) and len(parts) > 2 and os.path.isdir(PurePath(*parts[:2]))


def _texts(value: Any) -> list[str]:
    if isinstance(value, list | dict):
        items = value.values() if isinstance(value, dict) else value
        return [text for item in items for text in _texts(item)]
    return [value] if isinstance(value, str) else []


def _replaced(value: Any, texts: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {name: _replaced(item, texts) for name, item in value.items()}
    if isinstance(value, list):
        return [_replaced(item, texts) for item in value]
    return texts.get(value, value) if isinstance(value, str) else value
