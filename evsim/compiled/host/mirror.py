"""The matrix's rules and families, mirrored in compiled memory."""

from ctypes import addressof
from itertools import chain
from typing import Any

from evsim.compiled import layout
from evsim.compiled.dependencies import FamilyLayout
from evsim.compiled.host.family import CompiledFamily
from evsim.compiled.host.limits import (
    check_family,
    check_rule,
    reach_code,
    same_targets,
    unsupported,
)
from evsim.compiled.host.memory import view
from evsim.compiled.host.program import Program
from evsim.compiled.host.proxies import make_classes
from evsim.compiled.host.runtime import Runtime
from evsim.engine.kernel.policies import pick_together
from evsim.engine.kernel.state import Family, Rule
from evsim.engine.time.ticks import to_ticks
from evsim.model.errors import ModelError
from evsim.model.policy import ALL, NEAREST, Best, Weighted
from evsim.model.row import Row, WhenBusy

MOST_FAMILIES = 2**15 - 1


def policy_code(policy: Any) -> int:
    if isinstance(policy, Best | Weighted):
        return layout.BEST if isinstance(policy, Best) else layout.WEIGHTED
    return layout.NEAREST if policy is NEAREST else layout.UNIFORM


class CompiledMirror:
    def __init__(self, runtime: Runtime, program: Program) -> None:
        self._runtime = runtime
        self._program = program
        self._groups: dict[str, list[Rule]] = {}  # The first rule of each, by name.

    def rule_made(self, rule: Rule) -> None:
        check_rule(rule)
        runtime, patience = self._runtime, layout.UNSET
        if not (rule.row.patience is None or callable(rule.row.patience)):
            patience = runtime.clock.round(to_ticks(rule.row.patience, "patience"))
        if rule.name not in runtime.tallies:
            runtime.tallies[rule.name] = runtime.memory.new(layout.Tallies)
        raw = runtime.memory.new(
            layout.Rule,
            tallies=addressof(runtime.tallies[rule.name]),
            index=rule.index,
            name=runtime.codec.text(rule.name),
            occupancy=runtime.codec.text(rule.occupancy),
            within=reach_code(rule.row.within),
            when_busy=getattr(layout, WhenBusy(rule.when_busy).name),
            holds=rule.holds,
            keeps=rule.keeps,
            interruptible=rule.interruptible,
            many=rule.many,
            uses_policy=rule.uses_policy,
            takes_all=rule.row.count is ALL,
            keeps_place=rule.keeps_place,
            policy=policy_code(rule.row.choose),
            least=min(rule.least, layout.NEVER),
            most=min(rule.most, layout.NEVER),
            fixed_duration=layout.or_unset(rule.fixed_duration),
            fixed_patience=patience,
        )
        runtime.memory.fill(raw.ended, [0] * len(layout.OUTCOMES))
        runtime.rules.append(raw)

    def rule_added(self, rule: Rule) -> None:
        runtime, raw = self._runtime, self._runtime.rules[rule.index]
        groups = self._groups.setdefault(rule.name, [])
        first = next((other for other in groups if pick_together(other, rule)), rule)
        if first is rule:
            groups.append(rule)
        raw.group = self._address(first)
        if rule.target is not None:
            raw.sources = addressof(runtime.family(rule.row.source).raw)
            raw.targets = addressof(runtime.family(rule.target).raw)
            self.rules_changed(runtime.matrix.family(rule.target))
        self._program.note_rule()

    def family_made(self, family: Family) -> None:
        check_family(family)
        if family.number == MOST_FAMILIES:
            raise ModelError(f"A compiled model can have at most {MOST_FAMILIES:,} families.")
        runtime, memory, matrix = self._runtime, self._runtime.memory, self._runtime.matrix
        sources = {matrix.resolve(rule.row.source) for rule in matrix.rules}
        decides = bool(family.levels or sources & family.classes)
        made = CompiledFamily(family, decides, runtime.codec)
        reaches = [reach_code(rule.row.within) for rule in family.target_of]
        sizes = [1.0 if r == layout.HERE else r for r in reaches if r == layout.HERE or r > 0]
        made.raw = raw = memory.new(
            layout.Family,
            template=self._template(made),
            label=family.label,
            decides=decides,
            cell_size=min(sizes, default=0),
        )
        view(layout.Pool, raw.pool).row_bytes = made.row_bytes
        memory.fill(raw.references, [c.offset for c in made.columns.values() if c.kind.is_agent])
        make_classes(made, runtime.step_times if runtime.k.step else None)
        runtime.families.append(made)
        for base in (runtime.families[each.number] for each in family.lineage):
            base.subfamilies.append(made)
            memory.fill(base.raw.subfamilies, [addressof(each.raw) for each in base.subfamilies])
        memory.fill(runtime.k.families, [addressof(each.raw) for each in runtime.families])
        self.rules_changed(family)
        self._program.note_family(FamilyLayout(family, made.columns))

    def check_change(self, row: Row, who: Any, as_target: bool) -> None:
        if as_target:
            raise same_targets(row)
        for family in self._runtime.families[who.number].subfamilies:
            if not family.decides:
                raise unsupported(
                    f"add the row {row} for {family.cls.__name__}, which was passive when the run "
                    "began",
                    "Put the row in the model's matrix, and remove it in setup",
                )

    def rules_changed(self, family: Family) -> None:
        memory = self._runtime.memory
        for each in self._runtime.families[family.number].subfamilies:
            levels = each.family.levels
            options = [(self._address(r), r is level[-1]) for level in levels for r in level]
            each.raw.active = bool(options)
            memory.fill(each.raw.options, [*chain(*options)], words_per_item=2)
            memory.fill(each.raw.target_of, [*map(self._address, each.family.target_of)])

    def _address(self, rule: Rule) -> int:
        return addressof(self._runtime.rules[rule.index])

    def _template(self, made: CompiledFamily) -> int:
        """The row that new agents are copied from."""
        defaults = {
            column.offset: made.encode(name, getattr(made.cls, name))
            for name, column in made.columns.items()
            if name not in made.fields.required
        }
        words = [defaults.get(offset, 0) for offset in range(0, made.row_bytes, 8)]
        blank = view(layout.AgentState, template := self._runtime.memory.store(words))
        blank.family, blank.alive = made.family.number, True
        if made.decides:
            blank.next_decision = blank.asked_at = layout.UNSET
        return template
