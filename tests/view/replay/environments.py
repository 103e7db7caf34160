"""Small environments for the tests of the page. It is a scenario too."""

from math import pi

import numpy as np
from shapely import LineString, box

from evsim import Look, Model, Row
from evsim.bodies import (
    Body,
    Door,
    Environment,
    Field,
    Ground,
    Heightmap,
    Move,
    PedestrianView,
    Roads,
)
from tests.bodies.plans import feature, ground_of

UNTIL = 6
MARKUP = "</script><img src=x>"
BLUE, RED = (0, 0, 255), (255, 0, 0)


class Walker(Body):
    max_acceleration = 4.0
    max_turn = 2.0
    frustum = PedestrianView(1.5, 5)
    mood: str = "calm"


class Cart(Body):
    length, width, height = 4.0, 1.0, 1.0


LOOKS = {Walker: Look("#0000ff"), Cart: Look("#ff0000"), Field: Look("#00ff00")}


def hall():
    """Walker 0 climbs to a gallery, walker 1 stands under it, and the door shuts at 2."""
    ground = ground_of(
        feature(box(0, 0, 30, 20), "floor"),
        feature(box(14, 0, 30, 20), "floor", elevation=4),
        feature(LineString([(6, 10), (14, 10)]), "stairs", width=3),
        feature(LineString([(0, 5), (12, 5)]), "wall"),
        feature(LineString([(4, 5), (6, 5)]), "door", name=MARKUP),
        feature(box(20, 1, 28, 4), "area", name=MARKUP, elevation=4),
    )

    def setup(world):
        world.spawn(Walker, (4, 10), heading=pi / 2, mood="eager", tags=[MARKUP])
        world.spawn(Walker, (22, 14))
        world.spawn(Cart, (8, 16), heading=pi / 4)
        world.spawn(Door, name=MARKUP, cycle=(2, 9))
        world.spawn(Field, diffusion=0.3).add((9, 2), 50)

    climb = Move(velocity=lambda s, t, w: (2.5 * (s.mood == "eager"), 0), duration=9)
    return Model([Row(Walker, climb)], setup, Environment(ground=ground), looks=LOOKS)


def ridge():
    """It runs along y = 20 and is 12 m high, with a walker on each side and a pond in front."""
    y, x = np.mgrid[0:40, 0:40] + 0.5
    heights = Heightmap(np.maximum(12 - 2 * abs(y - 20), 0), blocked=(x > 30) & (y < 8))

    def setup(world):
        world.spawn(Walker, (20, 10), radius=0.6)
        world.spawn(Walker, (20, 28), radius=0.6)

    return Model([], setup, Environment(ground=Ground(heightmap=heights)), looks=LOOKS)


def pillar():
    """A walker stands under a block of wall on the floor above."""
    ground = ground_of(
        feature(box(0, 0, 20, 20), "floor"),
        feature(box(0, 0, 20, 20), "floor", elevation=4),
        feature(box(6, 6, 14, 14), "wall", elevation=4),
    )
    space = Environment(ground=ground)
    return Model([], lambda world: world.spawn(Walker, (10, 10)), space, looks=LOOKS)


def street():
    roads = Roads("MULTILINESTRING((0 20, 60 20, 90 20), (60 20, 60 0))", units="metres")
    return Model([], lambda world: None, Environment(90, 30, roads=roads))


def model(name: str = "hall"):
    return {"hall": hall, "ridge": ridge, "pillar": pillar, "street": street}[name]()
