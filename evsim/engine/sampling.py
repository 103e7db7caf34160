"""Sampling: reading the measures without touching the run."""

from collections.abc import Callable, Mapping
from copy import copy
from typing import Any, NoReturn

import numpy as np

from evsim.engine.ticks import show
from evsim.engine.world import World
from evsim.model.errors import ModelError, add_context


def sample(world: World, measures: Mapping[str, Callable[[World], object]]) -> dict[str, Any]:
    """The time and each measure's value now. A missing value is None."""
    draw, world.random._draw = world.random._draw, _refuse_to_draw
    world._clock.reading = "A measure"
    try:
        return {"time": world.now} | {name: _read(world, name, m) for name, m in measures.items()}
    finally:
        world.random._draw = draw
        world._clock.reading = None


def _read(world: World, name: str, measure: Callable[[World], object]) -> Any:
    world._found_empty = False
    try:
        value = measure(world)
    except Exception as error:
        # The mean, the least or the greatest over an extinct family does not exist.
        if world._found_empty and isinstance(error, ZeroDivisionError | ValueError):
            return None
        add_context(error, f"in the measure {name!r} at time {show(world._clock.tick)}")
        raise
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, list | dict | set | np.ndarray):
        # Or every sample of a live container would show its last contents.
        return copy(value)
    return None if isinstance(value, float) and value != value else value


def _refuse_to_draw() -> NoReturn:
    raise ModelError("A measure cannot draw from world.random: sampling would change the run.")
