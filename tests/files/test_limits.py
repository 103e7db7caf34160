"""Every reader of users' input refuses what is too large or too deep, and quotes little of it."""

import json
import os
import threading
import tracemalloc
from contextlib import suppress
from itertools import repeat
from typing import Any

import numpy as np
import pytest
import shapely
from PIL import Image

from evsim import EvsimError, Simulation, audit
from evsim.auditing import reading
from evsim.bodies import Ground, Heightmap, Roads
from evsim.bodies.land import heightmap
from evsim.bodies.maps import document, features
from evsim.files import sheets
from evsim.ioda import text as ioda_text
from evsim.ioda.blocks import read_blocks
from evsim.ioda.entries import read_entries
from evsim.loading.parameters import Parameter
from evsim.scenarios import atm
from evsim.study.sweep.axes import values_of

HEADER = "interaction,occupancy,source,targets,start,end\n"
ROW = "Eat,exclusive,1,2,0,1\n"
ROOM = shapely.box(0, 0, 400, 9)
# Each reader, the module that holds its limit of size, and that limit.
READERS = {
    "map": (Ground, features, "250 MB"),
    "image": (lambda path: Heightmap(path, high=1), heightmap, "250 MB"),
    "log": (audit, sheets, "4,000 MB"),
    "interactions": (read_blocks, ioda_text, "2 MB"),
    "matrix": (lambda path: read_entries(path, {}), ioda_text, "2 MB"),
}
posix = pytest.mark.skipif(os.name != "posix", reason="It needs named pipes and sparse files.")


@pytest.fixture
def save(tmp_path):
    def write(text):
        (tmp_path / "input.txt").write_bytes(text.encode())
        return tmp_path / "input.txt"

    return write


@pytest.fixture
def pipe(tmp_path):
    """A pipe that gives each of the texts in turn."""

    def feed(texts):
        with suppress(BrokenPipeError), path.open("w") as file:
            file.writelines(texts)

    def start(texts):
        os.mkfifo(path)
        threading.Thread(target=feed, args=[texts], daemon=True).start()
        return path

    path = tmp_path / "pipe"
    return start


def refused_in_little_memory(message, read, *arguments, **options):
    tracemalloc.start()
    try:
        with pytest.raises(EvsimError, match=message):
            read(*arguments, **options)
        assert tracemalloc.get_traced_memory()[1] < 10e6
    finally:
        tracemalloc.stop()


def endless_log():
    yield HEADER
    yield from repeat(ROW)


def feature(geometry, **properties):
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def nested(depth, wrap, inside):
    for _ in range(depth):
        inside = wrap(inside)
    return inside


@posix
@pytest.mark.parametrize("reader", READERS)
def test_a_large_file_is_refused_unread(reader, save):
    read, _, limit = READERS[reader]
    os.truncate(path := save(""), 5 * 10**9)
    refused_in_little_memory(f"input.txt is larger than {limit}", read, path)


@posix
@pytest.mark.parametrize("reader", READERS)
def test_an_endless_pipe_is_refused(reader, pipe, monkeypatch):
    read, module, _ = READERS[reader]
    monkeypatch.setattr(module, "MOST_BYTES", 100_000)
    with pytest.raises(EvsimError, match="pipe is larger than 0.1 MB"):
        read(pipe(endless_log()))


@posix
def test_a_log_can_come_through_a_pipe(pipe):
    assert audit(pipe([HEADER, ROW, ROW])).violations == 1


@posix
def test_a_map_can_come_through_a_pipe(pipe):
    assert Ground(pipe([ROOM.wkt])).width == 400


@posix
def test_an_endless_line_of_a_log_is_refused(pipe):
    path = pipe(repeat("x" * 1000))
    refused_in_little_memory("pipe, line 1: a line has at most 1,000,000 characters", audit, path)


def test_a_log_has_limits_of_lines_and_cells(save, monkeypatch):
    monkeypatch.setattr(sheets, "MOST_LINES", 3)
    monkeypatch.setattr(sheets, "LONGEST_LINE", len(HEADER) - 1)
    assert audit(save((HEADER + 2 * ROW).replace("\n", "\r\n"))).records == 2
    with pytest.raises(EvsimError, match="line 4: a log has at most 3 lines"):
        audit(save(HEADER + 3 * ROW))
    with pytest.raises(EvsimError, match="line 1: a line has at most"):
        audit(save(" " + HEADER + ROW))
    monkeypatch.undo()
    with pytest.raises(EvsimError, match="line 2: a cell is longer than the limit of 131,072"):
        audit(save(HEADER + ROW.replace("2", "2 " * 70_000)))


def test_endless_records_are_refused(monkeypatch):
    monkeypatch.setattr(reading, "MOST_LINES", 1000)
    record = Simulation(atm.model(), trace=True).run(until=10).trace[0]
    with pytest.raises(EvsimError, match="more than 1,000 records"):
        audit(repeat(record))


@pytest.mark.parametrize("reader", ["interactions", "matrix"])
def test_a_long_line_of_an_ioda_file_is_refused(reader, save):
    with pytest.raises(EvsimError, match="input.txt, line 2: A line has at most 10,000"):
        READERS[reader][0](save(";" * 10_000 + "\n" + ";" * 10_001))


def test_collections_nest_up_to_the_limit(save):
    def wkt(depth):
        return "GEOMETRYCOLLECTION(" * depth + ROOM.wkt + ")" * depth

    assert Ground(wkt(98)).width == 400
    for depth in (99, 100_000):
        with pytest.raises(EvsimError, match=r"input.txt, feature 1.*too deeply.*100 levels"):
            Ground(save(wkt(depth)))


def test_deep_maps_of_every_kind_are_refused():
    def collect(member):
        return {"type": "GeometryCollection", "geometries": [member]}

    holds_itself = collect(None)
    holds_itself["geometries"].append(holds_itself)
    for source in [
        "[" * 100_000,
        json.dumps(nested(60, collect, ROOM.__geo_interface__)),
        nested(5000, collect, ROOM),
        holds_itself,
        nested(200, lambda part: shapely.GeometryCollection([part]), ROOM),
        ["GEOMETRYCOLLECTION(" * 100_000],
        feature(ROOM, name=nested(5000, lambda item: [item], "hall")),
        {**feature(ROOM), "crs": '{"a":' * 5000},
    ]:
        with pytest.raises(EvsimError, match="too deeply. The limit is 100 levels"):
            Ground(source)


def test_too_many_positions_are_refused_before_any_is_made():
    line = shapely.linestrings(np.zeros((10_000, 2)))
    for source in [
        {"type": "MultiLineString", "coordinates": [[[0, 0]] * 10_000] * 10_000},
        {"type": "LineString", "coordinates": np.broadcast_to(0.0, (10**9, 2))},
        [line] * 1001,
        "LINESTRING (" + "," * 10_000_001,
    ]:
        refused_in_little_memory("more than 30,000,000 values", Ground, source)


@pytest.mark.parametrize(
    "make",
    [
        lambda n: [ROOM] * n,
        lambda n: f"{ROOM.wkt}\n" * n,
        lambda n: shapely.GeometryCollection([ROOM] * n),
        lambda n: [ROOM, {"type": "MultiPoint", "coordinates": [[1, 1]] * (n - 1)}],
    ],
)
def test_every_part_counts_as_a_feature(make, monkeypatch):
    monkeypatch.setattr(document, "MOST_FEATURES", 5)
    assert Ground(make(5)).width == 400
    with pytest.raises(EvsimError, match="more than 5 points, lines and polygons"):
        Ground(make(6))


@pytest.mark.parametrize(("digits", "message"), [(400, "too large"), (9000, "too many digits")])
def test_a_number_beyond_floats_is_refused(digits, message):
    with pytest.raises(EvsimError, match=message):
        Ground(f'{{"type": "Point", "coordinates": [{"9" * digits}, 0]}}')


def test_a_plan_has_a_limit_of_floors():
    with pytest.raises(EvsimError, match="feature 501.*at most 500 floors"):
        Ground([feature(ROOM, elevation=3 * storey) for storey in range(501)])


def test_a_large_heightmap_is_refused_by_its_shape(tmp_path):
    raster = np.broadcast_to(np.int16(7), (4096, 4097))
    deep = nested(5000, lambda item: [item, item], 0)
    for heights in (raster, list(raster), [[0] * 4097] * 4096, deep, range(10**12)):
        refused_in_little_memory("16,777,216 cells", Heightmap, heights)
        refused_in_little_memory("16,777,216 cells", Heightmap, [[0]], blocked=heights)
    image = Image.new("1", (4097, 4096))
    image.save(tmp_path / "hills.png")
    refused_in_little_memory("16,777,216 cells", Heightmap, image, high=1)
    refused_in_little_memory("hills.png.*16,777,216", Heightmap, tmp_path / "hills.png", high=1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("side", [10_000, 20_000])
def test_an_image_that_pillow_distrusts_gets_our_limit(side, save):
    with pytest.raises(EvsimError, match="input.txt.*16,777,216 cells"):
        Heightmap(save(f"P5 {side} {side} 255\n"), high=1)


@pytest.mark.parametrize("kind", [Any, dict, list])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[" * 101 + "]" * 101, "too deeply"),
        ("-" * 100_000 + "1", "too deeply"),
        ("1," * 500_001, "more than 1,000,000 characters"),
    ],
    ids=["brackets", "signs", "long"],
)
def test_a_value_has_limits(kind, text, message):
    parameter = Parameter("size", (kind,), None)
    for read in (parameter.parse, lambda text: values_of(parameter, text)):
        with pytest.raises(EvsimError, match=f"size.*{message}"):
            read(text)


def test_errors_quote_little(save):
    long = "private" * 1000
    street = shapely.LineString([(0, 0), (400, 0)])
    for read in [
        lambda: Ground(save(long)),
        lambda: Ground(long),
        lambda: Ground({"type": long}),
        lambda: Ground({"type": "Point", "coordinates": [long, 0]}),
        lambda: Ground(feature(ROOM, name=long, kind=long)),
        lambda: Ground(feature(ROOM, elevation=long)),
        lambda: Roads(feature(street, maxspeed=long)),
        lambda: Heightmap([[long]]),
        lambda: audit(save(f"source,{'private,' * 1000}")),
        lambda: audit(save(HEADER + ROW.replace("exclusive", long))),
        lambda: audit(save(HEADER + ROW.replace("0", long))),
        lambda: audit(save(HEADER + ROW.replace("2", f"2;{long}"))),
        lambda: read_blocks(save(f"INTERACTION a\n{long}")),
        lambda: read_entries(save(f"a {long} 1"), {}),
        lambda: Parameter("size", (int,), 0).parse(long),
    ]:
        with pytest.raises(EvsimError, match="(?i)private") as refusal:
            read()
        assert str(refusal.value).lower().count("private") <= 45


def test_a_map_whose_name_holds_a_nul_is_refused_by_name():
    with pytest.raises(EvsimError, match=r"'a\\x00b.wkt' cannot be the name of a file"):
        Ground("a\0b.wkt")
