"""The compilable subset, with Python itself as the oracle."""

import math
from dataclasses import dataclass
from enum import Enum, IntEnum, StrEnum, auto
from functools import partial
from types import SimpleNamespace

import pytest

from evsim import EXCLUSIVE, HERE, SKIP, Agent, Interaction, Row, Torus
from tests.tiny import both_ways, simulate


class Phase(Enum):
    EGG = auto()
    LARVA = auto()


class Rank(IntEnum):
    LOW = 0
    HIGH = 2


class Colour(StrEnum):
    RED = "red"
    BLUE = "blue"


@dataclass(frozen=True)
class Config:
    rate: float = 0.25
    moves: tuple = ((0, 1), (1.5, 0))


CONFIG = Config()
OTHER = Config(rate=1.0)
CAP = None
WEIGHTS = [0.1, 2, 0.7]


class Winged:
    span: float = 2.0


class Bug(Agent):
    phase: Phase = Phase.EGG
    rank: Rank = Rank.LOW
    colour: Colour = Colour.RED
    label: str = "new"
    seen_at: float | None = None
    visits: int | None = None
    mate: "Bug | None" = None
    diary: list = []
    speed = 1
    out: float = 0.0

    def pace(self, boost=0.5):
        return self.speed + boost

    @property
    def adult(self):
        return self.phase is not Phase.EGG


class Moth(Winged, Bug):
    speed = 2.5

    def pace(self, boost=0.5):
        return Bug.pace(self, boost=boost) * self.span


class Timed(Interaction):
    duration = 1
    occupancy = EXCLUSIVE
    scale: float = 2
    mode: str = "bold"
    limit: int | None = None

    @staticmethod
    def twice(value):
        return 2 * value


def note(world, bug, family, phase, label, number, maybe, flag):
    bug.diary.append((world.now, family.__name__, phase, label, number, maybe and maybe.id, flag))


def arithmetic(self, s, t, w):
    x, n = w.random.uniform(-3, 3), w.random.integers(-9, 9)
    terms = [  # All floats: the sum of Python 3.12 and 3.13 rounds an int among them otherwise.
        *(math.sin(x), math.cos(x), math.tan(x), math.exp(x), math.atan2(x, n), math.tanh(x)),
        *(math.log(abs(x)), math.log(abs(x), 3), math.log10(abs(x)), math.sqrt(abs(x))),
        *(x**2, x**3, abs(x) ** 0.5, 2**x, x**-1, math.radians(x), math.degrees(x), math.erf(x)),
        *(x % 0.7, x // 0.7, n / 7, math.fmod(x, 0.7), math.copysign(2.0, x), 1.0 * min(x, n, 1)),
    ]
    whole = [n % 4, n // 4, n**3, -n, n << 3, n >> 1, round(x), round(n / 2), int(x), math.floor(x)]
    s.out = terms[int(w.now) % len(terms)]
    s.visits = whole[int(w.now) % len(whole)] + (x > 0) + divmod(n, 3)[1]
    t.out = sum(terms) + sum(whole) + max(terms) + sorted(terms)[1]


def symbols(self, s, t, w):
    s.phase = w.random.choice((Phase.EGG, Phase.LARVA))
    s.rank = Rank.HIGH if s.adult and t.rank < 1 else Rank.LOW
    s.colour = Colour.BLUE if t.colour == "red" else Colour.RED
    s.label = s.phase.name if t.label in {"new", "EGG"} else w.current.interaction
    s.out = (
        s.phase.value + s.rank * 1.5 + (self.mode == "bold") + (w.current.occupancy == EXCLUSIVE)
    )
    match t.phase:
        case Phase.EGG:
            s.out += 10
        case _:
            s.out += 20 if s.label else 30


def references(self, s, t, w):
    if s.mate and s.mate is not t:
        s.mate.mate = None
    s.seen_at = None if t.seen_at is not None and t.seen_at > 2 else w.now
    s.visits = (s.visits or 0) + (self.limit is None) + (t.mate == s)
    s.mate = t
    s.idle = None if w.random.random() < 0.05 else 0.5


def families(self, s, t, w):
    s.out = s.pace() + t.pace(boost=self.twice(self.scale)) + Moth.speed
    if isinstance(t, Moth):
        t.span += CONFIG.rate
    if w.count(Bug) < 12:
        for bug in (s, t, w.spawn(type(t), at=(s.x + 1, 2), label="young", mate=s)):
            dx, dy = w.random.choice(CONFIG.moves)
            w.move(bug, bug.x + dx, bug.y + dy)
    w.after(0.5, note, s, type(t), t.phase, t.label, t.id, t.mate, s.adult)


def lists(self, s, t, w):
    near = [bug for bug in w.near(s, Bug, 3.0) if bug is not t]
    w.random.shuffle(near)
    best, total = None, 0
    for i, bug in enumerate(near):
        total += WEIGHTS[i % len(WEIGHTS)] * w.distance(s, bug) + w.bearing(s, bug)
        if best is None or bug.out > best.out:
            best = bug
    s.mate = best
    s.out = total + (t in near) + len(w.near(s, Moth, HERE)) + any([b.out > 1 for b in near])  # noqa: C419
    s.heading = w.random.normal(0, 2) + w.random.gamma(0.5, 1) + w.random.triangular(0, 1, 2)
    w.forward(s, w.random.weibull(2, 1) + w.random.lognormal(0, 1))


def identities(self, s, t, w):
    s.out = (CONFIG is OTHER) + 2 * (note is not everything) + 4 * (t.__class__ is Moth) + ~s.id
    s.out += 8 * (s.phase == Rank.LOW) + min([b.id for b in w.agents(Bug) if b is not s]) + t.id
    if CAP is not None:
        s.out = min(s.out, CAP)
    for digit in {10, 9, 1, 33}:
        s.out = s.out * 2 + digit


def large_integers(self, s, t, w):
    odd = 2**62 + 1 + 2 * s.id
    s.visits = (odd > 0.5) + 2 * (odd == 1.5) + 4 * (s.adult is t.adult) + -odd // 7
    s.out = odd * 0.5 + (2**60 * t.id) / 3 + min(odd, w.now) + float(odd)


def everything(world):
    names = (
        "id",
        "x",
        "y",
        "phase",
        "rank",
        "colour",
        "label",
        "seen_at",
        "visits",
        "out",
        "diary",
    )
    return [
        (*(getattr(bug, name) for name in names), bug.mate and bug.mate.id, bug.pace())
        for bug in world.agents(Bug)
    ]


@pytest.mark.parametrize(
    "effect", [arithmetic, symbols, references, families, lists, identities, large_integers]
)
def test_same_as_python(effect):
    interaction = type("Act", (Timed,), {"effect": effect})()
    start = (Bug, Moth, Bug, Moth)
    build = partial(
        simulate, [Row(Bug, interaction, Bug, when_busy=SKIP)], *start, space=Torus(6, 5)
    )
    result = both_ways(partial(build, measures={"all": everything}), 120)
    assert len({repr(sample) for sample in result.series["all"]}) > 8


def test_a_list_is_a_condition():
    row = Row(Bug, Timed(trigger=lambda s, t, w: w.near(s, Moth, 1)))
    start = (Bug, Moth, lambda w: w.spawn(Bug, at=(3, 3)))
    result = both_ways(partial(simulate, [row], *start, space=Torus(6, 6)), 3)
    assert {record.source for record in result.trace} == {0}


def test_an_attribute_of_a_constant_is_in_the_key_whatever_its_name():
    for rate in (1.0, 7.0):
        current = SimpleNamespace(duration=rate)
        row = Row(Bug, Timed(duration=lambda s, t, w: current.duration))  # noqa: B023
        assert both_ways(partial(simulate, [row], Bug), 8).trace[0].end == rate


def test_a_subclass_that_turns_up_late_is_compiled_then():
    def arrive(world):
        class Late(Bug):
            def pace(self, boost=0.5):
                return 99.0

        world.spawn(Late)

    class Walk(Timed):
        def effect(self, source, target, world):
            source.out += source.pace()

    measures = {"out": lambda w: w.values(Bug, "out").tolist()}
    build = partial(simulate, [Row(Bug, Walk())], Bug, lambda w: w.at(2, arrive), measures=measures)
    assert both_ways(build, 4).series["out"][-1] == [6, 198]


def test_python_sees_the_same_agents():
    world = simulate([], space=Torus(3, 2), compiled=True).world
    moth = world.spawn(Moth, span=3, mate=world.spawn(Bug))
    moth.nickname, moth.speed = "Mo", 4
    assert world.agents(Bug) == [moth.mate, moth] and world.agents(Moth)[0] is moth
    assert (isinstance(moth, Bug), moth.__class__, type(moth) == Moth) == (True, Moth, True)  # noqa: E721
    assert (repr(moth), moth.pace(), world.spawn(type(moth)).speed) == ("Moth 1", 13.5, 2.5)
    tiles = world.tile(Bug)
    assert tiles == world.agents(Bug)[3:] and tiles[-1].id == 8
    tiles[0].diary.append(1)
    assert [tile.diary for tile in tiles[:2]] == [[1], []]
    assert world.values(Bug, "phase").tolist() == [Phase.EGG] * 9
    assert world.values(Moth, "span").tolist() == [3, 2]
