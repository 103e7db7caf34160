"""Compiling a modeller's methods, from their own bytecode."""

import operator
from collections.abc import Hashable, Sequence
from enum import Enum
from types import FunctionType, ModuleType
from typing import Any

from evsim.compiled.compiler import library
from evsim.compiled.compiler.agents import AgentPlans
from evsim.compiled.compiler.bridge import (
    BIT,
    COMPARISONS,
    I64,
    Emitter,
    Handle,
    Plan,
    Refusal,
    Targets,
    Type,
    Unit,
    Value,
    has_constant_list,
    types,
)
from evsim.compiled.compiler.emitting import FLOAT, NONE, describe, inner, is_number, meaning
from evsim.compiled.compiler.functions import FunctionPlanner
from evsim.compiled.compiler.handles import (
    WORLD,
    Agents,
    Families,
    Lattice,
    Meaning,
    Method,
    Parameters,
    Service,
    Static,
    Symbol,
)
from evsim.compiled.compiler.subset import refuse_call
from evsim.compiled.compiler.world_calls import WorldCalls
from evsim.compiled.dependencies import MOST_ITEMS, Dependencies
from evsim.compiled.kinds import code_of
from evsim.engine.processes.timers import Timer
from evsim.engine.randomness import stream
from evsim.model.distribution import Distribution
from evsim.model.reach import Moore, VonNeumann

_STATE = "Keep what changes in agents' fields."
_CONSTANTS = "A constant must be a number, a tuple, or text or an enum member to test with ==."
_AS_LIST = "Loop over it, or copy it with list(target)."
# What a list would do, but a tuple would refuse or do differently.
_NOT_AS_A_LIST = [getattr(operator, name) for name in ("eq", "ne", "add", "iadd", "imul")]
# What tells a tuple from a list or a set.
_NOT_AS_A_TUPLE = [*_NOT_AS_A_LIST, *COMPARISONS]
# Numba's own cannot compare agents, texts or enum members.
_SEARCHES = {
    (types.List, "index"): library.index_in,
    (types.List, "count"): library.count_in,
    (types.List, "remove"): library.remove_from,
}


class ModelPlanner(FunctionPlanner):
    def __init__(self, unit: Unit, dependencies: Dependencies) -> None:
        super().__init__(unit, dependencies)
        self.agents = AgentPlans(self)
        self._world_calls = WorldCalls(self, self.agents)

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
        if isinstance(what, Agents) and name == "__class__":
            return self.agents.type(owner)
        return _unless_none(owner, name, self._attribute(what, name)) if what else None

    def assignment(self, owner: Type, name: str, value: Type) -> Plan | None:
        what = meaning(owner)
        if not isinstance(what, Agents):
            raise Refusal(f"compiled code cannot set {name} on {describe(owner)}. {_STATE}")
        return _unless_none(owner, name, self.agents.assignment(what, name, value))

    def call(self, callee: Any, args: Sequence[Type], names: Sequence[str]) -> Plan | None:
        if isinstance(callee, types.BoundFunction) and callee.typing_key in _SEARCHES:
            return self._search(callee.this, _SEARCHES[callee.typing_key], args)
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
            plan = None if names else self.operators.plan(callee, args)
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

    def _search(self, items: Type, search: Any, args: Sequence[Type]) -> Plan | None:
        if not items.is_precise():  # What it holds is still to be inferred.
            return None
        if len(args) == 1:
            return self.function(search, [items, *args])
        if search is library.index_in and meaning(items.dtype):
            raise Refusal("index takes no start or stop for this list. Search a slice.")
        return None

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
        if isinstance(what, Parameters):
            parameters = self.dependencies.parameters.get(what.representative, {})
            if name in parameters:
                return self.values.stored(parameters[name], 8 * list(parameters).index(name))
        holder = self._holder(what)
        if holder is Timer:
            raise Refusal(
                "compiled code cannot use a timer's handle. Have its function test a field."
            )
        if not self.dependencies.has_attributes(holder):
            raise Refusal(f"compiled code cannot use {name} of {what}. {_CONSTANTS}")
        plan = self.member(holder, name, None if isinstance(holder, type | ModuleType) else what)
        if not (isinstance(what, Families) and self.values.is_changing):
            return plan

        def emit(e: Emitter, family: Value) -> Value:
            changed = e.b.icmp_signed("!=", family, I64(min(what.families)))
            message = f"This agent has changed its family. Write agent.{name}, not its type's."
            e.fail_if(changed, TypeError, message)
            return plan.emit(e, family)

        return Plan(plan.type, emit)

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
        if isinstance(value, Distribution) and type(value).__call__ is Distribution.__call__:
            return self._draw(value, args, names)
        plan = None
        if value is isinstance and len(args) == 2:
            plan = self.agents.isinstance(*args)
        elif value is type and len(args) == 1:
            plan = self.agents.type(*args)
        elif (value is Moore or value is VonNeumann) and len(args) == 1 and is_number(args[0]):
            shape = Handle(Lattice(value))
            plan = Plan(
                shape, lambda e, distance: e.b.bitcast(e.cast(distance, args[0], FLOAT), I64)
            )
        elif not names and isinstance(value, Hashable):
            plan = self.operators.plan(value, args)
        if plan is None:
            raise refuse_call(value)
        return plan

    def _draw(self, distribution: Distribution, args: Sequence[Type], names: Sequence[str]) -> Plan:
        if names or not args or meaning(args[-1]) != WORLD:
            raise Refusal(f"to draw from {distribution!r}, call it with the world.")
        too_long = len(getattr(distribution, "values", ())) > MOST_ITEMS
        if too_long or not self.dependencies.has_attributes(distribution):
            raise Refusal(
                f"a method cannot draw from {distribution!r}. Use a distribution of evsim.service, "
                f"with at most {MOST_ITEMS:,} values."
            )
        random = self._world_calls.attribute(WORLD, "random")
        method = self.read(distribution, "_evsim_draw")
        draw = self.function(method, [Handle(Static(distribution)), random.type])
        return Plan(draw.type, lambda e, *values: draw.emit(e, I64(0), random.emit(e, values[-1])))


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
