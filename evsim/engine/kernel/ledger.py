"""The occupancy ledger: who is held by what. Nothing else decides whether an agent is busy."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from evsim.engine.history.history import History
from evsim.engine.history.transitions import Transitions
from evsim.engine.kernel.queue import Request
from evsim.engine.kernel.state import AgentState, Family, OpenRecord, Rule
from evsim.engine.kernel.tallies import Tallies
from evsim.engine.kernel.totals import DONE, FamilyTotals, RowTotals
from evsim.engine.layers import Observer, Watcher
from evsim.engine.time.clock import Clock
from evsim.engine.time.ticks import show
from evsim.model.errors import EvsimError
from evsim.space.grid import BY_ID


class LedgerError(EvsimError):
    """An illegal claim. It means a fault in the caller, never in a model."""


def busy_until(agent: Any, now: int) -> int:
    """How long it has been in use: held by a running interaction, or the target of any."""
    if agent.sharing is not None:
        return int(now - agent.sharing[0])
    claim = agent.claim
    running = claim is not None and claim.start is not None and not claim.rule.off_duty
    return int(agent.busy + (now - agent.since if running else 0))


def off_until(agent: Any, now: int) -> int:
    """How long it has spent in spells off duty, without finishing what it was a target of."""
    if agent.sharing is not None:
        return int(agent.sharing[1])
    claim = agent.claim
    return int(agent.time_off + (now - agent.since if claim and claim.rule.off_duty else 0))


def _times(agent: AgentState, now: int) -> tuple[int, int]:
    """Both of those. Speed: they must take a compiled run's views too, and so have no types."""
    if agent.sharing is not None:
        return now - agent.sharing[0], agent.sharing[1]
    if agent.claim is None or agent.since == now:
        return agent.busy, agent.time_off
    return busy_until(agent, now), off_until(agent, now)


def _end_sharing(agent: AgentState, now: int) -> None:
    busy, off = _times(agent, now)
    agent.sharing = None
    busy_if_not_shared, off_if_not_shared = _times(agent, now)
    agent.busy += busy - busy_if_not_shared
    agent.time_off += off - off_if_not_shared


def _tell_of_use(agent: AgentState) -> None:
    for family in agent.family.lineage:
        for watcher in family.watchers:
            watcher.use_changed(agent)


def _tell_of_member(agent: AgentState, lineage: list[Family]) -> None:
    for family in lineage:
        for watcher in family.watchers:
            watcher.member_changed(agent)


class Ledger:
    """Each agent has at most one claim on it, held from the instant it is taken to its release.

    The ledger keeps the present and running totals. The past is kept only if there is a
    `history`, so that memory does not grow with the length of a run.
    """

    def __init__(self, clock: Clock, history: History | None, observers: list[Observer]) -> None:
        self.clock = clock
        self.history = history
        self.transitions: Transitions | None = None
        self.holds: dict[OpenRecord, None] = {}  # The kept holds that are open.
        self.tallies = Tallies()
        self.shared_is_use = True
        self.next_id = 0
        self._observers = observers
        self._watched = False
        self._watching_use: dict[Watcher, None] = {}

    def watch(self, family: Family, watcher: Watcher) -> None:
        family.watchers.append(watcher)
        self._watched, self._watching_use[watcher] = True, None

    def watch_use(self, watcher: Watcher, wanted: bool) -> None:
        """Speed: while no watcher wants it, `use_changed` is not called."""
        if wanted:
            self._watching_use[watcher] = None
        else:
            self._watching_use.pop(watcher, None)

    def row_totals(self, rule: Rule) -> RowTotals:
        return rule.totals

    def family_totals(self, family: Family) -> FamilyTotals:
        return family.totals

    def waiters(self, rule: Rule) -> Iterable[OpenRecord]:
        return rule.waiters

    def take_tallies(self) -> Tallies:
        return self.tallies

    def put_tallies(self, tallies: Tallies) -> None:
        self.tallies = tallies

    def time_in_use(self, everyone: Family, tick: int) -> Iterable[tuple[Family, int, int]]:
        """The living agents' time in use and time off duty, by their own family."""
        used: dict[Family, int] = defaultdict(int)
        off: dict[Family, int] = defaultdict(int)
        for agent in everyone.members:
            if agent.claim is not None or agent.sharing is not None or agent.time_off:
                used[agent.family] += busy_until(agent, tick)
                off[agent.family] += off_until(agent, tick)
            elif agent.busy:  # Speed: every result comes here, and most agents are free.
                used[agent.family] += agent.busy
        return [(family, used[family], off[family]) for family in used]

    def tell_of(self, record: OpenRecord) -> None:
        for observer in self._observers:
            observer.record_changed(record)

    def _tell_of_use(self, record: OpenRecord) -> None:
        _tell_of_use(record.source)
        for agent in record.targets:
            _tell_of_use(agent)
        if record.newborns is not None:
            for agent in record.newborns:
                _tell_of_use(agent)

    def claim(self, agent: AgentState, record: OpenRecord) -> None:
        if agent.claim is not None or not agent.alive:
            state = f"held by {agent.claim.rule.name}" if agent.claim else "removed"
            raise LedgerError(
                f"{record.rule.name} cannot hold agent {agent.id} at time "
                f"{show(self.clock.tick)}: it is {state}."
            )
        agent.claim = record
        agent.since = self.clock.tick

    def release(self, agent: AgentState) -> None:
        now = self.clock.tick
        if agent.claim is not None and agent.claim.start is not None:
            agent.busy += now - agent.since
        agent.claim = None
        agent.since = now

    def open(self, rule: Rule, source: AgentState) -> OpenRecord:
        """Record a decision. It holds its source from now on, unless it is instantaneous."""
        now = self.clock.tick
        record = OpenRecord(self.next_id, rule, source, now)
        if source.claim is None and source.alive and not rule.instant:
            source.claim, source.since = record, now  # Speed: a legal claim spares itself the call.
        elif not rule.instant:
            self.claim(source, record)
        self.next_id += 1
        rule.totals.opened += 1
        if self.history is not None:
            self.history.opened(record)
        return record

    def reopen(self, ended: OpenRecord, request: Request) -> OpenRecord:
        """Pass an interrupted interaction to a new record. Its source may have been removed."""
        source = ended.source
        record = OpenRecord(self.next_id, ended.rule, source, self.clock.tick)
        record.request, record.applied, record.released = request, ended.applied, ended.released
        if source.claim is ended:
            self.release(source)
            self.claim(source, record)
        self.next_id += 1
        ended.rule.totals.opened += 1
        if self.history is not None:
            self.history.opened(record)
        return record

    def start(self, record: OpenRecord, target: Any) -> None:
        """Record a start. It holds its targets too, unless they can be shared."""
        now, totals = self.clock.tick, record.rule.totals
        if target is not None:
            if record.rule.many:
                for agent in target.members:
                    self._take(agent, record)
            else:
                self._take(target, record)
            record.target, record.reserved = target, None
        record.start = now
        totals.started += 1
        totals.running_area -= now
        if now != record.decided:
            record.source.since = now
            if record.resumes is None:
                totals.total_wait += now - record.decided
                totals.longest_wait = max(totals.longest_wait, now - record.decided)
                self.tallies.waits[record.rule.name].add(float(now - record.decided))
        if self._watching_use:
            self._tell_of_use(record)
        if self._observers:
            self.tell_of(record)

    def _take(self, agent: AgentState, record: OpenRecord) -> None:
        now = self.clock.tick
        if agent.claim is record:  # Reserved, which was no use of it.
            agent.since = now
        elif record.rule.holds:
            self.claim(agent, record)
        elif agent.shared_in:
            agent.shared_in[record] = None
        else:
            agent.shared_in = {record: None}
            if self.shared_is_use:
                busy, off = _times(agent, now)
                agent.sharing = now - busy, off

    def keep(self, ended: OpenRecord, target: AgentState) -> OpenRecord:
        """Pass the target of an interaction that has just ended to a hold of its own."""
        source = ended.source
        hold = OpenRecord(self.next_id, ended.rule, source, self.clock.tick)
        hold.kept, hold.target, hold.start = True, target, self.clock.tick
        self.release(target)
        self.claim(target, hold)
        self.next_id += 1
        if source.keeping is None:
            source.keeping = {}
        source.keeping[hold] = self.holds[hold] = None
        if self.history is not None:
            self.history.opened(hold)
        self.tell_of(hold)
        return hold

    def begin_spell(self, rule: Rule, agent: AgentState) -> None:
        self.start(self.open(rule, agent), None)

    def end_spell(self, agent: AgentState) -> None:
        """Before its record closes, so that none of it counts as use."""
        agent.time_off += self.clock.tick - agent.since
        agent.since = self.clock.tick

    def close(self, record: OpenRecord) -> None:
        """Record an outcome. The caller releases the participants."""
        if record.kept:
            assert record.source.keeping is not None
            del record.source.keeping[record], self.holds[record]
        else:
            rule, now = record.rule, self.clock.tick
            totals = rule.totals
            totals.ended[record.outcome] += 1
            if record.start is not None:
                totals.running_area += now
            if record.outcome is DONE and not rule.off_duty:
                request = record.request
                if request is None or request.resumes is None:
                    self.tallies.stays[rule.name].add(float(now - record.decided))
                else:
                    self.tallies.stays[rule.name].add(float(now - request.first_decided))
            if not rule.holds and record.target is not None:
                for target in record.targets:
                    assert target.shared_in is not None
                    del target.shared_in[record]
                    if target.sharing is not None and not target.shared_in:
                        _end_sharing(target, now)
        if self.history is not None:
            self.history.closed(record, self.clock.tick)
        if self._watching_use:
            self._tell_of_use(record)
        if self._observers:
            self.tell_of(record)

    def enter(self, agent: AgentState, parent: OpenRecord | None) -> None:
        """Record a birth. If `parent` is given, it holds the newborn until it ends."""
        for family in agent.family.lineage:
            family.totals.living_area -= self.clock.tick
        if parent is not None:
            self.claim(agent, parent)
            if parent.newborns is None:
                parent.newborns = []
            parent.newborns.append(agent)
        if self.history is not None:
            self.history.born(agent, parent)
        if self.transitions is not None:
            self.transitions.note(agent.id, None, agent.family.cls)
        if self._watched:
            _tell_of_member(agent, agent.family.lineage)
        for observer in self._observers:
            observer.born(agent)

    def change_family(self, agent: AgentState, family: Family) -> None:
        """Record a change of family. What the agent has done so far stays with the old one."""
        now = self.clock.tick
        busy, off = _times(agent, now)
        self.tallies.changed_family(agent)
        for each in agent.family.lineage:
            each.totals.add_leaver(now, busy, off)
        for each in family.lineage:
            each.totals.add_leaver(-now, -busy, -off)
        if agent.claim is None:
            agent.since = now  # So that a store, which is a family, goes first in, first out.
        if self.history is not None:
            self.history.roles.setdefault(agent.id, []).append((now, family.cls))
        if self.transitions is not None:
            self.transitions.note(agent.id, agent.family.cls, family.cls)
        if self._watched:
            _tell_of_member(agent, [*agent.family.lineage, *family.lineage])

    def leave(self, agent: AgentState) -> list[OpenRecord]:
        """Record a removal. Gives every open record that the agent is part of, oldest first."""
        involved = [] if agent.shared_in is None else [*agent.shared_in]
        if agent.keeping is not None:
            involved += agent.keeping
        if agent.claim is not None and not (agent.claim.reserved and agent in agent.claim.reserved):
            involved.append(agent.claim)
            if agent.claim.rule.off_duty:
                self.end_spell(agent)
        if agent.free_wait is not None:
            involved.append(agent.free_wait)
        self.release(agent)
        if agent.sharing is not None:
            _end_sharing(agent, self.clock.tick)
        self.tallies.removed(agent.family, agent.id, self.clock.tick - agent.born)
        agent.alive, agent.died = False, self.clock.tick
        for family in agent.family.lineage:
            family.totals.add_leaver(self.clock.tick, agent.busy, agent.time_off)
        if self.history is not None:
            self.history.died(agent)
        if self.transitions is not None:
            self.transitions.note(agent.id, agent.family.cls, None)
        if self._watched:
            _tell_of_member(agent, agent.family.lineage)
        for observer in self._observers:
            observer.removed(agent)
        return sorted(involved, key=BY_ID) if len(involved) > 1 else involved
