"""The kernel's side of a row, a family, an agent and an interaction under way.

Times are in ticks. The four refer to one another, so they share a module.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Container, Iterable, Sequence
from functools import partial
from itertools import groupby
from math import nan
from sys import maxsize
from typing import Any, Final, NoReturn

from evsim.engine.fields import Fields
from evsim.engine.kernel.totals import OPEN, FamilyTotals, RowTotals
from evsim.engine.layers import Index, RowHooks, family_hooks, method_of, row_hooks
from evsim.model.agent import Agent
from evsim.model.errors import cannot_copy
from evsim.model.interaction import EXCLUSIVE, Interaction, is_instant, occupancy_of
from evsim.model.policy import bounds
from evsim.model.row import Row
from evsim.space.grid import BY_ID, SpatialIndex

# How a target can be had, best first. The last two mean that it cannot.
FREE: Final = 0
INTERRUPTING: Final = 1
WAITING: Final = 2
DROPPED: Final = 3
EXPIRED_NOW: Final = 4  # The source's patience for this row ran out at this instant.


class Rule:
    """A row as one simulation runs it, with its own copy of the interaction."""

    def __init__(
        self, index: int, row: Row, interaction: Interaction, target: Any, holding: bool | None
    ) -> None:
        self.index = index
        self.row = row
        self.interaction = interaction
        self.target: type[Agent] | None = target
        self.hooks: RowHooks = row_hooks(interaction)
        self.name: str = interaction.name
        self.instant: bool = is_instant(interaction, row.rate)
        self.occupancy: str = occupancy_of(interaction, row.rate)
        self.holds: bool = not self.instant and (
            self.occupancy == EXCLUSIVE if holding is None else holding
        )
        self.keeps: bool = bool(interaction.keeps and self.holds)
        self.interruptible = bool(interaction.interruptible)
        self.when_busy: str = row.when_busy
        self.many = bool(row.count != 1)
        self.uses_policy: bool = self.many or row.choose is not None
        least, most = bounds(row.count, "count")
        self.least: int = least
        self.most: int = maxsize if most is None else most
        self.duration: Any = 0 if self.instant else interaction.duration
        self.fixed_duration: int | None = None  # In ticks, if it is a number.
        self.trigger = self._condition("trigger")
        self.prerequisite = self._condition("prerequisite")
        self.begin = method_of(interaction, "begin")
        self.effect = method_of(interaction, "effect")
        self.abandon = method_of(interaction, "abandon")
        # The families that were given the row (True) or lost it, the latest last.
        self.scopes: dict[type[Agent], bool] = {}
        # The same for its targets. Empty while every member of the target family can undergo it.
        self.target_scopes: dict[type[Agent], bool] = {}
        # Only the Python kernel uses the rest.
        self.search: Callable[[AgentState], list[AgentState]] | None = None
        self.waiters: dict[OpenRecord, None] = {}
        self.totals = RowTotals()

    def can_target(self, agent: AgentState) -> bool:
        """Whether a member of the target family can undergo it."""
        if agent.own_rules_as_target and self in agent.own_rules_as_target:
            return agent.own_rules_as_target[self]
        return self.can_target_family(agent.family.classes)

    def can_target_family(self, classes: Container[type]) -> bool:
        return _latest(self.target_scopes, classes, True)

    def _condition(self, name: str) -> Callable[..., Any] | None:
        test = method_of(self.interaction, name)
        return partial(_one_by_one, test) if test is not None and self.many else test


class Family:
    """One Agent subclass in one simulation. Its members include those of its subclasses."""

    def __init__(self, cls: type[Agent], number: int, bases: list[Family], kernel: Any) -> None:
        self.cls = cls
        self.number = number
        self.kernel = kernel
        self.lineage: list[Family] = [self, *bases]
        self.classes: set[type] = {family.cls for family in self.lineage}
        self.fields = Fields(cls)
        self.hooks = family_hooks(cls)
        self.before_decision = [h.before_decision for h in self.hooks if h.before_decision]
        self.decides_first: bool = any(h.decides_first and h.decides_first(cls) for h in self.hooks)
        self.levels: list[list[Rule]] = []  # Its rules, by priority.
        self.target_of: list[Rule] = []
        # Only the Python kernel uses the rest.
        self.members: dict[AgentState, None] = {}
        self.shuffled = False  # A change of family has put the members out of id order.
        self.grids: list[SpatialIndex[AgentState]] = []  # Over this family.
        self.indexes: list[Index] = []  # All that a member is in, its bases' included.
        self.totals = FamilyTotals()

    def has(self, rule: Rule) -> bool:
        return _latest(rule.scopes, self.classes, False)

    def in_order(self) -> dict[AgentState, None]:
        """The members, in id order."""
        if self.shuffled:
            self.members, self.shuffled = dict.fromkeys(sorted(self.members, key=BY_ID)), False
        return self.members


class AgentState:
    """All that the kernel knows of one agent."""

    __slots__ = (  # noqa: RUF023
        "agent", "family", "id", "alive", "x", "y", "moving",
        "levels", "own_rules", "own_rules_as_target",
        "claim", "since", "busy", "born", "died", "shared_in", "keeping",
        "salt", "next_decision", "asked_at", "asked", "depth",
        "waiters", "unannounced", "expired", "draws",
    )  # fmt: skip

    def __init__(
        self, agent: Any, family: Family, id: int, x: float, y: float, born: int, salt: int
    ) -> None:
        self.agent = agent
        self.family = family
        self.id = id
        self.alive = True
        self.x = x
        self.y = y
        self.moving = False
        # The matrix's. Its levels are its family's very list, unless it has rules of its own.
        self.levels: list[list[Rule]] = []
        self.own_rules: dict[Rule, bool] | None = None  # Gained (True) or lost.
        self.own_rules_as_target: dict[Rule, bool] | None = None
        # The ledger's.
        self.claim: OpenRecord | None = None
        self.since = born
        self.busy = 0
        self.born = born
        self.died: int | None = None
        self.shared_in: dict[OpenRecord, None] | None = None  # As a target that is not held.
        self.keeping: dict[OpenRecord, None] | None = None
        # Activation's.
        self.salt = salt
        self.next_decision: object = None  # Its event.
        self.asked_at = -1
        self.asked = 0  # How often, at that tick.
        self.depth = 0
        # Waiting's. A plain dict would get slow to pop from the front.
        self.waiters: OrderedDict[OpenRecord, None] | None = None
        self.unannounced = False  # New or woken, and not yet shown to the waiters.
        self.expired: tuple[int, tuple[Rule, ...]] = (-1, ())  # When it last did, on which rows.
        # Of `repeatable`: the (asked_at, asked) of a decision, and what each question drew in it.
        self.draws: tuple[tuple[int, int], dict[object, list[float]]] | None = None

    def __reduce__(self) -> NoReturn:
        raise cannot_copy(f"An agent ({self.family.cls.__name__} {self.id})")

    def point(self) -> Any:
        """The object to read its present `x` and `y` from."""
        return self.agent if self.moving else self

    def start_moving(self) -> None:
        """From now on a `Motion` knows its place. NaN exposes any use of the old one."""
        self.moving, self.x, self.y = True, nan, nan

    def stop_moving(self, x: float, y: float) -> None:
        self.moving, self.x, self.y = False, x, y

    def after_removal(self) -> AgentState:
        """What a removed agent keeps. It does not point back, so the two are freed at once."""
        kept = AgentState(None, self.family, self.id, self.x, self.y, self.born, 0)
        kept.alive, kept.died, kept.busy = False, self.died, self.busy
        return kept


class Targets:
    """The targets of a row with a count, in id order. It stands in for one target's state."""

    __slots__ = ("members", "released")

    def __init__(self, members: list[Any]) -> None:
        self.members = members
        self.released: dict[AgentState, None] = {}  # As OpenRecord.released, for each.

    @property
    def id(self) -> tuple[int, ...]:
        return tuple([member.id for member in self.members])

    @property
    def agent(self) -> tuple[Any, ...]:
        return tuple([member.agent for member in self.members])


class OpenRecord:
    """One record of the trace until it ends: a wait, a running interaction or a kept hold."""

    __slots__ = (  # noqa: RUF023
        "id", "rule", "source", "target", "decided", "start", "due", "outcome", "applied",
        "kept", "released", "newborns", "candidates", "reserved",
    )  # fmt: skip

    def __init__(self, id: int, rule: Rule, source: AgentState, decided: int) -> None:
        self.id = id
        self.rule = rule
        self.source = source
        self.target: Any = None  # An AgentState or Targets, once it has started.
        self.decided = decided
        self.start: int | None = None
        self.due: int | None = None  # The planned end, or while waiting the end of patience.
        self.outcome: str = OPEN
        self.applied = False
        self.kept = False
        self.released = False  # world.release came before the hold that it ends began.
        self.newborns: list[AgentState] | None = None
        self.candidates: dict[AgentState, None] | None = None  # Not None while it waits.
        self.reserved: dict[AgentState, None] | None = None  # The candidates that it holds.

    @property
    def targets(self) -> Sequence[AgentState]:
        target = self.target
        return () if target is None else target.members if type(target) is Targets else (target,)


Option = tuple[Rule, AgentState | None]  # With the deciding agent, it makes a tuple.
# How it can be had, the rule, its target or targets, and the options that it was drawn from.
Choice = tuple[int, Rule, Any, list[Option]]


def levels_of(rules: Iterable[Rule]) -> list[list[Rule]]:
    """By priority, highest first, and within one in the order of the matrix. Rates have none."""
    decided = [rule for rule in rules if rule.row.rate is None]
    ordered = sorted(decided, key=lambda rule: (-rule.row.priority, rule.index))
    return [list(level) for _, level in groupby(ordered, lambda rule: rule.row.priority)]


def _latest(scopes: dict[type[Agent], bool], classes: Container[type], default: bool) -> bool:
    for cls in reversed(scopes):
        if cls in classes:
            return scopes[cls]
    return default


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
