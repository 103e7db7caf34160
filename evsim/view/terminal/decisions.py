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
    rows: dict[tuple[float, str], dict[str, list[tuple[str, str]]]] = {}
    for c in told.candidates:
        rows.setdefault((c.priority, c.row), {}).setdefault(c.fate, []).append((c.name, c.detail))
    for (priority, row), reasons in rows.items():
        console.print(f"  {row} (priority {priority:g})", soft_wrap=True)
        table = Table.grid(
            Column(min_width=18, no_wrap=True), Column(overflow="fold"), padding=(0, 2)
        )
        for reason in sorted(reasons, key=REASONS.index):
            alike = reasons[reason]
            if len(alike) > _MOST_ALIKE + 1:
                alike = [*alike[:_MOST_ALIKE], (f"and {len(alike) - _MOST_ALIKE:,} more", "")]
            for words in alike:
                style = "bold green" if reason == CHOSEN else ""
                table.add_row(Text(reason, style), ": ".join(filter(None, words)))
        console.print(Padding.indent(table, 4))
    console.print()


def show_divergence(console: Console, title: str, found: Divergence) -> None:
    where = next((f", in record {record.id}" for record in found.records if record), "")
    console.print(
        f"{title}: {' and '.join(found.engines)} part at time {found.time:.12g}{where}.",
        style="bold",
        soft_wrap=True,
    )
    for reason in found.why:
        console.print(reason, soft_wrap=True)
    console.print()
    for engine, told in zip(found.engines, found.decisions, strict=True):
        if told is not None:
            show_explanation(console, told, f"{engine}: ")
