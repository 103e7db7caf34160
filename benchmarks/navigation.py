"""The cost of steering a crowd along shortest paths, and of finding those in a large building."""

import time
from collections.abc import Callable
from statistics import fmean, median
from typing import Any

import numpy as np
import shapely

from evsim import Model, Row, Simulation, World
from evsim.bodies import Body, Environment, Ground, Seek

WALKERS = 5_000
NEW_TRIPS = 20  # At each refresh.
ROUNDS = 40
SIZE = (200, 150)


def compare_goals() -> None:
    random = np.random.default_rng(1)
    corners = random.uniform(5, (185, 135), (40, 2))
    huts = shapely.box(*corners.T, *(corners + random.uniform(2, (12, 8), (40, 2))).T)
    ground = Ground(shapely.box(0, 0, *SIZE) - shapely.union_all(huts))
    areas = [shapely.box(x, y, x + 15, y + 10) for x, y in random.uniform(5, (180, 130), (10, 2))]

    def spots(count: int) -> Any:
        points = np.column_stack([random.uniform(0, SIZE, (2 * count, 2)), np.zeros(2 * count)])
        return points[ground.walkable(points)][:count]

    started = time.process_time()
    navigator = ground._evsim_geometry.navigator(0.3)
    print(f"The graph, {len(navigator._nodes)} corners: {time.process_time() - started:.2f} s")
    walkers = spots(WALKERS)
    for name, targets in (
        ("a point each", spots(WALKERS + ROUNDS * NEW_TRIPS)),
        ("one of 10 areas", [areas[i % 10] for i in range(WALKERS + ROUNDS * NEW_TRIPS)]),
    ):
        goals = [navigator.goal(target) for target in targets[:WALKERS]]
        navigator.aims(walkers, goals)
        times = []
        for first in range(0, ROUNDS * NEW_TRIPS, NEW_TRIPS):
            started = time.process_time()
            for i in range(first, first + NEW_TRIPS):
                goals[i] = navigator.goal(targets[WALKERS + i])
            navigator.aims(walkers, goals)
            times.append(time.process_time() - started)
        print(f"{WALKERS:,} walkers, bound for {name}: {1000 * median(times):.0f} ms a refresh")
        few = median(seconds(navigator.aims, walkers[:100], goals[:100]) for _ in range(ROUNDS))
        print(f"  100 of them, with no new trips: {1000 * few:.2f} ms")


def seconds(work: Callable[..., object], *arguments: Any) -> float:
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


def rooms(side: int) -> Ground:
    """Rooms of 5 × 5 m. The doors line up, which is the worst case, as a corner sees far."""
    size = 5 * side
    plan: list[Any] = [shapely.box(0, 0, size, size)]
    for at in range(5, size, 5):
        for start in range(-2, size, 5):
            ends = np.array([(at, max(start, 0)), (at, min(start + 4, size))])
            plan += [shapely.LineString(ends), shapely.LineString(ends[:, ::-1])]
    return Ground(plan, units="metres")


def compare_buildings() -> None:
    for side in (5, 10, 19):
        cost = seconds(rooms(side).path, (2, 2), (5 * side - 2, 5 * side - 2))
        print(
            f"The first path in {side**2} rooms: {cost:.2f} s, {1e3 * cost / side**2:.1f} ms each"
        )


def compare_sizes() -> None:
    def cost(sizes: int) -> float:
        def setup(world: World) -> None:
            for k in range(16):
                world.spawn(
                    Body, (1 + 5 * (k % 4), 1 + 5 * (k // 4)), radius=0.1 + 0.05 * (k % sizes)
                )

        rows = [Row(Body, Seek(goal=(58, 58), duration=99))]
        huts = [shapely.box(x, y, x + 4, y + 4) for x in (22, 32, 42) for y in (22, 32, 42)]
        ground = Ground(shapely.box(0, 0, 60, 60) - shapely.union_all(huts))
        simulation = Simulation(Model(rows, setup, Environment(ground=ground)))
        simulation.run(0.15)
        return seconds(simulation.run, 3.15)

    print(f"16 walkers in 16 sizes ÷ in 8 sizes: {cost(16) / cost(8):.1f}")


def compare_reaches() -> None:
    """People who stand in 25 rooms, and the same people with no walls."""
    spots, costs = np.random.default_rng(1).uniform(0.3, 4.7, (500, 2)), []
    spots += 5 * np.column_stack(np.divmod(np.arange(500) % 25, 5))
    for space in (Environment(25, 25), Environment(ground=rooms(5))):
        world = Simulation(Model([], lambda world: None, space)).world
        people = [world.spawn(Body, (*spot,), solid=False) for spot in spots]
        costs.append(fmean(seconds(world.near, each, Body, 1.5) for each in people))
    print(
        f"A reach of 1.5 m: {1e6 * costs[0]:.0f} µs in the open, {1e6 * costs[1]:.0f} µs in rooms"
    )


def main() -> None:
    compare_goals()
    compare_buildings()
    compare_sizes()
    compare_reaches()


if __name__ == "__main__":
    main()
