import pickle
from typing import ClassVar

import pytest

from evsim import SKIP, Agent, Interaction, ModelError, Row, Simulation, Torus
from evsim.scenarios import sheep
from tests.tiny import A, B, act, simulate


class Herd(Agent):
    seen: list = [[]]
    name: str
    limit: ClassVar[int] = 3
    unannotated = 1


class Calf(Herd):
    name = "calf"
    idle = None


def test_fields():
    world = simulate([]).world
    first, second = world.spawn(Herd, name="a", heading=1.5), world.spawn(Calf)
    first.seen[0].append(1)
    assert (first.seen, second.seen, Herd.seen) == ([[1]], [[]], [[]])
    assert (first.name, first.heading, first.idle) == ("a", 1.5, 1.0)
    assert (second.name, second.idle, second.x, second.y) == ("calf", None, 0, 0)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "Herd.name has no default"),
        ({"nme": "a"}, "Did you mean 'name'"),
        ({"name": "a", "x": 1}, r"at=\(x, y\)"),
        ({"name": "a", "unannotated": 2}, "needs an annotation"),
        ({"name": "a", "limit": 2}, "no field 'limit'"),
        ({"name": "a", "at": 3}, "at must be a point"),
        ({"name": "a", "at": (1, float("nan"))}, "y of at must be finite"),
    ],
)
def test_a_bad_spawn_changes_nothing(fields, message):
    world = simulate([]).world
    with pytest.raises(ModelError, match=message):
        world.spawn(Herd, **fields)
    assert world.spawn(A).id == 0


@pytest.mark.parametrize("name", ["id", "alive", "x", "y"])
def test_built_in_attributes_belong_to_the_world(name):
    with pytest.raises(ModelError, match=f"A 0.{name} cannot be set"):
        setattr(simulate([]).world.spawn(A), name, 1)


def test_ids_snapshots_and_removal():
    world = simulate([], space=Torus(5, 5)).world
    a, b, c = world.spawn(Calf, at=(1, 2)), world.spawn(B), world.spawn(Herd, name="c")
    snapshot = world.agents(Herd)
    world.remove(a)
    assert (snapshot, world.agents(Herd), world.agents(Agent)) == ([a, c], [c], [b, c])
    assert (world.count(Calf), a.alive, a.id, a.x, a.y) == (0, False, 0, 1, 2)
    assert world.spawn(A, at=a).id == 3


def test_things_that_are_not_this_worlds_agents():
    world, stranger = simulate([]).world, simulate([]).world.spawn(A)
    with pytest.raises(ModelError, match="another simulation"):
        world.remove(stranger)
    with pytest.raises(ModelError, match="Expected an agent, not None"):
        world.wake(None)
    with pytest.raises(ModelError, match="must be a family"):
        world.count(stranger)
    with pytest.raises(ModelError, match="no space"):
        world.forward(world.spawn(A), 1)


def test_a_model_runs_the_same_twice_even_side_by_side():
    model = sheep.model(jitter=0.2, when_busy="wait")
    first, second, other = (Simulation(model, seed=seed, trace=True) for seed in (1, 1, 2))
    for until in range(1, 6):
        results = [simulation.run(until) for simulation in (first, other, second)]
    assert results[0] == results[2] != results[1]


def test_an_interactions_own_state_starts_afresh_in_each_run():
    class Sell(Interaction):
        duration = 1
        stock: int = 3

        def trigger(self, source, target, world):
            return self.stock > 0

        def effect(self, source, target, world):
            self.stock -= 1

    sell = Sell()
    assert [simulate([Row(A, sell)], A).run(9).interactions for _ in range(2)] == [3, 3]
    with pytest.raises(ModelError, match="Sell.stock was changed"):
        simulate([Row(A, sell)], lambda w: setattr(sell, "stock", 9)).run(1)


def test_results():
    seen = []
    simulation = simulate(
        [Row(A, act("X", 2), B, when_busy=SKIP)], A, B, measures={"m": lambda w: ({"k": seen},)}
    )
    simulation.run(0)
    seen.append(1)
    result = simulation.run(3)
    assert [m[0]["k"] for m in result.series["m"]] == [[], [1], [1], [1]]
    assert result.to_pandas()["time"].tolist() == [0, 1, 2, 3]
    assert result.to_pandas("trace")["outcome"].tolist() == ["done", "open"]
    assert result.trace[-1] == result.trace[1:][0]
    assert pickle.loads(pickle.dumps(result)) == result
    assert simulate([Row(A, act("X"))], A, trace=False).run(3).trace == []


def test_a_set_of_agents_has_the_same_order_in_every_run():
    def order(padding):
        world = simulate(
            [], *[lambda w: (w.spawn(A), padding.append([0] * len(padding)))] * 50
        ).world
        return [agent.id for agent in set(world.agents(A)[::-3])]

    assert order([]) == order([1, 2, 3])


def test_what_a_model_notes_on_a_timer_does_not_change_when_it_fires():
    times = []

    def start(world):
        world.every(2, lambda w: times.append(w.now)).period = 10**12

    simulate([], start).run(5)
    assert times == [0, 2, 4]
