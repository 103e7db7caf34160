"""A sweep's summary as tables: one for each measure and statistic."""

from rich.console import Console

from evsim.study.statistics import CONFIDENCE
from evsim.study.sweep.result import SweepResult
from evsim.study.words import digits_for, figure
from evsim.view.terminal.tables import plain_table

COLUMNS = ("mean", f"{CONFIDENCE:.0%} interval", "runs")
MOST_ROWS = 40


def show_summary(console: Console, result: SweepResult) -> None:
    for output in result.layout.main:
        table = plain_table(output, *COLUMNS, right=len(COLUMNS))
        for row in summary_cells(result, output):
            table.add_row(*row)
        console.print(table)
    for line in (*left_out(result), *result.findings):
        console.print(line, soft_wrap=True)


def summary_cells(result: SweepResult, output: str) -> list[tuple[str, str, str, str]]:
    """A combination's label, and then `COLUMNS`."""
    rows = []
    for place, runs in enumerate(result.combinations[:MOST_ROWS]):
        found, interval, digits = result.estimate(place, output), "-", 4
        if found.low is not None and found.high is not None:
            digits = digits_for(found.mean, found.high - found.low, 3)
            interval = f"{figure(found.low, digits)} to {figure(found.high, digits)}"
        count = f"{found.n:,}" + f" of {len(runs):,}" * (found.n < len(runs))
        rows.append((result.label(place) or "all", figure(found.mean, digits), interval, count))
    return rows


def left_out(result: SweepResult) -> list[str]:
    count = len(result.combinations)
    note = f"The tables have the first {MOST_ROWS} of {count:,} combinations."
    return [note] if count > MOST_ROWS else []
