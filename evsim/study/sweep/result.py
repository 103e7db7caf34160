"""What a sweep gives back: its table, each combination's means, and what they show."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from evsim.files.formats import as_text
from evsim.model import checks
from evsim.model.errors import shortened
from evsim.model.frames import data_frame
from evsim.model.provided import Provided
from evsim.study.measuring.warmup import WarmUp
from evsim.study.statistics import (
    FEWEST_ALIKE,
    Estimate,
    estimate,
    is_number,
    numbers,
    paired_difference,
)
from evsim.study.words import digits_for, figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

OWN = "run."  # Before a name of evsim's that a parameter of the scenario has too.


@dataclass(frozen=True, kw_only=True)
class Layout:
    """What the table's columns and rows are, for evsim's own summaries and plots."""

    name: str
    varied: tuple[str, ...]
    parameters: tuple[str, ...]
    replications: int
    outputs: tuple[str, ...]  # The columns that hold the runs' numbers.
    main: tuple[str, ...]  # One of those for each measure, and each statistic.
    chosen: WarmUp | None = None
    pilots: tuple[dict[str, Any], ...] = ()  # For `chosen`: some combinations' mean curves.


@dataclass(frozen=True, repr=False)
class SweepResult:
    """One row for each run. A row maps every one of `columns` to a value, or to None."""

    columns: list[str]
    rows: list[dict[str, Any]]
    failed: int  # How many runs did.
    warmup: float
    until: float
    headline: str
    notes: tuple[str, ...]  # What limits the findings: failures, missing values, the warm-up.
    layout: Layout = field(compare=False)

    @cached_property
    def summary(self) -> list[dict[str, Any]]:
        """For each combination and each output: its mean over the runs, with a 95% interval."""
        rows = []
        for place, runs in enumerate(self.combinations):
            for output in self.layout.outputs:
                found = self.estimate(place, output)
                own = {"combination": place, "output": output, **vars(found)}
                own["missing"] = len(runs) - found.n
                rows.append(
                    {name: runs[0][name] for name in self.layout.varied}
                    | {OWN * (k in self.layout.parameters) + k: v for k, v in own.items()}
                )
        return rows

    @cached_property
    def combinations(self) -> list[list[dict[str, Any]]]:
        """The rows of each."""
        size = self.layout.replications
        return [self.rows[first : first + size] for first in range(0, len(self.rows), size)]

    @cached_property
    def findings(self) -> tuple[str, ...]:
        """For each measure and statistic: where it is lowest and highest, if the runs can tell."""
        return tuple(text for output in self.layout.main for text in self._finding(output))

    def estimate(self, combination: int, output: str) -> Estimate:
        found = estimate(row[output] for row in self.combinations[combination])
        if found.n < FEWEST_ALIKE and found.low == found.high:  # A few runs may agree by luck.
            return Estimate(found.mean, None, None, found.n)
        return found

    def label(self, combination: int) -> str:
        row = self.combinations[combination][0]
        return ", ".join(f"{n}={shortened(_shown(row[n]), 40)}" for n in self.layout.varied)

    def to_pandas(self, table: str = "runs") -> Any:
        """The "runs" or the "summary" as a pandas DataFrame."""
        if checks.one_of(table, ("runs", "summary"), "The table") == "summary":
            return data_frame(self.summary)
        return data_frame(self.rows, columns=self.columns)

    def plot(self, what: str = "means") -> "Figure":
        """The "means" against what was varied, or how the "warmup" was chosen."""
        return Provided.sweep_figure(self, checks.one_of(what, ("means", "warmup"), "The plot"))

    def save_report(self, path: str | os.PathLike[str]) -> None:
        """Write the HTML report. It replaces an earlier report, and no other file."""
        Provided.save_sweep(path, self)

    def _finding(self, output: str) -> Iterator[str]:
        means = {}
        for place, runs in enumerate(self.combinations):
            if values := numbers(row[output] for row in runs):
                means[place] = sum(values) / len(values)
        if not means:
            yield f"'{output}' has no value in any run."
            return
        low, high = min(means, key=means.__getitem__), max(means, key=means.__getitem__)
        digits = digits_for(means[high], means[high] - means[low])
        if low == high:
            where = " in every combination that has it" * (len(means) > 1)
            if len(self.combinations) > len(means) == 1:
                where = f" with {self.label(low)}, and has no other value"
            if len(means) > 1:
                yield f"'{output}' averages {figure(means[low])}{where}."
            else:
                yield f"'{output}' averages {with_interval(self.estimate(low, output))}{where}."
            return
        both = zip(self.combinations[low], self.combinations[high], strict=True)
        pairs = [(a[output], b[output]) for a, b in both]
        # These two were picked out from all the pairs.
        count = len(means) * (len(means) - 1) // 2
        change = paired_difference([p for p in pairs if all(map(is_number, p))], count)
        told = change.low is not None and change.low > 0
        yield (
            f"'{output}' goes from {figure(means[low], digits)} with {self.label(low)} to "
            f"{figure(means[high], digits)} with {self.label(high)}. "
            + (
                f"They differ by {with_interval(change)}."
                if told
                else "Too few runs to tell these apart."
            )
        )

    def _repr_html_(self) -> str:
        return Provided.sweep_html(self)

    def __repr__(self) -> str:
        return f"<SweepResult: {len(self.rows):,} runs, {self.failed:,} failed>"


def with_interval(found: Estimate) -> str:
    if found.low is None or found.high is None or found.low == found.high:
        return figure(found.mean)
    digits = digits_for(found.mean, found.high - found.low, 3)
    mean, low, high = (figure(value, digits) for value in (found.mean, found.low, found.high))
    return f"{mean} ({low} to {high})"


def _shown(value: Any) -> str:
    return f"{value:.6g}" if type(value) is float else as_text(value)
