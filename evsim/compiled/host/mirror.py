"""The matrix's rules and families, mirrored in compiled memory."""

from ctypes import addressof
from itertools import chain
from typing import Any

from evsim.compiled import layout
from evsim.compiled.dependencies import FamilyLayout
from evsim.compiled.host.distributions import drawing_hook
from evsim.compiled.host.family import CompiledFamily
from evsim.compiled.host.limits import (
    objections_to_family,
    objections_to_rule,
    refuse,
    same_targets,
    unsupported,
)
from evsim.compiled.host.memory import view
from evsim.compiled.host.program import Program
from evsim.compiled.host.runtime import Runtime
from evsim.compiled.methods import DRAWN_ROLES, given_for, take_of
from evsim.engine.kernel.policies import pick_together
from evsim.engine.kernel.queue import rank_of
from evsim.engine.kernel.state import Family, Rule
from evsim.engine.time.ticks import to_ticks
from evsim.model.distribution import Distribution
from evsim.model.errors import ModelError
from evsim.model.policy import ALL, NEAREST, Best, Weighted
from evsim.model.reach import HERE, Links, Shape
from evsim.model.row import Row, WhenBusy
from evsim.service.pathways.walking import followed

MOST_FAMILIES = 2**15 - 1


def policy_code(policy: Any) -> int:
    if isinstance(policy, Best | Weighted):
        return layout.BEST if isinstance(policy, Best) else layout.WEIGHTED
    return layout.NEAREST if policy is NEAREST else layout.UNIFORM


def _cell_size(within: Any) -> float:
    """That which suits a search, or 0."""
    if within is None or isinstance(within, Links):
        return 0.0
    return (
        1.0 if within is HERE else float(within.distance if isinstance(within, Shape) else within)
    )


class CompiledMirror:
    def __init__(self, runtime: Runtime, program: Program) -> None:
        self._runtime = runtime
        self._program = program
        self._groups: dict[str, list[Rule]] = {}  # The first rule of each, by name.
        self._is_installed = False
        self._rated: list[Rule] = []

    def rule_made(self, rule: Rule) -> None:
        runtime, row = self._runtime, rule.row
        refuse(objections_to_rule(rule, runtime.matrix.rules))
        if rule.name not in runtime.tallies:
            runtime.tallies[rule.name] = runtime.memory.new(layout.Tallies)
        is_short = rule.queue is None and not rule.rejoins and row.triage is None
        raw = runtime.memory.new(
            layout.Rule,
            records=runtime.k.short_records if is_short else runtime.k.records,
            tallies=addressof(runtime.tallies[rule.name]),
            index=rule.index,
            name=runtime.codec.text(rule.name),
            occupancy=runtime.codec.text(rule.occupancy),
            within=runtime.regions.code_of(row.within),
            instant=rule.instant,
            duration_label=rule.labels["duration"],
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
            fixed_patience=self._fixed(row.patience, "patience"),
            fixed_linger=self._fixed(row.linger, "linger"),
            fixed_level=0 if callable(row.urgency) else rank_of(float(row.urgency), 0) >> 64,
            queues=rule.queue is not None,
            preempts=bool(row.preempts),
            reserves=bool(row.reserve),
            rejoins=rule.rejoins,
            restarts=rule.restarts,
            selective=rule.selective,
            chooses=row.choose is not None,
            off_duty=rule.off_duty,
        )
        for role in DRAWN_ROLES:
            if isinstance(given := given_for(rule, role), Distribution):
                setattr(raw, role, drawing_hook(runtime.memory, given, rule.labels[role]))
        if rule.begin is not None:  # A step that only releases counts a call too.
            raw.begin = addressof(runtime.memory.new(layout.Hook, label=rule.labels["begin"]))
        runtime.k.reserving |= rule.many
        runtime.k.preempting |= bool(row.preempts)
        runtime.memory.fill(raw.ended, [0] * len(layout.OUTCOMES))
        runtime.rules.append(raw)
        if row.rate is not None:
            self._rated.append(rule)

    def rule_added(self, rule: Rule) -> None:
        runtime, raw = self._runtime, self._runtime.rules[rule.index]
        groups = self._groups.setdefault(rule.name, [])
        first = next((other for other in groups if pick_together(other, rule)), rule)
        if first is rule:
            groups.append(rule)
        raw.group = self._address(first)
        memory = runtime.memory
        if rule.off_duty:
            memory.append(runtime.k.reasons, addressof(raw))
            return
        raw.sources = self._family_at(rule.row.source)
        if rule.families:
            raw.targets = self._family_at(rule.families[0])
            memory.fill(raw.families, [*map(self._family_at, rule.families)])
            memory.fill(raw.places, [*map(self._family_at, rule.places or ())])
        if rule.queue is not None:
            memory.fill(raw.lacking, [addressof(memory.new(layout.Tree)) for _ in rule.families])
        if take := take_of(rule):
            raw.step = runtime.places.step_for(take, self._family_at)
        for family in rule.families if self._is_installed else ():
            self.rules_changed(runtime.matrix.family(family))
        self._program.note_rule()

    def installed(self) -> None:
        """Until now each family was made with all the rules at hand, and so was up to date."""
        self._is_installed = True

    def make_other_families(self) -> bool:
        return self._program.number_families()

    def family_made(self, family: Family) -> None:
        refuse(objections_to_family(family))
        followed(family, family.levels)  # It refuses two pathways.
        if family.number == MOST_FAMILIES:
            raise ModelError(f"A compiled model can have at most {MOST_FAMILIES:,} families.")
        runtime, memory, matrix = self._runtime, self._runtime.memory, self._runtime.matrix
        sources = {matrix.resolve(rule.row.source) for rule in matrix.rules if not rule.off_duty}
        roles = runtime.roles
        decides = bool(roles or family.levels or sources & family.classes)
        shared, kept = roles.columns if roles else None, runtime.step_times
        made = CompiledFamily(
            family, decides, runtime.codec, shared, kept if runtime.k.step else None
        )
        sizes = [*filter(None, (_cell_size(rule.row.within) for rule in family.target_of))]
        made.raw = raw = memory.new(
            layout.Family,
            template=self._template(made),
            number=family.number,
            label=family.label,
            decides=decides,
            cell_size=min(sizes, default=0),
        )
        view(layout.Pool, raw.pool).row_bytes = made.row_bytes
        memory.fill(raw.references, [c.offset for c in made.columns.values() if c.kind.is_agent])
        if roles:
            roles.add_family(made)
            runtime.proxies.fill_new_columns()
        runtime.families.append(made)
        for base in (runtime.families[each.number] for each in family.lineage):
            base.subfamilies.append(made)
            memory.append(base.raw.subfamilies, addressof(raw))
        memory.fill(
            raw.lineage, [addressof(runtime.families[f.number].raw) for f in family.lineage]
        )
        memory.append(runtime.k.families, addressof(raw))
        self.rules_changed(family)
        self._program.note_family(FamilyLayout(family, made.columns, roles is not None))

    def check_change(self, row: Row, who: Any, as_target: bool) -> None:
        if as_target:
            raise same_targets(row)
        for family in self._runtime.families[who.number].subfamilies:
            if not family.decides and row.rate is None:
                raise unsupported(
                    f"add the row {row} for {family.cls.__name__}, which was passive when the run "
                    "began",
                    "Put the row in the model's matrix, and remove it in setup",
                )

    def rules_changed(self, family: Family) -> None:
        memory = self._runtime.memory
        for each in self._runtime.families[family.number].subfamilies:
            levels, raw = each.family.levels, each.raw
            options = [(self._address(r), r is level[-1]) for level in levels for r in level]
            if options or raw.active:  # Speed: most families have few of these, and never had.
                raw.active = bool(options)
                memory.fill(raw.options, [*chain(*options)], words_per_item=2)
                raw.route = self._runtime.places.start_of(each.family)
            if self._rated:
                memory.fill(raw.rated, [*map(self._address, filter(each.family.has, self._rated))])
            if each.family.target_of:
                memory.fill(raw.target_of, [*map(self._address, each.family.target_of)])
                memory.fill(raw.queued_for, [*map(self._address, each.family.queued_for)])

    def _fixed(self, length: Any, what: str) -> int:
        if length is None or callable(length):
            return layout.UNSET
        return self._runtime.clock.round(to_ticks(length, what))

    def _family_at(self, cls: type) -> int:
        return addressof(self._runtime.family(cls).raw)

    def _address(self, rule: Rule) -> int:
        return addressof(self._runtime.rules[rule.index])

    def _template(self, made: CompiledFamily) -> int:
        """The row that new agents are copied from."""
        words = [0] * (made.row_bytes // 8)
        for name, column in made.columns.items():
            if name not in made.fields.required:
                words[column.offset // 8] = made.encode(name, getattr(made.cls, name))
        blank = view(layout.AgentState, template := self._runtime.memory.store(words))
        blank.family, blank.alive = made.family.number, True
        if made.decides:
            blank.next_decision = blank.asked_at = layout.UNSET
        return template
