import copy
import pickle
from enum import IntEnum
from functools import partial

import numpy as np
import pytest

from evsim import (
    SKIP,
    Agent,
    Box,
    EvsimError,
    Linear,
    Model,
    ModelError,
    Row,
    Simulation,
    Update,
    load_checkpoint,
    load_run,
    save_checkpoint,
)
from evsim.engine.history import spool
from evsim.minds import Activity, ActivityGraph, GraphAgent
from evsim.results.folder import RUN_FILES, write_run
from evsim.scenarios import sheep
from tests.store.stored_cases import STORED
from tests.tiny import ENGINES, A, B, act, simulate

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")
TABLES = ("agents", "transitions")


class Mood(IntEnum):
    CALM = 0
    CROSS = 1


class Person(Agent):
    mood: Mood = Mood.CALM
    met: list = []
    note: object = "=1+1"


class Well(Person):
    pass


class Ill(Person):
    by: Agent = None


def infect(source, target, world):
    source.met.append(target.id)
    world.become(target, Ill, by=source, mood=Mood.CROSS)


def outbreak(name="Infect", **options):
    def setup(world):
        for family in [Ill, *[Well] * 7]:
            world.spawn(family)
        world.at(3.5, lambda world: world.remove(world.agents(Ill)[0]))

    record = {Person: ["mood", "met", "note"], Ill: "by"}
    model = Model([Row(Ill, act(name, effect=infect), Well, when_busy=SKIP)], setup, record=record)
    return Simulation(model, **options)


def rows(result, table):
    frame = result.to_pandas(table).astype(object)
    return [*frame.where(frame.notna(), None).itertuples(index=False, name=None)]


def test_each_sample_has_the_values_of_its_time():
    def grow(agent, world):
        agent.met.append(world.now)
        agent.note = np.array([world.now])

    def setup(world):
        world.spawn(Well, at=(1, 2), mood=Mood.CROSS, note=np.float32("nan"))
        world.spawn(A)

    record = {Person: ["x", "mood", "met", "note"]}
    model = Model([], setup, Box(5, 5), updates=[Update(Person, grow)], record=record)
    simulation = Simulation(model)
    early = simulation.run(1.5)
    expected = [
        (0, 0, "Well", 1, Mood.CROSS, [], None),
        (1, 0, "Well", 1, Mood.CROSS, [0], [0]),
        (1.5, 0, "Well", 1, Mood.CROSS, [0, 1], [1]),
    ]
    assert [*early.to_pandas("agents")] == ["time", "agent", "family", *record[Person]]
    assert [row[0] for row in rows(simulation.run(2), "agents")] == [0, 1, 2]
    early.to_pandas("agents")["met"][1].append("changed by the reader")
    assert rows(early, "agents") == expected


@pytest.mark.parametrize("engine", ENGINES)
def test_the_infection_tree_is_what_the_model_itself_noted(engine):
    simulation = outbreak(engine=engine, trace=True)
    result = simulation.run(3.25)
    tree = result.to_pandas("transitions").query("name == 'Infect'")
    noted = {a.id: a.by.id for a in simulation.world.agents(Ill) if a.by}
    assert dict(zip(tree.agent, tree.source, strict=True)) == noted and len(noted) > 2
    for row in tree.itertuples():
        record = result.trace[row.record]
        assert (record.source, record.targets) == (row.source, (row.agent,))
    last = result.to_pandas("agents").query("time == 3.25").dropna(subset="by")
    assert dict(zip(last.agent, last.by, strict=True)) == noted


def test_every_cause_is_named():
    class Fading(Agent):
        fuel = Linear(2, -1, falls_to={0: lambda world, agent: world.remove(agent)})

    def change(agent, world):
        world.become(agent, B)

    def cull(family, world):
        world.remove(world.agents(family)[0])
        world.spawn(Agent)

    def arrivals(world):
        yield world.env.timeout(4)
        world.spawn(Agent)

    def setup(world):
        for family in (A, Fading, Well):
            world.spawn(family)
        world.at(3, partial(cull, Well))
        world.env.process(arrivals(world))

    wait = act("Wait", 9, abandon=lambda s, t, w, progress: w.spawn(Agent))
    model = Model([Row(Well, wait)], setup, updates=[Update(A, change)])
    simulation = Simulation(model, trace=True)
    simulation.run(5)
    simulation.world.spawn(B)
    assert rows(simulation.result(), "transitions") == [
        (0, 0, "birth", None, "A", "setup", None, None, None, None),
        (0, 1, "birth", None, "Fading", "setup", None, None, None, None),
        (0, 2, "birth", None, "Well", "setup", None, None, None, None),
        (0, 0, "become", "A", "B", "update", "change", 0, None, None),
        (2, 1, "removal", "Fading", None, "crossing", "fuel", 1, None, None),
        (3, 2, "removal", "Well", None, "timer", "cull", None, None, None),
        (3, 3, "birth", None, "Agent", "interaction", "Wait", 2, None, 0),
        (3, 4, "birth", None, "Agent", "timer", "cull", None, None, None),
        (4, 5, "birth", None, "Agent", "process", "arrivals", None, None, None),
        (5, 6, "birth", None, "B", "script", None, None, None, None),
    ]


@pytest.mark.parametrize(
    ("engine", "schedule"), [("event", "random"), ("event", "poisson"), ("naive", "synchronous")]
)
def test_rates_and_rounds_keep_the_cause_of_each_change(engine, schedule):
    def divide(agent, world):
        world.spawn(B, n=agent.id)

    def setup(world):
        for family in [A, A, Ill, *[Well] * 9]:
            world.spawn(family)

    catch = act("Catch", 0, effect=lambda s, t, w: w.become(s, Ill, by=t))
    model = Model([Row(Well, catch, Ill, rate=0.4)], setup, updates=[Update(A, divide)])
    simulation = Simulation(model, engine, trace=True, schedule=schedule)
    table, world = simulation.run(12).to_pandas("transitions"), simulation.world
    born = table.query("name == 'divide'")[["agent", "source"]].values.tolist()
    caught = table.query("name == 'Catch'")[["agent", "target"]].values.tolist()
    assert born == [[b.id, b.n] for b in world.agents(B)] and {n for _, n in born} == {0, 1}
    assert sorted(caught) == [[a.id, a.by.id] for a in world.agents(Ill) if a.by] != []


def test_what_a_graph_does_before_a_decision_has_that_cause():
    class Ant(GraphAgent):
        pass

    graph = ActivityGraph([Activity("Lay", duration=5, entry=lambda ant, world: world.spawn(A))])
    last = rows(simulate(graph.rows(Ant), Ant).run(1), "transitions")[-1]
    assert last == (0, 1, "birth", None, "A", "decision", None, 0, None, None)


@pytest.mark.parametrize(
    ("table", "cure"), [("agents", "record="), ("transitions", "trace=True"), ("trace", "trace=T")]
)
def test_a_table_that_was_not_kept_is_an_error(table, cure):
    simulation = simulate([Row(A, act("Act"))], A, trace=False)
    with pytest.raises(EvsimError, match=cure):
        simulation.run(2).to_pandas(table)
    assert simulation._evsim.agent_samples is simulation._evsim.kernel.ledger.transitions is None


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (["mood"], "must map families to fields"),
        ({"Person": ["mood"]}, "must be a family"),
        ({Person: ["mod"]}, "Did you mean 'mood'"),
        ({Person: ["by"]}, "Person has no field or property 'by'"),
        ({type("Kin", (Agent,), {"family": 1}): ["family"]}, "a column 'family' of its own"),
        ({type("Doer", (Agent,), {"do": lambda self: 1}): ["do"]}, "no field or property 'do'"),
    ],
)
def test_a_bad_record_is_refused_when_the_model_is_made(record, message):
    with pytest.raises(ModelError, match=message):
        Model([], print, record=record)


def test_a_failed_sample_names_its_place_and_is_taken_again():
    simulation = outbreak()
    simulation.run(1)
    last = simulation.world.agents(Person)[-1]
    last.note = object()
    with pytest.raises(ModelError, match=r"cannot be recorded.*note of \w+ 7 at time 2"):
        simulation.run(3)
    last.note = Person.note
    assert rows(simulation.run(3), "agents") == rows(outbreak().run(3), "agents")


@pytest.mark.parametrize("pause", [0, 1.5, 3])
def test_a_spooled_run_that_is_saved_and_resumed_equals_one_in_memory(pause, tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "_BLOCK", 2)
    whole = outbreak().run(5)
    monkeypatch.setattr(spool, "IN_MEMORY", 5)
    (simulation := outbreak()).run(pause)
    save_checkpoint(simulation, tmp_path / "run.ckpt")
    resumed = load_checkpoint(tmp_path / "run.ckpt")
    for table in TABLES:
        assert rows(resumed.result(), table) == rows(simulation.result(), table)
    result = resumed.run(5)
    for table in TABLES:
        assert rows(result, table) == rows(whole, table)
        assert rows(pickle.loads(pickle.dumps(result)), table) == rows(whole, table)
    for kept in (resumed._evsim.agent_samples.rows._blocks, resumed._evsim.transitions.rows):
        assert len(kept._recent) < 5 < len(kept)
    assert {type(row[3]) for row in result._evsim_agents} == {
        type(resumed.world.agents(Ill)[0].mood)
    }


def test_a_model_may_keep_a_result_with_tables():
    simulation = simulate([], A)
    simulation.world.pilot = pilot = outbreak().run(2)
    assert rows(copy.deepcopy(simulation).world.pilot, "agents") == rows(pilot, "agents")


def test_a_checkpoint_without_transitions_gives_none_after_it_goes_on():
    simulation = load_checkpoint(STORED / "checkpoint-2" / "sheep.ckpt", trust=True)
    for each in (simulation, copy.deepcopy(simulation)):
        result = each.run(each.world.now + 1)
        assert result.trace
        with pytest.raises(EvsimError, match="from the start"):
            result.to_pandas("transitions")


@pytest.mark.slow
def test_a_compiled_run_records_the_same_agents_and_refuses_transitions(tmp_path):
    base = sheep.model(side=9, sheep=12)
    record = {sheep.Sheep: ["x", "heading"], Agent: []}
    model = Model(base.matrix, base.setup, base.space, record=record)
    plain = Simulation(model).run(4)
    (simulation := Simulation(model)).run(2)
    save_checkpoint(simulation, tmp_path / "half")
    compiled = load_checkpoint(tmp_path / "half", compiled=True).run(4)
    assert rows(compiled, "agents") == rows(plain, "agents")
    with pytest.raises(EvsimError, match="a compiled run keeps no transitions"):
        compiled.to_pandas("transitions")


def test_the_world_tells_the_size_of_its_space():
    world = simulate([], space=Box(3, 4.5)).world
    assert (world.width, world.height) == (3, 4.5)
    with pytest.raises(ModelError, match="has no space"):
        _ = (world := simulate([]).world).width
    world.width = 7
    assert world.width == 7


@pytest.fixture
def saved(tmp_path):
    result = outbreak("@Infect", trace=True).run(4.5)
    write_run(tmp_path, {}, result)
    return result


def test_a_folder_gives_both_tables_back(tmp_path, saved):
    loaded = load_run(tmp_path)
    assert loaded.to_pandas("transitions").equals(saved.to_pandas("transitions"))
    assert rows(loaded, "agents") == rows(saved, "agents")
    assert ",'=1+1," in (tmp_path / "agents.csv").read_text()
    assert ",'@Infect," in (tmp_path / "transitions.csv").read_text()
    assert {path.name for path in tmp_path.iterdir()} <= {*RUN_FILES}


@pytest.mark.parametrize("table", TABLES)
def test_a_table_that_a_spreadsheet_saved_reads_the_same(tmp_path, saved, table):
    import pandas

    before, path = rows(load_run(tmp_path), table), tmp_path / f"{table}.csv"
    text = pandas.read_csv(path).to_csv(sep=";", index=False, lineterminator="\n")
    text = text.replace("\n", ";\r\n")
    path.write_text(f"\ufeffMy run\r\n\r\n{text.replace('.5', ',5')}", "utf-8", newline="")
    assert rows(load_run(tmp_path), table) == before


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda lines: lines[:-1], "but run.json counts"),
        (lambda lines: [*lines[:-1], lines[-1][:-2]], "cut short|cells"),
        (lambda lines: [lines[0], *lines[:0:-1]], "[Ss]ort"),
    ],
)
def test_a_damaged_table_is_refused(tmp_path, saved, table, damage, message):
    path = tmp_path / f"{table}.csv"
    path.write_text("".join(damage(path.read_text().splitlines(keepends=True))))
    with pytest.raises(EvsimError, match=f"{table}.csv.*(?:{message})"):
        load_run(tmp_path)


def test_a_table_that_run_json_does_not_count_is_not_read(tmp_path):
    write_run(tmp_path, {}, simulate([], A).run(1))
    (tmp_path / "agents.csv").write_text("time,agent,family\n0,0,A\n")
    with pytest.raises(EvsimError, match="recorded no agents"):
        load_run(tmp_path).to_pandas("agents")
