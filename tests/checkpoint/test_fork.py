"""A fork differs from the saved run by what was asked for, and by nothing else."""

import json
from dataclasses import dataclass
from functools import partial

import networkx
import pytest
from click.testing import CliRunner
from scipy import stats

from evsim import Agent, Interaction, Model, ModelError, Row, Simulation, Update
from evsim.cli import main
from evsim.minds import Activity, ActivityGraph, GraphAgent
from evsim.scenarios import atm, hospital
from tests.tiny import A, act

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")


def test_a_seed_gives_a_fork_the_same_past_and_another_future(reload):
    simulation = Simulation(atm.model())
    simulation.run(20)
    queues = [reload(simulation, seed=s).run(80).series["queue"] for s in (None, 0, 1, 1)]
    assert len({tuple(q[:21]) for q in queues}) == 1
    assert len({tuple(q) for q in queues}) == 3 and queues[2] == queues[3]


def test_a_fork_takes_new_values_for_its_rows(reload):
    simulation = Simulation(atm.model(fixed=True), trace=True)
    simulation.run(20)
    trace = reload(simulation, model=atm.model(fixed=True, service=0.5, patience=9)).run(40).trace
    served = [r for r in trace if r.interaction == "Withdraw" and r.outcome == "done"]
    assert {(r.start >= 20, round(r.end - r.start, 6)) for r in served} == {(False, 2), (True, 0.5)}
    with pytest.raises(ModelError, match="changes no row"):
        reload(simulation, model=atm.model(fixed=True, machines=9, rate=3))
    with pytest.raises(ModelError, match="same space, measures, rows"):
        reload(simulation, model=hospital.model())


def test_a_fork_of_a_fork_starts_from_the_values_that_it_had(reload):
    def services(simulation):
        since = simulation.world.now
        trace = simulation.run(since + 20).trace
        done = [r for r in trace if r.interaction == "Withdraw" and r.outcome == "done"]
        return {round(r.end - r.start, 6) for r in done if r.start > since}

    fork = Simulation(atm.model(fixed=True), trace=True)
    for service, patience in [(2, 9), (0.5, 9), (2, 9), (1, None)]:
        fork = reload(fork, model=atm.model(fixed=True, service=service, patience=patience))
        assert services(fork) == {service}


def test_a_forks_new_function_uses_the_forks_own_state(reload):
    def model(pace):
        done = []
        step = act("Go", effect=lambda source, target, world: done.append(1))
        step.duration = lambda source, target, world: pace * (1 + len(done))
        return Model([Row(A, step)], lambda world: world.spawn(A))

    simulation = Simulation(model(1), trace=True)
    simulation.run(2)
    assert [r.end for r in reload(simulation, model=model(10)).run(73).trace] == [1, 3, 33, 73]


class Grow(Interaction):
    duration = 1
    by: object = 1

    def effect(self, source, target, world):
        source.n += self.by(world) if callable(self.by) else self.by


@dataclass(frozen=True)
class Frozen:
    by: int


@dataclass
class Loose:
    by: int
    calls: int = 0

    def __call__(self, world):
        self.calls += 1
        return self.by + 1000 * (self.calls == 5)


def times(factor, world):
    return factor


def in_a_class(by):
    class Local(Grow):
        def effect(self, source, target, world):
            source.n += by

    return [Row(A, Local())], []


def on_a_class(value):
    class Local(Grow):
        by = value

    return [Row(A, Local())], []


def beside_state(by):
    calls, log, counts = 0, [], [0]

    def amount(world):
        nonlocal calls
        calls += 1
        log.append(1)
        counts[0] += 1
        return by * (calls == len(log) == counts[0] == world.now)

    return [Row(A, Grow(by=amount))], []


def in_a_graph(by):
    return ActivityGraph([Activity("Grow", Grow(by=by))]).rows(Plant), []


def chosen(by):
    def adder(agent, world):
        agent.n += by

    return [], [Update(A, adder)]


class Plant(GraphAgent, A):
    pass


PLACES = {
    "a parameter": lambda by: ([Row(A, Grow(by=by))], []),
    "a parameter that was not given": lambda by: ([Row(A, Grow(by=by) if by > 1 else Grow())], []),
    "a closure": lambda by: ([Row(A, Grow(by=lambda world: by))], []),
    "a default": lambda by: ([Row(A, Grow(by=lambda world, by=by: by))], []),
    "a partial": lambda by: ([Row(A, Grow(by=partial(times, by)))], []),
    "a tuple": lambda by: ([Row(A, Grow(by=lambda world, t=(0, (by,)): t[1][0]))], []),
    "a frozen dataclass": lambda by: ([Row(A, Grow(by=lambda w, p=Frozen(by): p.by))], []),
    "a distribution": lambda by: (
        [Row(A, Grow(by=lambda w, d=stats.norm(by): d.mean()))],  # noqa: B008
        [],
    ),
    "other code": lambda by: ([Row(A, Grow(by=(lambda w: 1) if by == 1 else lambda w: 100))], []),
    "a local class's method": in_a_class,
    "a local class's attribute": on_a_class,
    "a closure with state": beside_state,
    "an activity": in_a_graph,
}


def growing(place, by, rest=1):
    rows, updates = place(by)
    return Model(
        [*rows, Row(Idler, act("Rest", rest))],
        lambda world: world.spawn(Plant),
        measures={"n": lambda world: world.agents(A)[0].n},
        updates=updates,
    )


class Idler(Agent):
    pass


@pytest.mark.parametrize("place", PLACES)
def test_a_change_is_taken_wherever_it_lies(place, reload):
    (saved := Simulation(growing(PLACES[place], 1))).run(2)
    fork = reload(saved, model=growing(PLACES[place], 100, rest=2))
    assert fork.run(5).series["n"] == [0, 1, 2, 102, 202, 302]
    assert saved.run(5).series["n"] == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize("place", [chosen, lambda by: ([], [Update(A, Grow(by=by))])])
@pytest.mark.parametrize("rest", [1, 2])
def test_a_changed_update_is_taken(place, rest, reload):
    (saved := Simulation(growing(place, 1))).run(2)
    assert reload(saved, model=growing(place, 100, rest)).run(5).series["n"][-1] == 302


def test_an_object_takes_its_parameter_and_keeps_its_state(reload):
    def place(by):
        return [Row(A, Grow(by=Loose(by).__call__))], []

    (saved := Simulation(growing(place, 1))).run(2)
    assert reload(saved, model=growing(place, 100)).run(5).series["n"][-1] == 1302


def with_default(start):
    class Seedling(A):
        n: int = start

    return [Row(Seedling, Grow())], []


def on_a_graph(size):
    graph = networkx.path_graph(size)
    return [Row(A, Grow(by=lambda world: len(graph)))], []


@pytest.mark.parametrize(
    ("place", "message"),
    [
        (lambda by: ([Row(A, Grow(by=[by]))], []), "by: .*parameter or the run's own state"),
        (on_a_graph, "graph: .*parameter or the run's own state"),
        (with_default, "n: it was 1 and is now 100"),
        (lambda by: ([], [Update(A, Grow(), every=by)]), "same space, .* period"),
    ],
)
def test_a_change_that_cannot_be_taken_is_refused_by_name(place, message, reload):
    with pytest.raises(ModelError, match=message):
        reload(Simulation(growing(place, 1)), model=growing(place, 100, rest=2))
    reload(Simulation(growing(place, 1)), model=growing(place, 1, rest=2))


def test_a_change_to_setup_is_not_dropped_beside_one_to_a_row(reload):
    with pytest.raises(ModelError, match="setup, machines: it was 1 and is now 9"):
        reload(Simulation(atm.model(machines=1)), model=atm.model(machines=9, service=0.5))


def test_a_timer_that_shares_a_rows_variable_follows_it(reload):
    def model(pace):
        def arrive(world):
            world.spawn(A)
            world.after(pace, arrive)

        rows = [Row(A, act("Go", lambda source, target, world: pace))]
        return Model(rows, arrive, measures={"n": lambda world: world.count(A)})

    (saved := Simulation(model(1))).run(1.5)
    assert reload(saved, model=model(0.25)).run(3).series["n"][-1] == 6


SCENARIO = """
import json
from evsim import *

class Worker(Agent):
    cash: float = 0.0

class Work(Interaction):
    duration = 1
    pay: list
    def effect(self, source, target, world):
        source.cash += sum(self.pay)

def model(bonus: float = 0.0):
    with open("wage.json") as file:
        wage = json.load(file)
    measures = dict(cash=lambda world: world.agents(Worker)[0].cash)
    return Model([Row(Worker, Work(pay={pay}))], lambda world: world.spawn(Worker), None, measures)
"""


@pytest.mark.parametrize(
    ("pay", "wage", "cash"),
    [("[wage, bonus]", 1, 5), ("[wage, bonus]", 50, 5), ("[wage + bonus]", 50, None)],
)
def test_the_command_takes_in_no_edited_data(pay, wage, cash, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pay.py").write_text(SCENARIO.format(pay=pay))
    (tmp_path / "wage.json").write_text("1")
    CliRunner().invoke(main, ["run", "pay.py", "--until", "2", "--checkpoint", "c"])
    (tmp_path / "wage.json").write_text(str(wage))
    done = CliRunner().invoke(main, ["resume", "c", "--until", "4", "--set", "bonus=0.5", "--json"])
    if cash is None:
        assert done.exit_code == 2 and "pay: the saved run has 1.0" in done.stderr
    else:
        assert json.loads(done.stdout)["series"]["cash"][-1] == cash


@pytest.mark.parametrize("change", [{"price": 2.0}, {"ward": "west"}])
def test_a_changed_table_is_never_dropped(change, reload):
    pd = pytest.importorskip("pandas")

    class Till(Agent):
        takings: float = 0

    class Sell(Interaction):
        duration = 1

        def __init__(self, table, count):
            self.table, self.count = table, count

        def effect(self, till, target, world):
            till.takings += self.count * self.table.price.sum()

    def model(count, price=1.0, ward="east"):
        table = pd.DataFrame({"price": [price], "ward": [ward]})
        return Model([Row(Till, Sell(table, count))], lambda world: world.spawn(Till))

    (simulation := Simulation(model(1))).run(2)
    fork = reload(simulation, model=model(10))
    fork.run(3)
    assert fork.world.agents(Till)[0].takings == 12
    with pytest.raises(ModelError, match="cannot change.*table"):
        reload(simulation, model=model(10, **change))
