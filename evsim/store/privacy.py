"""Keeping the names of a modeller's folders out of the files that people pass on."""

import os
import re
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
