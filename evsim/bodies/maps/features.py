"""Any source of a map as a document, and the readers of GeoJSON and WKT."""

import io
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from evsim.bodies.maps import formats, graphs, osm
from evsim.bodies.maps.document import MOST_FEATURES, Document, labelled, lower_keys
from evsim.bodies.maps.xml_checks import checked_root
from evsim.files.limits import MB, MOST_DEPTH, check_brackets, read_bytes, too_deep, too_large
from evsim.model.checks import number
from evsim.model.errors import ModelError, brief, shortened, suggest

MOST_BYTES = 250 * MB
MOST_VALUES = 30_000_000  # A position is three: its list and two numbers.
_SINGLE = ("Point", "LineString", "Polygon")
_TYPES = (
    *_SINGLE,
    *(f"Multi{name}" for name in _SINGLE),
    "GeometryCollection",
    "Feature",
    "FeatureCollection",
)
_WKT = re.compile(
    r"\s*(srid\s*=|(multi|geometry|linear)?(point|linestring|polygon|collection|ring)"
    r"\s*+z?m?\s*(\(|empty))",
    re.IGNORECASE,
)
_STARTS_WKT = re.compile(r'[";,\s]*+($|srid|multi|geometry|line|point|polygon)', re.IGNORECASE)
_STATEMENT = re.compile(r'^[" \t]*(srid|multi|line|point|polygon)', re.IGNORECASE | re.MULTILINE)
_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|$)")


def parse(source: Any) -> Document:
    """The features of a path, text, a dict, shapely geometry, a frame, a graph, or a list."""
    document = Document("the map")
    if isinstance(source, list | tuple) and source and all(map(_is_layer, source)):
        names = []
        for layer in source:
            _source(document, layer)
            names.append(document.name)
        document.name = " with ".join(dict.fromkeys(names))
    else:
        _source(document, source)
    if not document.features:
        raise ModelError(f"There is no geometry in {document.name}.")
    return document


def _is_frame(source: Any) -> bool:
    return hasattr(source, "crs") and hasattr(source, "__geo_interface__")


def _is_layer(item: Any) -> bool:
    if isinstance(item, str):
        return not _is_text(item) and bool(re.search(r"\.[A-Za-z]+$", item[-20:]))
    return isinstance(item, os.PathLike) or _is_frame(item)


def _is_text(source: str) -> bool:
    return _is_json(source) or bool(_WKT.match(source)) or "\n" in source or source[:1] == "<"


def _source(document: Document, source: Any) -> None:
    if isinstance(source, str):
        source = source.removeprefix("\ufeff")
    if isinstance(source, str) and _is_text(source):
        if len(source) > MOST_BYTES:
            raise too_large(document.name, MOST_BYTES, "a map")
        if source.lstrip().startswith("<"):
            _xml(document, source.encode(errors="replace"))
        else:
            _text(document, source)
    elif isinstance(source, str | os.PathLike):
        _file(document, Path(source))
    elif _is_frame(source):
        document.check_room(len(source))
        _items(document, [source.__geo_interface__])
        if source.crs:
            document.declare(str(source.crs), document.name)
    elif hasattr(source, "is_multigraph"):
        graphs.add_graph(document, source)
    else:
        _items(document, source if isinstance(source, list | tuple) else [source])


def _file(document: Document, path: Path) -> None:
    name = document.name = path.name
    try:
        content = read_bytes(path, MOST_BYTES, "a map").getvalue()
    except OSError as error:
        whole = shortened(str(path), 300)
        raise ModelError(f"Cannot read the map {whole!r}: {error.strerror}.") from None
    content = formats.decompressed(name, content, MOST_BYTES)
    formats.check_format(name, content)
    if formats.is_pbf(content):
        return osm.add_elements(document, osm.pbf_elements(name, content))
    if formats.is_xml(content):
        return _xml(document, content)
    try:
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError:
        raise ModelError(
            f"{name} is not UTF-8 text. Export it as GeoJSON or WKT, in UTF-8."
        ) from None
    _text(document, text)


def _xml(document: Document, content: bytes) -> None:
    name, content = document.name, content.removeprefix(b"\xef\xbb\xbf").lstrip()
    if checked_root(name, content) == "osm":
        osm.add_elements(document, osm.xml_elements(content))
    else:
        graphs.add_graph(document, graphs.read_graphml(name, content))


def _is_json(text: str) -> bool:
    return text.lstrip().startswith(("{", "["))


def _text(document: Document, text: str) -> None:
    if not _is_json(text):
        if re.search(r"^\s?[{[]", text[:2000], re.MULTILINE):
            first = brief(text.strip()[:100].splitlines()[0])
            raise ModelError(f"{document.name} has {first} before its JSON. Remove that.")
        _check_values(document, 3 * text.count(","))
        document.check_room(sum(1 for _ in islice(_STATEMENT.finditer(text), MOST_FEATURES + 1)))
        for count, (line, wkt) in enumerate(_statements(text), 1):
            _wkt(document, wkt, f"{document.name}, feature {count} (line {line})")
        return
    try:
        content = json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" and text[error.pos] in "{\x1e":
            raise formats.unread(document.name, "a sequence of JSON objects") from None
        count = len(re.findall(r'"type"\s*:\s*"feature"', text[: error.pos], re.IGNORECASE))
        near = f", near feature {count}," if count else ""
        raise ModelError(
            f"{document.name}{near} is not valid JSON: {error.msg}, "
            f"at line {error.lineno}, column {error.colno}."
        ) from None
    except ValueError:
        raise ModelError(f"{document.name} has a number with too many digits.") from None
    except RecursionError:
        raise too_deep(document.name) from None
    _items(document, content if isinstance(content, list) else [content])


def _statements(text: str) -> Iterator[tuple[int, str]]:
    """Each WKT geometry, and the line on which it starts."""
    held: list[str] = []
    first = depth = 0
    for line, found in enumerate(_LINE.finditer(text), 1):
        words = found[1].strip()
        if not words or words.startswith("#"):
            continue
        if not held:
            first = line
            if not _STARTS_WKT.match(words):  # Its error must not wait for the rest of the file.
                yield line, words.strip('";, ')
                continue
        held.append(words)
        depth += words.count("(") - words.count(")")
        if depth <= 0 and (")" in words or "empty" in words.lower()):
            yield first, " ".join(held).strip('";, ')
            held, depth = [], 0
    if held:
        yield first, " ".join(held)


def _wkt(document: Document, text: str, label: str) -> None:
    if srid := re.match(r"\s*srid\s*=\s*(-?\d{1,9})\s*;", text, re.IGNORECASE):
        text = text[srid.end() :]
        if int(srid[1]) > 0:  # PostGIS writes 0 or -1 for "unknown".
            document.declare(f"EPSG:{srid[1]}", label)
    check_brackets(text, label)  # GEOS would crash.
    try:
        with np.errstate(invalid="ignore", over="ignore"):
            geometry = shapely.from_wkt(text)
    except (shapely.errors.ShapelyError, NotImplementedError) as error:
        word = re.split(r"[^A-Za-z]", text.strip()[:40])[0]
        names = [name.upper() for name in _TYPES[:-2]]
        advice = "" if word.upper() in names else f" {suggest(word, names)}"
        cause = shortened(str(error).split("Exception: ")[-1].strip().rstrip("."))
        raise ModelError(f"{label} is not WKT that can be read: {cause}.{advice}") from None
    document.add(label, geometry, {})


def _check_values(document: Document, count: int) -> None:
    if count > MOST_VALUES:
        raise ModelError(
            f"{document.name} has more than {MOST_VALUES:,} values, at three to a position, which "
            "is the limit for a map. Simplify it, or export a smaller area."
        )


def _check_content(document: Document, items: Sequence[Any]) -> None:
    """Count a level at a time, before making it, as a list can be shared or can hold itself."""
    groups: list[Any] = [items]
    count = 0
    for _ in range(MOST_DEPTH + 1):
        _check_values(document, count := count + sum(map(len, groups)))
        level, groups = chain.from_iterable(groups), []
        for value in level:
            if type(value) is float:  # Speed.
                continue
            if isinstance(value, list | tuple):
                groups.append(value)
            elif isinstance(value, Mapping):
                groups.append(value.values())
            elif isinstance(value, np.ndarray):
                count += value.size + value.size // 2
            elif isinstance(value, shapely.Geometry):
                count += 3 * int(shapely.get_num_coordinates(value))
        if not groups:
            return _check_values(document, count)
    raise too_deep(document.name)


def _items(document: Document, items: Sequence[Any]) -> None:
    _check_content(document, items)
    flat = []
    for item in items:
        if isinstance(item, Mapping):
            item = lower_keys(item)
            _crs(document, item.get("crs"))
            if isinstance(item.get("elements"), list):
                remark = {"type": "remark", "text": item.get("remark")}
                osm.add_elements(document, [remark, *item["elements"]])
                continue
            if item.get("type") == "Topology":
                raise formats.unread(document.name, "TopoJSON")
            if "type" not in item and {"geometrytype", "spatialreference"} & {*item}:
                raise formats.unread(document.name, "Esri JSON")
            if str(item.get("type")).lower() == "featurecollection":
                if not isinstance(item.get("features"), list | tuple):
                    raise ModelError(f"{document.name} has no list of 'features'.")
                flat += item["features"]
                continue
        flat.append(item)
    document.check_room(len(flat))
    for count, item in enumerate(flat, 1):
        label = f"{document.name}, feature {count}"
        if isinstance(item, shapely.Geometry):
            document.add(label, item, {})
        elif isinstance(item, str):
            _check_values(document, 3 * item.count(","))
            _wkt(document, item, label)
        elif isinstance(item, Mapping):
            _feature(document, lower_keys(item), label)
        elif item is not None:
            raise ModelError(
                f"{label} must be GeoJSON, WKT or shapely geometry, not {brief(item)}."
            )


def _crs(document: Document, member: Any) -> None:
    if isinstance(member, Mapping):
        named = lower_keys(member).get("properties")
        named = lower_keys(named) if isinstance(named, Mapping) else {}
        member = f"EPSG:{named['code']}" if "code" in named else named.get("name", member)
    if member is not None:
        document.declare(str(member), document.name)


def _feature(document: Document, item: dict[str, Any], label: str) -> None:
    geometry: Any = item
    properties: Mapping[str, Any] = {}
    if "geometry" in item or _type(item, label) == "Feature":
        geometry, given = item.get("geometry"), item.get("properties") or {}
        if not isinstance(given, Mapping):
            raise ModelError(f"{label} must have an object as its properties, not {brief(given)}.")
        properties = lower_keys(given)
        label = labelled(label, properties)
        if "geometry" not in item:
            raise ModelError(f"{label} has no 'geometry'.")
    _geometry(document, geometry, label, properties)


def _type(item: dict[str, Any], label: str) -> str:
    for name in _TYPES:
        if str(item.get("type")).strip().lower() == name.lower():
            return name
    if "type" not in item:
        raise ModelError(f"{label} has no 'type', so it is not GeoJSON.")
    raise ModelError(f"{label} cannot be a {brief(item['type'])}. {suggest(item['type'], _TYPES)}")


def _geometry(document: Document, geometry: Any, label: str, properties: Mapping[str, Any]) -> None:
    if geometry is None:
        return
    if isinstance(geometry, shapely.Geometry):
        return document.add(label, geometry, properties)
    if not isinstance(geometry, Mapping):
        raise ModelError(f"{label} must have an object as its geometry, not {brief(geometry)}.")
    document.geojson = True
    geometry = lower_keys(geometry)
    _crs(document, geometry.get("crs"))
    kind = _type(geometry, label)
    if kind.startswith("Feature"):
        raise ModelError(f"{label} has a {kind} where a geometry belongs.")
    if kind == "GeometryCollection":
        for member in _list(geometry.get("geometries"), "geometries", label):
            _geometry(document, member, label, properties)
        return
    coordinates, single = geometry.get("coordinates"), kind.removeprefix("Multi")
    members = coordinates if kind != single and _is_list(coordinates) else [coordinates]
    document.check_room(len(members))
    for each in members:
        try:
            shape = _shape(single, each, label) if _list(each, "coordinates", label) else None
        except ModelError as error:
            document.add_broken(label, single, properties, str(error))
        else:
            _geometry(document, shape, label, properties)


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | np.ndarray) and getattr(value, "ndim", 1) > 0


def _list(value: Any, what: str, label: str) -> list[Any]:
    if not _is_list(value):
        raise ModelError(f"{label} needs a list of {what} where it has {brief(value)}.")
    return list(value)


def _shape(kind: str, coordinates: Any, label: str) -> Any:
    if kind == "Point":
        return shapely.Point(_positions([coordinates], 1, label)[0])
    if kind == "LineString":
        return shapely.LineString(_positions(coordinates, 2, label))
    rings = [_positions(ring, 4, label) for ring in coordinates]
    for ring in rings:
        if ring[0][:2] != ring[-1][:2]:
            raise ModelError(
                f"{label} has a ring that is not closed: it starts at {ring[0]} "
                f"and ends at {ring[-1]}."
            )
    return shapely.Polygon(rings[0], rings[1:])


def _positions(values: Any, least: int, label: str) -> list[tuple[float, ...]]:
    what = f"In {label}, a coordinate"
    positions = [
        tuple(number(value, what) for value in _list(position, "two or three numbers", label)[:3])
        for position in _list(values, "positions", label)
    ]
    if len(positions) < least:
        raise ModelError(f"{label} needs {least} positions or more where it has {len(positions)}.")
    if {len(position) for position in positions} not in ({2}, {3}):
        raise ModelError(f"{label} must have two numbers in every position, or three in every one.")
    return positions
