"""Cars make trip after trip through a town, in metres and seconds.

The town is drawn as GeoJSON lines and sized to the number of cars: a ring road, two high streets
and an avenue round a warped grid with bends, gaps and one-way streets. `streets` names a map of
your own instead. Each car follows the Intelligent Driver Model, with habits of its own, by the
shortest way to the nearest of three random places.

Smaller streets give way to those of four lanes, and there are lights where major roads meet. Cars
whose paths cross hold that zone in turn. The naive engine holds nothing, so its cars drive through
each other and hardly wait.
"""

from itertools import pairwise, product
from math import dist, sqrt
from typing import Any

import numpy as np

from evsim import Look, Model, ModelError, Row, World, check_parameters
from evsim.bodies import Drive, Environment, Junction, Light, NoRoom, Roads, Vehicle

UNTIL = 300
BLOCK = 130.0
CARS_PER_JUNCTION = 2.8
STANDING = 0.5  # Metres a second.
MOVING, QUEUEING = Look("blue", label="moving"), Look("orange", label="standing")
LAMPS = {
    state: Look(colour, "circle", 3.0, state)
    for state, colour in (("green", "#1a9850"), ("amber", "#f5b301"), ("red", "#d73027"))
}


class Car(Vehicle):
    trips: int = 0


class Trip(Drive):
    roads: Roads

    def destination(self, source: Car, target: None, world: World) -> tuple[float, float]:
        places = [self.roads.random_point(world) for _ in range(3)]
        return min(places, key=lambda place: dist(place, (source.x, source.y)))

    def effect(self, source: Car, target: None, world: World) -> None:
        source.trips += 1


def town(size: int) -> dict[str, Any]:
    """Streets that join `size` × `size` corners. The same size always gives the same town."""
    random, last, middle = np.random.default_rng(size), size - 1, size // 2
    u, v = np.meshgrid(*[np.linspace(-1, 1, size)] * 2, indexing="ij")
    # The square is drawn toward a disc, and its rows are made to wander.
    x = u * np.sqrt(1 - 0.3 * v**2) + 0.05 * np.sin(4 * v + 1)
    y = 0.85 * v * np.sqrt(1 - 0.3 * u**2) + 0.05 * np.sin(3.5 * u)
    corners = np.dstack([x, y]) * 0.58 * BLOCK * last + random.uniform(-12, 12, (size, size, 2))
    corners += 40 - corners.min(axis=(0, 1))
    features = []

    def draw(points: list[Any], **properties: Any) -> None:
        line = {"type": "LineString", "coordinates": np.round(points, 2).tolist()}
        features.append({"type": "Feature", "properties": properties, "geometry": line})

    def major(name: str, path: list[tuple[int, int]]) -> None:
        draw([corners[corner] for corner in path], name=name, lanes=4, maxspeed=50)

    side = range(last)
    ring = [(i, 0) for i in side] + [(last, j) for j in side]
    major("Ring Road", [*ring, *((last - i, last - j) for i, j in ring), (0, 0)])
    major("High Street", [(i, middle) for i in range(size)])
    major("Market Street", [(middle, j) for j in range(size)])
    avenue = [(i, i + middle - 2) for i in range(size - middle + 2)] if size > 6 else []
    if avenue:
        draw([corners[corner] for corner in avenue], name="The Avenue", maxspeed=50)

    for upright, row in product((False, True), range(1, last)):
        path = [(row, k) if upright else (k, row) for k in range(size)] if row != middle else []
        for k, (a, b) in enumerate(pairwise(path)):
            start, end, chance = corners[a], corners[b], random.random()
            # No corner loses more than one street, and the rows stay whole, so none is cut off.
            spare = upright and k % 2 == 0
            if spare and chance < 0.3:
                continue
            if spare and chance < 0.4:
                draw([start, start + 0.55 * (end - start)], maxspeed=30)
                continue
            across = (end - start)[::-1] * (1, -1)
            bowed = chance > 0.8 and a not in avenue and b not in avenue
            bend = (start + end) / 2 + across * random.choice((-0.12, 0.12)) * bowed
            one_way = not upright and row % 5 == 3
            draw([start, bend, end], maxspeed=40, oneway=one_way and (1 if row % 2 else -1))
    return {"type": "FeatureCollection", "features": features}


def speeds(world: World) -> list[float]:
    return [car.speed for car in world.agents(Car)]


def model(agents: int = 1000, green: float = 20.0, streets: str = "") -> Model:
    check_parameters(model, locals(), positive="green")
    size = max(round(sqrt(agents / CARS_PER_JUNCTION)), 3)
    roads = Roads(streets) if streets else Roads(town(size), units="metres")

    def setup(world: World) -> None:
        uniform = world.random.uniform
        for count in range(agents):
            habits = {"acceleration": uniform(1.6, 2.4), "headway": uniform(1.0, 1.5)}
            try:
                roads.place(world, Car, length=uniform(3.8, 5.0), deceleration=2.5, **habits)
            except NoRoom:
                raise ModelError(
                    f"These streets are full with {count} cars. Set agents well below that."
                ) from None
        for junction in Junction.spawn_all(world):
            lanes = [sum(roads.segments[number].lanes) for number in junction.segments]
            if len(lanes) > 2 and (sum(lanes) > 12 or sum(count > 2 for count in lanes) > 2):
                junction.add_lights(green, offset=uniform(0, 2 * green))

    return Model(
        matrix=[Junction.row(Car), Row(Car, Trip(roads=roads))],
        setup=setup,
        space=Environment(roads=roads, refresh=0.2),
        measures={
            "speed": lambda world: sum(speeds(world)) / agents if agents else None,
            "standing": lambda world: sum(speed < STANDING for speed in speeds(world)),
            "trips": lambda world: sum(car.trips for car in world.agents(Car)),
        },
        looks={
            Car: lambda car, world: QUEUEING if car.speed < STANDING else MOVING,
            Junction: Look("#8a93a0", "diamond", 1.5),
            Light: lambda light, world: LAMPS[light.state],
        },
    )
