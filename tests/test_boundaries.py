"""The rules of docs/architecture.md, checked on the source. Each check is also shown to fail."""

import ast
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import networkx as nx
import pytest

import evsim
from evsim.native import sources

PACKAGE = Path(evsim.__file__).parent
# Each may import only those after it.
ORDER = ["__main__", "cli", "__init__", "view", "study", "auditing", "results", "checkpoint"]
ORDER += ["loading", "ioda", "minds", "bodies", "library", "simulation", "compiled", "service"]
ORDER += ["engine", "pickling", "space", "files", "model", "inspection", "scenarios", "native"]
ORDER += ["version"]
# What mypyc compiles.
NATIVE = {name.removeprefix("evsim.") for name in sources()}
# The names by which source holds those objects.
KERNEL_PARTS = {"kernel", "_kernel", "_evsim", "clock", "ledger", "activation", "selection"}
KERNEL_PARTS |= {"definition", "waiting", "matrix", "population", "member"}
NAMED_TUPLE = {"_asdict", "_fields", "_make", "_replace"}  # Public, despite their look.
BY_NAME = {"getattr", "hasattr", "setattr", "delattr"}


@dataclass
class Module:
    name: str  # Without "evsim.".
    text: str

    @cached_property
    def tree(self):
        return ast.parse(self.text)

    @cached_property
    def nodes(self):
        return list(ast.walk(self.tree))

    @property
    def package(self):
        return self.name.partition(".")[0]

    @cached_property
    def imports(self):
        """Each imported name, in full."""
        return [
            f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
            for node in self.nodes
            if isinstance(node, ast.Import | ast.ImportFrom)
            for alias in node.names
        ]

    @cached_property
    def defined(self):
        names = set()
        for node in self.nodes:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                names.add(node.name)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                names.add(node.id)
            elif is_on_self(node) and isinstance(node.ctx, ast.Store):
                names.add(node.attr)
        return names


def is_on_self(node):
    return isinstance(node, ast.Attribute) and ast.unparse(node.value) in ("self", "cls", "super()")


def is_private(name):
    return name.startswith("_") and not name.endswith("_") and not name.startswith("_evsim")


def named_lookups(module):
    """The names that are written out in calls of getattr and the like."""
    for node in module.nodes:
        match node:
            case ast.Call(ast.Name(called), [_, ast.Constant(name), *_]) if called in BY_NAME:
                yield name


@pytest.fixture(scope="module")
def source():
    return [
        Module(".".join(path.relative_to(PACKAGE).with_suffix("").parts), path.read_text("utf-8"))
        for path in sorted(PACKAGE.rglob("*.py"))
    ]


def links(modules):
    """Each importer and imported module within evsim. A template is a model, as text."""
    known = {f"evsim.{each.name}".removesuffix(".__init__"): each for each in modules}
    for module in modules:
        for name in module.imports if not module.name.endswith("template") else ():
            imported = known.get(name) or known.get(name.rpartition(".")[0])
            if imported is not None and imported is not module:
                yield module, imported


def upward_imports(modules):
    return {
        (module.name, imported.name)
        for module, imported in links(modules)
        if ORDER.index(imported.package) < ORDER.index(module.package)
    }


def circles(modules):
    graph = nx.DiGraph((module.name, imported.name) for module, imported in links(modules))
    return sorted(sorted(part) for part in nx.strongly_connected_components(graph) if len(part) > 1)


def private_uses(modules):
    """If the kernel has the same name, only a file that defines it may use it off `self`."""
    owners = defaultdict(set)
    for module in modules:
        for name in module.defined:
            owners[name].add(module.package)
    kernels = set().union(*(m.defined for m in modules if m.name.startswith("engine.kernel.")))
    found = set()
    for module in modules:
        used = [(n.attr, is_on_self(n)) for n in module.nodes if isinstance(n, ast.Attribute)]
        used += [(name, False) for name in named_lookups(module)]
        for name, on_self in used:
            others = owners[name] - {module.package}
            if module.package in owners[name]:
                ours = on_self or name in module.defined or name not in kernels
                others = set() if ours else others
            if is_private(name) and others and name not in NAMED_TUPLE:
                found.add((module.name, name))
        for name in module.imports:
            top, *path = name.split(".")
            if top == "evsim" and path[0] != module.package and any(map(is_private, path)):
                found.add((module.name, name))
    return found


def hooks_found_by_name(modules):
    ours = set().union(*(module.defined for module in modules))
    return {
        (module.name, name)
        for module in modules
        for name in named_lookups(module)
        if is_private(name) and name in ours
    }


def changes_to_the_kernel(modules):
    """Subclasses of its classes, assignments to its methods' names, and changes of class."""
    classes = {
        f"evsim.{module.name}.{node.name}": node
        for module in modules
        for node in module.nodes
        if module.name in NATIVE and isinstance(node, ast.ClassDef)
        if "Protocol" not in ast.unparse(ast.Tuple(node.bases))
    }
    methods = {n.name for cls in classes.values() for n in cls.body if type(n) is ast.FunctionDef}
    # Some are also the names of plain fields.
    methods -= {
        node.attr
        for cls in classes.values()
        for node in ast.walk(cls)
        if is_on_self(node) and isinstance(node.ctx, ast.Store)
    }
    found = set()
    for module in modules:
        if module.name in NATIVE:
            continue
        imported = {name.rpartition(".")[2] for name in module.imports if name in classes}
        for node in module.nodes:
            if isinstance(node, ast.ClassDef):
                bases = {ast.unparse(base).partition("[")[0] for base in node.bases}
                found |= {(module.name, f"subclasses {base}") for base in bases & imported}
            elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                of_kernel = ast.unparse(node.value).rpartition(".")[2] in imported | KERNEL_PARTS
                if of_kernel and node.attr in methods | {"__class__"}:
                    found.add((module.name, f"sets {ast.unparse(node)}"))
    return found


def test_imports_point_one_way(source):
    assert {module.package for module in source} == set(ORDER)
    assert upward_imports(source) == set()


def test_no_files_import_each_other(source):
    # The protocols name the kernel's types, which hold the protocols. That is for mypy alone.
    assert circles(source) == [["engine.kernel.state", "engine.layers"]]


def test_no_package_uses_the_private_names_of_another(source):
    assert private_uses(source) == set()


def test_no_hook_is_found_by_a_private_name(source):
    assert hooks_found_by_name(source) == set()


def test_nothing_patches_subclasses_or_reclasses_the_kernel(source):
    assert changes_to_the_kernel(source) == set()


KERNEL = Module(
    "engine.kernel.kernel",
    "_LIMIT = 3\nclass Kernel:\n def close(self): self._closing = self._clock = True",
)
IMPORT = "from evsim.engine.kernel.kernel import Kernel\n"


@pytest.mark.parametrize(
    ("check", "name", "text"),
    [
        (upward_imports, "model.a", IMPORT),
        (upward_imports, "model.a", f"def later():\n {IMPORT}"),
        (private_uses, "view.a", "kernel._closing"),
        (private_uses, "view.a", "kernel._closing = False"),
        (private_uses, "view.a", "getattr(kernel, '_closing')"),
        (private_uses, "view.a", "class Mine(Kernel):\n def f(self): return self._closing"),
        (private_uses, "view.a", "from evsim.engine.kernel.kernel import _LIMIT"),
        (hooks_found_by_name, "engine.a", "hasattr(agent, '_closing')"),
        (changes_to_the_kernel, "view.a", f"{IMPORT}class Mine(Kernel): pass"),
        (changes_to_the_kernel, "view.a", f"{IMPORT}Kernel.close = print"),
        (changes_to_the_kernel, "view.a", "world._evsim.close = print"),
        (changes_to_the_kernel, "bodies.a", "member.__class__ = Moving"),
    ],
)
def test_each_check_can_fail(check, name, text):
    assert not check([KERNEL, Module(name, "pass")])
    assert check([KERNEL, Module(name, text)])


def test_a_circle_is_found():
    pair = [Module("view.a", "from evsim.view import b"), Module("view.b", "import evsim.view.a")]
    assert circles(pair) == [["view.a", "view.b"]]


def test_few_files_touch_numba(source):
    users = [m.name for m in source if any(n.startswith("numba") for n in m.imports)]
    assert [name.rpartition(".")[2] for name in users] == [
        "bridge",
        "bytecode",
        "inlining",
        "refusal",
    ]


def test_scenarios_use_only_the_public_interface():
    paths = list((Path(__file__).parents[1] / "scenarios").glob("*.py"))
    assert paths
    public = re.compile(r"evsim\.((library|minds|bodies|service)\.)?\w+$|evsim\.scenarios\.")
    for path in paths:
        used = Module("", path.read_text("utf-8")).imports
        assert [n for n in used if n.startswith("evsim.") and not public.match(n)] == [], path
