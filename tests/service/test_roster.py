"""Rosters, on cases that can be worked out by hand."""

import pytest

from evsim import INTERRUPT, QUEUE, RESUME, Agent, Model, ModelError, Row, Simulation
from evsim.service import Arrivals, Breakdowns, Exponential, Roster
from tests.service.shop import Job, Machine, Work, jobs, on_duty, shop, stretches, work_row
from tests.tiny import ENGINES, HOLDING, act


class Fast(Machine):
    pass


def counts(simulation, times, family=Machine):
    return [simulation.run(t) and len(on_duty(simulation.world, family)) for t in times]


def test_a_gap_with_nobody_on_duty_keeps_the_queue_in_order():
    arrivals = Arrivals(Job, times=[1, 2, 3, 6.2, 7.4, 8.6], fields={"size": 3})
    simulation = shop(arrivals, Roster(Machine, [(0, 1), (5, 0), (10, 1)]))
    simulation.run(9)
    assert simulation.world.ledger.waits(Work).waiting == 4
    trace = simulation.run(30).trace
    assert [r.start for r in trace if r.interaction == "Work"] == [1, 4, 10, 13, 16, 19]
    assert simulation.world.count(Machine) == 1


@pytest.mark.parametrize("engine", ENGINES)
def test_a_night_shift_wraps_round_from_the_first_night(engine):
    simulation = shop(Roster(Machine, [(6, 3), (14, 2), (22, 1)], repeat=24), engine=engine)
    assert counts(simulation, [0, 7, 15, 23, 29, 31]) == [1, 3, 2, 1, 1, 3]
    assert simulation.world.count(Machine) == 3


def test_without_repeat_nobody_is_on_before_the_first_entry():
    simulation = shop(Roster(Machine, {4: 2}), setup=lambda world: world.spawn(Machine))
    assert counts(simulation, [0, 5, 100]) == [0, 2, 2]


@pytest.mark.parametrize("engine", HOLDING)
@pytest.mark.parametrize("sizes", [(4, 6, 8), (8, 6, 4), (6, 4, 8), (6, 8, 4)])
def test_busy_members_go_in_the_order_in_which_they_finish(engine, sizes):
    given = jobs(*[(0, size) for size in sizes], (3, 1))
    simulation = shop(*given, Roster(Machine, [(0, 3), (2, 1)]), engine=engine)
    assert counts(simulation, [3, 5, 7]) == [1, 1, 1]
    result = simulation.run(20)
    assert stretches(result)[-1] == (8, 9)
    assert stretches(result, "off shift") == [(4, None), (6, None)]


def test_free_members_go_first():
    result = shop(*jobs((0, 5), (3, 1)), Roster(Machine, [(0, 2), (2, 1)])).run(9)
    assert stretches(result) == [(0, 5), (5, 6)]
    assert stretches(result, "off shift") == [(2, None)]


def test_one_that_overruns_is_the_first_to_come_back():
    roster = Roster(Machine, [(0, 2), (2, 0), (4, 1)])
    result = shop(*jobs((0, 1), (0.5, 6), (3, 1)), roster).run(9)
    assert stretches(result) == [(0, 1), (0.5, 6.5), (6.5, 7.5)]


def test_a_finish_at_the_instant_of_a_rise_leaves_no_more_at_work_than_the_count():
    roster = Roster(Machine, [(0, 3), (2, 1), (4, 2)])
    for sizes in [(4, 6, 8), (8, 6, 4), (6, 4, 8)]:
        given = jobs(*[(place / 4, size - place / 4) for place, size in enumerate(sizes)], (3, 1))
        assert stretches(shop(*given, roster).run(20))[-1] == (6, 7)


def test_with_interrupt_the_least_urgent_and_latest_started_go_at_once():
    given = jobs((0, 10, 0), (1, 10, 0), (2, 10, 5))
    result = shop(*given, Roster(Machine, [(0, 3), (3, 2), (4, 1)], interrupt=True)).run(40)
    assert stretches(result) == [(0, 4), (1, 3), (2, 12), (12, 18), (18, 26)]


def test_a_preemptor_takes_the_least_urgent_but_only_as_many_as_the_count():
    given = jobs((0, 10, 0), (1, 10, 1), (3, 2, 5), (4, 2, 5))
    result = shop(*given, Roster(Machine, [(0, 2), (2, 1)]), row=work_row(preempts=True)).run(8)
    assert stretches(result) == [(0, 3), (1, 5), (3, 5), (5, 7), (7, None)]


def test_a_kept_member_stays_until_its_release():
    keep = act("Work", keeps=True, trigger=lambda s, t, w: w.now == 0)
    simulation = shop(
        *jobs((0,)),
        Roster(Machine, [(0, 1), (2, 0)], interrupt=True),
        setup=lambda world: world.at(5, lambda w: w.release(w.agents(Machine)[0])),
        row=Row(Job, keep, Machine, when_busy=QUEUE),
    )
    assert stretches(simulation.run(9), "off shift") == [(5, None)]


def test_a_server_that_only_waits_for_customers_counts_as_free():
    serve = act("Work", 5, effect=lambda s, t, w: w.remove(t))
    row = Row(Machine, serve, Job, when_busy=QUEUE)
    result = shop(*jobs((1,), (3,)), Roster(Machine, [(0, 2), (2, 1)]), row=row).run(20)
    assert stretches(result) == [(1, 6), (6, 11)]


def test_members_from_elsewhere_count_and_those_that_leave_are_replaced():
    class Scrap(Agent):
        pass

    simulation = shop(Roster(Machine, 2), setup=lambda w: [w.spawn(Fast) for _ in range(3)])
    world = simulation.world
    first, second, third = world.agents(Machine)

    def after(change, *arguments):
        change(*arguments)
        simulation.run(world.now + 1)
        return on_duty(world)

    assert on_duty(world) == [0, 1]
    assert after(world.spawn, Machine) == [0, 1]
    assert after(world.remove, first) == [1, 2]
    assert after(world.become, world.agents(Machine)[-1], Scrap) == [1, 2]
    assert on_duty(world, Scrap) == [3]
    assert after(world.become, second, Scrap) == [2, 4]
    assert after(world.become, third, Machine) == [2, 4]
    assert after(world.become, second, Machine) == [1, 2]


@pytest.mark.parametrize("order", [1, -1])
def test_a_subfamily_with_its_own_roster_counts_only_there(order):
    rosters = [Roster(Machine, [(0, 3), (2, 1)]), Roster(Fast, [(0, 1), (6, 2)])][::order]
    simulation = shop(*rosters)
    world = simulation.world
    assert counts(simulation, [1, 3]) == [4, 2]
    world.become(next(a for a in world.agents(Machine) if not world.is_on_duty(a)), Fast)
    assert counts(simulation, [4, 7], Fast) == [1, 2]
    assert (len(on_duty(world)), world.count(Machine)) == (3, 4)


def test_a_broken_member_is_not_replaced_and_goes_off_shift_first():
    simulation = shop(
        Roster(Machine, [(0, 2), (4, 1)]),
        Breakdowns(Fast, up=2, repair=5),
        setup=lambda world: world.spawn(Fast),
    )
    assert counts(simulation, [1, 3, 5, 8]) == [2, 1, 1, 1]
    assert (on_duty(simulation.world), simulation.world.count(Machine)) == ([1], 2)


def test_fields_are_drawn_for_each_member_that_it_spawns():
    roster = Roster(Job, 3, fields={"size": Exponential(1)})
    assert len({*Simulation(Model([], processes=[roster])).world.values(Job, "size")}) == 3


@pytest.mark.parametrize("seed", range(3))
def test_under_load_no_job_starts_beyond_the_head_count_and_no_member_idles_within_it(seed):
    table = [(0, 4), (2, 1), (3, 3), (4, 0), (5, 2)]
    arrivals = Arrivals(Job, 3, fields={"size": Exponential(1.5)})
    backlog = jobs(*[(0, 1.25)] * 20)
    spans = stretches(shop(*backlog, arrivals, Roster(Machine, table, 7), seed=seed).run(50))

    def surplus(time):
        count = [count for start, count in table if start <= time % 7][-1]
        return sum(start <= time < (end or 99) for start, end in spans) - count

    assert {surplus(start) for start, _ in spans} == {0}
    assert min(surplus(tenth / 10 + 0.01) for tenth in range(499)) == 0


def test_bad_input_is_refused_with_the_cure():
    def source_row(**options):
        return Row(Fast, act("Cut", **options), Job, when_busy=QUEUE)

    for make, message in [
        (lambda: Roster(Machine, [(8, 2), (0, 1)]), "time 0 comes after 8.*sort them"),
        (lambda: Roster(Machine, [(0, 1.5)]), "count from time 0 must be a whole number"),
        (lambda: Roster(Machine, -1), "count must be zero or more"),
        (lambda: Roster(Machine, 1e12), "at most 10,000,000"),
        (lambda: Roster(Machine, 1, interrupt=INTERRUPT), "True or False"),
        (lambda: Roster("Machine", 1), "must be a family"),
        (lambda: shop(Roster(Machine, 1), Roster(Machine, 2)), "two rosters.*Add their counts"),
        (
            lambda: shop(Roster(Machine, 1, None, True), row=source_row(after_interrupt=RESUME)),
            "ends Cut for good.*Make the job the source",
        ),
    ]:
        with pytest.raises(ModelError, match=message):
            make()
    shop(Roster(Machine, 1), row=source_row(after_interrupt=RESUME))
