"""A paused compiled kernel as the Python kernel's objects, which is how a checkpoint holds it."""

from collections import OrderedDict
from collections.abc import Iterator
from copy import deepcopy
from ctypes import addressof
from typing import Any

from evsim.compiled import layout
from evsim.compiled.core import queue
from evsim.compiled.host.introspection import python_fields
from evsim.compiled.host.kernel import CompiledKernel
from evsim.compiled.host.memory import view, words_at
from evsim.compiled.host.views import OUTCOMES, ring, unless_unset
from evsim.engine.kernel.activation import DECISION, END, OFFER, PATIENCE, Event
from evsim.engine.kernel.state import AgentState, OpenRecord, Targets
from evsim.engine.kernel.totals import OPEN
from evsim.engine.randomness.stream import agent_salt
from evsim.model.agent import Agent

PHASES = {queue.END: END, queue.OFFER: OFFER, queue.REVIEW: PATIENCE}  # By rank.


class Likeness:
    """It is true until the run goes on. Its States point to the run's own agents."""

    def __init__(self, kernel: CompiledKernel) -> None:
        self._kernel = kernel
        self._rules: dict[int, Any] = {addressof(r.raw): r for r in _rules(kernel)}
        self._states: dict[int, AgentState] = {}
        self._activities: dict[int, OpenRecord] = {}

    def present(self) -> dict[str, Any]:
        """The kernel's part of a checkpoint's state."""
        kernel = self._kernel
        living = [*map(self.state_of, kernel.gather(kernel.matrix.family(Agent)))]
        events = [*self._events()]
        for state in living:
            self._add_links(state)
        activities = sorted(self._activities.values(), key=lambda activity: activity.id)
        return {
            "events": [*kernel.activation.pending(), *events],
            "living": living,
            "spawned": kernel.k.spawned,
            "next_record": kernel.k.next_id,
            "holds": [activity for activity in activities if activity.kept],
            "waiters": [self._waits(rule.raw.waiters) for rule in _rules(kernel)],
        }

    def state_of(self, agent: Any) -> AgentState:
        return self._state(addressof(agent._evsim))

    def fields_of(self, agent: Any) -> dict[str, Any]:
        """All that the agent would hold in a plain run."""
        family = agent._evsim.family
        fields: dict[str, Any] = family.shared | python_fields(agent)
        for name, default in family.copied.items():
            if name not in fields and name not in family.columns:
                fields[name] = deepcopy(default)
        for name in family.columns:
            value = getattr(agent, name)
            # A class attribute stays the class's, unless this agent has overridden it.
            if name in family.fields or value != getattr(family.cls, name):
                fields[name] = value
        fields["_evsim"] = self.state_of(agent)
        return fields

    def records(self) -> Iterator[Any]:
        """The trace's rows, with None for each that is open."""
        history = self._kernel.ledger.history
        assert history is not None
        for source, target, decided, start, end, rule, code, applied, kept in history.entries.raw():
            if (outcome := OUTCOMES[code]) is OPEN:
                yield None
            else:
                target, start = history.target(target), unless_unset(start)
                yield rule, kept, source, target, decided, start, end, outcome, applied

    def lives(self) -> Iterator[Any]:
        history = self._kernel.ledger.history
        assert history is not None
        for family, born, died, parent in history.lives.raw():
            yield family, born, unless_unset(died), unless_unset(parent)

    def _state(self, address: int) -> AgentState:
        if address in self._states:
            return self._states[address]
        kernel, raw = self._kernel, view(layout.Member, address)
        agent, family = kernel.proxies.at(address), kernel.families[raw.family]
        salt = agent_salt(kernel.random.tie_key, raw.id)
        state = self._states[address] = AgentState(
            agent, family, raw.id, raw.x, raw.y, raw.born, salt
        )
        state.busy = raw.busy
        if not raw.alive:
            state.alive, state.died = False, agent._evsim.died
            return state
        state.fresh = raw.fresh
        if family.has_turns:
            state.asked_at, state.asked, state.depth = raw.asked_at, raw.asked, raw.depth
        return state

    def _add_links(self, state: AgentState) -> None:
        """Apart from `_state`, or a chain of agents that hold one another would nest."""
        row, k = state.agent._evsim, self._kernel.k
        if row.claim_at:
            state.claim = self._activity(row.claim_at)
            if state.claim.start is not None:
                state.since = k.now
                state.busy += k.now
        if row.links:
            table = view(layout.Vector, k.links).data
            links = view(layout.Links, table + row.links * layout.sizeof(layout.Links))
            if links.waiters:
                state.waiters = OrderedDict.fromkeys(self._waits(links.waiters))
            if links.barred:
                rules = tuple(self._rules[node.activity] for node in ring(links.barred))
                state.barred = links.barred_at, rules

    def _waits(self, first: int) -> list[OpenRecord]:
        return [self._activity(node.activity) for node in ring(first)]

    def _agents(self, first: int) -> list[AgentState]:
        return [self._state(node.agent) for node in ring(first)]

    def _activity(self, address: int) -> OpenRecord:
        if address in self._activities:
            return self._activities[address]
        raw = view(layout.Activity, address)
        rule, source = self._rules[raw.rule], self._state(raw.source)
        made = self._activities[address] = OpenRecord(raw.id, rule, source, raw.decided)
        made.start, made.due = unless_unset(raw.start), unless_unset(raw.due)
        made.applied, made.kept, made.released = raw.applied, raw.kept, raw.released
        if raw.waiting:
            made.candidates = dict.fromkeys(self._agents(raw.nodes))
            if rule.many:
                held = (c for c in made.candidates if c.agent._evsim.claim_at == address)
                made.reserved = dict.fromkeys(held)
        elif raw.nodes:
            made.newborns = self._agents(raw.nodes)
        if raw.team:
            made.target = Targets(self._agents(raw.team))
            made.target.released = {
                self._state(n.agent): None for n in ring(raw.team) if n.released
            }
        elif raw.target:
            made.target = self._state(raw.target)
        if made.kept:
            source.keeping = source.keeping or {}
            source.keeping[made] = None
        elif not rule.holds:
            for target in made.targets:
                target.shared_in = target.shared_in or {}
                target.shared_in[made] = None
        return made

    def _events(self) -> Iterator[Event]:
        k = self._kernel.k
        self._kernel.core.compact()  # Only live events are left, and the lanes start at 0.
        for address in (k.heap, *(view(layout.Lane, lane).events for lane in (k.ends, k.turns))):
            table = view(layout.Vector, address)
            events = words_at(table.data, 4 * table.size).reshape(-1, 4).tolist()
            for tick, rank, order, subject in events:
                if rank in (queue.END, queue.REVIEW):
                    yield tick, PHASES[rank], order, self._activity(subject)
                elif rank == queue.OFFER:
                    yield tick, OFFER, order - queue.SIGN, self._state(subject)
                elif (state := self._state(subject)).turn is None:  # It may be queued twice.
                    order += ((rank - queue.DECISION) << 64) - queue.SIGN
                    state.turn = event = (tick, DECISION, order, state)
                    yield event


def _rules(kernel: CompiledKernel) -> list[Any]:
    return kernel.matrix.rules
