"""A run's statistics by brute force from its trace, and random models to try that on."""

import random
from collections import defaultdict
from itertools import pairwise

import numpy as np

from evsim import EXCLUSIVE, PARALLEL, QUEUE, RESTART, RESUME, WAIT, Agent, Interaction, Model, Row
from evsim.engine.time.ticks import to_time

NEVER = float("inf")


class Customer(Agent):
    pass


class Urgent(Customer):
    pass


class Regular(Agent):
    pass


class Clerk(Agent):
    pass


class Senior(Clerk):
    pass


class Desk(Agent):
    pass


CUSTOMERS = (Customer, Urgent, Regular)


def span(world, grain, mean):
    return grain * world.random.integers(0, 4 * mean) if grain else world.random.exponential(mean)


class Visit(Interaction):
    grain: float = 0.0

    def duration(self, source, target, world):
        return span(world, self.grain, 2)

    def effect(self, source, target, world):
        if world.random.random() < 0.7:
            world.remove(source)
        elif source.alive:
            world.become(source, world.random.choice(CUSTOMERS))


def arrive(world, grain):
    world.spawn(world.random.choice(CUSTOMERS))
    world.after(span(world, grain, 1) + 0.25, arrive, grain)


def meddle(world, grain):
    agent, deed = world.random.choice(world.agents(Agent)), world.random.integers(0, 8)
    if deed < 3:
        reason = world.random.choice(["off", "Serve"])  # One has the name of an interaction.
        world.off_duty(agent, reason, interrupt=deed == 0)
        world.after(span(world, grain, 3), lambda w: w.on_duty(agent, reason))
    elif deed == 3:
        world.interrupt(agent)
    elif deed == 4 and isinstance(agent, Clerk):
        world.become(agent, Clerk if isinstance(agent, Senior) else Senior)
    elif deed == 5:
        world.remove(agent)
        world.spawn(type(agent))
    for desk in world.agents(Desk):
        world.release(desk)
    world.after(span(world, grain, 1) + 0.25, meddle, grain)


def office(seed):
    """Queues of every kind, two of them under one name, with duty and changes of family."""
    rng = random.Random(seed)
    grain = rng.choice([0.0, 0.5])

    def row(name, source):
        when_busy, occupancy = (
            rng.choice([QUEUE, QUEUE, WAIT]),
            rng.choice([EXCLUSIVE] * 2 + [PARALLEL]),
        )
        target = rng.choice([Clerk, Clerk, Desk, *[(Clerk, Desk)] * (when_busy is QUEUE)])
        own, options = {}, {"patience": rng.choice([None, None, 0, 2.5])}
        if when_busy is QUEUE and occupancy is EXCLUSIVE:
            own = {"after_interrupt": rng.choice([None, RESUME, RESUME, RESTART])}
            options |= {"urgency": rng.randint(0, 2), "preempts": True}
        keeps = target is Desk and occupancy is EXCLUSIVE
        visit = Visit(
            name=name, grain=grain, occupancy=occupancy, interruptible=True, keeps=keeps, **own
        )
        return Row(source, visit, target, when_busy=when_busy, **options)

    def setup(world):
        for family in (Clerk, Senior, Desk):
            world.spawn(family)
        world.at(0, arrive, grain)
        world.at(1, meddle, grain)

    rows = [row("Serve", Customer), row("Serve", Regular), row("Rescue", Urgent)]
    return Model(rows, setup)


def from_trace(simulation, warmup):
    """Every statistic but those observed, for each family that has had a member."""
    result, history = simulation.result(), simulation._evsim.kernel.ledger.history
    trace, until = result.trace[:], result.until
    lives = [_life(history, id) for id in range(len(history.lives))]
    times = {t for r in trace for t in (r.decided, r.start, r.end) if t is not None}
    times |= {t for life in lives for _, *both in life for t in both}
    cuts = np.array(sorted({warmup, until, *(t for t in times if warmup < t < until)}))
    lengths, found = np.diff(cuts), {}

    def during(start, end):
        return (start <= cuts[:-1]) & (cuts[:-1] < (NEVER if end is None else end))

    for name in result.outcomes:
        own = [
            r for r in trace if r.interaction == name and r.occupancy not in ("kept", "off duty")
        ]
        started = [r for r in own if r.start is not None and r.resumes is None]
        ended = [r for r in own if r.end is not None and r.end >= warmup]
        done = [r for r in ended if r.outcome == "done"]
        queue = sum(
            (during(r.decided, r.end if r.start is None else r.start) for r in own), 0 * lengths
        )
        found |= figures(
            f"{name}.wait", [r.start - r.decided for r in started if r.start >= warmup]
        )
        found |= figures(f"{name}.stay", [r.end - _first(trace, r).decided for r in done])
        found[f"{name}.queue.mean"] = queue @ lengths / (until - warmup)
        found[f"{name}.queue.max"] = queue.max()
        found[f"{name}.done"] = len(done)
        found[f"{name}.expired"] = sum(r.outcome == "expired" for r in ended)
        found[f"{name}.waiting"] = sum(r.start is None and r.end is None for r in own)

    used, off = (np.zeros((len(lives), len(lengths)), bool) for _ in range(2))
    for r in (r for r in trace if r.start is not None):
        for id in r.targets if r.occupancy == "kept" else (r.source, *r.targets):
            (off if r.occupancy == "off duty" else used)[id] |= during(r.start, r.end)
    members, lifetimes = defaultdict(lambda: np.zeros(used.shape, bool)), defaultdict(dict)
    for id, life in enumerate(lives):
        born, died = life[0][1], life[-1][2]
        if (parent := history.lives[id].parent) is not None:
            used[id] |= during(born, trace[parent].end)
        for family, joined, left in life:
            for base in family.__mro__[: family.__mro__.index(Agent)]:
                members[base.__name__][id] |= during(joined, left)
                if warmup <= died < NEVER:
                    lifetimes[base.__name__][id] = died - born
    for name, present in members.items():
        in_use, on_duty = ((present & each).sum(0) @ lengths for each in (used, used | ~off))
        found |= figures(f"{name}.lifetime", [*lifetimes[name].values()])
        found[f"{name}.count.mean"] = present.sum(0) @ lengths / (until - warmup)
        found[f"{name}.utilisation"] = in_use / on_duty if on_duty else None
    return found


def figures(name, values):
    found = {"count": len(values), "sd": np.std(values, ddof=1) if values[1:] else None}
    found["mean"], found["max"] = (np.mean(values), max(values)) if values else (None, None)
    found |= {f"p{p}": np.percentile(values, p) if values else None for p in (50, 90, 95, 99)}
    return {f"{name}.{figure}": value for figure, value in found.items()}


def _first(trace, record):
    return record if record.resumes is None else _first(trace, trace[record.resumes])


def _life(history, id):
    """Each family that the agent has had, with when it joined and left."""
    life = history.lives[id]
    changes = [(life.born, life.family), *history.roles.get(id, ()), (life.died, None)]
    return [
        (family, to_time(joined), NEVER if left is None else to_time(left))
        for (joined, family), (left, _) in pairwise(changes)
    ]
