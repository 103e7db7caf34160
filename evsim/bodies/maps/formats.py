"""Which format a map file is in, and how to convert those that are not read."""

import bz2
import gzip
import io
import re
import zlib
from pathlib import Path

from evsim.files.limits import MB, too_large
from evsim.model.errors import ModelError

_OGR = "export it as GeoJSON from QGIS, or run: ogr2ogr map.geojson {name}"
_LAYER = _OGR + " LAYER"
_DRAWING = "export its lines as GeoJSON in metres, from QGIS or a CAD tool"
_PICTURE = "trace it in QGIS and export that as GeoJSON. If it holds heights, give it to Heightmap"
_OTHERS = {
    rb"\x00\x00\x27\x0a": ("a shapefile", _OGR),
    rb"SQLite format 3": ("a GeoPackage or another SQLite database", _LAYER),
    rb"fgb\x03": ("FlatGeobuf", _OGR),
    rb"PAR1": ("Parquet", _OGR),
    rb"PK\x03\x04": ("a zip archive", "unpack it and " + _OGR.replace("{name}", "FILE")),
    rb"\xff\xe0\x04o5m": ("an o5m file", "run: osmconvert {name} -o=map.osm"),
    rb"AC10\d\d": ("a DWG drawing", _DRAWING),
    rb"\s*(999\s.*\s+)?0\s+SECTION|AutoCAD Binary DXF": ("a DXF drawing", _OGR),
    rb"ISO-10303-21": ("an IFC model", _DRAWING),
    rb"%PDF": ("a PDF", _DRAWING),
    rb"\x89PNG|\xff\xd8\xff|II[*+]\x00|MM\x00[*+]|(?i:ncols\s)": ("an image or a grid", _PICTURE),
    rb'(?i:([\w" ]*[,;\t])*"?(wkt|geometry|geom|the_geom)"?([,;\t][\w:" ]*)+[\r\n])': (
        "a table",
        "keep only its WKT, or " + _OGR,
    ),
    rb'(?i:([\w" ]*[,;\t])+"?(wkt|geometry|geom|the_geom)"?[\r\n])': (
        "a table",
        "keep only its WKT, or run: ogr2ogr map.geojson {name} -oo GEOM_POSSIBLE_NAMES=geom*",
    ),
}
_XML = {
    "net": ("a SUMO network", "export it as GeoJSON with SUMO's tools/net/net2geojson.py"),
    "OpenDRIVE": (
        "an OpenDRIVE network",
        "convert it with SUMO's netconvert, and that to GeoJSON with net2geojson.py",
    ),
    "network": ("a MATSim network", "export its links as GeoJSON"),
    "osmChange": ("a list of changes to OpenStreetMap", "export the area itself as an .osm file"),
    "kml": ("KML", _OGR),
    "gpx": ("GPX", _OGR + " tracks"),
    "FeatureCollection": ("GML", _OGR),
    "svg": ("an SVG drawing", _DRAWING),
    "html": ("a web page", "download the GeoJSON or .osm file itself"),
}
_SHAPEFILE_PARTS = (".dbf", ".shx", ".prj", ".cpg")


def unread(name: str, what: str, cure: str = _OGR) -> ModelError:
    advice = cure.replace("{name}", f'"{name}"' if " " in name else name)
    return ModelError(f"{name} is {what}, which evsim does not read as a map. To use it, {advice}")


def unread_xml(name: str, root: str) -> ModelError:
    return unread(name, *_XML.get(root, (f"XML with the root <{root:.40}>", _OGR)))


def check_format(name: str, content: bytes) -> None:
    if Path(name).suffix.lower() in _SHAPEFILE_PARTS:
        cure = _OGR.replace("{name}", Path(name).with_suffix(".shp").name)
        raise unread(name, "a part of a shapefile", cure)
    start = content[:2000].removeprefix(b"\xef\xbb\xbf")
    for pattern, (what, cure) in _OTHERS.items():
        if re.match(pattern, start):
            raise unread(name, what, cure)


def is_xml(content: bytes) -> bool:
    return bool(re.match(rb"(\xef\xbb\xbf)?\s*<|\xff\xfe<|\xfe\xff\x00<", content))


def is_pbf(content: bytes) -> bool:
    return content[4:15] == b"\n\tOSMHeader"


def decompressed(name: str, content: bytes, most: int) -> bytes:
    if not content.startswith((b"\x1f\x8b", b"BZh")):
        return content
    plain = io.BytesIO()
    try:
        with (bz2.open if content.startswith(b"BZh") else gzip.open)(io.BytesIO(content)) as file:
            while chunk := file.read(MB):
                plain.write(chunk)
                if plain.tell() > most:
                    raise too_large(f"{name}, once unpacked,", most, "a map")
    except (OSError, EOFError, zlib.error) as error:
        raise ModelError(f"{name} is damaged or cut short: {error}.") from None
    return plain.getvalue()
