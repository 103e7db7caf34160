"""What only the Python kernel does. Each is refused by name."""

from numbers import Real
from typing import Any

from evsim.compiled import layout
from evsim.engine.changes import Changes
from evsim.engine.kernel.state import Family, Rule
from evsim.engine.layers import NotCompiled
from evsim.engine.settings import Schedule, schedule_name
from evsim.model.agent import Agent
from evsim.model.distribution import Distribution
from evsim.model.errors import ModelError
from evsim.model.policy import AllBest, Filtered
from evsim.model.process import Process
from evsim.model.reach import Reach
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


def _check_layer(declared: NotCompiled | None, where: str = "") -> None:
    if declared is not None:
        raise unsupported(f"use {declared.what}{where}", declared.instead)


def check_schedule(schedule: Schedule) -> None:
    if schedule != "random":
        raise unsupported(
            f"use the schedule {schedule_name(schedule)!r}", "Use the schedule 'random'"
        )


def check_update(update: Update) -> None:
    if update.synchronous:
        raise unsupported(
            f"use synchronous=True, in the update {update}",
            "Write the next value to a second field, and copy it in another update",
        )


def check_process(process: Process) -> None:
    _check_layer(process._evsim_not_compiled, f", for {process.family.__name__}")


def check_space(space: Space) -> None:
    _check_layer(space._evsim_not_compiled)
    if has_own_geometry(space):
        raise unsupported(
            f"use {type(space).__name__}, a space with its own geometry", "Use a Box or a Torus"
        )


def check_family(family: Family) -> None:
    name = family.cls.__name__
    for hooks in family.hooks:
        _check_layer(hooks.not_compiled)
    for field in family.fields.linear:
        raise unsupported(
            f"use {name}.{field}, which is a Linear field", "Make it a float that an Update changes"
        )
    if not family.classes <= {*family.cls.__mro__}:
        raise unsupported(
            f"use {name}, as the checkpoint has its own copy of a base", "Declare it in the model"
        )


def check_rule(rule: Rule) -> None:
    row, where = rule.row, f"in the row {rule.row}"
    _check_layer(rule.hooks.not_compiled, f", {where}")
    for role, length in (("duration", rule.duration), ("patience", row.patience)):
        if isinstance(length, Distribution):
            raise unsupported(
                f"use the distribution {length!r} as the {role}, {where}",
                "Write a function of (source, target, world) that draws from world.random",
            )
    if row.rate is not None:
        raise unsupported(f"use a rate, {where}", "Set a timer with an exponential delay")
    if rule.queue is not None:
        raise unsupported(f"use when_busy=QUEUE, {where}", "Use WAIT")
    if rule.places is not None:
        raise unsupported(f"use a tuple of target families, {where}", "Use one family")
    if row.triage is not None:
        raise unsupported(f"use triage, {where}", "Leave the waiters in order of age")
    if isinstance(row.choose, AllBest | Filtered):
        raise unsupported(
            f"use {type(row.choose).__name__}, {where}",
            "Test each target in the trigger, or use Best or Weighted",
        )
    reach_code(row.within, where)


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
