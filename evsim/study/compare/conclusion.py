"""What a comparison of engines and a study of step sizes both give back."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from itertools import chain
from typing import TYPE_CHECKING, Any

from evsim.model import checks
from evsim.model.frames import data_frame
from evsim.model.provided import Provided
from evsim.study.compare.contrast import TOO_FEW, Contrast
from evsim.study.compare.experiment import REPLICATIONS, Experiment
from evsim.study.compare.rung import NotTested
from evsim.study.measuring.means import LITTLE_MISSING, MUCH_MISSING
from evsim.study.words import listed, quoted, ranges

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, repr=False)
class Conclusion:
    headline: str
    findings: tuple[str, ...]
    rows: tuple[Contrast, ...]
    spans: tuple[Contrast, ...]  # The other pairs of rungs that were judged.
    notes: tuple[str, ...]  # What limits the findings: extinction, missing values, precision.
    warnings: tuple[str, ...]  # Those of the runs themselves.
    not_tested: tuple[NotTested, ...]
    seeds: tuple[int, ...]
    warmup: float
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

    def plot(self) -> "Figure":
        """Each measure against time on every rung, beside its means."""
        return Provided.comparison_figure(self)

    def save_report(self, path: str | os.PathLike[str]) -> None:
        """Write the HTML report. It replaces an earlier report, and no other file."""
        Provided.save_comparison(path, self)

    def _repr_html_(self) -> str:
        return Provided.comparison_html(self)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.headline}>"

    def __str__(self) -> str:
        return "\n".join([self.headline, *self.findings, *self.notes, *self.warnings])


def common_fields(
    experiment: Experiment, headline: str, rows: tuple[Contrast, ...], spans: tuple[Contrast, ...]
) -> dict[str, Any]:
    # What is missing goes before an all-clear, which it weakens, and after anything else.
    missing, clear = [*_much_missing(rows)], all(row.within_margin for row in rows if row.pairs)
    sentences = [*missing, headline] if clear else [headline, *missing]
    return {
        "headline": " ".join(["Stopped early."] * bool(experiment.stopped) + sentences),
        "rows": rows,
        "spans": spans,
        "notes": (
            *_stop(experiment),
            *_extinctions(experiment),
            *_absences(rows, experiment.window),
            *_averaging(experiment),
            *_limits(experiment, rows),
            *_not_tested(experiment),
            *experiment.ladder.notes,
        ),
        "not_tested": experiment.not_tested,
        "warnings": tuple(_warnings(experiment)),
        "seeds": tuple(experiment.finished_seeds),
        "warmup": experiment.design.warmup,
        "experiment": experiment,
    }


def _much_missing(rows: tuple[Contrast, ...]) -> Iterator[str]:
    for measure in dict.fromkeys(row.measure for row in rows if row.n):
        places: dict[str, list[str]] = {}
        for row in rows:
            if row.measure == measure and row.missing_share > MUCH_MISSING:
                places.setdefault(f"{row.missing_share:.0%}", []).append(row.rung)
        if len(places) > 2:
            most = max(row.missing_share for row in rows if row.measure == measure)
            places = {f"up to {most:.0%}": [*chain.from_iterable(places.values())]}
        if where := [
            f"{share} of the window on {listed(names)}" for share, names in places.items()
        ]:
            yield f"'{measure}' is missing for {', and for '.join(where)}."


def _averaging(experiment: Experiment) -> Iterator[str]:
    """What a reader must know of how a run became a number."""
    runs = [run for runs in experiment.runs.values() for run in runs.values()]
    yield from sorted({text for run in runs for text in run.sampled.values()})
    if experiment.removals:
        yield (
            f"With effects at the start, {listed(map(str, experiment.removals))} as it begins, so "
            "counts and lifetimes leave out the time that it takes."
        )
    if experiment.chosen_warmup:
        yield from experiment.chosen_warmup.notes
    totals = [name for name in experiment.measures if all(name in run.rising for run in runs)]
    if runs and totals and experiment.design.warmup < experiment.design.until:
        yield (
            f"The mean over time is compared for {quoted(totals)}, which never fell. To compare "
            "the final value of a running total, make the warm-up as long as the run."
        )


def _stop(experiment: Experiment) -> Iterator[str]:
    if experiment.stopped is None:
        return
    done: dict[str, list[str]] = {}
    for rung, runs in experiment.runs.items():
        seeds = f"seed{'s' * (len(runs) > 1)} {ranges(runs)}" if runs else "none"
        done.setdefault(seeds, []).append(str(rung))
    finished = "; ".join(f"{seeds} on {listed(rungs)}" for seeds, rungs in done.items())
    yield (
        f"{experiment.stopped.removesuffix('.')}. Of {len(experiment.seeds)} seeds, these runs "
        f"finished, and they may not be typical: {finished}."
    )


def _not_tested(experiment: Experiment) -> Iterator[str]:
    for reason in dict.fromkeys(each.reason for each in experiment.not_tested):
        rungs = [each.rung for each in experiment.not_tested if each.reason == reason]
        yield f"{listed(rungs)} {'are' if rungs[1:] else 'is'} not tested, as {reason}."


def _in_runs(counts: Iterable[tuple[object, int, int]]) -> str:
    """From each rung with a count of its runs, and their number. Those with none are left out."""
    places: dict[str, list[str]] = {}
    for rung, count, runs in counts:
        if count:
            places.setdefault(f"{count} of {runs} runs", []).append(str(rung))
    return ", and in ".join(f"{share} on {listed(rungs)}" for share, rungs in places.items())


def _extinctions(experiment: Experiment) -> Iterator[str]:
    counts = {
        rung: Counter(family for run in runs.values() for family in run.extinct)
        for rung, runs in experiment.runs.items()
    }
    for family in sorted(set().union(*counts.values())):
        where = _in_runs((r, own[family], len(experiment.runs[r])) for r, own in counts.items())
        yield f"{'All agents' if family == 'Agent' else family} died out in {where}."


def _absences(rows: tuple[Contrast, ...], window: str) -> Iterator[str]:
    for measure in dict.fromkeys(row.measure for row in rows):
        own = [row for row in rows if row.measure == measure]
        if not any(row.n for row in own):
            yield f"'{measure}' has no value {window} in any run."
            continue
        if where := _in_runs((r.rung, r.missing, len(r.runs)) for r in own):
            yield (
                f"'{measure}' has no value {window} in {where}. Its means are "
                "those of the other runs, which may not be typical."
            )
        patchy = [r for r in own if r.missing_share - r.missing / len(r.runs) > LITTLE_MISSING]
        if where := _in_runs((r.rung, r.gaps, len(r.runs)) for r in patchy):
            yield (
                f"'{measure}' has gaps {window} in {where}. Those runs are averaged over "
                "the times at which it has a value."
            )


def _limits(experiment: Experiment, rows: tuple[Contrast, ...]) -> Iterator[str]:
    measures = experiment.measures
    if skipped := [name for name in experiment.names if name not in measures]:
        yield f"Not compared, as they are not numbers: {', '.join(skipped)}."
    if experiment.precisions and not experiment.stopped:
        count = len(experiment.seeds)
        if short := [name for name, ratio in experiment.shortfalls().items() if ratio > 1]:
            yield (
                f"The precision was not reached for {quoted(short)} in {count} replications, "
                "the most allowed."
            )
        else:
            yield f"The precision was reached with {count} replications."
    if 0 < (count := len(experiment.finished_seeds)) < REPLICATIONS and experiment.comparisons:
        yield (
            f"With only {count} replication{'s' * (count > 1)}, a rare event or a long tail can be "
            f"missed, and a verdict is then less sure. Use {REPLICATIONS} or more."
        )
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
