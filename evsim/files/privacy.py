"""Keeping the names of a modeller's folders out of the files that people pass on."""

import os
import re
from itertools import count
from pathlib import PurePath
from typing import Any

# Where a whole path may begin. In a repr, a backslash is doubled.
_BEFORE = r"(?<![\w/\\.:~)\]])|(?<=file://)"
_SHARE = r"\\{2,4}[\w.-]{2,}\\+"
_ROOT = re.compile(rf"(?:{_BEFORE})(?:~?/|[A-Za-z]:[/\\]+|{_SHARE})(?=[^\s/])")
_SEPARATORS = re.compile(r"[/\\]+")
_QUOTED_FOLDERS = {
    quote: re.compile(rf"[^{quote}\n]*[/\\](?=[^{quote}\n]*{quote})") for quote in "'\""
}
_FOLDERS = re.compile(r"(?:[^\s/\\,;'\"]+[/\\]+)*")
LONGEST_PATH = 4096


def without_folders(text: str) -> str:
    """The text, with each whole path in it cut to `.../name`.

    Only the disk can tell where a path with spaces ends, or that "/a/b" is no path at all.
    """
    parts, done = [], 0
    for root in _ROOT.finditer(text):
        if root.start() >= done and (end := _end_of_folders(text, root)):
            parts += [text[done : root.start()], ".../"]
            done = end
    return "".join([*parts, text[done:]])


def values_without_folders(value: Any) -> Any:
    """The same for all the text in a value that JSON can hold."""
    if isinstance(value, dict):
        return {key: values_without_folders(item) for key, item in value.items()}
    if isinstance(value, list):
        return [*map(values_without_folders, value)]
    return without_folders(value) if isinstance(value, str) else value


def _end_of_folders(text: str, root: re.Match[str]) -> int | None:
    start, stop = root.start(), root.start() + LONGEST_PATH
    end = None if root[0] == "/" else root.end()
    if not root[0].startswith("\\"):  # To look at a network share would be to connect to it.
        for separator in _SEPARATORS.finditer(text, root.end(), stop):
            if not os.path.isdir(os.path.expanduser(text[start : separator.start()])):
                break
            end = separator.end()
    if end is None:
        return None
    # The rest may name folders that are not there, as in an error about a missing file.
    rest = _QUOTED_FOLDERS.get(text[start - 1 : start], _FOLDERS).match(text, end, stop)
    return rest.end() if rest else end


def with_short_paths(value: Any) -> Any:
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
