"""The order of a QUEUE row's waiters."""

from struct import pack
from typing import Any

from sortedcontainers import SortedDict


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
        self.lacking: list[Any] = [SortedDict() for _ in range(families)]

    def note(self, wait: Any) -> None:
        """It has joined, or its reservations have changed."""
        rule, rank = wait.rule, wait.request.rank
        for family, waiters in zip(rule.families, self.lacking, strict=True):
            # A policy that narrows may prefer the next to one that is reserved.
            if wait.reserved and not (rule.narrows or rule.has_room(wait.reserved, family)):
                waiters.pop(rank, None)
            else:
                waiters[rank] = wait

    def remove(self, wait: Any) -> None:
        for waiters in self.lacking:
            waiters.pop(wait.request.rank, None)
