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
ROLES = (*METHOD_ROLES, *DRAWN_ROLES, "key", "triage", "rate")


def take_of(rule: Rule) -> Take | None:
    return rule.interaction if type(rule.interaction) is Take else None


def performed(interaction: Interaction) -> Interaction:
    return interaction.inner if type(interaction) is Take else interaction


def given_for(rule: Rule, role: str) -> Any:
    """A function, a distribution, a number or None."""
    if role == "key":
        return getattr(rule.row.choose, "key", None)
    if role in METHOD_ROLES:
        return method_of(performed(rule.interaction), role)
    return performed(rule.interaction).duration if role == "duration" else getattr(rule.row, role)


def method_for(rule: Rule, role: str) -> Any:
    """What is to be compiled, if anything."""
    given = given_for(rule, role)
    if role == "duration" and not callable(given):
        # Compiled even though a constant overrides it, so that a sweep compiles only once.
        own = performed(rule.interaction)
        inherited = getattr_static(type(own), "duration")
        return inherited.__get__(own) if isinstance(inherited, FunctionType) else None
    is_drawn = role in DRAWN_ROLES and isinstance(given, Distribution)
    return given if callable(given) and not is_drawn else None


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
