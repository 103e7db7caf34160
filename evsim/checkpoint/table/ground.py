"""What is stored of the ground, its doors and fields, and perception."""

from evsim.checkpoint.table.entry import Stored

GROUND = [
    Stored(
        "ground",
        "bodies.land.ground:Ground",
        "plan=_evsim_plan heightmap=_evsim_heightmap projection=_evsim_projection",
        rebuilt="width height origin areas doors _evsim_geometry",
        rebuild="_evsim_build",
        extensible=True,
    ),
    Stored("floor plan", "bodies.land.plans:Plan", "floors stairs areas edges_are_walls"),
    Stored(
        "floor",
        "bodies.land.plans:Floor",
        "z outline=cover without_stairs=slab blocked walkable walls doors",
    ),
    Stored(
        "stairs",
        "bodies.land.stairs:Stairs",
        "foot direction=up run width lower upper",
        rebuilt="label",
    ),
    Stored("goal", "bodies.land.goals:Goal", "points areas"),
    Stored("path", "bodies.land.navigation:Path", "points length"),
    Stored(
        "environment agent",
        "bodies.processes.process:Process",
        optional="physics=_evsim_physics started=_evsim_started",
    ),
    Stored(
        "door",
        "bodies.processes.doors:Door",
        optional="name state cycle cycle_timer=_evsim_cycle_timer "
        "closing_timer=_evsim_closing_timer",
    ),
    Stored("cycle door", "bodies.processes.doors:Door._evsim_cycle_to"),
    Stored("try to shut door", "bodies.processes.doors:Door._evsim_try_to_shut"),
    Stored(
        "field",
        "bodies.processes.fields:Field",
        optional="cell evaporation diffusion extinction z through_walls amounts=_evsim_amounts "
        "period_number=_evsim_period sources=_evsim_sources shut_doors=_evsim_shut "
        "inner_points=_evsim_inner_points",
        rebuilt="_evsim_lattice _evsim_grid",
    ),
    Stored(
        "field amounts",
        "bodies.processes.diffusion:Diffusion",
        "evaporation period start spreading deposited since rates",
        rebuilt="_terms _fastest_rate _mixing _orders",
    ),
    Stored("field source", "bodies.processes.fields:_Source", "body rate cells weights"),
    Stored("fields", "bodies.processes.fields:_Fields", "fields sources_moved_at=_followed"),
    Stored("emit", "bodies.processes.fields:Emit", optional="rate"),
    Stored("sphere", "bodies.sight.frustums:Sphere", "radius"),
    Stored(
        "pyramid",
        "bodies.sight.frustums:Pyramid",
        "far angle vertical_angle near",
        rebuilt="_evsim_slopes _evsim_left _evsim_circle",
    ),
    Stored(
        "pedestrian view",
        "bodies.sight.frustums:PedestrianView",
        "radius far angle vertical_angle",
        rebuilt="_evsim_parts _evsim_circle",
    ),
    Stored(
        "percept",
        "bodies.sight.perception:Percept",
        "body classification distance position velocity visible",
    ),
]
