"""Pickling a task for another process."""

import logging
import pickle
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from operator import itemgetter
from types import FunctionType, ModuleType
from typing import IO, Any

from evsim.model.errors import EvsimError
from evsim.pickling.modules import Assignment
from evsim.pickling.pickler import Call, Pickler, can_be_stored, dumps

_kept: list[bytes] = []  # In a worker only.


def pack(function: Callable[[Any], Any], task: Any) -> bytes:
    """One pickle of both, so that a class that both refer to stays one class."""
    try:
        return dumps(partial(function, task), _TaskPickler)
    except Exception as error:
        raise EvsimError(
            f"The model cannot be sent to another process: {error}. Make such an object inside "
            "setup, or in a module that the script imports."
        ) from None


def keeping(function: Callable[..., Any], texts: set[str]) -> bytes:
    """A task after which a worker can `call_kept`. A text may name a variable that must go too."""
    return pickle.dumps(partial(_keep, pack(itemgetter(0), (function, texts))))


def _keep(packed: bytes) -> None:
    _kept[:] = [packed]


def call_kept(**values: Any) -> Any:
    """Each call is to a fresh copy."""
    return pickle.loads(_kept[0])()(**values)


class _TaskPickler(Pickler):
    """Leaves a module's log, lock or connection to be made by the worker's own import of it."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self._staying: dict[int, bool] = {}  # Speed: many functions may read one large variable.

    def _stays(self, value: Any) -> bool:
        if id(value) not in self._staying:
            self._staying[id(value)] = _stays_here(value)
        return self._staying[id(value)]

    def variable(self, variables: dict[str, Any], names: tuple[str, ...]) -> list[Assignment]:
        module, name = variables.get("__name__", ""), names[0]
        importable = module != "__main__" and getattr(sys.modules.get(module), "__spec__", None)
        if importable and name in variables and self._stays(value := variables[name]):
            namespace = self.namespaces.of(variables)
            namespace.take([name])
            return [(namespace, name, Call(_imported, module, name, type(value).__name__))]
        return super().variable(variables, names)


def _stays_here(value: Any) -> bool:
    if value is logging or isinstance(value, logging.Logger):
        return True  # The import may also say where the log goes.
    if isinstance(value, FunctionType | ModuleType | type) or hasattr(value, "__wrapped__"):
        return False
    try:
        pickle.dumps(value, protocol=5, buffer_callback=lambda _: None)  # Speed: this is in C.
    except Exception:
        return not can_be_stored(value)
    return False


def _imported(module: str, name: str, kind: str) -> Any:
    value = getattr(import_module(module), name, None)
    if type(value).__name__ != kind:
        raise EvsimError(
            f"{module}.{name} cannot be sent to another process, and importing {module} there "
            "does not make it. Make it at the top of that module, or inside setup."
        )
    return value
