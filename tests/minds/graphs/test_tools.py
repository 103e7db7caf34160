"""The scenario `ants`, and the rest of evsim on activity graphs."""

import json
import random
import subprocess
import sys
from itertools import combinations
from math import exp

import pytest
from click.testing import CliRunner
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch, Polygon

from evsim import (
    INTERRUPT,
    Agent,
    Interaction,
    Model,
    ModelError,
    Row,
    Simulation,
    audit,
    explain,
    first_divergence,
    load_checkpoint,
    save_checkpoint,
)
from evsim.cli import main
from evsim.minds import (
    Activity,
    ActivityGraph,
    Actor,
    Behaviour,
    Context,
    Go,
    GraphAgent,
    context_rows,
)
from evsim.scenarios import ants
from evsim.view.plots.graph_layout import lay_out
from tests.tiny import act


class Bee(GraphAgent):
    trips: int = 0


class Flower(Agent):
    pass


class Wasp(Agent):
    pass


def meadow():
    """Graph agents and matrix agents, with waits and interruptions, all in whole steps."""
    graph = ActivityGraph(
        [
            Activity(
                "Fly",
                lambda bee, world: world.random.integers(1, 4),
                interruptible=True,
                rules=[Go("Hide", after="interrupted"), Go("Choose")],
            ),
            Activity("Choose", rules=[Go("Sip", lambda b, w: w.random.random() < 0.6), Go("Fly")]),
            Activity("Sip", act("Drink", 2), Flower, when_busy="wait", patience=2, rules=Go("Fly")),
            Activity("Hide", 3, rules=Go("Fly")),
        ],
        next_values={"trips": lambda bee, world: bee.trips + 1},
    )
    return Model(
        [*graph.rows(Bee), Row(Wasp, act("Chase", 4), Bee, when_busy=INTERRUPT)],
        lambda world: [world.spawn(family) for family in [Bee] * 6 + [Flower, Wasp]],
        measures={"trips": lambda world: sum(bee.trips for bee in world.agents(Bee))},
    )


def evsim(*words):
    result = CliRunner().invoke(main, [*map(str, words)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize("effects", ["start", "end"])
def test_event_and_parallel_give_the_same_trace_in_a_mixed_model(effects):
    model = meadow()
    event, parallel = (
        Simulation(model, engine, 3, effects, trace=True).run(200)
        for engine in ("event", "parallel")
    )
    assert (event.trace[:], event.series) == (parallel.trace[:], parallel.series)
    assert event.outcomes["Hide"]["done"] and event.outcomes["Sip"]["expired"]
    assert not audit(event.trace).overlaps


@pytest.mark.parametrize("engine", ["event", "parallel"])
def test_a_checkpoint_at_any_moment_resumes_the_same_run(engine, tmp_path):
    whole = Simulation(meadow(), engine, trace=True).run(30)
    simulation = Simulation(meadow(), engine, trace=True)
    for time in (0, 0.5, 3, 7.25, 12, 13, 20):
        simulation.run(time)
        save_checkpoint(simulation, tmp_path / "saved")
        simulation = load_checkpoint(tmp_path / "saved")
    resumed = simulation.run(30)
    assert (resumed.trace[:], resumed.series) == (whole.trace[:], whole.series)


@pytest.mark.slow
def test_ants_resume_in_a_new_process_and_fork_with_a_parameter_of_an_action(tmp_path):
    file, few = tmp_path / "ants.ckpt", ("--set", "ants=20", "--every", 20, "--json")
    whole = json.loads(evsim("run", "ants", "--until", 100, *few))["series"]
    evsim("run", "ants", "--until", 10.5, "--checkpoint", file, *few)
    resume = ["resume", str(file), "--until", "100", "--json"]
    done = subprocess.run([sys.executable, "-m", "evsim", *resume], capture_output=True, check=True)
    assert json.loads(done.stdout)["series"] == whole
    assert any(whole["trail"])
    assert not any(json.loads(evsim(*resume, "--set", "scent=0"))["series"]["trail"])


@pytest.mark.slow
def test_the_studies_work_on_ants(tmp_path):
    few = ("--until", 30, "--every", 10, "--set", "ants=10")
    evsim("run", "ants", *few, "--out", tmp_path / "run")
    evsim("audit", tmp_path / "run")
    two = ("--engines", "parallel,event", "--replications", 2, "--workers", 1)
    assert "carrying" in evsim("compare", "ants", *few, *two)
    assert "Search" in evsim("matrix", "ants")
    swept = (
        "--vary",
        "scent=0,1",
        "--replications",
        1,
        "--workers",
        1,
        "--out",
        tmp_path / "sweep",
    )
    assert "2 ok" in evsim("sweep", "ants", *few, *swept)
    first_ant = ants.SIDE**2 + 4
    assert explain(ants.model(ants=1), first_ant, 0)[0].interaction == "Search"


def test_the_first_divergence_of_two_engines_is_found():
    assert first_divergence(meadow(), 30, "naive,parallel") is not None
    assert first_divergence(meadow(), 30, "event,parallel", effects="start") is None


def test_a_compiled_run_refuses_a_graph_by_name():
    pytest.importorskip("numba")
    with pytest.raises(ModelError, match="cannot use an activity graph, in the row Bee: Fly"):
        Simulation(meadow(), compiled=True)


def test_scent_decays_by_its_law_however_often_it_is_read():
    cell = Simulation(ants.model(ants=0, lifetime=10)).world.agents(ants.Ground)[0]
    cell.mark(2, 1)
    for time in (2, 3.5):
        cell.mark(0, time)
    cell.mark(1, 6)
    assert cell.scent(11) == pytest.approx(2 * exp(-1) + exp(-0.5))


@pytest.mark.slow
def test_the_pheromone_helps_and_no_crumb_is_lost():
    def stored(scent, seed):
        simulation = Simulation(ants.model(scent=scent, crumbs=500), seed=seed, every=200)
        series = simulation.run(200).series
        left = sum(pile.crumbs for pile in simulation.world.agents(ants.Pile))
        assert left + series["stored"][-1] + series["carrying"][-1] == 1500
        return series["stored"][-1]

    assert min(stored(1, seed) for seed in (0, 1)) > max(stored(0, seed) for seed in (0, 1))


def test_a_drawing_tells_the_kinds_of_activity_apart_and_labels_the_rules():
    graph = ants.foraging()
    (axes,) = graph.draw("$1 & $2").axes
    kinds = [type(patch) for patch in axes.patches]
    assert [*map(kinds.count, (FancyBboxPatch, Polygon, FancyArrowPatch))] == [4, 1, 6 + 1]
    texts = {text.get_text() for text in axes.texts}
    assert {"$1 & $2", "Got one?", "at food", "1. loaded", "2. otherwise"} <= texts
    assert graph._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize("seed", range(20))
def test_nothing_in_a_layout_overlaps(seed):
    draw = random.Random(seed)
    nodes = [(draw.uniform(0.5, 2), draw.uniform(0.3, 1)) for _ in range(draw.randint(1, 9))]
    pairs = [(draw.randrange(head), head) for head in range(1, len(nodes))]
    pairs += [draw.choices(range(len(nodes)), k=2) for _ in range(seed)]
    spots, ways = lay_out(nodes, [(*pair, (draw.uniform(0, 1), 0.2)) for pair in pairs])
    for a, b in combinations({*spots, *(spot for way in ways for spot in way)}, 2):
        assert 2 * abs(a.x - b.x) > a.width + b.width or 2 * abs(a.y - b.y) > a.height + b.height


@pytest.mark.parametrize("engine", ["event", "parallel"])
def test_a_graph_a_context_and_a_row_in_one_model(engine):
    class Pupil(Actor):
        pass

    class Break(Context):
        rules = [Behaviour("Play", Interaction(name="Play", duration=2))]

    class School(GraphAgent, first=True):
        pass

    def ring(school, world):
        world.spawn(Break, members=world.agents(Pupil))

    day = ActivityGraph(
        [Activity("Lesson", 3, rules=Go("Pause")), Activity("Pause", 9, entry=ring)]
    )
    chase = act("Chase", 4, occupancy="parallel", trigger=lambda s, t, w: t.doing)
    model = Model(
        [*day.rows(School), *context_rows(Pupil, Break), Row(Wasp, chase, Pupil)],
        lambda world: [
            world.spawn(School),
            world.spawn(Pupil),
            world.at(4, lambda w: w.spawn(Wasp)),
        ],
    )
    trace = Simulation(model, engine, trace=True).run(5).trace
    assert [(record.interaction, record.start, record.end) for record in trace] == [
        ("Lesson", 0, 3),
        ("Pause", 3, None),
        ("Play", 3, 5),
        ("Chase", 4, None),
    ]


def test_explain_says_which_rules_fired():
    graph = ActivityGraph(
        [
            Activity(
                "Fly", 1, rules=[Go("Fly", after="failed"), Go("Choose", lambda b, w: w.now > 1)]
            ),
            Activity("Choose", rules=Go("Hide")),
            Activity("Hide", 3),
        ]
    )
    model = Model(graph.rows(Bee), lambda world: world.spawn(Bee))
    assert [[c.detail for c in explain(model, 0, at)[0].candidates] for at in (1, 2)] == [
        ["no rule fired", "not its activity"],
        ["not its activity", "reached by rule 2 of Fly, then rule 1 of Choose"],
    ]
