"""What only the Python kernel does. Each is refused by name."""

from collections.abc import Callable, Iterable, Iterator
from numbers import Real
from typing import Any

from evsim.compiled import layout
from evsim.compiled.host.distributions import draws_numbers
from evsim.compiled.host.graphs import tells_of_changes
from evsim.compiled.kinds import SHAPES
from evsim.compiled.methods import DRAWN_ROLES, given_for, performed, take_of
from evsim.engine.changes import Changes
from evsim.engine.kernel.state import Family, Rule
from evsim.engine.layers import NotCompiled, row_hooks
from evsim.engine.settings import Schedule
from evsim.model.agent import Agent
from evsim.model.distribution import Distribution
from evsim.model.errors import ModelError
from evsim.model.policy import AllBest, Filtered
from evsim.model.process import Process
from evsim.model.reach import Links, Reach
from evsim.model.row import Row, Update
from evsim.model.space import Space, has_own_geometry


def unsupported(what: str, instead: str) -> ModelError:
    return ModelError(f"A compiled run cannot {what}. {instead}, or run without compiling.")


def same_targets(row: Row) -> ModelError:
    return unsupported(
        f"change which targets can undergo the row {row}",
        "Test a field of the target in the trigger",
    )


def one_agent(what: str, agent: Agent) -> ModelError:
    return unsupported(
        f"{what} for one agent, {agent!r}",
        "Give the row to its family, with a trigger that tests a field",
    )


def refuse(objections: Iterable[ModelError]) -> None:
    """Raise one error that has them all, if there are any."""
    if messages := dict.fromkeys(map(str, objections)):
        raise ModelError("\n".join(messages))


def _to_layer(declared: NotCompiled | None, where: str = "") -> Iterator[ModelError]:
    if declared is not None:
        yield unsupported(f"use {declared.what}{where}", declared.instead)


def objections_to_schedule(schedule: Schedule) -> Iterator[ModelError]:
    if schedule == "synchronous":
        yield unsupported("use the schedule 'synchronous'", "Use another schedule")


def objections_to_update(update: Update) -> Iterator[ModelError]:
    if update.synchronous:
        yield unsupported(
            f"use synchronous=True, in the update {update}",
            "Write the next value to a second field, and copy it in another update",
        )


def objections_to_process(process: Process) -> Iterator[ModelError]:
    yield from _to_layer(process._evsim_not_compiled, f", for {process.family.__name__}")


def objections_to_space(space: Space | None) -> Iterator[ModelError]:
    if space is None:
        return
    if space._evsim_not_compiled:
        yield from _to_layer(space._evsim_not_compiled)
    elif has_own_geometry(space):
        yield unsupported(
            f"use {type(space).__name__}, a space with its own geometry", "Use a Box or a Torus"
        )


def objections_to_family(family: Family) -> Iterator[ModelError]:
    name = family.cls.__name__
    for hooks in family.hooks:
        yield from _to_layer(hooks.not_compiled)
    for field in family.fields.linear:
        yield unsupported(
            f"use {name}.{field}, which is a Linear field", "Make it a float that an Update changes"
        )
    if not family.classes <= {*family.cls.__mro__}:
        yield unsupported(
            f"use {name}, as the checkpoint has its own copy of a base", "Declare it in the model"
        )


def layer_of(rule: Rule) -> NotCompiled | None:
    """That which the row is from, if it does not compile."""
    return row_hooks(performed(rule.interaction)).not_compiled


def objections_to_rule(rule: Rule, earlier: Iterable[Rule]) -> Iterator[ModelError]:
    row = rule.row

    def use(what: str, instead: str) -> ModelError:
        return unsupported(f"use {what}, in the row {row}", instead)

    if layer := layer_of(rule):
        yield use(layer.what, layer.instead)
        return
    for role in DRAWN_ROLES:
        given = given_for(rule, role)
        if isinstance(given, Distribution) and not draws_numbers(given):
            yield use(
                f"the distribution {given!r} as the {role}",
                "Use one of evsim.service, or a function that draws from world.random",
            )
    if len(rule.places or ()) > layout.MOST_PLACES:
        yield use(f"a tuple of more than {layout.MOST_PLACES} families", "Use a count")
    if isinstance(row.choose, AllBest | Filtered):
        instead = "Test each target in the prerequisite, or use Best or Weighted"
        yield use(type(row.choose).__name__, instead)
    if row.within is not None:
        yield from objections_to_reach(row.within, f"in the row {row}")
    if take := take_of(rule):
        route = take.route
        others = (other.route for other in map(take_of, earlier) if other)
        if any(other.owner == route.owner and other is not route for other in others):
            yield ModelError(
                f"{route.owner} has two pathways, or shares its name with a family that has one. "
                "A compiled run takes one for each name. Give each to a family of its own name."
            )


def objections_to_reach(within: Any, where: str = "in world.near") -> Iterator[ModelError]:
    def use(what: str, instead: str) -> ModelError:
        return unsupported(f"use {what} as a reach, {where}", instead)

    if isinstance(within, Links):
        if not hasattr(within.graph, "adj"):
            yield use("Links with a function for its graph", "Give it the graph itself")
        elif within.node != "id":
            yield use(f"Links with node={within.node!r}", "Number the nodes by the agents' ids")
        elif not tells_of_changes(within.graph):
            yield use(
                "Links on a view of a graph, or on a graph from before networkx 3.3,",
                "Give it graph.copy() from a later networkx",
            )
    elif not (within is None or isinstance(within, Reach | Real) or type(within) in SHAPES):
        name = "a perception function" if callable(within) else type(within).__name__
        yield use(
            name, "Use a distance or one of evsim's shapes, and test the rest for each target"
        )


class CompiledChanges:
    """Rows change for whole families only. `CompiledMirror.check_change` refuses some of those."""

    def __init__(
        self, changes: Changes, become: Callable[[Any, Family, dict[str, Any]], None]
    ) -> None:
        self._become = become
        self._changes = changes

    def add_row(self, row: Any, who: Any, as_target: bool) -> None:
        if isinstance(who, Agent):
            raise one_agent("use world.add_row", who)
        self._changes.add_row(row, who, as_target)

    def remove_row(self, row: Any, who: Any, as_target: bool) -> list[Row | Update]:
        if isinstance(who, Agent):
            raise one_agent("use world.remove_row", who)
        return self._changes.remove_row(row, who, as_target)

    def scope(self, who: Any) -> Any:
        return self._changes.scope(who)

    def become(self, agent: Any, family: Family, given: dict[str, Any]) -> None:
        self._become(agent, family, given)
