"""Runs share code and hidden classes, and none may see another's values or an earlier edit's."""

import gc
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from evsim import Agent, Interaction, Model, ModelError, Row, Simulation
from evsim.engine.history import spool
from tests.tiny import A, B, both_ways

WAGE = 2.0


def simulation(model, **options):
    return Simulation(model, **{"trace": True, **options})


def empty_world():
    return Simulation(Model([]), compiled=True).world


def test_edits_to_a_family_between_replications():
    class Shop(Agent):
        stock = 1
        notes: list = [1]

    def fields(world):
        return [repr((shop.stock, shop.notes, sorted(vars(shop)))) for shop in world.agents(Shop)]

    model = Model([], lambda world: world.spawn(Shop), measures={"fields": fields})
    earlier, seen = [], []
    edits = [
        lambda: None,
        lambda: setattr(Shop, "stock", 2),
        lambda: setattr(Shop, "stock", 2.5),
        lambda: setattr(Shop, "stock", "some"),
        lambda: setattr(Shop, "stock", property(lambda shop: shop.id + 7)),
        lambda: setattr(Shop, "notes", [2]),
        lambda: (setattr(Shop, "age", 3), Shop.__annotations__.update(age=int)),
    ]
    for edit in edits:
        edit()
        earlier.append(simulation(model, compiled=True))  # It keeps its hidden classes alive.
        seen.append(both_ways(partial(simulation, model), 1).series["fields"][0][0])
    assert len(set(seen)) == len(edits)


@pytest.mark.slow
def test_edits_to_code_and_constants_between_replications(monkeypatch):
    class Worker(Agent):
        cash: float = 0.0
        share = (1.0,)

    bonus = 0.0

    def tax():
        return 0.0

    class Work(Interaction):
        duration = 1
        tip: float = 0.0

        def effect(self, source, target, world):
            source.cash += WAGE * source.share[0] + bonus + self.tip - tax()

    def last_cash():
        earlier.append(simulation(model, compiled=True))
        return both_ways(partial(simulation, model), 1).series["cash"][-1]

    earlier, work = [], Work()
    measures = {"cash": lambda world: world.agents(Worker)[0].cash}
    model = Model([Row(Worker, work)], lambda world: world.spawn(Worker), measures=measures)
    assert last_cash() == 2
    monkeypatch.setitem(globals(), "WAGE", 3.0)
    assert last_cash() == 3
    Worker.share = (2.0,)
    assert last_cash() == 6
    bonus = 1.0
    assert last_cash() == 7
    work.tip = 1.0
    assert last_cash() == 8
    tax.__code__ = (lambda: 4.0).__code__
    assert last_cash() == 4
    Work.effect = lambda self, source, target, world: None
    assert last_cash() == 0


class Cart(Agent):
    label: str = ""
    trips: int = 0

    def load(self):
        return 1


class Drive(Interaction):
    duration = 1

    def effect(self, source, target, world):
        source.trips += source.load()


def test_runs_that_share_a_hidden_class_keep_their_own_agents_and_rules():
    first, second = empty_world(), empty_world()
    one, other = first.spawn(Cart, label="one"), second.spawn(Cart, label="other")
    assert type.__instancecheck__(type(one), other)
    assert (one.label, other.label) == ("one", "other")
    with pytest.raises(ModelError, match="another simulation"):
        first.remove(other)
    held = []
    model = Model([Row(Cart, Drive())], lambda world: held.append(world.spawn(Cart)))
    Simulation(model, compiled=True).run(2)
    with pytest.raises(ModelError, match="cannot have a load of its own"):
        held[0].load = lambda: 5
    one.load = lambda: 5
    assert (held[0].trips, one.load(), other.load()) == (2, 5, 1)


def test_a_family_is_freed_with_its_runs():
    family = type("Passing", (Agent,), {})
    empty_world().spawn(family)
    gone = weakref.ref(family)
    del family
    for _ in range(3):
        gc.collect()
    assert gone() is None


def test_a_newborn_that_anything_holds_stays_itself():
    class Slotted(Agent):
        __slots__ = ("mark",)

    world = empty_world()
    held = world.spawn(A, n=1)
    weak = weakref.ref(world.spawn(A, n=2))
    world.spawn(A, n=3).note = "mine"
    state = world.spawn(A, n=4)._evsim
    for n in (5, 6, 7):
        world.spawn(A, n=n)
    everyone = world.agents(A)
    assert [(agent.id, agent.n) for agent in everyone] == [(n, n + 1) for n in range(7)]
    assert everyone[0] is held and everyone[1] is weak() and everyone[3]._evsim is state
    assert [hasattr(agent, "note") for agent in everyone] == [n == 2 for n in range(7)]
    world.spawn(Slotted).mark = 1
    assert not hasattr(world.spawn(Slotted), "mark")
    [world.spawn(B) for _ in range(20_000)]  # So many that objects which nobody holds are dropped.
    assert [getattr(agent, "mark", None) for agent in world.agents(Slotted)] == [1, None]
    assert isinstance(world.spawn(B), B) and world.spawn(A) is world.agents(A)[-1]


class Van(Cart): ...


class Lorry(Cart): ...


def test_the_order_of_a_setup_does_not_change_the_code():
    def description(*families):
        model = Model([Row(Cart, Drive())], lambda world: [*map(world.spawn, families)])
        kernel = Simulation(model, compiled=True).world._evsim
        return kernel.program.code.dependencies.description

    assert description(Van, Lorry) == description(Lorry, Van) == description(Cart)


def test_recorded_columns_read_back_as_rows(monkeypatch):
    monkeypatch.setattr(spool, "_BLOCK", 4)
    monkeypatch.setattr(spool, "IN_MEMORY", 12)

    def change(world):
        count = (2, 70, 3, 9)[int(world.now) % 4]
        for cart in world.agents(Cart):
            world.remove(cart)
        for n in range(count):
            world.spawn(Van if n % 3 and count != 9 else Lorry, trips=n, heading=n / 2)

    model = Model([], lambda world: world.every(1, change), record={Cart: ["trips", "heading"]})
    plain, fast = (
        [*Simulation(model, compiled=compiled).run(6.5)._evsim_agents] for compiled in (False, True)
    )
    assert len(plain) > 150 and repr(fast) == repr(plain)


def note(world, agent, number):
    vars(agent)["n"] += number  # So that it stays in Python.


class Post(Interaction):
    duration = 1

    def effect(self, source, target, world):
        world.after(0.5, note, source, source.id + 1)


@pytest.mark.slow
def test_runs_in_threads_keep_their_timers_arguments():
    def totals(count):
        model = Model([Row(A, Post())], lambda world: [world.spawn(A) for _ in range(count)])
        (run := Simulation(model, compiled=True, every=1000)).run(1000.75)
        return [agent.n for agent in run.world.agents(A)]

    expected = [totals(3), totals(4)]
    assert expected[0] == [1000, 2000, 3000]
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(2) as pool:
            assert [*pool.map(totals, (3, 4))] == expected
    finally:
        sys.setswitchinterval(before)


def test_the_core_refuses_wrong_arguments():
    core = empty_world()._evsim.runtime.core
    for arguments in ((), (0, 0), ("0",), (0.5,)):
        with pytest.raises(TypeError):
            core.count(*arguments)
