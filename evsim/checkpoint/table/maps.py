"""What is stored of what was read from a map."""

from evsim.checkpoint.table.entry import Stored

MAPS = [
    Stored("projection", "bodies.maps.reading:Projection", "origin crs plane shift unit"),
    Stored(
        "heightmap",
        "bodies.land.heightmap:Heightmap",
        "cell padded_heights=_evsim_grid blocked=_evsim_closed",
        rebuilt="width height _evsim_steepest",
        rebuild="_evsim_measure",
        extensible=True,
    ),
    Stored(
        "roads",
        "bodies.roads.road_map:Roads",
        "segments nodes=_evsim_nodes side=_evsim_side laws projection=_evsim_projection",
        optional="marks summary",
        rebuilt="width height _evsim_network",
        rebuild="_evsim_build",
        extensible=True,
    ),
    Stored(
        "road segment",
        "bodies.roads.graph:Segment",
        "name lanes centre_line=_line nodes=_nodes",
        optional="rank roundabout",
    ),
    Stored("road mark", "bodies.roads.marks:Mark", "kind at heading"),
    Stored(
        "centre line",
        "bodies.roads.line:Line",
        "along points headings speed_limits=limits",
        optional="speed_limits_back=limits_back",
    ),
]
