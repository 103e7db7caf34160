"""How large a difference matters, and how wide an interval may be."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from evsim.model.errors import ModelError, suggest

Amount = str | float
Amounts = Amount | Mapping[str, Amount]


@dataclass(frozen=True)
class Tolerance:
    amount: float
    relative: bool  # Then the amount is a percentage of a mean.

    def at(self, mean: float) -> float:
        """In the measure's own units."""
        return self.amount * abs(mean) / 100 if self.relative else self.amount

    def __str__(self) -> str:
        return f"{self.amount:g}{'%' if self.relative else ''}"


def tolerances(given: Amounts | None, measures: Collection[str], what: str) -> dict[str, Tolerance]:
    """By measure, from one amount for all or from amounts by name. Text ending in % is relative."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        tolerance = _read(given, what)
        if not tolerance.relative and len(measures) > 1:
            raise ModelError(
                f"A {what} of {tolerance} needs units. Give a percentage, such as 5%, or give it "
                f"for one of the measures by name: {', '.join(measures)}."
            )
        return dict.fromkeys(measures, tolerance)
    for name in given:
        if name not in measures:
            raise ModelError(f"The {what} names no measure: {name!r}. {suggest(name, measures)}")
    return {name: _read(amount, what) for name, amount in given.items()}


def by_measure(texts: Sequence[str], measures: Collection[str], what: str) -> dict[str, str]:
    """From texts such as "2%" and "queue=0.5". One with a name overrides one without."""
    general, named = {}, {}
    for text in texts:
        name, equals, amount = text.rpartition("=")
        if equals:
            named[name.strip()] = amount
        else:
            general = dict.fromkeys(tolerances(amount, measures, what), amount)
    return general | named


def _read(given: Amount, what: str) -> Tolerance:
    text = str(given).strip()
    try:
        amount = float(text.removesuffix("%"))
    except ValueError:
        amount = math.nan
    if not 0 < amount < math.inf:
        raise ModelError(
            f"A {what} must be a percentage or a number above zero, such as 5% or 0.5, "
            f"not {given!r}."
        )
    return Tolerance(amount, text.endswith("%"))
