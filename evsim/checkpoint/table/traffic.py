"""What is stored of vehicles, junctions and lights."""

from evsim.checkpoint.table.entry import Stored

TRAFFIC = [
    Stored(
        "traffic",
        "bodies.roads.traffic:Traffic",
        "lanes drives=journeys paused junctions lights green",
        optional="zones waiting offers moved crossings stopped_in_junction",
        rebuilt="roads tracks layout table strips",
    ),
    Stored(
        "lanes",
        "bodies.roads.lanes:Lanes",
        "physics tick vehicles=on",
        optional="passages clusters widest",
        rebuilt="table network tracks paths span links ring",
    ),
    Stored("passage", "bodies.roads.paths:Passage", "vehicle row path size start passed over"),
    Stored("zones", "bodies.roads.zones:Zones", "lanes conflicts"),
    Stored(
        "conflict",
        "bodies.roads.zones:Conflict",
        "first second enter leave clear lead merge zone handed",
    ),
    Stored("conflict zone", "bodies.roads.zones:Zone"),
    Stored("occupy zone", "bodies.roads.zones:Occupy"),
    Stored(
        "pedestrian crossing", "bodies.roads.crossing:Crossing", optional="width strip=_evsim_strip"
    ),
    Stored("add mapped lights", "bodies.roads.junction:Junction._evsim_add_mapped_lights"),
    Stored(
        "drive state",
        "bodies.roads.journeys:Journey",
        "drive target streets end goals began resumed=applied abandoned stuck_since",
    ),
    Stored(
        "vehicle",
        "bodies.roads.vehicle:Vehicle",
        optional="acceleration deceleration headway gap critical_gap",
        rebuilt="_evsim_start",
    ),
    Stored("drive", "bodies.roads.vehicle:Drive", optional="destination route speed lane offset"),
    Stored("intelligent driver", "bodies.roads.laws:IntelligentDriver", "exponent"),
    Stored(
        "following",
        "bodies.roads.laws:Following",
        "time span speed wanted previous gap leader table=_table rows=_rows",
    ),
    Stored("junction", "bodies.roads.junction:Junction", optional="number=_evsim_index"),
    Stored("cross junction", "bodies.roads.traffic:Cross"),
    Stored("next junction", "bodies.roads.junction:next_junction"),
    Stored(
        "light",
        "bodies.roads.light:Light",
        optional="state phases offset link=_evsim_link timer=_evsim_timer",
    ),
    Stored("next light phase", "bodies.roads.light:Light._evsim_next_phase"),
]
