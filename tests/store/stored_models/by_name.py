"""A module that checkpoints import by name. Stored files need each of its names to stay."""

from evsim import Agent, Interaction, Row, Update


class Lamp(Agent):
    flashes: int = 0


class Flash(Interaction):
    duration = 0.7

    def effect(self, source, target, world):
        source.flashes += 1


def fade(lamp, world):
    lamp.flashes -= 1


FLASH = Row(Lamp, Flash())
UPDATES = {"fade": Update(Lamp, fade, every=3)}


def switch_off(world):
    world.remove_row(FLASH)
    world.remove_row(UPDATES["fade"])
