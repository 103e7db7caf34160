import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from evsim.compiled import machine

ROOT = Path(__file__).parents[2]
SCENARIO = """\
import sys
from evsim import *
from tuning import bonus

STEP = {step}

class Counter(Agent):
    n: int = 0

class Count(Interaction):
    duration = 1
    by: int = 1
    def effect(self, source, target, world):
        source.n += self.by * STEP {sign} bonus()

def model(by: int = 1):
    measures = {{"n": lambda w: w.agents(Counter)[0].n}}
    measures["compiler"] = lambda w: "numba" in sys.modules
    return Model([Row(Counter, Count(by=by))], lambda w: w.spawn(Counter), measures=measures)
"""


@pytest.fixture
def start(tmp_path, private_cache):
    """Starts a run in a new process."""
    env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    env["PYTHONPATH"] = os.pathsep.join([str(ROOT), str(tmp_path / "first")])

    def start(*options, step=1, sign="+", bonus=0, write=True):
        if write:
            (tmp_path / "count.py").write_text(SCENARIO.format(step=step, sign=sign))
            (tmp_path / "tuning.py").write_text(f"def bonus():\n    return {bonus}\n")
        command = [sys.executable, "-m", "evsim", "run", "count.py", "--compiled", "--until", "1"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [*command, "--json", *options], cwd=tmp_path, env=env, text=True, **pipes
        )

    return start


def outcome(process):
    """The count, and whether the process had to compile."""
    output, errors = process.communicate()
    assert process.returncode == 0, errors
    series = json.loads(output)["series"]
    return series["n"][-1], series["compiler"][-1]


@pytest.mark.slow
def test_processes_share_and_mend_the_cache_and_only_edits_compile_again(start, private_cache):
    """One test, as every process that compiles has first to import Numba."""
    known = set(private_cache.iterdir())
    processes = [start(write=number == 0) for number in range(3)]
    counts, compiled = zip(*map(outcome, processes), strict=True)
    assert counts == (1, 1, 1) and any(compiled)
    (new,) = set(private_cache.iterdir()) - known
    new.write_bytes(new.read_bytes()[:-100])
    assert outcome(start()) == (1, True)
    assert outcome(start("--set", "by=5", "--engine", "naive")) == (5, False)
    assert outcome(start(step=3)) == (3, True)
    assert outcome(start(step=3, bonus=1)) == (4, True)
    assert outcome(start(step=3, bonus=1, sign="-")) == (2, True)
    assert outcome(start()) == (1, False)


@pytest.mark.parametrize("package", ["compiled", "engine", "space", "model", "inspection"])
def test_the_key_covers_the_packages_that_the_compiler_reads(package, tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "_PACKAGE", tmp_path)
    before = machine._platform.__wrapped__(__file__)
    (tmp_path / package).mkdir()
    (tmp_path / package / "edited.py").write_text("LIMIT = 2")
    assert machine._platform.__wrapped__(__file__) != before


def test_without_numba_it_says_what_to_install(start, tmp_path):
    (tmp_path / "first").mkdir()
    (tmp_path / "first/numba.py").write_text("raise ImportError('No module named numba')")
    process = start()
    output, errors = process.communicate()
    assert (process.returncode, output) == (2, "")
    assert 'pip install ".[compiled]"' in errors and "Traceback" not in errors
