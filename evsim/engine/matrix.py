"""Changes to the matrix during a run. The `Model` is never touched."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from evsim.engine.family import Family
from evsim.engine.rule import Rule
from evsim.engine.state import State
from evsim.model.agent import Agent
from evsim.model.errors import ModelError
from evsim.model.row import Row

if TYPE_CHECKING:
    from evsim.engine.kernel import Kernel

Who = Family | State


class Matrix:
    """A change is for a family or for one agent, as a source or as a target.

    The latest that covers an agent stands.
    """

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._definition = kernel.definition

    def add(self, row: Row, who: Who | None, as_target: bool) -> None:
        definition = self._definition
        sources, targets = self._part(who, row.source), self._part(who, row.target)
        if sources is not None and not as_target:
            for rule in definition.rules_of(row):
                if who is None:
                    self._reset_targets(rule)
                self.change(rule, sources, True)
        elif targets is not None:
            for rule in definition.rules_of(row):
                self._add_for_target(rule, targets)
        else:
            assert who is not None
            name = repr(who.agent) if isinstance(who, State) else who.cls.__name__
            sides = [row.target] if as_target else [row.source, row.target]
            families = " or ".join(dict.fromkeys(side.__name__ for side in sides if side))
            reason = f"which is no {families}" if families else "as the row has no target"
            raise ModelError(f"The row {row} cannot be added for {name}, {reason}.")

    def remove(self, rules: Sequence[Rule], who: Who | None, as_target: bool) -> list[Rule]:
        """Gives those that `who`, or some of it, had."""
        parts = {
            rule: part
            for rule in rules
            if (part := self._part(who, rule.target if as_target else rule.row.source))
        }
        if as_target:
            return [r for r in parts if self.change_targets(r, parts[r], False) and self._given(r)]
        removed = [rule for rule in parts if self.change(rule, parts[rule], False)]
        for rule in rules if who is None else ():
            self._reset_targets(rule)
        return removed

    def is_source(self, who: Who | None, rules: Sequence[Rule]) -> bool:
        """Whether `who`, or some of it, is in the source family of any of the rules."""
        return any(self._part(who, rule.row.source) for rule in rules)

    def _part(self, who: Who | None, side: type[Agent] | None) -> Who | None:
        """As much of `who` as is in one of a row's two families. None stands for everybody."""
        if side is None:
            return None
        family = self._definition.family(side)
        if who is None or who in family.lineage:
            return family
        return who if family in (who if isinstance(who, Family) else who.family).lineage else None

    def _given(self, rule: Rule) -> bool:
        """Whether the row has any source."""
        sources = self._definition.family(rule.row.source).members
        return any(rule.scopes.values()) or any(self._definition.has(a, rule) for a in sources)

    def _reset_targets(self, rule: Rule) -> None:
        if rule.target is not None and rule.target_scopes:
            self.change_targets(rule, self._definition.family(rule.target), True)

    def _add_for_target(self, rule: Rule, who: Who) -> None:
        assert rule.target is not None
        if not self._given(rule):
            self.change_targets(rule, self._definition.family(rule.target), False)
            self.change(rule, self._definition.family(rule.row.source), True)
        self.change_targets(rule, who, True)

    def change_targets(self, rule: Rule, who: Who, present: bool) -> bool:
        """Whether `who`, or some of it, could undergo the row before."""
        kernel, definition = self._kernel, self._definition
        agents = [who] if isinstance(who, State) else [*who.in_order()]
        before = {agent: rule.can_target(agent) for agent in agents}
        given = isinstance(who, Family) and any(
            rule.can_target_family(kind.classes)
            for kind in (who, *map(definition.family, rule.target_scopes))
            if who in kind.lineage
        )
        definition.assign_to_targets(rule, who, present)
        changed = [agent for agent in agents if before[agent] != present]
        for agent in changed:
            if present:
                kernel.show(agent)
            else:
                self._end_lost_candidacies(agent)
        if present and changed:
            near = definition.sources_near(rule, who) if isinstance(who, State) else None
            for source in definition.family(rule.row.source).in_order() if near is None else near:
                if definition.has(source, rule):
                    kernel.rouse(source)
        return given or any(before.values())

    def change(self, rule: Rule, who: Who, present: bool) -> bool:
        """Whether `who`, or some of it, had the row before."""
        definition, given = self._definition, False
        if isinstance(who, State):
            agents, before = [who], {who: definition.has(who, rule)}
            definition.assign_to_agent(rule, who, present)
        else:
            agents = [*who.in_order()]
            before = {agent: definition.has(agent, rule) for agent in agents}
            # A family has a row even while it has no members.
            given = who.has(rule) or any(
                on and who in definition.family(cls).lineage for cls, on in rule.scopes.items()
            )
            definition.assign_to_family(rule, who, present)
        for agent in agents:
            if present and not before[agent]:
                self._kernel.rouse(agent)
            elif not present:
                self._end_lost_wait(agent)
        return given or any(before.values())

    def become(self, agent: State, family: Family, values: dict[str, Any]) -> None:
        kernel, before = self._kernel, _undergone(agent)
        try:
            agent.agent.__class__ = family.cls
        except TypeError:
            raise ModelError(
                f"{agent.agent!r} cannot become a {family.cls.__name__}: their __slots__ differ."
            ) from None
        kernel.ledger.recast(agent, family)
        self._definition.recast(agent, family, values)
        self._end_lost_candidacies(agent)
        if not _undergone(agent) <= before:
            kernel.show(agent)
        kernel.rouse(agent)
        self._end_lost_wait(agent)

    def _end_lost_candidacies(self, agent: State) -> None:
        for wait in [*(agent.waiters or ())]:
            if wait.rule not in agent.family.sought_by or not wait.rule.can_target(agent):
                self._kernel.waiting.strike(wait, agent)

    def _end_lost_wait(self, agent: Any) -> None:
        claim = agent.claim
        waiting = claim is not None and claim.start is None and claim.source.id == agent.id
        if waiting and not self._definition.has(agent, claim.rule):
            self._kernel.interrupt(agent)


def _undergone(agent: State) -> set[Rule]:
    return {rule for rule in agent.family.sought_by if rule.can_target(agent)}
