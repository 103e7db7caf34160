"""The pieces into which walls and edges cut the cells of a grid."""

from typing import Any, NamedTuple

import numpy as np
import shapely

from evsim.bodies.arrays import Flags, Floats, Ints, least_of_each, midpoints
from evsim.bodies.geometry import Planar, as_xy, planar, unit

PROBE = 1e-4  # Metres. How far beside a line a point is plainly on one side of it.
_OVERSHOOT = 1e-5  # So that rounding leaves no gap where one line ends on another.
_AROUND = np.array([[i, j] for i in (-1, 0, 1) for j in (-1, 0, 1)])


class Pieces(NamedTuple):
    """Those of the cells that a line touches, in the order of their cells."""

    shapes: Any
    cells: Ints
    central: Flags  # Whether it has its cell's centre.


def pieces_of(segments: Floats, steps: Floats, counts: Ints) -> Pieces:
    """`steps` are a cell's sides, and `counts` the grid's columns and rows."""
    starts, ends = planar(segments), planar(segments[:, 2:])
    more = _OVERSHOOT * unit(ends - starts)
    lines = _lines(starts - more, ends + more)
    line, along = midpoints((abs(ends - starts) / steps.min()).astype(np.intp) + 1)
    met = np.floor(as_xy(starts[line] + (ends - starts)[line] * along) / steps).astype(np.intp)
    places = np.unique((met[:, None] + _AROUND).reshape(-1, 2).clip(0, counts - 1), axis=0)
    boxes = shapely.box(*(places * steps).T, *((places + 1) * steps).T)
    touched = np.unique(shapely.STRtree(lines).query(boxes, "intersects")[0])
    noded = shapely.union_all(np.concatenate([lines, shapely.boundary(boxes[touched])]))
    shapes = shapely.get_parts(shapely.polygonize([noded]))
    shapes = shapes[shapely.area(shapes) > 1e-9 * steps.prod()]
    inner = np.floor(shapely.get_coordinates(shapely.point_on_surface(shapes)) / steps)
    cells = (inner @ [1, counts[0]]).astype(np.intp)
    keep = ((inner >= 0) & (inner < counts)).all(axis=1)
    keep &= np.isin(cells, places[touched] @ [1, counts[0]])
    shapes, cells, centres = shapes[keep], cells[keep], (inner[keep] + 0.5) * steps
    order = np.lexsort((*shapely.get_coordinates(shapely.centroid(shapes)).round(6).T, cells))
    shapes, cells, centres = shapely.orient_polygons(shapes[order]), cells[order], centres[order]
    central = np.zeros(len(cells), bool)
    central[least_of_each(cells, shapely.distance(shapes, shapely.points(centres)).round(9))] = True
    return Pieces(shapes, cells, central)


def sides_of(shapes: Any) -> tuple[Ints, Planar, Planar]:
    """Each side's shape, and its two ends, with the shape on its left."""
    rings, owner = shapely.get_rings(shapes, return_index=True)
    points, ring = shapely.get_coordinates(rings, return_index=True)
    starts, ends = planar(points[:-1]), planar(points[1:])
    keep = (ring[:-1] == ring[1:]) & (abs(ends - starts) > 5 * PROBE)
    return owner[ring[:-1][keep]], starts[keep], ends[keep]


def free_ends(segments: Floats) -> tuple[Planar, Planar]:
    """The ends that meet no other segment, and the direction in which each points."""
    starts, ends = planar(segments), planar(segments[:, 2:])
    tips = np.concatenate([starts, ends])
    tree = shapely.STRtree(_lines(starts, ends))
    met = tree.query(shapely.points(as_xy(tips)), "dwithin", PROBE)[0]
    free = np.bincount(met, minlength=len(tips)) == 1
    return tips[free], unit(np.concatenate([starts - ends, ends - starts]))[free]


def continuations(segments: Floats, steps: Floats) -> Floats:
    """From each free end on to the side of its cell, which it would otherwise leave whole."""
    tips, ways = map(as_xy, free_ends(segments))
    sides = (np.floor((tips - PROBE * ways) / steps) + (ways > 0)) * steps
    lengths = (abs(sides - tips) / np.maximum(abs(ways), 1e-12) + 1e9 * (abs(ways) < 1e-9)).min(
        axis=1
    )
    return np.hstack([tips, tips + ways * lengths[:, None]])[lengths > PROBE]  # type: ignore[no-any-return]


def passing(starts: Planar, ends: Planar, points: Planar) -> Ints:
    """The segments that pass through any of these points."""
    tree = shapely.STRtree(_lines(starts, ends))
    found: Ints = tree.query(shapely.points(as_xy(points)), "dwithin", PROBE)[1]
    return found


def _lines(starts: Planar, ends: Planar) -> Any:
    return shapely.linestrings(as_xy(np.column_stack([starts, ends])))
