"""The bundled `sheep`, against a SimPy program that is tuned for this one model.

That program applies an effect as the action starts, keeps grass as a list of times, and has no
ledger. Both sides count the sheep at each unit of time.
"""

import random
from collections.abc import Generator
from functools import partial
from math import cos, pi, sin

import simpy

from benchmarks.peers import Answers, Benchmark, Job, Peer, means
from evsim import Model, Simulation
from evsim.scenarios import sheep as scenario

# SimPy wakes simultaneous processes in a fixed order. A delay of up to this much shuffles them.
SHUFFLE = 1e-6


def with_evsim(side: int, flock: int, seed: int, until: int, compiled: bool) -> Job:
    full = scenario.model(side=side, sheep=flock)
    model = Model(full.matrix, full.setup, full.space, {"sheep": full.measures["sheep"]})
    simulation = Simulation(model, seed=seed, compiled=compiled)
    return lambda: means(simulation.run(until).series, ["sheep"])


class Sheep:
    __slots__ = ("cell", "energy", "free_at", "heading", "x", "y")

    def __init__(self, x: float, y: float, cell: int, heading: float, energy: int, free_at: int):
        self.x, self.y, self.cell = x, y, cell
        self.heading, self.energy, self.free_at = heading, energy, free_at


def with_simpy(side: int, flock: int, seed: int, until: int) -> Job:
    env, rng = simpy.Environment(), random.Random(seed)
    draw, timeout, half, turn = rng.random, env.timeout, side / 2, 2 * pi
    ripe_at = [0 if draw() < 0.3 else rng.randrange(1, 10) for _ in range(side * side)]
    cells: list[list[Sheep]] = [[] for _ in ripe_at]
    blocks = [
        [cells[i % side * side + j % side] for i in (x - 1, x, x + 1) for j in (y - 1, y, y + 1)]
        for x in range(side)
        for y in range(side)
    ]
    population, counts = 0, [flock]

    def add(x: float, y: float, energy: int, free_at: int) -> Sheep:
        nonlocal population
        population += 1
        sheep = Sheep(x, y, int(x) * side + int(y), turn * draw(), energy, free_at)
        cells[sheep.cell].append(sheep)
        env.process(live(sheep, free_at))
        return sheep

    def wander(sheep: Sheep) -> None:
        sheep.energy -= 2
        heading = sheep.heading = sheep.heading + turn * draw() - pi
        # The sum is positive, as the remainder of a tiny negative number would be `side` itself.
        x = sheep.x = (sheep.x + side + cos(heading)) % side
        y = sheep.y = (sheep.y + side + sin(heading)) % side
        if (cell := int(x) * side + int(y)) != sheep.cell:
            cells[sheep.cell].remove(sheep)
            cells[cell].append(sheep)
            sheep.cell = cell

    def live(sheep: Sheep, first: int) -> Generator[simpy.Event, None, None]:
        nonlocal population
        for now in range(first, until):
            yield timeout(now + SHUFFLE * draw() - env.now)
            if sheep.free_at > now:
                continue
            sheep.free_at = now + 1
            cell = sheep.cell
            if sheep.energy <= 0:
                cells[cell].remove(sheep)
                population -= 1
                return
            left, bottom, mates = sheep.x - half, sheep.y - half, []
            for members in blocks[cell]:
                for other in members:
                    if other.free_at <= now and other.energy > 0:
                        dx, dy = (other.x - left) % side - half, (other.y - bottom) % side - half
                        if dx * dx + dy * dy <= 1:
                            mates.append(other)
            if mates:
                mate = mates[int(draw() * len(mates))]
                mate.free_at = now + 1
                lamb = add(sheep.x, sheep.y, min(sheep.energy, 15) + min(mate.energy, 15), now + 1)
                sheep.energy -= 15
                mate.energy -= 15
                for each in (sheep, mate, lamb):
                    wander(each)
            elif ripe_at[cell] <= now:
                ripe_at[cell] = now + 11  # Ten units after the meal ends.
                sheep.energy += 7
            else:
                wander(sheep)

    def count() -> Generator[simpy.Event, None, None]:
        for now in range(until):
            yield timeout(now + 0.5 - env.now)
            counts.append(population)

    for _ in range(flock):
        add(side * draw(), side * draw(), 30, 0)
    env.process(count())

    def job() -> Answers:
        env.run(until)
        return means({"sheep": counts}, ["sheep"])

    return job


def benchmark(title: str, side: int, flock: int, until: int) -> Benchmark:
    peers = {"SimPy": Peer("simpy", partial(with_simpy, side, flock))}
    return Benchmark(title, until, partial(with_evsim, side, flock), peers)


SHEEP = benchmark("Sheep", side=33, flock=70, until=300)
FLOCK = benchmark("50,000 sheep", side=460, flock=42_000, until=10)
