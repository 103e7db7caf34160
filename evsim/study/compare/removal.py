"""Finds the interactions that remove one of their own agents as they start."""

from contextlib import suppress
from typing import Any, NamedTuple

from evsim.engine.kernel.state import AgentState
from evsim.engine.layers import Observer
from evsim.engine.randomness.shared_generators import SharedGenerators
from evsim.study.compare.replication import Design

_MOST_EVENTS = 100_000  # The run is never compiled, so that of a large model is cut short.


class Removal(NamedTuple):
    family: str
    interaction: str

    def __str__(self) -> str:
        return f"{self.interaction} removes its {self.family}"


class _SeenEnoughError(Exception):
    pass


class _Limit(Observer):
    _events = 0

    def wants_decision(self, agent: AgentState) -> bool:
        self._events += 1
        return False

    def leaving_instant(self) -> None:
        self._events += 1
        if self._events > _MOST_EVENTS:
            raise _SeenEnoughError


def early_removals(design: Design, task: tuple[Any, int]) -> list[Removal]:
    """From one run of a rung that has its effects at the start."""
    rung, seed = task
    with SharedGenerators.seeded([seed]).in_use():
        options = {"every": design.every, "trace": design.trace}
        simulation = rung.simulate(rung.model(design), seed, design.step, **options)
        kernel = simulation._evsim.kernel
        kernel.observers.append(_Limit())
        with suppress(_SeenEnoughError):
            simulation.run(design.until)
    return [Removal(*each) for each in sorted(kernel.ledger.tallies.left_early)]
