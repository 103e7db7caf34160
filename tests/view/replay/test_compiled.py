"""A compiled run's page against a plain run's, and frames against the world."""

import json
from enum import IntEnum

import numpy as np
import pytest

from evsim import Agent, Box, Look, Model, ModelError, Simulation
from evsim.engine.time.ticks import TICKS
from evsim.loading.parameters import parse_settings
from evsim.loading.scenario import load_scenario
from evsim.scenarios import hospital, sheep
from evsim.study.compare.ladder import named_rungs
from evsim.view.replay import document, live, poller
from evsim.view.replay.columns import fields_read
from evsim.view.replay.frames import Frames, pack
from evsim.view.replay.records import PageRecord
from tests.view.replay.test_recorder import chunk_of, replayed

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")


def shown_at(chunk, time):
    """Each agent's family, look and fields, as the page would have them."""
    shown = {}
    for id, number, at in chunk["agents"]:
        if at <= time:
            family = chunk["families"][number]
            look = chunk["looks"][family["look"]]
            shown[id] = {"family": family["name"], "look": look, **family["defaults"]}
    for id, at, name, value in chunk["changes"]:
        if at <= time:
            shown[id][name] = value
    for id, at, look in chunk["look_changes"]:
        if at <= time:
            shown[id]["look"] = chunk["looks"][look]
    gone = {id for id, at, _ in chunk["gone"] if at <= time}
    return {id: each for id, each in shown.items() if id not in gone}


def records_of(chunk):
    """Without what only a plain run tells."""
    records = {row[0]: PageRecord(*row) for row in chunk["records"]}
    return {
        id: r._replace(patience=None, reserved=(), due=r.outcome in ("done", "open") and r.due)
        for id, r in records.items()
    }


def both(model, until, start=0, region=None, **options):
    return [
        chunk_of(Simulation(model, trace=True, compiled=compiled, **options), until, start, region)
        for compiled in (False, True)
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "engine", "start"),
    [
        (sheep.model(side=9, sheep=20), "event", 0),
        (sheep.model(side=9, sheep=20), "naive", 2.5),
        (sheep.model(side=6, sheep=9, jitter=0.3, when_busy="wait"), "event", 3),
        (hospital.model(), "event", 0),
    ],
)
def test_a_compiled_page_has_the_numbers_of_a_plain_one(model, engine, start):
    plain, fast = both(model, 12, start, engine=engine, seed=1)
    assert fast["series"] == plain["series"] and fast["rows"] != []
    assert records_of(fast) == records_of(plain) != {}
    assert sorted(fast["overlaps"], key=str) == sorted(plain["overlaps"], key=str)
    assert sorted(fast["gone"]) == sorted(plain["gone"])
    for time in range(int(start) + 1, 13):
        assert shown_at(fast, time) == shown_at(plain, time)
    assert replayed([fast]) == replayed([plain])


@pytest.mark.slow
def test_compiled_sheep_glide_as_plain_ones_do():
    plain, fast = both(sheep.model(side=9, sheep=20), 6)
    glides = [sorted(m for m in chunk["moves"] if m[1] < m[2]) for chunk in (plain, fast)]
    assert glides[0] == glides[1] != []


@pytest.mark.slow
def test_a_compiled_region_and_what_lies_between_readings(monkeypatch):
    plain, fast = both(sheep.model(side=12, sheep=40), 8.5, 2.5, (0, 0, 6, 6))
    assert replayed([fast]) == replayed([plain]) and fast["unread"] == []
    assert len(records_of(fast)) > 0.9 * len(records_of(plain))
    monkeypatch.setattr(poller, "READINGS", 4)
    plain, fast = both(sheep.model(side=6, sheep=9, jitter=0.3), 8)
    for time in np.arange(0, 8, 0.05):
        stale = [read for since, to, read in fast["unread"] if since <= time < to]
        was, now = shown_at(plain, stale[0] if stale else time), shown_at(fast, time)
        assert now.keys() == shown_at(plain, time).keys()
        assert all(now[id].get("energy") == was[id].get("energy") for id in now.keys() & was)
    assert fast["unread"]


def unpacked(reply):
    """Each frame of the first run with its agents by id, read as FORMAT.md says."""
    text, _, data = (body := pack(reply)).partition(b"\0")
    data, chunk = body[len(text) + 8 - len(text) % 8 :], json.loads(text)["chunks"][0]
    known = {}
    for frame in chunk["frames"]:
        agents = {}
        for group in frame["groups"]:
            columns = {}
            for name, place, *values in [*group["columns"].items(), *group["fields"]]:
                if place:
                    kind, start, length = place
                    known[group["family"], name] = np.frombuffer(data, kind, length, start).tolist()
                column = known[group["family"], name]
                columns[name] = [values[0][i] for i in column] if any(values) else column
            columns["look"] = [chunk["looks"][look] for look in columns["look"]]
            for row in zip(*columns.values(), strict=True):
                assert row[0] not in agents
                family = chunk["families"][group["family"]]["name"]
                agents[row[0]] = dict(zip(columns, row, strict=True), family=family)
        yield frame, agents


@pytest.mark.parametrize("compiled", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_frames_have_every_agent_and_the_counts_of_the_whole_run(compiled, monkeypatch):
    monkeypatch.setattr(live, "MOST_WATCHED", 50)
    monkeypatch.setattr(live, "SLICE", 60)
    scenario = load_scenario("sheep")
    values = parse_settings(scenario.parameters, ["side=9", "sheep=20"])
    run = live.Live(scenario, values, named_rungs("event", None), None, 0, 1, 1, 9, None, compiled)
    page = run.start({})
    assert page["runs"][0]["compiled"] is compiled
    frames = [*unpacked(run.advance({"session": page["session"], "until": 5}))]
    assert [frame["at"] for frame, _ in frames] == [*range(6)]
    truth = Simulation(scenario.build(values), trace=True)
    for frame, agents in frames:
        trace = truth.run(frame["at"] + 1e-6).trace
        doing = [r.interaction for r in trace if r.end is None]
        assert frame["counts"] == [
            [doing.count(n), 0] for n in ("Die", "Reproduce", "Eat", "Wander")
        ]
        assert [*sorted(agents)] == [a.id for a in truth.world.agents(Agent)]
        for a in truth.world.agents(sheep.Sheep):
            assert agents[a.id]["energy"] == a.energy
            assert (agents[a.id]["x"], agents[a.id]["y"]) == pytest.approx((a.x, a.y), abs=1e-5)
        for a in truth.world.agents(sheep.Parcel):
            assert agents[a.id]["look"]["label"] == (
                "ripe" if a.ripe_at <= frame["at"] else "eaten"
            )


@pytest.mark.parametrize("compiled", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_run_becomes_a_crowd_and_a_close_view_has_events_again(compiled, monkeypatch):
    monkeypatch.setattr(live, "SLICE", 60)
    scenario = load_scenario("sheep")
    values = parse_settings(scenario.parameters, ["side=9", "sheep=20"])
    run = live.Live(scenario, values, named_rungs("event", None), None, 0, 1, 1, 9, None, compiled)
    session, chunks = run.start({})["session"], []
    truth = Simulation(scenario.build(values))
    for until, most, view, shown in [
        (2.5, 200, None, 9),
        (4, 30, None, 0),
        (6, 30, [0, 0, 3, 3], 3),
        (7.5, 200, [0, 0, 3, 3], 9),
    ]:
        monkeypatch.setattr(live, "MOST_WATCHED", most)
        chunks += run.advance({"session": session, "until": until, "region": view})["chunks"]
        truth.run(until)
        inside = [a.id for a in truth.world.agents(Agent) if max(a.x, a.y) <= shown]
        assert sorted(replayed(chunks)) == inside
    assert [[f["at"] for f in c["frames"]] for c in chunks] == [[], [2.5, 3, 4], [5, 6], []]


class Mood(IntEnum):
    CALM = 0
    CROSS = 1


class Person(Agent):
    mood: Mood
    age: int = 0
    note: float = 0.0
    friends: list = []


class Child(Person):
    awake: bool = True


def town(look):
    def setup(world):
        for n in range(6):
            family = Child if n % 2 else Person
            world.spawn(
                family, (n, 1), mood=Mood(n // 3), age=n % 3, note=[0.1, None, 2**60][n % 3]
            )
        world.agents(Person)[0].friends = [1, 2]

    return Model([], setup, Box(9, 9), looks={Person: look})


def frame_of(model):
    recorder = document.recorder_of(Simulation(model), 1)
    recorder.advance(TICKS + 1)
    (frames := Frames(recorder)).read()
    return next(unpacked({"chunks": [recorder.take() | {"frames": frames.take()}]}))[1]


@pytest.mark.parametrize(
    "look",
    [
        lambda p, world: Look(label=f"{p.mood is Mood.CROSS} {p.age > 0} {len(p.friends)}"),
        lambda p, world: Look(label=f"{isinstance(p, Child)} {p.age}"),
        lambda p, world: Look(label=str([p.age for _ in "a"])),
        lambda p, world: Look(label=f"{p.alive} {p.x}"),
        lambda p, world: Look(label=f"{world.count(Child)}"),
    ],
)
def test_a_frame_has_each_ones_own_look_and_fields(look):
    agents, world = frame_of(town(look)), Simulation(town(look)).world
    for a in world.agents(Person):
        assert agents[a.id]["look"]["label"] == look(a, world).label
        assert (agents[a.id]["family"], agents[a.id]["mood"]) == (type(a).__name__, a.mood.name)
    assert [agents[id]["note"] for id in range(3)] == [0.1, None, str(2**60)]
    assert agents[0]["friends"] == "[1, 2]" and agents[1]["awake"] is True


def test_a_look_is_shared_only_if_it_reads_nothing_but_fields():
    def renames(a, world):
        a = world
        return a.now

    def writes(a, world):
        a.age = 1

    assert fields_read((lambda a, w: (w, a.age, a.mood.name, a.age)).__code__) == ("age", "mood")
    for other in (renames, writes, lambda a, w: w.f(a, w), lambda a, w: lambda: a.age):
        assert fields_read(other.__code__) is None


def test_a_mistake_in_a_look_names_the_agent():
    with pytest.raises(ZeroDivisionError, match="look of Person 0"):
        frame_of(town(lambda p, world: Look(size=1 / p.age)))
    with pytest.raises(ModelError, match="must return a Look"):
        frame_of(town(lambda p, world: "red"))


@pytest.mark.slow
def test_a_compiled_run_is_kept_up_to_a_mistake_in_a_look():
    looks = {sheep.Sheep: lambda s, world: Look(size=1 / (3 - round(world.now)))}
    usual = sheep.model(side=6, sheep=9)
    model = Model(usual.matrix, usual.setup, usual.space, looks=looks)
    page, run = document.heading("", "", model), Simulation(model, trace=True, compiled=True)
    with pytest.raises(ZeroDivisionError, match="look of Sheep"):
        document.record(page, [run], document.Window(0, 9))
    assert page["runs"][0]["chunks"][0]["to"] == 3
