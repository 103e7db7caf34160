"""What a comparison asks of its rungs, whatever kind of model they run."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, Protocol

from evsim.model.errors import add_context
from evsim.study.compare.replication import Design, Replication

ENGINES, STEPS, SET_UPS = "engines", "steps", "set-ups"


class AnyRung(Protocol):
    """One way to run a model. It can be hashed and pickled, and `str` gives its name."""

    @property
    def engine(self) -> str: ...
    @property
    def effects(self) -> str | None: ...
    @property
    def schedule(self) -> str: ...
    @property
    def step(self) -> float | None:
        """Only where rungs differ in their step."""

    def assumptions(self, baseline: Any, step: float) -> list[str]:
        """What is true here and not on the baseline, as clauses that can follow "when"."""

    def definition(self, step: float) -> str:
        """All that is true here, as a sentence."""

    def check(self, design: Design, seed: int) -> None:
        """Refuse a mistake before anything is run."""

    def run(self, design: Design, seed: int) -> Replication: ...


@dataclass(frozen=True)
class NotTested:
    rung: str
    reason: str  # A clause that can follow "as".


@dataclass(frozen=True)
class Ladder:
    """The rungs that a comparison may run, in order, each with its baseline.

    A rung in `needs` cannot differ unless some run has that trait. A trait is named by the reason
    to give if no run has it. A rung in `optional` is left out if the model fails on it.
    """

    baselines: Mapping[AnyRung, AnyRung | None]
    needs: Mapping[AnyRung, str] = field(default_factory=dict)
    optional: Collection[AnyRung] = ()
    notes: Collection[str] = ()  # For the report.
    kind: str = ENGINES  # What its rungs differ in.
    measures: Collection[str] | None = None  # Those that all rungs have, if their models differ.

    def without(self, left_out: Collection[AnyRung]) -> dict[AnyRung, AnyRung | None]:
        """The other rungs. One whose baseline is left out takes that one's baseline."""

        def kept(rung: AnyRung | None) -> AnyRung | None:
            return kept(self.baselines[rung]) if rung is not None and rung in left_out else rung

        return {r: kept(baseline) for r, baseline in self.baselines.items() if r not in left_out}

    def spans(self, baselines: Mapping[AnyRung, AnyRung | None]) -> list[tuple[AnyRung, AnyRung]]:
        """The pairs to judge besides each rung and its baseline, the earlier one first.

        Small changes add up along a chain of baselines, and the best set-up must beat every other.
        """

        def before(rung: AnyRung) -> list[AnyRung]:
            return [] if (baseline := baselines[rung]) is None else [baseline, *before(baseline)]

        if self.kind == SET_UPS:
            return list(combinations(list(baselines)[1:], 2))
        return [(earlier, rung) for rung in baselines for earlier in before(rung)[1:]]


def replicate(design: Design, task: tuple[AnyRung, int]) -> Replication:
    rung, seed = task
    try:
        return rung.run(design, seed)
    except Exception as error:
        add_context(error, f"on {rung} with seed {seed}")
        raise
