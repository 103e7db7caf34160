"""A modeller's constants, and the notes by which Python understands the compiled code."""

import json
from collections.abc import Callable, Sequence
from enum import Enum
from numbers import Number
from typing import Any

import numpy as np
from llvmlite import ir as llvm

from evsim.compiled import layout
from evsim.compiled.compiler.bridge import (
    BIT,
    F64,
    I64,
    Emitter,
    Handle,
    Plan,
    Planner,
    Refusal,
    Type,
    Unit,
    Value,
    constant_list,
    types,
)
from evsim.compiled.compiler.emitting import NONE
from evsim.compiled.compiler.handles import Families, Static
from evsim.compiled.compiler.operators import Operators
from evsim.compiled.compiler.subset import check_not_random
from evsim.compiled.compiler.values import Values
from evsim.compiled.dependencies import MOST_ITEMS, Dependencies, is_sequence
from evsim.compiled.kinds import Kind, code_of, kind_of_value
from evsim.inspection.usage import ABSENT
from evsim.model.agent import Agent


class ConstantPlanner(Planner):
    def __init__(self, unit: Unit, dependencies: Dependencies) -> None:
        self.unit = unit
        self.dependencies = dependencies
        self.values = Values(dependencies)
        self.operators = Operators(unit, checked=True)
        self._sites: dict[str, int] = {}
        self._texts: dict[str, None] = {}
        self._reads: dict[tuple[int, str], None] = {}
        self._has_numpy = False
        self.line = self._variable(layout.LINE_SYMBOL, I64)
        self.iterations = self._variable("iterations", I64)
        self._arguments = self._variable(
            layout.ARGUMENTS_SYMBOL, llvm.ArrayType(I64, layout.MOST_ARGUMENTS)
        )

    def notes(self) -> dict[str, Any]:
        """What Python needs to know of the code, with objects given by their index."""
        return {
            "sites": [json.loads(site) for site in self._sites],
            "texts": list(self._texts),
            "reads": list(self._reads),
            "has_numpy": self._has_numpy,
            "unlike_numpy": self.operators.unlike_numpy,
        }

    def site(self, *facts: Any) -> int:
        """A number by which compiled code can tell Python some facts."""
        return self._sites.setdefault(json.dumps(facts), len(self._sites))

    def send_to_python(self, kinds: Sequence[Type], *facts: Any) -> tuple[int, Callable[..., None]]:
        """A site that describes some values, and how to put those where Python will look."""
        if len(kinds) > layout.MOST_ARGUMENTS:
            raise Refusal(f"a timer takes at most {layout.MOST_ARGUMENTS} arguments.")
        encoders = [self.values.for_python(kind) for kind in kinds]

        def send(e: Emitter, *values: Value) -> None:
            for place, ((_, encode), value) in enumerate(zip(encoders, values, strict=True)):
                e.b.store(encode(e, value), e.b.gep(self._arguments, [I64(0), I64(place)]))

        return self.site([label for label, _ in encoders], *facts), send

    def read(self, holder: Any, name: str) -> Any:
        """A constant, or ABSENT. The run will refuse to go on if it changes."""
        if (value := self.dependencies.constant(holder, name)) is not ABSENT:
            self._reads[self.dependencies.index(holder), name] = None
        return value

    def constant(self, value: Any, name: str = "a constant") -> Plan:
        if value is None:
            return Plan(NONE, lambda e, *_: e.none())
        if kind := kind_of_value(value):
            self._has_numpy |= isinstance(value, np.number | np.bool_)
            word = self._literal(kind, value)
            return Plan(self.values.type_of(kind), lambda e, *_: word)
        if is_sequence(value) and len(value) <= MOST_ITEMS:
            mixed = type(value) is list and {type(item) for item in value} == {int, float}
            mixed = mixed and all(type(item) is float or abs(item) <= 2**53 for item in value)
            items = [self.constant(float(i) if mixed else i, f"an item of {name}") for i in value]
            kinds = [item.type for item in items]
            whole = (types.BaseTuple.from_types if type(value) is tuple else constant_list)(kinds)
            return Plan(whole, lambda e, *_: e.tuple(whole, [item.emit(e) for item in items]))
        if isinstance(value, type) and issubclass(value, Agent):
            number = self.dependencies.layouts[value].family.number
            return Plan(Handle(Families(frozenset([number]))), lambda e, *_: I64(number))
        if isinstance(value, Agent):
            raise Refusal(f"{name} is an agent, which cannot be a constant. Keep it in a field.")
        if isinstance(value, Number | np.generic | str | Enum):
            raise Refusal(
                f"{name} is a {type(value).__name__}, whose operators compiled code lacks. "
                "Make it a plain int, float, bool, str or enum member."
            )
        check_not_random(value)
        return Plan(Handle(Static(value)), lambda e, *_: I64(0))

    def _literal(self, kind: Kind, value: Any) -> Value:
        if kind.base in (bool, float):
            return BIT(bool(value)) if kind.base is bool else F64(float(value))
        if kind.base is int and not -(2**63) <= value < 2**63:
            raise Refusal(f"{value} does not fit in 64 bits. Use a float.")
        if isinstance(value, str):
            self._texts[str.__str__(value)] = None
        return I64(int(value) if kind.base is int else code_of(value))

    def _variable(self, symbol: str, kind: Any) -> Value:
        variable = llvm.GlobalVariable(self.unit.module, kind, symbol)
        variable.initializer = kind(None)
        return variable
