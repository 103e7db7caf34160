"""Telling a misspelt statistic from one that only some runs have."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from evsim.model.errors import ModelError

T = TypeVar("T")
_TRIES = 5


def check_statistics(
    tasks: Sequence[T], unknown_in: Callable[[list[T]], Iterable[Mapping[str, str]]]
) -> None:
    """Refuse a name that the first run lacks, as do some more from all over the study.

    `unknown_in` makes those runs, and gives `Measured.unknown` of each that did not fail. One alone
    may lack a name that the model seldom observes.
    """
    found = [*unknown_in([*tasks[:1]])]
    if found != [{}]:
        found += unknown_in(spread(tasks, _TRIES)[1:])
    for name, message in found[0].items() if found else ():
        if all(name in each for each in found):
            raise ModelError(message)


def spread(items: Sequence[T], most: int) -> list[T]:
    """The first, the last, and evenly between."""
    if len(items) <= most:
        return [*items]
    return [items[place * (len(items) - 1) // (most - 1)] for place in range(most)]
