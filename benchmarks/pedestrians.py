"""Pedestrians against what is known of real ones. Give a path to have the plot drawn there."""

import sys
from math import exp, sqrt
from statistics import fmean
from typing import Any

import shapely

from evsim import Model, Row, Simulation, World
from evsim.bodies import LAWS, Environment, GiveWay, Ground, Pedestrian, Seek, place

RADIUS = Pedestrian.radius
SEEDS = range(5)
DENSITIES = (0.25, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0, 4.5, 5.0)
CORNER = shapely.union(shapely.box(0, 0, 12, 2), shapely.box(10, 0, 12, 12))


class Person(Pedestrian):
    idle = None
    goal: Any = None


class Walk(Seek):
    """Who gets there leaves."""

    duration = 1000

    def trigger(self, source: Person, target: None, world: World) -> bool:
        return source.goal is not None

    def goal(self, source: Person, target: None, world: World) -> Any:
        return source.goal

    def effect(self, source: Person, target: None, world: World) -> None:
        world.remove(source)


def scene(plan: Any, setup: Any, seed: int = 0, speed: float = 1.34, **more: Any) -> Simulation:
    space = Environment(ground=Ground(plan, units="metres"), **more)
    return Simulation(Model([Row(Person, Walk(speed=speed))], setup, space), seed=seed, trace=True)


def crowd(*groups: tuple[int, Any, Any], radius: float = RADIUS) -> Any:
    """A setup. Each group is a number of people, where they start and where they go."""

    def setup(world: World) -> None:
        for count, area, goal in groups:
            for _ in range(count):
                place(world, Person, area, goal=goal, radius=radius)

    return setup


def arrivals(simulation: Simulation, until: float) -> list[float]:
    return sorted(r.end for r in simulation.run(until).trace if r.end is not None)


def corridor_time() -> float:
    """The seconds that one walker at 1.33 m/s takes over 40 m."""

    def setup(world: World) -> None:
        world.spawn(Person, (1, 1), goal=shapely.box(41, 0, 42, 2))

    return arrivals(scene(shapely.box(0, 0, 42, 2), setup, speed=1.33), 60)[0]


def corner(seed: int) -> tuple[list[float], float]:
    """When each of 20 got round a corner, and the least gap to a wall, looked at every 0.07 s."""
    simulation = scene(CORNER, crowd((20, (0, 0, 6, 2), shapely.box(10, 11, 12, 12))), seed)
    least, world = 1.0, simulation.world
    while (people := world.agents(Person)) and world.now < 60:
        centres = shapely.points([(person.x, person.y) for person in people])
        inside = 2 * shapely.contains(CORNER, centres) - 1
        least = min(least, (inside * shapely.distance(CORNER.boundary, centres)).min() - RADIUS)
        simulation.run(world.now + 0.07)
    return arrivals(simulation, 61), least


def rooms(door: float) -> list[Any]:
    """Two, with a wall between them at x = 8."""
    wall = shapely.LineString([(8, 0), (8, 8)]) - shapely.box(7, 4 - door / 2, 9, 4 + door / 2)
    return [shapely.box(0, 0, 16, 8), wall]


def door_flow(seed: int, people: int = 100, radius: float = RADIUS, **more: Any) -> float:
    """People a second through a door of 1 m, leaving out the first tenth and the last."""
    setup = crowd((people, (0, 0, 8, 8), shapely.box(10, 0, 16, 8)), radius=radius)
    times, edge = arrivals(scene(rooms(1.0), setup, seed, **more), 300), people // 10
    return (people - 2 * edge - 1) / (times[-edge - 1] - times[edge])


def two_way_flow(seed: int, door: float, people: int = 20, **more: Any) -> float:
    """People a second through a door, in all, when so many come at it from each side."""
    east, west = shapely.box(13, 0, 16, 8), shapely.box(0, 0, 3, 8)
    setup = crowd((people, (3, 1, 8, 7), east), (people, (8, 1, 13, 7), west))
    times = arrivals(scene(rooms(door), setup, seed, **more), 200)
    return (len(times) - 1) / ((times[-1] if len(times) == 2 * people else 200) - times[0])


def weidmann(density: float) -> float:
    return 1.34 * (1 - exp(-1.913 * (1 / density - 1 / 5.4)))


def speed_at(density: float, seed: int, length: float = 60, settle: float = 8) -> float:
    """The mean speed along a full corridor 3 m wide, over 4 s, in its second quarter.

    That is out of reach of both its ends: the crowd thins from the front, and leaves the back.
    """
    far = shapely.box(length + 20, 0, length + 21, 3)

    def setup(world: World) -> None:
        # Random spots run out below the highest densities, so people start on a shaken lattice.
        lanes = round(3 * sqrt(density))
        step, draw = lanes / (3 * density), world.random.uniform
        slack = (min(step, 3 / lanes) - 2 * RADIUS) / 2 - 1e-3
        for lane in range(lanes):
            start = 0.5 + draw(0, step)
            for k in range(int(length / step)):
                x, y = start + k * step, 3 * (lane + 0.5) / lanes
                world.spawn(Person, (x + draw(-slack, slack), y + draw(-slack, slack)), goal=far)

    simulation = scene(shapely.box(0, 0, length + 21, 3), setup, seed)
    simulation.run(settle)
    people = simulation.world.agents(Person)
    before = {person: person.x for person in people if length / 4 <= person.x < length / 2}
    simulation.run(settle + 4)
    return fmean(person.x - x for person, x in before.items()) / 4


def plot(speeds: list[float], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure((6, 3.6), layout="constrained")
    axes, fine = figure.subplots(), [0.054 * k for k in range(1, 101)]
    axes.plot(fine, [*map(weidmann, fine)], color="#6b7580", label="Weidmann's curve")
    axes.plot(DENSITIES, speeds, "o", color="#0072b2", label="GiveWay")
    axes.set(xlabel="people / m²", ylabel="m/s", xlim=(0, 5.5), ylim=(-0.05, 1.45))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    print(f"40 m at 1.33 m/s: {corridor_time():.1f} s")
    corners = [corner(seed) for seed in SEEDS]
    fewest, last = min(len(t) for t, _ in corners), max(t[-1] for t, _ in corners)
    print(f"corner: {fewest} of 20 round by {last:.1f} s", end="; ")
    print(f"least gap to a wall {min(gap for _, gap in corners):.1e} m")
    cases: list[dict[str, Any]] = [{}, {"refresh": 0.04}, {"radius": 0.2}, {"radius": 0.25}]
    for case in [*cases, {"laws": [GiveWay(time_gap=1.4), *LAWS]}]:
        flows = [door_flow(seed, **case) for seed in SEEDS]
        print(
            f"door {case or ''}: {fmean(flows):.2f} a second, {min(flows):.2f} to {max(flows):.2f}"
        )
    for door in (0.5, 0.8):
        flows = [two_way_flow(seed, door) for seed in SEEDS]
        print(f"both ways, {door} m: {fmean(flows):.2f}, {min(flows):.2f} to {max(flows):.2f}")
    speeds = [fmean(speed_at(density, seed) for seed in range(3)) for density in DENSITIES]
    errors = [speed - weidmann(density) for density, speed in zip(DENSITIES, speeds, strict=True)]
    for density, speed, error in zip(DENSITIES, speeds, errors, strict=True):
        print(f"{density:4} /m²: {speed:.2f} m/s, {error:+.2f} from Weidmann's")
    print(f"root mean square error {sqrt(fmean(error**2 for error in errors)):.2f} m/s")
    if len(sys.argv) > 1:
        plot(speeds, sys.argv[1])


if __name__ == "__main__":
    main()
