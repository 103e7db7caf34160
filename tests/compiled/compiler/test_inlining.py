"""Generator expressions, keys and lambdas, with Python itself as the oracle."""

import math
import operator
import traceback
from enum import IntEnum
from functools import partial
from operator import attrgetter, itemgetter

import pytest

from evsim import Agent, Interaction, Row, Torus
from tests.tiny import both_ways, simulate


class Rank(IntEnum):
    LOW = 0
    HIGH = 2


class Ant(Agent):
    n: int = 0
    load: float = 0.0
    rank: Rank = Rank.LOW
    mate: "Ant | None" = None
    digest: int = 0

    @property
    def odd(self):
        return self.n % 2

    def gap(self, other):
        return abs(self.n - other.n)


def keep(ant, value):
    """Each value changes the digest, and so does its place."""
    ant.digest = (ant.digest * 1009 + value + 1) % (2**40 - 87)


def keep_all(ant, others):
    for other in others:
        keep(ant, other.id)


def lightness(ant):
    return -ant.n


def generators(self, s, t, w):
    ants, limit = w.near(s, Ant, 2.5), w.random.integers(0, 4)
    keep(s, any(w.random.random() < self.chance for _ in ants))
    keep(s, all(w.random.random() < 0.8 for a in ants if a.n < limit))
    keep(s, sum(a.n < limit for a in ants) + sum((a.id for a in ants), start=3))
    s.load = sum(w.random.random() * 10.0**a.n for a in ants for _ in range(a.n))
    s.load += sum((0.1 * a.id for a in ants), 7) + sum((a.n for a in ants), 0.1)
    dx, dy = (w.random.normal(0, sd) for sd in (1, 0.5))
    s.load += dx - dy
    s.mate = next((a for a in ants if w.random.random() < 0.3), None)
    keep(s, next(i for i in range(9) if i > limit) + max((a.n for a in ants), default=-1))
    keep(s, sum(any(b.n == a.n for b in ants if b is not a) for a in ants))
    keep_all(s, list(a for a in (b for b in ants if b.n) if a.id > limit))  # noqa: C400
    keep(s, len([x for x in (a.n if a.n else 7 for a in ants) if x > limit]))


def loops_over_generators(self, s, t, w):
    ants, limit = w.near(s, Ant, 2.5), 0
    later = (
        b for a in ants for b in (c for c in (a, s) if c.n >= limit) if w.random.random() < 0.9
    )
    ants = w.agents(Ant)  # The generator has the first list, but sees each new limit.
    for ant in later:
        limit = (limit + 1) % 3
        if ant.id == 2:
            continue
        if ant.id == s.n:
            break
        keep(s, ant.id)
    else:
        keep(s, len(ants))
    for i in range(3):
        keep(s, min((a.gap(s) * i, -a.id, a) for a in ants)[2].id)
    keep_all(s, [max(ants, key=lambda b: b.gap(a)) for a in ants])


def comprehensions(self, s, t, w):
    for ant in w.near(s, Ant, 1):
        keep(s, ant.id)
    keep_all(s, [ant for ant in w.agents(Ant) if ant.n])
    other = s

    def gap(ant):
        return other.gap(ant)

    keep(s, sum([gap(other) for other in w.agents(Ant)]) + other.id)
    groups = [[a for a in w.agents(Ant) if a.n == n] for n in range(4)]
    keep_all(s, max(groups, key=len))
    groups = [len(groups) for groups in groups]
    keep(s, groups[s.n])
    pair = min(((a.n, a.id, a) for a in w.near(s, Ant, 1)), default=None)
    if pair is not None:
        keep(s, pair[0] + pair[-1].id)


def keys(self, s, t, w):
    ants, near = w.agents(Ant), w.near(s, Ant, 1.5)

    def score(ant: Ant, weight: int = s.n) -> int:
        return ant.n * weight % 3

    keep(s, min(ants, key=lambda a: a.n).id + 10 * max(ants, key=lambda a: a.n).id)
    keep(s, min(ants, key=lightness).id + 10 * max(ants, key=s.gap).id)
    keep(s, max(ants, key=score).id + score(s, weight=2) + min(s.n, -2, 1, key=abs))
    s.mate = min(near, key=lambda a: (a.rank, a.n > 1, w.distance(s, a)), default=None)
    keep(s, max(ants, key=attrgetter("n")).id + min(ants, key=operator.attrgetter("rank", "n")).id)
    keep(s, max(enumerate(ants), key=lambda pair: pair[1].n)[0])
    keep(s, max(((a, a.n) for a in ants), key=itemgetter(1))[0].id)
    keep(s, min((w.random.integers(0, 9) for _ in ants), key=lambda n: n * w.random.random()))
    keep(s, min(ants, key=lambda a: math.nan if a.n == 1 else a.x).id)
    s.load = math.hypot(s.x - w.random.random(), s.y) + math.hypot(s.n, 0.1, s.x)
    s.load += round(w.random.random() * 99, s.n - 1)


def sorting(self, s, t, w):
    ants = w.agents(Ant)
    keep_all(s, sorted(ants, key=lambda a: a.n + w.random.integers(0, 2), reverse=s.n > 1))
    keep_all(s, sorted((a for a in ants if a.n > s.n), key=lambda a: (a.rank, (a.n, -a.x))))
    for n in sorted(a.n for a in ants):
        keep(s, n)
    ants.sort(key=lightness, reverse=True)
    keep_all(s, ants)


def searching_lists(self, s, t, w):
    ants = w.agents(Ant)
    keep(s, ants.index(s))
    ants.remove(s)
    keep_all(s, ants)
    keep(s, [a.rank for a in ants].count(s.rank) + 10 * [a.mate for a in ants].count(None))
    odd = []
    for ant in ants + ants:
        if ant.odd:
            odd.append(ant)
    if odd:
        s.mate = odd[-1]
        odd.remove(s.mate)
        keep(s, odd.count(s.mate) + 10 * odd.index(s.mate))
    for ant in odd:  # It skips the one after each that goes.
        if ant.n > s.n:
            odd.remove(ant)
    keep_all(s, odd)
    numbers = [a.n for a in ants] + [s.n, s.n]
    numbers.remove(float(s.n))
    keep(s, numbers.count(s.n) + 10 * numbers.index(s.n) + 100 * numbers.index(s.n, 2))


class Act(Interaction):
    duration = 1
    chance: float = 0.3

    def begin(self, source, target, world):
        source.n = world.random.integers(0, 4)
        source.rank = Rank.HIGH if world.random.random() < 0.5 else Rank.LOW
        world.move(source, world.random.uniform(0, 6), world.random.integers(0, 6))


def state(world):
    return [(a.digest, a.load, a.mate and a.mate.id) for a in world.agents(Ant)]


def build(*effects, ants=9, **options):
    rows = [Row(Ant, type(f"Act{i}", (Act,), {"effect": f})()) for i, f in enumerate(effects)]
    return simulate(rows, *[Ant] * ants, space=Torus(6, 6), measures={"all": state}, **options)


@pytest.mark.parametrize(
    "effect", [generators, loops_over_generators, comprehensions, keys, sorting, searching_lists]
)
def test_same_as_python(effect):
    result = both_ways(partial(build, effect), 40)
    assert len({repr(sample) for sample in result.series["all"]}) > 30


def failing(self, s, t, w):
    ants, case = w.agents(Ant), w.count(Ant)
    if case == 1:
        s.n = next(a.id for a in ants if a.id > 5)
    if case == 2:
        s.n = max(a.id for a in ants if w.random.random() > 1)
    if case == 3:
        s.n = sum(next(b.id for b in ants if b.id > a.id) for a in ants)
    if case == 4:
        s.mate = min(ants, key=lambda a: w.random.random() / (a.id - 2))
    if case == 5:
        s.mate = min((0, a) for a in ants)[1]
    if case == 6:
        s.n = any(a.mate.n for a in ants if w.random.random() < 0.9)
    if case == 7:
        1 / len([a for a in ants if a.id > 9])
    if case == 8:
        [a for a in ants if a is not s].remove(s)
    if case == 9:
        s.n = [a for a in ants if a is not s].index(s)


@pytest.mark.parametrize("case", range(1, 10))
def test_a_failure_is_pythons_own(case):
    outcomes = []
    for compiled in (False, True):
        simulation = build(failing, ants=case, compiled=compiled)
        with pytest.raises(Exception) as caught:
            simulation.run(5)
        frames = traceback.extract_tb(caught.tb)
        line = [frame.lineno for frame in frames if frame.filename == __file__][-1]
        assert line == failing.__code__.co_firstlineno + 2 * case + 1
        text = str(caught.value) if case < 4 else ""
        outcomes.append((caught.type, text, simulation.world.random.random()))
    assert outcomes[0] == outcomes[1]


def by_getters(self, s, t, w):
    keep(s, max(w.agents(Ant), key=KEY).id + 10 * max(w.agents(Ant), key=attrgetter("odd")).id)


KEY, SHIFT = None, 0


def test_the_cache_key_covers_a_getter(monkeypatch):
    for name in ("n", "x"):
        monkeypatch.setitem(globals(), "KEY", attrgetter(name))
        both_ways(partial(build, by_getters), 5)


def test_the_cache_key_covers_nested_code(monkeypatch):
    def model(inner, factor):
        text = (
            f"lambda self, s, t, w: keep(s, sum(max((1, 2), key=lambda b: {inner}) for _ in (1,)))"
        )
        return eval(f"lambda factor: {text}")(factor)

    digests = []
    cases = [("b * factor + SHIFT * b", 1, 0), ("b * factor + SHIFT * b", -1, 0)]
    cases += [("b * factor + SHIFT * b", 1, -2), ("b * factor - SHIFT * b", 1, -2)]
    for inner, factor, shift in cases:
        monkeypatch.setitem(globals(), "SHIFT", shift)
        simulation = build(model(inner, factor), ants=1, compiled=True)
        simulation.run(1.5)
        digests.append(simulation.world.agents(Ant)[0].digest)
    assert digests == [3, 2, 2, 3]
