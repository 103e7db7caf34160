from collections import Counter

import pytest
from scipy.stats import chisquare

from evsim import HERE, INTERRUPT, PARALLEL, SKIP, WAIT, ModelWarning, Row, Torus
from tests.tiny import A, B, C, act, later, on_first, once, simulate, timeline


def test_the_first_priority_with_a_tuple_wins_and_lower_ones_are_not_asked():
    matrix = [
        Row(A, act("Low", trigger=lambda s, t, w: 1 / 0), priority=-1),
        Row(A, act("Middle")),
        Row(A, act("High", prerequisite=lambda s, t, w: False), priority=5),
    ]
    assert timeline(simulate(matrix, A).run(1)) == [("Middle", 0, 0, 1, "done")]


def test_the_choice_is_uniform_over_tuples_not_rows():
    matrix = [Row(A, act("Alone")), Row(A, act("With"), B, when_busy=SKIP)]
    counts = Counter(r.targets for r in simulate(matrix, A, B, B, B).run(2000).trace)
    assert len(counts) == 4
    assert chisquare(list(counts.values())).pvalue > 0.001


def test_a_trigger_is_asked_once_per_candidate_in_id_order_and_never_of_oneself():
    asked = []
    places = [(1, 1), (1.9, 1.9), (0.1, 0.1), (1, 2), (1, 2.01), (1.5, 1.5)]
    start = [lambda w, at=at: w.spawn(A, at=at) for at in places]

    def note(source, target, world):
        if source.id == 0:
            asked.append(target.id)

    matrix = [
        Row(A, act("X", trigger=note), A, within=within, when_busy=SKIP)
        for within in (1, HERE, None)
    ]
    simulate(matrix, *start, space=Torus(9, 9)).run(0.5)
    assert asked == [3, 5, *(1, 5), *(1, 2, 3, 4, 5)]


def test_a_subclass_gets_its_familys_rows_and_is_its_target():
    class Young(A):
        pass

    class Small(B):
        pass

    result = simulate(
        [Row(A, act("X"), B, when_busy=SKIP), Row(Small, once("Own", at=9))], Young, Small, B
    ).run(9)
    assert {(r.source, *r.targets) for r in result.trace} == {(0, 1), (0, 2)}


@pytest.mark.parametrize(
    ("engine", "exclusive", "parallel"),
    [("event", 1, 3), ("parallel", 1, 3), ("single", 1, 1), ("naive", 3, 3)],
)
def test_how_many_may_share_a_target(engine, exclusive, parallel):
    for params, expected in (({}, exclusive), ({"occupancy": PARALLEL}, parallel)):
        result = simulate(
            [Row(A, act("X", **params), B, when_busy=SKIP)], A, A, A, B, engine=engine
        ).run(1)
        assert result.interactions == expected


def test_a_parallel_target_goes_about_its_business():
    matrix = [Row(A, act("Watch", 5, occupancy=PARALLEL), B), Row(B, act("Work", 2))]
    assert [r[2] for r in timeline(simulate(matrix, A, B).run(5), "Work")] == [0, 2, 4]


def test_a_held_agent_is_asked_the_instant_it_is_free():
    matrix = [Row(A, once("Hold", 2.25), B, when_busy=SKIP), Row(B, once("Own", at=1))]
    assert timeline(simulate(matrix, A, B).run(5), "Own") == [("Own", 1, 2.25, 3.25, "done")]


@pytest.mark.parametrize(
    ("free", "cuts", "chosen"), [(1, 1, "Free"), (0, 1, "Cut"), (0, 0, "Wait")]
)
def test_free_beats_interrupting_which_beats_waiting(free, cuts, chosen):
    matrix = [
        Row(B, act("Work", 9, interruptible=bool(cuts))),
        Row(A, act("Wait"), B, when_busy=WAIT),
        Row(A, act("Cut"), B, when_busy=INTERRUPT),
        Row(A, act("Free"), C, when_busy=SKIP),
    ]
    for seed in range(5):
        trace = simulate(matrix, B, later(1, A), *[C] * free, seed=seed).run(1.5).trace
        assert trace[1].interaction == chosen


def test_idle_and_sleep():
    asked = []
    matrix = [Row(A, act("X", trigger=lambda s, t, w: asked.append((s.id, w.now))))]
    start = (lambda w: w.spawn(A, idle=None), lambda w: w.spawn(A, idle=2.5))
    simulate(matrix, *start, later(3, on_first(A, "wake"))).run(6)
    assert sorted(asked) == [(0, 0), (0, 3), (1, 0), (1, 2.5), (1, 5)]


def test_a_sleeper_wakes_when_a_claim_on_it_ends():
    matrix = [Row(A, once("Own", at=1)), Row(B, once("Poke", at=4), A, when_busy=SKIP)]
    result = simulate(matrix, lambda w: w.spawn(A, idle=None), B).run(9)
    assert timeline(result, "Own") == [("Own", 0, 5, 6, "done")]


def test_passive_agents_cost_no_events():
    simulation = simulate([Row(A, act("X"), B, when_busy=SKIP)], *[B] * 100)
    assert simulation._evsim.kernel.activation.pending() == []


def test_starvation_is_counted_and_reported_once():
    matrix = [Row(B, act("Work", 1000)), Row(A, act("Meet"), B, when_busy=SKIP)]
    simulation = simulate(matrix, B, B, later(0.5, A))
    with pytest.warns(ModelWarning, match=r"A: Meet -> B is starved.*100.0%.*WAIT.*INTERRUPT"):
        simulation.run(50)
    assert len(simulation.run(60).warnings) == 1
    assert simulation.world.ledger.blocked("Meet") == 120


def test_a_tuple_that_was_not_wanted_anyway_is_not_starved():
    matrix = [
        Row(B, act("Work", 1000)),
        Row(A, act("Meet", trigger=lambda s, t, w: False), B, when_busy=SKIP),
    ]
    simulation = simulate(matrix, B, later(0.5, A))
    assert simulation.run(50).warnings == []
    assert simulation.world.ledger.blocked("Meet") == 0
