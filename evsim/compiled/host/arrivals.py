"""`Arrivals` in compiled memory. Those whose gap or fields need Python stay there."""

from functools import partial
from typing import Any

from evsim.compiled import layout
from evsim.compiled.host.distributions import (
    drawing_hook,
    draws_numbers,
    is_continuous,
    is_listed,
    place_distribution,
)
from evsim.compiled.host.family import CompiledFamily
from evsim.compiled.host.runtime import Runtime
from evsim.compiled.kinds import bits_of
from evsim.engine.time.ticks import LAST_TIME, to_ticks
from evsim.model.distribution import Distribution
from evsim.model.errors import ModelError
from evsim.service.arrivals import Arrivals
from evsim.service.timers import expected_per_period


def place_arrivals(runtime: Runtime, process: Arrivals) -> Any:
    """Its `layout.Arrivals`, with no hook yet for a gap that is a function. Or a ModelError."""
    memory, family = runtime.memory, runtime.family(process.family)
    rate, gap, fields = process.rate, process.gap, process.fields
    if callable(fields):
        raise ModelError("its fields are a function; a dict of distributions would be compiled")
    if isinstance(gap, Distribution) and not draws_numbers(gap):
        raise ModelError(f"its gap is {gap!r}, which is not one of evsim.service")
    family.fields.values(dict.fromkeys(fields or ()))
    raw = memory.new(
        layout.Arrivals,
        family=family.family.number,
        has_fields=fields is not None,
        fixed_gap=layout.UNSET,
    )
    words = [
        w for name, value in (fields or {}).items() for w in _field(runtime, family, name, value)
    ]
    memory.fill(raw.fields, words, words_per_item=3)
    if rate is not None:
        memory.fill(raw.rates, [*map(bits_of, rate.values)])
        memory.fill(raw.ticks, rate.starts)
        if rate.period and len(rate.starts) > 1:
            raw.period = rate.period
            raw.per_period = expected_per_period(rate)
    elif gap is None:
        memory.fill(raw.ticks, process.ticks or ())
    elif isinstance(gap, Distribution):
        raw.gap = drawing_hook(memory, gap, 0)
    elif not callable(gap):
        raw.fixed_gap = layout.NEVER if gap > LAST_TIME else to_ticks(gap, "The gap")
    return raw


def _field(runtime: Runtime, family: CompiledFamily, name: str, value: Any) -> tuple[int, ...]:
    """The words of its `layout.DrawnField`."""
    column = family.columns.get(name)
    if column is not None and not isinstance(value, Distribution):
        return column.offset, family.encode(name, value), 0
    if column and (is_listed(value) or (is_continuous(value) and column.kind.base is float)):
        encode = partial(family.encode, name)
        return column.offset, 0, place_distribution(runtime.memory, value, encode)
    raise ModelError(f"only Python can set its field {name} to {value!r}")
