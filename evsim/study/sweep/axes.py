"""The values that a sweep gives to one parameter."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal, localcontext
from enum import Enum
from itertools import islice
from typing import Any

from evsim.files.formats import as_text
from evsim.loading.parameters import QUOTED, Parameter, split_items
from evsim.model.errors import ModelError, shortened
from evsim.study.arguments import MOST_RUNS

_NUMBER = r"\s*([+-]?(?:\d{1,100}(?:\.\d{0,100})?|\.\d{1,100})(?:[eE][+-]?\d{1,2})?)\s*"


@dataclass(frozen=True)
class Value:
    value: Any
    text: str | None = None  # What it was read from, if it was.


def one_value(parameter: Parameter, given: Any) -> Value:
    """A value as it is, unless it is text where the parameter takes none."""
    if isinstance(given, Value):
        return given
    if isinstance(given, Enum):
        return Value(given, as_text(given) if type(given) in parameter.kinds else None)
    if isinstance(given, str) and not {Any, str} & set(parameter.kinds):
        return read_value(parameter, given)
    return Value(given)


def read_value(parameter: Parameter, text: str) -> Value:
    return Value(parameter.parse(text), text)


def values_of(parameter: Parameter, given: Any) -> list[Value]:
    """From a sequence, or from text such as "a,b,c" or "0.1:0.3:0.1"."""
    found: Iterable[Value]
    if isinstance(given, str):
        parameter.check_length(given)
        found = (
            value for item in split_items(given) for value in _read_item(parameter, item, given)
        )
    elif isinstance(given, Iterable) and not isinstance(given, Mapping):
        ordered = sorted(given, key=repr) if isinstance(given, set | frozenset) else given
        found = (one_value(parameter, item) for item in ordered)
    else:
        found = [one_value(parameter, given)]
    values = list(islice(found, MOST_RUNS + 1))
    if not values:
        raise ModelError(f"{parameter.name} is varied over no values.")
    if len(values) > MOST_RUNS:
        raise too_many(f"{parameter.name} alone takes more values than that")
    return values


def too_many(how: str) -> ModelError:
    return ModelError(f"A sweep can have up to {MOST_RUNS:,} runs, and {how}.")


def _read_item(parameter: Parameter, item: str, whole: str) -> Iterator[Value]:
    name = parameter.name
    if not item:
        raise ModelError(
            f"{name}={shortened(whole)} has an empty value. Write {name}=A,B or {name}=LO:HI:BY."
        )
    if re.fullmatch(QUOTED, item):
        yield read_value(parameter, item if Any in parameter.kinds else item[1:-1])
    elif str in parameter.kinds and not {int, float} & set(parameter.kinds):
        yield read_value(parameter, item)  # It may be a time of day.
    elif ends := re.fullmatch(":".join([_NUMBER] * 3), item):
        for text in _range(f"{name}={item}", *map(Decimal, ends.groups())):
            yield read_value(parameter, text)
    elif re.fullmatch(f"{_NUMBER}:{_NUMBER}", item):
        raise ModelError(f"The range {name}={item} needs a step, as in {name}={item}:1.")
    else:
        yield read_value(parameter, item)


def _range(what: str, low: Decimal, high: Decimal, step: Decimal) -> list[str]:
    # In decimal, and with digits to spare: in binary, 0.1 + 2 × 0.1 is past 0.3.
    with localcontext(prec=1000):
        if not step or (high - low) * step < 0:
            raise ModelError(f"The range {what} never gets from {low} to {high} by {step}.")
        count = int((high - low) // step) + 1
        if count > MOST_RUNS:
            raise too_many(f"{what} alone has {count:,} values")
        return [f"{(low + index * step).normalize():f}" for index in range(count)]
