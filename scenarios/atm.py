"""Clients read an advert together, then use cash machines one at a time.

Times are in minutes. Arrivals are Poisson and reading takes a fixed time, so the machines form a
textbook queue: M/M/c (Erlang C), M/D/c with `fixed`, or Erlang B with `when_busy=skip`, where a
client who finds every machine busy leaves. Under the naive engine nobody waits, because two
clients use one machine at once: `clashes` counts those.
"""

from typing import Literal

from evsim import (
    EXCLUSIVE,
    PARALLEL,
    Agent,
    Interaction,
    Look,
    Model,
    Row,
    World,
    check_parameters,
)

UNTIL = 2000


class Bank(Agent):
    served: int = 0
    lost: int = 0


class Advert(Agent):
    pass


class Machine(Agent):
    in_use_until: float = 0.0
    clashes: int = 0


class Client(Agent):
    has_read: bool = False
    has_cash: bool = False


class Read(Interaction):
    occupancy = PARALLEL

    def trigger(self, source: Client, target: Advert, world: World) -> bool:
        return not source.has_read

    def effect(self, source: Client, target: Advert, world: World) -> None:
        source.has_read = True


class Withdraw(Interaction):
    occupancy = EXCLUSIVE
    mean: float = 2.0
    fixed: bool = False

    def duration(self, source: Client, target: Machine, world: World) -> float:
        return self.mean if self.fixed else world.random.exponential(self.mean)

    def trigger(self, source: Client, target: Machine, world: World) -> bool:
        return not source.has_cash

    def begin(self, source: Client, target: Machine, world: World) -> None:
        # The margin covers the rounding of now + duration.
        if world.now < target.in_use_until - 1e-6:
            target.clashes += 1
        target.in_use_until = max(target.in_use_until, world.now + world.current.duration)

    def effect(self, source: Client, target: Machine, world: World) -> None:
        source.has_cash = True


class Leave(Interaction):
    occupancy = PARALLEL
    duration = 0.0

    def effect(self, source: Client, target: Bank, world: World) -> None:
        if source.has_cash:
            target.served += 1
        else:
            target.lost += 1
        world.remove(source)


def lost(world: World) -> float | None:
    """Of those who have left, the share that got no cash."""
    (bank,) = world.agents(Bank)
    return bank.lost / (bank.lost + bank.served) if bank.lost + bank.served else None


def model(
    machines: int = 2,
    rate: float = 0.7,
    service: float = 2.0,
    fixed: bool = False,
    when_busy: Literal["wait", "skip"] = "wait",
    patience: float | None = None,
    reading: float = 1.0,
) -> Model:
    check_parameters(model, locals(), positive="rate")

    def arrive(world: World) -> None:
        world.spawn(Client)
        world.after(world.random.exponential(1 / rate), arrive)

    def setup(world: World) -> None:
        world.spawn(Bank)
        world.spawn(Advert)
        for _ in range(machines):
            world.spawn(Machine)
        world.after(world.random.exponential(1 / rate), arrive)

    withdraw = Withdraw(mean=service, fixed=fixed)
    return Model(
        matrix=[
            Row(Client, Read(duration=reading), Advert, priority=2),
            Row(Client, withdraw, Machine, priority=1, when_busy=when_busy, patience=patience),
            Row(Client, Leave(), Bank, priority=0),
        ],
        setup=setup,
        measures={
            "queue": lambda world: world.ledger.waits(Withdraw).waiting,
            "mean_wait": lambda world: world.ledger.waits(Withdraw).mean,
            "machine_use": lambda world: world.ledger.utilisation(Machine),
            "lost": lost,
            "clashes": lambda world: sum(machine.clashes for machine in world.agents(Machine)),
        },
        looks={
            Client: Look("blue", "circle"),
            Machine: Look("#3d4653", "square"),
            Advert: Look("orange", "star"),
            Bank: Look("purple", "diamond"),
        },
    )
