"""Mesa's Wolf-Sheep example, with its default parameters and densities on a larger grid.

In a step, each sheep and then each wolf moves to one of four cells, eats, and starves or may breed.
Both sides count wolves, sheep and grown grass at every step.
"""

from benchmarks.peers import Answers, Benchmark, Job, Peer, means
from evsim import (
    HERE,
    PARALLEL,
    Agent,
    Best,
    Interaction,
    Model,
    Row,
    Simulation,
    Torus,
    VonNeumann,
    World,
)

SIDE, REGROWTH = 50, 30
SHEEP_GAIN, WOLF_GAIN, SHEEP_BREEDING, WOLF_BREEDING = 4, 20, 0.04, 0.05
OUTPUTS = ["Wolves", "Sheep", "Grass"]


class Patch(Agent):
    grown_at: float = 0.0


class Animal(Agent):
    energy: float = 0.0


class Sheep(Animal):
    def breed(self, world: World) -> None:
        if world.random.random() < SHEEP_BREEDING:
            self.energy /= 2
            world.spawn(Sheep, at=self, energy=self.energy)


class Wolf(Animal):
    def breed(self, world: World) -> None:
        if world.random.random() < WOLF_BREEDING:
            self.energy /= 2
            world.spawn(Wolf, at=self, energy=self.energy)


def use_energy(animal: Sheep | Wolf, world: World) -> None:
    animal.energy -= 1
    if animal.energy < 0:
        world.remove(animal)
    else:
        animal.breed(world)


class Graze(Interaction):
    occupancy = PARALLEL
    duration = 1

    def effect(self, source: Sheep, target: Patch, world: World) -> None:
        world.move(source, target.x, target.y)
        if target.grown_at <= world.now:
            source.energy += SHEEP_GAIN
            target.grown_at = world.now + REGROWTH + 1  # In Mesa it grows after that step's turns.
        use_energy(source, world)


class MoveAndGraze(Graze):
    def trigger(self, source: Sheep, target: Patch, world: World) -> bool:
        return world.distance(source, target) > 0 and len(world.near(target, Wolf, HERE)) == 0


class Hunt(Interaction):
    occupancy = PARALLEL
    duration = 1

    def trigger(self, source: Wolf, target: Patch, world: World) -> bool:
        return world.distance(source, target) > 0

    def effect(self, source: Wolf, target: Patch, world: World) -> None:
        world.move(source, target.x, target.y)
        prey = world.near(source, Sheep, HERE)
        if len(prey) > 0:
            world.remove(world.random.choice(prey))
            source.energy += WOLF_GAIN
        use_energy(source, world)


def has_grass(sheep: Sheep, patch: Patch, world: World) -> int:
    return int(patch.grown_at <= world.now)


def has_sheep(wolf: Wolf, patch: Patch, world: World) -> int:
    return int(len(world.near(patch, Sheep, HERE)) > 0)


def model(side: int) -> Model:
    def setup(world: World) -> None:
        random, patches = world.random, world.tile(Patch)
        for patch in patches:
            if random.random() < 0.5:
                patch.grown_at = float(random.integers(0, REGROWTH))
        for _ in range(side * side // 4):
            world.spawn(Sheep, at=random.choice(patches), energy=random.uniform(0, 2 * SHEEP_GAIN))
        for _ in range(side * side // 8):
            world.spawn(Wolf, at=random.choice(patches), energy=random.uniform(0, 2 * WOLF_GAIN))

    def grass(world: World) -> int:
        """Mesa counts before the grass of that step grows."""
        return int((world.values(Patch, "grown_at") < max(world.now, 1)).sum())

    return Model(
        [
            Row(Sheep, MoveAndGraze(), Patch, 1, within=VonNeumann(1), choose=Best(has_grass)),
            Row(Sheep, Graze(), Patch, within=HERE),
            Row(Wolf, Hunt(), Patch, within=VonNeumann(1), choose=Best(has_sheep)),
        ],
        setup,
        Torus(side, side),
        measures={
            "Wolves": lambda world: world.count(Wolf),
            "Sheep": lambda world: world.count(Sheep),
            "Grass": grass,
        },
    )


def with_evsim(seed: int, steps: int, compiled: bool, side: int = SIDE) -> Job:
    simulation = Simulation(model(side), "naive", seed, schedule=(Sheep, Wolf), compiled=compiled)
    return lambda: means(simulation.run(steps).series, OUTPUTS)


def with_mesa(seed: int, steps: int, side: int = SIDE) -> Job:
    from mesa.examples import WolfSheep
    from mesa.experimental.devs import ABMSimulator

    simulator, cells = ABMSimulator(), side * side
    meadow = WolfSheep(side, side, cells // 4, cells // 8, seed=seed, simulator=simulator)

    def job() -> Answers:
        simulator.run_for(steps)
        return means(meadow.datacollector.model_vars, OUTPUTS)

    return job


WOLF_SHEEP = Benchmark("Wolf-Sheep", 20, with_evsim, {"Mesa": Peer("mesa", with_mesa)})
