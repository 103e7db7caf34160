"""Between the 8-byte codes that fields hold and the values that compiled code computes with."""

from collections.abc import Callable, Mapping
from typing import Any

from evsim.compiled.columns import Column
from evsim.compiled.compiler.bridge import (
    BIT,
    F64,
    I64,
    Emitter,
    Handle,
    Plan,
    Refusal,
    Type,
    Value,
    types,
)
from evsim.compiled.compiler.emitting import (
    BOOL,
    FLOAT,
    INT,
    NONE,
    any_of,
    describe,
    inner,
    is_integer,
    is_number,
    load,
    meaning,
    pointer,
)
from evsim.compiled.compiler.handles import Agents, Families, Symbol
from evsim.compiled.dependencies import Dependencies
from evsim.compiled.kinds import Kind
from evsim.compiled.layout import ABSENT, MISSING, AgentState, Role, sizeof
from evsim.model.agent import Agent

_PLAIN = {bool: BOOL, int: INT, float: FLOAT}


class Values:
    def __init__(self, dependencies: Dependencies) -> None:
        self._dependencies = dependencies
        self.is_changing = dependencies.is_changing
        self.classes: Mapping[int, Any] = {
            dependencies.layouts[f].family.number: f for f in dependencies.families
        }

    def under(self, base: type) -> frozenset[int]:
        """The numbers of a family and its subclasses."""
        return frozenset(number for number, cls in self.classes.items() if issubclass(cls, base))

    def type_of(self, kind: Kind) -> Type:
        if kind.is_agent:
            plain = Handle(Agents(self.under(kind.base)))
        else:
            plain = _PLAIN.get(kind.base) or Handle(Symbol(kind.base))
        return types.Optional(plain) if kind.optional else plain

    def stored(self, kind: Kind, offset: int) -> Plan:
        """Reading a field, given the address of what holds it."""
        return Plan(self.type_of(kind), lambda e, at: self._load(e, kind, pointer(e, at, offset)))

    def field(self, column: Column, name: str) -> Plan:
        """Reading an agent's. As in Python, one that it has not got is looked for in its class."""
        kind, offset = column
        if not self.is_changing or offset < sizeof(AgentState):
            return self.stored(kind, offset)

        def is_absent(e: Emitter, row: Value) -> Value:
            return e.b.icmp_signed("==", e.b.load(pointer(e, row, offset)), I64(ABSENT))

        def emit(e: Emitter, agent: Value) -> Value:
            e.b.store(agent, row := e.variable(INT))
            with e.b.if_then(is_absent(e, agent), likely=False):
                defaults = load(e, load(e, agent, AgentState, "role"), Role, "defaults")
                message = f"This agent's family has no attribute {name!r}"
                e.fail_if(is_absent(e, defaults), AttributeError, message)
                e.b.store(defaults, row)
            return self._load(e, kind, pointer(e, e.b.load(row), offset))

        return Plan(self.type_of(kind), emit)

    def _load(self, e: Emitter, kind: Kind, place: Value) -> Value:
        value = word = e.b.load(place)
        if kind.base in (float, bool):
            value = e.b.bitcast(word, F64) if kind.base is float else e.b.trunc(word, BIT)
        if not kind.optional:
            return value
        present = e.b.icmp_signed("!=", word, I64(0 if kind.is_agent else MISSING))
        return e.wrap(inner(self.type_of(kind)), present, value)

    def encoder(self, kind: Kind, given: Type, label: str) -> Callable[[Emitter, Value], Value]:
        """How to store a value in a field, which never changes it silently."""
        if not self._fits(kind, given):
            base = inner(given)
            wanted = f"{kind} | None" if base == NONE else describe(given).replace(" or ", " | ")
            advice = (
                " Or round the value with int(...)." if base == FLOAT and kind.base is int else ""
            )
            wanted = "Agent | None" if isinstance(meaning(given), Agents) else wanted
            raise Refusal(
                f"{label} is declared as {kind}, so it cannot hold {describe(given)}. "
                f"Annotate it as {wanted}.{advice}"
            )

        def emit(e: Emitter, value: Value) -> Value:
            absent = I64(0 if kind.is_agent else MISSING)
            if given == NONE:
                return absent
            present, word = e.unwrap(value, given)
            if not kind.optional:
                e.fail_if(e.b.not_(present), TypeError, f"{label} is declared as {kind}, not None.")
            if kind.base is float:
                word = e.b.bitcast(e.widen(word, inner(given), FLOAT, present), I64)
            elif kind.base in (int, bool):
                word = e.cast(word, inner(given), INT)
            elif (
                not self.is_changing
                and isinstance(what := meaning(given), Agents)
                and what.families - self.under(kind.base)
            ):
                with e.b.if_then(present):
                    wrong = e.b.not_(is_among(e, word, self.under(kind.base)))
                    e.fail_if(
                        wrong, TypeError, f"{label} is declared as {kind}, and this is not one."
                    )
            return e.b.select(present, word, absent)

        return emit

    def for_python(self, given: Type) -> tuple[Any, Callable[[Emitter, Value], Value]]:
        """For a value on its way to Python: a label that says how to read it, and its encoder."""
        what = meaning(given)
        if isinstance(what, Families):
            return "family", lambda e, value: e.cast(value, given, inner(given))
        base: Any
        label: str | int
        if isinstance(what, Agents):
            label, base = "agent", Agent
        elif isinstance(what, Symbol):
            label, base = (
                ("str" if what.base is str else self._dependencies.index(what.base)),
                what.base,
            )
        elif given == NONE or is_number(given):
            base = bool if inner(given) == BOOL else int if is_integer(given) else float
            label = base.__name__
        else:
            raise Refusal(f"{describe(given)} cannot be passed on. Pass agents, numbers or enums.")
        return label, self.encoder(Kind(base, True), given, "An argument")

    def _fits(self, kind: Kind, given: Type) -> bool:
        what = meaning(given)
        if given == NONE:
            return kind.optional
        if kind.is_agent:
            return isinstance(what, Agents) and (
                self.is_changing or bool(what.families & self.under(kind.base))
            )
        if kind.base is bool:
            return bool(inner(given) == BOOL)
        if kind.base in _PLAIN:
            return is_number(given) if kind.base is float else is_integer(given)
        return isinstance(what, Symbol) and issubclass(what.base, kind.base)


def is_among(e: Emitter, agent: Value, families: frozenset[int]) -> Value:
    number = load(e, agent, AgentState, "family")
    return any_of(e, [e.b.icmp_signed("==", number, I64(each)) for each in sorted(families)])
