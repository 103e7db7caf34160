"""Calls to a modeller's functions, methods and properties."""

from collections.abc import Sequence
from inspect import getattr_static, signature
from types import FunctionType
from typing import Any

from evsim.compiled.compiler.bridge import Handle, Plan, Refusal, Type, Unit
from evsim.compiled.compiler.constants import ConstantPlanner
from evsim.compiled.compiler.handles import Agents, Meaning, Method, Static
from evsim.compiled.compiler.instrumentation import Instrumentation
from evsim.compiled.dependencies import FUNCTION_PARTS, METHODS, Dependencies, is_own
from evsim.inspection.usage import ABSENT
from evsim.model.errors import suggest


class FunctionPlanner(ConstantPlanner):
    def __init__(self, unit: Unit, dependencies: Dependencies) -> None:
        super().__init__(unit, dependencies)
        self._instrumenters: dict[FunctionType, Instrumentation] = {}

    def is_modellers(self, function: FunctionType) -> bool:
        return self.dependencies.knows(function)

    def instrumenter(self, function: FunctionType) -> Instrumentation | None:
        if function not in self._instrumenters and self.is_modellers(function):
            self._instrumenters[function] = Instrumentation(self, function)
        return self._instrumenters.get(function)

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
