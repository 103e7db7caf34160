"""Rules: the rows of the matrix as one simulation runs them."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable
from functools import partial
from itertools import groupby
from math import inf
from typing import TYPE_CHECKING, Any

from evsim.engine.state import Activity, State
from evsim.engine.tally import RowTally
from evsim.model.agent import Agent
from evsim.model.errors import ModelError, suggest
from evsim.model.interaction import EXCLUSIVE, Interaction, hook
from evsim.model.policy import bounds
from evsim.model.row import Row

if TYPE_CHECKING:
    from evsim.engine.definition import Definition


class Rule:
    """A row as one simulation runs it."""

    def __init__(
        self, index: int, row: Row, interaction: Interaction, definition: Definition
    ) -> None:
        self.interaction = interaction
        self.index = index
        self.row = row
        self.target = row.target and definition.own(row.target)
        self.name = interaction.name
        self.occupancy = str(interaction.occupancy or EXCLUSIVE).lower()
        holding = definition.holding
        self.holds = self.occupancy == EXCLUSIVE if holding is None else holding
        self.keeps = interaction.keeps and self.holds
        self.interruptible = interaction.interruptible
        self.when_busy = row.when_busy
        self.duration = interaction.duration
        self.trigger = hook(interaction, "trigger")
        self.prerequisite = hook(interaction, "prerequisite")
        self.begin = hook(interaction, "begin")
        self.effect = hook(interaction, "effect")
        self.abandon = hook(interaction, "abandon")
        # For layers. Told (source, outcome) of each end but `done`, even after the effect has run.
        self.note_end = getattr(interaction, "_note_end", None)
        self.many = row.count != 1
        self.picky = self.many or row.choose is not None
        self.least, most = bounds(row.count, "count") if self.many else (1, 1)
        self.most = inf if most is None else most
        # The families that were given the row (True) or lost it, the latest last.
        self.scopes: dict[type[Agent], bool] = {}
        # The same for its targets. Empty while every member of the target family can undergo it.
        self.target_scopes: dict[type[Agent], bool] = {}
        # The targets in reach of a source, in id order. None if the row has no target.
        self.targets: Callable[[State], list[State]] | None = None
        self.span: int | None = None  # The duration in ticks, if it is a constant.
        if not callable(self.duration):
            try:
                self.span = definition.clock.span(self.duration, "duration")
            except ModelError as error:
                raise ModelError(f"In {self.name}, {error}") from None
        self._take_up(definition)

    def can_target(self, agent: State) -> bool:
        """Whether a member of the target family can undergo it."""
        if agent.own_as_target and self in agent.own_as_target:
            return agent.own_as_target[self]
        return self.can_target_family(agent.family.classes)

    def can_target_family(self, classes: Container[type]) -> bool:
        for cls in reversed(self.target_scopes):
            if cls in classes:
                return self.target_scopes[cls]
        return True

    def _take_up(self, definition: Definition) -> None:
        """Make what changes during a run. Another kernel may keep that elsewhere."""
        self.waiters: dict[Activity, None] = {}
        self.tally = RowTally()
        if self.many:
            self.trigger = self.trigger and partial(_one_by_one, self.trigger)
            self.prerequisite = self.prerequisite and partial(_one_by_one, self.prerequisite)


def _one_by_one(test: Callable[..., Any], source: Any, target: Any, world: Any) -> bool:
    """In a row with a count, a condition is asked of each target, as a tuple of one."""
    targets = target if type(target) is tuple else [target]
    try:
        return all(test(source, (each,), world) for each in targets)
    except (AttributeError, IndexError, ValueError) as error:
        error.add_note(
            "In a row with a count, trigger and prerequisite get one candidate at a time, as a "
            "tuple of one. For a condition on the whole group, use choose=Filtered(...)."
        )
        raise


def levels_of(rules: Iterable[Rule]) -> list[list[Rule]]:
    """By priority, highest first, and within one in the order of the matrix."""
    ordered = sorted(rules, key=lambda rule: (-rule.row.priority, rule.index))
    return [list(level) for _, level in groupby(ordered, lambda rule: rule.row.priority)]


def is_named(wanted: Any, row: Any, interaction: Any, name: str) -> bool:
    """Whether `wanted`, a row, an interaction, its class or its name, means this row or update."""
    if (inner := getattr(interaction, "_wraps", None)) and is_named(wanted, row, inner, name):
        return True  # A layer's row runs it.
    if isinstance(wanted, type):
        return issubclass(wanted, Interaction) and isinstance(interaction, wanted)
    return wanted is row or wanted is interaction or (isinstance(wanted, str) and wanted == name)


def no_such_row(wanted: Any, names: Iterable[str]) -> ModelError:
    name = wanted.__name__ if isinstance(wanted, type) else str(wanted)
    return ModelError(f"The matrix has no row for {name!r}. {suggest(name, names)}")
