"""Asking the model something that must not change the run."""

from typing import Any, NoReturn

from evsim.model.errors import ModelError


class read_only:
    """While it lasts, `reader` cannot change the world, nor draw unless it `may_draw`."""

    # Speed: a generator's context would double the cost of a sample.
    def __init__(
        self, world: Any, reader: str, may_draw: bool = False, why: str = "it would change the run"
    ) -> None:
        self._kernel, self._reader, self._may_draw, self._why = world._evsim, reader, may_draw, why

    def __enter__(self) -> None:
        clock, random = self._kernel.clock, self._kernel.random
        self._before = clock.reading, random.draw
        clock.reading = self._reader
        if not self._may_draw:
            random.draw = self._refuse_to_draw

    def __exit__(self, *error: object) -> None:
        self._kernel.clock.reading, self._kernel.random.draw = self._before

    def _refuse_to_draw(self) -> NoReturn:
        raise ModelError(f"{self._reader} cannot draw from world.random: {self._why}.")
