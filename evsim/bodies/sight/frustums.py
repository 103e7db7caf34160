"""Frustums: the volumes that bodies perceive. Each sits at the eye and turns with the heading."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from math import cos, hypot, pi, sin, tan, tau
from typing import Literal

import numpy as np

from evsim.bodies.arrays import Flags, Floats
from evsim.bodies.geometry import Planar, dot
from evsim.bodies.sight.solids import Edge, Solid
from evsim.model import checks
from evsim.model.errors import ModelError

Classification = Literal["outside", "inside", "partly inside", "enclosing"]
Line = list[list[float]]


class Frustum(ABC):
    """Its methods work in the eye's frame: x is ahead, y to the left and z up."""

    def __deepcopy__(self, memo: object) -> "Frustum":
        return self  # Speed: a family's default is copied for each member.

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_evsim")}

    @property
    @abstractmethod
    def _evsim_circle(self) -> tuple[float, float]:
        """A circle round its plan: how far ahead the centre is, and the radius."""

    @abstractmethod
    def _evsim_may_touch(self, centres: Planar, radii: Floats) -> Flags:
        """Speed: false for most of the discs that are clear of its plan, and for no others."""

    @abstractmethod
    def _evsim_classify(self, solid: Solid) -> Classification: ...

    @abstractmethod
    def _evsim_outline(self, dimensions: int) -> list[Line]:
        """Lines of [x, y, z] to draw. In 2D, each is a closed ring."""


@dataclass(frozen=True)
class Sphere(Frustum):
    """Everything within `radius` of the eye."""

    radius: float

    def __post_init__(self) -> None:
        checks.positive(self.radius, "The radius of a Sphere")

    @property
    def _evsim_circle(self) -> tuple[float, float]:
        return 0.0, self.radius

    def _evsim_may_touch(self, centres: Planar, radii: Floats) -> Flags:
        return np.abs(centres) - radii <= self.radius

    def _evsim_classify(self, solid: Solid) -> Classification:
        radius = self.radius
        if (nearest := solid.nearest()) > radius:
            return "outside"
        if hypot(solid.farthest(), solid.span) <= radius:
            return "inside"
        encloses = not nearest and solid.cover >= radius and solid.clearance(0j) <= -radius
        return "enclosing" if encloses else "partly inside"

    def _evsim_outline(self, dimensions: int) -> list[Line]:
        turns = [tau * (step % 48) / 48 for step in range(49)]
        ring = [(self.radius * cos(turn), self.radius * sin(turn)) for turn in turns]
        level = [[a, b, 0.0] for a, b in ring]
        if dimensions == 2:
            return [level]
        return [level, [[a, 0.0, b] for a, b in ring], [[0.0, a, b] for a, b in ring]]


@dataclass(frozen=True)
class Pyramid(Frustum):
    """A level view with its apex at the eye, cut by flat faces `near` and `far` ahead.

    It is `angle` wide and `vertical_angle` tall in all, in radians. Each is less than π.
    """

    far: float
    angle: float = 2 * pi / 3
    vertical_angle: float = pi / 2
    near: float = 0.0

    def __post_init__(self) -> None:
        _check_view(self)
        if checks.non_negative(self.near, "The near of a Pyramid") >= self.far:
            raise ModelError(
                f"The near of a Pyramid must be less than its far, {self.far}, not {self.near}."
            )

    @cached_property
    def _evsim_slopes(self) -> tuple[float, float]:
        return tan(self.angle / 2), tan(self.vertical_angle / 2)

    @cached_property
    def _evsim_left(self) -> complex:
        """The outward normal of its left face."""
        return complex(-sin(self.angle / 2), cos(self.angle / 2))

    @cached_property
    def _evsim_circle(self) -> tuple[float, float]:
        ahead = min(self.far, self.far * (1 + self._evsim_slopes[0] ** 2) / 2)
        return ahead, max(ahead, hypot(self.far - ahead, self.far * self._evsim_slopes[0]))

    def _evsim_may_touch(self, centres: Planar, radii: Floats) -> Flags:
        x, left = centres.real, self._evsim_left
        return np.maximum(x * left.real + np.abs(centres.imag) * left.imag, x - self.far) <= radii

    def __start(self, height: float) -> float:
        """How far ahead its slice begins, at a height above or below the eye."""
        start = height / self._evsim_slopes[1]
        return start if start > self.near else self.near

    def _evsim_edges(self, height: float) -> tuple[Edge, ...]:
        left = self._evsim_left
        return (left, 0.0), (left.conjugate(), 0.0), (-1, -self.__start(height)), (1, self.far)

    def __corners(self, start: float) -> tuple[complex, ...]:
        left = complex(1, self._evsim_slopes[0])
        right = left.conjugate()
        return start * right, self.far * right, self.far * left, start * left

    def _evsim_classify(self, solid: Solid) -> Classification:
        far, left = self.far, self._evsim_left
        x, y = solid.centre.real, solid.centre.imag
        # How far the centre is beyond each side, and how far the footprint goes that way.
        past_left, past_right = x * left.real + y * left.imag, x * left.real - y * left.imag
        to_left = to_right = deep = solid.radius
        if solid.half_length or solid.half_width:
            to_left, to_right, deep = map(solid.extent, (left, left.conjugate(), 1))
        between = past_left + to_left <= 0 and past_right + to_right <= 0
        if between and x + deep <= far and x - deep >= self.__start(solid.span):
            return "inside"
        start = self.__start(solid.gap)
        if past_left > to_left or past_right > to_right or x - deep > far:
            return "outside"
        if start > far or x + deep < start:
            return "outside"
        # No face parts them, but it may still be clear of a corner.
        centre_within = past_left <= 0 and past_right <= 0 and start <= x <= far
        if not (centre_within or between) and solid.clear_of(self.__corners(start)):
            return "outside"
        encloses = (
            2 * deep >= far - self.near
            and solid.cover >= far * self._evsim_slopes[1]
            and all(solid.clearance(corner) <= 0 for corner in self.__corners(self.near))
        )
        return "enclosing" if encloses else "partly inside"

    def _evsim_outline(self, dimensions: int) -> list[Line]:
        corners = self.__corners(self.near)
        slope = self._evsim_slopes[1] if dimensions == 3 else 0.0
        top, bottom = (
            [[c.real, c.imag, c.real * rise] for c in (*corners, corners[0])]
            for rise in (slope, -slope)
        )
        if dimensions == 2:
            return [top]
        return [top, bottom, *([top[corner], bottom[corner]] for corner in range(4))]


@dataclass(frozen=True)
class PedestrianView(Frustum):
    """`Sphere(radius)` all round, together with `Pyramid(far, angle, vertical_angle)` ahead."""

    radius: float = 2.0
    far: float = 10.0
    angle: float = Pyramid.angle
    vertical_angle: float = Pyramid.vertical_angle

    def __post_init__(self) -> None:
        checks.positive(self.radius, "The radius of a PedestrianView")
        _check_view(self)

    @cached_property
    def _evsim_parts(self) -> tuple[Sphere, Pyramid]:
        return Sphere(self.radius), Pyramid(self.far, self.angle, self.vertical_angle)

    @cached_property
    def _evsim_circle(self) -> tuple[float, float]:
        ahead, radius = self._evsim_parts[1]._evsim_circle
        return ahead, max(radius, ahead + self.radius)

    def _evsim_may_touch(self, centres: Planar, radii: Floats) -> Flags:
        sphere, pyramid = self._evsim_parts
        return sphere._evsim_may_touch(centres, radii) | pyramid._evsim_may_touch(centres, radii)

    def _evsim_classify(self, solid: Solid) -> Classification:
        sphere, pyramid = self._evsim_parts
        ahead = pyramid._evsim_classify(solid)
        if ahead == "inside":
            return ahead
        around = sphere._evsim_classify(solid)
        if around in ("inside", ahead) and around != "partly inside":
            return around
        if "outside" in (ahead, around):
            return "partly inside"
        # It is inside the two together if all that sticks out of the pyramid is in the sphere.
        # Its slice that is farthest from the eye's level is the hardest to fit.
        for normal, offset in pyramid._evsim_edges(solid.span):
            if dot(solid.centre, normal) + solid.extent(normal) > offset and (
                hypot(solid.farthest_beyond((normal, offset)), solid.span) > self.radius
            ):
                return "partly inside"
        return "inside"

    def _evsim_outline(self, dimensions: int) -> list[Line]:
        return [line for part in self._evsim_parts for line in part._evsim_outline(dimensions)]


def _check_view(view: Pyramid | PedestrianView) -> None:
    kind = type(view).__name__
    checks.positive(view.far, f"The far of a {kind}")
    for name in ("angle", "vertical_angle"):
        angle = checks.positive(getattr(view, name), f"The {name} of a {kind}")
        if angle >= pi:
            advice = f"Write math.radians({angle:g})." if tau < angle < 180 else "Use a Sphere."
            raise ModelError(
                f"The {name} of a {kind} is in radians and less than π, not {angle:g}. {advice}"
            )
