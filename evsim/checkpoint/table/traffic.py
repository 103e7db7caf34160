"""What is stored of vehicles, junctions and lights."""

from evsim.checkpoint.table.entry import Stored

TRAFFIC = [
    Stored(
        "traffic",
        "bodies.roads.traffic:Traffic",
        "lanes drives=journeys paused stopped_in_junction junctions lights green",
        rebuilt="roads tracks layout table",
    ),
    Stored(
        "lanes",
        "bodies.roads.lanes:Lanes",
        "physics tick vehicles=on",
        rebuilt="table tracks span links ring",
    ),
    Stored(
        "drive state",
        "bodies.roads.journeys:Journey",
        "drive target streets end goals began resumed abandoned stuck_since",
    ),
    Stored(
        "vehicle",
        "bodies.roads.vehicle:Vehicle",
        optional="acceleration deceleration headway gap",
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
