"""Conflict zones at a minor road, a map's signs and crossing, and people who cross the road."""

from evsim import Model, Row
from evsim.bodies import Drive, Environment, Junction, Pedestrian, Roads, Seek, Vehicle


def feature(kind, coordinates, **properties):
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def model():
    features = [
        feature("LineString", [(10, 60), (60, 60), (150, 60)], highway="primary", maxspeed="40"),
        feature("LineString", [(60, 10), (60, 60), (60, 110)], highway="residential"),
        feature("Point", (60, 52), highway="stop"),
        feature("Point", (110, 60), highway="crossing"),
    ]
    roads = Roads(features, units="metres")

    def setup(world):
        Junction.spawn_all(world)
        for y in (46, 50, 54):
            world.spawn(Pedestrian, (110, y))
        for at in ((40, 58), (25, 58), (85, 62), (140, 62), (62, 40), (58, 80)):
            world.spawn(Vehicle, at)

    matrix = [
        Junction.row(Vehicle),
        Row(Vehicle, Drive()),
        Row(Pedestrian, Seek(goal=(110, 75), within=1.0, duration=60)),
    ]
    measures = {
        "speed": lambda world: sum(vehicle.speed for vehicle in world.agents(Vehicle)),
        "north": lambda world: sum(walker.y for walker in world.agents(Pedestrian)),
    }
    return Model(matrix, setup, Environment(roads=roads), measures)
