import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from evsim import load_checkpoint, load_run

EVSIM = [sys.executable, "-m", "evsim"]


def test_a_new_process_resumes_to_the_same_folder(evsim):
    options = [
        "hospital",
        "--seed",
        "3",
        "--set",
        "beds=5",
        "--engine",
        "parallel",
        "--step",
        "0.1",
    ]
    evsim("run", *options, "--until", "60", "--out", "whole")
    assert (
        "checkpoint at time 24.5"
        in evsim("run", *options, "--until", "24.5", "--checkpoint", "deep/half").stdout
    )
    subprocess.run([*EVSIM, "resume", "deep/half", "--until", "60", "--out", "rest"], check=True)
    for name in ("run.json", "series.csv", "trace.csv"):
        assert Path("rest", name).read_text() == Path("whole", name).read_text()


def test_the_scenario_and_the_files_beside_it_are_not_needed_again(evsim, scenario):
    Path("beside.py").write_text("n = 0\ndef read(): return n\n")
    name = scenario("beside.n += 1", '"calls": lambda w: beside.read()')
    Path(name).write_text("import beside\n" + Path(name).read_text())
    subprocess.run([*EVSIM, "run", name, "--until", "2", "--checkpoint", "c"], check=True)
    Path(name).unlink(), Path("beside.py").unlink()
    series = json.loads(evsim("resume", "c", "--until", "4", "--json").stdout)["series"]
    assert series["calls"] == series["n"] == [0, 2, 4, 6, 8]


def test_an_error_after_a_resume_still_names_the_modellers_line(evsim, scenario):
    evsim("run", scenario("1 / (world.now - 4)"), "--until", "2", "--checkpoint", "c")
    result = evsim("resume", "c", "--until", "9", "--checkpoint", "c")
    assert result.exit_code == 2 and 'mine.py", line 11' in result.stderr
    assert load_checkpoint("c").world.now == 2


def test_ctrl_c_saves_and_resume_goes_on_to_the_first_goal(evsim, scenario):
    name = scenario("if world.now == 3 and source.id == 1: raise KeyboardInterrupt")
    assert evsim("run", name, "--until", "6", "--checkpoint", "c").exit_code == 130
    assert evsim("resume", "c", "--out", "o").exit_code == 0
    result = load_run("o")
    assert result.series["n"] == [0, 2, 4, 6, 8, 10, 12] and not result.partial


def test_a_killed_run_leaves_a_whole_periodic_checkpoint(evsim, scenario):
    words = ["run", scenario(), "--until", "1e6", "--checkpoint", "c", "--checkpoint-every", "5"]
    process = subprocess.Popen([*EVSIM, *words])
    while not Path("c").exists() and process.poll() is None:
        time.sleep(0.05)
    time.sleep(0.2)
    process.kill(), process.wait()
    simulation = load_checkpoint("c")
    now = simulation.world.now
    assert now % 5 == 0 and simulation.run(now + 1).series["n"][-1] == 2 * (now + 1)


def test_forks_are_recorded(evsim):
    evsim("run", "atm", "--until", "50", "--checkpoint", "c")
    same, slow = (
        json.loads(evsim("resume", "c", "--until", "200", "--json", *change).stdout)
        for change in ([], ["--set", "service=9", "--seed", "4"])
    )
    assert slow["series"]["queue"][:51] == same["series"]["queue"][:51]
    assert slow["series"]["queue"][-1] > 40 > same["series"]["queue"][-1]
    assert slow["forks"] == [{"time": 50, "seed": 4, "set": ["service=9"]}] and "forks" not in same
    assert (slow["seed"], slow["parameters"]["service"]) == (0, 9)


@pytest.mark.parametrize(("where", "status"), [("model", 2), ("setup", 0)])
def test_building_a_fork_does_not_reset_the_saved_variables(evsim, where, status):
    Path("log.py").write_text(f"""
from evsim import *
LOG = []
class Cell(Agent): pass
class Go(Interaction):
    def effect(self, source, target, world): LOG.append((source, world))
def model(pace: float = 1.0):
    {"LOG.clear()" if where == "model" else ""}
    def setup(world):
        LOG.clear(), world.spawn(Cell)
    return Model([Row(Cell, Go(duration=pace))], setup, measures=dict(n=lambda w: len(LOG)))
""")
    evsim("run", "log.py", "--until", "3", "--checkpoint", "c")
    result = evsim("resume", "c", "--until", "7", "--set", "pace=2", "--json")
    assert result.exit_code == status
    if status:
        assert "Change such variables in setup" in result.stderr
    else:
        assert json.loads(result.stdout)["series"]["n"] == [0, 1, 2, 3, 3, 4, 4, 5]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("resume c", "Say how far"),
        ("resume c --until 1", "which is past"),
        ("resume c --until 9 --set servce=1", "Did you mean 'service'"),
        ("resume c --until 9 --set machines=5", "changes no row"),
        ("resume c --until 9 --set service=1 --set machines=5", "machines changes no row"),
        ("resume c --until 9 --seed -1", "seed must be"),
        ("resume nothing --until 9", "no file nothing"),
        ("resume mine.py --until 9", "not an evsim checkpoint"),
        ("run atm --checkpoint mine.py", "will not be replaced"),
        ("run atm --checkpoint-every 5", "needs a file"),
        ("run atm --checkpoint d --checkpoint-every 0", "more than zero"),
    ],
)
def test_mistakes(evsim, scenario, words, message):
    scenario()
    evsim("run", "atm", "--until", "5", "--checkpoint", "c")
    result = evsim(*words.split())
    assert result.exit_code == 2 and message in result.stderr


def test_a_run_that_cannot_be_saved_keeps_its_results(evsim, scenario):
    name = scenario("world.env.process(world.env.timeout(9) for _ in [1])")
    result = evsim("run", name, "--until", "3", "--checkpoint", "c", "--out", "o")
    assert result.exit_code == 2 and "running generator" in result.stderr
    assert load_run("o").until == 3 and not Path("c").exists()
