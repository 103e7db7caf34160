import csv
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from evsim import Simulation, __version__
from evsim.scenarios import hospital

ROOT = Path(__file__).parents[2]
PYTHON = [sys.executable, "-m", "evsim"]
posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals and terminals")


def environment(**extra):
    return {**os.environ, "PYTHONPATH": str(ROOT), **extra}


def rows(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_summary(evsim):
    result = evsim("run", "sheep", "--until", "40", "--set", "jitter=0.1")
    assert (result.exit_code, result.stderr) == (0, "")
    for words in ("sheep (jitter=0.1)", "grass", "Wander", "done", "Warning:", "INTERRUPT"):
        assert words in result.stdout


def test_json_and_the_folder_equal_the_library(evsim):
    options = ["--until", "50", "--seed", "3", "--engine", "parallel", "--step", "0.5"]
    options += ["--every", "7", "--effects", "end", "--set", "beds=3", "--set", "patience=none"]
    printed = json.loads(evsim("run", "hospital", *options, "--json", "--out", "a/b").stdout)
    model = hospital.model(beds=3, patience=None)
    truth = Simulation(model, "parallel", 3, "end", 0.5, 7, trace=True).run(50)
    assert printed.pop("series") == truth.series
    assert printed["interactions"] == sum(
        r.start is not None for r in truth.trace if r.occupancy != "kept"
    )
    sizes = {"records": len(truth.trace), "series_bytes": Path("a/b/series.csv").stat().st_size}
    sizes["transitions"] = len(truth.to_pandas("transitions"))
    sizes["transitions_bytes"] = Path("a/b/transitions.csv").stat().st_size
    assert json.loads(Path("a/b/run.json").read_text()) == printed | sizes
    assert (printed["format"], printed["version"], printed["partial"]) == (3, __version__, False)
    assert printed["parameters"]["beds"] == 3
    assert [float(row["time"]) for row in rows("a/b/series.csv")] == truth.series["time"]
    assert rows("a/b/series.csv")[0]["bed_use"] == ""
    assert rows("a/b/trace.csv") == [
        {
            name: " ".join(map(str, v)) if name == "targets" else "" if v is None else str(v)
            for name in record.__slots__
            for v in [getattr(record, name)]
        }
        for record in truth.trace
    ]
    assert Path("a/b/series.png").read_bytes().startswith(b"\x89PNG")


def test_json_stays_json(evsim, scenario):
    odd = '"inf": lambda w: float("inf"), "none": lambda w: None, "set": lambda w: {2, 1}'
    result = evsim("run", scenario("print('hi')", odd), "--until", "1", "--json", "--out", "o")
    series = json.loads(result.stdout, parse_constant=pytest.fail)["series"]
    assert series["inf"] == series["none"] == [None, None] and series["set"][0] == [1, 2]
    assert "hi" in result.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("shep", "Did you mean 'sheep'"),
        ("nowhere/x.py", "no file nowhere/x.py"),
        ("sheep --set shep=9", "Did you mean 'sheep'"),
        ("sheep --set sheep", "needs a value"),
        ("sheep --set sheep=9.5", "whole number"),
        ("sheep --set when_busy=wiat", "Did you mean 'wait'"),
        ("sheep --set jitter=2", "jitter must be"),
        ("sheep --engine evnt", "Did you mean 'event'"),
        ("sheep --effects late", "start, end"),
        ("sheep --until nan", "until must be finite"),
        ("sheep --until soon", "not a valid float"),
        ("sheep --every 0", "every must be more than zero"),
        ("sheep --seed -1", "seed"),
    ],
)
@pytest.mark.parametrize("command", ["run", "compare"])
def test_a_mistake_exits_2_with_one_message(evsim, command, words, message):
    if command == "compare":
        words = words.replace("--engine ", "--engines ")
    result = evsim(command, *words.split(), "--out", "o")
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr and "Traceback" not in result.stderr
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("effect", "messages"),
    [
        (
            "source.n / (3 - source.n)",
            ["ZeroDivisionError", "line 11", "in n by Counter", "time 3"],
        ),
        ("source.n == 3 and world.at(0, print)", ["is past", "mine.py, line 11", "in n by"]),
    ],
)
def test_an_error_in_the_model_shows_its_line_and_keeps_the_run(evsim, scenario, effect, messages):
    result = evsim("run", scenario(effect), "--out", "o")
    assert result.exit_code == 2 and "kernel.py" not in result.stderr
    assert all(message in result.stderr for message in messages)
    assert json.loads(Path("o/run.json").read_text())["partial"]
    assert [row["n"] for row in rows("o/series.csv")] == ["0", "2", "4"]


@pytest.mark.parametrize(
    ("text", "message"),
    [("def model(:", "SyntaxError"), ("", "must define"), ("def model(): pass", "must return")],
)
def test_a_file_that_is_no_scenario(evsim, text, message):
    Path("bad.py").write_text(text)
    result = evsim("run", "bad.py")
    assert result.exit_code == 2 and message in result.stderr and "bad.py" in result.stderr


def test_a_scenario_as_windows_saves_it(evsim, scenario):
    clean = evsim("run", scenario(), "--json").stdout
    text = Path("mine.py").read_text().replace("    ", "\t").replace("\n", "\r\n\r\n")
    Path("mine.py").write_bytes(f"# café\r\n{text}".encode("utf-8-sig"))
    assert evsim("run", "mine.py", "--json").stdout == clean


def test_an_old_run_is_never_overwritten(evsim, scenario):
    evsim("run", scenario(), "--out", "o")
    before = {path: path.read_bytes() for path in Path("o").iterdir()}
    result = evsim("run", "atm", "--out", "o")
    assert result.exit_code == 2 and "already holds" in result.stderr
    assert {path: path.read_bytes() for path in Path("o").iterdir()} == before
    assert "It is a file" in evsim("run", "atm", "--out", "mine.py").stderr


@pytest.mark.parametrize("label", ["=1+1", "@x", "-2", "'quoted"])
def test_text_stays_text_in_a_spreadsheet(evsim, scenario, label):
    evsim("run", scenario(), "--set", f"label={label}", "--until", "1", "--out", "o")
    assert rows("o/trace.csv")[0]["interaction"] == list(rows("o/series.csv")[0])[1] == f"'{label}"


def test_text_stays_text_in_tables_and_plots(evsim, scenario):
    label = r"[/b]$\x$:cat:"
    result = evsim("run", scenario(), "--set", f"label={label}", "--until", "1", "--out", "o")
    assert result.exit_code == 0 and result.stdout.count(label) == 3


def test_list(evsim, scenario):
    listing = evsim("list").stdout
    for words in ("atm", "epidemic", "hospital", "predators", "wolf", "skip | wait | interrupt"):
        assert words in listing
    assert "A counter." in evsim("list", scenario()).stdout


TWO_RUNS = """
from evsim.cli import main
for name in ("hospital", "predators"):
    main(["run", name, "--until", "30", "--json", "--out", name], standalone_mode=False)
"""


@pytest.mark.slow
def test_the_same_seed_gives_the_same_bytes_under_another_hash_seed(tmp_path):
    def run(hash_seed):
        (folder := tmp_path / hash_seed).mkdir()
        env = environment(PYTHONHASHSEED=hash_seed)
        said = subprocess.check_output([sys.executable, "-c", TWO_RUNS], cwd=folder, env=env)
        files = {p.relative_to(folder): p.read_bytes() for p in folder.glob("*/*")}
        assert len(files) == 2 * 5
        return said, files

    assert run("1") == run("2")


@posix
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_keeps_a_partial_run_and_a_terminal_shows_progress(tmp_path, scenario, stop):
    import pty

    ours, terminal = pty.openpty()
    name = scenario("world.now == 5 and print('under way', flush=True)")
    with subprocess.Popen(
        [*PYTHON, "run", name, "--until", "1e9", "--every", "1000", "--out", "o"],
        cwd=tmp_path,
        env=environment(TERM="xterm"),
        stdout=subprocess.PIPE,
        stderr=terminal,
        text=True,
    ) as process:
        assert process.stdout.readline() == "under way\n"
        process.send_signal(stop)
        assert "PARTIAL" in process.stdout.read()
    assert process.returncode == 130
    assert b"0%" in os.read(ours, 100_000)
    os.close(ours), os.close(terminal)
    run = json.loads((tmp_path / "o/run.json").read_text())
    assert run["partial"] and 5 <= run["reached"] < run["until"]
    assert len(rows(tmp_path / "o/trace.csv")) == run["interactions"]


def test_importing_evsim_loads_nothing_heavy():
    heavy = "{'scipy', 'matplotlib', 'pandas', 'rich', 'click', 'numba'} & set(sys.modules)"
    code = f"import sys, evsim; assert not {heavy}"
    assert subprocess.run([sys.executable, "-c", code], env=environment()).returncode == 0
