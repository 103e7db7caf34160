"""The laws that concern one body at a time."""

from dataclasses import dataclass

import numpy as np

from evsim.bodies.arrays import Flags, Floats, Rows, some, where
from evsim.bodies.geometry import norm
from evsim.bodies.motion.footprints import TOUCHING
from evsim.bodies.motion.reaction import BuiltInLaw, Reaction

# The points of a move at which the ground is held against the ceiling: at least and at most so
# many, and otherwise so many metres apart.
_FEWEST, _MOST, _APART = 16, 1024, 0.02


def _shorten(vectors: Floats, most: Floats) -> Flags:
    """Cut each to its greatest length. Gives those that were too long."""
    lengths = norm(vectors)
    over = lengths > most * (1 + 1e-12)
    if over.any():
        vectors[over] *= (most[over] / lengths[over])[:, None]
    return over


def _limit(wanted: Floats, before: Floats, most: Floats, change: Floats) -> Flags:
    over = _shorten(wanted, most)
    step = wanted - before
    sudden = _shorten(step, change)
    if sudden.any():
        wanted[sudden] = (before + step)[sudden]
        _shorten(wanted, most)  # The limit may have been lowered.
    return over | sudden


@dataclass(frozen=True)
class Limits(BuiltInLaw):
    """Holds each body to its greatest speed and acceleration, linear and angular."""

    def __call__(self, reaction: Reaction) -> None:
        physics, rows = reaction._physics, reaction._rows
        table = physics.table
        # A climb that cannot happen must not use up the limits.
        if not physics.spatial:
            reaction.velocity[:, 2] = 0.0
        elif physics.on_floor:
            reaction.velocity[~table.flies[rows], 2] = 0.0
        speed, change = table.max_speed[rows], table.max_acceleration[rows]
        if some(np.minimum(speed, change) < np.inf):
            change *= reaction._elapsed
            reaction._limited |= _limit(reaction.velocity, reaction.previous, speed, change)
        speed, change = table.max_turn[rows], table.max_turn_acceleration[rows]
        if some(np.minimum(speed, change) < np.inf):
            change *= reaction._elapsed
            before = table.turn[rows, None]
            reaction._limited |= _limit(reaction.turn[:, None], before, speed, change)


@dataclass(frozen=True)
class KeepOnFloor(BuiltInLaw):
    """Keeps those who walk on the ground, and those who fly between it and the ceiling."""

    def __call__(self, reaction: Reaction) -> None:
        physics, rows, climb = reaction._physics, reaction._rows, reaction.velocity[:, 2]
        flies = physics.table.flies[rows]
        climb[~flies] = 0.0
        k, clear = _squeezed(reaction)
        if len(k):
            reaction.velocity[k, :2] *= clear[:, None]
            reaction._blocked.append((rows[k], None))
        if not some(flies):
            return
        position = reaction.position[flies]
        z, tall = position[:, 2], physics.table.height[rows[flies]]
        floor, ceiling = physics.airspace(position)
        lowest = np.minimum(floor - z, 0.0) / reaction.span
        highest = np.maximum(ceiling - tall - z, 0.0) / reaction.span
        wanted = climb[flies]
        climb[flies] = wanted.clip(lowest, highest)
        if (held := climb[flies] != wanted).any():
            reaction._blocked.append((rows[flies][held], None))
        if len(k := _through_slabs(reaction)):
            reaction.velocity[k] = physics.slabs.shortened(*_moves(reaction, k)) / reaction.span
            reaction._blocked.append((rows[k], None))


def out_of_bounds(reaction: Reaction) -> Rows:
    """The places of those whose motion `KeepOnFloor` would cut short."""
    return np.concatenate([_through_slabs(reaction), _squeezed(reaction)[0]])


def _squeezed(reaction: Reaction) -> tuple[Rows, Floats]:
    """Those whom rising ground would lift through the ceiling, and the share of each move that is
    clear."""
    physics, rows = reaction._physics, reaction._rows
    if not (physics.space.ceiling and physics.uneven):
        return rows[:0], np.empty(0)
    steps, flies = reaction.velocity[:, :2] * reaction.span, physics.table.flies[rows]
    highest, lengths = physics.space.ceiling - physics.table.height[rows], norm(steps)
    lifted = (lengths > 0) & (~flies | (physics.slabs is None))
    k = where(lifted & (reaction.position[:, 2] + physics.slope * lengths > highest))
    if not len(k):
        return k, np.empty(0)
    count = int(np.clip(lengths[k].max() / _APART, _FEWEST, _MOST))
    starts, shares = reaction.position[k], np.arange(1, count + 1)[:, None] / count
    points = (starts[:, None, :2] + shares * steps[k, None]).reshape(-1, 2)
    z = physics.ground.follow(starts.repeat(count, axis=0), points).reshape(-1, count)
    over = z > np.maximum(highest[k] + TOUCHING, starts[:, 2])[:, None]
    hit = over.any(axis=1)
    return k[hit], over.argmax(axis=1)[hit] / count


def _through_slabs(reaction: Reaction) -> Rows:
    """The places of the flyers that would go into a floor or a flight of stairs."""
    physics = reaction._physics
    if physics.slabs is None or not (flies := physics.table.flies[reaction._rows]).any():
        return reaction._rows[:0]
    k = np.flatnonzero(flies & reaction.velocity.any(axis=1))
    return k[physics.slabs.hit(*_moves(reaction, k))]  # type: ignore[no-any-return]


def _moves(reaction: Reaction, k: Rows) -> tuple[Floats, ...]:
    table, rows = reaction._physics.table, reaction._rows[k]
    steps = reaction.velocity[k] * reaction.span
    return reaction.position[k], steps, table.enclosing_radius[rows], table.height[rows]
