"""The runs that a sweep makes before it claims a folder."""

from collections.abc import Sequence
from typing import Any, TypeVar

from evsim.model.errors import add_context
from evsim.study.failure import Failure
from evsim.study.measuring.means import Measured
from evsim.study.measuring.run import TRIES, check_known
from evsim.study.measuring.warmup import WarmUp, choose_warmup, mean_curves
from evsim.study.sweep.consistency import Answer, ConsistentPool
from evsim.study.sweep.folder import OK, Key
from evsim.study.sweep.job import Job
from evsim.study.sweep.plan import Plan

T = TypeVar("T")
_PILOTS, _PILOT_COMBINATIONS = 10, 50  # At most, from which a warm-up is chosen.


def pilot_warmup(plan: Plan, pool: ConsistentPool) -> tuple[WarmUp, tuple[dict[str, Any], ...]]:
    """With the curves that it is chosen from.

    The runs are then made again, as a statistic needs its warm-up from the start.
    """
    places = _spread(range(len(plan.combinations)), _PILOT_COMBINATIONS)
    keys = [(c, r) for c in places for r in range(min(plan.replications, _PILOTS))]
    outcomes = {key: outcome for key, outcome, _ in pool.map(Job.measured, keys)}
    groups: dict[int, list[Measured]] = {}
    for key in keys:
        if not isinstance(outcomes[key], Failure):
            groups.setdefault(key[0], []).append(outcomes[key])
    if not groups:
        raise add_context(outcomes[keys[0]].error, f"with {plan.title(keys[0])}")
    return choose_warmup([*groups.values()]), tuple(map(mean_curves, groups.values()))


def try_statistics(pool: ConsistentPool, keys: Sequence[Key]) -> list[Answer]:
    """The first runs, which show whether a statistic's name is misspelt."""
    tried: list[Answer] = []
    for some in (keys[:1], _spread(keys[1:], TRIES - 1)):
        tried += pool.map(Job.run, some)
        runs = [run for _, run, _ in tried if not isinstance(run, Failure)]
        unknown = [run.get("unknown", {}) for run in runs if run["status"] == OK]
        if unknown == [{}]:
            break
    check_known(unknown)
    return tried


def _spread(items: Sequence[T], most: int) -> list[T]:
    """The first, the last, and evenly between."""
    if len(items) <= most:
        return [*items]
    return [items[place * (len(items) - 1) // (most - 1)] for place in range(most)]
