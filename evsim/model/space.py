"""What a model asks of its space."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import atan2, sqrt
from typing import Any, ClassVar, Protocol

from evsim.inspection.files import is_evsims
from evsim.model import checks
from evsim.model.errors import ModelError


class Point(Protocol):
    x: float
    y: float


@dataclass(frozen=True)
class Space(ABC):
    """A rectangle with a corner at (0, 0). A subclass says what happens at its edges."""

    width: float
    height: float
    wraps: ClassVar[bool]
    _evsim_y_down: ClassVar[bool] = False  # Only pictures differ.
    _evsim_not_compiled: ClassVar[Any] = None  # For layers: a `NotCompiled`.

    def __post_init__(self) -> None:
        for side in ("width", "height"):
            size = checks.positive(getattr(self, side), f"The {side} of a {type(self).__name__}")
            object.__setattr__(self, side, size)

    def _evsim_motion(self, kernel: Any) -> Any:
        """For layers: a new `Motion` for one run, if agents move continuously in this space."""
        return None

    def _evsim_summary(self) -> Any:
        """Equal for two builds of one model, so that a saved run can take new parameters."""
        return vars(self)

    @abstractmethod
    def place(self, x: float, y: float) -> tuple[float, float]:
        """The point of the space where a move to (x, y) arrives."""

    @abstractmethod
    def offset(self, a: Point, b: Point) -> tuple[float, float]:
        """The shortest displacement from `a` to `b`."""

    def distance(self, a: Point, b: Point) -> float:
        dx, dy = self.offset(a, b)
        # Not hypot, whose last bit differs between implementations.
        return sqrt(dx * dx + dy * dy)

    def bearing(self, a: Point, b: Point) -> float:
        dx, dy = self.offset(a, b)
        return atan2(dy, dx)


def has_own_geometry(space: Space) -> bool:
    """Whether it is a modeller's subclass that says for itself where things are, or how far."""
    methods = (getattr(type(space), name) for name in ("place", "offset", "distance", "bearing"))
    return not all(map(is_evsims, methods))


def no_space() -> ModelError:
    return ModelError("The model has no space. Give it space=Torus(w, h) or Box(w, h).")
