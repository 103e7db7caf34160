import json

import pytest

from evsim import ModelError, Simulation, audit
from evsim.scenarios import traffic
from tests.bodies.streets import circle, faults, line


@pytest.fixture
def export(tmp_path):
    """As from OpenStreetMap: degrees, a BOM, heights, parts, slivers and a road on its own."""
    ring = circle(200, 80, 14, 16)
    features = [
        line((0, 0), (80, 0), (80.7, 0), (83, 0), (200, 0), ring[12], maxspeed="DE:urban"),
        line((0, 0), (0, 80), (0, 80), (80, 80), ring[8], lanes="3", name="Straße"),
        line((83, 0), (80, 80), oneway="-1", maxspeed="20 mph"),
        line((40, 0), (40, -3), highway="service"),
        line(*ring[:9], junction="roundabout"),
        line(*ring[8:], junction="roundabout"),
        line((300, 0), (360, 0)),
    ]
    for geometry in (feature["geometry"] for feature in features):
        points = [[13.4 + x / 67_800, 52.5 + y / 111_250, 34] for x, y in geometry["coordinates"]]
        geometry.update(
            type="MultiLineString", coordinates=[points[:2], points[1:]][: len(points) - 1]
        )
    path = tmp_path / "export.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}), "utf-8-sig")
    return str(path)


@pytest.mark.parametrize("engine", ["naive", "event"])
def test_on_an_exported_map_trips_are_counted_as_they_arrive(engine, export):
    model = traffic.model(agents=8, streets=export)
    simulation = Simulation(model, engine, trace=True)
    if engine == "event":
        assert faults(simulation, model.space.roads, 30, 0.2) == []
    result = simulation.run(30.5)
    arrivals = [r.end for r in result.trace if (r.interaction, r.outcome) == ("Trip", "done")]
    assert result.series["trips"][-1] == len(arrivals) > 0
    assert bool(audit(result).violations) == (engine == "naive")


def test_a_map_that_is_too_small_says_how_many_cars_fit():
    with pytest.raises(ModelError, match=r"full with \d+ cars"):
        Simulation(traffic.model(streets="LINESTRING (0 0, 40 0)")).run(1)
