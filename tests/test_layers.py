import ast
from pathlib import Path

import evsim

LAYERS = ["cli", "view", "study", "store", "compiled", "engine", "space", "model"]
PACKAGE = Path(evsim.__file__).parent


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield node.module
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_point_one_way():
    for depth, layer in enumerate(LAYERS):
        above = tuple(f"evsim.{name}" for name in LAYERS[:depth])
        for path in (PACKAGE / layer).rglob("*.py"):
            assert not [name for name in imports(path) if name.startswith(above)], path


def test_only_the_bridge_touches_numba():
    users = [
        path.name
        for path in PACKAGE.rglob("*.py")
        if any(name.partition(".")[0] == "numba" for name in imports(path))
    ]
    assert users == ["bridge.py"]


def test_scenarios_use_only_the_public_interface():
    paths = list((PACKAGE.parent / "scenarios").glob("*.py"))
    assert paths
    for path in paths:
        internal = tuple(f"evsim.{name}" for name in LAYERS)
        assert not [name for name in imports(path) if name.startswith(internal)], path
