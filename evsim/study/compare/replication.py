"""One run of a comparison, cut down to what the comparison needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from evsim.model.errors import ModelError
from evsim.study.measuring.means import Measured


class Runaway(ModelError):
    """A run has passed its design's `most_agents`."""


@dataclass(frozen=True, kw_only=True)
class Design:
    """What the runs of one comparison share."""

    model: Any  # Whatever the rungs run. Its `measures` has the names of its measures.
    until: float
    warmup: float
    step: float
    every: float
    compiled: bool
    statistics: tuple[str, ...] = ()  # Names in `result.statistics` that count as measures.
    trace: bool = False  # Once a run has asked about the past.
    most_agents: int | None = None  # Beyond which a synchronous rung that loses writes is stopped.


@dataclass(frozen=True, kw_only=True)
class Replication(Measured):
    seconds: float  # Of CPU time, without setting up or compiling.
    own_generators: Sequence[str] = ()  # Where each began that is not the world's.
    extinct: Sequence[str] = ()
    interactions: int = 0
    most_agents: int = 0  # At any sample.
    warnings: Sequence[str] = ()
    lost_writes: Mapping[str, int] = field(default_factory=dict)  # In synchronous rounds.
    untested: Sequence[str] = ()  # What it did that no rung changes, as noun phrases.
    traits: frozenset[str] = frozenset()  # What the run had, of what the rungs need.

    @property
    def gaps(self) -> set[str]:
        """The measures whose mean covers only part of the window."""
        return {name for name, share in self.missing.items() if 0 < share < 1}
