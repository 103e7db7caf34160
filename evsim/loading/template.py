"""Bees sip from flowers, one bee to a flower, and unload at a hive that they all share.

Change anything. Times are in seconds, and the figures are made up.
"""

from math import pi

from evsim import EXCLUSIVE, PARALLEL, WAIT, Agent, Interaction, Look, Model, Row, Torus, World

UNTIL = 200  # How long a run lasts, unless --until says otherwise.


# A subclass of Agent is a family. Its annotated attributes are each member's fields.
class Bee(Agent):
    full: bool = False


class Flower(Agent):
    pass


class Hive(Agent):
    honey: int = 0


# An interaction says how long it takes, when it is wanted, and what it changes.
class Sip(Interaction):
    occupancy = EXCLUSIVE  # It holds the flower: nobody else can use it meanwhile.
    mean: float = 2.0

    def duration(self, source: Bee, target: Flower, world: World) -> float:
        return world.random.exponential(self.mean)  # Always world.random, so that seeds work.

    def trigger(self, source: Bee, target: Flower, world: World) -> bool:
        return not source.full

    def effect(self, source: Bee, target: Flower, world: World) -> None:
        source.full = True


class Unload(Interaction):
    occupancy = PARALLEL  # It does not hold the hive: any number can unload at once.
    duration = 1.5

    def trigger(self, source: Bee, target: Hive, world: World) -> bool:
        return source.full

    def effect(self, source: Bee, target: Hive, world: World) -> None:
        source.full = False
        target.honey += 1


class Fly(Interaction):
    duration = 0.5

    def effect(self, source: Bee, target: None, world: World) -> None:
        if source.full:
            source.heading = world.bearing(source, world.agents(Hive)[0])
        source.heading += world.random.uniform(-0.5, 0.5)
        world.forward(source, 1.0)


def bee_look(bee: Bee, world: World) -> Look:
    if bee.full:
        return Look(colour="#D55E00", shape="arrow", label="full")
    return Look(colour="#0072B2", shape="arrow", label="empty")


# Each parameter can be set from the command line: --set bees=50
def model(bees: int = 30, flowers: int = 10, sip: float = 2.0, side: float = 20.0) -> Model:
    def setup(world: World) -> None:
        world.spawn(Hive, at=(side / 2, side / 2))
        for family in [Flower] * flowers + [Bee] * bees:
            at = (world.random.uniform(0, side), world.random.uniform(0, side))
            world.spawn(family, at=at, heading=world.random.uniform(-pi, pi))

    return Model(
        # Who may do what to whom. A free bee takes the highest priority that it can.
        matrix=[
            Row(Bee, Unload(), Hive, priority=2, within=1.0),
            # If the flowers in reach are all taken, it waits up to 3 seconds for one of them.
            # For a service, which is wanted whoever gives it, use QUEUE.
            Row(Bee, Sip(mean=sip), Flower, priority=1, within=1.5, when_busy=WAIT, patience=3),
            Row(Bee, Fly(), priority=0),
        ],
        setup=setup,
        space=Torus(side, side),  # Its edges meet. A Box has walls.
        # Sampled once per unit of time, or as --every says.
        measures={
            "honey": lambda world: world.agents(Hive)[0].honey,
            "queueing": lambda world: world.ledger.waits(Sip).waiting,
        },
        # For `evsim view`: a Look, or a function that gives one.
        looks={
            Bee: bee_look,
            Flower: Look(colour="#CC79A7", shape="star", size=1.2),
            Hive: Look(colour="#E69F00", shape="square", size=1.6),
        },
    )
