"""The bodies of one run as columns of numbers, one row to a body."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evsim.bodies.arrays import Flags, Floats, Rows
from evsim.bodies.geometry import Planar

NEVER = -(2**62)
# The fields of a Body that have a column of the same name. A limit of None is infinite there.
LIMITS = ("max_speed", "max_acceleration", "max_turn", "max_turn_acceleration")
FLAGS = ("fixed", "solid", "flies")


class Columns:
    """Every column that a table may have."""

    body: NDArray[Any]
    id: NDArray[np.int64]
    live: Flags
    fixed: Flags
    solid: Flags
    flies: Flags
    on_road: Flags  # Traffic moves it, and the environment's laws do not.
    # Its bounds. `half` is half its length + i half its width.
    radius: Floats
    half: Planar
    height: Floats
    enclosing_radius: Floats
    max_speed: Floats
    max_acceleration: Floats
    max_turn: Floats
    max_turn_acceleration: Floats
    # It has moved and turned steadily from `position` and `heading` since the tick `since`.
    since: NDArray[np.int64]
    position: Floats
    velocity: Floats
    heading: Floats  # Not wrapped, so that differences count whole turns.
    turn: Floats
    reacted: NDArray[np.int64]
    # The sum of the influences on it.
    wanted_velocity: Floats
    wanted_turn: Floats
    faces: Flags  # It turns toward the way that it wants to go.
    # When a law last held it back, and what it last ran into: an agent, or None for a wall.
    limited: NDArray[np.int64]
    blocked: NDArray[np.int64]
    obstacle: NDArray[Any]
    # Those that `Lanes` adds.
    acceleration: Floats
    deceleration: Floats
    headway: Floats
    gap: Floats
    along: Floats
    lane_speed: Floats
    half_length: Floats
    shift: Floats
    lane_speed_gain: Floats
    speed_gain: Floats
    shift_gain: Floats
    wanted_speed: Floats
    stop_at: Floats
    wanted_offset: Floats
    lane: Rows
    turn_track: Rows
    next_lane: Rows
    previous_lane: Rows
    wanted_lane: Rows
    holds_junction: Flags
    driven: Flags
    deadline: NDArray[np.int64]
    # Those that `Trips` adds.
    trip: NDArray[Any]
    goal: NDArray[Any]
    target: NDArray[Any]
    seeking: Flags
    follows_target: Flags
    reached: Flags
    trip_speed: Floats
    within: Floats
    beyond: Floats
    clearance: Floats
    distance_left: Floats
    aim: Floats
    aimed_from: Floats
    room_at_aim: Planar
    # Those that `GiveWay` adds.
    progress_point: Planar
    progress_time: Floats


class Table(Columns):
    """A removed body's row is used again. Columns are replaced as they grow, so keep none."""

    def __init__(self) -> None:
        self.size = 0  # No row from here on has been used.
        self._capacity = 16
        self._free: list[int] = []
        self._defaults = Columns()  # One value for each column.
        for default, names in [
            (None, ("body", "obstacle")),
            (False, ("live", "on_road", "faces", *FLAGS)),
            (
                0.0,
                ("radius", "height", "enclosing_radius", "heading", "turn", "wanted_turn", *LIMITS),
            ),
            (0j, ("half",)),
            (np.zeros(3), ("position", "velocity", "wanted_velocity")),
            (np.int64(NEVER), ("id", "since", "reacted", "limited", "blocked")),
        ]:
            for name in names:
                self.add_column(name, default)

    @cached_property
    def _capacity(self) -> int:
        return len(self.live)

    def add_column(self, name: str, default: Any) -> None:
        """Its type and its shape are those of the default, which each new body gets."""
        assert not hasattr(self, name), f"Two parts want the column {name!r}."
        assert name in Columns.__annotations__, f"The column {name!r} is not declared."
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
