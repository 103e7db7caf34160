"""Rows with a rate: when their tuples come up. They are part of no decision.

In continuous time each row has an exponential clock, which runs at the sum of its slots' rates, so
a change to that sum draws nothing (Anderson 2007). A try is lost if its slot is empty, or by
thinning (Lewis and Shedler 1979). In steps, each slot has its chance at every step.
"""

from collections.abc import Iterator
from math import expm1, inf, log
from numbers import Real
from typing import Any, Final

from evsim.engine.kernel.activation import RATE, Activation, Try
from evsim.engine.kernel.calls import CONDITION, Errors, context
from evsim.engine.kernel.state import AgentState, Rule
from evsim.engine.matrix import Matrix
from evsim.engine.randomness.keys import label_of
from evsim.engine.randomness.stream import Random
from evsim.engine.randomness.streams import Stream, Streams
from evsim.engine.slots import Slots, slots_of
from evsim.engine.time.clock import Clock
from evsim.engine.time.ticks import HORIZON, LAST_TIME, TICKS, nearest_tick, show, to_time
from evsim.model.errors import ModelError, add_context

# A gap is a whole number of ticks and at least one, which would slow a faster clock noticeably.
MOST_TRIES: Final = TICKS / 25
_NEVER: Final = HORIZON + 1
ROUNDING: Final = 1 + 1e-9  # So that 3 * 0.1 is not above a bound of 0.3.

Arrival = tuple[Rule, AgentState, AgentState | None, float]  # A tuple that came up, and its rate.


class RateClock:
    """A row's next try comes when the sum of its rates has added up to `left`, from `since` on."""

    def __init__(self, stream: Stream | None = None) -> None:
        self.stream = stream  # None only while a checkpoint is being read.
        self.left: float | None = None  # None until it is drawn.
        self.since = 0
        self.total = 0.0  # That sum.
        self.due = _NEVER


class Rated:
    """A row with a rate, in one run."""

    def __init__(self, rule: Rule, clock: RateClock, slots: Slots) -> None:
        self.rule = rule
        self.clock = clock
        self.slots = slots
        self.bound = bound_of(rule)
        # Any, so that mypyc leaves the check of its value to us.
        self.function: Any = rule.row.rate if callable(rule.row.rate) else None


class Rates:
    def __init__(self, kernel: Any) -> None:
        self.next: Try | None = None
        self.clocks: dict[Rule, RateClock] = {}
        self._kernel = kernel
        self._matrix: Matrix = kernel.matrix
        self._clock: Clock = kernel.clock
        self._random: Random = kernel.random
        self._streams: Streams = kernel.streams
        self._errors: Errors = kernel.errors
        self._activation: Activation = kernel.activation
        self._step: int | None = kernel.settings.step
        self._rated: list[Rated] = []
        self._stale = False  # The sum may have changed, and that will be looked at this instant.

    def add(self, rule: Rule) -> None:
        if rule.row.rate is None:
            return
        if rule not in self.clocks:  # A checkpoint brings its own.
            self.clocks[rule] = new_clock(rule, [each.rule for each in self._rated], self._streams)
        slots = slots_of(rule, self._kernel, self.changed)
        self._rated.append(Rated(rule, self.clocks[rule], slots))
        if self._step is not None and self.next is None:
            self.expect(Try(self._clock.soonest))
        self.changed()

    def changed(self) -> None:
        if not self._stale and self._step is None:
            self._stale = True
            self._activation.post((self._clock.tick, RATE, 0, None))

    def expect(self, next: Try | None) -> None:
        """In place of any other."""
        if self.next is not None:
            self.next.live = False
            self._activation.note_dead()
        self.next = next
        if next is not None:
            self._activation.post((next.tick, RATE, 1, next))

    def run(self, due: Try | None) -> None:
        """Carry out a try. None asks only for a look at the sum."""
        stream = self._streams.running
        if due is not None:
            self.next, self._stale = None, True
            if self._step is None:
                self._try_one()
            else:
                self.expect(Try(self._clock.tick + self._step))
                self._try_all(to_time(self._step))
        self._stale = False
        if self._step is None:
            self._set_clocks()
        self._streams.running = stream

    def _set_clocks(self) -> None:
        now, first, everything = self._clock.tick, _NEVER, 0.0
        changed = False
        for rated in self._rated:
            clock, total = rated.clock, rated.bound * rated.slots.count()
            if clock.left is None or total != clock.total:
                if clock.left is None:
                    self._streams.running = clock.stream
                    left = exponential_of(self._streams.draw())
                else:
                    left = max(clock.left - clock.total * to_time(now - clock.since), 0.0)
                gap = left / total if total else inf
                clock.due = now + max(nearest_tick(gap), 1) if gap < LAST_TIME else _NEVER
                clock.left, clock.since, clock.total, changed = left, now, total, True
            first, everything = min(first, clock.due), everything + total
        if changed and everything > MOST_TRIES:
            self._errors.fail(too_fast(everything, now))
        if first != (_NEVER if self.next is None else self.next.tick):
            self.expect(None if first == _NEVER else Try(first))

    def _try_one(self) -> None:
        for rated in self._rated:
            clock, bound = rated.clock, rated.bound
            if clock.due <= self._clock.tick:
                clock.left, count = None, rated.slots.count()
                self._streams.running = clock.stream
                # Both are always drawn, so that the row's nth try has the same numbers in any run.
                place, chance = self._streams.draw(), self._streams.draw()
                found = self._tuple_at(rated, int(count * place)) if count else None
                if found and (found[3] == bound or chance * bound < found[3]):
                    self._kernel.come_up(*found)
                return

    def _try_all(self, step: float) -> None:
        order_of, tick = self._activation.order_of, self._clock.tick
        found = [
            (order_of(each[1], tick), self._random.random(), each) for each in self._arrivals(step)
        ]
        found.sort(key=lambda each: (each[0], each[1]))
        for _, _, (rule, source, target, rate) in found:
            if self._fits(rule, source, target):
                self._kernel.come_up(rule, source, target, rate)

    def _arrivals(self, step: float) -> Iterator[Arrival]:
        """Each is given while its row's stream is running."""
        random = self._random
        for rated in self._rated:
            self._streams.running, bound = rated.clock.stream, rated.bound
            slot, count, hazard = -1, rated.slots.count(), bound * step
            # The slots that are passed over before the next one comes up are geometric in number.
            while hazard and (passed := random.exponential(1.0) / hazard) < count - slot - 1:
                slot += int(passed) + 1
                found = self._tuple_at(rated, slot)
                if found and (
                    found[3] == bound or random.random() < expm1(-found[3] * step) / expm1(-hazard)
                ):
                    yield found

    def _tuple_at(self, rated: Rated, slot: int) -> Arrival | None:
        rule, bound, function = rated.rule, rated.bound, rated.function
        source = target = None
        self._clock.reading = CONDITION
        try:
            if (pair := rated.slots.tuple_at(slot)) is None:
                return None
            source, target = pair
            if not self._matrix.has(source, rule):
                return None
            if target is not None and rule.target_scopes and not rule.can_target(target):
                return None
            if function is None:
                return rule, source, target, bound
            given = source.agent, target and target.agent, self._kernel.world
            rate = self._streams.call(source, rule.labels["rate"], function, *given)
            return rule, source, target, _checked(rate, bound)
        except BaseException as error:
            self._errors.fail(add_context(error, self._context(rule, source, target)))
            return None
        finally:
            self._clock.reading = None

    def _fits(self, rule: Rule, source: AgentState, target: AgentState | None) -> bool:
        """Whether it is still a tuple, after those that came before it in the step."""
        self._clock.reading = CONDITION
        try:
            if not (source.alive and self._matrix.has(source, rule)):
                return False
            is_in_reach = self._kernel.population.is_in_reach
            return target is None or (target.alive and is_in_reach(rule, source, target))
        except BaseException as error:
            self._errors.fail(add_context(error, self._context(rule, source, target)))
            return False
        finally:
            self._clock.reading = None

    def _context(self, rule: Rule, source: AgentState | None, target: AgentState | None) -> str:
        if source is None:
            return f"in the reach of {rule.name} at time {show(self._clock.tick)}"
        return context(rule, source, target, self._clock.tick)


def new_clock(rule: Rule, earlier: list[Rule], streams: Streams) -> RateClock:
    """With the row's own stream. `earlier` has the rules with a rate that came before it."""
    name = rule.name, rule.row.source.__name__
    alike = sum([(other.name, other.row.source.__name__) == name for other in earlier])
    return RateClock(streams.of(label_of("rate", *name, alike)))


def exponential_of(draw: float) -> float:
    """Speed: `Random.exponential(1.0)` for that draw, in the native kernel."""
    return 0.0 - log(1.0 - draw)


def bound_of(rule: Rule) -> float:
    bound: Any = rule.row.max_rate if callable(rule.row.rate) else rule.row.rate
    return float(bound)


def _checked(rate: Any, bound: float) -> float:
    if type(rate) is not float and not (isinstance(rate, Real) or hasattr(rate, "dtype")):
        raise ModelError(f"A rate function must return a number, not {rate!r}.")
    if not rate >= 0 or rate > bound * ROUNDING:
        raise bad_rate(rate, bound)
    return min(float(rate), bound)


def bad_rate(rate: Any, bound: float) -> ModelError:
    if not rate >= 0:
        return ModelError(f"A rate must be zero or more, not {rate}. Return max(0, ...).")
    return ModelError(
        f"The rate is {rate}, above the row's max_rate of {bound:g}. Raise max_rate to the most "
        "that the function can return."
    )


def too_fast(total: float, tick: int) -> ModelError:
    return ModelError(
        f"At time {show(tick)} the rows with a rate are tried {total:.3g} times per unit of time, "
        f"and the clock can tell apart only {MOST_TRIES:.3g}. Use a smaller unit of time, or lower "
        "max_rate. A rate is for each pair of a source and a target, so a well-mixed model divides "
        "it by the population."
    )
