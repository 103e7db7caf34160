"""A draft: the changes of one interaction or update, which only it sees until its round ends."""

from dataclasses import dataclass, field
from types import MemberDescriptorType
from typing import Any, NamedTuple

from evsim.engine.kernel.state import AgentState, Family, OpenRecord
from evsim.engine.processes.linear import Line
from evsim.engine.synchronous.watch import is_cache
from evsim.model import checks
from evsim.model.errors import ModelError


class View(NamedTuple):
    """All that the model can see of an agent."""

    fields: dict[str, Any]  # Its `__dict__`.
    family: Family
    x: float
    y: float
    alive: bool


@dataclass
class Change:
    """What one draft has done to one agent."""

    agent: Any
    state: AgentState
    found: View
    own: View
    # By name. A draft that leaves a field as it was has written it all the same.
    written: dict[str, None] = field(default_factory=dict)
    rates: dict[str, float] = field(default_factory=dict)
    moved: bool = False
    become: dict[str, Any] | None = None  # The fields that it sets, defaults included.
    given: set[str] = field(default_factory=set)  # Those of them that are no defaults.
    removed: bool = False
    born: bool = False
    parent: OpenRecord | None = None

    def writes(self) -> dict[str, Any]:
        found, own, become = self.found.fields, self.own.fields, self.become or ()
        writes = {}
        for name, value in own.items():
            # A descriptor or a `__setattr__` of the model's may go straight to the dictionary.
            unseen = found.get(name, self) is not value and name not in (*become, *self.rates)
            if name in self.written or (unseen and not is_cache(self.agent, name)):
                writes[name] = value.value if type(value) is Line else value
        for name in found.keys() - own.keys():
            if not is_cache(self.agent, name):
                raise ModelError(
                    f"A synchronous round cannot hold back del {type(self.agent).__name__}.{name}. "
                    "Set the field to None."
                )
        return writes


class Draft:
    """While it is shown, the agents that it has changed are as it left them."""

    def __init__(self, kernel: Any, record: OpenRecord | None, order: int) -> None:
        self.record = record
        self.caller: Any = None  # As in `Calls`, for an update.
        self.order = order  # Of two writes, that of the later draft wins.
        self.changes: dict[AgentState, Change] = {}
        self._kernel = kernel

    def show(self) -> None:
        for change in self.changes.values():
            self._put(change, change.own)

    def hide(self) -> None:
        for change in self.changes.values():
            self._put(change, change.found)

    def write(self, agent: Any, name: str, value: Any, plainly: Any) -> None:
        change = self._change(agent)
        declared = getattr(type(agent), name, None)
        if type(declared) is MemberDescriptorType:
            raise ModelError(
                f"A synchronous round cannot hold back {type(agent).__name__}.{name}, which is in "
                "__slots__. Declare it as an ordinary field."
            )
        if name in change.own.family.fields.linear:
            self._set_line(change, name, checks.number(value, f"{type(agent).__name__}.{name}"))
        else:
            plainly(name, value)
            if hasattr(declared, "__set__"):  # What a property sets comes here in turn.
                return
        change.written[name] = None

    def set_rate(self, agent: Any, name: str, rate: float) -> None:
        change = self._change(agent)
        change.rates[name] = checks.number(rate, "The rate")
        self._set_line(change, name, getattr(agent, name))

    def move(self, agent: Any, x: Any, y: Any) -> None:
        x, y = self._kernel.population.space.place(checks.number(x, "x"), checks.number(y, "y"))
        change = self._change(agent)
        change.moved = True
        self._alter(change, change.own._replace(x=x, y=y))

    def become(self, agent: Any, family: Family, given: dict[str, Any]) -> None:
        values = self._kernel.changes.fields_to_become(agent._evsim, family, given)
        change = self._change(agent)
        before = {name: getattr(agent, name) for name in change.own.family.fields.linear}
        self._alter(change, change.own._replace(family=family))
        change.become = (change.become or {}) | values
        change.given |= {*given}
        for name in values:
            change.written.pop(name, None)
        linear = family.fields.linear
        for name in dict.fromkeys([*before, *linear, *values]):
            value = values[name] if name in values else before.get(name, vars(agent).get(name))
            if name in linear:
                self._set_line(change, name, value)
            else:
                object.__setattr__(agent, name, value)
            if name not in values and name not in change.written:
                change.become[name] = value

    def remove(self, agent: Any) -> None:
        change = self._change(agent)
        change.removed = True
        self._alter(change, change.own._replace(alive=False))

    def add(self, state: AgentState, parent: OpenRecord | None) -> None:
        """An agent that has been made, and is not yet part of the population."""
        state.alive = False
        change = self._change(state.agent)
        change.born, change.parent = True, parent
        self._alter(change, change.own._replace(alive=True))

    def _change(self, agent: Any) -> Change:
        state = agent._evsim
        change = self.changes.get(state)
        if change is None:
            found = View(vars(agent), state.family, state.x, state.y, state.alive)
            own = View(dict(found.fields), *found[1:])
            change = self.changes[state] = Change(agent, state, found, own)
            object.__setattr__(agent, "__dict__", own.fields)
        return change

    def _set_line(self, change: Change, name: str, value: float) -> None:
        """With no timer, as nothing has crossed a level until it lands."""
        change.own.fields[name] = Line(value, self._kernel.clock.tick, 0.0, [])

    def _alter(self, change: Change, view: View) -> None:
        self._put(change, view)
        change.own = view

    def _put(self, change: Change, view: View) -> None:
        state, agent = change.state, change.agent
        if view.family is not state.family:
            object.__setattr__(agent, "__class__", view.family.cls)
        object.__setattr__(agent, "__dict__", view.fields)
        if view[1:] != (state.family, state.x, state.y, state.alive):
            self._kernel.population.show_as(state, *view[1:])
