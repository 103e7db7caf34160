"""Continuous motion as a few keys, between which the page draws straight lines.

Each body has a range of slopes: those of the lines from its last key that pass within the tolerance
of every pose since. When a pose falls outside that range, the pose before it becomes a key.
"""

from math import tau
from typing import Any

import numpy as np

from evsim.bodies.arrays import Flags, Floats, Rows
from evsim.engine.time.ticks import TICKS_AS_FLOAT

_AXES = ("x", "y", "z", "heading")

_SLOT = np.dtype(
    [
        ("id", np.int64),
        ("tolerance", float, 4),
        ("key_tick", np.int64),
        ("key", float, 4),
        ("low", float, 4),
        ("high", float, 4),
        ("tick", np.int64),
        ("pose", float, 4),
        ("rate", float, 4),
        ("going", bool),
    ]
)


class Tracks:
    """A pose is x, y, z and heading. Times are written with `digits` decimals, and poses with
    `decimals`. A body is `going` while it tries to move, and has a key whenever that changes."""

    def __init__(self, digits: int, decimals: int) -> None:
        self._digits, self._decimals = digits, decimals
        self._slots = np.zeros(0, _SLOT)
        self._keys: list[tuple[Any, Any, Floats, Flags]] = []  # Ids, ticks, poses and `going`.
        self.size = 0  # Keys that have not been taken.

    def begin(
        self,
        slots: Rows,
        ids: Any,
        tolerance: Floats,
        tick: int,
        poses: Floats,
        rates: Floats,
        going: Flags,
    ) -> None:
        """Follow bodies in these slots. `tolerance` is how far each axis may stray."""
        if (short := slots.max() + 1 - len(self._slots)) > 0:
            self._slots = np.append(self._slots, np.zeros(short + len(self._slots), _SLOT))
        own = self._slots
        own["id"][slots], own["tolerance"][slots] = ids, tolerance - 0.5 * 10.0**-self._decimals
        own["tick"][slots], own["pose"][slots], own["rate"][slots] = tick, poses, rates
        own["going"][slots] = going
        self._key(slots)

    def follow(self, slots: Rows, tick: int, poses: Floats, rates: Floats, going: Flags) -> None:
        """They are at these poses, and go on at these rates."""
        own = self._slots
        passed = (tick - own["tick"][slots])[:, None] / TICKS_AS_FLOAT
        expected = own["pose"][slots] + own["rate"][slots] * passed
        poses[:, 3] += tau * np.rint((expected[:, 3] - poses[:, 3]) / tau)
        jumped = (abs(poses - expected) > own["tolerance"][slots])[:, :2].any(axis=1)
        if jumped.any():
            self._reach(slots[jumped], tick, expected[jumped])
            self.end(slots[jumped])
            own["pose"][slots[jumped]] = poses[jumped]
            self._key(slots[jumped])
        self._reach(slots, tick, poses)
        own["rate"][slots] = rates
        changed = slots[own["going"][slots] != going]
        own["going"][slots] = going
        self._key(changed)

    def end(self, slots: Rows) -> None:
        """Make a key of the last pose of each, unless a key has its time."""
        self._key(slots[self._slots["tick"][slots] > self._slots["key_tick"][slots]])

    def take(self, slots: Rows) -> dict[str, Any]:
        """The keys since the last time, up to the last poses of these."""
        own = self._slots
        moved = self._whole(own["pose"][slots]) != self._whole(own["key"][slots])
        self._key(slots[moved.any(axis=1)])
        none = (np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros((0, 4)), np.zeros(0, bool))
        ids, ticks, poses, going = map(np.concatenate, zip(none, *self._keys, strict=True))
        self._keys, self.size = [], 0
        order = np.argsort(ids, kind="stable")
        bodies, counts = np.unique(ids, return_counts=True)
        times = np.rint(ticks / TICKS_AS_FLOAT * 10.0**self._digits).astype(np.int64)
        columns = zip(("time", *_AXES), (times, *self._whole(poses).T), strict=True)
        return {
            "digits": self._digits,
            "decimals": self._decimals,
            "ids": bodies.tolist(),
            "counts": counts.tolist(),
            "going": going[order].astype(int).tolist(),
            **{name: np.diff(values[order], prepend=0).tolist() for name, values in columns},
        }

    def _whole(self, poses: Floats) -> Any:
        return np.rint(poses * 10**self._decimals).astype(np.int64)

    def _reach(self, slots: Rows, tick: int, poses: Floats) -> None:
        own = self._slots
        if not (later := own["tick"][slots] < tick).all():
            own["pose"][slots] = np.where(later[:, None], own["pose"][slots], poses)
            slots, poses = slots[later], poses[later]
        slopes, _ = self._slopes(slots, tick, poses)
        strays = (slopes < own["low"][slots]) | (slopes > own["high"][slots])
        self._key(slots[strays.any(axis=1)])
        slopes, spread = self._slopes(slots, tick, poses)
        own["low"][slots] = np.maximum(own["low"][slots], slopes - spread)
        own["high"][slots] = np.minimum(own["high"][slots], slopes + spread)
        own["tick"][slots], own["pose"][slots] = tick, poses

    def _slopes(self, slots: Rows, tick: int, poses: Floats) -> tuple[Floats, Floats]:
        """From the last key to these poses, and how much more or less would be near enough."""
        own = self._slots
        passed = (tick - own["key_tick"][slots])[:, None]
        return (poses - own["key"][slots]) / passed, own["tolerance"][slots] / passed

    def _key(self, slots: Rows) -> None:
        if not len(slots):
            return
        own = self._slots
        ticks, poses = own["tick"][slots], own["pose"][slots]
        self._keys.append((own["id"][slots], ticks, poses, own["going"][slots]))
        self.size += len(slots)
        own["key_tick"][slots], own["key"][slots] = ticks, poses
        own["low"][slots], own["high"][slots] = -np.inf, np.inf
