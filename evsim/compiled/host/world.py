"""The world of a compiled run. It differs in what it refuses, and where one by one is slow."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from evsim.compiled import layout
from evsim.compiled.columns import Column
from evsim.compiled.host.kernel import CompiledKernel
from evsim.compiled.host.limits import unsupported
from evsim.compiled.host.memory import view, words_at
from evsim.compiled.host.proxies import Agents
from evsim.compiled.kinds import Kind
from evsim.engine.processes.timers import Timer
from evsim.engine.world import A, Whom, World
from evsim.model.agent import Agent
from evsim.model.row import Update

_BUILT_IN = {
    name: Column(Kind(field.kind), field.offset)
    for name, field in layout.fields(layout.Member).items()
    if name in ("id", "x", "y")
}


def _family_only(who: Agent | type[Agent] | None, verb: str) -> type[Agent] | None:
    if isinstance(who, Agent):
        raise unsupported(
            f"use world.{verb} for one agent, {who!r}",
            "Give the row to its family, with a trigger that tests a field",
        )
    return who


class CompiledWorld(World):
    _new_kernel: Any = CompiledKernel
    _kernel: Any

    def tile(self, family: type[A], /) -> Sequence[A]:
        self._clock.check_writable("spawn an agent")
        kernel, _ = self._kernel, self._definition.space
        kind = kernel.matrix.family(family)
        kind.values({})
        members = view(layout.Vector, kind.raw.members)
        before, kernel.k.depth = members.size, self._clock.depth
        kernel.core.tile(kind.number)
        return Agents(kernel.proxies, words_at(members.data + 8 * before, members.size - before))

    def agents(self, family: type[A]) -> list[A]:
        self._kernel.definition.class_tests.check_caller(sys._getframe(1))
        found: list[A] = self._kernel.gather(self._looked_at(family))
        return found

    def values(self, family: type[Agent], field: str) -> Any:
        kin = [kind for kind in self._kernel.matrix.family(family).kin if kind.raw.count]
        columns = [_BUILT_IN.get(field) or kind.columns.get(field) for kind in kin]
        kinds = {column and column.kind for column in columns}
        if len(kinds) != 1 or (kind := kinds.pop()) not in (Kind(int), Kind(float), Kind(bool)):
            return super().values(family, field)
        words = self._words(kin, [column.offset for column in columns])
        if len(kin) > 1:
            words = words[np.argsort(self._words(kin, [_BUILT_IN["id"].offset] * len(kin)))]
        return words.view(np.float64) if kind.base is float else words.astype(kind.base, copy=False)

    def become(self, a: Agent, family: type[Agent], /, **fields: Any) -> None:
        raise unsupported("use world.become", "Keep the role in a field that the triggers test")

    def set_rate(self, a: Agent, field: str, rate: float) -> None:
        raise unsupported("use world.set_rate", "Keep the rate in a field that an Update applies")

    def add_row(self, row: Any, who: Whom = None, *, target: Whom = None) -> None:
        if isinstance(row, Update):
            self._kernel.definition.class_tests.check(row.action)
        super().add_row(row, _family_only(who, "add_row"), target=_family_only(target, "add_row"))

    def remove_row(self, row: Any, who: Whom = None, *, target: Whom = None) -> list[Any]:
        who, target = _family_only(who, "remove_row"), _family_only(target, "remove_row")
        return super().remove_row(row, who, target=target)

    def _timer(
        self, tick: int, period: int | None, fn: Callable[..., object], args: tuple[Any, ...]
    ) -> Timer:
        self._kernel.definition.class_tests.check(fn)
        return super()._timer(tick, period, fn, args)

    def _words(self, kin: list[Any], offsets: list[int]) -> Any:
        words = np.empty(sum(kind.raw.count for kind in kin), np.int64)
        place = words.ctypes.data
        for kind, offset in zip(kin, offsets, strict=True):
            self._kernel.core.read_field(kind.number, offset, place)
            place += 8 * kind.raw.count
        return words
