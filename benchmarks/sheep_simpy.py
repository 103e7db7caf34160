"""The sheep model by hand in plain SimPy: a process per sheep, and unit cells as the index.

It takes every short cut that this one model allows. Effects apply at the start, so an interaction
costs one timeout. Ties go in SimPy's own order, grass is a list of numbers, and nothing is
checked, counted by outcome or recorded.
"""

import random
from collections.abc import Generator
from math import cos, pi, sin

import simpy


class Sheep:
    def __init__(self, pasture: "Pasture", x: float, y: float, energy: float) -> None:
        self.pasture = pasture
        self.x, self.y, self.energy = x, y, energy
        self.heading = pasture.random.uniform(-pi, pi)
        self.free_at: float = 0
        pasture.cells[int(x)][int(y)].append(self)
        pasture.population += 1
        pasture.env.process(self.live())

    def live(self) -> Generator[simpy.Event, None, None]:
        pasture, env = self.pasture, self.pasture.env
        while True:
            now = env.now
            if self.free_at > now:
                yield env.timeout(self.free_at - now)
                continue
            pasture.interactions += 1
            self.free_at = now + 1
            if self.energy <= 0:
                pasture.cells[int(self.x)][int(self.y)].remove(self)
                pasture.population -= 1
                return
            mates = [o for o in self.neighbours() if o.free_at <= now and o.energy > 0]
            if mates:
                self.reproduce(pasture.random.choice(mates))
            elif pasture.ripe_at[int(self.x)][int(self.y)] <= now:
                pasture.ripe_at[int(self.x)][int(self.y)] = now + 10
                self.energy += 7
            else:
                self.wander()
            yield env.timeout(1)

    def neighbours(self) -> list["Sheep"]:
        side, cells = self.pasture.side, self.pasture.cells
        column, row = int(self.x), int(self.y)
        found = []
        for i in (column - 1, column, column + 1):
            for j in (row - 1, row, row + 1):
                for other in cells[i % side][j % side]:
                    if other is not self:
                        dx, dy = abs(other.x - self.x), abs(other.y - self.y)
                        dx, dy = min(dx, side - dx), min(dy, side - dy)
                        if dx * dx + dy * dy <= 1:
                            found.append(other)
        return found

    def reproduce(self, mate: "Sheep") -> None:
        lamb = Sheep(self.pasture, self.x, self.y, min(self.energy, 15) + min(mate.energy, 15))
        lamb.free_at = mate.free_at = self.free_at
        self.energy -= 15
        mate.energy -= 15
        for sheep in (self, mate, lamb):
            sheep.wander()

    def wander(self) -> None:
        pasture = self.pasture
        self.heading += pasture.random.uniform(-pi, pi)
        pasture.cells[int(self.x)][int(self.y)].remove(self)
        self.x = (self.x + cos(self.heading)) % pasture.side
        self.y = (self.y + sin(self.heading)) % pasture.side
        pasture.cells[int(self.x)][int(self.y)].append(self)
        self.energy -= 2


class Pasture:
    def __init__(self, side: int, sheep: int, seed: int) -> None:
        self.env = simpy.Environment()
        self.random = rng = random.Random(seed)
        self.side = side
        self.interactions = self.population = 0
        self.cells: list[list[list[Sheep]]] = [[[] for _ in range(side)] for _ in range(side)]
        self.ripe_at: list[list[float]] = [
            [0 if rng.random() < 0.3 else rng.randrange(1, 10) for _ in range(side)]
            for _ in range(side)
        ]
        for _ in range(sheep):
            Sheep(self, rng.uniform(0, side), rng.uniform(0, side), 30)

    def advance(self, until: int) -> None:
        self.env.run(until)
