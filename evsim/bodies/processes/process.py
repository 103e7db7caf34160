"""What the environment's own agents, such as doors and fields, have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from evsim.model.agent import Agent
from evsim.model.errors import ModelError

if TYPE_CHECKING:
    from evsim.bodies.motion.physics import Physics


class Process(Agent):
    """A passive agent that acts on the physics. `_start` is called as it is spawned."""

    _physics: ClassVar[Physics]
    _settled: ClassVar[dict[str, str]] = {}  # The fields that cannot be set, each with advice.
    _started = False

    @classmethod
    def _check_space(cls, space: Any) -> None:
        if not hasattr(space, "laws"):
            raise ModelError(f"{cls.__name__} needs space=Environment(...), not {space!r}.")

    def __setattr__(self, name: str, value: Any) -> None:
        self._check_unsettled(name)
        object.__setattr__(self, name, value)

    def _check_unsettled(self, name: str) -> None:
        if self._started and name in self._settled:
            raise ModelError(f"{self!r}.{name} cannot be set. {self._settled[name]}")

    def _entered(self) -> None:
        if not self._started:  # It is also called on a move, and as a checkpoint is loaded.
            vars(self).update(_physics=self._evsim.family.definition.motion, _started=True)
            self._start()

    def _start(self) -> None:
        raise NotImplementedError

    def _check_writable(self, action: str) -> None:
        self._physics.world._evsim.clock.check_writable(action)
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
            agent._check_unsettled(name)
