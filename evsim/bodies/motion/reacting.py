"""From the influences on some bodies, through the laws, to their new motion."""

from __future__ import annotations

from collections.abc import Iterable
from math import tau
from typing import Any

import numpy as np

from evsim.bodies.arrays import Floats, Rows
from evsim.bodies.motion.kinematics import Kinematics
from evsim.bodies.motion.reaction import Reaction, apply_checked, is_built_in

_MOST_RETRIES = 3  # Of a reaction that keeps drawing in more bodies. Then everybody reacts.


def apply_laws(
    physics: Kinematics, parts: Iterable[Any], rows: Rows, everybody: bool
) -> tuple[Rows, Floats, Floats]:
    """Gives all the rows that had to react, with their velocities and rates of turn."""
    table, tries = physics.table, 0
    while True:
        physics.rebase(rows)
        reaction = Reaction(physics, rows, everybody)
        for part in parts:
            part.steer(reaction)
        _face(reaction)
        for law in physics.space.laws:
            if is_built_in(law):
                law(reaction)
            else:
                apply_checked(law, reaction, velocity=(len(rows), 3), turn=(len(rows),))
        if not reaction._missing:
            break
        rows, tries = np.unique(np.concatenate([rows, *reaction._missing])), tries + 1
        if tries > _MOST_RETRIES:
            rows, everybody = np.flatnonzero(table.live & ~table.fixed & ~table.on_road), True
    table.limited[rows[reaction._limited]] = physics.tick
    for held, obstacles in reaction._blocked:
        table.blocked[held], table.obstacle[held] = physics.tick, obstacles
    if not physics.spatial:
        reaction.velocity[:, 2] = 0.0
    return rows, reaction.velocity, reaction.turn


def _face(reaction: Reaction) -> None:
    """Turn those that face their way toward it."""
    physics, rows, (x, y, _) = reaction._physics, reaction._rows, reaction.velocity.T
    if not len(which := np.flatnonzero(physics.table.faces[rows] & ((x != 0) | (y != 0)))):
        return
    angle = (np.arctan2(y[which], x[which]) - reaction.heading[which] + tau / 2) % tau - tau / 2
    left = np.maximum(abs(angle), 1e-300)
    # No faster than lets it stop there.
    most = np.sqrt(physics.table.max_turn_acceleration[rows[which]] * left)
    rate = np.minimum(left / physics.space.refresh, most)
    reaction.turn[which] += np.sign(angle) * rate * (left > 1e-9)
