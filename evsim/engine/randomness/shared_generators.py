"""The generators behind `random.random` and `numpy.random.rand`, which belong to the process."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np


class SharedGenerators:
    """A loaded run's own place in both, so that it goes on as if it had never stopped."""

    def __init__(self, state: tuple[Any, Any] | None = None) -> None:
        self.state = state or _present()

    @classmethod
    def seeded(cls, entropy: list[int]) -> Self:
        numpys = np.random.RandomState(np.random.MT19937(entropy))
        return cls((random.Random(str(entropy)).getstate(), numpys.get_state(legacy=False)))

    @contextmanager
    def in_use(self) -> Iterator[None]:
        outside = _present()
        _go_to(self.state)
        try:
            yield
        finally:
            self.state = _present()
            _go_to(outside)


def _present() -> tuple[Any, Any]:
    return random.getstate(), np.random.get_state(legacy=False)


def _go_to(state: tuple[Any, Any]) -> None:
    random.setstate(state[0])
    np.random.set_state(state[1])
