"""The graph: its checks, and the rows that it gives to a family."""

from collections.abc import Iterable, Mapping
from inspect import get_annotations
from typing import TYPE_CHECKING, Any

from evsim.engine.processes.linear import linear_fields
from evsim.minds.graphs.activity import ARGUMENTS, Activity, OfAgent
from evsim.minds.graphs.agent import GraphAgent
from evsim.minds.graphs.step import Step
from evsim.model import checks
from evsim.model.errors import ModelError, suggest
from evsim.model.provided import Provided
from evsim.model.row import Row

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ORDERS = ("declared", "sesam")
_RANKS = {float: 1, "float": 1, int: 2, "int": 2}  # An annotation may be text.


class ActivityGraph:
    """Activities, joined by their rules. An agent begins by entering the first.

    `next_values` maps fields to functions of (agent, world), which give their new values at the
    start of each update. `order` is "declared", the mapping's own, or "sesam": other types first,
    then floats, then integers.
    """

    def __init__(
        self,
        activities: Iterable[Activity],
        *,
        next_values: Mapping[str, OfAgent] | None = None,
        order: str = "declared",
    ) -> None:
        if not isinstance(activities, Iterable) or isinstance(activities, set | frozenset):
            raise ModelError("An activity graph takes a list of activities.")
        self._activities: dict[str, Activity] = {}
        for activity in activities:
            if not isinstance(activity, Activity):
                raise ModelError(f"An activity graph is made of Activity(...), not {activity!r}.")
            if activity.name in self._activities:
                raise ModelError(f"Two activities are named {activity.name!r}.")
            self._activities[activity.name] = activity
        if all(activity.duration is None for activity in self._activities.values()):
            raise ModelError("An activity graph needs an activity that has a duration.")
        self._check_rules()
        if not isinstance(next_values, Mapping | None):
            raise ModelError(f"next_values must map fields to functions, not {next_values!r}.")
        self._next_values = dict(next_values or {})
        for name, function in self._next_values.items():
            checks.function_of_agent(function, ARGUMENTS, f"The next value of {name}")
        self._order = checks.one_of(order, _ORDERS, "The order of next values")

    def rows(self, family: type[GraphAgent], priority: float = 0) -> list[Row]:
        """The rows that make `family` follow the graph: one for each activity that takes time."""
        if not (isinstance(family, type) and issubclass(family, GraphAgent)):
            name = getattr(family, "__name__", repr(family))
            raise ModelError(f"To follow an activity graph, {name} must subclass GraphAgent.")
        variables = _in_order(self._next_values, family, self._order)
        return [
            Row(family, Step(self, each, variables), each.target, priority, **each.options)
            for each in self._activities.values()
            if each.duration is not None
        ]

    def draw(self, title: str = "") -> "Figure":
        """A matplotlib figure of the activities and their rules."""
        return Provided.graph_figure([*self._activities.values()], title)

    def _repr_png_(self) -> bytes:
        figure: Any = self.draw()
        return bytes(figure._repr_png_())

    def _check_rules(self) -> None:
        activities = self._activities
        for activity in activities.values():
            for rule in activity.rules:
                if rule.to not in activities:
                    raise ModelError(
                        f"A rule of {activity.name} leads to {rule.to!r}, which is no activity. "
                        f"{suggest(rule.to, activities)}"
                    )
        start = next(iter(activities))
        reached, frontier = {start}, [start]
        while frontier:
            new = {rule.to for rule in activities[frontier.pop()].rules} - reached
            reached |= new
            frontier += new
        if lost := [name for name in activities if name not in reached]:
            raise ModelError(
                f"No rules lead from the first activity, {start}, to {', '.join(lost)}."
            )


def _in_order(names: Iterable[str], family: type, order: str) -> tuple[str, ...]:
    """As declared, or as in SeSAm: other types, then floats, then integers."""
    names, linear = tuple(names), linear_fields(family)
    fields = [*checks.annotated(family), *linear]
    for name in names:
        if name not in fields:
            raise ModelError(
                f"{family.__name__} has no field {name!r} to give a next value. "
                f"{suggest(name, fields)}"
            )
    if order == "declared":
        return names
    types = {k: v for base in reversed(family.__mro__) for k, v in get_annotations(base).items()}
    types |= dict.fromkeys(linear, float)
    return tuple(sorted(names, key=lambda name: _RANKS.get(types[name], 0)))
