"""The modeller's names, values and docstrings as Markdown text."""

import re
from collections.abc import Iterable
from enum import Enum
from numbers import Real
from typing import Any

from evsim.checkpoint.schema import entry_of
from evsim.engine.history.transitions import name_of
from evsim.engine.time.ticks import to_time
from evsim.files.privacy import without_folders
from evsim.inspection.files import is_evsims
from evsim.model.distribution import Distribution
from evsim.model.errors import shortened

# An underscore between two letters is no markup. The last three would make links.
_ESCAPED = re.compile(r"[\\`*\[\]{}#|]|(?<![^\W_])_|_(?![^\W_])|(?<=[wW]{3})\.")
_AS_ENTITY = re.compile(r"[&<>~$@]|:(?=//)")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_MOST_ITEMS = 8


def text(given: object) -> str:
    """On one line, with no markup and no folders. It must not begin a line."""
    printable = "".join(c if c.isprintable() else " " for c in without_folders(str(given)))
    escaped = _ESCAPED.sub(r"\\\g<0>", " ".join(printable.split()))
    return _AS_ENTITY.sub(lambda found: _ENTITIES.get(found[0], f"&#{ord(found[0])};"), escaped)


def name(thing: Any) -> str:
    """Of a family, a function or an interaction."""
    return "an unnamed function" if name_of(thing) == "<lambda>" else text(name_of(thing))


def number(given: Any) -> str:
    return f"{given:,}" if type(given) is int else f"{float(given):.10g}"


def time(ticks: int) -> str:
    return number(float(f"{to_time(ticks):.6g}") if to_time(ticks) < 1e6 else to_time(ticks))


def units(length: Any) -> str:
    return f"{number(length)} time unit{'s' * (length != 1)}"


def listed(items: Iterable[str], last: str = "and") -> str:
    *first, final = items
    return f"{', '.join(first)} {last} {final}" if first else final


def value(given: Any, inner: bool = False) -> str:
    """Never an object's `repr`, which may hold an address."""
    if isinstance(given, Enum):
        return text(given.name)
    if given is None or isinstance(given, bool):
        return str(given).lower()
    if isinstance(given, Real):
        return number(given)
    if isinstance(given, str) or hasattr(given, "__fspath__"):
        return f'"{text(shortened(without_folders(str(given))))}"'
    if isinstance(given, list | tuple | set | frozenset | dict):
        if not given:
            return "empty"
        if inner or len(given) > _MOST_ITEMS or not isinstance(given, list | tuple):
            return f"{len(given):,} item{'s' * (len(given) > 1)}"
        return f"({', '.join(value(item, True) for item in given)})"
    if isinstance(given, Distribution):
        return text(repr(given))
    if hasattr(given, "__name__"):
        return name(given)
    return f"an object of the class {name(type(given))}"


def summary(thing: Any) -> str:
    """The first paragraph of a class's or a function's own docstring, after a space."""
    doc = vars(thing).get("__doc__") if isinstance(thing, type) else getattr(thing, "__doc__", None)
    first = (
        text(re.split(r"\n\s*\n", doc.strip())[0].replace("`", "")) if isinstance(doc, str) else ""
    )
    return first and f" {first}{'.' * (first[-1] not in '.!?')}"


def tag(thing: Any) -> str | None:
    """The lasting name of one of evsim's classes or functions, which needs no layer imported."""
    entry = entry_of(thing) if hasattr(thing, "__qualname__") and is_evsims(thing) else None
    return entry.tag if entry else None


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
