"""Which modules are the modeller's own, and their text as it was when they were imported."""

import linecache
import sys
import sysconfig
import tokenize
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType

SCENARIOS = "evsim.scenarios."  # Bundled, but a modeller's code in every other way.
_LIBRARIES = (Path(__file__).parents[1], Path(sysconfig.get_path("stdlib")))

_texts: dict[str, list[str]] = {}  # By file, the latest last.
_seen: dict[str, ModuleType] = {}


@cache
def is_installed(file: str) -> bool:
    """Whether a file belongs to Python, evsim or an installed package."""
    path = Path(file)
    if file.startswith("<frozen") or {"site-packages", "dist-packages"} & set(path.parts):
        return True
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
    """Whether it is a script, a notebook, a scenario or a Python file that is not installed."""
    variables = vars(module)
    name, file = variables.get("__name__", ""), variables.get("__file__")
    if name in ("__main__", "__mp_main__") or name.startswith(SCENARIOS):
        return True
    if name.partition(".")[0] == "evsim":
        return False
    if file:
        return not (file.endswith((".so", ".pyd")) or is_installed(file))
    if folders := [*variables.get("__path__", ())]:
        return not any(map(is_installed, folders))
    top = sys.modules.get(name.partition(".")[0], module)
    return name not in sys.stdlib_module_names if top is module else is_own(top)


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
