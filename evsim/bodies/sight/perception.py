"""What a body perceives: the other bodies in its frustum, as they are at this instant."""

from cmath import rect
from functools import partial
from math import inf
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from evsim.bodies.arrays import Rows
from evsim.bodies.geometry import Vector
from evsim.bodies.sight.frustums import Classification, Frustum
from evsim.bodies.sight.occlusion import visibility
from evsim.bodies.sight.senses import as_filters, as_frustum
from evsim.bodies.sight.solids import Solid
from evsim.model.errors import ModelError

_EYE = 0.93  # Of a body's height, as in an adult.
_MARGIN = 1e-6  # So that the rough tests lose nothing that touches.


class Percept(NamedTuple):
    """A body as it was when it was perceived.

    `distance` is from the eye to its nearest point, and `visible` is the share of the sight lines
    to it that are clear: 1 without occlusion.
    """

    body: Any
    classification: Classification
    distance: float
    position: tuple[float, float, float]
    velocity: tuple[float, float, float]
    visible: float = 1.0


_percept = partial(tuple.__new__, Percept)  # Speed: it spares a Python call.
_ORDER = attrgetter("distance", "body.id")


def eye_height(body: Any) -> float:
    return _EYE * body.height if body.eye_height is None else body.eye_height  # type: ignore[no-any-return]


class _Eye:
    def __init__(self, body: Any, frustum: Frustum | None) -> None:
        if body._evsim_row < 0:
            raise ModelError(f"{body!r} has been removed, so it cannot perceive.")
        given = body.frustum if frustum is None else as_frustum(frustum, "The frustum")
        if given is None:
            raise ModelError(
                f"{body!r} has no frustum. Give its family one, as in 'frustum = Sphere(5)'."
            )
        self.frustum: Frustum = given
        self.physics = physics = body._evsim_physics
        self.at = complex(body.x, body.y)
        self.ahead = rect(1.0, body.heading)
        self.z = body.z + eye_height(body) if physics.spatial else 0.0

    def candidates(self) -> Rows:
        physics, (forward, radius) = self.physics, self.frustum._evsim_circle
        centre = self.at + forward * self.ahead
        rows = physics.around(centre.real, centre.imag, radius)
        centres = physics.positions(rows, exact_z=False)[:, :2].view(complex)[:, 0] - self.at
        radii = physics.table.enclosing_radius[rows] + _MARGIN
        return rows[self.frustum._evsim_may_touch(centres * self.ahead.conjugate(), radii)]  # type: ignore[no-any-return]

    def solid(self, body: Any, position: Vector) -> Solid:
        """One at a time, as numpy's complex products may round by their place in an array."""
        (x, y, z), ahead = position, self.ahead
        gap, span, cover = 0.0, 0.0, inf
        if self.physics.spatial:
            below, above = self.z - z, z + body.height - self.z
            cover, span = (below, above) if below < above else (above, below)
            gap = -cover if cover < 0 else 0.0
        length, width = body.length, body.width
        axis = rect(1.0, body.heading) / ahead if length or width else 1
        centre = (complex(x, y) - self.at) / ahead
        return Solid(centre, axis, length / 2, width / 2, body.radius, gap, span, cover)


def perceive(
    body: Any, filters: tuple[Any, ...], frustum: Frustum | None, occlusion: bool | None
) -> list[Percept]:
    eye = _Eye(body, frustum)
    physics, rows, classify = eye.physics, eye.candidates(), eye.frustum._evsim_classify
    table = physics.table
    predicates = []
    for wanted in (*body.filters, *as_filters(filters, "perceive's filters")):
        if isinstance(wanted, str):
            rows = rows[[wanted in other.tags for other in table.body[rows].tolist()]]
        elif isinstance(wanted, type):
            rows = rows[[isinstance(other, wanted) for other in table.body[rows].tolist()]]
        else:
            predicates.append(wanted)
    rows = rows[rows != body._evsim_row]
    shares = np.ones(len(rows))
    # Speed: before the frustum's exact test, which takes one body at a time.
    if len(rows) and (body.occlusion if occlusion is None else occlusion):
        shares = visibility(physics, body._evsim_row, eye.at, eye.z, rows)
        rows, shares = rows[shares > 0], shares[shares > 0]
    vectors = physics.positions(rows), table.velocity.take(rows, axis=0)
    # Speed: zipping the columns makes the tuples.
    positions, velocities = (zip(*vector.T.tolist(), strict=True) for vector in vectors)
    percepts = []
    for other, position, velocity, share in zip(
        table.body[rows].tolist(), positions, velocities, shares.tolist(), strict=True
    ):
        solid = eye.solid(other, position)
        if (found := classify(solid)) != "outside":
            percepts.append(_percept((other, found, solid.nearest(), position, velocity, share)))
    percepts.sort(key=_ORDER)
    for predicate in predicates:
        percepts = [*filter(predicate, percepts)]
    return percepts


def classify(body: Any, other: Any, frustum: Frustum | None = None) -> Classification:
    eye = _Eye(body, frustum)
    if not eye.physics.world._evsim.matrix.state_of(other).alive:
        return "outside"
    return eye.frustum._evsim_classify(eye.solid(other, (other.x, other.y, other.z)))
