"""Changes to the matrix and to an agent's family during a run. The `Model` is never touched."""

from collections.abc import Sequence
from typing import Any, cast

from evsim.engine.interface import AnyKernel, FullKernel
from evsim.engine.kernel.state import AgentState, Family, Rule
from evsim.engine.matrix import name_key, names_of, no_such_row
from evsim.model import checks
from evsim.model.agent import Agent
from evsim.model.errors import ModelError
from evsim.model.row import Row, Update

Who = Family | AgentState


class Changes:
    """A change is for a family or for one agent, as a source or as a target.

    The latest that covers an agent stands.
    """

    def __init__(self, kernel: AnyKernel) -> None:
        self._kernel = kernel
        self._full = cast(FullKernel, kernel)  # Another kernel refuses the changes that use it.
        self._matrix = kernel.matrix
        # The rules whose latest change took them from everybody.
        self._gone: set[Rule] = set()

    def add_row(self, row: Any, who: Any, as_target: bool) -> None:
        row, tracker = self._matrix.resolve(row), self._kernel.population.tracker
        if isinstance(row, Update) and who is None:
            self._kernel.updates.add(row)
        elif not isinstance(row, Row):
            raise ModelError(
                f"add_row takes a Row, or an Update for its whole family, not {row!r}."
            )
        elif not isinstance(who, Agent) or who.alive:
            if tracker is not None and who is not None and not as_target:
                tracker.check_source(who, [row])
            self._add(row, self.scope(who), as_target)

    def remove_row(self, row: Any, who: Any, as_target: bool) -> list[Row | Update]:
        """Gives those that were taken."""
        scope, (rules, updates) = self.scope(who), self._named(row)
        if who is not None:
            if (tracker := self._kernel.population.tracker) is not None and not as_target:
                tracker.check_source(who, [rule.row for rule in rules])
            covered = [u for u in updates if scope in self._matrix.family(u.source).lineage]
            if updates and not (covered or rules):
                raise ModelError(
                    f"The update {updates[0]} can be removed only for its whole family."
                )
            updates = [] if as_target else covered
            # Not row by row, or a sheep that stops eating could no longer be eaten.
            as_target |= not (covered or any(self._part(scope, r.row.source) for r in rules))
        updates = [update for update in updates if self._kernel.updates.remove(update)]
        alive = not isinstance(who, Agent) or who.alive
        removed = self._remove(rules, scope, as_target) if alive else []
        return [*dict.fromkeys([rule.row for rule in removed]), *updates]

    def scope(self, who: Any) -> Any:
        """The family of a class, the state of an agent, or None."""
        if who is None:
            return None
        return self._matrix.family(who) if isinstance(who, type) else self._matrix.state_of(who)

    def _named(self, row: Any) -> tuple[list[Rule], list[Update]]:
        matrix, wanted = self._matrix, name_key(self._matrix.resolve(row))
        known = [*self._kernel.updates.actions, *self._kernel.updates.removed]
        rules = [*matrix.named(row)]
        updates = [u for u in known if wanted in names_of(u, u.action, u.name)]
        if not (rules or updates):
            if not isinstance(row, Row | Update):
                raise no_such_row(row, [r.name for r in matrix.rules] + [u.name for u in known])
            if str(row) in map(str, [*[rule.row for rule in matrix.rules], *known]):
                raise ModelError(
                    f"This run has {row}, but as another object. Pass that one, which world.rows "
                    "gives, or the interaction's class or name."
                )
        return rules, updates

    def _add(self, row: Row, who: Who | None, as_target: bool) -> None:
        matrix = self._matrix
        sources, targets = self._part(who, row.source), self._target_part(who, row)
        if sources is not None and not as_target:
            self._check(row, sources, False)
            for rule in matrix.rules_of(row):
                if who is None:
                    self._reset_targets(rule)
                self._change(rule, sources, True)
        elif targets is not None:
            self._check(row, targets, True)
            for rule in matrix.rules_of(row):
                self._add_for_target(rule, targets)
        else:
            assert who is not None
            name = repr(who.agent) if isinstance(who, AgentState) else who.cls.__name__
            sides = row.families if as_target else (row.source, *row.families)
            families = " or ".join(dict.fromkeys([side.__name__ for side in sides]))
            reason = f"which is no {families}" if families else "as the row has no target"
            raise ModelError(f"The row {row} cannot be added for {name}, {reason}.")

    def _remove(self, rules: Sequence[Rule], who: Who | None, as_target: bool) -> list[Rule]:
        """Gives those that `who`, or some of it, had."""
        if not as_target:
            rules = self._not_yet_removed(rules, who)
        parts = {
            rule: part
            for rule in rules
            if (
                part := self._target_part(who, rule.row)
                if as_target
                else self._part(who, rule.row.source)
            )
        }
        if as_target:
            for rule, part in parts.items():
                self._check(rule.row, part, True)
            return [r for r in parts if self._change_targets(r, parts[r], False) and self._given(r)]
        removed = []
        for rule, part in parts.items():
            if who is None and rule.hooks.reassigned is None:
                self._gone.add(rule)  # First, as an `abandon` may give it back.
            if self._change(rule, part, False):
                removed.append(rule)
        for rule in rules if who is None else ():
            self._reset_targets(rule)
        return removed

    def _not_yet_removed(self, rules: Sequence[Rule], who: Who | None) -> Sequence[Rule]:
        """Speed: a class or a name may mean thousands of rows that came and went."""
        if who is None:
            return [rule for rule in rules if rule not in self._gone]
        if isinstance(who, AgentState) and (own := who.own_rules):
            return [r for r in rules if r not in own or own[r] or r.hooks.reassigned is not None]
        return rules

    def _check(self, row: Row, who: Who, as_target: bool) -> None:
        if self._matrix.mirror is not None:
            self._matrix.mirror.check_change(row, who, as_target)

    def _part(self, who: Who | None, side: type[Agent] | None) -> Who | None:
        """As much of `who` as is in one of a row's two families. None stands for everybody."""
        if side is None:
            return None
        family = self._matrix.family(side)
        if who is None or who in family.lineage:
            return family
        return who if family in (who if isinstance(who, Family) else who.family).lineage else None

    def _target_part(self, who: Who | None, row: Row) -> Who | None:
        """The same for its targets. If it covers several of their families, it stays whole."""
        parts = {part for family in row.families if (part := self._part(who, family))}
        if len(parts) > 1:
            return who or self._matrix.family(Agent)
        return parts.pop() if parts else None

    def _given(self, rule: Rule) -> bool:
        """Whether the row has any source."""
        sources = self._kernel.population.members(self._matrix.family(rule.row.source))
        return any(rule.scopes.values()) or any(self._matrix.has(a, rule) for a in sources)

    def _reset_targets(self, rule: Rule) -> None:
        if rule.target is not None and rule.target_scopes:
            self._change_targets(rule, self._matrix.family(rule.target), True)

    def _add_for_target(self, rule: Rule, who: Who) -> None:
        assert rule.target is not None
        if not self._given(rule):
            self._change_targets(rule, self._matrix.family(rule.target), False)
            self._change(rule, self._matrix.family(rule.row.source), True)
        self._change_targets(rule, who, True)

    def _change_targets(self, rule: Rule, who: Who, present: bool) -> bool:
        """Whether `who`, or some of it, could undergo the row before."""
        kernel, matrix = self._kernel, self._matrix
        self._gone.discard(rule)
        agents = [who] if isinstance(who, AgentState) else [*self._kernel.population.members(who)]
        before = {agent: rule.can_target(agent) for agent in agents}
        given = isinstance(who, Family) and any(
            rule.can_target_family(kind.classes)
            for kind in (who, *map(matrix.family, rule.target_scopes))
            if who in kind.lineage
        )
        matrix.assign_to_targets(rule, who, present)
        changed = [agent for agent in agents if before[agent] != present]
        for agent in changed:
            if present:
                self._full.announce(agent)
            else:
                self._end_lost_candidacies(agent)
        if present and changed:
            population = self._full.population
            near = population.sources_near(rule, who) if isinstance(who, AgentState) else None
            everybody = population.members(matrix.family(rule.row.source))
            for source in everybody if near is None else near:
                if matrix.has(source, rule):
                    kernel.ask_if_asleep(source)
        return given or any(before.values())

    def _change(self, rule: Rule, who: Who, present: bool) -> bool:
        """Whether `who`, or some of it, had the row before."""
        matrix, given = self._matrix, False
        agents: list[Any]  # A compiled kernel's are views.
        before: dict[Any, bool]
        if present or isinstance(who, AgentState):
            self._gone.discard(rule)
        if isinstance(who, AgentState):
            agents, before = [who], {who: matrix.has(who, rule)}
            matrix.assign_to_agent(rule, who, present)
        else:
            agents = [*self._kernel.population.members(who)]
            before = {agent: matrix.has(agent, rule) for agent in agents}
            # A family has a row even while it has no members.
            given = who.has(rule) or any(
                on and who in matrix.family(cls).lineage for cls, on in rule.scopes.items()
            )
            matrix.assign_to_family(rule, who, present)
        for agent in agents:
            if present and not before[agent]:
                self._kernel.ask_if_asleep(agent)
            elif not present:
                self._end_lost_wait(agent)
            if rule.hooks.reassigned is not None and agent.alive:
                rule.hooks.reassigned(agent.agent)
        for observer in self._kernel.observers:
            observer.rule_reassigned(rule)
        return given or any(before.values())

    def fields_to_become(
        self, agent: AgentState, family: Family, given: dict[str, Any]
    ) -> dict[str, Any]:
        """Those that a change of family sets."""
        instance, fields = agent.agent, family.fields
        if not (given or fields.required or fields.copied or fields.linear):  # Speed.
            had = agent.family.fields.names
            return {k: v for k, v in fields.shared.items() if k == "idle" or k not in had}
        kept = {name for name in agent.family.fields.names if name != "idle"}
        values = family.fields.values(given, kept)
        values = {name: v for name, v in values.items() if name in given or name not in kept}
        for name in family.fields.linear.keys() - values.keys():
            what = f"To become a {family.cls.__name__}, {instance!r}.{name}"
            checks.number(getattr(instance, name), what)
        return values

    def become(self, agent: AgentState, family: Family, given: dict[str, Any]) -> None:
        kernel, instance, population = self._kernel, agent.agent, self._full.population
        before = _undergone(agent) if family.target_of else []
        values = self.fields_to_become(agent, family, given)
        if population.motion is not None:
            population.motion.check_become(instance, family.cls, values)
        try:
            agent.agent.__class__ = family.cls
        except TypeError:
            raise ModelError(
                f"{agent.agent!r} cannot become a {family.cls.__name__}: their __slots__ differ."
            ) from None
        was, levels = agent.family, agent.levels
        self._full.ledger.change_family(agent, family)
        population.change_family(agent, family, values)
        self._full.meet(agent)
        self._end_lost_candidacies(agent)
        if any(
            rule.places or (rule not in before and rule.can_target(agent))
            for rule in family.target_of
        ):
            self._full.announce(agent)
        if agent.levels:  # Speed: a family that has only rates spares itself the call.
            kernel.ask_if_asleep(agent)
        if was.before_decision or family.before_decision:
            rules = [rule for level in (*levels, *agent.levels) for rule in level]
            for tell in dict.fromkeys([rule.hooks.reassigned for rule in rules]):
                if tell is not None:
                    tell(instance)
        if agent.claim is not None or agent.free_wait is not None:
            self._end_lost_wait(agent)
        for observer in kernel.observers:
            observer.moved(agent)
        if agent.claim is not None or agent.shared_in:
            self._full.abort_unfit(agent, was)

    def _end_lost_candidacies(self, agent: AgentState) -> None:
        claim = agent.claim
        if claim is not None and claim.request is not None and agent in (claim.reserved or ()):
            self._full.waiting.unreserve(claim, agent)  # It is offered again, as what it now is.
        if not agent.waiters:
            return
        for wait in [*agent.waiters]:
            if wait.rule not in agent.family.target_of or not wait.rule.can_target(agent):
                self._full.waiting.drop_candidate(wait, agent)

    def _end_lost_wait(self, agent: Any) -> None:
        wait = agent.claim or agent.free_wait
        if wait is None or wait.start is not None or wait.source.id != agent.id:
            return
        if wait.resumes is None:
            lost = not self._matrix.has(agent, wait.rule)
        else:  # It is under way, and ends only as a running one would.
            source = self._matrix.resolve(wait.rule.row.source)
            lost = not wait.applied and source not in agent.family.classes
        if lost:
            self._kernel.interrupt(agent)


def _undergone(agent: AgentState) -> list[Rule]:
    return [rule for rule in agent.family.target_of if rule.can_target(agent)]
