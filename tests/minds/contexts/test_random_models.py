"""Random towns, in which things come, go and change family at awkward moments."""

import gc
from itertools import product
from random import Random

import pytest

from evsim import (
    EXCLUSIVE,
    PARALLEL,
    SKIP,
    Agent,
    Interaction,
    Model,
    Row,
    Simulation,
    Torus,
    audit,
    load_checkpoint,
    save_checkpoint,
)
from evsim.engine.tracing.tracer import DecisionTracer
from evsim.minds import Actor, Behaviour, Character, Context, Group, Resource, context_rows
from evsim.minds.contexts.plan import Plan

UNTIL = 20


class Deed(Interaction):
    """Its effect, and its being abandoned, may upset anything."""

    duration: int = 3

    def effect(self, source, target, world):
        if world.random.random() < 0.3:
            upset(world, source)

    def abandon(self, source, target, world, progress):
        if world.random.random() < 0.1:
            upset(world, source)


class Tend(Deed):
    occupancy = EXCLUSIVE


class Stare(Deed):
    occupancy = PARALLEL


class Leg(Resource):
    pass


class Hand(Resource):
    pass


class Tool(Resource):
    needs = [Hand]
    rules = [Behaviour("Use", Deed(name="Use"))]


class Man(Actor):
    resources = [Leg, Hand, Hand]
    idle = None
    mood = Character(100, rate=0.7)


class Child(Man):
    resources = [Leg, Hand]


class Band(Group):
    resources = [Hand]
    idle = None


class Stone(Agent):
    pass


class Thief(Agent):
    idle = 4


def aim(actor, context, world):
    return context.aim


class Cause(Context):
    aim: Agent | None = None


def causes(dice):
    """Five families of context, with rules drawn at random."""
    variations = [Deed, Deed, Tend, Stare]
    for number in range(5):
        rules = [Behaviour("Use", duration=dice.randint(1, 5))] * dice.randint(0, 1)
        for _ in range(dice.randint(1, 2)):
            name, variation = dice.choice("ABCD"), dice.choice(variations)
            rules.append(
                Behaviour(
                    name,
                    variation(name=f"{name}{number}{len(rules)}", duration=dice.randint(1, 5)),
                    needs=dice.sample([Leg, Hand, Hand, Tool], dice.randint(0, 2)),
                    skill=dice.choice([None, None, "art"]),
                    when=dice.choice([None, lambda actor, context, world: actor.x < 8]),
                    **({} if variation is Deed else {"target": aim}),
                )
            )
        body = {"rules": rules, "pulls": {"mood": dice.choice([0, 100, 100])}}
        yield type(f"Cause{number}", (Cause,), body | {"subjects": dice.choice([Actor, Man])})


def by_distance(actor, distance):
    return 90 - 15 * distance


def upset(world, near=None):
    draw, kinds = world.random, world.agents(Thief)[0].kinds

    def some(family):
        if isinstance(near, family) and near.alive and draw.random() < 0.5:
            return near
        found = [a for a in world.agents(family) if not isinstance(a, Thief)]
        return draw.choice(found) if found else None

    man, actor, band, part, cause = map(some, (Man, Actor, Band, Resource, Cause))
    place = draw.uniform(-2, 12), draw.uniform(-2, 12)
    kind, force = draw.choice(kinds), draw.choice([10, 30, 30, 70, 100, by_distance])
    fields = {"at": place, "force": force, "aim": draw.choice([None, some(Stone), some(Man)])}
    match draw.integers(0, 19):
        case 0 | 1:
            world.spawn(Man, at=place, skills=["art"] * draw.integers(0, 2))
        case 2:
            world.spawn(kind, radius=draw.uniform(0, 6), follows=draw.choice([None, man]), **fields)
        case 3:
            world.spawn(kind, members=world.agents(Man)[::2], **fields)
        case 4 | 5 if band:
            band.assign(world.spawn(kind, **fields))
        case 6 if band and man:
            (band.discard if man in band.members else band.add)(man)
        case 7 if man:
            world.spawn(Tool, owner=man)
        case 8 | 9 if gone := draw.choice([actor, part, some(Tool), cause, cause, some(Stone)]):
            world.remove(gone)
        case 10 | 11 if mover := draw.choice([actor, cause]):
            world.move(mover, *place)
        case 12 if cause:
            cause.force = force
        case 13 if man:
            man.skills, man.mood = ["art"] * draw.integers(0, 2), draw.choice([0, 100])
        case 14 if changeling := draw.choice([actor, actor, some(Stone)]):
            world.become(changeling, draw.choice([Man, Child, Band, Stone]))
        case 15 if cause:
            world.become(cause, draw.choice([kind, kind, Stone]))
        case 16 if part:
            world.interrupt(part)
        case 17:
            world.spawn(Band, at=place, members=world.agents(Man)[:3])
        case 18:
            world.spawn(Stone, at=place)


def random_town(seed):
    kinds = [*causes(Random(seed))]

    def setup(world):
        world.spawn(Thief).kinds = kinds
        men = [world.spawn(Man, at=(3 * n, 1), skills=["art"] * (n % 2)) for n in range(4)]
        world.spawn(Band, members=men)
        world.spawn(Tool, owner=men[0])
        for time in [0] * 10 + [*range(UNTIL)] * 3:
            world.at(time, upset)

    rows = context_rows(Man, Child, Band, Tool, *kinds, skills=["art"])
    rows += [
        Row(Thief, Tend(name="Grab"), Hand, when_busy=SKIP),
        Row(Thief, Tend(name="Seize"), Man, when_busy=SKIP),
    ]
    return Model(rows, setup, Torus(10, 10))


def check(world):
    """What must hold once an instant is over."""
    for part in world.agents(Resource):
        assert isinstance(part.owner, Actor) and part.owner.alive
        assert (claim := part._evsim.claim) is None or claim.due > world._evsim.clock.tick
    for context in world.agents(Context):
        assert all(a.alive and isinstance(a, context.subjects) for a in context.members)
        if context.radius is not None:
            near = [
                actor
                for actor in world.agents(context.subjects)
                if world.distance(actor, context) <= context.radius and actor is not context.follows
            ]
            assert context.members == near
    for band in world.agents(Band):
        assert band._evsim_context.alive
        assert all(len(t.members) <= 1 and {*t.members} <= {*band.members} for t in band.tasks)
        for task, member in product(band.tasks, band.members):
            free = not (task.members or task.aim or band._evsim.claim or member._evsim.claim)
            if free and isinstance(member, task.subjects):
                tracker = world._evsim.population.tracker
                force = tracker.forces.of(task, member)
                assert not tracker.tasks._would_act(band, task, member, force), (task, member)
    for actor in world.agents(Actor):
        assert all(context.alive and actor in context.members for context in actor.contexts)
        assert 0 <= getattr(actor, "mood", 0) <= 100
        if actor._evsim.claim is None:
            # A target that comes free or goes is noticed only at the next decision.
            plan = Plan(actor, None)
            if all(act.target is None for act in plan.lapsed):
                assert not plan.lapsed and all(act.target for act in plan.starts), actor


def run(seed, engine, effects, each=lambda simulation: simulation):
    simulation = Simulation(random_town(seed), engine, seed, effects, trace=True)
    for time in range(UNTIL):
        simulation.run(time + (0.5 if engine == "event" else 1))
        simulation = each(simulation) or simulation
    return simulation.run(UNTIL).trace


@pytest.mark.parametrize("effects", ["start", "end"])
@pytest.mark.parametrize("seed", range(6))
def test_nothing_is_left_waiting_or_held_and_the_engines_agree(seed, effects):
    event = run(seed, "event", effects, lambda simulation: check(simulation.world))
    assert event == run(seed, "parallel", effects) and len(event) > 10
    assert not audit(event).overlaps
    other = run(seed, ["naive", "single"][seed % 2], effects)
    assert seed % 2 == 0 or not audit(other).overlaps


@pytest.mark.parametrize("seed", range(4))
def test_neither_a_checkpoint_nor_a_tracer_changes_the_run(seed, tmp_path):
    engine, effects = ["event", "naive", "single", "parallel"][seed % 4], ["end", "start"][seed % 2]
    times, told = Random(seed).sample(range(1, UNTIL), 2), []

    def meddle(simulation):
        if int(simulation.world.now) in times:
            save_checkpoint(simulation, tmp_path / "town.ckpt")
            return load_checkpoint(tmp_path / "town.ckpt")

    def watch(simulation):
        DecisionTracer(simulation.world._evsim, lambda agent: True, told.append)

    whole = run(seed, engine, effects)
    assert whole == run(seed, engine, effects, meddle) == run(seed, engine, effects, watch)
    assert any(each.action == "start" for each in told)


def test_the_dead_are_let_go():
    (kind, *others) = causes(Random(1))

    def generation(world):
        for agent in (*world.agents(Actor), *world.agents(Cause)):
            if agent.id > 0:
                world.remove(agent)
        band, man = world.agents(Band)[0], world.spawn(Man, at=(world.now, 0), skills=["art"])
        band.add(man)
        band.assign(world.spawn(kind))
        world.spawn(kind, radius=3, follows=world.spawn(Man, at=man))

    def setup(world):
        world.spawn(Band, idle=1)
        world.spawn(Thief).kinds = [kind]
        world.every(0.5, generation)

    def staged():
        gc.collect()
        return sum(isinstance(each, Actor | Context | Resource) for each in gc.get_objects())

    rows = context_rows(Man, Child, Band, Tool, kind, *others, skills=["art"])
    simulation, before = Simulation(Model(rows, setup, Torus(10, 10))), staged()
    simulation.run(60)
    assert staged() - before < 300  # Of more than 1,000.
