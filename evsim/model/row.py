"""Rows: the cells of the interaction matrix. Updates, which happen beside them."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum
from typing import Any

from evsim.model import checks
from evsim.model.agent import Agent, check_family
from evsim.model.busy import check_when_busy_is_needless
from evsim.model.distribution import Distribution
from evsim.model.errors import ModelError
from evsim.model.interaction import (
    ARGUMENTS,
    Interaction,
    check_interaction,
    check_methods,
    check_primitives,
    check_span,
    check_targets,
)
from evsim.model.policy import AllBest, HowMany, Key, Policy, bounds
from evsim.model.queue_checks import check_queue
from evsim.model.reach import HERE as HERE
from evsim.model.reach import Links, Within, check_reach


class WhenBusy(StrEnum):
    """What a source does about a target that it would have to hold, and that is held."""

    SKIP = "skip"
    WAIT = "wait"
    QUEUE = "queue"
    INTERRUPT = "interrupt"


SKIP = WhenBusy.SKIP
WAIT = WhenBusy.WAIT
QUEUE = WhenBusy.QUEUE
INTERRUPT = WhenBusy.INTERRUPT


@dataclass(frozen=True, eq=False)
class Row:
    """Agents of the family `source` may perform `interaction` on some of the family `target`.

    Higher priorities are tried first. `within` is a distance (inclusive), HERE (the same unit
    cell), None (anywhere), a Cone, Moore, VonNeumann or Links, or a function of (source, world)
    that gives the agents it perceives. `patience` limits a wait: a number, or a function of
    (source, None, world). A tuple of families as the `target` takes one member of each.

    `count` is a number of targets, (least, most) or ALL; unless it is 1, `target` arrives as a
    tuple. `choose` is a policy for picking them. `triage`, a function of (source, target, world),
    serves the waiter with the highest value first, and not the oldest.

    A row with a `rate` is part of no decision: each of its tuples comes up at that rate, as a
    Poisson process of its own. A function of (source, target, world) needs a bound, `max_rate`.
    With no duration the interaction is instantaneous, and holds nobody.

    In a QUEUE, the highest `urgency` goes first, and with `preempts` it interrupts what is less
    urgent. A waiter for several targets holds those that it gets, unless `reserve` is False, and
    with the least of a range it waits up to `linger` for the most. `urgency` and `linger` may be
    functions, as `patience` may.
    """

    source: type[Agent]
    interaction: Interaction
    target: type[Agent] | tuple[type[Agent], ...] | None = None
    priority: float = 0
    within: Within = None
    when_busy: str | None = None
    patience: float | Callable[[Any, Any, Any], float] | None = None
    count: HowMany = 1
    _: KW_ONLY
    choose: Policy | None = None
    triage: Key | None = None
    rate: float | Callable[[Any, Any, Any], float] | None = None
    max_rate: float | None = None
    urgency: float | Callable[[Any, Any, Any], float] = 0
    preempts: bool = False
    reserve: bool = True
    linger: float | Callable[[Any, Any, Any], float] | None = None

    def __post_init__(self) -> None:
        check_family(self.source, "A row's source")
        check_interaction(self.interaction, self.target is not None, self.rate)
        if isinstance(self.target, list):
            object.__setattr__(self, "target", tuple(self.target))
        for family in self.families or [()] * (self.target is not None):
            check_family(family, f"The target of {self.interaction.name}")
        if self.target is None and self.within is not None:
            raise ModelError(f"The row {self} has a reach (within) but no target family.")
        for target in self.families or (None,):
            check_primitives(self.interaction, self.source, target)
        where = f"In the row {self},"
        checks.number(self.priority, f"{where} priority")
        check_reach(self.within, f"{where} within")
        unstated = self.when_busy is None
        stated = SKIP if unstated else self.when_busy
        policy = checks.one_of(stated, WhenBusy, f"{where} when_busy")
        object.__setattr__(self, "when_busy", WhenBusy(policy))
        if self.patience is not None:
            object.__setattr__(self, "patience", check_span(self.patience, f"{where} patience"))
        self._check_choice(where)
        if self.rate is not None or self.max_rate is not None:
            self._check_rate(where)
        check_queue(self, where)
        self._evsim_make_plain()
        check_targets(self.interaction, self.target is not None, self.takes_several)
        if unstated and self.target is not None:
            check_when_busy_is_needless(f"The row {self}", self.interaction, self.rate)

    @property
    def families(self) -> tuple[type[Agent], ...]:
        """Of its targets, as written."""
        target = self.target
        return () if target is None else target if isinstance(target, tuple) else (target,)

    @property
    def takes_several(self) -> bool:
        """Whether the interaction's methods get a tuple of targets."""
        return self.count != 1 or isinstance(self.target, tuple)

    def _evsim_make_plain(self) -> None:
        checks.make_plain(self, "priority", "within", "count", "rate", "max_rate", "urgency")
        if isinstance(self.within, Links):
            checks.make_plain(self.within, "hops")
        for flag in ("preempts", "reserve"):
            object.__setattr__(self, flag, bool(getattr(self, flag)))

    def _check_choice(self, where: str) -> None:
        if self.count != 1:
            bounds(self.count, f"{where} count")
        if not (self.choose is None or isinstance(self.choose, Policy)):
            raise ModelError(
                f"{where} choose must be NEAREST, BY_INTERACTION, Best(key), AllBest(key), "
                f"Weighted(key) or Filtered(keep), not {self.choose!r}."
            )
        if self.target is None and (self.count != 1 or self.choose is not None):
            raise ModelError(f"The row {self} has a count or a policy, but no target family.")
        if isinstance(self.choose, AllBest) and self.count == 1:
            raise ModelError(f"{where} AllBest gives several targets. Add count=ALL, or use Best.")
        if self.triage is not None:
            checks.function(self.triage, ARGUMENTS, f"{where} triage")
            if self.takes_several or self.target is None:
                raise ModelError(
                    f"{where} triage needs exactly one target: waiters that reserve several must "
                    "go oldest first, or they could deadlock."
                )

    def _check_rate(self, where: str) -> None:
        if self.rate is None:
            raise ModelError(f"{where} max_rate bounds a rate, and there is none. Add rate=...")
        if isinstance(check_span(self.rate, f"{where} rate"), Distribution):
            raise ModelError(
                f"{where} rate is a distribution, but a rate already gives exponential times. "
                "Write rate=1 / mean, or leave it out and make the distribution the duration."
            )
        if self.max_rate is not None:
            checks.non_negative(self.max_rate, f"{where} max_rate")
            if not callable(self.rate) and self.rate > self.max_rate:
                raise ModelError(f"{where} rate is above max_rate, which only a function needs.")
        elif callable(self.rate):
            raise ModelError(
                f"{where} rate is a function, so it needs a bound. Add max_rate=..., the most that "
                "it can return."
            )
        clashes = {
            "a priority": (self.priority != 0, "Rates race. For an order, use a prerequisite"),
            "when_busy=WAIT": (self.when_busy is WAIT, "Use SKIP or INTERRUPT"),
            "when_busy=QUEUE": (self.when_busy is QUEUE, "For arrivals at a rate, use Arrivals"),
            "a tuple of targets": (isinstance(self.target, tuple), "Give it one target family"),
            "a patience": (self.patience is not None, "It never waits, so leave that out"),
            "a triage": (self.triage is not None, "It never waits, so leave that out"),
            "a count": (self.count != 1, "Each target comes up on its own, so leave that out"),
            "a policy": (self.choose is not None, "To favour some targets, make rate a function"),
        }
        for what, (given, cure) in clashes.items():
            if given:
                raise ModelError(
                    f"The row {self} has a rate, so it is part of no decision and cannot have "
                    f"{what}. {cure}."
                )

    def __str__(self) -> str:
        names = " + ".join(family.__name__ for family in self.families)
        target = f" -> {names}" if names else ""
        return f"{self.source.__name__}: {self.interaction.name}{target}"


@dataclass(frozen=True, eq=False)
class Update:
    """Something that happens to every member of `source` at each multiple of `every`.

    It takes no time, holds nobody and leaves no record. `action` is a function of (agent, world),
    or an interaction, whose effect runs if its trigger and prerequisite hold. An agent goes
    through its updates from the highest priority down; one that is EXCLUSIVE is its last.
    With `synchronous`, every member acts on the world as the update found it.
    """

    source: type[Agent]
    action: Interaction | Callable[[Any, Any], object]
    every: float = 1.0
    priority: float = 0
    synchronous: bool = False

    def __post_init__(self) -> None:
        check_family(self.source, "An update's source")
        if isinstance(self.action, type) and issubclass(self.action, Interaction):
            raise ModelError(f"An update takes an instance: write {self.action.__name__}().")
        hooks = self.action._evsim_hooks() if isinstance(self.action, Interaction) else None
        if hooks is not None and hooks.needs_duration:
            raise ModelError(
                f"{self.name} acts while it lasts, and an update takes no time. Give it a Row."
            )
        if isinstance(self.action, Interaction):
            check_methods(self.action)
            check_primitives(self.action, self.source, None)
            check_targets(self.action, targeted=False)
        else:
            checks.function_of_agent(self.action, "agent, world", "An update's action")
        if not isinstance(self.synchronous, bool):
            raise ModelError(
                f"In the update {self}, synchronous must be True or False, not "
                f"{self.synchronous!r}."
            )
        checks.positive(self.every, f"In the update {self}, every")
        checks.number(self.priority, f"In the update {self}, priority")
        checks.make_plain(self, "every", "priority")

    @property
    def name(self) -> str:
        if isinstance(self.action, Interaction):
            return self.action.name
        return str(getattr(self.action, "__name__", "update"))

    def __str__(self) -> str:
        return f"{self.source.__name__}: {self.name}"
