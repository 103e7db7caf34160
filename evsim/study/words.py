"""Numbers and lists as a sentence gives them."""

from collections.abc import Iterable


def figure(value: float | None, digits: int = 4) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"


def signed(value: float | None) -> str:
    return f"{'+' if value and value > 0 else ''}{figure(value, 3)}"


def listed(items: Iterable[str]) -> str:
    *most, last = [*items] or [""]
    return f"{', '.join(most)} and {last}" if most else last


def quoted(names: Iterable[str]) -> str:
    return listed(f"'{name}'" for name in dict.fromkeys(names))
