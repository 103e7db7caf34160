"""Outcomes, and the running totals that answer questions about a run in constant memory.

An area is the integral over time of a head count. It is kept by subtracting the tick at each
arrival and adding it at each departure, so `area + present * now` is its value at any moment.
"""

from typing import Final

# The kernel compares these by identity.
OPEN: Final = "open"
DONE: Final = "done"
FAILED: Final = "failed"
ABORTED: Final = "aborted"
INTERRUPTED: Final = "interrupted"
EXPIRED: Final = "expired"
CANCELLED: Final = "cancelled"
OUTCOMES: Final = (DONE, FAILED, ABORTED, INTERRUPTED, EXPIRED, CANCELLED, OPEN)


class RowTotals:
    """One row's totals, in ticks. Kept holds are not counted."""

    def __init__(self) -> None:
        self.opened = 0
        self.started = 0
        self.resumed = 0  # Those of the starts that went on with an interrupted interaction.
        self.ended = {outcome: 0 for outcome in OUTCOMES if outcome != OPEN}
        self.running_area = 0
        self.waiting_area = 0
        self.total_wait = 0
        self.longest_wait = 0
        self.dropped = 0  # Tuples dropped only because the target was busy.
        self.starved = 0  # Decisions at which that left the row with no tuple.
        self.served = 0  # Decisions at which the row had a tuple.
        self.overlooked = 0  # Waiters that were found beside a free target that fitted them.

    @property
    def open(self) -> int:
        return self.opened - sum(self.ended.values())

    @property
    def waiting(self) -> int:
        return self.opened - self.started - self.ended[EXPIRED] - self.ended[CANCELLED]

    @property
    def running(self) -> int:
        return self.open - self.waiting


class FamilyTotals:
    """The totals of one family and its subclasses, in ticks."""

    def __init__(self) -> None:
        self.living_area = 0
        self.busy_of_removed = 0
        self.off_of_removed = 0

    def add_leaver(self, now: int, busy: int, off: int) -> None:
        self.living_area += now
        self.busy_of_removed += busy
        self.off_of_removed += off
