"""One model up the ladder of engines: which assumption moves which measure."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from evsim.model.model import Model
from evsim.study.compare.conclusion import Conclusion, common_fields
from evsim.study.compare.contrast import DIFFERS, EQUIVALENT, Contrast, contrasts, matters
from evsim.study.compare.experiment import MAX_REPLICATIONS, Experiment, Method
from evsim.study.compare.ladder import choose_rungs
from evsim.study.compare.rung import Ladder
from evsim.study.compare.tolerance import Amounts
from evsim.study.words import figure, listed, quoted

_RESTORED = 0.1  # The share of a change that may remain after the change that undoes it.


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison(Conclusion):
    """A row for each measure on each rung, compared with the rung before."""


def compare(
    model: Model,
    until: float,
    *,
    engines: Iterable[str] | None = None,
    effects: str | None = None,
    replications: int | None = None,
    warmup: float | None = None,
    margin: Amounts | None = None,
    precision: Amounts | None = None,
    max_replications: int = MAX_REPLICATIONS,
    seed: int = 0,
    step: float = 1.0,
    every: float = 1.0,
    compiled: bool = False,
    workers: int = 1,
) -> Comparison:
    """Run a model on each rung of the ladder with the same seeds, and say what changes it.

    Each run is averaged from `warmup` (a third of `until`). By default there are enough
    `replications` to find a bias of two standard deviations. A difference within `margin` (5%)
    does not matter. With a `precision`, replications are added until every interval reaches no
    further than that from its centre. Both are a percentage such as "2%", or a mapping from
    measures to percentages or to numbers in their own units.
    """
    rungs = up_the_ladder(engines, effects)
    method = Method(replications, warmup, margin, precision, max_replications, seed, workers)
    experiment = Experiment(model, until, rungs, method, step=step, every=every, compiled=compiled)
    experiment.run()
    return judge_engines(experiment)


def up_the_ladder(engines: Iterable[str] | None, effects: str | None) -> Ladder:
    """Each chosen rung, with the one before it."""
    rungs = choose_rungs(engines, effects)
    return Ladder(dict(zip(rungs, [None, *rungs], strict=False)))


def judge_engines(experiment: Experiment) -> Comparison:
    rows = contrasts(experiment)
    findings = [
        finding
        for measure in experiment.measures
        for finding in _findings([row for row in rows if row.measure == measure])
    ]
    return Comparison(
        headline=_headline(rows), findings=tuple(findings), **common_fields(experiment, rows)
    )


def _headline(rows: Sequence[Contrast]) -> str:
    judged = [row for row in rows if row.margin is not None]
    if not judged:
        return "No measure has values on two rungs, so no engines are compared."
    if moved := [row.measure for row in judged if matters(row)]:
        return f"The scheduler changes {quoted(moved)}."
    if unsure := [row.measure for row in judged if not row.within_margin]:
        return f"Too few runs to tell whether the scheduler changes {quoted(unsure)}."
    valued = {row.measure for row in rows if row.n}
    if lost := [r.measure for r in rows if r.pairs == 0 and r.measure in valued]:
        return f"Some rungs give {quoted(lost)} no value. Nothing else changes beyond its margin."
    if any(row.missing for row in rows if row.measure in valued):
        return "In the runs that have values, no rung changes a measure by more than its margin."
    return "No rung changes a measure by more than its margin."


def _findings(rows: Sequence[Contrast]) -> Iterator[str]:
    """For one measure: its differences, largest first, and then what stays open."""
    judged = [row for row in rows if row.verdict]
    if not judged or not any(row.n for row in rows):
        return
    name, level = f"'{rows[0].measure}'", {row.rung: row.mean for row in rows}
    found = [row for row in judged if row.verdict == DIFFERS]
    told = []
    for lost, back in pairwise(row for row in found if matters(row)):
        ends = level[lost.baseline or ""], lost.mean, back.mean
        start, away, end = (value or 0.0 for value in ends)
        whole = not any(row.missing or row.gaps for row in rows)  # Or each needs its caveat.
        if whole and lost not in told and abs(end - start) <= _RESTORED * abs(away - start):
            told += [lost, back]
            yield (
                f"The level of {name} on {lost.baseline} ({figure(start)}) is lost on {lost.rung} "
                f"({figure(away)}), when {lost.assumption}, and restored on {back.rung} "
                f"({figure(end)}), when {back.assumption}."
            )
    for row in sorted(found, key=lambda row: -abs(row.difference or 0.0)):
        if row not in told:
            yield row.sentence or ""
    if all(row.verdict == EQUIVALENT for row in judged):
        yield f"{name} stays within its margin from each rung to the next."
    yield from (row.sentence or "" for row in judged if not row.pairs)
    unsure = [row for row in judged if row.pairs and row.verdict not in (DIFFERS, EQUIVALENT)]
    if unsure:
        where = listed(f"from {row.baseline} to {row.rung}" for row in unsure)
        yield f"Too few runs to tell whether {name} changes {where}."
