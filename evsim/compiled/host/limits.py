"""What only the Python kernel does. Each is refused by name."""

from numbers import Real
from typing import Any

from evsim.compiled import layout
from evsim.model.errors import ModelError
from evsim.model.policy import AllBest, Filtered
from evsim.model.reach import Reach
from evsim.model.row import Row
from evsim.model.space import Space


def unsupported(what: str, instead: str) -> ModelError:
    return ModelError(f"A compiled run cannot {what}. {instead}, or run without compiling.")


def same_targets(row: Row) -> ModelError:
    return unsupported(
        f"change which targets can undergo the row {row}",
        "Test a field of the target in the trigger",
    )


def check_space(space: Space | None) -> None:
    if space is not None and type(space)._motion is not Space._motion:
        raise unsupported("use bodies in an Environment", "Use a Box and world.move")


def check_row(row: Row) -> None:
    where = f"in the row {row}"
    if type(row.interaction).__module__.startswith("evsim.ioda"):
        raise unsupported(f"use IODA files, {where}", "Write each interaction as a class")
    if type(row.interaction).__module__.startswith("evsim.minds.graphs"):
        raise unsupported(f"use an activity graph, {where}", "Write each activity as a row")
    if type(row.interaction).__module__.startswith("evsim.minds.contexts"):
        raise unsupported(f"use contexts, {where}", "Write each behaviour as a row")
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
