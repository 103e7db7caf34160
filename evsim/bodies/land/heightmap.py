"""Uneven ground, as a grid of heights."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from evsim.bodies.arrays import Flags, Floats
from evsim.bodies.geometry import (
    cross,
    norm,
    planar,
)
from evsim.bodies.land.rasters import Raster, is_image, read_raster
from evsim.bodies.land.shapes import polygons_of
from evsim.files.limits import MB
from evsim.model.checks import number, one_of, positive
from evsim.model.errors import ModelError, shortened

MOST_CELLS = 4096 * 4096
MOST_BYTES = 250 * MB  # Of an image file. Four channels of 16 bits in every cell take 134 MB.
_TALLEST = 9000  # No land is higher, in metres.
_NO_DATA = (-999, -9999, -32767, -32768, -99999, 9999, 32767, 65535)
# Metres for each step of red, green and blue, and the height of black.
_ENCODINGS = {"terrarium": ((256, 1, 1 / 256), -32768), "mapbox": ((6553.6, 25.6, 0.1), -10000)}


class Heightmap:
    """Heights at the centres of square cells, bilinear between them, from (0, 0).

    `heights` is an array in metres, whose row 0 lies along y = 0; or an image or its path, which
    lies as it is seen. An elevation TIFF holds metres. A grey picture has black at `low` metres
    and white at `high`, and a tile in colour has the `encoding` "terrarium" or "mapbox". `cell` is
    1 m, unless a GeoTIFF gives its own.

    Nobody walks on a cell that is true in `blocked` (an array in the order of `heights`, or an
    image that is white there), or whose rise over run is more than `max_slope`. Nor on one with no
    data: NaN, transparent, the value `nodata`, or a usual mark such as -9999.
    """

    def __init__(
        self,
        heights: Any,
        cell: float | None = None,
        *,
        low: float | None = None,
        high: float | None = None,
        encoding: str | None = None,
        nodata: float | None = None,
        blocked: Any = None,
        max_slope: float | None = None,
    ) -> None:
        cell = None if cell is None else positive(cell, "A heightmap's cell")
        if nodata is not None and nodata == nodata:  # NaN is no data already.
            nodata = number(nodata, "nodata")
        sides = None
        if is_image(heights):
            raster = read_raster(heights, MOST_BYTES, MOST_CELLS)
            grid, sides = _heights(raster, low, high, encoding, nodata)[::-1], raster.cell()
        elif low is not None or high is not None or encoding is not None:
            raise ModelError(
                "low, high and encoding are for an image. An array's heights are metres already."
            )
        else:
            grid = _array(heights, "heights")
            grid = np.where(_gaps(grid, nodata), np.nan, grid)
        self.cell: float = cell or (sides[1] if sides else 1.0)
        closed = np.isnan(grid)
        if closed.all():
            raise ModelError(
                "A heightmap needs a height, but every cell is NaN, transparent or no data."
            )
        if closed.any():
            from scipy.ndimage import distance_transform_edt

            nearest = distance_transform_edt(closed, return_distances=False, return_indices=True)
            grid = grid[tuple(nearest)]
        if blocked is not None:
            closed |= _mask(blocked, grid.shape, flip=is_image(heights))
        if sides and not math.isclose(*sides, rel_tol=0.001):
            grid, closed = _squared(grid, closed, sides[0] / sides[1])
        # A border of copies makes the outer half of each edge cell level, with no special case.
        self._evsim_grid = np.pad(grid, 1, mode="edge")
        if max_slope is not None:
            rise_x, rise_y = self.__rises()
            slope = np.hypot(
                np.maximum(rise_x[:, :-1], rise_x[:, 1:]), np.maximum(rise_y[:-1], rise_y[1:])
            )
            closed |= slope > positive(max_slope, "max_slope") * (1 + 1e-9)
        self._evsim_closed = closed
        self._evsim_measure()

    def _evsim_measure(self) -> None:
        self._evsim_steepest = math.hypot(*(rise.max() for rise in self.__rises()))
        self.width: float = self._evsim_closed.shape[1] * self.cell
        self.height: float = self._evsim_closed.shape[0] * self.cell

    def __rises(self) -> tuple[Floats, Floats]:
        """The slopes between neighbouring cells, along x and along y."""
        along_x = np.diff(self._evsim_grid, axis=1)[1:-1]
        along_y = np.diff(self._evsim_grid, axis=0)[:, 1:-1]
        return np.abs(along_x) / self.cell, np.abs(along_y) / self.cell

    def __repr__(self) -> str:
        return f"<Heightmap of {self.width:g} × {self.height:g} m in cells of {self.cell:g} m>"

    def _evsim_at(self, xy: Floats) -> Floats:
        grid = self._evsim_grid
        u = np.minimum(np.maximum(xy[:, 0] / self.cell + 0.5, 0), grid.shape[1] - 1.5)
        v = np.minimum(np.maximum(xy[:, 1] / self.cell + 0.5, 0), grid.shape[0] - 1.5)
        i, j = u.astype(np.intp), v.astype(np.intp)
        u, v = u - i, v - j
        near, far = grid[j, i], grid[j + 1, i]
        near = near + u * (grid[j, i + 1] - near)
        far = far + u * (grid[j + 1, i + 1] - far)
        return near + v * (far - near)  # type: ignore[no-any-return]

    def _evsim_blocked(self) -> Any:
        """Polygons that cover every closed cell, and reach less than a cell past them."""
        steps = np.diff(np.pad(self._evsim_closed, ((0, 0), (1, 1))).astype(np.int8), axis=1)
        (row, first), (_, last) = np.nonzero(steps == 1), np.nonzero(steps == -1)
        cells = shapely.union_all(shapely.box(first, row, last, row + 1))
        smooth = [
            shapely.Polygon(_smooth(part.exterior), [_smooth(ring) for ring in part.interiors])
            for part in polygons_of(cells)
        ]
        if not smooth:
            return shapely.Polygon()
        whole = shapely.union_all(shapely.make_valid(smooth, method="structure"))
        return shapely.transform(whole, lambda xy: xy * self.cell)

    def _evsim_picture(self) -> dict[str, Any]:
        rows, columns = self._evsim_closed.shape
        cell = self.cell * max(1.0, max(rows, columns) / 199)
        # The samples run from edge to edge, and a little past the far ones.
        xs, ys = (
            np.arange(math.ceil(side / cell - 1e-9) + 1) for side in (self.width, self.height)
        )
        xy: Any = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2) * cell
        heights = self._evsim_at(xy).reshape(len(ys), len(xs))
        return {"cell": cell, "origin": [0.0, 0.0], "heights": heights.round(2).tolist()}


def _smooth(ring: Any) -> Floats:
    """Douglas and Peucker's simplification, but cutting only across the right of the ring."""
    points: Floats = shapely.get_coordinates(ring)
    start = np.lexsort(points[:-1].T)[0]  # A true corner, which the result may as well keep.
    points = np.concatenate([points[start:-1], points[: start + 1]])
    far = int(norm(points - points[0]).argmax())
    kept, spans = {0, far, len(points) - 1}, [(0, far), (far, len(points) - 1)]
    while spans:
        first, last = spans.pop()
        chord = points[last] - points[first]
        depth = cross(planar(chord), planar(points[first:last] - points[first])) / norm(chord)
        if depth.min() < -1e-9 or depth.max() > 0.99:
            split = first + int(depth.argmin() if depth.min() < -1e-9 else depth.argmax())
            kept.add(split)
            spans += [(first, split), (split, last)]
    return points[sorted(kept)] if len(kept) > 3 else points


def _gaps(values: Floats, nodata: float | None) -> Flags:
    """Where there is no data. A usual mark counts only if it is far from every true height."""
    gaps: Flags = np.isnan(values) | (np.abs(values) > 1e6)
    if nodata is not None:
        gaps |= np.isclose(values, nodata, rtol=1e-7, atol=0)
    marked = np.isin(values, _NO_DATA)
    true = values[~gaps & ~marked]
    far = (values < true.min(initial=np.inf) - 100) | (values > true.max(initial=-np.inf) + 100)
    gaps |= marked & far
    return gaps


def _heights(raster: Raster, low: Any, high: Any, encoding: Any, nodata: float | None) -> Floats:
    name, values = raster.name, raster.values
    nodata = raster.no_data if nodata is None else nodata
    scaled = low is not None or high is not None
    if encoding is not None:
        weights, black = _ENCODINGS[one_of(encoding, _ENCODINGS, "encoding")]
        if scaled or raster.colours is None:
            raise ModelError("encoding is for an image in colour, and takes no low or high.")
        values = heights = raster.colours @ np.array(weights) + black
        if (farthest := np.abs(np.median(heights))) > _TALLEST + 900:
            raise ModelError(
                f"Read as {encoding}, the image {name} lies {farthest:,.0f} m from sea level. "
                "Is it in the other encoding?"
            )
    elif raster.colours is not None:
        raise ModelError(
            f"The image {name} is in colour. If it is a tile that packs heights into colours, pass "
            'encoding="terrarium" or "mapbox". If brightness is height, make it grey first: '
            'PIL.Image.open(path).convert("L").'
        )
    elif scaled or raster.white == 255 or (raster.white and not _holds_metres(raster, nodata)):
        heights = _scaled(raster, low, high, nodata)
        return np.where(raster.clear | (values == nodata), np.nan, heights)
    else:
        heights = raster.metres()
    return np.where(raster.clear | _gaps(values, nodata), np.nan, heights)


def _holds_metres(raster: Raster, nodata: float | None) -> bool:
    """Whether 16 bits with no `high` are an elevation TIFF, and not a picture."""
    true = raster.values[~_gaps(raster.values, nodata)]
    stated = raster.cell() is not None and raster.metres().max() < raster.values.max()
    return bool(raster.tags) and (stated or true.max(initial=0) <= _TALLEST)


def _scaled(raster: Raster, low: Any, high: Any, nodata: float | None) -> Floats:
    name, white = raster.name, raster.white
    if white is None:
        raise ModelError(f"The image {name} holds metres, not shades. Leave out low and high.")
    if high is None:
        raise ModelError(
            f"The image {name} needs high=, white's height in metres. If its values are metres "
            f"already, that is high={white}."
        )
    black = number(0 if low is None else low, "low")
    rise = number(high, "high") - black
    shades = raster.values[~raster.clear & (raster.values != nodata) & (raster.values < 65535)]
    stated = any(math.isclose(rise, white * unit) for unit in (0.1, 0.01))
    if (
        white > 255
        and shades.size
        and 1 < np.ptp(shades) <= _TALLEST
        and abs(rise) <= _TALLEST
        and not stated
    ):
        cure = "leave out low and high" if raster.tags else f"pass only high={white}"
        raise ModelError(
            f"The image {name} has values from {shades.min():g} to {shades.max():g}, where white "
            f"is {white}, so low and high would flatten it. If they are metres, {cure}. If they "
            "are shades, scale them yourself and pass the array."
        )
    heights: Floats = black + raster.values / white * rise
    if math.isclose(rise, white):
        heights[_gaps(raster.values, None)] = np.nan
    return heights


def _squared(grid: Floats, closed: Flags, aspect: float) -> tuple[Floats, Flags]:
    """From cells that are `aspect` times as wide as high, such as those of a grid in degrees."""
    rows, columns = grid.shape
    count = max(round(columns * aspect), 1)
    _check_shape((rows, count), "image")
    old, new = np.arange(columns), (np.arange(count) + 0.5) / aspect - 0.5
    heights, shut = (
        np.array([np.interp(new, old, row) for row in each]) for each in (grid, closed)
    )
    return heights, shut > 0


def _shape_of(values: Any) -> tuple[int, ...]:
    """Without a copy. Nested lists are judged by their first items, up to one level too many."""
    shape: list[int] = []
    while isinstance(values, Sequence) and not isinstance(values, str) and len(shape) < 3:
        shape.append(len(values))
        values = values[0] if values else None
    return *shape, *getattr(values, "shape", ())


def _array(values: Any, what: str) -> Floats:
    if len(shape := _shape_of(values)) > 2 or math.prod(shape) > MOST_CELLS:
        _check_shape(shape, what)
    try:
        grid: Floats = np.ma.filled(np.ma.array(values, dtype=float), np.nan)
    except (TypeError, ValueError, OverflowError) as error:
        cause = shortened(str(error), 200)
        raise ModelError(f"A heightmap's {what} must be equal rows of numbers: {cause}") from None
    _check_shape(grid.shape, what)
    if np.isinf(grid).any():
        row, column = np.argwhere(np.isinf(grid))[0]
        raise ModelError(f"A heightmap's {what}[{row}, {column}] is infinite. NaN marks a gap.")
    return grid


def _check_shape(shape: tuple[int, ...], what: str) -> None:
    if len(shape) != 2 or not 0 < math.prod(shape) <= MOST_CELLS:
        raise ModelError(
            f"A heightmap's {what} must have rows and columns, and from 1 to {MOST_CELLS:,} "
            f"cells, but the shape is {shape}."
        )


def _mask(blocked: Any, shape: tuple[int, ...], flip: bool) -> Flags:
    if is_image(blocked):
        raster = read_raster(blocked, MOST_BYTES, MOST_CELLS)
        # GIS tools write a mask as 0 and 1.
        white = raster.white if raster.white and raster.values.max() > 1 else 1
        mask: Flags = ((raster.values > white / 2) & ~raster.clear)[::-1]
    else:
        mask = (_array(blocked, "blocked") != 0)[:: -1 if flip else 1]
    if mask.shape != shape:
        raise ModelError(f"blocked has the shape {mask.shape}, but the heights have {shape}.")
    return mask
