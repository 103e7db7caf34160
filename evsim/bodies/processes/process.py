"""What the environment's own agents, such as doors and fields, have in common."""

from typing import Any, ClassVar

from evsim.bodies.base import InEnvironment
from evsim.bodies.motion.physics import Physics
from evsim.model.agent import Agent
from evsim.model.errors import ModelError


class Process(InEnvironment, Agent):
    """A passive agent that acts on the physics."""

    _evsim_physics: ClassVar[Physics]
    _evsim_read_only: ClassVar[dict[str, str]] = {}  # Fields, each with advice.
    _evsim_started = False

    def __setattr__(self, name: str, value: Any) -> None:
        self._evsim_check_settable(name)
        object.__setattr__(self, name, value)

    def _evsim_check_settable(self, name: str) -> None:
        if self._evsim_started and name in self._evsim_read_only:
            raise ModelError(f"{self!r}.{name} cannot be set. {self._evsim_read_only[name]}")

    def _evsim_check_writable(self, action: str) -> None:
        self._evsim_physics.world._evsim.clock.check_writable(action)
        if not self.alive:
            raise ModelError(f"{self!r} has been removed, so nothing can {action}.")


def check_process_become(agent: Agent, cls: type, values: dict[str, Any]) -> None:
    """A door stays a door, and so on, with the settings that the physics knows it by."""
    before, after = ({*c.__mro__} & {*Process.__subclasses__()} for c in (type(agent), cls))
    if before != after:
        raise ModelError(
            f"{agent!r} cannot become a {cls.__name__}. Remove it, and spawn the other."
        )
    if isinstance(agent, Process):
        for name in values:
            agent._evsim_check_settable(name)
