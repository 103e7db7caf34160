"""How often a comparison with default settings is wrong, and how often it finds a real change.

Each run is one draw from a known distribution. The rest is what `compare` does.

python -m benchmarks.verdicts [TRIALS]
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evsim import Model
from evsim.study.compare.comparison import Comparison, judge_engines, judge_set_ups
from evsim.study.compare.experiment import MAX_REPLICATIONS, Experiment, Method
from evsim.study.compare.replication import Design, Replication
from evsim.study.compare.rung import ENGINES, SET_UPS, AnyRung, Ladder
from evsim.study.pool.workers import Workers

TRIALS = 200
Draw = Callable[[np.random.Generator], float]


@dataclass(frozen=True)
class Drawn:
    """A rung whose runs are independent of every other's, which is the hardest case for power."""

    place: int
    draw: Draw
    engine, effects, schedule, step = "drawn", None, "random", None

    def __str__(self) -> str:
        return str(self.place)

    def assumptions(self, baseline: Any, step: float) -> list[str]:
        return ["it is drawn afresh"]

    def definition(self, step: float) -> str:
        return "One draw."

    def check(self, design: Design, seed: int) -> None:
        pass

    def run(self, design: Design, seed: int) -> Replication:
        random = np.random.default_rng([seed, self.place])
        means: dict[str, float | None] = {name: self.draw(random) for name in design.model.measures}
        return Replication(means=means, missing=dict.fromkeys(means, 0.0), curves={}, seconds=0)


class Quick(Experiment):
    """Speed: a draw needs no copy of the model's code."""

    def _outcomes(self, here: Workers, pool: Workers) -> Iterator[tuple[tuple[AnyRung, int], Any]]:
        for seed in self.seeds:
            for rung in [rung for rung, runs in self.runs.items() if seed not in runs]:
                yield (rung, seed), rung.run(self.design, seed)


@dataclass(frozen=True)
class Case:
    name: str
    draws: Sequence[Draw]
    counts: Callable[[Comparison], bool]
    bound: float  # On the share of trials: the most for a wrong verdict, the least for a right one.
    measures: int = 1
    kind: str = ENGINES
    precision: str | None = None

    def trial(self, number: int) -> Comparison:
        names = {f"m{n}": lambda world: 0 for n in range(self.measures)}
        model = Model([], lambda world: None, measures=names)
        rungs: list[AnyRung] = [Drawn(place, draw) for place, draw in enumerate(self.draws)]
        before = [rungs[0]] * len(rungs) if self.kind == SET_UPS else rungs
        ladder = Ladder(dict(zip(rungs, [None, *before], strict=False)), kind=self.kind)
        method = Method(None, None, None, self.precision, MAX_REPLICATIONS, 1000 * number, 1)
        experiment = Quick(model, 0, ladder, method, step=1, every=1, compiled=False)
        experiment.run()
        if self.kind == SET_UPS:
            return judge_set_ups(experiment, {"m0": "lower"})
        return judge_engines(experiment)

    def share(self, trials: int) -> float:
        return sum(self.counts(self.trial(number)) for number in range(trials)) / trials


def constant(value: float) -> Draw:
    return lambda random: value


def normal(mean: float, deviation: float = 1.0) -> Draw:
    return lambda random: random.normal(mean, deviation)


def exponential(mean: float, above: float = 0.0) -> Draw:
    return lambda random: above + random.exponential(mean)


def lognormal(random: np.random.Generator) -> float:
    """With a mean of 1, and a skewness of 33."""
    return random.lognormal(-1.125, 1.5)


def spikes(usual: Draw, chance: float, *sizes: float) -> Draw:
    return lambda random: usual(random) + (random.choice(sizes) if random.random() < chance else 0)


def differs(result: Comparison) -> bool:
    return any(row.verdict == "differs" for row in (*result.rows, *result.spans))


def within(result: Comparison) -> bool:
    """Either `equivalent`, or `differs, within margin`."""
    return bool(result.rows[1].within_margin)


def last_rises(result: Comparison) -> bool:
    return result.rows[-1].verdict == "differs" and (result.rows[-1].difference or 0) > 0


def names_a_best(result: Comparison) -> bool:
    return result.best["m0"] is not None


def last_is_best(result: Comparison) -> bool:
    return result.best["m0"] == result.rows[-1].rung


ONE, HUNDRED, NOISY = constant(1), constant(100), normal(100)
WRONG = [
    Case("differs: both normal", [NOISY, NOISY], differs, 0.08),
    Case("differs: both exponential", [exponential(1)] * 2, differs, 0.08),
    Case("differs: constant and exponential", [ONE, exponential(1)], differs, 0.08),
    Case(
        "differs: the same, to a precision", [ONE, exponential(1)], differs, 0.08, precision="30%"
    ),
    Case("differs: constant and lognormal", [ONE, lognormal], differs, 0.15),
    Case("differs: 4 in 5 pairs the same", [ONE, spikes(ONE, 0.2, -1, 1)], differs, 0.08),
    Case(
        "differs: 1 in 10 makes up for the rest", [ONE, spikes(constant(0), 0.1, 10)], differs, 0.15
    ),
    Case("differs: any of 3 measures on 5 rungs", [exponential(1)] * 5, differs, 0.08, measures=3),
    Case("best: one of 4 equal set-ups", [exponential(1)] * 4, names_a_best, 0.08, kind=SET_UPS),
    Case("equivalent: normal, at the margin", [HUNDRED, normal(105.01, 10)], within, 0.08),
    Case("equivalent: exponential, at the margin", [HUNDRED, exponential(10, 95.01)], within, 0.08),
    Case("equivalent: 1 in 10 doubles the mean", [NOISY, spikes(NOISY, 0.1, 1000)], within, 0.15),
]
RIGHT = [
    Case("normal, 0.5 sd", [NOISY, normal(100.5)], last_rises, 0.35),
    Case("normal, 1 sd", [NOISY, normal(101)], last_rises, 0.9),
    Case("exponential, mean doubled", [exponential(1), exponential(2)], last_rises, 0.55),
    Case("1 sd, 3 measures on 5 rungs", [*[NOISY] * 4, normal(101)], last_rises, 0.5, measures=3),
    Case("2 sd, 3 measures on 5 rungs", [*[NOISY] * 4, normal(102)], last_rises, 0.95, measures=3),
    Case("best of 4, by 1.5 sd", [*[NOISY] * 3, normal(98.5)], last_is_best, 0.85, kind=SET_UPS),
    Case("equivalent, margin of 1.25 sd", [normal(100, 4)] * 2, within, 0.9),
]


def main() -> None:
    trials = int(sys.argv[1]) if sys.argv[1:] else TRIALS
    for title, cases in (("Wrong verdicts", WRONG), ("Right verdicts", RIGHT)):
        print(f"{title}, in {trials:,} trials")
        for case in cases:
            print(f"  {case.share(trials):6.1%}  {case.name}")


if __name__ == "__main__":
    main()
