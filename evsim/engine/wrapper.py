"""The one way for a layer's interaction to run a modeller's."""

from typing import Any

from evsim.engine.layers import NotCompiled, RowHooks, method_of, row_hooks
from evsim.model.interaction import Interaction


class Wrapper(Interaction):
    """Makes each call as the kernel would. A subclass adds its own part round `super()`.

    The inner interaction and its class name the row too. None stands for one that does nothing.
    """

    _evsim_not_compiled: NotCompiled | None = None

    def _evsim_inner(self) -> Interaction | None:
        raise NotImplementedError

    def _evsim_bind(self, source: Any, target: Any) -> tuple[Any, Any, Any]:
        """For the row's source and target: the interaction to call, its source and its target."""
        return self._evsim_inner(), source, target

    def _evsim_hooks(self) -> RowHooks:
        return RowHooks(
            self._evsim_not_compiled, wraps=self._evsim_inner(), ended_early=self._evsim_ended_early
        )

    def _evsim_ended_early(self, source: Any, outcome: str) -> None:
        inner, source, _ = self._evsim_bind(source, None)
        if ended_early := row_hooks(inner).ended_early:
            ended_early(source, outcome)

    def duration(self, source: Any, target: Any, world: Any) -> Any:
        inner, source, target = self._evsim_bind(source, target)
        if callable(inner.duration):
            return inner.duration(source, target, world)
        poisson = world._evsim.settings.schedule == "poisson"
        return world.random.exponential(inner.duration) if poisson else inner.duration

    def trigger(self, source: Any, target: Any, world: Any) -> bool:
        return bool(call("trigger", *self._evsim_bind(source, target), world))

    def prerequisite(self, source: Any, target: Any, world: Any) -> bool:
        return bool(call("prerequisite", *self._evsim_bind(source, target), world))

    def begin(self, source: Any, target: Any, world: Any) -> None:
        call("begin", *self._evsim_bind(source, target), world)

    def effect(self, source: Any, target: Any, world: Any) -> None:
        call("effect", *self._evsim_bind(source, target), world)

    def abandon(self, source: Any, target: Any, world: Any, progress: float) -> None:
        call("abandon", *self._evsim_bind(source, target), world, progress)


def call(name: str, interaction: Interaction | None, *arguments: Any) -> Any:
    """Call a method through its layer's hooks, if it has any. The default gives True."""
    method = None if interaction is None else method_of(interaction, name)
    return True if method is None else method(*arguments)
