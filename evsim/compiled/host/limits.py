"""What only the Python kernel does. Each is refused by name."""

from collections.abc import Iterable, Iterator
from numbers import Real
from typing import Any

from evsim.compiled import layout
from evsim.compiled.host.distributions import draws_numbers
from evsim.compiled.methods import DRAWN_ROLES, given_for, performed, take_of
from evsim.engine.changes import Changes
from evsim.engine.kernel.state import Family, Rule
from evsim.engine.layers import NotCompiled, row_hooks
from evsim.engine.settings import Schedule, schedule_name
from evsim.model.agent import Agent
from evsim.model.distribution import Distribution
from evsim.model.errors import ModelError
from evsim.model.policy import AllBest, Filtered
from evsim.model.process import Process
from evsim.model.reach import Reach
from evsim.model.row import Row, Update
from evsim.model.space import Space, has_own_geometry
from evsim.service.pathways.parts import Leave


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
    if schedule != "random":
        yield unsupported(
            f"use the schedule {schedule_name(schedule)!r}", "Use the schedule 'random'"
        )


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
    if row.rate is not None:
        yield use("a rate", "Set a timer with an exponential delay")
    if len(rule.places or ()) > layout.MOST_PLACES:
        yield use(f"a tuple of more than {layout.MOST_PLACES} families", "Use a count")
    if isinstance(row.choose, AllBest | Filtered):
        instead = "Test each target in the prerequisite, or use Best or Weighted"
        yield use(type(row.choose).__name__, instead)
    try:
        reach_code(row.within, f"in the row {row}" if row.within else "")
    except ModelError as error:
        yield error
    if take := take_of(rule):
        route = take.route
        for place in route.places.values():
            if isinstance(place.part, Leave) and place.part.become is not None:
                what = f"use {place.part!r}, in the pathway of {route.owner}"
                yield unsupported(what, "Spawn the other in a Do, and then Leave()")
        others = (other.route for other in map(take_of, earlier) if other)
        if any(other.owner == route.owner and other is not route for other in others):
            yield ModelError(
                f"{route.owner} has two pathways, or shares its name with a family that has one. "
                "A compiled run takes one for each name. Give each to a family of its own name."
            )


def reach_code(within: Any, where: str = "in world.near") -> float:
    if within is None or isinstance(within, Reach):
        return layout.ANYWHERE if within is None else layout.HERE
    if not isinstance(within, Real):
        name = "a perception function" if callable(within) else type(within).__name__
        raise unsupported(
            f"use {name} as a reach, {where}",
            "Use a distance, HERE or None, and test the rest for each target",
        )
    return float(within)


class CompiledChanges:
    """Rows change for whole families only. `CompiledMirror.check_change` refuses some of those."""

    def __init__(self, changes: Changes) -> None:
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
        raise unsupported("use world.become", "Keep the role in a field that the triggers test")
