"""The laws that concern one body at a time."""

from dataclasses import dataclass

import numpy as np

from evsim.bodies.arrays import Flags, Floats, Rows
from evsim.bodies.geometry import norm
from evsim.bodies.motion.reaction import BuiltInLaw, Reaction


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
        physics, rows, elapsed = reaction._physics, reaction._rows, reaction._elapsed
        table = physics.table
        # A climb that cannot happen must not use up the limits.
        reaction.velocity[(physics.on_floor & ~table.flies[rows]) | (not physics.spatial), 2] = 0.0
        most = table.max_speed[rows], table.max_acceleration[rows] * elapsed
        reaction._limited |= _limit(reaction.velocity, reaction.previous, *most)
        most = table.max_turn[rows], table.max_turn_acceleration[rows] * elapsed
        reaction._limited |= _limit(reaction.turn[:, None], table.turn[rows, None], *most)


@dataclass(frozen=True)
class KeepOnFloor(BuiltInLaw):
    """Keeps those who walk on the ground, and those who fly between it and the ceiling."""

    def __call__(self, reaction: Reaction) -> None:
        physics, rows, climb = reaction._physics, reaction._rows, reaction.velocity[:, 2]
        flies = physics.table.flies[rows]
        climb[~flies] = 0.0
        if not flies.any():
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
        if len(k := through_slabs(reaction)):
            reaction.velocity[k] = physics.slabs.shortened(*_moves(reaction, k)) / reaction.span
            reaction._blocked.append((rows[k], None))


def through_slabs(reaction: Reaction) -> Rows:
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
