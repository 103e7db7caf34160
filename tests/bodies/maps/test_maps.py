"""Map files as GIS tools export them, and broken ones."""

import json
import math

import pyproj
import pytest
from shapely import LineString, box

from evsim import ModelError
from evsim.bodies.maps.reading import read_map

RING = [[0, 0], [40, 0], [40, 2], [0, 2], [0, 0]]
HALL = {"type": "Polygon", "coordinates": [RING]}
WKT = "POLYGON ((0 0, 40 0, 40 2, 0 2, 0 0))"


def collection(*geometries, crs=None):
    rows = [{"type": "Feature", "properties": {"NAME": "hall"}, "geometry": g} for g in geometries]
    named = crs and {"type": "name", "properties": {"name": crs}}
    return {"type": "FeatureCollection", "crs": named, "features": rows}


def line(*points):
    return {"type": "LineString", "coordinates": points}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(HALL),
        json.dumps(collection(None, HALL), indent=1),
        json.dumps(collection(HALL)).upper().replace("NULL", "null"),
        json.dumps(collection(HALL, crs="urn:ogc:def:crs:OGC:1.3:CRS84")),
        json.dumps({"type": "GeometryCollection", "geometries": [HALL]}),
        json.dumps({"type": "MultiPolygon", "coordinates": [[RING[::-1]], []]}),
        json.dumps({"type": "Polygon", "coordinates": [[[*p, 7, 1] for p in RING]]}),
        WKT,
        f"# The hall\n\n{WKT.lower()};\nPOINT EMPTY\n",
        "SRID=0;MULTIPOLYGON\n(\n\t((0 0, 40 0,\n 40 2, 0 2, 0 0))\n)",
        "POLYGON ZM ((0 0 7 1, 0 2 7 1, 40 2 7 1, 40 0 7 1, 0 0 7 1))",
        "POLYGON M ((0 0 1, 0 2 1, 40 2 1, 40 0 1, 0 0 1))",
    ],
)
def test_every_spelling_gives_the_same_hall(text, tmp_path):
    path = tmp_path / "HALL.TXT"
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    for source in (text, path, str(path)):
        (hall,) = read_map(source, units="metres").features
        assert hall.geometry.equals(box(0, 0, 40, 2))
        assert {point[2:] for point in hall.geometry.exterior.coords} == {(7,) * (" 7" in text)}


def test_parts_share_their_features_label_and_properties():
    both = {"type": "MultiLineString", "coordinates": [RING[:2], RING[2:4]]}
    features = read_map(collection(None, both), "metres").features
    assert [(f.label, f.properties) for f in features] == [
        ("the map, feature 2 ('hall')", {"name": "hall"})
    ] * 2


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        ({"type": "Polygon", "coordinates": [RING[:-1]]}, "not closed"),
        ({**HALL, "coordinates": [[[0, 0], [4, 4], [4, 0], [0, 4], [0, 0]]]}, r"at \(2 2\)"),
        ({**HALL, "coordinates": RING}, "needs a list"),
        ({**HALL, "type": "Polygone"}, "Did you mean 'Polygon'"),
        (line([0, 0], [math.nan, 1]), "must be finite"),
        (line([0, 0], ["1", 1]), "must be a number, not '1'"),
        (line([0, 0]), "needs 2 positions"),
        (line([0, 0], [1, 1, 1]), "two numbers in every position"),
    ],
)
def test_a_broken_feature_is_named(broken, cause, tmp_path):
    (path := tmp_path / "plan.geojson").write_text(json.dumps(collection(HALL, broken)))
    with pytest.raises(ModelError, match=rf"plan.geojson, feature 2 \('hall'\).*{cause}"):
        read_map(path, "metres")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (json.dumps(collection(HALL, HALL))[:-9], "near feature 2, is not valid JSON.*line 1"),
        (f"{WKT}\n\nPOLYGON ((0 0, 1 0, 1 1))", r"feature 2 \(line 3\).*closed"),
        (f"{WKT}\nLINESTRNG (0 0, 1 0)", "feature 2.*Did you mean 'LINESTRING'"),
        (f"{WKT}\nPOINT (nan 1)", "feature 2.*not a finite number"),
        (f"{WKT} {WKT}", "feature 1"),
        ("missing.geojson", "Cannot read the map 'missing.geojson'"),
        (collection(None), "no geometry"),
        (collection(HALL, crs="EPSG:1"), "EPSG:1, which is not a known system"),
        (HALL, 'km across.*pass units="metres"'),
        ("LINESTRING (2.35 48.85, 2.36 48.86)", 'pass units="degrees"'),
        (line([35.6, 139.7], [35.61, 139.71]), "in that order"),
        (collection(line([0, 0], [500, 9]), crs="EPSG:4326"), "feature 1.*outside longitude"),
        (box(-5, 3, 9, 9), r"Pass origin=\(-5.0, 3.0\)"),
        (box(5e5, 5e6, 5e5 + 9, 5e6 + 9), r"Pass origin=\(500000.0, 5000000.0\)"),
    ],
)
def test_a_map_that_cannot_be_right_is_refused(source, message):
    with pytest.raises(ModelError, match=message):
        read_map(source)


def test_degrees_are_not_metres_even_when_said_to_be():
    with pytest.raises(ModelError, match='pass units="degrees"'):
        read_map(line([2.35, 48.85], [2.36, 48.86]), "metres")


@pytest.mark.parametrize(
    ("crs", "start", "error"),
    [
        (None, (151.2, -33.9), 1e-6),
        (None, (179.999, 65), 1e-6),
        ("EPSG:4326", (-70, 45), 1e-6),
        ("urn:ogc:def:crs:EPSG::3857", (10, 60), 1e-6),  # Its metre is half a metre there.
        ("EPSG:2263", (-74, 40.7), 1e-4),  # In feet.
        ("EPSG:32633", (15, 50), 5e-4),
    ],
)
def test_five_kilometres_on_the_earth_are_5000_metres(crs, start, error):
    end = pyproj.Geod(ellps="WGS84").fwd(*start, 110, 5000)[:2]
    convert = pyproj.Transformer.from_crs("EPSG:4326", crs or "EPSG:4326", always_xy=True).transform
    data = read_map(collection(line(convert(*start), convert(*end)), crs=crs))
    street = data.features[0].geometry
    assert street.length == pytest.approx(5000, rel=error)
    assert street.bounds[:2] == (0, 0) and street.coords[0][1] > 1600
    assert data.projection.to_map(*street.coords[1]) == pytest.approx(convert(*end), abs=1e-5)


def test_two_maps_share_an_origin():
    town = read_map(line([15, 50], [15.01, 50.01]))
    corner = town.features[0].geometry.coords[1]
    x, y = pyproj.Transformer.from_crs(4326, 32633, always_xy=True).transform(15.01, 50.01)
    for other in (
        read_map(line([15.01, 50.01], [15.02, 50.02]), origin=town.projection.origin),
        read_map(f"SRID=32633;LINESTRING ({x} {y}, {x + 9} {y})", origin=town.projection),
    ):
        assert other.features[0].geometry.coords[0] == pytest.approx(corner, abs=1e-4)
    with pytest.raises(ModelError, match=r"Pass origin=\(14.99"):
        read_map(line([14.99, 50], [15, 50.01]), origin=town.projection)


def test_plain_metres_move_only_by_an_origin():
    street = LineString([(3, 4), (9, 9)])
    assert read_map(street).features[0].geometry == street
    assert read_map([street], origin=(-1, 4)).features[0].geometry.coords[0] == (4, 0)
