"""Contacts: the pairs of a reacting body and something that it may meet before the next refresh."""

from typing import NamedTuple

import numpy as np

from evsim.bodies.arrays import Floats, Rows
from evsim.bodies.geometry import Planar, norm
from evsim.bodies.motion.footprints import Footprints, separation
from evsim.bodies.motion.kinematics import Kinematics
from evsim.bodies.motion.reaction import Reaction

WALL = -1
_Candidates = tuple[tuple[Rows, Rows], tuple[Rows, Rows]]  # As `measure` takes them.


class Contacts(NamedTuple):
    """Each pair, from the first to the second. A gap below zero is an overlap."""

    first: Rows  # Its place among the bodies asked about.
    second: Rows  # Its row in the table, or WALL.
    a: Footprints
    b: Footprints
    normal: Planar
    gap: Floats
    up: Floats  # 1 if the second is the higher, and -1 if not.
    headroom: Floats  # The gap between them in z.


def measure(
    physics: Kinematics,
    own: Footprints,
    feet: Floats,
    tops: Floats,
    bodies: tuple[Rows, Rows],
    walls: tuple[Rows, Rows],
) -> Contacts:
    """The contacts of upright shapes, given pairs of a place among them and a row or a wall."""
    (i, rows), (k, numbers) = bodies, walls
    space, there = physics.space, physics.positions(rows)
    b = physics.footprints(rows, there)
    low, high = there[:, 2], there[:, 2] + physics.table.height[rows]
    if len(k):
        b = b.join(space._evsim_walls.footprints.take(numbers))
        heights = space._evsim_walls.heights[numbers]
        low, high = np.concatenate([low, heights[:, 0]]), np.concatenate([high, heights[:, 1]])
        i, rows = np.concatenate([i, k]), np.concatenate([rows, np.full(len(k), WALL)])
    a = own.take(i)
    above, below = low - tops[i], feet[i] - high
    headroom = np.maximum(above, below) if physics.spatial else np.full(len(i), -np.inf)
    return Contacts(i, rows, a, b, *separation(a, b), np.where(above > below, 1.0, -1.0), headroom)


def coming(reaction: Reaction, spin: Floats) -> Contacts | None:
    """Those that the reaction might close, each pair once. `spin` is how far corners swing."""
    physics, rows = reaction._physics, reaction._rows
    table, position = physics.table, reaction.position
    sweep = norm(reaction.velocity) * reaction.span + spin
    known = reaction._nearby is not None and reaction._nearby.covers(sweep)
    if (candidates := (_look_up if known else _search)(reaction, sweep)) is None:
        return None
    (i, found), walls = candidates
    sweeps = np.full(table.size, -1.0)
    sweeps[rows] = sweep
    first = (sweep[i] > sweeps[found]) | ((sweep[i] == sweeps[found]) & (rows[i] > found))
    keep = first & table.solid[rows[i]] & table.solid[found] & ~table.on_road[found]
    if not (len(walls[0]) or keep.any()):
        return None
    z, own = position[:, 2], physics.footprints(rows, position)
    return measure(physics, own, z, z + table.height[rows], (i[keep], found[keep]), walls)


def _search(reaction: Reaction, sweep: Floats) -> _Candidates:
    physics, rows = reaction._physics, reaction._rows
    if reaction._everybody:  # The faster of each pair finds it.
        asking = np.flatnonzero(sweep)
        others = sweep[asking]
    else:
        asking = np.arange(len(rows))
        others = np.maximum(sweep, physics.top_speed * reaction.span)
    centres = reaction.position[asking, :2]
    radii = physics.table.enclosing_radius[rows[asking]] + sweep[asking]
    i, found = physics.near(centres, radii + others)
    k, walls = physics.walls_near(centres, radii, physics.table.flies[rows[asking]])
    return (asking[i], found), (asking[k], walls)


def _look_up(reaction: Reaction, sweep: Floats) -> _Candidates | None:
    """The same, from what an earlier law has found. None if plainly nothing meets."""
    physics, rows, nearby = reaction._physics, reaction._rows, reaction._nearby
    i = fixed = rows[:0]
    if index := physics._indexes[True]:
        radii = physics.table.enclosing_radius[rows] + sweep
        i, fixed = index.near(reaction.position[:, :2], radii)
    if not (len(i) or nearby.any_closes(reaction.velocity * reaction.span)):
        return None
    bodies, walls = nearby.within(sweep)
    found = np.concatenate([rows[bodies.j], rows[bodies.i], fixed])
    return (np.concatenate([bodies.i, bodies.j, i]), found), walls[:2]
