"""Filling an empty compiled kernel from the Python kernel's objects, as a checkpoint holds them."""

from collections.abc import Iterable, Iterator, Mapping
from ctypes import addressof, memmove
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from evsim.compiled import layout
from evsim.compiled.core import queue
from evsim.compiled.host.hidden import placeholder
from evsim.compiled.host.introspection import python_fields
from evsim.compiled.host.kernel import CompiledKernel
from evsim.compiled.host.limits import one_agent, same_targets
from evsim.compiled.host.memory import c_struct, view
from evsim.compiled.layout import OUTCOMES, or_unset
from evsim.engine.history.records import stored_record
from evsim.engine.kernel.activation import DECISION, END, OFFER, Event
from evsim.engine.kernel.state import AgentState, OpenRecord, Targets
from evsim.engine.matrix import Matrix
from evsim.engine.randomness.keys import MASK
from evsim.model.agent import Agent

_CODES = {outcome: code for code, outcome in enumerate(OUTCOMES)}
_BATCH = 4096  # Rows of the trace.


class Restorer:
    """A checkpoint is read into `plain`, and moved to compiled memory once it is whole.

    Until then a family cannot be laid out, as its class may be only half loaded.
    """

    def __init__(self, kernel: CompiledKernel) -> None:
        self._kernel = kernel
        self._runtime = kernel.runtime
        self.plain = Matrix(None, kernel.clock, kernel.settings.holding)
        self._placeholders: dict[type, type] = {}
        self._agents: list[Any] = []
        self._rows: dict[int, int] = {}  # Addresses, by agent id.
        self._open: dict[int, OpenRecord] = {}
        self._places: dict[int, int] = {}  # Addresses, by record id.

    def new_agent(self, cls: type[Agent], state: AgentState) -> Agent:
        if cls not in self._placeholders:
            self._placeholders[cls] = placeholder(cls)
        agent: Agent = object.__new__(self._placeholders[cls])
        agent._evsim = state
        self._agents.append(agent)
        return agent

    def install(self) -> None:
        """Take up the rows and the families."""
        kernel, plain = self._kernel, self.plain
        for rule in plain.rules:
            if rule.target_scopes:
                raise same_targets(rule.row)
        kernel.install(
            plain.model,
            [(r.row, r.interaction, r.scopes, {}) for r in plain.rules],
            [f.cls for f in plain.families],
        )
        for family in plain.families:  # After those of a new run, to share its code.
            kernel.matrix.family(family.cls)

    def restore(self, state: Mapping[str, Any], records: Iterable[OpenRecord]) -> None:
        """The clock, the random streams and the world processes must be in place."""
        kernel, k = self._kernel, self._runtime.k
        k.now, k.soonest = kernel.clock.tick, kernel.clock.soonest
        states = self._place_agents()
        self._open = {each.id: each for each in sorted(records, key=lambda record: record.id)}
        for record in self._open.values():
            self._place_record(record)
        for each in states:
            self._link(each)
        for waiters in state["waiters"]:
            for wait in waiters:
                self._runtime.core.enlist(self._places[wait.id])
        k.spawned, k.next_id, k.holds = state["spawned"], state["next_record"], len(state["holds"])
        for rule, totals in zip(kernel.matrix.rules, state["row_totals"], strict=True):
            kernel.ledger.set_row_totals(rule, totals)
        for old in sorted(self.plain.families, key=lambda family: -len(family.lineage)):
            kernel.ledger.set_family_totals(kernel.matrix.family(old.cls), old.totals)
        self._restore_schedule(state)
        kernel.rates.follow({r.index: c for r, c in state.get("rate_clocks", {}).items()})
        k.next_try = min(due[0], layout.NEVER) if (due := state.get("next_try")) else layout.NEVER

    def post(self, event: Event) -> None:
        tick, phase, order, subject = event
        runtime = self._runtime
        if phase == DECISION:
            if not runtime.family(
                subject.family.cls
            ).decides:  # It was due before it became passive.
                return
            asked, place = divmod(order & (1 << 128) - 1, 1 << runtime.order.bits)
            address, rank = (
                self._rows[subject.id],
                queue.DECISION + asked * queue.ASKED + (place >> 64),
            )
            view(layout.AgentState, address).next_decision = layout.INHERITED - tick
            runtime.k.inherited_until = max(runtime.k.inherited_until, tick)
            runtime.core.post(tick, rank, (order & MASK) + queue.SIGN, address)
        elif phase != OFFER:
            rank = queue.END if phase == END else order >> 64
            runtime.core.post(tick, rank, order & MASK, self._places[subject.id])
        elif subject.alive:
            rank = queue.OFFER + (order >> 64)
            runtime.core.post(tick, rank, (order & MASK) + queue.SIGN, self._rows[subject.id])

    def add_past(self, records: Iterable[Any], lives: Iterable[Any]) -> None:
        """The trace's rows. An open record is None, and a life has its family's present number."""
        k = self._runtime.k
        self._extend(k.entries, layout.StoredRecord, map(self._stored, enumerate(records)))
        rows = ((kind, born, or_unset(died), or_unset(by)) for kind, born, died, by in lives)
        self._extend(k.lives, layout.Life, rows)

    def _restore_schedule(self, state: Mapping[str, Any]) -> None:
        kernel, order = self._kernel, self._runtime.order
        order.named, ranks = state.get("family_order", ((), {}))
        order.ranks = {kernel.matrix.family(old.cls): rank for old, rank in ranks.items()}
        for family in order.ranks:
            self._runtime.rank(family)
        if order.named:
            kernel.settings = replace(kernel.settings, schedule=order.named)
        kernel.updates.plain.own_timers = state.get("own_update_timers", {})

    def _place_agents(self) -> list[AgentState]:
        """Gives the living agents' states."""
        runtime = self._runtime
        self._agents.sort(key=lambda agent: agent._evsim.id)
        families = {old: runtime.family(old.cls) for old in self.plain.families}
        members: dict[Any, list[int]] = {family: [] for family in families.values()}
        living: list[AgentState] = []
        removed: list[int] = []
        for agent in self._agents:
            state = agent._evsim
            if state.own_rules and state.alive:
                raise one_agent("resume a run that has a row", agent)
            family = families[state.family]
            self._rows[state.id] = address = self._place_agent(state, family)
            runtime.proxies.adopt(agent, family, address)
            for label, count in state.counts.items():
                agent._evsim.counts[label] = count
            if state.alive:
                living.append(state)
            (members[family] if state.alive else removed).append(address)
        for family, addresses in members.items():
            runtime.memory.fill(family.raw.members, addresses)
            family.raw.count = len(addresses)
        runtime.memory.fill(runtime.k.removed, removed)
        runtime.k.removals = len(removed)
        for agent in self._agents:  # Only now, as a field may hold any other agent.
            _move_fields(agent)
        return living

    def _place_agent(self, state: AgentState, family: Any) -> int:
        address: int = self._runtime.core.take(family.raw.pool)
        memmove(address, family.raw.template, family.row_bytes)
        raw = view(layout.AgentState, address)
        raw.id, raw.x, raw.y = state.id, state.x, state.y
        own = view(layout.Particulars, self._runtime.core.particulars_of(address))
        own.born, own.key, raw.busy, raw.since = state.born, state.key, state.busy, state.since
        if state.time_off:
            self._links(address).time_off = state.time_off
        if not state.alive:
            raw.alive, raw.next = False, state.died
            return address
        raw.unannounced = state.unannounced
        if family.decides:
            raw.asked_at, raw.asked, raw.depth = state.asked_at, state.asked, state.depth
            raw.decisions = state.decisions
        return address

    def _place_record(self, record: OpenRecord) -> None:
        """In id order, which is the order of every queue."""
        core, rows = self._runtime.core, self._rows
        rule, target = self._runtime.rules[record.rule.index], record.target
        address = core.new_record(addressof(rule), rows[record.source.id])
        self._places[record.id], raw = address, view(layout.OpenRecord, address)
        raw.id, raw.decided = record.id, record.decided
        raw.level, raw.line = record.rank >> 64, record.rank & MASK
        if (request := record.request) is not None:
            raw.lingers_until, raw.resumes = (
                or_unset(request.lingers_until),
                or_unset(request.resumes),
            )
            raw.first_decided, raw.first_start = request.first_decided, request.first_start
            raw.duration, raw.left, raw.earlier = request.duration, request.left, 0
        raw.start, raw.due = or_unset(record.start), or_unset(record.due)
        raw.applied, raw.kept, raw.released = record.applied, record.kept, record.released
        for candidate in record.candidates or ():
            core.add_candidate(address, rows[candidate.id], 0)
        for reserved in record.reserved or ():
            core.add_reservation(address, rows[reserved.id])
        for newborn in record.newborns or ():
            raw.nodes = core.append(raw.nodes, address, rows[newborn.id])
        if isinstance(target, Targets):
            for member in target.members:
                raw.targets = core.append(raw.targets, address, rows[member.id])
                node = view(layout.Node, view(layout.Node, raw.targets).previous)
                node.released = member in target.released
                node.counterpart = 0 if rule.holds else self._share(address, node.agent)
        elif target is not None:
            raw.target = rows[target.id]
            if record.kept:
                raw.place = core.add_involvement(address, raw.source)
            elif not rule.holds:
                raw.place = self._share(address, raw.target)

    def _share(self, record: int, agent: int) -> int:
        self._links(agent).shares += 1
        return int(self._runtime.core.add_involvement(record, agent))

    def _links(self, agent: int) -> Any:
        return view(layout.Links, self._runtime.core.own_links(agent))

    def _link(self, state: AgentState) -> None:
        runtime, address = self._runtime, self._rows[state.id]
        if state.claim is not None:
            view(layout.AgentState, address).claim = self._places[state.claim.id]
        if state.free_wait is not None:
            self._links(address).free_wait = self._places[state.free_wait.id]
        if state.sharing is not None:
            links = self._links(address)
            links.sharing, (links.unused, links.off_so_far) = True, state.sharing
        for reason in state.off or ():
            links = self._links(address)
            links.off = runtime.core.append(links.off, self._kernel.rule_for_reason(reason), 0)
        expired_at, rules = state.expired
        if expired_at == runtime.k.now:
            links = self._links(address)
            links.expired_at = expired_at
            for rule in rules:
                own = runtime.rules[rule.index]
                links.expired = runtime.core.append(links.expired, addressof(own), 0)

    def _stored(self, numbered: tuple[int, Any]) -> tuple[Any, ...]:
        id, row = numbered
        row = row or stored_record(self._open[id], self._kernel.clock.tick)
        rule, kept, source, target, decided, start, end, outcome, applied, *more = row
        if isinstance(target, list | tuple):
            target_ids = self._runtime.k.target_ids
            ids, target = target, layout.FIRST_TARGETS - view(layout.Vector, target_ids).size
            for word in (len(ids), *ids):
                self._runtime.core.push(target_ids, word)
        times = decided, or_unset(start), or_unset(end), or_unset(more[0] if more else None)
        return source, or_unset(target), *times, rule, _CODES[outcome], applied, kept

    def _extend(self, address: int, struct: type, rows: Iterator[tuple[Any, ...]]) -> None:
        runtime, table = self._runtime, view(layout.Vector, address)
        kind, history = np.dtype(c_struct(struct)), self._kernel.ledger.history
        assert history is not None
        while batch := [*islice(rows, _BATCH)]:
            block = np.array(batch, kind)
            runtime.core.reserve(address, table.size + len(batch), kind.itemsize)
            memmove(table.data + table.size * kind.itemsize, block.ctypes.data, block.nbytes)
            table.size += len(batch)
            history.trim()


def _move_fields(agent: Any) -> None:
    """From the agent's dictionary to its row. What is left there is for Python only."""
    family, held = agent._evsim.compiled, dict(python_fields(agent))
    python_fields(agent).clear()
    for name, value in held.items():
        default = family.fields.shared.get(name, ...)
        if name in family.columns or name == "_evsim_place" or family.is_optional(name):
            if value is not default:
                setattr(agent, name, value)
        elif type(value) is not type(default) or value != default:
            python_fields(agent)[name] = value
