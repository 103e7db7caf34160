"""The clock: a SimPy environment that counts ticks inside and shows floats outside."""

from collections.abc import Callable
from heapq import heappush
from math import inf
from numbers import Integral, Real
from typing import Any, NoReturn

import simpy
from simpy.events import NORMAL, EventPriority

from evsim.engine.step_time import Firing, share_of_now, step_time
from evsim.engine.ticks import HORIZON, beyond_horizon, show, to_ticks, to_time
from evsim.model import checks
from evsim.model.errors import ModelError

# An event that another causes at the same instant is one link deeper than its cause. A crowd
# makes an instant wide; only a loop makes it both deep and long.
DEEP = 20
MOST_DEEP_EVENTS = 250_000
FIRST_PROCESS, LAST_PROCESS = -1, 1  # The phases of an instant that belong to world processes.


def cannot_change(who: str, action: str) -> ModelError:
    return ModelError(
        f"{who} cannot {action}. Only setup, begin, effect, abandon and world processes change "
        "the world."
    )


class Clock(simpy.Environment):
    """What `world.env` is.

    `tick` is the agents' instant. SimPy's own `_now` equals it, except while a stepped engine
    fires a world process late: then it is that process's nominal time, from which its delays
    count, so that its rate does not depend on the step.
    """

    _now: int
    _queue: list[Any]

    def __init__(self, step: int | None) -> None:
        super().__init__()
        self.tick = 0
        # When agents can next act: now, unless a run has stopped between two steps.
        self.soonest = 0
        self._step = step
        self.late: float | None = None  # `world.now`, while a world process fires late.
        self.late_event: object = None  # The timer or SimPy event of that process.
        self.depth = 0
        # While the model is only being asked something, who is being asked.
        self.reading: str | None = None
        # For layers. Told the tick that the clock is about to go to, once an instant is complete.
        self.before_moving: Callable[[int], None] | None = None
        self._deep_events = 0
        self._suspects: dict[str, None] = {}

    @property
    def now(self) -> float:
        return to_time(self._now)

    def peek(self) -> float:
        """When the next world process is due. Only some engines keep agents' events here."""
        ticks = (
            tick
            for tick, phase, _, event in self._queue
            if FIRST_PROCESS <= phase <= LAST_PROCESS and event.callbacks != ()  # Not cancelled.
        )
        return min(map(to_time, ticks), default=inf)

    def schedule(
        self, event: simpy.Event, priority: EventPriority = NORMAL, delay: float = 0
    ) -> None:
        if type(priority) is not int and not isinstance(priority, Integral):  # Speed: int first.
            raise ModelError(f"A SimPy priority must be a whole number, not {priority!r}.")
        if isinstance(delay, float | int | Real) and delay > to_time(HORIZON - self._now):
            self.check_writable("schedule an event")  # No run gets that far, so it is never due.
        else:
            self.post(event, self.after(delay, "A SimPy delay"), int(priority))

    def step(self) -> NoReturn:
        self.run()

    def run(self, until: object = None) -> NoReturn:
        raise ModelError("The simulation drives world.env: call Simulation.run(until) instead.")

    def fire(self) -> None:
        """Let SimPy carry out the world process's event at the head of the queue."""
        firing = None
        if self._queue[0][0] != self.tick:
            self.late = step_time(to_time(self.tick), firing := Firing(), 1)
            self.late_event = self._queue[0][3]
        try:
            simpy.Environment.step(self)
        finally:
            self._now, self.late, self.late_event = self.tick, None, None
            if firing is not None:
                firing.over = True

    def post(self, event: Any, tick: int, priority: int = NORMAL) -> None:
        """Queue a world process's event."""
        self.check_writable("schedule an event")
        event._depth = self.depth + 1 if tick == self._now else 0
        order = next(self._eid)
        if not FIRST_PROCESS <= priority <= LAST_PROCESS:  # The phases beyond are the agents'.
            phase = FIRST_PROCESS if priority < 0 else LAST_PROCESS
            priority, order = phase, order + ((priority - phase) << 64)
        heappush(self._queue, (tick, priority, order, event))

    def round(self, ticks: int) -> int:
        """Up to a whole number of steps, if there are steps."""
        return ticks if self._step is None else ticks + -ticks % self._step

    def span(self, span: object, what: str) -> int:
        """A "duration", "patience" or "idle" that starts now, in ticks as this engine counts."""
        ticks = to_ticks(span, what)
        if self._step is not None:
            ticks = self.round(ticks or what == "duration")
        if self.tick + ticks > HORIZON:
            raise beyond_horizon(what, to_time(ticks))
        return ticks

    def after(self, delay: object, what: str) -> int:
        """The tick that is `delay` from now."""
        if self.late and share_of_now(delay) == -1:  # It is some time less `world.now`.
            end = f"{what} ends at a time that"
            return self.coming(self.late + delay, end)  # type: ignore[operator]
        ticks = to_ticks(delay, what)
        if self._now + ticks > HORIZON:
            raise beyond_horizon(what, to_time(ticks))
        return self._now + ticks

    def tick_of(self, time: object, what: str) -> int:
        """The tick of a time that the modeller gives."""
        time = checks.non_negative(time, what)
        # Late in a long run a float is coarser than a tick, and now may not survive the trip.
        for now in (self._now, self.tick):
            if time == to_time(now):
                return now
        return to_ticks(time, what)

    def coming(self, time: object, what: str) -> int:
        """The tick of a time that must not be past."""
        tick = self.tick_of(time, what)
        if self.late and share_of_now(time) == 1:  # It is `world.now` plus a delay.
            tick -= self.tick - self._now
        if tick < self._now:
            raise ModelError(f"{what} is {time}, which is past: the time is {show(self._now)}.")
        return tick

    def move_to(self, tick: int) -> None:
        if self.before_moving is not None:
            self.before_moving(tick)
        self.tick = self._now = tick
        self.soonest = tick if self._step is None else tick + -tick % self._step
        self.depth = self._deep_events = 0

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
