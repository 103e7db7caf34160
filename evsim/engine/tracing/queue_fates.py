"""The fates of a QUEUE row's targets at a decision. The cost does not grow with the family."""

from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

from evsim.engine.kernel.kernel import Kernel
from evsim.engine.kernel.rankings import interruptible
from evsim.engine.kernel.state import FREE, INTERRUPTING, WAITING, AgentState, Plan, Rule
from evsim.engine.layers import DecisionNotes
from evsim.engine.time.ticks import show
from evsim.engine.tracing.explanation import BUSY, CHOSEN, PASSED, TOO_FEW
from evsim.engine.tracing.holding import holder
from evsim.engine.tracing.places import Place, place_of

NAMED = 8  # Of one family's members that were not taken, and of those that did not fit.
Fate = tuple[AgentState | None, str, str]  # The target, or None for the row; and the detail.


class QueueFates:
    """Of the row that the agent chose, before anything has been taken."""

    def __init__(
        self, kernel: Kernel, notes: DecisionNotes, agent: AgentState, rule: Rule, way: int
    ) -> None:
        self._kernel, self._notes, self._agent = kernel, notes, agent
        self._rule, self._way = rule, way
        self._plan: Plan = notes.plans[rule][1]
        self._unfit = {
            target: reason
            for (each, target), reason in notes.ruled_out.items()
            if each is rule and target is not None
        }

    def place(self) -> Place:
        rule, request = self._rule, self._plan.request
        has = self._plan.found if self._reserves() else ()
        return place_of(self._kernel.matrix, rule, request.rank, request.urgency, has)

    def __iter__(self) -> Iterator[Fate]:
        rule, found = self._rule, self._plan.found
        if self._way == WAITING:
            lingers = len(found) >= rule.least
            yield None, CHOSEN, "it lingers for more" if lingers else str(self.place())
        for target in found:
            yield target, *self._of_found(target)
        for target, reason in islice(self._unfit.items(), NAMED):
            yield target, reason, _why_unfit(rule, target, reason)
        if len(self._unfit) > NAMED:
            reason = next(reversed(self._unfit.values()))
            yield None, reason, f"and {len(self._unfit) - NAMED:,} more"
        for family in rule.families:
            yield from self._others(family)

    def _reserves(self) -> bool:
        return self._rule.holds and self._rule.row.reserve

    def _of_found(self, target: AgentState) -> tuple[str, str]:
        rule, claim = self._rule, target.claim
        if self._way == WAITING and not self._reserves():
            return TOO_FEW, "it takes all that it needs at once"
        if claim is None:
            return CHOSEN, f"free since {show(target.since)}" * (self._way == FREE)
        if not rule.holds:
            return CHOSEN, f"{holder(target)}, but need not be held"
        if claim.start is None:  # A summary takes a pre-emptor's targets with a detail for victims.
            return CHOSEN, f"{holder(target)}, which is behind it" * (self._way != INTERRUPTING)
        urgencies = f"urgency {claim.urgency:g} against its own {self._plan.request.urgency:g}"
        return CHOSEN, f"{holder(target)}; {urgencies}"

    def _others(self, family: Any) -> Iterator[Fate]:
        rule, found = self._rule, self._plan.found
        members: Collection[AgentState] = self._kernel.matrix.family(family).members
        if rule.row.within is not None:
            members = dict.fromkeys(a for a in self._notes.in_reach.get(rule, ()) if a in members)
        told = {self._agent, *found, *self._unfit}
        left = len(members) - sum(each in members for each in told)
        for target in islice((each for each in members if each not in told), NAMED):
            yield target, *self._of_other(target)
        if left > NAMED:
            more = f"and {left - NAMED:,} more of {family.__name__}"
            if rule.has_room(found, family) and self._way != INTERRUPTING:
                yield None, BUSY, more
            else:
                yield None, PASSED, f"{more}, free or busy"

    def _of_other(self, target: AgentState) -> tuple[str, str]:
        rule, claim = self._rule, target.claim
        if claim is None or (target.off is None and not rule.holds):
            if self._way == WAITING or rule.row.choose is None:
                longest = "another has been free as long, or longer"
                return PASSED, longest if rule.holds else "it is another's turn"
            return PASSED, "the row's policy took another"
        state = holder(target)
        if not rule.row.preempts or self._way == FREE or claim.start is None or target.off:
            return BUSY, state
        if interruptible(target) is None:
            return BUSY, f"{state}; that cannot be cut short"
        if claim.urgency >= self._plan.request.urgency:
            return BUSY, f"{state}; that is as urgent, or more so"
        if self._way == WAITING:
            return BUSY, f"{state}; cutting that short would not give it enough"
        return BUSY, f"{state}; interrupting another is enough"


def _why_unfit(rule: Rule, target: AgentState, reason: str) -> str:
    if reason != PASSED:
        return ""
    if not rule.can_target(target):
        return "the row has been removed for it as a target"
    return "the row's policy left it out"
