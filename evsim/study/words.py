"""Numbers and lists as a sentence gives them."""

import math
from collections.abc import Iterable

_MOST_DIGITS = 13


def figure(value: float | None, digits: int = 4) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:,.{digits}g}"


def signed(value: float | None, digits: int = 3) -> str:
    return f"{'+' if value and value > 0 else ''}{figure(value, digits)}"


def digits_for(size: float | None, gap: float | None, least: int = 4) -> int:
    """Enough for numbers of this size to show two digits of a gap between them."""
    if not size or not gap or not math.isfinite(size) or not math.isfinite(gap):
        return least
    places = math.floor(math.log10(abs(size))) - math.floor(math.log10(abs(gap)))
    return min(max(least, places + 2), _MOST_DIGITS)


def ranges(numbers: Iterable[int]) -> str:
    """As in "0 to 4 and 6"."""
    spans: list[list[int]] = []
    for number in sorted(numbers):
        if spans and spans[-1][1] == number - 1:
            spans[-1][1] = number
        else:
            spans.append([number, number])
    return listed(f"{first} to {last}" if last > first else str(first) for first, last in spans)


def listed(items: Iterable[str], joint: str = "and") -> str:
    *most, last = [*items] or [""]
    return f"{', '.join(most)} {joint} {last}" if most else last


def quoted(names: Iterable[str]) -> str:
    return listed(f"'{name}'" for name in dict.fromkeys(names))
