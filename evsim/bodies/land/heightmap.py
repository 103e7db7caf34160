"""Uneven ground, as a grid of heights."""

import math
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from evsim.bodies.arrays import Flags, Floats
from evsim.bodies.geometry import (
    cross,
    norm,
    planar,
)
from evsim.bodies.land.shapes import polygons_of
from evsim.files.limits import MB, read_bytes
from evsim.model.checks import number, positive
from evsim.model.errors import ModelError, shortened

MOST_CELLS = 4096 * 4096
MOST_BYTES = 250 * MB  # Of an image file. Four channels of 16 bits in every cell take 134 MB.


class Heightmap:
    """Heights at the centres of square cells, bilinear between them, from (0, 0).

    `heights` is an array in metres, whose row 0 lies along y = 0; or an image or its path, which
    lies as it is seen, with black at `low` metres and white at `high`. Nobody walks on a cell that
    is true in `blocked` (an array in the order of `heights`, or an image that is white there), that
    is NaN or transparent, or whose rise over run is more than `max_slope`.
    """

    def __init__(
        self,
        heights: Any,
        cell: float = 1.0,
        *,
        low: float | None = None,
        high: float | None = None,
        blocked: Any = None,
        max_slope: float | None = None,
    ) -> None:
        self.cell = positive(cell, "A heightmap's cell")
        if _is_image(heights):
            if high is None:
                raise ModelError("A heightmap from an image needs high=, white's height in metres.")
            black, white = number(0 if low is None else low, "low"), number(high, "high")
            grid = black + _shades(heights) * (white - black)
        elif low is not None or high is not None:
            raise ModelError("low and high scale an image. An array's heights are metres already.")
        else:
            grid = _array(heights, "heights")
        closed = np.isnan(grid)
        if closed.all():
            raise ModelError("A heightmap needs a height, but every cell is NaN or transparent.")
        if closed.any():
            from scipy.ndimage import distance_transform_edt

            nearest = distance_transform_edt(closed, return_distances=False, return_indices=True)
            grid = grid[tuple(nearest)]
        if blocked is not None:
            closed |= _mask(blocked, grid.shape, flip=_is_image(heights))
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


def _is_image(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) or hasattr(source, "getbands")


def _shades(source: Any) -> Floats:
    """An image from 0 for black to 1 for white, NaN where transparent, with its last row first."""
    if isinstance(source, str | os.PathLike):
        name = repr(os.fspath(source))
        image = _open_image(Path(source), name)
    else:
        name, image = "given", source
        _check_shape(image.size[::-1], "image")
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image, dtype=float)
        if image.mode == "F" or values.min() < 0 or values.max() > 65535:
            raise ModelError(
                f"The image {name} has neither 8 nor 16 bits a pixel. If it holds metres, pass "
                "numpy.asarray(image)[::-1]."
            )
        clear = values == image.info.get("transparency", -1)
        values /= 65535
    else:
        colours = image.convert("RGBA")
        values = np.asarray(colours.convert("L"), dtype=float) / 255
        clear = np.asarray(colours)[..., 3] < 128
    return np.where(clear, np.nan, values)[::-1]


def _open_image(path: Path, name: str) -> Any:
    from PIL import Image, ImageOps, UnidentifiedImageError

    try:
        content = read_bytes(path, MOST_BYTES, "a heightmap's image")
        # Our limit is lower than the one that Pillow warns of.
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            opened = Image.open(content)
        with opened:
            _check_shape(opened.size[::-1], f"image {name}")
            return ImageOps.exif_transpose(opened)
    except Image.DecompressionBombError:
        cause = f"it has far more than a heightmap's {MOST_CELLS:,} cells"
    except UnidentifiedImageError:
        cause = "it is not in a known format, such as PNG or TIFF"
    except (OSError, SyntaxError, ValueError) as error:  # Pillow raises each for a damaged file.
        cause = getattr(error, "strerror", None) or shortened(str(error))
    raise ModelError(f"Cannot read the image {name}: {cause}.")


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
    if _is_image(blocked):
        mask = _shades(blocked) > 0.5
    else:
        mask = (_array(blocked, "blocked") != 0)[:: -1 if flip else 1]
    if mask.shape != shape:
        raise ModelError(f"blocked has the shape {mask.shape}, but the heights have {shape}.")
    return mask
