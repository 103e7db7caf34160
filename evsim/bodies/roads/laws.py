"""Laws on roads: what speed a vehicle takes, given the one ahead."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from evsim.bodies.arrays import Floats
from evsim.model import checks


@dataclass
class Following:
    """The vehicles that react, as arrays. A law changes `speed`, which begins as `wanted`.

    It holds from `time` for `span` seconds. `previous` is the speed until now. `gap` is from the
    vehicle's front to the tail ahead, or infinite, and `leader` is that one's speed.
    """

    time: float
    span: float
    speed: Floats
    wanted: Floats
    previous: Floats
    gap: Floats
    leader: Floats
    _table: Any
    _rows: Any

    @property
    def bodies(self) -> list[Any]:
        """The vehicles themselves, in the order of the arrays."""
        return self._table.body[self._rows].tolist()  # type: ignore[no-any-return]


RoadLaw = Callable[[Following], object]


@dataclass(frozen=True)
class IntelligentDriver:
    """The Intelligent Driver Model of Treiber, Hennecke and Helbing.

    Its a, b, T and s0 are each vehicle's `acceleration`, `deceleration`, `headway` and `gap`.
    """

    exponent: float = 4.0

    def __post_init__(self) -> None:
        checks.positive(self.exponent, "The exponent of IntelligentDriver")

    def __call__(self, following: Following) -> None:
        table, rows = following._table, following._rows
        a, b = table.acceleration[rows], table.deceleration[rows]
        v, wanted = following.previous, following.speed
        closing = v * (v - following.leader) / (2 * np.sqrt(a * b))
        room = table.gap[rows] + np.maximum(v * table.headway[rows] + closing, 0.0)
        free = a * (1 - np.minimum(v / np.maximum(wanted, 1e-9), 1e3) ** self.exponent)
        # Above the wanted speed the model's own braking has no bound, and would overshoot.
        free = np.where(
            v < wanted,
            np.minimum(free, (wanted - v) / following.span),
            np.maximum(np.maximum(free, -b), (wanted - v) / following.span),
        )
        change = free - a * (room / np.maximum(following.gap, 1e-3)) ** 2
        following.speed = v + change * following.span
