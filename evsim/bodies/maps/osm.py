"""OpenStreetMap's own files: XML, PBF, and the JSON of the Overpass API."""

import io
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any
from xml.etree import ElementTree

import shapely

from evsim.bodies.maps.document import DEGREES, Document, labelled, lower_keys
from evsim.model.errors import ModelError, brief, shortened

# A node, a way or a relation, in the form of Overpass's JSON.
Element = Mapping[str, Any]


def xml_elements(content: bytes) -> Iterator[Element]:
    for _, item in ElementTree.iterparse(io.BytesIO(content)):
        if item.tag == "remark":
            yield {"type": "remark", "text": item.text}
        if item.tag not in ("node", "way", "relation"):
            continue
        # An editor keeps what was deleted in the file, until it is uploaded.
        if item.get("action") != "delete" and item.get("visible") != "false":
            nodes = item.findall("nd")
            yield {
                **item.attrib,
                "type": item.tag,
                "tags": {tag.get("k"): tag.get("v") for tag in item.iterfind("tag")},
                "nodes": [node.get("ref") for node in nodes],
                "geometry": [node.attrib for node in nodes],
            }
        item.clear()


def pbf_elements(name: str, content: bytes) -> Iterator[Element]:
    try:
        import osmium
    except ImportError:
        raise ModelError(
            f"{name} is an OpenStreetMap PBF file, and reading it needs the osm extra: "
            'in a clone, run pip install ".[osm]".'
        ) from None
    items: Any = osmium.FileProcessor(osmium.io.FileBuffer(content, "pbf")).with_locations()
    try:
        for item in items.with_filter(osmium.filter.EmptyTagFilter()):
            element = {"type": "relation", "id": item.id, "tags": dict(item.tags)}
            if item.is_node():
                element |= {"type": "node", "lon": item.lon, "lat": item.lat}
            elif item.is_way():
                places = [
                    {"lon": n.lon, "lat": n.lat} if n.location.valid() else {} for n in item.nodes
                ]
                element |= {"type": "way", "geometry": places}
            yield element
    except RuntimeError as error:
        raise ModelError(f"{name} is damaged or cut short: {shortened(str(error))}.") from None


def add_elements(document: Document, elements: Iterable[Element]) -> None:
    """Each tagged node as a point, and each tagged way as a line."""
    document.declare(DEGREES, document.name)
    document.streets = True
    places: dict[Any, tuple[float, float] | None] = {}
    tagged: dict[tuple[str, Any], Element] = {}
    element: Any = None
    try:
        for element in elements:
            kind, tags = element["type"].strip().lower(), element.get("tags")
            if kind not in ("node", "way", "relation", "area", "count", "remark"):
                raise ValueError("its type must be node, way or relation")
            if kind == "remark" and "error" in str(element["text"]):
                cause = shortened(element["text"].strip(), 200)
                raise ModelError(f"{document.name} is not whole. Its server said: {cause}")
            if kind == "node":
                places[element["id"]] = _place(element) or places.get(element["id"])
            if tags and kind in ("node", "way"):
                document.check_room(len(tagged) + 1)
                tagged[kind, element["id"]] = {**element, "type": kind}
            elif tags and kind == "relation" and tags.get("type") == "restriction":
                document.notes["turn restrictions, which vehicles do not obey"] += 1
        for element in tagged.values():  # Only now, as a way may come before its nodes.
            _add(document, element, places)
    except ModelError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        where = element
        if isinstance(element, Mapping):
            where = f"{element.get('type')} {element.get('id')}"
        cause = f"it has no {error}" if isinstance(error, KeyError) else shortened(str(error))
        raise ModelError(f"{document.name}: {brief(where)} cannot be read: {cause}.") from None
    if any(kind == "way" for kind, _ in tagged) and not any(
        feature.geometry.length for feature in document.features
    ):
        raise ModelError(
            f"{document.name} has ways, but not the places of their nodes. End the Overpass "
            "query with 'out geom;', or export the area with its nodes."
        )


def _place(node: Element | None) -> tuple[float, float] | None:
    return (float(node["lon"]), float(node["lat"])) if node and "lat" in node else None


def _add(document: Document, element: Element, places: Mapping[Any, Any]) -> None:
    properties = {**lower_keys(element["tags"]), "osm_id": element["id"]}
    label = labelled(f"{document.name}, {element['type']} {element['id']}", properties)
    if element["type"] == "node":
        document.add(label, shapely.Point(places[element["id"]] or ()), properties)
        return
    points = [_place(node) for node in element.get("geometry") or ()]
    if not any(points):
        points = [places.get(node) for node in element.get("nodes") or ()]
    if None in points and "highway" in properties:
        document.notes["ways with nodes that the file lacks, which are cut there"] += 1
    for missing, run in groupby(points, lambda point: point is None):
        if not missing and len(line := [*run]) > 1:
            document.add(label, shapely.LineString(line), properties)
