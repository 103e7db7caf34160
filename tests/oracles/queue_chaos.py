"""Seeded random service systems that mix every feature of queues. Every time is on a grid."""

import random
from collections import defaultdict
from functools import partial

from evsim import (
    EXCLUSIVE,
    INTERRUPT,
    PARALLEL,
    QUEUE,
    RESTART,
    RESUME,
    SKIP,
    WAIT,
    Agent,
    AllBest,
    Best,
    Box,
    Filtered,
    Interaction,
    Model,
    Row,
)
from evsim.service import Arrivals, Breakdowns, Empirical, Roster

GRID = 0.5
QUIET = 10  # Nothing new is wanted from then on.
END = 300
calls = defaultdict(list)  # By method: what it was called for, in the run in hand.


class Thing(Agent):
    idle = None
    colour: int = 0
    errand: int = 0
    barred: tuple = ()  # The rows that it can no longer undergo.


class Client(Thing):
    pass


class Vip(Client):
    pass


class Part(Thing):
    pass


class Staff(Thing):
    pass


class Senior(Staff):
    pass


class Room(Thing):
    pass


class Van(Staff, Room):
    pass


GUESTS, SERVERS = (Client, Vip, Part), (Staff, Senior, Room, Van)
TUPLES = [(Staff, Room), (Room, Staff, Staff), (Staff, Senior), (Room, Part), (Room, Staff)]


class Act(Interaction):
    errands: tuple = ()
    lengths: tuple = ()
    leaves: float = 0.0
    unrest: float = 0.0

    def trigger(self, source, target, world):
        return source.errand in self.errands

    def duration(self, source, target, world):
        length = world.random.choice(self.lengths)
        calls["duration"].append((source.id, length))
        return length

    def begin(self, source, target, world):
        calls["begin"].append(world.current.id)
        self.stir(world, [source, *members(target)], 0.3)

    def effect(self, source, target, world):
        calls["effect"].append(world.current.id)
        self.move_on(source, world)
        if isinstance(source, Client) and world.random.random() < self.leaves:
            world.remove(source)
        self.stir(world, [source, *members(target)], 0.5)

    def abandon(self, source, target, world, progress):
        calls["abandon"].append(world.current.id)
        self.move_on(source, world)
        self.stir(world, [source, *members(target)], 1.5)

    def move_on(self, source, world):
        # Else a zero duration, or a row that its victim answers in kind, could stop the clock.
        again = world.now < QUIET and world.random.random() < 0.9
        source.errand = world.random.choice(range(3)) if again else -1

    def stir(self, world, near, scale):
        while world.now < QUIET and world.random.random() < self.unrest * scale:
            disturb(world, near)


class Choosy(Act):
    def prerequisite(self, source, target, world):
        return all(each.colour != source.colour for each in members(target))


def members(target):
    return () if target is None else target if isinstance(target, tuple) else (target,)


def drawn_urgency(name, source, target, world):
    urgency = world.random.choice([-1, 0, 0, 0.5, 1, 2])
    calls["urgency", source.id, name].append(urgency)
    return urgency


def skill(source, target, world):
    return target.id * 7 % 5


def colour(source, target, world):
    return target.colour


def need(source, target, world):
    return source.id % 3


def not_thirds(source, targets, world):
    return [each for each in targets if each.id % 3]


def commonest_colour(source, targets, world):
    colours = [each.colour for each in targets]
    return [each for each in targets if each.colour == max(range(3), key=colours.count)]


def newcomer(world):
    return {"colour": world.random.choice(range(3)), "errand": world.random.choice(range(3))}


def spawn(world, family):
    world.spawn(family, (world.random.choice(range(4)), 0), **newcomer(world))


def disturb(world, near=()):
    """Do one thing to one agent, and wake it wherever the rules ask for that."""
    draw, near = world.random, [each for each in near if each.alive]
    if not (agents := near if near and draw.random() < 0.5 else world.agents(Thing)):
        return
    agent, rows = draw.choice(agents), world.rows(Vip) + world.rows(Van)
    row = draw.choice(rows)
    match draw.choice(range(13)):
        case 0:
            world.remove(agent)
            spawn(world, type(agent))
        case 1:
            kin = GUESTS if isinstance(agent, GUESTS) else SERVERS
            family = draw.choice([each for each in kin if each is not type(agent)])
            kept = [r.interaction.name for r in rows if issubclass(family, r.families)]
            agent.barred = tuple(name for name in agent.barred if name in kept)
            world.become(agent, family)
        case 2 | 3:
            world.interrupt(agent)
        case 4 | 5:
            reason = draw.choice(["lunch", "meeting"])
            world.after(GRID * draw.choice(range(6)), come_back, agent, reason)
            world.off_duty(agent, reason, draw.random() < 0.5)
        case 6:
            agent.colour = draw.choice(range(3))
            world.wake(agent)
        case 7:
            world.move(agent, draw.choice(range(4)), 0)
            world.wake(agent)
        case 8:
            world.release(agent)
        case 9:
            world.after(0, change_source, row, agent)
        case 10:
            world.after(0, change_target, row, agent)
        case 11:
            spawn(world, draw.choice([Part, Part, Client, Staff]))
        case 12 if world.ledger.holder(agent) is None:
            agent.errand = draw.choice(range(3))
            world.wake(agent)


def change_source(world, row, agent):
    if agent.alive and isinstance(agent, row.source):
        (world.remove_row if row in world.rows(agent) else world.add_row)(row, agent)


def change_target(world, row, agent):
    if agent.alive and isinstance(agent, row.families):
        name, was_barred = row.interaction.name, row.interaction.name in agent.barred
        agent.barred = tuple(sorted({*agent.barred} ^ {name}))
        (world.add_row if was_barred else world.remove_row)(row, target=agent)


def come_back(world, agent, reason):
    world.on_duty(agent, reason)


def release_all(world):
    for agent in world.agents(Thing):
        world.release(agent)


class Setup:
    def __init__(self, families, disturbances, keeps):
        self.families, self.disturbances, self.keeps = families, disturbances, keeps

    def __call__(self, world):
        for family in self.families:
            spawn(world, family)
        for time in self.disturbances:
            world.at(time, disturb)
        for time in range(4, 2 * QUIET, 4) if self.keeps else ():
            world.at(time, release_all)


def random_row(draw, number, source, unrest, zeros, keeps, resumable):
    def chance(share):
        return draw.random() < share

    when_busy = draw.choice([QUEUE] * 7 + [WAIT, WAIT, SKIP, INTERRUPT]) if number else QUEUE
    options, target = {}, draw.choice([Staff, Staff, Staff, Room, Room, Senior, Part])
    if when_busy in (QUEUE, SKIP) and chance(0.3):
        target = draw.choice(TUPLES)
    elif chance(0.25):
        options["count"] = draw.choice([2, 2, (1, 3), (2, 3), (1, None)])
    several = isinstance(target, tuple) or "count" in options
    if when_busy in (QUEUE, WAIT):
        options["patience"] = draw.choice([None] * 5 + [0, 1, 3])
        options["triage"] = need if chance(0.15) and not several else None
    if when_busy is QUEUE:
        drawn = partial(drawn_urgency, f"Act{number}")
        options["urgency"] = draw.choice([0, 1, 2, -1, drawn, drawn, drawn])
        options["preempts"] = chance(0.5)
        options["reserve"] = not (several and chance(0.3))
        if options["reserve"] and isinstance(options.get("count"), tuple) and chance(0.6):
            options["linger"] = draw.choice([0, 1, 2.5])
    if chance(0.2):
        filters = Filtered(not_thirds), Filtered(commonest_colour)
        best = [Best(skill), AllBest(colour) if "count" in options else Best(skill)]
        options["choose"] = draw.choice([*best, *filters])
    exclusive, interruptible = chance(0.9), chance(0.7)
    resumes = when_busy is QUEUE and resumable
    interaction = (Choosy if chance(0.2) else Act)(
        name=f"Act{number}",
        occupancy=EXCLUSIVE if exclusive else PARALLEL,
        interruptible=interruptible,
        after_interrupt=draw.choice([None, RESUME, RESUME, RESTART]) if resumes else None,
        keeps=keeps and exclusive and chance(0.4),
        errands=tuple(draw.sample(range(3), draw.randint(1, 3))),
        lengths=(0,) * zeros + (0.5, 1, 2, 3, 4, 6),
        leaves=draw.choice([0.3, 0.8]),
        unrest=unrest,
    )
    within = 2 if chance(0.15) else None
    return Row(source, interaction, target, within=within, when_busy=when_busy, **options)


def random_model(seed, zeros=False):
    draw = random.Random(seed)
    unrest, keeps = draw.choice([0, 0.1, 0.3]), draw.random() < 0.2
    interrupting = draw.random() < 0.5
    sources = [Client, Client, Vip, *[Staff, Room] * (draw.random() < 0.4)]
    rows = []
    for number in range(draw.randint(2, 5)):
        source = draw.choice(sources) if number else Client
        # A process that interrupts refuses a row whose source would lose its work.
        resumable = issubclass(source, Client) or not interrupting
        rows.append(random_row(draw, number, source, unrest, zeros, keeps, resumable))

    def times(count):
        return sorted(GRID * draw.randrange(int(QUIET / GRID)) for _ in range(count))

    arriving = {Client: draw.randint(6, 16), Vip: draw.randint(2, 8), Part: draw.randint(0, 4)}
    processes = [Arrivals(f, times=times(n), fields=newcomer) for f, n in arriving.items()]
    if draw.random() < 0.4:
        shifts = [(time, draw.randint(0, 4)) for time in sorted({0, *times(4)})]
        processes.append(Roster(Staff, [*shifts, (QUIET, 4)], None, interrupting, fields=newcomer))
    if interrupting and draw.random() < 0.7:
        clock = draw.choice(["calendar", "busy"])
        processes.append(Breakdowns(Room, time_to_failure, Empirical([0, 0.5, 2]), clock))
    families = [Staff, Senior, Room, *draw.choices(SERVERS, k=draw.randint(0, 4))]
    setup = Setup(families, times(draw.choice([0, 6, 20])), keeps)
    return Model(rows, setup, Box(4, 1), processes=processes)


def time_to_failure(world):
    return world.random.choice([1, 2.5, 6]) if world.now < QUIET else 2 * END
