"""`--schedule`, on every command that takes `--engine`."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from evsim import ModelError, Simulation, explain, load_run, sweep
from evsim.cli import main
from evsim.scenarios import wolf

SCENARIO = """
from evsim import Agent, Interaction, Model, Row

class Early(Agent):
    wins: int = 0

class Late(Agent):
    wins: int = 0

class Race(Interaction):
    duration = 1

    def effect(self, source, target, world):
        if getattr(world, "latest", None) != world.now:
            world.latest = world.now
            source.wins += 1

def model():
    return Model(
        [Row(Early, Race()), Row(Late, Race())],
        lambda world: [world.spawn(Early), world.spawn(Late)],
        measures={"late": lambda world: world.agents(Late)[0].wins},
    )
"""


@pytest.fixture(autouse=True)
def scenario(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("evsim.view.plots.series.plot_run", lambda *arguments: None)  # Speed.
    Path("race.py").write_text(SCENARIO)


def evsim(command, status=0):
    done = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


def test_every_command_with_an_engine_has_a_schedule():
    for name in main.list_commands(None):
        options = {option.name for option in main.get_command(None, name).params}
        assert ("engine" in options) == ("schedule" in options), name


def test_a_run_keeps_its_order_of_families_in_its_folder_its_page_and_its_checkpoint():
    evsim("run race.py --engine naive --schedule Late,Early --until 9 --out run --checkpoint c")
    run = json.loads(Path("run/run.json").read_text())
    assert (run["format"], run["schedule"]) == (3, ["Late", "Early"])
    assert load_run("run").series["late"][-1] == 9
    assert json.loads(evsim("view run --scenario race.py --json"))["notices"] == []
    assert "cannot take --schedule" in evsim("view run --schedule fixed", status=2)
    resumed = json.loads(evsim("resume c --until 20 --json"))
    assert (resumed["schedule"], resumed["series"]["late"][-1]) == (["Late", "Early"], 20)


def test_a_run_folder_keeps_the_lost_writes():
    start, end = SCENARIO.index("        if getattr"), SCENARIO.index("def model")
    add = "        world.agents(Late)[0].wins += 1\n"
    Path("add.py").write_text(SCENARIO[:start] + add + SCENARIO[end:])
    told = evsim("run add.py --engine naive --schedule synchronous --until 4 --out run")
    assert "lost in conflicts" in told and load_run("run").conflicts == 4


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run race.py --schedule fixed", "has no steps"),
        ("run race.py --engine naive --schedule late,Early", "Did you mean 'Late'"),
        ("run race.py --engine naive --schedule Late,", "each once"),
        ("explain race.py --agent 0 --at 1 --engine naive --schedule poisson", "continuous"),
        ("sweep race.py --vary engine=naive,event --schedule fixed --out s", "has no steps"),
        ("compare race.py --steps 1 --schedules fixed", "leave out"),
    ],
)
def test_mistakes(words, message):
    assert message in " ".join(evsim(words, status=2).split())


def test_explain_follows_the_schedule():
    model = wolf.model()
    trace = Simulation(model, "naive", trace=True, schedule="fixed").run(1).trace
    (told,) = explain(model, trace[0].source, 0, engine="naive", schedule="fixed")
    (usual,) = explain(model, trace[0].source, 0, engine="naive")
    assert told.record == 0 != usual.record


@pytest.mark.slow
def test_a_sweep_varies_the_schedule_and_never_mixes_two():
    options = {"until": 9, "workers": 1, "engine": "naive"}
    result = sweep("race.py", {"schedule": "fixed,Late+Early"}, **options)
    assert [(row["schedule"], row["late_last"]) for row in result.rows] == [
        ("fixed", 0),
        ("Late+Early", 9),
    ]
    sweep("race.py", schedule="fixed", out="s", **options)
    with pytest.raises(Exception, match='its schedule is "fixed", not "random"'):
        sweep("race.py", out="s", **options)
    with pytest.raises(ModelError, match="both set and varied"):
        sweep("race.py", {"schedule": "random"}, schedule="fixed", **options)
