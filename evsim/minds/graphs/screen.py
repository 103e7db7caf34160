"""The frame of a screen, for models that were written in one."""

from dataclasses import dataclass

from evsim.model.errors import ModelError
from evsim.model.space import Point, Space
from evsim.space.geometry import Box, Torus


@dataclass(frozen=True)
class Screen(Space):
    """A `Box`, or with `wraps` a `Torus`, whose origin is at the top left and whose y points down.

    Angles therefore turn clockwise: a `direction` of 0 is right, and 90 is down.
    """

    wraps: bool = False  # type: ignore[misc]
    _evsim_y_down = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.wraps not in (True, False):
            raise ModelError(f"A Screen's wraps must be True or False, not {self.wraps!r}.")

    def place(self, x: float, y: float) -> tuple[float, float]:
        return (Torus if self.wraps else Box).place(self, x, y)  # type: ignore[arg-type]

    def offset(self, a: Point, b: Point) -> tuple[float, float]:
        return (Torus if self.wraps else Box).offset(self, a, b)  # type: ignore[arg-type]
