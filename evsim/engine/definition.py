"""The Definition Unit: which (interaction, source, target) tuples are possible."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from copy import copy
from math import frexp, ldexp
from numbers import Real
from typing import Any

from evsim.engine.clock import Clock
from evsim.engine.family import Family as Family
from evsim.engine.motion import Motion
from evsim.engine.perception import Roll, Search, in_shape, linked, perceived
from evsim.engine.rule import Rule as Rule
from evsim.engine.rule import is_named, levels_of
from evsim.engine.state import State
from evsim.model import checks
from evsim.model.agent import Agent, check_family
from evsim.model.errors import ModelError
from evsim.model.interaction import Interaction
from evsim.model.model import Model, check_space
from evsim.model.reach import Links, Reach, Shape, Within
from evsim.model.row import Row
from evsim.model.space import Space
from evsim.space.grid import Grid


def _itself(given: Any) -> Any:
    return given


def _gated(rule: Rule, search: Search) -> Search:
    """Speed, for layers: no search for a source that the interaction's `_concerns` rules out.

    The trigger must rule it out too, so that the run is the same with the search.
    """
    concerns, within = getattr(rule.interaction, "_concerns", None), rule.row.within
    if concerns is None or callable(within) or isinstance(within, Links):
        return search

    def gated(agent: State) -> list[State]:
        # A witness puts itself in this function's place, and must see who is really in reach.
        return search(agent) if rule.targets is not gated or concerns(agent.agent) else []

    return gated


class Definition:
    """The matrix, the living agents and their places.

    `holding` is the engine's view of targets: never held (False), always (True), or as each
    interaction's occupancy says (None).
    """

    _new_rule: type[Rule] = Rule
    _new_family: type[Family] = Family
    # For layers. Once a run meets a family whose class has `_watcher(definition)`, what that gives
    # is kept up as a grid over every family is, and is told by `changed(agent)` of each birth,
    # removal and change of family, when it is complete. Its `check_source(who, rows)` may refuse a
    # change to the matrix. Checkpoints do not hold it.
    watcher: Any = None

    def __init__(self, model: Model, holding: bool | None, clock: Clock, world: Any) -> None:
        self.world = world
        self.holding = holding
        self.clock = clock
        self.motion: Motion | None = None
        self.loading = False  # Whether the agents that are being added come from a checkpoint.
        self.families: dict[type, Family] = {}
        self.numbered: list[Family] = []
        self.rules: list[Rule] = []
        # What a class or a row stands for: itself, unless a checkpoint brought a copy of it.
        self.own: Callable[[Any], Any] = _itself
        self._by_row: dict[Row, list[Rule]] = {}
        # By the id of the model's own. Copies, so that one that keeps a count starts afresh.
        self._copies: dict[int, Interaction] = {}
        self._parameters: list[tuple[Interaction, dict[str, Any]]] = []
        self.install(model, [(row, None, {row.source: True}) for row in model.matrix])

    def install(self, model: Model, rows: Iterable[tuple[Row, Interaction | None, Any]]) -> None:
        """Take up the rows, each with the interaction that a saved run used and with its scopes."""
        self.model = model
        self._space = model.space
        for row, interaction, scopes in rows:
            self._enter(row, interaction).scopes = scopes
        for rule in self.rules:
            self._connect(rule)

    def take_motion(self, motion: Motion | None) -> None:
        """Call this before any agent is added."""
        if motion is not None:
            self.motion, self.clock.before_moving = motion, motion.advance
            for family in self.numbered:
                family.indexed_in.append(motion)

    def _enter(self, row: Row, own: Interaction | None) -> Rule:
        own = own or self._copies.get(id(row.interaction)) or copy(row.interaction)
        rule = self._new_rule(len(self.rules), row, own, self)
        self._copies[id(row.interaction)] = own
        self._parameters.append((row.interaction, dict(vars(row.interaction))))
        self._by_row.setdefault(row, []).append(rule)
        self.rules.append(rule)
        return rule

    def _connect(self, rule: Rule) -> None:
        if rule.target is None:
            return
        family = self.family(rule.target)

        # Speed: each grid slows every move of its family, so none is built until it is needed.
        def first_search(agent: State) -> list[State]:
            search = self.search(family, rule.row.within)
            rule.targets = _gated(rule, search)
            return search(agent)

        rule.targets = first_search

    def rules_of(self, row: Row) -> list[Rule]:
        """The row's rules. One that is new belongs to nobody yet."""
        if row not in self._by_row:
            check_space(row, self._space)
            rule = self._enter(row, None)
            for family in self.numbered:
                if rule.target in family.classes:
                    family.sought_by.append(rule)
            self._connect(rule)
        return self._by_row[row]

    def named(self, wanted: Any) -> list[Rule]:
        """The rules of a row, or of an interaction, its class or its name."""
        wanted = self.own(wanted)
        return [r for r in self.rules if is_named(wanted, r.row, r.row.interaction, r.name)]

    def has(self, agent: State, rule: Rule) -> bool:
        if agent.own and rule in agent.own:
            return agent.own[rule] and self.own(rule.row.source) in agent.family.classes
        return agent.family.has(rule)

    def assign_to_family(self, rule: Rule, family: Family, present: bool) -> None:
        wider = {c: on for c, on in rule.scopes.items() if family not in self.family(c).lineage}
        rule.scopes = wider | {family.cls: present}
        for kind in self.numbered:
            if family in kind.lineage:
                others = [r for level in kind.levels for r in level if r is not rule]
                kind.levels[:] = levels_of([*others, rule] if present else others)
        for agent in family.members:
            if agent.own:
                agent.own.pop(rule, None)
                self._arrange(agent)

    def assign_to_agent(self, rule: Rule, agent: State, present: bool) -> None:
        agent.own = {**(agent.own or {}), rule: present}
        self._arrange(agent)

    def assign_to_targets(self, rule: Rule, who: Family | State, present: bool) -> None:
        assert rule.target is not None
        scopes = rule.target_scopes or {rule.target: True}
        if isinstance(who, State):
            who.own_as_target = {**(who.own_as_target or {}), rule: present}
        else:
            scopes = {c: on for c, on in scopes.items() if who not in self.family(c).lineage}
            scopes = {} if present and not scopes else scopes | {who.cls: present}
            for agent in who.members:
                if agent.own_as_target:
                    agent.own_as_target.pop(rule, None)
        rule.target_scopes = scopes

    def _arrange(self, agent: State) -> None:
        agent.levels = agent.family.levels
        if agent.own:
            rules = {*agent.own, *(rule for level in agent.levels for rule in level)}
            agent.levels = levels_of(rule for rule in rules if self.has(agent, rule))

    @property
    def space(self) -> Space:
        if self._space is None:
            raise ModelError("The model has no space. Give it space=Torus(w, h) or Box(w, h).")
        return self._space

    def check_parameters(self) -> None:
        """A change to the model's own interactions would not reach the copies."""
        for interaction, then in self._parameters:
            for name, value in vars(interaction).items():
                if name not in then or then[name] is not value:
                    raise ModelError(
                        f"{interaction.name}.{name} was changed after the simulation was made, "
                        "which has no effect on it. Keep a value that changes in an agent's field."
                    )

    def family(self, cls: type[Agent]) -> Family:
        if not isinstance(cls, type) or cls not in self.families:
            check_family(cls, "The family")
            own = self.own(cls)
            self.families[cls] = self._new_family(cls, self) if own is cls else self.family(own)
            if self.watcher is None and hasattr(own, "_watcher"):
                self.watcher = own._watcher(self)
            for family in self.numbered if self.watcher is not None else ():
                if self.watcher not in family.indexed_in:
                    family.indexed_in.append(self.watcher)
        return self.families[cls]

    def add(self, agent: State) -> None:
        agent.levels = agent.family.levels
        if agent.own:
            self._arrange(agent)
        for family in agent.family.lineage:
            family.members[agent] = None
        for grid in agent.family.indexed_in:
            grid.place(agent)

    def discard(self, agent: State) -> None:
        for family in agent.family.lineage:
            del family.members[agent]
        for grid in agent.family.indexed_in:
            grid.discard(agent)
        for linear in agent.family.linear.values():
            linear.cancel(agent.agent)

    def recast(self, agent: State, family: Family, values: dict[str, Any]) -> None:
        """Move an agent, whose class has changed, to that family."""
        instance, before = agent.agent, agent.family
        for kind in before.lineage:
            if kind not in family.lineage:
                del kind.members[agent]
        for kind in family.lineage:
            kind.shuffled |= agent not in kind.members
        for index in before.indexed_in:
            index.discard(agent)
        for name, linear in before.linear.items():
            if family.linear.get(name) is not linear:
                linear.stop(instance)
        agent.family = family
        if agent.own:  # A change for a family would miss it while it is away.
            agent.own = {
                r: on for r, on in agent.own.items() if self.own(r.row.source) in family.classes
            }
        if agent.own_as_target:
            agent.own_as_target = {
                r: on for r, on in agent.own_as_target.items() if r.target in family.classes
            }
        restarted = {
            n: vars(instance)[n]
            for n, v in family.linear.items()
            if n in vars(instance) and before.linear.get(n) is not v
        }
        for name, value in (restarted | values).items():
            setattr(instance, name, value)
        self.add(agent)

    def move(self, agent: State, x: float, y: float) -> None:
        space = self._space or self.space
        # Speed: most moves end inside the space, and need neither checking nor wrapping.
        if not (type(x) is type(y) is float and 0.0 < x < space.width and 0.0 < y < space.height):
            x, y = space.place(checks.number(x, "x"), checks.number(y, "y"))
        if self.motion is None or not self.motion.put(agent, x, y):
            agent.x, agent.y = x, y
        if agent.alive:
            for grid in agent.family.indexed_in:
                grid.place(agent)

    def search(self, family: Family, within: Within, varying: bool = False) -> Search:
        """A function from an agent to the other members of `family` that are within reach of it."""
        if within is None:
            return family.others
        if isinstance(within, Reach):
            return self._grid(family, None).here
        if isinstance(within, Shape):
            return in_shape(self, family, within)
        if isinstance(within, Links):
            return linked(self, family, within)
        if callable(within):
            return perceived(self, family, within)
        reach = float(within) or 1.0
        # Each grid slows every move, so a finer one is built only where it would pay. A family's
        # first fixed radius gets its own. Others go up a ladder, whose rungs serve many.
        sizes = [(grid.reach, grid) for grid in family.grids if grid.reach]
        if varying or sizes:
            slack, rung = 2 if varying else 1.5, ldexp(1.0, min(frexp(reach)[1], 1023))
            fitting = [
                size
                for size, grid in sizes
                if size >= within and (size <= slack * reach or (varying and grid.sparse))
            ]
            reach = min(fitting, default=rung if varying or 0.75 * rung < reach else 0.75 * rung)
        return self._grid(family, reach).within(float(within))

    def in_reach(self, rule: Rule, source: State, target: State) -> bool:
        within = rule.row.within
        assert rule.target is not None and rule.targets is not None
        if rule.target not in target.family.classes:
            return False
        if rule.target_scopes and not rule.can_target(target):
            return False
        if within is None:
            return True
        if isinstance(within, Reach):
            cells = self._grid(self.family(rule.target), None)
            return cells.key(source) == cells.key(target)
        if isinstance(within, Shape | Links) or callable(within):
            return target in rule.targets(source)
        return self.space.distance(source, target) <= within

    def sources_near(self, rule: Rule, target: State) -> list[State] | None:
        """The row's sources that have the target in reach. None if only each of them can tell."""
        if not isinstance(rule.row.within, Real | Reach):  # Others need not be mutual.
            return None
        return self.search(self.family(rule.row.source), rule.row.within)(target)

    def roll(self, family: Family) -> Roll:
        if family.roll is None:
            family.roll = Roll((member.id, member) for member in family.members)
            self._keep_up(family, family.roll)
        return family.roll

    def _grid(self, family: Family, reach: float | None) -> Grid[State]:
        for grid in family.grids:
            if grid.reach == reach:
                return grid
        if self.motion is None:
            grid = Grid(self.space, reach, family.members)
        else:
            grid = self.motion.grid(family, reach)
        family.grids.append(grid)
        self._keep_up(family, grid)
        return grid

    def _keep_up(self, family: Family, index: Grid[State] | Roll) -> None:
        for other in self.numbered:
            if family in other.lineage:
                other.indexed_in.insert(0, index)  # The watcher comes last, as it may search.
