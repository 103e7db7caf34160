"""The pedestrian law, after the collision-free speed model of Tordeux, Chraibi and Seyfried (2016).

That model is `_repulsion` and `_free_speed`, with every neighbour given the same weight. It has no
walls or slopes, nobody in it stands by choice or looks ahead, and two walkers can wedge each other
in a door for ever. The rest adds those.
"""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any, ClassVar, cast

import numpy as np

from evsim.bodies.arrays import Flags, Floats, Rows, some, where
from evsim.bodies.body import Body
from evsim.bodies.geometry import Planar, as_xy, dot, planar_view, unit
from evsim.bodies.motion.reaction import BuiltInLaw, Reaction
from evsim.bodies.motion.table import CrowdColumns
from evsim.bodies.motion.walls import Pairs
from evsim.bodies.sight.frustums import PedestrianView
from evsim.bodies.walking.neighbours import Neighbours, View
from evsim.model import checks

# These were chosen on the experiments that benchmarks/experiments.py marks as fitted, so that a
# door of 1 m passes at most 2.2 people a second, and so that two crowds pass in a narrow door.
_SHOULDERS = 0.37  # Metres between centres, at which people repel each other as if they touched.
_PATH = 0.36  # Metres to either side, at which the time gap has fallen to nothing.
_WIDENING = 1.6  # Of the path, for each metre of gap. Or a staggered crowd would hardly slow.
_SETTLE = 0.2  # Seconds kept from the point at which the repulsions would turn a walker round.
_DODGE = 0.1  # The same, for one who meets another.
_BUFFER, _TO_WALL = 0.005, 0.1  # The metres kept clear of a wall, and the seconds from that line.
_BEHIND = 1.5  # How fast the share of the giving way rises, as one falls behind the other.
_FIRST = 0.4  # The share that is taken off the one who goes first, of two who meet.
_SIDESTEP = 0.4  # Of its speed, for a walker who goes sideways or back.
_BACK = 0.1  # Of the goal's pull: the most that draws one back from those who go the same way.
_UNDECIDED = 0.3  # Of the same. With less than this left of it, a walker slows.

_CLOSE = 0.3  # The gap within which people make room for each other.
_FADED = 7.0  # Fades, after which a repulsion is a thousandth of its strength.
_AHEAD = 1.0  # Seconds that a walker looks ahead.
_HEAD_ON = 0.1  # Metres to one's right, within which another counts as dead ahead.
_LATELY = 2.0  # Seconds over which progress is judged.
_REDUCED = 0.3  # The share of a turn that is left when it is reduced.
_LAST_STEP = 0.6  # Metres from the goal, within which it counts for more than keeping clear.
_YIELD_SPEED = 0.5  # The m/s at which one who stands makes room.
_SLOPE_STEP = 0.25  # Over which a slope is judged.
_SLOWEST = 0.45  # Of the speed on the level: about that on stairs.
_TINY = 1e-100  # Added to a divisor that may be zero.


class Pedestrian(Body):
    """A body that gives way to others, with a pedestrian's size and view."""

    radius = 0.15
    frustum = PedestrianView()
    _evsim_pedestrian = True


@dataclass(frozen=True)
class GiveWay(BuiltInLaw):
    """A law that makes pedestrians of all solid discs that do not fly: `laws=[GiveWay(), *LAWS]`.

    Each keeps `time_gap` seconds behind whoever is straight ahead. Others turn it away, with
    `strength` times its goal's pull when they touch, which falls by e for each `fade` metres
    between them. It keeps off walls, slows on slopes, and makes room if it stands in the way.
    """

    time_gap: float = 1.0
    strength: float = 5.0
    fade: float = 0.1
    _evsim_all_discs: ClassVar[bool] = True

    def __post_init__(self) -> None:
        for field in fields(self):
            checks.positive(getattr(self, field.name), f"GiveWay's {field.name}")

    def __call__(self, reaction: Reaction) -> None:
        physics = reaction._physics
        physics.has_walkers |= self._evsim_all_discs
        if physics.has_walkers:
            _Crowd(self, reaction).walk()


class WalkersGiveWay(GiveWay):
    """The one in `LAWS`. It steers each `Pedestrian`, and any other disc during a `Seek`."""

    _evsim_all_discs = False


class _Crowd:
    """Arrays go by place in the reaction. `desired` and `direction` are unit vectors, or zero."""

    def __init__(self, law: GiveWay, reaction: Reaction) -> None:
        self.law, self.reaction = law, reaction
        self.physics = cast(Any, reaction._physics)
        self.table: Any = self.physics.table
        table, rows = self.table, reaction._rows
        self.rows, self.count = rows, len(rows)
        self.here, self.wanted = planar_view(reaction.position), planar_view(reaction.velocity)
        self.speed = abs(self.wanted)
        self.desired = self.wanted / (self.speed + _TINY)
        self.view = view = View(reaction)
        able = (view.discs & ~table.flies)[rows]
        if pushing := self.physics.influences._following:
            able &= ~np.isin(table.id[rows], [*pushing])
        self.people = able if law._evsim_all_discs else able & view.flags("pedestrian")
        seeking = able & view.flags("seeking")
        self.going: Flags = (self.people | seeking) & (self.speed > 0)
        self.seeking: Flags = seeking & self.going
        self.machines = self.going & ~self.people  # They are steered only for their `Seek`.
        self.meeting = np.zeros(self.count, bool)  # Somebody is coming the other way.

    def walk(self) -> None:
        law, going, speed = self.law, self.going, self.speed
        if not some(going):
            return
        self._note_progress()
        sight = np.maximum(speed * max(law.time_gap, _AHEAD), _FADED * law.fade)
        others, walls = self.view.look(going, sight)
        if some(self.machines):  # One that is alone keeps to its shortest way.
            going &= self.people | (np.bincount(others.i, minlength=self.count) > 0)
        heed = self._heed()
        direction, repulsion = self._direction(others, sight, heed)
        if self.reaction._everybody and some(asked := self._in_the_way(others)):
            more, beside = self.view.look(asked, np.full(self.count, _YIELD_SPEED * law.time_gap))
            direction[asked] = self._sum(more, push := self._repulsion(more))[asked]
            self.desired[asked] = unit(direction[asked])
            speed[asked], going[asked] = _YIELD_SPEED, True
            others = Neighbours._make(map(np.concatenate, zip(others, more, strict=True)))
            walls = Pairs._make(map(np.concatenate, zip(walls, beside, strict=True)))
            repulsion = np.concatenate([repulsion, push])
        direction /= np.maximum(abs(direction), 1.0)
        self._follow_walls(walls, direction, heed)
        pull = abs(direction) + _TINY
        direction /= pull
        onward = np.maximum((direction * self.desired.conj()).real, 0.0)
        speed *= np.minimum(pull / _UNDECIDED, _SIDESTEP + (1 - _SIDESTEP) * onward)
        if self.physics.uneven:
            self._slow_on_slopes(where(going & self.people), direction)
        own = others.toward * direction.conj()[others.i]
        # Without this limit a dense crowd shakes, and its flow depends on the step.
        growth = np.bincount(others.i, repulsion * own.real**2, self.count) + _TINY
        speed = np.minimum(
            speed, pull * law.fade / (growth * np.where(self.meeting, _DODGE, _SETTLE))
        )
        velocity = direction * np.minimum(speed, self._free_speed(others, own))
        np.copyto(self.wanted, velocity, where=going)

    def _heed(self) -> Floats | None:
        """The share of its care for others that is left to each, if any is close to its goal."""
        if not some(self.seeking):
            return None
        rest = (self.table.distance_left - self.table.within)[self.rows]
        if not some(close := self.seeking & (rest < _LAST_STEP)):
            return None
        return np.where(close, np.maximum(rest / _LAST_STEP, 0.0), 1.0)

    # Which way to go.

    def _direction(
        self, others: Neighbours, sight: Floats, heed: Floats | None
    ) -> tuple[Planar, Floats]:
        """The goal's pull with all that the others add to it, and the repulsion of each."""
        self._go_wide(others)
        (i, j, toward, _, _), desired = others, self.desired
        # By row. What a body that is not reacting wants is not known, so its velocity is used.
        wanted = planar_view(self.table.velocity).copy()
        wanted[self.rows] = self.wanted
        paces, frame = abs(wanted), desired.conj()[i]
        own, pace, theirs = toward * frame, paces[j], (wanted / (paces + _TINY))[j] * frame
        # The two share the giving way. It falls on the one who is behind, along their mean way.
        share = 0.5 + _BEHIND * (own * (1 + theirs.conj())).real
        # How far each is in the way: it is slower, or stands, or comes the other way.
        against = np.maximum(1 - pace / self.speed[i], -theirs.real)
        repulsion, turning = self._repulsion(others), np.zeros(self.count, complex)
        if len(k := where(against > 1e-3)):
            repulsion[k[pace[k] == 0]] *= _REDUCED  # Or nobody could enter a standing crowd.
            if len(meeting := k[theirs.real[k] < 0]):
                first = self._wins(self._progress(heed), i[meeting], j[meeting])
                share[meeting] += np.where(first, _FIRST, -_FIRST) * theirs.real[meeting]
                against[meeting[first]] *= _REDUCED
                self.meeting[i[meeting]] = True
            turning = 1j * desired * self._sideways(others.take(k), own[k], against[k], sight)
        repulsion *= np.minimum(np.maximum(share, 0.0), 1.0)
        if heed is not None:
            # Of two who are close to their goals, only the closer one stops giving way.
            by_row = np.ones(len(wanted))
            by_row[self.rows] = heed
            repulsion *= np.where(self._wins(-by_row, i, j), heed[i], 1.0)
            turning *= heed
        turning += self._sum(others, repulsion)
        too_far_back = np.maximum(-1 - _BACK - (turning * desired.conj()).real, 0.0)
        forward = 1 + too_far_back * ~self.meeting
        return desired * forward + turning, repulsion

    def _go_wide(self, others: Neighbours) -> None:
        """The more a seeker is held up, the wider it goes round its next corner.

        Shortest ways all touch the corner, so a crowd on them would use only the posts of a gate.
        """
        table, rows, desired = self.table, self.rows, self.desired
        if not (some(self.seeking) and some(room := table.room_at_aim[rows] * self.seeking)):
            return
        frame = desired.conj()
        free = self._free_speed(others, others.toward * frame[others.i])
        held = np.maximum(1 - free / (self.speed + _TINY), 0.0)
        aside = (room * frame).imag / (abs(planar_view(table.aim)[rows] - self.here) + 1e-9)
        turn = 1 + 1j * held * np.minimum(np.maximum(aside, -3.0), 3.0)
        desired *= turn / abs(turn)

    def _repulsion(self, others: Neighbours) -> Floats:
        """How hard each is turned away by the other."""
        i, _, _, distance, width = others
        overlap = np.maximum(width, np.minimum(1.5 * width, _SHOULDERS)) - distance
        fade: Any = self.law.fade
        if some(self.machines):  # They may be as small as ants.
            size = np.minimum(self.view.radius / Pedestrian.radius, 1.0)
            fade *= np.where(self.machines, size, 1.0)[i]
        return self.law.strength * np.exp(np.minimum(overlap / fade, 50.0))  # type: ignore[no-any-return]

    def _sum(self, others: Neighbours, lengths: Floats) -> Planar:
        """Of vectors that point away from the others."""
        total = np.zeros(self.count, complex)
        np.subtract.at(total, others.i, others.toward * lengths)
        return total

    def _sideways(self, others: Neighbours, own: Planar, against: Floats, sight: Floats) -> Floats:
        """How hard each turns left, to pass these. When in doubt, both keep right."""
        i, _, _, distance, width = others
        left = own.imag * distance
        in_path = np.maximum(1 - (left / (1.5 * width)) ** 2, 0.0) * (own.real > 0)
        weight = against * in_path * np.minimum(2 - 2 * (distance - width) / sight[i], 1.0)
        return np.bincount(i, np.where(left > -_HEAD_ON, -weight, weight), self.count)  # type: ignore[return-value]

    def _note_progress(self) -> None:
        """Move on the point that trails each body. Asking twice changes nothing."""
        table, rows, now = self.table, self.rows, self.reaction.time
        if "progress_point" not in vars(table):
            table.add_columns(CrowdColumns)
        before = table.progress_point[rows]
        np.copyto(before, self.here, where=np.isinf(before.real))
        share = np.minimum(abs(now - table.progress_time[rows]) / _LATELY, 1.0)
        table.progress_point[rows] = before + (self.here - before) * share
        table.progress_time[rows] = now

    def _progress(self, heed: Floats | None) -> Floats:
        """By row. Of two who meet, the one that has been getting on better goes first, so that a
        stream goes on. One that is about to arrive goes before either."""
        table, rows = self.table, self.rows
        lead = np.zeros(len(table.id))
        lead[rows] = dot(self.here - table.progress_point[rows], self.desired)
        if heed is not None:
            lead[rows] += 1e3 * (1 - heed)
        return lead

    def _wins(self, scores: Floats, i: Rows, j: Rows) -> Flags:
        """The scores go by row, and the lower id wins a tie."""
        ours, ids = self.rows[i], self.table.id
        return (scores[ours] > scores[j]) | ((scores[ours] == scores[j]) & (ids[ours] < ids[j]))  # type: ignore[no-any-return]

    def _in_the_way(self, others: Neighbours) -> Flags:
        """Those who stand close before a walker, and those whom they in turn come up against."""
        if not some(standing := self.people & ~self.going):
            return np.zeros(self.count, bool)
        asked, moving = np.zeros(len(self.table.id), bool), planar_view(self.reaction.previous)
        i, j, toward, _, _ = others.take(where(others.distance - others.width < _CLOSE))
        asked[j[dot(self.wanted[i], toward) > 0]] = True
        if some(yielding := standing & (moving != 0)):
            (i, j, toward, _, _), _ = self.view.look(yielding, np.full(self.count, _CLOSE / 3))
            asked[j[dot(moving[i], toward) > 0.01]] = True
        return standing & asked[self.rows]  # type: ignore[no-any-return]

    def _follow_walls(self, walls: Pairs, direction: Planar, heed: Floats | None) -> None:
        """Turn along the nearest wall, or body that is no pedestrian, and a little away from it."""
        who, normal, gap = self.view.nearest_obstacles(self.going, walls)
        if not len(who):
            return
        room = gap - np.minimum(self.view.radius[who] / 5, _BUFFER)
        allowed = np.maximum(room / (_TO_WALL * self.speed[who]), -_REDUCED)
        excess = np.maximum((direction[who] * normal.conj()).real - allowed, 0.0)
        direction[who] -= normal * (excess if heed is None else excess * (heed[who] == 1))

    # How fast.

    def _free_speed(self, others: Neighbours, own: Planar) -> Floats:
        """What the gaps ahead allow. The more another is to one side, the closer one follows.

        `own` has the ways to the others, along each walker's direction and to its left.
        """
        i, _, _, distance, width = others
        gap = np.maximum(distance - width, 1e-9)
        # With a wide path, two crowds would be slow to pass in a door.
        widening = (_WIDENING * ~self.meeting)[i] if some(self.meeting) else _WIDENING
        path = np.maximum(width, np.minimum(2 * width, _PATH) + widening * gap)
        weight = np.maximum(1 - abs(own.imag) * distance / path, 0.0) * own.real
        most = np.full(self.count, _TINY)
        np.maximum.at(most, i, weight / gap)
        return 1 / self.law.time_gap / most  # type: ignore[no-any-return]

    def _slow_on_slopes(self, which: Rows, direction: Planar) -> None:
        """By Tobler's hiking function."""
        position, ahead = self.reaction.position[which], self.here + _SLOPE_STEP * direction
        z = self.physics.ground.follow(position, as_xy(ahead[which]))
        slope = (z - position[:, 2]) / _SLOPE_STEP
        self.speed[which] *= np.exp(-3.5 * (abs(slope + 0.05) - 0.05)).clip(_SLOWEST, 1.0)
