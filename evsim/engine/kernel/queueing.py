"""Queues: a waiter on a QUEUE row waits for the service, whoever gives it."""

from typing import Any

from evsim.engine.kernel.activation import Activation
from evsim.engine.kernel.calls import Calls
from evsim.engine.kernel.ledger import Ledger
from evsim.engine.kernel.matching import match
from evsim.engine.kernel.queue import Request
from evsim.engine.kernel.rankings import Rankings, interruptible
from evsim.engine.kernel.state import FREE, WAITING, AgentState, OpenRecord, Plan, Rule
from evsim.engine.kernel.supply import Found, Supply
from evsim.engine.kernel.totals import OPEN
from evsim.engine.kernel.waiting import Lifecycle, Waiting


class Queueing:
    """A waiter gets targets in two ways. An agent that comes free is offered to the first waiter
    that it fits. And a waiter looks for itself: as it joins, and in a review after the instant's
    offers, when whoever is still free is wanted by nobody ahead of it.
    """

    def __init__(
        self,
        lifecycle: Lifecycle,
        waiting: Waiting,
        supply: Supply,
        rankings: Rankings,
        activation: Activation,
        ledger: Ledger,
        calls: Calls,
    ) -> None:
        self._lifecycle = lifecycle
        self._waiting = waiting
        self._supply = supply
        self._rankings = rankings
        self._activation = activation
        self._ledger = ledger
        self._calls = calls
        self._clock = ledger.clock

    def enter(self, record: OpenRecord, way: int, plan: Plan) -> None:
        """Carry out a decision."""
        rule, found = record.rule, plan.found
        record.request = plan.request
        if way != WAITING and self._overlooked(record, found):
            way, found = WAITING, {}
            self._waiting.review_soon(record)
        if way != WAITING:
            self._take(record, way, found)
        if record.outcome is OPEN and record.start is None:
            self._waiting.join(record, [])
            if way != WAITING:
                self._waiting.review_soon(record)
            elif record.outcome is OPEN and rule.many:
                self._hold(record, found)
                self._lingers(record, len(found))

    def rejoin(self, record: OpenRecord) -> None:
        """Open the record in which an interrupted interaction goes on."""
        before, start, due = record.request, record.start, record.due
        assert before is not None and start is not None and due is not None
        request = Request(before.urgency, before.rank)
        request.resumes, first = record.id, before.resumes is None
        request.first_decided = record.decided if first else before.first_decided
        request.first_start = start if first else before.first_start
        request.duration = due - start if first else before.duration
        request.left = request.duration if record.rule.restarts else due - self._clock.tick
        wait = self._ledger.reopen(record, request)
        self._waiting.join(wait, [])
        self._waiting.review_soon(wait)

    def came_free(self, agent: AgentState) -> bool:
        """Whether it needs an offer."""
        self._rankings.note(agent)
        return self.wanted(agent)

    def wanted(self, agent: AgentState) -> bool:
        """Whether anybody queues for its family."""
        return any(rule.waiters for rule in agent.family.queued_for)

    def offer(self, agent: AgentState) -> None:
        """Go down one order of all who wait for it, on any row, until it is taken."""
        held = agent.claim
        if held is None or agent.born == self._clock.tick:
            self._waiting.show(agent)
        passed: list[Rule] = []  # The rows that can do nothing more with it.
        wait = self._next(agent, None, passed)
        while wait is not None:
            rank, next_id = wait.rank, self._ledger.next_id
            known = len(agent.waiters) if agent.waiters else 0
            if known:
                self._waiting.serve(agent, rank)
            if not agent.alive or agent.off is not None:
                return
            changed = known > 0 and len(agent.waiters or ()) < known
            if not changed:
                self._offer_to(wait, agent, passed)
            # A start may have changed whom it fits, or have put somebody back at its old place.
            changed = changed or next_id != self._ledger.next_id
            wait = self._next(agent, None if changed else rank, passed)
        self._waiting.serve(agent, None)
        if (
            held is not None
            and agent.alive
            and agent.claim is held
            and interruptible(agent) is not None
        ):
            self._show_to_preemptors(agent)

    def review(self, wait: OpenRecord) -> None:
        """Let a waiter look for targets, and end its wait if its patience has run out."""
        for agent in [*(wait.reserved or ())]:
            if not self._supply.fits(wait, agent):
                self._waiting.unreserve(wait, agent)
        way, found = self._supply.find(wait)
        impatient = wait.due is not None and wait.due <= self._clock.tick
        if way == FREE and not impatient and self._lingers(wait, len(found)):
            self._hold(wait, found)
        elif way != WAITING:
            self._take(wait, way, found)
            if wait.candidates is not None:
                self._waiting.review_soon(wait)
        elif impatient:
            self._waiting.expire(wait)
        else:
            self._hold(wait, found)
            self._lingers(wait, len(found))

    def _next(self, agent: AgentState, after: int | None, passed: list[Rule]) -> OpenRecord | None:
        """The first waiter after that rank that could use a member of the agent's family."""
        first: OpenRecord | None = None
        for rule in agent.family.queued_for:
            if rule.queue is None or not self._is_open_to(rule, agent) or rule in passed:
                continue
            for place, waiters in enumerate(rule.queue.lacking):
                if waiters.size and rule.families[place] in agent.family.classes:
                    wait: OpenRecord | None = waiters.after(after)
                    if wait is not None and (first is None or wait.rank < first.rank):
                        first = wait
        return first

    def _is_open_to(self, rule: Rule, agent: AgentState) -> bool:
        return agent.claim is None or (agent.off is None and not rule.holds)

    def _offer_to(self, wait: OpenRecord, agent: AgentState, passed: list[Rule]) -> None:
        rule = wait.rule
        if not rule.many:
            while self._can_take(wait, agent):  # A shared target may serve several.
                best = wait if rule.row.triage is None else self._by_triage(wait, agent)
                self._get(best, agent)
                self._start(best, agent)
        elif not self._can_take(wait, agent):
            return
        elif rule.narrows:
            if rule.holds and self._would_take(wait, agent):
                self._waiting.reserve(wait, agent)
            self._waiting.review_soon(wait)  # What the policy keeps may change with this instant.
        elif self._reserves(wait) or self._supply.find(wait)[0] != WAITING:
            # Even without `reserve`, or somebody behind it could take the agent before the review.
            if rule.holds:
                self._waiting.reserve(wait, agent)
            self._waiting.review_soon(wait)
        elif not rule.selective:
            passed.append(rule)

    def _can_take(self, wait: OpenRecord, agent: AgentState) -> bool:
        if wait.candidates is None or not agent.alive or not self._is_open_to(wait.rule, agent):
            return False
        return wait.rule in agent.family.queued_for and self._supply.fits(wait, agent)

    def _would_take(self, wait: OpenRecord, agent: AgentState) -> bool:
        rule = wait.rule
        if not rule.many or (not rule.narrows and self._reserves(wait)):
            return self._supply.fits(wait, agent)
        way, found = self._supply.find(wait)
        return agent in found and (way != WAITING or self._reserves(wait))

    def _reserves(self, wait: OpenRecord) -> bool:
        """Not while it needs another waiter, which may be waiting for what it would hold."""
        rule = wait.rule
        may = rule.many and rule.holds and rule.row.reserve
        return may and not self._supply.needs_a_waiter(wait)

    def _show_to_preemptors(self, agent: AgentState) -> None:
        """It became a target while it was at work, by coming on duty or changing its family."""
        urgency = interruptible(agent)[0]
        for rule in agent.family.queued_for:
            for wait in rule.waiters if rule.row.preempts else ():
                if wait.urgency > urgency:
                    self._waiting.review_soon(wait)

    def _by_triage(self, first: OpenRecord, agent: AgentState) -> OpenRecord:
        """Of the row's waiters that are as urgent and that fit, the one with the highest key."""
        rule = first.rule
        assert rule.queue is not None
        waiters, equals = rule.queue.lacking[0], [first]
        wait: OpenRecord | None = waiters.after(first.rank)
        while wait is not None and wait.urgency == first.urgency:
            if self._supply.fits(wait, agent):
                equals.append(wait)
            wait = waiters.after(wait.rank)
        return self._waiting.by_triage(equals, agent)[-1]

    def _lingers(self, wait: OpenRecord, has: int) -> bool:
        """Whether it waits for more. That time starts when it has the least."""
        rule, request, now = wait.rule, wait.request, self._clock.tick
        assert request is not None
        if rule.row.linger is None or request.resumes is not None:
            return False
        if not rule.least <= has < rule.most:
            request.lingers_until = None
            return False
        if request.lingers_until is None:
            ticks = self._calls.ticks(wait, None, rule.row.linger, "linger")
            request.lingers_until = now + (ticks or 0)
            self._activation.review(wait, request.lingers_until)
        return request.lingers_until > now

    def _hold(self, wait: OpenRecord, found: Found) -> None:
        if not (found and self._reserves(wait)):
            found = {}
        self._keep_only(wait, found)
        for agent in found:
            if agent.claim is not wait:
                self._waiting.take_from_later(agent, wait)
                self._waiting.reserve(wait, agent)

    def _keep_only(self, wait: OpenRecord, found: Found) -> None:
        if wait.reserved:
            for agent in [*wait.reserved]:
                if agent not in found:
                    self._waiting.unreserve(wait, agent)

    def _take(self, wait: OpenRecord, way: int, found: Found) -> None:
        """Start on those targets, unless interrupting them spoils that."""
        rule = wait.rule
        if way != FREE:
            # Sources first, or one would rejoin its queue when its target is taken.
            sources = [a for a in found if a.claim is not None and a.claim.source is a]
            for agent in (*sources, *found):
                claim = agent.claim
                if wait.outcome is OPEN and claim is not None and claim.start is not None:
                    self._lifecycle.interrupt(agent)
            # A victim's `abandon` may have changed anything.
            if wait.outcome is not OPEN or not all(self._is_had(wait, a) for a in found):
                return
            if rule.places is not None and match(rule.places, found) is None:
                return
        self._keep_only(wait, found)
        target: Any = None
        for target in found:
            self._get(wait, target)
        self._start(wait, rule.as_target([*found]) if rule.many else target)

    def _get(self, wait: OpenRecord, agent: AgentState) -> None:
        """It is about to start on that target."""
        if not wait.rule.holds and agent.claim is None:
            agent.since = self._clock.tick  # So that shared targets take turns.
        elif wait.rule.holds and agent.claim is not wait:
            self._waiting.take_from_later(agent, wait)

    def _start(self, wait: OpenRecord, target: Any) -> None:
        if wait.candidates is not None:
            self._waiting.leave(wait)
        self._lifecycle.start(wait, target)

    def _is_had(self, wait: OpenRecord, agent: AgentState) -> bool:
        claim = agent.claim
        if not agent.alive or not (claim is None or agent in (claim.reserved or ())):
            return False
        return wait.rule.takes(agent.family.classes) and self._supply.fits(wait, agent)

    def _overlooked(self, record: OpenRecord, found: Found) -> bool:
        """Whether a free target has come to fit somebody ahead, with nothing to tell of it."""
        for agent in found:
            if agent.claim is None and record.rule.holds and self.wanted(agent):
                wait = self.first_to_fit(agent)
                if wait is not None and wait.rank < record.rank:
                    wait.rule.totals.overlooked += 1
                    self._activation.offer(agent)
                    return True
        return False

    def is_wanted_ahead(self, agent: AgentState, rank: int) -> bool:
        """Whether a free agent is due to a waiter before that rank."""
        wait = self._next(agent, None, [])
        while wait is not None and wait.rank < rank:
            if wait.rule.holds and self._would_take(wait, agent):
                return True
            wait = self._next(agent, wait.rank, [])
        return False

    def first_to_fit(self, agent: AgentState) -> OpenRecord | None:
        """The waiter that would take a free agent, if it were offered. It changes nothing."""
        rules = agent.family.queued_for
        passed = [rule for rule in rules if not (rule.selective and rule.row.reserve)]
        wait = self._next(agent, None, passed)
        while wait is not None and not self._would_take(wait, agent):
            wait = self._next(agent, wait.rank, passed)
        return wait
