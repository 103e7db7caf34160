"""What the caller's own classes and rows stand for in a loaded run, which has copies of them."""

import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import fields
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple

from evsim.inspection.classes import is_own_class, variables_of
from evsim.inspection.files import is_own
from evsim.model.errors import ModelError
from evsim.model.row import Row, Update
from evsim.pickling.modules import live_modules, stem_of


class Location(NamedTuple):
    """Of a row or an update that is a module's variable, or an item of one."""

    installed: bool
    module: str
    stem: str
    variable: str
    key: int | str | None


class Namesakes:
    """Gives the run's own for a class or a row, and anything else as it is."""

    def __init__(self, classes: Iterable[type], rows: Iterable[tuple[Any, Any]]) -> None:
        self._classes = [*classes]
        self._found = {cls: cls for cls in self._classes}
        self._rows = {live_row(Location(*location), row) or row: row for location, row in rows}

    def __call__(self, given: Any) -> Any:
        if not isinstance(given, type):
            return self._rows.get(given, given) if isinstance(given, Row | Update) else given
        if given not in self._found:
            self._found[given] = self._find(given)
        return self._found[given]

    def _find(self, given: type) -> type:
        found = [cls for cls in self._classes if cls == given]
        if not found and is_own_class(given) and "<" not in given.__qualname__:
            found = [cls for cls in self._classes if cls.__qualname__ == given.__qualname__]
        if len(found) > 1:
            stem = stem_of(variables_of(given))
            found = [cls for cls in found if stem_of(variables_of(cls)) == stem] or found
        if len(found) > 1:
            raise ModelError(
                f"This run has {len(found)} classes named {given.__name__}. Pass the one that you "
                "mean, as type(agent) gives it."
            )
        return found[0] if found else given


def module_rows(own: Callable[[Any], Any]) -> dict[int, Location]:
    """By the id of each such row, or of the copy that a loaded run has in its place."""
    found: dict[int, Location] = {}
    for name, module in sys.modules.copy().items():
        variables = vars(module) if isinstance(module, ModuleType) else {}
        if variables.keys().isdisjoint(("Row", "Update", "evsim")):
            continue
        for variable, value in [*variables.items()]:
            items: Any = [(None, value)]
            if type(value) in (list, tuple):
                items = enumerate(value)
            elif type(value) is dict:
                items = value.items()
            for key, item in items:
                if type(item) in (Row, Update) and type(key) in (int, str, type(None)):
                    location = Location(not is_own(module), name, stem_of(variables), variable, key)
                    found.setdefault(id(own(item)), location)
    return found


def live_row(location: Location, copy: Row | Update) -> Row | Update | None:
    """This process's own, unless it is gone or has changed."""
    installed, name, stem, variable, key = location
    with suppress(ImportError, AttributeError, LookupError, TypeError):
        module = import_module(name) if installed else live_modules(name, stem)[0]
        live = getattr(module, variable) if key is None else getattr(module, variable)[key]
        if isinstance(live, type(copy)) and _outline(live) == _outline(copy):
            return live
    return None


def _outline(row: Row | Update) -> list[object]:
    """What can be compared across processes."""
    action = row.interaction if isinstance(row, Row) else row.action
    held = [getattr(row, field.name) for field in fields(row)]
    held += getattr(action, "__dict__", {}).values()
    plain = (int, float, str, type(None))
    return [str(row), *(v if isinstance(v, plain) else type(v).__name__ for v in held)]
