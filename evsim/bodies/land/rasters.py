"""The pixels of an image at their full depth, and what a GeoTIFF says of them."""

import io
import math
import os
import re
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from evsim.bodies.arrays import Flags, Floats
from evsim.files.limits import read_bytes
from evsim.model.errors import ModelError, shortened

_BITS, _COMPRESSION, _SAMPLE_FORMAT = 258, 259, 339
_SCALE, _TIE, _MATRIX, _KEYS, _METADATA, _NO_DATA = 33550, 33922, 34264, 34735, 42112, 42113
_MODEL, _GEOGRAPHIC, _SYSTEM, _UNIT, _HEIGHT_UNIT = 1024, 2, 3072, 3076, 4099
_FEET = {9002: 0.3048, 9003: 1200 / 3937}
_CONVERT = "gdal_translate -b 1 -ot Float32 FILE heights.tif"
# Pillow keeps the high byte of 16-bit colour. Decoded as if in these modes, the low one is kept.
_LOW_BYTES = {"RGB;16B": ("RGB;16L", [0, 1, 2]), "RGBA;16B": ("RGBA;16L", [0, 1, 2])}
_LOW_BYTES["LA;16B"] = "RGBA", [1, 1, 1]


@dataclass(frozen=True)
class Raster:
    """Rows run from the top."""

    name: str
    values: Floats  # Grey, or the brightness of a colour.
    white: int | None  # None if the values are not shades.
    clear: Flags
    colours: Any  # Red, green and blue, unless the image is grey.
    tags: Mapping[int, Any]  # Those of a TIFF.

    @property
    def no_data(self) -> float | None:
        return self._number(str(self.tags[_NO_DATA])) if _NO_DATA in self.tags else None

    def metres(self) -> Floats:
        stated = re.findall(r'role="(scale|offset|unittype)">([^<]+)', self.tags.get(_METADATA, ""))
        found = {"scale": "1", "offset": "0", "unittype": "m", **dict(stated)}
        unit = 0.3048 if re.search("ft|foot|feet", found["unittype"].lower()) else 1.0
        heights = self.values * self._number(found["scale"]) + self._number(found["offset"])
        return heights * _FEET.get(self._key(_HEIGHT_UNIT), unit)

    def cell(self) -> tuple[float, float] | None:
        """A pixel's width and height in metres, if the file gives them."""
        if _MATRIX in self.tags or min(self.tags.get(_SCALE, (1, 1))[:2]) <= 0:
            raise ModelError(
                f"The image {self.name} does not have north at the top. "
                "Run: gdalwarp FILE heights.tif"
            )
        if _SCALE not in self.tags:
            return None
        unit = _FEET.get(self._key(_UNIT), 1.0)
        width, height = self.tags[_SCALE][:2]
        code = 4326 if self._key(_MODEL) == _GEOGRAPHIC else self._key(_SYSTEM)
        if not 0 < code < 32767 or _TIE not in self.tags:
            return width * unit, height * unit
        import pyproj

        column, row, _, x, y = self.tags[_TIE][:5]
        x += (self.values.shape[1] / 2 - column) * width
        y -= (self.values.shape[0] / 2 - row) * height
        try:
            system = pyproj.CRS(code)
        except pyproj.exceptions.CRSError:
            return width * unit, height * unit
        to_degrees = pyproj.Transformer.from_crs(system, 4326, always_xy=True).transform
        ends = to_degrees([x + width, x], [y, y + height])
        true = pyproj.Geod(ellps="WGS84").inv(*to_degrees([x, x], [y, y]), *ends)[2]
        if not np.isfinite(true).all():
            raise ModelError(f"The image {self.name} is nowhere on earth in {system.name}.")
        unit = system.axis_info[0].unit_conversion_factor
        if system.is_projected and math.isclose(true[0], width * unit, rel_tol=0.002):
            return width * unit, height * unit
        return true[0], true[1]

    def _key(self, key: int) -> int:
        keys = self.tags.get(_KEYS, ())
        return int(dict(zip(keys[4::4], keys[7::4], strict=False)).get(key, 0))

    def _number(self, text: str) -> float:
        try:
            return float(text.strip("\0 "))
        except ValueError:
            cause = shortened(text)
            raise ModelError(
                f"The image {self.name} has {cause!r} where a number belongs."
            ) from None


def is_image(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) or hasattr(source, "getbands")


def read_raster(source: Any, most_bytes: int, most_cells: int) -> Raster:
    """From a path, or from an image of Pillow's."""
    from PIL import Image, TiffImagePlugin, UnidentifiedImageError

    # Pillow can decode 64-bit floats, to 32 bits, but its table of TIFF layouts leaves them out.
    for order, raw in ((b"II", "F;64F"), (b"MM", "F;64BF")):
        TiffImagePlugin.OPEN_INFO.setdefault((order, 1, (3,), 1, (64,), ()), ("F", raw))
    is_path = isinstance(source, str | os.PathLike)
    name = repr(os.fspath(source)) if is_path else "given"
    too_many = f"it has more than a heightmap's {most_cells:,} cells"
    try:
        if not is_path and _raw_mode(source) in _LOW_BYTES and source.filename:
            source, is_path = source.filename, True
        content = read_bytes(Path(source), most_bytes, "a heightmap's image") if is_path else None

        def opened() -> Any:
            # Our limit is lower than the one that Pillow warns of.
            with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
                return source if content is None else Image.open(io.BytesIO(content.getvalue()))

        if 0 < math.prod(opened().size) <= most_cells:
            return _decoded(name, opened)
        cause = too_many if all(opened().size) else "it is empty"
    except ModelError:
        raise
    except Image.DecompressionBombError:
        cause = too_many
    except UnidentifiedImageError:
        cause = (
            "it is not in a known format, such as PNG or TIFF of one band. To convert "
            f"elevation data, such as .asc or .hgt, run: {_CONVERT}"
        )
    except (OSError, SyntaxError, ValueError) as error:  # Pillow raises each for a damaged file.
        cause = getattr(error, "strerror", None) or shortened(str(error))
    raise ModelError(f"Cannot read the image {name}: {cause}")


def _raw_mode(image: Any) -> str | None:
    tiles = getattr(image, "tile", None)
    return tiles[0][3] if tiles and image.format == "PNG" else None


def _decoded(name: str, opened: Callable[[], Any]) -> Raster:
    from PIL import ImageOps

    first = opened()
    tags, raw = dict(getattr(first, "tag_v2", {})), _raw_mode(first)
    packed = tags.get(_COMPRESSION, 1) != 1
    if packed and first.tag_v2.prefix == b"MM" and first.mode in ("I", "F"):
        # Pillow would swap the bytes twice.
        raise ModelError(f"The image {name} is a compressed big-endian TIFF. Run: {_CONVERT}")
    image, key = ImageOps.exif_transpose(first), first.info.get("transparency", -1)
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image, dtype=float)
        signed = tags.get(_SAMPLE_FORMAT, (1,))[0] != 1
        shades = image.mode != "F" and not signed and 0 <= values.min() <= values.max() <= 65535
        clear = values == key if "transparency" in first.info else np.zeros(values.shape, bool)
        return Raster(name, values, 65535 if shades else None, clear, None, tags)
    if max(tags.get(_BITS, (8,))) > 8:
        raise ModelError(f"The image {name} has several bands of 16 bits. Run: {_CONVERT}")
    pixels = image.convert("RGBA")
    colours, clear = np.asarray(pixels)[..., :3], np.asarray(pixels)[..., 3] < 128
    values, white = np.asarray(pixels.convert("L"), dtype=float), 255
    is_grey = np.ptp(colours, axis=2)[~clear].max(initial=0) <= 8  # JPEG tints a little.
    if raw in _LOW_BYTES and (again := opened()) is not first:
        (mode, bands), tile = _LOW_BYTES[raw], again.tile[0]
        again.tile = [type(tile)(*tile[:3], mode)]
        deep = (
            colours.astype(np.uint16) * 256 + np.asarray(ImageOps.exif_transpose(again))[..., bands]
        )
        values, white = deep @ np.array([299.0, 587.0, 114.0]) / 1000, 65535
        if raw == "RGB;16B":
            clear = (deep == key).all(axis=2)
    return Raster(name, values, white, clear, None if is_grey else colours, tags)
