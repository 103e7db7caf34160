"""Which targets a source can reach, beyond a plain distance."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum
from math import atan2, pi, remainder, sqrt
from numbers import Integral
from typing import Any

from evsim.model import checks
from evsim.model.errors import ModelError

_SLACK = 1e-9  # So that a target exactly on an edge is not lost to rounding.


class Reach(Enum):
    """Reaches that are not distances."""

    HERE = "here"


HERE = Reach.HERE


@dataclass(frozen=True)
class Shape(ABC):
    """An area round the source, edges included."""

    distance: float

    def __post_init__(self) -> None:
        checks.non_negative(self.distance, f"The distance of a {type(self).__name__}")
        checks.make_plain(self, "distance")

    @property
    def radius(self) -> float:
        """That of a circle that encloses it."""
        return self.distance * (1 + _SLACK)

    @abstractmethod
    def covers(self, dx: float, dy: float, heading: float) -> bool: ...


@dataclass(frozen=True)
class Cone(Shape):
    """Up to `distance`, in a sector about the source's heading that is `angle` radians wide."""

    angle: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if checks.non_negative(self.angle, "The angle of a Cone") > 2 * pi + _SLACK:
            raise ModelError(
                f"The angle of a Cone is in radians, up to 2π, not {self.angle}. "
                f"Write math.radians({self.angle})."
            )
        checks.make_plain(self, "angle")

    def covers(self, dx: float, dy: float, heading: float) -> bool:
        ahead = abs(remainder(atan2(dy, dx) - heading, 2 * pi)) <= self.angle / 2 + _SLACK
        return sqrt(dx * dx + dy * dy) <= self.distance and (ahead or dx == dy == 0)

    def __str__(self) -> str:
        return f"a cone of {self.distance:g} and {self.angle * 180 / pi:.4g}°"


class Moore(Shape):
    """A square: at most `distance` along each axis. On cells, Moore(1) is the eight neighbours."""

    @property
    def radius(self) -> float:
        return super().radius * sqrt(2)

    def covers(self, dx: float, dy: float, heading: float) -> bool:
        return max(abs(dx), abs(dy)) <= self.distance

    def __str__(self) -> str:
        return f"Moore distance {self.distance:g}"


class VonNeumann(Shape):
    """A diamond: at most `distance` along the two axes together."""

    def covers(self, dx: float, dy: float, heading: float) -> bool:
        return abs(dx) + abs(dy) <= self.distance

    def __str__(self) -> str:
        return f"von Neumann distance {self.distance:g}"


@dataclass(frozen=True, eq=False)
class Links:
    """The agents at most `hops` links from the source in a networkx graph, along its arrows.

    An agent's node is its id, or the field that `node` names, which may change.
    For links that change during a run, give a function of the world that returns the graph.
    """

    graph: Any
    hops: int = 1
    node: str = "id"

    def __post_init__(self) -> None:
        if not hasattr(self.graph, "adj"):
            checks.function(self.graph, "world", "The graph of Links, if not a networkx graph,")
        if not isinstance(self.node, str):
            raise ModelError(f"node must be the name of a field, not {self.node!r}.")
        if isinstance(self.hops, bool) or not isinstance(self.hops, Integral) or self.hops < 1:
            raise ModelError(f"hops must be a whole number from 1 up, not {self.hops!r}.")

    def __str__(self) -> str:
        return f"{self.hops} link{'s' * (self.hops > 1)}"


Perception = Callable[[Any, Any], Iterable[Any]]
Within = float | Reach | Shape | Links | Perception | None


def check_reach(within: Any, what: str) -> Within:
    if within is None or isinstance(within, (Reach, Shape, Links)):
        return within
    if callable(within):
        checks.function(within, "source, world", f"{what}, as a function,")
        return within  # type: ignore[no-any-return]
    return checks.non_negative(within, what)


def is_spatial(within: Within) -> bool:
    return not (within is None or isinstance(within, Links) or callable(within))


def describe_reach(within: Within) -> str:
    if within is None or isinstance(within, Reach):
        return "" if within is None else "here"
    if isinstance(within, Shape | Links):
        return f"within {within}"
    return "perceived" if callable(within) else f"within {float(within):g}"
