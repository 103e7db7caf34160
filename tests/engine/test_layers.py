"""What the kernel offers to layers."""

import pytest

from evsim import Agent, ModelError, Row
from evsim.engine.layers import FamilyHooks, RowHooks
from evsim.engine.time import clock
from tests.tiny import ENGINES, A, act, later, on_first, simulate, timeline


def with_hook(hook, base=A):
    return type("Prepared", (base,), {"_evsim_hooks": FamilyHooks(None, before_decision=hook)})


@pytest.mark.parametrize("engine", ENGINES)
def test_a_hook_changes_the_world_before_each_decision_and_takes_no_time(engine):
    def hook(agent, world):
        agent.n += 1
        world.spawn(Agent)
        world.wake(agent)

    family = with_hook(hook)
    row = Row(family, act("Even", 2, trigger=lambda s, t, w: s.n % 2 == 0))
    simulation = simulate([row], family, engine=engine)
    assert timeline(simulation.run(6)) == [("Even", 0, 1, 3, "done"), ("Even", 0, 4, 6, "done")]
    assert simulation.world.count(Agent) == 1 + 4


def test_an_agent_that_its_hook_removes_decides_nothing():
    family = with_hook(lambda agent, world: world.remove(agent))
    assert timeline(simulate([Row(family, act("Act"))], family).run(3)) == []


def test_after_a_change_of_family_the_new_hooks_run_bases_first():
    calls = []
    base = with_hook(lambda agent, world: calls.append("base"))
    new = with_hook(lambda agent, world: calls.append("new"), base)
    old = with_hook(lambda agent, world: world.become(agent, new))
    result = simulate([Row(old, act("Old")), Row(new, act("New"))], old).run(1)
    assert (timeline(result), calls) == ([("New", 0, 0, 1, "done")], ["base", "new"])


def test_changing_family_for_ever_is_a_loop(monkeypatch):
    monkeypatch.setattr(clock, "MOST_DEEP_EVENTS", 2000)
    one = with_hook(lambda agent, world: world.become(agent, other))
    other = with_hook(lambda agent, world: world.become(agent, one))
    with pytest.raises(ModelError, match="Prepared becoming Prepared"):
        simulate([Row(A, act("Act"))], one).run(1)


def test_an_error_in_a_hook_has_its_place_and_the_run_can_go_on():
    family = with_hook(lambda agent, world: 1 / (world.now - 1))
    simulation = simulate([Row(family, act("Act"))], family)
    with pytest.raises(ZeroDivisionError, match="for Prepared 0 at time 1"):
        simulation.run(3)
    assert simulation.run(3).outcomes["Act"]["done"] == 3


@pytest.mark.parametrize("engine", ENGINES)
def test_a_family_may_decide_first(engine):
    first = type("First", (A,), {"_evsim_hooks": FamilyHooks(None, decides_first=bool)})
    result = simulate([Row(A, act("Act"))], A, A, first, A, engine=engine).run(20)
    assert [record.source for record in result.trace][::4] == [2] * 20


@pytest.mark.parametrize("effects", ["start", "end"])
def test_an_interaction_may_be_told_of_an_early_end(effects):
    told, long = [], act("Long", 5)
    long._evsim_hooks = lambda: RowHooks(None, ended_early=lambda a, how: told.append((a.id, how)))
    simulate([Row(A, long)], A, later(7, on_first(A, "interrupt")), effects=effects).run(20)
    assert told == [(0, "interrupted")]
