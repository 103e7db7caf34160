"""What a viewer draws of an environment, a field and a frustum, as plain data."""

from math import ceil, inf
from typing import Any

import numpy as np

from evsim.bodies.environment import Environment
from evsim.bodies.processes.fields import Field
from evsim.bodies.roads.graph import LANE
from evsim.bodies.sight.frustums import Frustum, PedestrianView, Sphere

_PICTURE = 100  # Cells to a side of a field's, at most.


def describe_environment(space: Environment) -> dict[str, Any]:
    """What does not change."""
    ground, roads = space._evsim_pictures()
    return {
        "dimensions": space.dimensions,
        "ceiling": space.ceiling,
        "ground": ground,
        "roads": space.roads and _roads(space.roads._evsim_network, roads),
        "walls": _walls(space.ground._evsim_geometry) if space.ground else [],
        "doors": [*space._evsim_walls.doors],
    }


def _roads(network: Any, picture: dict[str, Any]) -> dict[str, Any]:
    """With their names, and the streets on which speeds and queues are counted.

    A street is the lanes of one direction, from the edge of one junction to that of the next.
    A junction, or meeting, may be made of several of the picture's nodes.
    """
    layout, streets = network.layout, []
    numbers = {junction: number for number, junction in enumerate(layout.junctions)}
    for link in layout.streets:
        line, lanes = layout.lines[link], layout.lanes[link]
        start, stop = layout.setbacks[link], line.length - layout.setbacks[link ^ 1]
        marks = [start, *line.along[(line.along > start + 0.1) & (line.along < stop - 0.1)], stop]
        middle = (network.tracks.offset(link, 0) + network.tracks.offset(link, lanes - 1)) / 2
        streets.append(
            {
                "segment": link // 2,
                "points": line.at(marks, middle).round(2).tolist(),
                "width": lanes * LANE,
                "into": numbers.get(layout.junction_after(link)),
            }
        )
    named = zip(picture["segments"], network.segments, strict=True)
    meetings = [layout.nodes[nodes].mean(axis=0) for nodes in layout.junctions.values()]
    return picture | {
        "segments": [drawn | {"name": segment.name} for drawn, segment in named],
        "streets": streets,
        "meetings": np.round(meetings, 2).tolist(),
    }


def _walls(ground: Any) -> list[list[Any]]:
    """The rest are the edges of floors, stairs and blocked ground, which are drawn as those."""
    walls, floors = ground.walls, ground.wall_floors
    columns = walls.segments.round(2), floors, walls.heights[:, 1].round(2), walls.door
    return [
        [*ends, floor, top if top < inf else None, door]
        for ends, floor, top, door in zip(*(c[walls.opaque].tolist() for c in columns), strict=True)
    ]


def describe_field(field: Field) -> list[dict[str, Any]]:
    """A picture for each floor, with the field's own first."""
    lattice = field._evsim_lattice
    floors = zip(lattice.heights.tolist(), field._evsim_layers(), strict=True)
    return [_floor_of_field(lattice, z, values) for z, values in floors]


def _floor_of_field(lattice: Any, z: float, values: Any) -> dict[str, Any]:
    """Means over blocks of cells, as rows from y = 0 up. The last of each may be cut short."""
    block = ceil(max(values.shape) / _PICTURE)
    for axis, count in enumerate(values.shape):
        starts = np.arange(0, count, block)
        sizes = np.expand_dims(np.diff(starts, append=count), 1 - axis)
        values = np.add.reduceat(values, starts, axis) / sizes
    cell = [lattice.dx * block, lattice.dy * block]
    rounded = [[float(f"{value:.3g}") for value in row] for row in values.tolist()]
    return {"cell": cell, "z": z, "values": rounded}


def describe_frustum(frustum: Frustum) -> list[dict[str, Any]]:
    """The outline of each of its parts."""
    parts = frustum._evsim_parts if isinstance(frustum, PedestrianView) else [frustum]
    return [*map(_outline, parts)]


def _outline(part: Frustum) -> dict[str, Any]:
    plan, lines = ([np.round(line, 3).tolist() for line in part._evsim_outline(n)] for n in (2, 3))
    radius = part.radius if isinstance(part, Sphere) else None
    return {"plan": plan[0], "lines": lines, "radius": radius}
