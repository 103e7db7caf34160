from copy import deepcopy

import numpy as np
import pytest
from scipy import stats

from evsim import (
    EXCLUSIVE,
    SKIP,
    Agent,
    Interaction,
    Model,
    ModelError,
    Row,
    Simulation,
    Torus,
    Update,
    load_checkpoint,
    save_checkpoint,
)


class Animal(Agent):
    energy: float = 3.0


class Sheep(Animal):
    pass


class Lamb(Sheep):
    pass


class Wolf(Animal):
    pass


def turns(schedule, families, change=None, steps=20):
    """For decisions and for an update: at each step, the ids in the order in which they went."""
    acted, updated = [], []

    class Act(Interaction):
        def trigger(self, source, target, world):
            acted.append(source.id)

    def setup(world):
        agents = [world.spawn(family) for family in families]
        if change:
            world.at(1, change, *agents)

    update = Update(Animal, lambda agent, world: updated.append(agent.id))
    model = Model([Row(Animal, Act(duration=1))], setup, updates=[update])
    Simulation(model, "naive", schedule=schedule).run(steps)
    return np.reshape(acted, (steps, -1)), np.reshape(updated, (steps, -1))


def orders(rows):
    return {tuple(row) for row in rows.tolist()}


def test_fixed_goes_by_id():
    for rows in turns("fixed", [Wolf, Sheep, Wolf, Sheep]):
        assert orders(rows) == {(0, 1, 2, 3)}


@pytest.mark.parametrize(
    ("schedule", "families", "groups"),
    [
        ("by_family", [Wolf, Sheep, Wolf, Sheep], [{0, 2}, {1, 3}]),
        ((Sheep, Wolf), [Wolf, Sheep, Wolf, Sheep], [{1, 3}, {0, 2}]),
        ((Sheep,), [Wolf, Lamb, Wolf, Sheep], [{1, 3}, {0, 2}]),
        ((Animal, Wolf), [Wolf, Lamb, Wolf, Sheep], [{1, 3}, {0, 2}]),
    ],
)
def test_families_go_one_after_another_each_shuffled(schedule, families, groups):
    for rows in turns(schedule, families, steps=40):
        assert all([{*row[:2]}, {*row[2:]}] == groups for row in rows.tolist())
        assert len(orders(rows)) == 4


def test_an_agent_that_changes_family_goes_with_its_new_one_at_once():
    def change(world, wolf, sheep):
        world.become(wolf, Lamb)

    acted, _ = turns("by_family", [Wolf, Sheep], change, steps=3)
    assert acted.tolist() == [[0, 1], [1, 0], [1, 0]]


def is_exponential(gaps, mean):
    return len(gaps) > 500 and stats.kstest(gaps, "expon", args=(0, mean)).pvalue > 0.001


def test_poisson_draws_each_plain_duration_and_leaves_a_function():
    rows = [
        Row(Sheep, Interaction(duration=2)),
        Row(Wolf, Interaction(duration=lambda source, target, world: 100)),
    ]
    model = Model(rows, lambda world: [world.spawn(Sheep), world.spawn(Wolf)])
    trace = [r for r in Simulation(model, trace=True, schedule="poisson").run(2000).trace if r.end]
    assert is_exponential([r.end - r.start for r in trace if r.source == 0], 2)
    assert {r.end - r.start for r in trace if r.source == 1} == {100}


def test_poisson_draws_each_idle_time():
    asked = []

    class Never(Interaction):
        def trigger(self, source, target, world):
            asked.append(world.now)

    model = Model([Row(Sheep, Never(duration=1))], lambda world: world.spawn(Sheep, idle=0.5))
    Simulation(model, schedule="poisson").run(500)
    assert is_exponential(np.diff(asked), 0.5)


def test_poisson_gives_each_member_a_clock_for_as_long_as_it_is_one():
    times = {0: [], 1: [], 2: [], 3: []}

    def change(world, leaving, joining):
        world.become(leaving, Wolf), world.become(joining, Sheep), world.spawn(Lamb)

    def setup(world):
        world.spawn(Sheep)
        world.at(400, change, world.spawn(Sheep), world.spawn(Wolf))

    update = Update(Sheep, lambda agent, world: times[agent.id].append(world.now), every=0.5)
    Simulation(Model([], setup, updates=[update]), schedule="poisson").run(800)
    assert all(is_exponential(np.diff(each), 0.5) for each in times.values())
    assert max(times[1]) < 400 < min(times[2] + times[3])
    assert not {*times[0]} & {*times[1]}


def test_under_poisson_an_exclusive_update_still_rules_out_those_below_it():
    class Rest(Interaction):
        occupancy = EXCLUSIVE

        def trigger(self, source, target, world):
            return source.id == 0

    ran = set()
    updates = [Update(Sheep, Rest(), priority=1), Update(Sheep, lambda a, world: ran.add(a.id))]
    model = Model([], lambda world: [world.spawn(Sheep), world.spawn(Sheep)], updates=updates)
    Simulation(model, schedule="poisson").run(20)
    assert ran == {1}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"schedule": "fixed"}, "'event' has no steps. Use the engine 'naive'"),
        ({"schedule": "synchronous"}, "'event' has no steps"),
        ({"schedule": (Sheep,)}, "'by_family' orders a step"),
        ({"schedule": "poisson", "engine": "naive"}, "Use the engine 'event'"),
        ({"schedule": "syncronous", "engine": "naive"}, "synchronous"),
        ({"schedule": (Sheep, Sheep), "engine": "naive"}, "each once"),
        ({"schedule": (3,), "engine": "naive"}, "must be a family"),
        ({"schedule": "synchronous", "engine": "naive", "compiled": True}, "compiled run cannot"),
    ],
)
def test_a_wrong_schedule_is_refused(options, message):
    with pytest.raises(ModelError, match=message):
        Simulation(Model([], lambda world: None), **options)


def test_a_compiled_run_refuses_a_synchronous_update():
    model = Model([], lambda w: None, updates=[Update(Sheep, lambda a, w: 0, synchronous=True)])
    with pytest.raises(ModelError, match="compiled run cannot use synchronous=True"):
        Simulation(model, compiled=True)


class Roam(Interaction):
    duration = 1

    def effect(self, source, target, world):
        source.heading = world.random.uniform(0, 6.3)
        world.forward(source, 1)
        if isinstance(source, Lamb):
            world.become(source, Sheep)
        elif isinstance(source, Sheep) and world.random.random() < 0.3:
            world.spawn(Lamb, source)


class Hunt(Interaction):
    duration, occupancy = 2, EXCLUSIVE

    def effect(self, source, target, world):
        source.energy += target.energy
        world.remove(target)


def tire(animal, world):
    animal.energy -= world.random.random() / 10


def pasture(world):
    for family in [Wolf] * 5 + [Sheep] * 15:
        world.spawn(family, (world.random.uniform(0, 6), world.random.uniform(0, 6)))


@pytest.mark.parametrize(
    ("engine", "schedule"),
    [
        ("naive", "fixed"),
        ("parallel", "by_family"),
        ("naive", (Sheep, Wolf)),
        ("naive", "synchronous"),
        ("single", "synchronous"),
        ("event", "poisson"),
    ],
)
def test_a_resumed_run_equals_the_run_in_one_piece(engine, schedule, tmp_path):
    model = Model(
        [Row(Wolf, Hunt(), Sheep, within=1.5, priority=1, when_busy=SKIP), Row(Animal, Roam())],
        pasture,
        space=Torus(6, 6),
        measures={"energy": lambda world: sum(world.values(Animal, "energy"))},
        updates=[Update(Animal, tire), Update(Wolf, tire, synchronous=True)],
    )
    whole = Simulation(model, engine, trace=True, schedule=schedule).run(8)
    simulation = Simulation(model, engine, trace=True, schedule=schedule)
    simulation.run(2)
    simulation = deepcopy(simulation)
    simulation.run(4.5)
    save_checkpoint(simulation, tmp_path / "run.ckpt")
    resumed = load_checkpoint(tmp_path / "run.ckpt").run(8)
    assert ([*resumed.trace], resumed.series) == ([*whole.trace], whole.series)
    assert resumed.lost_writes == whole.lost_writes
    fork = load_checkpoint(tmp_path / "run.ckpt", seed=5)
    assert str(fork._evsim.settings.schedule) == str(schedule)
    assert fork.run(8).series != whole.series
