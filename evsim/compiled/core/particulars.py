"""Where an agent's `Particulars` lie.

An agent that can decide has them in its `AgentState`, and any other after its fields. But those of
a tiling's cells, of which there may be millions, are worked out only when one is first needed.
"""

from typing import cast

from evsim.compiled.core.memory import allocate
from evsim.compiled.layout import AgentState, Family, Kernel, Particulars, fields, sizeof
from evsim.engine.randomness.keys import word

IN_STATE = fields(AgentState)["key"].offset
PARTICULARS_BYTES = sizeof(Particulars)


def bare_bytes(family: Family) -> int:
    """The size of a row, without any Particulars that follow its fields."""
    return family.pool.row_bytes - (0 if family.decides else PARTICULARS_BYTES)


def particulars_of(k: Kernel, agent: AgentState) -> Particulars:
    return particulars_in(k, k.families[agent.family], cast(int, agent))


def particulars_in(k: Kernel, family: Family, row: int) -> Particulars:
    if family.decides:
        return cast(Particulars, row + IN_STATE)
    if family.tiling_start <= row < family.tiling_end:
        return in_tiling(k, family, row)
    return cast(Particulars, row + bare_bytes(family))


def in_tiling(k: Kernel, family: Family, row: int) -> Particulars:
    if not family.tiling_particulars:
        count = (family.tiling_end - family.tiling_start) // bare_bytes(family)
        family.tiling_particulars = allocate(k, count * PARTICULARS_BYTES)
        i = 0
        while i < count:
            each = cast(Particulars, family.tiling_particulars + i * PARTICULARS_BYTES)
            each.key = word(family.tiling_keys, i + 1)
            each.born = family.tiled_at
            i += 1
    place = (row - family.tiling_start) // bare_bytes(family)
    return cast(Particulars, family.tiling_particulars + place * PARTICULARS_BYTES)
