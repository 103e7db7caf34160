"""Seeing the model write an agent's field, or read one of its own attributes of the world.

Speed: that slows every such access, so the classes have these hooks only while a round is open.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from evsim.engine.kernel.state import AgentState
from evsim.engine.synchronous.uses import reads_attribute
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
            if reads_attribute(caller.f_code, caller.f_lasti):
                rounds.unread.discard(self._name)
        return vars(world)[self._name]

    def __set__(self, world: Any, value: Any) -> None:
        vars(world)[self._name] = value

    def __delete__(self, world: Any) -> None:
        del vars(world)[self._name]
