"""Changes of family, rates, reaches, schedules and updates give the Python kernel's results."""

from collections import Counter
from functools import partial

import networkx as nx
import pytest

from evsim import (
    SKIP,
    Agent,
    Box,
    Links,
    Model,
    ModelError,
    Row,
    Simulation,
    Update,
    Weighted,
    load_checkpoint,
    save_checkpoint,
)
from evsim.compiled import machine
from evsim.compiled.host.proxies import Proxies
from evsim.scenarios import factory, sir
from evsim.service import Leave, Pathway, Step
from tests.compiled.change_chaos import Seed, Weed, garden, service
from tests.compiled.samples import slow_except
from tests.tiny import ENGINES, A, B, act, both_ways, simulate

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")


def chaos(kind, seed, compiled):
    engine = ["event", "parallel", "event", "single", "event", "naive", "event"][seed % 7]
    stepped = ["random", "fixed", "by_family", (Weed, Seed) if kind is garden else ("Room",)]
    schedule = ["random", "poisson"][seed // 7 % 2] if engine == "event" else stepped[seed % 4]
    options = {"every": 3, "trace": True, "compiled": compiled, "warmup": seed % 2}
    effects, step = ["end", "start", "end"][seed % 3], 0.7 if seed % 5 == 0 else 0.5
    return Simulation(kind(seed), engine, seed, effects, step, schedule=schedule, **options)


def everything(simulation, until):
    """A roster may refuse to interrupt a newcomer, and must then do so in both kernels."""
    error = None
    try:
        simulation.run(until)
    except ModelError as caught:
        if "interrupts the source" not in (error := str(caught)):
            raise
    result, run = simulation.result(), simulation._evsim
    roles = {
        id: [(tick, family.__name__) for tick, family in changes]
        for id, changes in run.kernel.ledger.history.roles.items()
    }
    agents = list(result._evsim_agents or ())
    return result.trace[:], result.series, dict(result.statistics), roles, agents, error, result


def hopping(kind, seed, path):
    simulation = chaos(kind, seed, compiled=True)
    for time, compiled in ((3.5, True), (6, False), (8.25, True)):
        simulation.run(time)
        save_checkpoint(simulation, path)
        simulation = load_checkpoint(path, compiled=compiled)
    return simulation


@pytest.fixture
def eager(eager_collector, monkeypatch):
    monkeypatch.setattr("evsim.compiled.host.timer_code.OFTEN", 1)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [garden, service])
def test_random_models(eager, kind, tmp_path):
    seen, loaded = Counter(), []
    for seed in range(42):
        plain = everything(chaos(kind, seed, compiled=False), 18)
        assert everything(chaos(kind, seed, compiled=True), 18) == plain, seed
        trace, _, _, roles, _, error, _ = plain
        seen.update(each for record in trace for each in (record.outcome, record.occupancy))
        seen["changes"] += len(roles)
        loaded.append(len(machine._loaded))
        if seed < 10 and not error:
            assert everything(hopping(kind, seed, tmp_path / str(seed)), 18) == plain, seed
    assert seen["changes"] > 200 and all(seen[each] for each in ("aborted", "interrupted"))
    assert kind is service or seen["instant"]
    assert loaded[-1] - loaded[0] <= 12  # Only timers and updates are left to compile.


@pytest.mark.parametrize("engine", slow_except(ENGINES, "event"))
@pytest.mark.parametrize(
    ("scenario", "until", "params"),
    [(factory, 2000, {}), (sir, 15, {}), (sir, 15, {"degree": 4, "beta": 6, "people": 300})],
)
def test_scenarios(scenario, until, params, engine):
    build = partial(Simulation, scenario.model(**params), engine, 2, every=5, trace=True)
    assert both_ways(build, until).interactions > 200


class Sick(Agent):
    since: float
    n: int = 7


class Heavy(Agent):
    n: float = 0.5


@pytest.mark.parametrize("compiled", [False, True])
def test_a_script_changes_an_agent_that_it_holds(compiled):
    model = Model([], lambda world: [world.spawn(A, n=3), Sick])
    world = Simulation(model, compiled=compiled).world
    (agent,) = world.agents(A)
    with pytest.raises(
        ModelError, match=r"Sick\.since has no default: pass since=\.\.\. to become"
    ):
        world.become(agent, Sick)
    world.become(agent, Sick, since=2.5)
    assert isinstance(agent, Sick) and world.agents(Sick) == [agent] and not world.count(A)
    world.become(agent, B)
    assert (repr(agent), agent.n, agent.since) == ("B 0", 3, 2.5)
    assert not hasattr(world.spawn(B), "since")


@pytest.mark.parametrize("compiled", [False, True])
def test_an_attribute_that_was_set_earlier_overrides_the_new_family(compiled):
    world = Simulation(Model([], lambda world: Weed), compiled=compiled).world
    agent, other = world.spawn(A), world.spawn(A)
    agent.pace = 5
    for each in (agent, other):
        world.become(each, Weed)
    assert world.values(Weed, "pace").tolist() == [5, 2]


def test_a_field_with_two_types_is_refused():
    model = Model(Pathway([Step("Wait", 1), Leave(become=Heavy)]).rows(A), lambda w: w.spawn(A))
    with pytest.raises(ModelError, match="A become a Heavy, as n is int in one and float in the"):
        Simulation(model, compiled=True).run(2)


def rewire(world, graph):
    graph.remove_edges_from([*graph.edges][:1])
    graph.add_edge(world.random.integers(0, 6), world.random.integers(0, 6))


@pytest.mark.parametrize("rate", [None, 1.0])
def test_a_graph_that_changes(rate):
    def build(compiled):
        graph = nx.path_graph(6)
        row = Row(A, act("Meet"), A, within=Links(graph), when_busy=SKIP, rate=rate)
        return simulate([row], *[A] * 6, lambda w: w.every(2, rewire, graph), compiled=compiled)

    if rate is None:
        assert both_ways(build, 30).interactions > 20
    else:
        with pytest.raises(ModelError, match="graph of the row A: Meet -> A changed during"):
            build(compiled=True).run(30)


def too_high(source, target, world):
    return 2.0 * source.id


def pair(source, target, world):
    return 1.0, 2.0


def divide(agent, world):
    agent.n = 1 // (agent.id - 250)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "updates"),
    [
        ([Row(A, act("Go"), rate=too_high, max_rate=1)], []),
        ([Row(A, act("Go"), rate=1e9)], []),
        ([Row(A, act("Go"), A, when_busy=SKIP, choose=Weighted(pair))], []),
        ([], [Update(A, divide)]),
    ],
)
def test_errors_are_those_of_python(rows, updates):
    model, told = Model(rows, lambda w: w.tile(A), Box(20, 15), updates=updates), []
    for compiled in (False, True):
        with pytest.raises((ModelError, ZeroDivisionError)) as caught:
            Simulation(model, compiled=compiled).run(5)
        words = str(caught.value) if caught.type is ModelError else ""
        told.append((caught.type, words, getattr(caught.value, "__notes__", ())))
    assert told[0] == told[1]


def grow(agent, world):
    agent.n += world.random.integers(0, 3)


@pytest.mark.slow
def test_an_update_stays_in_machine_code(monkeypatch):
    monkeypatch.setattr(Proxies, "all_at", None)  # Python is given no agents to update.
    measures = {"n": lambda world: world.values(A, "n").tolist()}
    model = Model([], lambda w: w.tile(A), Box(20, 15), measures, updates=[Update(A, grow)])
    assert max(both_ways(partial(Simulation, model), 5).series["n"][-1]) > 5
