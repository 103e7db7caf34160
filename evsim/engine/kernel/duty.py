"""Duty. A spell off duty is a record that holds the agent, once whatever held it has ended."""

from evsim.engine.kernel.activation import Activation
from evsim.engine.kernel.ledger import Ledger
from evsim.engine.kernel.state import AgentState, Rule
from evsim.engine.kernel.totals import DONE
from evsim.engine.kernel.waiting import Lifecycle, Waiting
from evsim.engine.matrix import Matrix
from evsim.engine.off_duty import OffDuty
from evsim.model.agent import Agent
from evsim.model.errors import ModelError
from evsim.model.row import Row

MOST_REASONS = 100


class Duty:
    def __init__(
        self,
        lifecycle: Lifecycle,
        waiting: Waiting,
        activation: Activation,
        ledger: Ledger,
        matrix: Matrix,
    ) -> None:
        self._lifecycle = lifecycle
        self._waiting = waiting
        self._activation = activation
        self._ledger = ledger
        self._matrix = matrix
        self._rules: dict[str, Rule] = {}

    def go_off(self, agent: AgentState, reason: str, interrupt: bool) -> None:
        self._rule(reason)
        agent.off = {**(agent.off or {}), reason: None}
        claim = agent.claim
        if claim is None:
            self._lifecycle.end_free_wait(agent)
            self.begin_spell(agent)
        elif agent in (claim.reserved or ()):
            self._waiting.unreserve(claim, agent)
        # A server that waits for customers would otherwise serve one more, at any hour.
        elif interrupt or (claim.start is None and claim.resumes is None):
            self._lifecycle.interrupt(agent)

    def come_on(self, agent: AgentState, reason: str) -> bool:
        """Whether it is back on duty without having stopped work."""
        if agent.off is None or reason not in agent.off:
            return False
        agent.off = {each: None for each in agent.off if each != reason} or None
        claim = agent.claim
        if claim is None or not claim.rule.off_duty:
            return agent.off is None
        if claim.rule.name == reason:  # If a reason is left, a spell of that name follows.
            self._ledger.end_spell(agent)
            self._lifecycle.close(claim, DONE)
        return False

    def begin_spell(self, agent: AgentState) -> None:
        if agent.next_decision is not None:
            self._activation.cancel_decision(agent)
        self._ledger.begin_spell(self._rule(next(iter(agent.off or ()))), agent)

    def _rule(self, reason: str) -> Rule:
        if reason not in self._rules:
            self._rules[reason] = off_duty_rule(self._matrix, reason)
        return self._rules[reason]


def off_duty_rule(matrix: Matrix, reason: str) -> Rule:
    """The rule of the spells for that reason. It is added to the matrix if it is new."""
    rules = {rule.name: rule for rule in matrix.rules if rule.off_duty}
    if reason in rules:
        return rules[reason]
    if len(rules) >= MOST_REASONS:
        raise ModelError(
            f"A run can have {MOST_REASONS} reasons for being off duty, and {reason!r} is one "
            "more. Use one reason for all of a kind, such as 'repair'."
        )
    return matrix.rules_of(Row(Agent, OffDuty(name=reason)))[0]
