"""One small town in every format, and OpenStreetMap's tags as each tool writes them."""

import bz2
import gzip
import json
import pickle
from itertools import pairwise
from math import inf

import numpy as np
import pyproj
import pytest

from evsim import Model, ModelError, Row, Simulation
from evsim.bodies import Drive, Environment, Ground, Roads
from tests.bodies.roads.test_roads import point
from tests.bodies.streets import Car, circle, line, roads_of, simulate

NODES = {1: (0, 0), 2: (3, 0), 3: (6, 0), 4: (3, 2), 5: (3, -2), 6: (6, 2), 7: (0, 2), 8: (4, 0)}
PLACES = {k: (round(4 + x / 1000, 7), round(51 + y / 1000, 7)) for k, (x, y) in NODES.items()}
WAYS = {
    11: ([1, 2, 8, 3], {"highway": "primary", "lanes": "3", "maxspeed": "DE:rural", "name": "Süd"}),
    12: ([2, 4], {"highway": "residential", "oneway": "-1", "maxspeed": "20 mph"}),
    13: ([2, 5], {"highway": "residential", "access": "private"}),
    14: ([3, 6], {"highway": "footway"}),
    15: ([1, 7], {"natural": "coastline"}),
}
SIGNALS = {"highway": "traffic_signals"}


def osm(ways=WAYS, extra=""):
    def tags(given):
        return "".join(f'<tag k="{key}" v="{value}"/>' for key, value in given.items())

    rows = [
        f'<node id="{k}" lon="{x}" lat="{y}">{tags(SIGNALS) * (k == 2)}</node>'
        for k, (x, y) in PLACES.items()
    ]
    for k, (nodes, given) in ways.items():
        refs = "".join(f'<nd ref="{node}"/>' for node in nodes)
        rows.append(f'<way id="{k}">{refs}{tags(given)}</way>')
    body = "\n".join([*rows, extra])
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<osm version="0.6">\n{body}</osm>'


def overpass(geometry):
    nodes = [{"type": "node", "id": k, "lon": x, "lat": y} for k, (x, y) in PLACES.items()]
    ways = [{"type": "way", "id": k, "nodes": n, "tags": tags} for k, (n, tags) in WAYS.items()]
    for way in ways * geometry:
        way["geometry"] = [nodes[k - 1] for k in way["nodes"]]
    return json.dumps({"elements": [{**nodes[1], "tags": SIGNALS}, *ways, *nodes * (not geometry)]})


def geojson(pack):
    lines = [line(*map(PLACES.get, n), osm_id=k, **pack(tags)) for k, (n, tags) in WAYS.items()]
    features = [*lines, point(*PLACES[2], **pack(SIGNALS))]
    return json.dumps({"type": "FeatureCollection", "features": features})


def hstore(tags):
    return {"highway": None, "other_tags": ",".join(f'"{k}"=>"{v}"' for k, v in tags.items())}


def check_town(roads):
    """Each way that a car can go: from where, to where, its lanes and its limit."""
    nodes, found = {place: k for k, place in PLACES.items()}, set()
    for segment in roads.segments:
        both = segment._line, segment._line.reversed()
        for centre, lanes in zip(both, segment.lanes, strict=True):
            ends = np.transpose(roads.to_map(*centre.points[[0, -1], :2].T)).round(6).tolist()
            if lanes:
                found.add((*(nodes[x, y] for x, y in ends), lanes, round(centre.limits[0] * 3.6)))
    assert found == {(1, 2, 2, 100), (2, 1, 1, 100), (2, 3, 2, 100), (3, 2, 1, 100), (4, 2, 1, 32)}
    assert {segment.name for segment in roads.segments} == {"Süd", None}
    assert [(mark.kind, mark.at) for mark in roads.marks] == [
        ("signals", pytest.approx(roads.to_local(*PLACES[2]), abs=1e-3))
    ]


DELETED = '<way id="9" action="delete"><nd ref="4"/><nd ref="6"/><tag k="highway" v="road"/></way>'
FILES = {
    "osm": osm().encode(),
    "windows": ("\r\n" + osm()).encode("utf-8-sig"),
    "utf-16": osm().replace("UTF-8", "UTF-16").encode("utf-16"),
    "josm": osm(extra=DELETED).replace('id="', 'id="-').replace('ref="', 'ref="-').encode(),
    "gzip": gzip.compress(osm().encode()),
    "bzip2": bz2.compress(osm().encode()),
    "overpass": overpass(False).encode(),
    "overpass-geom": overpass(True).encode(),
    "columns": geojson(dict).encode(),
    "hstore": geojson(hstore).encode(),
    "json-text": geojson(lambda tags: {"other_tags": json.dumps(tags)}).encode(),
    "nested": geojson(lambda tags: {"tags": tags}).encode(),
}


@pytest.mark.parametrize("form", FILES)
def test_every_format_gives_the_same_town(form, tmp_path):
    (path := tmp_path / "town").write_bytes(FILES[form])
    check_town(Roads(path))


def test_lines_and_points_may_be_in_two_files(tmp_path):
    *lines, signals = json.loads(geojson(hstore))["features"]
    (tmp_path / "lines.json").write_text(json.dumps(lines))
    (tmp_path / "points.json").write_text(json.dumps(signals))
    check_town(Roads([tmp_path / "lines.json", str(tmp_path / "points.json")]))


def test_pbf(tmp_path):
    osmium = pytest.importorskip("osmium")
    with osmium.SimpleWriter(str(path := tmp_path / "town.osm.pbf")) as writer:
        for item in osmium.FileProcessor(osmium.io.FileBuffer(FILES["osm"], "osm")):
            writer.add(item)
    check_town(Roads(path))
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ModelError, match="town.osm.pbf is damaged"):
        Roads(path)


@pytest.mark.slow
@pytest.mark.parametrize("simplify", [False, True])
def test_an_osmnx_graph_and_what_it_saves(simplify, tmp_path):
    osmnx = pytest.importorskip("osmnx")
    (path := tmp_path / "town.osm").write_text(osm({k: WAYS[k] for k in (11, 12, 13)}), "utf-8")
    graph = osmnx.graph_from_xml(path, simplify=simplify)
    osmnx.save_graphml(graph, tmp_path / "town.graphml")
    for source in (graph, tmp_path / "town.graphml", osmnx.graph_to_gdfs(graph)):
        check_town(Roads(source))
    lengths = [
        sum(s.length for s in Roads(g).segments) for g in (graph, osmnx.project_graph(graph))
    ]
    undirected = osmnx.convert.to_undirected(graph).edges(data=True)
    theirs = sum(edge["length"] for *_, edge in undirected if "access" not in edge)
    assert lengths == pytest.approx([theirs] * 2, rel=0.005)


def test_the_summary():
    assert Roads(osm()).summary.splitlines() == [
        "Kept from the map:",
        "  0.64 km of road: 0.22 km one-way, 0.00 km with no stated limit",
        "  marks: signals 1",
        '  traffic keeps right, by default (side="left" changes it)',
        "Left out:",
        "  other lines, such as buildings, railways and coasts: 1 (0.22 km)",
        "  ways for walkers, cycles or horses: 1 (0.22 km)",
        "  roads closed to cars by access=private: 1 (0.22 km)",
    ]


def test_a_way_is_cut_where_the_file_lacks_a_node():
    roads = Roads(osm({1: ([1, 2, 99, 4, 6], {"highway": "road"})}))
    assert [round(segment.length, -1) for segment in roads.segments] == [210, 210]
    assert "cut there: 1" in roads.summary and "2 parts that do not meet" in roads.summary


def second(service=False, **tags):
    """The segment of a line beside a primary road, or None."""
    first = line((0, 0), (100, 0), highway="primary")
    other = line((0, 50), (100, 50), **{"highway": "residential", **tags})
    return [*roads_of(first, other, service=service).segments, None][1]


@pytest.mark.parametrize(
    ("tags", "kept"),
    [
        ({"access": "no"}, False),
        ({"access": "no", "motorcar": "yes"}, True),
        ({"access": "yes", "motor_vehi": "agricultural;forestry"}, False),
        ({"vehicle": "delivery;destination"}, True),
        ({"access": "['yes', 'private']"}, False),
        ({"highway": ["residential", "steps"]}, False),
        ({"highway": "track"}, False),
        ({"highway": "busway"}, False),
        ({"highway": "ladder"}, False),
        ({"highway": None, "fclass": "track_grade2"}, False),
        ({"highway": None, "fclass": "tertiary"}, True),
        ({"area": "yes"}, False),
        ({"railway": "tram"}, True),
        ({"highway": "service"}, False),
        ({"highway": "service", "service": True}, True),
    ],
)
def test_where_cars_may_go(tags, kept):
    assert (second(**tags) is not None) == kept


@pytest.mark.parametrize(
    "listed",
    [
        *(["3", "2"], np.array([2, 3]), "['3', '2']", '["2","3"]', "['3' '2']", "[3, nan, 2]"),
        *("{3,2}", "(2:3,2)", 'c("3", "2")', "3;2"),
    ],
    ids=str,
)
def test_a_list_in_any_form_and_order_gives_its_least(listed):
    segment = second(oneway="yes", lanes=listed, maxspeed=listed)
    assert (segment.lanes, segment._line.limits[0] * 3.6) == ((2, 0), pytest.approx(2))


@pytest.mark.parametrize(
    ("tags", "lanes"),
    [
        ({"lanes": 3, "lanes:both_ways": 1}, (1, 1)),
        ({"lanes": 3, "lanes_forw": 1}, (1, 2)),
        ({"lanes": 3, "lanes:forward": 1, "reversed": True}, (2, 1)),
        ({"lanes": 3, "oneway": "yes", "lanes:backward": 1}, (2, 0)),
        ({"oneway": "no", "oneway:motor_vehicle": "-1"}, (0, 1)),
        ({"motor_vehicle:backward": "no"}, (1, 0)),
        ({"motorcar": "yes", "motor_vehi": "no"}, (1, 1)),
        ({"oneway:bicycle": "yes"}, (1, 1)),
        ({"junction": "roundabout", "oneway": "no"}, (1, 1)),
    ],
)
def test_lanes(tags, lanes):
    assert second(**tags).lanes == lanes


@pytest.mark.parametrize(
    ("tags", "kmh"),
    [
        ({"maxspeed": "DE:rural"}, (100, 100)),
        ({"maxspeed": "FR:rural"}, (80, 80)),
        ({"maxspeed": "RU:urban"}, (60, 60)),
        ({"maxspeed": "BE-BRU:urban"}, (30, 30)),
        ({"maxspeed": "GB:zone20"}, (32.19, 32.19)),
        ({"maxspeed:type": "GB:nsl_single"}, (96.56, 96.56)),
        ({"maxspeed": "40", "source:maxspeed": "DE:urban"}, (40, 40)),
        ({"zone:maxspeed": "DE:30", "source:maxspeed": "sign"}, (30, 30)),
        ({"source:maxspeed": "survey:2019"}, (inf, inf)),
        ({"highway": "living_street"}, (20, 20)),
        ({"maxspeed": "70", "maxspeed:backward": "50"}, (70, 50)),
        ({"maxspeed:forward": "70"}, (70, inf)),
    ],
)
def test_speed_limits(tags, kmh):
    centre = second(**tags)._line
    found = centre.limits[0] * 3.6, centre.reversed().limits[0] * 3.6
    assert found == pytest.approx(kmh, abs=0.01)


@pytest.mark.parametrize(
    ("tags", "asked", "kmh"),
    [
        ({}, None, 120),
        ({"maxspeed": "none", "priority_road": "designated"}, None, 120),
        ({"maxspeed": "none"}, 50, 180),
        ({"maxspeed": "130"}, None, 130),
        ({"highway": "motorway_link"}, None, 80),
        ({"highway": "primary"}, None, 50),
    ],
)
def test_the_speed_that_a_driver_settles_at(tags, asked, kmh):
    roads = roads_of(line((0, 20), (9000, 20), **{"highway": "motorway", **tags}))
    simulation = simulate(roads, Drive(speed=asked), [((20, 19), {})], refresh=0.5)
    simulation.run(80)
    assert simulation.world.agents(Car)[0].speed * 3.6 == pytest.approx(kmh, rel=0.01)


@pytest.mark.parametrize("tags", [{"maxspeed": "XX:rural"}, {"other_tags": '"a"=>"b","onew'}])
def test_a_bad_value_refuses_a_drawing_but_not_a_town(tags):
    with pytest.raises(ModelError, match="feature 2.*(XX:rural|onew)"):
        second(**tags)
    with pytest.warns(UserWarning, match="(XX:rural|onew).*The default stands"):
        roads = roads_of(line((0, 0), (99, 0), highway="road", osm_id=1, **tags))
    assert "defaults stand: 1" in roads.summary


def test_a_drawn_line_with_no_class_is_not_lost_in_silence():
    with pytest.warns(UserWarning, match="no 'highway' are left out.*feature 2"):
        assert second(highway=None) is None


def test_an_export_with_no_classes_at_all_is_all_roads():
    assert len(roads_of(line((0, 0), (99, 0), osm_id=1, lanes="None")).segments) == 1


def test_only_a_feature_that_is_used_must_be_sound():
    road = line((4, 51), (4.004, 51), highway="road")
    unclosed = {"type": "Polygon", "coordinates": [[[4, 51], [5, 51], [5, 52], [4, 52]]]}
    others = [
        unclosed,
        point(np.nan, 0, highway="stop"),
        line((4, 51), highway="footway"),
        line((4, 51), (4, 51), highway="road"),
        line((4, 51), (-400, 900), power="line"),
        line((4, 51), (3.5, 51), route="ferry"),
    ]
    assert Roads([road, *others]).width == Roads(road).width
    with pytest.raises(ModelError, match="feature 2 needs 2 positions"):
        Roads([road, line((4, 51), highway="road")])


def test_ground_and_roads_from_one_file_line_up():
    ring = [[4, 51], [4.005, 51], [4.005, 51.002], [4, 51.002], [4, 51]]
    plan = [{"type": "Polygon", "coordinates": [ring]}, line((4.001, 51.001), (4.004, 51.001))]
    assert Roads(plan).to_map(0, 0) == pytest.approx(Ground(plan).to_map(0, 0), abs=1e-9)


@pytest.mark.parametrize(
    ("tags", "passes"),
    [
        ({"barrier": "bollard"}, False),
        ({"barrier": "bollard", "motorcar": "yes"}, True),
        ({"barrier": "gate"}, True),
        ({"barrier": "gate", "access": "private"}, False),
    ],
)
def test_a_barrier_cuts_the_road(tags, passes):
    roads = roads_of(line((0, 0), (200, 0)), point(100, 0, **tags))
    assert (roads.route((10, 0), (190, 0)) is not None) == passes


def test_a_way_that_ends_above_another_does_not_join_it():
    roads = roads_of(
        line((0, 100), (200, 100), highway="primary", osm_id=1, tunnel="yes"),
        line((100, 0), (100, 99.8), highway="road", osm_id=2),
        line((100, 99.8), (100, 200), highway="road", osm_id=3),
    )
    assert roads.route((10, 100), (100, 10)) is None


@pytest.mark.parametrize(("order", "side"), [(1, "right"), (-1, "left")])
def test_roundabouts_show_the_driving_side(order, side):
    ring = line(*circle(50, 50, 30)[::order], highway="road", junction="roundabout", osm_id=1)
    assert roads_of(ring)._evsim_side == side
    assert roads_of(ring, side="right")._evsim_side == "right"
    edges = pairwise(ring["geometry"]["coordinates"])
    assert roads_of(*(line(*edge, **ring["properties"]) for edge in edges))._evsim_side == side
    against = line(*circle(50, 50, 30)[::-order], **ring["properties"], oneway="-1")
    assert roads_of(against)._evsim_side == side


TOWNS = {
    "left": {
        **{"Leeds": (-1.55, 53.8), "Dover": (1.31, 51.13), "Tokyo": (139.7, 35.7)},
        **{"Delhi": (77.2, 28.6), "Nairobi": (36.8, -1.3), "Cape Town": (18.4, -33.9)},
        **{"Bangkok": (100.5, 13.75), "Jakarta": (106.8, -6.2), "Valletta": (14.51, 35.9)},
    },
    "right": {
        **{"Dieppe": (1.08, 49.92), "Cap Gris-Nez": (1.58, 50.87), "Ulsan": (129.4, 35.5)},
        **{"Kigali": (30.06, -1.95), "Poipet": (102.56, 13.66), "Jalalabad": (70.45, 34.43)},
    },
}


@pytest.mark.parametrize("side", TOWNS)
def test_the_place_shows_the_driving_side(side):
    for town, (x, y) in TOWNS[side].items():
        roads = Roads(line((x, y), (x, y + 0.001), highway="road", osm_id=1))
        assert roads._evsim_side == side, town


@pytest.mark.parametrize(("crs", "start"), [(5513, (14.4, 50.1)), (2053, (29, -26))])
def test_a_grid_that_points_south_and_west_is_read_upright(crs, start):
    convert = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform
    end = pyproj.Geod(ellps="WGS84").fwd(*start, 30, 1000)[:2]
    roads = Roads({**line(convert(*start), convert(*end)), "crs": f"EPSG:{crs}"})
    assert roads.to_local(*convert(*end)) == pytest.approx((500, 866), abs=0.5)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x00\x00\x27\x0a\x00", "a shapefile.*ogr2ogr map.geojson town"),
        (b"SQLite format 3\0", "GeoPackage.*ogr2ogr"),
        (b"PK\x03\x04", "zip.*unpack"),
        (b"  0\r\nSECTION\r\n", "DXF"),
        (b'WKT,name\n"LINESTRING (0 0, 90 0)",A', "a table.*ogr2ogr"),
        (b'<kml xmlns="http://www.opengis.net/kml/2.2"/>', "KML.*GeoJSON"),
        (b"<net/>", "SUMO.*GeoJSON"),
        (b'{"type": "Topology"}', "TopoJSON"),
        (b'{"geometryType": "esriGeometryPolyline", "features": []}', "Esri JSON"),
        (b'{"type": "Feature"}\n{"type": "Feature"}', "a sequence"),
        (FILES["osm"][:-9], "not valid XML.*line"),
        (FILES["osm"].replace(b"UTF-8", b"Shift_JIS"), "not saved as UTF-8"),
        (FILES["osm"].replace(b"UTF-8", b"unknown"), "not saved as UTF-8"),
        (b"<osm>" + b"<a>" * 100, "100 levels"),
        (b"<graphml>" + b"<a>" * 100, "100 levels"),
        (b'<!DOCTYPE osm [<!ENTITY a "b">]><osm>&a;</osm>', "declares XML entities"),
        (gzip.compress(b'<osm>\n<a b="' + b"c" * 4_000_000, 1), "tag on line 2.*1 MB"),
        (gzip.compress(b"<" * 1_000_000) * 21, "20,000,000 XML tags"),
        (b"// Roads\n" + FILES["columns"], "'// Roads' before its JSON"),
        (FILES["overpass"].replace(b'"node"', b'"nod"', 1), "nod 2.*node, way or relation"),
        (FILES["osm"].replace(b'lon="4.0"', b'lon="1.0"'), "km across.*smaller area"),
        (FILES["gzip"][:-9], "cut short"),
        (FILES["osm"].replace(b'lat="51.0"', b'lat="51,0"'), "node 1.*51,0"),
        (osm(extra="<remark>runtime error: timed out</remark>").encode(), "not whole.*timed out"),
        (FILES["osm"].replace(b'<node id="', b'<node id="9'), "not the places of their nodes"),
        (osm({1: ([1, 2], {"highway": "service"})}).encode(), "no roads.*service=True"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_names_its_cause(content, message, tmp_path):
    (path := tmp_path / "town").write_bytes(content)
    with pytest.raises(ModelError, match=message):
        Roads(path)


def test_xml_of_several_megabytes_is_read_whole():
    check_town(Roads(osm(extra=f"<note>{'a' * 2_000_000}</note>" + f"<!--{'a' * 999}-->" * 2000)))


def test_graphml_with_an_empty_default_is_refused():
    pytest.importorskip("networkx")
    key = '<key id="a" for="node" attr.name="x" attr.type="double"><default/></key>'
    with pytest.raises(ModelError, match="not GraphML that can be read"):
        Roads(f'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{key}<graph/></graphml>')


def test_a_street_map_is_no_floor_plan():
    with pytest.raises(ModelError, match="give it to Roads"):
        Ground(osm())


def test_a_checkpoint_keeps_what_the_map_said():
    tags = {"highway": "primary", "maxspeed:backward": "30"}
    roads = roads_of(line((0, 0), (200, 0), **tags), point(90, 0, highway="stop"))

    def setup(world):
        world.spawn(Car, at=(20, 0), goal=roads)

    simulation = Simulation(Model([Row(Car, Drive())], setup, Environment(roads=roads)))
    simulation.run(1)
    again = pickle.loads(pickle.dumps(simulation)).world.agents(Car)[0].goal
    assert (again.marks, again.summary) == (roads.marks, roads.summary)
    (segment,) = again.segments
    assert (segment.rank, segment._line.reversed().limits[0]) == (8, pytest.approx(30 / 3.6))
