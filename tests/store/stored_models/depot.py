"""The kinds of Python value that a model may hold, and code from the files beside it."""

import random
from abc import ABC, abstractmethod
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from decimal import Decimal
from enum import Enum, Flag, IntEnum, StrEnum, auto
from fractions import Fraction
from functools import cache, cached_property, partial, wraps
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from depot_parts import price, prices

from evsim import EXCLUSIVE, WAIT, Agent, Interaction, Model, Row

handled = 0
Pair = namedtuple("Pair", "low high")


class Size(Enum):
    SMALL = 1, 0.5
    LARGE = 2, 1.5

    def __init__(self, number, weight):
        self.weight = weight

    def other(self):
        return Size.LARGE if self is Size.SMALL else Size.SMALL


class Shift(IntEnum):
    DAY = 1
    NIGHT = 2


class Route(StrEnum):
    NORTH = auto()
    SOUTH = auto()


class Care(Flag):
    COLD = auto()
    FRAGILE = auto()


class Stamp(NamedTuple):
    time: float
    size: Size = Size.SMALL


@dataclass(frozen=True, order=True, slots=True)
class Label:
    number: int
    route: Route = Route.NORTH


@dataclass
class Account:
    total: float = 0.0
    labels: list[Label] = field(default_factory=list)

    @cached_property
    def opening(self):
        return self.total + 1

    @property
    def last(self):
        return max(self.labels, default=Label(0))

    @classmethod
    def fresh(cls):
        return cls(cls.fee())

    @staticmethod
    def fee():
        return 2.0


class Scale(ABC):
    @abstractmethod
    def __call__(self, size): ...


class Spring(Scale):
    __slots__ = ("bias",)

    def __init__(self, bias):
        self.bias = bias

    def __call__(self, size):
        return size.weight + self.bias


def doubled(function):
    @wraps(function)
    def twice(*arguments, factor=2):
        return factor * function(*arguments)

    return twice


@doubled
def surcharge(care):
    return care.value


@cache
def ways(n):
    return 1 if n < 2 else ways(n - 1) + ways(n - 2)


def counter():
    count = 0

    def advance():
        nonlocal count
        count += 1
        return count

    return advance


class Dock(Agent):
    """It has a hash of its own, and is a key."""

    code: str = ""

    def __hash__(self):
        return hash(self.code)

    def __eq__(self, other):
        return isinstance(other, Dock) and self.code == other.code


class Clerk(Agent):
    loads = 0  # On the class, and changed during the run.
    size: Size = Size.SMALL
    shift: Shift = Shift.DAY
    care: Care = Care.COLD | Care.FRAGILE
    account: Account = None
    colleague: Agent | None = None
    things: dict = {}


class Timed(Interaction):
    def duration(self, source, target, world):
        things = source.things
        draws = things["numpy"].random() + things["legacy"].rand() + things["python"].random()
        return 0.2 + draws / source.shift


class Load(Timed):
    occupancy = EXCLUSIVE
    slowness = 1.0
    scale = advance = None

    def duration(self, source, target, world):
        return super().duration(source, target, world) * self.slowness

    def effect(self, source, target, world):
        from depot_tax import tax

        global handled
        handled += 1
        Clerk.loads += 1
        things, account = source.things, source.account
        source.size = source.size.other()
        amount = price(self.scale(source.size)) + surcharge(source.care) + ways(handled % 9)
        account.total += tax(amount) + account.opening + things["bounds"].high
        account.labels.append(replace(account.last, number=self.advance()))
        things["view"] += 1
        things["recent"].append(Stamp(world.now, source.size))
        things["by_dock"][target] += 1
        things["sizes"][source.size] += 1
        things["share"] += Fraction(1, 3)
        things["money"] += Decimal("0.10")
        things["day"] += timedelta(days=1)


def total(read, world):
    return float(sum(map(read, world.agents(Clerk))))


def model(slowness: float = 1.0, route: Route = Route.SOUTH, span: tuple[int, int] = (1, 4)):
    def setup(world):
        global handled
        handled = Clerk.loads = prices.quotes = 0
        docks = [world.spawn(Dock, code=code) for code in "ab"]
        shelves = np.arange(12, dtype=np.float32).reshape(3, 4)
        clerks = [world.spawn(Clerk, account=Account.fresh()) for _ in range(3)]
        clerks[0].shift = Shift.NIGHT
        for k, clerk in enumerate(clerks):
            clerk.colleague = clerks[k - 1]
            clerk.things = {
                "numpy": np.random.default_rng(k),
                "legacy": np.random.RandomState(k),
                "python": random.Random(k),
                "shelves": shelves,
                "view": shelves[k, ::2],
                "table": np.array([(1, 2.5)], dtype=[("n", "i4"), ("x", "f8")]),
                "scalars": (np.int16(3), np.float64(0.1), np.bool_(True), 1j, 2**70, float("inf")),
                "recent": deque(maxlen=3),
                "by_dock": defaultdict(int, {docks[0]: 0}),
                "sizes": Counter(),
                "ordered": OrderedDict(b=b"\x00\xff", a=bytearray(b"a")),
                "sets": ({1, 2}, frozenset(docks), range(3), slice(1, None)),
                "bounds": Pair(*span),
                "share": Fraction(0),
                "money": Decimal(0),
                "day": date(2024, 2, 27),
                "world": (world, world.random, world.ledger, world.count),
            }

    def things(world):
        return world.agents(Clerk)[0].things

    load = Load(slowness=slowness, scale=Spring(0.125), advance=counter())
    measures = {
        "total": partial(total, attrgetter("colleague.account.total")),
        "counts": lambda world: [handled, Clerk.loads, prices.quotes],
        "shelves": lambda world: float(things(world)["shelves"].sum()),
        "docks": lambda world: {dock.code: n for dock, n in things(world)["by_dock"].items()},
        "text": lambda world: "={share} {money} {day}, é".format(**things(world)),
        "digits": lambda world: f"{things(world)['sizes'][Size.LARGE]:03} {route}"[:3],
        "recent": lambda world: things(world)["recent"][0].time if handled > 5 else None,
        "label": lambda world: repr(world.agents(Clerk)[1].account.last),
        "busy": lambda world: things(world)["world"][3](Dock) < handled,
    }
    return Model([Row(Clerk, load, Dock, when_busy=WAIT)], setup, measures=measures)
