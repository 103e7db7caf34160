"""Noticing replications that are not independent, as the model seeds a generator of its own."""

import pickle
import random
from collections.abc import Iterable
from hashlib import sha256
from typing import Any

import numpy as np

from evsim.engine.run import Run
from evsim.engine.synchronous.variables import variables_read
from evsim.model.errors import ModelError
from evsim.model.model import Model

_KINDS = (random.Random, np.random.RandomState, np.random.Generator)


class OwnGenerators:
    """Python's, numpy's, and those that the model's code names, once the run is set up."""

    def __init__(self, model: Model, run: Run) -> None:
        code = [model.setup, *(row.interaction for row in model.matrix)]
        code += [update.action for update in model.updates]
        families = [family.cls for family in run.kernel.matrix.families]
        values = [each.value for each in variables_read(code, families, type(run.world))]
        values += vars(run.world).values()
        values += [getattr(value, "__self__", None) for value in values if callable(value)]
        own = {id(value): value for value in values if isinstance(value, _KINDS)}
        self._generators = [random, np.random, *own.values()]
        self._before = [*map(_state, self._generators)]

    def drawn(self) -> list[str]:
        """A digest of where each began, if the run has drawn from it."""
        pairs = zip(self._generators, self._before, strict=True)
        return sorted({before for generator, before in pairs if _state(generator) != before})


def check_independent(replications: Iterable[Iterable[str]]) -> None:
    """Each is what `drawn` gave for one seed of the same set-up."""
    digests = [digest for drawn in replications for digest in drawn]
    if len(set(digests)) < len(digests):
        raise ModelError(
            "The model draws from a generator that starts alike on every seed, so its replications "
            "repeat one another and no interval would hold. Draw from world.random, or seed the "
            "generator from it in setup."
        )


def _state(generator: Any) -> str:
    if isinstance(generator, random.SystemRandom):  # It has none.
        return ""
    if isinstance(generator, np.random.Generator):
        state = generator.bit_generator.state
    else:
        state = generator.getstate() if hasattr(generator, "getstate") else generator.get_state()
    return sha256(pickle.dumps(state)).hexdigest()[:16]
