from statistics import fmean, stdev

import pytest

from evsim import EXCLUSIVE, WAIT, Agent, Interaction, Model, Row, Simulation, compare
from evsim.loading.scenario import load_scenario
from evsim.study.measuring.run import measure


class Teller(Agent):
    pass


class Customer(Agent):
    pass


class Visit(Interaction):
    occupancy, duration = EXCLUSIVE, 1


class LastVisit(Interaction):
    occupancy = EXCLUSIVE

    def duration(self, source, target, world):
        return world.random.exponential(0.7)

    def effect(self, source, target, world):
        world.remove(source)


def busy(world):
    return world.ledger.holder(world.agents(Teller)[0]) is not None


def bank(**measures):
    def setup(world):
        for family in (Teller, Customer, Customer):
            world.spawn(family)

    return Model([Row(Customer, Visit(), Teller, when_busy=WAIT)], setup, measures=measures)


def arrive(world):
    world.spawn(Customer)
    world.after(world.random.exponential(1.0), arrive)


def open_shop(world):
    world.spawn(Teller)
    arrive(world)


SHOP = Model(
    [Row(Customer, LastVisit(), Teller, when_busy=WAIT)],
    open_shop,
    measures={"present": lambda world: world.count(Customer)},
)


def means(model, until, warmup=0, **options):
    return measure(Simulation(model, **options), until, warmup)[1].means


@pytest.mark.parametrize("engine", ["event", "single", "parallel"])
@pytest.mark.parametrize("every", [0.3, 1, 7])
def test_a_teller_who_never_rests_is_always_busy(engine, every):
    assert means(bank(busy=busy), 20, engine=engine, every=every)["busy"] == pytest.approx(1)


@pytest.mark.parametrize("engine", ["event", "parallel"])
@pytest.mark.parametrize(("warmup", "until"), [(0, 60), (12.345, 60.5)])
def test_a_mean_is_the_area_in_the_trace(engine, warmup, until):
    simulation = Simulation(SHOP, engine, trace=True, effects="end")
    result, measured = measure(simulation, until, warmup)
    area = simulation.world.ledger.mean_count(Customer, warmup, until)
    assert measured.means["present"] == pytest.approx(area, rel=1e-7)
    plain = Simulation(SHOP, engine, trace=True, effects="end").run(until)
    assert (result.series, [*result.trace]) == (plain.series, [*plain.trace])


def test_too_many_events_to_follow_leave_the_mean_unbiased(monkeypatch):
    monkeypatch.setattr("evsim.study.measuring.readings._AT_THE_START", 100)
    errors = []
    for seed in range(40):
        simulation = Simulation(SHOP, seed=seed, every=2)
        found = measure(simulation, 100, 0)[1].means["present"]
        errors.append(found - simulation.world.ledger.mean_count(Customer))
    assert 0.001 < stdev(errors) < 0.15
    assert abs(fmean(errors)) < 4 * stdev(errors) / 40**0.5


def test_a_measure_of_the_time_of_day_does_not_alias():
    model = Model([], lambda world: None, measures={"open": lambda w: 9 <= w.now % 1 * 24 < 17})
    assert means(model, 1000)["open"] == pytest.approx(1 / 3, abs=0.06)


def test_the_share_of_the_window_without_a_value():
    def setup(world):
        world.at(12.5, lambda world, teller: world.remove(teller), world.spawn(Teller))

    measures = {
        "each": lambda world: 0.1 / world.count(Teller),
        "endless": lambda world: 1 if world.count(Teller) else float("inf"),
        "never": lambda world: None,
        "text": lambda world: "a",
    }
    _, found = measure(Simulation(Model([], setup, measures=measures)), 20, 10)
    assert found.means == {"each": 0.1, "endless": 1, "never": None}
    assert found.missing == {"each": 0.75, "endless": 0.75, "never": 1}


def test_a_window_of_no_length_has_its_sample():
    assert means(bank(now=lambda world: world.now), 5, 5) == {"now": 5}
    assert means(bank(now=lambda world: world.now), 0) == {"now": 0}


def served(world):
    return world.ledger.waits(Visit).started


def since_in_a_closure():
    before = 0

    def since(world):
        nonlocal before
        new, before = served(world) - before, served(world)
        return new

    return since


def since_in_a_list():
    totals = [0]

    def since(world):
        totals.append(served(world))
        return totals[-1] - totals[-2]

    return since


def since_on_the_world():
    def take(world):
        new, world.seen = served(world) - getattr(world, "seen", 0), served(world)
        return new

    return lambda world: take(world)


@pytest.mark.parametrize("make", [since_in_a_closure, since_in_a_list, since_on_the_world])
def test_a_measure_that_stores_something_is_called_only_at_samples(make):
    result, found = measure(Simulation(bank(new=make(), busy=busy, all=served)), 10, 1)
    assert result.series["new"] == [0] + [1] * 10
    assert (found.means["new"], found.means["busy"]) == pytest.approx((1, 1))
    assert [*found.sampled] == ["new"]
    assert "all" in found.rising and "busy" not in found.rising
    assert len({len(curve) for curve in found.curves.values()}) == 1


def test_a_measure_that_fills_its_own_variables_is_read_between_samples():
    def tally(world):
        counts, seen = {"busy": 0}, []
        seen.append(busy(world))
        counts["busy"] += seen.pop()
        return counts["busy"]

    assert means(bank(tally=tally), 10)["tally"] == pytest.approx(1)


def test_a_measure_that_exists_only_at_samples_has_their_mean():
    table = {0: 1, 1: 2, 2: 6}
    _, found = measure(Simulation(bank(listed=lambda w: table[w.now], busy=busy)), 2, 0)
    assert found.means == pytest.approx({"listed": 3, "busy": 1})
    assert "KeyError" in found.sampled["listed"]


def test_a_trace_is_kept_only_for_a_model_that_asks_about_the_past():
    def traced(model):
        return compare(model, 5, engines="naive", replications=2).experiment.design.trace

    assert traced(bank(waits=lambda world: len(world.ledger.waiting_times(Visit))))
    assert not traced(bank(busy=busy))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["traffic", "sir", "ants", "philosophers"])
def test_readings_do_not_change_a_scenario(name):
    model = load_scenario(name).build({})
    result, found = measure(Simulation(model, trace=True), 5, 0)
    plain = Simulation(model, trace=True).run(5)
    assert (result.series, [*result.trace]) == (plain.series, [*plain.trace])
    assert not found.sampled


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["event", "parallel"])
def test_a_compiled_run_has_the_same_means(engine):
    pytest.importorskip("numba")
    options = {"engine": engine, "every": 4, "step": 0.5}
    assert means(SHOP, 2000, 7.5, compiled=True, **options) == means(SHOP, 2000, 7.5, **options)
