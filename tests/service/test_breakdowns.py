"""Breakdowns, on cases that can be worked out by hand and against renewal theory."""

from math import inf

import pytest

from evsim import PARALLEL, QUEUE, RESUME, Agent, Model, ModelError, Row, Simulation
from evsim.service import Arrivals, Breakdowns, Exponential, Roster, Uniform
from tests.service.shop import Job, Machine, jobs, on_duty, shop, stretches, work_row
from tests.tiny import ENGINES, act

ONE = Roster(Machine, 1)


def down(simulation, until):
    return stretches(simulation.run(until), "breakdown")


def test_jobs_go_on_after_the_repair():
    once = Breakdowns(Machine, up=lambda world: 3 if world.now == 0 else inf, repair=2.5)
    trace = shop(*jobs((0, 4), (1, 4), (2, 4)), ONE, once).run(20).trace
    ends = [r.end for r in trace if (r.interaction, r.outcome) == ("Work", "done")]
    assert sorted(ends) == [6.5, 10.5, 14.5]


@pytest.mark.parametrize("first", [0, 1])
def test_the_calendar_clock_counts_from_each_birth_and_repair(first):
    processes = [Roster(Machine, [(0, 1), (1, 2)]), Breakdowns(Machine, up=3, repair=2)]
    simulation = shop(processes[first], processes[1 - first])
    assert down(simulation, 11.5) == [(3, 5), (4, 6), (8, 10), (9, 11)]


def test_the_busy_clock_stands_still_while_idle_and_runs_on_over_a_preemption():
    given = jobs((1, 2), (10, 3), (11, 1, 5))
    breakdowns = Breakdowns(Machine, up=5, repair=2, clock="busy")
    simulation = shop(*given, ONE, breakdowns, row=work_row(preempts=True))
    assert down(simulation, 99) == [(13, 15)]
    assert stretches(simulation.result()) == [(1, 3), (10, 11), (11, 12), (12, 13), (15, 16)]


def test_a_job_that_ends_at_the_failure_is_done():
    simulation = shop(*jobs((0, 4), (1, 1)), ONE, Breakdowns(Machine, 4, 2, "busy"))
    assert stretches(simulation.run(9)) == [(0, 4), (6, 7)]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("occupancy", ["exclusive", PARALLEL])
def test_the_busy_clock_counts_use_whether_or_not_the_engine_holds(engine, occupancy):
    use = act("Work", 2, occupancy=occupancy, effect=lambda s, t, w: w.remove(s))
    row = Row(Job, use, Machine, when_busy=QUEUE)
    breakdowns = Breakdowns(Machine, up=4, repair=3, clock="busy")
    assert down(shop(*jobs((1,), (6,)), ONE, breakdowns, row=row, engine=engine), 30) == [(8, 11)]


def test_the_busy_clock_counts_a_sources_work_but_not_its_waiting():
    row = Row(Machine, act("Work", 3, effect=lambda s, t, w: w.remove(t)), Job, when_busy=QUEUE)
    simulation = shop(*jobs((5,)), ONE, Breakdowns(Machine, 2, 1, "busy"), row=row)
    assert down(simulation, 9) == [(7, 8)]


@pytest.mark.parametrize(("engine", "step"), [("event", 1), ("single", 0.5), ("parallel", 2)])
def test_failures_for_each_unit_of_use_do_not_depend_on_the_step(engine, step):
    breakdowns = Breakdowns(Machine, up=0.7, repair=0.4, clock="busy")
    simulation = shop(*jobs((0, 30)), ONE, breakdowns, engine=engine, step=step)
    assert len(down(simulation, 200)) == int(30 / 0.7)


def test_a_repair_goes_on_off_shift_and_does_not_end_the_time_off():
    roster = Roster(Machine, [(0, 1), (2, 0), (6, 1), (9, 0), (14, 1)])
    simulation = shop(roster, Breakdowns(Machine, up=4, repair=3))
    times = [1, 3, 5, 6.5, 8, 10, 13.5, 15]
    found = [simulation.run(time) and len(on_duty(simulation.world)) for time in times]
    assert found == [1, 0, 0, 0, 1, 0, 0, 1]


def test_the_repairs_of_two_kinds_of_failure_may_overlap():
    kinds = Breakdowns(Machine, up=6, repair=4), Breakdowns(Machine, up=7, repair=1)
    assert stretches(shop(*jobs((0, 7)), ONE, *kinds).run(12)) == [(0, 6), (10, 11)]


def test_a_member_that_leaves_fails_no_more_but_its_repair_runs_to_the_end():
    class Scrap(Agent):
        pass

    def setup(world):
        machines = [world.spawn(Machine) for _ in range(4)]
        world.at(1, lambda w: w.remove(machines[0]))
        world.at(3, lambda w: w.become(machines[1], Scrap))
        world.at(4, lambda w: w.become(machines[2], Scrap))
        world.at(4, lambda w: w.remove(machines[3]))

    simulation = shop(Breakdowns(Machine, up=3, repair=2), setup=setup)
    assert sorted(down(simulation, 30)) == [(3, 4), (3, 5)]
    assert simulation.world.env.peek() == inf


@pytest.mark.slow
@pytest.mark.parametrize(
    ("clock", "engine", "share"),
    # By the busy clock, the load of 0.4 brings 0.4 / 3 failures in each unit of time.
    [("calendar", "event", 1 / 4), ("calendar", "parallel", 1 / 4), ("busy", "event", 0.4 / 3)],
)
def test_the_share_of_time_down_matches_renewal_theory(clock, engine, share):
    arrivals = Arrivals(Job, 0.2, fields={"size": 2})
    breakdowns = Breakdowns(Machine, Exponential(3), Uniform(0, 2), clock)
    spells = down(shop(arrivals, ONE, breakdowns, engine=engine, every=1000), 10_000)
    # The standard error is at most 0.005 for each.
    assert sum((end or start) - start for start, end in spells) / 10_000 == pytest.approx(
        share, abs=0.018
    )


def test_work_that_would_be_lost_is_refused_even_in_a_row_added_later():
    row = Row(Machine, act("Cut", 9, after_interrupt=RESUME), Job, when_busy=QUEUE)
    processes = [*jobs((0,)), ONE, Breakdowns(Machine, 3, 1)]
    message = "ends Cut for good.*Make the job the source and Machine a target"
    with pytest.raises(ModelError, match=message):
        Model([row], processes=processes)
    with pytest.raises(ModelError, match=message):
        Simulation(Model([], lambda world: world.add_row(row), processes=processes)).run(5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0, 1), "up must be more than zero"),
        ((1, -1), "repair must be zero or more"),
        ((1, 1, "bussy"), "Did you mean 'busy'"),
        ((lambda agent, world: 1, 1), r"up must take \(world\)"),
        ((Uniform(-1, 1), 1), "can be negative"),
    ],
)
def test_bad_input_is_refused_with_the_cure(arguments, message):
    with pytest.raises(ModelError, match=message):
        Breakdowns(Machine, *arguments)
