"""Small road networks, and a watch on the rules that vehicles must keep."""

from math import remainder, tau

import numpy as np
import shapely

from evsim import Model, Row, Simulation
from evsim.bodies import Drive, Environment, Junction, Roads, Vehicle


class Car(Vehicle):
    goal: object = None
    trips: int = 0


def line(*points, **properties):
    geometry = {"type": "LineString", "coordinates": [list(point) for point in points]}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def roads_of(*features, **options):
    return Roads({"type": "FeatureCollection", "features": list(features)}, "metres", **options)


def circle(x, y, radius, sides=24):
    angles = np.arange(sides + 1) % sides * tau / sides
    return np.column_stack([x + radius * np.cos(angles), y + radius * np.sin(angles)]).tolist()


def crossroads(arm=100, **options):
    middle = arm, arm
    return roads_of(
        line((0, arm), middle, (2 * arm, arm)), line((arm, 0), middle, (arm, 2 * arm)), **options
    )


def village(**options):
    """A fork, a staggered crossing, a roundabout, a hill, a loop, bends and dead ends."""
    ring = circle(170, 170, 12, 16)
    return roads_of(
        line((10, 70), (80, 70), (170, 70), (240, 70), (310, 70), lanes=4),
        line((80, 10, 0), (80, 70, 0), (80, 120, 3), (80, 170, 0), (*ring[8], 0), maxspeed=30),
        line((170, 70), ring[12]),
        line(*ring, junction="roundabout"),
        line((80, 70), (140, 105), (140, 135)),
        line(ring[0], (240, 170), (240, 70.2), oneway="yes", lanes=2),
        line((180, 10), (180, 70)),
        line((310, 70), (350, 40), (380, 70), (350, 100), (310, 70)),
        **options,
    )


def simulate(
    roads, drive, cars, engine="event", refresh=0.1, seed=0, also=None, rows=(), **options
):
    """`cars` is a list of (point, fields). A point of None is anywhere."""

    def setup(world):
        for at, fields in cars:
            world.spawn(Car, at, **fields) if at else roads.place(world, Car, **fields)
        junctions = Junction.spawn_all(world)
        if also is not None:
            also(world, junctions)

    matrix = [Junction.row(Car), *([Row(Car, drive)] if drive else []), *rows]
    model = Model(matrix, setup, Environment(roads=roads, refresh=refresh))
    return Simulation(model, engine, seed=seed, trace=True, **options)


def own_goal(source, target, world):
    return source.goal


class Errand(Drive):
    """To its goal, once."""

    destination = staticmethod(own_goal)

    def trigger(self, source, target, world):
        return source.goal is not None and not source.trips

    def effect(self, source, target, world):
        source.trips += 1


class Roam(Drive):
    roads: Roads

    def destination(self, source, target, world):
        return self.roads.random_point(world)

    def lane(self, source, target, world):
        return world.random.choice([None, 0, 1])

    def offset(self, source, target, world):
        return world.random.uniform(-1, 1)

    def speed(self, source, target, world):
        return world.random.uniform(5, 40)

    def effect(self, source, target, world):
        source.trips += 1


def footprints(cars):
    middle = np.array([complex(car.x, car.y) for car in cars])[:, None]
    axis = np.exp(1j * np.array([car.heading for car in cars]))[:, None]
    length, width = np.array([(car.length, car.width) for car in cars]).T[..., None] / 2
    corners = middle + axis * (length * [1, -1, -1, 1] + 1j * width * [1, 1, -1, -1])
    return shapely.polygons(np.dstack([corners.real, corners.imag]))


def faults(simulation, roads, until, every):
    """What is wrong, looking every so often. That must be once a refresh, just before it."""
    picture, found, before = roads._evsim_network.picture(), [], {}
    tarmac = shapely.union_all(
        [shapely.LineString(s["points"]).buffer(s["width"] / 2) for s in picture["segments"]]
        + [shapely.Point(j["at"]).buffer(j["radius"]) for j in picture["junctions"]]
    )
    shapely.prepare(tarmac)
    for time in np.arange(0.9999 * every, until, every).tolist():
        simulation.run(time)
        cars = simulation.world.agents(Vehicle)
        shapes = footprints(cars)
        pairs = shapely.STRtree(shapes).query(shapes, "intersects").T
        found += [("overlap", time, cars[i], cars[j]) for i, j in pairs if i < j]
        for car in cars:
            speed, heading = before.get(car, (0.0, car.heading))
            before[car] = car.speed, car.heading
            turn = abs(remainder(car.heading - heading, tau)) / every
            wrong = {
                "off the road": not shapely.contains_xy(tarmac, car.x, car.y),
                "speed": car.speed > (car.max_speed or np.inf) * 1.000001,
                "turn": turn > (car.max_turn or np.inf) * 1.000001,
                "acceleration": abs(car.speed - speed) > car.max_acceleration * every * 1.000001,
            }
            found += [(what, time, car, speed, car.speed) for what in wrong if wrong[what]]
    return found
