"""Warnings about queues: deadlock, overlooked waiters and pre-emption that cannot happen."""

import pytest

from evsim import (
    INTERRUPT,
    QUEUE,
    SKIP,
    Box,
    Model,
    ModelError,
    ModelWarning,
    Row,
    Simulation,
    Update,
)
from evsim.service import Arrivals, Roster
from tests import ward
from tests.engine.kernel.test_duty import away
from tests.engine.kernel.test_queues import D, Urgent, come, queue, serve
from tests.tiny import HOLDING, A, B, C, act, later, on_first, once, simulate

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")


def crossing(*start, processes=(), second=(C, B), **options):
    """An A keeps a B and queues for a C, and a D does the opposite."""
    rows = [
        row
        for source, first, then in ((A, B, second[0]), (D, C, second[1]))
        for row in (
            queue(source, once("Take", keeps=True), first, priority=1),
            queue(source, act("Use"), then, **options),
        )
    ]

    def setup(world):
        for each in (A, D, B, C, *start):
            world.spawn(each) if isinstance(each, type) else each(world)

    return Simulation(Model(rows, setup, processes=processes))


@pytest.mark.parametrize("options", [{}, {"within": lambda s, w: w.agents(B) + w.agents(C)}])
def test_a_cycle_through_queues_is_reported(options):
    (warning,) = crossing(**options).run(9).warnings
    assert "Deadlock since time 1" in warning
    assert "A 0 waits in Use for C 3, which D 1 keeps" in warning
    assert "D 1 waits in Use for B 2, which A 0 keeps" in warning


def test_a_cycle_through_a_reservation_is_reported():
    rows = [
        queue(A, once("Take", keeps=True), B, priority=1),
        queue(A, act("Use"), C),
        queue(D, act("Both"), (B, C), urgency=1),
    ]
    (warning,) = simulate(rows, A, B, C, later(0.5, D)).run(9).warnings
    assert "D 3 waits in Both for B 1, which A 0 keeps" in warning
    assert "A 0 waits in Use for C 2, which D 3 has reserved" in warning


def test_a_free_target_that_does_not_fit_hides_no_cycle():
    simulation = crossing(later(0.5, B), later(0.5, C), within=lambda s, w: first_of(w))

    def first_of(world):
        return [world.agents(B)[0], world.agents(C)[0]]

    assert "Deadlock" in simulation.run(9).warnings[0]


def test_waiters_that_want_each_other_and_keep_nothing():
    rows = [
        queue(A, act("Meet"), (B, C), reserve=False),
        queue(B, act("Visit", trigger=lambda s, t, w: w.now > 0), A),
    ]
    (warning,) = simulate(rows, A, B, later(5, C)).run(9).warnings
    assert "A 0 waits in Meet for B 1, which waits too" in warning and "reserve=False" in warning


@pytest.mark.parametrize(
    "how",
    [
        lambda: crossing(patience=100),
        lambda: crossing(processes=[Arrivals(C, times=[50])]),
        lambda: crossing(processes=[Roster(C, [(0, 1), (50, 2)])]),
        lambda: crossing(C, lambda w: w.off_duty(w.agents(C)[1])),
        lambda: crossing(second=((C, C), B)),  # It waits for a birth, whatever is released.
    ],
)
def test_a_target_that_may_yet_come_is_no_deadlock(how):
    assert how().run(9).warnings == []


@pytest.mark.parametrize("process", [Arrivals(C, times=[]), Roster(C, 1), Arrivals(Urgent, 1)])
def test_a_process_that_brings_no_target_hides_no_deadlock(process):
    assert "Deadlock" in crossing(processes=[process]).run(9).warnings[0]


def test_a_waiter_that_a_row_may_interrupt_is_in_no_deadlock():
    rows = [
        queue(A, once("Take", keeps=True), B, priority=1),
        queue(A, act("Again", interruptible=True), B),
    ]
    assert "A 0 waits in Again for B 1, which A 0 keeps" in simulate(rows, A, B).run(9).warnings[0]
    rows.append(Row(C, once("Fetch", at=20), A, when_busy=INTERRUPT))
    assert simulate(rows, A, B, C).run(9).warnings == []


def test_a_long_queue_behind_a_moving_line_is_no_deadlock():
    rows = [
        queue(A, once("Take", keeps=True), B, priority=1),
        queue(A, serve(duration=100), C),
    ]
    assert simulate(rows, C, *[B] * 300, *[A] * 600).run(9).warnings == []
    assert Simulation(ward.model()).run(7.5).warnings == []


def ready(world):
    world.agents(B)[0].n = 1


def picky(*start, **options):
    return simulate([queue(A, serve(prerequisite=lambda s, t, w: t.n), B)], B, A, *start, **options)


@pytest.mark.parametrize("engine", [*HOLDING, "naive"])
def test_a_waiter_left_beside_a_free_target_is_reported_once(engine):
    simulation = picky(later(3, ready), engine=engine)
    assert simulation.run(2).warnings == []
    with pytest.warns(ModelWarning, match=r"A 1 stands beside B 0.*call world\.wake") as caught:
        simulation.run(5)
        simulation.run(6)
    assert len(caught) == 1


def test_a_waiter_that_a_newcomer_found_is_reported():
    (warning,) = picky(later(3, ready), come(A, 5)).run(20).warnings
    assert "a newcomer found that 1 time." in warning


def test_a_move_or_an_update_with_no_wake_is_reported():
    def far(world):
        world.at(1, lambda w, b: w.move(b, 0, 0), world.spawn(B, at=(9, 9)))
        world.spawn(A, at=(0, 0))

    rows = [queue(A, serve(), B, within=1)]
    assert "stands beside" in simulate(rows, far, space=Box(10, 10)).run(5).warnings[0]
    rows = [queue(A, serve(prerequisite=lambda s, t, w: t.n > 2), B)]
    counting = Update(B, lambda b, w: setattr(b, "n", b.n + 1))
    model = Model(rows, lambda w: [w.spawn(B), w.spawn(A)], updates=[counting])
    assert "stands beside" in Simulation(model).run(9).warnings[0]


@pytest.mark.parametrize("engine", HOLDING)
def test_no_waiter_is_overlooked_wherever_a_sound_run_stops(engine):
    rows = [queue(A, serve(duration=2, prerequisite=lambda s, t, w: w.now >= 3), B)]
    start = B, A, A, A, later(3, on_first(B, "wake")), away(6, 8)
    simulation = simulate(rows, *start, engine=engine)
    assert [simulation.run(n / 2).warnings for n in range(26)] == [[]] * 26
    assert simulation.result() == simulate(rows, *start, engine=engine).run(12.5)


def test_an_error_in_the_last_test_of_a_pair_does_not_stop_the_run():
    rows = [queue(A, serve(prerequisite=lambda s, t, w: 0 / (w.now - 5)), B)]
    simulation = simulate(rows, B, A)
    assert simulation.run(5).warnings == simulation.run(9).warnings == []


@pytest.mark.parametrize(
    ("interruptible", "urgency", "cure"),
    [
        (False, 1, "Set interruptible=True on Serve"),
        (True, 0, "Give it an urgency above 0, or"),
        (False, 0, "Give it an urgency above 0, and set interruptible=True"),
        (True, 1, None),
        (True, lambda s, t, w: 0, None),
    ],
)
def test_a_row_that_can_never_pre_empt_is_reported(interruptible, urgency, cure):
    rows = [
        queue(A, serve(duration=5, interruptible=interruptible), B),
        queue(Urgent, serve("Rush"), B, urgency=urgency, preempts=True),
    ]
    simulation = simulate(rows, B, A, come(Urgent, 1, 1))
    assert simulation.run(1).warnings == []
    found = simulation.run(20).warnings
    assert [cure in warning for warning in found] == [True] * bool(cure)


def test_a_target_may_be_pre_empted_from_its_own_work():
    rows = [
        Row(B, act("File", 9, interruptible=True)),
        Row(Urgent, serve("Rush"), B, when_busy=QUEUE, urgency=1, preempts=True),
    ]
    assert simulate(rows, B, come(Urgent, 1, 1)).run(5).warnings == []


@pytest.mark.parametrize("target", [B, (B, C)])
def test_the_advice_for_starvation_names_the_queue(target):
    rows = [Row(B, act("Work", 1000)), Row(A, act("Meet"), target, when_busy=SKIP)]
    assert "Use when_busy=QUEUE" in simulate(rows, B, C, later(0.5, A)).run(50).warnings[0]


def test_a_row_may_pre_empt_work_on_another_skill_of_its_target():
    class Both(B, C):
        pass

    rows = [
        queue(A, serve(duration=5, interruptible=True), C),
        queue(Urgent, serve("Rush"), B, urgency=1, preempts=True),
    ]
    result = simulate(rows, Both, A, come(Urgent, 1, 1)).run(20)
    assert result.outcomes["Serve"]["interrupted"] and result.warnings == []


@pytest.mark.parametrize(
    ("options", "more", "warned"),
    [
        ({"priority": 1}, [], True),
        ({"priority": -1}, [], True),
        ({"priority": 1, "urgency": 1}, [], False),
        ({"priority": 1}, [Row(Urgent, act("Rest"))], False),
        ({}, [], False),
    ],
)
def test_a_priority_that_was_meant_as_an_urgency_is_reported(options, more, warned):
    rows = [queue(A, serve(duration=5), B), queue(Urgent, serve("Rush"), B, **options), *more]
    found = simulate(rows, B, A, come(Urgent, 1)).run(20).warnings
    assert ["give it a higher urgency" in warning for warning in found] == [True] * warned


def test_the_statistics_name_a_family_that_has_nobody_to_wait_for():
    notes = simulate([Row(A, act("Serve"), B, when_busy=QUEUE)], A).run(3).statistics.notes
    assert notes[0].endswith("There is no B.")


def test_a_patience_that_reads_its_target_is_told_why_there_is_none():
    row = Row(A, act("Serve"), B, when_busy=QUEUE, patience=lambda s, t, w: t.n)
    with pytest.raises(ModelError, match="patience is asked once, with target=None"):
        simulate([row], A).run(3)
