import json
import threading
from http.client import HTTPConnection

import pytest

from evsim import WAIT, Agent, Box, Look, Model, ModelError, Row, Simulation, audit
from evsim.engine.time.ticks import TICKS
from evsim.loading.parameters import parse_settings
from evsim.loading.scenario import load_scenario
from evsim.scenarios import sheep
from evsim.study.compare.ladder import named_rungs
from evsim.view.replay import document, live
from evsim.view.replay.recorder import Recorder
from evsim.view.replay.records import PageRecord
from evsim.view.replay.server import Server
from tests.oracles import chaos, ioda_chaos
from tests.tiny import ENGINES, A, B, act, later, simulate

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")


def chunk_of(simulation, until, start=0, region=None):
    page = document.heading("", "", simulation._evsim.kernel.matrix.model)
    document.record(page, [simulation], document.Window(start, until, region))
    return json.loads(json.dumps(page, allow_nan=False))["runs"][0]["chunks"][0]


def replayed(chunks):
    """Who is on show at the end, with their place and fields, read as FORMAT.md says."""
    families, shown = [f for chunk in chunks for f in chunk["families"]], {}
    for chunk in chunks:
        last = {id: at for id, _, at in chunk["agents"]}
        for id, family, _ in chunk["agents"]:
            place = {axis: v for axis, v in shown.get(id, {}).items() if axis in ("x", "y")}
            shown[id] = place | families[family]["defaults"]
        for id, _, _, x, y, _ in chunk["moves"]:
            shown[id] |= {"x": x, "y": y}
        for id, at, name, value in chunk["changes"]:
            shown[id] |= {name: value} if at >= last.get(id, 0) else {}
        for id, at, _ in chunk["gone"]:
            if at >= last.get(id, 0):
                shown.pop(id, None)
    return shown


@pytest.mark.parametrize("seed", range(16))
def test_the_chunks_tell_the_same_run(seed):
    model = (ioda_chaos if seed % 3 else chaos).random_model(seed)
    options = {"engine": ENGINES[seed % 4], "seed": seed, "step": 0.5}
    watched, plain = (Simulation(model, trace=True, **options) for _ in range(2))
    recorder, chunks = Recorder(watched, 30), []
    recorder.watch(None)
    for time in (3, 7, 20, 30):
        recorder.advance(time * TICKS)
        chunks.append(json.loads(json.dumps(recorder.take())))
        result, shown = plain.run(time), replayed(chunks)
        assert [*sorted(shown)] == [a.id for a in plain.world.agents(Agent)]
        for agent in plain.world.agents(Agent):
            assert shown[agent.id]["level"] == agent.level
            if model.space:
                assert shown[agent.id]["x"] == pytest.approx(agent.x, abs=1e-3)
    assert watched.result().trace == result.trace
    records = {row[0]: row for chunk in chunks for row in chunk["records"]}
    assert len(records) == len(result.trace)
    for r in result.trace:
        sent = PageRecord(*records[r.id])
        assert (sent.source, tuple(sent.targets), sent.outcome) == (r.source, r.targets, r.outcome)
        times = sent.decided, sent.start, sent.end
        assert times == pytest.approx((r.decided, r.start, r.end), abs=1e-6)
    assert [n for c in chunks for n in c["series"]["things"]] == result.series["things"]
    marked = {(agent, *sorted(pair)) for c in chunks for agent, _, _, *pair in c["overlaps"]}
    found = audit(result, limit=None).overlaps
    assert marked == {(o.agent, *sorted([o.first.id, o.second.id])) for o in found}


@pytest.mark.parametrize("effects", ["start", "end"])
def test_a_move_is_spread_over_its_interaction(effects):
    go = act("Go", 2, effect=lambda s, t, w: w.forward(s, 1))
    jump = later(5, lambda w: w.move(w.agents(A)[0], 9, 9))
    moves = chunk_of(simulate([Row(A, go)], A, jump, space=Box(10, 10), effects=effects), 5.5)[
        "moves"
    ]
    if effects == "start":  # It has moved in the instant of its birth.
        assert [m[1:4] for m in moves] == [[0, 0, 0], [0, 2, 1], [2, 4, 2], [4, 6, 3], [5, 5, 9]]
    else:
        assert [m[1:4] for m in moves] == [[0, 0, 0], [0, 2, 1], [2, 4, 2], [5, 5, 9]]


def test_the_queue_has_decisions_timers_and_patience():
    def ring(world, agent):
        raise AssertionError

    def alarm(world):
        timer = world.at(9, ring, world.agents(B)[0])
        world.at(2, lambda w: timer.cancel())

    matrix = [
        Row(A, act("Use", 9), B, when_busy=WAIT, patience=7),
        Row(B, act("No", trigger=lambda s, t, w: False)),
    ]
    chunk = chunk_of(
        simulate(matrix, lambda w: w.spawn(B, idle=3), alarm, later(1, A), later(1.5, A)), 4
    )
    assert [0, "timer ring", 0, 9, 2] in [row[1:] for row in chunk["queue"]]
    assert [0, None, 0, 3, 1] in [row[1:] for row in chunk["queue"]]
    assert [PageRecord(*row).patience for row in chunk["records"]] == [None, 8.5]


def test_a_window_and_a_region_hold_only_what_is_in_them():
    chunk = chunk_of(simulation := Simulation(sheep.model()), 12.5, start=10.5, region=(0, 0, 8, 8))
    inside = [a.id for a in simulation.world.agents(Agent) if a.x <= 8 and a.y <= 8]
    assert sorted(replayed([chunk])) == inside and chunk["series"]["time"] == [11, 12, 12.5]
    decided = [PageRecord(*row).decided for row in chunk["records"]]
    assert min(decided) == 10 and len(decided) < 60


def test_a_private_field_is_not_shown_at_its_default():
    class Miser(Agent):
        coins: int = 1
        _hoard: int = 0

    model = Model([], lambda world: world.spawn(Miser, _hoard=5))
    assert replayed([chunk_of(Simulation(model), 1)]) == {0: {"coins": 1}}


def test_looks_follow_the_agent_and_cannot_touch_the_run():
    def record(look):
        model = Model([], lambda world: world.spawn(A), looks={Agent: look})
        return chunk_of(Simulation(model), 3)

    chunk = record(lambda agent, world: Look("red" if world.now < 2 else "#123", "star"))
    assert [(at, chunk["looks"][look]["colour"]) for _, at, look in chunk["look_changes"]] == [
        (0, "#d55e00"),
        (2, "#112233"),
    ]
    for look, message in [
        (lambda agent, world: world.random.random(), "A look cannot draw.*look of A 0"),
        (lambda agent, world: world.remove(agent), "A look cannot remove"),
        (lambda agent, world: "red", "must return a Look"),
        (Look("gren"), "Did you mean 'green'"),
    ]:
        with pytest.raises(ModelError, match=message):
            record(look)


def test_too_large_a_run_gets_an_offer_that_fits(monkeypatch):
    monkeypatch.setattr(document, "MOST_EVENTS", 2000)
    with pytest.raises(document.TooLarge, match=r"--from 0 --until ([\d.]+)") as offer:
        chunk_of(Simulation(sheep.model()), 1000)
    assert chunk_of(
        Simulation(sheep.model()), float(str(offer.value).split("--until ")[1].split(";")[0])
    )
    monkeypatch.setattr(document, "MOST_AGENTS", 1000)
    with pytest.raises(document.TooLarge, match="--region"):
        chunk_of(Simulation(sheep.model(side=80)), 1)


@pytest.fixture
def served():
    scenario = load_scenario("sheep")
    values, rungs = parse_settings(scenario.parameters, []), named_rungs("event", None)
    server = Server(live.Live(scenario, values, rungs, None, 0, 1, 1, 50, None), 0)
    (thread := threading.Thread(target=server.serve)).start()

    def post(path, body, method="POST", **headers):
        connection = HTTPConnection(*server.server_address)
        text = body if isinstance(body, str) else json.dumps(body)
        connection.request(method, path, text, {"X-Evsim-Token": server.live.token} | headers)
        reply = connection.getresponse()
        text = reply.read().partition(b"\0")[0].decode()
        assert reply.status == 200 or server.live.token not in text
        return reply.status, json.loads(text)

    assert server.server_address[0] == "127.0.0.1"
    yield post
    server.stop(), thread.join()


def test_live_follows_what_is_subscribed(served, monkeypatch):
    monkeypatch.setattr(live, "MOST_WATCHED", 200)
    _, page = served(
        "/start", {"parameters": {"sheep": "40"}, "engines": ["naive", "event"], "seed": 2}
    )
    assert page["title"] == "sheep (sheep=40)" and len(page["runs"]) == 2
    request, chunks = {"session": page["session"], "until": 6, "measures": ["sheep"]}, []
    while not chunks or chunks[-1]["to"] < 6:
        chunks.append(served("/advance", request)[1]["chunks"][1])
    expected = Simulation(sheep.model(sheep=40), seed=2).run(6).series["sheep"]
    assert [n for c in chunks for n in c["series"].get("sheep", [])] == expected
    assert not any("grass" in c["series"] for c in chunks)
    assert replayed(chunks) == {}
    assert [frame["at"] for c in chunks for frame in c["frames"]] == [*range(7)]
    chunks += served("/advance", request | {"until": 7, "region": [0, 0, 10, 10]})[1]["chunks"][1:]
    assert 100 < len(replayed(chunks)) < 200


def test_live_refuses_mistakes_and_strangers(served):
    session = served("/start", {})[1]["session"]
    assert "Did you mean 'sheep'" in served("/start", {"parameters": {"shep": "1"}})[1]["error"]
    assert served("/advance", {"session": session, "until": 1})[0] == 200
    assert served("/advance", {"session": session - 1, "until": 1})[0] == 400
    assert served("/start", [])[0] == 400
    assert served("/start", {}, **{"X-Evsim-Token": "guess"})[0] == 403
    assert served("/start", {}, Host="example.test")[0] == 403
    for path in ("/", "/?token=", "/?token=guess", "/other"):
        assert served(path, "", "GET", **{"X-Evsim-Token": ""})[0] == 403
    assert served("/", "", "GET", Host="example.test")[0] == 403


def test_live_answers_each_malformed_request_with_a_sentence(served):
    session = served("/start", {})[1]["session"]
    starts = [f'{{"seed":{"[" * n}{"]" * n}}}' for n in (200, 900, 10**5)]
    starts += [{"parameters": []}, {"parameters": {"side": {}}}, {"engines": None}]
    starts += [{"engines": [1]}, {"engines": []}, {"step": 1e-9, "engines": ["naive"]}]
    advances = [{"measures": 3}, {"measures": [[]]}, {"region": [10**400] * 4}, {"until": 10**400}]
    requests = [("/start", body) for body in starts]
    requests += [("/advance", {"session": session, "until": 1} | body) for body in advances]
    for path, body in requests:
        status, reply = served(path, body)
        assert status == 400 and "\n" not in reply["error"], (body, reply)
