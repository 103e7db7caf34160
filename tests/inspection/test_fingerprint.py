import os
import subprocess
import sys
from hashlib import sha256

import pytest
from scipy import stats

from evsim import NEAREST, PARALLEL, Agent, Interaction, Moore, Row, Torus
from evsim.inspection.fingerprint import fingerprint


@pytest.mark.slow
def test_a_fingerprint_is_the_same_in_another_process():
    script = (
        "from evsim import *; from evsim.inspection.fingerprint import fingerprint\n"
        "class A(Agent): kinds: set = {'a', 'b', 'c', 'd'}\n"
        "class I(Interaction): duration = lambda self, s, t, w: s.x in {'p', 'q', 'r'}\n"
        "row, thing = Row(A, I()), object()\n"
        "print(fingerprint(lambda: (row, thing)))"
    )
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", "\n" * n + script], env=os.environ | {"PYTHONHASHSEED": str(n)}
        )
        for n in (1, 2)
    )
    assert first == second


def test_a_fingerprint_takes_in_what_a_repr_leaves_out():
    pandas, networkx = pytest.importorskip("pandas"), pytest.importorskip("networkx")

    def values(k):
        frame = pandas.DataFrame({"x": [0] * 100 + [k] + [0] * 100, "name": "a"})
        return frame, networkx.Graph([(0, k)]), stats.expon(k)

    used = values(1)
    assert (used[0]["x"].sum(), len(used[1].edges), used[2].rvs() > 1) == (1, 1, True)
    for first, same, other in zip(used, values(1), values(2), strict=True):
        assert fingerprint(first) == fingerprint(same) != fingerprint(other)


def test_a_fingerprint_takes_in_only_the_variables_that_are_read():
    def of(**variables):
        return fingerprint(eval("lambda agent: agent.n * rate", variables))

    assert of(n=1, rate=1) == of(n=2, rate=1) != of(n=1, rate=2)


def test_a_fingerprint_does_not_depend_on_where_evsim_keeps_a_class(monkeypatch):
    class Sheep(Agent):
        pass

    class Meet(Interaction):
        duration, occupancy = 1, PARALLEL

    row = Row(Sheep, Meet(), Sheep, within=Moore(1), choose=NEAREST)

    def model():
        return row, Torus(3, 3)

    before = fingerprint(model)
    for cls in (Agent, Interaction, Row, Torus, Moore, type(NEAREST)):
        monkeypatch.setattr(cls, "__module__", "evsim.somewhere.other")
    assert fingerprint(model) == before


@pytest.mark.parametrize(
    "text",
    [
        "@dataclass\nclass C:\n    x: list = field(default_factory=lambda: [{}])",
        "class C(NamedTuple):\n    x: int = {}",
        "class C(Enum):\n    A = {}",
        "class C(Enum):\n    A = 0\n    def __init__(self, _): self.rate = {}",
        "class C:\n    @cached_property\n    def x(self): return {}",
        "class C:\n    @staticmethod\n    def x(): return lambda: {}",
        "class C:\n    x = property(partial(max, {}))",
    ],
)
def test_a_fingerprint_takes_in_every_part_of_a_class(text):
    def of(number):
        variables = {"__name__": "__main__"}
        imports = "from dataclasses import *\nfrom enum import *\nfrom functools import *\n"
        exec(f"{imports}from typing import NamedTuple\n{text.format(number)}", variables)
        return fingerprint(variables["C"])

    assert of(1) == of(1) != of(2)


def test_the_fingerprint_of_a_files_text_is_the_one_that_stored_sweeps_hold():
    assert fingerprint("x = 1\n") == sha256(b"'x = 1\\n'").hexdigest()[:16]


def test_a_fingerprint_leaves_out_a_variable_that_is_only_assigned():
    exec("def model():\n    global last\n    last = 1", variables := {})
    before = fingerprint(variables["model"])
    variables["model"]()
    assert fingerprint(variables["model"]) == before
