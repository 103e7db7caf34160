"""The agents' events, in the order of time: the ends of interactions, and all others, the turns.

Speed: one heap of events would do. But many tie, and one sort of an instant's events costs a
fraction of what a heap spends on them.
"""

from collections.abc import Callable
from heapq import heapify, heappop, heappush
from itertools import chain
from operator import itemgetter
from typing import Any, Final

from evsim.engine.kernel.state import OpenRecord
from evsim.engine.kernel.totals import OPEN
from evsim.engine.time.clock import Clock
from evsim.engine.time.ticks import HORIZON

# (tick, phase, order within the phase, subject), as in SimPy's queue. Of no fixed length, or a
# compiled build would copy it, and a decision's event is known by its identity.
Event = tuple[Any, ...]

_BY_ORDER: Final = itemgetter(2)


class Agenda:
    """Speed: a tick is typed Any where it is a key, or mypyc would copy it at each use."""

    def __init__(self, clock: Clock, is_live: Callable[[Event], bool]) -> None:
        self.ends: list[OpenRecord] = []
        self.ends_in_order = True  # The oldest record last.
        # Each of the present turns is in one of these.
        self.ready: list[Event] = []  # In order, the first last.
        self.new: list[Event] = []  # In no order.
        self.few: list[Event] = []  # A heap of those that were too few to be worth a sort.
        self.ticks: list[Any] = []  # A heap of the keys of the next two.
        self._later_ends: dict[Any, list[OpenRecord]] = {}
        self._later_turns: dict[Any, list[Event]] = {}
        self._clock = clock
        self._is_live = is_live

    def add_end(self, tick: Any, record: OpenRecord) -> None:
        ends = self._later_ends.get(tick)
        if ends is not None:
            ends.append(record)
        elif tick == self._clock.tick:
            self.ends.append(record)
            self.ends_in_order = len(self.ends) == 1
        else:
            self._later_ends[tick] = [record]
            heappush(self.ticks, tick)

    def add_turn(self, tick: Any, event: Event) -> None:
        if tick == self._clock.tick:
            self.new.append(event)
        elif (turns := self._later_turns.get(tick)) is not None:
            turns.append(event)
        else:
            self._later_turns[tick] = [event]
            heappush(self.ticks, tick)

    def arrive(self) -> None:
        """The clock has moved to the first of `ticks`, from an instant that had nothing left."""
        ticks = self.ticks
        tick = heappop(ticks)
        if (ends := self._later_ends.get(tick)) is not None:
            self.ends, self.ends_in_order = ends, len(ends) == 1
            del self._later_ends[tick]
            if not ticks or ticks[0] != tick:
                return
            heappop(ticks)
        self.new = self._later_turns.pop(tick)

    def settle(self) -> None:
        """Make the first of the present turns the last of `ready`."""
        ready, new, few = self.ready, self.new, self.few
        if len(new) == 1 and not ready:
            self.ready, self.new, ready = new, ready, new
        elif 4 * len(new) > len(ready):
            ready.extend(new)
            if len(ready) > 16:  # Numbers compare faster than tuples, and leave little to do.
                ready.sort(key=_BY_ORDER, reverse=True)
            ready.sort(reverse=True)
            new.clear()
        else:
            while new:
                heappush(few, new.pop())
        if few and (not ready or few[0] < ready[-1]):
            ready.append(heappop(few))

    def take_turns(self) -> list[Event]:
        """All those of the present instant, which no longer has them."""
        turns = self.ready + self.new + self.few
        self.ready, self.new, self.few = [], [], []
        return turns

    def live_ends(self) -> list[tuple[int, OpenRecord]]:
        """Each with its tick."""
        by_tick = [(self._clock.tick, self.ends), *self._later_ends.items()]
        return [(tick, each) for tick, ends in by_tick for each in ends if _is_open(each)]

    def live_turns(self) -> list[Event]:
        turns = chain(self.ready, self.new, self.few, *self._later_turns.values())
        return [event for event in turns if self._is_live(event)]

    def first_live_tick(self) -> int:
        """The horizon, if there is none."""
        if any(map(_is_open, self.ends)) or any(
            map(self._is_live, chain(self.ready, self.new, self.few))
        ):
            return self._clock.tick
        while self.ticks:
            tick: int = self.ticks[0]
            if tick in self._later_ends:
                if any(map(_is_open, self._later_ends[tick])):
                    return min(tick, HORIZON)
                del self._later_ends[tick]
            elif any(map(self._is_live, self._later_turns[tick])):
                return min(tick, HORIZON)
            else:
                del self._later_turns[tick]
            heappop(self.ticks)
        return HORIZON

    def compact(self) -> int:
        """Clear out the dead events, and count the rest."""
        count = _keep(self.ends, _is_open)
        for turns in (self.ready, self.new, self.few):
            count += _keep(turns, self._is_live)
        count += _keep_later(self._later_ends, _is_open)
        count += _keep_later(self._later_turns, self._is_live)
        self.ticks[:] = [*self._later_ends, *self._later_turns]
        heapify(self.ticks)
        heapify(self.few)
        return count


def _is_open(record: OpenRecord) -> bool:
    return record.outcome is OPEN


def _keep(events: list[Any], is_live: Callable[[Any], bool]) -> int:
    events[:] = filter(is_live, events)
    return len(events)


def _keep_later(by_tick: dict[Any, list[Any]], is_live: Callable[[Any], bool]) -> int:
    count = 0
    for tick, events in [*by_tick.items()]:
        count += _keep(events, is_live)
        if not events:
            del by_tick[tick]
    return count
