"""Waiting: a waiter takes whichever of its candidates comes free first."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from evsim.engine.policies import narrow, value_of
from evsim.engine.rule import Rule
from evsim.engine.state import CANCELLED, EXPIRED, Activity, Group, State
from evsim.model.policy import ALL
from evsim.space.grid import BY_ID

if TYPE_CHECKING:
    from evsim.engine.kernel import Kernel


class Waiting:
    """Each waiter knows its candidates, and each candidate its waiters, oldest first.

    A free agent is offered to its waiters before it may decide, so it cannot start to wait while
    an older waiter counts on it. That is why waiting alone never deadlocks. A waiter
    that needs several targets holds those it gets, and by the same order never wants one that a
    younger waiter has reserved.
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
        if rule.many:
            wait.reserved = {}
            for candidate in candidates:
                if candidate.claim is None:
                    self._reserve(wait, candidate)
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
        ranked: dict[Rule, list[Activity]] = {}
        while agent.waiters and agent.claim is None:
            wait = next(iter(agent.waiters))
            if wait.rule.row.triage is not None:
                wait = self._most_urgent(wait.rule, agent, ranked)
            if not self._kernel.fits(wait, agent):
                self.strike(wait, agent)
            elif wait.reserved is None:
                self.leave(wait)
                self._kernel.start(wait, agent)
            else:
                self._reserve(wait, agent)
                self._start_if_enough(wait)

    def strike_off(self, agent: State) -> None:
        """A removed agent is nobody's candidate."""
        for wait in list(agent.waiters or ()):
            self.strike(wait, agent)

    def review(self, wait: Activity) -> None:
        """End a wait that has too few candidates left, or no patience."""
        now = self._kernel.clock.tick
        if len(wait.candidates or ()) < wait.rule.least:
            self._kernel.close(wait, CANCELLED)
        elif wait.reserved and self._start_if_enough(wait):
            pass  # It waited for all, and the last one has dropped out.
        elif wait.due is not None and wait.due <= now:
            expired_at, expired_on = wait.source.barred
            wait.source.barred = (now, (*(expired_on if expired_at == now else ()), wait.rule))
            self._kernel.close(wait, EXPIRED)

    def _most_urgent(
        self, rule: Rule, agent: State, ranked: dict[Rule, list[Activity]]
    ) -> Activity:
        """The row's waiter with the highest key. Of equals, the oldest."""
        kernel, key, waiters = self._kernel, rule.row.triage, agent.waiters or ()
        if not ranked.get(rule) or ranked[rule][-1] not in waiters:
            waits = [wait for wait in waiters if wait.rule is rule]

            def rank() -> list[Activity]:
                assert key is not None
                return sorted(
                    waits, key=lambda w: (value_of(key, w.source, agent, kernel.world), -w.id)
                )

            ranked[rule] = kernel.consult(waits[0], agent, rank) or waits[::-1]
        return ranked[rule].pop()

    def _reserve(self, wait: Activity, agent: State) -> None:
        assert wait.reserved is not None
        self._kernel.ledger.claim(agent, wait)
        wait.reserved[agent] = None
        if agent.turn is not None:
            self._kernel.activation.withdraw(agent)

    def _start_if_enough(self, wait: Activity) -> bool:
        kernel, rule, reserved, candidates = self._kernel, wait.rule, wait.reserved, wait.candidates
        assert reserved is not None and candidates is not None

        def enough() -> bool:
            return len(reserved) >= (
                max(len(candidates), 1) if rule.row.count is ALL else rule.least
            )

        if not enough():
            return False
        for agent in [*candidates]:
            if agent in reserved and not kernel.fits(wait, agent):
                self.strike(wait, agent)
        if not enough():
            return False
        # Others that have come free at this instant, and are due to it, fill a range.
        for agent in candidates:
            due = agent.claim is None and next(iter(agent.waiters or ())) is wait
            if len(reserved) < rule.most and due and kernel.fits(wait, agent):
                self._reserve(wait, agent)
        self.leave(wait)
        kernel.start(wait, Group(sorted(reserved, key=BY_ID)))
        return True

    def _admits(self, wait: Activity, agent: State) -> bool:
        """Whether a new or woken agent becomes a candidate."""
        kernel, rule = self._kernel, wait.rule
        # One that waits for all would never catch up with the newcomers.
        if rule.row.count is ALL or not kernel.fits(wait, agent, with_trigger=True):
            return False
        if not rule.picky:
            return True
        targets = sorted([*(wait.candidates or ()), agent], key=BY_ID)
        kept = kernel.consult(wait, agent, narrow, rule, wait.source, targets, kernel.world)
        return agent in (kept or ())

    def _enlist(self, agent: State) -> None:
        known = agent.waiters or ()
        rules = [rule for rule in agent.family.sought_by if rule.waiters]
        # Speed: waking a server that the whole queue knows must not cost a pass over the queue.
        if len(known) == sum(len(rule.waiters) for rule in rules):
            return
        waits = {*known, *(wait for rule in rules for wait in self._in_reach(rule, agent))}
        agent.waiters = None
        for wait in sorted(waits, key=BY_ID):
            if wait in known or self._admits(wait, agent):
                self._link(wait, agent)

    def _in_reach(self, rule: Rule, agent: State) -> Iterable[Activity]:
        # From the grid, or each birth would cost a pass over the waiters of the whole space.
        if (near := self._kernel.definition.sources_near(rule, agent)) is None:
            return rule.waiters
        return [
            a.claim for a in near if a.claim in rule.waiters and a.claim and a.claim.source is a
        ]

    def _link(self, wait: Activity, candidate: State) -> None:
        assert wait.candidates is not None
        if candidate.waiters is None:
            candidate.waiters = OrderedDict()
        wait.candidates[candidate] = candidate.waiters[wait] = None

    def strike(self, wait: Activity, candidate: State) -> None:
        """It is no longer this waiter's candidate."""
        assert wait.candidates is not None and candidate.waiters is not None
        del wait.candidates[candidate], candidate.waiters[wait]
        if wait.reserved and candidate in wait.reserved:
            del wait.reserved[candidate]
            if candidate.alive:
                self._kernel.free(candidate)
        if len(wait.candidates) < wait.rule.least or wait.rule.row.count is ALL:
            # After this instant's offers, so that a change of shift does not scatter the queue.
            self._kernel.activation.review(wait, self._kernel.clock.soonest)
