import struct
import zlib

import numpy as np
import pytest
from PIL import Image
from shapely import LineString

from evsim import ModelError
from evsim.bodies import Ground, Heightmap
from tests.bodies.plans import feature, ground_of


def terrain(*args, **options):
    return Ground(heightmap=Heightmap(*args, **options))


def centres(rows, columns):
    return np.mgrid[:rows, :columns][::-1].reshape(2, -1).T + 0.5


def test_a_bilinear_surface_is_reproduced_and_its_slope_bounded():
    y, x = np.mgrid[:5, :8] * 2 + 1.0
    ground = terrain(3 + x * y / 10, cell=2)
    points = np.random.default_rng(0).uniform(1, (15, 9), (50, 2))
    assert ground.elevation(points) == pytest.approx(3 + points.prod(axis=1) / 10)
    assert (ground.width, ground.height, ground.elevation((0, 0))) == (16, 10, 3.1)
    assert ground._evsim_geometry.steepest == pytest.approx(np.hypot(15, 9) / 10)


@pytest.mark.parametrize(("kind", "white"), [(np.uint8, 255), (np.uint16, 65535)])
@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_an_image_lies_as_it_is_seen(kind, white, suffix, tmp_path):
    path = tmp_path / f"hill.{suffix}"
    Image.fromarray(np.array([[white, 1], [0, 0]], kind)).save(path)
    ground = terrain(path, low=10, high=30, blocked=[[1, 0], [0, 0]])
    assert ground.elevation(centres(2, 2)) == pytest.approx([10, 10, 30, 10 + 20 / white])
    assert not ground.walkable((0.5, 1.5)) and ground.walkable((0.5, 0.5))


def test_gaps_and_cliffs_cannot_be_walked_on():
    row = centres(1, 6)
    cliff = terrain([[0, 0, 0.5, 1, 3, 3]], max_slope=0.5)
    assert cliff.walkable(row).tolist() == [1, 1, 1, 0, 0, 1]
    image = Image.new("RGBA", (6, 1), "white")
    image.putpixel((2, 0), (0, 0, 0, 0))
    for ground in (terrain([[2, 2, np.nan, 2, 2, 2]]), terrain(image, high=2)):
        assert ground.walkable(row).tolist() == [1, 1, 0, 1, 1, 1]
        assert ground.elevation((2.5, 0.5)) == 2 and not ground._evsim_geometry.walls.opaque.any()
        assert ground.path((0.5, 0.5), (5, 0.5)) is None


@pytest.mark.parametrize("share", [0.1, 0.4, 0.7])
def test_a_simplified_outline_never_uncovers_a_blocked_cell(share):
    random = np.random.default_rng(1)
    blocked = random.random((20, 30)) < share
    ground = terrain(np.zeros((20, 30)), blocked=blocked)
    points = random.uniform(0, (30, 20), (5000, 2))
    closed, walkable = blocked[*points.astype(int).T[::-1]], ground.walkable(points)
    assert not walkable[closed].any() and walkable[~closed].mean() > 0.5


def test_a_low_wall_keeps_its_height_above_a_slope():
    fence = feature(LineString([(1, 1), (9, 1)]), height=1)
    ground = ground_of(fence, heightmap=Heightmap([np.arange(10) + 0.5] * 3))
    walls = ground._evsim_geometry.walls
    assert walls.heights[walls.opaque, 1] == pytest.approx(walls.segments[walls.opaque, 2] + 1)


def test_the_picture_of_a_large_map_is_thinned():
    picture = terrain(np.mgrid[:300, :1000][0] + 0.5)._evsim_geometry.picture()["terrain"]
    assert len(picture["heights"][0]) == 200
    assert picture["heights"][10][0] == pytest.approx(10 * picture["cell"], abs=0.01)


@pytest.mark.parametrize(
    ("heights", "options", "message"),
    [
        ([1, 2], {}, "rows and columns"),
        ([[1, 2], [3]], {}, "equal rows"),
        ([[1, np.inf]], {}, r"heights\[0, 1\] is infinite"),
        ([[np.nan]], {}, "every cell"),
        ([[1]], {"cell": 0}, "more than zero"),
        ([[1]], {"high": 3}, "metres already"),
        ([[1]], {"blocked": [[0, 1]]}, r"shape \(1, 2\)"),
        ([[1]], {"blocked": [[1]]}, "nowhere to walk"),
        (Image.new("L", (2, 2)), {}, "needs high="),
        ("missing.png", {"high": 1}, "Cannot read the image 'missing.png'"),
        (Image.new("F", (2, 2)), {"high": 1}, "holds metres"),
    ],
)
def test_bad_heightmaps_are_refused(heights, options, message):
    with pytest.raises(ModelError, match=message):
        terrain(heights, **options)


HILL = 200 + 10 * np.add.outer(np.arange(4), np.arange(6))


def heights_of(ground, rows=4, columns=6, cell=1):
    return ground.elevation(centres(rows, columns) * cell).reshape(rows, columns)[::-1]


@pytest.mark.parametrize(
    ("kind", "gap"), [("uint16", 65535), ("int32", -32768), ("float32", -3.4e38), ("float32", 0)]
)
def test_an_elevation_tiff_holds_metres_and_its_gaps_are_blocked(kind, gap, tmp_path):
    values = HILL.astype(kind)
    values[0, 0] = gap
    tags = {33550: (30.0, 30.0, 0.0)} | ({} if gap else {42113: "0"})
    Image.fromarray(values).save(path := tmp_path / "hill.tif", tiffinfo=tags)
    ground = terrain(path)
    assert (ground.width, ground.walkable((15, 105))) == (180, False)
    assert heights_of(ground, cell=30)[1:] == pytest.approx(HILL[1:])
    with pytest.raises(ModelError, match="(?i)leave out low and high"):
        terrain(path, low=200, high=280)


@pytest.mark.parametrize(("order", "compression"), [("<", 1), ("<", 8), (">", 1)])
def test_a_tiff_of_64_bit_floats(order, compression, tmp_path):
    values = HILL + 0.125
    values[0, 0] = np.finfo(float).min
    data = values.astype(f"{order}f8").tobytes()
    data = zlib.compress(data) if compression == 8 else data
    tags = {256: 6, 257: 4, 258: 64, 259: compression, 262: 1, 273: 8, 279: len(data), 339: 3}
    entries = b"".join(struct.pack(f"{order}HHIH2x", tag, 3, 1, tags[tag]) for tag in tags)
    header = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(data))
    path = tmp_path / "hill.tif"
    path.write_bytes(header + data + struct.pack(f"{order}H", len(tags)) + entries + bytes(4))
    ground = terrain(path)
    assert heights_of(ground)[1:] == pytest.approx(values[1:])
    assert not ground.walkable((0.5, 3.5))


def test_a_tiff_in_degrees_gets_its_true_size(tmp_path):
    keys = (1, 1, 0, 1, 1024, 0, 1, 2)
    tags = {33550: (0.001, 0.001, 0.0), 33922: (0.0, 0.0, 0.0, 10.0, 60.0, 0.0), 34735: keys}
    Image.fromarray(HILL.astype("float32")).save(path := tmp_path / "hill.tif", tiffinfo=tags)
    ground = terrain(path)
    assert (ground.width, ground.height) == pytest.approx((6 * 55.8, 4 * 111.4), rel=0.003)
    assert ground.elevation((ground.width / 2, ground.height / 2)) == pytest.approx(240, abs=0.1)


@pytest.mark.parametrize(
    ("encoding", "packed"), [("terrarium", (HILL + 32768) * 256), ("mapbox", (HILL + 10000) * 10)]
)
def test_heights_packed_into_colours(encoding, packed):
    tile = Image.fromarray(np.dstack([packed >> 16, packed >> 8, packed]).astype("uint8"))
    assert heights_of(terrain(tile, encoding=encoding)) == pytest.approx(HILL)
    with pytest.raises(ModelError, match="in colour.*encoding="):
        terrain(tile, high=300)
    with pytest.raises(ModelError, match="the other encoding"):
        terrain(tile, encoding="mapbox" if encoding == "terrarium" else "terrarium")


@pytest.mark.parametrize(("colour_type", "greys", "alphas"), [(4, 1, 1), (2, 3, 0), (6, 3, 1)])
def test_a_png_keeps_16_bits_with_alpha_or_three_bands(colour_type, greys, alphas, tmp_path):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    shades = np.random.default_rng(0).integers(0, 65536, (4, 6))
    alpha = np.where(HILL == 200, 0, 65535)
    pixels = np.dstack([shades] * greys + [alpha] * alphas).astype(">u2")
    header = b"IHDR" + struct.pack(">IIBBBBB", 6, 4, 16, colour_type, 0, 0, 0)
    rows = b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels))
    path = tmp_path / "hill.png"
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(rows) + chunk(b"IEND"))
    with Image.open(path) as image:
        for ground in (terrain(path, high=1), terrain(image, high=1)):
            assert heights_of(ground)[1:] * 65535 == pytest.approx(shades[1:])
            assert ground.walkable((0.5, 3.5)) == (not alphas)


def test_a_mark_for_no_data_is_a_gap_unless_the_ground_is_that_deep():
    row = centres(1, 3)
    assert terrain([[5, -9999, 5]]).walkable(row).tolist() == [1, 0, 1]
    assert terrain([[5, 0, 5]], nodata=0).walkable(row).tolist() == [1, 0, 1]
    assert terrain([[-990, -999, -995]]).walkable(row).all()


def test_a_mask_may_be_of_0_and_1():
    mask = Image.fromarray(np.array([[0, 1, 0]], "uint8"))
    assert terrain([[0, 0, 0]], blocked=mask).walkable(centres(1, 3)).tolist() == [1, 0, 1]
