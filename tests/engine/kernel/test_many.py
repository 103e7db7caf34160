"""Rows with a count."""

from collections import Counter
from itertools import combinations

import pytest
from scipy.stats import chisquare

from evsim import ALL, INTERRUPT, PARALLEL, SKIP, WAIT, ModelError, ModelWarning, Row, audit
from tests.tiny import A, B, C, act, later, on_first, once, simulate


def starts(result, name):
    return [
        (r.source, r.targets, r.start, r.outcome) for r in result.trace if r.interaction == name
    ]


def hogs(*lengths, **params):
    """Keeps B number i busy from 0 for lengths[i]."""
    hog = once(
        "Hog",
        lambda s, t, w: lengths[s.id],
        prerequisite=lambda s, t, w: s.id < len(lengths),
        **params,
    )
    return Row(B, hog)


@pytest.mark.parametrize(
    ("count", "sizes"),
    [
        (2, [2, 2]),
        (5, [5]),
        (6, []),
        ((2, 3), [3, 2]),
        (range(3, 5), [4]),
        ((2, None), [5]),
        (ALL, [5]),
    ],
)
def test_all_the_targets_at_once_or_none(count, sizes):
    result = simulate(
        [Row(A, act("Lift"), B, count=count, when_busy=SKIP)], *[B] * 5, *[A] * 3
    ).run(0.5)
    assert [len(r.targets) for r in result.trace] == sizes and not audit(result).violations


def test_the_methods_get_tuples():
    seen = []
    note = lambda name: lambda s, t, w: seen.append((name, tuple(b.id for b in t))) or 1  # noqa: E731
    names = ("trigger", "prerequisite", "duration", "begin", "effect")
    simulate(
        [Row(A, act("Lift", **{n: note(n) for n in names}), B, count=2, when_busy=SKIP)], B, B, A
    ).run(1)
    tests = [("trigger", (0,)), ("prerequisite", (0,)), ("trigger", (1,)), ("prerequisite", (1,))]
    end = [("prerequisite", (0,)), ("prerequisite", (1,)), ("effect", (0, 1))]
    assert seen == [*tests, ("duration", (0, 1)), ("begin", (0, 1)), *end]


def test_every_combination_is_equally_likely():
    trace = simulate([Row(A, act("Lift"), B, count=3, when_busy=SKIP)], *[B] * 6, A).run(4000).trace
    counts = Counter(r.targets for r in trace)
    assert set(counts) == set(combinations(range(6), 3))
    assert chisquare([*counts.values()]).pvalue > 0.01


def test_combinations_are_never_listed():
    (record,) = (
        simulate([Row(A, act("Call"), B, count=1000, when_busy=SKIP)], *[B] * 2000, A)
        .run(0.5)
        .trace
    )
    assert len(set(record.targets)) == 1000


def test_a_waiter_reserves_targets_as_they_come_free():
    matrix = [
        hogs(2, 5),
        Row(A, once("Lift"), B, count=2, when_busy=WAIT),
        Row(C, act("Grab"), B, when_busy=SKIP),
    ]
    simulation = simulate(matrix, B, B, later(1, A), later(3, C))
    simulation.run(4)
    assert simulation.world.ledger.holder(simulation.world.agents(B)[0]).interaction == "Lift"
    result = simulation.run(6)
    assert starts(result, "Lift") == [(2, (0, 1), 5, "done")] and not starts(result, "Grab")
    assert simulation.world.ledger.utilisation(simulation.world.agents(B)[0]) == 3 / 6


def test_a_large_request_is_not_starved_by_small_ones():
    small = Row(C, act("Sip", lambda s, t, w: w.random.uniform(0.5, 1.5)), B, when_busy=WAIT)
    matrix = [small, Row(A, once("Lift"), B, count=3, when_busy=WAIT)]
    ((*_, start, outcome),) = starts(
        simulate(matrix, *[B] * 3, *[C] * 6, later(5, A)).run(20), "Lift"
    )
    assert 5 < start < 5 + 2 * 1.5 and outcome == "done"


@pytest.mark.parametrize(
    ("count", "expected"), [((2, 4), ((0, 1, 2), 3)), (ALL, ((0, 1, 2, 3), 9))]
)
def test_a_range_starts_with_enough_and_all_waits_for_everyone(count, expected):
    matrix = [hogs(2, 3, 3, 9), Row(A, once("Meet"), B, count=count, when_busy=WAIT)]
    assert starts(simulate(matrix, *[B] * 4, later(1, A)).run(11), "Meet")[0][1:3] == expected


@pytest.mark.parametrize(
    ("event", "spare", "expected"),
    [
        (on_first(B, "remove"), True, (3, (1, 2), 7, "done")),
        (on_first(B, "remove"), False, (2, (), None, "open")),
        (on_first(B, "interrupt"), False, (2, (), None, "cancelled")),
        (lambda w: setattr(w.agents(B)[0], "n", 1), True, (3, (1, 2), 7, "done")),
    ],
)
def test_losing_a_reserved_target(event, spare, expected):
    lift = once("Lift", prerequisite=lambda s, t, w: not t[0].n)
    matrix = [hogs(2, 5, 7), Row(A, lift, B, count=2, when_busy=WAIT)]
    result = simulate(matrix, *[B] * (2 + spare), later(1, A), later(3, event)).run(9)
    assert starts(result, "Lift")[0] == expected


def test_patience_gives_back_what_was_reserved():
    lift = act("Lift", trigger=lambda s, t, w: w.now == 1)
    matrix = [hogs(2, 9), Row(A, lift, B, count=2, when_busy=WAIT, patience=3)]
    matrix.append(Row(C, once("Grab"), B, when_busy=WAIT))
    result = simulate(matrix, B, B, later(1, A), later(3, C)).run(6)
    assert starts(result, "Lift")[0][3] == "expired" and starts(result, "Grab")[0][1:3] == ((0,), 4)


def test_only_as_many_are_interrupted_as_are_needed():
    matrix = [
        hogs(9, 9, 9, interruptible=True),
        Row(A, once("Lift"), B, count=2, when_busy=INTERRUPT),
    ]
    result = simulate(matrix, *[B] * 4, later(0.5, A)).run(1)
    assert 3 in starts(result, "Lift")[0][1] and result.outcomes["Hog"]["interrupted"] == 1


def test_removing_one_target_aborts_and_frees_the_rest():
    for occupancy in ("exclusive", PARALLEL):
        matrix = [Row(A, once("Lift", 5, occupancy=occupancy), B, count=2, when_busy=SKIP)]
        simulation = simulate(matrix, B, B, A, later(1, on_first(B, "remove")))
        assert simulation.run(2).trace[0].outcome == "aborted"
        assert simulation.world.ledger.holder(simulation.world.agents(B)[0]) is None


def test_each_target_is_kept_on_its_own():
    take = Row(A, once("Take", 2, keeps=True), B, count=3, when_busy=SKIP)
    release = lambda n: lambda w: w.release(w.agents(B)[n])  # noqa: E731
    trace = simulate([take], B, B, B, A, later(1, release(1)), later(4, release(0))).run(5).trace
    assert [(r.targets, r.start, r.end) for r in trace[1:]] == [
        ((0,), 2, 4),
        ((1,), 2, 2),
        ((2,), 2, None),
    ]


def test_a_deadlock_through_a_reservation_is_reported():
    matrix = [
        Row(
            C,
            once("Take", keeps=True, prerequisite=lambda s, t, w: t.id == 0),
            B,
            priority=1,
            when_busy=SKIP,
        ),
        Row(C, once("Want", at=3, prerequisite=lambda s, t, w: t.id == 1), B, when_busy=WAIT),
        Row(A, once("Lift", at=2), B, count=2, when_busy=WAIT),
    ]
    with pytest.warns(ModelWarning, match="B 0, which C 2 keeps.*B 1, which A 3 has reserved"):
        simulate(matrix, B, B, C, A).run(9)


@pytest.mark.parametrize(
    "count", [0, -1, 2.0, "all", None, (2, 1), (0, 3), (None, 2), range(0), (1, 2, 3)]
)
def test_bad_counts(count):
    with pytest.raises(ModelError, match="count must be a whole number"):
        Row(A, act("Lift"), B, count=count, when_busy=SKIP)
    with pytest.raises(ModelError, match="no target family"):
        Row(A, act("Lift"), count=2)


def test_a_condition_that_expects_the_whole_group_is_told_why():
    row = Row(
        A, act("Lift", prerequisite=lambda s, t, w: t[0].n == t[1].n), B, count=2, when_busy=SKIP
    )
    with pytest.raises(IndexError, match="tuple of one"):
        simulate([row], B, B, A).run(1)
