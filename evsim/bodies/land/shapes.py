"""Small pieces of plane geometry that plans and navigation share."""

from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from evsim.bodies.motion.table import Floats, norm

Ints = NDArray[np.intp]


def cross(a: Floats, b: Floats) -> Floats:
    result: Floats = a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
    return result


def left_of(a: Floats) -> Floats:
    """`a`, turned a quarter anticlockwise."""
    return np.stack([-a[..., 1], a[..., 0]], axis=-1)


def grown(geometry: Any, by: float) -> Any:
    """`geometry` widened with sharp corners. A line gets no longer."""
    return shapely.buffer(geometry, by, cap_style="flat", join_style="mitre")


def polygons_of(geometry: Any) -> list[Any]:
    """The polygons in `geometry`, each with its inside on the left of its rings."""
    parts = shapely.get_parts(shapely.get_parts(geometry))
    return list(shapely.orient_polygons(parts[shapely.area(parts) > 0]))


def outline(geometry: Any) -> Any:
    """The rings of the polygons in `geometry`, as lines."""
    return shapely.multilinestrings(shapely.get_rings(polygons_of(geometry) or shapely.Polygon()))


def segments_of(lines: Any) -> Floats:
    """The straight pieces of `lines`, with shape (n, 2 ends, 2)."""
    if isinstance(lines, shapely.Geometry) or len(lines):
        lines = shapely.get_parts(shapely.get_parts(lines))
    points, line = shapely.get_coordinates(lines, return_index=True)
    pairs = np.stack([points[:-1], points[1:]], axis=1)[line[:-1] == line[1:]]
    result: Floats = pairs[norm(pairs[:, 1] - pairs[:, 0]) > 1e-9]
    return result


def nearest_on(a: Floats, b: Floats, points: Floats) -> Floats:
    """The point of each segment from `a` to `b` that is nearest to each of `points`."""
    along, offset = b - a, points - a
    reach = offset[..., 0] * along[..., 0] + offset[..., 1] * along[..., 1]
    share = reach / np.maximum(along[..., 0] ** 2 + along[..., 1] ** 2, 1e-30)
    result: Floats = a + share.clip(0, 1)[..., None] * along
    return result


def spread(first: Ints, counts: Ints) -> Ints:
    """The runs first[i], first[i] + 1, … of counts[i] numbers each, end to end."""
    result: Ints = np.repeat(first - (np.cumsum(counts) - counts), counts)
    result += np.arange(len(result))
    return result


def midpoints(counts: Ints) -> tuple[Ints, Floats]:
    """With line i cut into counts[i] equal pieces: each one's line, and its middle from 0 to 1."""
    line = np.repeat(np.arange(len(counts)), counts)
    return line, (spread(0 * counts, counts) + 0.5) / counts[line]
