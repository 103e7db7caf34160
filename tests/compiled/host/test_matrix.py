"""Counts, policies and changing matrices: as in Python, or refused by name."""

import math
from dataclasses import replace
from functools import partial

import networkx as nx
import pytest

from evsim import (
    ALL,
    EXCLUSIVE,
    SKIP,
    WAIT,
    AllBest,
    Best,
    Box,
    Cone,
    Filtered,
    Interaction,
    Linear,
    Links,
    ModelError,
    Moore,
    Row,
    Simulation,
    Torus,
    Weighted,
)
from evsim.compiled import machine
from evsim.scenarios import airport, ants, ecosystem, emergency, empires, genes, movers
from tests.compiled.samples import random_model, slow_except
from tests.engine.time.test_clock import nominal_times, through_fields
from tests.oracles import ioda_chaos
from tests.oracles.chaos import Thing
from tests.tiny import ENGINES, A, B, act, both_ways, later, simulate

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")


@pytest.mark.parametrize("engine", slow_except(ENGINES, "event"))
@pytest.mark.parametrize(("scenario", "until"), [(empires, 170), (genes, 400), (movers, 150)])
def test_scenarios(scenario, until, engine):
    build = partial(Simulation, scenario.model(), engine, seed=2, trace=True)
    assert both_ways(build, until).interactions > 200


@pytest.mark.parametrize("effects", slow_except(["start", "end"], "start"))
@pytest.mark.parametrize("engine", slow_except(ENGINES, "event"))
def test_random_models(eager_collector, engine, effects):
    sizes = set()
    for seed in range(12 if engine == "event" else 3):
        model = random_model(seed)
        build = partial(Simulation, model, engine, seed, effects, step=0.5, every=3, trace=True)
        sizes |= {len(record.targets) for record in both_ways(build, 30).trace}
    assert 1 in sizes and max(sizes) > 2


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_random_models_with_free_waiters(eager_collector, engine):
    for seed in range(12):
        model, effects = random_model(seed, scarce=True), ["start", "end"][seed % 2]
        both_ways(partial(Simulation, model, engine, seed, effects, 0.5, every=3, trace=True), 30)


@pytest.mark.parametrize("seed", slow_except(range(4), 0))
def test_the_ledger_knows_several_targets_and_reservations(seed):
    def story(compiled):
        simulation = Simulation(random_model(seed), seed=seed, trace=True, compiled=compiled)
        world, ledger, told = simulation.world, simulation.world.ledger, []
        for until in (0.5, 3.3, 7, 11.5, 20):
            told.append(simulation.run(until))
            for thing in world.agents(Thing):
                told += [ledger.holder(thing), ledger.holder(thing, until / 2)]
                told += [ledger.utilisation(thing), ledger.overlapping(0, until, thing)]
                told.append([*map(str, world.rows(thing))])
        return told

    assert story(compiled=True) == story(compiled=False)


class Work(Interaction):
    """With `worth`, it is all that the tests below compile."""

    occupancy = EXCLUSIVE
    duration = 1
    pay: int = 1
    once: bool = False

    def trigger(self, source, target, world):
        return not (self.once and source.n)

    def effect(self, source, target, world):
        first, second = target
        source.n += self.pay * (first.id + 10 * second.id + 100 * target[-1].id)
        source.n += sum([i * each.id for i, each in enumerate(target)]) + len(target[1:])
        source.n += (world.agents(B)[0] in target) + (source not in target)
        world.random.choice(target).n += 1

    def abandon(self, source, target, world, progress):
        if target:
            first, second = target
            source.n += len(target) + second.id + (first in target) + len(list(target))


def worth(source, target, world):
    return math.nan if target.n == -2 else target.n


def work(count=2, choose=Best(worth), when_busy="skip", **params):  # noqa: B008
    return Row(A, Work(**params), B, when_busy=when_busy, count=count, choose=choose)


def counts(world):
    return [agent.n for agent in (*world.agents(A), *world.agents(B))]


def test_the_targets_behave_as_a_tuple():
    cut = later(2.5, lambda world: world.interrupt(world.agents(A)[0]))
    build = partial(simulate, [work()], A, A, *[B] * 5, cut, measures={"n": counts})
    assert both_ways(build, 6).outcomes["Work"]["interrupted"] == 1


@pytest.mark.parametrize(
    ("row", "n", "kind", "words"),
    [
        (work(count=3), 0, ValueError, "in Work by A 0 on (B 1, B 2, B 3)"),
        (work(), -2, ModelError, "A key must be a number, but for B 3 it is nan"),
        (work(choose=Weighted(worth)), -1, ModelError, "A weight must be a finite number"),
    ],
)
@pytest.mark.parametrize("compiled", [False, True])
def test_errors_are_those_of_python(row, n, kind, words, compiled):
    simulation = simulate([row], A, B, B, lambda w: w.spawn(B, n=n), compiled=compiled)
    with pytest.raises(kind) as caught:
        simulation.run(2)
    assert words in " ".join([str(caught.value), *getattr(caught.value, "__notes__", ())])


def test_a_deadlock_through_reservations_is_reported():
    matrix = [replace(work(keeps=True, once=True), priority=1), work(count=ALL, when_busy=WAIT)]
    (warning,) = both_ways(partial(simulate, matrix, A, B, B, B), 5).warnings
    assert warning.startswith("Deadlock") and "A 0 keeps" in warning


def test_a_new_row_compiles_only_if_its_code_is_new():
    def build(added, compiled):
        start = [lambda w: w.spawn(A, idle=None), B, B, later(1.5, lambda w: w.remove_row(Work))]
        start.append(later(4, lambda w: w.add_row(added)))
        return simulate([work()], *start, measures={"n": counts}, compiled=compiled)

    simulate([work()], compiled=True)
    loaded = set(machine._loaded)
    result = both_ways(partial(build, work(pay=7)), 6)
    assert [record.start for record in result.trace] == [0, 1, 4, 5]
    assert set(machine._loaded) == loaded
    result = both_ways(partial(build, Row(A, act("Tick", effect=tick))), 6)
    assert result.outcomes["Tick"]["done"] == 2


def tick(source, target, world):
    source.n += 1


class Square(Moore): ...


class Candle(A):
    wax = Linear(1.0, -1.0)


REST, MEET = Row(A, act("Rest")), Row(A, act("Meet"), B, when_busy=SKIP)


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"choose": AllBest(worth), "count": ALL}, "AllBest"),
        ({"choose": Filtered(ioda_chaos.even)}, "Filtered"),
        ({"within": Square(1)}, "Square"),
        ({"within": Links(nx.Graph(), node="n")}, "Links with node='n'"),
        ({"within": Links(nx.path_graph(3).subgraph([0, 1]))}, "Links on a view"),
        ({"within": Links(lambda world: None)}, "Links"),
        ({"within": ioda_chaos.friends}, "a perception function"),
    ],
)
def test_a_row_is_refused_by_name(options, name):
    row, message = (
        Row(A, act("Meet"), B, **{"when_busy": SKIP} | options),
        f"cannot use {name}.* A: Meet -> B",
    )
    with pytest.raises(ModelError, match=message):
        simulate([row], space=Torus(5, 5), compiled=True)
    simulation = simulate([REST], A, B, space=Torus(5, 5), compiled=True)
    with pytest.raises(ModelError, match=message):
        simulation.world.add_row(row)
    assert [*simulation.run(2).outcomes] == ["Rest"]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda w, a: w.spawn(Candle), "Candle.wax, which is a Linear field"),
        (lambda w, a: w.become(a, B), "make A 0 a B. Here the run was laid out"),
        (lambda w, a: w.add_row(REST, a), "world.add_row for one agent"),
        (lambda w, a: w.remove_row(REST, who=a), "world.remove_row for one agent"),
        (lambda w, a: w.remove_row(REST, target=a), "world.remove_row for one agent"),
        (
            lambda w, a: w.add_row(Row(A, act("Hit"), B, when_busy=SKIP), B),
            "which targets can undergo the row",
        ),
        (lambda w, a: w.remove_row(MEET, target=B), "which targets can undergo the row"),
        (lambda w, a: w.remove_row(MEET, B), "which targets can undergo the row"),
        (lambda w, a: w.near(a, B, Square(1)), "Square as a reach, in world.near"),
        (lambda w, a: w.add_row(Row(B, act("Stir"))), "for B, which was passive"),
    ],
)
def test_a_call_is_refused_by_name_and_changes_nothing(call, words):
    build = partial(simulate, [REST, MEET], A, B, space=Torus(5, 5))
    simulation = build(compiled=True)
    with pytest.raises(ModelError, match=f"A compiled run cannot .*{words}"):
        call(simulation.world, simulation.world.agents(A)[0])
    assert simulation.run(3) == build().run(3)


@pytest.mark.parametrize(
    ("scenario", "what"),
    [
        (ecosystem, "IODA files"),
        (ants, "an activity graph"),
        (emergency, "contexts"),
        (airport, "bodies"),
    ],
)
def test_a_layer_is_refused_by_the_name_that_it_declares(scenario, what):
    with pytest.raises(ModelError, match=f"A compiled run cannot use {what}"):
        Simulation(scenario.model(), compiled=True)


class Cylinder(Box):
    def place(self, x, y):
        return x % self.width, min(max(y, 0.0), self.height)

    def offset(self, a, b):
        return (b.x - a.x + self.width / 2) % self.width - self.width / 2, b.y - a.y


class Paddock(Box):
    pass


def test_a_space_with_its_own_geometry_is_followed_in_python_and_refused_when_compiled():
    def build(space, compiled):
        start = [lambda w: w.spawn(A, at=(8, 5)), lambda w: w.spawn(B, at=(9.5, 5))]
        walk = Row(A, act("Walk", effect=lambda s, t, w: w.forward(s, 2.5)))
        return simulate([walk], *start, space=space, compiled=compiled)

    (plain := build(Cylinder(10, 10), False)).run(1)
    walker, post = plain.world.agents(A)[0], plain.world.agents(B)[0]
    assert walker.x == 0.5 and plain.world.near(walker, B, 1.5) == [post]
    with pytest.raises(ModelError, match="cannot use Cylinder, a space with its own geometry"):
        build(Cylinder(10, 10), True)
    (fast := build(Paddock(10, 10), True)).run(1)
    assert fast.world.agents(A)[0].x == 10


VIEW = Square(1)


@pytest.mark.parametrize(
    ("effect", "key", "advice"),
    [
        (lambda s, t, w: w.become(s, B, m=1), worth, "B has no field 'm'"),
        (lambda s, t, w: w.set_rate(s, "n", 1), worth, "cannot use world.set_rate"),
        (lambda s, t, w: w.add_row(REST), worth, "world.add_row. Set a timer"),
        (lambda s, t, w: w.remove_row("Rest"), worth, "world.remove_row. Set a timer"),
        (lambda s, t, w: w.near(s, B, VIEW), worth, "cannot take a Square"),
        (lambda s, t, w: w.near(s, B, Cone(1, 1)), worth, "Cone.*outside the method"),
        (lambda s, t, w: t.pop(), worth, "no pop for the tuple of targets"),
        (lambda s, t, w: t == w.agents(B), worth, "cannot be compared"),
        (lambda s, t, w: w.random.shuffle(t), worth, "a tuple.*cannot change"),
        (tick, lambda s, t, w: (t.n, t), "must hold one or more numbers"),
    ],
)
def test_a_method_is_refused_by_name(effect, key, advice):
    row = Row(A, act("Meet", effect=effect), B, count=2, choose=Best(key), when_busy=SKIP)
    with pytest.raises(ModelError, match=f"test_matrix.py, line \\d+: .*{advice}"):
        simulate([row], compiled=True)


def test_a_timer_that_is_set_from_now_through_fields_keeps_its_rate():
    times = nominal_times(through_fields, engine="parallel", compiled=True)
    assert times == pytest.approx([0.3 * n for n in range(21)])
