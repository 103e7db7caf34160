"""A table never holds rows from two versions of a model's code or data."""

import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from evsim import EvsimError, Model, sweep
from evsim.store.inputs import name_of
from tests.study.sweeping import table

SCENARIO = """
import importlib, os, sqlite3, subprocess, sys
from pathlib import Path
import numpy as np
from evsim import Model

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent / "shared"))

def model(case: int = 0):
    found = []
    def setup(world):
        found.append({read})
        {then}
    return Model([], setup, measures={{"k": lambda world: float(found[0])}})
"""
CAT = "subprocess.check_output(['cat', 'k.txt'])"
QUERY = "sqlite3.connect('k.db').execute('select k from t').fetchone()[0]"


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    for name in ("project", "shared"):
        Path(name).mkdir()


def write(read, then=""):
    Path("project/m.py").write_text(SCENARIO.format(read=read, then=then))


def put(name, k):
    if name.endswith(".db"):
        with closing(sqlite3.connect(name)) as database:
            database.executescript(f"drop table if exists t; create table t as select {k} as k")
    else:
        Path(name).write_text(f"K = {k}" if name.endswith(".py") else str(k))


def run(replications, workers=1, **options):
    options |= {"replications": replications, "workers": workers}
    return [row.get("k_last") for row in sweep("project/m.py", until=1, out="out", **options).rows]


def stored():
    return {path.name: path.read_bytes() for path in Path("out").iterdir()}


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("shared/rates.py", "__import__('rates').K"),
        ("project/rates.py", "importlib.import_module('rates').K"),
        ("project/k.txt", "np.loadtxt(HERE / 'k.txt')"),
        ("k.db", QUERY),
    ],
)
def test_an_edit_between_commands_is_named(name, read, tmp_path):
    write(read)
    put(name, 1)
    assert run(1) == [1]
    before, original = stored(), Path(name).read_bytes()
    put(name, 2)
    for replications in (1, 2):
        with pytest.raises(EvsimError, match=f"{Path(name).name} has changed"):
            run(replications)
    assert stored() == before
    assert not any(tmp_path.name.encode() in text for text in before.values())
    Path(name).write_bytes(original)
    assert run(2) == [1, 1]


def edit_once(k):
    """As an editor does: in another process, while the second run goes on."""
    edit = f"os.spawnlp(os.P_WAIT, 'sh', 'sh', '-c', 'echo {k} > k.txt')"
    return f"if Path('go').exists() and not Path('done').exists(): {edit}; Path('done').touch()"


def test_an_edit_during_a_command_stops_it():
    write("Path('k.txt').read_text()", f"{edit_once(2)}\n        Path('go').touch()")
    put("k.txt", 1)
    with pytest.raises(EvsimError, match="stopped, since k.txt has changed"):
        run(3)
    assert [row["status"] for row in table("out")] == ["ok", "pending", "pending"]
    put("k.txt", 1)
    assert run(3) == [1, 1, 1]


def test_an_edit_that_cannot_be_watched_is_found_by_repeating_a_run():
    write(CAT, f"{edit_once(2)}\n        Path('go').touch()")
    put("k.txt", 1)
    assert run(3) == [None] * 3
    assert "changed during the sweep" in table("out")[0]["error"]
    assert run(3) == [2, 2, 2]
    put("k.txt", 3)
    with pytest.raises(EvsimError, match="seed 0 now gives another result"):
        run(4)


def test_a_file_that_appears_or_goes_is_found_by_repeating_a_run():
    write("Path('k.txt').read_text() if Path('k.txt').exists() else 0")
    assert run(1) == [0]
    put("k.txt", 1)
    with pytest.raises(EvsimError, match="another result"):
        run(2)
    put("k.txt", 0)
    assert run(2) == [0, 0]
    shutil.rmtree("out")
    put("k.txt", 1)
    run(1)
    Path("k.txt").unlink()
    with pytest.raises(EvsimError, match="another result"):
        run(2)


def test_a_model_that_ignores_its_seed_can_go_on():
    write("len(os.listdir(HERE)) + np.random.random()")
    first = run(2)
    assert None not in first and run(3)[:2] == first


def test_what_the_model_writes_is_no_input():
    then = """
        Path('count').write_text(Path('count').read_text() + '.')
        Path('cache').exists() or Path('cache').write_text(str(os.getpid()))
        Path('cache').read_text()
        with sqlite3.connect('k.db', timeout=60) as database:
            database.execute('insert into t values (5)')"""
    write(QUERY, then)
    put("k.db", 1)
    Path("count").touch()
    assert run(4, workers=2) == [1] * 4
    Path("cache").unlink()
    assert run(6, workers=2) == [1] * 6


def test_what_a_program_writes_for_the_model_is_no_input():
    write("os.system(f'echo {case} > k.txt') or Path('k.txt').read_text()")
    assert run(1, vary={"case": [1, 2]}) == [1, 2]


def test_the_file_that_a_run_failed_on_can_be_put_right():
    write("float(Path(f'{case}.txt').read_text())")
    put("0.txt", "oops"), put("1.txt", 1)
    assert run(1, vary={"case": [0, 1]}) == [None, 1]
    put("0.txt", 7)
    assert run(1, vary={"case": [0, 1]}) == [7, 1]


def test_what_a_functions_module_read_when_imported_counts(monkeypatch):
    Path("shared/bank_of_one.py").write_text(
        "from evsim import Model\nK = int(open('k.txt').read())\n"
        "def model(): return Model([], lambda world: None, measures={'k': lambda world: K})"
    )
    put("k.txt", 1)
    monkeypatch.syspath_prepend(Path("shared").resolve())
    from bank_of_one import model

    sweep(model, until=1, out="out")
    put("k.txt", 2)
    with pytest.raises(EvsimError, match="k.txt has changed"):
        sweep(model, until=1, replications=2, out="out")


def test_a_distant_file_is_checked_and_no_whole_path_is_stored(tmp_path, monkeypatch):
    def model(data: str = str(tmp_path / "k.txt"), other: Path = tmp_path):
        k = int(Path(data).read_text())
        return Model([], lambda world: (other / "x y").read_text(), measures={"k": lambda w: k})

    put("k.txt", 1), put("shared/x y", 1)
    monkeypatch.chdir(tmp_path.anchor)
    others, out = [tmp_path / "shared", tmp_path / "project"], tmp_path / "out"
    result = sweep(model, {"other": others}, until=1, workers=1, out=out)
    assert [row["other"] for row in result.rows] == list(map(str, others))
    assert [(row["data"], row["other"], row["status"]) for row in table(out)] == [
        ("k.txt", "shared", "ok"),
        ("k.txt", "project", "failed"),
    ]
    assert not any(tmp_path.name in file.read_text() for file in out.iterdir())
    (tmp_path / "k.txt").write_text("2")
    with pytest.raises(EvsimError, match="k.txt has changed"):
        sweep(model, {"other": others}, until=1, workers=1, out=out)


def test_a_model_that_reads_nothing_repeats_no_run():
    write("__import__('scipy.stats').stats.norm.cdf(0)", "print(file=open('log', 'a'))")
    assert (run(2), run(3)) == ([0.5] * 2, [0.5] * 3)
    assert len(Path("log").read_text()) == 3


def test_names_hold_no_whole_path(monkeypatch):
    monkeypatch.chdir("/")
    assert name_of("/home/a/model/in/k.csv", "/home/a/model") == "in/k.csv"
    assert name_of("/home/a/lib/k.py", "/home/a/model") == "../lib/k.py"
    far = {name_of(f"/home/{user}/k.csv", "/home/a/model") for user in ("bea", "cy")}
    assert len(far) == 2 and not any("home" in name for name in far)


def from_another_version():
    setup = Path("out/sweep.json")
    setup.write_text(json.dumps(json.loads(setup.read_text()) | {"version": "0.0.1"}))
    entry = json.loads(Path("out/runs.jsonl").read_text())
    entry["run"]["version"] = "0.0.1"
    return entry


def test_rows_from_two_versions_of_evsim_must_agree_and_are_told_apart():
    write("1")
    run(1)
    entry = from_another_version()
    same = json.dumps(entry)
    entry["run"]["measures"]["k"] = [5, 5]
    Path("out/runs.jsonl").write_text(json.dumps(entry))
    before = stored()
    with pytest.raises(EvsimError, match="another version of evsim"):
        run(2)
    assert stored() == before
    assert run(1) == [5]
    assert "version" not in table("out")[0]
    Path("out/runs.jsonl").write_text(same)
    assert run(2) == [1, 1]
    old, new = (row["version"] for row in table("out"))
    assert old == "0.0.1" != new
