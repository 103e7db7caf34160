"""Calling the compiled core from Python."""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any, get_type_hints

from evsim.compiled import layout, machine
from evsim.compiled.core.exports import EXPORTS
from evsim.compiled.host.memory import c_type
from evsim.compiled.target import llvm


def _compile() -> machine.Code:
    from evsim.compiled.compiler.core_planner import compile_core

    return compile_core()


@cache
def _entry_points(code: machine.Loaded) -> dict[str, tuple[Any, Any]]:
    """Each export as a C function, and the type of its result."""
    found = {}
    for name, source in EXPORTS.items():
        address = code.address(layout.EXPORT_PREFIX + name)
        llvm().add_symbol(layout.EXPORT_PREFIX + name, address)  # For compiled models.
        *args, result = map(c_type, get_type_hints(source).values())
        # Numba's convention: a status comes back, and the result and any exception by address.
        # PYFUNCTYPE keeps the interpreter's lock, which the call backs and lists need.
        prototype = ctypes.PYFUNCTYPE(ctypes.c_int32, ctypes.c_int64, ctypes.c_int64, *args)
        found[name] = prototype(address), result
    return found


class Core:
    """The exports as methods, with the kernel's address filled in. `failed` must raise."""

    def __init__(self, k: int, failed: Callable[[int], None]) -> None:
        for name, (function, result) in _entry_points(machine.obtain("core", _compile)).items():
            setattr(self, name, _bind(function, result(), k, failed))

    def __getattr__(self, name: str) -> Callable[..., Any]:
        raise AttributeError(name)


def _bind(function: Any, result: Any, k: int, failed: Callable[[int], None]) -> Callable[..., Any]:
    exception = ctypes.c_int64()
    first = ctypes.addressof(result), ctypes.addressof(exception), k

    def call(*args: Any) -> Any:
        if function(*first, *args) > 0:
            failed(exception.value)
        return result.value

    return call
