"""Pieces for the tiny models that most tests are made of."""

from inspect import signature

import pytest

from evsim import EXCLUSIVE, Agent, Interaction, Model, Simulation
from evsim.native import is_native

ENGINES = ["event", "naive", "single", "parallel"]
HOLDING = ["event", "single", "parallel"]
needs_source = pytest.mark.skipif(is_native(), reason="a kernel built by mypyc cannot be patched")


class A(Agent):
    n: int = 0


class B(Agent):
    n: int = 0


class C(Agent):
    n: int = 0


def act(name, duration=1, **params):
    return Interaction(name=name, duration=duration, **{"occupancy": EXCLUSIVE, **params})


def once(name, duration=1, at=0, **params):
    """An interaction that each source starts at most once, and not before `at`."""
    begun = set()
    begin = params.pop("begin", lambda s, t, w: None)
    return act(
        name,
        duration,
        trigger=lambda s, t, w: s not in begun and w.now >= at,
        begin=lambda s, t, w: (begun.add(s), begin(s, t, w)),
        **params,
    )


def simulate(matrix, *start, space=None, measures=None, **options):
    """`start` holds families to spawn and functions of the world to call, in order."""

    def setup(world):
        for item in start:
            world.spawn(item) if isinstance(item, type) else item(world)

    return Simulation(Model(matrix, setup, space, measures), **{"trace": True, **options})


def later(time, action, *args):
    """For `simulate`: at `time`, spawn a family or call `action(world, *args)`."""
    if isinstance(action, type):
        return lambda world: world.at(time, lambda w: w.spawn(action))
    return lambda world: world.at(time, action, *args)


def on_first(family, verb):
    """A timer's function: world.<verb>(the first living member of the family)."""
    return lambda world: getattr(world, verb)(world.agents(family)[0])


def both_ways(build, until):
    """Run `build(compiled=...)` on both kernels, demand the same result, and give it."""
    plain, compiled = (build(compiled=compiled).run(until) for compiled in (False, True))
    assert compiled.trace[:] == plain.trace[:]
    assert compiled.series == plain.series
    assert compiled == plain
    assert [*compiled.statistics.items()] == [*plain.statistics.items()]
    assert compiled.statistics.notes == plain.statistics.notes
    return plain


def timeline(result, name=None):
    return [
        (r.interaction, r.source, r.start, r.end, r.outcome)
        for r in result.trace
        if name in (None, r.interaction)
    ]


def few_agents(scenario):
    """The parameters that make a bundled scenario's crowd small, if it has one."""
    return {"agents": 40} if "agents" in signature(scenario.model).parameters else {}


def small(scenario):
    return scenario.model(**few_agents(scenario))
