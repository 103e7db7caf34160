"""The speed of the large scenarios, and of a corridor beside JuPedSim's, in CPU time."""

import time
from importlib import import_module
from statistics import fmean
from typing import Any

import jupedsim
import shapely

from benchmarks.pedestrians import RADIUS, Person, scene
from evsim import Simulation, World
from evsim.bodies import GiveWay

SPELL = 10  # The simulated seconds over which the slowest phase is found.
LENGTH, WIDTH, SECONDS = 550, 10, 20  # Nobody gets to the corridor's end.
FLOOR, END = shapely.box(0, 0, LENGTH, WIDTH), shapely.box(LENGTH - 1, 0, LENGTH, WIDTH)


def time_scenario(name: str) -> None:
    scenario, started = import_module(f"evsim.scenarios.{name}"), time.process_time()
    simulation, costs = Simulation(scenario.model()), []
    setup = time.process_time() - started
    for until in range(SPELL, int(scenario.UNTIL) + 1, SPELL):
        started = time.process_time()
        simulation.run(until)
        costs.append(time.process_time() - started)
    speeds = f"{SPELL / fmean(costs):7.1f}{SPELL / max(costs):9.1f}"
    print(f"{name:<9}{SPELL * len(costs):10}{speeds}{setup:9.1f}")


def ours(spots: Any) -> tuple[float, float]:
    """CPU seconds, and the mean distance walked."""

    def setup(world: World) -> None:
        for spot in spots:
            world.spawn(Person, spot, goal=END)

    simulation, started = scene(FLOOR, setup), time.process_time()
    simulation.run(SECONDS)
    cost = time.process_time() - started
    return cost, fmean(p.x for p in simulation.world.agents(Person)) - fmean(x for x, _ in spots)


def theirs(spots: Any, step: float) -> tuple[float, float]:
    law = GiveWay()
    model = jupedsim.CollisionFreeSpeedModel(
        strength_neighbor_repulsion=law.strength, range_neighbor_repulsion=law.fade
    )
    simulation = jupedsim.Simulation(model=model, geometry=FLOOR, dt=step)
    stage = simulation.add_exit_stage(END)
    route = {
        "stage_id": stage,
        "journey_id": simulation.add_journey(jupedsim.JourneyDescription([stage])),
    }
    for spot in spots:
        simulation.add_agent(
            jupedsim.CollisionFreeSpeedModelAgentParameters(
                position=spot, radius=RADIUS, desired_speed=1.34, time_gap=law.time_gap, **route
            )
        )
    started = time.process_time()
    simulation.iterate(round(SECONDS / step))
    cost = time.process_time() - started
    return cost, fmean(a.position[0] for a in simulation.agents()) - fmean(x for x, _ in spots)


def time_corridor(people: int, rounds: int, steps: tuple[float, ...]) -> None:
    spots = jupedsim.distribute_by_number(
        polygon=shapely.box(0, 0, people / WIDTH, WIDTH),
        number_of_agents=people,
        distance_to_agents=0.4,
        distance_to_polygon=0.2,
        seed=1,
    )
    cost, walked = min(ours(spots) for _ in range(rounds))
    print(f"{people:5} people, evsim at 0.1 s:     {cost:6.2f} s; they walk {walked:.1f} m")
    for step in steps:
        other, walked = min(theirs(spots, step) for _ in range(rounds))
        print(
            f"{'':13} JuPedSim at {step:<4} s: {other:6.2f} s; they walk {walked:.1f} m; "
            f"evsim takes {cost / other:.2f} times as long"
        )


def main() -> None:
    print("Simulated seconds to a CPU second, in all and in the slowest 10 s.")
    print(f"{'':9}{'simulated':>10}{'all':>7}{'slowest':>9}{'setup s':>9}")
    for name in ("festival", "airport", "traffic"):
        time_scenario(name)
    print(f"{SECONDS} s of a corridor {WIDTH} m wide, with one person to a square metre.")
    time_corridor(100, 5, (0.01, 0.1))
    time_corridor(1000, 1, (0.1,))
    time_corridor(5000, 1, (0.1,))


if __name__ == "__main__":
    main()
