"""Walls, as the laws and perception read them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evsim.bodies.arrays import Flags, Floats, Rows, midpoints
from evsim.bodies.motion.footprints import Footprints, of_segments
from evsim.bodies.motion.indexes import Index


@dataclass(frozen=True, eq=False)
class Walls:
    """Upright sheets with no thickness, one to a row."""

    segments: Floats  # x0, y0, x1, y1.
    heights: Floats  # The z of the foot and of the top. Either may be infinite.
    # False for an edge, such as a lake's, that stops only those who walk and hides nothing.
    opaque: Flags
    door: Rows  # Its place in `doors`, or -1. A door counts only while it is shut.
    doors: tuple[str, ...] = ()

    def standing(self, shut: Iterable[str]) -> Flags:
        """By row: whether it is a wall, or one of these doors."""
        return np.isin(self.door, [-1, *map(self.doors.index, shut)])

    @cached_property
    def footprints(self) -> Footprints:
        return of_segments(self.segments)

    @cached_property
    def _pieces(self) -> tuple[Index, Rows]:
        """The discs round the walls' short pieces, and the wall of each."""
        starts, spans = self.segments[:, :2], self.segments[:, 2:] - self.segments[:, :2]
        lengths = np.hypot(*spans.T)
        counts = np.ceil(lengths / max(1.0, lengths.sum() / 50_000)).astype(np.intp).clip(1)
        wall, along = midpoints(counts)
        centres = starts[wall] + spans[wall] * along[:, None]
        return Index(np.arange(len(wall)), centres, (lengths / counts / 2)[wall]), wall

    def near(self, centres: Floats, radii: Floats) -> tuple[Rows, Rows]:
        """As `Index.near`, with each pair once and in order."""
        (index, wall), count = self._pieces, len(self.segments)
        who, pieces = index.near(centres, radii)
        if not len(who):
            return who, pieces
        return np.divmod(np.unique(who * count + wall[pieces]), count)
