"""One measure on one rung, against its baseline: the figures, the verdict and the sentence."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import fmean

from evsim.study.compare.experiment import Experiment
from evsim.study.compare.rung import SET_UPS, STEPS, AnyRung
from evsim.study.measuring.means import LITTLE_MISSING
from evsim.study.statistics import (
    differences,
    estimate,
    numbers,
    paired_difference,
    standard_deviation,
)
from evsim.study.words import digits_for, figure, listed, signed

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
    missing_share: float  # Of the window, over all runs.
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
    difference_sd: float | None = None  # Between the seeds.
    margin: float | None = None
    verdict: str | None = None
    within_margin: bool | None = None  # None while the interval straddles the margin.
    sentence: str | None = None


def contrasts(experiment: Experiment) -> tuple[tuple[Contrast, ...], tuple[Contrast, ...]]:
    """The rows, by measure and then by rung, and the spans, for the rungs that have a run."""
    rows, spans, count = [], [], experiment.comparisons
    for measure in experiment.measures:
        levels = {r: _level(experiment, measure, r) for r, runs in experiment.runs.items() if runs}
        for rung, row in levels.items():
            if (baseline := experiment.baselines[rung]) in levels:
                assert baseline is not None
                row = replace(row, assumption=listed(experiment.assumptions(rung)))
                row = _change(experiment, row, baseline, rung, count)
            rows.append(row)
        for earlier, rung in experiment.spans:
            if earlier in levels and rung in levels:
                assumption = listed(rung.assumptions(earlier, experiment.design.step))
                row = replace(levels[rung], assumption=assumption)
                spans.append(_change(experiment, row, earlier, rung, count))
    return tuple(rows), tuple(spans)


def matters(row: Contrast) -> bool:
    """Whether it differs, and not by an amount that is known to be within the margin."""
    return row.verdict == DIFFERS and not row.within_margin


def label(row: Contrast) -> str:
    """The verdict, with what a reader of a table needs beside it."""
    if row.verdict == DIFFERS and row.within_margin:
        return "differs, within margin"
    return "identical" if row.verdict == EQUIVALENT and _identical(row) else row.verdict or ""


def _level(experiment: Experiment, measure: str, rung: AnyRung) -> Contrast:
    means, runs = experiment.means(measure, rung), experiment.runs[rung].values()
    level = estimate(means.values())
    return Contrast(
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
        missing_share=fmean(run.missing[measure] for run in runs),
        extinct=sum(bool(run.extinct) for run in runs),
        conflicts=sum(sum(run.lost_writes.values()) for run in runs),
        seeds=tuple(means),
        runs=tuple(means.values()),
    )


def _change(
    experiment: Experiment, row: Contrast, baseline: AnyRung, rung: AnyRung, comparisons: int
) -> Contrast:
    measure, pairs = row.measure, experiment.pairs(row.measure, baseline, rung)
    row = replace(row, baseline=str(baseline), pairs=len(pairs))
    if not pairs:
        sentence = (
            f"No seed gives '{measure}' a value on both {baseline} and {rung} {experiment.window}, "
            f"so nothing shows what it does when {row.assumption}."
        )
        return replace(row, verdict=NO_VALUES, sentence=sentence)

    change = paired_difference(pairs, comparisons)
    before, after = map(fmean, zip(*pairs, strict=True))
    margin = experiment.margins[measure].at(before)
    verdict, within = _judge(change.low, change.high, margin, experiment.ladder.kind)
    row = replace(
        row,
        difference=change.mean,
        difference_low=change.low,
        difference_high=change.high,
        difference_sd=standard_deviation(differences(pairs)) if pairs[1:] else None,
        margin=margin,
        verdict=verdict,
        within_margin=within,
    )
    sentences = [_sentence(experiment, row, before, after)]
    if verdict == DIFFERS:
        sentences[:0] = _removals(experiment, measure, baseline, rung, comparisons)
    if within is None and change.low is not None and _near_zero(experiment, measure, pairs):
        sentences.append("It is near zero here, so give it a margin in its own units.")
    sentences += _coverage(experiment, row, baseline, rung)
    return replace(row, sentence=" ".join(sentences))


def _judge(
    low: float | None, high: float | None, margin: float, kind: str
) -> tuple[str, bool | None]:
    if low is None or high is None:
        return TOO_FEW, None
    inside, beyond = -margin <= low and high <= margin, low > margin or high < -margin
    within = True if inside else False if beyond else None
    # Nearly every step has some bias, so there only the margin counts. Elsewhere a real difference
    # is never hidden by a margin, least of all by the default one.
    differs = beyond if kind == STEPS else low > 0 or high < 0
    return DIFFERS if differs else EQUIVALENT if inside else TOO_FEW, within


def _identical(row: Contrast) -> bool:
    return row.difference_low == row.difference_high == 0


def amount(row: Contrast) -> tuple[str, str]:
    """A change and its interval, with the digits that tell them apart."""
    low, high = row.difference_low, row.difference_high
    if low is None or high is None:
        return signed(row.difference), "-"
    digits = digits_for(row.difference, high - low, least=3)
    interval = f"{signed(low, digits)} to {signed(high, digits)}"
    return signed(row.difference, digits), "on every seed" if low == high else interval


def _sentence(experiment: Experiment, row: Contrast, before: float, after: float) -> str:
    name, window, kind = f"'{row.measure}'", experiment.window, experiment.ladder.kind
    # A set-up's name already says what is new.
    on, when = ("with", "") if kind == SET_UPS else ("on", f" when {row.assumption}")
    digits = digits_for(max(before, after, key=abs), row.difference)
    span = (
        f"from {figure(before, digits)} {on} {row.baseline} "
        f"to {figure(after, digits)} {on} {row.rung}"
    )
    margin = f"the margin of {figure(row.margin)}"
    if row.difference_low is None or row.difference_high is None:
        spread = f"{row.pairs} pairs that all change alike give" if row.pairs != 1 else "1 gives"
        return (
            f"Too few runs to tell whether {name} changes{when}: it goes {span} {window}, but "
            f"{spread} no interval."
        )
    if _identical(row):
        return (
            f"{name} does not change{when}: {row.baseline} and {row.rung} give the same value "
            f"{window} on all {row.pairs} seeds."
        )
    change = "a change of {} ({}) {}".format(*amount(row), window)
    if row.verdict == EQUIVALENT:
        return f"{name} stays within {margin}{when}: it goes {span}, {change}."
    if row.verdict == TOO_FEW and kind == STEPS:
        return (
            f"Too few runs to tell whether {name} stays within {margin}{when}: it goes {span}, "
            f"{change}."
        )
    if row.verdict == TOO_FEW:
        return (
            f"Too few runs to tell whether {name} changes{when}: it goes {span}, {change}, "
            f"which could be zero or could exceed {margin}."
        )
    size = {
        True: f" That is real, but within {margin}.",
        None: f" That is real, but may be within {margin}.",
        False: "",
    }[row.within_margin]
    moves = "rises" if after > before else "falls"
    return f"{name} {moves} {span}{when and ','}{when}: {change}.{size}"


def _removals(
    experiment: Experiment, measure: str, baseline: AnyRung, rung: AnyRung, comparisons: int
) -> Iterator[str]:
    """An agent that is removed as its interaction starts looks like an effect of time."""
    early = [each for each in (baseline, rung) if each.effects == "start"]
    retimed = (baseline.engine == "event") != (rung.engine == "event")
    if not experiment.removals or not (len(early) == 1 or (early and retimed)):
        return
    events = {
        r.effects: r for r in experiment.runs if (r.engine, r.schedule) == ("event", "random")
    }
    if len(events) == 2 and (pairs := experiment.pairs(measure, events["start"], events["end"])):
        change = paired_difference(pairs, comparisons)
        margin = experiment.margins[measure].at(fmean(first for first, _ in pairs))
        if _judge(change.low, change.high, margin, STEPS)[1]:
            return  # It does not depend on when they are removed.
    what = listed(map(str, experiment.removals))
    text = f"On {listed(map(str, early))}, {what} at the start, and so takes it out of every count"
    if len(early) == 1:
        yield f"{text} too soon."
    else:
        yield (
            f"{text} too soon. That removal, and not time alone, may cause this change: to tell, "
            "put effects at the end."
        )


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


def _coverage(
    experiment: Experiment, row: Contrast, baseline: AnyRung, rung: AnyRung
) -> Iterator[str]:
    seeds = experiment.runs[baseline].keys() & experiment.runs[rung].keys()
    if row.pairs != len(seeds):
        yield f"This covers only the {row.pairs} of {len(seeds)} seeds with a value on both."
        return
    shares = (
        fmean(experiment.runs[r][s].missing[row.measure] for s in seeds) for r in (baseline, rung)
    )
    if max(shares) > LITTLE_MISSING:
        yield "This covers only the times at which it has a value."
