"""Wolves, sheep and grass, where moving, eating and breeding each take time.

In the usual form of this model an animal moves, eats and breeds all in one tick: `classic=true`
runs that. Otherwise a move takes 1, and eating and breeding each take `handling` and exclude
everything else. A hunt holds the sheep, and cuts short its move or its meal. As `handling`
shrinks, the event engine's animals near the classic pace; stepped engines cannot, because they
give every act a whole step.

The rules follow Wilensky's NetLogo model Wolf Sheep Predation (1997), with grass.
"""

from math import pi, radians

from evsim import (
    EXCLUSIVE,
    HERE,
    INTERRUPT,
    SKIP,
    Agent,
    Interaction,
    Look,
    Model,
    Row,
    Torus,
    World,
    check_parameters,
)

UNTIL = 400
TURN = radians(50)
RIPE, EATEN = Look("#c2e0b4", "cell", label="ripe"), Look("#f7f3e8", "cell", label="eaten")


class Grass(Agent):
    ripe_at: float = 0.0


class Animal(Agent):
    energy: float = 0.0
    gain: float = 0.0  # From one meal.
    fertility: float = 0.0  # The chance of breeding after a move.
    may_eat: bool = False
    may_breed: bool = False


class Sheep(Animal):
    pass


class Wolf(Animal):
    pass


def move(animal: Animal, world: World) -> None:
    animal.heading += world.random.uniform(0, TURN) - world.random.uniform(0, TURN)
    world.forward(animal, 1.0)
    animal.energy -= 1
    animal.may_eat = True
    animal.may_breed = world.random.random() < animal.fertility


def feed(animal: Animal) -> None:
    animal.energy += animal.gain
    animal.may_eat = False


def breed(parent: Animal, world: World) -> None:
    parent.energy /= 2
    parent.may_breed = False
    young = world.spawn(type(parent), at=parent, heading=world.random.uniform(-pi, pi))
    young.energy, young.gain, young.fertility = parent.energy, parent.gain, parent.fertility
    world.forward(young, 1.0)


class Move(Interaction):
    duration = 1.0
    interruptible = True

    def effect(self, source: Animal, target: None, world: World) -> None:
        move(source, world)


class Graze(Interaction):
    occupancy = EXCLUSIVE
    interruptible = True
    regrowth: float = 30.0

    def prerequisite(self, source: Sheep, target: Grass, world: World) -> bool:
        return source.may_eat and target.ripe_at <= world.now

    def effect(self, source: Sheep, target: Grass, world: World) -> None:
        target.ripe_at = world.now + self.regrowth
        feed(source)


class Hunt(Interaction):
    occupancy = EXCLUSIVE

    def trigger(self, source: Wolf, target: Sheep, world: World) -> bool:
        return source.may_eat

    def effect(self, source: Wolf, target: Sheep, world: World) -> None:
        world.remove(target)
        feed(source)


class Starve(Interaction):
    duration = 0.0

    def trigger(self, source: Animal, target: None, world: World) -> bool:
        return source.energy < 0

    def effect(self, source: Animal, target: None, world: World) -> None:
        world.remove(source)


class Breed(Interaction):
    def trigger(self, source: Animal, target: None, world: World) -> bool:
        return source.may_breed

    def effect(self, source: Animal, target: None, world: World) -> None:
        breed(source, world)


class Tick(Interaction):
    """The classic form. It names no target, so nothing is ever held or contested."""

    duration = 1.0
    regrowth: float = 30.0

    def effect(self, source: Animal, target: None, world: World) -> None:
        move(source, world)
        if isinstance(source, Wolf):
            prey = world.near(source, Sheep, HERE)
            if len(prey) > 0:
                world.remove(world.random.choice(prey))
                feed(source)
        else:
            grass = world.near(source, Grass, HERE)[0]
            if grass.ripe_at <= world.now:
                grass.ripe_at = world.now + self.regrowth
                feed(source)
        if source.energy < 0:
            world.remove(source)
        elif source.may_breed:
            breed(source, world)


def grass(world: World) -> int:
    return int((world.values(Grass, "ripe_at") <= world.now).sum())


def model(
    classic: bool = False,
    handling: float = 0.25,
    side: int = 51,
    sheep: int = 100,
    wolves: int = 50,
    sheep_gain: float = 4.0,
    wolf_gain: float = 20.0,
    sheep_fertility: float = 0.04,
    wolf_fertility: float = 0.05,
    regrowth: float = 30.0,
) -> Model:
    check_parameters(model, locals(), positive="side", shares="sheep_fertility wolf_fertility")

    def setup(world: World) -> None:
        random = world.random
        for patch in world.tile(Grass):
            patch.ripe_at = 0.0 if random.random() < 0.5 else random.uniform(0, regrowth)
        for family, number, gain, fertility in (
            (Sheep, sheep, sheep_gain, sheep_fertility),
            (Wolf, wolves, wolf_gain, wolf_fertility),
        ):
            for _ in range(number):
                at = (random.uniform(0, side), random.uniform(0, side))
                animal = world.spawn(family, at=at, gain=gain, fertility=fertility)
                animal.heading, animal.energy = random.uniform(-pi, pi), random.uniform(0, 2 * gain)

    graze = Graze(duration=handling, regrowth=regrowth)
    apart = [
        Row(Sheep, graze, Grass, priority=3, within=HERE, when_busy=SKIP),
        Row(Wolf, Hunt(duration=handling), Sheep, priority=3, within=HERE, when_busy=INTERRUPT),
        Row(Animal, Starve(), priority=2),
        Row(Animal, Breed(duration=handling), priority=1),
        Row(Animal, Move(), priority=0),
    ]
    return Model(
        matrix=[Row(Animal, Tick(regrowth=regrowth))] if classic else apart,
        setup=setup,
        space=Torus(side, side),
        measures={
            "sheep": lambda world: world.count(Sheep),
            "wolves": lambda world: world.count(Wolf),
            "grass": grass,
        },
        looks={
            Grass: lambda patch, world: RIPE if patch.ripe_at <= world.now else EATEN,
            Sheep: Look("blue", "circle"),
            Wolf: Look("black", "arrow", size=1.3),
        },
    )
