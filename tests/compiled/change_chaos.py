"""Seeded random models whose agents change their family. Each of the two kinds compiles once.

A garden has rates, shapes, links, updates and keys that are tuples. A service is one of
`service_chaos`, with changes of family at every turn.
"""

import random
from dataclasses import replace
from functools import partial

import networkx as nx

from evsim import (
    EXCLUSIVE,
    HERE,
    INTERRUPT,
    PARALLEL,
    QUEUE,
    SKIP,
    WAIT,
    Agent,
    Best,
    Box,
    Cone,
    Interaction,
    Links,
    Model,
    Moore,
    Row,
    Torus,
    Update,
    VonNeumann,
)
from evsim.service import Empirical, Leave, Pathway, Step
from tests.compiled import service_chaos
from tests.compiled.service_chaos import QUIET, Act, Client, Part, Room, Staff, Thing, Van, Walker

AHEAD = Cone(2, 2.5)
RING = Links(nx.circulant_graph(30, [1, 4]))


class Plant(Agent):
    size: float = 1.0
    pace = 1

    def worth(self):
        return self.size * self.pace


class Seed(Plant):
    idle = 2.0
    depth: int = 3


class Weed(Plant):
    pace = 2
    rival: Plant | None = None

    def worth(self):
        return -self.size


class Tree(Weed):
    rings: list = [0]


class Stone(Agent):
    """It has no rows."""

    idle = None
    size: float = 9.0
    pace = 0

    def worth(self):
        return 0.5


def transform(agent, other, world):
    draw = world.random
    kind = draw.integers(0, 12)
    if kind < 2:
        world.become(agent, Seed, depth=draw.integers(0, 9))
    elif kind < 4:
        world.become(agent, Weed, rival=other)
    elif kind == 4:
        world.become(agent, Tree if draw.random() < 0.5 else Stone)
    elif kind == 5:
        agent.pace = draw.integers(0, 3)
    elif kind == 6:
        world.remove(agent)
    elif kind == 7 and world.count(Plant) < 25:
        world.spawn(Seed, agent)
    else:
        agent.heading = draw.uniform(-7, 7)
        world.move(agent, draw.integers(0, 10) / 2, draw.integers(0, 8) / 2)
    agent.size = (agent.size + agent.worth() + other.pace) % 7


class Touch(Interaction):
    eager: float = 0.7
    unrest: float = 0.2

    def trigger(self, source, target, world):
        return world.random.random() < self.eager

    def prerequisite(self, source, target, world):
        return source.size < 6.5

    def effect(self, source, target, world):
        if target is not None:
            transform(target, source, world)
        if world.random.random() < 0.3:
            transform(source, source, world)

    def abandon(self, source, target, world, progress):
        if world.random.random() < self.unrest:
            transform(source, source, world)


class Seize(Touch):
    def begin(self, source, target, world):
        if world.random.random() < self.unrest:
            transform(source if world.random.random() < 0.5 else target, source, world)


class Surround(Interaction):
    def effect(self, source, target, world):
        for each in target:
            transform(each, source, world)


def liking(source, target, world):
    return target.pace, target.size > 2, world.random.integers(0, 2)


def vigour(source, target, world):
    return 0.2 * world.random.random() * (source.size > 1)


def look_round(plant, world):
    near = world.near(plant, Plant, Moore(1)) + world.near(plant, Weed, AHEAD)
    near += world.near(plant, Plant, RING)
    plant.size = (plant.size + sum(each.id for each in near)) % 5
    if world.random.random() < 0.3:
        transform(plant, plant, world)


class Sprout(Interaction):
    occupancy = EXCLUSIVE
    chance: float = 0.3

    def trigger(self, source, target, world):
        return world.random.random() < self.chance

    def effect(self, source, target, world):
        world.become(source, Weed)
        source.size += source.depth  # It keeps the fields of a seed.


def weather(agent, world):
    """It stays in Python."""
    if isinstance(agent, Tree):
        agent.rings.append(len(world.near(agent, Plant, VonNeumann(2))))
    if world.random.random() < 0.4:
        world.become(agent, Seed if isinstance(agent, Stone) else Tree, size=world.width)


def plant(spares, count, world):
    for row in spares:
        world.remove_row(row)
    draw = world.random
    for _ in range(count):
        place = draw.integers(0, 10) / 2, draw.integers(0, 8) / 2
        world.spawn(draw.choice([Seed, Seed, Weed, Tree, Stone]), place)
    for family in (Stone, Tree, Weed, Seed):
        world.spawn(family)


def census(world):
    fields = [(a.id, type(a).__name__, {**vars(a), "_evsim": 0}) for a in world.agents(Agent)]
    for _, _, own in fields:
        own["rival"] = own.get("rival") and own["rival"].id
    return fields, world.values(Plant, "pace").tolist()


def garden(seed):
    draw = random.Random(seed)
    graph = nx.gnp_random_graph(30, 0.1, seed, directed=draw.random() < 0.3)
    graph.add_edges_from([(0, 0), (1, draw.choice([2, "pond"]))])
    reaches = [None, HERE, 1.5, Moore(1), VonNeumann(1.5), AHEAD, Links(graph), Links(graph, 2)]

    def make(kind, name, durations=(0.5, 1, 2)):
        return kind(
            name=name,
            duration=draw.choice(durations),
            occupancy=draw.choice([EXCLUSIVE, EXCLUSIVE, PARALLEL]),
            interruptible=draw.random() < 0.7,
        )

    def rated(source, kind, target):
        interaction = make(kind, f"{kind.__name__}{source.__name__}", (None, None, 1, 0.5))
        rate = draw.choice([{"rate": 0.15}, {"rate": vigour, "max_rate": 0.25}])
        if target is None:
            return Row(source, interaction, **rate)
        options = {"within": draw.choice(reaches), "when_busy": draw.choice([SKIP, INTERRUPT])}
        return Row(source, interaction, target, **options, **rate)

    def decided(source, kind, target, **options):
        when_busy = draw.choice([SKIP, INTERRUPT, WAIT, QUEUE])
        if when_busy in (WAIT, QUEUE):
            options["patience"] = draw.choice([None, 2])
            options["triage"] = None if "count" in options else draw.choice([None, liking])
        options |= {"within": draw.choice(reaches), "choose": draw.choice([None, Best(liking)])}
        return Row(source, make(kind, kind.__name__), target, when_busy=when_busy, **options)

    pairs = [(Seed, Touch, None), (Weed, Touch, Seed), (Plant, Seize, Plant)]
    spares = [Row(Seed, Touch(), rate=vigour, max_rate=1)]
    for source, kind, target in pairs[1:]:
        spare = partial(Row, source, kind(duration=1, occupancy=EXCLUSIVE), target)
        spares.append(spare(when_busy=SKIP, rate=vigour, max_rate=1))
        spares.append(spare(when_busy=QUEUE, choose=Best(liking), triage=liking))
    surround = Surround(duration=1, occupancy=EXCLUSIVE)
    spares.append(Row(Weed, surround, Plant, when_busy=SKIP, count=2, choose=Best(liking)))
    rows = [rated(*each) for each in pairs] + [decided(*each) for each in pairs[1:]]
    rows.append(decided(Weed, Surround, Plant, count=draw.choice([2, (1, 3)])))
    updates = [Update(Plant, look_round, 1.5), Update(Seed, Sprout(), 1.5, priority=1)]
    updates += [Update(Stone, weather, 2), Update(Weed, weather, draw.choice([2, 4.5]))]
    return Model(
        [*spares, *rows],
        partial(plant, spares + draw.sample(rows, draw.randint(0, 4)), draw.randint(4, 20)),
        draw.choice([Box, Torus])(5, 4),
        {"census": census},
        updates=draw.sample(updates, draw.randint(0, 4)),
        record={Plant: ["size"]},
    )


def reassign(world, near, chance):
    while world.now < QUIET and world.random.random() < chance:
        agents = world.agents(Thing)
        agent = world.random.choice(agents)
        for each in agents:
            if each.id == near and world.random.random() < 0.4:
                agent = each
        world.become(agent, world.random.choice((Client, Walker, Part, Staff, Room, Van)))


class Shift(Act):
    def begin(self, source, target, world):
        Act.begin(self, source, target, world)
        reassign(world, source.id, 0.5 * self.unrest)

    def abandon(self, source, target, world, progress):
        Act.abandon(self, source, target, world, progress)
        reassign(world, source.id, 1.5 * self.unrest)


def start_service(spares, setup, times, world):
    for row in spares:
        world.remove_row(row)
    setup(world)
    for time in times:
        world.at(time, reassign, -1, 0.7)


def service(seed):
    draw, model = random.Random(seed), service_chaos.random_model(seed)
    count = len(service_chaos.SLOTS)

    def shifting(row):
        is_plain = type(row.interaction) is Act
        return replace(row, interaction=Shift(**vars(row.interaction))) if is_plain else row

    rows = [*map(shifting, model.matrix[: 2 * count]), *model.matrix[2 * count :]]
    leave = Leave(become=draw.choice([Van, Part, Walker, Client]))
    load = Step("Load", Empirical([1, 3]), Room, keeps=True, after_interrupt=None)
    rows += Pathway([load, leave]).rows(Van)
    times = [0.5 * draw.randrange(2 * QUIET) for _ in range(draw.choice([4, 15]))]
    setup = partial(service_chaos.setup, (), *model.setup.args[1:])
    start = partial(start_service, rows[:count], setup, times)
    return Model(rows, start, model.space, model.measures, processes=model.processes)
