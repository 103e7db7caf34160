"""Vehicles and the other solid bodies: the first brake, and the second keep out of their way."""

from typing import Any, NamedTuple

import numpy as np

from evsim.bodies.arrays import Floats, Rows, least_of_each, spread
from evsim.bodies.geometry import Planar, as_xy, cross, dot, planar
from evsim.bodies.motion.footprints import Footprints, separation
from evsim.bodies.motion.reaction import Reaction
from evsim.bodies.roads.braking import stopping_distance
from evsim.bodies.roads.lanes import SIDEWAYS_RATE, Lanes
from evsim.bodies.roads.motion import Restraints
from evsim.bodies.roads.tracks import CLEARANCE

_STEP = 0.5  # Metres between the poses that are tried.
_IN_PATH = 0.15  # A body that a vehicle would pass closer than this is in its way.
_KEEP_OFF = 0.4  # From a vehicle, and from the road that it needs to stop in.
_SHORT_OF_CROSSING = 1.5
_KERB = 2.0  # How far from the road one who walks toward a crossing is given way.
_ROLLING = 0.1  # Metres a second.
_HEADROOM = 2.0


class Strips(NamedTuple):
    """The crossings, as rectangles whose axis is the road's."""

    shapes: Footprints
    z: Floats


class _Poses(NamedTuple):
    """Of vehicles, from where each is now to as far as was asked."""

    row: Rows
    distance: Floats
    shapes: Footprints
    z: Floats


class _Met(NamedTuple):
    """Pairs of a pose and a body, with the direction from the body and the gap between them."""

    pose: Rows
    body: Rows
    normal: Planar
    gap: Floats


def others(table: Any) -> Any:
    return table.solid & ~table.on_road


def touching(physics: Any, shapes: Footprints, z: Floats, height: Floats, margin: float) -> _Met:
    """The solid bodies, other than vehicles, that come within `margin` of these shapes."""
    table = physics.table
    i, rows = physics.near(as_xy(shapes.centre), abs(shapes.half) + shapes.radius + margin)
    keep = others(table)[rows]
    i, rows = i[keep], rows[keep]
    there = physics.positions(rows)
    normal, gap = separation(physics.footprints(rows, there), shapes.take(i))
    keep = gap < margin
    if physics.spatial:
        keep &= (there[:, 2] < z[i] + height[i]) & (z[i] < there[:, 2] + table.height[rows])
    return _Met(i[keep], rows[keep], normal[keep], gap[keep])


def brake_for_bodies(lanes: Lanes, restraints: Restraints) -> None:
    table, physics = lanes.table, lanes.physics
    rows = _solid(lanes)
    reach = _lookout(lanes, rows)
    if not (near := _has_others_within(lanes, rows, reach + _IN_PATH)).any():
        return
    poses = _poses(lanes, rows[near], reach[near])
    met = touching(physics, poses.shapes, poses.z, table.height[poses.row], _IN_PATH)
    row, distance = poses.row[met.pose], poses.distance[met.pose]
    # It drives away from what touches its rear half.
    pair = row * len(table.id) + met.body
    behind = (distance == 0) & (dot(met.normal, poses.shapes.axis[met.pose]) > -0.5)
    offset = planar(physics.positions(met.body)) - poses.shapes.centre[met.pose]
    behind &= dot(offset, poses.shapes.axis[met.pose]) < 0
    k = np.flatnonzero(~np.isin(pair, pair[behind]))
    k = k[least_of_each(row[k], distance[k])]
    row, room = row[k], distance[k] - _STEP
    restraints.limit[row] = np.minimum(restraints.limit[row], room)
    restraints.body[row] = np.where(room - CLEARANCE < restraints.stop[row], met.body[k], -1)
    restraints.stop[row] = np.minimum(restraints.stop[row], room - CLEARANCE)


def stop_at_crossings(lanes: Lanes, strips: Strips, restraints: Restraints) -> None:
    """A vehicle waits before a crossing that is in use, if half its brakes would stop it there."""
    if not len(busy := _in_use(lanes.physics, strips)):
        return
    table, shapes, rows = lanes.table, strips.shapes.take(busy), lanes.rows()
    reach, size = _lookout(lanes, rows) + _SHORT_OF_CROSSING, abs(shapes.half)
    apart = abs(planar(lanes.physics.positions(rows))[:, None] - shapes.centre) - size
    if not (near := apart.min(axis=1) < reach + table.enclosing_radius[rows]).any():
        return
    poses = _poses(lanes, rows[near], reach[near])
    apart = abs(poses.shapes.centre[:, None] - shapes.centre) - size
    i, j = np.nonzero(apart < table.enclosing_radius[poses.row][:, None])
    on = separation(poses.shapes.take(i), shapes.take(j))[1] < 0
    on &= abs(poses.z[i] - strips.z[busy[j]]) < _HEADROOM
    row, distance = poses.row[i[on]], poses.distance[i[on]]
    k = least_of_each(row * len(busy) + j[on], distance)
    row, distance = row[k], distance[k]
    needed = stopping_distance(table.lane_speed[row], lanes.drop(row) / 2, lanes.span)
    stops = distance > needed
    np.minimum.at(restraints.stop, row[stops], distance[stops] - _STEP - _SHORT_OF_CROSSING)


def _in_use(physics: Any, strips: Strips) -> Rows:
    """Those that somebody is on, or is walking up to."""
    table, shapes = physics.table, strips.shapes
    i, rows = physics.near(as_xy(shapes.centre), abs(shapes.half + 1j * _KERB), fixed=False)
    keep = (others(table) & ~table.flies)[rows]
    i, rows = i[keep], rows[keep]
    there, half, turned = physics.positions(rows), shapes.half[i], shapes.axis[i].conj()
    own, facing = (planar(there) - shapes.centre[i]) * turned, np.exp(1j * physics.headings(rows))
    coming = table.faces[rows] & ((facing * turned).imag * np.sign(own.imag) < -0.5)
    on = (abs(own.real) < half.real) & (abs(own.imag) < half.imag + _KERB * coming)
    if physics.spatial:
        on &= abs(there[:, 2] - strips.z[i]) < _HEADROOM
    return np.unique(i[on])


def keep_out_of_traffic(lanes: Lanes, reaction: Reaction) -> None:
    """Nobody steps into a vehicle, or into the road that it needs to stop in comfort."""
    table, physics, rows = lanes.table, lanes.physics, _solid(lanes)
    wanted = planar(reaction.velocity)
    if not (len(rows) and wanted.any()):
        return
    speed, margin = table.lane_speed[rows], _KEEP_OFF + abs(wanted).max() * reaction.span
    reach = stopping_distance(speed, lanes.easy_drop(rows), lanes.span) * (speed > _ROLLING)
    if not (near := _has_others_within(lanes, rows, reach + margin)).any():
        return
    poses = _poses(lanes, rows[near], reach[near])
    met = touching(physics, poses.shapes, poses.z, table.height[poses.row], margin)
    place = np.full(len(table.id), -1)
    place[reaction._rows] = np.arange(len(reaction._rows))
    who, row = place[met.body], poses.row[met.pose]
    pair = row * len(table.id) + met.body
    # One who is already in its path goes on, and it brakes.
    counts = (poses.distance[met.pose] == 0) | ~np.isin(pair, pair[met.gap < _IN_PATH])
    k = np.flatnonzero(counts & (who >= 0))
    k = k[least_of_each(pair[k], met.gap[k])]
    closing = dot(wanted[who[k]], met.normal[k]) * reaction.span
    k = k[(closing > 1e-9) & (met.gap[k] - closing < _KEEP_OFF)]
    if not len(k):
        return
    rolling = table.lane_speed[row[k]] > _ROLLING
    waits = who[k[rolling]]
    k = k[least_of_each(who[k], met.gap[k])]
    who, normal, bodies = who[k], met.normal[k], met.body[k]
    velocity = wanted[who] - normal * dot(wanted[who], normal)
    if isinstance(table.seeking, np.ndarray):  # It is a column once anybody has sought a goal.
        offset = planar(reaction.position[who]) - poses.shapes.centre[met.pose[k]]
        side = np.where(cross(wanted[who], offset) < 0, -1j, 1j)
        velocity = np.where(table.seeking[bodies], side * normal * abs(wanted[who]), velocity)
    reaction.velocity[who, :2] = as_xy(velocity)
    reaction.velocity[waits, :2] = 0.0
    table.blocked[bodies], table.obstacle[bodies] = physics.tick, table.body[row[k]]


def _solid(lanes: Lanes) -> Rows:
    rows = lanes.rows()
    return rows[lanes.table.solid[rows]]  # type: ignore[no-any-return]


def _lookout(lanes: Lanes, rows: Rows) -> Any:
    speed = lanes.table.lane_speed[rows] + lanes.drop(rows).clip(max=2.0)
    return stopping_distance(speed, lanes.easy_drop(rows), lanes.span) + CLEARANCE + 2 * _STEP


def _has_others_within(lanes: Lanes, rows: Rows, reach: Floats) -> Any:
    physics, table = lanes.physics, lanes.table
    radii = reach + table.enclosing_radius[rows] + _STEP
    i, found = physics.near(physics.positions(rows)[:, :2], radii)
    return np.bincount(i[others(table)[found]], minlength=len(rows)) > 0


def _poses(lanes: Lanes, rows: Rows, reach: Floats) -> _Poses:
    table, along = lanes.table, lanes.along(rows)
    reach = np.where(lanes.ring[table.lane[rows]], reach, np.minimum(reach, lanes.to_line(rows)))
    counts = np.ceil(np.maximum(reach, 0.0) / _STEP).astype(np.intp) + 1 + (reach > 0)
    who = np.repeat(np.arange(len(rows)), counts)
    # At fixed places on the road, so that the place to stop at holds still.
    at = np.maximum(spread((along // _STEP).astype(np.intp), counts) * _STEP, along[who])
    row, distance = rows[who], at - along[who]
    aside = table.wanted_offset[row] * (table.turn_track[row] < 0) - table.shift[row]
    shift = table.shift[row] + aside.clip(-SIDEWAYS_RATE * distance, SIDEWAYS_RATE * distance)
    middle, heading = lanes.poses(row, at, shift)
    shapes = Footprints(planar(middle), np.exp(1j * heading), table.half[row], table.radius[row])
    return _Poses(row, distance, shapes, middle[:, 2])
