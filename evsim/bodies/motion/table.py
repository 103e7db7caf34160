"""The bodies of one run as columns of numbers, one row to a body."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evsim.bodies.arrays import Flags, Floats
from evsim.bodies.geometry import Planar

_NEVER = np.int64(-(2**62))
# The fields of a Body that have a column of the same name. A limit of None is infinite there.
LIMITS = ("max_speed", "max_acceleration", "max_turn", "max_turn_acceleration")
FLAGS = ("fixed", "solid", "flies")


def _default(value: Any) -> Any:
    """What each new body gets. The column's type and shape are those of the value."""
    return value


class BodyColumns:
    body: NDArray[Any] = _default(None)
    id: NDArray[np.int64] = _default(_NEVER)
    live: Flags = _default(False)
    fixed: Flags = _default(False)
    solid: Flags = _default(False)
    flies: Flags = _default(False)
    on_road: Flags = _default(False)  # Traffic moves it, and the environment's laws do not.
    radius: Floats = _default(0.0)
    half: Planar = _default(0j)  # Half its length + i half its width.
    height: Floats = _default(0.0)
    enclosing_radius: Floats = _default(0.0)
    max_speed: Floats = _default(0.0)
    max_acceleration: Floats = _default(0.0)
    max_turn: Floats = _default(0.0)
    max_turn_acceleration: Floats = _default(0.0)
    # It has moved and turned steadily from `position` and `heading` since the tick `since`.
    since: NDArray[np.int64] = _default(_NEVER)
    position: Floats = np.zeros(3)
    velocity: Floats = np.zeros(3)
    heading: Floats = _default(0.0)  # Not wrapped, so that differences count whole turns.
    turn: Floats = _default(0.0)
    reacted: NDArray[np.int64] = _default(_NEVER)
    wanted_velocity: Floats = np.zeros(3)  # The sum of the influences on it, as is the next.
    wanted_turn: Floats = _default(0.0)
    faces: Flags = _default(False)  # It turns toward the way that it wants to go.
    # When a law last held it back, and what it last ran into: an agent, or None for a wall.
    limited: NDArray[np.int64] = _default(_NEVER)
    blocked: NDArray[np.int64] = _default(_NEVER)
    obstacle: NDArray[Any] = _default(None)


class LaneColumns:
    acceleration = deceleration = headway = gap = _default(1.0)
    lane = _default(-1)
    along = _default(0.0)  # Of its middle, at the tick `Lanes.tick`.
    lane_speed = half_length = _default(0.0)
    shift = _default(0.0)  # To the left of its lane's middle, at the next refresh.
    # What its last reaction added to its two speeds and to its shift, for a whole span.
    lane_speed_gain = speed_gain = shift_gain = _default(0.0)
    turn_track = next_lane = _default(-1)  # The turn that it has been given, and where it leads.
    previous_lane = _default(-1)  # The one that it is changing from.
    holds_junction = driven = _default(False)
    wanted_speed = _default(np.nan)
    wanted_offset = _default(0.0)
    wanted_lane = _default(-1)
    stop_at = _default(np.inf)  # As `along`, once it is on this lane or the next.
    deadline = _default(np.int64(0))


class TripColumns:
    trip = goal = target = _default(None)
    seeking = follows_target = reached = _default(False)
    trip_speed = within = beyond = clearance = distance_left = _default(0.0)
    aim = aimed_from = _default(np.zeros(3))
    room_at_aim = _default(0j)  # How far, and to which side, a crowd can pass the aim.


class CrowdColumns:
    progress_point = _default(complex(np.inf))  # Where it has lately been, as of this time.
    progress_time = _default(np.inf)


class PedestrianColumns:
    pedestrian = _default(False)


class Columns(BodyColumns, LaneColumns, TripColumns, CrowdColumns, PedestrianColumns):
    """Every column that a table may have. Each group is added when it is first needed."""


class Table(Columns):
    """A removed body's row is used again. Columns are replaced as they grow, so keep none."""

    def __init__(self) -> None:
        self.size = 0  # No row from here on has been used.
        self._capacity = 16
        self._free: list[int] = []
        self._defaults = Columns()  # One value for each column.
        self.add_columns(BodyColumns)

    @cached_property
    def _capacity(self) -> int:
        return len(self.live)

    def add_columns(self, group: type) -> None:
        for name, default in vars(group).items():
            if name[0] != "_":
                setattr(self._defaults, name, default)
                self._allot(name, default)

    def _allot(self, name: str, default: Any) -> None:
        setattr(self, name, np.full((self._capacity, *np.shape(default)), default))

    def add(self) -> int:
        if self._free:
            return self._free.pop()
        if self.size == self._capacity:
            self._capacity *= 2
            for name, default in vars(self._defaults).items():
                old = getattr(self, name)
                self._allot(name, default)
                getattr(self, name)[: self.size] = old
        self.size += 1
        return self.size - 1

    def discard(self, row: int) -> None:
        for name, default in vars(self._defaults).items():
            getattr(self, name)[row] = default
        self._free.append(row)
