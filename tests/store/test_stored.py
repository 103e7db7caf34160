"""What each release stored opens whole, and goes on as it did then. make_stored.py wrote it.

Up to format 2, a run drew from one stream. It is put back wherever the future must be exact.
"""

import csv
import gzip
import json
import pickle
import re
import shutil
import sys
import zipfile
from base64 import b64decode
from contextlib import nullcontext
from hashlib import sha256
from statistics import fmean

import pytest
from click.testing import CliRunner

from evsim import Simulation, load_checkpoint, load_run
from evsim.bodies import Body
from evsim.cli import main
from evsim.loading.scenario import bundled
from evsim.scenarios import hospital
from tests.oracles.one_stream import one_stream
from tests.oracles.overlaps import forbidden_overlaps
from tests.store.stored_cases import CASES, STORED, run_on, summarise

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")
# Rates now draw otherwise. This is the trace, and its length, that 0.2.0 reads from the file.
OLD_PASTS = {"sir": ("526933c85fdb2fbd3048483a114c13b34114338fdd309761c49ac18c26e1b4da", 20)}
# Walkers now give way otherwise. Each is the `fingerprint` that the file had before that.
WALKERS = {
    "checkpoint-1/airport": "c8a540a1527f6eec",
    "checkpoint-1/building": "6083af3698214c5f",
    "checkpoint-1/building-command": "5e5ea6b58597e9e8",
    "checkpoint-1/building-parallel": "335a75a9693f1c4d",
    "checkpoint-1/festival": "b96aac47eda77eb6",
    "checkpoint-1/hills": "13eb5dd6f54e2649",
    "checkpoint-2/airport": "c8a540a1527f6eec",
    "checkpoint-2/building": "6083af3698214c5f",
    "checkpoint-2/building-command": "5e5ea6b58597e9e8",
    "checkpoint-2/building-parallel": "335a75a9693f1c4d",
    "checkpoint-2/festival": "b96aac47eda77eb6",
    "checkpoint-2/hills": "13eb5dd6f54e2649",
    "checkpoint-3/airport": "1fd0bb190d4af1c6",
    "checkpoint-3/building": "1bd3a43897d20d84",
    "checkpoint-3/building-command": "fbee07482aead8e0",
    "checkpoint-3/building-parallel": "a749073e5e448fe9",
    "checkpoint-3/festival": "d2ad7220ede06b97",
    "checkpoint-3/hills": "66ede9bb5bb27956",
}
OLD_JUNCTIONS = ("traffic", "streets")  # Up to format 3. See test_old_junctions.py.
NO_CHANCE = (
    "boxes",
    "boxes-single",
    "cooperation",
)  # Once saved, these draw nothing.


def read(path):
    return json.loads(path.read_bytes())


def entries(pattern):
    """For each entry of each of these files: its folder, its name and its value."""
    return [
        pytest.param(file.parent, name, value, id=f"{file.parent.name}/{name}")
        for file in sorted(STORED.glob(pattern))
        for name, value in read(file).items()
    ]


def versions(kind):
    return pytest.mark.parametrize("folder", sorted(STORED.glob(f"{kind}-*")), ids=lambda f: f.name)


def loadable(path):
    header = json.loads(zipfile.Path(path, "checkpoint.json").read_bytes())
    if header["format"] == 1 and sys.version_info[:2] != (3, 11):
        pytest.skip("the file holds code for Python 3.11")
    return path


def load(path, **options):
    return load_checkpoint(loadable(path), trust=True, **options)


def resume(path, *words):
    return evsim("resume", loadable(path), "--trust", *words)


def evsim(*words, status=0):
    done = CliRunner().invoke(main, [*map(str, words)], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.stdout


def near(value, tolerance=1e-9):
    """Floats differ a little from one platform to another. All else must be equal."""
    if isinstance(value, dict):
        return {name: near(item, tolerance) for name, item in value.items()}
    if isinstance(value, list):
        return [near(item, tolerance) for item in value]
    return pytest.approx(value, abs=tolerance) if isinstance(value, float) else value


def fingerprint(simulation):
    """Of its trace, and of the place and the motion of each body."""
    state = [
        [round(float(v), 6) + 0.0 for v in (b.x, b.y, b.z, b.heading, *b.velocity)]
        for b in simulation.world.agents(Body)
    ]
    text = json.dumps([summarise(simulation.result())["trace"], state])
    return sha256(text.encode()).hexdigest()[:16]


def check_walkers(folder, name, found, expected):
    """The past and the state are exact, and so is the future of the crate, which nobody meets."""
    saved = load(folder / f"{name}.ckpt")
    assert fingerprint(saved) == WALKERS[f"{folder.name}/{name}"]
    times = len(saved.result().series["time"]) - 1  # The last is the time of saving.
    assert (
        found["until"] == expected["until"] and found["series"].keys() == expected["series"].keys()
    )
    for measure, values in expected["series"].items():
        same = None if measure in ("time", "crate") else times
        assert found["series"][measure][:same] == near(values[:same], 1e-4)


def tolerance_of(folder, name):
    return 1e-4 if read(folder / "expected.json")[name]["bodies"] else 1e-9


def table(folder):
    def cell(text):
        try:
            return float(text)
        except ValueError:
            return text

    with (folder / "results.csv").open(newline="", encoding="utf-8-sig") as file:
        return [{name: cell(text) for name, text in row.items()} for row in csv.DictReader(file)]


def is_keyed(folder):
    return int(folder.name.rpartition("-")[2]) >= 3


def numbers_of(folder):
    return nullcontext() if is_keyed(folder) else one_stream()


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_kind_of_file_is_stored_and_has_its_expected_results():
    assert all(
        (STORED / f"{kind}-1").is_dir() for kind in ("checkpoint", "run", "sweep", "compare")
    )
    for folder in (*STORED.glob("checkpoint-*"), *STORED.glob("run-*")):
        files = {path.stem for path in folder.iterdir() if path.suffix != ".json"}
        assert files == set(read(folder / "expected.json"))
    assert set(bundled()) <= {case.scenario for case in CASES}


@pytest.mark.parametrize(("folder", "name", "expected"), entries("checkpoint-*/expected.json"))
def test_a_checkpoint_resumes_as_it_did(folder, name, expected):
    new_rules = name in OLD_JUNCTIONS and int(folder.name.rpartition("-")[2]) <= 3
    if new_rules or (name in OLD_PASTS and not is_keyed(folder)):
        found = summarise(load(folder / f"{name}.ckpt").result())
        assert new_rules or (found["trace"], found["records"]) == OLD_PASTS[name]
        times = len(found["series"]["time"]) - 1  # The last is the time of saving.
        assert all(found["series"][m][:times] == v[:times] for m, v in expected["series"].items())
        return
    with numbers_of(folder):
        found = run_on(load(folder / f"{name}.ckpt"), expected["until"])
    if f"{folder.name}/{name}" in WALKERS:
        return check_walkers(folder, name, found, expected)
    assert {key: found[key] for key in expected} == near(expected, tolerance_of(folder, name))


@pytest.mark.slow
@pytest.mark.parametrize(("folder", "name", "expected"), entries("checkpoint-[12]/expected.json"))
def test_an_older_checkpoint_keeps_its_past_and_goes_on_with_keys(folder, name, expected):
    whole, pieces = (load(folder / f"{name}.ckpt") for _ in range(2))
    past, until = whole.result(), expected["until"]
    found = run_on(whole, until)
    pieces.run((past.until + until) / 2)
    if name != "script":  # Its classes are a main program's.
        pieces = pickle.loads(pickle.dumps(pieces))
    assert summarise(pieces.run(until)).items() <= found.items()
    result, times = whole.result(), max(len(past.series["time"]) - 1, 0)
    assert all(result.trace[record.id] == record for record in past.trace if record.end is not None)
    assert near({m: v[:times] for m, v in expected["series"].items()}, 1e-4) == {
        measure: values[:times] for measure, values in found["series"].items()
    }
    assert result.interactions > past.interactions or result.outcomes == expected["outcomes"]
    if whole._evsim.settings.holding is not False:
        assert not forbidden_overlaps([r for r in result.trace if r.occupancy != "instant"])
    if name in NO_CHANCE:
        assert found["series"] == near(expected["series"], tolerance_of(folder, name))
        assert found["trace"] == expected["trace"]


@pytest.mark.parametrize(("folder", "fork", "expected"), entries("checkpoint-*/forks.json"))
def test_a_checkpoint_forks_as_it_did(folder, fork, expected, monkeypatch):
    monkeypatch.setattr("evsim.view.plots.series.plot_run", lambda *arguments: None)  # Speed.
    name, *words = fork.split()
    with numbers_of(folder):
        resume(folder / f"{name}.ckpt", *words, "--until", expected["until"], "--out", "run")
    if f"{folder.name}/{name}" in WALKERS:
        return check_walkers(folder, name, summarise(load_run("run")), expected)
    assert summarise(load_run("run")) == near(expected, tolerance_of(folder, name))
    assert expected["series"] != read(folder / "expected.json")[name]["series"]


@versions("checkpoint")
def test_a_checkpoint_forks_from_python_as_from_the_command_line(folder):
    forks, path = read(folder / "forks.json"), folder / "hospital.ckpt"
    with numbers_of(folder):
        assert summarise(load(path, seed=7).run(60)) == near(forks["hospital --seed 7"])
        changed = load(path, model=hospital.model(beds=3, rate=1.0, care=0.25))
        assert summarise(changed.run(60)) == near(forks["hospital --set care=0.25"])
    futures = [load(path, seed=seed).run(60).trace[:] for seed in (None, 7, 7, 8)]
    assert futures[0] != futures[1] == futures[2] != futures[3]


@versions("checkpoint")
def test_a_checkpoint_keeps_its_goal_its_parameters_and_its_forks(folder):
    with numbers_of(folder):
        run = json.loads(resume(folder / "desk-interrupted.ckpt", "--json"))
    assert (run["reached"], run["partial"]) == (30, False)
    assert run["series"] == near(read(folder / "expected.json")["desk-interrupted"]["series"])
    run = json.loads(resume(folder / "hospital-forked.ckpt", "--until", 41, "--json"))
    assert run["forks"] == [{"time": 30, "seed": 5, "set": ["care=0.4"]}]
    assert (run["parameters"]["beds"], run["parameters"]["care"]) == (3, 0.4)


@versions("checkpoint")
@pytest.mark.parametrize("name", ["hospital", "hospital-compiled"])
def test_a_checkpoint_resumes_compiled(folder, name):
    pytest.importorskip("numba")
    plain, compiled = (load(folder / f"{name}.ckpt", compiled=each) for each in (False, True))
    assert run_on(compiled, 60) == near(run_on(plain, 60))


@pytest.mark.parametrize(("folder", "name", "expected"), entries("run-*/expected.json"))
def test_a_run_folder_opens_whole(folder, name, expected, tmp_path):
    run = shutil.copytree(folder / name, tmp_path / "run")
    result = load_run(run)
    assert summarise(result) == expected
    assert result.warnings == read(run / "run.json")["warnings"]

    clean = not name.endswith("naive")  # That engine holds no target.
    audit = json.loads(evsim("audit", run, "--json", status=0 if clean else 1))
    assert (audit["violations"] == 0) == clean

    evsim("export", run, "--out", "trace.json")
    started = {record.interaction for record in result.trace if record.start is not None}
    events = read(tmp_path / "trace.json")["traceEvents"]
    assert started and started <= {event["name"].partition(" (")[0] for event in events}

    evsim("view", run, "--out", "page.html", "--no-open")
    packed = re.search(rb"H4sI[\w+/=]+", (tmp_path / "page.html").read_bytes())[0]
    page = json.loads(gzip.decompress(b64decode(packed)))
    assert page["measures"] == [*result.series][1:]
    shown = {record[0] for chunk in page["runs"][0]["chunks"] for record in chunk["records"]}
    assert shown == set(range(expected["records"]))


@versions("run")
def test_a_run_folder_equals_the_run_that_it_came_from(folder):
    with numbers_of(folder):
        simulation = Simulation(hospital.model(beds=2, rate=1.0), trace=True)
        assert load_run(folder / "hospital") == simulation.run(12.5)


@pytest.mark.parametrize("run", ["run-3/theatre", "run-3/factory"])
def test_a_run_folder_keeps_its_resumptions_its_spells_and_its_statistics(run):
    result = load_run(STORED / run)
    resumed = [(result.trace[r.resumes], r) for r in result.trace if r.resumes is not None]
    assert resumed and any(record.occupancy == "off duty" for record in result.trace)
    for before, after in resumed:
        assert (before.outcome, before.end) == ("interrupted", after.decided)
        assert (before.source, before.interaction) == (after.source, after.interaction)
    assert (
        result.statistics
        and dict(result.statistics) == read(STORED / run / "run.json")["statistics"]
    )


def sweep_again(folder, name, tmp_path):
    """The copy that the stored command has been run on, and what that said."""
    shutil.copy(folder / "desk.py", tmp_path)
    out = shutil.copytree(folder / name, tmp_path / name)
    command = read(folder / "commands.json")["sweep"].split()
    return out, evsim(*command, "--workers=1", "--out", out, "--json")


@versions("sweep")
def test_a_finished_sweep_keeps_its_rows_and_their_window(folder, tmp_path):
    out, told = sweep_again(folder, "finished", tmp_path)
    for name in ("runs.jsonl", "results.csv"):
        assert (out / name).read_bytes() == (folder / "finished" / name).read_bytes()
    found, stored = json.loads(told), read(folder / "finished/sweep.json")
    assert (found["format"], found["warmup"]) == (stored["format"], stored["warmup"])
    assert read(out / "sweep.json")["format"] == stored["format"]
    cells = [{k: "" if v is None else v for k, v in row.items()} for row in found["rows"]]
    assert cells == table(out)
    assert any("earlier evsim" in note for note in found["notes"]) == (stored["format"] < 4)


@versions("sweep")
def test_a_half_done_sweep_is_finished_with_runs_of_one_kind(folder, tmp_path):
    out, _ = sweep_again(folder, "half-done", tmp_path)
    stored, after = folder / "half-done", (out / "runs.jsonl").read_bytes()
    if read(stored / "sweep.json")["format"] < 4:
        for name in ("sweep.json", "runs.jsonl", "results.csv"):
            assert (out / "earlier-1" / name).read_bytes() == (stored / name).read_bytes()
    else:
        assert after.startswith((stored / "runs.jsonl").read_bytes())
    rows = [{name: row[name] for name in row if name != "version"} for row in table(out)]
    assert rows == near(table(STORED / "sweep-4/finished"))
    assert (len(after.splitlines()), read(out / "sweep.json")["partial"]) == (8, False)


@pytest.mark.parametrize(("folder", "name", "command"), entries("compare-*/commands.json"))
def test_the_keys_of_a_comparison_keep_their_meaning(folder, name, command, tmp_path):
    """Only other programs read it. Keys may be added, and a seed's numbers may change."""

    def check_keys(stored, now):
        assert stored is None or now is None or type(stored) is type(now)
        if isinstance(stored, dict):
            for key, value in stored.items():
                check_keys(value, now[key])
        elif isinstance(stored, list) and stored and now:
            check_keys(stored[-1], now[-1])

    def check_figures(summary):
        runs = {(row["measure"], row["rung"]): row["runs"] for row in summary["estimates"]}
        for row in summary["estimates"]:
            assert row["low"] <= row["mean"] == pytest.approx(fmean(row["runs"]))
            if row["baseline"]:
                change = row["mean"] - fmean(runs[row["measure"], row["baseline"]])
                assert row["difference"] == pytest.approx(change)
                assert row["difference_low"] <= row["difference"] <= row["difference_high"]

    def named(summary):
        fields = ("measure", "rung", "engine", "effects", "step", "baseline", "seeds", "n", "pairs")
        return [[row[field] for field in fields] for row in summary["estimates"]]

    shutil.copy(folder / "desk.py", tmp_path)
    stored = read(folder / name)
    if stored["format"] == 1 and "--steps" not in command:
        command += " --schedules none"  # It had only the engines.
    now = json.loads(
        evsim(*command.split(), f"--warmup={stored['warmup']}", "--workers=1", "--json")
    )
    check_keys(stored, now)
    for key in ("scenario", "parameters", "seeds", "step", "every", "until", "warmup", "margins"):
        assert now[key] == stored[key]
    assert named(now) == named(stored)
    check_figures(stored)
    check_figures(now)
