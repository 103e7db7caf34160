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
from evsim.compiled.host.graphs import NO_ID, ids_in_reach
from evsim.compiled.host.limits import objections_to_reach, refuse
from evsim.compiled.host.memory import view, words_at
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


_NUMBERS = [[Kind(base)] for base in (int, float, bool)]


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
        present = [f for f in self._runtime.families[family.number].subfamilies if f.raw.count]
        columns: list[Any] = [_BUILT_IN.get(field) or each.columns.get(field) for each in present]
        kinds = {column and column.kind for column in columns}
        if len(kinds) != 1 or (kind := kinds.pop()) not in (Kind(int), Kind(float), Kind(bool)):
            return np.array([*map(attrgetter(field), self._runtime.gather(family))])
        words = self._read(present, columns)
        if len(present) > 1:
            words = words[np.argsort(self._read(present, [_BUILT_IN["id"]] * len(present)))]
        return words.view(np.float64) if kind.base is float else words.astype(kind.base, copy=False)

    def plain_columns(self, family: Family, fields: Sequence[str]) -> list[list[Any]] | None:
        """The members' ids, families' names and fields. None unless those are all plain numbers."""
        present = [f for f in self._runtime.families[family.number].subfamilies if f.raw.count]
        for field in fields:
            columns = [_BUILT_IN.get(field) or each.columns.get(field) for each in present]
            if [*{column and column.kind for column in columns}] not in _NUMBERS:
                return None
        values = [self.values(family, field) for field in ("id", *fields)]
        if any(np.isnan(column).any() for column in values):
            return None
        names = np.array([each.cls.__name__ for each in present], object)
        names = names.repeat([each.raw.count for each in present])
        order = np.argsort(self._read(present, [_BUILT_IN["id"]] * len(present)), kind="stable")
        return [column.tolist() for column in (values[0], names[order], *values[1:])]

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

    def _read(self, families: list[Any], columns: list[Column]) -> Any:
        words = np.empty(sum(each.raw.count for each in families), np.int64)
        place = words.ctypes.data
        for each, column in zip(families, columns, strict=True):
            self._runtime.core.read_field(each.family.number, column.offset, place)
            place += 8 * each.raw.count
        return words
