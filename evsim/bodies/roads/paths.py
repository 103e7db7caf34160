"""The tracks that each vehicle may drive on: its lane, and the passages that it has been given."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evsim.bodies.arrays import Floats

Path = tuple[int, ...]  # A lane, and then a turn and a lane for each junction.
Size = tuple[float, float]  # Half a vehicle's length and half its width, rounded up.


@dataclass(eq=False)
class Passage:
    """A vehicle's way from a stop line to the next lane that is long enough to hold it."""

    vehicle: Any
    row: int
    path: Path
    size: Size
    start: float  # The vehicle's `along` at the start of the first turn.
    passed: int = 0  # The turns that its tail has cleared.
    over: bool = False


class Paths:
    """Speed: as arrays with a row for each vehicle, filled out with -1 and infinity."""

    def __init__(self, lengths: Floats) -> None:
        self._lengths = lengths
        self.tracks = np.full((1, 3), -1)
        self.starts = np.full((1, 3), np.inf)  # As `along`, as is the end of the last lane.
        self.end = np.zeros(1)
        self.last = np.full(1, -1)

    def set(self, row: int, path: Sequence[int]) -> None:
        rows, columns = self.tracks.shape
        if row >= rows or len(path) > columns:
            more = (0, (row + 1) * (row >= rows)), (0, max(len(path) - columns, 0))
            self.tracks = np.pad(self.tracks, more, constant_values=-1)
            self.starts = np.pad(self.starts, more, constant_values=np.inf)
            self.end, self.last = np.pad(self.end, more[0]), np.pad(self.last, more[0])
        ends = self._lengths[[*path]].cumsum()
        self.tracks[row], self.starts[row] = -1, np.inf
        self.tracks[row, : len(path)] = path
        self.starts[row, 0], self.starts[row, 1 : len(path)] = 0.0, ends[:-1]
        self.end[row], self.last[row] = ends[-1], path[-1]
