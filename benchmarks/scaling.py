"""Costs that must not grow: with the length of a queue, and with the length of a run."""

import time
import tracemalloc
from statistics import median

from evsim import EXCLUSIVE, WAIT, Agent, Interaction, Model, Row, Simulation, World
from evsim.loading.scenario import load_scenario

ROUNDS = 9
SERVICES = 5000  # In a round.


class Client(Agent):
    pass


class Server(Agent):
    pass


class Serve(Interaction):
    occupancy = EXCLUSIVE

    def duration(self, source: Client, target: Server, world: World) -> float:
        return world.random.exponential(3.0)


def queue(clients: int) -> Simulation:
    """Three servers give one service per unit of time. A served client queues again."""

    def setup(world: World) -> None:
        for family in [Server] * 3 + [Client] * (clients + 3):
            world.spawn(family)

    row = Row(Client, Serve(), Server, when_busy=WAIT, patience=1e7)
    simulation = Simulation(Model([row], setup), every=1e7)
    simulation.run(1)
    return simulation


def seconds_per_service(simulation: Simulation) -> float:
    before, started = simulation.result().interactions, time.process_time()
    after = simulation.run(simulation.world.now + SERVICES).interactions
    return (time.process_time() - started) / (after - before)


def peak_bytes(scenario: str, until: float, trace: bool = False) -> int:
    """The most that Python held at once. Only the two ends of the run are sampled."""
    model = load_scenario(scenario).build({})
    tracemalloc.start()
    Simulation(model, every=until, trace=trace).run(until)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main() -> None:
    short, long = queue(100), queue(10_000)
    costs = [(seconds_per_service(short), seconds_per_service(long)) for _ in range(ROUNDS)]
    ratio = median(b / a for a, b in costs)
    print(f"Cost of a service, queue of 10,000 ÷ queue of 100: {ratio:.2f}")
    for scenario, until, trace in (
        ("sheep", 200, False),
        ("hospital", 2000, False),
        ("sheep", 200, True),
    ):
        peak_bytes(scenario, 1)  # Imports and caches are not the run's.
        small, large = (peak_bytes(scenario, end, trace) for end in (until, 10 * until))
        print(
            f"Peak memory of {scenario}{' traced' * trace}, until {10 * until} ÷ until {until}: "
            f"{large / small:.2f} ({large / 1e6:.2f} MB)"
        )


if __name__ == "__main__":
    main()
