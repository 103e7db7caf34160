"""Arrivals: newcomers at a rate, after gaps, or at recorded times."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from evsim.engine import actions
from evsim.engine.processes.timers import Timer
from evsim.engine.time.ticks import HORIZON, show, to_ticks
from evsim.model import checks
from evsim.model.agent import Agent, check_family
from evsim.model.distribution import adopted, describe_length
from evsim.model.errors import ModelError
from evsim.model.process import Process, ProcessRun
from evsim.service.inputs import (
    Fields,
    check_fields,
    check_length,
    draw_fields,
    listed,
)
from evsim.service.timers import NEVER, Length, draw_ticks, next_arrival, nominal_tick, set_timer
from evsim.service.timetable import Table, Timetable, read_timetable


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Arrivals(Process):
    """Spawns members of `family`. Give one of `rate`, `gap` and `times`.

    `rate` is that of a Poisson process: a number, or [(from_time, rate), ...], which starts again
    at each multiple of `repeat`. `gap` is the time to each arrival from the one before, or from 0:
    a number, a distribution or a function of the world. `times` is a recorded list.

    `fields` gives each newcomer's fields: a function of the world that returns a dict, or a dict
    whose distributions are drawn.
    """

    rate: Timetable | None
    gap: Length | None
    ticks: tuple[int, ...] | None
    fields: Fields

    def __init__(
        self,
        family: type[Agent],
        rate: Table | None = None,
        *,
        repeat: float | None = None,
        gap: Length | None = None,
        times: Iterable[float] | None = None,
        fields: Fields = None,
    ) -> None:
        check_family(family, "The first argument of Arrivals")
        vars(self).update(family=family, rate=None, gap=None, ticks=None)
        if sum(each is not None for each in (rate, gap, times)) != 1:
            raise ModelError(
                f"{self} needs exactly one of rate= (arrivals per unit of time), gap= (the time "
                "between two) and times= (a recorded list)."
            )
        if rate is not None:
            vars(self)["rate"] = self._read_rate(rate, repeat)
        elif repeat is not None:
            raise ModelError(f"In {self}, repeat goes only with a table of rates. Leave it out.")
        elif gap is not None:
            vars(self)["gap"] = check_length(gap, f"In {self}, gap", above_zero=True)
        else:
            vars(self)["ticks"] = self._read_times(times)
        vars(self)["fields"] = check_fields(fields, f"In {self}, fields")

    def _read_rate(self, rate: Any, repeat: float | None) -> Timetable:
        if callable(adopted(rate, f"In {self}, rate")):
            raise ModelError(
                f"In {self}, rate must be a number or [(from_time, rate), ...]. For a "
                "distribution or a function of the time between arrivals, write gap=..."
            )
        return read_timetable(rate, repeat, str(self), "rate", checks.non_negative)

    def _read_times(self, times: Any) -> tuple[int, ...]:
        items = enumerate(listed(times, f"In {self}, times"))
        ticks = tuple(to_ticks(time, f"In {self}, times[{place}]") for place, time in items)
        for place, (before, after) in enumerate(pairwise(ticks), 1):
            # Sorting would hide a list of gaps, and part the times from the rest of a log.
            if after < before:
                raise ModelError(
                    f"In {self}, times[{place}] is {show(after)}, which comes after "
                    f"{show(before)}. Write sorted(times), or if they are the gaps between "
                    "arrivals, itertools.accumulate(gaps)."
                )
        return ticks

    def _evsim_summary(self) -> str:
        if self.ticks is not None:
            return f"at {len(self.ticks):,} recorded time{'s' * (len(self.ticks) != 1)}"
        return f"rate {self.rate}" if self.gap is None else f"gap {describe_length(self.gap)}"

    def _evsim_new_run(self, model: Any) -> "ArrivalsRun":
        return ArrivalsRun(self)


class ArrivalsRun(ProcessRun):
    process: Arrivals

    def __init__(self, process: Arrivals) -> None:
        self.process = process
        self.timer: Timer | None = None
        self.due = 0  # That timer's nominal tick.
        self.last = 0  # The nominal tick of the latest arrival.
        self.place = 0  # Of the next among recorded times.

    def attach(self, world: Any) -> None:
        for function in filter(callable, (self.process.gap, self.process.fields)):
            world._evsim.check_function(function)

    def start(self, world: Any) -> None:
        self.plan(world, 0)

    def may_spawn(self) -> bool:
        return self.timer is not None

    def revise(self, world: Any, before: Any) -> None:
        process, now = self.process, nominal_tick(world)
        if (process.rate, process.gap, process.ticks) == (before.rate, before.gap, before.ticks):
            return
        if self.due < now:  # It is past, and a stepped engine is about to fire it.
            self.place = bisect_right(process.ticks or (), self.due) - 1
            return
        if self.timer is not None:
            self.timer.cancel()
        self.place = bisect_left(process.ticks or (), now)
        self.plan(world, now)

    def plan(self, world: Any, now: int, fired: Timer | None = None) -> None:
        """Set the next arrival. Only this draws its time."""
        process = self.process
        if process.rate is not None:
            due = next_arrival(process.rate, now, world.random.draw())
        elif process.gap is not None:
            what = f"The gap of {process}"
            due = self.last + draw_ticks(process.gap, world, what, now - self.last)
        else:
            ticks = process.ticks or ()
            due = ticks[self.place] if self.place < len(ticks) else NEVER
        self.due = due
        if fired is not None and due <= HORIZON:  # Speed: a timer is dear to make.
            fired._evsim_set(due)
        else:
            self.timer = set_timer(world, due, arrive, self)

    def spawn(self, world: Any) -> None:
        """Only this draws a newcomer's fields."""
        process = self.process
        if process.fields is None:
            actions.spawn(world._evsim, process.family, None, {})
        else:
            fields = draw_fields(process.fields, world, f"fields of {process}")
            world.spawn(process.family, **fields)


def arrive(world: Any, run: ArrivalsRun) -> None:
    run.last = nominal_tick(world)
    run.place += 1
    try:
        run.spawn(world)
    finally:  # A run can go on after an error in the model.
        run.plan(world, run.last, run.timer)
