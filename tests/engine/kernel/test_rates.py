"""Rows with a rate, against closed forms and an independent Gillespie simulation."""

import copy
import random
from collections import Counter
from math import dist, exp, sqrt
from statistics import fmean, variance

import networkx as nx
import pytest
from scipy.stats import chisquare

from evsim import (
    HERE,
    INTERRUPT,
    NEAREST,
    SKIP,
    WAIT,
    Agent,
    Box,
    Cone,
    Interaction,
    Links,
    Model,
    ModelError,
    Moore,
    Row,
    Simulation,
    Torus,
    audit,
    explain,
    first_divergence,
)
from evsim.bodies import Body, Environment, Move
from evsim.inspection.fingerprint import fingerprint
from evsim.scenarios import sir
from evsim.scenarios.sir import Infect, Infected, Person, Recover, Recovered, Susceptible
from tests.oracles.outbreaks import final_sizes, gillespie
from tests.tiny import ENGINES, A, B, act, later, simulate, timeline


def does(name="Happen", **given):
    return type(name, (Interaction,), {k: staticmethod(v) for k, v in given.items()})()


def many(family, count):
    return lambda world: [world.spawn(family) for _ in range(count)]


def assert_share(count, total, chance):
    assert abs(count - total * chance) < 4 * sqrt(total * chance * (1 - chance))


def assert_same_mean(ours, theirs):
    error = sqrt(variance(ours) / len(ours) + variance(theirs) / len(theirs))
    assert abs(fmean(ours) - fmean(theirs)) < 4 * error


def left(model, until, runs, **settings):
    simulations = (Simulation(model, seed=seed, every=until, **settings) for seed in range(runs))
    return [each.run(until) and each.world.count(Susceptible) for each in simulations]


def test_rows_race():
    die = does("Die", effect=lambda s, t, w: w.remove(s))
    rows = [Row(Infected, Recover(), rate=0.9), Row(Infected, die, rate=0.1)]
    outcomes = Simulation(Model(rows, many(Infected, 4000))).run(50).outcomes
    assert outcomes["Die"]["done"] + outcomes["Recover"]["done"] == 4000
    assert_share(outcomes["Die"]["done"], 4000, 0.1)


def test_a_rate_may_change_with_time_and_needs_no_waking():
    row = Row(Infected, Recover(), rate=lambda s, t, w: 1 if w.now < 0.1 else 10, max_rate=10)
    model = Model([row], many(Infected, 4000), measures={"n": lambda w: w.count(Recovered)})
    series = Simulation(model, every=0.1).run(0.5).series["n"]
    assert_share(series[1], 4000, 1 - exp(-0.1))
    assert_share(series[5], 4000, 1 - exp(-4.1))


def pairs(count, **options):
    graph = nx.Graph((2 * i, 2 * i + 1) for i in range(count))
    rows = [
        Row(Infected, Infect(), Susceptible, within=Links(graph), **options),
        Row(Infected, Recover(), rate=1),
    ]
    return Model(
        rows, lambda w: [w.spawn(f) for _ in range(count) for f in (Infected, Susceptible)]
    )


def test_transmission_races_with_recovery():
    assert_share(left(pairs(3000, rate=1), 50, 1)[0], 3000, 0.5)


@pytest.mark.parametrize("step", [1, 0.25, 0.02])
@pytest.mark.parametrize("rate", [{"rate": 1}, {"rate": lambda s, t, w: 1, "max_rate": 3}])
def test_in_steps_it_has_its_closed_form_which_tends_to_a_half(step, rate):
    p = 1 - exp(-step)  # When both come up in one step, each goes first half the time.
    transmits = (p * (1 - p) + p * p / 2) / (1 - (1 - p) ** 2)
    assert transmits == pytest.approx(0.5)
    simulation = Simulation(pairs(1500, **rate), "parallel", step=step, trace=True)
    times = [r.start for r in simulation.run(15).trace if r.interaction == "Infect"]
    assert_share(len(times), 1500, transmits)
    assert_share(times.count(0), 1500, p * (1 - p) + p * p / 2)


@pytest.mark.slow
def test_a_well_mixed_outbreak_has_the_exact_distribution_of_final_sizes():
    exact, runs = final_sizes(7, 1, 2 / 8, 1), 4000
    found = Counter(left(sir.model(8, 1, 2.0, 1.0), 100, runs))
    assert chisquare([found[s] for s in exact], [runs * p for p in exact.values()]).pvalue > 0.001


@pytest.mark.slow
def test_stepped_runs_converge_as_the_step_shrinks():
    exact = sum(s * p for s, p in final_sizes(27, 3, 3 / 30, 1).items())
    model = sir.model(30, 3, 3.0, 1.0)
    coarse, fine = (left(model, 40, 400, engine="naive", step=step) for step in (2, 0.05))
    assert abs(fmean(coarse) - exact) > 4 * sqrt(variance(coarse) / 400)
    assert abs(fmean(fine) - exact) < 4 * sqrt(variance(fine) / 400)


def test_on_a_network_it_matches_gillespie():
    graph, rng = nx.barabasi_albert_graph(20, 2, seed=1), random.Random(1)
    rows = [
        Row(Infected, Infect(), Susceptible, within=Links(graph), rate=0.6),
        Row(Infected, Recover(), rate=1),
    ]
    model = Model(rows, lambda w: [w.spawn(Infected if i < 2 else Susceptible) for i in range(20)])
    theirs = [gillespie(rng, [*"II", *"S" * 18], graph.has_edge, 0.6, 1, 2) for _ in range(600)]
    assert_same_mean(left(model, 2, 600), theirs)


@pytest.mark.slow
def test_with_moving_agents_it_matches_gillespie():
    rng, start = random.Random(2), [(i % 4 + 0.5, i // 4 + 0.5) for i in range(12)]

    def jump(source, target, world):
        world.move(source, world.random.uniform(0, 6), world.random.uniform(0, 6))

    def setup(world):
        for i, at in enumerate(start):
            world.spawn(Infected if i < 2 else Susceptible, at=at)

    def theirs():
        at = [*start]
        others = [(1.5, lambda i: at.__setitem__(i, (rng.uniform(0, 6), rng.uniform(0, 6))))]
        states = [*"II", *"S" * 10]
        return gillespie(rng, states, lambda i, j: dist(at[i], at[j]) <= 1.5, 2, 1, 3, others)

    rows = [
        Row(Infected, Infect(), Susceptible, within=1.5, rate=2),
        Row(Infected, Recover(), rate=1),
        Row(Person, does(effect=jump), rate=1.5),
    ]
    assert_same_mean(left(Model(rows, setup, Box(6, 6)), 3, 1000), [theirs() for _ in range(1000)])


GRAPH = nx.gnp_random_graph(14, 0.2, seed=3, directed=True)
REACHES = {
    "anywhere": None,
    "distance": 1.3,
    "here": HERE,
    "cone": Cone(2, 2),
    "moore": Moore(1),
    "links": Links(GRAPH),
    "two hops": Links(GRAPH, hops=2),
    "by field": Links(GRAPH, node="n"),
    "by function": Links(lambda world: GRAPH),
    "perceived": lambda source, world: world.agents(A)[: source.id % 4],
}


@pytest.mark.parametrize("engine", ["event", "single"])
@pytest.mark.parametrize("within", REACHES.values(), ids=REACHES)
def test_each_tuple_in_any_reach_comes_up_at_the_rate_and_no_other(within, engine):
    def setup(world):
        for i in range(14):
            at = world.random.uniform(0, 5) ** 2 / 5, world.random.uniform(0, 4)
            world.spawn(A, at=at, n=i // 2, heading=i)

    model = Model([Row(A, does(), A, within=within, rate=0.5)], setup, Torus(5, 4))
    simulation = Simulation(model, engine, trace=True, every=40)
    world = simulation.world
    tuples = [(a.id, b.id) for a in world.agents(A) for b in world.near(a, A, within)]
    found = Counter((r.source, *r.targets) for r in simulation.run(40).trace)
    expected = 40 * (0.5 if engine == "event" else 1 - exp(-0.5))
    assert set(found) == set(tuples) != set()
    assert abs(found.total() - expected * len(tuples)) < 4 * sqrt(expected * len(tuples))
    assert len(tuples) == 1 or chisquare([found[each] for each in tuples]).pvalue > 1e-4


def test_bodies_meet_only_while_they_pass():
    def setup(world):
        world.spawn(Runner, at=(1, 1))
        world.spawn(Agent, at=(6, 1))

    class Runner(Body):
        max_speed, max_acceleration = 1.0, 1e6

    rows = [
        Row(Runner, Move(velocity=(1, 0), duration=10)),
        Row(Runner, does(), Agent, within=1, rate=200),
    ]
    trace = Simulation(Model(rows, setup, Environment(20, 2)), trace=True).run(10).trace
    times = [record.start for record in trace if record.interaction == "Happen"]
    assert (min(times), max(times)) == pytest.approx((4, 6), abs=0.15)
    assert abs(len(times) - 400) < 4 * sqrt(400)


def test_births_and_deaths_have_the_mean_of_their_closed_form():
    rows = [
        Row(A, does("Divide", effect=lambda s, t, w: w.spawn(A)), rate=1.5),
        Row(A, does("Die", effect=lambda s, t, w: w.remove(s)), rate=0.5),
    ]
    simulation = Simulation(Model(rows, many(A, 1500)))
    simulation.run(1)
    spread = sqrt(1500 * 2 * exp(1) * (exp(1) - 1))
    assert abs(simulation.world.count(A) - 1500 * exp(1)) < 4 * spread


@pytest.mark.parametrize("engine", ENGINES)
def test_an_instantaneous_interaction_happens_to_the_busy_and_holds_nobody(engine):
    rows = [Row(A, act("Work", 100)), Row(A, does(), A, rate=1)]
    simulation = simulate(rows, A, A, engine=engine)
    result = simulation.run(20)
    instants = [r for r in result.trace if r.interaction == "Happen"]
    assert len(instants) > 15
    assert {(r.occupancy, r.outcome, r.end - r.decided) for r in instants} == {
        ("instant", "done", 0)
    }
    assert result.outcomes["Work"]["open"] == 2
    assert not audit(result.trace).overlaps
    assert [row.interaction.name for row in simulation.world.rows(A)] == ["Work", "Happen"]


def test_an_agent_with_only_rates_is_never_asked():
    simulation = simulate([Row(A, does(), rate=1)], A)
    simulation.run(5)
    assert simulation.world.agents(A)[0]._evsim.asked == 0


def test_with_a_duration_it_is_lost_while_its_source_is_held():
    """So it is busy for 2 out of every 2 + 1 / 0.5."""
    result = Simulation(Model([Row(A, act("Nap", 2), rate=0.5)], many(A, 20))).run(400)
    assert result.interactions == pytest.approx(20 * 400 / 4, rel=0.05)


@pytest.mark.parametrize(("when_busy", "cut"), [("skip", False), (INTERRUPT, True)])
def test_with_a_duration_it_follows_when_busy(when_busy, cut):
    rows = [
        Row(B, act("Work", 50, interruptible=True)),
        Row(A, act("Call", 1, occupancy="exclusive"), B, when_busy=when_busy, rate=1),
    ]
    result = simulate(rows, A, B).run(20)
    assert (
        (result.outcomes["Work"]["interrupted"] > 3) == cut == bool(result.outcomes["Call"]["done"])
    )
    assert not audit(result.trace).overlaps


def test_a_trigger_thins_it_and_a_prerequisite_stops_it():
    chance = does(
        trigger=lambda s, t, w: w.random.random() < 0.25, prerequisite=lambda s, t, w: s.id
    )
    trace = simulate([Row(A, chance, rate=4)], A, A).run(500).trace
    assert {record.source for record in trace} == {1}
    assert abs(len(trace) - 500) < 4 * sqrt(500)


@pytest.mark.parametrize("engine", ["event", "naive"])
def test_rows_may_be_added_and_removed(engine):
    row = Row(A, does(), rate=5)
    changes = [
        later(10, lambda w: w.add_row(row, w.agents(A)[1])),
        later(20, lambda w: w.add_row(row)),
        later(30, lambda w: w.remove_row(row)),
    ]
    trace = simulate([], A, A, *changes, engine=engine).run(40).trace
    assert {(r.source, r.start // 10) for r in trace} == {(1, 1), (0, 2), (1, 2)}


def roaming():
    def jump(source, target, world):
        world.forward(source, world.random.uniform(0, 3))

    def setup(world):
        for i in range(14):
            world.spawn(Infected if i < 4 else Susceptible, at=(i % 5, i % 3), heading=i)

    rows = [
        Row(Infected, Infect(), Susceptible, within=Links(GRAPH), rate=0.3),
        Row(Infected, Infect(), Susceptible, within=1, rate=lambda s, t, w: s.x, max_rate=5),
        Row(
            Infected,
            Infect(duration=0.7, occupancy="exclusive"),
            Susceptible,
            rate=0.05,
            when_busy=SKIP,
        ),
        Row(Infected, does("Heal", effect=lambda s, t, w: w.become(s, Susceptible)), rate=0.8),
        Row(Person, act("Jump", 0.9, effect=jump)),
    ]
    return Model(rows, setup, Torus(5, 4))


@pytest.mark.parametrize("engine", ["event", "parallel"])
def test_pieces_samples_and_checkpoints_change_nothing(engine):
    whole = Simulation(roaming(), engine, trace=True).run(9)
    simulation = Simulation(roaming(), engine, trace=True, every=0.3 if engine == "event" else 1)
    for time in (0, 0.4, 3, 5.5):
        simulation.run(time)
        simulation = copy.deepcopy(simulation)
    assert simulation.run(9).trace == whole.trace
    assert min(whole.outcomes[name]["done"] for name in ("Infect", "Heal")) > 9
    assert not audit(whole.trace).overlaps


def test_explain_names_the_source_and_the_others_that_might_have_been():
    row = Row(Infected, Infect(), Susceptible, rate=0.3)
    model = Model([row], lambda w: [w.spawn(f) for f in (Infected, Infected, Susceptible)])
    (record,) = Simulation(model, trace=True).run(99).trace
    at, source = f"At time {record.start:.12g},", f"Infected {record.source}"
    assert [told.summary for id in (2, record.source) for told in explain(model, id, 99)] == [
        f"{at} Susceptible 2 undergoes Infect by {source}, at a rate of 0.3 from each of 2 sources "
        "in reach.",
        f"{at} {source} starts Infect on Susceptible 2, at a rate of 0.3 for each target.",
    ]
    with pytest.raises(ModelError, match="no rate has come up for it"):
        explain(model, 1 - record.source, 99)


def test_diverge_says_which_tuple_came_up():
    assert "comes up for Infected" in first_divergence(sir.model(), 5).why[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rate": -1}, "rate must be .*zero"),
        ({"rate": float("nan")}, "rate must be"),
        ({"rate": lambda s, t, w: 1}, "needs a bound. Add max_rate"),
        ({"rate": lambda s: 1, "max_rate": 1}, "source, target, world"),
        ({"rate": 2, "max_rate": 1}, "above max_rate"),
        ({"rate": 1, "priority": 2}, "cannot have a priority. Rates race"),
        ({"rate": 1, "when_busy": WAIT}, "Use SKIP or INTERRUPT"),
        ({"rate": 1, "count": 2}, "cannot have a count"),
        ({"rate": 1, "choose": NEAREST}, "make rate a function"),
        ({}, "needs a duration.*give its Row a rate"),
    ],
)
def test_a_row_that_makes_no_sense_is_refused_with_the_cure(options, message):
    with pytest.raises(ModelError, match=message):
        Row(A, does(), B, **options)


@pytest.mark.parametrize("engine", ["event", "naive"])
@pytest.mark.parametrize(
    ("value", "message"),
    [(3, "above the row's max_rate of 2"), (-1, "zero or more"), (None, "must return a number")],
)
def test_a_function_outside_its_bounds_is_refused(value, message, engine):
    simulation = simulate(
        [Row(A, does(), rate=lambda s, t, w: value, max_rate=2)], A, engine=engine
    )
    with pytest.raises(ModelError, match=f"{message}.*in Happen by A 0"):
        simulation.run(50)


def test_rates_too_fast_for_the_clock_are_refused():
    with pytest.raises(ModelError, match="Use a smaller unit of time"):
        simulate([Row(A, does(), rate=1e9)], A).run(1)


def test_links_may_be_added_in_setup_but_later_need_a_function():
    def run(as_function, when):
        graph = nx.empty_graph(2)
        row = Row(A, does(), A, within=Links((lambda w: graph) if as_function else graph), rate=5)
        link = later(when, lambda w: graph.add_edge(0, 1))
        return timeline(simulate([row], A, A, link).run(9))

    assert run(False, 0)
    assert 5 < run(True, 5)[0][2] < 6
    with pytest.raises(ModelError, match=r"changed during the run.*Links\(lambda world"):
        run(False, 5)


@pytest.mark.parametrize("engine", ["event", "naive"])
@pytest.mark.parametrize("hops", [1, 2])
@pytest.mark.parametrize("links", [[], [(0, 1), (1, 2), (2, 3)]])
def test_a_link_that_comes_and_goes_again_is_refused_too(links, hops, engine):
    graph = nx.empty_graph(4)
    graph.add_edges_from(links)
    row = Row(A, does(), A, within=Links(graph, hops), rate=5)
    comes = later(2, lambda w: graph.add_edge(0, 3))
    goes = later(7, lambda w: graph.remove_edge(0, 3))
    with pytest.raises(ModelError, match="changed during the run"):
        simulate([row], A, A, A, A, comes, goes, engine=engine).run(9)


def test_a_link_to_oneself_and_an_agent_with_no_node_are_no_change():
    row = Row(A, does(), A, within=Links(nx.Graph([(0, 0), (0, 1)])), rate=5)
    trace = simulate([row], A, A, A).run(9).trace
    assert {(record.source, *record.targets) for record in trace} == {(0, 1), (1, 0)}


def test_a_change_is_found_behind_a_view_and_after_another_run_has_read_the_graph():
    for given in (lambda graph: graph, lambda graph: graph.subgraph(range(3))):
        graph = nx.path_graph(3)
        rows = [Row(A, does(), A, within=Links(given(graph)), rate=5)]
        first = simulate(rows, A, A, A, later(7, lambda w, g=graph: g.remove_edge(0, 2)))
        first.run(2)
        graph.add_edge(0, 2)
        simulate(rows, A, A, A).run(1)
        with pytest.raises(ModelError, match="changed during the run"):
            first.run(9)


def test_a_run_leaves_the_fingerprint_of_its_graph_as_it_was():
    graph = nx.path_graph(3)
    before = fingerprint(graph)
    assert simulate([Row(A, does(), A, within=Links(graph), rate=5)], A, A, A).run(2).trace
    assert fingerprint(graph) == before
