"""Footprints: rectangles grown by a radius. A disc has no rectangle, and a wall no width."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from evsim.bodies.arrays import Floats
from evsim.bodies.geometry import Planar, dot, planar, unit

TOUCHING = 1e-9  # An overlap no deeper than this is rounding.
SKIN = 1e-6  # Metres left between things that have met, so that rounding cannot join them.


class Footprints(NamedTuple):
    centre: Planar
    axis: Planar  # A unit vector along its length.
    half: Planar  # Half its length + i half its width.
    radius: Floats

    def take(self, which: Any) -> Footprints:
        centre, axis, half, radius = self
        return Footprints(centre[which], axis[which], half[which], radius[which])

    def join(self, more: Footprints) -> Footprints:
        parts: Any = map(np.concatenate, zip(self, more, strict=True))
        return Footprints(*parts)

    def extent(self, direction: Planar) -> Floats:
        """How far each goes from its centre along a unit vector."""
        own = direction * self.axis.conj()
        return abs(own.real) * self.half.real + abs(own.imag) * self.half.imag + self.radius

    def corners(self) -> Planar:
        """Those of the rectangles, as four rows."""
        half = self.half
        return self.centre + self.axis * np.array([half, -half.conj(), -half, half.conj()])

    def toward(self, points: Planar) -> Planar:
        """From each point to the nearest point of its rectangle."""
        own, half = (points - self.centre) * self.axis.conj(), self.half
        along = np.minimum(np.maximum(own.real, -half.real), half.real) - own.real
        across = np.minimum(np.maximum(own.imag, -half.imag), half.imag) - own.imag
        return (along + 1j * across) * self.axis


def of_segments(segments: Floats) -> Footprints:
    start, end = planar(segments), planar(segments[:, 2:])
    half = (abs(end - start) / 2).astype(complex)
    return Footprints((start + end) / 2, unit(end - start), half, np.zeros(len(start)))


def separation(a: Footprints, b: Footprints) -> tuple[Planar, Floats]:
    """For each pair, a unit vector from `a` toward `b`, and the width of the clear strip across it.

    That is their distance if they are apart, and below zero if they overlap.
    """
    offset = b.centre - a.centre
    if not (a.half.any() or b.half.any()):  # Speed: a crowd is all discs.
        return unit(offset), abs(offset) - a.radius - b.radius
    normal = unit(b.toward(a.centre))
    gap = dot(offset, normal) - a.radius - b.extent(normal)
    if len(boxes := np.flatnonzero(a.half)):
        a, b, each = a.take(boxes), b.take(boxes), np.arange(len(boxes))
        # The nearest points include a corner. The sides' normals serve where the two touch.
        tried = unit(np.concatenate([b.toward(a.corners()), -a.toward(b.corners())]))
        sides = np.array([a.axis, b.axis, 1j * a.axis, 1j * b.axis])
        tried = np.concatenate([sides, -sides, tried])
        gaps = dot(offset[boxes], tried) - a.extent(tried) - b.extent(tried)
        best = gaps.argmax(axis=0)
        normal[boxes], gap[boxes] = tried[best, each], gaps[best, each]
    return normal, gap
