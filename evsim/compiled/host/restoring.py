"""Filling an empty compiled kernel from the Python kernel's objects, as a checkpoint holds them."""

from collections.abc import Iterable, Iterator, Mapping
from ctypes import addressof, memmove
from dataclasses import fields
from itertools import islice
from typing import Any

import numpy as np

from evsim.compiled import layout
from evsim.compiled.core import queue
from evsim.compiled.host.introspection import python_fields
from evsim.compiled.host.limits import same_targets, unsupported
from evsim.compiled.host.memory import c_struct, set_area, view
from evsim.compiled.host.proxies import stand_in
from evsim.compiled.host.saving import PHASES
from evsim.compiled.host.views import OUTCOMES
from evsim.engine.history.records import stored_record
from evsim.engine.kernel.activation import DECISION, OFFER, Event
from evsim.engine.kernel.definition import Definition
from evsim.engine.kernel.state import AgentState, OpenRecord, Targets
from evsim.engine.kernel.totals import RowTotals
from evsim.engine.randomness.stream import MASK
from evsim.model.agent import Agent
from evsim.model.model import Model

_RANKS = {phase: rank for rank, phase in PHASES.items()}
_CODES = {outcome: code for code, outcome in enumerate(OUTCOMES)}
_AREAS = {name for name, field in layout.fields(layout.Rule).items() if field.kind is layout.Area}
_BATCH = 4096  # Rows of the trace.


def _or_unset(value: int | None) -> int:
    return layout.UNSET if value is None else value


class Restorer:
    """A checkpoint is read into `plain`, and moved to compiled memory once it is whole.

    Until then a family cannot be laid out, as its class may be only half loaded.
    """

    def __init__(self, kernel: Any, holding: bool | None) -> None:
        self._kernel = kernel
        self.plain = Definition(Model([], lambda world: None), holding, kernel.clock, kernel.world)
        self._stand_ins: dict[type, type] = {}
        self._agents: list[Any] = []
        self._rows: dict[int, int] = {}  # Addresses, by agent id.
        self._open: dict[int, OpenRecord] = {}
        self._places: dict[int, int] = {}  # Addresses, by record id.

    def new_agent(self, cls: type[Agent], state: AgentState) -> Agent:
        if cls not in self._stand_ins:
            self._stand_ins[cls] = stand_in(cls)
        agent: Agent = object.__new__(self._stand_ins[cls])
        agent._evsim = state
        self._agents.append(agent)
        return agent

    def install(self) -> None:
        """Take up the rows and the families."""
        kernel, plain = self._kernel, self.plain
        for rule in plain.rules:
            if rule.target_scopes:
                raise same_targets(rule.row)
        kernel.take_space(plain.model.space)
        rows = [(rule.row, rule.interaction, rule.scopes) for rule in plain.rules]
        kernel.definition.install(plain.model, rows)
        kernel.program.survey()  # The families are numbered as in a new run, to share its code.
        for family in plain.numbered:
            kernel.matrix.family(family.cls)

    def restore(self, state: Mapping[str, Any], activities: Iterable[OpenRecord]) -> None:
        """The clock, the random stream and the world processes must be in place."""
        kernel, k = self._kernel, self._kernel.k
        k.now, k.soonest = kernel.clock.tick, kernel.clock.soonest
        kernel.share_random()
        states = self._place_agents()
        self._open = {a.id: a for a in sorted(activities, key=lambda activity: activity.id)}
        for activity in self._open.values():
            self._place_activity(activity)
        for each in states:
            self._link(each)
        k.spawned, k.next_id, k.holds = state["spawned"], state["next_record"], len(state["holds"])
        for rule, tally in zip(kernel.matrix.rules, state["row_totals"], strict=True):
            _set_tally(rule, tally)
        self._set_family_tallies()

    def post(self, event: Event) -> None:
        tick, phase, order, subject = event
        kernel = self._kernel
        if phase == DECISION:
            address, rank = self._rows[subject.id], queue.DECISION + (order >> 64 & MASK)
            view(layout.Member, address).turn = layout.INHERITED - tick
            kernel.k.inherited_until = max(kernel.k.inherited_until, tick)
            kernel.core.post(tick, rank, (order & MASK) + queue.SIGN, address)
        elif phase != OFFER:
            kernel.core.post(tick, _RANKS[phase], order, self._places[subject.id])
        elif subject.alive:
            kernel.core.post(tick, queue.OFFER, order + queue.SIGN, self._rows[subject.id])

    def add_past(self, records: Iterable[Any], lives: Iterable[Any]) -> None:
        """The trace's rows. An open record is None, and a life has its family's present number."""
        k = self._kernel.k
        self._extend(k.entries, layout.Entry, map(self._entry, enumerate(records)))
        rows = ((kind, born, _or_unset(died), _or_unset(by)) for kind, born, died, by in lives)
        self._extend(k.lives, layout.Life, rows)

    def _place_agents(self) -> list[AgentState]:
        """Gives the living agents' States."""
        kernel = self._kernel
        self._agents.sort(key=lambda agent: agent._evsim.id)
        families = {old: kernel.matrix.family(old.cls) for old in self.plain.numbered}
        members: dict[Any, list[int]] = {family: [] for family in families.values()}
        living: list[AgentState] = []
        removed: list[int] = []
        for agent in self._agents:
            state = agent._evsim
            if state.own and state.alive:
                raise unsupported(
                    f"resume a run that has a row for one agent, {agent!r}",
                    "Give the row to its family, with a trigger that tests a field",
                )
            family = families[state.family]
            self._rows[state.id] = address = self._place_agent(state, family)
            kernel.proxies.adopt(agent, family, address)
            if state.alive:
                living.append(state)
            (members[family] if state.alive else removed).append(address)
        for family, addresses in members.items():
            kernel.memory.fill(family.raw.members, addresses)
            family.raw.count = len(addresses)
        kernel.memory.fill(kernel.k.removed, removed)
        kernel.k.removals = len(removed)
        for agent in self._agents:  # Only now, as a field may hold any other agent.
            _move_fields(agent)
        return living

    def _place_agent(self, state: AgentState, family: Any) -> int:
        address: int = self._kernel.core.take(family.raw.pool)
        memmove(address, family.raw.template, family.row_bytes)
        raw = view(layout.Member, address)
        raw.id, raw.x, raw.y, raw.born, raw.busy = (
            state.id,
            state.x,
            state.y,
            state.born,
            state.busy,
        )
        if not state.alive:
            raw.alive, raw.next = False, state.died
            return address
        raw.fresh = state.fresh
        if family.has_turns:
            raw.asked_at, raw.asked, raw.depth = state.asked_at, state.asked, state.depth
        return address

    def _place_activity(self, activity: OpenRecord) -> None:
        """In id order, which is the order of every queue."""
        kernel, core, rows = self._kernel, self._kernel.core, self._rows
        rule, target = kernel.matrix.rules[activity.rule.index], activity.target
        address = core.new_activity(addressof(rule.raw), rows[activity.source.id])
        self._places[activity.id], raw = address, view(layout.Activity, address)
        raw.id, raw.decided = activity.id, activity.decided
        raw.start, raw.due = _or_unset(activity.start), _or_unset(activity.due)
        raw.applied, raw.kept, raw.released = activity.applied, activity.kept, activity.released
        if activity.candidates is not None:
            raw.waiting, raw.candidates, raw.reserved = True, 0, len(activity.reserved or ())
            rule.raw.waiters = core.append(rule.raw.waiters, address, 0)
            rule.raw.waiter_count += 1
            raw.tie = view(layout.Node, rule.raw.waiters).previous
            for candidate in activity.candidates:
                core.add_candidate(address, rows[candidate.id], 0)
        for newborn in activity.newborns or ():
            raw.nodes = core.append(raw.nodes, address, rows[newborn.id])
        if isinstance(target, Targets):
            for member in target.members:
                raw.team = core.append(raw.team, address, rows[member.id])
                node = view(layout.Node, view(layout.Node, raw.team).previous)
                node.released = member in target.released
                node.twin = 0 if rule.holds else core.tie(address, rows[member.id])
        elif target is not None:
            raw.target = rows[target.id]
            if activity.kept or not rule.holds:
                raw.tie = core.tie(address, raw.source if activity.kept else raw.target)

    def _link(self, state: AgentState) -> None:
        kernel, address = self._kernel, self._rows[state.id]
        if state.claim is not None:
            raw = view(layout.Member, address)
            raw.claim = self._places[state.claim.id]
            if state.claim.start is not None:
                raw.busy -= state.since
        barred_at, rules = state.barred
        if barred_at == kernel.k.now:
            links = view(layout.Links, kernel.core.own_links(address))
            links.barred_at = barred_at
            for rule in rules:
                own = kernel.matrix.rules[rule.index]
                links.barred = kernel.core.append(links.barred, addressof(own.raw), 0)

    def _set_family_tallies(self) -> None:
        """A saved tally includes the subclasses', and a compiled one does not."""
        for old in sorted(self.plain.numbered, key=lambda family: -len(family.lineage)):
            family = self._kernel.matrix.family(old.cls)
            below = family.tally
            for name in (field.name for field in fields(below)):
                set_area(getattr(family.raw, name), getattr(old.tally, name) - getattr(below, name))

    def _entry(self, numbered: tuple[int, Any]) -> tuple[Any, ...]:
        id, row = numbered
        row = row or stored_record(self._open[id], self._kernel.clock.tick)
        rule, kept, source, target, decided, start, end, outcome, applied = row
        if isinstance(target, list | tuple):
            teams = self._kernel.k.teams
            team, target = target, layout.FIRST_TEAM - view(layout.Vector, teams).size
            for word in (len(team), *team):
                self._kernel.core.push(teams, word)
        times = decided, _or_unset(start), _or_unset(end)
        return source, _or_unset(target), *times, rule, _CODES[outcome], applied, kept

    def _extend(self, address: int, struct: type, rows: Iterator[tuple[Any, ...]]) -> None:
        kernel, table = self._kernel, view(layout.Vector, address)
        kind = np.dtype(c_struct(struct))
        while batch := [*islice(rows, _BATCH)]:
            block = np.array(batch, kind)
            kernel.core.reserve(address, table.size + len(batch), kind.itemsize)
            memmove(table.data + table.size * kind.itemsize, block.ctypes.data, block.nbytes)
            table.size += len(batch)
            kernel.ledger.history.trim()


def _move_fields(agent: Any) -> None:
    """From the agent's dictionary to its row. What is left there is for Python only."""
    family, held = agent._evsim.family, dict(python_fields(agent))
    python_fields(agent).clear()
    for name, value in held.items():
        default = family.shared.get(name, ...)
        if name in family.columns:
            if value is not default:
                setattr(agent, name, value)
        elif type(value) is not type(default) or value != default:
            python_fields(agent)[name] = value


def _set_tally(rule: Any, tally: RowTotals) -> None:
    for name in (field.name for field in fields(tally)):
        if name in _AREAS:
            set_area(getattr(rule.raw, name), getattr(tally, name))
        elif name != "ended":
            setattr(rule.raw, name, getattr(tally, name))
    for outcome, count in tally.ended.items():
        rule._ended[_CODES[outcome]] = count
