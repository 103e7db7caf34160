"""Decisions in the terminal: one explained, or the first that two engines take differently."""

from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from evsim.engine.tracing.explanation import CHOSEN, REASONS, Explanation
from evsim.study.explain.divergence import Divergence

_MOST_ALIKE = 8  # Candidates of one row with one reason.


def show_explanation(console: Console, told: Explanation, heading: str = "") -> None:
    console.print(f"{heading}{told.summary}", style="bold", soft_wrap=True)
    if told.rate is not None:  # There was no choice.
        console.print()
        return
    for heading, lines in candidates_by_row(told).items():
        console.print(f"  {heading}", soft_wrap=True)
        table = Table.grid(
            Column(min_width=18, no_wrap=True), Column(overflow="fold"), padding=(0, 2)
        )
        for reason, words in lines:
            table.add_row(Text(reason, "bold green" if reason == CHOSEN else ""), words)
        console.print(Padding.indent(table, 4))
    console.print()


def candidates_by_row(told: Explanation) -> dict[str, list[tuple[str, str]]]:
    """Each candidate's fate, and its name with any detail."""
    rows: dict[str, dict[str, list[str]]] = {}
    for c in told.candidates:
        reasons = rows.setdefault(f"{c.row} (priority {c.priority:g})", {})
        reasons.setdefault(c.fate, []).append(": ".join(filter(None, (c.name, c.detail))))
    return {
        heading: [
            (r, words) for r in sorted(reasons, key=REASONS.index) for words in _few(reasons[r])
        ]
        for heading, reasons in rows.items()
    }


def _few(alike: list[str]) -> list[str]:
    if len(alike) <= _MOST_ALIKE + 1:
        return alike
    return [*alike[:_MOST_ALIKE], f"and {len(alike) - _MOST_ALIKE:,} more"]


def show_divergence(console: Console, title: str, found: Divergence) -> None:
    console.print(f"{title}: {found.headline}", style="bold", soft_wrap=True)
    for reason in found.why:
        console.print(reason, soft_wrap=True)
    console.print()
    for engine, told in zip(found.engines, found.decisions, strict=True):
        if told is not None:
            show_explanation(console, told, f"{engine}: ")
