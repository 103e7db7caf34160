"""The law that keeps bodies out of each other and out of walls.

Between two convex shapes there is a clear strip. If their velocities do not close it before the
next refresh, they cannot meet, however fast they go. The law only ever takes speed away, and bodies
at rest do not meet, so it always comes to an answer.
"""

from dataclasses import dataclass

import numpy as np

from evsim.bodies.arrays import Floats, Rows, least_of_each
from evsim.bodies.geometry import dot, planar, unit
from evsim.bodies.motion.contacts import WALL, Contacts, coming
from evsim.bodies.motion.footprints import SKIN, TOUCHING
from evsim.bodies.motion.laws import out_of_bounds
from evsim.bodies.motion.reaction import BuiltInLaw, Reaction

_NOISE = 1e-13
# The rounds until which a body slides along what it meets, and then slows. After that it stops.
_SLIDING, _SLOWING = 4, 8


@dataclass(frozen=True)
class Collisions(BuiltInLaw):
    """Bodies stop at, or slide along, walls and each other. Nothing bounces or is shoved."""

    def __call__(self, reaction: Reaction) -> None:
        for restrain in reaction._restraints:
            restrain(reaction)
        corner = abs(reaction._physics.table.half[reaction._rows])
        while contacts := coming(reaction, abs(reaction.turn) * corner * reaction.span):
            _Solver(reaction, contacts).solve()
            # One may have slid out of bounds. Once stopped it stays so, which ends the loop.
            if reaction._missing or not len(stopped := out_of_bounds(reaction)):
                return
            reaction.velocity[stopped] = 0.0


class _Solver:
    """Works in distances over the reaction's span. After the reacting bodies come the others, one
    for each contact with one, whose motion is not this reaction's to change."""

    def __init__(self, reaction: Reaction, contacts: Contacts) -> None:
        self.reaction, self.contacts = reaction, contacts
        physics, rows = reaction._physics, reaction._rows
        table, self.count = physics.table, len(rows)
        place = np.full(table.size + 1, -1)  # The last is WALL's.
        place[rows] = np.arange(self.count)
        self.a, self.b = contacts.first, place[contacts.second]
        outside = np.flatnonzero(self.b < 0)
        self.b[outside] = self.count + np.arange(len(outside))
        others = contacts.second[outside]
        moving = (others != WALL) * reaction.span
        steps = np.concatenate(
            [reaction.velocity * reaction.span, table.velocity[others] * moving[:, None]]
        )
        self.step, self.rise = planar(steps), steps[:, 2]
        own = abs(reaction.turn * table.half[rows]) * reaction.span
        self.spin = np.concatenate([own, abs(table.turn[others] * table.half[others]) * moving])
        self.slope = physics.slope
        # One is over the other, so the strip between them is level.
        self.stacked = (contacts.gap < -TOUCHING) & (contacts.headroom > -TOUCHING)
        self.room = np.maximum(contacts.gap - SKIN, 0.0)
        self.headroom = np.where(
            contacts.headroom > -TOUCHING, np.maximum(contacts.headroom - SKIN, 0.0), -np.inf
        )

    def solve(self) -> None:
        a, b, reaction = self.a, self.b, self.reaction
        across, upward = abs(self.step), abs(self.rise) + self.slope * abs(self.step)
        across += self.spin
        close = self.stacked | (across[a] + across[b] > self.room)
        close = np.flatnonzero(close & (upward[a] + upward[b] > self.headroom))
        if self.spin.any():
            self._hold_turns(close[~self.stacked[close]])
        changed = np.zeros(len(self.step), bool)
        pending, rounds = close, 0
        while not reaction._missing and len(moved := self._resolve(pending, rounds)):
            changed[moved] = True
            lately = np.zeros(len(self.step), bool)
            lately[moved] = True
            pending, rounds = close[lately[a[close]] | lately[b[close]]], rounds + 1
        if rounds:
            which = np.flatnonzero(changed)
            steps = np.column_stack([self.step.real, self.step.imag, self.rise])
            steps[abs(steps) < _NOISE] = 0.0
            reaction.velocity[which] = steps[which] / reaction.span

    def _hold_turns(self, k: Rows) -> None:
        """A corner that swings uses up room too."""
        a, b, reaction = self.a[k], self.b[k], self.reaction
        theirs = np.where(b < self.count, 0.0, self.spin[b])
        ours, room = self.spin[a] + self.spin[b] - theirs, self.room[k] - theirs
        if (late := room < -_NOISE).any():
            reaction._missing.append(self.contacts.second[k[late]])
        tight = (ours > room) & (ours > 0)
        scale = np.ones(len(self.spin))
        for side in (a, b):
            np.minimum.at(scale, side[tight], room[tight].clip(0) / ours[tight])
            self._note(k[tight & (self.spin[side] > 0) & (side < self.count)], side is a)
        reaction.turn *= scale[: self.count]
        self.spin[: self.count] *= scale[: self.count]
        self.room[k] = np.maximum(self.room[k] - self.spin[a] - self.spin[b], 0.0)

    def _excess(self, k: Rows) -> tuple[Rows, Floats]:
        """The contacts that would close, and by how much too much."""
        contacts, a, b = self.contacts, self.a[k], self.b[k]
        step = self.step[a] - self.step[b]
        across = dot(step, contacts.normal[k]) - self.room[k]
        upward = contacts.up[k] * (self.rise[a] - self.rise[b]) - self.headroom[k]
        if self.slope:
            upward += self.slope * (abs(self.step[a]) + abs(self.step[b]))
        excess = np.where(self.stacked[k], upward, across)
        hit = (excess > _NOISE) & (upward > _NOISE)
        k, excess = k[hit], excess[hit]
        if len(k):  # It may be going past.
            one, other, side = contacts.a.take(k), contacts.b.take(k), unit(1j * step[hit])
            clear = (
                abs(dot(other.centre - one.centre, side)) - one.extent(side) - other.extent(side)
            )
            hit = self.stacked[k] | (clear - self.spin[a[hit]] - self.spin[b[hit]] < SKIN)
            k, excess = k[hit], excess[hit]
        return k, excess

    def _resolve(self, k: Rows, rounds: int) -> Rows:
        """Each body gives way at its worst contact, by its share. Gives those that did."""
        k, excess = self._excess(k)
        if not len(k):
            return k
        contacts, both = self.contacts, np.concatenate([self.a[k], self.b[k]])
        stacked = np.tile(self.stacked[k], 2)
        normal = np.concatenate([contacts.normal[k], -contacts.normal[k]])
        up = np.concatenate([contacts.up[k], -contacts.up[k]])
        step, rise = self.step[both], self.rise[both]
        rising = np.maximum(up * rise, 0.0)
        own = np.where(stacked, rising + self.slope * abs(step), np.maximum(dot(step, normal), 0.0))
        own[both >= self.count] = 0.0
        total = own[: len(k)] + own[len(k) :]
        if (late := (excess > total + _NOISE) & (self.b[k] >= self.count)).any():
            self.reaction._missing.append(contacts.second[k[late]])
            return k[:0]
        share = np.tile(np.minimum(excess / np.maximum(total, 1e-300), 1.0), 2)
        closing = np.flatnonzero(own > 0)
        worst = closing[least_of_each(both[closing], -(own * share)[closing])]
        who, share = both[worst], share[worst]
        if rounds < _SLIDING:
            level = stacked[worst]
            self.step[who] -= share * np.where(
                level, step[worst] * (self.slope > 0), normal[worst] * own[worst]
            )
            self.rise[who] -= share * level * (up * rising)[worst]
        else:
            kept = 1 - share if rounds < _SLOWING else 0.0
            self.step[who] *= kept
            self.rise[who] *= kept
        self._note(k[worst[worst < len(k)]], True)
        self._note(k[worst[worst >= len(k)] - len(k)], False)
        return who

    def _note(self, k: Rows, first: bool) -> None:
        """The first, or the second, of each of these contacts was held back by the other."""
        if len(k):
            reaction = self.reaction
            one, other = reaction._rows[self.a[k]], self.contacts.second[k]
            held, by = (one, other) if first else (other, one)
            obstacles = np.where(by == WALL, None, reaction._physics.table.body[by])  # type: ignore[call-overload]
            reaction._blocked.append((held, obstacles))
