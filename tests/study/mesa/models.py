"""Tiny Mesa models whose steps are given as functions."""

import mesa

from evsim.study.mesa.model import MesaModel
from evsim.study.mesa.run import Run


class Animal(mesa.Agent):
    def __init__(self, model):
        super().__init__(model)
        self.turns = 0

    def step(self, *given, **named):
        self.turns += 1
        self.model.log.append(self.unique_id)

    def rest(self):
        self.model.log.append(-self.unique_id)


class Hare(Animal):
    pass


class Fox(Animal):
    pass


class Field(mesa.Model):
    """Hares have the ids 1 to n, and foxes the next n."""

    def __init__(self, n=10, seed=None):
        super().__init__(rng=seed)
        self.log = []
        Hare.create_agents(self, n)
        Fox.create_agents(self, n)
        self.hares, self.foxes = self.agents_by_type[Hare], self.agents_by_type[Fox]
        self.datacollector = mesa.DataCollector({"turns": lambda model: len(model.log)})

    def step(self):
        self.agents.shuffle_do("step")
        self.datacollector.collect(self)


def stepping(step):
    return type("Stepping", (Field,), {"step": step})


def ran(step, schedule, until=1, seed=0, **parameters):
    run = Run(MesaModel(stepping(step), parameters), schedule, seed)
    run.go(until)
    return run
