"""Random models that mix every feature. They share their classes; only the data differs."""

import random
from dataclasses import replace
from enum import Enum
from functools import cache

from evsim import (
    EXCLUSIVE,
    HERE,
    INTERRUPT,
    PARALLEL,
    SKIP,
    WAIT,
    Agent,
    Box,
    Interaction,
    Model,
    Row,
    Torus,
)

QUIET = 25  # No interaction is wanted from this time on, so every queue should drain.
CROWD = 24


class Mood(Enum):
    CALM = 0
    CROSS = 1


class Thing(Agent):
    level: int = 0
    wear: float = 0.0


class Actor(Thing):
    mood: Mood = Mood.CALM
    friend: Thing | None = None


class Elder(Actor):
    years: int = 60


class Tool(Thing):
    pass


def close_down(world, reopening):
    """For a while there is no tool to wait for."""
    for tool in world.agents(Tool):
        world.remove(tool)
    world.after(reopening, lambda world: [world.spawn(Tool) for _ in range(2)])


def waiting_for_tools(row):
    row.interaction.eager = 0.9 if row.target is Tool else row.interaction.eager / 8
    return replace(row, within=None, when_busy=WAIT) if row.target else row


def nudge(world, thing):
    thing.level += 1
    world.release(thing)
    world.wake(thing)


class Act(Interaction):
    length: float = 1.0
    grain: float = 0.0  # Durations are whole multiples of this, if it is above zero.
    eager: float = 1.0
    picky: bool = False
    nosy: bool = False  # Its trigger reads the target, and so cannot be asked without one.
    roams: bool = True
    unruly: float = 0.0  # The chance that a method meddles with the world.

    def duration(self, source, target, world):
        if self.grain:
            return self.grain * world.random.integers(1, 4)
        return world.random.uniform(0, 2 * self.length) if world.random.random() < 0.9 else 0.0

    def trigger(self, source, target, world):
        return self.is_eager(world) and (target if self.nosy else source).level >= 0

    def is_eager(self, world):
        return world.now < QUIET and world.random.random() < self.eager

    def prerequisite(self, source, target, world):
        return not self.picky or (source if target is None else target).level % 3 != 2

    def begin(self, source, target, world):
        source.wear += world.current.duration
        self.meddle(source, target, world, self.unruly / 3)

    def effect(self, source, target, world):
        source.level += 1
        if target is not None:
            target.level += 1
            source.friend = target
        self.meddle(source, target, world, self.unruly)

    def abandon(self, source, target, world, progress):
        source.wear += progress
        source.mood = Mood.CROSS if world.current.outcome == "expired" else Mood.CALM
        self.meddle(source, target, world, self.unruly / 2)

    def meddle(self, source, target, world, chance):
        things = world.agents(Thing)
        if world.random.random() >= chance or len(things) == 0 or world.now >= QUIET:
            return
        victim = world.random.choice(things)
        pick = world.random.integers(0, 4)
        if pick == 0:
            victim = source
        elif pick == 1 and target is not None:
            victim = target
        elif pick == 2 and source.friend is not None:
            victim = source.friend  # Perhaps removed long ago.
        deed = world.random.integers(0, 10)
        if deed == 0:
            world.remove(victim)
        elif deed == 1:
            world.interrupt(victim)
        elif deed == 2:
            world.release(victim)
        elif deed == 3:
            world.wake(victim)
        elif deed == 4:
            world.after(world.random.integers(0, 3) * (self.grain or 0.7), nudge, victim)
        elif deed == 5 and len(things) < CROWD:
            world.spawn(Actor, at=victim, level=victim.level, idle=source.idle)
        elif deed == 6 and len(things) < CROWD:
            world.spawn(Tool, at=source)
        elif self.roams:
            victim.heading += world.random.normal(0, 2)
            world.forward(victim, world.random.exponential(1.5))
            victim.wear += world.distance(victim, source) + len(world.near(victim, Tool, 2.0))


# Which families a row joins is fixed; a row that is not wanted has a trigger that never holds.
PAIRS = [(Actor, None), (Actor, Tool), (Actor, Actor), (Elder, Thing), (Actor, Tool), (Elder, None)]


@cache  # Speed: many tests run one model on several engines.
def random_model(seed, grain=0.0, keeps=True, act=Act, process=True, scarce=False):
    """With a `grain`, every time in the model is a multiple of it, and no duration is zero.

    Without `process` it has no generator, so it can be saved. With `scarce`, agents have little to
    do but wait for tools, and there are often none.
    """
    rng = random.Random(seed)
    space = rng.choice([Torus(5, 4), Box(4.5, 3), Torus(2, 7), None])

    def time(low=0):
        return grain * rng.randint(low, 3) if grain else rng.choice([1, 0.5, rng.uniform(0.1, 3)])

    def row(number, source, target):
        occupancy = rng.choice([EXCLUSIVE, EXCLUSIVE, PARALLEL])
        params = {"duration": time(1)} if rng.random() < 0.4 else {}
        interaction = act(
            name=f"Act{number}",
            occupancy=occupancy,
            interruptible=rng.random() < 0.6,
            keeps=keeps and bool(target) and occupancy == EXCLUSIVE and rng.random() < 0.25,
            length=rng.uniform(0.3, 2),
            grain=float(grain),
            eager=rng.choice([0.0, 0.2, 0.5, 0.9, 0.9]),
            picky=rng.random() < 0.5,
            nosy=bool(target) and (seed + number) % 4 == 0,
            unruly=rng.choice([0.0, 0.3, 0.9]),
            roams=space is not None,
            **params,
        )
        return Row(
            source,
            interaction,
            target,
            priority=rng.randint(0, 1) + bool(target),
            within=rng.choice([None, HERE, 1.0, 2.5]) if space and target else None,
            when_busy=rng.choice([SKIP, WAIT, WAIT, INTERRUPT]),
            patience=rng.choice([None, None, 0, time(), interaction.duration]),
        )

    # Two rows that never fire give every model the same set of methods, so they compile once.
    idle = act(name="Never", occupancy=EXCLUSIVE, eager=0.0)
    matrix = [
        Row(source, idle, Tool, -1, patience=idle.duration, when_busy=SKIP)
        for source in (Actor, Elder)
    ]
    matrix += [row(number, *pair) for number, pair in enumerate(PAIRS)]
    matrix[2:] = map(waiting_for_tools, matrix[2:]) if scarce else matrix[2:]
    families = (
        [Actor] * rng.randint(2, 7) + [Elder] * rng.randint(1, 3) + [Tool] * rng.randint(1, 3)
    )
    rng.shuffle(families)
    idles = [rng.choice([time(1), time(1), time(1), None]) for _ in families]
    period = time(1)

    def stir(world):
        things = world.agents(Thing)
        if things and world.now < QUIET:
            deeds = [world.wake, world.wake, world.interrupt, world.release, world.release]
            world.random.choice(deeds)(world.random.choice(things))

    def immigrate(world):
        world.spawn(world.random.choice([Actor, Elder, Tool]), idle=period)
        if world.random.random() < 0.5:
            world.remove(world.random.choice(world.agents(Thing)))

    def immigration(world):
        while world.now < QUIET:
            yield world.env.timeout(3 * period)
            immigrate(world)

    def setup(world):
        for family, idle in zip(families, idles, strict=True):
            at = (world.random.uniform(0, 5), world.random.uniform(0, 4))
            world.spawn(family, at=at, idle=idle)
        world.every(period, stir)
        for closing in (1, 6, 11, 16) if scarce else ():
            world.at(closing, close_down, period)
        if process:
            world.env.process(immigration(world))
        else:
            world.after(QUIET, lambda w, timer: timer.cancel(), world.every(3 * period, immigrate))
            world.env.timeout(7 * period).callbacks.append(lambda event: immigrate(world))

    measures = {
        "things": lambda world: world.count(Thing),
        "state": lambda world: [
            (t.id, t.level, t.wear, t.x, t.y, t.heading) for t in world.agents(Thing)
        ],
        "actors": lambda world: [
            (a.mood, a.friend and (a.friend.id, a.friend.alive)) for a in world.agents(Actor)
        ],
        "use": lambda world: world.ledger.utilisation(Thing),
        "waits": lambda world: [world.ledger.waits(row) for row in matrix],
        "queue": lambda world: [world.ledger.mean_waiting(row) for row in matrix],
        "running": lambda world: [world.ledger.mean_running(row) for row in matrix],
        "blocked": lambda world: [world.ledger.blocked(row) for row in matrix],
        "crowd": lambda world: world.ledger.mean_count(Actor),
    }
    return Model(matrix, setup, space, measures)
