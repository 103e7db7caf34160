"""The cost of perceiving as the world grows, and the comparison by which the index is picked."""

from functools import partial
from math import sqrt, tau
from statistics import fmean, median
from typing import Any

import numpy as np
import shapely
from scipy.spatial import cKDTree

from benchmarks.navigation import seconds
from evsim import Model, Row, Simulation, World
from evsim.bodies import Body, Environment, Move, PedestrianView

ROUNDS = 5
DENSITY = 0.1  # Objects to a square metre.
QUERIES = 300  # In a round.
VIEWERS = 30
SIGHT = 10.0
CONTACT = 3.0  # How near two objects are to count as a pair.
RADIUS = 0.25


class Viewer(Body):
    frustum = PedestrianView(2.0, SIGHT)
    solid = False


class Thing(Body):
    radius = RADIUS


class Walker(Thing):
    pass


def scene(count: int, moving: bool) -> list[Viewer]:
    """Viewers that are clear of the edges, late in a refresh, when the index is stalest."""
    side = sqrt(count / DENSITY)
    grid = round(sqrt(count))

    def setup(world: World) -> None:
        uniform = world.random.uniform
        for number in range(count):  # One to a cell, so that none overlap.
            row, column = divmod(number, grid)
            x, y = ((k + uniform(0.1, 0.9)) * side / (grid + 1) for k in (column, row))
            world.spawn(Walker if moving else Thing, (x, y), fixed=not moving)

    def anywhere(source: Body, target: None, world: World) -> tuple[float, float]:
        return world.random.uniform(-1, 1), world.random.uniform(-1, 1)

    matrix = [Row(Walker, Move(velocity=anywhere, duration=10))]
    simulation = Simulation(Model(matrix, setup, Environment(side, side)))
    simulation.run(0.19)
    world, viewers = simulation.world, []
    for _ in range(VIEWERS):
        at = (world.random.uniform(3 * SIGHT, side - 3 * SIGHT) for _ in "xy")
        viewers.append(world.spawn(Viewer, (*at,), heading=world.random.uniform(0, tau)))
    return viewers


def query_seconds(viewers: list[Viewer], occlusion: bool) -> float:
    asked = viewers * (QUERIES // VIEWERS)
    # Percepts are dropped at once. Kept, they would charge the collector's passes to the query.
    return fmean(seconds(partial(body.perceive, Thing, occlusion=occlusion)) for body in asked)


def compare_sizes() -> None:
    for moving in (False, True):
        small, large = scenes = scene(1000, moving), scene(100_000, moving)
        found = [sum(len(body.perceive(Thing)) for body in s) / VIEWERS for s in scenes]
        print(
            f"{'Moving' if moving else 'Fixed'} objects, {found[0]:.0f} and {found[1]:.0f} in view"
        )
        for occlusion in (False, True):
            costs = [[query_seconds(s, occlusion) for s in (small, large)] for _ in range(ROUNDS)]
            print(
                f"  {'with' if occlusion else 'no'} occlusion: "
                f"{1e6 * median(few for few, _ in costs):.0f} µs among 1,000; "
                f"among 100,000 ÷ that: {median(many / few for few, many in costs):.2f}"
            )


def compare_crowds() -> None:
    for density in (0.5, 2, 4):
        world = Simulation(Model([], lambda world: None, Environment(40, 40))).world
        step = 1 / sqrt(density)
        spots = np.mgrid[1:39:step, 1:39:step].reshape(2, -1).T
        spots += np.random.default_rng(1).uniform(-1, 1, spots.shape) * (step / 2 - 0.2)
        for spot in spots:
            world.spawn(Thing, (*spot,), radius=0.2)
        viewers = [world.spawn(Viewer, (10 + k / 3, 20.0)) for k in range(VIEWERS)]
        for viewer in viewers:  # Each takes the place of those that it stands on.
            for other in world.near(viewer, Thing, 0.25):
                world.remove(other)
        plain, hiding = (query_seconds(viewers, occlusion) for occlusion in (False, True))
        print(
            f"{density} to the m², {len(viewers[0].perceive(Thing))} in the frustum: "
            f"{1e3 * hiding:.1f} ms with occlusion, {hiding / plain:.2f} of that without"
        )


class KdTree:
    def __init__(self, points: Any) -> None:
        self.tree = cKDTree(points, balanced_tree=False, compact_nodes=False)

    def near(self, x: float, y: float) -> Any:
        return np.array(self.tree.query_ball_point((x, y), SIGHT + RADIUS))

    def pairs(self) -> Any:
        return self.tree.query_pairs(CONTACT, output_type="ndarray")


class StrTree:
    """Asked only for overlapping boxes, its quickest query. Numpy then tests the distance."""

    def __init__(self, points: Any) -> None:
        self.points = points
        self.tree = shapely.STRtree(shapely.points(points))

    def near(self, x: float, y: float) -> Any:
        reach = SIGHT + RADIUS
        found = self.tree.query(shapely.box(x - reach, y - reach, x + reach, y + reach))
        return found[np.hypot(*(self.points[found] - (x, y)).T) <= reach]

    def pairs(self) -> Any:
        points = self.points
        a, b = self.tree.query(shapely.box(*(points - CONTACT).T, *(points + CONTACT).T))
        return np.c_[a, b][(a < b) & (np.hypot(*(points[a] - points[b]).T) <= CONTACT)]


class BruteForce:
    def __init__(self, points: Any) -> None:
        self.x, self.y = points.T.copy()

    def near(self, x: float, y: float) -> Any:
        return np.flatnonzero((self.x - x) ** 2 + (self.y - y) ** 2 <= (SIGHT + RADIUS) ** 2)

    def pairs(self) -> Any:
        apart = (self.x - self.x[:, None]) ** 2 + (self.y - self.y[:, None]) ** 2
        return np.argwhere(np.triu(apart <= CONTACT**2, 1))


def index_costs(kind: Any, points: Any) -> tuple[float, float, float]:
    """Seconds to build, for one query and for all pairs."""
    index, spots = kind(points), points[:QUERIES].tolist()
    too_big = kind is BruteForce and len(points) > 5000
    return (
        seconds(lambda: kind(points)),
        seconds(lambda: [index.near(*spot) for spot in spots]) / QUERIES,
        np.nan if too_big else seconds(index.pairs),
    )


def compare_indexes() -> None:
    print("A static set is built once. A moving set is rebuilt and paired at each refresh.")
    print(" objects index       build ms query µs pairs ms refresh ms")
    kinds: dict[str, Any] = {"cKDTree": KdTree, "STRtree": StrTree, "brute force": BruteForce}
    for count in (1000, 5000, 100_000):
        points = np.random.default_rng(1).uniform(0, sqrt(count / DENSITY), (count, 2))
        assert len({frozenset(kind(points).near(*points[0])) for kind in kinds.values()}) == 1
        rounds = [[index_costs(kind, points) for kind in kinds.values()] for _ in range(ROUNDS)]
        for name, (build, query, pairs) in zip(kinds, np.median(rounds, axis=0), strict=True):
            costs = f"{1e3 * build:9.2f}{1e6 * query:9.0f}{1e3 * pairs:9.2f}"
            line = f"{count:8,} {name:<11}{costs}{1e3 * (build + pairs):11.2f}"
            print(line.replace("nan", "  -"))


def main() -> None:
    compare_sizes()
    compare_crowds()
    compare_indexes()


if __name__ == "__main__":
    main()
