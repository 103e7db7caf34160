"""Lists, lengths of time and newcomers' fields, in the forms that modellers have them."""

from collections.abc import Callable, Iterable, Mapping
from copy import copy
from typing import Any

from evsim.engine.randomness.keys import label_of
from evsim.engine.randomness.streams import Stream, Streams
from evsim.model import checks
from evsim.model.distribution import Distribution, adopted, as_time
from evsim.model.errors import ModelError, brief

Fields = Mapping[str, Any] | Callable[[Any], Mapping[str, Any]] | None
_FIELDS = label_of("fields")


def listed(given: Any, what: str) -> list[Any]:
    """The items of a list, an array, a pandas Series or the like, as Python's own values."""
    if getattr(getattr(given, "dtype", None), "kind", None) in ("m", "M"):
        raise ModelError(
            f"{what} must be numbers in the model's unit of time, not dates or time spans. For "
            "minutes, write (times - start) / numpy.timedelta64(1, 'm')."
        )
    if hasattr(given, "columns"):
        raise ModelError(f"{what} must be one column, not a whole table. Write table['name'].")
    items = given.tolist() if hasattr(given, "tolist") else given
    if isinstance(items, str | bytes | Mapping | set | frozenset) or not isinstance(
        items, Iterable
    ):
        raise ModelError(f"{what} must be a list, not {brief(given)}.")
    return [*items]


def numbers(given: Any, what: str, rule: Callable[[Any, str], float]) -> tuple[float, ...]:
    items = enumerate(listed(given, what), 1)
    return tuple(rule(item, f"{what}: item {place}") for place, item in items)


def check_length(given: Any, what: str, above_zero: bool) -> Any:
    """A number, a distribution or a function of the world."""
    length = as_time(given, what)
    if not callable(length):
        return (checks.positive if above_zero else checks.non_negative)(length, what)
    checks.function(length, "world", what)
    if above_zero and isinstance(length, Distribution) and length.mean == 0:
        raise ModelError(f"{what} is {length!r}, which is always 0. Give it a mean above zero.")
    return length


def check_fields(given: Any, what: str) -> Any:
    if isinstance(given, Mapping):
        return {name: adopted(value, f"{what}[{name!r}]") for name, value in given.items()}
    if given is not None:
        checks.function(given, "world", what)
    return given


def draw_fields(fields: Fields, world: Any, what: str) -> Mapping[str, Any]:
    """The keywords for one call of `world.spawn`. How much they draw moves no later arrival."""
    if fields is None:
        return {}
    streams: Streams = world._evsim.streams
    return streams.using(Stream(streams.new_key(_FIELDS)), _drawn_fields, fields, world, what)


def _drawn_fields(fields: Any, world: Any, what: str) -> Mapping[str, Any]:
    if callable(fields):
        if not isinstance(values := fields(world), Mapping):
            raise ModelError(f"{what} must return a dict of fields, not {brief(values)}.")
    else:
        values = {
            name: copy(value) if isinstance(value, list | dict | set) else value
            for name, value in fields.items()
        }
    return {
        name: value(world) if isinstance(value, Distribution) else value
        for name, value in values.items()
    }
