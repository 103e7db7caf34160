"""The generators that a Mesa model may draw from, and how a run's seed reaches each."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import mesa
import numpy as np

from evsim.study.mesa.activation import replaced


@contextmanager
def seeded(cls: type, seed: int) -> Iterator[None]:
    """Seeds the shared generators, which networkx uses, and a model that passes on no seed."""
    original = mesa.Model.__init__

    def initialise(model: Any, *args: Any, **given: Any) -> None:
        sources = given.get("seed"), given.get("rng"), getattr(given.get("scenario"), "rng", None)
        if type(model) is cls and all(source is None for source in sources):
            if given.get("scenario") is None:
                given["rng"] = seed
            else:
                given["scenario"].rng = seed
        original(model, *args, **given)

    with replaced(mesa.Model, "__init__", initialise):
        before = random.getstate(), np.random.get_state()
        try:
            random.seed(f"shared {seed}")  # Or it would repeat the numbers of model.random.
            np.random.seed(random.getrandbits(32))
            yield
        finally:
            random.setstate(before[0])
            np.random.set_state(before[1])


def states(model: Any) -> dict[str, str]:
    """The state of each generator that can be found, by the name that the modeller knows."""
    found = {"random": repr(random.getstate()), "numpy.random": _legacy(np.random.get_state())}
    for name, value in vars(model).items():
        if isinstance(value, random.Random) and not isinstance(value, random.SystemRandom):
            found[f"self.{name}"] = repr(value.getstate())
        elif isinstance(value, np.random.Generator):
            found[f"self.{name}"] = repr(value.bit_generator.state)
        elif isinstance(value, np.random.RandomState):
            found[f"self.{name}"] = _legacy(value.get_state())
    return found


def _legacy(state: Any) -> str:
    return repr((state[1].tolist(), state[2]))
