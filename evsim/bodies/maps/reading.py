"""Maps in local metres: what their coordinates mean, and where (0, 0) is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from evsim.bodies.maps.document import DEGREES, Document, Feature
from evsim.bodies.maps.features import parse
from evsim.model.checks import number, one_of
from evsim.model.errors import ModelError

__all__ = ["Feature", "MapData", "Projection", "in_metres", "read_map"]

LARGEST = 100_000.0  # Metres across.
FARTHEST = 10_000.0  # Metres from (0, 0) to a map's lower left, unless an origin was given.
_NEARBY = 1000.0  # Metres from what is used of a map, within which the rest still places (0, 0).


@dataclass(frozen=True)
class Projection:
    """Between a map's coordinates and local metres. Both ways take numbers or arrays."""

    origin: tuple[float, float] = (0.0, 0.0)  # The map's coordinates of our (0, 0).
    crs: str | None = None  # The map's.
    plane: str | None = None  # The system whose axes are ours.
    shift: tuple[float, float] = (0.0, 0.0)  # The origin in `plane`.
    unit: float = 1.0  # The unit of `plane`, in metres.

    def to_local(self, x: Any, y: Any) -> tuple[Any, Any]:
        x, y = _numbers(x), _numbers(y)
        if self.crs != self.plane:
            x, y = _transformer(self.crs, self.plane).transform(x, y)
        return (x - self.shift[0]) * self.unit, (y - self.shift[1]) * self.unit

    def to_map(self, x: Any, y: Any) -> tuple[Any, Any]:
        x, y = _numbers(x) / self.unit + self.shift[0], _numbers(y) / self.unit + self.shift[1]
        if self.crs != self.plane:
            x, y = _transformer(self.crs, self.plane).transform(x, y, direction="INVERSE")
        return x, y

    def on_earth(self) -> tuple[float, float] | None:
        """The longitude and latitude of (0, 0)."""
        return None if self.crs is None else _transformer(self.crs, DEGREES).transform(*self.origin)


def _numbers(values: Any) -> Any:
    return np.array(values, float) if isinstance(values, list | tuple) else values


class Projected:
    _evsim_projection: Projection  # Another map may take it as its origin.


@dataclass(frozen=True)
class MapData:
    """Single-part features in local metres."""

    features: list[Feature]
    projection: Projection
    name: str = "the map"


def read_map(source: Any, units: str | None = None, origin: Any = None) -> MapData:
    """Read a path, GeoJSON or WKT text, a dict, or shapely geometry or a list of them.

    `origin` is the point of the map that becomes (0, 0). It may instead be another map's
    Projection, or the Ground or Roads that holds one as `_projection`, whose frame is then shared.
    """
    document = parse(source)
    if document.streets:
        raise ModelError(
            f"{document.name} is a street map, so give it to Roads. For a Ground, export the "
            "floors and walls as GeoJSON."
        )
    return in_metres(document, document.features, units, origin)


def in_metres(
    document: Document, used: Sequence[Feature], units: str | None, origin: Any
) -> MapData:
    """All the features. Only those `used` must be sound, and fit the limits of a map."""
    if units is not None:
        spelt = "metres" if str(units).lower() == "meters" else units
        units = one_of(spelt, ("metres", "degrees"), "units")
    for feature in used:
        if feature.fault:
            raise ModelError(feature.fault)
    geometries = [feature.geometry for feature in document.features]
    points = shapely.get_coordinates([feature.geometry for feature in used])
    # What is too large to be in degrees is judged with the rest of its drawing.
    judged = shapely.get_coordinates(geometries) if np.ptp(points, axis=0).max() > 5 else points
    crs = _system(replace(document, features=[*used]), units, judged)
    origin = origin._evsim_projection if isinstance(origin, Projected) else origin
    if isinstance(origin, Projection):
        projection = _shared(document.name, crs, origin)
    elif origin is not None:
        projection = _about(crs, _pair(origin))
    else:
        projection = Projection() if crs is None else _fitted(crs, points)
        if crs is not None and len(used) < len(geometries) and not document.streets:
            # So that a Ground and Roads from one file line up.
            projection = _fitted(crs, np.vstack([points, _nearby(projection, points, geometries)]))
    _check(document, projection, points, placed=origin is not None)

    def moved(xyz: NDArray[np.float64]) -> NDArray[np.float64]:
        xy = np.column_stack(projection.to_local(xyz[:, 0], xyz[:, 1]))
        xy[~np.isfinite(xy).all(axis=1)] = -LARGEST  # What is not used may be nowhere on earth.
        # Rounding keeps the lower left at 0 and not a hair below it.
        return np.column_stack([xy if crs is None else xy.round(6) + 0.0, xyz[:, 2:]])

    local = shapely.transform(geometries, moved, include_z=None)
    features = [replace(f, geometry=g) for f, g in zip(document.features, local, strict=True)]
    return MapData(features, projection, document.name)


def _nearby(projection: Projection, points: NDArray[np.float64], geometries: list[Any]) -> Any:
    """The vertices of `geometries` that are near the box round `points`."""
    others = shapely.get_coordinates(geometries)
    inner, outer = (np.column_stack(projection.to_local(*xy.T)) for xy in (points, others))
    near = (outer >= inner.min(axis=0) - _NEARBY) & (outer <= inner.max(axis=0) + _NEARBY)
    return others[near.all(axis=1)]


@lru_cache(maxsize=32)
def _transformer(source: str, target: str) -> Any:
    import pyproj

    return pyproj.Transformer.from_crs(source, target, always_xy=True)


def _pair(origin: Any) -> tuple[float, float]:
    if not isinstance(origin, list | tuple | np.ndarray) or len(origin) != 2:
        raise ModelError(f"origin must be (x, y) in the map's coordinates, not {origin!r}.")
    return number(origin[0], "origin's x"), number(origin[1], "origin's y")


def _declared(document: Document) -> Any:
    """The coordinate system that the map names, if that is one of the earth's."""
    if document.crs is None:
        return None
    import pyproj

    try:
        crs = pyproj.CRS(document.crs)
    except pyproj.exceptions.CRSError:
        crs = None
    if crs is None or not (crs.is_geographic or crs.is_projected):
        raise ModelError(
            f"{document.name} is in {document.crs:.80}, which is not a known system of map "
            "coordinates. Export it in longitude and latitude (EPSG:4326)."
        )
    return crs


def _system(document: Document, units: str | None, points: NDArray[np.float64]) -> str | None:
    """The map's coordinate system, or None for plain metres."""
    name, declared = document.name, _declared(document)
    if declared is not None and declared.is_projected:
        if units == "degrees":
            raise ModelError(f"{name} says it is in {declared.name}, not degrees. Leave units out.")
        return document.crs
    outside = (np.abs(points) > (180, 90)).any(axis=1)
    implied = declared is not None or (document.geojson and not outside.any())
    if units == "degrees" or (units is None and implied):
        for feature in document.features if outside.any() else ():
            if (np.abs(feature.geometry.bounds) > (180, 90, 180, 90)).any():
                raise ModelError(
                    f"{feature.label} lies outside longitude ±180 and latitude ±90. Longitude "
                    'comes first. If the map is in metres, pass units="metres".'
                )
        return document.crs or DEGREES
    size, reach = np.ptp(points, axis=0).max(), np.abs(points).max()
    # Even when told "metres": a speck far from (0, 0) is a town in degrees.
    if size < 1 and reach <= 360 and (units is None or reach > 1):
        raise ModelError(
            f"Read as metres, {name} is only {size:.2g} m across. If it is in longitude and "
            'latitude, in that order, pass units="degrees". If it really is so small, draw it '
            'from (0, 0) and pass units="metres".'
        )
    if units is None and size < 5 and 10 * size < reach <= 180:
        raise ModelError(
            f"Read as metres, {name} is {size:.2g} m across and {reach:.0f} m from (0, 0). If it "
            'is in longitude and latitude, pass units="degrees", and if not, units="metres".'
        )
    return None


def _about(crs: str | None, origin: tuple[float, float]) -> Projection:
    """Local metres with (0, 0) at `origin`."""
    if crs is None:
        return Projection(origin, shift=origin)
    import pyproj

    system = pyproj.CRS(crs)
    longitude, latitude = _transformer(crs, DEGREES).transform(*origin)
    if not (abs(longitude) <= 180 and abs(latitude) <= 90):
        raise ModelError(f"The point {origin} is nowhere on earth in {system.name}.")
    if system.is_projected:
        # A national grid keeps its axes, so that a square building stays square to them.
        unit = system.axis_info[0].unit_conversion_factor
        grid = Projection(origin, crs, crs, origin, unit)
        ends = _transformer(crs, DEGREES).transform(*grid.to_map(*100 * np.eye(2)))
        headings, _, true = pyproj.Geod(ellps="WGS84").inv([longitude] * 2, [latitude] * 2, *ends)
        # Axes that point south or west would mirror the map, or turn it over.
        upright = 0 < headings[0] < 180 and abs(headings[1]) < 90
        if upright and np.allclose(true, 100, rtol=0.002):
            return grid
    plane = f"+proj=tmerc +lon_0={longitude!r} +lat_0={latitude!r} +datum=WGS84 +units=m"
    return Projection(origin, crs, plane)


def _fitted(crs: str, points: NDArray[np.float64]) -> Projection:
    """The projection that puts the lower left of `points` at (0, 0)."""
    projection = _about(crs, (float(points[0, 0]), float(points[0, 1])))
    for _ in range(6):  # Moving the origin turns the axes a little, so it takes a few tries.
        local = np.column_stack(projection.to_local(*points.T))
        corner = local.min(axis=0)
        if not np.abs(local).max() < 2 * LARGEST or np.abs(corner).max() < 1e-7:
            break
        x, y = projection.to_map(*corner)
        projection = _about(crs, (float(x), float(y)))
    return projection


def _shared(name: str, crs: str | None, other: Projection) -> Projection:
    if crs is None:
        # Plain metres beside a map of the earth are taken to be local already.
        return other if other.crs is None else Projection()
    if other.crs is None:
        raise ModelError(
            f"{name} cannot share the origin of a map in plain metres, which is nowhere on earth. "
            "Pass origin=(x, y): the point of this map that is that one's (0, 0)."
        )
    shared = replace(other, crs=crs)
    x, y = shared.to_map(0.0, 0.0)
    return replace(shared, origin=(float(x), float(y)))


def _check(
    document: Document, projection: Projection, points: NDArray[np.float64], placed: bool
) -> None:
    name, local = document.name, np.column_stack(projection.to_local(*points.T))
    size = np.ptp(local, axis=0).max() if np.isfinite(local).all() else np.inf
    if size > LARGEST:
        advice = " Export a smaller area."
        if (
            projection.crs is not None
            and not document.streets
            and (np.abs(points) <= (180, 90)).all()
        ):
            advice = ' It was read as longitude and latitude; for metres, pass units="metres".'
        span = f"{size / 1000:,.0f} km" if size < np.inf else "half the earth"
        raise ModelError(
            f"{name} is {span} across, and a map may be {LARGEST / 1000:.0f} km at most.{advice}"
        )
    corner = local.min(axis=0)
    # A parallel curves, so an origin at the least longitude and latitude can miss by a little.
    slack = 1e-6 if projection.crs is None else 0.01 + size / 1000
    if corner.min() < -slack or corner.max() > (LARGEST if placed else FARTHEST):
        fit = (
            points.min(axis=0) if projection.crs is None else _fitted(projection.crs, points).origin
        )
        raise ModelError(
            f"The lower left of {name} would lie at ({corner[0]:.2f}, {corner[1]:.2f}) m, but an "
            f"environment starts at (0, 0). Pass origin=({float(fit[0])!r}, {float(fit[1])!r}), "
            "or a point below it and to its left, and the same for every map of the place."
        )
