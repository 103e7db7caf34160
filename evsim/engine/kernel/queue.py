"""The order of a QUEUE row's waiters."""

from struct import pack
from typing import Any

from evsim.engine.kernel.ordered import Ordered


def rank_of(urgency: float, place: int) -> int:
    """One number that sorts by urgency, highest first, and then by place."""
    if not urgency:
        return place
    size = int.from_bytes(pack(">d", abs(urgency))) << 64  # A float's bits sort as it does.
    return place - size if urgency > 0 else place + size


class Request:
    """What a record of a QUEUE row has beyond any other. Times are in ticks."""

    __slots__ = (  # noqa: RUF023
        "urgency", "rank", "lingers_until", "rejoins",
        "resumes", "first_decided", "first_start", "duration", "left",
    )  # fmt: skip

    def __init__(self, urgency: float, rank: int) -> None:
        self.urgency = urgency
        self.rank = rank
        self.lingers_until: int | None = None
        self.rejoins = False  # It has lost a target, and will go on in a new record.
        # The rest is for such a new record.
        self.resumes: int | None = None
        self.first_decided = 0
        self.first_start = 0
        self.duration = 0  # As it was drawn.
        self.left = 0


class Queue:
    """For each of the row's target families, the waiters that could use one more, by rank."""

    def __init__(self, families: int) -> None:
        self.lacking = [Ordered() for _ in range(families)]

    def note(self, wait: Any, rank: int) -> None:
        """It has joined, or its reservations have changed."""
        reserved = wait.reserved
        for place, waiters in enumerate(self.lacking):
            # A policy that narrows may prefer the next to one that is reserved.
            if reserved and not (
                (rule := wait.rule).narrows or rule.has_room(reserved, rule.families[place])
            ):
                waiters.discard(rank)
            else:
                waiters.put(rank, wait)

    def remove(self, rank: int) -> None:
        for waiters in self.lacking:
            waiters.discard(rank)
