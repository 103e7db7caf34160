"""Vehicles at junctions and lights, with routes, targets and changes of lane."""

from evsim import PARALLEL, Agent, Model, Row
from evsim.bodies import (
    Drive,
    Environment,
    Frame,
    IntelligentDriver,
    Junction,
    Light,
    Roads,
    Vehicle,
)


class Depot(Agent):
    pass


class Car(Vehicle):
    trips: int = 0


class Van(Vehicle):
    length = 6.0
    max_turn = 0.6


class Weaver(Vehicle):
    changes: int = 0


class Bus(Vehicle):
    pass


class Trip(Drive):
    roads = None

    def destination(self, source, target, world):
        return self.roads.random_point(world)

    def effect(self, source, target, world):
        source.trips += 1


class Line(Drive):
    def effect(self, source, target, world):
        world.remove(source)


class Weave(Drive):
    duration = 4
    speed = 6.0

    def lane(self, source, target, world):
        return 1 - source.lane

    def effect(self, source, target, world):
        source.changes += 1


def cautious(following):
    following.speed[following.gap < 8] *= 0.9


def street(*points, **properties):
    geometry = {"type": "LineString", "coordinates": points}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def model():
    lines = [
        street((10, 60), (70, 60), (220, 60), lanes=4, name="High Street", maxspeed="40"),
        street((70, 10), (70, 60), (70, 110), maxspeed="20 mph"),
        street((70, 110), (10, 110), (10, 60), oneway="yes"),
    ]
    roads = Roads(lines, units="metres", laws=[cautious, IntelligentDriver(exponent=3.0)])
    along = Frame(1.5, roads=roads)

    def setup(world):
        for junction in Junction.spawn_all(world):
            if len(junction.segments) == 4:
                junction.add_lights(green=5, amber=1, offset=1)
        world.spawn(Light, (160, 55), phases=[("green", 4), ("amber", 1), ("red", 3)])
        world.spawn(Depot, (70, 100))
        world.spawn(Weaver, (90, 55))
        world.spawn(Van, (40, 55))
        world.spawn(Bus, (72, 35))
        for _ in range(7):
            roads.place(world, Car, headway=world.random.uniform(1, 1.5))

    def weaver(world):
        (body,) = world.agents(Weaver)
        return Frame(2).point((body.x, body.y), along)[2]

    north = roads.route((72, 35), (72, 100))[0]
    matrix = [
        Junction.row(Vehicle),
        Row(Car, Trip(roads=roads)),
        Row(Van, Drive(name="Deliver", occupancy=PARALLEL, offset=0.3), Depot),
        Row(Bus, Line(route=north)),
        Row(Weaver, Weave()),
    ]
    measures = {
        "speed": lambda world: sum(vehicle.speed for vehicle in world.agents(Vehicle)),
        "trips": lambda world: sum(car.trips for car in world.agents(Car)),
        "ahead": lambda world: len(world.agents(Van)[0].ahead(50, branches=True)),
        "lights": lambda world: "".join(light.state[0] for light in world.agents(Light)),
        "offset": weaver,
    }
    return Model(matrix, setup, Environment(roads=roads, refresh=0.2), measures)
