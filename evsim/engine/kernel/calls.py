"""Calls into the model's code. An error there never unwinds the kernel.

It is put aside, the event is completed, and the run pauses to raise it. So the ledger is sound and
the run can go on.
"""

from collections.abc import Callable
from typing import Any, Final

from evsim.engine.kernel.state import AgentState, OpenRecord, Rule
from evsim.engine.missing_target import refuse_if_it_reads_target
from evsim.engine.randomness.stream import Random, refuse_second_draw
from evsim.engine.randomness.streams import Streams
from evsim.engine.time.clock import Clock
from evsim.engine.time.ticks import show
from evsim.model.errors import add_context

CONDITION: Final = "A trigger, prerequisite, duration, patience or rate"


def context(rule: Rule | None, source: Any, target: Any, tick: int) -> str:
    """The place of an error, for its message."""
    on = "" if target is None else f" on {target.agent!r}"
    return f"{f'in {rule.name} by' if rule else 'for'} {source.agent!r}{on} at time {show(tick)}"


def ask_without_target(question: Callable[..., Any], source: Any, world: Any, what: str) -> Any:
    try:
        return question(source, None, world)
    except Exception as error:
        refuse_if_it_reads_target(question, source, world, what, error)
        raise


class Errors:
    def __init__(self) -> None:
        self.paused = False
        self.first: BaseException | None = None

    def fail(self, error: BaseException) -> None:
        """Pause after this event, to raise the first error that it met."""
        self.paused = True
        if self.first is None:
            self.first = error

    def raise_first(self) -> None:
        error, self.first = self.first, None
        if error is not None:
            raise error


class Calls:
    def __init__(
        self, clock: Clock, random: Random, streams: Streams, errors: Errors, world: Any
    ) -> None:
        self.current: OpenRecord | None = None  # Whose `begin`, `effect` or `abandon` is running.
        # What else is running: a timer or a SimPy event, an update's action and its agent, or the
        # state of an agent that a layer prepares for a decision.
        self.caller: Any = None
        self._clock = clock
        self._random = random
        self._streams = streams
        self._draw = random.draw
        self._errors = errors
        self._world = world

    def act(
        self, method: Callable[..., Any], what: str, record: OpenRecord, progress: Any = None
    ) -> None:
        """Call `begin`, `effect` or `abandon`, which may change the world."""
        outer, self.current = self.current, record
        source, target, streams = record.source, record.target, self._streams
        label = record.rule.labels[what]  # Speed: `next_call`, written out.
        number = source.counts[label] = source.counts.get(label, 0) + 1
        stream, streams.running = streams.running, (source, label, number)
        try:
            if self._clock.open_round is not None:
                given = [source.agent, target and target.agent, self._world, progress]
                self._clock.open_round.act(record, method, *given[: 3 if progress is None else 4])
            elif progress is None:
                method(source.agent, target and target.agent, self._world)
            else:
                method(source.agent, target and target.agent, self._world, progress)
        except BaseException as error:
            self._blame(error, record.rule, source, target)
        self.current, streams.running = outer, stream

    def ask(
        self, record: OpenRecord, target: Any, question: Callable[..., Any], *given: Any
    ) -> Any:
        """Call something that may ask the model a question. None if that fails."""
        self._clock.reading = CONDITION
        try:
            return question(*given)
        except BaseException as error:
            self._blame(error, record.rule, record.source, target)
            return None
        finally:
            self._clock.reading = None

    def ticks(self, record: OpenRecord, target: Any, length: Any, what: str) -> int | None:
        """Draw a duration or a patience. None if that fails."""
        clock = self._clock  # Speed: this and the next two are `ask`, written out.
        clock.reading = CONDITION
        stream = self._streams.running
        try:
            if callable(length):
                self._streams.running = record.source.next_call(record.rule.labels[what])
                if what == "duration":
                    length = length(record.source.agent, target and target.agent, self._world)
                else:
                    length = ask_without_target(length, record.source.agent, self._world, what)
            return clock.span(length, what)
        except BaseException as error:
            self._blame(error, record.rule, record.source, target)
            return None
        finally:
            clock.reading, self._streams.running = None, stream

    def test(
        self, condition: Callable[..., Any], what: str, rule: Rule, source: AgentState, target: Any
    ) -> bool:
        """Ask a trigger or a prerequisite outside a decision. False if that fails."""
        self._clock.reading, streams = CONDITION, self._streams
        stream, streams.running = streams.running, source.next_call(rule.labels[what])
        try:
            return bool(condition(source.agent, target and target.agent, self._world))
        except BaseException as error:
            self._blame(error, rule, source, target)
            return False
        finally:
            self._clock.reading, streams.running = None, stream

    def recheck(self, test: Callable[..., Any], record: OpenRecord, target: Any) -> bool:
        """Ask again what held at the decision. A chance in it would count twice, and is refused."""
        random = self._random
        self._clock.reading, random.draw = CONDITION, refuse_second_draw
        try:
            return bool(test(record.source.agent, target and target.agent, self._world))
        except BaseException as error:
            self._blame(error, record.rule, record.source, target)
            return False
        finally:
            self._clock.reading, random.draw = None, self._draw

    def _blame(self, error: BaseException, rule: Rule, source: Any, target: Any) -> None:
        self._errors.fail(add_context(error, context(rule, source, target, self._clock.tick)))
