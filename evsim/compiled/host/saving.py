"""A paused compiled kernel as the Python kernel's objects, which is how a checkpoint holds it."""

from collections import OrderedDict
from collections.abc import Iterator
from copy import deepcopy
from ctypes import addressof
from typing import Any

from evsim.compiled import layout
from evsim.compiled.host.introspection import python_fields
from evsim.compiled.host.kernel import CompiledKernel
from evsim.compiled.host.memory import view, words_in
from evsim.compiled.host.views import events_of, links_at, rank_at, ring, urgency_at
from evsim.compiled.layout import OUTCOMES, unless_unset
from evsim.engine.kernel.activation import DECISION, END, OFFER, PATIENCE, Event, is_live
from evsim.engine.kernel.queue import Request
from evsim.engine.kernel.state import AgentState, OpenRecord, Targets
from evsim.engine.kernel.totals import OPEN
from evsim.engine.randomness.keys import MASK
from evsim.model.agent import Agent


class CompiledSnapshot:
    """It is true until the run goes on. Its states point to the run's own agents."""

    def __init__(self, kernel: CompiledKernel) -> None:
        kernel.activation.hand_back_timers()
        self._kernel = kernel
        self._runtime = runtime = kernel.runtime
        self._rules = dict(zip(map(addressof, runtime.rules), kernel.matrix.rules, strict=True))
        # The class that each hidden one stands for, by id.
        self.classes = {id(each): f.cls for f in runtime.families for each in f.hidden}
        self._states: dict[int, AgentState] = {}
        self._records: dict[int, OpenRecord] = {}

    def present(self) -> dict[str, Any]:
        """The kernel's part of a checkpoint's state."""
        runtime = self._runtime
        living = [*map(self.state_of, runtime.gather(runtime.matrix.family(Agent)))]
        events = [*self._events()]
        for state in living:
            self._add_links(state)
        self._list_former_families(living)
        waiters = [self._waits(raw.waiters) for raw in runtime.rules]
        records = sorted(self._records.values(), key=lambda record: record.id)
        for record in records:
            _note_involvement(record)
        return {
            "events": [*filter(is_live, runtime.clock.queue), *events],
            "living": living,
            "spawned": runtime.k.spawned,
            "next_record": runtime.k.next_id,
            "holds": [record for record in records if record.kept],
            "waiters": waiters,
            "next_try": None if runtime.k.next_try == layout.NEVER else (runtime.k.next_try,),
            "rate_clocks": self._kernel.rates.clocks(),
            "family_order": (runtime.order.named, runtime.order.ranks),
            "own_update_timers": self._kernel.updates.plain.own_timers,
        }

    def state_of(self, agent: Any) -> AgentState:
        return self._state(addressof(agent._evsim))

    def fields_of(self, agent: Any) -> dict[str, Any]:
        """All that the agent would hold in a plain run."""
        family = agent._evsim.compiled
        fields: dict[str, Any] = family.fields.shared | python_fields(agent)
        for name, default in family.fields.copied.items():
            if name not in fields and name not in family.columns:
                fields[name] = deepcopy(default)
        for name in family.columns:
            value = getattr(agent, name)
            # A class attribute stays the class's, unless this agent has overridden it.
            if name in family.fields.names or value != getattr(family.cls, name):
                fields[name] = value
        fields |= family.optional_fields(agent._evsim)
        if agent._evsim_place is not None:
            fields["_evsim_place"] = agent._evsim_place
        fields["_evsim"] = self.state_of(agent)
        return fields

    def records(self) -> Iterator[Any]:
        """The trace's rows, with None for each that is open."""
        history = self._kernel.ledger.history
        assert history is not None
        for source, target, decided, start, end, resumes, *rest in history.entries.raw():
            rule, code, applied, kept = rest
            if (outcome := OUTCOMES[code]) is OPEN:
                yield None
            else:
                target, start = history.target(target), unless_unset(start)
                times = decided, start, end
                yield rule, kept, source, target, *times, outcome, applied, unless_unset(resumes)

    def lives(self) -> Iterator[Any]:
        history = self._kernel.ledger.history
        assert history is not None
        for family, born, died, parent in history.lives.raw():
            yield family, born, unless_unset(died), unless_unset(parent)

    def _state(self, address: int) -> AgentState:
        if address in self._states:
            return self._states[address]
        runtime, raw = self._runtime, view(layout.AgentState, address)
        agent, family = runtime.proxies.at(address), runtime.families[raw.family]
        own = view(layout.Particulars, runtime.core.particulars_of(address))
        state = self._states[address] = AgentState(
            agent, family.family, raw.id, raw.x, raw.y, own.born, own.key & MASK
        )
        state.counts.update(agent._evsim.counts.items())
        if family.decides and not raw.counts:
            for place, label in enumerate(words_in(family.raw.labels)[: layout.COUNTS]):
                if count := (raw.first_counts >> place * layout.COUNT_BITS) % 2**layout.COUNT_BITS:
                    state.counts[label] = count
        state.busy, state.since, state.time_off = raw.busy, raw.since, agent._evsim.time_off
        if not raw.alive:
            state.alive, state.died = False, agent._evsim.died
            return state
        state.unannounced = raw.unannounced
        if family.decides:
            state.asked_at, state.asked, state.depth = raw.asked_at, raw.asked, raw.depth
            state.decisions = raw.decisions
        return state

    def _list_former_families(self, living: list[AgentState]) -> None:
        roles, former = self._runtime.roles, self._kernel.ledger.take_tallies().former
        if roles is None:
            return
        for state in living:
            role = view(layout.AgentState, addressof(state.agent._evsim)).role
            if names := roles.former_names(view(layout.Role, role).number):
                former[state.id] = tuple(dict.fromkeys((*former.get(state.id, ()), *names)))

    def _add_links(self, state: AgentState) -> None:
        """Apart from `_state`, or a chain of agents that hold one another would nest."""
        row, k = state.agent._evsim, self._runtime.k
        if row.claim_at:
            state.claim = self._record(row.claim_at)
        if row.links:
            links = links_at(k, row.links)
            if links.free_wait:
                state.free_wait = self._record(links.free_wait)
            state.sharing, state.off = row.sharing, row.off
            if links.waiters:
                state.waiters = OrderedDict.fromkeys(self._waits(links.waiters))
            if links.expired:
                rules = tuple(self._rules[node.record] for node in ring(links.expired))
                state.expired = links.expired_at, rules

    def _waits(self, first: int) -> list[OpenRecord]:
        return [self._record(node.record) for node in ring(first)]

    def _agents(self, first: int) -> list[AgentState]:
        return [self._state(node.agent) for node in ring(first)]

    def _record(self, address: int) -> OpenRecord:
        if address in self._records:
            return self._records[address]
        raw = view(layout.OpenRecord, address)
        rule, source = self._rules[raw.rule], self._state(raw.source)
        made = self._records[address] = OpenRecord(raw.id, rule, source, raw.decided)
        made.start, made.due = unless_unset(raw.start), unless_unset(raw.due)
        made.applied, made.kept, made.released = raw.applied, raw.kept, raw.released
        if raw.waiting:
            made.candidates = dict.fromkeys(self._agents(raw.nodes))
            if rule.many:
                made.reserved = dict.fromkeys(self._agents(raw.reservations))
        elif raw.nodes:
            made.newborns = self._agents(raw.nodes)
        if raw.targets:
            made.target = Targets(self._agents(raw.targets))
            made.target.released = {
                self._state(n.agent): None for n in ring(raw.targets) if n.released
            }
        elif raw.target:
            made.target = self._state(raw.target)
        if rule.queue is not None and not raw.kept:
            made.request = _request(raw)
        return made

    def _events(self) -> Iterator[Event]:
        for tick, phase, order, subject in events_of(self._runtime):
            if phase in (END, PATIENCE):
                yield tick, phase, order, self._record(subject)
            elif phase == OFFER:
                yield tick, phase, order, self._state(subject)
            elif (state := self._state(subject)).next_decision is None:  # It may be in twice.
                state.next_decision = event = (tick, DECISION, order, state)
                yield event


def _request(raw: Any) -> Request:
    request = Request(urgency_at(raw.level), rank_at(raw.level, raw.line))
    request.lingers_until, request.resumes = (
        unless_unset(raw.lingers_until),
        unless_unset(raw.resumes),
    )
    if request.resumes is not None:
        request.first_decided, request.first_start = raw.first_decided, raw.first_start
        request.duration, request.left = raw.duration, raw.left
    return request


def _note_involvement(record: OpenRecord) -> None:
    if record.kept:
        record.source.keeping = record.source.keeping or {}
        record.source.keeping[record] = None
    elif not record.rule.holds:
        for target in record.targets:
            target.shared_in = target.shared_in or {}
            target.shared_in[record] = None
