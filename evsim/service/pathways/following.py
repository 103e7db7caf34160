"""A pathway as a family has it, and the interaction that each step's row has."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self

from evsim.engine.layers import RowHooks
from evsim.engine.wrapper import Wrapper
from evsim.model.interaction import Interaction
from evsim.service.pathways import walking
from evsim.service.pathways.parts import Step
from evsim.service.pathways.places import Place


@dataclass(eq=False)
class Route:
    """A pathway as one family was given it. `owner` is that family's name."""

    owner: str
    places: dict[str, Place]


class Take(Wrapper):
    """Possible only for an agent that has come to this step."""

    def __init__(self, route: Route, step: Step) -> None:
        self.route, self.step, self.inner = route, step, step.interaction
        self.at = tuple((route.owner, key) for key, at in route.places.items() if at.part is step)
        self._evsim_stand_for(self.inner)
        vars(self).update(step.flags, name=step.name, keeps=bool(step.keeps))

    def __copy__(self) -> Self:
        """A run has its own copy of the modeller's interaction too."""
        own = object.__new__(type(self))
        vars(own).update(vars(self), inner=copy(self.inner))
        return own

    def _evsim_inner(self) -> Interaction:
        return self.inner

    def _evsim_hooks(self) -> RowHooks:
        unused = ["prerequisite", "effect", "abandon", *["begin"] * (not self.step.releases)]
        row = walking.StepRow(self)
        return replace(
            super()._evsim_hooks(),
            methods=self._evsim_defaults(*unused) | {"trigger": row.trigger},
            is_next=row.is_next,
            remark=self._remark,
            before_decision=walking.go_on,
            ended=row,
            reassigned=walking.reassigned,
        )

    def trigger(self, source: Any, target: Any, world: Any) -> bool:
        return walking.StepRow(self).is_next(source)

    def begin(self, source: Any, target: Any, world: Any) -> None:
        walking.release(source, world, self.step.releases)
        super().begin(source, target, world)

    def _remark(self, source: Any) -> str:
        return "" if self.trigger(source, None, None) else "not its next step"
