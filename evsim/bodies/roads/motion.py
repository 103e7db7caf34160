"""The vehicles' reaction: their speeds by the laws, and where those take them by the refresh."""

from collections.abc import Sequence
from math import inf, pi, tau

import numpy as np

from evsim.bodies.arrays import Floats, Rows, least_of_each
from evsim.bodies.geometry import norm
from evsim.bodies.motion.reaction import apply_checked
from evsim.bodies.roads.braking import stopping_distance, stopping_speed
from evsim.bodies.roads.lanes import BRAKING_SHARE, SHORT_OF_LINE, SIDEWAYS_RATE, Lanes
from evsim.bodies.roads.laws import Following, RoadLaw
from evsim.bodies.roads.tracks import BEND, CLEARANCE, EASING, LIMIT, SIDEWAYS
from evsim.engine.time.ticks import to_time

_MOST_TRIES = 8
_LONG = 5.0  # Metres. Speed: a shorter vehicle's overhang is well within the clearance.


class Restraints:
    """What holds each vehicle back, other than its lane and its line. They are by row."""

    def __init__(self, rows: int) -> None:
        self.limit = np.full(rows, inf)  # How far it may go.
        self.stop = np.full(rows, inf)  # Where it stops in comfort, if it can.
        self.body = np.full(rows, -1)  # The row of a body that it stops for.
        self.gap = np.full(rows, inf)  # To one that will merge ahead of it, with that one's speed.
        self.leader = np.zeros(rows)


def move(lanes: Lanes, changed: Rows, laws: Sequence[RoadLaw], restraints: Restraints) -> None:
    """These vehicles react, and so do those that follow them."""
    table, tracks, physics, share = lanes.table, lanes.tracks, lanes.physics, lanes.share
    rows, span = lanes.rows(), physics.span
    gap, leader, safe, leaders = leaders_of(lanes, rows)
    if len(changed) < len(rows):
        chosen = np.isin(rows, changed) | (np.isin(leaders, changed) & (gap < inf))
        rows, leaders = rows[chosen], leaders[chosen]
        gap, leader, safe = gap[chosen], leader[chosen], safe[chosen]
    along, previous, drop = table.along[rows], lanes.starting_speed(rows), lanes.drop(rows) * share
    track, distance = lanes.tracks_at(rows, along)
    here = tracks.at(track, distance)
    limit, asked = here[:, LIMIT], table.wanted_speed[rows]
    wanted = np.where(np.isnan(asked) & (limit == inf), tracks.usual[track], np.fmin(asked, limit))
    turning, easy = table.turn_track[rows] >= 0, lanes.easy_drop(rows)
    driven = table.driven[rows] | turning  # With no Drive, it still clears the junction.
    wanted *= driven
    speed = np.minimum(wanted, table.max_speed[rows])
    leader = np.where(restraints.gap[rows] < gap, restraints.leader[rows], leader)
    copies = wanted.copy(), previous.copy(), np.minimum(gap, restraints.gap[rows])
    following = Following(to_time(physics.tick), span, speed, *copies, leader, table, rows)
    for law in laws:
        apply_checked(law, following, speed=rows.shape)

    line = np.where(lanes.ring[table.lane[rows]], inf, lanes.to_line(rows))
    bend = here[:, BEND]
    if len(k := np.flatnonzero(turning)):
        before = lanes.paths.starts[rows[k], 1::2] - along[k, None]
        entry = tracks.entry[lanes.paths.tracks[rows[k], 1::2]] + 2 * EASING * before
        bend[k] = np.minimum(bend[k], np.where(before > 0, entry, inf).min(axis=1))
    own = _for_bends(bend, table.max_turn[rows], easy / lanes.span)
    own = np.minimum(np.minimum(table.max_speed[rows], own), previous + drop * BRAKING_SHARE)
    stop = stopping_speed(np.minimum(line, table.stop_at[rows] - along), easy, lanes.span, share)
    speed = np.minimum.reduce([following.speed, safe, own, stop, np.sqrt(bend)])
    most, halt = restraints.limit[rows], restraints.stop[rows]
    if len(k := np.flatnonzero(np.minimum(most, halt) < inf)):
        hard = lanes.drop(rows[k]) * BRAKING_SHARE
        # The steady braking that would stop it there.
        spans = 2 * np.maximum(halt[k], 1e-9) / lanes.span + previous[k]
        firm = (previous[k] ** 2 / spans).clip(easy[k], hard)
        speed[k] = np.minimum(speed[k], stopping_speed(halt[k], firm, lanes.span, share))
        speed[k] = np.minimum(speed[k], stopping_speed(most[k], hard, lanes.span, share))
    speed = np.where(driven, speed, np.minimum(speed, previous - easy * share))
    speed = np.maximum(speed, np.maximum(previous - drop, 0.0))
    # The brakes suffice, unless a limit was changed, a body is suddenly in the way, or the engine
    # lets two into one zone.
    room = np.minimum(gap - CLEARANCE / 2, np.minimum(line, most) + SHORT_OF_LINE / 2)
    room = np.maximum(room, 0.0) / span
    speed[speed < 1e-6] = 0.0
    physics.rebase(rows)
    velocity, turn = _take_speed(lanes, rows, speed, room, drop)
    table.limited[rows[(own < following.speed) | (table.max_speed[rows] < wanted)]] = physics.tick
    held_up = (speed < 0.1) & (wanted > 0) & (gap < table.gap[rows] + CLEARANCE)
    by_body = (speed < 0.1) & (wanted > 0) & (restraints.body[rows] >= 0) & (halt < CLEARANCE)
    held_up, leaders = held_up | by_body, np.where(by_body, restraints.body[rows], leaders)
    table.blocked[rows[held_up]] = physics.tick
    table.obstacle[rows[held_up]] = table.body[leaders[held_up]]
    physics.set_motion(rows, velocity, turn)


def _for_bends(bend: Floats, max_turn: Floats, brakes: Floats) -> Floats:
    """The speed from which these brakes slow it enough to keep its `max_turn` in the bends ahead.

    `bend` may stand for a wide one here or a tight one further on, so this supposes the worst.
    """
    if not (limited := max_turn < inf).any():
        return max_turn
    turn, brakes = BRAKING_SHARE * np.clip(max_turn, 1e-9, 1e9), np.minimum(brakes, EASING)
    radius = np.minimum(bend / SIDEWAYS, SIDEWAYS * brakes / (2 * EASING * turn**2))
    square = (turn * radius) ** 2 + brakes * np.maximum(bend - SIDEWAYS * radius, 0.0) / EASING
    return np.where(limited, np.sqrt(square), inf)


def leaders_of(lanes: Lanes, rows: Rows) -> tuple[Floats, Floats, Floats, Rows]:
    """The gap ahead, the leader's speed, the most that is safe, and the leader's row."""
    table, span, share, count = lanes.table, lanes.span, lanes.share, len(rows)
    joining, k = np.nonzero(lanes.paths.tracks[rows, 2::2] >= 0)
    changing = np.flatnonzero(table.previous_lane[rows] >= 0)
    # An entry for each lane that a vehicle is on, and then one for each that it is coming to.
    who = np.concatenate([np.arange(count), changing, joining])
    leaves, joins = rows[changing], (rows[joining], 2 * k + 2)
    lane = np.concatenate(
        [table.lane[rows], table.previous_lane[leaves], lanes.paths.tracks[joins]]
    )
    left = [lanes.along_lane(row, table.previous_lane[row]) for row in leaves]
    coming = table.along[joins[0]] - lanes.paths.starts[joins]
    along = np.concatenate([table.along[rows], left, coming])
    order, places = np.lexsort((along, lane)), np.arange(len(who))
    # Only one that is on a lane leads in it. Until then, a zone keeps those that merge apart.
    leads = np.where(order < count + len(changing), places, len(who))
    after = np.append(np.minimum.accumulate(leads[::-1])[::-1][1:], len(who))
    ordered = lane[order]
    alone = np.append(ordered, -1)[after] != ordered
    ahead, lap = np.empty_like(order), np.zeros(len(order))
    ahead[order] = order[np.where(alone, ordered.searchsorted(ordered), after)]
    ends = ordered[alone]
    lap[order[alone]] = np.where(lanes.ring[ends], lanes.tracks.length[ends], inf)

    half_length, leaders = table.half_length[rows[who]], rows[who[ahead]]
    gap = along[ahead] + lap - along - half_length - half_length[ahead]
    if len(long := np.flatnonzero(2 * half_length[ahead] > _LONG)):
        gap[long] -= lanes.overhang(leaders[long])
    leader, own = np.where(lap < inf, lanes.starting_speed(leaders), 0.0), lanes.drop(rows[who])
    # If ours are the better brakes we could catch it up on the way, so suppose that it has them.
    hardest = np.maximum(own, own[ahead])
    spare = stopping_distance(np.maximum(leader - hardest * share, 0.0), hardest, span, share)
    safe = stopping_speed(gap - CLEARANCE + spare, own * BRAKING_SHARE, span, share)
    np.minimum.at(safe, who[count:], safe[count:].copy())
    nearer = count + np.flatnonzero(gap[count:] < gap[who[count:]])
    nearer = nearer[least_of_each(who[nearer], gap[nearer])]
    for column in (gap, leader, leaders):
        column[who[nearer]] = column[nearer]
    return gap[:count], leader[:count], safe[:count], leaders[:count]


def _take_speed(
    lanes: Lanes, rows: Rows, speed: Floats, room: Floats, drop: Floats
) -> tuple[Floats, Floats]:
    """Set a lane speed near `speed` whose true motion keeps the limits, and give that motion.

    The two differ a little off a lane's middle, on a slope and in a bend.
    """
    table, share, unspent = lanes.table, lanes.share, lanes.unspent(rows)
    before = norm(table.velocity[rows]) - table.speed_gain[rows] * unspent
    aside = table.shift[rows] - table.shift_gain[rows] * unspent
    least, tries = before - drop, 0
    most = np.minimum(np.maximum(table.max_speed[rows], least), before + drop)
    most_turn = np.maximum(table.max_turn[rows], 1e-9)
    while True:
        speed = np.minimum(speed, room)
        shift, velocity, turn = _steps(lanes, rows, speed, aside)
        true = norm(velocity)
        turning = abs(turn) / most_turn
        excess = np.maximum(true / np.maximum(most, 1e-9), turning)
        over = excess > 1 + 1e-7
        under = (true < least - 1e-7 * drop) & (speed < room) & (turning < 0.99)
        if tries == _MOST_TRIES or not (over.any() or under.any()):
            break
        speed[over] /= excess[over] * 1.001
        speed[under] += 1.2 * (least - true)[under] + 0.01 * drop[under]
        tries += 1
    if share < 1:
        # In so short a time, the way back onto its track may be too sharp. What it has is safe.
        kept = over | under
        speed[kept], shift[kept] = table.lane_speed[rows[kept]], table.shift[rows[kept]]
        velocity[kept], turn[kept] = table.velocity[rows[kept]], table.turn[rows[kept]]
    table.lane_speed_gain[rows] = (speed - lanes.starting_speed(rows)) / share
    table.speed_gain[rows] = (norm(velocity) - before) / share
    table.shift_gain[rows] = (shift - aside) / share
    table.lane_speed[rows], table.shift[rows] = speed, shift
    return velocity, turn


def _steps(lanes: Lanes, rows: Rows, speed: Floats, shift: Floats) -> tuple[Floats, Floats, Floats]:
    """The shift at the next refresh, and the velocity and the rate of turn that lead there."""
    table, span = lanes.table, lanes.physics.span
    step = speed * span
    # On the inside of a tight turn, its middle would come to a halt and it would spin.
    offset = table.wanted_offset[rows] * (table.turn_track[rows] < 0)
    most = SIDEWAYS_RATE * step
    shift = shift + np.minimum(np.maximum(offset - shift, -most), most)
    middle, heading = lanes.poses(rows, table.along[rows] + step, shift)
    velocity, rate = middle - table.position[rows], (speed > 0) / span
    turn = (heading - table.heading[rows] + pi) % tau - pi
    return shift, velocity * rate[:, None], turn * rate
