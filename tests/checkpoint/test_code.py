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
    "a protocol": (
        "from typing import *\nK = 2\n@runtime_checkable\nclass Has(Protocol):\n  n: float\n"
        "  def f(self): return K\nclass A(Has): n = 1\nclass B:\n  n = 1\n  def f(self): ...",
        "s.n += A().f() + isinstance(B(), Has) + 4 * isinstance(s, Has)",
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
    "single dispatch": (
        "from functools import singledispatch\n@singledispatch\ndef f(x): return 1\n@f.register\ndef _(x: float): return 5",
        "s.n += f(1.0)+f('a')",
    ),
    "a method with single dispatch": (
        "from functools import singledispatchmethod\nclass K:\n  @singledispatchmethod\n  def f(self, x): return 1\n  @f.register\n  def _(self, x: float): return 5\nk=K()",
        "s.n += k.f(1.0)+k.f('a')",
    ),
    "a partial method": (
        "import functools\n@functools.total_ordering\nclass K:\n  def __init__(s,v): s.v=v\n  def __lt__(s,o): return s.v<o.v\n  def g(s,a): return a\n  h=functools.partialmethod(g,3)",
        "s.n += (K(2)>=K(1)) + K(1).h()",
    ),
    "a dictionary's view": ("D={1:1}\nV=D.values()", "D[len(D)+1]=1; s.n += sum(V)"),
    "a read-only dictionary": (
        "import types\nD={1:1}\nV=types.MappingProxyType(D)",
        "D[len(D)+1]=1; s.n += len(V)",
    ),
    "a weak dictionary": (
        "import weakref\nW=weakref.WeakKeyDictionary()",
        "W[s]=W.get(s,0)+1; s.n += W[s]",
    ),
    "an exception with its own arguments": (
        "class E(Exception):\n  def __init__(s,a,b): super().__init__(a); s.b=b",
        "s.f = E(1,2); s.n += 1",
    ),
    "an object that forwards attributes": (
        "class W:\n  def __init__(s,d): s.d=d\n  def __getattr__(s,k): return getattr(s.d,k)\nP=W(1)",
        "s.n += P.real",
    ),
    "annotations": (
        "from typing import *\nimport numpy as np, numpy.typing as npt, collections.abc as c\nP=ParamSpec('P')\ndef f(x: npt.NDArray[np.float64], g: Callable[P,int]|None=None, h: npt.ArrayLike=1, k: Annotated[int,'x']=1, l:Literal['a']='a', m:c.Iterable[int]=()) -> Self: return 1",
        "s.n += f(1)",
    ),
    "a formula": ("K, FORMULA = 3, 'K * 2'", "s.n += eval(FORMULA)"),
}
HIDDEN_STATE = {
    "a counter as a default": (
        "import itertools\nfrom dataclasses import *\n@dataclass\nclass O:\n  id: int = field(default_factory=itertools.count().__next__)",
        "s.n += O().id",
    ),
    "a generator's method": (
        "import random\ndraw = random.Random(1).random\nclass K:\n  def f(self): return draw()",
        "s.n += K().f()",
    ),
    "a function within a library's decorator": (
        "import contextlib\nN=[0]\n@contextlib.contextmanager\ndef c():\n  N[0]+=1\n  yield N[0]\nclass K:\n  def f(self):\n    with c() as v: return v",
        "s.n += K().f()",
    ),
    "a list in a frozen dataclass": (
        "from dataclasses import *\n@dataclass(frozen=True)\nclass P:\n  log: list\nclass K:\n  p = P([])",
        "K().p.log.append(1); s.n += len(K().p.log)",
    ),
    "a variable that an enum reads": (
        "import enum\nclass K(enum.Enum):\n  A=1\n  def price(self): return PRICES[self.name]\nPRICES={'A':1}",
        "PRICES['A'] += world.now > 2.5; s.n += K.A.price()",
    ),
}
LIBRARIES = {
    "attrs": (
        "import attrs\n@attrs.define\nclass K:\n  a: int = 1\n  b: list = attrs.Factory(list)\n@attrs.frozen\nclass F:\n  a: int = attrs.field(default=1, validator=attrs.validators.gt(0))",
        "s.f = attrs.evolve(s.f or K(), a=s.n); s.n += s.f.a + F().a + (F() in {F()})",
    ),
    "numba": ("import numba\n@numba.njit\ndef f(x): return x+1", "s.n += f(1)"),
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


@pytest.mark.parametrize("case", HIDDEN_STATE)
def test_a_loaded_run_shares_no_state_with_the_callers_classes(case, module, file):
    text = MODEL.format(top=HIDDEN_STATE[case][0], effect=HIDDEN_STATE[case][1])
    whole = Simulation(module(text).model()).run(6).series
    (simulation := Simulation(module(text).model())).run(2)
    save_checkpoint(simulation, file)
    assert [load_checkpoint(file).run(6).series for _ in range(2)] == [whole, whole]


@pytest.mark.parametrize("library", LIBRARIES)
def test_what_a_library_makes_of_the_modellers_code_is_stored(library, module, file, tmp_path):
    pytest.importorskip(library)
    text = MODEL.format(top=LIBRARIES[library][0], effect=LIBRARIES[library][1])
    (simulation := Simulation(module(text).model())).run(2)
    save_checkpoint(simulation, file)
    module()
    assert tmp_path.name.encode() not in unpacked(file)
    assert load_checkpoint(file).run(4).series == simulation.run(4).series


def test_no_private_name_of_python_is_stored_for_a_dataclass(module, file):
    top = "import dataclasses\n@dataclasses.dataclass\nclass P:\n  a: int = 1"
    save_checkpoint(Simulation(module(MODEL.format(top=top, effect="P()")).model()), file)
    assert b"dataclasses" not in unpacked(file)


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
