"""Asking the model something that must not change the run."""

from typing import Any, NoReturn

from evsim.engine.randomness.stream import Random
from evsim.engine.time.clock import Clock
from evsim.model.errors import ModelError


class read_only:
    """While it lasts, `reader` cannot change the world, nor draw unless it `may_draw`."""

    # Speed: a generator's context would double the cost of a sample.
    def __init__(
        self, world: Any, reader: str, may_draw: bool = False, why: str = "it would change the run"
    ) -> None:
        self._clock: Clock = world._evsim.clock
        self._random: Random = world._evsim.random
        self._reader, self._may_draw, self._why = reader, may_draw, why
        self._reading: str | None = None  # This and `_draw` are as they were before.
        self._draw: Any = None

    def begin(self) -> None:
        self._reading, self._draw = self._clock.reading, self._random.draw
        self._clock.reading = self._reader
        if not self._may_draw:
            self._random.draw = self._refuse_to_draw

    def end(self) -> None:
        self._clock.reading, self._random.draw = self._reading, self._draw

    def __enter__(self) -> None:
        self.begin()

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self.end()

    def _refuse_to_draw(self) -> NoReturn:
        raise ModelError(f"{self._reader} cannot draw from world.random: {self._why}.")
