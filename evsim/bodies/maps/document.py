"""What a map holds, whatever its format: features in the file's own coordinates."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import shapely

from evsim.files.limits import MOST_DEPTH, check_brackets, too_deep
from evsim.model.errors import ModelError, brief

MOST_FEATURES = 1_000_000
DEGREES = "OGC:CRS84"


@dataclass(frozen=True)
class Feature:
    """One point, line or polygon. `label` names it in errors."""

    label: str
    geometry: Any  # Empty if it could not be made.
    properties: Mapping[str, Any]  # With keys in lower case.
    fault: str | None = None  # It is an error only if the feature is used.


@dataclass
class Document:
    """What a source holds."""

    name: str
    features: list[Feature] = field(default_factory=list)
    crs: str | None = None
    geojson: bool = False
    streets: bool = False  # Whether its format is one for street maps.
    notes: Counter[str] = field(default_factory=Counter)  # Counts of what was not read as it is.

    def declare(self, crs: str, label: str) -> None:
        if self.crs not in (None, crs):
            raise ModelError(
                f"{label} is in {crs:.80}, but earlier features are in {self.crs:.80}."
            )
        check_brackets(crs, f"The coordinate system of {label}")
        self.crs = crs

    def check_room(self, more: int) -> None:
        if len(self.features) + more > MOST_FEATURES:
            raise ModelError(
                f"{self.name} has more than {MOST_FEATURES:,} points, lines and polygons, which "
                "is the limit for a map. Export a smaller area."
            )

    def add(self, label: str, geometry: Any, properties: Mapping[str, Any], depth: int = 1) -> None:
        if depth > MOST_DEPTH:
            raise too_deep(label)
        if geometry.is_empty:
            return
        if hasattr(geometry, "geoms"):
            self.check_room(len(geometry.geoms))
            for part in geometry.geoms:
                self.add(label, part, properties, depth + 1)
            return
        if not np.isfinite(shapely.get_coordinates(geometry, include_z=geometry.has_z)).all():
            fault = f"{label} has a coordinate that is not a finite number."
            return self.add_broken(label, geometry.geom_type, properties, fault)
        self.check_room(1)
        if shapely.has_m(geometry):
            geometry = shapely.from_wkb(
                shapely.to_wkb(geometry, output_dimension=2 + geometry.has_z)
            )
        if geometry.geom_type == "LinearRing":
            geometry = shapely.LineString(geometry.coords)
        flaw = None
        if not geometry.is_valid:
            reason = shapely.is_valid_reason(geometry).replace("[", " at (").replace("]", ")")
            flaw = f"{label} is not a valid {geometry.geom_type}: {reason}."
        self.features.append(Feature(label, geometry, properties, flaw))

    def add_broken(self, label: str, kind: str, properties: Mapping[str, Any], fault: str) -> None:
        self.check_room(1)
        self.features.append(Feature(label, getattr(shapely, kind)(), properties, fault))


def lower_keys(mapping: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(key).strip().lower(): value for key, value in mapping.items()}


def labelled(label: str, properties: Mapping[str, Any]) -> str:
    name = properties.get("name")
    return (
        label
        if name is None or (isinstance(name, str) and not name)
        else f"{label} ({brief(name)})"
    )
