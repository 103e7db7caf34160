"""Choosing a warm-up from the runs themselves, by MSER-5."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evsim.model.errors import ModelError
from evsim.study.measuring.means import Measured
from evsim.study.statistics import estimate
from evsim.study.words import quoted

AUTO = "auto"
PILOTS = 10  # The replications from which a warm-up is chosen, at most.
BATCH = 5
FEWEST_BATCHES = 10
_TAIL = 5  # Batches. The rule's figure is erratic where fewer are left.
_FEWEST_SERIES, _LEVEL_TESTS = 5, 10  # To show that a level holds, in one of so many groups.


@dataclass(frozen=True)
class WarmUp:
    """What the rule found, over all the rungs or combinations that it was shown."""

    time: float  # The latest of `settled`.
    settled: dict[str, float]  # When each measure does.
    unsettled: tuple[str, ...]  # Those that do not, within the first half of the run.
    rising: tuple[str, ...]  # Those of them that never fall, like a total since time 0.

    @property
    def notes(self) -> list[str]:
        notes = [f"MSER-5 chose a warm-up of {self.time:g}, from {quoted(self.settled)}."]
        if self.rising:
            notes.append(
                f"No warm-up can settle {quoted(self.rising)}, which only rose: a mean of that "
                "depends on the length of the run."
            )
        if drifting := [name for name in self.unsettled if name not in self.rising]:
            notes.append(
                f"The run is too short for {quoted(drifting)} to settle, so this window shows no "
                "steady state of that. A running mean since time 0 never settles."
            )
        return notes


def mser5(replications: Sequence[Sequence[float]]) -> int | None:
    """How many points to drop from the start of series of equal length. NaN is missing.

    The series are averaged, and cut into batches of five. The rule drops as many batches as make
    the standard error of the mean of the rest smallest (White, 1997). Chance often puts that in the
    second half, so the first half's is taken if the series agree that they are level from there on.
    Otherwise, or with too few batches to tell, the run is too short, and the answer is None.
    """
    points = _mean_of_values(series := np.array(replications, float))
    count = len(points) // BATCH
    batches = _mean_of_values(points[: count * BATCH].reshape(count, BATCH).T)
    (places,) = np.nonzero(~np.isnan(batches))
    if len(places) < FEWEST_BATCHES:
        return None
    kept = batches[places]
    # Rounding in a level that is constant must not pass for a trend.
    least = (1e-9 * np.abs(kept).max()) ** 2
    errors = [np.var(kept[d:]) for d in range(len(kept) - _TAIL + 1)]
    figures = [(e if e > least else 0) / (len(kept) - d) for d, e in enumerate(errors)]
    best = int(np.argmin(figures))
    # The last place that was tried is no minimum, as the next might be lower still.
    if best and (2 * places[best] > count or best == len(errors) - 1):
        early = figures[: max(sum(2 * places <= count), 1)]
        best = int(np.argmin(early))
        if best == len(early) - 1 or not _is_level(series[:, BATCH * places[best] :]):
            return None
    # A curve that bends ever more steeply has its least error at the start.
    steps = np.diff(kept[best:])
    if errors[best] > least and ((steps > 0).all() or (steps < 0).all()):
        return None
    return BATCH * int(places[best]) if best else 0


def _is_level(series: Any) -> bool:
    """Whether enough replications show no change from their first halves to their second."""
    first, second = (_mean_of_values(half.T) for half in np.array_split(series, 2, axis=1))
    change = estimate(second - first, _LEVEL_TESTS)
    return change.n >= _FEWEST_SERIES and (change.low or 0) <= 0 <= (change.high or 0)


def choose_warmup(groups: Sequence[Sequence[Measured]]) -> WarmUp:
    """One for all the groups, each of which has the replications of one rung or combination."""
    times: dict[str, list[float | None]] = {}
    fell = set[str]()
    for runs in filter(None, groups):
        for name in runs[0].curves:
            curves = [run.curves[name] for run in runs if name in run.curves]
            if name == "time" or np.isnan(curves).all():
                continue
            dropped = mser5(curves)
            time = None if dropped is None else float(runs[0].curves["time"][dropped])
            times.setdefault(name, []).append(time)
            if time is None and any(name in run.falling for run in runs):
                fell.add(name)
    settled = {n: max(t or 0.0 for t in found) for n, found in times.items() if None not in found}
    unsettled = tuple(name for name in times if name not in settled)
    if not times:
        raise ModelError(
            "A warm-up is chosen from the model's measures, and none has values. Add one, such as "
            "the number in the system, or give the warm-up as a time."
        )
    # A constant says nothing about when the rest settles.
    if unsettled and not settled.keys() & _varying(groups):
        raise ModelError(
            f"The run is too short to choose a warm-up: {quoted(unsettled)} did not settle in its "
            "first half. Give a later until (--until), or the warm-up as a time. A model that has "
            "no steady state, such as an outbreak, needs none."
        )
    rising = tuple(name for name in unsettled if name not in fell)
    return WarmUp(max(settled.values()), settled, unsettled, rising)


def mean_curves(runs: Sequence[Measured]) -> dict[str, Any]:
    """Over the replications, as the rule sees them."""
    return {
        name: _mean_of_values(np.array([run.curves[name] for run in runs if name in run.curves]))
        for name in runs[0].curves
    }


def _varying(groups: Iterable[Sequence[Measured]]) -> set[str]:
    return {
        name
        for runs in groups
        for run in runs
        for name, curve in run.curves.items()
        if len(np.unique(curve[~np.isnan(curve)])) > 1
    }


def _mean_of_values(rows: Any) -> Any:
    """Of each column. NaN if it has none."""
    counts = (~np.isnan(rows)).sum(axis=0)
    return np.where(counts, np.nansum(rows, axis=0) / np.maximum(counts, 1), np.nan)
