"""Target policies, triage and reaches."""

import math
import random
from collections import Counter

import networkx as nx
import pytest
from scipy.stats import chisquare

from evsim import (
    ALL,
    BY_INTERACTION,
    NEAREST,
    SKIP,
    WAIT,
    Agent,
    AllBest,
    Best,
    Box,
    Cone,
    Filtered,
    Interaction,
    Links,
    Model,
    ModelError,
    Moore,
    Row,
    Torus,
    VonNeumann,
    Weighted,
    explain,
)
from tests.tiny import A, B, C, act, later, once, simulate

VALUES = [1, 3, 0, 3, 2]


def n(source, target, world):
    return target.n


def five(world):
    for x, value in enumerate(VALUES):
        world.spawn(B, at=(x + 1, 0), n=value)


def shares(matrix, *start, until=3000):
    trace = simulate(matrix, five, *start, A, space=Box(9, 9)).run(until).trace
    return Counter(r.targets for r in trace)


def agrees(counts, chances):
    total = sum(counts.values())
    expected = [total * chance / sum(chances.values()) for chance in chances.values()]
    return (
        set(counts) == set(chances)
        and chisquare([counts[k] for k in chances], expected).pvalue > 0.005
    )


@pytest.mark.parametrize(
    ("policy", "count", "targets"),
    [
        (NEAREST, 1, {(0,)}),
        (NEAREST, 3, {(0, 1, 2)}),
        (Best(n), 1, {(1,), (3,)}),
        (Best(n), 3, {(1, 3, 4)}),
        (Best(lambda s, t, w: (t.n, -t.id)), 1, {(1,)}),
        (AllBest(n), ALL, {(1, 3)}),
        (AllBest(n), 3, set()),
        (Filtered(lambda s, ts, w: ts[-2:]), 1, {(3,), (4,)}),
        (Filtered(lambda s, ts, w: (t for t in ts if t.n < 2)), ALL, {(0, 2)}),
        (Filtered(lambda s, ts, w: []), 1, set()),
        (Weighted(n), 4, {(0, 1, 3, 4)}),
        (Weighted(lambda s, t, w: 0), 1, {(0,), (1,), (2,), (3,), (4,)}),
    ],
)
def test_what_a_policy_can_pick(policy, count, targets):
    assert (
        set(shares([Row(A, act("Go"), B, count=count, choose=policy, when_busy=SKIP)], until=60))
        == targets
    )


def test_weights_are_chances():
    assert agrees(
        shares([Row(A, act("Go"), B, choose=Weighted(n), when_busy=SKIP)]),
        {(0,): 1, (1,): 3, (3,): 3, (4,): 2},
    )
    weights = {i: w for i, w in enumerate(VALUES) if w}
    pairs = {
        (i, j): a * b / (9 - a) + a * b / (9 - b)
        for i, a in weights.items()
        for j, b in weights.items()
        if i < j
    }
    assert agrees(
        shares([Row(A, act("Go"), B, count=2, choose=Weighted(n), when_busy=SKIP)]), pairs
    )


@pytest.mark.parametrize(("policy", "lone"), [(None, 1), (BY_INTERACTION, 5)])
def test_random_is_by_pair_or_by_interaction(policy, lone):
    matrix = [
        Row(A, act("Go"), B, choose=policy, when_busy=SKIP),
        Row(A, act("Visit"), C, choose=policy, when_busy=SKIP),
    ]
    assert agrees(shares(matrix, C), {(i,): 1 for i in range(5)} | {(5,): lone})


def test_one_interaction_is_ranked_across_its_rows():
    matrix = [Row(A, act("Go"), family, choose=NEAREST, when_busy=SKIP) for family in (B, C)]
    assert set(shares(matrix, lambda w: w.spawn(C, at=(0.5, 0)), until=30)) == {(5,)}


def test_a_free_target_comes_before_a_better_busy_one():
    matrix = [Row(A, once("Go", 5), B, choose=NEAREST, when_busy=WAIT)]
    trace = simulate(matrix, five, A, later(1, A), space=Box(9, 9)).run(2).trace
    assert [(r.targets, r.start) for r in trace] == [((0,), 0), ((1,), 1)]


def test_a_newcomer_must_pass_a_waiters_filter():
    row = Row(
        A,
        once("Go", 9),
        B,
        choose=Filtered(lambda s, ts, w: [t for t in ts if t.n]),
        when_busy=WAIT,
    )
    good = lambda w: w.spawn(B, n=1)  # noqa: E731
    trace = simulate([row], good, A, later(1, A), later(2, B), later(3, good)).run(4).trace
    assert (trace[1].targets, trace[1].start) == ((4,), 3)


def test_triage_serves_the_most_urgent_and_of_equals_the_oldest():
    row = Row(A, once("Treat", 10), B, when_busy=WAIT, triage=lambda s, t, w: s.n)
    arrivals = [
        later(time, lambda w, n: w.spawn(A, n=n), value) for time, value in enumerate(VALUES)
    ]
    trace = simulate([row], B, *arrivals).run(50).trace
    assert [r.source - 1 for r in sorted(trace, key=lambda r: r.start)] == [0, 1, 3, 4, 2]


def test_explain_says_what_the_policy_did():
    def fates(**options):
        model = Model(
            [Row(A, act("Go"), B, **{"when_busy": SKIP} | options)],
            lambda w: (five(w), w.spawn(A)),
            Box(9, 9),
        )
        return [c.fate for c in explain(model, 5, 0)[0].candidates]

    assert fates(choose=NEAREST, count=2) == ["chosen"] * 2 + ["passed over"] * 3
    assert fates(choose=AllBest(n), count=3) == ["passed over", "too few"] * 2 + ["passed over"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"choose": Best(lambda s, t, w: math.nan)},
            "key must be a number.*in Go by A 5 at time 0",
        ),
        ({"choose": Best(lambda s, t, w: None)}, "key must be a number"),
        ({"choose": Weighted(lambda s, t, w: -1)}, "weight must be"),
        ({"choose": Filtered(lambda s, ts, w: True)}, "must return some of the targets"),
        ({"choose": Filtered(lambda s, ts, w: [s])}, "must return some of the targets"),
        ({"choose": Best(lambda s, t, w: w.remove(t))}, "cannot remove"),
        ({"choose": "nearest"}, "choose must be NEAREST"),
        ({"choose": AllBest(n)}, "Add count=ALL"),
        ({"choose": NEAREST}, "has no space"),
        ({"triage": n, "count": 2}, "triage needs exactly one"),
        ({"within": lambda s, w: 3}, "must return agents"),
        ({"within": lambda s, w: [3]}, "Expected an agent"),
        ({"within": lambda s: []}, r"must take \(source, world\)"),
        ({"within": Moore(1)}, "has no space"),
        ({"within": Links(nx.Graph(), node="place")}, "no field 'place'"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(ModelError, match=message):
        simulate([Row(A, act("Go"), B, **{"when_busy": SKIP} | options)], five, A).run(1)


@pytest.mark.parametrize("space", [Torus(9, 6), Box(9, 6)], ids=["torus", "box"])
def test_shapes_equal_brute_force(space):
    rng = random.Random(1)

    def scatter(world):
        world.tile(B)
        for _ in range(60):
            world.spawn(B, at=(rng.uniform(0, 9), rng.uniform(0, 6)), heading=rng.uniform(-9, 9))

    world = simulate([], scatter, space=space).world
    laps = [(i * 9, j * 6) for i in (-1, 0, 1) for j in (-1, 0, 1)] if space.wraps else [(0, 0)]
    for a in world.agents(B)[::3]:
        d, angle = rng.choice([0, 1, 2, rng.uniform(0, 2.9)]), rng.uniform(0.1, 6)
        ahead = complex(math.cos(a.heading), math.sin(a.heading))
        for shape, inside in [
            (Moore(d), lambda z, d=d: max(abs(z.real), abs(z.imag)) <= d),
            (VonNeumann(d), lambda z, d=d: abs(z.real) + abs(z.imag) <= d),
            (
                Cone(d, angle),
                lambda z, d=d, h=ahead, w=angle: (
                    abs(z) <= d and (z / h).real >= abs(z) * math.cos(w / 2)
                ),
            ),
        ]:
            assert world.near(a, B, shape) == [
                b
                for b in world.agents(B)
                if b is not a
                and any(inside(complex(b.x + i - a.x, b.y + j - a.y)) for i, j in laps)
            ]
    middle = world.agents(B)[22]
    assert [
        sum(b.id < 54 for b in world.near(middle, B, s)) for s in (Moore(1), VonNeumann(1))
    ] == [8, 4]
    with pytest.raises(ModelError, match="radians"):
        Cone(3, 90)


def test_links_follow_arrows_hops_and_changes():
    graph = nx.DiGraph([(0, 1), (1, 2), (2, 3), (4, 0)])
    world = simulate([], *[B] * 6).world
    b = world.agents(B)
    world.remove(b[1])
    assert [world.near(b[0], B, Links(graph, hops)) for hops in (1, 2, 5)] == [[], [b[2]], b[2:4]]
    assert world.near(b[5], B, Links(graph)) == []

    def setup(world):
        world.spawn(C, n=nx.Graph([("a", "b")])), world.spawn(A, n="a")
        world.spawn(B, n="b"), world.spawn(B, n="c")
        world.at(2, lambda w: setattr(w.agents(C)[0], "n", nx.Graph([("c", "a")])))

    row = Row(A, act("Tell"), B, within=Links(lambda w: w.agents(C)[0].n, node="n"), when_busy=SKIP)
    assert [r.targets for r in simulate([row], setup).run(4).trace] == [(2,), (2,), (3,), (3,)]


def test_a_perception_is_checked_again_before_a_waiter_starts():
    sees = lambda s, w: [s, *w.agents(C), *w.agents(B) * 2] if w.now < 3 else []  # noqa: E731
    trace = (
        simulate([Row(A, once("Use", 4), B, within=sees, when_busy=WAIT)], B, C, A, A).run(5).trace
    )
    assert [(r.targets, r.outcome) for r in trace] == [((0,), "done"), ((), "cancelled")]


def test_a_family_that_lacks_a_primitive_is_reported_when_the_row_is_made():
    class Count(Interaction):
        duration, occupancy = 1, "parallel"
        source_needs, target_needs = ("n", "heading"), ("n", "headng", "weigh")

    with pytest.raises(ModelError, match="its target to have headng, weigh, and B.*'heading'"):
        Row(A, Count(), B)
    assert Row(A, Count()).target is None


def test_links_read_a_node_as_it_is_now():
    def setup(world):
        world.spawn(A)
        near, far = world.spawn(B), world.spawn(B, n=2)
        near.n = 1
        world.at(2, lambda w: (setattr(near, "n", 2), setattr(far, "n", 0)))

    row = Row(A, act("Tell"), B, within=Links(nx.path_graph(3), node="n"), when_busy=SKIP)
    assert [r.targets for r in simulate([row], setup).run(4).trace] == [(1,), (1,), (2,), (2,)]
    with pytest.raises(ModelError, match="C 1 has no field 'place'"):
        world = simulate([], type("D", (A,), {"place": 0}), C).world
        world.near(world.agents(A)[0], C, Links(nx.path_graph(3), node="place"))


@pytest.mark.parametrize(
    ("count", "when_busy", "did"),
    [
        (1, WAIT, "waits in Go for one of B 0, B 1"),
        ((3, None), WAIT, "waits in Go for B 0, B 1, C 2"),
        (2, WAIT, "waits in Go for 2 of B 0, B 1, C 2"),
        (ALL, WAIT, "waits in Go for B 0, B 1, C 2"),
        (3, "interrupt", "interrupts B 0, B 1 to start Go on B 0, B 1, C 2"),
    ],
)
def test_a_summary_says_who_is_waited_for_and_who_is_interrupted(count, when_busy, did):
    def setup(world):
        world.spawn(B), world.spawn(B), world.spawn(C)
        world.at(1, lambda w: w.spawn(A))

    go = Row(A, act("Go"), B if count == 1 else Agent, count=count, when_busy=when_busy)
    model = Model([Row(B, act("Work", 5, interruptible=True)), go], setup)
    assert explain(model, 3, 1)[0].summary == f"At time 1, A 3 {did}."
