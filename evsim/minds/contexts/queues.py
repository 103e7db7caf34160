"""A behaviour's target that is a queue, and not one agent."""

from functools import partial
from typing import Any

from evsim.model import checks
from evsim.model.agent import Agent
from evsim.model.distribution import Distribution, adopted
from evsim.model.errors import ModelError, suggest
from evsim.model.interaction import ARGUMENTS

_OPTIONS = ("urgency", "preempts", "patience", "count", "linger", "reserve")
_RANKING = ("within", "choose", "triage")


class QueueFor:
    """As a behaviour's `target`: queue for any member of a family, or for a tuple of families.

    The options are a row's `urgency`, `preempts`, `patience`, `count`, `linger` and `reserve`.
    Their functions get the actor as the source.
    """

    def __init__(self, family: type[Agent] | tuple[type[Agent], ...], **options: Any) -> None:
        self.family, self.options = family, {}
        for name, given in options.items():
            if name not in _OPTIONS:
                advice = suggest(name, _OPTIONS)
                if name in _RANKING:
                    advice = "Say which targets fit in the variation's prerequisite."
                raise ModelError(f"QueueFor has no option {name!r}. {advice}")
            value = adopted(given, f"In QueueFor, {name}")
            if callable(value) and not isinstance(value, Distribution):
                checks.function(value, ARGUMENTS, f"In QueueFor, {name}")
                value = partial(of_owner, value)
            self.options[name] = value


def of_owner(function: Any, source: Any, target: Any, world: Any) -> Any:
    return function(source.owner, target, world)
