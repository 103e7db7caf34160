"""Plane geometry. A point or a vector is x + iy: one complex number, or an array of them."""

from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from evsim.bodies.arrays import Floats

Planar = NDArray[np.complex128]
Vector = tuple[float, float, float]


def planar(points: Floats) -> Planar:
    """From coordinates, whose last axis begins with x and y."""
    return points[..., 0] + 1j * points[..., 1]


def planar_view(points: Floats) -> Planar:
    """Speed: `planar` with no copy, for a row-major array with a row to a point."""
    return points[:, :2].view(complex)[:, 0]


def as_xy(points: Planar) -> Floats:
    """The inverse of `planar`."""
    return np.stack([points.real, points.imag], axis=-1)


@overload
def dot(a: complex, b: complex) -> float: ...
@overload
def dot(a: Planar, b: Planar) -> Floats: ...
def dot(a: Any, b: Any) -> Any:
    return a.real * b.real + a.imag * b.imag


def cross(a: Any, b: Any) -> Any:
    return a.real * b.imag - a.imag * b.real


def unit(vectors: Planar) -> Planar:
    """Along +x where there is no direction."""
    lengths = abs(vectors)
    nothing = lengths < 1e-200
    return (vectors + nothing) / (lengths + nothing)


def norm(vectors: Floats) -> Floats:
    """The lengths of vectors that are given as coordinates, two or three."""
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))  # type: ignore[no-any-return]


def left_of(vectors: Floats) -> Floats:
    """Coordinates, turned a quarter anticlockwise."""
    return as_xy(1j * planar(vectors))


def nearest_on(spans: Planar, points: Planar, least: Any = 0.0, most: Any = 1.0) -> Planar:
    """The nearest point of a line from the origin, between these shares of its length."""
    share = dot(points, spans) / np.maximum(dot(spans, spans), 1e-300)
    return spans * np.minimum(np.maximum(share, least), most)  # type: ignore[no-any-return]


def crossing(spans: Planar, starts: Planar, ends: Planar) -> Floats:
    """How far along a line from the origin it meets a segment, from 0 to 1, or else NaN.

    Segments that share an end agree on which side of the line that is, so nothing slips between.
    """
    before, after = cross(spans, starts), cross(spans, ends)
    with np.errstate(divide="ignore", invalid="ignore"):
        along = cross(starts, ends) / (after - before)
    return np.where((before * after <= 0) & (along > 0) & (along <= 1), along, np.nan)
