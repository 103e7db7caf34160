"""Which assumption of an engine, or which set-up, moves which measure."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise, takewhile
from typing import Any

from evsim.model.errors import ModelError
from evsim.model.model import Model
from evsim.study.compare.conclusion import Conclusion, common_fields
from evsim.study.compare.contrast import DIFFERS, EQUIVALENT, Contrast, contrasts, matters
from evsim.study.compare.experiment import MAX_REPLICATIONS, Experiment, Method
from evsim.study.compare.ladder import choose_rungs
from evsim.study.compare.ranking import Ranking, directions, rank, told
from evsim.study.compare.set_ups import against_first, one_rung, varied
from evsim.study.compare.tolerance import Amounts
from evsim.study.measuring.means import LITTLE_MISSING, MUCH_MISSING
from evsim.study.mesa.ladder import mesa_ladder
from evsim.study.mesa.model import Measures, is_mesa
from evsim.study.words import digits_for, figure, listed, quoted

NO_MESA_SET_UPS = "Set-ups are compared only for evsim's own models, and not for a Mesa model."
_MOST_IN_HEADLINE = 2  # Sentences.
_RESTORED = 0.1  # The share of a change that may remain after the change that undoes it.


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison(Conclusion):
    """A row for each measure on each rung, compared with that rung's baseline."""

    rankings: tuple[Ranking, ...] = ()  # Only of set-ups.

    @property
    def best(self) -> dict[str, str | None]:
        """For each measure with a `better`, the best set-up, or None if the runs show none."""
        return {each.measure: each.best for each in self.rankings if each.better}


def compare(
    model: Model | Callable[..., Any] | Mapping[str, Model | Callable[[], Model]],
    until: float,
    *,
    vary: Mapping[str, Any] | None = None,
    better: str | Mapping[str, str] | None = None,
    statistics: Iterable[str] = (),
    engines: Iterable[str] | None = None,
    schedules: Iterable[str] | None = None,
    effects: str | None = None,
    replications: int | None = None,
    warmup: float | str | None = None,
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
    """Run engines, or set-ups, on the same seeds, and say what changes which measure.

    A Model is run on each engine and schedule. `engines` and `schedules` choose among them;
    `engines` alone gives no schedules. A rung that they do not name is left out if it cannot differ
    or is refused, and is listed in `not_tested`.

    Set-ups are a function that returns a Model, with the values to `vary` and any other
    `parameters`, or else a mapping of named models. Each is compared with the first, on one engine.
    `better` is "lower" or "higher", for all measures or by name.

    Each run is averaged from `warmup`, which is 0 unless it is a time or "auto". `statistics` names
    entries of `result.statistics` to compare too. There are 30 `replications` by default. A
    difference within `margin` (5%) does not matter. With a `precision`, replications are added
    until no interval reaches further than that from its estimate. Both are a percentage such as
    "2%", or a mapping from measures to percentages or to numbers in their own units.

    `model` may be a Mesa model's class, which is built with `parameters`. Its `measures` are its
    numeric model reporters, or else names of reporters and attributes, or functions by name.
    """
    runnable: Any = model
    of_set_ups = vary is not None or isinstance(model, Mapping)
    if better is not None and not of_set_ups:
        raise ModelError("better is for set-ups: give vary, or a mapping of named models.")
    if is_mesa(model):
        if vary is not None:
            raise ModelError(NO_MESA_SET_UPS)
        ours = {"engines": engines, "effects": effects, "step": step != 1, "compiled": compiled}
        ours["statistics"] = statistics
        runnable, rungs = mesa_ladder(
            model, until, parameters, measures, schedules, seed=seed, every=every, for_engines=ours
        )
    elif measures is not None:
        raise ModelError("measures is for a Mesa model. Give a Model its own.")
    elif parameters is not None and vary is None:
        raise ModelError("parameters is for a Mesa model, or for a model's function with vary.")
    elif of_set_ups:
        sources = runnable if vary is None else varied(model, vary, parameters or {})
        runnable, rungs = against_first(sources, one_rung(engines, schedules, effects))
    else:
        rungs = choose_rungs(engines, schedules, effects)
    method = Method(replications, warmup, margin, precision, max_replications, seed, workers)
    experiment = Experiment(
        runnable,
        until,
        rungs,
        method,
        step=step,
        every=every,
        compiled=compiled,
        statistics=statistics,
    )
    preferred = directions(better, experiment.names)
    experiment.run()
    return judge_set_ups(experiment, preferred) if of_set_ups else judge_engines(experiment)


def judge_set_ups(experiment: Experiment, better: Mapping[str, str]) -> Comparison:
    rows, spans = contrasts(experiment)
    pairs, window = [row for row in (*rows, *spans) if row.baseline], experiment.window
    names = [*map(str, experiment.runs)]
    rankings = [
        rank(name, names, [row for row in pairs if row.measure == name], better.get(name))
        for name in sorted(experiment.measures, key=lambda name: name not in better)
        if any(row.pairs for row in pairs if row.measure == name)
    ]
    # The headline is about what was asked for by name.
    asked = better or experiment.design.statistics or experiment.measures
    leading = [each for each in rankings if each.measure in asked]
    sentences = [*told(leading, pairs, window)]
    if not better and len(sentences) > _MOST_IN_HEADLINE:
        moved = [row.measure for row in pairs if matters(row) and row.measure in asked]
        if moved:
            leading, sentences = [], [f"The set-up changes {quoted(moved)} {window}."]
    headline = " ".join(sentences) or (
        f"No two set-ups have values of {quoted(asked or experiment.names)} {window}."
    )
    order = [each.measure for each in rankings]
    judged = sorted(
        (row for row in rows if row.sentence and row.measure in order),
        key=lambda row: order.index(row.measure),
    )
    findings = [row.sentence or "" for row in judged]
    if len(names) > 2:
        findings += told([each for each in rankings if each not in leading], pairs, window)
    return Comparison(
        findings=tuple(findings),
        rankings=tuple(rankings),
        **common_fields(experiment, headline, rows, spans),
    )


def judge_engines(experiment: Experiment) -> Comparison:
    rows, spans = contrasts(experiment)
    window, drifts = experiment.window, [*_drifts(rows, spans)]
    groups = [[row for row in rows if row.measure == name] for name in experiment.measures]
    groups.sort(key=lambda group: not any(map(matters, group)))
    findings = [
        *(f"Smaller changes add up. {row.sentence}" for row in drifts if matters(row)),
        *chain.from_iterable(_changes(group, window) for group in groups),
        *_lost_writes(experiment),
        *chain.from_iterable(_remainder(group, drifts, window) for group in groups),
    ]
    runs = [run for runs in experiment.runs.values() for run in runs.values()]
    beyond = sorted({what for run in runs for what in run.untested})
    untested = listed([*(each.rung for each in experiment.not_tested), *beyond])
    headline = _headline(rows, drifts, untested, window)
    if experiment.runaway is not None:  # It may be the largest change of all, so it goes first.
        headline = (
            f"On {experiment.runaway}, writes were lost and the population grew so large that the "
            f"run was stopped. On the other rungs: {headline}"
        )
    return Comparison(findings=tuple(findings), **common_fields(experiment, headline, rows, spans))


def _drifts(rows: Sequence[Contrast], spans: Sequence[Contrast]) -> Iterator[Contrast]:
    """For each measure, the largest change that may pass the margin where no one rung's does."""
    for measure in dict.fromkeys(span.measure for span in spans):
        own = [row for row in rows if row.measure == measure]
        hidden = []
        for span in spans:
            if span.measure == measure and span.pairs and not span.within_margin:
                path = [span.rung, *takewhile(str(span.baseline).__ne__, _before(span.rung, own))]
                steps = [row for row in own if row.rung in path]
                # A span that is merely open adds nothing to a step that is open too.
                if all(row.within_margin or (matters(span) and not matters(row)) for row in steps):
                    hidden.append(span)
        if hidden:
            yield max(hidden, key=lambda span: (matters(span), abs(span.difference or 0.0)))


def _headline(
    rows: Sequence[Contrast], drifts: Sequence[Contrast], untested: str, window: str
) -> str:
    judged = [row for row in rows if row.margin is not None]
    if not judged:
        return "No measure has values on two rungs, so no engines are compared."
    if moved := [row.measure for row in (*judged, *drifts) if matters(row)]:
        return f"The scheduler changes {quoted(moved)} {window}."
    if unsure := quoted(row.measure for row in (*judged, *drifts) if not row.within_margin):
        return f"Too few runs to tell whether the assumptions tested change {unsure} {window}."
    *most, last = dict.fromkeys(f"when {row.assumption}" for row in judged)
    clear = f"changes by more than its margin {window} "
    clear += f"{', '.join(most)}{', or ' if most else ''}{last}."
    clear += f" Not tested: {untested}." if untested else ""
    valued = {row.measure for row in rows if row.n}
    if lost := [r.measure for r in rows if r.pairs == 0 and r.measure in valued]:
        return f"Some rungs give {quoted(lost)} no value. Nothing else {clear}"
    if any(row.missing for row in rows if row.measure in valued):
        return f"In the runs that have values, no measure {clear}"
    if any(row.missing_share > MUCH_MISSING for row in rows if row.measure in valued):
        return f"At the times that have values, no measure {clear}"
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


def _before(rung: str, rows: Sequence[Contrast]) -> Iterator[str]:
    """Its baseline, that one's baseline, and so on."""
    baselines = {each.rung: each.baseline for each in rows}
    name = baselines[rung]
    while name is not None:
        yield name
        name = baselines[name]


def _changes(rows: Sequence[Contrast], window: str) -> Iterator[str]:
    """For one measure: its differences, largest first."""
    name, level = f"'{rows[0].measure}'", {row.rung: row.mean for row in rows}
    found = [row for row in rows if row.verdict == DIFFERS]
    said = []
    for lost, back in pairwise(row for row in found if matters(row)):
        ends = level[lost.baseline or ""], lost.mean, back.mean
        start, away, end = (value or 0.0 for value in ends)
        whole = all(row.missing_share <= LITTLE_MISSING for row in rows)  # Or each has a caveat.
        follows = whole and lost not in said and lost.rung in _before(back.rung, rows)
        if follows and abs(end - start) <= _RESTORED * abs(away - start):
            said += [lost, back]
            digits = digits_for(start, away - start)
            first, gone, last = (figure(value, digits) for value in (start, away, end))
            yield (
                f"The level of {name} {window} on {lost.baseline} ({first}) is lost on "
                f"{lost.rung} ({gone}), when {lost.assumption}, and restored on {back.rung} "
                f"({last}), when {back.assumption}."
            )
    for row in sorted(found, key=lambda row: -abs(row.difference or 0.0)):
        if row not in said:
            yield row.sentence or ""


def _remainder(rows: Sequence[Contrast], drifts: Sequence[Contrast], window: str) -> Iterator[str]:
    """For one measure: that it does not change, or what stays open."""
    name, judged = f"'{rows[0].measure}'", [row for row in rows if row.verdict]
    if not judged or not any(row.n for row in rows):
        return
    judged += [row for row in drifts if row.measure == rows[0].measure]
    if all(row.verdict == EQUIVALENT for row in judged):
        patchy = any(row.missing_share > LITTLE_MISSING for row in rows)
        where = ", where it has a value" if patchy else ""
        yield f"{name} stays within its margin {window} on every rung that was run{where}."
    yield from (row.sentence or "" for row in judged if not row.pairs)
    unsure = [row for row in judged if row.pairs and row.verdict not in (DIFFERS, EQUIVALENT)]
    if unsure:
        where = listed(f"from {row.baseline} to {row.rung}" for row in unsure)
        yield f"Too few runs to tell whether {name} changes {where}, {window}."
