"""Stairs: a rectangular ramp from one floor to another."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from evsim.bodies.arrays import Floats
from evsim.bodies.geometry import left_of, norm
from evsim.bodies.land.shapes import segments_of
from evsim.model.errors import ModelError

LANDING = 0.1  # Metres by which an end may miss its floor.


@dataclass(frozen=True, eq=False)
class Stairs:
    label: str
    foot: Floats  # The middle of the lower end.
    up: Floats  # A unit vector in plan.
    run: float
    width: float
    lower: int  # Floors, counted from the lowest.
    upper: int

    def across(self, along: float) -> Floats:
        """The two ends of the tread that is `along` metres from the foot, in plan."""
        return self.foot + along * self.up + np.outer([-0.5, 0.5], self.width * left_of(self.up))

    def box(self, start: float = 0.0, end: float | None = None) -> Any:
        """The rectangle between two treads; by default, all of it."""
        last = self.across(self.run if end is None else end)
        return shapely.Polygon(np.concatenate([self.across(start), last[::-1]]))

    def sides(self) -> Floats:
        return np.stack([self.across(0), self.across(self.run)], axis=1)

    def misses(self, floors: Sequence[Any]) -> str | None:
        """The end, if any, that does not meet its floor."""
        for end, along, floor in (
            ("foot", -LANDING, self.lower),
            ("head", self.run + LANDING, self.upper),
        ):
            if not shapely.intersects_xy(floors[floor], *(self.foot + along * self.up)):
                return end
        return None


def fit_stairs(
    label: str, geometry: Any, width: float, start: int, end: int, floors: Sequence[Any]
) -> Stairs:
    """Stairs from a line that leads from floor `start` to floor `end`, or from a rectangle."""
    lower, upper = sorted((start, end))

    def between(foot: Floats, head: Floats, width: float) -> Stairs:
        run = float(norm(head - foot))
        return Stairs(label, foot, (head - foot) / run, run, width, lower, upper)

    if geometry.geom_type == "LineString":
        first, last = shapely.get_coordinates(geometry)[[0, -1] if start < end else [-1, 0]]
        if geometry.length > 1.01 * norm(last - first):
            raise ModelError(f"{label} bends. Draw each straight flight, with floors as landings.")
        stairs = between(first, last, width)
        if missed := stairs.misses(floors):
            raise ModelError(
                f"The {missed} of {label} does not lead onto its floor. The line must run from "
                "the floor at its 'elevation' to the floor at its 'to'."
            )
        return stairs
    rectangle = shapely.oriented_envelope(geometry)
    if geometry.area < 0.95 * rectangle.area:
        raise ModelError(f"{label} must be a rectangle, or a line with a 'width'.")
    sides = segments_of(rectangle.exterior)
    middles, lengths = sides.mean(axis=1), norm(sides[:, 1] - sides[:, 0])
    ways = [between(middles[i], middles[i - 2], float(lengths[i])) for i in range(4)]
    ways = [way for way in ways if not way.misses(floors)]
    if not ways:
        raise ModelError(f"{label} must have one end on each of its two floors.")
    corners = shapely.get_coordinates(geometry.exterior, include_z=True)[:-1]
    if geometry.has_z and np.ptp(corners[:, 2]) > 0:
        rising = (corners[:, 2] - corners[:, 2].mean()) @ (corners[:, :2] - middles.mean(axis=0))
        ways = [way for way in ways if way.up @ rising > 0.9 * norm(rising)]
    elif len(ways) > 1:
        ways = [way for way in ways if way.run > way.width]
    if len(ways) != 1:
        raise ModelError(
            f"Which way {label} climbs is not clear. Draw it as a line from foot to head, "
            "with a 'width'."
        )
    return ways[0]
