"""One run's matrix: its rules and families, and who has which rule. Both kernels use it."""

from collections.abc import Callable, Iterable
from copy import copy
from typing import Any

from evsim.engine.kernel.state import AgentState, Family, Rule, levels_of
from evsim.engine.layers import Mirror, family_hooks, row_hooks
from evsim.engine.time.clock import Clock
from evsim.model.agent import Agent, check_family
from evsim.model.errors import ModelError, suggest
from evsim.model.interaction import Interaction
from evsim.model.model import Model, check_space
from evsim.model.row import Row

Scopes = dict[type[Agent], bool]


def names_of(row: Any, interaction: Any, name: str) -> list[object]:
    """The `name_key` of all that means a row or an update.

    That is itself, its name, its interaction, any that this wraps, and their classes.
    """
    keys: list[object] = [name, id(row)]
    while interaction is not None:
        keys.append(id(interaction))
        keys += [id(cls) for cls in type(interaction).__mro__ if issubclass(cls, Interaction)]
        interaction = row_hooks(interaction).wraps
    return keys


def name_key(wanted: object) -> object:
    return wanted if isinstance(wanted, str) else id(wanted)


def no_such_row(wanted: Any, names: Iterable[str]) -> ModelError:
    name = wanted.__name__ if isinstance(wanted, type) else str(wanted)
    return ModelError(f"The matrix has no row for {name!r}. {suggest(name, names)}")


def _itself(given: Any) -> Any:
    return given


def _ignore(given: Any) -> None:
    pass


class Matrix:
    """`holding` says whether the engine holds targets: never (False), always (True), or as each
    interaction's occupancy says (None).
    """

    def __init__(self, kernel: Any, clock: Clock, holding: bool | None) -> None:
        self.model = Model([])
        self.rules: list[Rule] = []
        self.families: list[Family] = []  # By number.
        # What a class or a row stands for: itself, unless a checkpoint brought a copy of it.
        self.resolve: Callable[[Any], Any] = _itself
        self.on_new_family: Callable[[Family], None] = _ignore
        self.on_new_rule: Callable[[Rule], None] = _ignore
        self.final_checks: list[Callable[[], None]] = []  # Made at the end of each call of `run`.
        self.mirror: Mirror | None = None
        self._kernel = kernel
        self._clock = clock
        self._holding = holding
        self._by_class: dict[type, Family] = {}
        self._by_row: dict[Row, list[Rule]] = {}
        self._by_name: dict[object, list[Rule]] = {}
        self._named = 0  # How many of the rules that has.
        # By the id of the model's own. Copies, so that one that keeps a count starts afresh.
        self._copies: dict[int, Interaction] = {}
        self._parameters: list[tuple[Interaction, dict[str, Any]]] = []

    def install(
        self, model: Model, saved: Iterable[tuple[Row, Interaction, Scopes, Scopes]] | None = None
    ) -> None:
        """Take up the model's rows, or a saved run's, with their interactions and scopes."""
        self.model = model
        for row in model.matrix if saved is None else ():
            self._new_rule(row, None).scopes = {row.source: True}
        for row, interaction, scopes, target_scopes in saved or ():
            row._evsim_make_plain()  # Version 0.2.0 saved numbers as they were given.
            rule = self._new_rule(row, interaction)
            rule.scopes, rule.target_scopes = scopes, target_scopes
        for rule in self.rules:
            self._connect(rule)

    def family(self, cls: Any) -> Family:
        found = self._by_class.get(cls) if isinstance(cls, type) else None
        if found is None:
            check_family(cls, "The family")
            if self.mirror is not None and self.mirror.make_other_families():
                return self.family(cls)
            own = self.resolve(cls)
            found = self._by_class[cls] = self._new_family(own) if own is cls else self.family(own)
        return found

    def state_of(self, agent: Any) -> Any:
        """The kernel's side of an agent, which must be one of this run's."""
        try:
            state = agent._evsim
            if isinstance(state, AgentState) and state.family.kernel is self._kernel:
                return state  # Speed: the same as below, with types.
            if state.family.kernel is self._kernel:
                return state
        except AttributeError:
            raise ModelError(f"Expected an agent, not {agent!r}.") from None
        raise ModelError(f"{agent!r} belongs to another simulation.")

    def rules_of(self, row: Row) -> list[Rule]:
        """The row's rules. One that is new belongs to nobody yet."""
        if row not in self._by_row:
            check_space(row, self.model.space)
            rule = self._new_rule(row, None)
            for family in self.families:
                self._introduce(family, rule)
            self._connect(rule)
            self.on_new_rule(rule)
        return self._by_row[row]

    def named(self, wanted: Any) -> list[Rule]:
        """The rules of a row, or of an interaction, its class or its name. Do not change it."""
        while self._named < len(self.rules):
            rule = self.rules[self._named]
            if not rule.off_duty:
                for key in set(names_of(rule.row, rule.row.interaction, rule.name)):
                    self._by_name.setdefault(key, []).append(rule)
            self._named += 1
        key = wanted if isinstance(wanted, str) else name_key(self.resolve(wanted))
        return self._by_name.get(key) or []

    def has(self, agent: Any, rule: Rule) -> bool:
        if agent.own_rules and rule in agent.own_rules:
            fits = self.resolve(rule.row.source) in agent.family.classes
            return bool(agent.own_rules[rule] and fits)
        return bool(agent.family.has(rule))

    def assign_to_family(self, rule: Rule, family: Family, present: bool) -> None:
        wider = {c: on for c, on in rule.scopes.items() if family not in self.family(c).lineage}
        rule.scopes = wider | {family.cls: present}
        for kind in self.families:
            if family in kind.lineage:
                others = [r for level in kind.levels for r in level if r is not rule]
                kind.levels[:] = levels_of([*others, rule] if present else others)
        for agent in family.members:
            if agent.own_rules:
                agent.own_rules.pop(rule, None)
                self._rearrange(agent, rule)
        if self.mirror is not None:
            self.mirror.rules_changed(family)

    def assign_to_agent(self, rule: Rule, agent: AgentState, present: bool) -> None:
        if agent.own_rules is None:
            agent.own_rules = {}
        agent.own_rules[rule] = present
        self._rearrange(agent, rule)

    def assign_to_targets(self, rule: Rule, who: Family | AgentState, present: bool) -> None:
        assert rule.target is not None
        scopes = rule.target_scopes or {rule.target: True}
        if isinstance(who, AgentState):
            if who.own_rules_as_target is None:
                who.own_rules_as_target = {}
            who.own_rules_as_target[rule] = present
        else:
            scopes = {c: on for c, on in scopes.items() if who not in self.family(c).lineage}
            scopes = {} if present and not scopes else scopes | {who.cls: present}
            for agent in who.members:
                if agent.own_rules_as_target:
                    agent.own_rules_as_target.pop(rule, None)
        rule.target_scopes = scopes

    def arrange(self, agent: AgentState) -> None:
        """Set the agent's levels, from its family's rules and its own."""
        agent.levels = agent.family.levels
        if agent.own_rules:
            rules = {*agent.own_rules, *[rule for level in agent.levels for rule in level]}
            agent.levels = levels_of([rule for rule in rules if self.has(agent, rule)])

    def _rearrange(self, agent: AgentState, changed: Rule) -> None:
        """Speed: `arrange` would go over every rule that the agent has ever lost."""
        if agent.own_rules:
            rules = [rule for level in agent.levels for rule in level if rule is not changed]
            agent.levels = levels_of([*rules, changed] if self.has(agent, changed) else rules)
        else:
            agent.levels = agent.family.levels

    def check_parameters(self) -> None:
        """A change to the model's own interactions would not reach the copies."""
        for check in self.final_checks:
            check()
        for interaction, then in self._parameters:
            for name, value in vars(interaction).items():
                if name not in then or then[name] is not value:
                    raise ModelError(
                        f"{interaction.name}.{name} was changed after the simulation was made, "
                        "which has no effect on it. Keep a value that changes in an agent's field."
                    )

    def _new_rule(self, row: Row, own: Interaction | None) -> Rule:
        own = own or self._copies.get(id(row.interaction)) or copy(row.interaction)
        rule = Rule(len(self.rules), row, own, [*map(self.resolve, row.families)], self._holding)
        if not callable(rule.duration):
            try:
                rule.fixed_duration = self._clock.span(rule.duration, "duration")
            except ModelError as error:
                raise ModelError(f"In {rule.name}, {error}") from None
        if self.mirror is not None:
            self.mirror.rule_made(rule)
        self._copies[id(row.interaction)] = own
        self._parameters.append((row.interaction, dict(vars(row.interaction))))
        self._by_row.setdefault(row, []).append(rule)
        self.rules.append(rule)
        return rule

    def _introduce(self, family: Family, rule: Rule) -> None:
        family.add_target_of(rule)
        prepare = rule.hooks.before_decision
        if prepare is None or prepare in family.before_decision:
            return
        if self.resolve(rule.row.source) in family.classes:
            family.before_decision.append(prepare)

    def _connect(self, rule: Rule) -> None:
        for target in rule.families:
            self.family(target)
        if self.mirror is not None:
            self.mirror.rule_added(rule)

    def _new_family(self, cls: type[Agent]) -> Family:
        for hooks in family_hooks(cls):  # Before its bases, so that an error names this family.
            if hooks.check_space is not None:
                hooks.check_space(cls, self.model.space)
        bases = [self.family(base) for base in cls.__mro__[1:] if issubclass(base, Agent)]
        family = Family(cls, len(self.families), bases, self._kernel)
        family.levels = levels_of([rule for rule in self.rules if family.has(rule)])
        for rule in self.rules:
            self._introduce(family, rule)
        if self.mirror is not None:
            self.mirror.family_made(family)
        self.families.append(family)
        self._by_class[cls] = family
        self.on_new_family(family)
        return family
