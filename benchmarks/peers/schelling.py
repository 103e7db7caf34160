"""Mesa's Schelling example, with its default parameters on a larger grid.

In a step, each unhappy resident moves to a random empty cell, and then all look at their
neighbours. Both sides collect Mesa's four series, and each resident's type, at every step.
"""

from typing import Any

from benchmarks.peers import Answers, Benchmark, Job, Peer, means
from evsim import HERE, Agent, Box, Interaction, Model, Moore, Row, Simulation, Update, World

SIDE, DENSITY, MINORITY, HOMOPHILY = 40, 0.8, 0.5, 0.4
NEIGHBOURS = Moore(1)


class Resident(Agent):
    idle = None
    type: int = 0
    happy: bool = False


def look_round(resident: Resident, world: World) -> None:
    neighbours = world.near(resident, Resident, NEIGHBOURS)
    kind, alike = resident.type, 0
    for other in neighbours:
        if other.type == kind:
            alike += 1
    resident.happy = alike > 0 and alike / len(neighbours) >= HOMOPHILY
    if not resident.happy:
        world.wake(resident)


class Move(Interaction):
    duration = 1
    side: int = SIDE

    def trigger(self, source: Resident, target: None, world: World) -> bool:
        return not source.happy

    def effect(self, source: Resident, target: None, world: World) -> None:
        x, y, random = source.x, source.y, world.random
        while (source.x == x and source.y == y) or len(world.near(source, Resident, HERE)) > 0:
            column, row = random.integers(0, self.side), random.integers(0, self.side)
            world.move(source, column + 0.5, row + 0.5)


def model(side: int) -> Model:
    def setup(world: World) -> None:
        for x in range(side):
            for y in range(side):
                if world.random.random() < DENSITY:
                    kind = int(world.random.random() < MINORITY)
                    world.spawn(Resident, at=(x + 0.5, y + 0.5), type=kind)

    return Model(
        [Row(Resident, Move(side=side))],
        setup,
        Box(side, side),
        measures={
            "happy": lambda world: int(world.values(Resident, "happy").sum()),
            "pct_happy": lambda world: 100 * world.values(Resident, "happy").mean(),
            "population": lambda world: world.count(Resident),
            "minority_pct": lambda world: 100 * world.values(Resident, "type").mean(),
        },
        updates=[Update(Resident, look_round)],
        record={Resident: ["type"]},
    )


def answers(series: Any) -> Answers:
    shares = series["pct_happy"]
    return {"pct_happy after a step": [shares[1]], **means(series, ["pct_happy"])}


def with_evsim(seed: int, steps: int, compiled: bool, side: int = SIDE) -> Job:
    simulation = Simulation(model(side), "naive", seed=seed, compiled=compiled)
    # An update comes after the sample, so each of Mesa's samples is one step later here.
    return lambda: answers({k: v[1:] for k, v in simulation.run(steps + 1).series.items()})


def with_mesa(seed: int, steps: int, side: int = SIDE) -> Job:
    from mesa.examples import Schelling

    town = Schelling(side, side, seed=seed)

    def job() -> Answers:
        for _ in range(steps):
            town.step()
        return answers(town.datacollector.model_vars)

    return job


SCHELLING = Benchmark("Schelling", 20, with_evsim, {"Mesa": Peer("mesa", with_mesa)})
