"""Operations on shapely's geometry that plans and navigation share."""

from typing import Any

import numpy as np
import shapely

from evsim.bodies.arrays import Floats
from evsim.bodies.geometry import norm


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
    return pairs[norm(pairs[:, 1] - pairs[:, 0]) > 1e-9]  # type: ignore[no-any-return]
