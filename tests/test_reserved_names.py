"""A modeller's private names never meet evsim's, which start with `_evsim`."""

import ast
import inspect
import re

import pytest

import evsim
from evsim import (
    SKIP,
    Agent,
    Cone,
    Interaction,
    Model,
    Row,
    Simulation,
    Torus,
    World,
    bodies,
    explain,
    library,
    minds,
)
from evsim.bodies import Body, Environment

PUBLIC = [getattr(m, name) for m in (evsim, library, minds, bodies) for name in m.__all__]
# Models make these or are given them, but neither subclass them nor give them attributes.
CLOSED = {"Activity", "ActivityGraph", "Behaviour", "Character", "Linear", "Percept", "Reaction"}
CLOSED |= {"Row"}
OPEN = [each for each in PUBLIC if isinstance(each, type) and each.__name__ not in CLOSED]


def taken(names, cls):
    """The private names that a subclass could clash with."""
    mangled = tuple(f"_{base.__name__.lstrip('_')}__" for base in cls.__mro__)
    private = {name for name in names if name.startswith("_") and not name.endswith("_")}
    return {name for name in private if not name.startswith(("_evsim", "_abc_", *mangled))}


def names_of(cls):
    for base in cls.__mro__:
        if base.__module__.startswith("evsim."):
            yield from vars(base)
            yield from inspect.get_annotations(base)
            module = ast.parse(inspect.getsource(inspect.getmodule(base)))
            (body,) = (n for n in module.body if getattr(n, "name", "") == base.__name__)
            yield from re.findall(r"self\.(_[a-z]\w*)", ast.unparse(body))


@pytest.mark.parametrize("cls", OPEN, ids=lambda cls: cls.__name__)
def test_a_class_that_a_model_extends_has_no_private_name(cls):
    assert taken(names_of(cls), cls) == set()


def test_the_classes_that_models_extend_are_among_those():
    assert {Agent, Body, Cone, Environment, Interaction, Simulation, Torus, World} <= set(OPEN)
    assert taken(names_of(Row), Row)


NAMES = """_account _around_begin _before_decision _definition _entered _heading _kernel _note_end
_physics _row _state _summary _timer _unlisted _watcher _z""".split()  # noqa: SIM905


@pytest.mark.parametrize(
    ("base", "space"), [(Agent, Torus), (Agent, Environment), (Body, Environment)]
)
def test_private_names_neither_change_a_run_nor_are_changed_by_it(base, space):
    def build(own):
        walker = type("Walker", (base,), own | {"__annotations__": dict.fromkeys(own, int)})
        greet = type("Greet", (Interaction,), own | {"duration": 1, "occupancy": "exclusive"})

        def setup(world):
            for holder in (world, *(world.spawn(walker, at=(x, x)) for x in (1, 2, 8))):
                for name in own:
                    setattr(holder, name, 2)

        places = {"places": lambda world: [(a.x, a.y) for a in world.agents(walker)]}
        room = type("Room", (space,), dict(own))(9, 9)
        return Model([Row(walker, greet(), walker, within=2, when_busy=SKIP)], setup, room, places)

    plain, named = build({}), build(dict.fromkeys(NAMES, 1))
    simulation = Simulation(named, trace=True)
    assert simulation.run(5) == Simulation(plain, trace=True).run(5)
    assert simulation.result().outcomes["Greet"]["done"] == 5
    assert str(explain(named, agent=0, at=1)) == str(explain(plain, agent=0, at=1))
    for holder in (simulation.world, *simulation.world.agents(Agent)):
        assert {getattr(holder, name) for name in NAMES} == {2}
