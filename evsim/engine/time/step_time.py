"""`world.now` in a world process that a stepped engine fires late.

It is the step's time, while the process's delays count from its nominal time. A timer that mixes
the two, as `world.at(world.now + gap)` and `world.after(time - world.now)` do, would be out by
the lag. So sums and differences remember how much of `world.now` they hold.
"""

from __future__ import annotations

from typing import Any


class Firing:
    """One late call of a world process."""

    def __init__(self) -> None:
        self.over = False


class StepTime(float):
    """A number that is `share` times `world.now`, plus something. After its firing, any float."""

    __slots__ = ("firing", "share")
    firing: Firing
    share: int

    def __new__(cls, value: Any) -> Any:
        """Libraries make `type(x)(result)`, as `statistics.mean` does."""
        return float(value)

    def __add__(self, other: Any) -> Any:
        return step_time(float(self) + plain(other), self.firing, self.share, other, 1)

    def __radd__(self, other: Any) -> Any:
        return step_time(plain(other) + float(self), self.firing, self.share, other, 1)

    def __sub__(self, other: Any) -> Any:
        return step_time(float(self) - plain(other), self.firing, self.share, other, -1)

    def __rsub__(self, other: Any) -> Any:
        return step_time(plain(other) - float(self), self.firing, -self.share, other, 1)

    def __mod__(self, other: Any) -> Any:
        """The time of day moves with the time."""
        return step_time(float(self) % plain(other), self.firing, self.share)

    def __reduce__(self) -> tuple[type[float], tuple[float]]:
        return float, (float(self),)


def share_of_now(value: object) -> int:
    return value.share if type(value) is StepTime and not value.firing.over else 0


def step_time(value: Any, firing: Firing, share: int, other: Any = None, sign: int = 0) -> Any:
    """`value`, which holds that `share` of now, and that of `other` with a `sign`."""
    share = 0 if firing.over else share
    if more := share_of_now(other):
        firing, share = other.firing, share + sign * more
    if not (share and isinstance(value, float)):
        return value
    time = float.__new__(StepTime, value)
    time.firing, time.share = firing, share
    return time


def plain(value: Any) -> Any:
    """The value, as a mere float if it is a StepTime."""
    return float(value) if type(value) is StepTime else value
