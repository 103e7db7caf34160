"""The exact geometry of one body as seen from an eye, which frustums classify it by.

The eye is at the origin and looks along +x. Points and directions in plan are complex numbers.
"""

from dataclasses import dataclass
from math import hypot, sqrt

from evsim.bodies.geometry import dot

Edge = tuple[complex, float]  # The half-plane of points p with dot(p, normal) <= offset.


@dataclass(slots=True)  # Speed: made and read faster than a frozen class or a named tuple.
class Solid:
    """An upright prism, whose footprint is a rectangle grown by a radius."""

    centre: complex
    axis: complex  # Its heading, of length 1.
    half_length: float
    half_width: float
    radius: float
    # Every frustum is the same above the eye as below it, and narrows away from the eye's level.
    # So three heights settle everything. In 2D they are 0, 0 and infinity.
    gap: float  # From the eye's level to its nearest slice.
    span: float  # To its farthest slice.
    cover: float  # How far it goes both above and below the eye.

    def extent(self, direction: complex) -> float:
        """How far the footprint goes from its centre in a direction of length 1."""
        if not (self.half_length or self.half_width):  # Speed: most bodies are discs.
            return self.radius
        own = direction / self.axis
        return self.half_length * abs(own.real) + self.half_width * abs(own.imag) + self.radius

    def clearance(self, point: complex) -> float:
        """The distance from a point to the footprint's edge, negative within it."""
        own = (point - self.centre) / self.axis
        x, y = abs(own.real) - self.half_length, abs(own.imag) - self.half_width
        return (hypot(x, y) if x > 0 and y > 0 else x if x > y else y) - self.radius

    def nearest(self) -> float:
        """The distance from the eye to its nearest point."""
        boxy = self.half_length or self.half_width
        clearance = self.clearance(0j) if boxy else abs(self.centre) - self.radius
        return hypot(clearance, self.gap) if clearance > 0 else self.gap

    def farthest(self) -> float:
        """The distance from the eye to the farthest point of the footprint."""
        own = self.centre / self.axis
        corner = hypot(abs(own.real) + self.half_length, abs(own.imag) + self.half_width)
        return corner + self.radius

    def clear_of(self, corners: tuple[complex, ...]) -> bool:
        """Whether a line through one corner of a convex polygon parts it from the footprint."""
        for corner in corners:
            own = (corner - self.centre) / self.axis
            x = min(max(own.real, -self.half_length), self.half_length)
            y = min(max(own.imag, -self.half_width), self.half_width)
            way = (complex(x, y) - own) * self.axis
            if (distance := abs(way)) > self.radius:
                nearer = max(dot(other - corner, way) for other in corners) / distance
                if distance - nearer > self.radius:
                    return True
        return False

    def farthest_beyond(self, edge: Edge) -> float:
        """As `farthest`, for the part of the footprint outside a half-plane. It must have one."""
        normal, offset = edge
        radius = self.radius
        # Turned so that the part is x >= offset. Its farthest point is where a rounded corner
        # faces away from the eye, or else where the outline crosses the edge.
        centre, axis = self.centre / normal, self.axis / normal
        along, across = self.half_length * axis, self.half_width * axis * 1j
        corners = [centre + along + across]
        if along or across:
            corners += [centre - along + across, centre - along - across, centre + along - across]
        points = []
        for corner in corners:
            point = corner + radius * (corner / abs(corner) if corner else 1)
            if point.real >= offset:
                points.append(point)
            if (half_chord := radius * radius - (corner.real - offset) ** 2) >= 0:
                points.append(complex(offset, abs(corner.imag) + sqrt(half_chord)))
        if along or across:
            for side in range(4):
                out = radius * axis * 1j**side
                start, end = corners[side - 1] + out, corners[side] + out
                if (start.real - offset) * (end.real - offset) < 0:
                    points.append(
                        start + (end - start) * (offset - start.real) / (end - start).real
                    )
        return max(map(abs, points), default=0.0)
