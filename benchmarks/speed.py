"""The sheep model in evsim, SimPy and Mesa, in interactions per CPU second.

Every version starts near the steady density and is warmed up, untimed. Then they take turns, a
slice each per round, so that a slow moment of the machine falls on all of them. Rates are medians
over the rounds, and ratios are medians of the ratios within a round.
"""

import gc
import platform
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from math import sqrt
from statistics import median
from typing import Any

import click

from benchmarks import sheep_evsim, sheep_mesa, sheep_simpy

OURS = "evsim, event"
SIMPY = "SimPy, by hand"
UNEVEN = {"compiled": True, "params": {"jitter": 0.1, "when_busy": "wait"}}
VERSIONS: dict[str, Callable[[int, int, int], Any]] = {
    OURS: partial(sheep_evsim.Pasture, {}),
    "evsim, event, effects at the start": partial(sheep_evsim.Pasture, {"effects": "start"}),
    "evsim, parallel": partial(sheep_evsim.Pasture, {"engine": "parallel"}),
    "evsim, event, compiled": partial(sheep_evsim.Pasture, {"compiled": True}),
    "evsim, event, compiled, jitter and WAIT": partial(sheep_evsim.Pasture, UNEVEN),
    SIMPY: sheep_simpy.Pasture,
    "Mesa, MultiGrid as an index": partial(sheep_mesa.Pasture, sheep_mesa.GridSheep),
    "Mesa, ContinuousSpace": partial(sheep_mesa.Pasture, sheep_mesa.ContinuousSheep),
    "Mesa, experimental ContinuousSpace": partial(sheep_mesa.Pasture, sheep_mesa.ExperimentalSheep),
}
SLICE = 0.3  # CPU seconds, or one unit of model time if that takes longer.
WARM_UP = 8


class Runner:
    """One version at one area, and its rate in each round."""

    def __init__(self, name: str, area: int) -> None:
        side = round(33 * sqrt(area))
        # These spaces scan every agent, and one step over a large area takes them minutes. There
        # they are timed on a part of their first step.
        self.in_part = "ContinuousSpace" in name and area > 10
        self.name, self.now = name, 0 if self.in_part else WARM_UP
        self.pasture = VERSIONS[name](side, side * side // 5, 1)
        self.pasture.advance(self.now)
        self.rates: list[float] = []
        self.paces: list[float] = []  # Units of model time per second.
        # A fast version goes several units a call, or the calls themselves would be measured.
        self.stride = max(100 // area, 1) if "compiled" in name else 1

    def run_slice(self) -> None:
        gc.freeze()  # Or this version would pay for collections over the others' objects.
        before, then, started = self.pasture.interactions, self.now, time.process_time()
        while (spent := time.process_time() - started) < SLICE:
            if self.in_part:
                self.pasture.advance_a_little()
            else:
                self.now += self.stride
                self.pasture.advance(self.now)
        self.rates.append((self.pasture.interactions - before) / spent)
        self.paces.append((self.now - then) / spent)

    def against(self, other: "Runner") -> float:
        return median(a / b for a, b in zip(self.rates, other.rates, strict=True))


@click.command(help=__doc__)
@click.option("--areas", default="1,10,100,200", help="Multiples of the paper's area.")
@click.option("--rounds", default=7)
@click.option("--only", default="", help="Leave out other versions whose names lack this text.")
def main(areas: str, rounds: int, only: str) -> None:
    names = [name for name in VERSIONS if name in (OURS, SIMPY) or only in name]
    runners = {
        (area, name): Runner(name, area)
        for area in map(int, areas.split(","))
        for name in names
        if area <= 100 or name in (OURS, SIMPY) or "compiled" in name
    }
    for _ in range(rounds):
        for runner in runners.values():
            runner.run_slice()

    tools = ", ".join(f"{name} {version(name)}" for name in ("simpy", "mesa", "numpy"))
    print(f"Python {platform.python_version()}, {tools}; {rounds} rounds\n")
    print("| area | version | sheep | per second | units/s | ÷ SimPy | plain ÷ this | cost |")
    print("|--:|---|--:|--:|--:|--:|--:|--:|")
    for (area, name), runner in runners.items():
        first = next(r for r in runners.values() if r.name == name)
        pace = "" if runner.in_part else f"{median(runner.paces):,.1f}"
        print(
            f"| {area} | {name} | {runner.pasture.population:,} | {median(runner.rates):,.0f} "
            f"| {pace} | {runner.against(runners[area, SIMPY]):.2f} "
            f"| {runners[area, OURS].against(runner):.2f} | {first.against(runner):.2f} |"
        )


if __name__ == "__main__":
    main()
