"""A comparison as text: the cells that the terminal and the report share, and the terminal's."""

from collections.abc import Sequence
from itertools import pairwise

from rich.console import Console
from rich.table import Table
from rich.text import Text

from evsim.study.compare.conclusion import Conclusion
from evsim.study.compare.contrast import DIFFERS, EQUIVALENT, Contrast, amount, label
from evsim.study.compare.convergence import Convergence, Step
from evsim.study.compare.rung import ENGINES, SET_UPS
from evsim.study.statistics import CONFIDENCE
from evsim.study.words import digits_for, figure, listed, ranges
from evsim.view.terminal.tables import plain_table, show_warnings

COLUMNS = ("mean", "interval", "runs", "change", "interval", "verdict")
COST_COLUMNS = ("step", "on all measures", "interactions", "CPU time")
_SPARE = (2, 1)  # The columns that go first in a narrow terminal: runs, and the mean's interval.


def show_comparison(console: Console, title: str, result: Conclusion) -> None:
    console.print(title, style="bold")
    console.print(method(result))
    for measure, rows in by_measure(result).items():
        console.print(_table(measure, rows, console.width))
    if isinstance(result, Convergence):
        table = plain_table(*COST_COLUMNS, right=2)
        for step in result.steps:
            table.add_row(*cost_cells(step))
        console.print("Cost, as a multiple of the event engine's:", table, sep="")
    console.print(result.headline, style="bold", soft_wrap=True)
    for sentence in result.findings:
        console.print(f"- {sentence}", soft_wrap=True)
    console.print()
    for note in result.notes:
        console.print(Text.assemble(("Note: ", "bold"), note), soft_wrap=True)
    show_warnings(console, result.warnings)


def _table(measure: str, rows: Sequence[Contrast], width: int) -> Table:
    lines = [[measure, *COLUMNS], *([row.rung, *cells(row, rows), label(row)] for row in rows)]
    columns = dict(enumerate(zip(*lines, strict=True), start=-1))
    for spare in _SPARE[any(row.missing for row in rows) :]:
        if sum(max(map(len, column)) + 2 for column in columns.values()) > width:
            del columns[spare]
    headers, *body = zip(*columns.values(), strict=True)
    table = plain_table(*headers, right=len(headers) - 1)
    table.columns[-1].justify = "left"
    for row, (*figures, verdict) in zip(rows, body, strict=True):
        style = {"differs": "bold red", "equivalent": "green", "open": "yellow"}[tone(row)]
        table.add_row(*figures, Text(verdict, style))
    return table


def title_of(subject: str, result: Conclusion) -> str:
    experiment, seeds = result.experiment, result.seeds
    parts = [f"seed{'s' * (len(seeds) > 1)} {ranges(seeds)}" if seeds else "no seed on every rung"]
    first = next(iter(experiment.runs))
    if experiment.ladder.kind == SET_UPS:
        parts.append(f"{first.engine} engine")
    if experiment.ladder.kind == ENGINES or first.engine != "event":
        parts.append(f"step {experiment.design.step:g}")
    return f"{subject}: {', '.join(parts)}{' (PARTIAL)' if experiment.stopped else ''}"


def method(result: Conclusion) -> str:
    experiment = result.experiment
    text = (
        f"Each run gives one number {experiment.window}, and their mean has a {CONFIDENCE:.0%} "
        "confidence interval."
    )
    if count := experiment.comparisons:
        baseline = "the event engine" if isinstance(result, Convergence) else _baselines(result)
        text += f" A change is from {baseline}, on the same seeds"
        text += f"; the intervals allow for {count} comparisons." if count > 1 else "."
    return text


def _baselines(result: Conclusion) -> str:
    baselines = result.experiment.baselines
    if result.experiment.ladder.kind == SET_UPS:
        return str(next(iter(baselines)))
    others: dict[object, list[str]] = {}
    for before, rung in pairwise(baselines):
        if baselines[rung] not in (before, None):
            others.setdefault(baselines[rung], []).append(str(rung))
    if not others:
        return "the rung before"
    exceptions = "; ".join(f"{listed(rungs)} from {name}" for name, rungs in others.items())
    return f"the rung before (but {exceptions})"


def by_measure(result: Conclusion) -> dict[str, Sequence[Contrast]]:
    names = dict.fromkeys(row.measure for row in result.rows)
    return {name: [row for row in result.rows if row.measure == name] for name in names}


def cells(row: Contrast, rows: Sequence[Contrast]) -> list[str]:
    """A measure's rows all have the digits that its smallest real change needs."""
    real = [each for each in rows if (each.difference_low or 0) * (each.difference_high or 0) > 0]
    digits = max((digits_for(each.mean, each.difference) for each in real), default=4)
    level = "-" if row.low is None else f"{figure(row.low, digits)} to {figure(row.high, digits)}"
    runs = f"{row.n}/{len(row.runs)}" if row.missing else str(row.n)
    return [figure(row.mean, digits), level, runs, *(amount(row) if row.baseline else ("", ""))]


def cost_cells(step: Step) -> list[str]:
    return [f"{step.step:g}", step.verdict, figure(step.interactions, 3), figure(step.cpu, 2)]


def tone(row: Contrast) -> str:
    """What a reader should make of a row, as one of three colours."""
    return EQUIVALENT if row.within_margin else DIFFERS if row.verdict == DIFFERS else "open"
