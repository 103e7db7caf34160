"""Decisions on QUEUE rows, and what a waiter or an agent off duty is told."""

import json

import pytest
from click.testing import CliRunner

from evsim import (
    QUEUE,
    WAIT,
    Best,
    Box,
    Model,
    ModelError,
    Row,
    Simulation,
    explain,
    first_divergence,
)
from evsim.cli import main
from evsim.engine.tracing.tracer import DecisionTracer
from evsim.study.explain import situation
from evsim.study.explain.explanation import explain_in
from tests import ward
from tests.engine.kernel.test_duty import away
from tests.engine.kernel.test_queues import Urgent, come, queue, serve
from tests.tiny import ENGINES, A, B, C, act, later, on_first, simulate

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")


def asked(agent, at, rows, *start, **options):
    decisions, afterwards = explain_in(simulate(rows, *start, **options), agent, at)
    return decisions[-1], afterwards.partition(" it is ")[2].partition("\n")[0]


def fates(told):
    return [(c.target, c.fate, c.detail) for c in told.candidates]


def all_off(start, end):
    def setup(world):
        for each in world.agents(B):
            world.at(start, lambda w, a: w.off_duty(a), each)
            world.at(end, lambda w, a: w.on_duty(a), each)

    return setup


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("effects", ["start", "end"])
def test_each_decision_names_its_record_and_disturbs_nothing(engine, effects):
    options = {"engine": engine, "effects": effects, "step": 0.25, "trace": True}
    watched, told = Simulation(ward.model(), **options), []
    DecisionTracer(watched._evsim.kernel, lambda agent: True, told.append)
    result = watched.run(30)
    assert result == Simulation(ward.model(), **options).run(30)
    decided = [r for r in result.trace if r.occupancy == "exclusive" and r.resumes is None]
    assert len(decided) == 6
    for t, r in zip(told, decided, strict=True):
        assert (t.record, t.agent, t.time) == (r.id, r.source, r.decided)
        assert t.targets == (r.targets if r.start == r.decided else ())
        assert (t.action == "queue") == (r.start != r.decided)


def test_a_waiter_is_told_its_place_and_when_the_staff_come_back():
    rows = [queue(A, serve(), B), queue(Urgent, serve("Rush"), B, urgency=1)]
    start = B, B, all_off(1, 8), come(A, 2), come(Urgent, 3, 4), come(A, 4.5)
    told, now = asked(2, 5, rows, *start)
    assert (told.action, told.place) == ("queue", 1)
    assert now == (
        "waiting in Serve since 2: third in the queue, behind two more urgent; "
        "B 0 and B 1 are both off duty until 8."
    )
    told, _ = asked(5, 5, rows, *start)
    behind = "fourth in the queue, behind two more urgent and one that came earlier"
    assert (told.place, fates(told)[0]) == (4, (None, "chosen", behind))


@pytest.mark.parametrize("engine", ["event", "single"])
def test_a_large_family_is_counted(engine):
    rows = [queue(A, serve(duration=50), B, patience=99)]

    def most_leave(world):
        for each in world.agents(B)[3:]:
            world.off_duty(each)
            world.at(20 + each.id, lambda w, a: w.on_duty(a), each)

    told, now = asked(1030, 5, rows, *[B] * 1000, most_leave, come(A, *[0] * 30, 1), engine=engine)
    assert now == (
        "waiting in Serve since 1: 28th in the queue; its patience runs out at 100; of the 1,000 "
        "members of B, 3 are busy, the first until 50; 997 are off duty, the first until 23."
    )
    assert len(told.candidates) == 10 and told.candidates[-1].detail == "and 992 more of B"


def test_a_return_that_is_not_in_sight_is_not_given(monkeypatch):
    monkeypatch.setattr(situation, "LEAST_AHEAD", 50)
    rows, leave = [queue(A, serve(), B), Row(C, act("Tick"))], later(1, on_first(B, "off_duty"))
    for start in ([B, leave], [B, C, away(1, 1000)], [B, away(1, 9), later(5, lambda w: 1 / 0)]):
        agent = len([each for each in start if isinstance(each, type)])
        assert asked(agent, 3, rows, *start, come(A, 2))[1].endswith("B 0 is off duty since 1.")


def test_a_pre_emptor_says_whom_it_interrupts_and_whom_it_spares():
    rows = [
        queue(A, serve(duration=9, interruptible=True), B, urgency=lambda s, t, w: s.n),
        queue(C, serve("Fixed", 9), B),
        queue(Urgent, serve("Rush"), B, urgency=2, preempts=True),
    ]
    busy = come(A, 0), come(A, 1, n=1), come(A, 2, n=2), come(C, 3)
    told, _ = asked(8, 4, rows, *[B] * 4, *busy, come(Urgent, 4))
    assert told.summary == "At time 4, Urgent 8 interrupts B 0 to start Rush."
    assert [(id, fate, detail.partition("; ")[2]) for id, fate, detail in fates(told)] == [
        (0, "chosen", "urgency 0 against its own 2"),
        (1, "busy", "interrupting another is enough"),
        (2, "busy", "that is as urgent, or more so"),
        (3, "busy", "that cannot be cut short"),
    ]


def test_targets_that_do_not_fit_are_named_and_a_row_that_is_not_taken_says_why():
    rows = [
        queue(A, serve(prerequisite=lambda s, t, w: t.n), B, within=2),
        queue(A, serve("Never", trigger=lambda s, t, w: False), B, priority=1),
        queue(A, serve("Later"), C),
    ]

    def staff(world):
        for x, n in ((1, 0), (1, 1), (8, 1)):
            world.spawn(B, at=(x, 0), n=n)
        world.spawn(A, at=(0, 0))

    told, _ = asked(3, 0, rows, staff, space=Box(10, 10))
    assert fates(told) == [
        (None, "trigger false", ""),
        (1, "chosen", "free since 0"),
        (0, "prerequisite false", ""),
        (2, "out of reach", "8 away, beyond 2"),
        (None, "busy", "it would have to queue; another could be had sooner"),
    ]
    _, now = asked(1, 0, rows[:1], B, A, space=Box(1, 1))
    assert now.endswith("first in the queue; no B fits it.")


def test_a_batch_lingers():
    rows = [queue(A, act("Bake"), B, count=(1, 3), linger=5)]
    told, now = asked(1, 2, rows, B, A)
    assert told.summary == "At time 0, A 1 joins the queue for Bake, and reserves B 0."
    assert now.endswith("it has reserved B 0; it lingers for more until 5; there is no other B.")


def test_a_newcomer_that_gives_way_to_an_overlooked_waiter_is_not_said_to_start():
    rows = [queue(A, serve(prerequisite=lambda s, t, w: w.now > 1), B)]
    told, now = asked(2, 2, rows, B, A, come(A, 2))
    assert (told.action, told.targets, fates(told)[0][:2]) == ("queue", (), (0, "passed over"))
    assert now.endswith("B 0 is the target of A 1's Serve until 3.")


@pytest.mark.parametrize(
    ("agent", "at", "words"),
    [
        (0, 3, "the target of Routine 3's Treat until 4.5, though off duty (break) until 9."),
        (0, 6, "off duty (break) until 9."),
        (1, 1.2, "reserved for Routine 4's Treat."),
        (4, 6, "waiting to resume Treat, which was interrupted at 5 and needs 3.5 more: first in"),
    ],
)
def test_the_command_says_what_holds_an_agent_that_has_not_just_decided(agent, at, words):
    command = ["explain", ward.__file__, "--agent", str(agent), "--at", str(at), "--json"]
    told = json.loads(CliRunner().invoke(main, command, catch_exceptions=False).stdout)
    assert f"After time {at} it is {words}" in told["afterwards"]
    if not told["decisions"]:
        with pytest.raises(ModelError, match="is the source of no row"):
            explain(ward.model(), agent, at)


def test_a_free_waiter_keeps_its_place_and_goes_on_in_its_old_record():
    rows = [Row(A, serve(prerequisite=lambda s, t, w: w.now > 2.5), B, when_busy=WAIT)]
    told, now = asked(0, 1, rows, A, later(2, B))
    assert told.action == "rest"
    assert now == "free, and keeps its place in Serve since 0 with nobody to wait for."
    told, now = asked(0, 3, rows, A, later(2, B))
    assert (told.action, told.record, now) == ("wait", 0, "doing Serve until 4.")


def test_engines_that_part_at_a_queue_or_at_a_spell():
    def model(*start):
        def setup(world):
            for each in start:
                world.spawn(each) if isinstance(each, type) else each(world)

        return Model([Row(A, serve(duration=3), B, when_busy=QUEUE)], setup)

    found = first_divergence(model(B, A, come(A, 1)), 9, effects="end")
    assert [told.action for told in found.decisions] == ["start", "queue"]
    assert "B 0 in the row A: Serve -> B is possible on naive" in found.why[0]
    found = first_divergence(model(B, A, away(1, 5)), 9, effects="end")
    assert "agent 0 goes off duty at this point, but not on event" in found.why[0]


class Both(B, C):
    pass


@pytest.mark.parametrize(("staff", "place"), [((Both,), "third"), ((B, C), "first")])
def test_the_waiters_for_another_skill_count_if_somebody_has_both(staff, place):
    rows = [queue(A, serve(duration=9), B), queue(Urgent, serve("Other", duration=9), C)]
    start = *staff, *[come(A, 0.1)] * (len(staff) - 1), come(Urgent, 0.5, 1, 2), come(A, 3)
    _, now = asked(2 * len(staff) + 2, 4, rows, *start)
    assert now.startswith(f"waiting in Serve since 3: {place} in the queue;")


def test_a_divergence_calls_no_unnamed_target_out_of_reach():
    def setup(world):
        for family in [B] * 30 + [A]:
            world.spawn(family)
        world.at(1, lambda w: w.spawn(A))

    model = Model([queue(A, act("Use", 9), B, choose=Best(lambda s, t, w: t.id))], setup)
    assert "out of reach" not in " ".join(first_divergence(model, 5, "naive,single").why)


def test_a_waiter_beside_a_free_target_is_told_that_it_reserves_nothing():
    _, now = asked(1, 1, [queue(A, serve(), (B, C), reserve=False)], B, A)
    assert now.endswith("it takes none until enough are free at once; B 0 is free; there is no C.")
