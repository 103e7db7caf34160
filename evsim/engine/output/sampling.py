"""Sampling: reading the measures without touching the run."""

import sys
from collections import deque
from collections.abc import Callable, Mapping
from copy import copy
from math import isnan
from typing import Any

import numpy as np

from evsim.engine.output.missing import Looks, is_missing
from evsim.engine.read_only import read_only
from evsim.engine.time.step_time import plain
from evsim.engine.time.ticks import show
from evsim.engine.world import World
from evsim.model.errors import add_context

Measure = Callable[[World], object]


class Sampler:
    """It serves for any number of samples."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._read_only = read_only(world, "A measure")
        self._looks = Looks()

    def read(self, measures: list[tuple[str, Measure]]) -> list[Any]:
        """Each one's value now. A missing value is None."""
        world, looks = self._world, self._looks
        values: list[Any] = []
        self._read_only.begin()
        world._evsim_empty_looks, looks.outer = looks, sys._getframe()
        try:
            for name, measure in measures:
                if looks.calls:
                    looks.calls = []
                value: Any
                try:
                    value = measure(world)
                except Exception as error:
                    if not is_missing(error, looks, world):
                        time = show(world._evsim.clock.tick)
                        add_context(error, f"in the measure {name!r} at time {time}")
                        raise
                    value = None
                kind = type(value)  # Speed: most are numbers, and need no copy.
                is_plain = kind is int or value is None or (kind is float and not isnan(value))
                values.append(value if is_plain else _kept(value))
        finally:
            world._evsim_empty_looks = None
            looks.outer = None
            self._read_only.end()
        return values


def sample(world: World, measures: Mapping[str, Measure]) -> dict[str, Any]:
    """The time and each measure's value now, by name."""
    values = Sampler(world).read([*measures.items()])
    return {"time": world.now, **dict(zip(measures, values, strict=True))}


def _kept(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and isnan(value) else _snapshot(value)


def _snapshot(value: Any) -> Any:
    """A copy, or every sample of a live container would show its last contents."""
    if type(value) in (list, tuple):
        return type(value)(map(_snapshot, value))
    if isinstance(value, dict):
        value = copy(value)
        for key in value:
            value[key] = _snapshot(value[key])
        return value
    return copy(value) if isinstance(value, list | set | deque | np.ndarray) else plain(value)
