"""Checks on the fields that say how a body perceives."""

from typing import Any

from evsim.bodies.sight.frustums import Frustum
from evsim.model import checks
from evsim.model.agent import Agent
from evsim.model.errors import ModelError


def as_frustum(value: Any, what: str) -> Frustum | None:
    if value is None or isinstance(value, Frustum):
        return value
    raise ModelError(
        f"{what} must be Sphere(...), Pyramid(...) or PedestrianView(...), not {value!r}."
    )


def as_filters(value: Any, what: str) -> tuple[Any, ...]:
    filters = tuple(value) if isinstance(value, list | tuple) else (value,)
    for one in filters:
        usable = callable(one) or isinstance(one, str)
        if not (issubclass(one, Agent) if isinstance(one, type) else usable):
            raise ModelError(
                f"Each of {what} must be a tag, a family or a function of a percept, not {one!r}."
            )
    return filters


def _as_own_filters(value: Any, what: str) -> tuple[Any, ...]:
    """Speed: a signature is slow to read, so those of a call's filters are not."""
    for one in (filters := as_filters(value, what)):
        if not isinstance(one, type | str):
            checks.function(one, "percept", f"Each function in {what}")
    return filters


def _as_height(value: Any, what: str) -> float | None:
    return None if value is None else checks.non_negative(value, what)


def as_switch(value: Any, what: str) -> bool:
    if value not in (True, False):
        raise ModelError(f"{what} must be True or False, not {value!r}.")
    return bool(value)


SENSES = {
    "frustum": as_frustum,
    "filters": _as_own_filters,
    "eye_height": _as_height,
    "occlusion": as_switch,
}
