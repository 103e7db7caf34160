"""What `Model(processes=...)` takes. The kinds are in `evsim.service`."""

from dataclasses import dataclass
from typing import Any, ClassVar

from evsim.model.agent import Agent


class ProcessRun:
    """The state of one of `Model.processes`. It acts through timers, and a checkpoint holds it."""

    process: Any
    label: int  # Of its random streams.

    def attach(self, world: Any) -> None:
        """Ask the kernel for what it must be told, before it starts and after it is loaded."""

    def start(self, world: Any) -> None:
        """Setup is over."""
        raise NotImplementedError

    def may_spawn(self) -> bool:
        """Whether it may yet add a member to its family, which could end a deadlock."""
        return False

    def revise(self, world: Any, before: Any) -> None:
        """A fork has put another `process` in the place of `before`."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False, repr=False)
class Process:
    """Something that happens to a family from outside the matrix. It holds no state of a run."""

    family: type[Agent]

    _evsim_not_compiled: ClassVar[Any] = None  # A `NotCompiled`, if a compiled run lacks it.

    def __str__(self) -> str:
        return f"{type(self).__name__}({self.family.__name__})"

    def __repr__(self) -> str:
        return f"<{self}: {self._evsim_summary()}>"

    def _evsim_summary(self) -> str:
        """Its parameters in words, for views of the model."""
        raise NotImplementedError

    def _evsim_check(self, model: Any) -> None:
        """Refuse a model in which it cannot work."""

    def _evsim_new_run(self, model: Any) -> ProcessRun:
        """Its state in one run, which has yet to start."""
        raise NotImplementedError
