"""What the recorder gives the page of an Environment."""

import json
import subprocess
import sys
from base64 import b64decode
from math import cos, sin

import numpy as np
import pytest

from evsim import Model, Row, Simulation
from evsim.bodies import (
    Body,
    Door,
    Drive,
    Environment,
    Field,
    Light,
    Move,
    Roads,
    Sphere,
    Vehicle,
    place,
)
from evsim.engine.time.ticks import TICKS
from evsim.view.replay import document
from evsim.view.replay.recorder import Recorder
from tests.view.replay.environments import Cart, Walker, hall
from tests.view.replay.test_recorder import chunk_of


def keys_of(chunks):
    """Each body's rows of time, x, y, z and heading, read as FORMAT.md says."""
    found = {}
    for tracks in (chunk["tracks"] for chunk in chunks):
        columns = [tracks[name] for name in ("time", "x", "y", "z", "heading")]
        rows = np.cumsum(columns, axis=1).T / 10.0 ** np.array(
            [tracks["digits"], *[tracks["decimals"]] * 4]
        )
        for id, own in zip(
            tracks["ids"], np.split(rows, np.cumsum(tracks["counts"])), strict=False
        ):
            found[id] = np.vstack([found.get(id, own[:0]), own])
    return found


def pose_at(keys, time):
    return np.array([np.interp(time, keys[:, 0], column) for column in keys.T[1:]])


def milling(world):
    """Bodies come, go and are put elsewhere, in rows that are used again."""

    def replace(world):
        world.remove(world.random.choice(world.agents(Walker)))
        place(world, Walker, (1, 1, 19, 19))
        world.move(world.agents(Cart)[0], 25, world.random.uniform(2, 18))

    for _ in range(12):
        place(world, Walker, (1, 1, 19, 19))
    world.spawn(Cart, (25, 5))
    world.every(1.37, replace)


def wandering(source, target, world):
    angle = world.random.uniform(0, 7)
    return 3 * cos(angle), 3 * sin(angle)


MILLING = Model(
    [Row(Walker, Move(velocity=wandering, duration=lambda s, t, w: w.random.uniform(0.5, 2)))],
    milling,
    Environment(30, 20),
)


@pytest.mark.parametrize(
    "model, engine", [(MILLING, "event"), (MILLING, "parallel"), (hall(), "event")]
)
def test_tracks_keep_within_the_tolerance_and_leave_the_run_alone(model, engine):
    watched, plain = (Simulation(model, engine, trace=True, step=0.25) for _ in range(2))
    recorder, chunks = Recorder(watched, 6), []
    recorder.watch(None)
    for ticks in (TICKS * 7 // 9, 3 * TICKS, 6 * TICKS):
        recorder.advance(ticks)
        chunks.append(json.loads(json.dumps(recorder.take())))
    keys = keys_of(chunks)
    for time in [*np.arange(0.013, 6, 0.171), 6]:
        plain.run(time)
        for body in plain.world.agents(Body):
            *drawn, heading = pose_at(keys[body.id], time)
            assert drawn == pytest.approx([body.x, body.y, body.z], abs=0.0501)
            assert cos(heading - body.heading) > cos(0.1001)
    assert watched.result().trace == plain.result().trace
    ends = [[(b.x, b.y, b.z, b.heading) for b in s.world.agents(Body)] for s in (watched, plain)]
    assert ends[0] == ends[1]
    assert sum(map(len, keys.values())) < len(keys) * 60 / 3  # Each reacted 60 times.


def crossing(**fields):
    def setup(world):
        world.spawn(Body, (1, 5), **fields)

    return Model([Row(Body, Move(velocity=(2, 0), duration=9))], setup, Environment(30, 20))


def test_a_straight_walk_is_two_keys():
    chunk = chunk_of(Simulation(crossing()), 8, start=2)
    assert keys_of([chunk])[0].tolist() == [[2, 5, 5, 0, 0], [8, 17, 5, 0, 0]]
    assert chunk["bodies"] == [[0, 0.25, 0, 0, 1.8, 0]]
    assert chunk["moves"] == []


def test_a_body_walks_into_a_region_and_out():
    chunk = chunk_of(Simulation(crossing(), every=8), 8, region=(4.9, 0, 10.9, 20))
    assert (chunk["agents"], chunk["gone"]) == ([[0, 0, 2]], [[0, 5, 0]])
    assert keys_of([chunk])[0][:, :2].tolist() == [[2, 5], [5, 11]]
    assert len(chunk["records"]) == 1


def test_too_many_keys_are_refused(monkeypatch):
    monkeypatch.setattr(document, "MOST_KEYS", 40)
    with pytest.raises(document.TooLarge, match="40 points of bodies' paths.*--until"):
        chunk_of(Simulation(MILLING), 6)


def test_a_frustum_and_a_field_that_change_in_place_are_followed():
    def change(world):
        world.agents(Body)[0].frustum = Sphere(4)
        world.agents(Body)[0].tags.append("b")

    simulation = Simulation(crossing(frustum=Sphere(2), tags=["a"], eye_height=1))
    simulation.world.at(1.5, change)
    chunk = chunk_of(simulation, 3)
    assert chunk["sights"] == [[0, 0, 0, 1], [0, 1.5, 1, 1]]
    assert [part["radius"] for (part,) in chunk["frustums"]] == [2, 4]
    assert [row for row in chunk["changes"] if row[2] == "tags"] == [
        [0, 0, "tags", "['a']"],
        [0, 1.5, "tags", "['a', 'b']"],
    ]


def test_doors_and_fields_are_recorded_outside_the_region_too():
    simulation = Simulation(hall())
    chunk = chunk_of(simulation, 4, region=(25, 15, 30, 20))
    assert chunk["shut"] == [[2, [0]]]
    assert simulation.world.agents(Door)[0].state == "shut"
    _, at, z, cell, columns, top, levels = chunk["fields"][-2]
    values = top * (np.frombuffer(b64decode(levels), np.uint8).reshape(-1, columns) / 255) ** 2
    assert (at, z, cell) == (4, 0, [1, 1]) and chunk["fields"][-1][1:3] == [4, 4]
    assert values == pytest.approx(simulation.world.agents(Field)[0].values, abs=top / 100)


def test_lights_show_their_state_on_time_and_refreshes_are_not_queued():
    def setup(world):
        world.spawn(Light, (95, 48), phases=[("green", 1.25), ("red", 5)])
        for x in range(70):  # Too many to look at after every instant.
            world.spawn(Body, (x + 1, 1), fixed=True)
        world.spawn(Vehicle, (20, 48))

    roads = Roads("MULTILINESTRING((0 50, 100 50, 200 50), (100 50, 100 0))", units="metres")
    model = Model([Row(Vehicle, Drive(destination=(190, 48)))], setup, Environment(roads=roads))
    chunk = chunk_of(Simulation(model), 3)
    shown = [(at, chunk["looks"][look]["label"]) for _, at, look in chunk["look_changes"]]
    assert shown == [(0, "green"), (1.25, "red")]
    assert [row[1:3] for row in chunk["queue"]] == [[0, "its next change"]] * 2


def test_a_model_without_bodies_does_not_load_them():
    code = (
        "import sys; from evsim import Simulation; from evsim.scenarios import sheep;"
        "from evsim.view.replay import document as d; model = sheep.model(side=5, sheep=3);"
        "d.record(d.heading('', '', model), [Simulation(model)], d.Window(0, 1));"
        "sys.exit('evsim.bodies' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
