"""Results as terminal tables. The console must have markup off, so that names stay text."""

from bisect import bisect_left
from collections.abc import Iterable
from statistics import fmean
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from evsim.engine.kernel.totals import DONE, OUTCOMES
from evsim.engine.output.result import Result
from evsim.files.formats import as_plain, as_text
from evsim.loading.parameters import REQUIRED
from evsim.loading.scenario import Scenario
from evsim.study.statistics import is_number, numbers


def show_scenario(console: Console, scenario: Scenario) -> None:
    console.print(Text.assemble((scenario.name, "bold"), f"  (until {scenario.until:g})"))
    if scenario.summary:
        console.print(scenario.summary)
    table = plain_table("parameter", "default", "takes", right=0)
    for name, parameter in scenario.parameters.items():
        default = "(required)" if parameter.default is REQUIRED else as_text(parameter.default)
        table.add_row(name, default, parameter.describe())
    console.print(table if table.rows else "It has no parameters.\n")


def show_run(console: Console, title: str, result: Result) -> None:
    state = "PARTIAL: stopped at" if result.partial else "ran to"
    console.print(title, style="bold")
    console.print(f"{state} time {result.until:g}; {result.interactions:,} interactions started")
    if (warmup := warmup_of(result)) and len(result.series) > 1:
        console.print(f"The measures' mean, min and max leave out the samples before {warmup:.12g}")

    measures = plain_table("measure", "last", "mean", "min", "max", right=4)
    for name, cells in measure_cells(result).items():
        measures.add_row(name, *cells)
    seen, counts = outcome_cells(result)
    outcomes = plain_table("interaction", *seen, right=len(seen))
    for name, cells in counts.items():
        outcomes.add_row(name, *cells)

    for table in (measures, outcomes):
        if table.rows:
            console.print(table)
    if result.conflicts:
        lost = ", ".join(f"{what} ({count:,})" for what, count in result.lost_writes.items())
        console.print(f"Synchronous writes lost in conflicts: {lost}", soft_wrap=True)


def warmup_of(result: Result) -> float:
    statistics = result._evsim_statistics
    return 0.0 if isinstance(statistics, str) else statistics.warmup


def measure_cells(result: Result) -> dict[str, list[str]]:
    """Each measure's last value, and its mean, least and greatest from the warm-up on."""
    cells, first = {}, bisect_left(result.series["time"], warmup_of(result))
    for name, values in result.series.items():
        if name != "time" and values:
            kept = numbers(values[first:])
            spread = (fmean(kept), min(kept), max(kept)) if kept else (None, None, None)
            cells[name] = [*map(as_figure, (values[-1], *spread))]
    return cells


def outcome_cells(result: Result) -> tuple[list[str], dict[str, list[str]]]:
    """The outcomes that occurred, and each interaction's counts of them."""
    seen = [o for o in OUTCOMES if o == DONE or any(c[o] for c in result.outcomes.values())]
    return seen, {name: [f"{c[o]:,}" for o in seen] for name, c in result.outcomes.items()}


def show_warnings(console: Console, warnings: Iterable[str]) -> None:
    for warning in warnings:
        console.print(Text.assemble(("Warning: ", "bold yellow"), warning), soft_wrap=True)


def plain_table(*headers: str, right: int) -> Table:
    """A table whose last `right` columns are aligned to the right."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for position, header in enumerate(headers):
        numeric = position >= len(headers) - right
        table.add_column(header, justify="right" if numeric else "left", overflow="fold")
    return table


def as_figure(value: Any) -> str:
    if value is None:
        return "-"
    if not is_number(value) or isinstance(value, bool):
        text = str(as_plain(value) if type(value) is int else value)
        return text if len(text) <= 30 else f"{text[:27]}..."
    return f"{float(value):,.0f}" if 1000 <= abs(value) < 1e15 else f"{float(value):.4g}"
