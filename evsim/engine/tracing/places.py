"""A waiter's place in the one order of all who wait for the same families."""

from collections.abc import Collection, Iterable
from itertools import takewhile
from typing import Any, NamedTuple

from evsim.engine.kernel.queue import rank_of
from evsim.engine.kernel.state import AgentState, Family, Rule
from evsim.engine.matrix import Matrix

_NUMBERS = "one two three four five six seven eight nine ten".split()  # noqa: SIM905
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth".split()  # noqa: SIM905


class Place(NamedTuple):
    ahead: int
    more_urgent: int  # Of those that are ahead.
    triaged: bool  # Then a triage may change its order among the equally urgent.

    def __str__(self) -> str:
        told = f"{_ordinal(self.ahead + 1)} in the queue"
        if self.more_urgent:
            told += f", behind {_number(self.more_urgent)} more urgent"
            if earlier := self.ahead - self.more_urgent:
                told += f" and {_number(earlier)} that came earlier"
        return told + ", before triage" * self.triaged


def overlap(a: type, b: type, families: Iterable[Family]) -> bool:
    """Whether one includes the other, or one of those families is a kind of both."""
    return issubclass(a, b) or issubclass(b, a) or any({a, b} <= f.classes for f in families)


def lacking(rule: Rule, has: Collection[AgentState]) -> list[Any]:
    """The families of which it could use another member."""
    return [family for family in rule.families if rule.has_room(has, family)]


def place_of(
    matrix: Matrix, rule: Rule, rank: int, urgency: float, has: Collection[AgentState]
) -> Place:
    """With several families, its place for the one that has the most waiters ahead of it."""
    triaged, places = rule.row.triage is not None, [(0, 0)]
    for family in lacking(rule, has):
        first_as_urgent = rank_of(urgency, 0)
        places.append((_before(matrix, family, rank), _before(matrix, family, first_as_urgent)))
    return Place(*max(places), triaged)


def _before(matrix: Matrix, family: type, rank: int) -> int:
    """How many waiters of any row, with a lower rank, could use a member of the family."""
    total, present = 0, [each for each in matrix.families if each.members]
    for rule in matrix.rules:
        shared = [i for i, each in enumerate(rule.families) if overlap(each, family, present)]
        if not (shared and rule.waiters):
            continue
        if rule.queue is not None:
            total += max(rule.queue.lacking[i].count_before(rank) for i in shared)
        elif rank > 0:  # Such a row's waiters are in order. A newcomer need not pass over them.
            later = takewhile(lambda wait: wait.rank >= rank, reversed(rule.waiters))
            total += len(rule.waiters) - sum(1 for _ in later)
    return total


def _number(number: int) -> str:
    return _NUMBERS[number - 1] if number <= len(_NUMBERS) else f"{number:,}"


def _ordinal(number: int) -> str:
    if number <= len(_ORDINALS):
        return _ORDINALS[number - 1]
    ending = "th" if number % 100 // 10 == 1 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number:,}{ending}"
