"""A copy of a model behaves as the model does: in a checkpoint, and in a comparison."""

import json
import pickle
import random
import subprocess
import sys

import numpy as np
import pytest

from evsim import Simulation, compare, load_checkpoint, save_checkpoint
from evsim.loading.scenario import load_scenario
from evsim.pickling.pickler import dumps

SCENARIO = """
import enum, functools
import numpy as np
from evsim import *
{top}
class A(Agent):
    n: float = 0
    f: object = None
    name: int = 0
    {body}
class Go(Interaction):
    def duration(self, s, t, world): return world.random.exponential(1)
    def effect(self, s, t, world):
        {effect}
def model():
    def setup(world):
        for i in range(3):
            a = world.spawn(A, name=i)
            {each}
    total = lambda world: sum(a.n for a in world.agents(A))
    return Model([Row(A, Go())], setup, measures=dict(n=total))
"""
COUNTER = "n = 0\ndef bump():\n    global n\n    n += 1\n"
BESIDE = {
    "own_file.py": COUNTER,
    "own_package/__init__.py": "",
    "own_package/part.py": COUNTER,
    "own_package/late.py": "def bump():\n    from . import part as m\n    return m.bump() or m.n",
    "own_folder/part.py": COUNTER,
}
CASES = {
    "a file": ("import own_file as m; from own_file import bump", "", "", "bump(); s.n += m.n"),
    "a package": ("import own_package.part as m", "", "", "m.bump(); s.n += m.n"),
    "a folder": ("from own_folder import part as m", "", "", "m.bump(); s.n += m.n"),
    "a late import": ("", "", "", "import own_file as m; m.bump(); s.n += m.n"),
    "a late relative import": ("", "", "", "from own_package import late; s.n += late.bump()"),
    "a view": ("G = np.zeros((2, 3))", "", "a.f = G[::-1, i]", "s.f[0] += 1; s.n = G[1].sum()"),
    "a cache": ("@functools.cache\ndef f(n): return n and 1 + f(n - 1)", "", "", "s.n += f(3)"),
    "a cached property": ("", "w = functools.cached_property(lambda a: a.id)", "", "s.n += s.w"),
    "an enum's attributes": (
        "class S(enum.Enum):\n    A = 1, 2\n    def __init__(self, p, q): self.q = q",
        "",
        "a.f = S.A",
        "s.n += s.f.q",
    ),
    "a hash of a field": (
        "D = {}",
        "__hash__, __eq__ = lambda a: a.name, lambda a, b: a.name == b.name",
        "D[a] = i; a.f = set(D)",
        "s.n += len(s.f) + D[s]",
    ),
    "globals()": ("Z = 3", "", "", "s.n += globals()['Z']"),
}


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Loads a case as a new process would. With no case, forgets it and hides its files."""
    for name, text in BESIDE.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    path, modules = [*sys.path], {*sys.modules}

    def load(case=None):
        monkeypatch.setattr(sys, "path", [*path])
        for name in {*sys.modules} - modules:
            if name.startswith(("own_", "evsim_scenario_")):
                del sys.modules[name]
        if case:
            parts = dict(zip(("top", "body", "each", "effect"), CASES[case], strict=True))
            (tmp_path / "case.py").write_text(SCENARIO.format(**parts))
            return load_scenario(str(tmp_path / "case.py")).module.model()

    yield load
    load()


@pytest.mark.parametrize("case", CASES)
def test_a_resumed_run_is_resumed_again_without_its_files(case, fresh, tmp_path):
    expected = Simulation(fresh(case)).run(12).series
    simulation = Simulation(fresh(case))
    for cut in (0, 4, 8):
        simulation.run(cut)
        save_checkpoint(simulation, tmp_path / "saved")
        fresh()
        simulation = load_checkpoint(tmp_path / "saved")
    assert simulation.run(12).series == expected and expected["n"][-1] > 0


@pytest.mark.parametrize("case", CASES)
def test_a_replication_is_the_run_of_its_seed_alone(case, fresh):
    alone = [Simulation(fresh(case), seed=seed).run(6).series["n"][-1] for seed in range(3)]
    found = compare(fresh(case), 6, engines=["event"], effects="end", replications=3, warmup=6)
    assert list(found.rows[0].runs) == alone


@pytest.mark.parametrize("draw", [random.random, random.gauss, np.random.rand])
def test_copies_do_not_all_repeat_the_draws_of_a_shared_generator(draw):
    pickled = dumps(draw)
    assert pickle.loads(pickled)() != pickle.loads(pickled)()


@pytest.mark.slow
def test_the_command_resumes_the_shared_generators(tmp_path):
    top = "import random\nrandom.seed(1), np.random.seed(1)"
    effect = "s.n += random.random() + np.random.rand()"
    (tmp_path / "case.py").write_text(SCENARIO.format(top=top, body="", each="", effect=effect))

    def evsim(words):
        command = [sys.executable, "-m", "evsim", *words.split(), "--json"]
        return json.loads(subprocess.check_output(command, cwd=tmp_path))

    evsim("run case.py --until 3 --checkpoint saved")
    assert evsim("resume saved --until 6") == evsim("run case.py --until 6")
