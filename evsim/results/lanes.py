"""A trace as bars in a lane per agent, which the timeline and the Chrome trace share."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

from evsim.engine.history.records import KEPT, Record, Trace
from evsim.engine.output.result import Result
from evsim.model.agent import Agent
from evsim.model.errors import EvsimError
from evsim.model.interaction import INSTANT, OFF_DUTY, PARALLEL

SOURCE, HELD, SHARED, WAITING = "source", "exclusive target", "parallel target", "waiting"


class Bar(NamedTuple):
    """One agent's part in one record. A record that is open ends with the run."""

    start: float
    end: float
    agent: int
    role: str
    record: Record


def trace_of(result: Result) -> Sequence[Record]:
    if result.interactions and not result.trace:
        raise EvsimError("This result has no trace. Give the Simulation trace=True.")
    return result.trace


def bars(records: Iterable[Record], until: float) -> Iterator[Bar]:
    """In order of their starts. Only those that start after a wait are held back in memory."""
    ahead: list[tuple[float, float, int, Bar]] = []
    serial = count()
    for record in records:
        while ahead and ahead[0][0] < record.decided:
            yield heappop(ahead)[-1]
        for bar in _bars_of(record, until if record.end is None else record.end):
            heappush(ahead, (bar.start, bar.end, next(serial), bar))
    while ahead:
        yield heappop(ahead)[-1]


def _bars_of(record: Record, end: float) -> Iterator[Bar]:
    start = record.start
    if record.occupancy == OFF_DUTY:
        yield Bar(record.decided, end, record.source, OFF_DUTY, record)
        return
    if start is None or start > record.decided:
        yield Bar(record.decided, end if start is None else start, record.source, WAITING, record)
    if start is not None:
        if record.occupancy != KEPT:
            yield Bar(start, end, record.source, SOURCE, record)
        role = {KEPT: KEPT, PARALLEL: SHARED, INSTANT: SHARED}.get(record.occupancy, HELD)
        for target in record.targets:
            yield Bar(start, end, target, role, record)


class Stacks:
    """Gives each bar the lowest level of its stack that is free. Bars must come in order.

    An agent has two stacks: what holds it, and what only shares it.
    """

    def __init__(self) -> None:
        self._taken: dict[Hashable, list[tuple[float, int]]] = defaultdict(list)
        self._free: dict[Hashable, list[int]] = defaultdict(list)

    def place(self, bar: Bar) -> int:
        stack = bar.agent, bar.role == SHARED
        taken, free = self._taken[stack], self._free[stack]
        while taken and taken[0][0] <= bar.start:
            heappush(free, heappop(taken)[1])
        level = heappop(free) if free else len(taken)
        heappush(taken, (bar.end, level))
        return level

    def depth(self, agent: int, shared: bool) -> int:
        return len(self._taken.get((agent, shared), ())) + len(self._free.get((agent, shared), ()))


class Names:
    """Names agents after the narrowest family of the rows that they were seen in.

    A trace that came from a file or a pickle has no rows, so there each is "Agent 3".
    """

    def __init__(self, trace: Sequence[Record]) -> None:
        self._trace = trace if isinstance(trace, Trace) and trace.rules else None
        self._families: dict[int, type[Agent]] = {}

    def note(self, bar: Bar) -> None:
        family: type[Agent] | None = Agent
        if self._trace is not None:
            rule = self._trace.rules[self._trace.entry(bar.record.id).rule]
            if bar.role in (SOURCE, WAITING, OFF_DUTY):
                family = rule.row.source
            elif rule.places is not None and bar.role != KEPT:
                family = rule.places[bar.record.targets.index(bar.agent)]
            else:
                family = rule.target
        if family and issubclass(family, self._families.get(bar.agent, Agent)):
            self._families[bar.agent] = family

    def seen(self) -> list[int]:
        return sorted(self._families)

    def of(self, agent: int) -> str:
        return f"{self._families.get(agent, Agent).__name__} {agent}"
