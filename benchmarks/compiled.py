"""The compiled path's start-up time and memory. Each figure comes from a new process."""

import os
import resource
import subprocess
import sys
import tempfile
import time

import click

from evsim import Simulation
from evsim.scenarios import sheep

START = [sys.executable, "-m", "evsim", "run", "sheep", "--compiled", "--until", "1"]
# A side, a first flock and the times to report at. The million grows from the paper's density.
FLOCKS = {"long": (150, 5000, [300, 3000]), "million": (2080, 280_000, [50, 100, 130])}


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


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(["start", *FLOCKS]))
@click.option("--here", is_flag=True, hidden=True)
def main(parts: tuple[str, ...], here: bool) -> None:
    if here:
        grow(*FLOCKS[parts[0]])
        return
    with tempfile.TemporaryDirectory() as cache:
        if not parts or "start" in parts:
            os.environ["EVSIM_CACHE_DIR"] = cache
            print(f"Cold start: {seconds(START):.1f} s. Cached start: {seconds(START):.1f} s.")
        else:
            seconds(START)  # Fills the cache, or the compiler's memory would count.
        for name in FLOCKS:
            if not parts or name in parts:
                command = [sys.executable, "-m", "benchmarks.compiled", name, "--here"]
                subprocess.run(command, check=True)


if __name__ == "__main__":
    main()
