"""Every policy, reach and count, with waits, reservations, kept holds and the generic library."""

import networkx as nx

from evsim import (
    ALL,
    BY_INTERACTION,
    EXCLUSIVE,
    HERE,
    INTERRUPT,
    NEAREST,
    PARALLEL,
    SKIP,
    WAIT,
    Agent,
    AllBest,
    Best,
    Cone,
    Filtered,
    Interaction,
    Links,
    Look,
    Model,
    Moore,
    Row,
    Torus,
    Update,
    VonNeumann,
    Weighted,
    library,
)


class Cell(Agent):
    visits: int = 0


class Scout(Agent):
    node: int = 0
    seen: int = 0


class Porter(Agent):
    pass


class Piano(Agent):
    pass


class Bed(Agent):
    pass


class Patient(Agent):
    urgency: float = 0.0
    in_bed: bool = False


class Alarm(Agent):
    pass


class Store(Agent):
    stock: float = 30.0
    capacity: float = 60.0


class Animal(Agent):
    stock: float = 1.0
    capacity: float = 4.0

    def advance(self, distance, world):
        self.stock -= 0.2
        world.forward(self, distance)

    def is_hungry(self, world):
        return self.stock < 2

    def digest(self, food, world):
        self.stock += food

    def is_edible(self, world):
        return self.stock > 2

    def be_eaten(self, world):
        self.stock -= 1
        return 1.0

    def is_dying(self, world):
        return self.stock < -0.5

    def is_fertile(self, world):
        return self.stock > 3.5

    def give_birth(self, mate, world):
        self.stock -= 2
        world.spawn(Animal, at=self)


class Timed(Interaction):
    mean = 1.0

    def duration(self, source, target, world):
        return world.random.uniform(0.5, 1.5) * self.mean


class Survey(Timed):
    occupancy = PARALLEL

    def effect(self, source, target, world):
        for each in target if isinstance(target, tuple) else [target]:
            source.seen += each.id
            if isinstance(each, Cell):
                each.visits += 1
        source.heading += world.random.normal(0, 1)
        world.forward(source, 0.7)


class Errand(Timed):
    interruptible = True

    def abandon(self, source, target, world, progress):
        world.forward(source, progress)


class Carry(Timed):
    occupancy = EXCLUSIVE


class Admit(Timed):
    occupancy = EXCLUSIVE
    keeps = True

    def prerequisite(self, source, target, world):
        return not source.in_bed

    def effect(self, source, target, world):
        source.in_bed = True
        world.after(4, discharge, source, target)


class Sometimes:
    def trigger(self, source, target, world):
        return world.random.random() < 0.3


class Summon(Sometimes, Carry):
    pass


def discharge(world, patient, bed):
    world.release(bed)
    world.remove(patient)


def arrive(world):
    world.spawn(Patient, urgency=world.random.random())


def visits(source, target, world):
    return target.visits


def model(errand: float = 3.0):
    def setup(world):
        world.tile(Cell)
        numbers = {Porter: 5, Piano: 2, Bed: 2, Alarm: 1, Store: 2, Animal: 8}
        for family, number in numbers.items():
            for _ in range(number):
                world.spawn(family, at=(world.random.uniform(0, 5), world.random.uniform(0, 5)))
        for node in range(6):
            world.spawn(Scout, at=(node * 0.8, 2), node=node)
        world.every(1.3, arrive)

    surveys = {
        "Here": {"within": HERE},
        "Nearest": {"within": 2, "choose": NEAREST, "count": 2},
        "ByInteraction": {"within": Cone(2, 1.5), "choose": BY_INTERACTION},
        "Best": {"within": Moore(1), "choose": Best(lambda s, t, w: (-t.visits, t.id))},
        "Weighted": {"within": VonNeumann(2), "choose": Weighted(visits), "count": (2, 4)},
        "AllBest": {"within": 1.5, "choose": AllBest(visits), "count": ALL},
        "Filtered": {"choose": Filtered(lambda s, ts, w: ts[::5]), "count": range(1, 3)},
        "Function": {"within": lambda s, w: w.agents(Cell)[:4], "count": (2, None)},
    }
    matrix = [
        *(Row(Scout, Survey(name=name), Cell, **given) for name, given in surveys.items()),
        Row(Scout, Survey(name="Links"), Scout, within=Links(nx.cycle_graph(6), 2, "node")),
        Row(Porter, Errand(mean=errand)),
        Row(Piano, Carry(), Porter, count=3, when_busy=WAIT, patience=lambda s, t, w: 4 + s.id % 2),
        Row(Alarm, Summon(), Porter, when_busy=INTERRUPT),
        Row(Patient, Admit(), Bed, when_busy=WAIT, patience=5, triage=lambda s, t, w: s.urgency),
        Row(Animal, library.Reproduce(), priority=2),
        Row(Animal, library.Eat(), Animal, priority=1, within=1, when_busy=SKIP),
        Row(Animal, library.Take(amount=2.0), Store, within=2, when_busy=SKIP),
        Row(Animal, library.Drop(amount=0.5), Store, within=1, when_busy=SKIP),
        Row(Animal, library.Approach(gap=0.3), Store, when_busy=SKIP),
        Row(Animal, library.Flee(step=0.5), Scout, within=1, when_busy=SKIP),
        Row(Animal, library.Wander(turn=1.0, duration=0.7)),
    ]
    measures = {
        "seen": lambda world: int(world.values(Scout, "seen").sum()),
        "animals": lambda world: world.count(Animal),
        "porters": lambda world: world.ledger.utilisation(Porter),
        "patients": lambda world: world.ledger.mean_count(Patient),
        "queue": lambda world: world.ledger.mean_waiting(Admit),
        "carrying": lambda world: world.ledger.mean_running("Carry"),
        "mean_wait": lambda world: world.ledger.waits(Admit).mean,
        "longest_wait": lambda world: world.ledger.waits(Admit).longest,
        "blocked": lambda world: world.ledger.blocked(library.Take),
    }
    looks = {Cell: Look("green", "cell"), Scout: lambda scout, world: Look(size=0.5, label="out")}
    return Model(matrix, setup, Torus(5, 5), measures, looks, [Update(Animal, library.Die())])
