import ast
from pathlib import Path

import evsim

LAYERS = ["cli", "view", "study", "checkpoint", "store", "minds", "bodies", "library", "simulation"]
LAYERS += ["compiled", "engine", "pickling", "space", "model"]
PACKAGE = Path(evsim.__file__).parent
# The one exception: a notebook and pickle look for these methods on the objects themselves. Each
# imports its module when it is called, so nothing above is loaded with the kernel or needed for it.
DISPLAY_METHODS = {
    ("model/model.py", "_repr_html_", "evsim.view.report.notebook"),
    ("engine/result.py", "_repr_html_", "evsim.view.report.notebook"),
    ("engine/result.py", "plot", "evsim.view.plots"),
    ("engine/result.py", "timeline", "evsim.view.plots.timeline"),
    ("engine/result.py", "to_chrome_trace", "evsim.results.chrome"),
    ("minds/graphs/graph.py", "draw", "evsim.view.plots.graph"),
    ("simulation.py", "__reduce__", "evsim.checkpoint.file"),
}


def placed_imports(node, function=None):
    """Each imported module, after the name of the function that imports it, or None."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.ImportFrom):
            yield function, child.module
        elif isinstance(child, ast.Import):
            yield from ((function, alias.name) for alias in child.names)
        inner = child.name if isinstance(child, ast.FunctionDef) else function
        yield from placed_imports(child, inner)


def parse(path):
    return ast.parse(path.read_text(encoding="utf-8"))


def imports(path):
    return [name for _, name in placed_imports(parse(path))]


def test_imports_point_one_way_except_in_the_display_methods():
    upward = {
        (path.relative_to(PACKAGE).as_posix(), function, name)
        for depth, layer in enumerate(LAYERS)
        for path in [*(PACKAGE / layer).rglob("*.py"), *PACKAGE.glob(f"{layer}.py")]
        for function, name in placed_imports(parse(path))
        if name.startswith(tuple(f"evsim.{above}" for above in LAYERS[:depth]))
    }
    assert upward == DISPLAY_METHODS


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
        used = set(imports(path)) - {"evsim.library", "evsim.minds", "evsim.bodies"}
        assert not [name for name in used if name.startswith(internal)], path
