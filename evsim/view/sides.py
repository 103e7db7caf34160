"""One model on several engines, for the functions that show them side by side."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from evsim.engine.randomness.shared_generators import SharedGenerators
from evsim.engine.settings import Schedule, check_settings
from evsim.model.errors import ModelError, brief
from evsim.model.model import Model
from evsim.simulation import Simulation
from evsim.study.compare.ladder import Names, named_rungs


@contextmanager
def side_by_side(
    model: Model,
    engines: Names,
    most: int,
    seed: int,
    effects: str | None,
    step: float,
    schedule: Schedule,
    **options: Any,
) -> Iterator[list[Simulation]]:
    """While it lasts, Python's and numpy's generators are seeded, as they are by the commands."""
    if isinstance(model, Simulation):
        raise ModelError(
            "This takes a Model, not a Simulation. For a simulation's own run there are "
            "simulation.replay() and snapshot(simulation)."
        )
    if not isinstance(model, Model):
        slip = " Call it first: model()." if callable(model) else ""
        raise ModelError(f"This takes a Model, not {brief(model)}.{slip}")
    rungs = named_rungs(engines, effects, schedule)
    if not 1 <= len(rungs) <= most:
        raise ModelError(f"engines must name from 1 to {most} engines, not {len(rungs)}.")
    seed = check_settings("event", seed, None, step, 1, False).seed
    with SharedGenerators.seeded([seed]).in_use():
        yield [rung.simulate(model, seed, step, **options) for rung in rungs]
