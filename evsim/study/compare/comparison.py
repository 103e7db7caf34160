"""One model on each engine and schedule: which assumption moves which measure."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

from evsim.model.errors import ModelError
from evsim.model.model import Model
from evsim.study.compare.conclusion import Conclusion, common_fields
from evsim.study.compare.contrast import DIFFERS, EQUIVALENT, Contrast, contrasts, matters
from evsim.study.compare.experiment import MAX_REPLICATIONS, Experiment, Method
from evsim.study.compare.ladder import choose_rungs
from evsim.study.compare.tolerance import Amounts
from evsim.study.mesa.ladder import mesa_ladder
from evsim.study.mesa.model import Measures, is_mesa
from evsim.study.words import figure, listed, quoted

_RESTORED = 0.1  # The share of a change that may remain after the change that undoes it.


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison(Conclusion):
    """A row for each measure on each rung, compared with that rung's baseline."""


def compare(
    model: Model | type[Any],
    until: float,
    *,
    engines: Iterable[str] | None = None,
    schedules: Iterable[str] | None = None,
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
    parameters: Mapping[str, Any] | None = None,
    measures: Measures | None = None,
) -> Comparison:
    """Run a model on each engine and schedule with the same seeds, and say what changes it.

    `engines` and `schedules` choose among them; `engines` alone gives no schedules. A rung that
    they do not name is left out if it cannot differ or is refused, and is listed in `not_tested`.
    Each run is averaged from `warmup` (a third of `until`). By default there are enough
    `replications` to find a bias of two standard deviations. A difference within `margin` (5%)
    does not matter. With a `precision`, replications are added until every interval reaches no
    further than that from its centre. Both are a percentage such as "2%", or a mapping from
    measures to percentages or to numbers in their own units.

    `model` may be a Mesa model's class, which is built with `parameters`. Its `measures` are its
    numeric model reporters, or else names of reporters and attributes, or functions by name.
    """
    runnable: Any = model
    if is_mesa(model):
        ours = {"engines": engines, "effects": effects, "step": step != 1, "compiled": compiled}
        runnable, rungs = mesa_ladder(
            model, until, parameters, measures, schedules, seed=seed, every=every, for_engines=ours
        )
    elif parameters is not None or measures is not None:
        raise ModelError("parameters and measures are for a Mesa model. Give a Model its own.")
    else:
        rungs = choose_rungs(engines, schedules, effects)
    method = Method(replications, warmup, margin, precision, max_replications, seed, workers)
    experiment = Experiment(
        runnable, until, rungs, method, step=step, every=every, compiled=compiled
    )
    experiment.run()
    return judge_engines(experiment)


def judge_engines(experiment: Experiment) -> Comparison:
    rows = contrasts(experiment)
    groups = [[row for row in rows if row.measure == name] for name in experiment.measures]
    groups.sort(key=lambda group: not any(map(matters, group)))
    findings = [
        *chain.from_iterable(map(_changes, groups)),
        *_lost_writes(experiment),
        *chain.from_iterable(map(_remainder, groups)),
    ]
    runs = [run for runs in experiment.runs.values() for run in runs.values()]
    beyond = sorted({what for run in runs for what in run.untested})
    untested = listed([*(each.rung for each in experiment.not_tested), *beyond])
    return Comparison(
        headline=_headline(rows, untested),
        findings=tuple(findings),
        **common_fields(experiment, rows),
    )


def _headline(rows: Sequence[Contrast], untested: str) -> str:
    judged = [row for row in rows if row.margin is not None]
    if not judged:
        return "No measure has values on two rungs, so no engines are compared."
    if moved := [row.measure for row in judged if matters(row)]:
        return f"The scheduler changes {quoted(moved)}."
    if unsure := [row.measure for row in judged if not row.within_margin]:
        return f"Too few runs to tell whether the assumptions tested change {quoted(unsure)}."
    *most, last = dict.fromkeys(f"when {row.assumption}" for row in judged)
    clear = f"changes by more than its margin {', '.join(most)}{', or ' if most else ''}{last}."
    clear += f" Not tested: {untested}." if untested else ""
    valued = {row.measure for row in rows if row.n}
    if lost := [r.measure for r in rows if r.pairs == 0 and r.measure in valued]:
        return f"Some rungs give {quoted(lost)} no value. Nothing else {clear}"
    if any(row.missing for row in rows if row.measure in valued):
        return f"In the runs that have values, no measure {clear}"
    return f"No measure {clear}"


def _lost_writes(experiment: Experiment) -> Iterator[str]:
    for rung, runs in experiment.runs.items():
        lost = sum((Counter(runs[seed].lost_writes) for seed in sorted(runs)), Counter[str]())
        if lost:
            what = listed(f"{name} ({figure(n / len(runs))})" for name, n in lost.most_common())
            yield (
                f"On {rung}, {figure(lost.total() / len(runs))} writes per run were lost in "
                f"conflicts, where two changed the same thing in one synchronous round: {what}. "
                "What the model means to conserve may not be conserved there."
            )


def _before(row: Contrast, rows: Sequence[Contrast]) -> Iterator[str]:
    """Its baseline, that one's baseline, and so on."""
    baselines = {each.rung: each.baseline for each in rows}
    name = row.baseline
    while name is not None:
        yield name
        name = baselines[name]


def _changes(rows: Sequence[Contrast]) -> Iterator[str]:
    """For one measure: its differences, largest first."""
    name, level = f"'{rows[0].measure}'", {row.rung: row.mean for row in rows}
    found = [row for row in rows if row.verdict == DIFFERS]
    told = []
    for lost, back in pairwise(row for row in found if matters(row)):
        ends = level[lost.baseline or ""], lost.mean, back.mean
        start, away, end = (value or 0.0 for value in ends)
        whole = not any(row.missing or row.gaps for row in rows)  # Or each needs its caveat.
        follows = whole and lost not in told and lost.rung in _before(back, rows)
        if follows and abs(end - start) <= _RESTORED * abs(away - start):
            told += [lost, back]
            yield (
                f"The level of {name} on {lost.baseline} ({figure(start)}) is lost on {lost.rung} "
                f"({figure(away)}), when {lost.assumption}, and restored on {back.rung} "
                f"({figure(end)}), when {back.assumption}."
            )
    for row in sorted(found, key=lambda row: -abs(row.difference or 0.0)):
        if row not in told:
            yield row.sentence or ""


def _remainder(rows: Sequence[Contrast]) -> Iterator[str]:
    """For one measure: that it does not change, or what stays open."""
    name, judged = f"'{rows[0].measure}'", [row for row in rows if row.verdict]
    if not judged or not any(row.n for row in rows):
        return
    if all(row.verdict == EQUIVALENT for row in judged):
        yield f"{name} stays within its margin on every rung that was run."
    yield from (row.sentence or "" for row in judged if not row.pairs)
    unsure = [row for row in judged if row.pairs and row.verdict not in (DIFFERS, EQUIVALENT)]
    if unsure:
        where = listed(f"from {row.baseline} to {row.rung}" for row in unsure)
        yield f"Too few runs to tell whether {name} changes {where}."
