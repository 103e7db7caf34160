"""Fields that change steadily with time, and the timers that catch their crossings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from inspect import getattr_static
from math import inf
from typing import Any, Self, overload

from evsim.engine.processes.timers import function_name, start_timer
from evsim.engine.randomness.keys import label_of
from evsim.engine.time.ticks import HORIZON, LAST_TIME, nearest_tick, to_time
from evsim.model import checks
from evsim.model.errors import ModelError, add_context

Calls = Mapping[float, Callable[[Any, Any], object]]


@dataclass
class Line:
    """One agent's field: it was `value` at `tick`."""

    value: float
    tick: int
    rate: float
    armed: list[bool]  # For each threshold, whether the value has yet to reach it.
    timer: Any = None


class Linear:
    """A field that starts at `value` and changes by `rate` per unit of time, with no events.

    Read and set it like any other; `world.set_rate` changes its slope. It stays from `low` to
    `high`. `falls_to` and `rises_to` map levels to functions of (world, agent). Each is called at
    the instant the value reaches its level, by drift or by assignment, and again only once it has
    been back on the other side.
    """

    _name = ""

    def __init__(
        self,
        value: float,
        rate: float,
        *,
        low: float | None = None,
        high: float | None = None,
        falls_to: Calls | None = None,
        rises_to: Calls | None = None,
    ) -> None:
        self.value = checks.number(value, "The value of a Linear")
        self._rate = checks.number(rate, "The rate of a Linear")
        self._low = -inf if low is None else checks.number(low, "low")
        self._high = inf if high is None else checks.number(high, "high")
        if self._low > self._high:
            raise ModelError(f"A Linear's low, {low}, is above its high, {high}.")
        self._thresholds = []  # (direction, level, function), in the order of meeting them.
        for sign, name, calls in ((-1, "falls_to", falls_to), (1, "rises_to", rises_to)):
            if not (calls is None or isinstance(calls, Mapping)):
                raise ModelError(f"{name} must map levels to functions, as in {{0: starve}}.")
            for level, function in (calls or {}).items():
                checks.function_of_agent(function, "world, agent", f"{name}[{level}]")
                self._thresholds.append((sign, checks.number(level, "A level"), function))
        self._thresholds.sort(key=lambda each: (each[0], each[0] * each[1]))

    def _evsim_law(self) -> tuple[float, float, float, list[Any]]:
        """The rate, the bounds and the thresholds, for a description."""
        return self._rate, self._low, self._high, self._thresholds

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = self._name or name

    @overload
    def __get__(self, agent: None, owner: type) -> Self: ...
    @overload
    def __get__(self, agent: object, owner: type) -> float: ...
    def __get__(self, agent: Any, owner: type) -> Any:
        return self if agent is None else self._read(agent, vars(agent)[self._name])

    def __set__(self, agent: Any, value: float) -> None:
        value = checks.number(value, f"{type(agent).__name__}.{self._name}")
        line = vars(agent).get(self._name)
        self._restart(agent, value, line.rate if type(line) is Line else self._rate)

    def set_rate(self, agent: Any, rate: float) -> None:
        self._restart(agent, self.__get__(agent, type(agent)), checks.number(rate, "The rate"))

    def stop(self, agent: Any) -> None:
        """Leave a plain number in the agent's dictionary, as it changes its family."""
        self.cancel(agent)
        vars(agent)[self._name] = self.__get__(agent, type(agent))

    def cancel(self, agent: Any) -> None:
        line = vars(agent)[self._name]
        if line.timer is not None:
            line.timer.cancel()
            line.timer = None

    def _read(self, agent: Any, line: Line) -> float:
        value = line.value + line.rate * to_time(_now(agent) - line.tick)
        return min(max(value, self._low), self._high)

    def _restart(self, agent: Any, value: float, rate: float) -> None:
        agent._evsim.family.kernel.clock.check_writable(f"set {self._name}, which is Linear")
        line = vars(agent).get(self._name)
        if type(line) is not Line:
            line = vars(agent)[self._name] = Line(0.0, 0, rate, [True] * len(self._thresholds))
        else:
            before = self._read(agent, line)
            for index, (sign, level, _) in enumerate(self._thresholds):
                line.armed[index] |= sign * (level - before) > 0
        line.value, line.tick, line.rate = min(max(value, self._low), self._high), _now(agent), rate
        self._plan(agent, line)

    def _plan(self, agent: Any, line: Line) -> None:
        self.cancel(agent)
        due = [tick for i in range(len(line.armed)) if (tick := self._due(line, i)) is not None]
        if due and agent.alive:
            kernel = agent._evsim.family.kernel
            tick = max(min(due), kernel.clock.process_tick)
            line.timer = start_timer(kernel, tick, None, crossing, agent, self._name)

    def _due(self, line: Line, index: int) -> int | None:
        """When the line reaches a threshold. It arms one that the value has left."""
        sign, level, _ = self._thresholds[index]
        gap = sign * (level - line.value)
        line.armed[index] |= gap > 0
        if gap <= 0:
            return line.tick if line.armed[index] else None
        if sign * line.rate <= 0 or not self._low <= level <= self._high:
            return None
        delay = gap / abs(line.rate)
        tick = line.tick + (nearest_tick(delay) or 1) if delay < LAST_TIME else HORIZON + 1
        return tick if tick <= HORIZON else None

    def cross(self, world: Any, agent: Any) -> None:
        line, now = vars(agent)[self._name], _now(agent)
        line.timer = None
        due = [(self._due(line, index), index) for index in range(len(line.armed))]
        tick, index = min((tick, index) for tick, index in due if tick is not None)
        sign, level, function = self._thresholds[index]
        value = self._read(agent, line)
        # At the crossing itself the value is the level, whatever the rounding.
        if (tick == now != line.tick) or sign * (level - value) > 0:
            value = level
        line.value, line.tick, line.armed[index] = value, now, False
        self._plan(agent, line)
        try:
            label = label_of("crossing", self._name, function_name(function))
            world._evsim.streams.resume(agent._evsim, label, function, world, agent)
        except Exception as error:
            verb = "rose" if sign > 0 else "fell"
            add_context(error, f"when the {self._name} of {agent!r} {verb} to {level:g}")
            raise


def linear_fields(cls: type) -> dict[str, Linear]:
    """A family's Linear fields, by name."""
    found: dict[str, Linear] = {}
    for name in sorted(
        {n for b in cls.__mro__ for n, v in vars(b).items() if isinstance(v, Linear)}
    ):
        linear = found[name] = getattr_static(cls, name)
        if not isinstance(linear, Linear):
            raise ModelError(
                f"{cls.__name__}.{name} hides a Linear, so it would neither change nor reach a "
                f"level. Write {name} = Linear(...), with a rate of 0 for a constant, or pass "
                f"{name}=... to spawn."
            )
        if linear._name != name:
            raise ModelError(f"{cls.__name__}.{name} needs a Linear of its own, in a class's body.")
    return found


def crossing(world: Any, agent: Any, name: str) -> None:
    """The timer's function."""
    getattr(type(agent), name).cross(world, agent)


def _now(agent: Any) -> int:
    state = agent._evsim
    return int(state.family.kernel.clock.tick if state.alive else state.died)
