"""Coordinate frames, and the conversion of points and vectors between them."""

from cmath import rect
from dataclasses import dataclass
from typing import Any

import numpy as np

from evsim.bodies.roads.road_map import Roads
from evsim.model import checks
from evsim.model.errors import ModelError

_POINTS = {1: "segment, distance", 1.5: "segment, distance, offset", 2: "x, y", 3: "x, y, z"}
_VECTORS = {**_POINTS, 1: "along", 1.5: "along, across"}


@dataclass(frozen=True)
class Frame:
    """A way to give coordinates. `Frame()` is the environment's own: 3D, right-handed, z up.

    `dimensions` is 1 (segment, distance along it), 1.5 (and an offset to its left), 2 or 3; the
    first two need `roads`. All frames share x. A left-handed one turns the other level axis round.
    """

    dimensions: float = 3
    handed: str = "right"
    up: str = "z"
    roads: Roads | None = None

    def __post_init__(self) -> None:
        if checks.number(self.dimensions, "A frame's dimensions") not in _POINTS:
            raise ModelError(f"A frame has 1, 1.5, 2 or 3 dimensions, not {self.dimensions}.")
        object.__setattr__(self, "handed", checks.one_of(self.handed, ("right", "left"), "handed"))
        object.__setattr__(self, "up", checks.one_of(self.up, ("z", "y"), "up"))
        if self.up == "y" and self.dimensions != 3:
            raise ModelError('Only a frame with 3 dimensions can have up="y".')
        if self.dimensions < 2 and not isinstance(self.roads, Roads):
            raise ModelError(f"A {self.dimensions:g}D frame needs roads=Roads(...).")

    def point(self, point: Any, to: "Frame") -> tuple[float, ...]:
        """A point of this frame, in the frame `to`. Onto roads, it goes to the nearest."""
        _check_frame(to)
        if self.dimensions >= 2:
            xyz = self.__to_world(_numbers(point, _POINTS[self.dimensions], "point"))
        else:
            segment, along, left = self.__place(point)
            xyz = tuple(self.__line(segment).at(along, left).tolist())
        if to.dimensions >= 2:
            return to.__from_world(*xyz)
        if self.dimensions >= 2 or to.roads is not self.roads:
            assert to.roads is not None
            segment = to.roads._evsim_network.nearest(xyz[:2] if self.dimensions == 2 else xyz)[0]
            along, left = to.__line(segment).locate(*xyz[:2])
        return (segment, along) if to.dimensions == 1 else (segment, along, to.__side(left))

    def vector(self, vector: Any, to: "Frame", at: Any = None) -> tuple[float, ...]:
        """A vector of this frame, in the frame `to`. What `to` has no axis for is dropped.

        On roads it is (along,) or (along, across), and `at` must give its point, in this frame.
        """
        _check_frame(to)
        values = _numbers(vector, _VECTORS[self.dimensions], "vector")
        if min(self.dimensions, to.dimensions) < 2 and at is None:
            raise ModelError("A road's direction changes, so give the vector's point as at=.")
        if self.dimensions >= 2:
            x, y, z = self.__to_world(values)
        else:
            along, across = (*values, 0.0)[:2]
            level = complex(along, self.__side(across)) * rect(1.0, self.__heading(at))
            x, y, z = level.real, level.imag, 0.0
        if to.dimensions >= 2:
            return to.__from_world(x, y, z)
        own = complex(x, y) * rect(1.0, -to.__heading(self.point(at, to)))
        return (own.real,) if to.dimensions == 1 else (own.real, to.__side(own.imag))

    def __side(self, value: float) -> float:
        return value if self.handed == "right" else 0.0 - value

    def __to_world(self, values: tuple[float, ...]) -> tuple[float, ...]:
        x, y, z = (*values, 0.0)[:3]
        return (x, self.__side(y), z) if self.up == "z" else (x, self.__side(0.0 - z), y)

    def __from_world(self, x: float, y: float, z: float) -> tuple[float, ...]:
        values = (x, self.__side(y), z) if self.up == "z" else (x, z, self.__side(0.0 - y))
        return values[: int(self.dimensions)]

    def __line(self, segment: int) -> Any:
        assert self.roads is not None
        return self.roads.segments[segment]._line

    def __heading(self, point: Any) -> float:
        segment, along, _ = self.__place(point)
        return float(self.__line(segment).heading(along))

    def __place(self, point: Any) -> tuple[int, float, float]:
        assert self.roads is not None
        _, along, offset = (*_numbers(point, _POINTS[self.dimensions], "point"), 0.0)[:3]
        segment = self.roads._evsim_network.segment(point[0], "A place's first value")
        if not -1e-9 <= along <= (length := self.__line(segment).length) + 1e-9:
            raise ModelError(f"Segment {segment} is {length:g} m long, so {along:g} is not on it.")
        return segment, along, self.__side(offset)


def _check_frame(to: object) -> None:
    if not isinstance(to, Frame):
        raise ModelError(f"to must be a Frame, not {to!r}.")


def _numbers(values: Any, names: str, what: str) -> tuple[float, ...]:
    if not isinstance(values, list | tuple | np.ndarray) or len(values) != names.count(",") + 1:
        raise ModelError(f"A {what} of this frame is ({names}), not {values!r}.")
    pairs = zip(values, names.split(", "), strict=True)
    return tuple(checks.number(value, f"A {what}'s {name}") for value, name in pairs)
