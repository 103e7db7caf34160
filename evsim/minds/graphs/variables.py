"""Next-value variables: the order in which they are updated."""

from collections.abc import Iterable
from inspect import get_annotations

from evsim.engine.processes.linear import linear_fields
from evsim.model import checks
from evsim.model.errors import ModelError, suggest

ORDERS = ("declared", "sesam")
_RANKS = {float: 1, "float": 1, int: 2, "int": 2}  # An annotation may be text.


def in_order(names: Iterable[str], family: type, order: str) -> tuple[str, ...]:
    """As declared, or as in SeSAm: other types, then floats, then integers."""
    names, linear = tuple(names), linear_fields(family)
    fields = [*checks.annotated(family), *linear]
    for name in names:
        if name not in fields:
            raise ModelError(
                f"{family.__name__} has no field {name!r} to give a next value. "
                f"{suggest(name, fields)}"
            )
    if order == "declared":
        return names
    types = {k: v for base in reversed(family.__mro__) for k, v in get_annotations(base).items()}
    types |= dict.fromkeys(linear, float)
    return tuple(sorted(names, key=lambda name: _RANKS.get(types[name], 0)))
