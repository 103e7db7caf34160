"""Calling the compiled core from Python."""

import os
from collections.abc import Callable
from functools import cache, partial
from threading import RLock
from typing import Any

from evsim.compiled import machine
from evsim.compiled.host.entries import entries_to

# Held round each call that may run a model's code. Every run of that code leaves its line and its
# timers' arguments in one place, and another thread may take over whenever it calls Python.
RUNNING = RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=RUNNING.acquire, after_in_parent=RUNNING.release, after_in_child=RUNNING.release
    )


def _compile() -> machine.Code:
    from evsim.compiled.compiler.core_planner import compile_core

    return compile_core()


@cache
def _entries() -> dict[str, Callable[..., Any]]:
    return entries_to(machine.obtain("core", _compile))


class Core:
    """The exports as methods, with the kernel's address filled in. `failed` must raise."""

    def __init__(self, k: int, failed: Callable[[int], None]) -> None:
        self._entries, self._first = _entries(), (failed, k)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        """Speed: a run uses few of them."""
        if name.startswith("_") or name not in self._entries:
            raise AttributeError(name)
        setattr(self, name, method := partial(self._entries[name], *self._first))
        return method
