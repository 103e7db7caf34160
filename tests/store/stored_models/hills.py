"""Walkers and a flyer on a heightmap, under a plan in degrees."""

import numpy as np

from evsim import Model, Row
from evsim.bodies import (
    LAWS,
    Body,
    Environment,
    GiveWay,
    Ground,
    Heightmap,
    Move,
    Pedestrian,
    Seek,
    Sphere,
)

CORNER = 2.35, 48.85
PLAN = """
POLYGON ((2.35 48.85, 2.3502 48.85, 2.3502 48.8501, 2.35 48.8501, 2.35 48.85))
LINESTRING (2.35005 48.85, 2.35005 48.85005)
"""


class Hiker(Pedestrian):
    frustum = Sphere(12)
    occlusion = True


class Bird(Body):
    flies = True
    height = 0.2


class Hike(Seek):
    duration = 6

    def goal(self, source, target, world):
        return world.random.choice([(13, 2), (13, 9), (1, 9)])


def model():
    y, x = np.mgrid[0:12, 0:15] + 0.5
    heights = np.maximum(2.5 - abs(x - 7) / 2, 0) + y / 20
    heightmap = Heightmap(heights, cell=1.0, blocked=np.hypot(x - 9, y - 6) < 1.2, max_slope=2)
    ground = Ground(PLAN, heightmap, units="degrees", origin=CORNER)

    def setup(world):
        for k in range(4):
            world.spawn(Hiker, (1 + k % 2, 1 + 2 * k))
        world.spawn(Bird, (2, 10, 1))

    measures = {
        "in_sight": lambda world: sum(len(hiker.perceive()) for hiker in world.agents(Hiker)),
        "east": lambda world: 1e4 * (ground.to_map(world.agents(Bird)[0].x, 0)[0] - CORNER[0]),
    }
    matrix = [Row(Hiker, Hike()), Row(Bird, Move(velocity=(1, 0, 0), duration=20))]
    space = Environment(ground=ground, laws=[GiveWay(), *LAWS], refresh=0.25)
    return Model(matrix, setup, space, measures)
