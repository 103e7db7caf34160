"""Mesa's Virus on a Network example, with its default parameters on a larger random graph.

In its turn, an infected computer may infect each neighbour, and may then be checked and cleaned.
Both sides collect Mesa's four series at every step.
"""

import random
from math import inf

import networkx as nx

from benchmarks.peers import Answers, Benchmark, Job, Peer, means
from evsim import ALL, PARALLEL, Agent, Interaction, Links, Model, Row, Simulation, World

NODES, DEGREE, OUTBREAK = 1000, 3, 10
SPREAD, CHECK, RECOVERY, RESISTANCE = 0.4, 0.4, 0.3, 0.5
OUTPUTS = ["Infected", "Susceptible", "Resistant"]


class Computer(Agent): ...


class Susceptible(Computer): ...


class Infected(Computer): ...


class Resistant(Computer): ...


def check(computer: Infected, world: World) -> None:
    if world.random.random() < CHECK and world.random.random() < RECOVERY:
        if world.random.random() < RESISTANCE:
            world.become(computer, Resistant)
        else:
            world.become(computer, Susceptible)


class Spread(Interaction):
    occupancy = PARALLEL
    duration = 1

    def effect(self, source: Infected, target: tuple[Susceptible, ...], world: World) -> None:
        for neighbour in target:
            if world.random.random() < SPREAD:
                world.become(neighbour, Infected)
        check(source, world)


class Check(Interaction):
    duration = 1

    def effect(self, source: Infected, target: None, world: World) -> None:
        check(source, world)


class Rest(Interaction):
    """Uses up a turn. As in Mesa, a computer that is infected after its turn waits for the next."""

    duration = 1


def model(graph: nx.Graph) -> Model:
    def setup(world: World) -> None:
        for node in graph:
            world.spawn(Infected if node < OUTBREAK else Susceptible)

    def ratio(world: World) -> float:
        susceptible = world.count(Susceptible)
        return world.count(Resistant) / susceptible if susceptible else inf

    return Model(
        [
            Row(Infected, Spread(), Susceptible, priority=1, within=Links(graph), count=ALL),
            Row(Infected, Check()),
            Row(Susceptible, Rest()),
        ],
        setup,
        measures={
            "Infected": lambda world: world.count(Infected),
            "Susceptible": lambda world: world.count(Susceptible),
            "Resistant": lambda world: world.count(Resistant),
            "R over S": ratio,
        },
    )


def with_evsim(seed: int, steps: int, compiled: bool, nodes: int = NODES) -> Job:
    graph = nx.fast_gnp_random_graph(nodes, DEGREE / nodes, seed=seed)
    simulation = Simulation(model(graph), "naive", seed=seed, compiled=compiled)
    return lambda: means(simulation.run(steps).series, OUTPUTS)


def with_mesa(seed: int, steps: int, nodes: int = NODES) -> Job:
    from mesa.examples import VirusOnNetwork

    random.seed(f"graph {seed}")  # The example draws its graph from the global generator.
    network = VirusOnNetwork(nodes, DEGREE, OUTBREAK, seed=seed)

    def job() -> Answers:
        for _ in range(steps):
            network.step()
        return means(network.datacollector.model_vars, OUTPUTS)

    return job


VIRUS = Benchmark("Virus on a Network", 40, with_evsim, {"Mesa": Peer("mesa", with_mesa)})
