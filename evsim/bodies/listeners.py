"""Listeners: functions that are told of changes, and cannot make any."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from evsim.bodies.geometry import Vector


@dataclass(frozen=True)
class Change:
    """Something that happened to `agent`, which was then at `position`.

    A body's `kind` is "appeared", "moved" (it has a new `velocity` or rate of turn, or was put
    somewhere else) or "removed". Doors, lights and fields have kinds of their own.
    """

    time: float
    kind: str
    agent: Any
    position: Vector
    velocity: Vector


class Stop:
    """Stops a listener. It is an object, so that a checkpoint can hold one that a model keeps."""

    def __init__(self, listeners: dict[Stop, Callable[[Change], object]]) -> None:
        self._listeners = listeners

    def __call__(self) -> None:
        self._listeners.pop(self, None)
