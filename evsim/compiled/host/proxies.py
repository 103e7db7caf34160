"""The Python objects that stand for a compiled run's agents."""

import ctypes
from collections.abc import Iterator, Sequence
from sys import getrefcount
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from evsim.compiled import layout
from evsim.compiled.core.collector import FREED
from evsim.compiled.host.family import CompiledFamily
from evsim.compiled.host.hidden import classes_of
from evsim.compiled.host.introspection import python_fields
from evsim.compiled.host.memory import words_at

_FAMILY_AT = layout.fields(layout.AgentState)["family"].offset
_SAMPLE = {0: object()}
_ONE_HOLDER = getrefcount(_SAMPLE[0])
_set_class = vars(object)["__class__"].__set__  # A proxy's own `__class__` is its family.


class Proxies:
    """One Python object per agent, made when it is first needed and kept while anybody has it."""

    def __init__(self, families: Sequence[CompiledFamily]) -> None:
        self._families = families
        self._by_address: dict[int, Any] = {}
        self._newest: Any = None  # The latest that Python spawned, until it is listed above,
        self._newest_family: Any = None  # and its family, whose next member may take its object.
        self._kept = 0  # How many there were after the unused were last dropped,
        self._changes = 0  # and how many changes of family there have been since.
        self.sequences: WeakValueDictionary[int, AgentSequence] = WeakValueDictionary()

    def at(self, address: int) -> Any:
        agent = self._by_address.get(address)
        if agent is None and (agent := self._listed().get(address)) is None:
            family = self._families[ctypes.c_int16.from_address(address + _FAMILY_AT).value]
            agent = self._by_address[address] = self._new(address, family)
        return agent

    def all_at(self, addresses: list[int]) -> list[Any]:
        get, at = self._by_address.get, self.at
        return [get(address) or at(address) for address in addresses]

    def for_newborn(self, address: int, family: CompiledFamily) -> Any:
        """Speed: most are dropped as soon as they are spawned, and the next takes the object."""
        if self._newest is not None:
            if (
                getrefcount(self._newest) > _ONE_HOLDER
                or getrefcount((agent := self._newest)._evsim) > _ONE_HOLDER
                or agent.__weakref__ is not None
                or python_fields(agent)
                or self._newest_family.has_slots
            ):
                self._listed()
            elif self._newest_family is family:
                agent._evsim = row = family.row_at(address)
                row.family, row.compiled = family.family, family
                return agent
        self._newest = None
        self._newest = self._new(address, family)
        self._newest_family = family
        return self._newest

    def follow_changes(self, changed: Any) -> None:
        """Empty that vector of agents, and give each the classes of its new family."""
        size, changed.size = changed.size, 0
        agents, self._changes = self._listed(), self._changes + size
        # Speed: most are held by nobody, but a measure may ask for them all again.
        if self._changes > len(agents) > 2 * self._kept + 256:
            self._forget_unused()
        among = agents if len(agents) <= size else words_at(changed.data, size).tolist()
        for agent in filter(None, map(agents.get, among)):
            if (family := self._families[agent._evsim.family_number]) is not agent._evsim.compiled:
                self._set_classes(agent, family)

    def adopt(self, agent: Any, family: CompiledFamily, address: int) -> None:
        """Make a `placeholder`'s instance the object for this row, as others already hold it."""
        agent._evsim = classes_of(family)[0].from_address(address)
        self._set_classes(agent, family)
        self._by_address[address] = agent

    def forbid_overrides(self, names: set[str]) -> None:
        """Compiled code takes these attributes from the class, so no agent may have its own."""
        changed = set()
        for family in self._families:
            for name in names - family.taken - family.columns.keys():
                if hasattr(family.cls, name):
                    changed.add(family)
                    family.taken.add(name)
                    if not isinstance(getattr(family.cls, name), property):
                        family.fixed.add(name)
        self._renew_classes(changed)
        for agent in [*self._listed().values()]:
            if own := python_fields(agent):
                for name in sorted(names & own.keys()):
                    setattr(agent, name, own[name])

    def fill_new_columns(self) -> None:
        """From attributes that Python code set before any family had a field of that name."""
        self._renew_classes({*self._families})
        for agent in [*self._listed().values()]:
            own = python_fields(agent)
            for name in [*filter(agent._evsim.compiled.is_optional, own)]:
                setattr(agent, name, own.pop(name))

    def own_names(self) -> set[str]:
        """Of what agents hold for Python only."""
        return {name for agent in self._listed().values() for name in python_fields(agent)}

    def in_use(self) -> list[Any]:
        """Arrays of the addresses that Python can still reach."""
        return [
            np.array(self._forget_unused(), np.int64),
            *(s.addresses for s in self.sequences.values()),
        ]

    def forget_freed(self) -> None:
        agents = self._listed()
        for address in [a for a, agent in agents.items() if agent._evsim.family_number == FREED]:
            del agents[address]

    def _listed(self) -> dict[int, Any]:
        """All that there are, by address."""
        if (newest := self._newest) is not None:
            self._by_address[ctypes.addressof(newest._evsim)], self._newest = newest, None
        return self._by_address

    def _new(self, address: int, family: CompiledFamily) -> Any:
        if len(self._by_address) > 2 * self._kept + 16384:
            self._forget_unused()
        agent = object.__new__((family.classes or classes_of(family))[1])
        agent._evsim = row = family.row_at(address)
        row.family, row.compiled = family.family, family
        return agent

    def _set_classes(self, agent: Any, family: CompiledFamily) -> None:
        (view, proxy), row = classes_of(family), agent._evsim
        _set_class(row, view)
        _set_class(agent, proxy)
        row.family, row.compiled = family.family, family

    def _renew_classes(self, families: set[CompiledFamily]) -> None:
        """Other runs share the classes, so a family whose attributes change takes other ones."""
        if families := {family for family in families if family.classes}:
            for family in families:
                family.classes = None
            for agent in self._listed().values():
                if (family := agent._evsim.compiled) in families:
                    _set_class(agent, classes_of(family)[1])

    def _forget_unused(self) -> list[int]:
        """Drop the objects that can be made again. Gives the addresses of those that others hold.

        Counting references is several times cheaper than a weak reference for each agent.
        """
        agents = self._listed()
        agents[0] = object()  # Nobody else holds this one, so its count is the base line.
        *counts, unheld = map(getrefcount, agents.values())
        del agents[0]
        held = [address for address, count in zip(agents, counts, strict=True) if count > unheld]
        kept = {
            address: agent
            for (address, agent), count in zip(agents.items(), counts, strict=True)
            if count > unheld
            or python_fields(agent)
            or agent._evsim.compiled.has_slots  # They may hold values for Python only.
            or agent.__weakref__ is not None
            # The engine's queries compare views by identity, so one that is held keeps its agent.
            or getrefcount(agent._evsim) > _ONE_HOLDER
        }
        agents.clear()
        agents.update(kept)
        self._kept, self._changes = len(agents), 0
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
            return self._proxies.all_at(self.addresses[index].tolist())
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
