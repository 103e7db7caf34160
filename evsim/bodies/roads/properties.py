"""OpenStreetMap's tags, however an export has packed, renamed or listed them."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from evsim.bodies.maps.document import Feature, lower_keys

_PACKED = ("other_tags", "all_tags", "tags")
_STRING = r'"((?:[^"\\]|\\.)*+)"'
_PAIR = re.compile(rf"\s*{_STRING}\s*=>\s*(?:{_STRING}|NULL)\s*(?:,|$)", re.DOTALL)
# As Python or JSON, PostgreSQL, R and GDAL write a list.
_LIST = re.compile(r"\[(.*)\]|\{(.*)\}|c\((.*)\)|\(\d+:(.*)\)", re.DOTALL)
_ITEM = re.compile(rf"{_STRING}|'((?:[^'\\]|\\.)*+)'|([^,\s][^,]*)")
_EMPTY = ("", "nan", "null", "<na>")
_IDS = ("osm_id", "osmid", "osm_type", "@id")
UNREAD = "unread packed tags"  # The key for what could not be unpacked.


def unpacked(feature: Feature) -> Feature:
    """With the tags that GDAL and others pack into one property. A column of its own wins."""
    tags: dict[str, Any] = {}
    for key in _PACKED:
        packed = feature.properties.get(key)
        if isinstance(packed, str):
            packed = _unpack(packed.strip(), surely=key != "tags")
        if isinstance(packed, Mapping):
            tags |= lower_keys(packed)
    if not tags:
        return feature
    own = {key: value for key, value in feature.properties.items() if _items(value)}
    return replace(feature, properties=tags | own)


def _unpack(text: str, surely: bool) -> Any:
    if text.startswith("{"):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    tags, end = {}, 0
    while found := _PAIR.match(text, end):
        tags[found[1]], end = found[2] and _unescaped(found[2]), found.end()
    if (surely or tags) and text[end:].lower() not in (*_EMPTY, "none"):
        tags[UNREAD] = text[end:]  # A shapefile cuts text at 254 characters.
    return tags


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text)


def _items(value: Any) -> list[str]:
    """Merged ways list their values, and empty cells come in several forms."""
    if isinstance(value, list | tuple | set | np.ndarray):
        items = [str(item) for item in value if item is not None]
    elif isinstance(value, str) and (found := _LIST.fullmatch(value.strip())):
        listed = _ITEM.findall(found[found.lastindex or 0])
        items = [_unescaped(a or b) or c for a, b, c in listed if c.strip() not in ("None", "NA")]
    else:
        items = [] if str(value) == "None" else [str(value)]
    return [item.strip() for item in items if item.strip().lower() not in _EMPTY]


def texts_of(feature: Feature, key: str) -> list[str]:
    """A tag's values as written. They are sorted, as osmnx lists them in any order."""
    column = key.replace(":", "_")
    # A shapefile cuts names at 10 letters, so "motor_vehi" is not "motor_vehicle:backward".
    cut = column if key.rfind(":") >= 9 else column[:10]
    for spelling in (key, column, key.replace(":", "."), cut):
        if spelling in feature.properties and (items := _items(feature.properties[spelling])):
            return sorted(items)
    return []


def values_of(feature: Feature, key: str) -> list[str]:
    """In lower case, and split where one value holds several."""
    parts = (part for text in texts_of(feature, key) for part in re.split("[;|]", text.lower()))
    return [part.strip() for part in parts if part.strip()]


def value_of(feature: Feature, key: str) -> str | None:
    return next(iter(values_of(feature, key)), None)


def is_from_osm(feature: Feature) -> bool:
    own = str(feature.properties.get("id", ""))
    return any(key in feature.properties for key in _IDS) or own.startswith("way/")
