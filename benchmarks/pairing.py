"""How many replications keyed random numbers save, by making the two runs of a seed alike.

An interval's width goes with the variance of a difference over the number of replications. With
independent runs, that variance would be the sum of the two set-ups' own.

python -m benchmarks.pairing [REPLICATIONS]
"""

import sys
from statistics import correlation, variance
from typing import Any

from evsim import compare
from evsim.scenarios.atm import model as atm
from evsim.scenarios.clinic import UNTIL
from evsim.scenarios.clinic import model as clinic

REPLICATIONS = 100
WAIT, STAY = "Withdraw.wait.mean", "Minor.lifetime.mean"
CASES: list[tuple[str, Any, float, str, dict[str, Any]]] = [
    ("clinic", clinic, UNTIL, STAY, {"vary": {"exam_rooms": [3, 4]}}),
    ("atm", atm, 500, WAIT, {"vary": {"machines": [2, 3]}}),
    ("atm", atm, 500, WAIT, {"vary": {"service": [2, 2.1]}}),
    ("atm", atm(), 500, WAIT, {"engines": "parallel,event", "effects": "end", "step": 0.25}),
]


def main() -> None:
    count = int(sys.argv[1]) if sys.argv[1:] else REPLICATIONS
    for name, model, until, statistic, options in CASES:
        result = compare(model, until, statistics=[statistic], replications=count, **options)
        first, second = result.rows[:2]
        before, after = ([run or 0.0 for run in row.runs] for row in (first, second))
        paired, apart = second.difference_sd or 0.0, (variance(before) + variance(after)) ** 0.5
        print(
            f"{name}, {statistic}, {first.rung} to {second.rung}: {second.difference:+.3g}; "
            f"sd {paired:.3g} paired and {apart:.3g} unpaired; correlation "
            f"{correlation(before, after):.3f}; {(apart / paired) ** 2:.1f} times fewer runs"
        )


if __name__ == "__main__":
    main()
