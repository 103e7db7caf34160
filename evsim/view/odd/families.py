"""The space, and the families with their fields."""

from collections import Counter
from collections.abc import Iterable, Iterator
from inspect import get_annotations, getattr_static, isroutine
from math import isfinite
from typing import Any

from evsim.engine.fields import Fields
from evsim.engine.kernel.kernel import Kernel
from evsim.engine.kernel.state import Rule
from evsim.engine.processes.linear import Linear
from evsim.inspection.files import is_evsims
from evsim.model.agent import Agent
from evsim.view.odd import words
from evsim.view.odd.words import bullets, listed, name, number, text, value


def families_of(
    kernel: Kernel, rules: list[Rule], declared: Iterable[type[Agent]]
) -> list[type[Agent]]:
    """One of evsim's own counts only if it has members or a row names it."""
    named = {cls for rule in rules for cls in (rule.row.source, *rule.families)}
    named |= {type(agent) for agent in kernel.world.agents(Agent)}
    known = dict.fromkeys([*declared, *(family.cls for family in kernel.matrix.families)])
    return [cls for cls in known if cls in named or not is_evsims(cls)]


def describe_space(kernel: Kernel) -> Iterator[str]:
    space: Any = kernel.matrix.model.space
    if space is None:
        yield "The model has no space."
        return
    size = f"{number(space.width)} by {number(space.height)}"
    if kernel.population.motion is None:
        edges = "whose opposite edges are joined" if space.wraps else "bounded by its edges"
        yield f"The space is a rectangle of {size}, {edges}."
    else:
        laws = [*(space.roads.laws if space.roads else ()), *space.laws]
        yield (
            f"The space measures {size} metres, and a time unit is a second. Bodies move through "
            "it continuously, under the influences that interactions exert. The environment's laws "
            f"({', '.join(map(name, laws)) or 'none'}) decide what comes of those, whenever they "
            f"change and at least once every {words.units(space.refresh)}."
        )


def describe_families(kernel: Kernel, families: list[type[Agent]]) -> Iterator[str]:
    counts = Counter(type(agent) for agent in kernel.world.agents(Agent))
    placed = "" if kernel.matrix.model.space is None else ", a position and a heading"
    yield (
        f"Each agent belongs to a family. It has an id{placed}, and the fields below as its state "
        "variables. A kind of a family has that family's fields and processes too. The numbers "
        "of agents are those that the setup leaves, and the values in brackets are defaults."
    )
    yield bullets(_family(cls, families, counts) for cls in families)


def _family(cls: type[Agent], families: list[type[Agent]], counts: Counter[Any]) -> str:
    bases = [base for base in cls.__bases__ if issubclass(base, Agent) and base is not Agent]
    kind = f", a kind of {listed(map(name, bases))}" if bases and not is_evsims(cls) else ""
    total = sum(count for member, count in counts.items() if issubclass(member, cls))
    size = f"{total:,} at the start" if total else "none at the start"
    size += ", counting its kinds" * (total > counts[cls])
    if is_evsims(cls):
        return f"**{name(cls)}**, which is built into evsim: {size}."
    # Those of a base that has no entry of its own, such as a mixin, are listed here.
    told = {base for other in families if other in cls.__mro__[1:] for base in other.__mro__}
    own = [base for base in cls.__mro__ if base not in told and not is_evsims(base)]
    declared = {field for base in own for field in (*vars(base), *get_annotations(base))}
    names = [field for field in Fields(cls).names if field in declared and field != "idle"]
    fields = f" Fields: {listed(_field(cls, field) for field in names)}." if names else ""
    return f"**{name(cls)}**{kind}: {size}.{words.summary(cls)}{fields}"


def _field(cls: type[Agent], field: str) -> str:
    default = getattr_static(cls, field, cls)
    if isinstance(default, Linear):
        return f"{text(field)} ({_linear(default)})"
    if default is cls or hasattr(type(default), "__set__"):
        return text(field)
    shown = "computed" if isroutine(default) else value(default)
    return f"{text(field)} {shown if shown.startswith('(') else f'({shown})'}"


def _linear(linear: Linear) -> str:
    rate, low, high, thresholds = linear._evsim_law()
    told = [f"{number(linear.value)}, changing by {number(rate)} per time unit at first"]
    told += [
        f"never {side} {number(bound)}"
        for side, bound in (("below", low), ("above", high))
        if isfinite(bound)
    ]
    told += [
        f"{name(function)} is called when it {'rises' if sign > 0 else 'falls'} to {number(level)}"
        for sign, level, function in thresholds
    ]
    return "; ".join(told)
