"""The living agents of a compiled run, and their places."""

import sys
from collections.abc import Callable, Iterable, Sequence
from ctypes import addressof
from functools import partial
from math import ceil
from operator import attrgetter
from typing import Any

import numpy as np

from evsim.compiled import layout
from evsim.compiled.columns import Column
from evsim.compiled.host.class_tests import ClassTests
from evsim.compiled.host.family import CompiledFamily
from evsim.compiled.host.graphs import NO_ID, ids_in_reach
from evsim.compiled.host.limits import objections_to_reach, refuse
from evsim.compiled.host.memory import start_of, view, words_at
from evsim.compiled.host.proxies import AgentSequence
from evsim.compiled.host.runtime import Runtime
from evsim.compiled.kinds import SHAPES, Kind
from evsim.engine.kernel.state import Family
from evsim.engine.layers import Motion, Tracker
from evsim.model import checks
from evsim.model.reach import Links, Shape
from evsim.model.space import Space, no_space

_BUILT_IN = {
    name: Column(Kind(field.kind), field.offset)
    for name, field in layout.fields(layout.AgentState).items()
    if name in ("id", "x", "y")
}


class CompiledPopulation:
    # No layer that has one of these compiles.
    motion: Motion | None = None
    tracker: Tracker | None = None

    def __init__(self, runtime: Runtime, class_tests: ClassTests) -> None:
        self._runtime = runtime
        self._class_tests = class_tests

    @property
    def space(self) -> Space:
        if (space := self._runtime.matrix.model.space) is None:
            raise no_space()
        return space

    def members(self, family: Family) -> Iterable[Any]:
        return [agent._evsim for agent in self._runtime.gather(family)]

    def agents(self, family: Family) -> list[Any]:
        self._class_tests.check_caller(sys._getframe(2))  # That of `world.agents`.
        return self._runtime.gather(family)

    def count(self, family: Family) -> int:
        count = 0
        for each in self._runtime.families[family.number].subfamilies:
            count += each.raw.count
        return count

    def values(self, family: Family, field: str) -> Any:
        present = self._present(family)
        if (values := self._read(present, field)) is None:
            return np.array([*map(attrgetter(field), self._runtime.gather(family))])
        return values if len(present) == 1 else values[_order(self._read(present, "id"))]

    def plain_columns(self, family: Family, fields: Sequence[str]) -> list[Any] | None:
        """Arrays of the members' ids, families' names and fields. One name may stand for all.

        None unless the fields are all plain numbers.
        """
        present = self._present(family)
        columns = [self._read(present, field) for field in ("id", *fields)]
        if any(each is None or (each.dtype == float and np.isnan(each).any()) for each in columns):
            return None
        names = [each.cls.__name__ for each in present]
        if len(present) == 1:
            return [columns[0], names[0], *columns[1:]]
        columns.insert(1, np.repeat(names, [each.raw.count for each in present]))
        order = _order(columns[0])
        return [each[order] for each in columns]

    def tile(self, family: Family) -> Sequence[Any]:
        runtime, space = self._runtime, self.space
        family.fields.values({})  # Each field needs a default.
        members = view(layout.Vector, runtime.families[family.number].raw.members)
        before = members.size
        runtime.lead()
        cells = ceil(space.width) * ceil(space.height)
        runtime.core.tile(family.number, family.kernel.streams.new_keys(family.label, cells))
        runtime.follow()
        born = words_at(members.data + 8 * before, members.size - before)
        return AgentSequence(runtime.proxies, born)

    def move(self, agent: Any, x: Any, y: Any) -> None:
        self._runtime.core.move(addressof(agent), checks.number(x, "x"), checks.number(y, "y"))

    def search(self, family: Family, within: Any, varying: bool = False) -> Callable[[Any], Any]:
        refuse(objections_to_reach(within))
        return lambda source: [agent._evsim for agent in self._near(source, family, within)]

    def _near(self, source: Any, family: Family, within: Any) -> list[Any]:
        runtime, core = self._runtime, self._runtime.core
        if isinstance(within, Links):  # From the graph itself, which Python may just have changed.
            ids = sorted({*ids_in_reach(within.graph, source.id, within.hops)} - {NO_ID})
            member = partial(core.member_with, addressof(runtime.families[family.number].raw))
            return [*map(runtime.proxies.at, filter(None, map(member, ids)))]
        if isinstance(within, Shape):
            shape = SHAPES[type(within)], float(within.distance), float(getattr(within, "angle", 0))
            return runtime.gathered(core.gather_in(family.number, addressof(source), *shape))
        return runtime.gather(family, addressof(source), runtime.regions.code_of(within))

    def _present(self, family: Family) -> list[CompiledFamily]:
        subfamilies = self._runtime.families[family.number].subfamilies
        return [each for each in subfamilies if each.raw.count]

    def _read(self, families: list[CompiledFamily], field: str) -> Any:
        """A family at a time. None unless it is the same kind of plain number in all."""
        base, size, places = None, 0, []
        for each in families:
            column = _BUILT_IN.get(field) or each.columns.get(field)
            if column is None or column.kind.optional or base not in (None, column.kind.base):
                return None
            places.append((each.family.number, column.offset, 8 * size))
            base, size = column.kind.base, size + each.raw.count
        if base not in (int, float, bool):
            return None
        words = np.empty(size, np.float64 if base is float else np.int64)
        start = start_of(words)
        for number, offset, place in places:
            self._runtime.core.read_field(number, offset, start + place)
        return words.astype(bool) if base is bool else words


def _order(ids: Any) -> Any:
    """Speed: each family's are in order already, which a stable sort makes use of."""
    return np.argsort(ids, kind="stable")
