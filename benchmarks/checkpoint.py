"""What it costs to save and to load a large run. Each figure comes from a process of its own.

python -m benchmarks.checkpoint
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from evsim import Simulation, load_checkpoint, save_checkpoint
from evsim.scenarios import sheep

SIDE, SHEEP = 300, 11_000


def cost_of(action: Callable[[], object]) -> str:
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.02):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch).start()
    started = time.thread_time()
    try:
        action()
    finally:
        done.set()
    seconds = time.thread_time() - started
    return f"{seconds:.1f} s | {sizes[0] / 1e6:.0f} MB | {max(sizes) / 1e6:.0f} MB"


def save(path: Path, compiled: bool) -> str:
    simulation = Simulation(sheep.model(side=SIDE, sheep=SHEEP), compiled=compiled)
    simulation.run(2.5)
    return cost_of(lambda: save_checkpoint(simulation, path))


def load(path: Path, compiled: bool) -> str:
    if compiled:
        Simulation(sheep.model(), compiled=True)  # Loading Numba is not the checkpoint's cost.
    return cost_of(lambda: load_checkpoint(path, compiled=compiled))


def main() -> None:
    print("| | CPU time | memory before | at the peak |\n|---|---|---|---|")
    with TemporaryDirectory() as folder:
        path = Path(folder, "sheep.ckpt")
        for action in (save, load):
            for compiled in (False, True):
                with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                    cost = pool.submit(action, path, compiled).result()
                kernel = "compiled" if compiled else "plain"
                print(f"| {action.__name__.title()}, {kernel} | {cost} |")
        print(f"The file is {path.stat().st_size / 1e6:.1f} MB.")


if __name__ == "__main__":
    main()
