"""A table never holds rows from two versions of a model's code or data."""

import importlib
import json
import os
import pickle
import py_compile
import shutil
import sqlite3
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from evsim import EvsimError, Model, sweep
from evsim.pickling.pickler import dumps
from evsim.study.pool import workers
from evsim.study.pool.process import Process
from evsim.study.sweep import watch
from evsim.study.sweep.inputs import name_of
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


def as_new(folder, path, base):
    os.chdir(folder)
    sys.path[:], sys.pycache_prefix = path, None
    for name, module in [*sys.modules.items()]:
        if str(vars(module).get("__file__")).startswith(base):
            del sys.modules[name]
    importlib.invalidate_caches()
    watch._watcher.cache_clear()


@pytest.fixture(scope="module", autouse=True)
def reused_processes(tmp_path_factory):
    """Starting Python would take nearly all the time, so a worker is reset and used again."""
    unused = []

    class Reused(Process):
        def close(self):
            unused.append(self)

    def take(hash_seed, first_task):
        process = unused.pop() if unused else Reused(hash_seed)
        place = os.getcwd(), sys.path, str(tmp_path_factory.getbasetemp())
        assert pickle.loads(process.call(dumps(partial(as_new, *place)))) is None
        if first_task:
            process.call(first_task)
        return process

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workers, "Process", take)
        yield
    for process in unused:
        Process.close(process)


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
    time.sleep(2 * watch._LAG)  # Or it could pass for a file that the next run wrote.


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


def test_an_edit_is_named_wherever_python_keeps_its_bytecode(monkeypatch):
    write("setattr(sys, 'pycache_prefix', 'bytecode') or __import__('rates').K")
    put("shared/rates.py", 1)
    monkeypatch.setattr(sys, "pycache_prefix", "bytecode")
    py_compile.compile(str(Path("shared/rates.py").resolve()))
    assert run(1) == [1]
    put("shared/rates.py", 20)
    with pytest.raises(EvsimError, match="rates.py has changed"):
        run(1)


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


@pytest.fixture
def imported(monkeypatch):
    """Writes modules and imports the first, as a script that has just started would."""
    monkeypatch.syspath_prepend(Path("shared").resolve())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    names = set()

    def forget():
        for name in names:
            sys.modules.pop(name, None)

    def load(**texts):
        names.update(texts)
        forget()
        for name, text in texts.items():
            Path(f"shared/{name}.py").write_text(text)
        importlib.invalidate_caches()
        return importlib.import_module(next(iter(texts)))

    yield load
    forget()


def bank(top, read):
    return f"""from evsim import Model\n{top}
def model(case=0):
    {read}
    return Model([], lambda world: None, measures={{"k": lambda world: k}})"""


def test_what_a_functions_module_read_when_imported_counts(imported):
    text = bank("K = int(open('k.txt').read())", "k = K")
    put("k.txt", 1)
    sweep(imported(bank=text).model, until=1, out="out")
    put("k.txt", 2)
    with pytest.raises(EvsimError, match="model has changed"):
        sweep(imported(bank=text).model, until=1, replications=2, out="out")


@pytest.mark.parametrize(
    ("top", "read"), [("import rates", "k = rates.K"), ("", "from rates import K as k")]
)
def test_what_a_function_reaches_through_modules_counts(imported, top, read):
    def go(k, replications):
        module = imported(bank=bank(top, read), rates="K = 0")
        importlib.import_module("rates").K = k
        result = sweep(lambda: module.model(), until=1, replications=replications, out="out")
        return [row["k_last"] for row in result.rows]

    assert go(1, 1) == [1]
    with pytest.raises(EvsimError, match="has changed"):
        go(2, 2)
    assert go(1, 2) == [1, 1]


def test_a_module_may_hold_a_log_a_lock_and_a_connection(imported):
    top = """import logging, sqlite3, threading
LOG, LOCK, DB = open('log', 'a'), threading.Lock(), sqlite3.connect('k.db')
log, K = logging.getLogger('bank'), 1
log.handlers = [logging.FileHandler('notes')]"""
    read = """print(case, file=LOG, flush=True), log.error(case)
    with LOCK: k = K * DB.execute('select k from t').fetchone()[0]"""
    put("k.db", 2)
    module = imported(bank=bank(top, read))
    module.K = 3
    with module.LOG, closing(module.DB), closing(module.log.handlers.pop()):
        options = {"vary": {"case": [1, 2]}, "until": 1, "workers": 1, "out": "out"}
        assert [row["k_last"] for row in sweep(module.model, **options).rows] == [6, 6]
        assert set(Path("log").read_text().split()) == {"1", "2"}
        assert Path("notes").read_text() == Path("log").read_text()
        put("k.db", 5)
        with pytest.raises(EvsimError, match="k.db has changed"):
            sweep(module.model, replications=2, **options)


def test_a_connection_that_the_import_does_not_make_is_named(imported):
    module = imported(bank=bank("DB = None", "k = 1 if DB else 0"))
    module.DB = sqlite3.connect(":memory:")
    with closing(module.DB):
        assert "bank.DB cannot be sent" in sweep(module.model, until=1).rows[0]["error"]


def test_a_functions_data_is_pickled_once_and_each_run_has_its_own_copy(imported):
    top = """PICKLED = []
class Data(list):
    def __reduce__(self):
        PICKLED.append(1)
        return list, ()
DATA = Data()"""
    module = imported(bank=bank(top, "DATA.append(1); k = len(DATA)"))
    rows = sweep(module.model, {"case": range(9)}, until=1, workers=1).rows
    assert [row["k_last"] for row in rows] == [1] * 9
    assert len(module.PICKLED) <= 2  # Once more, to see that it can be.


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
