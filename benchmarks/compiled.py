"""The compiled path's start-up time and memory. Each figure comes from a new process."""

import os
import resource
import subprocess
import sys
import tempfile
import time

from evsim import Simulation
from evsim.scenarios import sheep

START = [sys.executable, "-m", "evsim", "run", "sheep", "--compiled", "--until", "1"]


def seconds(command: list[str]) -> float:
    started = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6  # As Linux counts.


def grow(side: int, flock: int, times: list[int]) -> None:
    simulation = Simulation(sheep.model(side=side, sheep=flock), every=5, compiled=True)
    for until in times:
        result = simulation.run(until)
        births = result.outcomes["Reproduce"]["done"]
        print(
            f"side {side}, time {until}: {result.series['sheep'][-1]:,} sheep, {births:,} births, "
            f"peak {peak_megabytes():.0f} MB"
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as cache:
        os.environ["EVSIM_CACHE_DIR"] = cache
        print(f"Cold start: {seconds(START):.1f} s. Cached start: {seconds(START):.1f} s.")
        for size in ("long", "large"):
            subprocess.run([sys.executable, "-m", "benchmarks.compiled", size], check=True)


if __name__ == "__main__":
    if sys.argv[1:] == ["long"]:
        grow(150, 5000, [300, 3000])
    elif sys.argv[1:] == ["large"]:
        grow(2080, 280_000, [50, 100, 130])  # From the paper's starting density.
    else:
        main()
