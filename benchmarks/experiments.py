"""Pedestrians against the Jülich experiments that PedPy has as its demo data.

Give the folder `notebooks/demo-data` of https://github.com/PedestrianDynamics/PedPy. The data is
from the Pedestrian Dynamics Data Archive of Forschungszentrum Jülich. The floors and the measured
areas follow PedPy's notebooks, and real and simulated people are measured by the same function.
"""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely import box

from benchmarks.pedestrians import Person, scene
from evsim import World
from evsim.bodies import NoRoom, place

SEEDS = range(3)
SHIFT = 10.0  # Added to x and y, as a ground has no negative coordinates.
SAMPLE = 0.2  # Seconds between looks at a simulated crowd.


@dataclass(frozen=True)
class Experiment:
    name: str
    file: str
    fitted: bool
    frames: float  # In a second.
    metres: float  # In the file's unit of length.
    floor: Any
    axis: int  # Along which people walk. They are counted as that coordinate changes its sign.
    area: tuple[float, float, float, float]  # In which density and speed are measured.
    goals: tuple[Any, Any]  # Of those who start above the line, and below it.
    # Where everybody starts. With none, each comes in when and where a real one was first seen.
    waiting: Any = None


def corridor(entrance: int, exit: int, fitted: bool = False) -> Experiment:
    """1.8 m wide and 8 m long, between two halls. The widths are in centimetres."""
    floor = box(-1, 4, 2.8, 20) | box(0, -4, 1.8, 4) | box(-1, -6.5, 2.8, -4)
    name, waiting = f"Corridor, entrance {entrance / 100:g} m", None
    if exit < 180:
        floor -= box(0, -4.05, 1.8, -4) - box(0.9 - exit / 200, -5, 0.9 + exit / 200, -3)
        name, waiting = f"Corridor, exit {exit / 100:g} m", box(-1, 4, 2.8, 20)
    file, goal = f"uni-directional/uo-{entrance:03}-180-{exit:03}.txt", box(-1, -6.5, 2.8, -6)
    return Experiment(
        name, file, fitted, 16, 0.01, floor, 1, (0, -2, 1.8, 0), (goal, goal), waiting
    )


def hall(name: str, file: str, metres: float, width: float) -> Experiment:
    goals = box(-8, 0, -6.5, width), box(6.5, 0, 8, width)
    floor, area = box(-8, 0, 8, width), (-2, 0, 2, width)
    return Experiment(name, file, False, 25, metres, floor, 0, area, goals)


def bottleneck() -> Experiment:
    funnel = shapely.Polygon([(-0.4, 0), (-0.25, -0.15), (0.25, -0.15), (0.4, 0)])
    floor = box(-2.8, 0, 2.8, 6.7) | funnel | box(-0.25, -1.1, 0.25, 0) | box(-2.8, -3, 2.8, -1.1)
    file, goal, area = "bottleneck/040_c_56_h-.txt", box(-2.8, -3, 2.8, -2), (-0.4, 0.5, 0.4, 1.3)
    return Experiment("Bottleneck, 0.5 m", file, True, 25, 1, floor, 1, area, (goal, goal))


EXPERIMENTS = [
    corridor(180, 70, fitted=True),
    corridor(180, 180, fitted=True),
    bottleneck(),
    corridor(180, 95, fitted=True),
    corridor(180, 120),
    *(corridor(entrance, 180) for entrance in (50, 60, 70, 100, 145)),
    hall("Hall 5 m wide, one way", "uni-directional/traj_UNI_CORR_500_01.txt", 1, 5),
    hall("Hall 4.1 m wide, both ways", "bi-directional/bi_corr_400_b_03.txt", 0.01, 4.1),
]


def read(folder: Path, experiment: Experiment) -> list[Any]:
    """Each person's track, as rows of (time, x, y)."""
    rows = np.loadtxt(folder / experiment.file, usecols=range(4))
    rows = rows[np.lexsort((rows[:, 1], rows[:, 0]))]
    scale = 1 / experiment.frames, experiment.metres, experiment.metres
    return np.split(rows[:, 1:] * scale, np.flatnonzero(np.diff(rows[:, 0])) + 1)


def shifted(shape: Any) -> Any:
    return shapely.transform(shape, lambda points: points + SHIFT)


def simulate(experiment: Experiment, real: list[Any], seed: int, **more: Any) -> list[Any]:
    """The tracks of as many pedestrians, with every setting at its default."""
    floor, goals = shifted(experiment.floor), [*map(shifted, experiment.goals)]
    left = [len(real)]

    def enter(world: World, area: Any, goal: Any) -> None:
        try:
            place(world, Person, area, goal=goal)
            left[0] -= 1
        except NoRoom:
            world.after(0.5, enter, area, goal)

    def setup(world: World) -> None:
        for track in real:
            time, x, y = track[0]
            area = box(x - 0.35, y - 0.35, x + 0.35, y + 0.35) & experiment.floor
            goal = goals[int(track[0, 1 + experiment.axis] < 0)]
            if experiment.waiting:
                time, area = 0.0, experiment.waiting
            world.at(round(time, 1), enter, shifted(area), goal)

    simulation = scene(floor, setup, seed, **more)
    tracks: dict[Person, list[Any]] = {}
    world = simulation.world
    while left[0] or world.count(Person):
        if world.now > 600:
            raise SystemExit(f"{experiment.name}: the crowd is stuck.")
        simulation.run(round(world.now + SAMPLE, 6))
        for person in world.agents(Person):
            tracks.setdefault(person, []).append((world.now, person.x - SHIFT, person.y - SHIFT))
    return [*map(np.array, tracks.values())]


def measure(experiment: Experiment, tracks: list[Any]) -> tuple[float, float, float]:
    """Flow, density and speed, while the middle half of the people cross the line."""
    axis, (x0, y0, x1, y1) = 1 + experiment.axis, experiment.area
    crossed = sorted(
        track[over.argmax(), 0]
        for track in tracks
        if (over := track[:, axis] * track[0, axis] < 0).any()
    )
    first, last = len(crossed) // 4, 3 * len(crossed) // 4
    start, end = crossed[first], crossed[last]
    stayed = went = 0.0
    for track in tracks:
        (time, x, y), steps = track[:-1].T, np.diff(track, axis=0)
        inside = (start <= time) & (time < end) & (x0 <= x) & (x < x1) & (y0 <= y) & (y < y1)
        stayed += steps[inside, 0].sum()
        went -= steps[inside, axis].sum() * np.sign(track[0, axis])
    seconds = end - start
    return (last - first) / seconds, stayed / seconds / (x1 - x0) / (y1 - y0), went / stayed


def main() -> None:
    folder = Path(sys.argv[1] if len(sys.argv) == 2 else "")
    if missing := [each.file for each in EXPERIMENTS if not (folder / each.file).is_file()]:
        raise SystemExit(f"There is no {folder / missing[0]}. Give PedPy's notebooks/demo-data.")
    print(f"Each cell is real / simulated, the mean of {len(SEEDS)} seeds.\n")
    print("| experiment | people | use | flow, a second | people per m² | speed, m/s |")
    print("|---|--:|---|--:|--:|--:|")
    for experiment in EXPERIMENTS:
        real = read(folder, experiment)
        ours = np.mean([measure(experiment, simulate(experiment, real, s)) for s in SEEDS], axis=0)
        cells = [f"{a:.2f} / {b:.2f}" for a, b in zip(measure(experiment, real), ours, strict=True)]
        use = "fitted" if experiment.fitted else "predicted"
        print(f"| {experiment.name} | {len(real)} | {use} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
