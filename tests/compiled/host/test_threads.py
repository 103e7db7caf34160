"""Runs of one model share its machine code, and must not share anything else."""

import sys
from concurrent.futures import ThreadPoolExecutor

from evsim import Agent, Interaction, Model, Row, Simulation


class Caller(Agent):
    code: int = 0
    heard: list = []


def hear(world, code):
    world.agents(Caller)[0].heard.append(code)  # A list keeps the timer in Python.


class Call(Interaction):
    duration = 1

    def effect(self, source, target, world):
        world.after(0.5, hear, source.code)


def test_a_timer_gets_its_own_arguments_while_another_thread_runs_the_same_code():
    def make(code):
        model = Model([Row(Caller, Call())], lambda world: world.spawn(Caller, code=code))
        simulation = Simulation(model, every=1e6, compiled=True)
        simulation.run(300)
        return simulation

    def heard(simulation):
        simulation.run(4000)
        return simulation.world.agents(Caller)[0].heard

    simulations, interval = [make(1), make(2)], sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(2) as pool:
            assert [*map(set, pool.map(heard, simulations))] == [{1}, {2}]
    finally:
        sys.setswitchinterval(interval)
