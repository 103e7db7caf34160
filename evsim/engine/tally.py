"""Running totals, which answer questions about a run in constant memory.

An area is the integral over time of a head count. It is kept by subtracting the tick at each
arrival and adding it at each departure, so `area + present * now` is its value at any moment.
"""

from dataclasses import dataclass, field

from evsim.engine.state import CANCELLED, EXPIRED, OPEN, OUTCOMES


@dataclass(slots=True)
class RowTally:
    """One row's totals, in ticks. Kept holds are not counted."""

    opened: int = 0
    started: int = 0
    ended: dict[str, int] = field(default_factory=lambda: {o: 0 for o in OUTCOMES if o != OPEN})
    running_area: int = 0
    waiting_area: int = 0
    total_wait: int = 0
    longest_wait: int = 0
    dropped: int = 0  # Tuples dropped only because the target was busy.
    starved: int = 0  # Decisions at which that left the row with no tuple.
    served: int = 0  # Decisions at which the row had a tuple.

    @property
    def open(self) -> int:
        return self.opened - sum(self.ended.values())

    @property
    def waiting(self) -> int:
        return self.opened - self.started - self.ended[EXPIRED] - self.ended[CANCELLED]

    @property
    def running(self) -> int:
        return self.open - self.waiting


@dataclass(slots=True)
class FamilyTally:
    """The totals of one family and its subclasses, in ticks."""

    living_area: int = 0
    busy_of_removed: int = 0
