import pytest

from evsim import WAIT, Row, Torus
from evsim.engine.kernel.definition import Definition
from tests.tiny import (
    HOLDING,
    A,
    B,
    C,
    act,
    later,
    needs_source,
    on_first,
    once,
    simulate,
    timeline,
)


def queue(duration=4, patience=None, within=None, **params):
    return Row(A, once("Use", duration, **params), B, 1, within, WAIT, patience)


def arrivals(*times):
    return [later(time, A) for time in times]


def starts(result):
    return [(r.source, r.start, *r.targets) for r in result.trace if r.interaction == "Use"]


@pytest.mark.parametrize("engine", HOLDING)
def test_servers_share_one_queue(engine):
    result = simulate([queue(5)], B, later(1, B), *arrivals(0, 1, 2, 3, 4), engine=engine).run(20)
    assert starts(result) == [(1, 0, 0), (3, 1, 2), (4, 5, 0), (5, 6, 2), (6, 10, 0)]


def test_waiters_come_before_the_targets_own_plans():
    result = simulate([queue(), Row(B, act("Work", 3))], B, *arrivals(1, 2)).run(12)
    assert [r[2] for r in timeline(result)] == [0, 3, 7, 11]


def test_patience_runs_out_after_the_offers():
    log = []
    row = queue(patience=3, abandon=lambda s, t, w, p: (log.append((t, p)), w.remove(s)))
    trace = simulate([row], B, *arrivals(0, 1, 2)).run(20).trace
    assert [(r.start, r.end, r.outcome, r.targets) for r in trace] == [
        (0, 4, "done", (0,)),
        (4, 8, "done", (0,)),
        (None, 5, "expired", ()),
    ]
    assert log == [(None, 0)]


@pytest.mark.parametrize("engine", HOLDING)
def test_no_patience_means_balking_on_each_row_in_turn(engine):
    matrix = [queue(9, patience=0), queue(9, patience=0, at=1), Row(A, act("Shrug", 20))]
    result = simulate(matrix, B, *arrivals(0, 1), engine=engine).run(5)
    assert timeline(result)[1:] == [
        ("Use", 2, None, 1, "expired"),
        ("Use", 2, None, 1, "expired"),
        ("Shrug", 2, 1, None, "open"),
    ]


def test_the_duration_is_drawn_at_the_start():
    result = simulate([queue(lambda s, t, w: 4 + w.now)], B, *arrivals(0, 1)).run(20)
    assert [r[2:4] for r in timeline(result)] == [(0, 4), (4, 12)]


@pytest.mark.parametrize("change", [lambda w, a: setattr(a, "n", 1), lambda w, a: w.move(a, 5, 5)])
def test_a_waiter_that_no_longer_fits_is_passed_over(change):
    row = queue(within=1, prerequisite=lambda s, t, w: s.n == 0)
    spoil = later(3, lambda w: change(w, w.agents(A)[1]))
    result = simulate([row], B, *arrivals(0, 1, 2), spoil, space=Torus(9, 9)).run(20)
    assert timeline(result)[1:] == [("Use", 2, None, 4, "cancelled"), ("Use", 3, 4, 8, "done")]


@pytest.mark.parametrize("effects", ["start", "end"])
@pytest.mark.parametrize(
    "ending", [on_first(B, "remove"), on_first(A, "remove"), on_first(A, "interrupt")]
)
def test_a_wait_that_ends_any_other_way_is_cancelled(effects, ending):
    matrix = [Row(B, act("Work", 9)), queue(patience=5, within=1)]
    start = B, later(1, A), later(2, ending)
    result = simulate(matrix, *start, space=Torus(9, 9), effects=effects).run(3)
    assert timeline(result, "Use")[0] == ("Use", 1, None, 2, "cancelled")


def test_a_new_server_takes_the_oldest_waiter_that_it_fits():
    row = queue(9, prerequisite=lambda s, t, w: t.n == 0 or s.id > 2)
    hire = later(3, lambda w: setattr(w.spawn(B), "n", 1))
    assert starts(simulate([row], B, *arrivals(0, 1, 2), hire).run(8))[1:] == [(2, None), (3, 3, 4)]


@needs_source
def test_a_newcomer_is_shown_only_to_the_waiters_in_reach(monkeypatch):
    places = [lambda w, x=x: [w.spawn(f, at=(x, 0)) for f in (A, A, B)] for x in range(0, 300, 3)]
    simulation = simulate([queue(9, within=1)], *places, space=Torus(300, 3))
    simulation.run(1)
    tested, fits = [], Definition.still_possible
    monkeypatch.setattr(
        Definition,
        "still_possible",
        lambda k, wait, *a, **kw: tested.append(wait) or fits(k, wait, *a, **kw),
    )
    simulation.world.spawn(B, at=(30, 1))
    assert simulation.run(2).interactions == 101
    assert len(set(tested)) == 1


def test_a_change_of_shift_keeps_the_queue_in_order():
    relieve = later(4, lambda w: (w.remove(w.agents(B)[0]), w.spawn(B)))
    matrix = [Row(B, act("Work", 9, trigger=lambda s, t, w: s.id == 0)), queue(1)]
    result = simulate(matrix, B, *arrivals(1, 2, 3), relieve).run(9)
    assert starts(result) == [(1, 4, 4), (2, 5, 4), (3, 6, 4)]


@pytest.mark.parametrize("effects", ["start", "end"])
def test_a_server_woken_by_its_own_effect_serves_when_it_is_free(effects):
    class Late(B):
        n = 1

    def clock_in(source, target, world):
        world.after(0 if effects == "end" else 2.5, lambda w: setattr(source, "n", 0))
        world.wake(source)

    matrix = [
        queue(9, prerequisite=lambda s, t, w: t.n == 0),
        Row(Late, once("In", 3, effect=clock_in)),
    ]
    result = simulate(matrix, B, Late, *arrivals(0, 1), effects=effects).run(8)
    assert starts(result) == [(2, 0, 0), (3, 3, 1)]


def test_agents_that_all_wait_for_each_other_all_get_on():
    matrix = [Row(C, act("Meet", lambda s, t, w: w.random.uniform(1, 2)), C, when_busy=WAIT)]
    trace = simulate(matrix, *[C] * 5).run(100).trace
    assert {
        a for r in trace if r.outcome == "done" and r.end > 90 for a in (r.source, *r.targets)
    } == set(range(5))
