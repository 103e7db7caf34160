"""Floor plans that several test files use."""

import shapely
from shapely import LineString, box

from evsim.bodies import Ground


def feature(geometry, kind=None, **properties):
    geometry = shapely.geometry.mapping(geometry)
    return {"type": "Feature", "geometry": geometry, "properties": {"kind": kind, **properties}}


def ground_of(*features, **options):
    return Ground(list(features), units="metres", **options)


def two_floors(rise=4.0, upper=None, turn=0.0):
    """A hall of 30 × 20, with stairs that climb from x = 10 to x = 18 along y = 10."""
    parts = [
        (box(0, 0, 30, 20), "floor", {}),
        (upper or box(0, 0, 30, 20), "floor", {"elevation": rise}),
        (LineString([(10, 10), (18, 10)]), "stairs", {"width": 3}),
        (LineString([(18.1, 4), (18.1, 16)]), "wall", {}),  # Right under the head.
        (box(24, 2, 28, 6), "area", {"name": "gate", "elevation": rise}),
    ]
    if turn:
        parts = [(turned(shape, turn), kind, more) for shape, kind, more in parts]
    return ground_of(*(feature(shape, kind, **more) for shape, kind, more in parts))


def turned(shape, degrees):
    return shapely.affinity.translate(shapely.affinity.rotate(shape, degrees, (15, 10)), 5, 10)


def rooms(side, stagger=False):
    """Rooms of 5 × 5 m, with a door of 1 m in each wall. The doors line up, or else `stagger`."""
    size = 5 * side
    parts = [feature(box(0, 0, size, size))]
    for at in range(5, size, 5):
        lines = [([(at, 0), (at, size)], "wall")]
        for k in range(1 + 2 * (at % 2) if stagger else 2, size, 5):
            lines.append(([(at, k), (at, k + 1)], "door"))
        for points, kind in lines:
            parts += [feature(LineString([p[::way] for p in points]), kind) for way in (1, -1)]
    return ground_of(*parts)
