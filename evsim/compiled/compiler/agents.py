"""Agents in compiled code. Where a variable's families differ, the choice is made at run time."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from typing import Any

from evsim.compiled.columns import Column
from evsim.compiled.compiler.bridge import BIT, Emitter, Handle, Plan, Refusal, Type, Value, types
from evsim.compiled.compiler.emitting import (
    BOOL,
    NONE,
    declared_type,
    describe,
    load,
    meaning,
    pointer,
)
from evsim.compiled.compiler.functions import FunctionPlanner
from evsim.compiled.compiler.handles import Agents, Families, Method
from evsim.compiled.compiler.values import is_among
from evsim.compiled.dependencies import read
from evsim.compiled.kinds import Kind
from evsim.compiled.layout import AgentState, fields
from evsim.inspection.usage import ABSENT
from evsim.model import checks
from evsim.model.agent import READ_ONLY, Agent
from evsim.model.errors import suggest

_UNUSABLE = (
    "This agent has changed its family, and compiled code cannot use {0!r} of the new one. Give "
    "{0!r} one type in both, within the compiled subset."
)


class AgentPlans:
    def __init__(self, planner: FunctionPlanner) -> None:
        self._planner = planner
        self._values = planner.values
        self._layouts = planner.dependencies.layouts

    def attribute(self, what: Agents, name: str) -> Plan:
        if name in READ_ONLY:
            kind = declared_type(fields(AgentState)[name].kind)
            return Plan(kind, lambda e, agent: load(e, agent, AgentState, name))
        if shared := self.shared_column(what, name):
            return self._values.field(shared, name)

        def plan(cls: Any, agents: Agents) -> Plan:
            column = self._layouts[cls].columns.get(name)
            if column is None:
                self._refuse_python_field(cls, name)
                for number in sorted(agents.families):  # Any of them could change on its own.
                    self._planner.read(self._values.classes[number], name)
                return self._planner.member(cls, name, agents)
            return self._values.field(column, name)

        return self._by_family(what, name, plan)

    def assignment(self, what: Agents, name: str, value: Type) -> Plan:
        if name in READ_ONLY:
            raise Refusal(f"an agent's {name} cannot be set. {READ_ONLY[name]}")

        def plan(cls: Any, agents: Agents) -> Plan:
            column = self._layouts[cls].columns.get(name)
            if column is None:
                self._refuse_python_field(cls, name)
                raise Refusal(f"{cls.__name__}.{name} is not a field. Set a field, not a property.")
            encode = self._values.encoder(column.kind, value, f"{cls.__name__}.{name}")
            return Plan(
                NONE, lambda e, a, new: e.b.store(encode(e, new), pointer(e, a, column.offset))
            )

        if self.shared_column(what, name):  # An agent keeps it, whatever it becomes.
            return plan(self._values.classes[min(self._known_groups(what, name)[0])], what)
        return self._by_family(what, name, plan)

    def shared_column(self, what: Agents, name: str) -> Column | None:
        """In a run whose agents change their family: the one place of a field, if it has one."""
        groups = self._known_groups(what, name) if self._values.is_changing else []
        found: list[Any] = [
            self._layouts[self._values.classes[min(group)]].columns.get(name) for group in groups
        ]
        if not all(found) or len({column.offset for column in found}) != 1:
            return None
        return Column(found[0].kind if len(found) == 1 else Kind(Agent, True), found[0].offset)

    def method(self, what: Agents, name: str, args: Sequence[Type], names: Sequence[str]) -> Plan:
        def plan(cls: Any, agents: Agents) -> Plan:
            method = self._planner.read(cls, name)
            return self._planner.function(method, [Handle(agents), *args], names)

        return self._by_family(what, name, plan)

    def isinstance(self, subject: Type, wanted: Type) -> Plan:
        classes = [
            meaning(kind) for kind in (wanted if isinstance(wanted, types.BaseTuple) else [wanted])
        ]
        numbers = [n for each in classes if isinstance(each, Families) for n in each.families]
        if len(numbers) != len(classes) or not (
            subject == NONE or isinstance(meaning(subject), Agents)
        ):
            raise Refusal("isinstance takes an agent, and a family or a tuple of families by name.")
        families = frozenset().union(
            *(self._values.under(self._values.classes[n]) for n in numbers)
        )

        def emit(e: Emitter, value: Value, _: Value) -> Value:
            result = e.variable(BOOL)
            e.b.store(BIT(False), result)
            if subject != NONE:
                present, agent = e.unwrap(value, subject)
                with e.b.if_then(present):
                    e.b.store(is_among(e, agent, families), result)
            return e.b.load(result)

        return Plan(BOOL, emit)

    def type(self, subject: Type) -> Plan:
        what = meaning(subject)
        if not isinstance(what, Agents):
            raise Refusal(f"type() takes an agent, not {describe(subject)}.")
        family = Handle(Families(what.families))
        if not isinstance(subject, types.Optional):
            return Plan(family, lambda e, agent: load(e, agent, AgentState, "family"))

        def emit(e: Emitter, value: Value) -> Value:
            """None stands for its own type, which is equal to no family."""
            present, agent = e.unwrap(value, subject)
            number = e.variable(family)
            with e.b.if_then(present):
                e.b.store(load(e, agent, AgentState, "family"), number)
            return e.wrap(family, present, e.b.load(number))

        return Plan(types.Optional(family), emit)

    def _by_family(self, what: Agents, name: str, plan: Callable[[Any, Agents], Plan]) -> Plan:
        """One plan for each group of families that treat `name` alike, chosen by the agent's."""
        groups = self._known_groups(what, name)
        classes = [self._values.classes[number] for number in sorted(what.families)]
        if not groups:
            known = [name for cls in classes for name in dir(cls) if not name.startswith("_")]
            raise Refusal(f"{classes[0].__name__} has no field {name!r}. {suggest(name, known)}")
        plans = {group: plan(self._values.classes[min(group)], Agents(group)) for group in groups}
        if groups == [what.families] and not self._values.is_changing:
            return plans[what.families]
        result = self._planner.unit.unify([each.type for each in plans.values()])
        if result is None:
            kinds = " and ".join(describe(each.type) for each in plans.values())
            raise Refusal(f"{name} is {kinds} in different families. Give it one type.")

        unusable = frozenset[int]()
        if self._values.is_changing:
            plans, unusable = self._with_later_families(plans, result, name, plan)

        def emit(e: Emitter, agent: Value, *operands: Value) -> Value:
            if unusable:
                e.fail_if(is_among(e, agent, unusable), TypeError, _UNUSABLE.format(name))
            missing = e.b.not_(is_among(e, agent, frozenset().union(*plans)))
            e.fail_if(missing, AttributeError, f"This agent's family has no attribute {name!r}")
            answer = e.variable(result)
            for group, each in plans.items():
                with e.b.if_then(is_among(e, agent, group)):
                    value = each.emit(e, agent, *operands)
                    value = e.none() if each.type == NONE else value
                    e.b.store(e.widen(value, each.type, result), answer)
            return e.b.load(answer)

        return Plan(result, emit)

    def _with_later_families(
        self,
        plans: dict[frozenset[int], Plan],
        result: Type,
        name: str,
        plan: Callable[[Any, Agents], Plan],
    ) -> tuple[dict[frozenset[int], Plan], frozenset[int]]:
        """The plans for whatever the agent may have become, and the families that have none.

        Those are not refused, as an unrelated family may well use the name for something else.
        """
        found, unusable = {}, frozenset[int]()
        for group in self._groups(self._values.classes, name):
            chosen = next((plans[each] for each in plans if each <= group), None)
            if chosen is None:
                with suppress(Refusal, TypeError, AttributeError):
                    other = plan(self._values.classes[min(group)], Agents(group))
                    are_methods = all(isinstance(meaning(t), Method) for t in (result, other.type))
                    if are_methods or self._planner.unit.unify([result, other.type]) == result:
                        chosen = other
            if chosen is None:
                unusable |= group
            else:
                found[group] = chosen
        return found, unusable

    def _known_groups(self, what: Agents, name: str) -> list[frozenset[int]]:
        # A branch that isinstance guards may name a field of a family that this row never meets.
        return self._groups(what.families, name) or self._groups(self._values.classes, name)

    def _groups(self, numbers: Any, name: str) -> list[frozenset[int]]:
        groups: dict[Hashable, set[int]] = defaultdict(set)
        for number in sorted(numbers):
            cls = self._values.classes[number]
            column, value = self._layouts[cls].columns.get(name), read(cls, name)
            if column or value is not ABSENT or name in checks.annotated(cls):
                groups[column or id(value)].add(number)
        return [frozenset(group) for group in groups.values()]

    def _refuse_python_field(self, cls: Any, name: str) -> None:
        if name in checks.annotated(cls) and not isinstance(read(cls, name), property):
            raise Refusal(
                f"{cls.__name__}.{name} is not a number, a boolean, text, an enum or an agent, so "
                "only setup, measures and timers can use it. Use one field for each value."
            )
