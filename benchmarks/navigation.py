"""The cost of steering a crowd along shortest paths, at each refresh."""

import time
from statistics import median
from typing import Any

import numpy as np
import shapely

from evsim.bodies import Ground

WALKERS = 5_000
NEW_TRIPS = 20  # At each refresh.
ROUNDS = 40
SIZE = (200, 150)


def main() -> None:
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


if __name__ == "__main__":
    main()
