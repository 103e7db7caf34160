"""Rows: the cells of the interaction matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, StrEnum
from typing import Any

from evsim.model import checks
from evsim.model.agent import Agent, check_family
from evsim.model.errors import ModelError
from evsim.model.interaction import Interaction, check_interaction, check_span


class WhenBusy(StrEnum):
    """What a source does about a target that it would have to hold, and that is held."""

    SKIP = "skip"
    WAIT = "wait"
    INTERRUPT = "interrupt"


class Reach(Enum):
    """Reaches that are not distances."""

    HERE = "here"


SKIP = WhenBusy.SKIP
WAIT = WhenBusy.WAIT
INTERRUPT = WhenBusy.INTERRUPT
HERE = Reach.HERE


@dataclass(frozen=True, eq=False)
class Row:
    """Agents of the family `source` may perform `interaction` on one of the family `target`.

    Higher priorities are tried first. `within` is a distance (inclusive), HERE (the same unit
    cell) or None (anywhere). `patience` limits a WAIT: a number, or a function of
    (source, None, world).
    """

    source: type[Agent]
    interaction: Interaction
    target: type[Agent] | None = None
    priority: float = 0
    within: float | Reach | None = None
    when_busy: str = SKIP
    patience: float | Callable[[Any, Any, Any], float] | None = None
    count: int = 1

    def __post_init__(self) -> None:
        check_family(self.source, "A row's source")
        check_interaction(self.interaction, targeted=self.target is not None)
        if self.target is not None:
            check_family(self.target, f"The target of {self.interaction.name}")
        elif self.within is not None:
            raise ModelError(f"The row {self} has a reach (within) but no target family.")
        where = f"In the row {self},"
        checks.number(self.priority, f"{where} priority")
        if self.within is not None and self.within is not HERE:
            checks.non_negative(self.within, f"{where} within")
        policy = checks.one_of(self.when_busy, WhenBusy, f"{where} when_busy")
        object.__setattr__(self, "when_busy", WhenBusy(policy))
        if self.patience is not None:
            check_span(self.patience, f"{where} patience")
        if self.count != 1:
            raise ModelError(f"{where} count is {self.count!r}, but only count=1 is supported.")

    def __str__(self) -> str:
        target = f" -> {self.target.__name__}" if self.target else ""
        return f"{self.source.__name__}: {self.interaction.name}{target}"
