"""A crowd at a door and cars at a junction, for the tests of the page's figures. A scenario too."""

from itertools import product

from shapely import LineString, box

from evsim import Model, Row
from evsim.bodies import (
    LAWS,
    Body,
    Drive,
    Environment,
    GiveWay,
    Junction,
    Pedestrian,
    Roads,
    Seek,
    Vehicle,
    place,
)
from tests.bodies.plans import feature, ground_of

UNTIL = 24
DOOR = [(12.3, 6.4), (12.3, 7.6)]
EAST_WEST, NORTH_SOUTH = "High <b>Street", "شارع السوق"


class Leaver(Pedestrian):
    pass


class Listener(Pedestrian):
    pass


class Leave(Seek):
    def effect(self, source, target, world):
        world.remove(source)


def exit_door():
    """Leavers press through a door. Listeners stand closer still, and so do some fixed posts."""
    ground = ground_of(
        feature(box(0, 0, 20, 14), "floor"),
        feature(LineString([(12.3, 0), (12.3, 14)]), "wall"),
        feature(LineString(DOOR), "door", name="exit"),
    )

    def setup(world):
        for _ in range(45):
            place(world, Leaver, (4, 3, 11, 11))
        for i, j in product(range(5), repeat=2):
            world.spawn(Listener, (16.2 + 0.4 * i, 10.2 + 0.4 * j))
        for i, j in product(range(6), repeat=2):
            world.spawn(Body, (16.2 + 0.3 * i, 0.2 + 0.3 * j), fixed=True, radius=0.1)

    leave = Leave(goal=(18, 7), speed=1.3, within=1.0, duration=99)
    return Model([Row(Leaver, leave)], setup, Environment(ground=ground, laws=[GiveWay(), *LAWS]))


def crossroads():
    """Two roads meet at (100, 100), under lights."""
    roads = Roads(
        {
            "type": "FeatureCollection",
            "features": [
                {
                    "type": "Feature",
                    "properties": {"name": name},
                    "geometry": {"type": "LineString", "coordinates": line},
                }
                for name, line in (
                    (EAST_WEST, [(0, 100), (100, 100), (200, 100)]),
                    (NORTH_SOUTH, [(100, 0), (100, 100), (100, 200)]),
                )
            ],
        },
        units="metres",
    )

    def setup(world):
        for junction in Junction.spawn_all(world):
            if len(junction.segments) == 4:
                junction.add_lights(green=25)
        for x in (20, 35, 50, 65, 80):
            for at in ((x, 98), (102, x), (200 - x, 102)):
                world.spawn(Vehicle, at)

    return Model([Junction.row(Vehicle), Row(Vehicle, Drive())], setup, Environment(roads=roads))


def model(name: str = "door"):
    return {"door": exit_door, "crossroads": crossroads}[name]()
