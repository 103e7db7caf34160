"""Refusing senseless values of a scenario's parameters."""

from collections.abc import Callable, Mapping
from types import NoneType
from typing import Any

from evsim.loading.parameters import parameters_of
from evsim.model import checks
from evsim.model.errors import ModelError, suggest


def check_parameters(
    model: Callable[..., object],
    values: Mapping[str, Any],
    *,
    positive: str = "",
    shares: str = "",
) -> None:
    """Refuse a senseless number by the name of its parameter. Call it first in a scenario:

        def model(side: int = 33, sheep: int = 70, ripe: float = 0.3):
            check_parameters(model, locals(), positive="side", shares="ripe")

    Each of `values` that `model` takes as an `int` or a `float` must be finite and zero or more,
    and an `int` must be whole. Those named in `positive` must be above zero, and those in `shares`
    at most 1. Names are parted by spaces. To let a number be negative, leave it out of `values`.
    """
    numbers = {
        name: parameter.kinds
        for name, parameter in parameters_of(model).items()
        if {*parameter.kinds} <= {int, float, NoneType}
    }
    above_zero, up_to_one = (names.replace(",", " ").split() for names in (positive, shares))
    for name in above_zero + up_to_one:
        if name not in numbers:
            raise ModelError(f"There is no numeric parameter {name!r}. {suggest(name, numbers)}")
    for name, kinds in numbers.items():
        if name not in values or (values[name] is None and NoneType in kinds):
            continue
        value, what = values[name], f"The parameter {name}"
        if name in up_to_one and not 0 <= checks.number(value, what) <= 1:
            raise ModelError(f"{what} must be a share from 0 to 1, not {value}.")
        number = (checks.positive if name in above_zero else checks.non_negative)(value, what)
        if float not in kinds and not number.is_integer():
            raise ModelError(f"{what} must be a whole number, not {value}.")
