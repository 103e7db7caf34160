"""Walls, as the laws and perception read them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Walls:
    """Upright sheets with no thickness, one to a row."""

    segments: NDArray[np.float64]  # x0, y0, x1, y1.
    heights: NDArray[np.float64]  # The z of the foot and of the top. Either may be infinite.
    # False for an edge, such as a lake's, that stops only those who walk and hides nothing.
    opaque: NDArray[np.bool_]
    door: NDArray[np.intp]  # Its place in `doors`, or -1. A door counts only while it is shut.
    doors: tuple[str, ...] = ()

    def standing(self, shut: Iterable[str]) -> NDArray[np.bool_]:
        """By row: whether it is a wall, or one of these doors."""
        return np.isin(self.door, [-1, *map(self.doors.index, shut)])
