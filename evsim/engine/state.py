"""The kernel's side of an agent and of an interaction under way."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from evsim.model.errors import ModelError

if TYPE_CHECKING:
    from evsim.engine.family import Family
    from evsim.engine.rule import Rule

OPEN = "open"
DONE = "done"
FAILED = "failed"
ABORTED = "aborted"
INTERRUPTED = "interrupted"
EXPIRED = "expired"
CANCELLED = "cancelled"
OUTCOMES = (DONE, FAILED, ABORTED, INTERRUPTED, EXPIRED, CANCELLED, OPEN)

# How a target can be had, best first.
FREE, INTERRUPTING, WAITING, DROPPED, BARRED = range(5)


def cannot_copy(what: str) -> ModelError:
    return ModelError(
        f"{what} cannot be pickled or deep-copied apart from its simulation. Copy the Simulation, "
        "or only the values that you need, such as an agent's id."
    )


class State:
    """All that the kernel knows of one agent. Times are in ticks."""

    __slots__ = (
        *("agent", "family", "id", "alive", "x", "y", "levels", "own", "own_as_target"),
        *("claim", "since", "busy", "born", "died", "unheld_in", "keeping"),
        *("salt", "turn", "asked_at", "asked", "depth"),
        *("waiters", "fresh", "barred", "draws"),
    )

    def __init__(
        self, agent: Any, family: Family, id: int, x: float, y: float, born: int, salt: int
    ) -> None:
        self.agent = agent
        self.family = family
        self.id = id
        self.alive = True
        self.x = x
        self.y = y
        # Definition's. Its rules by priority: its family's very list, unless it has its `own`
        # word on some rule.
        self.levels: list[list[Rule]] = []
        self.own: dict[Rule, bool] | None = None
        self.own_as_target: dict[Rule, bool] | None = None  # The same, on what it can undergo.
        # The ledger's.
        self.claim: Activity | None = None
        self.since = born
        self.busy = 0
        self.born = born
        self.died: int | None = None
        self.unheld_in: dict[Activity, None] | None = None  # Those it is a target of, not held.
        self.keeping: dict[Activity, None] | None = None
        # Activation's.
        self.salt = salt
        self.turn: object = None
        self.asked_at = -1
        self.asked = 0
        self.depth = 0
        # Waiting's. A plain dict would get slow to pop from the front.
        self.waiters: OrderedDict[Activity, None] | None = None
        self.fresh = False  # New or woken, and not yet shown to the waiters.
        self.barred: tuple[int, tuple[Rule, ...]] = (-1, ())  # When it expired, on which rows.
        # Of `Repeatable`: the (asked_at, asked) of a decision, and what each question drew in it.
        self.draws: tuple[tuple[int, int], dict[object, list[float]]] | None = None

    def __reduce__(self) -> NoReturn:
        raise cannot_copy(f"An agent ({self.family.cls.__name__} {self.id})")

    def remains(self) -> State:
        """What a removed agent keeps. It does not point back, so the two are freed at once."""
        remains = State(None, self.family, self.id, self.x, self.y, self.born, 0)
        remains.alive, remains.died, remains.busy = False, self.died, self.busy
        return remains


class MovingState(State):
    """What a State becomes while a `Motion` knows its place, which then changes with time."""

    __slots__ = ()

    @property
    def x(self) -> float:  # type: ignore[override]
        return self.agent._locate(0)  # type: ignore[no-any-return]

    @property
    def y(self) -> float:  # type: ignore[override]
        return self.agent._locate(1)  # type: ignore[no-any-return]


class Group:
    """The targets of a row with a count, in id order. It stands where one target's State would."""

    __slots__ = ("members", "released")
    claim = None

    def __init__(self, members: list[State]) -> None:
        self.members = members
        self.released: dict[State, None] = {}  # As Activity.released, for each.

    @property
    def id(self) -> tuple[int, ...]:
        return tuple(member.id for member in self.members)

    @property
    def agent(self) -> tuple[Any, ...]:
        return tuple(member.agent for member in self.members)


class Activity:
    """One record of the trace while it is open: a wait, a running interaction or a kept hold."""

    __slots__ = (
        *("id", "rule", "source", "target", "decided", "start", "due", "outcome", "applied"),
        *("kept", "released", "newborns", "candidates", "reserved"),
    )

    def __init__(self, id: int, rule: Rule, source: State, decided: int) -> None:
        self.id = id
        self.rule = rule
        self.source = source
        self.target: Any = None  # A State or a Group, once it has started.
        self.decided = decided
        self.start: int | None = None
        self.due: int | None = None  # The planned end, or while waiting the end of patience.
        self.outcome = OPEN
        self.applied = False
        self.kept = False
        self.released = False  # world.release came before the hold that it ends began.
        self.newborns: list[State] | None = None
        self.candidates: dict[State, None] | None = None  # Not None while it waits.
        self.reserved: dict[State, None] | None = None  # The candidates that it already holds.

    @property
    def targets(self) -> Sequence[State]:
        target = self.target
        return () if target is None else target.members if type(target) is Group else (target,)
