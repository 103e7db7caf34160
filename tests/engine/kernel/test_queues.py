"""QUEUE rows: order, pre-emption, several targets and batches, each as an exact timeline."""

import pytest

from evsim import (
    ALL,
    INTERRUPT,
    NEAREST,
    PARALLEL,
    QUEUE,
    RESTART,
    RESUME,
    SKIP,
    WAIT,
    Agent,
    AllBest,
    Best,
    Box,
    Filtered,
    ModelError,
    Row,
    load_checkpoint,
    save_checkpoint,
)
from evsim.engine.kernel.ordered import Ordered
from tests.tiny import ENGINES, HOLDING, A, B, C, act, later, needs_source, on_first, simulate


class Urgent(Agent):
    n: int = 0


class D(Agent):
    pass


def leave(source, target, world):
    world.remove(source)


def serve(name="Serve", duration=1, **params):
    return act(name, duration, **{"effect": leave, **params})


def queue(source, interaction, target, **options):
    return Row(source, interaction, target, when_busy=QUEUE, **options)


def come(family, *times, **fields):
    return lambda world: [world.at(t, lambda w: w.spawn(family, **fields)) for t in times]


def stretches(result, name="Serve"):
    """By source: each start and end."""
    found = {}
    for r in result.trace:
        if r.interaction == name and r.start is not None:
            found.setdefault(r.source, []).append((r.start, r.end))
    return [found[source] for source in sorted(found)]


def starts(result, name="Serve"):
    return [each[0][0] for each in stretches(result, name)]


def ends(result, name="Serve"):
    return [each[-1][1] for each in stretches(result, name)]


def targets(result, name="Serve"):
    started = [r for r in result.trace if r.interaction == name and r.start is not None]
    return [r.targets for r in sorted(started, key=lambda r: (r.start, r.id))]


@pytest.mark.parametrize("engine", HOLDING)
@pytest.mark.parametrize("seed", range(3))
def test_a_queue_outlasts_its_servers(engine, seed):
    simulation = simulate(
        [queue(A, serve(duration=3), B)],
        B,
        later(7, on_first(B, "remove")),
        later(10, B),
        come(A, 1, 2, 3, 6.2, 7.4, 8.6),
        engine=engine,
        step=0.2,
        seed=seed,
    )
    simulation.run(9)
    assert simulation.world.ledger.waits("Serve").waiting == 4
    assert starts(simulation.run(30)) == [1, 4, 10, 13, 16, 19]
    assert simulation.world.ledger.waits("Serve").mean == pytest.approx(5.8)


def test_on_naive_a_queue_waits_only_for_somebody_to_exist_and_targets_take_turns():
    rows = [queue(A, serve(duration=9), B)]
    result = simulate(rows, come(A, 1, 2, 4, 5, 6), come(B, 3, 3), engine="naive").run(20)
    assert starts(result) == [3, 3, 4, 5, 6]
    assert len(set(targets(result)[2:4])) == 2


def test_the_target_that_has_been_free_longest_is_taken():
    rows = [queue(A, serve(duration=lambda s, t, w: s.n), B)]
    arrivals = [come(A, time, n=n) for time, n in [(0, 5), (1, 1), (3, 1), (6, 1), (6.5, 1)]]
    assert targets(simulate(rows, B, B, B, *arrivals).run(9)) == [(0,), (1,), (2,), (1,), (2,)]


def test_one_order_covers_every_row_that_wants_a_target():
    rows = [
        queue(A, serve(), B, urgency=lambda s, t, w: s.n),
        Row(C, serve(), B, when_busy=WAIT),
    ]
    urgencies = [(0, 0), (0.1, -1), (0.2, 0), (0.4, 0), (0.5, 2.5), (0.6, 0.5)]
    arrivals = [come(A, time, n=n) for time, n in urgencies]
    assert starts(simulate(rows, B, *arrivals, come(C, 0.3)).run(9)) == [0, 6, 3, 4, 5, 1, 2]


def test_triage_ranks_only_waiters_of_equal_urgency():
    rows = [queue(A, serve(), B, urgency=lambda s, t, w: s.n > 0, triage=lambda s, t, w: abs(s.n))]
    arrivals = [come(A, i / 10, n=n) for i, n in enumerate([0, -9, 1, 2, -3, 2])]
    assert starts(simulate(rows, B, *arrivals).run(9)) == [0, 4, 3, 1, 5, 2]


def test_a_target_goes_to_the_first_waiter_that_it_fits():
    rows = [queue(A, serve(prerequisite=lambda s, t, w: s.n == t.n), B)]
    people = [come(A, 0, n=1), come(A, 1, n=2), come(B, 2, n=2), come(B, 5, n=1)]
    assert starts(simulate(rows, *people).run(9)) == [5, 2]


@pytest.mark.parametrize("woken", [A, B])
def test_waking_either_side_tests_them_again(woken):
    rows = [queue(A, serve(prerequisite=lambda s, t, w: w.now >= 3), B)]
    assert starts(simulate(rows, A, B, later(4, on_first(woken, "wake"))).run(9)) == [4]


def test_a_newcomer_does_not_pass_a_waiter_that_nobody_woke():
    rows = [queue(A, serve(prerequisite=lambda s, t, w: w.now >= 3), B)]
    simulation = simulate(rows, B, come(A, 1, 5))
    simulation._evsim.run(9)
    assert starts(simulation.result()) == [5, 6]


def test_patience_zero_balks():
    rows = [queue(A, serve(duration=2, abandon=lambda s, t, w, p: w.remove(s)), B, patience=0)]
    result = simulate(rows, B, come(A, 0, 1, 2)).run(9)
    assert [r.outcome for r in result.trace] == ["done", "expired", "done"]


def test_reach_and_policies_say_which_target():
    def servers(world):
        for x in (1, 6, 4, 9):
            world.spawn(B, (x, 0), n=x)
        world.spawn(A, (4.5, 0))

    for options, expected in [
        ({"within": 2}, 1),
        ({"choose": NEAREST}, 2),
        ({"choose": Best(lambda s, t, w: t.n)}, 3),
        ({"choose": Filtered(lambda s, ts, w: [t for t in ts if t.n % 2 == 0])}, 1),
    ]:
        result = simulate([queue(A, serve(), B, **options)], servers, space=Box(10, 1)).run(2)
        assert targets(result) == [(expected,)]


def harbour(after_interrupt, calls=None, **options):
    def note(name):
        return lambda source, *rest: calls is not None and calls.append((name, source.id))

    unload = serve(
        "Barge",
        lambda s, t, w: (note("duration")(s), 10)[1],
        interruptible=True,
        after_interrupt=after_interrupt,
        begin=note("begin"),
        effect=lambda s, t, w: (note("effect")(s), w.remove(s)),
        abandon=note("abandon"),
    )
    rows = [queue(A, unload, B), queue(Urgent, serve("Ship", 4), B, urgency=1, preempts=True)]
    return simulate(rows, B, come(A, 0, 1), come(Urgent, 3, 4), **options)


@pytest.mark.parametrize("engine", HOLDING)
@pytest.mark.parametrize("effects", ["start", "end"])
@pytest.mark.parametrize(("after", "barges"), [(RESUME, [18, 28]), (RESTART, [21, 31])])
def test_ships_preempt_barges(engine, effects, after, barges):
    calls = []
    simulation = harbour(after, calls, engine=engine, effects=effects)
    result = simulation.run(40)
    assert ends(result, "Ship") == [7, 11]
    assert ends(result, "Barge") == barges
    first, again = (r for r in result.trace if r.source == 1)
    assert (first.outcome, first.resumes) == ("interrupted", None)
    assert (again.outcome, again.resumes, again.decided, again.start) == ("done", first.id, 3, 11)
    assert calls == [(name, id) for id in (1, 2) for name in ("duration", "begin", "effect")]
    waits = simulation.world.ledger.waits("Barge")
    assert (waits.started, waits.mean, result.interactions) == (2, (barges[0] - 1) / 2, 4)
    assert simulation.world.ledger.waiting_times("Barge") == [0, barges[0] - 1]


def test_without_after_interrupt_a_victim_is_abandoned_and_decides_again():
    calls = []
    assert stretches(harbour(None, calls).run(40), "Barge") == [[(0, 3), (21, 31)], [(11, 21)]]
    assert calls.count(("abandon", 1)) == 1


def test_the_victim_is_the_least_urgent_and_then_the_latest_started():
    rows = [
        queue(A, serve(duration=9, interruptible=True), B, urgency=lambda s, t, w: s.n),
        queue(Urgent, serve("Rescue", 20), B, urgency=2, preempts=True),
    ]
    arrivals = [come(A, i, n=n) for i, n in enumerate([0, 0, 1, 2])]
    result = simulate(rows, B, B, B, B, *arrivals, come(Urgent, 4, 5, 6, 7)).run(30)
    assert targets(result, "Rescue") == [(1,), (0,), (2,), (3,)]
    assert starts(result, "Rescue") == [4, 5, 6, 12]


def test_world_current_and_progress_cover_all_stretches():
    seen = []
    job = serve(
        duration=10,
        after_interrupt=RESUME,
        abandon=lambda s, t, w, progress: (seen.append((w.current, progress)), w.remove(s)),
    )
    stops = later(3, on_first(B, "interrupt")), later(5, on_first(A, "interrupt"))
    simulate([queue(A, job, B)], come(A, 0), come(B, 1), *stops).run(20)
    ((current, progress),) = seen
    assert (current.decided, current.start, current.duration, progress) == (0, 1, 10, 0.4)


def test_an_interrupt_row_makes_its_victim_rejoin():
    job = serve(duration=5, interruptible=True, after_interrupt=RESUME)
    rows = [queue(A, job, B, patience=1), Row(C, serve("Fix", 3), B, when_busy=INTERRUPT)]
    assert stretches(simulate(rows, A, B, come(C, 2)).run(20)) == [[(0, 2), (5, 8)]]


def operations(elective=(), emergency=(), **options):
    operate = serve(duration=4, interruptible=True, after_interrupt=RESUME)
    return [
        queue(A, operate, (B, C), **dict(elective), **options),
        queue(Urgent, serve("Rescue", 2), (C, B), urgency=1, **dict(emergency), **options),
    ]


def test_a_tuple_starts_on_all_or_none_in_the_order_written():
    seen = []
    job = serve(begin=lambda s, t, w: seen.append(t), prerequisite=lambda s, t, w: len(t) == 1)
    result = simulate([queue(A, job, (C, B, B))], A, B, come(C, 1), come(B, 2)).run(5)
    assert (starts(result), targets(result)) == ([2], [(2, 1, 3)])
    assert [type(each) for each in seen[0]] == [C, B, B]


@pytest.mark.parametrize("when_busy", [QUEUE, SKIP])
@pytest.mark.parametrize("seed", range(4))
def test_a_tuple_of_overlapping_families_is_matched(when_busy, seed):
    class Both(B, C):
        pass

    result = simulate([Row(A, serve(), (B, C), when_busy=when_busy)], Both, B, A, seed=seed).run(2)
    assert targets(result) == [(1, 0)]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_tuple_that_skips_needs_one_of_each(engine):
    rows = [Row(A, serve(), (B, C), when_busy=SKIP)]
    assert starts(simulate(rows, A, B, B, come(C, 3), engine=engine).run(9)) == [3]


@pytest.mark.parametrize(("reserve", "expected"), [(True, ([3], [4])), (False, ([6], [1]))])
def test_reserving_keeps_later_waiters_out(reserve, expected):
    rows = [queue(A, serve(), (B, C), reserve=reserve), queue(D, serve("Small", 5), B)]
    result = simulate(rows, A, B, come(D, 1), come(C, 3)).run(20)
    assert (starts(result), starts(result, "Small")) == expected


@pytest.mark.parametrize("seed", range(6))
def test_without_reserving_the_order_holds_among_those_freed_at_once(seed):
    rows = [
        queue(A, serve(), (B, C), reserve=False),
        queue(Urgent, serve("Second"), (D, C), reserve=False),
    ]
    start = A, come(Urgent, 1), come(B, 2), come(C, 2), come(D, 2)
    result = simulate(rows, *start, seed=seed).run(9)
    assert (starts(result), starts(result, "Second")) == ([2], [3])


def test_a_waiter_takes_what_later_waiters_have_reserved():
    result = simulate(operations(), A, B, come(Urgent, 1), come(C, 2)).run(20)
    assert (starts(result, "Rescue"), starts(result)) == ([2], [4])


def test_a_preemptor_interrupts_only_when_that_gives_it_everything():
    rows = [
        queue(A, serve(duration=9, interruptible=True, after_interrupt=RESUME), B),
        queue(D, serve("Clean", 3), C),
        queue(Urgent, serve("Rescue", 2), (B, C), urgency=1, preempts=True),
    ]
    result = simulate(rows, A, B, C, D, come(Urgent, 1)).run(20)
    assert (starts(result, "Rescue"), stretches(result)) == ([3], [[(0, 3), (5, 11)]])


def test_a_preemptor_interrupts_no_more_than_it_must():
    rows = [
        *operations(emergency={"preempts": True}),
        queue(D, serve("Clean", 9, interruptible=True), C),
    ]
    result = simulate(rows, B, C, C, A, come(D, 1), come(Urgent, 2)).run(20)
    assert (stretches(result, "Clean"), stretches(result)) == ([[(1, 10)]], [[(0, 2), (4, 6)]])


@pytest.mark.parametrize("engine", HOLDING)
def test_an_oven_lingers_for_a_full_load(engine):
    bake = act("Bake", effect=lambda s, parts, w: [w.remove(part) for part in parts])
    rows = [queue(A, bake, B, count=(1, 3), linger=5)]
    parts = come(B, 0.3, 0.7, 1.2, 4.1, 6.6, 20.5)
    result = simulate(rows, A, parts, engine=engine, step=0.1).run(30)
    assert stretches(result, "Bake") == [[(1.2, 2.2), (9.1, 10.1), (25.5, 26.5)]]
    assert [len(each) for each in targets(result, "Bake")] == [3, 2, 1]


def test_a_range_takes_all_that_come_at_one_instant_and_patience_cuts_lingering_short():
    assert targets(simulate([queue(A, serve(), B, count=(1, 3))], A, come(B, 2, 2)).run(5)) == [
        (1, 2)
    ]
    rows = [queue(A, serve(), B, count=(1, 3), linger=9, patience=4)]
    assert starts(simulate(rows, A, come(B, 2)).run(20)) == [4]


def test_a_reserved_target_that_is_removed_is_replaced():
    rows = [queue(A, serve(), B, count=2)]
    result = simulate(rows, A, B, later(1, on_first(B, "remove")), come(B, 2, 3)).run(9)
    assert (starts(result), targets(result)) == ([3], [(2, 3)])


def test_a_shared_target_serves_the_whole_queue():
    rows = [queue(A, serve(occupancy=PARALLEL), B)]
    assert starts(simulate(rows, come(A, 0, 1, 2), come(B, 5)).run(9)) == [5, 5, 5]


@pytest.mark.parametrize("time", [0.5, 1, 2, 2.5, 3, 4, 5, 7])
def test_a_checkpoint_goes_on_with_its_queues(time, tmp_path):
    def build():
        away = later(2.5, lambda world: world.off_duty(world.agents(C)[0], "repair", True))
        back = later(4.5, lambda world: world.on_duty(world.agents(C)[0], "repair"))
        people = come(A, 0, 0.5, 1), come(Urgent, 2, 3)
        return simulate(operations(emergency={"preempts": True}), B, B, C, *people, away, back)

    first = build()
    first.run(time)
    save_checkpoint(first, tmp_path / "run.ckpt")
    assert load_checkpoint(tmp_path / "run.ckpt").run(40).trace == build().run(40).trace


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        (B, {"when_busy": WAIT, "preempts": True}, "preempts works only in a queue. Write when"),
        (B, {"when_busy": SKIP, "urgency": 1}, "urgency works only in a queue"),
        ((B, C), {"when_busy": WAIT}, "Use QUEUE"),
        ((B, C), {"when_busy": QUEUE, "count": 2}, "repeat the family"),
        ((), {"when_busy": QUEUE}, "must be a family"),
        (None, {"when_busy": QUEUE}, "nobody to queue for"),
        (B, {"when_busy": QUEUE, "count": ALL}, r"count=\(1, None\)"),
        (B, {"when_busy": QUEUE, "linger": 1}, r"Add count=\(least, most\)"),
        (B, {"when_busy": QUEUE, "urgency": "high"}, "urgency must be a number"),
        (B, {"when_busy": QUEUE, "rate": 1}, "use Arrivals"),
    ],
)
def test_a_row_that_cannot_work_names_the_cure(target, options, message):
    with pytest.raises(ModelError, match=message):
        Row(A, serve(), target, **options)


def test_after_interrupt_needs_a_queue():
    with pytest.raises(ModelError, match=r"Serve\.after_interrupt works only in a queue"):
        Row(A, serve(after_interrupt=RESUME), B, when_busy=WAIT)


@pytest.mark.parametrize(
    "trigger", [lambda s, t, w: t.n > 0, lambda s, t, w: t[0], lambda s, t, w: w.is_on_duty(t)]
)
def test_a_trigger_that_reads_its_missing_target_is_told_the_cure(trigger):
    with pytest.raises(ModelError, match=r"target=None.*to the prerequisite"):
        simulate([queue(A, serve(trigger=trigger), B)], A, B).run(1)


def test_any_other_error_of_a_trigger_stays_as_it_is():
    with pytest.raises(AttributeError, match="bed"):
        simulate([queue(A, serve(trigger=lambda s, t, w: s.bed), B)], A, B).run(1)


@needs_source
def test_the_work_of_a_service_does_not_grow_with_the_queue(monkeypatch):
    looks, after = [], Ordered.after
    monkeypatch.setattr(Ordered, "after", lambda *given: (looks.append(1), after(*given))[1])

    def work(size):
        rows = [queue(A, act("Serve", 1), (B, C))]
        simulation = simulate(rows, *[A, A, B] * size, C, trace=False)
        simulation.run(2)
        looks.clear()
        simulation.run(12)
        return len(looks)

    assert 0 < work(300) <= work(10)


def a_pair_that_adds_to_ten(source, targets, world):
    pairs = ((a, b) for a in targets for b in targets if a is not b and a.n + b.n == 10)
    return next(pairs, ())


@pytest.mark.parametrize("reserve", [True, False])
@pytest.mark.parametrize(("target", "count"), [(B, 2), ((B, C), 1)])
def test_a_filter_judges_the_whole_group(target, count, reserve):
    row = queue(
        A, serve(), target, count=count, reserve=reserve, choose=Filtered(a_pair_that_adds_to_ten)
    )
    parts = come(B, 1, n=3), come(B, 2, n=4), come(B if count == 2 else C, 3, n=6)
    result = simulate([row], A, *parts).run(9)
    assert (starts(result), targets(result)) == ([3], [(2, 3)])


@pytest.mark.parametrize("seed", range(4))
def test_a_reservation_that_a_policy_no_longer_keeps_is_dropped(seed):
    rows = [queue(A, serve(), B, count=2, choose=AllBest(lambda s, t, w: t.n))]
    rows.append(queue(Urgent, serve("Other"), B))
    parts = come(B, 1, n=1), come(B, 2, 4, n=2)
    result = simulate(rows, A, come(Urgent, 0.5), *parts, seed=seed).run(9)
    assert (starts(result), targets(result)) == ([4], [(3, 4)])
    assert starts(result, "Other") == [2]


@pytest.mark.parametrize("seed", range(8))
def test_a_range_that_waits_leaves_a_target_to_a_more_urgent_queue(seed):
    class Special(B):
        pass

    rows = [
        queue(C, serve("Both", 2), B, count=2),
        Row(A, serve(), B, when_busy=WAIT, count=(1, None)),
        queue(Urgent, serve("Rescue"), Special, urgency=1),
    ]
    result = simulate(rows, B, Special, C, come(A, 0.5), come(Urgent, 1), seed=seed).run(9)
    assert (starts(result, "Rescue"), targets(result)) == ([2], [(0,)])


def test_a_target_that_was_waiting_is_preempted_once_it_starts():
    rows = [
        queue(B, act("Clean", 5, interruptible=True, trigger=lambda s, t, w: not w.now), C),
        queue(Urgent, serve(), B, urgency=1, preempts=True),
    ]
    assert starts(simulate(rows, B, come(Urgent, 1), come(C, 2)).run(9)) == [2]


def test_one_that_loses_its_target_as_it_begins_keeps_its_place():
    job = serve(after_interrupt=RESUME, begin=lambda s, t, w: s.id or w.interrupt(t))
    result = simulate([queue(A, job, B)], come(A, 0, 1, 2), come(B, 3)).run(9)
    assert ends(result) == [4, 5, 6]


def test_a_preemptor_does_not_start_on_a_tuple_that_its_victim_has_spoilt():
    def retrain(source, target, world, progress):
        world.become(target[1], B)
        world.remove(source)

    rows = [
        queue(A, serve("Routine", 5, interruptible=True, abandon=retrain), (B, C)),
        queue(Urgent, serve(), (B, C), urgency=1, preempts=True),
    ]
    result = simulate(rows, B, C, A, come(Urgent, 1), come(C, 3)).run(9)
    assert (starts(result), targets(result)[0][1]) == ([3], 4)


def test_begin_is_called_even_if_the_targets_own_wait_interrupts_the_start():
    begun = []
    job = serve(after_interrupt=RESUME, begin=lambda s, t, w: begun.append(w.now))
    errand = act("Errand", abandon=lambda s, t, w, progress: w.interrupt(s))
    rows = [queue(A, job, B), Row(B, errand, C, when_busy=WAIT)]
    assert ends(simulate(rows, B, come(A, 1.5)).run(9)) == [2.5]
    assert begun == [1.5]


def test_a_removed_source_whose_work_goes_on_is_nobodys_target():
    melt = serve("Melt", 3, after_interrupt=RESUME, interruptible=True)
    rows = [queue(B, melt, C), queue(A, serve(), B)]
    events = later(1, on_first(C, "interrupt")), come(A, 0.5, 2), come(B, 0.5, 5)
    result = simulate(rows, B, C, *events, effects="start").run(9)
    assert all(0 not in each for each in targets(result))
    assert ends(result, "Melt")[0] == 3


def test_a_preemptor_does_not_take_what_its_victim_only_shares():
    def start(name, **params):
        return act(name, 9, interruptible=True, trigger=lambda s, t, w: s.n == len(name), **params)

    rows = [
        queue(B, start("Ask", occupancy=PARALLEL), B, choose=Best(lambda s, t, w: t.n)),
        queue(B, start("Vital"), C, urgency=5),
        queue(B, start("Idle"), C, urgency=-1),
        queue(Urgent, serve(), B, count=2, urgency=1, preempts=True),
    ]
    staff = [come(B, 0, n=n) for n in (3, 4, 5)]
    result = simulate(rows, C, C, *staff, come(Urgent, 1)).run(5)
    assert (targets(result), ends(result, "Vital")) == ([(2, 3)], [None])


def test_a_woken_target_goes_from_a_later_waiter_to_an_earlier_one_that_it_now_fits():
    def train(world):
        world.agents(B)[0].n = 1
        world.wake(world.agents(B)[0])

    skilled = serve(prerequisite=lambda s, t, w: t.n)
    rows = [queue(A, skilled, B), queue(C, serve("Pair"), B, count=2)]
    assert starts(simulate(rows, A, B, come(C, 1), later(2, train)).run(9)) == [2]


def test_a_target_that_changes_as_it_is_shared_goes_to_the_first_waiter_that_it_then_fits():
    class Senior(B):
        pass

    teach = serve("Teach", occupancy=PARALLEL, begin=lambda s, t, w: w.become(t, Senior))
    rows = [Row(C, teach, B, when_busy=WAIT), queue(A, serve(), B)]
    rows.append(queue(Urgent, serve("Rescue"), Senior, urgency=1))
    result = simulate(rows, A, C, Urgent, come(B, 2)).run(9)
    assert (starts(result, "Rescue"), starts(result)) == ([2], [3])


@pytest.mark.parametrize("when_busy", [QUEUE, WAIT])
def test_a_waiter_reserves_nothing_from_a_target_that_it_needs(when_busy):
    """A theatre waits for the nurse to clean it, and an emergency for them both."""
    clean = act("Clean", trigger=lambda s, t, w: not s.n, effect=lambda s, t, w: setattr(s, "n", 1))
    rows = [
        queue(A, serve("Dress", 3), B),
        Row(C, clean, B, when_busy=when_busy),
        queue(Urgent, serve(), (B, C), urgency=1),
    ]
    result = simulate(rows, A, B, come(C, 1), come(Urgent, 2), come(A, 2.5)).run(9)
    assert (starts(result, "Clean"), starts(result), starts(result, "Dress")) == ([3], [4], [0, 5])
