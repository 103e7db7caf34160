"""Compiling a modeller's methods, from their own bytecode."""

import json
import operator
from collections.abc import Callable, Hashable, Sequence
from enum import Enum
from inspect import getattr_static, signature
from numbers import Number
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from llvmlite import ir as llvm

from evsim.compiled import layout
from evsim.compiled.compiler.agents import AgentPlans
from evsim.compiled.compiler.bridge import (
    BIT,
    COMPARISONS,
    F64,
    I64,
    Emitter,
    Handle,
    Plan,
    Planner,
    Refusal,
    Targets,
    Type,
    Unit,
    Value,
    constant_list,
    has_constant_list,
    types,
)
from evsim.compiled.compiler.emitting import (
    NONE,
    describe,
    inner,
    meaning,
    pointer,
)
from evsim.compiled.compiler.handles import (
    Agents,
    Families,
    Meaning,
    Method,
    Parameters,
    Service,
    Static,
    Symbol,
)
from evsim.compiled.compiler.instrumentation import Instrumentation
from evsim.compiled.compiler.operators import Operators
from evsim.compiled.compiler.subset import check_not_random, refuse_call
from evsim.compiled.compiler.values import Values
from evsim.compiled.compiler.world_calls import WorldCalls
from evsim.compiled.dependencies import (
    FUNCTION_PARTS,
    METHODS,
    MOST_ITEMS,
    Dependencies,
    is_own,
    is_sequence,
)
from evsim.compiled.kinds import Kind, code_of, kind_of_value
from evsim.engine.processes.timers import Timer
from evsim.engine.randomness import stream
from evsim.inspection.usage import ABSENT
from evsim.model.agent import Agent
from evsim.model.errors import suggest

_STATE = "Keep what changes in agents' fields."
_CONSTANTS = "A constant must be a number, a tuple, or text or an enum member to test with ==."
_AS_LIST = "Loop over it, or copy it with list(target)."
# What a list would do, but a tuple would refuse or do differently.
_NOT_AS_A_LIST = [getattr(operator, name) for name in ("eq", "ne", "add", "iadd", "imul")]
# What tells a tuple from a list or a set.
_NOT_AS_A_TUPLE = [*_NOT_AS_A_LIST, *COMPARISONS]


class ModelPlanner(Planner):
    def __init__(self, unit: Unit, dependencies: Dependencies) -> None:
        self.unit = unit
        self.dependencies = dependencies
        self.values = Values(dependencies)
        self.agents = AgentPlans(self)
        self._world_calls = WorldCalls(self)
        self._operators = Operators(unit, checked=True)
        self._instrumenters: dict[FunctionType, Instrumentation] = {}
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
        sites = [json.loads(site) for site in self._sites]
        notes: dict[str, Any] = {
            "sites": sites,
            "texts": list(self._texts),
            "reads": list(self._reads),
        }
        return notes | {"has_numpy": self._has_numpy, "unlike_numpy": self._operators.unlike_numpy}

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

    def is_modellers(self, function: FunctionType) -> bool:
        return self.dependencies.knows(function)

    def instrumenter(self, function: FunctionType) -> Instrumentation | None:
        if function not in self._instrumenters and self.is_modellers(function):
            self._instrumenters[function] = Instrumentation(self, function)
        return self._instrumenters.get(function)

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
            whole = (
                types.BaseTuple.from_types(kinds) if type(value) is tuple else constant_list(kinds)
            )
            return Plan(whole, lambda e, *_: e.tuple(whole, [item.emit(e) for item in items]))
        if isinstance(value, type) and issubclass(value, Agent):
            number = self.dependencies.layouts[value].number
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

    def attribute(self, owner: Type, name: str) -> Plan | None:
        what = meaning(owner)
        if owner == NONE:
            raise Refusal(
                f"this is always None here, so it has no {name}. Test 'is not None' first."
            )
        if isinstance(inner(owner), Targets):
            raise Refusal(f"compiled code has no {name} for the tuple of targets. {_AS_LIST}")
        if isinstance(owner, types.BaseTuple):
            raise Refusal(f"a tuple, or a list from outside the method, has no {name}. {_STATE}")
        return _unless_none(owner, name, self._attribute(what, name)) if what else None

    def assignment(self, owner: Type, name: str, value: Type) -> Plan | None:
        what = meaning(owner)
        if not isinstance(what, Agents):
            raise Refusal(f"compiled code cannot set {name} on {describe(owner)}. {_STATE}")
        return _unless_none(owner, name, self.agents.assignment(what, name, value))

    def call(self, callee: Any, args: Sequence[Type], names: Sequence[str]) -> Plan | None:
        what = meaning(callee)
        if what is None:
            on_targets = any(isinstance(inner(kind), Targets) for kind in args)
            if on_targets and callee in _NOT_AS_A_LIST and NONE not in args:
                raise Refusal(f"the tuple of targets cannot be compared or joined. {_AS_LIST}")
            if any(map(has_constant_list, _compared(callee, args))):
                raise Refusal(
                    "a list or a set from outside the method cannot be compared or joined. "
                    "Make it a tuple."
                )
            if callee is operator.setitem:
                self._check_item(args[0], args[2])
            if callee is operator.iadd and isinstance(inner(args[0]), types.List):
                self._check_item(inner(args[0]), args[1])
            plan = None if names else self._operators.plan(callee, args)
            for kind in args if plan is None else ():
                if isinstance(operand := meaning(kind), Static) or operand == Symbol(str):
                    raise Refusal(f"compiled code cannot do this with {operand}. {_CONSTANTS}")
            return plan
        if isinstance(what, Method):
            if isinstance(what.receiver, Service):
                return self._world_calls.call(what, args, names)
            if isinstance(what.receiver, Agents):
                return self.agents.method(what.receiver, what.name, args, names)
            method = self.read(self._holder(what.receiver), what.name)
            return self.function(method, [Handle(what.receiver), *args], names)
        if not isinstance(what, Static):
            raise Refusal(f"{what} cannot be called. Agents are made with world.spawn.")
        plan = self._call_static(what.value, args, names)
        return Plan(plan.type, lambda e, _, *values: plan.emit(e, *values))

    def function(self, source: Any, args: Sequence[Type], names: Sequence[str] = ()) -> Plan:
        """A call to a Python function, which is compiled for these types."""
        for part in FUNCTION_PARTS if self.instrumenter(source) else ():
            self.read(source, part)
        count = len(args) - len(names)
        parameters = signature(source, follow_wrapped=False)
        try:
            places = parameters.bind(*range(count), **{k: count + i for i, k in enumerate(names)})
        except TypeError as error:
            raise Refusal(f"{source.__name__}: {error}.") from None
        operands = [
            Plan(args[place], lambda e, *values, place=place: values[place])
            if (place := places.arguments.get(name)) is not None
            else self.constant(parameter.default, f"the default of {name}")
            for name, parameter in parameters.parameters.items()
        ]
        function = self.unit.function(source, [operand.type for operand in operands])
        return Plan(
            function.result,
            lambda e, *values: e.call(function, [each.emit(e, *values) for each in operands]),
        )

    def member(self, holder: Any, name: str, receiver: Meaning | None) -> Plan:
        """An attribute that is fixed at compile time. A method is bound to `receiver`, if any."""
        value = self.read(holder, name)
        if value is ABSENT:
            known = [name for name in dir(holder) if not name.startswith("_")]
            raise Refusal(f"{Static(holder)} has no {name!r}. {suggest(name, known)}")
        declared = getattr_static(holder, name)
        computed = hasattr(declared, "__get__") and not isinstance(declared, METHODS)
        if computed and isinstance(receiver, Agents):
            raise Refusal(f"{name} is a {type(declared).__name__}. Make it a field or a property.")
        if isinstance(value, staticmethod):
            return self.constant(value.__func__)
        if isinstance(value, classmethod):
            raise Refusal(f"{name} is a class method. Make it a plain or a static one.")
        own = is_own(holder, name)
        if receiver and not own and isinstance(value, property):
            return self.function(value.fget, [Handle(receiver)])
        if receiver and not own and isinstance(value, FunctionType):
            return Plan(Handle(Method(receiver, name)), lambda e, word: word)
        return self.constant(value, name)

    def _check_item(self, items: Type, value: Type) -> None:
        """Numba would cut a float down to fit a list of integers."""
        if isinstance(inner(items), types.BaseTuple | Targets):
            raise Refusal(f"a tuple, or a list from outside the method, cannot change. {_STATE}")
        if isinstance(items, types.List) and items.is_precise():
            item = value.dtype if isinstance(value, types.List) and value != items.dtype else value
            if self.unit.unify([items.dtype, item]) != items.dtype:
                raise Refusal(
                    f"this list holds {describe(items.dtype)}, so it cannot take {describe(item)}. "
                    "Start it with values of that type, such as 0.0 and not 0."
                )

    def _attribute(self, what: Meaning, name: str) -> Plan:
        if isinstance(what, Agents):
            return self.agents.attribute(what, name)
        if isinstance(what, Service):
            return self._world_calls.attribute(what, name)
        if isinstance(what, Symbol) and issubclass(what.base, Enum) and name in ("name", "value"):
            return self._of_member(what.base, name)
        if isinstance(what, Parameters) and name in self.dependencies.parameters.get(
            what.representative, ()
        ):
            kind = self.dependencies.parameters[what.representative][name]
            offset = 8 * list(self.dependencies.parameters[what.representative]).index(name)
            return Plan(
                self.values.type_of(kind),
                lambda e, base: self.values.decode(e, kind, e.b.load(pointer(e, base, offset))),
            )
        holder = self._holder(what)
        if holder is Timer:
            raise Refusal(
                "compiled code cannot use a timer's handle. Have its function test a field."
            )
        if not self.dependencies.has_attributes(holder):
            raise Refusal(f"compiled code cannot use {name} of {what}. {_CONSTANTS}")
        return self.member(holder, name, None if isinstance(holder, type | ModuleType) else what)

    def _holder(self, what: Meaning) -> Any:
        if isinstance(what, Families) and len(what.families) == 1:
            return self.values.classes[min(what.families)]
        if isinstance(what, Parameters):
            return self.dependencies.objects[what.representative]
        return what.value if isinstance(what, Static) else None

    def _of_member(self, enum: type[Enum], name: str) -> Plan:
        answers = {code_of(m): self.constant(self.read(m, name), f"{m}.{name}") for m in enum}
        result = self.unit.unify([answer.type for answer in answers.values()])
        if result is None:
            raise Refusal(f"the values of {enum.__name__} are of different types.")

        def emit(e: Emitter, word: Value) -> Value:
            chosen = None
            for code, answer in answers.items():
                value = e.cast(answer.emit(e), answer.type, result)
                this = e.b.icmp_signed("==", word, I64(code))
                chosen = value if chosen is None else e.b.select(this, value, chosen)
            return chosen

        return Plan(result, emit)

    def _call_static(self, value: Any, args: Sequence[Type], names: Sequence[str]) -> Plan:
        if value is stream.refuse:
            site, send = self.send_to_python(args, "random")
            return Plan(NONE, lambda e, *v: (send(e, *v), e.fail_if(BIT(True), SystemError, site)))
        if isinstance(value, FunctionType) and self.dependencies.has_code(value):
            return self.function(value, args, names)
        plan = None
        if value is isinstance and len(args) == 2:
            plan = self.agents.isinstance(*args)
        elif value is type and len(args) == 1:
            plan = self.agents.type(*args)
        elif not names and isinstance(value, Hashable):
            plan = self._operators.plan(value, args)
        if plan is None:
            raise refuse_call(value)
        return plan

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


def _compared(callee: Any, args: Sequence[Type]) -> Sequence[Type]:
    """The operands for which it matters whether they are lists or tuples."""
    if callee is operator.contains:
        items = inner(args[0])
        is_tuple = isinstance(items, types.BaseTuple)
        return [*(items if is_tuple else [getattr(items, "dtype", NONE)]), args[1]]
    return args if callee in _NOT_AS_A_TUPLE and NONE not in args else []


def _unless_none(owner: Type, name: str, plan: Plan) -> Plan:
    if not isinstance(owner, types.Optional):
        return plan

    def emit(e: Emitter, value: Value, *operands: Value) -> Value:
        present, value = e.unwrap(value, owner)
        e.fail_if(e.b.not_(present), AttributeError, f"'NoneType' object has no attribute {name!r}")
        return plan.emit(e, value, *operands)

    return Plan(plan.type, emit)
