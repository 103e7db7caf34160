"""The Definition Unit: which (interaction, source, target) tuples are possible.

A tuple is possible if the target is in reach of the source, and the trigger and the prerequisite
hold. Whether the target is busy is Selection's question.
"""

from collections.abc import Callable
from typing import Any, Final

from evsim.engine.kernel.calls import CONDITION, Calls, ask_without_target, context
from evsim.engine.kernel.state import AgentState, OpenRecord, Rule
from evsim.engine.layers import DecisionNotes
from evsim.engine.population import Population
from evsim.engine.randomness.streams import Streams
from evsim.engine.time.clock import Clock
from evsim.engine.tracing.explanation import NO_PREREQUISITE, NO_TRIGGER
from evsim.model import checks
from evsim.model.errors import add_context

_NO_TARGET: Final[list[Any]] = [None]


class Definition:
    def __init__(
        self, population: Population, calls: Calls, streams: Streams, clock: Clock, world: Any
    ) -> None:
        self._population = population
        self._calls = calls
        self._streams = streams
        self._clock = clock
        self._world = world

    def targets(self, rule: Rule, source: AgentState, notes: DecisionNotes | None) -> list[Any]:
        """The possible targets, in id order. For a row with no target, [None] if it is possible.

        Speed: this has `next_call` written out, and leaves the last call's stream running.
        """
        target: AgentState | None = None
        try:
            if rule.target is None:
                reached = _NO_TARGET
            else:
                search = rule.search
                if search is not None and notes is None:
                    reached = search(source)
                else:
                    reached = self._population.in_reach(rule, source, notes)
                if not reached:
                    return reached
                if rule.target_scopes:
                    reached = [*filter(rule.can_target, reached)]
            trigger, prerequisite = rule.trigger, rule.prerequisite
            if trigger is None and prerequisite is None:
                return reached
            found: list[Any] = []
            counts = source.counts
            for target in reached:
                if trigger is not None:
                    label = rule.trigger_label
                    number = counts[label] = counts.get(label, 0) + 1
                    self._streams.running = source, label, number
                    if not trigger(
                        source.agent, None if target is None else target.agent, self._world
                    ):
                        if notes is not None:
                            notes.ruled_out[rule, target] = NO_TRIGGER
                        continue
                if prerequisite is not None:
                    label = rule.prerequisite_label
                    number = counts[label] = counts.get(label, 0) + 1
                    self._streams.running = source, label, number
                    if not prerequisite(
                        source.agent, None if target is None else target.agent, self._world
                    ):
                        if notes is not None:
                            notes.ruled_out[rule, target] = NO_PREREQUISITE
                        continue
                found.append(target)
            return found
        except BaseException as error:
            add_context(error, context(rule, source, target, self._clock.tick))
            raise

    def urgency(self, rule: Rule, source: AgentState, notes: DecisionNotes | None) -> float | None:
        """For a QUEUE row, which is possible whenever its trigger holds. None if it does not."""
        try:
            if rule.is_next is not None:
                wanted = rule.is_next(source.agent)
            else:
                wanted = rule.motive is None or bool(
                    self._ask(rule.motive, rule, source, "trigger")
                )
            if not wanted:
                if notes is not None:
                    notes.ruled_out[rule, None] = NO_TRIGGER
                return None
            urgency: Any = rule.row.urgency
            if callable(urgency):
                return checks.number(
                    _plain(self._ask(urgency, rule, source, "urgency")), "The urgency"
                )
            return float(urgency)
        except BaseException as error:
            add_context(error, context(rule, source, None, self._clock.tick))
            raise

    def has_motive(self, rule: Rule, source: AgentState) -> bool:
        """For a WAIT row with nobody to wait for. A trigger that needs a target is false."""
        self._clock.reading = CONDITION
        try:
            call, given = self._streams.call, (source.agent, None, self._world)
            return rule.motive is None or bool(
                call(source, rule.trigger_label, rule.motive, *given)
            )
        except Exception:
            return False
        finally:
            self._clock.reading = None

    def _ask(self, question: Callable[..., Any], rule: Rule, source: AgentState, what: str) -> Any:
        """It leaves the call's stream running, as `targets` does."""
        self._streams.running = source.next_call(rule.labels[what])
        return ask_without_target(question, source.agent, self._world, what)

    def conditions_hold(self, rule: Rule, source: AgentState, target: AgentState | None) -> bool:
        """For a tuple that has come up."""
        trigger, prerequisite, calls = rule.trigger, rule.prerequisite, self._calls
        return (trigger is None or calls.test(trigger, "trigger", rule, source, target)) and (
            prerequisite is None or calls.test(prerequisite, "prerequisite", rule, source, target)
        )

    def still_possible(self, record: OpenRecord, target: AgentState, is_new: bool = False) -> bool:
        """Whether a tuple still holds after the decision. The trigger is asked only if `is_new`."""
        rule, source, calls = record.rule, record.source, self._calls
        in_reach = self._population.is_in_reach
        if not calls.recheck(lambda *given: in_reach(rule, source, target), record, target):
            return False
        if (
            is_new
            and rule.trigger
            and not calls.test(rule.trigger, "trigger", rule, source, target)
        ):
            return False
        return rule.prerequisite is None or calls.recheck(rule.prerequisite, record, target)


def _plain(value: Any) -> Any:
    """So that an urgency may be a yes or no, numpy's included."""
    return int(value) if type(value).__name__ == "bool" else value
