"""Asking a random question again with the numbers that it drew at the decision."""

from collections.abc import Callable
from typing import Any

from evsim.engine.randomness import Random, refuse_second_draw
from evsim.engine.state import State


def is_recheck(random: Random) -> bool:
    """Whether the kernel is checking again what held at a decision."""
    return random._draw is refuse_second_draw


def repeatable(
    random: Random, source: State, key: object, again: bool, ask: Callable[..., Any], *given: Any
) -> Any:
    """Call `ask`, and keep what it draws under `key` until the source's next decision.

    `again` hands it the numbers that are kept, and new ones only when those run out.
    """
    numbers: list[float] | None = None
    used = 0

    def draw() -> float:
        nonlocal numbers, used
        if numbers is None:
            decision = source.asked_at, source.asked
            if source.draws is None or source.draws[0] != decision:
                source.draws = decision, {}
            kept = source.draws[1]
            numbers = kept[key] = kept.get(key, []) if again else []
        if used == len(numbers):
            numbers.append(random._stream())
        used += 1
        return numbers[used - 1]

    before, random._draw = random._draw, draw
    try:
        return ask(*given)
    finally:
        random._draw = before
