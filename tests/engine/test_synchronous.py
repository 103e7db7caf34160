from copy import deepcopy
from dataclasses import dataclass
from functools import cache, cached_property, partial
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest

from evsim import (
    EXCLUSIVE,
    PARALLEL,
    SKIP,
    WAIT,
    Agent,
    Box,
    Interaction,
    Linear,
    Links,
    Model,
    ModelError,
    Row,
    Simulation,
    Update,
    World,
)


class Cell(Agent):
    value: int = 0


class Red(Cell):
    shade: int = 1
    marks: list = []


class Blue(Cell):
    pass


def cells(n, family=Cell):
    return lambda world: [world.spawn(family, (i + 0.5, 0.5), value=i) for i in range(n)]


def others(agent, world):
    return [each for each in world.agents(Cell) if each is not agent]


def as_row(rule, family):
    action = Interaction(duration=1)
    action.effect = lambda source, target, world: rule(source, world)
    return {"matrix": [Row(family, action)]}


# Each way in which a rule comes to be synchronous: its part of the model, and the options.
FORMS = {
    "start": (as_row, {"engine": "naive", "schedule": "synchronous"}),
    "end": (as_row, {"engine": "parallel", "schedule": "synchronous", "effects": "end"}),
    "update": (
        lambda rule, family: {"matrix": [], "updates": [Update(family, rule)]},
        {"engine": "naive", "schedule": "synchronous"},
    ),
    "declared": (
        lambda rule, family: {"matrix": [], "updates": [Update(family, rule, synchronous=True)]},
        {},
    ),
    "poisson": (
        lambda rule, family: {"matrix": [], "updates": [Update(family, rule, synchronous=True)]},
        {"schedule": "poisson"},
    ),
}


@pytest.fixture(params=FORMS)
def once(request):
    """Runs one round of a rule."""
    part, options = FORMS[request.param]

    def run(rule, setup=None, family=Cell, seed=0):
        model = Model(setup=setup or cells(4), space=Box(10, 1), **part(rule, family))
        simulation = Simulation(model, seed=seed, trace=True, **options)
        return simulation.world, simulation.run(1), simulation

    return run


def test_fields_are_read_as_the_round_found_them_plus_ones_own_writes(once):
    def rule(cell, world):
        cell.value += 10
        cell.value += sum(each.value for each in others(cell, world))

    world, result, _ = once(rule)
    assert [*world.values(Cell, "value")] == [16] * 4
    assert result.conflicts == 0
    assert "__setattr__" not in vars(Agent)


def test_places_are_held_back_and_ones_own_move_is_seen(once):
    seen = {}

    def rule(cell, world):
        before = [each.id for each in world.near(cell, Cell, 1.0)]
        world.forward(cell, 1)
        world.move(cell, cell.x + 1, cell.y)
        seen[cell.id] = before, [each.id for each in world.near(cell, Cell, 0.1)]

    world, _, _ = once(rule)
    assert seen == {0: ([1], [2]), 1: ([0, 2], [3]), 2: ([1, 3], []), 3: ([2], [])}
    assert [*world.values(Cell, "x")] == [2.5, 3.5, 4.5, 5.5]
    assert [each.id for each in world.near(world.agents(Cell)[1], Cell, 1.0)] == [0, 2]


def test_a_change_of_family_is_held_back(once):
    seen = []

    def rule(cell, world):
        world.become(cell, Red, value=cell.value + 1)
        cell.shade += cell.id
        cell.marks.append(cell.id)
        seen.append((type(cell), world.count(Red), world.near(cell, Red, 5.0)))

    world, result, _ = once(rule)
    assert seen == [(Red, 1, [])] * 4
    assert [(a.value, a.shade, a.marks) for a in world.agents(Red)] == [
        (i + 1, i + 1, [i]) for i in range(4)
    ]
    assert result.conflicts == 0


def test_births_and_removals_are_held_back(once):
    seen = []

    def rule(cell, world):
        child = world.spawn(Red, cell, value=cell.value)
        child.value += 100
        world.forward(child, 5)
        world.remove(cell)
        seen.append((world.count(Blue), world.agents(Red) == [child], cell.alive, child.alive))

    world, _, _ = once(rule, cells(4, Blue), Blue)
    assert seen == [(3, True, False, True)] * 4
    assert [a.id for a in world.agents(Cell)] == [4, 5, 6, 7]
    assert sorted((a.value, a.x) for a in world.agents(Cell)) == [
        (100 + i, 5.5 + i) for i in range(4)
    ]


def test_two_that_remove_each_other_both_die(once):
    world, result, _ = once(lambda cell, world: world.remove(*others(cell, world)), cells(2))
    assert (world.count(Cell), result.conflicts) == (0, 0)


def prey_and(n):
    return lambda world: [world.spawn(Red), cells(n, Blue)(world)]


@pytest.mark.parametrize(
    ("rule", "what"),
    [
        (lambda a, world, prey: setattr(prey, "value", 0), "Red.value"),
        (lambda a, world, prey: world.move(prey, a.x, a.y), "the position of Red"),
        (lambda a, world, prey: world.become(prey, Cell), "the family of Red"),
        (lambda a, world, prey: world.remove(prey), "the removal of Red"),
    ],
)
def test_all_but_one_of_the_writes_are_counted_as_lost(once, rule, what):
    _, result, simulation = once(lambda a, w: rule(a, w, *w.agents(Red)), prey_and(3), Blue)
    assert (result.conflicts, result.lost_writes) == (2, {what: 2})
    assert deepcopy(simulation).result().lost_writes == {what: 2}


def test_the_last_writer_wins_and_is_anybody(once):
    winners = set()
    for seed in range(12):

        def rule(cell, world):
            world.agents(Red)[0].value = cell.id

        winners.add(once(rule, prey_and(2), Blue, seed)[0].agents(Red)[0].value)
    assert winners == {1, 2}


@pytest.mark.parametrize("seed", range(3))
def test_a_removal_beats_any_write(once, seed):
    held = []

    def rule(cell, world):
        held.append(prey := world.agents(Red)[0])
        if cell.id == 1:
            world.remove(prey)
        else:
            world.become(prey, Blue, value=7)

    world, _, _ = once(rule, prey_and(2), Blue, seed)
    assert (held[0].alive, type(held[0]), held[0].value, world.count(Cell)) == (False, Red, 0, 2)


def test_a_linear_field_is_held_back_and_crosses_when_it_lands(once):
    crossed = []

    class Tank(Cell):
        level = Linear(5, 0, rises_to={20: lambda world, tank: crossed.append(tank.id)})

    def rule(tank, world):
        if not crossed:
            tank.level += sum(each.level for each in others(tank, world))
            world.set_rate(tank, "level", tank.level / 10)

    world, _, simulation = once(rule, cells(4, Tank))
    assert {*world.values(Tank, "level")} in ({20}, {22})  # With effects at the end, or before.
    simulation.run(1.5)
    assert sorted(crossed) == [0, 1, 2, 3]


def test_a_property_and_a_cache_work(once):
    class Doubled(Cell):
        @property
        def twice(self):
            return 2 * self.value

        @twice.setter
        def twice(self, twice):
            self.value = twice // 2

        @cached_property
        def label(self):
            return str(self.id)

    def rule(cell, world):
        cell.twice = sum(each.twice for each in others(cell, world) if each.label)

    assert [*once(rule, cells(3, Doubled))[0].values(Cell, "value")] == [3, 2, 1]


@dataclass
class Genome:
    size: int = 0


@pytest.mark.parametrize(
    ("value", "change"),
    [
        ([], lambda held: held.append(1)),
        ({"a": [0]}, lambda held: held["a"].append(1)),
        (set(), lambda held: held.add(1)),
        (np.zeros(3), lambda held: held.fill(1)),
        (Genome(), lambda held: setattr(held, "size", 1)),
        (nx.path_graph(3), lambda held: held.add_edge(0, 2)),
    ],
)
def test_a_change_in_place_is_refused_by_the_fields_name(once, value, change):
    def setup(world):
        world.spawn(Red, marks=deepcopy(value))

    with pytest.raises(ModelError, match=r"Red\.marks was changed in place"):
        once(lambda cell, world: change(cell.marks), setup)


def with_stock(world):
    cells(2)(world)
    world.stock, world.log = 0, []


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda a, world: setattr(world, "stock", world.stock + 1), r"world\.stock was set"),
        (lambda a, world: world.log.append(len(world.log)), r"world\.log was changed in place"),
        (lambda a, world: vars(a).update(value=9), r"Cell\.value was set past"),
        (lambda a, world: world.remove_row("rule"), r"world\.remove_row"),
    ],
)
def test_what_cannot_be_held_back_is_refused(once, rule, message):
    with pytest.raises(ModelError, match=message):
        once(rule, with_stock)
    assert "__setattr__" not in vars(Agent)


def test_a_tally_on_the_world_counts_everybody(once):
    def rule(cell, world):
        world.stock += 2
        world.log.append(cell.id)

    world, _, _ = once(rule, with_stock)
    assert (world.stock, sorted(world.log)) == (4, [0, 1])
    assert not hasattr(type(world), "stock")


STOCK = 0


def in_a_global():
    def take(cell, world):
        global STOCK
        cell.value = STOCK
        STOCK += 1

    return take


def in_a_closure():
    grid = np.arange(4)

    def left_of(cell):
        return sum(grid[cell.id - step] for step in [1])

    def copy_left(cell, world):
        grid[cell.id] = left_of(cell)

    return copy_left


def in_an_argument():
    return partial(lambda taken, cell, world: taken.add(len(taken)), set())


def in_a_default():
    return lambda cell, world, taken=[]: taken.append(len(taken))


def in_an_object():
    class Pool:
        left = 3

        def take(self):
            if self.left > 0:
                self.left -= 1

    pool = Pool()
    return lambda cell, world: pool.take()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (in_a_global, "STOCK was set"),
        (in_a_closure, "grid was changed in place"),
        (in_an_argument, "taken was changed in place"),
        (in_a_default, "taken was changed in place"),
        (in_an_object, r"Pool\.left was set"),
    ],
)
def test_a_variable_that_is_changed_and_read_is_refused(once, make, message):
    with pytest.raises(ModelError, match=message):
        once(make())


def test_an_attribute_of_a_family_that_is_changed_and_read_is_refused(once):
    class Settler(Cell):
        taken = set()

        def finds_room(self):
            return not self.taken

    def settle(cell, world):
        if cell.finds_room():
            Settler.taken.add(cell.id)

    with pytest.raises(ModelError, match=r"Settler\.taken was changed in place"):
        once(settle, cells(2, Settler))


@pytest.mark.parametrize("as_update", [False, True])
def test_an_attribute_of_an_interaction_that_is_changed_and_read_is_refused(as_update):
    class Spread(Interaction):
        duration = 1
        reached: dict

        def trigger(self, source, target, world):
            return source.id - 1 in self.reached

        def effect(self, source, target, world):
            self.reached[source.id] = world.now

    spread = Spread(reached={0: 0})
    rows, updates = ([], [Update(Cell, spread)]) if as_update else ([Row(Cell, spread)], [])
    with pytest.raises(ModelError, match=r"Spread\.reached was changed in place"):
        synchronous(Model(rows, cells(4), updates=updates)).run(1)


def test_variables_that_are_only_read_or_only_added_to_are_fine(once):
    class Weights:
        @cached_property
        def table(self):
            return {"own": 2}

    calls, counts, weights = 0, [0, 0], Weights()
    notes, generator = SimpleNamespace(count=0, step=3, ids=[]), np.random.default_rng(0)
    doubled = cache(lambda value: 2 * value)

    def rule(cell, world):
        nonlocal calls
        calls += 1 if cell.id else 10
        counts[cell.id % 2] += weights.table["own"]
        notes.count += notes.step * world.count(Cell)
        notes.ids.append(doubled(cell.id) + int(generator.random()))

    once(rule)
    assert (calls, counts, notes.count, sorted(notes.ids)) == (13, [4, 4], 48, [0, 2, 4, 6])


def test_a_second_array_that_a_later_update_copies_is_fine():
    grid, new = np.arange(4), np.zeros(4, int)

    def look(cell, world):
        new[cell.id] = grid[cell.id - 1]

    def copy(cell, world):
        grid[cell.id] = new[cell.id]

    synchronous(Model([], cells(4), updates=[Update(Cell, look), Update(Cell, copy)])).run(2)
    assert [*grid] == [2, 3, 0, 1]


def test_a_tally_on_the_world_may_have_keys(once):
    def setup(world):
        cells(3)(world)
        world.counts = {0: 0, 1: 0}

    def rule(cell, world):
        world.counts[cell.id % 2] += 1

    assert once(rule, setup)[0].counts == {0: 2, 1: 1}


def test_a_tally_that_is_read_under_another_name_is_refused(once):
    def setup(world):
        cells(2)(world)
        world.log = []
        world.logs = {"all": world.log}

    with pytest.raises(ModelError, match=r"world\.logs was changed in place"):
        once(lambda cell, world: world.log.append(len(world.logs["all"])), setup)


def test_a_timer_is_set_at_once_and_fires_after_the_round(once):
    def note(world):
        world.log.append(int(world.values(Cell, "value").sum()))

    def rule(cell, world):
        if cell.value < 5:
            cell.value = 5
            world.after(0, note)

    world, _, simulation = once(rule, with_stock)
    simulation.run(2)
    assert world.log == [10, 10]


def test_reading_a_graph_is_no_change(once):
    def setup(world):
        cells(3)(world)
        world.graph = nx.path_graph(3)

    def rule(cell, world):
        linked = world.near(cell, Cell, Links(lambda world: world.graph))
        cell.value = sum(each.value for each in linked) + world.graph.degree[cell.id]

    assert [*once(rule, setup)[0].values(Cell, "value")] == [2, 4, 2]


def synchronous(model, engine="naive", **options):
    return Simulation(model, engine, schedule="synchronous", trace=True, **options)


def test_triggers_see_the_step_as_it_began_and_an_effect_sees_its_own_begin():
    class Copy(Interaction):
        duration, occupancy = 1, PARALLEL

        def trigger(self, source, target, world):
            return target.value == 0 < source.value

        def begin(self, source, target, world):
            source.value = 0

        def effect(self, source, target, world):
            target.value = source.value - 1

    def setup(world):
        world.spawn(Cell, value=5), world.spawn(Cell), world.spawn(Cell, value=-3)

    for seed in range(5):
        simulation = synchronous(Model([Row(Cell, Copy(), Cell)], setup), seed=seed)
        assert simulation.run(1).interactions == 1
        assert [*simulation.world.values(Cell, "value")] == [0, -1, -3]


@pytest.mark.parametrize("engine", ["naive", "single", "parallel"])
@pytest.mark.parametrize("step", [1, 0.5])
def test_an_infection_goes_one_neighbour_further_in_a_step(engine, step):
    class Infect(Interaction):
        duration, occupancy = step, PARALLEL

        def effect(self, source, target, world):
            world.become(target, Red)

    def setup(world):
        for x in range(9):
            world.spawn(Blue if x else Red, (x, 0))

    model = Model([Row(Red, Infect(), Blue, within=1.0, when_busy=SKIP)], setup, space=Box(9, 1))
    simulation = synchronous(model, engine, step=step)
    for steps in range(1, 5):
        simulation.run(steps * step)
        assert simulation.world.count(Red) == 1 + steps
        simulation = deepcopy(simulation)


def test_a_waiter_is_offered_a_newborn_at_the_next_step():
    class Parent(Cell):
        pass

    class Breed(Interaction):
        duration = 9

        def trigger(self, source, target, world):
            return world.now == 1

        def begin(self, source, target, world):
            world.spawn(Red)

    class Take(Interaction):
        duration, occupancy = 9, EXCLUSIVE

        def begin(self, source, target, world):
            source.value = world.now

    def setup(world):
        for family in (Blue, Blue, Red, Parent):
            world.spawn(family)

    rows = [Row(Blue, Take(), Red, when_busy=WAIT), Row(Parent, Breed())]
    simulation = synchronous(Model(rows, setup), "single")
    simulation.run(3)
    assert sorted(simulation.world.values(Blue, "value")) == [0, 2]


def test_claims_are_not_held_back():
    class Bite(Interaction):
        duration, occupancy = 1, PARALLEL

    result = synchronous(Model([Row(Blue, Bite(), Red)], prey_and(3)), "single").run(1)
    assert result.interactions == 1


def test_an_interruption_is_at_once_and_its_abandon_is_held_back():
    seen = []

    class Work(Interaction):
        duration = 9

        def abandon(self, source, target, world, progress):
            seen.append(sum(world.values(Cell, "value")))
            source.value = 100

    def stop(cell, world):
        cell.value += 10
        world.interrupt(cell) if world.now else None

    model = Model([Row(Cell, Work())], cells(2), updates=[Update(Cell, stop, synchronous=True)])
    simulation = Simulation(model)
    assert simulation.run(1.5).outcomes["Work"]["interrupted"] == 2
    assert seen == [21, 21]


def test_each_update_is_a_round_of_its_own():
    def add(cell, world):
        cell.value += sum(each.value for each in others(cell, world))

    simulation = synchronous(Model([], cells(3), updates=[Update(Cell, add), Update(Cell, add)]))
    simulation.run(1)
    assert [*simulation.world.values(Cell, "value")] == [9, 9, 9]


def test_the_tuples_of_rates_are_a_round():
    class Infect(Interaction):
        def effect(self, source, target, world):
            world.become(target, Red)

    class Recover(Interaction):
        def effect(self, source, target, world):
            world.become(source, Cell)

    def setup(world):
        for family in (Red, Blue, Red, Blue, Blue):
            world.spawn(family)

    links = Links(nx.path_graph(5))
    rows = [Row(Red, Infect(), Blue, within=links, rate=100), Row(Red, Recover(), rate=100)]
    for seed in range(5):
        simulation = synchronous(Model(rows, setup), seed=seed)
        assert simulation.run(1).lost_writes == {"the family of Blue": 1}
        assert [*map(type, simulation.world.agents(Cell))] == [Cell, Red, Cell, Red, Blue]


def test_a_change_that_lands_keeps_its_cause():
    def redden(cell, world):
        world.become(cell, Red)

    model = Model([], cells(2), updates=[Update(Cell, redden)])
    tables = [
        Simulation(model, "naive", trace=True, schedule=schedule).run(1).to_pandas("transitions")
        for schedule in ("fixed", "synchronous")
    ]
    assert len(tables[0]) == 4 and tables[0].equals(tables[1])


def test_a_trigger_that_writes_is_refused():
    class Look(Interaction):
        duration = 1

        def trigger(self, source, target, world):
            source.value = 1

    with pytest.raises(ModelError, match=r"Cell\.value was set by a trigger"):
        synchronous(Model([Row(Cell, Look())], cells(1))).run(1)


def test_an_error_lets_the_round_end_and_the_run_go_on():
    def rule(cell, world):
        cell.value = sum(each.value for each in others(cell, world))
        assert world.now or cell.id != 1

    simulation = synchronous(Model(setup=cells(3), **as_row(rule, Cell)))
    with pytest.raises(AssertionError):
        simulation.run(2)
    assert [*simulation.world.values(Cell, "value")] == [3, 2, 1]
    simulation.run(2)
    assert [*simulation.world.values(Cell, "value")] == [3, 4, 5]


def test_nothing_stays_hooked_after_a_keyboard_interrupt(once):
    def rule(cell, world):
        cell.value = world.stock
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        once(rule, with_stock)
    assert "__setattr__" not in vars(Agent) and not hasattr(World, "stock")


def test_bodies_are_refused():
    from evsim.bodies import Body, Environment

    class Ball(Body):
        pass

    def setup(world):
        world.spawn(Ball, (2, 2))

    model = Model(
        setup=setup,
        space=Environment(5, 5),
        **as_row(lambda a, w: 0, Ball),
    )
    with pytest.raises(ModelError, match="cannot hold back the changes of Ball"):
        synchronous(model).run(1)
