"""On a WAIT row with no reach, nobody leaves the queue, or stays out of it, to do nothing.

The models differ only in their data, so the compiled kernel makes its code once.
"""

from itertools import product
from math import inf

import pytest

from evsim import (
    EXCLUSIVE,
    PARALLEL,
    SKIP,
    WAIT,
    Agent,
    Interaction,
    Model,
    Row,
    Simulation,
    Torus,
    load_checkpoint,
    save_checkpoint,
)
from tests.tiny import HOLDING


class Person(Agent):
    wants: bool = True
    errand_at: float = inf
    gave_up: int = 0


class Clerk(Agent):
    open: bool = True
    break_until: float = 0.0


class Pollster(Agent):
    pass


class Serve(Interaction):
    occupancy, duration = EXCLUSIVE, 3
    reads_target: bool = False
    chance: float = 1.0

    def trigger(self, source, target, world):
        if self.chance < 1 and world.random.random() >= self.chance:
            return False
        return target.open if self.reads_target else source.wants

    def prerequisite(self, source, target, world):
        return target.open

    def effect(self, source, target, world):
        world.remove(source)

    def abandon(self, source, target, world, progress):
        source.gave_up += 1


class Errand(Interaction):
    duration = 2

    def trigger(self, source, target, world):
        return world.now >= source.errand_at

    def effect(self, source, target, world):
        source.errand_at = inf


class Break(Interaction):
    def trigger(self, source, target, world):
        return world.now < source.break_until

    def duration(self, source, target, world):
        return source.break_until - world.now


class Poll(Interaction):
    duration = 2

    def effect(self, source, target, world):
        world.remove(source)


@pytest.fixture(
    params=[False, pytest.param(True, marks=pytest.mark.slow)], ids=["plain", "compiled"]
)
def compiled(request):
    return request.param


@pytest.fixture
def office(compiled):
    def build(
        *events,
        serve=None,
        poll=EXCLUSIVE,
        errand=0,
        engine="event",
        seed=0,
        compiled=compiled,
        **row,
    ):
        """Each event is a time, a function of the world, and its arguments."""

        def setup(world):
            for event in events:
                world.at(*event)

        rows = [
            Row(Person, Serve(**serve or {}), Clerk, 1, when_busy=WAIT, **row),
            Row(Person, Errand(), priority=errand),
            Row(Clerk, Break()),
            Row(Pollster, Poll(occupancy=poll), Person, when_busy=SKIP),
        ]
        model = Model(rows, setup, Torus(9, 9))
        return Simulation(model, engine, seed, "end", step=0.1, trace=True, compiled=compiled)

    return build


def spawn(world, family, fields):
    world.spawn(family, **fields)


def come(time, family=Person, **fields):
    return time, spawn, family, fields


def dismiss(world):
    world.remove(world.agents(Clerk)[0])


def set_field(world, family, name, value):
    for agent in world.agents(family):
        setattr(agent, name, value)
        world.wake(agent)


def records(simulation, until, name="Serve"):
    trace = simulation.run(until).trace
    return [(r.decided, r.start, r.end, r.outcome) for r in trace if r.interaction == name]


def gap(until=7, since=10):
    return come(0, Clerk), (until, dismiss), come(since, Clerk)


ARRIVALS = (1, 2, 3, 6.2, 7.4, 8.6)
STARTS = (1, 4, 10, 13, 16, 19)
IN_ORDER = [(came, start, start + 3, "done") for came, start in zip(ARRIVALS, STARTS, strict=True)]


@pytest.mark.parametrize("engine", HOLDING)
@pytest.mark.parametrize("seed", range(3))
def test_a_gap_between_shifts_loses_no_waiting_time(office, engine, seed):
    simulation = office(*gap(), *map(come, ARRIVALS), engine=engine, seed=seed)
    simulation.run(9)
    assert simulation.world.ledger.waits(Serve).waiting == 4
    assert records(simulation, 30) == IN_ORDER
    assert simulation.world.ledger.waits(Serve).mean == pytest.approx(5.8)
    assert simulation.world.ledger.mean_waiting(Serve) == pytest.approx(6 * 5.8 / 30)


def test_where_targets_are_not_held_all_who_waited_start_together(office):
    simulation = office(*gap(), *map(come, (1, 7.4, 8.6)), engine="naive")
    assert [r[:2] for r in records(simulation, 30)] == [(1, 1), (7.4, 10), (8.6, 10)]


def test_patience_runs_on_through_the_gap(office):
    simulation = office(*gap(4, 8), *map(come, (1, 2, 3, 5)), patience=5)
    assert records(simulation, 12)[:4] == [
        (1, 1, 4, "done"),
        (2, None, 7, "expired"),
        (3, 8, 11, "done"),
        (5, None, 10, "expired"),
    ]


def test_with_no_patience_it_balks_at_each_decision(office):
    assert records(office(come(0), patience=0), 2.5) == [(t, None, t, "expired") for t in range(3)]


def test_a_waiter_with_no_candidate_is_free_and_decides_at_once(office):
    simulation = office(*gap(4, 9), come(1), come(2, errand_at=3, idle=None), come(3, idle=None))
    assert records(simulation, 5, "Errand") == [(4, 4, None, "open")]
    assert records(simulation, 5)[1:] == [(2, None, 4, "cancelled"), (3, None, None, "open")]
    world = simulation.world
    assert world.ledger.holder(world.agents(Person)[1]) is None
    assert [person.gave_up for person in world.agents(Person)] == [1, 0]


@pytest.mark.parametrize("priority", [0, 1, 2])
def test_it_decides_after_each_idle_and_a_start_ends_its_wait(office, priority):
    simulation = office(come(0, errand_at=2.2, idle=1.5), come(1), come(6, Clerk), errand=priority)
    assert records(simulation, 20) == [
        (0, None, 3, "cancelled"),
        (1, 6, 9, "done"),
        (5, 9, 12, "done"),
    ]


def test_a_waiter_that_goes_on_is_held_again(office):
    simulation = office(come(0), come(1, errand_at=3), come(2, Clerk))
    assert records(simulation, 20) == [(0, 2, 5, "done"), (1, 5, 8, "done")]


@pytest.mark.parametrize(
    ("occupancy", "wait"), [(EXCLUSIVE, (0, None, 1, "cancelled")), (PARALLEL, (0, 2, 5, "done"))]
)
def test_it_can_be_a_target_which_ends_its_wait_only_if_it_is_held(office, occupancy, wait):
    simulation = office(come(0), come(1, Pollster), come(2, Clerk), poll=occupancy)
    assert records(simulation, 9, "Poll") == [(1, 1, 3, "done")]
    assert records(simulation, 9)[0] == wait


@pytest.mark.parametrize("verb", ["remove", "interrupt"])
def test_the_world_can_end_a_free_wait(office, verb):
    simulation = office(come(0, idle=None))
    simulation.run(1)
    getattr(simulation.world, verb)(person := simulation.world.agents(Person)[0])
    again = [(1, None, None, "open")] * (verb == "interrupt")
    assert records(simulation, 2) == [(0, None, 1, "cancelled"), *again]
    assert person.gave_up == 1


def test_losing_the_row_ends_it(office):
    simulation = office(come(0), (1, lambda world: world.remove_row(Serve)), come(2, Clerk))
    assert records(simulation, 9) == [(0, None, 1, "cancelled")]


def open_quietly(world):
    for clerk in world.agents(Clerk):
        clerk.open = True


@pytest.mark.parametrize("seed", range(3))
def test_whoever_first_sees_that_the_row_is_possible_the_oldest_goes_first(office, seed):
    events = come(0, idle=None), come(1, idle=None), come(2), (5.5, open_quietly)
    simulation = office(*events, come(3, Clerk, open=False), seed=seed)
    assert [r[:2] for r in records(simulation, 20)] == [(0, 6), (1, 9), (2, 12)]


def test_a_waiter_that_goes_on_also_counts_on_the_targets_that_are_busy(office):
    """Both clerks open unannounced, and the one who is busy then comes free first."""
    clerks = come(2, Clerk, open=False), come(2, Clerk, open=False, break_until=4)
    simulation = office(come(0, idle=None), come(1), *clerks, (2.5, open_quietly))
    assert [r[:2] for r in records(simulation, 20)] == [(0, 3), (1, 4)]


def test_a_waiter_whose_targets_stop_fitting_keeps_its_place(office):
    shifts = [(time, set_field, Clerk, "open", on) for time, on in ((4, False), (10, True))]
    simulation = office(come(0, Clerk), *map(come, (1, 2, 3)), *shifts)
    assert [r[:2] for r in records(simulation, 20)] == [(1, 1), (2, 10), (3, 13)]


@pytest.mark.parametrize(
    ("fields", "serve", "joins"),
    [({}, {}, True), ({"wants": False}, {}, False), ({}, {"reads_target": True}, False)],
)
def test_it_joins_only_if_its_trigger_holds_with_no_target(office, fields, serve, joins):
    assert records(office(come(0, **fields), serve=serve), 5) == [(0, None, None, "open")] * joins


def test_it_joins_only_with_nothing_else_to_do(office):
    assert records(office(come(0, errand_at=0)), 5) == [(2, None, None, "open")]


def test_it_does_not_join_while_the_family_has_a_member(office):
    assert records(office(come(0, Clerk, open=False), come(1)), 5) == []


def test_a_row_with_a_reach_waits_only_for_those_that_it_sees(office):
    simulation = office(*gap(4, 9), come(1), come(2), come(5), within=2)
    waits = records(simulation, 8)
    assert waits == [(1, 1, 4, "done"), (2, None, 4, "cancelled")]


def test_a_random_trigger_draws_alike_on_both_kernels(office, compiled):
    def run(compiled):
        simulation = office(*gap(), *map(come, ARRIVALS), serve={"chance": 0.4}, compiled=compiled)
        return records(simulation, 60)

    assert run(compiled) == run(False)
    assert any(7 < decided < 10 for decided, *_ in run(False))


@pytest.mark.parametrize("engine", ["event", "parallel"])
def test_free_waiters_pass_through_a_checkpoint(office, compiled, engine, tmp_path):
    events = *gap(), *map(come, ARRIVALS), come(7.5, errand_at=9.2), come(9.7, Pollster)
    whole = office(*events, engine=engine, patience=11, compiled=False).run(30)
    for before, after in product({False, compiled}, repeat=2):
        simulation = office(*events, engine=engine, patience=11, compiled=before)
        simulation.run(9)
        save_checkpoint(simulation, tmp_path / "saved")
        result = load_checkpoint(tmp_path / "saved", compiled=after).run(30)
        assert result.trace[:] == whole.trace[:] and result == whole
