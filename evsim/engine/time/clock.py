"""The clock, which counts ticks."""

from collections.abc import Callable
from heapq import heappush
from typing import Any, Final

from evsim.engine.layers import Motion, Observer
from evsim.engine.time.step_time import share_of_now
from evsim.engine.time.ticks import HORIZON, TICKS_AS_FLOAT, beyond_horizon, show, to_ticks, to_time
from evsim.model import checks
from evsim.model.errors import ModelError

# An event that another causes at the same instant is one link deeper than its cause. A crowd
# makes an instant wide; only a loop makes it both deep and long.
DEEP: Final = 20
MOST_DEEP_EVENTS = 250_000
# The phases of an instant that belong to world processes.
FIRST_PROCESS: Final = -1
LAST_PROCESS: Final = 1


def cannot_change(who: str, action: str) -> ModelError:
    return ModelError(
        f"{who} cannot {action}. Only setup, begin, effect, abandon and world processes change "
        "the world."
    )


class Clock:
    """The time, the queue of events, and the guard against a loop in which time stands still.

    `tick` is the agents' instant. `process_tick` equals it, except while a stepped engine fires a
    world process late: then it is that process's nominal time, from which its delays count, so
    that its rate does not depend on the step.
    """

    def __init__(self, step: int | None, observers: list[Observer]) -> None:
        self.tick = 0
        self.process_tick = 0
        # What `world.now` gives. Speed: models read it more often than it changes.
        self.now: Any = 0.0
        # When agents can next act: now, unless a run has stopped between two steps.
        self.soonest = 0
        self.late: Any = None  # `world.now`, while a world process fires late.
        self.late_event: object = None  # The timer or SimPy event of that process.
        self.queue: list[Any] = []  # A heap of events.
        self.posted = 0  # How many world processes' events there have been.
        self.depth = 0
        # While the model is only being asked something, who is being asked.
        self.reading: str | None = None
        self.open_round: Any = None  # A synchronous round, which holds changes back.
        self.motion: Motion | None = None
        # A tick, and what to call once, just before the clock reaches or passes it.
        self.alarm: tuple[int, Callable[[], None]] | None = None
        self.observers = observers
        self.has_steps = step is not None
        self._step = step
        self._deep_events = 0
        self._suspects: dict[str, None] = {}

    def post(self, event: Any, tick: int, priority: int = LAST_PROCESS) -> None:
        """Queue a world process's event."""
        self.check_writable("schedule an event")
        event._evsim_depth = self.depth + 1 if tick == self.process_tick else 0
        order = self.posted
        self.posted += 1
        if not FIRST_PROCESS <= priority <= LAST_PROCESS:  # The phases beyond are the agents'.
            phase = FIRST_PROCESS if priority < 0 else LAST_PROCESS
            priority, order = phase, order + ((priority - phase) << 64)
        heappush(self.queue, (tick, priority, order, event))
        for observer in self.observers:
            observer.process_scheduled(event, tick)

    def round(self, ticks: int) -> int:
        """Up to a whole number of steps, if there are steps."""
        return ticks if self._step is None else ticks + -ticks % self._step

    def span(self, span: object, what: str) -> int:
        """A "duration", "patience" or "idle" that starts now, in ticks as this engine counts."""
        ticks = to_ticks(span, what)
        if self._step is not None:
            ticks = self.round(ticks or int(what == "duration"))
        if self.tick + ticks > HORIZON:
            raise beyond_horizon(what, to_time(ticks))
        return ticks

    def after(self, delay: object, what: str) -> int:
        """The tick that is `delay` from now."""
        if self.late and share_of_now(delay) == -1:  # It is some time less `world.now`.
            end = f"{what} ends at a time that"
            return self.coming(self.late + delay, end)
        ticks = to_ticks(delay, what)
        if self.process_tick + ticks > HORIZON:
            raise beyond_horizon(what, to_time(ticks))
        return self.process_tick + ticks

    def tick_of(self, time: object, what: str) -> int:
        """The tick of a time that the modeller gives."""
        given = checks.non_negative(time, what)
        # Late in a long run a float is coarser than a tick, and now may not survive the trip.
        for now in (self.process_tick, self.tick):
            if given == to_time(now):
                return now
        return to_ticks(given, what)

    def coming(self, time: object, what: str) -> int:
        """The tick of a time that must not be past."""
        tick = self.tick_of(time, what)
        if self.late and share_of_now(time) == 1:  # It is `world.now` plus a delay.
            tick -= self.tick - self.process_tick
        if tick < self.process_tick:
            raise ModelError(
                f"{what} is {time}, which is past: the time is {show(self.process_tick)}."
            )
        return tick

    def move_to(self, tick: int) -> None:
        if self.observers:
            for observer in self.observers:
                observer.leaving_instant()
        if self.motion is not None:
            self.motion.advance(tick)
        if self.alarm is not None and tick >= self.alarm[0]:
            self.ring_alarm()
        self.tick = self.process_tick = tick
        self.now = float(tick) / TICKS_AS_FLOAT
        self.soonest = tick if self._step is None else tick + -tick % self._step
        self.depth = self._deep_events = 0

    def ring_alarm(self) -> None:
        assert self.alarm is not None
        self.alarm[1]()
        self.alarm = None

    def check_writable(self, action: str) -> None:
        if self.reading is not None:
            raise cannot_change(self.reading, action)

    def count_deep(self, culprit: str) -> ModelError | None:
        """Note an event deeper than DEEP. Gives an error once time has plainly stopped."""
        self._deep_events += 1
        if self._deep_events < MOST_DEEP_EVENTS - 1000:
            return None
        if self._deep_events == MOST_DEEP_EVENTS - 1000:
            self._suspects = {}
        self._suspects[culprit] = None
        if self._deep_events < MOST_DEEP_EVENTS:
            return None
        self._deep_events = 0
        return ModelError(
            f"Time does not advance past {show(self.tick)}. After {MOST_DEEP_EVENTS:,} events in a "
            f"chain, these still repeat: {'; '.join(list(self._suspects)[:5])}. "
            "Give one of them a duration or delay above "
            "zero, or a condition that ends the loop."
        )
