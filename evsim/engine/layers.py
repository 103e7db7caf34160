"""The only ways in which a layer or an observer attaches to the kernel.

A layer declares its hooks under a name that starts with `_evsim`, which no model may use:

    a family        the class attribute `_evsim_hooks`, a `FamilyHooks`
    an interaction  the method `_evsim_hooks()`, which gives a `RowHooks`
    a space         the method `_evsim_motion(kernel)`, which gives a `Motion`

`world._evsim` is the run's kernel, and `agent._evsim` is the kernel's side of an agent. An
`Observer` is added to `kernel.observers`, and a `Watcher` is given to `kernel.ledger.watch`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from evsim.engine.tracing.explanation import Candidate
from evsim.model.agent import Agent
from evsim.model.interaction import Interaction, own_method
from evsim.model.row import Row
from evsim.model.space import Space
from evsim.space.grid import SpatialIndex

if TYPE_CHECKING:
    from evsim.engine.kernel.state import AgentState, Choice, Family, OpenRecord, Rule


@dataclass(frozen=True)
class NotCompiled:
    """Says that a layer does not compile: "A compiled run cannot use `what`. `instead`, or ..."."""

    what: str
    instead: str


@dataclass(frozen=True)
class FamilyHooks:
    """A family's hooks. Those of its bases count too, the most general first."""

    not_compiled: NotCompiled | None
    # Refuses a space that the family cannot live in.
    check_space: Callable[[type[Agent], Space | None], None] | None = None
    # Called with the agent and the world just before each decision. It may change the world.
    before_decision: Callable[[Any, Any], None] | None = None
    # Whether members decide before the other agents of the same instant.
    decides_first: Callable[[Any], bool] | None = None
    # Called with the kernel, once, when a run first meets such a family.
    new_tracker: Callable[[Any], Tracker] | None = None


@dataclass(frozen=True)
class RowHooks:
    """The hooks of one run's own copy of an interaction."""

    not_compiled: NotCompiled | None
    # By name, what is called in place of `trigger`, `begin` and so on. Each calls that in turn.
    # None is for the default.
    methods: dict[str, Callable[..., Any] | None] = field(default_factory=dict)
    wraps: Interaction | None = None  # The modeller's interaction, which names the row too.
    listed: bool = True  # In results and in views of the matrix.
    off_duty: bool = False  # Its records are spells off duty.
    needs_duration: bool = False  # It acts while it lasts, so it cannot be an update.
    # For one with a goal, asked of its record and the world as it ends. If not, it has `failed`.
    # Its effect waits for the answer, whichever `effects` the run has.
    has_arrived: Callable[[Any, Any], bool] | None = None
    # Speed: no search is made for a source that this rules out. The trigger must rule it out too.
    concerns: Callable[[Any], bool] | None = None
    # Speed: on a QUEUE row, asked of the source in place of the trigger. It draws nothing.
    is_next: Callable[[Any], bool] | None = None
    # Told the source and the outcome of each end but `done`, even after the effect has run.
    ended_early: Callable[[Any, str], None] | None = None
    # Called like `effect` once an interaction or a wait is over for good, whatever its outcome.
    ended: Callable[..., Any] | None = None
    # As a family's, for the row's source family. Called once, however many rows have it.
    before_decision: Callable[[Any, Any], None] | None = None
    # With `before_decision`: told of a source that has gained or lost the row, or changed family.
    reassigned: Callable[[Any], None] | None = None
    # For `explain`. The candidates of a choice that the layer made, each with its rule if another.
    candidates: Callable[[Any], Iterable[tuple[Rule | None, Candidate]]] | None = None
    remark: Callable[[Any], str] | None = None  # For `explain`: more on this source's candidate.


NO_ROW_HOOKS = RowHooks(not_compiled=None)


def family_hooks(cls: type[Agent]) -> list[FamilyHooks]:
    declared = (vars(base).get("_evsim_hooks") for base in reversed(cls.__mro__))
    return [hooks for hooks in declared if hooks is not None]


def row_hooks(interaction: object) -> RowHooks:
    """Of an interaction, or of an update's function, which has none."""
    hooks = interaction._evsim_hooks() if isinstance(interaction, Interaction) else None
    return hooks or NO_ROW_HOOKS


def method_of(interaction: Interaction, name: str) -> Callable[..., Any] | None:
    """What to call as its `trigger`, `begin` and so on. None where the default stands."""
    return row_hooks(interaction).methods.get(name, own_method(interaction, name))


class Index(Protocol):
    """Anything that is kept up as a family's members come, go and move."""

    def place(self, member: AgentState, /) -> None:
        """An agent has been born, loaded, moved or given a new family."""

    def discard(self, member: AgentState, /) -> None:
        """An agent has been removed, or is about to get a new family."""


class Tracker(Index, Protocol):
    """Follows every agent of one run, after the other indexes. A checkpoint does not hold it."""

    def changed(self, agent: Any) -> None:
        """A birth, a removal or a change of family is complete."""

    def duty_changed(self, agent: Any, interrupt: bool) -> None:
        """It has been given a reason for being off duty, or has lost one."""

    def distances_changed(self) -> None:
        """Though nobody has moved, as when a door shuts."""

    def check_source(self, who: Agent | type[Agent], rows: Sequence[Row]) -> None:
        """Refuse to add or remove these rows for these sources."""

    def parts_of(self, agent: Agent) -> Sequence[Agent]:
        """The agents through which it acts."""

    def owner_of(self, agent: Agent) -> tuple[str, Agent] | None:
        """If it is such a part: what it is called, and whose it is."""

    def radius_of(self, agent: Agent) -> float | None:
        """Of the zone to draw round it: 0 for an agent that is not drawn, None for no zone."""


class Watcher(Protocol):
    """Is told of one family's members in the middle of a change, so it may only set a timer.

    A checkpoint does not hold that it is watching.
    """

    def member_changed(self, agent: Any) -> None:
        """This `AgentState` is being born or removed, or is changing its family."""

    def use_changed(self, agent: Any) -> None:
        """A record in which it takes part is starting or closing."""


class Motion(Index, Protocol):
    """Moves agents continuously, in one run. A checkpoint holds it.

    It calls `start_moving` on the state of each agent that it moves, whose own `x` and `y` must
    then give its place.
    """

    def advance(self, to: int) -> None:
        """The instant is complete, and the clock is about to go to this tick."""

    def closing(self, record: OpenRecord) -> None:
        """Any record is closing, whatever its outcome. Nobody has been freed yet."""

    def flatten(self, cls: type, at: Any, fields: dict[str, Any]) -> Any:
        """A birthplace without its height, which goes into the fields."""

    def admit(self, cls: type, x: float, y: float, values: dict[str, Any]) -> tuple[float, float]:
        """Refuse a birth before anything has changed, or complete its fields and give its place.

        The point that it is given may lie outside the space.
        """

    def check_become(self, agent: Any, cls: type, values: dict[str, Any]) -> None:
        """Refuse a change of family before anything has changed."""

    def put(self, member: AgentState, x: float, y: float) -> bool:
        """Carry out `world.move`. False if the agent is not one that it moves."""

    def grid(self, family: Family, reach: float | None) -> SpatialIndex[AgentState]:
        """An index whose answers agree with `distances`, for the agents that it moves too."""

    def distances(self, source: Any, targets: list[Any], limit: float) -> list[float]:
        """Between agents, alive or not. For one over `limit`, any length over it will do."""


class Mirror(Protocol):
    """Another kernel's copy of the matrix. It may refuse a rule or a family by raising."""

    def rule_made(self, rule: Rule) -> None:
        """It is about to join the matrix."""

    def rule_added(self, rule: Rule) -> None:
        """It has joined, and its families exist."""

    def make_other_families(self) -> bool:
        """A family is about to be made. True if it has made some that must come first."""

    def family_made(self, family: Family) -> None:
        """It is about to join. Its bases have."""

    def check_change(self, row: Row, who: Any, as_target: bool) -> None:
        """Sources are about to gain the row, or targets to gain or lose it."""

    def rules_changed(self, family: Family) -> None:
        """A family and its subclasses have gained or lost a rule."""


class DecisionNotes:
    """What the Definition and Selection Units found in one decision, if an observer asks."""

    def __init__(self) -> None:
        self.in_reach: dict[Rule, list[AgentState]] = {}
        self.ruled_out: dict[tuple[Rule, AgentState | None], str] = {}  # With the reason.
        self.too_few: dict[Rule, int] = {}  # How many targets could be had.
        self.plans: dict[Rule, tuple[int, Any]] = {}  # How each QUEUE row could be had.


class Observer:
    """Is told what has just happened. It must change nothing, and ask the model nothing."""

    def leaving_instant(self) -> None:
        """The instant is complete, and the clock has yet to move."""

    def born(self, agent: AgentState) -> None: ...

    def moved(self, agent: AgentState) -> None:
        """It has been moved, or has changed its family."""

    def removed(self, agent: AgentState) -> None: ...

    def wants_decision(self, agent: AgentState) -> bool:
        """Asked just before each decision."""
        return False

    def decided(self, agent: AgentState, choice: Choice | None, notes: DecisionNotes) -> None:
        """A decision that it wanted has been taken, and is not yet carried out."""

    def came_up(
        self, rule: Rule, source: AgentState, target: AgentState | None, rate: float
    ) -> None:
        """A tuple of a row with a rate is about to start."""

    def rested(self, agent: AgentState) -> None:
        """It has found nothing to do."""

    def decision_cancelled(self, agent: AgentState) -> None: ...

    def record_changed(self, record: OpenRecord) -> None:
        """It has begun to wait, reserved or lost a candidate, started or ended."""

    def rule_reassigned(self, rule: Rule) -> None:
        """A family or an agent has gained or lost it."""

    def process_scheduled(self, event: Any, tick: int) -> None:
        """A timer or a SimPy event has been queued."""

    def timer_cancelled(self, timer: Any) -> None: ...
