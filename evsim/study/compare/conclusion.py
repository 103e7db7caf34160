"""What a comparison of engines and a study of step sizes both give back."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from evsim.model import checks
from evsim.model.frames import data_frame
from evsim.study.compare.contrast import TOO_FEW, Contrast
from evsim.study.compare.experiment import Experiment
from evsim.study.compare.rung import NotTested
from evsim.study.words import listed, quoted


@dataclass(frozen=True, kw_only=True, repr=False)
class Conclusion:
    headline: str
    findings: tuple[str, ...]
    rows: tuple[Contrast, ...]
    notes: tuple[str, ...]  # What limits the findings: extinction, missing values, precision.
    warnings: tuple[str, ...]  # Those of the runs themselves.
    not_tested: tuple[NotTested, ...]
    seeds: tuple[int, ...]
    experiment: Experiment = field(compare=False)  # For evsim's own tables and plots.

    def to_pandas(self, table: str = "rows") -> Any:
        """The "rows", or the mean of each measure in each of the "runs", as a DataFrame."""
        table = checks.one_of(table, ("rows", "runs"), "The table")
        if table == "rows":
            frame = data_frame(map(asdict, self.rows))
            return frame.drop(columns=["seeds", "runs"], errors="ignore")
        return data_frame(
            {"measure": row.measure, "rung": row.rung, "seed": seed, "mean": mean}
            for row in self.rows
            for seed, mean in zip(row.seeds, row.runs, strict=True)
        )

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.headline}>"

    def __str__(self) -> str:
        return "\n".join([self.headline, *self.findings, *self.notes, *self.warnings])


def common_fields(experiment: Experiment, rows: tuple[Contrast, ...]) -> dict[str, Any]:
    return {
        "rows": rows,
        "notes": (
            *_extinctions(experiment),
            *_absences(rows),
            *_limits(experiment, rows),
            *_not_tested(experiment),
            *experiment.ladder.notes,
        ),
        "not_tested": experiment.not_tested,
        "warnings": tuple(_warnings(experiment)),
        "seeds": tuple(experiment.seeds),
        "experiment": experiment,
    }


def _not_tested(experiment: Experiment) -> Iterator[str]:
    for reason in dict.fromkeys(each.reason for each in experiment.not_tested):
        rungs = [each.rung for each in experiment.not_tested if each.reason == reason]
        yield f"{listed(rungs)} {'are' if rungs[1:] else 'is'} not tested, as {reason}."


def _extinctions(experiment: Experiment) -> Iterator[str]:
    places: dict[str, list[str]] = {}
    for rung, runs in experiment.runs.items():
        for family, count in Counter(f for run in runs.values() for f in run.extinct).items():
            places.setdefault(family, []).append(f"{count} of {len(runs)} runs on {rung}")
    for family, where in sorted(places.items()):
        yield f"{'All agents' if family == 'Agent' else family} died out in {listed(where)}."


def _absences(rows: tuple[Contrast, ...]) -> Iterator[str]:
    for measure in dict.fromkeys(row.measure for row in rows):
        own = [row for row in rows if row.measure == measure]
        if not any(row.n for row in own):
            yield f"'{measure}' has no value after the warm-up in any run."
            continue
        if where := [f"{r.missing} of {len(r.runs)} runs on {r.rung}" for r in own if r.missing]:
            yield (
                f"'{measure}' has no value after the warm-up in {listed(where)}. Its means are "
                "those of the other runs, which may not be typical."
            )
        if where := [f"{r.gaps} of {len(r.runs)} runs on {r.rung}" for r in own if r.gaps]:
            yield (
                f"'{measure}' lacks some samples after the warm-up in {listed(where)}. Those "
                "runs are averaged over the samples that they have."
            )


def _limits(experiment: Experiment, rows: tuple[Contrast, ...]) -> Iterator[str]:
    measures = experiment.measures
    if skipped := [name for name in experiment.design.model.measures if name not in measures]:
        yield f"Not compared, as they are not numbers: {', '.join(skipped)}."
    if experiment.precisions and experiment.share_done() == 1:
        count = len(experiment.seeds)
        if short := [name for name, ratio in experiment.shortfalls().items() if ratio > 1]:
            yield (
                f"The precision was not reached for {quoted(short)} in {count} replications, "
                "the most allowed."
            )
        else:
            yield f"The precision was reached with {count} replications."
    if any(row.verdict == TOO_FEW for row in rows):
        yield (
            "Too few runs is no evidence of agreement. Four times the replications would halve "
            "an interval; longer runs often narrow it too."
        )


def _warnings(experiment: Experiment) -> Iterator[str]:
    """For each rung and kind of warning: how many runs gave it, and what the first one said."""
    for rung, runs in experiment.runs.items():
        kinds: dict[str, dict[int, list[str]]] = {}
        for seed in sorted(runs):
            for text in runs[seed].warnings:
                kind = re.split(r" \d", text)[0]  # From its first number on, it varies by run.
                kinds.setdefault(kind, {}).setdefault(seed, []).append(text)
        for warned in kinds.values():
            for text in warned[min(warned)]:
                yield f"On {rung}, {len(warned)} of {len(runs)} runs warned. {text}"
