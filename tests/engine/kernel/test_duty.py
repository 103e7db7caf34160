"""Duty: who is a target, what is finished first, and what counts as use."""

import pytest

from evsim import INTERRUPT, PARALLEL, RESUME, SKIP, WAIT, Interaction, ModelError, Row
from tests.engine.kernel.test_queues import come, ends, queue, serve, starts, stretches
from tests.tiny import ENGINES, HOLDING, A, B, C, act, later, on_first, simulate


def away(start, end, reason="off", interrupt=False, family=B):
    def setup(world):
        world.at(start, lambda w: w.off_duty(w.agents(family)[0], reason, interrupt))
        world.at(end, lambda w: w.on_duty(w.agents(family)[0], reason))

    return setup


def spells(result):
    return [(r.interaction, r.start, r.end) for r in result.trace if r.occupancy == "off duty"]


@pytest.mark.parametrize("engine", HOLDING)
@pytest.mark.parametrize("when_busy", ["queue", "wait"])
def test_a_clerk_finishes_and_then_nobody_is_on_duty(engine, when_busy):
    rows = [Row(A, serve(duration=3), B, when_busy=when_busy)]
    arrivals = come(A, 1, 2, 3, 6.2, 7.4, 8.6)
    simulation = simulate(rows, B, away(5, 10), arrivals, engine=engine, step=0.2)
    simulation.run(9)
    ledger, clerk = simulation.world.ledger, simulation.world.agents(B)[0]
    assert ledger.waits("Serve").waiting == 4
    assert not simulation.world.is_on_duty(clerk)
    assert ledger.utilisation(B) == ledger.utilisation(clerk) == pytest.approx(6 / 7)
    result = simulation.run(23)
    assert starts(result) == [1, 4, 10, 13, 16, 19]
    assert spells(result) == [("off", 7, 10)]
    assert ledger.utilisation(B) == ledger.utilisation(clerk) == pytest.approx(18 / 20)
    assert ledger.utilisation(B, 0, 8) == pytest.approx(6 / 7)
    assert (result.interactions, [*result.outcomes]) == (6, ["Serve"])


@pytest.mark.parametrize("engine", HOLDING)
def test_jobs_resume_after_a_breakdown(engine):
    rows = [queue(A, serve(duration=4, after_interrupt=RESUME), B)]
    down = away(3, 5.5, "repair", True)
    assert ends(simulate(rows, B, come(A, 0, 1, 2), down, engine=engine, step=0.5).run(20)) == [
        6.5,
        10.5,
        14.5,
    ]


def test_reasons_overlap():
    simulation = simulate([queue(A, serve(), B)], B, away(1, 4, "shift"), away(2, 6, "repair"))
    simulation.world.at(3, lambda world: world.spawn(A))
    result = simulation.run(9)
    assert (spells(result), starts(result)) == ([("shift", 1, 4), ("repair", 4, 6)], [6])


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("occupancy", ["exclusive", PARALLEL])
@pytest.mark.parametrize("when_busy", [SKIP, WAIT, INTERRUPT, "queue"])
@pytest.mark.parametrize("count", [1, 2])
def test_off_duty_an_agent_is_nobodys_target(engine, occupancy, when_busy, count):
    rows = [Row(A, serve(occupancy=occupancy), B, when_busy=when_busy, count=count)]
    result = simulate(rows, *[B] * count, away(0, 4), come(A, 1), engine=engine).run(9)
    assert starts(result) == [4]


def test_off_duty_an_agent_decides_nothing_and_only_its_own_rates_go_on():
    rows = [
        Row(B, act("Work", 2)),
        Row(B, Interaction(name="Own"), rate=5),
        Row(A, Interaction(name="Visit"), B, rate=5),
    ]
    result = simulate(rows, A, B, away(1, 7)).run(10)
    assert stretches(result, "Work") == [[(0, 2), (7, 9), (9, None)]]
    assert {r.interaction for r in result.trace if 2 < r.start < 7} == {"Own"}


def test_a_reservation_is_dropped_and_a_kept_hold_stays():
    rows = [queue(A, serve(), (B, C))]
    assert starts(simulate(rows, A, B, away(1, 5), come(C, 2)).run(9)) == [5]
    admit = act("Admit", keeps=True, trigger=lambda s, t, w: w.now < 1)
    start = A, B, away(2, 8, interrupt=True), later(5, on_first(B, "release"))
    assert spells(simulate([queue(A, admit, B)], *start).run(9)) == [("off", 5, 8)]


def test_a_server_that_waits_for_customers_stops_waiting():
    rows = [queue(B, act("Serve", effect=lambda s, t, w: w.remove(t)), A)]
    assert starts(simulate(rows, B, away(1, 6), come(A, 3)).run(9)) == [6]


def test_back_on_duty_while_overrunning_it_can_be_preempted():
    rows = [
        queue(A, serve(duration=9, interruptible=True), B),
        queue(C, serve("Rescue"), B, urgency=1, preempts=True),
    ]
    result = simulate(rows, A, B, away(1, 4), come(C, 2)).run(9)
    assert (starts(result, "Rescue"), spells(result)) == ([4], [])


def test_time_off_follows_a_change_of_family_and_a_removal():
    def change(world):
        world.off_duty(world.agents(B)[0])
        world.after(2, lambda w: w.become(w.agents(B)[0], C))
        world.after(3, on_first(C, "remove"))

    rows = [Row(B, act("Work", 1, trigger=lambda s, t, w: w.now < 1))]
    simulation = simulate(rows, B, later(2, change))
    assert spells(simulation.run(9)) == [("off", 2, 5)]
    assert simulation.world.ledger.utilisation(B) == 0.5
    assert simulation.world.ledger.utilisation(C) is None


def test_bad_reasons_are_refused():
    world = simulate([], B).world
    with pytest.raises(ModelError, match="must be text"):
        world.off_duty(world.agents(B)[0], True)
    with pytest.raises(ModelError, match="100 reasons"):
        [world.off_duty(world.agents(B)[0], f"repair {n}") for n in range(101)]
