"""A script that saves its own run: `python script.py FILE TIME`. It imports a module by name."""

import sys
from dataclasses import dataclass
from enum import Enum

from evsim import PARALLEL, Agent, Interaction, Model, Row, Simulation, save_checkpoint
from tests.store.stored_models import by_name

looks = 0


class Mood(Enum):
    CALM = 1
    ALERT = 2


@dataclass
class Notes:
    flashes: int = 0


class Keeper(Agent):
    mood: Mood = Mood.CALM
    notes: Notes = Notes()


class Watch(Interaction):
    occupancy = PARALLEL

    def duration(self, source, target, world):
        return world.random.exponential(source.mood.value)

    def effect(self, source, target, world):
        global looks
        looks += 1
        source.notes.flashes += target.flashes
        source.mood = Mood(1 + looks % 2)


def setup(world):
    global looks
    looks = 0
    for family in (Keeper, by_name.Lamp, by_name.Lamp):
        world.spawn(family)
    world.at(14, by_name.switch_off)


def model():
    measures = {"looks": lambda w: looks, "noted": lambda w: w.agents(Keeper)[0].notes.flashes}
    matrix = [Row(Keeper, Watch(), by_name.Lamp), by_name.FLASH]
    return Model(matrix, setup, measures=measures, updates=[*by_name.UPDATES.values()])


if __name__ == "__main__":
    simulation = Simulation(model(), trace=True)
    simulation.run(float(sys.argv[2]))
    save_checkpoint(simulation, sys.argv[1])
