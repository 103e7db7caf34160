"""Sampling: reading the measures without touching the run."""

from collections import deque
from collections.abc import Callable, Mapping
from copy import copy
from typing import Any

import numpy as np

from evsim.engine.output.missing import Looks, is_missing
from evsim.engine.read_only import read_only
from evsim.engine.time.step_time import plain
from evsim.engine.time.ticks import show
from evsim.engine.world import World
from evsim.model.errors import add_context


def sample(world: World, measures: Mapping[str, Callable[[World], object]]) -> dict[str, Any]:
    """The time and each measure's value now. A missing value is None."""
    with read_only(world, "A measure"):
        return {"time": world.now} | {name: _read(world, name, m) for name, m in measures.items()}


def _read(world: World, name: str, measure: Callable[[World], object]) -> Any:
    looks: Looks = set()
    world._evsim_empty_looks = looks
    try:
        value = measure(world)
    except Exception as error:
        if is_missing(error, looks, world):
            return None
        add_context(error, f"in the measure {name!r} at time {show(world._evsim.clock.tick)}")
        raise
    finally:
        world._evsim_empty_looks = None
    if type(value) is int:  # Speed: a count needs none of what follows.
        return value
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and value != value else _snapshot(value)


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
