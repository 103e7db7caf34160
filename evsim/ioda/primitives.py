"""Calling a family's primitives."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from inspect import getattr_static, signature
from types import MethodType
from typing import Any

from evsim.engine.randomness.repeatable import Repeatable
from evsim.engine.randomness.stream import refuse_second_draw
from evsim.ioda.names import python_names
from evsim.model import checks
from evsim.model.errors import ModelError
from evsim.model.reach import Shape


def attribute_of(family: type, primitive: str) -> str | None:
    has = {*dir(family), *checks.annotated(family)}
    return next((name for name in python_names(primitive) if name in has), None)


def arguments_of(method: Callable[..., Any]) -> slice:
    """The part of (other, world) that a bound method takes."""
    if type(method) is MethodType:
        return _of_function(method.__func__)
    return _part(method)


@lru_cache(maxsize=4096)  # Speed: reading a signature costs far more than the call.
def _of_function(function: Callable[..., Any]) -> slice:
    return _part(MethodType(function, object))


def _part(method: Callable[..., Any]) -> slice:
    name = getattr(method, "__qualname__", repr(method))
    try:
        names = [*signature(method).parameters]
    except ValueError:
        raise ModelError(f"{name} must take self.") from None
    if len(names) > 2 or "world" in names[:-1]:
        raise ModelError(
            f"{name} must take (self), (self, world), (self, other) or (self, other, world), "
            f"not (self, {', '.join(names)})."
        )
    return slice(1, 2) if names == ["world"] else slice(0, len(names))


@dataclass(frozen=True)
class Primitive:
    family: type
    attribute: str

    def __call__(self, agent: Any, other: Any, world: Any) -> Any:
        if isinstance(agent, self.family):
            value = getattr(agent, self.attribute)
        else:
            value = self._as_before(agent)
        return value(*(other, world)[arguments_of(value)]) if callable(value) else value

    def _as_before(self, agent: Any) -> Any:
        """An agent that changes family midway finishes with its old family's primitives."""
        found = getattr_static(self.family, self.attribute, None)
        if callable(found) or isinstance(found, property | classmethod):
            return found.__get__(agent, self.family)
        return getattr(agent, self.attribute)

    @property
    def __name__(self) -> str:
        return self.attribute


@dataclass(frozen=True)
class Key:
    """It names no family, so that the rows of one interaction rank their targets together."""

    primitive: str

    def __call__(self, source: Any, target: Any, world: Any) -> Any:
        family: type = type(target)
        return _primitive(family, self.primitive)(target, source, world)

    @property
    def __name__(self) -> str:
        return self.primitive


def primitive_of(family: type, name: str) -> Primitive:
    return Primitive(family, attribute_of(family, name) or python_names(name)[-1])


_primitive = lru_cache(maxsize=256)(primitive_of)
Call = tuple[Primitive, bool, bool]  # Whether it is the target's, and whether it is negated.


@dataclass(frozen=True, eq=False)
class Tests:
    """NetLogo asks a CONDITION once. When one is checked again here, its chances stand."""

    lines: tuple[tuple[Call, ...], ...]

    def __call__(self, source: Any, target: Any, world: Any) -> bool:
        if type(target) is tuple:  # Under a list policy, each candidate comes as a tuple of one.
            (target,) = target
        random, whom = world.random, None if target is None else target.id
        before = random.draw
        repeatable = Repeatable(source._evsim, (self, whom), before is refuse_second_draw)
        random.draw, first = repeatable.draw, 0
        try:
            for line in self.lines:
                repeatable.part = first
                for test, on_target, negated in line:
                    repeatable.part += 1
                    holds = (
                        test(target, source, world) if on_target else test(source, target, world)
                    )
                    if bool(holds) == negated:
                        break
                else:
                    return True
                first += len(line)
            return False
        finally:
            random.draw = before


@dataclass(frozen=True)
class Actions:
    steps: tuple[Call, ...]

    def __call__(self, source: Any, target: Any, world: Any) -> None:
        for action, on_target, _ in self.steps:
            if not on_target:
                action(source, target, world)
            else:
                for each in target if type(target) is tuple else (target,):
                    action(each, source, world)


@dataclass(frozen=True)
class Perceived:
    """What the source's own perception gives, cut down to the row's distance."""

    perceive: Primitive
    reach: float | Shape | None

    def __call__(self, source: Any, world: Any) -> Iterable[Any]:
        seen, reach = self._look(source, world), self.reach
        if reach is None or not isinstance(seen, Iterable):  # The kernel words that mistake.
            return seen  # type: ignore[no-any-return]
        if not isinstance(reach, Shape):
            return [other for other in seen if world.distance(source, other) <= reach]
        offset, state_of = world._evsim.population.space.offset, world._evsim.matrix.state_of
        ways = ((other, offset(source, state_of(other).point())) for other in seen)
        return [other for other, (dx, dy) in ways if reach.covers(dx, dy, 0.0)]

    def _look(self, source: Any, world: Any) -> Any:
        random, state = world.random, source._evsim
        before = random.draw
        if world._evsim.clock.tick == state.asked_at:  # A decision's rows share one perception.
            random.draw = Repeatable(state, self.perceive, True).draw
        try:
            seen = self.perceive(source, None, world)
            return [*seen] if isinstance(seen, Iterator) else seen  # A generator would draw later.
        finally:
            random.draw = before
