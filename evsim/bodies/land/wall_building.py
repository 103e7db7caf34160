"""The walls of a plan, with the heights that let a walker climb stairs and never leave a floor."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import shapely

from evsim.bodies.arrays import Floats, Ints
from evsim.bodies.land.heightmap import Heightmap
from evsim.bodies.land.plans import HEADROOM, Plan
from evsim.bodies.land.shapes import grown, outline, segments_of
from evsim.bodies.motion.walls import Walls

RAIL = 1.0  # Above the head of the stairs.
REACH = 1.0  # How far past an end of the stairs the front of a body on them may be.
_MARGIN = 1e-3


@dataclass(frozen=True)
class _Run:
    """Lines that share their heights."""

    lines: Any
    foot: float
    top: float
    opaque: bool = True
    door: int = -1
    whole: tuple[float, float] | None = None  # Its foot and top, before stairs cut them short.


def build_walls(plan: Plan, terrain: Heightmap | None) -> tuple[Walls, Ints, Floats]:
    """The walls, the floor that each stands on (-1 for the sides of stairs), and whole heights.

    Walls near stairs are cut short so that bodies pass. Sight, reaches and fields meet them whole.
    """
    doors = tuple(dict.fromkeys(name for floor in plan.floors for name, _ in floor.doors))
    runs = [(k, run) for k in range(len(plan.floors)) for run in _storey(plan, k, doors)]
    for stairs in plan.stairs:
        top = plan.floors[stairs.upper].z + RAIL
        sides = shapely.multilinestrings(stairs.sides())
        runs.append((-1, _Run(sides, _foot(plan, stairs.lower), top, opaque=False)))
    if terrain is not None:
        runs = [(level, part) for level, run in runs for part in _on_terrain(run, terrain)]
    pieces = [segments_of(run.lines) for _, run in runs]
    which = np.repeat(np.arange(len(runs)), [len(piece) for piece in pieces])
    walls = Walls(
        np.concatenate(pieces).reshape(-1, 4),
        np.array([(run.foot, run.top) for _, run in runs], dtype=float)[which],
        np.array([run.opaque for _, run in runs], dtype=bool)[which],
        np.array([run.door for _, run in runs], dtype=np.intp)[which],
        doors,
    )
    whole = np.array([run.whole or (run.foot, run.top) for _, run in runs], dtype=float)
    return walls, np.array([level for level, _ in runs], dtype=np.intp)[which], whole[which]


def _foot(plan: Plan, level: int) -> float:
    return plan.floors[level].z if level else -np.inf


def _split(runs: list[_Run], zone: Any, **limits: Any) -> list[_Run]:
    """The runs, with their parts inside `zone` given a lower `top` or a higher `foot`."""
    shapely.prepare(zone)
    result = []
    for run in runs:
        top, foot = min(run.top, limits.get("top", np.inf)), limits.get("foot", -np.inf)
        inside = replace(run, top=top, foot=max(run.foot, min(foot, (run.foot + top) / 2)))
        if inside == run or not zone.intersects(run.lines):
            result.append(run)
        else:
            result += [
                replace(run, lines=run.lines - zone),
                replace(inside, lines=run.lines & zone),
            ]
    return result


def _storey(plan: Plan, level: int, doors: tuple[str, ...]) -> list[_Run]:
    floor, foot = plan.floors[level], _foot(plan, level)
    wells = [stairs for stairs in plan.stairs if stairs.lower <= level <= stairs.upper]
    edges = outline(shapely.simplify(floor.slab, 1e-9))
    for stairs in wells:
        ends = [0.0] * (stairs.lower == level) + [stairs.run] * (stairs.upper == level)
        open_to = shapely.linestrings([*stairs.sides(), *map(stairs.across, ends)])
        edges -= shapely.union_all(shapely.buffer(open_to, 1e-4, cap_style="square"))
    # An edge with more floor beyond it, at this height or below, is a balcony's and hides nothing.
    indoors = grown(shapely.union_all([f.cover for f in plan.floors[: level + 1]]), -_MARGIN)
    runs = [
        _Run(edges - indoors, foot, np.inf, opaque=plan.edges_are_walls),
        _Run(edges & indoors, foot, np.inf, opaque=False),
        _Run(outline(floor.blocked), foot, np.inf, opaque=False),
    ]
    for wall, tall in floor.walls:
        lines = outline(wall) if wall.area else wall
        for stairs in wells:
            if lines.intersects(well := grown(stairs.box(), -0.05)):
                lines -= well
        runs.append(_Run(lines, foot, floor.z + tall))
    for name, segment in floor.doors:
        runs.append(_Run(shapely.LineString(segment), foot, np.inf, door=doors.index(name)))
    for above in plan.floors[level + 1 :]:
        runs = _split(runs, grown(above.cover, _MARGIN), top=above.z)
    for stairs in wells:
        runs = [replace(run, whole=run.whole or (run.foot, run.top)) for run in runs]
        low, high = plan.floors[stairs.lower].z, plan.floors[stairs.upper].z
        if level < stairs.upper:  # Those who near the head pass over what stands under it.
            zone = stairs.box(stairs.run / 2, stairs.run + REACH)
            runs = _split(runs, zone, top=(floor.z + high) / 2)
        if floor.z - low >= HEADROOM:  # And those at the foot pass under the stairwell's rail.
            runs = _split(runs, stairs.box(-REACH, stairs.run / 2), foot=low + HEADROOM + 0.6)
    return runs


def _on_terrain(run: _Run, terrain: Heightmap) -> list[_Run]:
    """A low wall on uneven ground, in steps that each have its height above the ground."""
    if run.top == np.inf:
        return [run]
    pieces: Floats = segments_of(shapely.segmentize(run.lines, max(terrain.cell, 1.0)))
    ground = terrain._evsim_at(pieces.reshape(-1, 2)).reshape(-1, 2).max(axis=1)
    return [
        replace(run, lines=shapely.LineString(piece), top=run.top + z)
        for piece, z in zip(pieces, ground, strict=True)
    ]
