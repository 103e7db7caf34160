"""What `Model(record=...)` takes."""

from collections.abc import Iterable, Mapping
from inspect import isroutine
from typing import Any

from evsim.model import checks
from evsim.model.agent import Agent, check_family
from evsim.model.errors import ModelError, brief, suggest

AGENT_COLUMNS = ("time", "agent", "family")  # Of the table, before the fields.


def check_record(record: Any) -> dict[type[Agent], tuple[str, ...]]:
    if not isinstance(record, Mapping):
        raise ModelError(
            f'record must map families to fields, as in {{Person: ["x"]}}, not {brief(record)}.'
        )
    return {family: _fields(family, names) for family, names in record.items()}


def _fields(family: type[Agent], given: Any) -> tuple[str, ...]:
    check_family(family, "A key of record")
    one = isinstance(given, str) or not isinstance(given, Iterable)
    # The order of a set of texts differs from one process to the next.
    names = [given] if one else sorted(given, key=str) if isinstance(given, set) else [*given]
    known = [
        name
        for name in dict.fromkeys([*checks.annotated(family), *dir(family)])
        if not name.startswith(("__", "_evsim")) and not _is_method(getattr(family, name, None))
    ]
    for name in names:
        if not isinstance(name, str) or name not in known:
            raise ModelError(
                f"{family.__name__} has no field or property {brief(name)} to record. "
                f"{suggest(name, known)}"
            )
        if name in AGENT_COLUMNS:
            raise ModelError(
                f"{family.__name__}.{name} cannot be recorded, as the table has a column {name!r} "
                "of its own. Record a property of another name that returns it."
            )
    return tuple(dict.fromkeys(names))


def _is_method(value: object) -> bool:
    return isroutine(value) and callable(value)
