"""Street graphs, as osmnx makes them and saves them in GraphML."""

import io
from typing import Any

import shapely

from evsim.bodies.maps.document import Document, labelled, lower_keys
from evsim.files.limits import check_brackets
from evsim.model.errors import ModelError, brief, shortened


def read_graphml(name: str, content: bytes) -> Any:
    try:
        import networkx
    except ImportError:
        raise ModelError(
            f"{name} is GraphML, and reading it needs the osm extra: "
            'in a clone, run pip install ".[osm]".'
        ) from None
    try:
        return networkx.read_graphml(io.BytesIO(content), force_multigraph=True)
    except (networkx.NetworkXError, AttributeError, KeyError, TypeError, ValueError) as error:
        cause = shortened(str(error))
        raise ModelError(f"{name} is not GraphML that can be read: {cause}.") from None


def add_graph(document: Document, graph: Any) -> None:
    """Each edge as a line, and each node with tags as a point."""
    document.streets = document.geojson = True
    if crs := graph.graph.get("crs"):
        document.declare(str(crs), document.name)
    document.check_room(graph.number_of_edges())
    places = {}
    for node, data in graph.nodes(data=True):
        label = f"{document.name}, node {brief(node)}"
        try:
            places[node] = float(data["x"]), float(data["y"])
        except (KeyError, TypeError, ValueError):
            raise ModelError(
                f"{label} needs the numbers 'x' and 'y', to say where it is."
            ) from None
        if "highway" in data or "barrier" in data:
            document.add(label, shapely.Point(places[node]), lower_keys(data))
    for start, end, data in graph.edges(data=True):
        properties = lower_keys(data)
        label = labelled(f"{document.name}, edge {brief(start)} to {brief(end)}", properties)
        line = properties.pop("geometry", None) or shapely.LineString([places[start], places[end]])
        if isinstance(line, str):
            check_brackets(line, label)
            line = shapely.from_wkt(line, on_invalid="ignore")
        if not isinstance(line, shapely.LineString):
            raise ModelError(f"{label} must have a LineString as its geometry.")
        if graph.is_directed() and _only_forward(properties, graph.has_edge(end, start)):
            properties["oneway"] = True
        document.add(label, line, properties)


def _only_forward(properties: dict[str, Any], has_twin: bool) -> bool:
    """Whether an edge is one-way, whatever its tag says."""
    stated = properties.get("oneway")
    if stated is None and "osmid" in properties:  # With all_oneway, osmnx lists a street once.
        return False
    # osmnx has already turned a way that runs against its traffic.
    return str(stated) in ("-1", "reverse", "T") or (
        str(stated) in ("None", "False") and not has_twin
    )
