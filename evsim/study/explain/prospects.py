"""Who is ahead of a waiter, and how its wait ends."""

from typing import Any

from evsim.engine.kernel.kernel import Kernel
from evsim.engine.kernel.state import AgentState, OpenRecord
from evsim.engine.kernel.totals import EXPIRED, OPEN
from evsim.engine.layers import Observer
from evsim.engine.matrix import Matrix
from evsim.engine.time.ticks import show
from evsim.engine.tracing.places import lacking, overlap


def waiters_ahead(matrix: Matrix, wait: OpenRecord) -> list[OpenRecord]:
    """In order: in a queue those that `place_of` counts, and else those that share a candidate."""
    waiters = (each for rule in matrix.rules for each in rule.waiters)
    earlier = sorted((each for each in waiters if each.rank < wait.rank), key=lambda w: w.rank)
    if wait.request is None:
        return [each for each in earlier if any(_wants(each, a) for a in wait.candidates or ())]
    present = [family for family in matrix.families if family.members]
    groups = [
        [each for each in earlier if any(overlap(f, family, present) for f in _lacks(each))]
        for family in _lacks(wait)
    ]
    return max(groups, key=len, default=[])


def _lacks(wait: OpenRecord) -> list[Any]:
    return wait.rule.families if wait.request is None else lacking(wait.rule, wait.reserved or ())


def _wants(wait: OpenRecord, agent: AgentState) -> bool:
    if wait.request is None:
        return agent in (wait.candidates or ())
    return not agent.family.classes.isdisjoint(_lacks(wait))


class Ending(Observer):
    """Follows a wait as the run goes on. `told` is a sentence, once the wait is over."""

    def __init__(self, kernel: Kernel, wait: OpenRecord) -> None:
        kernel.observers.append(self)
        self._clock, self._wait = kernel.clock, wait
        self.told = ""

    def record_changed(self, record: OpenRecord) -> None:
        if record is not self._wait or self.told:
            return
        now = show(self._clock.tick)
        if record.start is not None:
            targets = [repr(each.agent) for each in record.targets]
            verb = "starts" if record.resumes is None else "goes on"
            self.told = f"It {verb} at {now}, with {first_few(targets)}."
        elif record.outcome is not OPEN:
            verb = "gives up" if record.outcome == EXPIRED else "stops waiting"
            self.told = f"It {verb} at {now}, unserved."


def first_few(names: list[str], most: int = 5) -> str:
    if len(names) > most:
        names = [*names[:most], f"{len(names) - most:,} more"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
