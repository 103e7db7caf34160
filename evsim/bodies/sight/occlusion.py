"""Occlusion: which sight lines from an eye to other bodies are clear."""

import numpy as np

from evsim.bodies.arrays import Floats, Rows
from evsim.bodies.geometry import Planar, unit
from evsim.bodies.motion.footprints import Footprints
from evsim.bodies.motion.physics import Part, Physics
from evsim.bodies.sight.lines import Lines

# Jin's law: what reflects light is seen through smoke up to this, over the extinction coefficient.
OPAQUE = 3.0
# Sample points lie within a body, so that it is not seen through a wall that it touches.
_INWARD = 0.9
_LEVELS = np.array([0.05, 0.5, 0.95])


class Haze(Part):
    """A part of the physics that dims sight."""

    def optical_depths(self, eye: Floats, ends: Floats) -> Floats:
        """The extinction coefficient, summed along the line to each end."""
        raise NotImplementedError


def visibility(physics: Physics, own: int, eye: complex, z: float, rows: Rows) -> Floats:
    """For each of these bodies, the share of its sample points that the eye can see."""
    positions = physics.positions(rows)
    ends = _samples(physics.footprints(rows, positions), eye)
    heights = np.zeros(ends.shape)
    if physics.spatial:
        levels = positions[:, 2:] + physics.table.height[rows, None] * _LEVELS
        ends, heights = ends.repeat(len(_LEVELS), axis=1), np.tile(levels, ends.shape[1])
    lines = Lines(physics, eye, z, ends.ravel() - eye, heights.ravel() - z)
    lines.stop_at_bodies(own, rows.repeat(ends.shape[1]))
    lines.stop_at_walls(by_height=physics.spatial)
    if physics.spatial and physics.ground is not None:
        lines.stop_at_ground()
    for part in physics.parts.values():
        if isinstance(part, Haze):
            lines.clear[lines.clear] = part.optical_depths(*lines.ends()) <= OPAQUE
    return lines.clear.reshape(ends.shape).mean(axis=1)  # type: ignore[no-any-return]


def _samples(shapes: Footprints, eye: complex) -> Planar:
    """Each body's centre, its point nearest the eye, and its leftmost and rightmost points."""
    toward = shapes.toward(np.array(eye))
    nearest = eye + toward - unit(toward) * np.minimum(shapes.radius, abs(toward)) - shapes.centre
    left = 1j * unit(shapes.centre - eye)
    own = left * shapes.axis.conj()
    # A side that is square to the view, within rounding, is sampled at its middle.
    signs = np.sign(own.round(9).view(float).reshape(-1, 2))
    corner = signs[:, 0] * shapes.half.real + 1j * signs[:, 1] * shapes.half.imag
    side = corner * shapes.axis + left * shapes.radius
    return shapes.centre[:, None] + _INWARD * np.column_stack([0 * side, nearest, side, -side])
