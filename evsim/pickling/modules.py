"""Copies of the modeller's modules, which hold only the variables that stored code reads."""

import builtins
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from evsim.inspection.files import COPY, SCENARIOS, is_own
from evsim.inspection.imports import IMPORTS
from evsim.inspection.usage import Usage
from evsim.model.errors import EvsimError

STEM = "__evsim_stem__"  # In a copy: the stem of the module's file.
LASTING = "__evsim_lasting__"  # In a copy: a mark that each copy of that copy has too.
_MACHINERY = {COPY, STEM, LASTING, IMPORTS, "__name__", "__package__"}
_MACHINERY |= {"__builtins__", "__loader__", "__spec__", "__cached__", "__path__"}

Assignment = tuple[Any, str, Any]  # A module, a variable and its value.


class Namespace:
    """The variables of one of the modeller's modules. It loads as an empty module."""

    def __init__(self, variables: dict[str, Any]) -> None:
        self.variables = variables
        self.stored = set(_MACHINERY)

    def __reduce__(self) -> tuple[Any, ...]:
        get = self.variables.get
        arguments = str(get("__name__")), get("__package__"), stem_of(self.variables)
        return new_module, arguments, get(LASTING) and {LASTING: get(LASTING)}

    def take(self, names: Iterable[str]) -> list[tuple[str, Any]]:
        found = [
            (n, self.variables[n]) for n in names if n in self.variables and n not in _MACHINERY
        ]
        self.stored.update(name for name, _ in found)
        return found


class Namespaces:
    """Those that one pickler has met.

    Code may pass a module around, or look a variable up by its name as text. Such a module is
    `open`: it keeps each variable that any stored code or text names.
    """

    def __init__(self) -> None:
        self.open: dict[Namespace, None] = {}
        self.texts: set[str] = set()  # In the stored values.
        self._all: dict[int, Namespace] = {}
        self._code = Usage()

    def of(self, variables: dict[str, Any]) -> Namespace:
        return self._all.setdefault(id(variables), Namespace(variables))

    def note(self, usage: Usage) -> None:
        self._code.names |= usage.names
        self._code.texts |= usage.texts

    def more_named(self) -> list[Assignment]:
        """The variables of open modules that are named, and not yet stored."""
        if not self.open:
            return []
        named = self._code.names | self._code.texts | self.texts
        if {"eval", "exec"} & self._code.names:
            named |= {word for text in named for word in re.findall(r"\w+", text)}
        # As in f"rate_{kind}".
        parts = [text for text in self._code.texts if text.isidentifier() and text.strip("_")]
        starts = tuple(part for part in parts if part.endswith("_"))
        ends = tuple(part for part in parts if part.startswith("_"))
        return [
            (namespace, name, value)
            for namespace in self.open
            for name, value in namespace.take(
                name
                for name in namespace.variables
                if name not in namespace.stored
                and (name in named or name.startswith(starts) or name.endswith(ends))
            )
        ]

    def left_out(self) -> list[Assignment]:
        return [
            (namespace, name, LeftOut(name))
            for namespace in self.open
            for name in namespace.variables
            if name not in namespace.stored and not name.startswith("__")
        ]


class LeftOut:
    """In place of a variable that nothing named, so that a lookup never falls back on a default."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __reduce__(self) -> tuple[Any, ...]:
        return LeftOut, (self._name,)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        self._refuse()

    def _refuse(self, *arguments: object, **keywords: object) -> NoReturn:
        raise EvsimError(
            f"The variable {self._name} was not saved, as the model's code never names it. Keep "
            "values that are looked up by a computed name in a dictionary."
        )


_USES = "bool call contains eq float format getitem index int iter len lt le gt ge neg str"
for _method in f"{_USES} add radd sub rsub mul rmul truediv rtruediv pow rpow".split():
    setattr(LeftOut, f"__{_method}__", LeftOut._refuse)


def stem_of(variables: dict[str, Any]) -> str:
    return str(variables.get(STEM) or Path(variables.get("__file__") or "").stem)


def live_modules(name: str, stem: str) -> list[ModuleType]:
    """This process's modules of which that one may be a copy. One file can have several names."""
    if name.startswith(SCENARIOS):
        with suppress(ImportError):
            import_module(name)
    main = sys.modules["__main__"]
    found = [sys.modules.get(name), sys.modules.get(stem), stem_of(vars(main)) == stem and main]
    return [module for module in found if isinstance(module, ModuleType) and is_own(module)]


def new_module(name: str, package: str | None, stem: str) -> ModuleType:
    module, imports = ModuleType(name), dict[str, ModuleType]()
    del module.__spec__  # From Python 3.15, each traceback would warn that it has no loader.
    vars(module).update({COPY: module, STEM: stem, IMPORTS: imports, "__package__": package})
    vars(module)["__builtins__"] = {**vars(builtins), "__import__": partial(_import, imports)}
    return module


def assign(assignments: Iterable[Assignment]) -> None:
    for module, name, value in assignments:
        module.__dict__[name] = value


def fill_module(module: ModuleType, assignments: Iterable[Assignment]) -> None:
    assign(assignments)


def _import(
    copies: dict[str, ModuleType],
    name: str,
    globals: Any = None,
    locals: Any = None,
    fromlist: Any = (),
    level: int = 0,
) -> ModuleType:
    """An import statement in a copy finds the copies that came with it."""
    full = resolve_name("." * level + name, globals["__package__"]) if level else name
    if full not in copies:
        return __import__(name, globals, locals, fromlist, level)
    return copies[full if fromlist else full.partition(".")[0]]
