"""The kernel's side of an agent and of an interaction under way."""

from __future__ import annotations

from collections import OrderedDict
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evsim.engine.definition import Family, Rule

OPEN = "open"
DONE = "done"
FAILED = "failed"
ABORTED = "aborted"
INTERRUPTED = "interrupted"
EXPIRED = "expired"
CANCELLED = "cancelled"
OUTCOMES = (DONE, FAILED, ABORTED, INTERRUPTED, EXPIRED, CANCELLED, OPEN)


class State:
    """All that the kernel knows of one agent. Times are in ticks."""

    __slots__ = (
        *("agent", "family", "id", "alive", "x", "y"),
        *("claim", "since", "busy", "born", "died", "unheld_in", "keeping"),
        *("salt", "turn", "asked_at", "asked", "depth"),
        *("waiters", "fresh", "barred"),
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

    def remains(self) -> State:
        """What a removed agent keeps. It does not point back, so the two are freed at once."""
        remains = State(None, self.family, self.id, self.x, self.y, self.born, 0)
        remains.alive, remains.died, remains.busy = False, self.died, self.busy
        return remains


class Activity:
    """One record of the trace while it is open: a wait, a running interaction or a kept hold."""

    __slots__ = (
        *("id", "rule", "source", "target", "decided", "start", "due", "outcome", "applied"),
        *("kept", "released", "newborns", "candidates"),
    )

    def __init__(self, id: int, rule: Rule, source: State, decided: int) -> None:
        self.id = id
        self.rule = rule
        self.source = source
        self.target: State | None = None
        self.decided = decided
        self.start: int | None = None
        self.due: int | None = None  # The planned end, or while waiting the end of patience.
        self.outcome = OPEN
        self.applied = False
        self.kept = False
        self.released = False  # world.release came before the hold that it ends began.
        self.newborns: list[State] | None = None
        self.candidates: dict[State, None] | None = None  # Not None while it waits.
