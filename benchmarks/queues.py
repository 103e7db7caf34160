"""The cost of a service on a QUEUE row, with 10,000 servers and waiters against 10 of each."""

import gc
import time
from statistics import median

from evsim import EXCLUSIVE, QUEUE, RESUME, Agent, Interaction, Model, Row, Simulation, World

ROUNDS = 9
SERVICES = 10_000  # In a round.


class Client(Agent):
    pass


class Urgent(Agent):
    rested: bool = False


class Server(Agent):
    pass


class Room(Agent):
    pass


class Timed(Interaction):
    mean: float = 1.0

    def duration(self, source: Agent, target: object, world: World) -> float:
        return world.random.exponential(self.mean)


class Serve(Timed):
    occupancy, interruptible, after_interrupt = EXCLUSIVE, True, RESUME


class Rescue(Timed):
    occupancy = EXCLUSIVE

    def effect(self, source: Urgent, target: Server, world: World) -> None:
        source.rested = False


class Rest(Timed):
    def trigger(self, source: Urgent, target: None, world: World) -> bool:
        return not source.rested

    def effect(self, source: Urgent, target: None, world: World) -> None:
        source.rested = True


def system(kind: str, size: int) -> Simulation:
    """About one service per unit of time. A served client queues again, so `size` always wait."""
    families: list[type[Agent]] = [Server, Client, Client]
    rows = [Row(Client, Serve(mean=size), Server, when_busy=QUEUE)]
    if kind == "two targets":
        families.append(Room)
        rows = [Row(Client, Serve(mean=size), (Server, Room), when_busy=QUEUE)]
    elif kind == "pre-emption":
        families.append(Urgent)
        rows.append(Row(Urgent, Rest(mean=2 * size), priority=1))
        rows.append(
            Row(Urgent, Rescue(mean=size), Server, when_busy=QUEUE, urgency=1, preempts=True)
        )
    model = Model(rows, lambda world: [world.spawn(family) for family in families * size])
    simulation = Simulation(model, every=1e7)
    simulation.run(3 * size)
    return simulation


def seconds_per_service(simulation: Simulation) -> float:
    """Without the cost of making a result, which passes over all the agents once."""
    now, started = simulation.world.now, time.process_time()
    before = simulation.run(now).interactions
    middle = time.process_time()
    after = simulation.run(now + SERVICES).interactions
    return ((time.process_time() - middle) - (middle - started)) / (after - before)


def main() -> None:
    for kind in ("one target", "two targets", "pre-emption"):
        small, large = system(kind, 10), system(kind, 10_000)
        gc.collect()
        costs = [(seconds_per_service(small), seconds_per_service(large)) for _ in range(ROUNDS)]
        ratios = sorted(many / few for few, many in costs)
        print(
            f"{kind}: {median(few for few, _ in costs) * 1e6:.0f} us with 10 of each, and "
            f"{median(ratios):.2f} times that with 10,000 ({ratios[0]:.2f} to {ratios[-1]:.2f})"
        )


if __name__ == "__main__":
    main()
