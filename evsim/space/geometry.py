"""The two spaces: one whose edges meet, and one with walls."""

from evsim.model.space import Point, Space


def wrap(value: float, size: float) -> float:
    value %= size
    # A tiny negative value wraps to exactly `size`, which is outside.
    return 0.0 if value == size else value


def shortest(delta: float, size: float) -> float:
    if delta > size / 2:
        return delta - size
    return delta + size if delta < -size / 2 else delta


def centre(cell: int, size: float) -> float:
    """The middle of a unit cell. The last one may be cut off by the edge."""
    return (cell + min(cell + 1.0, size)) / 2


class Torus(Space):
    """A rectangle whose opposite edges meet: 0 <= x < width and 0 <= y < height."""

    wraps = True

    def place(self, x: float, y: float) -> tuple[float, float]:
        return wrap(x, self.width), wrap(y, self.height)

    def offset(self, a: Point, b: Point) -> tuple[float, float]:
        return shortest(b.x - a.x, self.width), shortest(b.y - a.y, self.height)


class Box(Space):
    """A rectangle with walls: positions clamp to 0 <= x <= width and 0 <= y <= height."""

    wraps = False

    def place(self, x: float, y: float) -> tuple[float, float]:
        return min(max(x, 0.0), self.width), min(max(y, 0.0), self.height)

    def offset(self, a: Point, b: Point) -> tuple[float, float]:
        return b.x - a.x, b.y - a.y
