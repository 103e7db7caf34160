"""An activity that takes time, as an interaction."""

from __future__ import annotations

from collections.abc import Iterable
from copy import copy
from typing import TYPE_CHECKING, Any

from evsim.engine.kernel.totals import DONE
from evsim.minds.graphs.activity import Activity, OfAgent
from evsim.model.interaction import Interaction, hook

if TYPE_CHECKING:
    from evsim.minds.graphs.graph import ActivityGraph

MOST_TOLD = 8  # Of the rules that fired in one update.
_PASSED_ON = ("occupancy", "keeps", "source_needs", "target_needs", "_evsim_target_bounds")


class Step(Interaction):
    """Possible only for an agent that is in this activity. Its effect is the standard actions.

    `variables` are the graph's next-value variables, in their order for the row's family.
    """

    def __init__(
        self, graph: ActivityGraph, activity: Activity, variables: tuple[str, ...]
    ) -> None:
        self.graph, self.activity, self.variables = graph, activity, variables
        self.name, self.interruptible = activity.name, activity.interruptible
        duration = activity.duration
        if isinstance(duration, Interaction):
            vars(self).update({name: getattr(duration, name) for name in _PASSED_ON})
            self.interruptible = activity.interruptible or duration.interruptible
            duration = duration.duration
        if not callable(duration):
            vars(self)["duration"] = duration

    def __copy__(self) -> Step:
        """A run has its own copy of the modeller's interaction too."""
        twin = object.__new__(Step)
        vars(twin).update(vars(self), activity=copy(self.activity))
        twin.activity.duration = copy(self.activity.duration)
        return twin

    def duration(self, source: Any, target: Any, world: Any) -> Any:
        given: Any = self.activity.duration
        if isinstance(given, Interaction):
            return given.duration(source, target, world)
        return given(source, world)

    def trigger(self, source: Any, target: Any, world: Any) -> bool:
        if not self._concerns(source):
            return False
        inner = self.activity.duration
        return not isinstance(inner, Interaction) or inner.trigger(source, target, world)

    def prerequisite(self, source: Any, target: Any, world: Any) -> bool:
        inner = self.activity.duration
        return not isinstance(inner, Interaction) or inner.prerequisite(source, target, world)

    def begin(self, source: Any, target: Any, world: Any) -> None:
        source._attempt = DONE  # Unless `_note_end` says otherwise.
        inner = self.activity.duration
        if isinstance(inner, Interaction) and (begin := hook(inner, "begin")):
            begin(source, target, world)

    def effect(self, source: Any, target: Any, world: Any) -> None:
        family = type(source)
        if isinstance(inner := self.activity.duration, Interaction):
            inner.effect(source, target, world)
        perform(self.activity.standard, source, family, self.graph, world)

    def abandon(self, source: Any, target: Any, world: Any, progress: float) -> None:
        if isinstance(inner := self.activity.duration, Interaction):
            inner.abandon(source, target, world, progress)

    def _concerns(self, source: Any) -> bool:
        return source.activity == self.name and follows(source, self.graph)

    def _remark(self, source: Any) -> str:
        """For `explain`: how the agent came to be in this activity, or that it is not."""
        if not self._concerns(source):
            return "not its activity"
        told = [f"rule {number} of {name}" for name, number in source._fired[-MOST_TOLD:]]
        more = ["earlier rules"] * (len(source._fired) > MOST_TOLD)
        return f"reached by {', then '.join(more + told)}" if told else "no rule fired"

    def _note_end(self, source: Any, outcome: str) -> None:
        source._attempt = outcome


def leading_step(agent: Any) -> Step | None:
    """A step of the graph that the agent follows: of the most specific family's, the latest."""
    found = None
    for level in agent._evsim.levels:
        for rule in level:
            if type(rule.interaction) is not Step:
                continue
            if found is None or (
                rule.interaction.graph is not found.interaction.graph and _rank(rule) > _rank(found)
            ):
                found = rule
    return found and found.interaction


def _rank(rule: Any) -> tuple[int, int]:
    return len(rule.row.source.__mro__), rule.index


def follows(agent: Any, graph: ActivityGraph) -> bool:
    step = leading_step(agent) if agent.alive else None
    return step is not None and step.graph is graph


def perform(
    actions: Iterable[OfAgent], agent: Any, family: type, graph: ActivityGraph, world: Any
) -> None:
    """The rest are not done once the agent is removed, or has left both `family` and `graph`."""
    for action in actions:
        if agent.alive and (type(agent) is family or follows(agent, graph)):
            action(agent, world)
