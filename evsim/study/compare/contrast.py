"""One measure on one rung, against its baseline: the figures, the verdict and the sentence."""

from dataclasses import dataclass, replace
from statistics import fmean

from evsim.study.compare.experiment import Experiment
from evsim.study.compare.rung import AnyRung
from evsim.study.statistics import estimate, numbers, paired_difference
from evsim.study.words import figure, listed, signed

DIFFERS, EQUIVALENT, TOO_FEW, NO_VALUES = "differs", "equivalent", "too few runs", "no values"


@dataclass(frozen=True, kw_only=True)
class Contrast:
    """A tidy row. From `baseline` on, the fields are None for a rung that has none."""

    measure: str
    rung: str
    engine: str
    effects: str | None
    schedule: str
    step: float | None
    mean: float | None
    low: float | None
    high: float | None
    n: int  # Runs with a value.
    missing: int  # Runs without one.
    gaps: int  # Runs with a value that leaves out missing samples.
    extinct: int  # Runs in which a family died out.
    conflicts: int  # Synchronous writes that were lost, in all runs.
    seeds: tuple[int, ...]
    runs: tuple[float | None, ...]
    baseline: str | None = None
    assumption: str | None = None
    pairs: int | None = None
    difference: float | None = None
    difference_low: float | None = None
    difference_high: float | None = None
    margin: float | None = None
    verdict: str | None = None
    within_margin: bool | None = None  # None while the interval straddles the margin.
    sentence: str | None = None


def contrasts(experiment: Experiment) -> tuple[Contrast, ...]:
    """By measure, then by rung, for the rungs that have a run."""
    return tuple(
        _contrast(experiment, measure, rung)
        for measure in experiment.measures
        for rung, runs in experiment.runs.items()
        if runs
    )


def matters(row: Contrast) -> bool:
    """Whether it differs, and not by an amount that is known to be within the margin."""
    return row.verdict == DIFFERS and not row.within_margin


def label(row: Contrast) -> str:
    """The verdict, with what a reader of a table needs beside it."""
    if row.verdict == DIFFERS and row.within_margin:
        return "differs, within margin"
    return "identical" if row.verdict == EQUIVALENT and _identical(row) else row.verdict or ""


def _contrast(experiment: Experiment, measure: str, rung: AnyRung) -> Contrast:
    means, runs = experiment.means(measure, rung), experiment.runs[rung].values()
    level = estimate(means.values())
    row = Contrast(
        measure=measure,
        rung=str(rung),
        engine=rung.engine,
        effects=rung.effects,
        schedule=rung.schedule,
        step=None if rung.engine == "event" else rung.step or experiment.design.step,
        mean=level.mean,
        low=level.low,
        high=level.high,
        n=level.n,
        missing=len(means) - level.n,
        gaps=sum(measure in run.gaps for run in runs),
        extinct=sum(bool(run.extinct) for run in runs),
        conflicts=sum(sum(run.lost_writes.values()) for run in runs),
        seeds=tuple(means),
        runs=tuple(means.values()),
    )
    baseline = experiment.baselines[rung]
    if baseline is None or not experiment.runs[baseline]:
        return row
    pairs = experiment.pairs(measure, baseline, rung)
    assumption = listed(experiment.assumptions(rung))
    row = replace(row, baseline=str(baseline), assumption=assumption, pairs=len(pairs))
    if not pairs:
        sentence = (
            f"No seed gives '{measure}' a value on both {baseline} and {rung}, so nothing shows "
            f"what it does when {assumption}."
        )
        return replace(row, verdict=NO_VALUES, sentence=sentence)

    change = paired_difference(pairs, experiment.comparisons)
    before, after = map(fmean, zip(*pairs, strict=True))
    margin = experiment.margins[measure].at(before)
    verdict, within = _judge(change.low, change.high, margin)
    row = replace(
        row,
        difference=change.mean,
        difference_low=change.low,
        difference_high=change.high,
        margin=margin,
        verdict=verdict,
        within_margin=within,
    )
    sentence = _sentence(row, before, after)
    if within is None and change.low is not None and _near_zero(experiment, measure, pairs):
        sentence += " It is near zero here, so give it a margin in its own units."
    return replace(row, sentence=sentence + _note_on_missing_runs(experiment, row, baseline, rung))


def _judge(low: float | None, high: float | None, margin: float) -> tuple[str, bool | None]:
    if low is None or high is None:
        return TOO_FEW, None
    inside, beyond = -margin <= low and high <= margin, low > margin or high < -margin
    within = True if inside else False if beyond else None
    # A real difference is never hidden by a margin, least of all by the default one.
    return DIFFERS if low > 0 or high < 0 else EQUIVALENT if inside else TOO_FEW, within


def _identical(row: Contrast) -> bool:
    return row.difference_low == row.difference_high == 0


def _sentence(row: Contrast, before: float, after: float) -> str:
    name, when = f"'{row.measure}'", f"when {row.assumption}"
    span = f"from {figure(before)} on {row.baseline} to {figure(after)} on {row.rung}"
    margin = f"the margin of {figure(row.margin)}"
    if row.difference_low is None:
        spread = f"{row.pairs} pairs that all change alike give" if row.pairs != 1 else "1 gives"
        return (
            f"Too few runs to tell whether {name} changes {when}: it goes {span}, but "
            f"{spread} no interval."
        )
    if _identical(row):
        return (
            f"{name} does not change {when}: {row.baseline} and {row.rung} give the same value "
            f"on all {row.pairs} seeds."
        )
    interval = f"{signed(row.difference_low)} to {signed(row.difference_high)}"
    if row.difference_low == row.difference_high:
        interval = "on every seed"
    change = f"a change of {signed(row.difference)} ({interval})"
    if row.verdict == EQUIVALENT:
        return f"{name} stays within {margin} {when}: it goes {span}, {change}."
    if row.verdict == TOO_FEW:
        return (
            f"Too few runs to tell whether {name} changes {when}: it goes {span}, {change}, "
            f"which could be zero or could exceed {margin}."
        )
    size = {
        True: f" That is real, but within {margin}.",
        None: f" That is real, but may be within {margin}.",
        False: "",
    }[row.within_margin]
    return f"{name} {'rises' if after > before else 'falls'} {span}, {when}: {change}.{size}"


def _near_zero(experiment: Experiment, measure: str, pairs: list[tuple[float, float]]) -> bool:
    """Whether a relative margin is a share of next to nothing."""
    if not experiment.margins[measure].relative:
        return False
    before, after = zip(*pairs, strict=True)
    if min(before) <= 0 <= max(before):
        level = estimate(before)
        if (level.low or 0.0) <= 0 <= (level.high or 0.0):
            return True
    everywhere = (numbers(experiment.means(measure, rung).values()) for rung in experiment.runs)
    largest = max(abs(fmean(values)) for values in everywhere if values)
    return max(abs(fmean(before)), abs(fmean(after))) <= largest / 100


def _note_on_missing_runs(
    experiment: Experiment, row: Contrast, baseline: AnyRung, rung: AnyRung
) -> str:
    seeds = experiment.runs[baseline].keys() & experiment.runs[rung].keys()
    if row.pairs != len(seeds):
        return f" This covers only the {row.pairs} of {len(seeds)} seeds with a value on both."
    if any(row.measure in experiment.runs[r][s].gaps for r in (baseline, rung) for s in seeds):
        return " This covers only the times at which it has a value."
    return ""
