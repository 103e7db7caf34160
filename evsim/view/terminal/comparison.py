"""A comparison as text: the cells that the terminal and the report share, and the terminal's."""

from collections.abc import Sequence
from itertools import pairwise

from rich.console import Console
from rich.text import Text

from evsim.study.compare.conclusion import Conclusion
from evsim.study.compare.contrast import DIFFERS, EQUIVALENT, Contrast, label
from evsim.study.compare.convergence import Convergence, Step
from evsim.study.statistics import CONFIDENCE
from evsim.study.words import figure, listed, signed
from evsim.view.terminal.tables import plain_table, show_warnings

COLUMNS = ("mean", "interval", "runs", "change", "+/-", "verdict")
COST_COLUMNS = ("step", "on all measures", "interactions", "CPU time")
_ROOMY, _LONG_NAME = 80, 16  # Characters. Past these, a cell that cannot wrap would be cut.


def show_comparison(console: Console, title: str, result: Conclusion) -> None:
    console.print(title, style="bold")
    console.print(method(result))
    for measure, rows in by_measure(result).items():
        table = plain_table(measure, *COLUMNS, right=len(COLUMNS))
        table.columns[-1].justify = "left"
        for column in table.columns[:-1]:  # In a narrow terminal, words wrap first.
            column.no_wrap = console.width >= _ROOMY and len(measure) <= _LONG_NAME
        # Long rung names and small numbers fill a line. An interval can wrap between its words.
        table.columns[2].no_wrap = False
        for row in rows:
            style = {"differs": "bold red", "equivalent": "green", "open": "yellow"}[tone(row)]
            table.add_row(row.rung, *cells(row), Text(label(row), style))
        console.print(table)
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


def method(result: Conclusion) -> str:
    experiment = result.experiment
    text = (
        f"Each run's mean over times {experiment.design.warmup:g} to {experiment.design.until:g}, "
        f"with a {CONFIDENCE:.0%} confidence interval across seeds."
    )
    if count := experiment.comparisons:
        baseline = "the event engine" if isinstance(result, Convergence) else _baselines(result)
        text += f" A change is from {baseline}, on the same seeds"
        text += f"; the intervals of all {count} changes hold together." if count > 1 else "."
    return text


def _baselines(result: Conclusion) -> str:
    baselines = result.experiment.baselines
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


def cells(row: Contrast) -> list[str]:
    level = "-" if row.low is None else f"{figure(row.low)} to {figure(row.high)}"
    runs = f"{row.n}/{len(row.runs)}" if row.missing else str(row.n)
    if not row.baseline:
        return [figure(row.mean), level, runs, "", ""]
    low, high = row.difference_low, row.difference_high
    reach = None if low is None or high is None else (high - low) / 2
    return [figure(row.mean), level, runs, signed(row.difference), figure(reach, 3)]


def cost_cells(step: Step) -> list[str]:
    return [f"{step.step:g}", step.verdict, figure(step.interactions, 3), figure(step.cpu, 2)]


def tone(row: Contrast) -> str:
    """What a reader should make of a row, as one of three colours."""
    return EQUIVALENT if row.within_margin else DIFFERS if row.verdict == DIFFERS else "open"
