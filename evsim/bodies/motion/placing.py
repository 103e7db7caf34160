"""Finding room for a body."""

from cmath import exp
from typing import Any, TypeVar

import numpy as np
import shapely

from evsim.bodies.body import Body
from evsim.bodies.land.shapes import polygons_of
from evsim.bodies.motion.contacts import WALL, measure
from evsim.bodies.motion.footprints import TOUCHING, Footprints
from evsim.bodies.motion.kinematics import Kinematics
from evsim.bodies.motion.physics import physics_of
from evsim.model import checks
from evsim.model.errors import ModelError

B = TypeVar("B", bound=Body)

_TRIES = 200


class NoRoom(ModelError):
    """A body cannot be put where it was asked to be."""


def z_if_free(
    physics: Kinematics, name: str, x: float, y: float, own: dict[str, Any], row: int
) -> float:
    """The z that a body with these fields would have here. Refuses a place that is taken."""
    point, ground = np.array([[x, y, own["z"]]]), physics.ground
    floor = (physics.airspace(point)[0] if own["flies"] else physics.floor(point)).item()
    z: float = own["z"]
    if not physics.spatial:
        if z:
            raise ModelError(f"{name} has z={z:g} in a 2D environment. Give that a ceiling.")
    elif own["flies"] or not physics.on_floor:
        z = max(z, floor)
    else:
        z = floor
    point[0, 2] = z

    def refuse(reason: str) -> NoRoom:
        where = f"({x:g}, {y:g}, {z:g})" if physics.spatial else f"({x:g}, {y:g})"
        return NoRoom(f"There is no room for {name} at {where}: {reason}.")

    fixed, table = own["fixed"], physics.table
    if not (fixed or own["flies"] or ground is None or ground.surfaces.walkable(point)[0]):
        raise refuse("that is not walkable ground")
    ceiling = physics.airspace(point)[1] if own["flies"] else physics.ceiling(point)
    if not fixed and physics.spatial and z + own["height"] > ceiling[0] + TOUCHING:
        raise refuse("it would go through the ceiling")
    half = complex(own["length"], own["width"]) / 2
    reach = np.array([abs(half) + own["radius"]])
    slabs = physics.slabs if own["flies"] and not fixed else None
    if slabs and slabs.hit(point, 0 * point, reach, np.array([own["height"]]))[0]:
        raise refuse("it would overlap the edge of a floor or of stairs")
    # Fixed bodies may overlap walls and each other, as furniture on a plan does.
    i, rows = physics.near(point[:, :2], reach, fixed=not fixed)
    keep = table.solid[rows] & ~table.on_road[rows] & (rows != row) & own["solid"]
    k, walls = i[:0], i[:0]
    if not fixed:
        k, walls = physics.walls_near(point[:, :2], reach, np.array([own["flies"]]))
    if len(k) or keep.any():
        parts = complex(x, y), exp(1j * own["heading"]), half, own["radius"]
        shape = Footprints(*(np.array([part]) for part in parts))
        feet = point[:, 2]
        met = measure(physics, shape, feet, feet + own["height"], (i[keep], rows[keep]), (k, walls))
        for other in met.second[(met.gap < -TOUCHING) & (met.headroom < -TOUCHING)]:
            raise refuse(
                f"it would overlap {'a wall' if other == WALL else repr(table.body[other])}"
            )
    return z


def place(world: Any, family: type[B], area: Any = None, /, **fields: Any) -> B:
    """Spawn a body at a random free spot in `area`, or raise `NoRoom` after 200 tries.

    `area` is the name of one of the ground's areas, a shapely polygon, (x0, y0, x1, y1), or None
    for anywhere. A part of it that has a z gives the body its floor.
    """
    space = physics_of(world).space
    shape = space.ground.area(area) if isinstance(area, str) and space.ground else area
    if shape is None:
        shape = 0, 0, space.width, space.height
    if isinstance(shape, tuple | list) and len(shape) == 4:
        shape = shapely.box(*(checks.number(side, "Each side of an area") for side in shape))
    if shape is not area and isinstance(area, str) and not shape.area:
        raise ModelError(f"The area {area!r} is a point or a line. Draw it as a polygon.")
    if not isinstance(shape, shapely.Geometry) or not shape.area:
        raise ModelError(
            "An area must be the name of one on the ground, a polygon or (x0, y0, x1, y1), "
            f"not {area!r}."
        )
    x0, y0, x1, y1 = shape.bounds
    room, parts = shapely.box(0, 0, space.width, space.height), []
    for part in polygons_of(shape):
        z = {"z": part.exterior.coords[0][2]} if part.has_z else {}
        parts += [(piece, z) for piece in polygons_of(part if room.covers(part) else part & room)]
    where = repr(area) if isinstance(area, str) else f"({x0:g}, {y0:g}) to ({x1:g}, {y1:g})"
    if not parts:
        raise ModelError(f"The area {where} is outside the environment.")
    for _ in range(_TRIES):
        part, z = parts[_pick([part for part, _ in parts], world.random)]
        try:
            return world.spawn(family, _spot(part, world.random), **z | fields)  # type: ignore[no-any-return]
        except NoRoom as error:
            last = str(error)
    raise NoRoom(f"{_TRIES} tries found no room in {where}. The last: {last}")


def _pick(polygons: Any, random: Any) -> int:
    """One of them, by its area."""
    if len(polygons) == 1:
        return 0
    ends = shapely.area(polygons).cumsum()
    return int(ends.searchsorted(random.uniform(0, ends[-1])))


def _spot(polygon: Any, random: Any) -> tuple[float, float]:
    x0, y0, x1, y1 = polygon.bounds
    for _ in range(_TRIES):  # Speed: only a sliver is worth cutting into triangles.
        x, y = random.uniform(x0, x1), random.uniform(y0, y1)
        if shapely.intersects_xy(polygon, x, y):
            return x, y
    triangles = shapely.get_parts(shapely.constrained_delaunay_triangles(polygon))
    corners = shapely.get_coordinates(triangles[_pick(triangles, random)])[:3]
    x, y = np.diff([0, *sorted((random.random(), random.random())), 1]) @ corners
    return float(x), float(y)
