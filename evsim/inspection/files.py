"""Which files and modules are the modeller's own, and their text when they were imported."""

import linecache
import sys
import sysconfig
import tokenize
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

from evsim import scenarios
from evsim.native import PACKAGE, sources

SCENARIOS = "evsim.scenarios."  # Bundled, but a modeller's code in every other way.
FILE_PREFIX = "evsim_scenario_"  # Of the module that a scenario file becomes.
COPY = "__evsim_module__"  # In a module or a class that a pickle brought: the module's copy.
_LIBRARIES = (str(PACKAGE), sysconfig.get_path("stdlib"), *scenarios.__path__)

_texts: dict[str, list[str]] = {}  # By file, the latest last.
_seen: dict[str, ModuleType] = {}


@lru_cache(maxsize=4096)
def is_library(file: str) -> bool:
    """Whether a file belongs to Python, evsim or an installed package."""
    path = Path(file)
    if file.startswith("<frozen") or {"site-packages", "dist-packages"} & set(path.parts):
        return True
    if path.parts[:1] == ("evsim",) and PACKAGE.parent / path in sources().values():
        return True  # An extension module's tracebacks give the path from which it was built.
    return any(map(path.is_relative_to, _LIBRARIES)) or _installed_with_target(path.parent)


@cache
def _installed_with_target(folder: Path) -> bool:
    """As by `pip install --target`."""
    if folder == folder.parent:
        return False
    with suppress(OSError):
        if str(folder) in sys.path and any(folder.glob("*.dist-info")):
            return True
    return _installed_with_target(folder.parent)


def is_own(module: ModuleType) -> bool:
    """Whether it is a script, a notebook, a scenario, a Python file that is not installed, or a
    copy of one. A pickle holds such code, and only names any other.
    """
    variables = vars(module)
    name, file = variables.get("__name__", ""), variables.get("__file__")
    if name in ("__main__", "__mp_main__") or name.startswith((SCENARIOS, FILE_PREFIX)):
        return True
    if COPY in variables or name.partition(".")[0] == "evsim":
        return COPY in variables
    if file:
        return not (file.endswith((".so", ".pyd")) or is_library(file))
    if folders := [*variables.get("__path__", ())]:
        return not any(map(is_library, folders))
    top = sys.modules.get(name.partition(".")[0], module)
    return name not in sys.stdlib_module_names if top is module else is_own(top)


def is_evsims(thing: Any) -> bool:
    """Of a class or a function. A bundled scenario's is not."""
    module = getattr(thing, "__module__", None) or ""
    return module.startswith("evsim.") and not module.startswith(SCENARIOS)


def remember(file: str, text: str) -> None:
    if text not in _texts.setdefault(file, []):
        _texts[file].append(text)


def remember_imported() -> None:
    """Read each new module of the modeller's, as its file may be edited during a long run."""
    if sys.modules == _seen:
        return
    loaded = sys.modules.copy()
    for name, module in loaded.items():
        if _seen.get(name) is not module and type(module) is ModuleType:
            file = vars(module).get("__file__")
            if isinstance(file, str) and is_own(module):
                with suppress(OSError, SyntaxError, UnicodeError), tokenize.open(file) as opened:
                    remember(file, opened.read())
    _seen.clear()
    _seen.update(loaded)


def texts_of(file: str) -> list[str]:
    """Each text that code of this file name may come from. Python keeps a notebook's cells."""
    linecache.checkcache(file)
    return [*reversed(_texts.get(file, [])), "".join(linecache.getlines(file))]


remember_imported()  # A script's own text, at its `import evsim`.
