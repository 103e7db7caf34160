"""The parallel engine at several step sizes against the event engine."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from evsim.engine.settings import EFFECTS
from evsim.engine.time.ticks import period_ticks
from evsim.model import checks
from evsim.model.errors import ModelError
from evsim.model.model import Model
from evsim.study.compare.conclusion import Conclusion, common_fields
from evsim.study.compare.contrast import (
    DIFFERS,
    EQUIVALENT,
    NO_VALUES,
    TOO_FEW,
    Contrast,
    contrasts,
    matters,
)
from evsim.study.compare.experiment import MAX_REPLICATIONS, Experiment, Method
from evsim.study.compare.ladder import Rung
from evsim.study.compare.rung import STEPS, AnyRung, Ladder
from evsim.study.compare.tolerance import Amounts
from evsim.study.words import quoted

CONVERGES, DOES_NOT_CONVERGE = "converges", "does not converge"
MOST_STEPS = 1000


@dataclass(frozen=True, kw_only=True)
class Step:
    """One step size, judged on all measures. Its costs are multiples of the event engine's."""

    step: float
    verdict: str
    interactions: float | None
    cpu: float | None = field(compare=False)


@dataclass(frozen=True, kw_only=True, repr=False)
class Convergence(Conclusion):
    """A row for each measure on the event engine, and at each step compared with that."""

    verdict: str
    largest_step: float | None  # The largest that is equivalent to the event engine.
    steps: tuple[Step, ...]


def convergence(
    model: Model,
    until: float,
    steps: Iterable[float],
    *,
    effects: str | None = None,
    replications: int | None = None,
    warmup: float | str | None = None,
    margin: Amounts | None = None,
    precision: Amounts | None = None,
    max_replications: int = MAX_REPLICATIONS,
    seed: int = 0,
    every: float = 1.0,
    compiled: bool = False,
    workers: int = 1,
    statistics: Iterable[str] = (),
) -> Convergence:
    """Find the largest of `steps` at which the parallel engine is equivalent to the event engine.

    Both apply `effects` alike, by default at the end. The other arguments are those of `compare`.
    """
    rungs = against_event(steps, effects)
    method = Method(replications, warmup, margin, precision, max_replications, seed, workers)
    experiment = Experiment(
        model, until, rungs, method, step=1.0, every=every, compiled=compiled, statistics=statistics
    )
    experiment.run()
    return judge_steps(experiment)


def against_event(steps: Iterable[float], effects: str | None) -> Ladder:
    """The event engine, and then each step from the largest, with the event engine as baseline."""
    listed = isinstance(steps, Iterable) and not isinstance(steps, str)
    if not listed or not (sizes := list(islice(steps, MOST_STEPS + 1))):
        raise ModelError(f"steps must be a list of step sizes, such as [1, 0.5], not {steps!r}.")
    if len(sizes) > MOST_STEPS:
        raise ModelError(f"steps can hold up to {MOST_STEPS:,} step sizes.")
    distinct = {period_ticks(size, "A step"): float(size) for size in sizes}
    event = Rung("event", checks.one_of(effects or "end", EFFECTS, "effects"))
    stepped = [Rung("parallel", event.effects, s) for s in sorted(distinct.values(), reverse=True)]
    return Ladder({event: None, **dict.fromkeys(stepped, event)}, kind=STEPS)


def judge_steps(experiment: Experiment) -> Convergence:
    (rows, spans), window = contrasts(experiment), experiment.window
    event, *rungs = experiment.runs
    # A measure that never has a value says nothing for or against any step.
    valued = {row.measure for row in rows if row.n}
    judged = {
        rung: [r for r in rows if r.rung == str(rung) and r.measure in valued] for rung in rungs
    }
    steps = tuple(_step(experiment, event, rung, judged[rung]) for rung in rungs)
    largest = None
    for step in reversed(steps):
        if step.verdict == DIFFERS:  # Any agreement at a larger step is then a coincidence.
            break
        if step.verdict == EQUIVALENT:
            largest = step
    finest = judged[rungs[-1]]
    if largest is not None:
        verdict = CONVERGES
        headline = (
            f"Step {largest.step:g} is the largest that is equivalent to the event engine on "
            f"every measure {window}, with effects at the {event.effects}."
        )
        if any(row.missing for row in rows if row.measure in valued):
            headline += " That covers only the runs that have values."
    elif steps[-1].verdict == DIFFERS:
        verdict = DOES_NOT_CONVERGE
        headline = (
            f"The results do not converge over these steps: at {rungs[-1]}, the gap to the event "
            f"engine exceeds the margin for {quoted(r.measure for r in finest if _over_margin(r))} "
            f"{window}."
        )
    else:
        verdict = TOO_FEW
        unsure = quoted(row.measure for row in finest if not row.within_margin)
        headline = "Too few runs to tell whether any step is equivalent to the event engine "
        headline += window
        headline += f": at {rungs[-1]}, that stays open for {unsure}." if unsure else "."
    findings = [
        finding
        for measure in experiment.measures
        for finding in _findings(
            [r for own in judged.values() for r in own if r.measure == measure], window
        )
    ]
    return Convergence(
        findings=tuple(findings),
        verdict=verdict,
        largest_step=largest.step if largest else None,
        steps=steps,
        **common_fields(experiment, headline, rows, spans),
    )


def _over_margin(row: Contrast) -> bool:
    return row.within_margin is False


def _step(experiment: Experiment, event: AnyRung, rung: AnyRung, rows: Sequence[Contrast]) -> Step:
    if any(map(_over_margin, rows)):
        verdict = DIFFERS
    elif rows and all(row.within_margin for row in rows):
        verdict = EQUIVALENT
    else:
        verdict = NO_VALUES if any(row.pairs == 0 for row in rows) else TOO_FEW
    seeds = experiment.runs[event].keys() & experiment.runs[rung].keys()

    def ratio(cost: str) -> float | None:
        own, base = (
            sum(getattr(experiment.runs[r][s], cost) for s in seeds) for r in (rung, event)
        )
        return own / base if base else None

    assert rung.step is not None
    return Step(
        step=rung.step, verdict=verdict, interactions=ratio("interactions"), cpu=ratio("seconds")
    )


def _findings(rows: Sequence[Contrast], window: str) -> Iterator[str]:
    """For one measure: where it is last seen to be off, and how it stands at the smallest step."""
    if not (rows := [row for row in rows if row.sentence]):
        return
    coarsest, finest = rows[0], rows[-1]
    if all(row.within_margin for row in rows):
        yield f"'{finest.measure}' is within its margin at every step, {window}."
        return
    if not matters(finest):
        yield from [row.sentence or "" for row in rows if matters(row)][-1:]
    advice = ""
    if _over_margin(finest) and _over_margin(coarsest) and len(rows) > 1:
        nearest = min(abs(coarsest.difference_low or 0), abs(coarsest.difference_high or 0))
        if max(abs(finest.difference_low or 0), abs(finest.difference_high or 0)) < nearest:
            advice = " The gap shrinks with the step, so try smaller ones."
        else:
            advice = " The gap is not seen to shrink; exact ties in a model can cause that."
    yield f"{finest.sentence}{advice}"
