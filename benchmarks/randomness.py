"""Marsaglia's Diehard battery, within one stream and across the keys that the kernel derives.

It needs `dieharder` on the path. numpy makes the numbers, once the first of them have been shown to
be those of a real simulation. Give names of sequences to test only those.
"""

import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any

import numpy as np

from evsim import Agent, Interaction, Model, Row, Simulation, World
from evsim.engine.randomness import keys
from evsim.engine.randomness.keys import label_of
from evsim.native import with_bytecode

word, CALL = with_bytecode(keys.word), keys.CALL % 2**64  # These take arrays.
SEED, BLOCK, SAMPLES = 1, 2**14, 20
NEIGHBOURS = 64  # How many seeds, from 0, take turns.
# dieharder marks 5, 6 and 7 as suspect, and 14 as not to be used.
DIEHARD = (0, 1, 2, 3, 4, 8, 9, 10, 11, 12, 13, 15, 16)


class Patient(Agent):
    pass


def _key(value: int) -> Any:
    return np.array([value], np.uint64)


SETUP = _key(label_of("seed", SEED))
SEEDS = np.array([label_of("seed", seed) for seed in range(NEIGHBOURS)], np.uint64)
FAMILY = _key(label_of("family", "Patient"))
DURATION, BEGIN = (_key(label_of("call", "Stay", what)) for what in ("duration", "begin"))


def _first_draw(agent: Any, call: Any = 1) -> Any:
    return word(agent + DURATION + call * _key(CALL), 1)


def _parent_or_child(n: Any) -> Any:
    parent = word(SETUP + FAMILY, (n + 1) // 2)
    child = word(parent + BEGIN + _key(CALL) + FAMILY, 1)
    return _first_draw(np.where(n % 2, parent, child))


# From the numbers 1, 2, 3, ... to the generator's words.
SEQUENCES: dict[str, Callable[[Any], Any]] = {
    # Successive draws of one stream.
    "stream": lambda n: word(SETUP, n),
    # The first draw of the first duration of each agent that one stream spawns.
    "agents": lambda n: _first_draw(word(SETUP + FAMILY, n)),
    # The first draw of each of one agent's durations.
    "calls": lambda n: _first_draw(word(SETUP + FAMILY, 1), n),
    # That of each agent, and then that of the child that it spawns.
    "children": _parent_or_child,
    # The first draw of each seed's setup, then the second of each, and so on.
    "seeds": lambda n: word(SEEDS[(n - 1) % NEIGHBOURS], (n - 1) // NEIGHBOURS + 1),
}


def simulated(name: str, size: int) -> list[float]:
    """The start of that sequence, as a model draws it."""
    drawn: list[tuple[int, float]] = []
    parents = {"agents": size, "children": size // 2}.get(name, 1)
    places: dict[Agent, int] = {}

    def duration(source: Agent, target: None, world: World) -> float:
        drawn.append((places[source], world.random.random()))
        return 1.0

    def begin(source: Agent, target: None, world: World) -> None:
        if name == "children" and source.id < parents:
            places[world.spawn(Patient)] = places[source] + 1

    def setup(world: World) -> None:
        places.update({world.spawn(Patient): 2 * n for n in range(parents)})

    model = Model([Row(Patient, Interaction(name="Stay", duration=duration, begin=begin))], setup)
    if name in ("stream", "seeds"):
        seeds = range(NEIGHBOURS) if name == "seeds" else [SEED]
        worlds = [Simulation(model, seed=seed).world for seed in seeds]
        return [worlds[n % len(worlds)].random.random() for n in range(size)]
    Simulation(model, seed=SEED).run(size if name == "calls" else 1)
    return [number for _, number in sorted(drawn, key=lambda pair: pair[0])]


def uniforms(name: str, size: int) -> Any:
    return (SEQUENCES[name](np.arange(1, size + 1, dtype=np.uint64)) >> 11) * 2.0**-53


def run_test(name: str, test: int, samples: int) -> list[tuple[str, float, str]]:
    """dieharder reads 32 bits at a time, so each word gives it two numbers."""
    command = ["dieharder", "-g", "200", "-d", str(test), "-p", str(samples)]
    pipe, numbers = subprocess.PIPE, np.arange(1, BLOCK + 1, dtype=np.uint64)
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0) as process:
        assert process.stdin and process.stdout
        with suppress(BrokenPipeError):
            for start in count(test << 40, BLOCK):
                process.stdin.write(SEQUENCES[name](numbers + _key(start)).tobytes())
        rows = [line.split("|") for line in process.stdout.read().decode().splitlines()]
    return [(r[0].strip(), float(r[4]), r[5].strip()) for r in rows if "diehard_" in r[0]]


def main() -> None:
    for name in sys.argv[1:] or SEQUENCES:
        assert uniforms(name, 1000).tolist() == simulated(name, 1000)
        for test in DIEHARD:
            found = run_test(name, test, SAMPLES)
            # By chance, one result in a hundred is weak. A real fault grows with more samples.
            if any(verdict == "WEAK" for _, _, verdict in found):
                found += run_test(name, test, 5 * SAMPLES)
            for title, p, verdict in found:
                print(f"{name:7} {title:22} p = {p:.4f}  {verdict}", flush=True)


if __name__ == "__main__":
    main()
