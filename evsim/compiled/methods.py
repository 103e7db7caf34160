"""The modeller's functions that a row calls. A pathway's step is looked through."""

from collections.abc import Iterator
from inspect import getattr_static
from types import FunctionType
from typing import Any

from evsim.engine.kernel.state import Rule
from evsim.engine.layers import method_of
from evsim.model.distribution import Distribution
from evsim.model.interaction import Interaction
from evsim.service.pathways.following import Route, Take
from evsim.service.pathways.parts import Do, If

METHOD_ROLES = ("trigger", "prerequisite", "begin", "effect", "abandon")
DRAWN_ROLES = ("duration", "patience", "urgency", "linger")  # Each may be a distribution.


def take_of(rule: Rule) -> Take | None:
    return rule.interaction if type(rule.interaction) is Take else None


def performed(interaction: Interaction) -> Interaction:
    return interaction.inner if type(interaction) is Take else interaction


def given_for(rule: Rule, role: str) -> Any:
    """For one of `DRAWN_ROLES`: a function, a distribution, a number or None."""
    return performed(rule.interaction).duration if role == "duration" else getattr(rule.row, role)


def methods_for(rule: Rule) -> list[tuple[str, Any]]:
    """What is to be compiled, by role."""
    own, row = performed(rule.interaction), rule.row
    found: dict[str, Any] = {role: method_of(own, role) for role in METHOD_ROLES}
    for role in DRAWN_ROLES:
        given = given_for(rule, role)
        if role == "duration" and not callable(given):
            # Compiled even though a constant overrides it, so that a sweep compiles only once.
            if isinstance(inherited := getattr_static(type(own), role), FunctionType):
                found[role] = inherited.__get__(own)
        elif not isinstance(given, Distribution):
            found[role] = given
    found |= {"key": getattr(row.choose, "key", None), "triage": row.triage, "rate": row.rate}
    return [(role, given) for role, given in found.items() if callable(given)]


def functions_on(route: Route) -> Iterator[tuple[str, str, Any]]:
    """Each test and action of a pathway: its place's key, its role and itself."""
    for key, place in route.places.items():
        if isinstance(place.part, Do):
            yield key, "action", place.part.action
        elif isinstance(place.part, If) and callable(place.part.test):
            yield key, "test", place.part.test


def has_target(rule: Rule, role: str) -> bool:
    """Whether the function of that role is ever given one."""
    comes_first = role in ("patience", "urgency", "linger")
    return not (comes_first or (role == "trigger" and rule.queue is not None))
