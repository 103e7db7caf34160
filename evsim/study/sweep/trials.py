"""The runs that a sweep makes before it claims a folder."""

from collections.abc import Iterator, Sequence
from typing import Any

from evsim.model.errors import add_context
from evsim.study.failure import Failure
from evsim.study.measuring.means import Measured
from evsim.study.measuring.spelling import check_statistics, spread
from evsim.study.measuring.warmup import PILOTS, WarmUp, choose_warmup, mean_curves
from evsim.study.sweep.consistency import Answer, ConsistentPool
from evsim.study.sweep.folder import OK, Key
from evsim.study.sweep.job import Job
from evsim.study.sweep.plan import Plan

_PILOT_COMBINATIONS = 50  # At most, from which a warm-up is chosen.


def pilot_warmup(plan: Plan, pool: ConsistentPool) -> tuple[WarmUp, tuple[dict[str, Any], ...]]:
    """With the curves that it is chosen from.

    The runs are then made again, as a statistic needs its warm-up from the start.
    """
    places = spread(range(len(plan.combinations)), _PILOT_COMBINATIONS)
    keys = [(c, r) for c in places for r in range(min(plan.replications, PILOTS))]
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

    def unknown_in(some: list[Key]) -> Iterator[dict[str, str]]:
        for answer in pool.map(Job.run, some):
            tried.append(answer)
            if not isinstance(run := answer[1], Failure) and run["status"] == OK:
                yield run.get("unknown", {})

    check_statistics(keys, unknown_in)
    return tried
