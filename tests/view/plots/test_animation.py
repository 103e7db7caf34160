"""The pictures are read back, pixel by pixel, and compared with the runs."""

import json
import os
import shutil
import subprocess

import networkx as nx
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image, ImageSequence

from evsim import (
    PARALLEL,
    Agent,
    Box,
    EvsimError,
    Interaction,
    Links,
    Look,
    Model,
    Row,
    Simulation,
    Torus,
    animate,
    snapshot,
)
from evsim.scenarios import atm, life, sheep
from tests.view.replay import environments

RED, BLUE, WHITE = (255, 0, 0), (0, 0, 255), (255, 255, 255)
MEET = Interaction(name="Meet", duration=1, occupancy=PARALLEL)


class Dot(Agent):
    room: str = "a"


class Drawn:
    def __init__(self, figure):
        (canvas := FigureCanvasAgg(figure)).draw()
        self.figure, self.pixels = figure, np.asarray(canvas.buffer_rgba())[..., :3]
        self.legend = [text.get_text() for each in figure.legends for text in each.get_texts()]

    def at(self, x, y, panel=0, pixels=None):
        across, up = self.figure.axes[panel].transData.transform((x, y))
        pixels = self.pixels if pixels is None else pixels
        return tuple(pixels[int(len(pixels) - up), int(across)].tolist())

    def darkest(self, x, y, panel=0):
        across, up = self.figure.axes[panel].transData.transform((x, y))
        row, column = int(len(self.pixels) - up), int(across)
        return self.pixels[row - 2 : row + 3, column - 2 : column + 3].min()


def walking():
    """One cell to the right in each unit of time, and red from time 2."""
    walk = Interaction(name="Walk", duration=1, effect=lambda s, t, w: w.move(s, s.x + 1, s.y))
    early, late = Look("#0000ff", size=0.8), Look("#ff0000", size=0.8, label="late $x$")
    looks = {Dot: lambda dot, world: early if world.now < 2 else late}
    return Model([Row(Dot, walk)], lambda w: w.spawn(Dot, (1.5, 1)), Torus(4, 2), looks=looks)


def test_each_engine_has_the_grid_of_its_own_run():
    model, schedules = life.model(size=8, density=0.4), ["synchronous", "fixed"]
    drawn = Drawn(snapshot(model, 3, [f"naive:{each}" for each in schedules], seed=2))
    grids = []
    for panel, schedule in enumerate(schedules):
        simulation = Simulation(model, "naive", seed=2, schedule=schedule)
        simulation.run(3)
        cells = simulation.world.agents(life.Cell)
        grids.append([cell.on for cell in cells])
        assert [drawn.at(cell.x, cell.y, panel)[0] < 128 for cell in cells] == grids[-1]
        assert drawn.figure.axes[panel].get_title() == f"naive:{schedule}"
    assert grids[0] != grids[1]
    assert (drawn.legend, drawn.figure.get_suptitle()) == (["Cell: off", "Cell: on"], "time 3")


def test_each_frame_of_a_gif_has_its_moment(tmp_path):
    made = animate(walking(), 3, tmp_path / "a.gif", every=1, fps=4)
    with Image.open(made.path) as gif:
        frames = [
            (np.array(f.convert("RGB")), f.info["duration"]) for f in ImageSequence.Iterator(gif)
        ]
    assert made.times == [0, 1, 2, 3] and [duration for _, duration in frames] == [250] * 4
    drawn = Drawn(snapshot(walking(), 0))
    for time, (pixels, _) in enumerate(frames):
        for x in range(4):
            wanted = (BLUE if time < 2 else RED) if x == (time + 1) % 4 else WHITE
            assert drawn.at(x + 0.5, 1, pixels=pixels) == pytest.approx(wanted, abs=8)
    clocks = {pixels[:30].tobytes() for pixels, _ in frames}
    assert len(clocks) == 4
    assert made._repr_html_().startswith('<img src="data:image/gif')


@pytest.mark.slow
@pytest.mark.parametrize("name", ["-a b.mp4", "a.WEBM"])
def test_a_video(tmp_path, monkeypatch, name):
    if not shutil.which("ffmpeg") and os.environ.get("EVSIM_REQUIRE_BROWSER") != "1":
        pytest.skip("there is no ffmpeg")
    monkeypatch.chdir(tmp_path)
    animate(walking(), 1, name, every=1, dpi=33)
    path = animate(walking(), 3, name, every=1, fps=2).path
    probe = ["ffprobe", "-v", "error", "-show_streams", "-show_format", "-of", "json", path]
    told = json.loads(subprocess.check_output(probe))
    assert float(told["format"]["duration"]) == pytest.approx(2)
    decode = ["ffmpeg", "-v", "error", "-i", path, "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    size = told["streams"][0]["height"], told["streams"][0]["width"]
    frames = np.frombuffer(subprocess.check_output(decode), np.uint8).reshape(4, *size, 3)
    drawn = Drawn(snapshot(walking(), 0))
    assert drawn.at(1.5, 1, pixels=frames[0]) == pytest.approx(BLUE, abs=20)
    assert drawn.at(0.5, 1, pixels=frames[3]) == pytest.approx(RED, abs=20)


def test_without_ffmpeg_and_with_one_that_fails(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(EvsimError, match=r"needs the program ffmpeg.*\.gif"):
        animate(walking(), 1, tmp_path / "a.mp4")
    (program := tmp_path / "ffmpeg").write_text("#!/bin/sh\necho Unknown encoder >&2\nexit 1\n")
    program.chmod(0o700)
    with pytest.raises(EvsimError, match="It said: Unknown encoder"):
        animate(walking(), 1, tmp_path / "a.mp4", every=1)
    assert [*tmp_path.iterdir()] == [program]


def test_only_an_earlier_animation_is_replaced(tmp_path):
    path = tmp_path / "a.gif"
    assert animate(walking(), 1, path, every=1, dpi=20).times == [0, 1]
    assert animate(walking(), 2.5, path, start=1, every=1, dpi=20).times == [1, 2, 2.5]
    Image.new("P", (2, 2)).save(path)
    with pytest.raises(EvsimError, match="will not be replaced"):
        animate(walking(), 1, path)


def test_a_simulation_is_drawn_as_it_stands_and_goes_on_unchanged():
    simulation = Simulation(walking())
    simulation.run(2)
    simulation.world.spawn(Dot, (1, 1.5))
    drawn = Drawn(snapshot(simulation, title="$5 or $6"))
    assert drawn.at(3.5, 1) == drawn.at(1, 1.5) == RED
    assert (drawn.legend, drawn.figure.get_suptitle()) == (["Dot: late $x$"], "$5 or $6, time 2")
    simulation = Simulation(sheep.model(side=8), trace=True)
    snapshot(simulation)
    assert simulation.run(5) == Simulation(sheep.model(side=8), trace=True).run(5)


def test_a_network_with_no_space_keeps_the_places_of_its_nodes():
    graph = nx.Graph([("a", "b")])
    graph.add_node("c")
    nx.set_node_attributes(graph, {"a": (0, 0), "b": (1, 0), "c": (1, 1)}, "pos")

    def setup(world):
        for room in "aab":
            world.spawn(Dot, room=room)
        world.spawn(Agent)

    row = Row(Dot, MEET, Dot, within=Links(graph, node="room"))
    drawn = Drawn(snapshot(Model([row], setup, looks={Dot: Look("#0000ff")})))
    (dots,) = (c for c in drawn.figure.axes[0].collections if len(c.get_paths()) == 3)
    a, beside, b = (path.vertices[:-1].mean(axis=0) for path in dots.get_paths())
    assert a[1] == pytest.approx(b[1]) and 0.3 < np.hypot(*(a - beside)) < 1 < b[0] - a[0]
    assert drawn.at(*b) == BLUE and drawn.darkest(*(a + b) / 2) < 240
    assert drawn.darkest(b[0], b[1] + 3) == 255 and drawn.legend == ["Dot"]


def test_links_that_change_and_cross_the_edge_of_a_torus():
    def setup(world):
        for x in (2, 8):
            world.spawn(Dot, (x, 2))

    links = Links(lambda world: nx.path_graph(2) if world.now else nx.empty_graph(2))
    model = Model([Row(Dot, MEET, Dot, within=links)], setup, Torus(10, 4))
    before, after = (Drawn(snapshot(model, at)) for at in (0, 1))
    assert before.darkest(1, 2) == after.darkest(5, 2) == 255
    assert after.darkest(1, 2) < 240 and after.darkest(9, 2) < 240


def test_an_environment_has_its_floors_walls_doors_bodies_and_fields():
    early, late = (Drawn(snapshot(environments.hall(), at)) for at in (1, 6))
    assert [axes.get_title() for axes in late.figure.axes] == ["floor 0", "floor 1"]
    assert late.darkest(9, 5) < 120 and late.darkest(16, 5) > 240
    assert late.at(5, 5.08)[0] < 120 < early.at(5, 5.08)[0]
    assert late.at(9, 17) == RED != late.at(9, 15)  # The cart is turned.
    simulation = Simulation(environments.hall())
    simulation.run(6)
    up, down = simulation.world.agents(environments.Walker)
    assert late.at(up.x, up.y, 1) == BLUE != late.at(up.x, up.y, 0)
    assert late.at(down.x, down.y, 0) == BLUE != late.at(down.x, down.y, 1)
    red, green, _ = late.at(9, 2)
    assert green - red > 100


def test_roads_and_a_region():
    drawn = Drawn(snapshot(environments.street(), region=(40, 0, 90, 30)))
    assert drawn.figure.axes[0].get_xlim() == (40, 90)
    assert drawn.at(50, 21.5) == drawn.at(61.5, 8) == (0xC9, 0xCE, 0xD6) != drawn.at(50, 8)


def test_a_model_that_asks_the_ledger_about_the_past():
    def look(dot, world):
        return Look(label=f"{len(world.ledger.overlapping(0, 1))} at first")

    model = Model([Row(Dot, MEET, Dot)], lambda w: w.tile(Dot), Box(2, 1), looks={Dot: look})
    assert Drawn(snapshot(model, 3)).legend == ["Dot: 2 at first"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: animate(walking(), 3, "a.png"), r"must end in \.gif.*snapshot"),
        (lambda: animate(walking(), 3, "a.gif", every=1e-3), "3,001 frames"),
        (lambda: animate(walking(), 3, "a.gif", every=0), "every must be more than zero"),
        (lambda: animate(walking(), 3, "a.gif", start=3), "nothing to show"),
        (lambda: animate(walking(), 3, "a.gif", fps=0), "fps must"),
        (lambda: animate(walking(), 3, "a.gif", dpi=1e5), "dpi must"),
        (lambda: animate(walking, 3, "a.gif"), "Call it first"),
        (lambda: snapshot(atm.model(), 3), "no space, and no row with Links"),
        (lambda: snapshot(walking(), -1), "at must be zero or more"),
        (lambda: snapshot(Simulation(walking()), 3), "as it stands"),
        (lambda: snapshot(Simulation(walking()), seed=3), "as it stands"),
    ],
)
def test_mistakes(call, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(EvsimError, match=message):
        call()
    assert [*tmp_path.iterdir()] == []


@pytest.mark.slow
def test_a_compiled_run_gives_the_same_picture():
    pytest.importorskip("numba")
    plain, compiled = (Drawn(snapshot(sheep.model(), 5, compiled=each)) for each in (False, True))
    assert np.array_equal(plain.pixels, compiled.pixels)
