"""The kernel's side of a row, a family, an agent and an interaction under way.

Times are in ticks. The four refer to one another, so they share a module.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Collection, Container, Iterable, Sequence
from functools import partial
from itertools import groupby
from math import nan
from sys import maxsize
from typing import Any, Final, NoReturn

from evsim.engine.fields import Fields
from evsim.engine.kernel.matching import match
from evsim.engine.kernel.queue import Queue, Request
from evsim.engine.kernel.totals import OPEN, FamilyTotals, RowTotals
from evsim.engine.layers import Index, RowHooks, Watcher, family_hooks, row_hooks
from evsim.engine.randomness.keys import label_of
from evsim.model.agent import Agent
from evsim.model.errors import cannot_copy
from evsim.model.interaction import (
    EXCLUSIVE,
    OFF_DUTY,
    RESTART,
    Interaction,
    is_instant,
    occupancy_of,
    own_method,
)
from evsim.model.policy import AllBest, Filtered, bounds
from evsim.model.row import QUEUE, WAIT, Row
from evsim.space.grid import BY_ID, Located, SpatialIndex

# How a target can be had, best first. The last two mean that it cannot.
FREE: Final = 0
INTERRUPTING: Final = 1
WAITING: Final = 2
DROPPED: Final = 3
EXPIRED_NOW: Final = 4  # The source's patience for this row ran out at this instant.

# What the kernel calls on behalf of a row's source.
CALLS: Final = (
    "trigger", "prerequisite", "duration", "begin", "effect", "abandon",
    "reach", "key", "triage", "patience", "urgency", "linger", "rate",
)  # fmt: skip


class Rule:
    """A row as one simulation runs it, with its own copy of the interaction."""

    __slots__ = (  # noqa: RUF023
        "index", "row", "interaction", "families", "target", "places", "hooks", "name", "instant",
        "off_duty", "occupancy", "holds", "keeps", "interruptible", "when_busy", "queue",
        "keeps_place", "rejoins", "restarts", "many", "uses_policy", "narrows", "least", "most",
        "duration", "fixed_duration", "motive", "trigger", "prerequisite", "_tests_targets",
        "is_next", "takes_first", "begin", "effect", "abandon", "ended", "labels", "trigger_label",
        "prerequisite_label", "scopes", "target_scopes", "search", "waiters", "totals",
        "has_arrived",
    )  # fmt: skip

    def __init__(
        self,
        index: int,
        row: Row,
        interaction: Interaction,
        families: Sequence[Any],
        holding: bool | None,
    ) -> None:
        self.index = index
        self.row = row
        self.interaction = interaction
        self.families: list[Any] = [*dict.fromkeys(families)]  # Of its targets.
        self.target: type[Agent] | None = _common_base(families)
        # The family of each target, if they were written as a tuple.
        self.places: list[Any] | None = [*families] if isinstance(row.target, tuple) else None
        self.hooks: RowHooks = row_hooks(interaction)
        self.name: str = interaction.name
        self.instant: bool = is_instant(interaction, row.rate)
        self.off_duty = self.hooks.off_duty
        self.occupancy: str = OFF_DUTY if self.off_duty else occupancy_of(interaction, row.rate)
        self.holds: bool = not self.instant and (
            self.occupancy == EXCLUSIVE if holding is None else holding
        )
        flags: Any = interaction  # They may be 1 or numpy's, which mypyc would refuse as bools.
        self.keeps: bool = bool(flags.keeps) and self.holds
        self.interruptible = bool(flags.interruptible)
        self.when_busy: Any = row.when_busy
        self.queue = Queue(len(self.families)) if row.when_busy is QUEUE else None
        self.keeps_place = bool(row.when_busy is WAIT and families and row.within is None)
        self.rejoins = interaction.after_interrupt is not None
        self.restarts = str(interaction.after_interrupt).lower() == RESTART
        self.many = row.takes_several
        self.uses_policy: bool = self.queue is None and (self.many or row.choose is not None)
        self.narrows = isinstance(row.choose, AllBest | Filtered)
        least, most = bounds(len(self.places) if self.places else row.count, "count")
        self.least: int = least
        self.most: int = maxsize if most is None else most
        methods: Any = self.hooks.methods
        self.duration: Any = 0 if self.instant else methods.get("duration", interaction.duration)
        self.fixed_duration: int | None = None  # In ticks, if it is a number.
        self.motive = self._method("trigger")  # To be asked with no target.
        self.is_next = self.hooks.is_next
        self.trigger = self._condition("trigger")
        self.prerequisite = self._condition("prerequisite")
        tested = self.prerequisite is not None or row.within is not None
        self._tests_targets: bool = tested or self.narrows
        # Whether it wants one target, and the first in a queue's order will do.
        self.takes_first: bool = not (tested or self.many or row.choose is not None)
        self.begin = self._method("begin")
        self.effect = self._method("effect")
        self.abandon = self._method("abandon")
        self.ended = self.hooks.ended
        self.has_arrived = self.hooks.has_arrived
        self.labels: dict[str, Any] = {what: label_of("call", self.name, what) for what in CALLS}
        if self.ended is not None:
            self.labels["ended"] = label_of("call", self.name, "ended")
        if self.hooks.wraps is not None:  # It counts only the calls that it passes on.
            self.labels["trigger"] = label_of("wrapper")
        self.trigger_label: Any = self.labels["trigger"]  # Speed: these two are read the most.
        self.prerequisite_label: Any = self.labels["prerequisite"]
        # The families that were given the row (True) or lost it, the latest last.
        self.scopes: dict[type[Agent], bool] = {}
        # The same for its targets. Empty while every member of the target family can undergo it.
        self.target_scopes: dict[type[Agent], bool] = {}
        # Only the Python kernel uses the rest.
        self.search: Callable[[AgentState], list[AgentState]] | None = None
        self.waiters: dict[OpenRecord, None] = {}
        self.totals = RowTotals()

    @property
    def selective(self) -> bool:
        """Whether some members of the target families may not fit a source."""
        return self._tests_targets or bool(self.target_scopes)

    def takes(self, classes: set[type]) -> bool:
        """Whether an agent of those classes is in one of the target families."""
        return not classes.isdisjoint(self.families)

    def has_room(self, targets: Collection[AgentState], family: Any) -> bool:
        """Whether a member of that family could join those targets."""
        if self.places is None:
            return len(targets) < self.most
        others = [*self.places]
        others.remove(family)
        return match(others, targets) is not None

    def as_target(self, targets: list[AgentState]) -> Any:
        """Enough targets, as a record holds them."""
        if not self.many:
            return targets[0]
        by_id = sorted(targets, key=BY_ID)
        return Targets(by_id if self.places is None else match(self.places, by_id) or [])

    def can_target(self, agent: AgentState) -> bool:
        """Whether a member of the target family can undergo it."""
        if agent.own_rules_as_target and self in agent.own_rules_as_target:
            return agent.own_rules_as_target[self]
        return self.can_target_family(agent.family.classes)

    def can_target_family(self, classes: Container[type]) -> bool:
        return _latest(self.target_scopes, classes, True)

    def _method(self, name: str) -> Callable[..., Any] | None:
        """Speed: `method_of` would make the hooks again."""
        return self.hooks.methods.get(name, own_method(self.interaction, name))

    def _condition(self, name: str) -> Callable[..., Any] | None:
        test = self._method(name)
        return partial(_one_by_one, test) if test is not None and self.many else test


class Family:
    """One Agent subclass in one simulation. Its members include those of its subclasses."""

    def __init__(self, cls: type[Agent], number: int, bases: list[Family], kernel: Any) -> None:
        self.cls = cls
        self.number = number
        self.label: int = label_of("family", cls.__name__)
        self.kernel = kernel
        self.lineage: list[Family] = [self, *bases]
        self.classes: set[type] = {family.cls for family in self.lineage}
        # Its own first. Statistics go by name, and two classes may have the same.
        self.names = tuple(dict.fromkeys([family.cls.__name__ for family in self.lineage]))
        self.fields = Fields(cls)
        self.hooks = family_hooks(cls)
        self.before_decision = [h.before_decision for h in self.hooks if h.before_decision]
        self.decides_first: bool = any(h.decides_first and h.decides_first(cls) for h in self.hooks)
        self.levels: list[list[Rule]] = []  # Its rules, by priority.
        self.target_of: list[Rule] = []
        self.queued_for: list[Rule] = []  # Those of them that have a queue.
        # Only the Python kernel uses the rest.
        self.members: dict[AgentState, None] = {}
        self.shuffled = False  # A change of family has put the members out of id order.
        self.grids: list[SpatialIndex[AgentState]] = []  # Over this family.
        self.indexes: list[Index] = []  # All that a member is in, its bases' included.
        # Speed: the area that was last searched, and its search. Until then, what no area is.
        self.latest_area: object = self
        self.latest_search: Any = None
        self.totals = FamilyTotals()
        self.watchers: list[Watcher] = []  # Its own, without its bases'.

    def add_target_of(self, rule: Rule) -> None:
        """Note a rule, if its members can undergo it."""
        if rule.takes(self.classes):
            self.target_of.append(rule)
            if rule.queue is not None:
                self.queued_for.append(rule)

    def has(self, rule: Rule) -> bool:
        return _latest(rule.scopes, self.classes, False)

    def in_order(self) -> dict[AgentState, None]:
        """The members, in id order."""
        if self.shuffled:
            self.members, self.shuffled = dict.fromkeys(sorted(self.members, key=BY_ID)), False
        return self.members


class AgentState(Located):
    """All that the kernel knows of one agent."""

    __slots__ = (  # noqa: RUF023
        "agent", "family", "alive", "moving",
        "levels", "own_rules", "own_rules_as_target",
        "claim", "since", "busy", "born", "died", "shared_in", "keeping", "off", "time_off",
        "sharing",
        "key", "counts", "decisions", "next_decision", "asked_at", "asked", "depth",
        "waiters", "unannounced", "expired", "free_wait", "draws",
    )  # fmt: skip

    def __init__(
        self, agent: Any, family: Family, id: int, x: float, y: float, born: int, key: int
    ) -> None:
        self.agent = agent
        self.family = family
        self.id, self.x, self.y = id, x, y  # Speed: Located's own, without its call.
        self.alive = True
        self.moving = False
        # The matrix's. Its levels are its family's very list, unless it has rules of its own.
        self.levels: list[list[Rule]] = []
        self.own_rules: dict[Rule, bool] | None = None  # Gained (True) or lost.
        self.own_rules_as_target: dict[Rule, bool] | None = None
        # The ledger's.
        self.claim: OpenRecord | None = None
        self.since = born  # When it was last claimed or freed.
        self.busy = 0
        self.born = born
        self.died: int | None = None
        self.shared_in: dict[OpenRecord, None] | None = None  # As a target that is not held.
        # While it is, two figures stand still: the time less its time in use, and its time off.
        self.sharing: tuple[int, int] | None = None
        self.keeping: dict[OpenRecord, None] | None = None
        # Why it is off duty, the oldest reason first. It then always has a claim on it.
        self.off: dict[str, None] | None = None
        self.time_off = 0  # In spells that are over.
        # Of its random streams. By label: its calls, or the draws from a continuing stream.
        self.key = key
        self.counts: dict[Any, int] = {}
        self.decisions = 0
        # Activation's.
        self.next_decision: object = None  # Its event.
        self.asked_at = -1
        self.asked = 0  # How often, at that tick.
        self.depth = 0
        # Waiting's. A plain dict would get slow to pop from the front.
        self.waiters: OrderedDict[OpenRecord, None] | None = None
        self.unannounced = False  # New or woken, and not yet shown to the waiters.
        self.expired: tuple[int, tuple[Rule, ...]] = (-1, ())  # When it last did, on which rows.
        self.free_wait: OpenRecord | None = None  # A wait with no candidates, which holds nobody.
        # Of `repeatable`: the (asked_at, asked) of a decision, and what each question drew in it.
        self.draws: tuple[tuple[int, int], dict[object, list[float]]] | None = None

    def __reduce__(self) -> NoReturn:
        raise cannot_copy(f"An agent ({self.family.cls.__name__} {self.id})")

    def next_call(self, label: Any) -> Any:
        """Count a call, and give what stands for its stream. Speed: `streams.next_call`, typed."""
        number = self.counts[label] = self.counts.get(label, 0) + 1
        return self, label, number

    def has_expired(self, rule: Rule, now: int) -> bool:
        """Whether its patience for that row has run out at this instant."""
        return self.expired[0] == now and rule in self.expired[1]

    def __lt__(self, other: AgentState) -> bool:
        return self.id < other.id  # For a queue, should two have one key.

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
        kept = AgentState(None, self.family, self.id, self.x, self.y, self.born, self.key)
        kept.counts = self.counts
        kept.alive, kept.died, kept.busy, kept.time_off = False, self.died, self.busy, self.time_off
        return kept


class Targets:
    """Several targets, in id order or as the row's tuple. It stands in for one target's state."""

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
        "kept", "released", "newborns", "candidates", "reserved", "request",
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
        self.request: Request | None = None  # On a QUEUE row, whose waiters list no candidates.

    def __lt__(self, other: OpenRecord) -> bool:
        return self.id < other.id  # For the events of a record and of one that resumes it.

    def progress(self, now: int) -> float:
        """The share of its duration that is done."""
        request, start, due = self.request, self.start, self.due
        if request is not None and request.resumes is not None:
            whole, left = request.duration, request.left
        elif start is not None and due is not None:
            whole = left = due - start
        else:
            return 0.0
        return float(whole - left + (0 if start is None else now - start)) / whole if whole else 1.0

    @property
    def urgency(self) -> float:
        return 0.0 if self.request is None else self.request.urgency

    @property
    def rank(self) -> int:
        """Its place in the one order of all waiters, the lowest first."""
        return self.id if self.request is None else self.request.rank

    @property
    def resumes(self) -> int | None:
        return None if self.request is None else self.request.resumes

    @property
    def targets(self) -> list[AgentState]:
        target = self.target
        return [] if target is None else target.members if type(target) is Targets else [target]


class Plan:
    """What a decision for a QUEUE row has in place of a target."""

    __slots__ = ("found", "request")

    def __init__(self, request: Request, found: dict[AgentState, None]) -> None:
        self.request = request
        self.found = found  # The targets to start on, or to reserve.


Option = tuple[Rule, AgentState | None]  # With the deciding agent, it makes a tuple.
# How it can be had, the rule, its target, targets or plan, and the options that it came from.
# Speed: those are left out if there was only one, and nobody takes notes.
Choice = tuple[int, Rule, Any, list[Option]]


def levels_of(rules: Iterable[Rule]) -> list[list[Rule]]:
    """By priority, highest first, and within one in the order of the matrix. Rates have none."""
    decided = [rule for rule in rules if rule.row.rate is None]
    ordered = sorted(decided, key=lambda rule: (-rule.row.priority, rule.index))
    return [list(level) for _, level in groupby(ordered, lambda rule: rule.row.priority)]


def _common_base(families: Sequence[Any]) -> Any:
    bases = [base for base in families[0].__mro__ if issubclass(base, Agent)] if families else []
    return next((base for base in bases if all(issubclass(f, base) for f in families)), None)


def _latest(scopes: dict[type[Agent], bool], classes: Container[type], default: bool) -> bool:
    for cls in scopes:  # Speed: they are few, and mypyc is slow with `reversed`.
        if cls in classes:
            default = scopes[cls]
    return default


def _one_by_one(test: Callable[..., Any], source: Any, target: Any, world: Any) -> bool:
    """With several targets, a condition is asked of each target, as a tuple of one."""
    targets = target if type(target) is tuple else [target]
    try:
        return all(test(source, (each,), world) for each in targets)
    except (AttributeError, IndexError, ValueError) as error:
        error.add_note(
            "In a row with a count or a tuple, trigger and prerequisite get one candidate at a "
            "time, as a tuple of one. For a condition on the whole group, use "
            "choose=Filtered(...)."
        )
        raise
