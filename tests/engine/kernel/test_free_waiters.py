"""On a WAIT row with no reach, nobody leaves the queue, or stays out of it, to do nothing.

The models differ only in their data, so the compiled kernel makes its code once.
"""

from itertools import product
from math import inf

import pytest

from evsim import (
    ALL,
    EXCLUSIVE,
    PARALLEL,
    SKIP,
    WAIT,
    Agent,
    Interaction,
    Model,
    ModelError,
    Row,
    Simulation,
    Torus,
    load_checkpoint,
    save_checkpoint,
)
from tests.tiny import HOLDING, A, B, C, act, later, on_first, once, simulate, timeline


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
        return Simulation(
            model, engine, seed, "end", step=0.1, trace=True, compiled=compiled, every=1e9
        )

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


def test_a_target_that_is_off_duty_stays_a_candidate_and_its_waiters_stay_held(office):
    def set_duty(world, verb):
        getattr(world, verb)(world.agents(Clerk)[0])

    shift = come(0, Clerk), (7, set_duty, "off_duty"), (10, set_duty, "on_duty")
    arrivals = [come(time, errand_at=time + 1) for time in ARRIVALS]
    assert records(office(*shift, *arrivals, compiled=False), 30) == IN_ORDER


@pytest.mark.parametrize(
    ("options", "words"), [({"patience": 3.5e9}, "patience"), ({"idle": -1.0}, "idle")]
)
def test_an_error_in_joining_is_raised(office, options, words):
    simulation = office(come(2e8, idle=options.get("idle", 1.0)), patience=options.get("patience"))
    with pytest.raises(ModelError, match=words):
        simulation.run(3e8)


def odd_trigger(source, target, world):
    """Each agent asks something else about its target."""
    if source.n == 0:
        return type(target) is not B
    if source.n == 1:
        return target.__class__ is B or isinstance(target, B)
    if source.n == 2:
        return target is None or target.n > 0
    if source.n == 3:
        return world.distance(source, target) < 99
    if source.n == 4:
        raise ValueError("no target")
    if source.n == 5:
        return not target
    raise KeyboardInterrupt


def test_a_trigger_means_the_same_with_no_target_on_both_kernels(compiled):
    matrix = [Row(A, act("Use", trigger=odd_trigger), B, when_busy=WAIT)]
    start = [lambda world, n=n: world.spawn(A, n=n) for n in range(6)]
    simulation = simulate(matrix, *start, space=Torus(9, 9), compiled=compiled)
    assert sorted(record.source for record in simulation.run(3).trace) == [0, 2, 5]
    simulation.world.spawn(A, n=6)
    with pytest.raises(KeyboardInterrupt):
        simulation.run(4)


@pytest.mark.parametrize("count", [2, (2, 3), ALL])
def test_those_that_need_several_keep_their_order_while_there_are_too_few(count):
    matrix = [Row(A, once("Lift", 3), B, when_busy=WAIT, count=count)]
    pair = [later(5, B)] * 2
    result = simulate(matrix, *(later(time, A) for time in (0, 1, 2)), *pair).run(20)
    assert [(r.decided, r.start, len(r.targets)) for r in result.trace][:3] == [
        (0, 5, 2),
        (1, 8, 2),
        (2, 11, 2),
    ]


def test_a_waiter_that_is_left_with_too_few_gives_back_what_it_reserved():
    matrix = [
        Row(B, once("Own", lambda s, t, w: 2 + 7 * s.id)),
        Row(A, once("Lift"), B, 0, None, WAIT, count=2),
    ]
    dismiss_second = later(3, lambda world: world.remove(world.agents(B)[1]))
    simulation = simulate(matrix, B, B, later(1, A), dismiss_second, later(5, B))
    simulation.run(4)
    assert not any(map(simulation.world.ledger.holder, simulation.world.agents(Agent)))
    assert [r[2:] for r in timeline(simulation.run(20), "Lift")] == [(5, 6, "done")]


@pytest.mark.parametrize("count", [1, 2])
def test_a_wait_to_share_a_target_does_not_wait_for_those_who_hold_it(count):
    matrix = [
        Row(A, once("Use", 9), B, when_busy=WAIT),
        Row(C, once("Watch", occupancy=PARALLEL), B, when_busy=WAIT, count=count),
    ]
    result = simulate(matrix, A, A, later(1, C), later(2, B), later(2, B)).run(5)
    assert timeline(result, "Watch") == [("Watch", 2, 2, 3, "done")]


@pytest.mark.parametrize("seed", range(4))
def test_a_waiter_that_goes_on_does_not_wait_for_a_younger_one(seed):
    """A needs B and C. C waits for B, which A would reserve if it counted on C."""

    def fits(source, targets, world):
        return world.now > 2

    matrix = [
        Row(A, once("Lift", prerequisite=fits), Agent, when_busy=WAIT, count=2),
        Row(B, once("Own", 5)),
        Row(C, once("Use"), B, when_busy=WAIT),
    ]
    result = simulate(matrix, A, later(0.5, B), later(1.5, C), seed=seed).run(20)
    assert [(r.interaction, r.decided, r.start) for r in result.trace] == [
        ("Lift", 0, 6.5),
        ("Own", 0.5, 0.5),
        ("Use", 1.5, 5.5),
    ]


def test_a_wolf_whose_prey_has_died_out_still_starves():
    starve = act(
        "Starve", 0, trigger=lambda s, t, w: w.now >= 5, effect=lambda s, t, w: w.remove(s)
    )
    matrix = [
        Row(A, starve, priority=1),
        Row(A, act("Eat"), B, when_busy=WAIT),
        Row(B, act("Run", 9)),
    ]
    simulation = simulate(matrix, B, later(1, A), later(2, on_first(B, "remove")))
    assert timeline(simulation.run(9))[1:] == [
        ("Eat", 1, None, 5, "cancelled"),
        ("Starve", 1, 5, 5, "done"),
    ]
