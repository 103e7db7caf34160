"""A model from when `when_busy` could be left out. Each release saved it, with

evsim run shop.py --until 2 --checkpoint format-N.ckpt
"""

import evsim
from evsim import EXCLUSIVE, Agent, Interaction, Model, Row
from evsim.minds import Activity, ActivityGraph, GraphAgent


class Till(Agent):
    pass


class Buyer(Agent):
    pass


class Guard(GraphAgent):
    pass


class Pay(Interaction):
    occupancy = EXCLUSIVE


class Hire(Interaction):
    duration = 6

    def effect(self, source, target, world):
        world.remove_row(Hire)
        check = Activity("Check", Pay(duration=1), Till)
        for row in ActivityGraph([check]).rows(Guard):
            world.add_row(row)


def allow_refunds(world):
    world.add_row(evsim.Row(Buyer, Pay(name="Refund", duration=1), Till, priority=1))


def setup(world):
    for family in (Till, Buyer, Buyer, Guard):
        world.spawn(family)
    world.at(5, allow_refunds)


def model(pace: float = 1.0):
    return Model([Row(Buyer, Pay(duration=pace), Till), Row(Guard, Hire())], setup)
