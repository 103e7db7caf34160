"""Finding the measures that keep something from one call to the next."""

import dis
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType

from evsim.engine.run import Run
from evsim.engine.synchronous.uses import uses
from evsim.engine.synchronous.variables import functions_named

_STORES = ("STORE_GLOBAL", "STORE_ATTR")
_CHANGING = {"clear", "pop", "popleft", "appendleft", "update", "setdefault", "insert", "remove"}


def storing_measures(run: Run) -> set[str]:
    """Such as "how many since the last sample", which one more call would change."""
    families, world = [family.cls for family in run.kernel.matrix.families], type(run.world)
    return {
        name
        for name, measure in run.measures.items()
        if any(_stores(each.__code__) for each in functions_named(measure, families, world))
    }


@lru_cache(maxsize=1024)
def _stores(code: CodeType) -> bool:
    """Whether it writes to anything but its own variables and what they hold."""
    outer = {*code.co_freevars, *code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]}
    return any(
        step.opname in _STORES or (step.opname == "STORE_DEREF" and step.argval in code.co_freevars)
        for step in _steps(code)
    ) or any(
        (use.is_global or use.variable in outer)
        and (not use.reads or not _CHANGING.isdisjoint(use.attributes[-1:]))
        for use in uses(code)
    )


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _steps(inner)
