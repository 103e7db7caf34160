"""Random models with counts, policies and changing matrices, on top of those of `chaos`."""

import random
from dataclasses import replace
from functools import cache

from evsim import (
    ALL,
    BY_INTERACTION,
    EXCLUSIVE,
    INTERRUPT,
    NEAREST,
    PARALLEL,
    SKIP,
    WAIT,
    AllBest,
    Best,
    Cone,
    Filtered,
    Interaction,
    Linear,
    Model,
    Moore,
    Row,
    Update,
    VonNeumann,
    Weighted,
)
from tests.oracles import chaos
from tests.oracles.chaos import QUIET, Act, Actor, Elder, Thing, Tool

# "many": counts, NEAREST and BY_INTERACTION. "changes": rows and updates that timers add and
# remove for a family. "keys": policies with functions, triage and other reaches. "roles": rows
# for one agent, changes of family and Linear fields. "ranks" is the part of "keys" that
# compiles: Best and Weighted.
FEATURES = ("many", "changes", "keys", "roles")


class Team(Act):
    """Its targets come as a tuple."""

    def trigger(self, source, target, world):
        return self.is_eager(world) and not (self.nosy and target[0].level < 0)

    def prerequisite(self, source, target, world):
        return not self.picky or target[0].level % 4 != 3

    def begin(self, source, target, world):
        source.wear += world.current.duration * len(target)
        self.meddle(source, target[-1], world, self.unruly / 3)

    def effect(self, source, target, world):
        for each in target:
            each.level += 1
            each.wear += source.level
        source.friend = target[0]
        self.meddle(source, target[-1], world, self.unruly)

    def abandon(self, source, target, world, progress):
        source.wear += progress + (0 if target is None else len(target))
        self.meddle(source, None if target is None else target[0], world, self.unruly / 2)


class Age(Interaction):
    def trigger(self, source, target, world):
        return world.now < QUIET and world.random.random() < 0.5

    def effect(self, source, target, world):
        source.level += 1


def tire(world, runner):
    if world.now < QUIET:
        runner.breath = 2.0
        world.interrupt(runner)


def level(source, target, world):
    return (source.level + target.level) % 3


def even(source, targets, world):
    return [target for target in targets if (target.id + len(targets)) % 3]


def friends(source, world):
    return [t for t in world.agents(Thing) if (t.id + source.id + t.level) % 3]


class Runner(Actor):
    breath = Linear(1.0, -1.0, falls_to={0: tire})


@cache
def random_model(seed, grain=0.0, features=FEATURES, act=Act, team=Team, **options):
    base, rng = chaos.random_model(seed, grain, act=act, **options), random.Random(-seed)
    keeps, space = options.get("keeps", True), base.space

    def time():
        return grain * rng.randint(1, 3) if grain else rng.uniform(0.3, 3)

    def policy(many):
        policies = [None, None, BY_INTERACTION, *[NEAREST] * bool(space)]
        if "keys" in features:
            policies += [Best(level), Weighted(level), Filtered(even), *[AllBest(level)] * many]
        elif "ranks" in features:
            policies += [Best(level), Weighted(level)] * 2
        return rng.choice(policies)

    def reach(usual):
        others = [friends, *([Cone(3, 4), Moore(1.5), VonNeumann(2)] if space else [])]
        return rng.choice([usual, rng.choice(others)]) if "keys" in features else usual

    def varied(row):
        if row.target is None or row.interaction.name == "Never":
            return row
        triage = rng.choice([None, level]) if "keys" in features else None
        return replace(row, choose=policy(False), within=reach(row.within), triage=triage)

    def team_row(number, target):
        occupancy = rng.choice([EXCLUSIVE, EXCLUSIVE, EXCLUSIVE, PARALLEL])
        interaction = team(
            name=f"Team{number}",
            occupancy=occupancy,
            interruptible=rng.random() < 0.4,
            keeps=keeps and occupancy == EXCLUSIVE and rng.random() < 0.25,
            grain=float(grain),
            eager=rng.choice([0.7, 0.9, 1.0]),
            picky=rng.random() < 0.5,
            nosy=(seed + number) % 4 == 0,
            unruly=rng.choice([0.0, 0.3, 0.9]),
            roams=space is not None,
        )
        return Row(
            Actor,
            interaction,
            target,
            priority=rng.randint(1, 2),
            within=reach(rng.choice([None, 2.5]) if space else None),
            when_busy=rng.choice([SKIP, WAIT, WAIT, WAIT, INTERRUPT]),
            patience=rng.choice([None, None, 0, time()]),
            count=rng.choice([2, 2, 3, (1, 2), (2, None), ALL]),
            choose=policy(True),
        )

    matrix = [*map(varied, base.matrix)]
    if "many" in features:
        teams = [team_row(n, target) for n, target in enumerate([Tool, Thing, Actor])]
        matrix += map(chaos.waiting_for_tools, teams) if options.get("scarce") else teams
    late = Row(
        Actor,
        act(name="Late", occupancy=EXCLUSIVE, grain=float(grain), roams=False),
        Thing,
        2,
        when_busy=WAIT,
    )
    ageing, period = Update(Thing, Age(), every=time()), time()

    def change(world):
        if world.now >= QUIET:
            return
        random = world.random
        row, who = random.choice([late, ageing, *matrix[2:]]), None
        actors = world.agents(Actor)
        if row is not ageing and random.random() < 0.3:
            who = Elder
        if row is not ageing and "roles" in features and actors and random.random() < 0.4:
            who = random.choice(actors)
        if random.random() < 0.4:
            world.remove_row(row, who)
        elif who is None or issubclass(who if isinstance(who, type) else type(who), row.source):
            world.add_row(row, who)
        if "roles" in features and world.count(Thing) and random.random() < 0.5:
            families = [Actor, Elder, Tool, Runner]
            world.become(random.choice(world.agents(Thing)), random.choice(families), idle=period)

    def setup(world):
        base.setup(world)
        for _ in range(3):
            world.spawn(Tool, at=(world.random.uniform(0, 5), world.random.uniform(0, 4)))
        if {"changes", "roles"} & set(features):
            world.every(period, change)

    measures = {name: base.measures[name] for name in ("things", "state", "actors", "use", "crowd")}
    measures["rows"] = lambda world: [
        (world.ledger.waits(row), world.ledger.blocked(row), world.ledger.mean_waiting(row))
        for row in matrix
    ]
    return Model(matrix, setup, space, measures, updates=[ageing] * ("changes" in features))
