"""Waiting: a waiter takes whichever of its candidates comes free first."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from evsim.engine.definition import Rule
from evsim.engine.state import CANCELLED, EXPIRED, Activity, State
from evsim.space.grid import BY_ID

if TYPE_CHECKING:
    from evsim.engine.kernel import Kernel


class Waiting:
    """Each waiter knows its candidates, and each candidate its waiters, oldest first.

    A free agent is offered to its waiters before it may decide, so it cannot start to wait while
    an older waiter counts on it. That is why waiting alone never deadlocks.
    """

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel

    def join(self, wait: Activity, candidates: list[State]) -> None:
        kernel, rule = self._kernel, wait.rule
        now = kernel.clock.tick
        wait.candidates = {}
        rule.waiters[wait] = None
        rule.tally.waiting_area -= now
        for candidate in candidates:
            self._link(wait, candidate)
        if rule.row.patience is not None:
            patience = kernel.span(wait, None, rule.row.patience, "patience")
            if patience is None:
                kernel.close(wait, CANCELLED)
            else:
                wait.due = now + patience
                kernel.activation.review(wait, wait.due)

    def leave(self, wait: Activity) -> None:
        for candidate in wait.candidates or ():
            assert candidate.waiters is not None
            del candidate.waiters[wait]
        del wait.rule.waiters[wait]
        wait.rule.tally.waiting_area += self._kernel.clock.tick
        wait.candidates = None
        if wait.due is not None:
            wait.due = None
            self._kernel.activation.note_dead()

    def announce(self, agent: State) -> None:
        """Have a new or woken agent shown to the waiters, among this instant's offers."""
        for rule in agent.family.sought_by:
            if rule.waiters:
                agent.fresh = True
                self._kernel.activation.offer(agent)
                return

    def offer(self, agent: State) -> None:
        """Give the agent, if it is free, to the oldest of its waiters that can still use it."""
        if agent.fresh and agent.alive:
            agent.fresh = False
            self._enlist(agent)
        while agent.waiters and agent.claim is None:
            wait = next(iter(agent.waiters))
            if self._kernel.fits(wait, agent):
                self.leave(wait)
                self._kernel.start(wait, agent)
            else:
                self._unlink(wait, agent)

    def strike_off(self, agent: State) -> None:
        """A removed agent is nobody's candidate."""
        for wait in list(agent.waiters or ()):
            self._unlink(wait, agent)

    def review(self, wait: Activity) -> None:
        """End a wait that has no candidate left, or no patience."""
        now = self._kernel.clock.tick
        if not wait.candidates:
            self._kernel.close(wait, CANCELLED)
        elif wait.due is not None and wait.due <= now:
            expired_at, expired_on = wait.source.barred
            wait.source.barred = (now, (*(expired_on if expired_at == now else ()), wait.rule))
            self._kernel.close(wait, EXPIRED)

    def _enlist(self, agent: State) -> None:
        known = agent.waiters or ()
        rules = [rule for rule in agent.family.sought_by if rule.waiters]
        # Speed: waking a server that the whole queue knows must not cost a pass over the queue.
        if len(known) == sum(len(rule.waiters) for rule in rules):
            return
        waits = {*known, *(wait for rule in rules for wait in self._in_reach(rule, agent))}
        agent.waiters = None
        for wait in sorted(waits, key=BY_ID):
            if wait in known or self._kernel.fits(wait, agent, with_trigger=True):
                self._link(wait, agent)

    def _in_reach(self, rule: Rule, agent: State) -> Iterable[Activity]:
        if rule.row.within is None:
            return rule.waiters
        # From the grid, or each birth would cost a pass over the waiters of the whole space.
        definition = self._kernel.definition
        near = definition.search(definition.family(rule.row.source), rule.row.within)(agent)
        return [other.claim for other in near if other.claim and other.claim in rule.waiters]

    def _link(self, wait: Activity, candidate: State) -> None:
        assert wait.candidates is not None
        if candidate.waiters is None:
            candidate.waiters = OrderedDict()
        wait.candidates[candidate] = candidate.waiters[wait] = None

    def _unlink(self, wait: Activity, candidate: State) -> None:
        assert wait.candidates is not None and candidate.waiters is not None
        del wait.candidates[candidate], candidate.waiters[wait]
        if not wait.candidates:
            # After this instant's offers, so that a change of shift does not scatter the queue.
            self._kernel.activation.review(wait, self._kernel.clock.soonest)
