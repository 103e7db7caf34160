"""Compiled code never goes on with an old value, nor with another kind of number."""

from enum import Enum, IntEnum
from fractions import Fraction
from functools import cached_property, partial

import numpy as np
import pytest

from evsim import Agent, Interaction, ModelError, Row
from tests.tiny import act, both_ways, later, simulate

MODEL = """
import math
from dataclasses import dataclass
from enum import Enum, nonmember
from types import SimpleNamespace
from evsim import Agent, Interaction

@dataclass
class Tariff:
    rate: float = 1.0

    @property
    def double(self):
        return 2 * self.rate

class Grade(Enum):
    A = [1.0]
    BONUS = nonmember(1.0)

class Cell(Agent):
    out: float = 0.0
    home = (1.0, 2.0)

    def size(self):
        return 1.0

class Bud(Cell):
    pass

def scaled(by=1.0, *, steps=[1.0]):
    return by * steps[0]

class Grow(Interaction):
    duration = 1

    def __init__(self):
        self.steps = [1.0]

    def effect(self, s, t, w):
        s.out = library.pi + wave(ZERO) + abs(TABLE[0][0]) + TARIFF.double + scaled()
        s.out += Grade.A.value[0] + Grade.BONUS + s.home[0] + s.size() + self.steps[0]

library, wave, ZERO, TABLE, TARIFF = math, math.sin, 0.0, ([1.0],), Tariff()
first, second = Grow(), Grow()
"""


def grown(change, compiled=True, before=""):
    """Run MODEL, with one statement ahead of the run and one halfway through it."""
    names = {"__name__": __name__}
    exec(MODEL + before, names)
    rows = [Row(names["Cell"], names["first"]), Row(names["Cell"], names["second"])]
    start = names["Cell"], names["Bud"], later(2.5, lambda world: exec(change, names))
    measures = {"out": lambda world: world.values(names["Cell"], "out").tolist()}
    return simulate(rows, *start, measures=measures, compiled=compiled)


CHANGES = [
    ("library = SimpleNamespace(pi=3.0)", "library"),
    ("wave = math.cos", "wave"),
    ("abs = math.exp", "abs"),
    ("ZERO = -0.0", "ZERO"),
    ("TABLE[0][0] = 2.0", "TABLE"),
    ("TARIFF.rate = 2.0", "rate"),
    ("TARIFF = Tariff(); TARIFF.rate = 2.0", "TARIFF"),
    ("Tariff.double = 7.0", "double"),
    ("scaled.__defaults__ = (2.0,)", "scaled.__defaults__"),
    ("scaled.__kwdefaults__['steps'] = [2.0]", "scaled.__kwdefaults__"),
    ("scaled.__kwdefaults__['steps'][0] = 2.0", "scaled.__kwdefaults__"),
    ("scaled.__code__ = (lambda by, *, steps: 5.0).__code__", "scaled.__code__"),
    ("Grade.A.value[0] = 2.0", "value"),
    ("Grade.BONUS = 2.0", "BONUS"),
    ("Bud.home = (5.0, 5.0)", "home"),
    ("Bud.size = lambda self: 2.0", "size"),
    ("second.steps[0] = 2.0", "steps"),
]


@pytest.mark.parametrize(("change", "name"), CHANGES)
def test_a_change_during_the_run_is_refused(change, name):
    with pytest.raises(ModelError, match=f"^{name} changed from"):
        grown(change).run(5)


@pytest.mark.parametrize("change", [CHANGES[place][0] for place in (1, 2, 10, 12, 13, 15)])
def test_a_change_between_runs_compiles_again(change):
    usual = grown("").run(5).series
    assert both_ways(partial(grown, "", before=change), 5).series != usual


def test_an_equal_value_is_no_change():
    both_ways(partial(grown, "TABLE = ([0.5 + len(TABLE) / 2],); ZERO = float('0')"), 5)


def test_an_equal_list_is_watched_in_its_turn():
    simulation = grown("TABLE = ([1.0],); Cell.table = TABLE")
    simulation.run(4)
    simulation.world.agents(Agent)[0].table[0][0] = 2.0
    with pytest.raises(ModelError, match="TABLE changed"):
        simulation.run(5)


class Cell(Agent):
    out: float = 0.0
    n: int = 0

    @cached_property
    def ripe(self):
        return False


def test_a_loop_over_a_set_has_the_order_of_that_set():
    def build(digits, compiled):
        def effect(source, target, world):
            for digit in digits:
                source.n = 10 * source.n + digit

        measures = {"n": lambda world: world.agents(Cell)[0].n}
        row = Row(Cell, act("X", effect=effect))
        return simulate([row], Cell, measures=measures, compiled=compiled)

    sets = frozenset([1, 9]), frozenset([9, 1])  # They collide, so the first comes first.
    assert {both_ways(partial(build, s), 1).series["n"][-1] for s in sets} == {19, 91}


class Metres(float):
    pass


class Loud(str):
    pass


class Rate(float, Enum):
    HALF = 0.5


class Hour(IntEnum):
    NOON = 12

    def __add__(self, other):
        return (int(self) + other) % 12


ODD = [Fraction(1, 3), np.float32(0.1), np.int8(100), Metres(2), Loud("a"), Rate.HALF, Hour.NOON]


class Compare(Interaction):
    duration = 1
    level: float = 0.0

    def effect(self, source, target, world):
        source.n = self.level == 0.5


@pytest.mark.parametrize("odd", ODD, ids=lambda odd: type(odd).__name__)
def test_another_kind_of_number_is_refused_by_name(odd):
    kind = type(odd).__name__
    with pytest.raises(ModelError, match=f"odd is a {kind}"):
        simulate([Row(Cell, act("X", trigger=lambda s, t, w: odd == 0.5))], compiled=True)
    with pytest.raises(ModelError, match=f"level is a {kind}"):
        simulate([Row(Cell, Compare(level=odd))], compiled=True)
    with pytest.raises(ModelError, match=f"Cell.out .* of type {kind}"):
        simulate([], lambda world: world.spawn(Cell, out=odd), compiled=True)


def test_a_float_field_takes_only_integers_that_have_an_equal_float():
    cell = simulate([], compiled=True).world.spawn(Cell, out=2**60)
    for whole in (2**53 + 1, 10**400):
        with pytest.raises(ModelError, match="cannot hold"):
            cell.out = whole
    assert cell.out == 2**60


def test_numpys_usual_numbers_pass_unless_they_would_differ():
    def build(effect, compiled):
        def start(world):
            world.spawn(Cell, out=np.float64(0.3), n=np.int64(2))

        measures = {"out": lambda world: world.agents(Cell)[0].out}
        row = Row(Cell, act("X", effect=effect))
        return simulate([row], start, measures=measures, compiled=compiled)

    def scale(source, target, world):
        source.out *= source.n

    def tally(source, target, world):
        source.out = (source.out > 0) + (source.n > 0)

    assert both_ways(partial(build, scale), 2).series["out"][-1] == 1.2
    assert build(tally, False).run(1).series["out"][-1] == 1  # numpy's True + True
    with pytest.raises(ModelError, match="truth values.*numpy"):
        build(tally, True)


def test_an_agent_or_a_cached_property_is_not_taken_for_a_constant():
    queen = None

    def crown(world):
        nonlocal queen
        queen = world.spawn(Cell)

    with pytest.raises(ModelError, match="queen is an agent"):
        simulate([Row(Cell, act("X", trigger=lambda s, t, w: s is queen))], crown, compiled=True)
    with pytest.raises(ModelError, match="ripe is a cached_property"):
        simulate([Row(Cell, act("X", trigger=lambda s, t, w: s.ripe))], Cell, compiled=True)
