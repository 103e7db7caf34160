"""Speed limits as OpenStreetMap writes them: a number, or a country's code for a kind of road."""

import re
from math import inf

KMH, _MPH = 1 / 3.6, 0.44704
_UNITS = {"": KMH, "km/h": KMH, "kmh": KMH, "kph": KMH, "kmph": KMH, "mph": _MPH, "m/s": 1.0}
_UNITS["knots"] = 1852 / 3600
_IN_MPH = ("gb", "uk", "us")
_UNSTATED = ("none", "signals", "variable", "unposted", "national", "default", "unknown", "no")
_ANYWHERE = {"walk": 7, "living_street": 20, "bicycle_road": 30, "cyclestreet": 30}

# OpenStreetMap's implicit values. 0 is for none. Germany's motorways have their advised speed.
_ZONES = ("urban", "rural", "trunk", "motorway")
_COUNTRIES = {
    "ar": (40, 110, 0, 130),
    "at": (50, 100, 100, 130),
    "au nz": (50, 100, 0, 0),
    "be": (50, 0, 120, 120),
    "be-bru": (30, 70, 0, 0),
    "be-vlg": (50, 70, 0, 0),
    "be-wal": (50, 90, 0, 0),
    "bg pl": (50, 90, 120, 140),
    "by ru": (60, 90, 0, 110),
    "ca-bc ca-on no": (50, 80, 0, 0),
    "ch fi": (50, 80, 100, 120),
    "cz gr hr hu it si tr ua": (50, 90, 110, 130),
    "de": (50, 100, 0, 130),
    "dk": (50, 80, 0, 130),
    "ee lt lv": (50, 90, 0, 0),
    "es": (50, 90, 90, 120),
    "fr": (50, 80, 110, 130),
    "gb uk": (30, 60, 0, 70),
    "ie": (50, 80, 0, 120),
    "jp": (0, 0, 0, 100),
    "lu": (50, 90, 0, 130),
    "nl rs": (50, 80, 100, 130),
    "ph": (30, 80, 0, 0),
    "pt": (50, 90, 100, 120),
    "ro": (50, 90, 100, 130),
    "se": (50, 70, 90, 110),
    "sk": (50, 90, 90, 130),
    "uz": (70, 100, 0, 110),
    "za": (60, 100, 0, 120),
}
_IMPLIED = {
    **{
        f"{country}:{zone}": speed
        for countries, speeds in _COUNTRIES.items()
        for country in countries.split()
        for zone, speed in zip(_ZONES, speeds, strict=True)
        if speed
    },
    **{
        f"{country}:nsl_{zone}": speed
        for country in ("gb", "uk")
        for zone, speed in (("restricted", 30), ("single", 60), ("dual", 70))
    },
    **{"gb-wls:nsl_restricted": 20, "jp:nsl": 60, "jp:national": 60, "jp:express": 100},
    **{"at:living_street": 7, "de:living_street": 7, "rs:living_street": 10},
    **{"uz:living_street": 30, "pl:expressway": 120, "ph:express": 100},
    **{"cz:urban_motorway": 80, "cz:urban_trunk": 80, "sk:motorway_urban": 90},
    **{"ar:urban:primary": 60, "ar:urban:secondary": 60},
}


def speed_limit(text: str) -> float | None:
    """In metres a second, and infinite if `text` states none. None if it cannot be read."""
    if text in _UNSTATED:
        return inf
    region, zone = text.split(":", 1) if ":" in text else ("", text)
    if region and not re.fullmatch(r"[a-z]{2}(-[a-z0-9]+)?|zone", region):
        return None  # In source:maxspeed, "survey:2019" is a date.
    country = region.partition("-")[0]
    unit = _MPH if country in _IN_MPH else KMH
    found = re.fullmatch(r"(?:zone:?)?(\d+(?:\.\d*)?)\s*([a-z/]*)", zone)
    if found and found[2] in _UNITS:
        # Shapefiles have 0 for "not known".
        return float(found[1]) * (_UNITS[found[2]] if found[2] else unit) or inf
    if implied := _IMPLIED.get(text) or _IMPLIED.get(f"{country}:{zone}"):
        return implied * unit
    return _ANYWHERE[zone] * KMH if zone in _ANYWHERE else None
