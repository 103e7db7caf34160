"""The values that compiled code has noted for the statistics, on their way to the tallies."""

from functools import partial
from typing import Any

import numpy as np

from evsim.compiled.core.tallies import BUCKETS
from evsim.compiled.host.memory import emptied
from evsim.compiled.host.runtime import Runtime
from evsim.engine.kernel.tallies import Tallies

_QUEUE = ("length", "since", "longest")


def take_values(runtime: Runtime, tallies: Tallies) -> None:
    for name, raw in runtime.tallies.items():
        for by_name, address in ((tallies.waits, raw.waits), (tallies.stays, raw.stays)):
            if len(values := emptied(address)):
                by_name[name].extend(values, partial(_fill_buckets, runtime))
        queue = tallies.queues[name]
        queue.length, queue.since, queue.longest = raw.length, raw.since, raw.longest
        for number in emptied(raw.left_early).tolist():
            tallies.left_early[runtime.families[number].family.names[0], name] = None
    if len(removals := emptied(runtime.k.lifetimes)):
        _take_lifetimes(runtime, tallies, removals.reshape(-1, 3))


def take_observed(named: dict[str, Any], tallies: Tallies) -> None:
    for name, raw in named.items():
        if len(values := emptied(raw.values)):
            tallies.observed[name].extend(values.view(np.float64))


def put_queues(runtime: Runtime, tallies: Tallies) -> None:
    for name, raw in runtime.tallies.items():
        for field in _QUEUE:
            setattr(raw, field, getattr(tallies.queues[name], field))


def _take_lifetimes(runtime: Runtime, tallies: Tallies, removals: Any) -> None:
    def names_of(number: int) -> tuple[str, ...]:
        roles = runtime.roles
        return roles.names_of(number) if roles else runtime.families[number].family.names

    if tallies.former:  # A checkpoint has listed some that have changed their family.
        for number, id, lifetime in removals.tolist():
            for name in {*tallies.former.pop(id, ()), *names_of(number)}:
                tallies.lifetimes[name].add(float(lifetime))
        return
    numbers, _, lifetimes = removals.T
    present = np.flatnonzero(np.bincount(numbers)).tolist()
    members: dict[str, list[int]] = {}
    for number in present:
        for name in names_of(number):
            members.setdefault(name, []).append(number)
    for name, own in members.items():
        everyone = own == present  # Speed.
        values = lifetimes if everyone else lifetimes[_among(numbers, own)]
        tallies.lifetimes[name].extend(values, partial(_fill_buckets, runtime))


def _fill_buckets(runtime: Runtime, ticks: Any) -> tuple[Any, Any, Any]:
    """Speed: the core needs no sort."""
    table = np.zeros((BUCKETS, 3), np.int64)
    runtime.core.fill_buckets(ticks.ctypes.data, ticks.size, table.ctypes.data)
    lows, highs, sizes = table[np.flatnonzero(table[:, 2])].T
    return lows.view(np.float64), highs.view(np.float64), sizes


def _among(numbers: Any, wanted: list[int]) -> Any:
    """Speed: `np.isin` is slow to start."""
    return numbers == wanted[0] if len(wanted) == 1 else np.isin(numbers, wanted)
