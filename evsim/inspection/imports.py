"""The modeller's modules that a function or a file imports."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec, resolve_name
from itertools import accumulate
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

from evsim.inspection.files import is_library, is_own
from evsim.inspection.usage import usage_of

IMPORTS = "__evsim_imports__"  # In a module's copy: the copies that its functions import.


def late_imports(function: FunctionType) -> Iterator[tuple[str, ModuleType]]:
    """Those that a function imports when it is called. They are imported now."""
    variables = function.__globals__
    known = variables.get(IMPORTS, sys.modules)
    for module, members in _imports(function.__code__, variables.get("__package__")):
        with suppress(Exception):  # It is reported if the model ever gets that far.
            names = _with_packages(module)
            if known is sys.modules and _would_be_own(names[0]):
                __import__(module, fromlist=members)
            yield from ((n, known[n]) for n in names if n in known and is_own(known[n]))


def files_imported(text: bytes, package: str, folder: Path) -> Iterator[tuple[str, Path]]:
    """Each module in the folder that a file imports, with its own file. Nothing is imported."""
    try:
        with warnings.catch_warnings(action="ignore"):
            code = compile(text, "", "exec", dont_inherit=True)
    except SyntaxError:  # It is reported if the file is ever imported.
        return
    for module, members in _imports(code, package):
        names = [*_with_packages(module), *(f"{module}.{member}" for member in members)]
        places = [] if names[0] == "evsim" else _places(names[0])
        if any(Path(place).parent.resolve() == folder for place in places):
            for name in names:
                base = folder.joinpath(*name.split("."))
                inner, file = base / "__init__.py", base.with_name(f"{base.name}.py")
                if file.is_file() and not inner.is_file():
                    yield name, file
                elif base.is_dir():
                    yield name, inner  # A package need not have one.


def _imports(code: CodeType, package: str | None) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The whole name of the module in each import statement, and what is taken from it."""
    for name, members, level in usage_of(code).imports:
        with suppress(ImportError):
            yield resolve_name("." * level + name, package), members or ()


def _with_packages(module: str) -> list[str]:
    return [*accumulate(module.split("."), "{}.{}".format)]


def _would_be_own(top: str) -> bool:
    if top in sys.modules:
        return is_own(sys.modules[top])
    return bool(places := _places(top)) and not any(map(is_library, places))


def _places(top: str) -> list[str]:
    """The file or the folders from which Python would take a top-level module."""
    with suppress(ImportError, ValueError):
        if (spec := find_spec(top)) and spec.origin not in ("built-in", "frozen"):
            return [*(spec.submodule_search_locations or filter(None, [spec.origin]))]
    return []
