"""Where the ground that one passage sweeps overlaps that of a later one.

Places are those of a vehicle's middle, in metres from the start of its passage's first turn.
"""

from functools import lru_cache
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from evsim.bodies.arrays import Floats
from evsim.bodies.geometry import Planar, planar
from evsim.bodies.roads.paths import Path, Size
from evsim.bodies.roads.tracks import AXLE, CLEARANCE, Tracks, pose

_STEP = 0.5  # Metres between the poses that are compared.
_MARGIN = 0.15 + 0.2j  # At each end and on each side, for what lies between two poses.
_HEADROOM = 3.0
_LONGEST_LEAD = 6.0  # A follower that would need a longer gap waits for a zone.


def size_of(half_length: float, half_width: float) -> Size:
    """Speed: vehicles of nearly one size share their overlaps."""
    return ceil(half_length / _STEP - 1e-9) * _STEP, ceil(half_width * 10 - 1e-9) / 10


class Overlap(NamedTuple):
    """The second stays before `enter` until the first is past `leave`, and is out at `clear`.

    With a finite `lead` they come by one lane, and it may go on if it keeps that far behind.
    """

    enter: float
    leave: float
    clear: float
    lead: float
    merge: float | None  # How much further the first has to go to a lane that both take.
    at: tuple[float, float]


class _Sweep(NamedTuple):
    at: Floats
    centre: Planar
    axis: Planar
    z: Floats
    starts: Floats  # Of the tracks.
    middle: complex  # Of a disc round it all, as is the radius.
    radius: float


class Overlaps:
    def __init__(self, tracks: Tracks) -> None:
        self._tracks = tracks
        self._sweep = lru_cache(2**13)(self._new_sweep)
        self.between = lru_cache(2**16)(self._between)

    def __reduce__(self) -> tuple[Any, ...]:
        return Overlaps, (self._tracks,)

    def _new_sweep(self, path: Path, size: Size) -> _Sweep:
        """From its front at the line until its tail is on the last lane."""
        tracks, half, numbers = self._tracks, size[0], np.array(path)
        lengths = tracks.length[numbers]
        starts = lengths.cumsum() - lengths - lengths[0]
        at = np.arange(-half, starts[-1] + half + _STEP, _STEP)
        axles = at + AXLE * half * np.array([[1], [-1]])
        k = np.maximum(starts.searchsorted(axles, "right") - 1, 0)
        front, rear = tracks.at(numbers[k], axles - starts[k])
        middles, headings = pose(front, rear, 0.0)
        centre = planar(middles)
        middle = complex(centre.mean())
        radius = float(abs(centre - middle).max()) + abs(complex(*size) + _MARGIN)
        return _Sweep(at, centre, np.exp(1j * headings), middles[:, 2], starts, middle, radius)

    def _between(self, first: Path, size: Size, second: Path, its: Size) -> tuple[Overlap, ...]:
        one, other = self._sweep(first, size), self._sweep(second, its)
        if abs(one.middle - other.middle) > one.radius + other.radius:
            return ()
        i, j = _touching(one, complex(*size) + _MARGIN, other, complex(*its) + _MARGIN)
        a, b = one.at[i], other.at[j]
        shared = next((k for k in range(0, len(first), 2) if first[k] in second), None)
        follows, merge, lead = np.zeros(len(a), bool), None, np.inf
        zone = ~follows
        if shared == len(first) - 1 and first[-1] == second[0]:
            zone = b > its[0] + 1  # The second sets off from there, so it may be the one ahead.
        elif shared is not None:
            merge = float(one.starts[shared] - other.starts[second.index(first[shared])])
            follows = (a - size[0] >= one.starts[shared]) | (shared == 0)
            lead = float((a - b)[follows].max(initial=-np.inf)) + _STEP
            gap = lead - merge - size[0] - its[0]
            zone = ~follows | (gap > _LONGEST_LEAD)
            follows &= CLEARANCE < gap <= _LONGEST_LEAD  # All vehicles keep the clearance.
        found = []
        for cells, behind in ((zone, np.inf), (follows, lead)):
            if cells.any():
                at = (one.centre[i[cells]].mean() + other.centre[j[cells]].mean()) / 2
                ends = b[cells].min() - _STEP, a[cells].max() + _STEP, b[cells].max() + _STEP
                enter, leave, clear = map(float, ends)
                point = float(at.real), float(at.imag)
                found.append(Overlap(enter, leave, clear, behind, merge, point))
        return tuple(found)


def _touching(one: _Sweep, half: complex, other: _Sweep, its: complex) -> tuple[Any, Any]:
    """The pairs of poses whose rectangles no side of either separates."""
    offsets = other.centre - one.centre[:, None]
    i, j = np.nonzero(abs(offsets) < abs(half) + abs(its))
    turn = other.axis[j] * one.axis[i].conj()
    c, s, keep = abs(turn.real), abs(turn.imag), abs(one.z[i] - other.z[j]) < _HEADROOM
    for axis, a, b in ((one.axis[i], half, its), (other.axis[j], its, half)):
        offset = offsets[i, j] * axis.conj()
        keep &= abs(offset.real) < a.real + b.real * c + b.imag * s
        keep &= abs(offset.imag) < a.imag + b.real * s + b.imag * c
    return i[keep], j[keep]
