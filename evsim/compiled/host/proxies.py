"""Agents as Python sees them: objects of the modeller's classes, with their fields in rows."""

import ctypes
import sys
from collections.abc import Iterator, Sequence
from copy import deepcopy
from operator import attrgetter
from typing import Any, NoReturn
from weakref import WeakValueDictionary

import numpy as np

from evsim.compiled import layout
from evsim.compiled.core.collector import FREED
from evsim.compiled.host.family import CompiledFamily
from evsim.compiled.host.introspection import (
    AgentVars,
    SkipInitSubclass,
    metaclass_for,
    python_fields,
)
from evsim.compiled.host.memory import c_type
from evsim.compiled.host.views import HEADER_BYTES, AgentView
from evsim.engine.time.step_time import plain, share_of_now
from evsim.model.errors import ModelError

_FAMILY_AT = layout.fields(layout.AgentState)["family"].offset
_SAMPLE = {0: object()}
_ONLY_LISTED = sys.getrefcount(_SAMPLE[0])  # The count of what has one holder.
_set_class = vars(object)["__class__"].__set__  # A proxy's own `__class__` is its family.


def make_classes(family: CompiledFamily, step_times: dict[Any, float] | None) -> tuple[Any, Any]:
    """Its view, and its proxy, which keeps the modeller's fields in the row."""
    cls = family.cls
    kinds = {column.offset: column.kind for column in family.columns.values()}
    slots = [
        (f"at_{offset}", c_type(float if offset in kinds and kinds[offset].base is float else int))
        for offset in range(HEADER_BYTES, family.row_bytes, 8)
    ]
    body = {"_fields_": slots, "family": family.family, "compiled": family}
    members = {
        **_hidden(cls),
        "__class__": property(lambda agent: cls),
        "__dict__": property(AgentVars, _replace_fields),
        "__dir__": lambda agent: [*{*dir(cls), *vars(agent)}],
        "__reduce_ex__": _refuse_to_copy,
        "_evsim_place": property(_read_place, _set_place),
        **{name: _PythonField(name, default) for name, default in family.fields.copied.items()},
        **{name: _field(family, name, step_times) for name in family.columns},
    }
    proxy = metaclass_for(cls)(cls.__name__, (SkipInitSubclass, cls), members)
    add_optional_fields(family, proxy)
    return type(cls.__name__, (AgentView,), body), proxy


def add_optional_fields(family: CompiledFamily, proxy: type) -> None:
    for name in filter(family.is_optional, family.shared.by_name) if family.shared else ():
        type.__setattr__(proxy, name, _optional_field(family, name))


def _optional_field(family: CompiledFamily, name: str) -> property:
    assert family.shared is not None
    columns = [family.columns[name]] if name in family.columns else family.shared.by_name[name]

    def get(agent: Any) -> Any:
        for kind, offset in columns:
            if (word := ctypes.c_int64.from_buffer(agent._evsim, offset).value) != layout.ABSENT:
                return family.codec.decode(kind, word)
        own = python_fields(agent)
        return own[name] if name in own else getattr(family.cls, name)

    def put(agent: Any, value: Any) -> None:
        if name in family.columns:
            family.encode(name, value)  # It refuses one that does not fit.
        is_stored = False
        for kind, offset in columns:
            word = None if is_stored else family.codec.encode(kind, plain(value))
            is_stored |= word is not None
            stored = layout.ABSENT if word is None else word
            ctypes.c_int64.from_buffer(agent._evsim, offset).value = stored
        if not is_stored:
            python_fields(agent)[name] = value

    return property(get, put)


def _read_place(agent: Any) -> tuple[str, str] | None:
    state = agent._evsim
    return state.family.kernel.runtime.places.name_of(state.place) if state.place else None


def _set_place(agent: Any, place: tuple[str, str] | None) -> None:
    row, places = agent._evsim, agent._evsim.family.kernel.runtime.places
    row.place = 0 if place is None else ctypes.addressof(places.at(*place))


def placeholder(cls: type) -> type:
    """The class of a loaded agent until `Proxies.adopt`, which needs the same slots."""
    return type(cls.__name__, (SkipInitSubclass, cls), _hidden(cls))


def _hidden(cls: type) -> dict[str, Any]:
    name = f"{cls.__qualname__}.<locals>.compiled"
    return {"__slots__": ("_evsim",), "__module__": cls.__module__, "__qualname__": name}


def _replace_fields(agent: Any, fields: Any) -> None:
    if not (isinstance(fields, AgentVars) and fields["_evsim"] is agent._evsim):  # As after |=.
        raise ModelError(f"{agent!r}.__dict__ cannot be replaced in a compiled run. Use update.")


def _field(family: CompiledFamily, name: str, step_times: dict[Any, float] | None) -> property:
    kind, offset = family.columns[name]
    slot = name if offset < HEADER_BYTES else f"at_{offset}"

    def get(agent: Any) -> Any:
        word = ctypes.c_int64.from_buffer(agent._evsim, offset)
        return family.codec.decode(kind, word.value)

    def put(agent: Any, value: Any) -> None:
        if type(value) is float and kind.base is float:
            setattr(agent._evsim, slot, value)
        else:
            ctypes.c_int64.from_buffer(agent._evsim, offset).value = family.encode(name, value)

    direct = kind.base in (int, float) and not kind.optional
    field = property(attrgetter(f"_evsim.{slot}") if direct else get, put)
    if kind.base is float and step_times is not None:
        return _keeping_step_times(step_times, field)
    return field


def _keeping_step_times(kept: dict[Any, Any], field: Any) -> property:
    """A StepTime comes back out of a field as it went in, as it does in a plain run."""
    read, write = field.fget, field.fset

    def get(agent: Any) -> Any:
        value = read(agent)
        return time if kept and (time := kept.get((agent.id, field))) == value else value

    def put(agent: Any, value: Any) -> None:
        write(agent, value)
        if share_of_now(value):
            kept[agent.id, field] = value
        elif kept:
            kept.pop((agent.id, field), None)

    return property(get, put)


def _class_attribute(proxy: type, name: str) -> property:
    def put(agent: Any, value: Any) -> None:
        if isinstance(inherited := getattr(agent.__class__, name), property):
            return inherited.__set__(agent, value)
        raise ModelError(
            f"{agent!r} cannot have a {name} of its own: compiled code takes it from the class. "
            "Use fields that are numbers, text, enums or agents, or a subclass."
        )

    return property(lambda agent: getattr(super(proxy, agent), name), put)


class _PythonField:
    """A mutable default, copied when first read, as compiled code may have spawned the agent."""

    def __init__(self, name: str, default: Any) -> None:
        self._name = name
        self._default = default

    def __get__(self, agent: Any, owner: type) -> Any:
        if agent is None:
            return self._default
        return python_fields(agent).setdefault(self._name, deepcopy(self._default))


def _refuse_to_copy(agent: Any, protocol: int) -> NoReturn:
    raise ModelError(f"{agent!r} lives in compiled memory and cannot be copied or pickled.")


class Proxies:
    """One Python object per agent, made when it is first needed and kept while anybody has it."""

    def __init__(self, families: Sequence[CompiledFamily]) -> None:
        self._families = families
        self._by_address: dict[int, Any] = {}
        self._newest = 0
        self._kept = 0  # How many there were after the unused were last dropped.
        self.sequences: WeakValueDictionary[int, AgentSequence] = WeakValueDictionary()

    def at(self, address: int) -> Any:
        agent = self._by_address.get(address)
        if agent is None:
            if len(self._by_address) > 2 * self._kept + 16384:
                self._forget_unused()
            family = self._families[ctypes.c_int16.from_address(address + _FAMILY_AT).value]
            view, proxy = family.classes
            agent = self._by_address[address] = object.__new__(proxy)
            agent._evsim = view.from_address(address)
        return agent

    def for_newborn(self, address: int, family: CompiledFamily) -> Any:
        """Speed: most are dropped as soon as they are spawned, and need not pile up here."""
        agents, last = self._by_address, self._newest
        if last in agents and sys.getrefcount(agents[last]) == _ONLY_LISTED:
            agent = agents[last]
            is_held = agent.__weakref__ or sys.getrefcount(agent._evsim) > _ONLY_LISTED
            if not (is_held or python_fields(agent)):
                del agents[last]
        self._newest = address
        if address in agents or len(agents) > 2 * self._kept + 16384:
            return self.at(address)
        view, proxy = family.classes
        agent = agents[address] = object.__new__(proxy)
        agent._evsim = view.from_address(address)
        return agent

    def follow_changes(self, addresses: Any) -> None:
        """Give those that have changed their family the classes of the new one."""
        if len(self._by_address) > 2 * self._kept + 256:  # Speed: most are held by nobody.
            self._forget_unused()
        for address in self._by_address.keys() & addresses.tolist() if self._by_address else ():
            agent = self._by_address[address]
            view, proxy = self._families[agent._evsim.family_number].classes
            _set_class(agent._evsim, view)
            _set_class(agent, proxy)

    def adopt(self, agent: Any, family: CompiledFamily, address: int) -> None:
        """Make a `placeholder`'s instance the object for this row, as others already hold it."""
        agent.__class__ = family.proxy
        agent._evsim = family.classes[0].from_address(address)
        self._by_address[address] = agent

    def forbid_override(self, name: str) -> None:
        """Compiled code takes this attribute from the class, so no agent may have its own."""
        for family in self._families:
            if hasattr(family.cls, name) and name not in family.columns:
                type.__setattr__(family.proxy, name, _class_attribute(family.proxy, name))
                if not isinstance(getattr(family.cls, name), property):
                    family.fixed.add(name)
        for agent in self._by_address.values():
            if name in python_fields(agent):
                setattr(agent, name, python_fields(agent)[name])

    def fill_new_columns(self) -> None:
        """From attributes that Python code set before any family had a field of that name."""
        for agent in [*self._by_address.values()]:
            own = python_fields(agent)
            for name in [*filter(agent._evsim.compiled.is_optional, own)]:
                setattr(agent, name, own.pop(name))

    def own_names(self) -> set[str]:
        """Of what agents hold for Python only."""
        return {name for agent in self._by_address.values() for name in python_fields(agent)}

    def in_use(self) -> list[Any]:
        """Arrays of the addresses that Python can still reach."""
        return [
            np.array(self._forget_unused(), np.int64),
            *(s.addresses for s in self.sequences.values()),
        ]

    def forget_freed(self) -> None:
        self._by_address = {
            address: agent
            for address, agent in self._by_address.items()
            if agent._evsim.family_number != FREED
        }

    def _forget_unused(self) -> list[int]:
        """Drop the objects that can be made again. Gives the addresses of those that others hold.

        Counting references is several times cheaper than a weak reference for each agent.
        """
        agents = self._by_address
        agents[0] = Proxies(())  # Nobody else holds this one, so its count is the base line.
        counts = {address: sys.getrefcount(agent) for address, agent in agents.items()}
        del agents[0]
        # The engine's queries compare views by identity, so one that is held keeps its agent.
        self._unheld = Proxies(())
        unheld = sys.getrefcount(self._unheld)
        held = [address for address, count in counts.items() if count > counts[0]]
        self._by_address = {
            address: agent
            for address, agent in agents.items()
            if counts[address] > counts[0]
            or python_fields(agent)
            or agent.__weakref__
            or sys.getrefcount(agent._evsim) > unheld
        }
        self._kept = len(self._by_address)
        return held


class AgentSequence(Sequence[Any]):
    """What `world.tile` gives. Millions of cells need not all be Python objects at once."""

    def __init__(self, proxies: Proxies, addresses: Any) -> None:
        self.addresses = addresses
        self._proxies = proxies
        proxies.sequences[id(self)] = self

    def __len__(self) -> int:
        return len(self.addresses)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return [*map(self._proxies.at, self.addresses[index].tolist())]
        return self._proxies.at(int(self.addresses[index]))

    def __iter__(self) -> Iterator[Any]:
        for start in range(0, len(self), 4096):
            yield from self[start : start + 4096]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and [*self] == [*other]

    def __add__(self, other: Sequence[Any]) -> list[Any]:
        return [*self, *other]

    def __radd__(self, other: Sequence[Any]) -> list[Any]:
        return [*other, *self]
