"""The one way for a layer's interaction to run a modeller's."""

from typing import Any

from evsim.engine.layers import NotCompiled, RowHooks, method_of, row_hooks
from evsim.engine.randomness.keys import label_of
from evsim.model.distribution import Distribution
from evsim.model.interaction import Interaction

_PASSED_ON = ["occupancy", "keeps", "interruptible", "after_interrupt"]
_PASSED_ON += ["source_needs", "target_needs", "_evsim_target_bounds"]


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

    def _evsim_stand_for(self, inner: Interaction) -> None:
        """Take over what rows and views read of it."""
        vars(self).update({name: getattr(inner, name) for name in _PASSED_ON})
        plain = isinstance(inner.duration, Distribution) or not callable(inner.duration)
        if plain and "duration" not in row_hooks(inner).methods:
            vars(self)["duration"] = inner.duration

    def _evsim_defaults(self, *names: str) -> dict[str, Any]:
        """For `RowHooks.methods`: of the methods that it only passes on, those that do nothing.

        Speed: the kernel then calls nothing, and with no prerequisite a queue tests no target.
        """
        inner = self._evsim_inner()
        return {name: None for name in names if inner is None or method_of(inner, name) is None}

    def _evsim_hooks(self) -> RowHooks:
        inner = self._evsim_inner()
        return RowHooks(
            self._evsim_not_compiled,
            wraps=inner,
            needs_duration=row_hooks(inner).needs_duration,
            has_arrived=row_hooks(inner).has_arrived,
            ended_early=self._evsim_ended_early,
        )

    def _evsim_ended_early(self, source: Any, outcome: str) -> None:
        inner, source, _ = self._evsim_bind(source, None)
        if ended_early := row_hooks(inner).ended_early:
            ended_early(source, outcome)

    def _evsim_call(self, name: str, source: Any, target: Any, world: Any, *more: Any) -> Any:
        """With the numbers that the inner one would get in a row of its own."""
        inner, bound, target = self._evsim_bind(source, target)
        if bound is source and name != "trigger":  # The kernel's call has them.
            return call(name, inner, bound, target, world, *more)
        return call_as(self.name, name, inner, bound, target, world, *more)

    def duration(self, source: Any, target: Any, world: Any) -> Any:
        return self._evsim_call("duration", source, target, world)

    def trigger(self, source: Any, target: Any, world: Any) -> bool:
        return bool(self._evsim_call("trigger", source, target, world))

    def prerequisite(self, source: Any, target: Any, world: Any) -> bool:
        return bool(call("prerequisite", *self._evsim_bind(source, target), world))

    def begin(self, source: Any, target: Any, world: Any) -> None:
        self._evsim_call("begin", source, target, world)

    def effect(self, source: Any, target: Any, world: Any) -> None:
        self._evsim_call("effect", source, target, world)

    def abandon(self, source: Any, target: Any, world: Any, progress: float) -> None:
        self._evsim_call("abandon", source, target, world, progress)


def call(name: str, interaction: Interaction | None, *arguments: Any) -> Any:
    """Call a method through its layer's hooks, if it has any. The default gives True."""
    if name == "duration":
        return _duration(interaction, *arguments)
    method = None if interaction is None else method_of(interaction, name)
    return True if method is None else method(*arguments)


def call_as(
    row: str, name: str, interaction: Any, source: Any, target: Any, world: Any, *more: Any
) -> Any:
    """The same, with the stream of that call by the source on a row named `row`."""
    arguments = name, interaction, source, target, world, *more
    return world._evsim.streams.call(source._evsim, label_of("call", row, name), call, *arguments)


def _duration(interaction: Any, source: Any, target: Any, world: Any) -> Any:
    if callable(length := row_hooks(interaction).methods.get("duration", interaction.duration)):
        return length(source, target, world)
    return (
        world.random.exponential(length) if world._evsim.settings.schedule == "poisson" else length
    )
