import random
from math import dist, inf

import numpy as np
import pytest

from evsim import ModelError
from evsim.bodies import Roads
from tests.bodies.streets import line, roads_of


def test_lines_meet_at_shared_vertices_and_near_ends_but_not_on_bridges():
    roads = roads_of(
        line((0, 100), (100, 100), (400, 100), name="High Street"),
        line((100, 0), (100, 100), (100, 200)),
        line((200, 0), (200, 99.7)),
        line((300, 0), (300, 200)),
        line((400.2, 100), (500, 100)),
        line((0, 0), (0, 50), highway="footway"),
    )
    assert sorted(round(s.length) for s in roads.segments) == [100] * 5 + [200, 300]
    assert roads.route((0, 100), (200, 0))[1] == pytest.approx(300, abs=0.5)
    assert roads.route((0, 100), (300, 0)) is None
    assert [s.name for s in roads.segments].count("High Street") == 3


@pytest.mark.parametrize(
    ("properties", "lanes", "kmh"),
    [
        ({"oneway": None, "lanes": None, "maxspeed": None}, (1, 1), inf),
        ({"ONEWAY": True, "lanes": "3", "maxspeed": "50"}, (3, 0), 50),
        ({"oneway": -1, "lanes": 2.0, "maxspeed": "30 mph"}, (0, 2), 48.28032),
        ({"oneway": "B", "lanes": 3, "maxspeed": "DE:zone30"}, (2, 1), 30),
        ({"highway": "motorway", "maxspeed": "none"}, (1, 0), inf),
        ({"lanes": "3", "lanes:forward": "1", "maxspeed": ["70", "50"]}, (1, 2), 50),
    ],
)
def test_properties(properties, lanes, kmh):
    (segment,) = roads_of(line((0, 0), (100, 0), **properties)).segments
    assert (segment.lanes, segment._line.limits[0] * 3.6) == (lanes, pytest.approx(kmh))


@pytest.mark.parametrize("key", ["oneway", "lanes", "maxspeed"])
def test_a_bad_property_names_its_feature(key):
    with pytest.raises(ModelError, match=f"Mill Lane.*{key} is 'lots'"):
        roads_of(line((0, 0), (100, 0), name="Mill Lane", **{key: "lots"}))


def test_degrees_become_metres():
    assert Roads(line((7, 45), (7, 45.01))).segments[0].length == pytest.approx(1111.3, abs=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_routes_are_as_short_as_floyd_and_warshall_find(seed):
    rng = random.Random(seed)
    points = [
        (150 * (k % 3) + rng.random() * 40, 150 * (k // 3) + rng.random() * 40) for k in range(9)
    ]
    apart, features = np.where(np.eye(9), 0, inf), []
    for a, b in [(k, k + 1) for k in range(9) if k % 3 < 2] + [(k, k + 3) for k in range(6)]:
        oneway = rng.choice([0, 1, -1])
        features.append(line(points[a], points[b], oneway=oneway))
        for start, end in [(a, b)] * (oneway >= 0) + [(b, a)] * (oneway <= 0):
            apart[start, end] = dist(points[a], points[b])
    stubs = [line(p, (p[0] + 30, p[1] + 30)) for p in points]  # So that no corner is rounded.
    roads = roads_of(*features, *stubs)
    for k in range(9):
        apart = np.minimum(apart, apart[:, k, None] + apart[k])
    for a, b in np.ndindex(9, 9):
        found = roads.route(points[a], points[b])
        assert (found[1] if found else inf) == pytest.approx(apart[a, b], abs=1e-6)


def point(x, y, **properties):
    geometry = {"type": "Point", "coordinates": [x, y]}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def test_rank_follows_the_class_and_priority_road():
    order = ["living_street", "residential", "primary_link", "tertiary", "primary", "motorway"]
    tags = [{"highway": kind} for kind in order]
    tags.append({"highway": "residential", "priority_road": "designated", "junction": "circular"})
    roads = roads_of(*(line((0, 50 * k), (99, 50 * k), **tag) for k, tag in enumerate(tags)))
    ranks = [segment.rank for segment in roads.segments]
    assert ranks == sorted({*ranks}) and ranks[1] == 0
    assert [segment.roundabout for segment in roads.segments] == [False] * 6 + [True]


def test_marks_come_from_points_and_from_footways_that_cross():
    roads = roads_of(
        line((0, 50), (60, 50), highway="primary"),
        line((60, 50), (200, 50), highway="primary"),
        point(10, 50, highway="give_way", direction="backward"),
        point(20, 50.2, highway="crossing"),
        line((20, 40), (20, 60), highway="footway"),
        point(30, 70, highway="stop"),
        point(35, 50, highway="bus_stop"),
        line((40, 40), (40, 60), highway="footway", bridge="yes"),
        line((50, 40), (50, 50), highway="footway"),
        line((60, 40), (60, 50), highway="footway"),
        line((60, 60), (60, 50), highway="footway"),
        line((200, 40), (200, 50), (200, 60), highway="footway"),
    )
    assert [(m.kind, m.at, m.heading) for m in roads.marks] == [
        ("give way", (10, 50), pytest.approx(np.pi)),
        ("crossing", (20, 50), None),
        ("crossing", (60, 50), None),
    ]
