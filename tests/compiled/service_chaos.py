"""Seeded random service systems, as in `queue_chaos`, that all share one compilation.

Every model has the same interactions between the same families. Beside each row is a spare with
every function that the row might have, which setup removes.
"""

import random
from functools import partial

from evsim import (
    EXCLUSIVE,
    INTERRUPT,
    NEAREST,
    PARALLEL,
    QUEUE,
    RESTART,
    RESUME,
    SKIP,
    WAIT,
    Agent,
    Best,
    Box,
    Interaction,
    Model,
    Row,
    Weighted,
)
from evsim.service import (
    Arrivals,
    Breakdowns,
    Discrete,
    Do,
    Empirical,
    GoTo,
    If,
    Leave,
    OneOf,
    Pathway,
    Release,
    Roster,
    Step,
)

GRID = 0.5
QUIET = 12  # Nothing new is wanted from then on.


class Thing(Agent):
    idle = None
    colour: int = 0
    errand: int = 0
    notes: float = 0.0


class Client(Thing): ...


class Walker(Thing): ...


class Part(Thing): ...


class Staff(Thing): ...


class Room(Thing): ...


class Van(Staff, Room): ...


class Act(Interaction):
    errands: int = 0  # A bit for each.
    shortest: int = 1
    leaves: float = 0.0
    unrest: float = 0.0

    def trigger(self, source, target, world):
        return source.errand >= 0 and self.errands >> source.errand & 1 == 1

    def duration(self, source, target, world):
        return GRID * world.random.integers(self.shortest, 9)

    def begin(self, source, target, world):
        stir(world, source.id, 0.3 * self.unrest)

    def effect(self, source, target, world):
        move_on(source, world, self.leaves)
        stir(world, source.id, 0.5 * self.unrest)

    def abandon(self, source, target, world, progress):
        source.notes += progress
        move_on(source, world, 0.0)
        stir(world, source.id, 1.5 * self.unrest)


class Choosy(Act):
    def prerequisite(self, source, target, world):
        return target.colour != source.colour


class ChoosyOfSeveral(Act):
    def prerequisite(self, source, target, world):
        return target[0].colour != source.colour


def move_on(source, world, leaves):
    now = world.current
    source.notes += now.decided + now.duration + (now.start or 0.0) + (now.resumes or 0)
    world.observe("notes", source.notes)
    again = world.now < QUIET and world.random.random() < 0.9
    source.errand = world.random.integers(0, 3) if again else -1
    if isinstance(source, Client) and world.random.random() < leaves:
        world.remove(source)


def stir(world, near, chance):
    while world.now < QUIET and world.random.random() < chance:
        disturb(world, near)


def disturb(world, near):
    """Do one thing to one agent."""
    draw, agents = world.random, world.agents(Thing)
    agent, kind = draw.choice(agents), draw.integers(0, 11)
    if draw.random() < 0.3:
        for each in agents:
            if each.id == near:
                agent = each
    if kind == 0:
        world.remove(agent)
        world.spawn(type(agent), agent, colour=draw.integers(0, 3))
    elif kind <= 2:
        world.interrupt(agent)
    elif kind <= 4:
        reason = "lunch" if draw.random() < 0.5 else "meeting"
        world.after(GRID * draw.integers(0, 6), come_back, agent, reason)
        world.off_duty(agent, reason, draw.random() < 0.5)
    elif kind <= 6:
        agent.colour = draw.integers(0, 3)
        if kind == 5:
            world.wake(agent)
    elif kind == 7:
        world.move(agent, draw.integers(0, 4), 0)
        world.wake(agent)
    elif kind == 8:
        world.release(agent)
    elif kind == 9:
        world.spawn(Part if draw.random() < 0.6 else Staff)
    elif world.is_on_duty(agent):
        agent.errand = draw.integers(0, 3)
        world.wake(agent)


def come_back(world, agent, reason):
    agent.notes += world.random.random()
    world.on_duty(agent, reason)


def release_all(world):
    for agent in world.agents(Thing):
        if world.random.random() < 0.7:
            world.release(agent)


def urgency(source, target, world):
    return world.random.choice((-1.0, 0.0, 0.0, 0.5, 1.0, 2.0))


def skill(source, target, world):
    return target.id * 7 % 3


def need(source, target, world):
    return source.id % 3 + (world.random.random() < 0.3)


def is_red(agent, world):
    return 0.9 if agent.colour == 0 else 0.2


def repaint(agent, world):
    agent.colour = world.random.integers(0, 3)


# A source, a target, whether it has a count, whether it queues, and an interaction.
SLOTS = [
    (Client, Staff, False, True, Act),
    (Client, Staff, False, True, Choosy),
    (Client, (Staff, Room), False, True, Act),
    (Client, (Room, Staff, Staff), False, True, Act),
    (Client, Staff, True, True, Act),
    (Client, Staff, True, True, ChoosyOfSeveral),
    (Staff, Part, True, True, Act),
    (Staff, Staff, True, True, Act),
    (Client, Staff, False, False, Act),
    (Client, Staff, False, False, Choosy),
    (Client, Staff, True, False, Act),
    (Client, (Staff, Room), False, False, Act),
]


def random_options(draw, when_busy, target, counted):
    options = {"count": draw.choice([2, 2, (1, 3), (2, 3), (1, None)])} if counted else {}
    several = counted or isinstance(target, tuple)
    if when_busy in (QUEUE, WAIT):
        options["patience"] = draw.choice([None] * 4 + [0, 1, 3, Empirical([0.5, 2, 4])])
    if when_busy is QUEUE:
        options["urgency"] = draw.choice([0, 1, 2, -1, Discrete({0: 0.5, 1.5: 0.5})])
        options["preempts"] = draw.random() < 0.5
        options["reserve"] = not (several and draw.random() < 0.3)
        if options["reserve"] and isinstance(options.get("count"), tuple):
            options["linger"] = draw.choice([None, 0, 1, Empirical([0.5, 2.5])])
    return options | {"within": 2 if draw.random() < 0.15 else None}


def random_rows(draw, number, is_used, zeros, unrest, keeps, resumable):
    source, target, counted, queues, kind = SLOTS[number]
    is_tuple = isinstance(target, tuple)
    when_busy = (
        QUEUE if queues else SKIP if is_tuple else draw.choice([WAIT, WAIT, SKIP, INTERRUPT])
    )
    exclusive, resumes = draw.random() < 0.9, queues and (source is Client or resumable)
    interaction = kind(
        name=f"Act{number}",
        occupancy=EXCLUSIVE if exclusive else PARALLEL,
        interruptible=draw.random() < 0.7,
        after_interrupt=draw.choice([None, RESUME, RESUME, RESTART]) if resumes else None,
        keeps=keeps and exclusive and draw.random() < 0.4,
        errands=draw.randint(1, 7) * is_used,
        shortest=int(not zeros),
        leaves=draw.choice([0.3, 0.8]),
        unrest=unrest,
    )
    options = random_options(draw, when_busy, target, counted)
    spare = {"choose": Best(skill), "count": 2 if counted else 1}
    if draw.random() < 0.25:
        options["choose"] = draw.choice([Best(skill), Weighted(skill), NEAREST])
    if not (counted or is_tuple):
        spare["triage"] = need
        options["triage"] = need if when_busy in (QUEUE, WAIT) and draw.random() < 0.3 else None
    if queues:
        spare["urgency"] = urgency
        options["urgency"] = draw.choice([options["urgency"], urgency])
    row = partial(Row, source, interaction, target, when_busy=when_busy)
    return row(**spare), row(priority=int(draw.random() < 0.2), **options)


def random_pathway(draw):
    def step(name, target, counted=False, **more):
        options = random_options(draw, QUEUE, target, counted)
        if options["patience"] is None:
            del options["patience"]
        return Step(name, Empirical([0.5, 1, 2]), target, **options, **more)

    both = draw.random() < 0.5
    return Pathway(
        [
            step("Enter", (Staff, Room), keeps=both or Room),
            If(is_red, [Step("Linger", 0.5), Do(repaint)], Release(Room)),
            step("Fetch", Part, counted=True, releases=Room, if_interrupted=Leave()),
            OneOf([(0.3, [*[Release(Staff)] * both, GoTo("Enter")]), (0.7, [])]),
            If(0.5, Step("Rest", 1, interruptible=True)),
        ]
    )


def setup(spares, families, disturbances, keeps, world):
    for row in spares:
        world.remove_row(row)
    for family in families:
        place = world.random.integers(0, 4), 0
        world.spawn(family, place, colour=world.random.integers(0, 3))
    for time in disturbances:
        world.at(time, disturb, -1)
    if keeps:
        world.every(4, release_all)


def notes(world):
    return world.values(Thing, "notes").tolist()


def use(world):
    return world.ledger.utilisation(Staff), world.ledger.utilisation(Room)


def random_model(seed):
    draw = random.Random(seed)
    unrest, keeps, zeros = draw.choice([0, 0.1, 0.3]), draw.random() < 0.25, draw.random() < 0.3
    interrupting = draw.random() < 0.5
    used = draw.sample(range(len(SLOTS)), draw.randint(2, 6))
    pairs = [
        random_rows(draw, number, number in used, zeros, unrest, keeps, not interrupting)
        for number in range(len(SLOTS))
    ]
    spares, rows = zip(*pairs, strict=True)

    def times(count):
        return sorted(GRID * draw.randrange(int(QUIET / GRID)) for _ in range(count))

    thirds = Discrete({0: 0.25, 1: 0.25, 2: 0.5})
    fields = {"colour": thirds, "errand": thirds}
    arriving = {Client: draw.randint(8, 24), Part: draw.randint(0, 8), Walker: draw.choice([0, 6])}
    processes = [Arrivals(f, times=times(n), fields=fields) for f, n in arriving.items()]
    if draw.random() < 0.4:
        shifts = [(time, draw.randint(0, 4)) for time in sorted({0, *times(4)})]
        processes.append(Roster(Staff, [*shifts, (QUIET, 4)], None, interrupting, fields=fields))
    if interrupting and draw.random() < 0.7:
        family, clock = draw.choice([Room, Staff]), draw.choice(["calendar", "busy", "busy"])
        processes.append(Breakdowns(family, Empirical([1, 2.5, 6]), Empirical([0, 0.5, 2]), clock))
    families = [Staff, Staff, Room, *draw.choices([Staff, Room, Van], k=draw.randint(0, 4))]
    start = partial(setup, spares, families, times(draw.choice([0, 6, 20])), keeps)
    matrix = [*spares, *rows, *random_pathway(draw).rows(Walker)]
    return Model(matrix, start, Box(4, 1), {"notes": notes, "use": use}, processes=processes)
