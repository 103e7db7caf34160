"""Customers wait for a desk."""

import signal

from evsim import EXCLUSIVE, WAIT, Agent, Interaction, Model, Row


class Desk(Agent):
    served: int = 0


class Customer(Agent):
    pass


class Serve(Interaction):
    occupancy = EXCLUSIVE

    def duration(self, source, target, world):
        return world.random.exponential(1.5)

    def effect(self, source, target, world):
        target.served += 1
        world.remove(source)


def arrive(world, rate):
    world.spawn(Customer)
    world.after(world.random.exponential(1 / rate), arrive, rate)


def model(desks: int = 1, rate: float = 0.8, ctrl_c_at: float | None = None):
    def setup(world):
        for _ in range(desks):
            world.spawn(Desk)
        arrive(world, rate)
        if ctrl_c_at is not None:
            world.at(ctrl_c_at, lambda world: signal.raise_signal(signal.SIGINT))

    measures = {
        "customers": lambda world: world.count(Customer),
        "served": lambda world: sum(desk.served for desk in world.agents(Desk)),
    }
    return Model([Row(Customer, Serve(), Desk, when_busy=WAIT)], setup, measures=measures)
