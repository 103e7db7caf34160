"""Agents that follow an activity graph."""

from inspect import get_annotations
from math import degrees, radians
from typing import Any

from evsim.engine.layers import FamilyHooks
from evsim.minds.graphs.update import update
from evsim.model import checks
from evsim.model.agent import Agent
from evsim.model.errors import ModelError


def _direction(agent: Agent) -> float:
    # Rounded, or 30 would come back from radians as 29.999999999999996.
    return round(degrees(agent.heading) % 360, 9) % 360


def _turn_to(agent: Agent, direction: float) -> None:
    agent.heading = radians(checks.number(direction, "direction") % 360)


class GraphAgent(Agent):
    """Subclass this for a family that follows an `ActivityGraph`.

    `activity` is the name of its current activity, and None until its first update. `outcome` is
    how its last attempt at an activity that takes time ended. `direction` is its heading in
    degrees, from 0 up to 360; on a `Screen` that is clockwise.

    With `class Weather(GraphAgent, first=True)`, members decide before the other agents of the
    same instant.
    """

    activity: str | None = None
    outcome: str | None = None
    direction: float = property(_direction, _turn_to)  # type: ignore[assignment]
    # How the attempt in hand will have ended. It is the `outcome` from the next update on.
    _evsim_attempt = None
    # The graph and the activity, while the decision that follows an update is still to come.
    _evsim_updated = None
    _evsim_fired = ()  # The last update's rules, each as an activity and a number, for `explain`.
    _evsim_decides_first = False
    _evsim_hooks = FamilyHooks(
        None, before_decision=update, decides_first=lambda family: family._evsim_decides_first
    )

    def __init_subclass__(cls, first: bool | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "direction" in vars(cls):
            raise ModelError(
                f"{cls.__name__}.direction is built in, as the heading in degrees, and cannot be "
                "declared. Give it to world.spawn, or use another name."
            )
        if "outcome" in {*vars(cls), *get_annotations(cls)}:
            raise ModelError(
                f"{cls.__name__}.outcome is built in, and each update would overwrite it. "
                "Use another name."
            )
        if first is not None:
            cls._evsim_decides_first = bool(first)
