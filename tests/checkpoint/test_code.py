"""A checkpoint holds the source of the code that is used, the values that it reads, and no more."""

# ruff: noqa: E501
import json
import os
import subprocess
import sys
import traceback
import zipfile

import pytest

from evsim import EvsimError, Simulation, load_checkpoint, save_checkpoint

SECRET = "not-for-others"
MODEL = """{top}
from evsim import *
class Cell(Agent):
    n: float = 0
    f: object = None
class Go(Interaction):
    duration = 1
    def effect(self, s, t, world):
        {effect}
def model():
    measures = dict(n=lambda world: world.agents(Cell)[0].n)
    return Model([Row(Cell, Go())], lambda world: world.spawn(Cell), None, measures)
"""
CODE = {
    "two functions with one variable": (
        "def pair(n=0):\n  def up():\n    nonlocal n\n    n += 1\n  return up, lambda: n\n"
        "up, read = pair()",
        "up(); s.n += read()",
    ),
    "lambdas on one line": (
        "a, b = lambda: 1, (lambda x=(lambda: 7): x() * 2)",
        "s.n += a() + b()",
    ),
    "lambdas in a comprehension": ("F = [lambda: k for k in (1, 2)]", "s.n += F[0]()"),
    "a lambda over lines": ("é = 2\nf = {'é': lambda x: (x +\n  é)}", "s.n = f['é'](s.n)"),
    "a text at the margin": (
        "class K:\n\tdef f(self):\n\t\treturn '''a\nb'''",
        "s.n += len(K().f())",
    ),
    "private names": (
        "class K:\n  __v = 3\n  def f(self): return (lambda: self.__v)()",
        "s.n += K().f()",
    ),
    "a library's decorator": (
        "import contextlib\n@contextlib.contextmanager\ndef twice(s):\n  s.n += 1\n  yield\n  s.n *= 2",
        "with twice(s): s.n += 1",
    ),
    "a submodule": ("import xml.sax.saxutils", "s.n += len(xml.sax.saxutils.escape('<'))"),
    "a dataclass": (
        "from __future__ import annotations\nfrom dataclasses import *\nfrom typing import ClassVar\n"
        "@dataclass(order=True, kw_only=True)\nclass P:\n  a: int = 1\n  k: InitVar[int] = 0\n"
        "  log: list = field(default_factory=list, compare=False)\n  made: ClassVar[int] = 0\n"
        "  def __post_init__(self, k): P.made += 1 + k\n"
        "@dataclass(order=True, kw_only=True)\nclass Q(P):\n  b: int = 2",
        "s.f = replace(s.f or Q(k=1), a=s.n, k=2); s.n += P.made + (s.f < Q()) + len(repr(s.f))",
    ),
    "keys of a class that reads them": (
        "from dataclasses import dataclass\n@dataclass(frozen=True, slots=True)\nclass P:\n  a: int\n"
        "  def cost(self): return COSTS[self]\nCOSTS = {P(1): 5}",
        "s.n += P(1).cost()",
    ),
    "a base that names its subclass": (
        "class B:\n  def other(self): return S()\nclass S(B):\n  v = 2",
        "s.n += S().other().v",
    ),
    "a registry": (
        "KINDS = []\nclass B:\n  def __init_subclass__(cls): KINDS.append(cls)\nclass S(B): pass",
        "s.n += len(KINDS) + issubclass(S, B)",
    ),
    "a metaclass": (
        "class M(type):\n  made = []\n  def __init__(cls, *a): M.made.append(cls)\n"
        "class K(metaclass=M): pass",
        "s.n += len(M.made) + isinstance(K, M)",
    ),
    "subclasses": (
        "class B: pass\nclass S(B): v = 3",
        "s.n += sum(k.v for k in B.__subclasses__())",
    ),
    "typing": (
        "from typing import *\nT = TypeVar('T')\nclass Crate(Generic[T]):\n  v: Optional['Crate'] = None\n"
        "@runtime_checkable\nclass Has(Protocol):\n  v: int\nclass D(TypedDict):\n  a: int\n"
        "class N(NamedTuple):\n  a: int = 1\n  def twice(self): return 2 * self.a",
        "s.f = N(D(a=3)['a']); s.n += isinstance(Crate[int](), Has) + s.f.twice() + N()._replace().a",
    ),
    "an abstract class": (
        "import abc\nclass B(abc.ABC):\n  @abc.abstractmethod\n  def f(self): ...\nB.register(int)",
        "s.n += isinstance(1, B) + len(B.__abstractmethods__)",
    ),
    "an alias": ("import enum\nclass K(enum.Enum):\n  A = 1\n  B = 1", "s.n += K.B is K.A"),
    "flags": (
        "import enum\nclass K(enum.IntFlag):\n  NONE = 0\n  A = 1\n  B = 2\n  AB = 3",
        "s.f = (s.f or K.NONE) | K(8) | K.A; s.n += s.f + (K.A in K.AB) + len([*K])",
    ),
    "an enum with its own __new__": (
        "import enum\nclass K(float, enum.Enum):\n  def __new__(cls, code, price):\n"
        "    m = float.__new__(cls, price); m._value_ = code; return m\n  S = 1, 10.0\n"
        "  @classmethod\n  def _missing_(cls, v): return cls.S\n  def __str__(self): return 'abc'",
        "s.n += K.S + K(7).value + len(str(K.S))",
    ),
    "a cache of a random function": (
        "import functools\n@functools.cache\ndef rate(world, k, by=1): return world.random.random()\n"
        "@functools.lru_cache(typed=True)\ndef log(k=0): return []",
        "log(1).append(1); log(k=2).append(1); s.n += rate(world, 1, by=2) + len(log(1) + log(k=2))",
    ),
    "a cache of a lock": (
        "import functools, threading\n@functools.cache\ndef lock(): return threading.Lock()",
        "with lock(): s.n += 1",
    ),
    "a counter": ("import itertools\nIDS = itertools.count(1, 2)", "s.n += next(IDS)"),
    "arrays": (
        "import numpy as np\nM = np.ma.array([1.0, 2], mask=[0, 1])\nF = np.eye(2, 3, order='F')\n"
        "O = np.array([None, [1]], object)\nR = np.random.default_rng(1)\nZ = np.zeros((0, 2))",
        "F[0, 1] += 1; O[1].append(1); s.n += M.sum() + F[0].sum() + len(O[1]) + Z.ndim"
        "+ R.spawn(1)[0].random()",
    ),
    "a computed name": (
        "RATE_A, RATE_B = 1, 2",
        "s.n += globals()[f'RATE_{\"AB\"[int(world.now) % 2]}']",
    ),
    "a formula": ("K, FORMULA = 3, 'K * 2'", "s.n += eval(FORMULA)"),
}


def python_of(file):
    return json.loads(zipfile.Path(file, "code.json").read_bytes())["python"]


def unpacked(file):
    with zipfile.ZipFile(file) as archive:
        return b"".join(map(archive.read, archive.namelist()))


@pytest.mark.parametrize("case", CODE)
def test_a_run_resumes_twice_from_source_alone(case, module, file):
    text = MODEL.format(top=CODE[case][0], effect=CODE[case][1])
    whole = Simulation(module(text).model()).run(6).series
    simulation = Simulation(module(text).model())
    module()
    for cut in (2, 4):
        simulation.run(cut)
        save_checkpoint(simulation, file)
        simulation = load_checkpoint(file)
        assert python_of(file) is None
    assert simulation.run(6).series == whole and whole["n"][-1] > 0


@pytest.mark.parametrize(
    ("top", "effect"),
    [
        ("import settings", "s.n += settings.BEDS"),
        ("import settings", "s.n += settings.beds(); s.password = 1"),
        ("import settings", "s.n += getattr(settings, 'BEDS')"),
        ("", "import settings; s.n += settings.BEDS"),
        ("from settings import *", "s.n += globals()['BEDS']"),
        ("from os import environ", "s.n += int(environ.get('BEDS', 3))"),
        ("import os\nget = os.environ.get", "s.n += int(get('BEDS', 3))"),
        (f"# {SECRET}\ndef unused(): return '{SECRET}'", "s.n += 3"),
    ],
)
def test_what_is_not_read_is_not_stored(top, effect, module, file, monkeypatch, tmp_path):
    monkeypatch.setenv("SOME_TOKEN", SECRET)
    settings = (
        f"BEDS = 3\npassword = '{SECRET}'\ndef beds(): return BEDS\ndef db(): return password"
    )
    module(settings, "settings")
    (simulation := Simulation(module(MODEL.format(top=top, effect=effect)).model())).run(1)
    save_checkpoint(simulation, file)
    module(), module(None, "settings")
    assert SECRET.encode() not in unpacked(file) and tmp_path.name.encode() not in unpacked(file)
    assert load_checkpoint(file).run(2).series["n"] == [0, 3, 6]


def test_a_variable_that_was_left_out_is_never_replaced_by_a_default(module, reload):
    effect = "s.n += globals().get('DEEPS'[::-1], 1) if world.now > 1 else 0"
    resumed = reload(Simulation(module(MODEL.format(top="SPEED = 5", effect=effect)).model()))
    with pytest.raises(EvsimError, match="SPEED was not saved.*dictionary"):
        resumed.run(2)


def test_the_source_is_that_which_was_imported_and_an_error_shows_it(module, file, tmp_path):
    farm = module(MODEL.format(top="END = 4", effect="s.n += 1 / (END - world.now)"))
    simulation = Simulation(farm.model())
    (tmp_path / "farm.py").write_text(MODEL.format(top="\n\n", effect="s.n += 100"))
    save_checkpoint(simulation, file)
    module()
    assert python_of(file) is None
    with pytest.raises(ZeroDivisionError) as caught:
        load_checkpoint(file).run(5)
    last = traceback.extract_tb(caught.tb)[-1]
    assert last.filename.endswith("farm.py")
    assert (last.lineno, last.line) == (9, "s.n += 1 / (END - world.now)")


def test_code_with_no_source_is_stored_for_this_python(file):
    exec(MODEL.format(top="", effect="s.n += 1"), names := {"__name__": "typed"})
    save_checkpoint(Simulation(names["model"]()), file)
    assert python_of(file).endswith("{}.{}".format(*sys.version_info))
    assert load_checkpoint(file).run(2).series["n"] == [0, 1, 2]


def test_a_notebooks_cells_are_stored_as_source(tmp_path):
    pytest.importorskip("IPython")
    cells = [
        f"import math\nfrom dataclasses import dataclass\nKEY = '{SECRET}'",
        "@dataclass\nclass Gain:\n    by: float\n    def of(self): return math.sqrt(self.by)",
        MODEL.format(top="%precision 2\nGAIN = Gain(4)", effect="s.n += GAIN.of()"),
        "(simulation := Simulation(model())).run(2)",
        "class Gain:\n    pass",
        "save_checkpoint(simulation, 'saved')",
        "assert type(load_checkpoint('saved').world.agents(Cell)[0]) is Cell",
    ]
    script = (
        "from IPython import InteractiveShell\nshell = InteractiveShell.instance()\n"
        f"for cell in {cells!r}: shell.run_cell(cell, store_history=True).raise_error()"
    )
    environment = {**os.environ, "IPYTHONDIR": str(tmp_path / "ipython")}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    assert python_of(tmp_path / "saved") is None and SECRET.encode() not in unpacked(
        tmp_path / "saved"
    )
    assert load_checkpoint(tmp_path / "saved").run(3).series["n"] == [0, 2, 4, 6]
