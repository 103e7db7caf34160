"""Character attributes. Between two changes each relaxes exponentially, so it needs no events."""

from dataclasses import dataclass
from math import exp
from typing import Any

from evsim.engine.time.ticks import to_time
from evsim.model import checks
from evsim.model.errors import ModelError


def percentage(value: Any, what: str) -> float:
    if not 0 <= (result := checks.number(value, what)) <= 100:
        raise ModelError(f"{what} must be from 0 to 100, not {value}.")
    return result


@dataclass
class CharacterValue:
    """One agent's attribute: it was `value` at `tick`."""

    value: float
    tick: int
    tendency: float
    goal: float
    speed: float  # The share of the way to the goal, per unit of time.

    def at(self, tick: int) -> float:
        if tick == self.tick:
            return self.value
        value = self.goal + (self.value - self.goal) * exp(-self.speed * to_time(tick - self.tick))
        return min(max(value, 0.0), 100.0)  # Rounding could take it just outside.

    def set_pulls(self, tick: int, rate: float, pulls: list[tuple[float, float]]) -> None:
        """From now on, follow these (weight, level). What weight is left is the tendency's."""
        total = sum(weight for weight, _ in pulls)
        drawn = sum(weight * level for weight, level in pulls) + max(1 - total, 0) * self.tendency
        goal, speed = drawn / max(total, 1), rate * max(total, 1)
        if (goal, speed) != (self.goal, self.speed):
            self.value, self.tick, self.goal, self.speed = self.at(tick), tick, goal, speed


class Character:
    """A field of an `Actor`, from 0 to 100, that contexts pull and that returns to a tendency.

    It closes the gap at `rate` per unit of time. A number given to `spawn` is that agent's tendency
    and first value. Setting the field later changes only the value.
    """

    _name = ""

    def __init__(self, tendency: float, rate: float = 1.0) -> None:
        self._tendency = percentage(tendency, "A character's tendency")
        self._rate = checks.non_negative(rate, "A character's rate")

    def __set_name__(self, owner: type, name: str) -> None:
        if self._name:
            raise ModelError(f"{owner.__name__}.{name} needs a Character of its own.")
        self._name = name
        owner.__annotations__ = {**owner.__annotations__, name: float}  # Which makes it a field.

    def __get__(self, agent: Any, owner: type) -> float:
        if agent is None:
            return self._tendency  # The field's default.
        state = vars(agent)[self._name]
        if type(state) is not CharacterValue:  # It has been removed, or is not set up yet.
            return float(state)
        kernel = agent._evsim.family.kernel
        if (forces := kernel.population.tracker.forces).reading is agent:
            forces.has_read = True
        return state.at(kernel.clock.tick)

    def __set__(self, agent: Any, value: float) -> None:
        value = percentage(value, f"{type(agent).__name__}.{self._name}")
        kernel = agent._evsim.family.kernel
        kernel.clock.check_writable(f"set {self._name}, which is a Character")
        if not any(hooks.new_tracker for hooks in agent._evsim.family.hooks):
            raise ModelError(f"{type(agent).__name__} has a Character, so it must be an Actor.")
        state = vars(agent).get(self._name)
        if type(state) is CharacterValue:
            state.value, state.tick = value, kernel.clock.tick
            kernel.population.tracker.forces.changed(agent)
        else:
            vars(agent)[self._name] = value


def characters(family: type) -> dict[str, Character]:
    found: dict[str, Character] = {}
    for base in reversed(family.__mro__):
        for name, value in vars(base).items():
            if isinstance(value, Character):
                found[name] = value
            elif name in found:
                raise ModelError(
                    f"{base.__name__}.{name} hides a Character, so no context would pull it. "
                    f"Write {name} = Character(...)."
                )
    return found
