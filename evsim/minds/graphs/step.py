"""An activity that takes time, as an interaction."""

from copy import copy
from dataclasses import replace
from typing import Any, Protocol, Self

from evsim.engine.kernel.totals import DONE
from evsim.engine.layers import NotCompiled, RowHooks
from evsim.engine.wrapper import Wrapper
from evsim.minds.graphs.activity import Activity, OfAgent
from evsim.model.distribution import Distribution
from evsim.model.interaction import Interaction

MOST_EXPLAINED = 8  # Of the rules that fired in one update.


class Graph(Protocol):
    _activities: dict[str, Activity]
    _next_values: dict[str, OfAgent]


class Step(Wrapper):
    """Possible only for an agent that is in this activity. Its effect is the standard actions.

    `variables` are the graph's next-value variables, in their order for the row's family.
    """

    _evsim_not_compiled = NotCompiled("an activity graph", "Write each activity as a row")

    def __init__(self, graph: Graph, activity: Activity, variables: tuple[str, ...]) -> None:
        self.graph, self.activity, self.variables = graph, activity, variables
        self.name, self.interruptible = activity.name, activity.interruptible
        duration = activity.duration
        if isinstance(duration, Interaction):
            self._evsim_stand_for(duration)
            self.interruptible = activity.interruptible or duration.interruptible
        elif isinstance(duration, Distribution) or not callable(duration):
            vars(self)["duration"] = duration

    def __copy__(self) -> Self:
        """A run has its own copy of the modeller's interaction too."""
        own = object.__new__(type(self))
        vars(own).update(vars(self), activity=copy(self.activity))
        own.activity.duration = copy(self.activity.duration)
        return own

    def _evsim_inner(self) -> Interaction | None:
        return inner if isinstance(inner := self.activity.duration, Interaction) else None

    def _evsim_hooks(self) -> RowHooks:
        return replace(
            super()._evsim_hooks(),
            methods=self._evsim_defaults("prerequisite"),
            concerns=self._is_current,
            remark=self._remark,
        )

    def _evsim_ended_early(self, source: Any, outcome: str) -> None:
        source._evsim_attempt = outcome
        super()._evsim_ended_early(source, outcome)

    def duration(self, source: Any, target: Any, world: Any) -> Any:
        if callable(given := self.activity.duration) and not isinstance(given, Interaction):
            return given(source, world)
        return super().duration(source, target, world)

    # Speed: most activities wrap nothing, and spare themselves the calls to `super()`.

    def trigger(self, source: Any, target: Any, world: Any) -> bool:
        if not self._is_current(source):
            return False
        wraps = isinstance(self.activity.duration, Interaction)
        return not wraps or super().trigger(source, target, world)

    def begin(self, source: Any, target: Any, world: Any) -> None:
        source._evsim_attempt = DONE  # Unless it ends early.
        if isinstance(self.activity.duration, Interaction):
            super().begin(source, target, world)

    def effect(self, source: Any, target: Any, world: Any) -> None:
        family = type(source)
        if isinstance(self.activity.duration, Interaction):
            super().effect(source, target, world)
        for action in self.activity.standard:
            if stays(source, family, self.graph):
                action(source, world)

    def _is_current(self, source: Any) -> bool:
        return source.activity == self.name and follows(source, self.graph)

    def _remark(self, source: Any) -> str:
        """For `explain`: how the agent came to be in this activity, or that it is not."""
        if not self._is_current(source):
            return "not its activity"
        fired = [f"rule {number} of {name}" for name, number in source._evsim_fired]
        if len(fired) > MOST_EXPLAINED:
            fired[:-MOST_EXPLAINED] = ["earlier rules"]
        return f"reached by {', then '.join(fired)}" if fired else "no rule fired"


def step_of_graph(agent: Any) -> Step | None:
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


def follows(agent: Any, graph: Graph) -> bool:
    step = step_of_graph(agent) if agent.alive else None
    return step is not None and step.graph is graph


def stays(agent: Any, family: type, graph: Graph) -> bool:
    """False once the agent is removed, or has left both `family` and `graph`."""
    return bool(agent.alive and (type(agent) is family or follows(agent, graph)))
