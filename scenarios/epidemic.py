"""An SIR outbreak in which longer contacts are more dangerous.

Times are in hours. People stroll, and break off a stroll to talk to somebody near. A talk of
length t passes the infection with chance 1 - exp(-risk * t). Recovery is a timer, which runs
whatever the person is doing. Most talks are far shorter than an hour, so a step of 1 stretches
them, and with them the outbreak. The figures are made up.
"""

from enum import Enum
from math import exp, pi

from evsim import (
    EXCLUSIVE,
    INTERRUPT,
    Agent,
    Interaction,
    Look,
    Model,
    ModelError,
    Row,
    Torus,
    World,
    check_parameters,
)

UNTIL = 240


class Health(Enum):
    SUSCEPTIBLE = 0
    INFECTED = 1
    RECOVERED = 2


LOOKS = {
    Health.SUSCEPTIBLE: Look("sky", "circle", label="susceptible"),
    Health.INFECTED: Look("red", "diamond", label="infected"),
    Health.RECOVERED: Look("#3d4653", "square", size=0.45, label="recovered"),
}


class Person(Agent):
    health: Health = Health.SUSCEPTIBLE


def recover(world: World, person: Person) -> None:
    person.health = Health.RECOVERED


def infect(person: Person, illness: float, world: World) -> None:
    person.health = Health.INFECTED
    world.after(world.random.gamma(4, illness / 4), recover, person)


class Talk(Interaction):
    occupancy = EXCLUSIVE
    mean: float = 0.25
    chattiness: float = 0.2
    risk: float = 0.4
    illness: float = 24.0

    def duration(self, source: Person, target: Person, world: World) -> float:
        return world.random.exponential(self.mean)

    def trigger(self, source: Person, target: Person, world: World) -> bool:
        # Drawn once per neighbour at each decision, so crowds talk more.
        return world.random.random() < self.chattiness

    def effect(self, source: Person, target: Person, world: World) -> None:
        chance = 1 - exp(-self.risk * world.current.duration)
        for giver, taker in ((source, target), (target, source)):
            exposed = giver.health == Health.INFECTED and taker.health == Health.SUSCEPTIBLE
            if exposed and world.random.random() < chance:
                infect(taker, self.illness, world)


class Stroll(Interaction):
    interruptible = True

    def duration(self, source: Person, target: None, world: World) -> float:
        return world.random.uniform(0.5, 1.5)

    def effect(self, source: Person, target: None, world: World) -> None:
        source.heading = world.random.uniform(-pi, pi)
        world.forward(source, 2.0)


def model(
    people: int = 300,
    infected: int = 5,
    side: float = 25.0,
    talk: float = 0.25,
    chattiness: float = 0.2,
    risk: float = 0.4,
    illness: float = 24.0,
) -> Model:
    check_parameters(model, locals(), positive="side illness", shares="chattiness")
    if infected > people:
        raise ModelError(f"infected must be at most people, which is {people}, not {infected}.")

    def setup(world: World) -> None:
        for number in range(people):
            at = (world.random.uniform(0, side), world.random.uniform(0, side))
            person = world.spawn(Person, at=at)
            if number < infected:
                infect(person, illness, world)

    def count(world: World, health: Health) -> int:
        return sum(person.health == health for person in world.agents(Person))

    meet = Talk(mean=talk, chattiness=chattiness, risk=risk, illness=illness)
    return Model(
        matrix=[
            Row(Person, meet, Person, priority=1, within=1.0, when_busy=INTERRUPT),
            Row(Person, Stroll(), priority=0),
        ],
        setup=setup,
        space=Torus(side, side),
        measures={
            "susceptible": lambda world: count(world, Health.SUSCEPTIBLE),
            "infected": lambda world: count(world, Health.INFECTED),
            "recovered": lambda world: count(world, Health.RECOVERED),
        },
        looks={Person: lambda person, world: LOOKS[person.health]},
    )
