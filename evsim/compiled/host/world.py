"""The world of a compiled run. Only what would be slow one agent at a time differs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from evsim.compiled import layout
from evsim.compiled.host.kernel import CompiledKernel
from evsim.compiled.host.memory import view, words_at
from evsim.compiled.host.proxies import Agents
from evsim.engine.world import A, World
from evsim.model.agent import Agent

_BUILT_IN = {"id": int, "x": float, "y": float}


class CompiledWorld(World):
    _new_kernel: Any = CompiledKernel
    _kernel: Any

    def tile(self, family: type[A], /) -> Sequence[A]:
        self._clock.check_writable("spawn an agent")
        kernel, _ = self._kernel, self._definition.space
        kind = kernel.definition.family(family)
        kind.values({})
        members = view(layout.Vector, kind.raw.members)
        before, kernel.k.depth = members.size, self._clock.depth
        kernel.core.tile(kind.number)
        return Agents(kernel.proxies, words_at(members.data + 8 * before, members.size - before))

    def agents(self, family: type[A]) -> list[A]:
        found: list[A] = self._kernel.gather(self._looked_at(family))
        return found

    def values(self, family: type[Agent], field: str) -> Any:
        kernel, kind = self._kernel, self._kernel.definition.family(family)
        base: type | None
        bases, offsets = set(), [0] * len(kernel.families)
        for each in kind.kin:
            if field in _BUILT_IN:
                base, offsets[each.number] = (
                    _BUILT_IN[field],
                    layout.fields(layout.Member)[field].offset,
                )
            else:
                column = each.columns.get(field)
                base = column.kind.base if column and not column.kind.optional else None
                offsets[each.number] = column.offset if column else 0
            bases.add(base)
        if len(bases) > 1 or (base := bases.pop()) not in (int, float, bool) or not kind.members:
            return super().values(family, field)
        size = kernel.core.gather(kind.number, 0, layout.ANYWHERE, False)
        table = np.array(offsets, np.int64)
        kernel.core.read_field(size, table.ctypes.data)
        words = kernel.found(size)
        return words.view(np.float64) if base is float else words.astype(base, copy=False)
