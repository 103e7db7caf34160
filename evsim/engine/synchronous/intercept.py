"""Seeing the model write an agent's field, or read one of its own attributes of the world.

Speed: that slows every such access, so the classes have these hooks only while a round is open.
"""

import dis
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from types import CodeType
from typing import Any

from evsim.engine.kernel.state import AgentState
from evsim.model.agent import Agent
from evsim.model.errors import ModelError

_lock = threading.Lock()
_worlds: list[Any] = []  # Those with a round open, in any thread.
_hooks: list[tuple[Any, str]] = []


@contextmanager
def intercepting(world: Any) -> Iterator[set[str]]:
    """Gives the attributes of the world whose reading is seen."""
    kind = type(world)
    with _lock:
        _worlds.append(world)
        own = {name for name in vars(world) if name != "random" and not name.startswith("_evsim")}
        hooks = [(kind, name, _Attribute(name)) for name in own if not hasattr(kind, name)]
        for cls, name, hook in [*hooks, (Agent, "__setattr__", _set_field)]:
            if name not in vars(cls):
                setattr(cls, name, hook)
                _hooks.append((cls, name))
    try:
        yield {name for name in own if isinstance(vars(kind).get(name), _Attribute)}
    finally:
        with _lock:
            _worlds.remove(world)
            while _hooks and not _worlds:
                delattr(*_hooks.pop())


def _set_field(agent: Any, name: str, value: Any) -> None:
    plainly = super(Agent, agent).__setattr__
    state = vars(agent).get("_evsim")
    rounds = state.family.kernel.clock.open_round if type(state) is AgentState else None
    if rounds is None:
        plainly(name, value)
    elif rounds.draft is None:
        raise ModelError(
            f"{type(agent).__name__}.{name} was set by a trigger, a prerequisite or a duration, "
            "which a synchronous round cannot hold back. Set it in begin or effect."
        )
    else:
        rounds.draft.write(agent, name, value, plainly)


class _Attribute:
    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, world: Any, kind: type) -> Any:
        if world is None:
            return self
        if self._name not in vars(world):
            raise AttributeError(f"The world has no attribute {self._name!r}.")
        if (rounds := world._evsim.clock.open_round) is not None:
            caller = sys._getframe(1)
            if not _only_adds(caller.f_code, caller.f_lasti):
                rounds.unread.discard(self._name)
        return vars(world)[self._name]

    def __set__(self, world: Any, value: Any) -> None:
        vars(world)[self._name] = value

    def __delete__(self, world: Any) -> None:
        del vars(world)[self._name]


@lru_cache(maxsize=1024)
def _only_adds(code: CodeType, offset: int) -> bool:
    """Whether the reading at that place is part of `x.name += ...` or `x.name.append(...)`."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    at = sum(step.offset <= offset for step in steps) - 1
    if steps[at].opname != "LOAD_ATTR":
        return False
    before, after = steps[at - 1], steps[at + 1]
    is_method = after.opname in ("LOAD_ATTR", "LOAD_METHOD")
    return before.opname == "COPY" or (is_method and after.argval in ("append", "extend", "add"))
