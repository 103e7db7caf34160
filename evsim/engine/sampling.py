"""Sampling: reading the measures without touching the run."""

from collections import deque
from collections.abc import Callable, Mapping
from copy import copy
from typing import Any, NoReturn

import numpy as np

from evsim.engine.missing import Looks, is_missing
from evsim.engine.step_time import plain
from evsim.engine.ticks import show
from evsim.engine.world import World
from evsim.model.errors import ModelError, add_context


def sample(world: World, measures: Mapping[str, Callable[[World], object]]) -> dict[str, Any]:
    """The time and each measure's value now. A missing value is None."""
    with read_only(world, "A measure"):
        return {"time": world.now} | {name: _read(world, name, m) for name, m in measures.items()}


class read_only:
    """While it lasts, `reader` can neither change the world nor draw a random number."""

    # Speed: a generator's context would double the cost of a sample.
    def __init__(self, world: World, reader: str) -> None:
        self._world, self._reader = world, reader

    def __enter__(self) -> None:
        world = self._world
        self._draw, world.random._draw = world.random._draw, self._refuse_to_draw
        world._clock.reading = self._reader

    def __exit__(self, *error: object) -> None:
        self._world.random._draw, self._world._clock.reading = self._draw, None

    def _refuse_to_draw(self) -> NoReturn:
        raise ModelError(f"{self._reader} cannot draw from world.random: it would change the run.")


def _read(world: World, name: str, measure: Callable[[World], object]) -> Any:
    looks: Looks = set()
    world._empty_looks = looks
    try:
        value = measure(world)
    except Exception as error:
        if is_missing(error, looks, world):
            return None
        add_context(error, f"in the measure {name!r} at time {show(world._clock.tick)}")
        raise
    finally:
        world._empty_looks = None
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
