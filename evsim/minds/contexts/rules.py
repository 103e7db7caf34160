"""Behaviour rules, as a model writes them."""

from collections.abc import Callable, Iterable
from copy import copy
from functools import partial
from inspect import get_annotations, isroutine
from types import FunctionType
from typing import Any

from evsim.minds.contexts.queues import QueueFor
from evsim.model import checks
from evsim.model.errors import ModelError
from evsim.model.interaction import EXCLUSIVE, Interaction, check_interaction

ARGUMENTS = "agent, context, world"
TARGET = "target"
_USUAL = {FunctionType, int, float, str, tuple}


class Behaviour:
    """A rule of a context or of a resource: [when] name(modalities) {variation}.

    `variation` is an interaction, whose annotated attributes are the modalities that it takes. If
    it has an occupancy it also takes `target`. `when`, and any modality, may be a function of
    (agent, context, world). `needs` lists resources, and `skill` names one that it requires.
    With `target=QueueFor(Family)`, it queues for any member.
    """

    _queue: QueueFor | None = None

    def __init__(
        self,
        name: str,
        variation: Interaction | None = None,
        /,
        *,
        when: Callable[[Any, Any, Any], object] | None = None,
        needs: Iterable[type] = (),
        skill: str | None = None,
        **modalities: Any,
    ) -> None:
        if not isinstance(name, str) or not name:
            raise ModelError(f"A behaviour's name must be text, not {name!r}.")
        if not isinstance(needs, list | tuple):
            raise ModelError(f"In {name}, needs must be a list of resources, not {needs!r}.")
        if needs and variation is None:
            raise ModelError(f"In {name}, needs goes on the rule that has the variation.")
        if when is not None:
            checks.function_of_agent(when, ARGUMENTS, f"In {name}, when")
        for modality, value in modalities.items():
            if is_function(value):
                checks.function_of_agent(value, ARGUMENTS, f"In {name}, {modality}")
        self._name, self._variation, self._when = name, variation, when
        self._needs, self._skill, self._modalities = tuple(needs), skill, modalities
        self._takes = {} if variation is None else _taken_by(variation, name)
        if isinstance(modalities.get(TARGET), QueueFor):
            if TARGET not in self._takes:
                raise ModelError(
                    f"In {name}, QueueFor goes on the rule that has the variation, which needs an "
                    "occupancy."
                )
            self._queue = modalities.pop(TARGET)
            del self._takes[TARGET]
        elif variation is not None and variation.after_interrupt is not None:
            raise ModelError(
                f"In {name}, {variation.name}.after_interrupt works only in a queue. Write "
                "target=QueueFor(Family), or leave it out."
            )

    def __repr__(self) -> str:
        variation = f"{{{self._variation.name}}}" if self._variation else ""
        return f"{self._name}({', '.join(self._modalities)}){variation}"


def is_function(modality: Any) -> bool:
    """Not `callable`: a family, say, is a value."""
    if type(modality) in _USUAL:  # Speed: it is asked of each modality at each decision.
        return type(modality) is FunctionType
    return isroutine(modality) or isinstance(modality, partial)


def _taken_by(variation: Any, name: str) -> dict[str, bool]:
    """A variation's modalities, each with whether it has no default."""
    if not isinstance(variation, Interaction):
        slip = f" Write {variation.__name__}()." if isinstance(variation, type) else ""
        raise ModelError(
            f"The variation of {name} must be an Interaction, not {variation!r}.{slip}"
        )
    bases = [base for base in type(variation).__mro__ if base is not Interaction]
    own = {attribute for base in bases for attribute in get_annotations(base)}
    takes = {
        attribute: not hasattr(variation, attribute)
        for attribute in checks.annotated(type(variation))
        if attribute in own and not attribute.startswith("_")
    }
    complete = copy(variation)
    if "duration" in takes and variation.duration is None:
        takes["duration"] = True
    vars(complete).update({modality: 0 for modality in takes if takes[modality]})
    if variation.keeps:
        raise ModelError(f"{variation.name} is a variation, so it cannot have keeps=True.")
    check_interaction(complete, targeted=TARGET in takes)
    return takes | ({TARGET: True} if variation.occupancy else {})


def holds_target(variation: Interaction) -> bool:
    return str(variation.occupancy).lower() == EXCLUSIVE
