"""The sheep model in Mesa, in steps, with a flag that keeps a sheep to one interaction a step.

Grass is a list of numbers, not agents. Only the space differs between the variants.
"""

from math import cos, pi, sin
from typing import Any

import mesa
from mesa.experimental.continuous_space import ContinuousSpace as ArraySpace
from mesa.experimental.continuous_space import ContinuousSpaceAgent
from mesa.space import ContinuousSpace, MultiGrid


class Sheep(mesa.Agent):
    """The rules. A subclass supplies the space."""

    def settle(self, x: float, y: float, energy: float) -> None:
        self.x, self.y, self.energy = x, y, energy
        self.heading = self.random.uniform(-pi, pi)
        self.busy_in = self.model.steps

    def neighbours(self) -> list[Any]:
        raise NotImplementedError

    def moved(self) -> None:
        raise NotImplementedError

    def step(self) -> None:
        model, now = self.model, self.model.steps
        if self.busy_in == now:
            return
        self.busy_in = now
        model.interactions += 1
        if self.energy <= 0:
            self.remove()
            return
        mates = [o for o in self.neighbours() if o.busy_in != now and o.energy > 0]
        if mates:
            mate = self.random.choice(mates)
            lamb = type(self)(model, self.x, self.y, min(self.energy, 15) + min(mate.energy, 15))
            mate.busy_in = now
            self.energy -= 15
            mate.energy -= 15
            for sheep in (self, mate, lamb):
                sheep.wander()
        elif model.ripe_at[int(self.x)][int(self.y)] < now:
            model.ripe_at[int(self.x)][int(self.y)] = now + 9  # Mesa's first step is 1, not 0.
            self.energy += 7
        else:
            self.wander()

    def wander(self) -> None:
        self.heading += self.random.uniform(-pi, pi)
        self.x = (self.x + cos(self.heading)) % self.model.side
        self.y = (self.y + sin(self.heading)) % self.model.side
        self.energy -= 2
        self.moved()


class GridSheep(Sheep):
    """Continuous positions, with mesa.space.MultiGrid as the index."""

    @staticmethod
    def make_space(side: int, model: mesa.Model) -> Any:
        return MultiGrid(side, side, torus=True)

    def __init__(self, model: Any, x: float, y: float, energy: float) -> None:
        super().__init__(model)
        self.settle(x, y, energy)
        model.space.place_agent(self, (int(x), int(y)))

    def neighbours(self) -> list[Any]:
        side, found = self.model.side, []
        for other in self.model.space.iter_neighbors(self.pos, moore=True, include_center=True):
            if other is not self:
                dx, dy = abs(other.x - self.x), abs(other.y - self.y)
                dx, dy = min(dx, side - dx), min(dy, side - dy)
                if dx * dx + dy * dy <= 1:
                    found.append(other)
        return found

    def moved(self) -> None:
        self.model.space.move_agent(self, (int(self.x), int(self.y)))

    def remove(self) -> None:
        self.model.space.remove_agent(self)
        super().remove()


class ContinuousSheep(Sheep):
    """mesa.space.ContinuousSpace."""

    @staticmethod
    def make_space(side: int, model: mesa.Model) -> Any:
        return ContinuousSpace(side, side, torus=True)

    def __init__(self, model: Any, x: float, y: float, energy: float) -> None:
        super().__init__(model)
        self.settle(x, y, energy)
        model.space.place_agent(self, (x, y))

    def neighbours(self) -> list[Any]:
        return [o for o in self.model.space.get_neighbors(self.pos, 1.0) if o is not self]

    def moved(self) -> None:
        self.model.space.move_agent(self, (self.x, self.y))

    def remove(self) -> None:
        self.model.space.remove_agent(self)
        super().remove()


class ExperimentalSheep(Sheep, ContinuousSpaceAgent):
    """mesa.experimental.continuous_space.ContinuousSpace."""

    @staticmethod
    def make_space(side: int, model: mesa.Model) -> Any:
        return ArraySpace([[0, side], [0, side]], torus=True, random=model.random)

    def __init__(self, model: Any, x: float, y: float, energy: float) -> None:
        super().__init__(model.space, model)
        self.settle(x, y, energy)
        self.moved()

    def neighbours(self) -> list[Any]:
        return list(self.get_neighbors_in_radius(1.0)[0])

    def moved(self) -> None:
        self.position = (self.x, self.y)


class Pasture(mesa.Model):
    def __init__(self, kind: Any, side: int, sheep: int, seed: int) -> None:
        super().__init__(seed=seed)
        rng = self.random
        self.side = side
        self.interactions = 0
        self.to_step: list[Sheep] = []
        self.space = kind.make_space(side, self)
        self.ripe_at = [
            [0 if rng.random() < 0.3 else rng.randrange(1, 10) for _ in range(side)]
            for _ in range(side)
        ]
        for _ in range(sheep):
            kind(self, rng.uniform(0, side), rng.uniform(0, side), 30)

    @property
    def population(self) -> int:
        return len(self.agents)

    def step(self) -> None:
        self.agents.shuffle_do("step")

    def advance(self, until: int) -> None:
        while self.steps < until:
            self.step()

    def advance_a_little(self) -> None:
        """Step a few sheep, for when a whole step would take minutes."""
        if not self.to_step:
            self.steps += 1
            self.to_step = list(self.agents.shuffle())
        for _ in range(min(20, len(self.to_step))):
            self.to_step.pop().step()
