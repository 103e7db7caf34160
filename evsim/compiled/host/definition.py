"""The engine's Definition Unit, with its rules and families mirrored in compiled memory."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Collection, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any, cast

from evsim.compiled import layout
from evsim.compiled.columns import lay_out
from evsim.compiled.host.class_tests import ClassTests
from evsim.compiled.host.limits import check_row, reach_code, unsupported
from evsim.compiled.host.memory import area_at, view
from evsim.compiled.host.proxies import make_classes
from evsim.compiled.host.views import OUTCOMES, ActivityView, ring
from evsim.compiled.survey import ROLES, Layout, method_of
from evsim.engine.kernel.definition import Definition
from evsim.engine.kernel.policies import _alike
from evsim.engine.kernel.state import Family, Rule
from evsim.engine.kernel.totals import FamilyTotals, RowTotals
from evsim.engine.time.step_time import plain
from evsim.engine.time.ticks import to_ticks
from evsim.model import checks
from evsim.model.errors import ModelError
from evsim.model.model import Model
from evsim.model.policy import ALL, NEAREST, Best, Weighted
from evsim.model.reach import Within
from evsim.model.row import WhenBusy

if TYPE_CHECKING:
    from evsim.compiled.host.kernel import CompiledKernel

MOST_FAMILIES = 2**15 - 1


def policy_code(policy: Any) -> int:
    if isinstance(policy, Best | Weighted):
        return layout.BEST if isinstance(policy, Best) else layout.WEIGHTED
    return layout.NEAREST if policy is NEAREST else layout.UNIFORM


class CompiledRule(Rule):
    def _take_up(self, definition: Any) -> None:
        check_row(self.row)
        self._kernel = kernel = definition.kernel
        patience = self.row.patience
        constant = not (patience is None or callable(patience))
        self.raw = kernel.memory.new(
            layout.Rule,
            index=self.index,
            name=kernel.codec.word(self.name),
            occupancy=kernel.codec.word(self.occupancy),
            within=reach_code(self.row.within),
            when_busy=getattr(layout, WhenBusy(self.when_busy).name),
            holds=self.holds,
            keeps=self.keeps,
            interruptible=self.interruptible,
            many=self.many,
            picky=self.picky,
            takes_all=self.row.count is ALL,
            policy=policy_code(self.row.choose),
            least=min(self.least, layout.NEVER),
            most=min(self.most, layout.NEVER),
            span=layout.UNSET if self.span is None else self.span,
            limit=kernel.clock.round(to_ticks(patience, "patience")) if constant else layout.UNSET,
        )
        kernel.memory.fill(self.raw.ended, [0] * len(OUTCOMES))
        self._ended = (ctypes.c_int64 * len(OUTCOMES)).from_address(
            view(layout.Vector, self.raw.ended).data
        )

    @property
    def tally(self) -> RowTotals:  # type: ignore[override]
        raw = self.raw
        return RowTotals(
            opened=raw.opened,
            started=raw.started,
            ended=dict(zip(OUTCOMES[1:], self._ended[1:], strict=True)),
            running_area=area_at(raw.running_area),
            waiting_area=area_at(raw.waiting_area),
            total_wait=area_at(raw.total_wait),
            longest_wait=raw.longest_wait,
            dropped=raw.dropped,
            starved=raw.starved,
            served=raw.served,
        )

    @property
    def waiters(self) -> Any:  # type: ignore[override]
        return [ActivityView(self._kernel, node.activity) for node in ring(self.raw.waiters)]


class CompiledFamily(Family):
    def _take_up(self) -> None:
        self.kernel: CompiledKernel = cast(CompiledDefinition, self.definition).kernel
        kernel, memory = self.kernel, self.kernel.memory
        for name in self.linear:
            raise unsupported(
                f"use {self.cls.__name__}.{name}, which is a Linear field",
                "Make it a float that an Update changes",
            )
        if not self.classes <= {*self.cls.__mro__}:
            raise unsupported(
                f"use {self.cls.__name__}, as the checkpoint has its own copy of a base",
                "Declare it in the model",
            )
        sources = {self.definition.own(rule.row.source) for rule in self.definition.rules}
        self.has_turns = bool(self.levels or sources & self.classes)
        self.columns, row_bytes = lay_out(self.cls, self.has_turns)
        self.row_bytes = row_bytes
        self.number = len(kernel.families)
        if self.number == MOST_FAMILIES:
            raise ModelError(f"A compiled model can have at most {MOST_FAMILIES:,} families.")
        defaults = {
            column.offset: self.encode(name, getattr(self.cls, name))
            for name, column in self.columns.items()
            if name not in self.required
        }
        template = memory.store([defaults.get(offset, 0) for offset in range(0, row_bytes, 8)])
        blank = view(layout.Member, template)
        blank.family, blank.alive = self.number, True
        if self.has_turns:
            blank.turn = blank.asked_at = layout.UNSET

        reaches = [reach_code(rule.row.within) for rule in self.sought_by]
        sizes = [1.0 if r == layout.HERE else r for r in reaches if r == layout.HERE or r > 0]
        self.raw = memory.new(
            layout.Family,
            template=template,
            has_turns=self.has_turns,
            cell_size=min(sizes, default=0),
        )
        view(layout.Pool, self.raw.pool).row_bytes = row_bytes
        self.mirror_rules()
        memory.fill(
            self.raw.references, [c.offset for c in self.columns.values() if c.kind.is_agent]
        )
        self.fixed: set[str] = set()  # What compiled code takes from the class.
        self.row, self.proxy = make_classes(self, row_bytes)
        self.kin: list[CompiledFamily] = []
        self.members = Members(self)  # type: ignore[assignment]

        for family in self.lineage:
            assert isinstance(family, CompiledFamily)
            family.kin.append(self)
            memory.fill(family.raw.kin, [*map(address_of, family.kin)])
        kernel.families.append(self)
        self.definition.numbered.append(self)
        memory.fill(kernel.k.families, [*map(address_of, kernel.families)])
        kernel.program.meet(Layout(self, self.number, self.columns))

    def mirror_rules(self) -> None:
        options = [(address_of(rule), rule is level[-1]) for level in self.levels for rule in level]
        self.raw.active = bool(options)
        self.kernel.memory.fill(self.raw.options, [*chain(*options)], words_per_item=2)
        self.kernel.memory.fill(self.raw.sought_by, [*map(address_of, self.sought_by)])

    def encode(self, name: str, value: Any) -> int:
        kind, value = self.columns[name].kind, plain(value)
        if (code := self.kernel.codec.encode(kind, value)) is None:
            raise ModelError(
                f"{self.cls.__name__}.{name} is declared as {kind}, so in a compiled run it cannot "
                f"hold {value!r}, of type {type(value).__name__}. Change its annotation, or "
                "convert the value."
            )
        return code

    @property
    def tally(self) -> FamilyTotals:  # type: ignore[override]
        return FamilyTotals(
            living_area=sum(area_at(family.raw.living_area) for family in self.kin),
            busy_of_removed=sum(area_at(family.raw.busy_of_removed) for family in self.kin),
        )


class Members(Collection[Any]):
    """A family's living members, as rows."""

    def __init__(self, family: CompiledFamily) -> None:
        self._family = family

    def __len__(self) -> int:
        return int(self._family.kernel.core.count(self._family.number))

    def __iter__(self) -> Iterator[Any]:
        return (agent._evsim for agent in self._family.kernel.gather(self._family))

    def __contains__(self, row: Any) -> bool:
        return bool(row.alive and row.family in self._family.kin)


class CompiledDefinition(Definition):
    _new_rule = CompiledRule
    _new_family = CompiledFamily

    def __init__(self, model: Model, holding: bool | None, kernel: CompiledKernel) -> None:
        self.kernel = kernel
        self._lots: dict[str, list[Rule]] = {}  # The first rule of each, by name.
        self._running = False
        self.class_tests = ClassTests(self._compiled_functions)
        super().__init__(model, holding, kernel.clock, kernel.world)
        self._running = True

    def install(self, model: Model, rows: Any) -> None:
        super().install(model, rows)
        actions = [update.action for update in model.updates]
        self.class_tests.check(model.setup, *model.measures.values(), *actions)

    def _compiled_functions(self) -> Iterator[Any]:
        methods = (method_of(rule, role) for rule in self.rules for role in ROLES)
        return (getattr(method, "__func__", method) for method in methods)

    def _connect(self, rule: Any) -> None:
        super()._connect(rule)
        lots = self._lots.setdefault(rule.name, [])
        lot = next((other for other in lots if _alike(other, rule)), rule)
        if lot is rule:
            lots.append(rule)
        rule.raw.lot = address_of(lot)
        if rule.target is not None:
            rule.raw.sources = address_of(self.family(rule.row.source))
            rule.raw.targets = address_of(self.family(rule.target))
            if self._running:
                self._mirror(self.family(rule.target))
        self.kernel.program.meet_rule()

    def assign_to_family(self, rule: Rule, family: Family, present: bool) -> None:
        super().assign_to_family(rule, family, present)
        self._mirror(family)

    def _mirror(self, family: Any) -> None:
        for kind in family.kin:
            kind.mirror_rules()

    def move(self, agent: Any, x: float, y: float) -> None:
        x, y = checks.number(x, "x"), checks.number(y, "y")
        self.kernel.core.move(ctypes.addressof(agent), x, y)

    def search(
        self, family: Any, within: Within, varying: bool = False
    ) -> Callable[[Any], list[Any]]:
        return lambda row: [
            agent._evsim
            for agent in self.kernel.gather(family, ctypes.addressof(row), reach_code(within))
        ]


def address_of(mirrored: Any) -> int:
    return ctypes.addressof(mirrored.raw)
