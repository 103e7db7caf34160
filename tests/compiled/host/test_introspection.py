"""Usual Python on a compiled run's agent gives what it gives in a plain run, or is refused."""

import copy
from abc import ABC
from collections import Counter
from functools import cached_property, partial

import pytest

from evsim import Agent, Model, ModelError, Row, Simulation, Update
from tests.tiny import act, both_ways, later, simulate


class Animal(Agent, ABC):
    kinds = []
    mass: float = 1.0
    meals: list = []
    legs = 4
    den = (0.0, 1.0)

    def __init_subclass__(cls):
        Animal.kinds.append(cls.__name__)

    @cached_property
    def weight(self):
        return 10 * self.mass

    def is_goat(self):
        return type(self) is Goat


class Goat(Animal):
    tag: str


class Kid(Goat):
    pass


def feed(source, target, world):
    if type(source) is Goat:
        source.mass += source.den[1]


def herd(world):
    world.spawn(Goat, tag="a")
    world.spawn(Kid, tag="b", mass=0.5)


def flock(*start, **options):
    return simulate([Row(Animal, act("Feed", effect=feed))], herd, *start, **options)


def public(fields):
    return [(name, copy.copy(value)) for name, value in fields.items() if name != "_evsim"]


def edit(world):
    goat, kid = world.agents(Goat)
    goat.__dict__.update({"mass": 7.5, "note": "fat"})
    goat.__dict__ |= {"tag": "c"}
    vars(goat)["legs"] = 3
    vars(kid)["meals"].append(vars(kid).setdefault("mass", 9.0))
    vars(kid)["gone"] = kid.weight
    del vars(kid)["gone"]


def test_vars_reads_and_writes_the_fields():
    def look(world):
        return [
            (dict(public(vars(a))), len(vars(a)), "legs" in vars(a), "note" in dir(a), a.mass)
            for a in world.agents(Animal)
        ]

    result = both_ways(partial(flock, later(1.5, edit), measures={"all": look}), 3)
    goat, kid = (fields for fields, *_ in result.series["all"][-1])
    assert (goat["mass"], goat["tag"], goat["legs"]) == (9.5, "c", 3)
    assert (kid["meals"], kid["weight"]) == ([0.5], 5)


def test_a_copy_of_vars_keeps_its_values():
    simulation = flock(compiled=True)
    fields = vars(simulation.world.agents(Goat)[0])
    copies = fields.copy(), copy.copy(fields), dict(fields), fields | {}, {} | fields
    simulation.run(2)
    assert (fields["mass"], {each["mass"] for each in copies}) == (3, {1})


def test_a_write_to_vars_that_cannot_be_honoured_is_refused():
    goat, kid = flock(compiled=True).world.agents(Goat)
    for write, reason in [
        (lambda: vars(goat).update(den=(5.0, 5.0)), "den of its own"),
        (lambda: vars(goat).update(mass="heavy"), "cannot hold"),
        (lambda: vars(goat).update(vars(kid)), "_evsim"),
        (lambda: vars(goat).pop("mass"), "cannot lose"),
        (lambda: setattr(goat, "__dict__", {"mass": 2.0}), "cannot be replaced"),
        (lambda: copy.copy(goat), "cannot be copied"),
    ]:
        with pytest.raises(ModelError, match=reason):
            write()
    assert (goat.mass, goat.den) == (1, (0, 1))


def test_the_type_of_an_agent_answers_as_its_family():
    def look(world):
        goat, kid = world.agents(Goat)
        family = type(goat)
        family.seen = (world.now,)
        return [
            (family == Goat, family in (Kid, Animal), Counter(map(type, (goat, kid)))[Kid]),
            (isinstance(kid, family), issubclass(Kid, family), type(goat) is type(kid)),
            (family.mass, family.legs, Goat.seen, repr(family), family.__qualname__),
            (family.__mro__, family.__bases__, sorted(family.__annotations__)),
            (goat.__class__ is Goat, type(goat.mass) is float, goat is not kid),
            (Animal.__subclasses__(), Goat.__subclasses__(), [*Animal.kinds]),
        ]

    last = both_ways(partial(flock, measures={"all": look}), 1).series["all"][-1]
    del Goat.seen
    assert last[-1] == ([Goat], [Kid], ["Goat", "Kid"])


def count_of(family):
    return lambda world: sum(type(agent) is family for agent in world.agents(Agent))


def by_variable(world, family=Goat):
    for agent in world.agents(Agent):
        kind = type(agent)
        if family is not kind:
            return 1


def by_map(world):
    return sum(kind is Goat for kind in map(type, world.agents(Agent)))


def is_kid(kind):
    return kind is Kid


@pytest.mark.parametrize(
    "measure",
    [
        count_of(Goat),
        by_variable,
        partial(by_map),
        lambda world: is_kid(type(world.agents(Goat)[1])),
        lambda world: world.agents(Goat)[0].is_goat(),
    ],
)
def test_is_on_the_type_of_an_agent_is_refused_with_its_line(measure):
    with pytest.raises(ModelError, match=r"(?s)introspection.py, line \d+: .*Write ==.* is "):
        flock(measures={"n": measure}, compiled=True)


def test_is_on_a_type_is_refused_in_timers_updates_and_scripts():
    def check(agent, world):
        agent.mass = type(agent) is Goat

    def afterwards(world):
        return [type(agent) is Goat for agent in world.agents(Goat)]

    world = flock(compiled=True).world
    for use in (
        lambda: world.after(1, by_map),
        lambda: world.add_row(Update(Goat, check, every=1)),
        lambda: Simulation(Model([], herd, updates=[Update(Goat, check, every=1)]), compiled=True),
        lambda: afterwards(world),
    ):
        with pytest.raises(ModelError, match="cannot test type"):
            use()


def test_is_on_a_family_is_allowed_beside_a_type_that_is_only_looked_at():
    def census(world):
        return [
            (type(agent).__name__, family is Kid, type(agent) in (Kid,), type(agent.mass) is float)
            for family in (Goat, Kid)
            for agent in world.agents(family)
        ]

    def afterwards(world):
        return [type(agent.mass) is float for agent in world.agents(Goat)]

    both_ways(partial(flock, measures={"census": census}), 1)
    assert afterwards(flock(compiled=True).world) == [True, True]
