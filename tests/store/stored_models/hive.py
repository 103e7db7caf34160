"""A model from IODA files, with one patch applied and another still to come."""

from pathlib import Path

from evsim import WAIT, Agent, Model, Torus, load_ioda


class Insect(Agent):
    load: float = 0.0

    @property
    def full(self):
        return self.load >= 2

    def drink(self, flower):
        self.load += flower.nectar

    def flit(self, world):
        self.load = max(self.load - 0.7, 0)
        self.heading += world.random.uniform(-1, 1)
        world.forward(self, 1)


class Bee(Insect):
    def first_two(self, flowers):
        return flowers[:2]


class Wasp(Insect):
    def filter_neighbors(self, world):
        return world.near(self, Flower, 2.5)


class Flower(Agent):
    nectar: float = 1.0
    visits: int = 0

    def drain(self):
        self.nectar = 0.0

    def count_visit(self):
        self.visits += 1

    def refill(self, world):
        self.nectar += world.random.random() / 2


def model(sip: float = 1.3):
    folder = Path(__file__).parent
    hive = load_ioda(
        folder / "hive_interactions.txt",
        folder / "hive_matrix.txt",
        [Bee, Wasp, Flower],
        durations={"Sip": sip, "Visit": lambda s, t, world: world.random.uniform(0.5, 1)},
        when_busy={"Sip": WAIT},
        patience={"Sip": 2},
        interruptible=["Fly"],
        metric="moore",
        update_every=1.5,
    )
    winter, spring = (hive.patch(folder / f"hive_{name}.txt") for name in ("winter", "matrix"))

    def setup(world):
        for family in [Bee] * 4 + [Wasp] * 2 + [Flower] * 10:
            world.spawn(family, at=(world.random.uniform(0, 8), world.random.uniform(0, 8)))
        world.at(8, winter)
        world.at(14, spring)

    measures = {
        "rows_read": lambda world: len(hive.rows),
        "load": lambda world: float(world.values(Insect, "load").sum()),
        "visits": lambda world: int(world.values(Flower, "visits").sum()),
    }
    return Model(hive.rows, setup, Torus(8, 8), measures, updates=hive.updates)
