"""Passing timers between Python and the core.

The core adopts a timer as it falls due, if it can run it. It hands its timers back whenever Python
must see them all, as for a checkpoint. A timer keeps its tick and its order both ways.
"""

from collections.abc import Callable, Iterator
from ctypes import addressof, c_int64
from heapq import heappop, heappush
from itertools import chain
from typing import Any

import numpy as np

from evsim.compiled import layout
from evsim.compiled.core.timers import ARGUMENTS_AT
from evsim.compiled.dependencies import ArgumentKind, TimerFunction
from evsim.compiled.host.arrivals import place_arrivals
from evsim.compiled.host.code import ModelCode, decode
from evsim.compiled.host.memory import view, words_in
from evsim.compiled.host.runtime import Runtime
from evsim.compiled.host.timer_code import CompiledCall, TimerCode
from evsim.compiled.kinds import Kind, kind_of_value
from evsim.engine.layers import Observer
from evsim.engine.processes.timers import Timer, label_for, start_timer
from evsim.engine.randomness.streams import Stream
from evsim.engine.time.clock import LAST_PROCESS
from evsim.model.agent import Agent
from evsim.model.distribution import Distribution
from evsim.model.errors import ModelError
from evsim.service.arrivals import ArrivalsRun, arrive

_Arguments = c_int64 * layout.MOST_ARGUMENTS


def repost(kernel: Any, raw: Any, function: Callable[..., object], *arguments: Any) -> Timer:
    """A timer of Python's, in the place of one of the core's."""
    clock, entry = kernel.clock, view(layout.Entry, raw.entry)
    before = clock.posted, clock.reading
    clock.posted, clock.reading = entry.b, None
    try:
        timer: Any = start_timer(kernel, entry.a, None, function, *arguments)
    finally:
        clock.posted, clock.reading = before
    timer._evsim_depth = raw.depth
    return timer  # type: ignore[no-any-return]


class Timers(Observer):
    def __init__(self, kernel: Any, runtime: Runtime, code: TimerCode) -> None:
        self.code = code
        self._kernel = kernel
        self._runtime = runtime
        self._handles: dict[int, Any] = {}  # By address, the adopted that fire again and again.
        self._addresses: dict[Timer, int] = {}  # Of those that Python may cancel.
        self._unused_streams: list[Any] = []
        self._arrivals: dict[ArrivalsRun, Any] = {}
        self._gaps: dict[ArrivalsRun, CompiledCall] = {}

    def adopt_first(self) -> bool:
        """The first of Python's world processes, if the core can run it."""
        queue = self._runtime.clock.queue
        tick, _, order, timer = queue[0]
        if not isinstance(timer, Timer) or not timer.callbacks or timer.stream is None:
            return False
        address = self._new_arrival(timer) if timer.function is arrive else self._new_call(timer)
        if not address:
            return False
        heappop(queue)
        handle: Any = timer
        self._runtime.core.place_timer(address, tick, order, handle._evsim_depth)
        return True

    def set_for(self, code: ModelCode, site: int, time: float) -> Callable[[], None]:
        """Set a timer for compiled code. Gives what may spare it the next such call."""
        method, function, kinds, arguments = code.timer(site)
        set_timer = getattr(self._kernel.world, method)
        timer = self._kernel.streams.using(Stream(0), set_timer, time, function, *arguments)
        timer.stream = Stream(self._runtime.core.new_key(label_for(function)))

        def link() -> None:
            if method != "every" and self.code.is_worth_trying(function):
                call = self.code.compiled(TimerFunction("timer", function, kinds))
                code.set_call(site, call.address if call else 0)

        return link

    def timer_cancelled(self, timer: Any) -> None:
        if address := self._addresses.pop(timer, 0):
            del self._handles[address]
            self._free(view(layout.Timer, address))

    def listed(self) -> Iterator[Any]:
        """The core's timers, in order."""
        address = view(layout.Tree, self._runtime.k.timers).first
        while address:
            entry = view(layout.Entry, address)
            address = entry.next
            yield view(layout.Timer, entry.subject)

    def hand_back_all(self) -> None:
        for raw in [each for each in self.listed() if each.kind in (layout.CALL, layout.ARRIVAL)]:
            self.hand_back(raw)

    def hand_back(self, raw: Any) -> None:
        entry, timer = view(layout.Entry, raw.entry), self._handles.pop(addressof(raw), None)
        if timer is None:
            call = self.call_of(raw)
            words = _Arguments.from_address(addressof(raw) + ARGUMENTS_AT)
            arguments = decode(self._runtime, call.timer.kinds, words[:])
            repost(self._kernel, raw, call.timer.function, *arguments).stream = Stream(raw.key)
        else:
            self._addresses.pop(timer, None)
            stream, timer._evsim_depth = view(layout.Stream, raw.stream), raw.depth
            made = words_in(stream.made)
            timer.stream.drawn = stream.drawn
            timer.stream.made = dict(zip(made[::2], made[1::2], strict=True)) or None
            if raw.kind == layout.ARRIVAL:
                run, state = timer.arguments[1], view(layout.Arrivals, raw.subject)
                run.last, run.place, run.due = state.last, state.place, entry.a
                run.timer = None if entry.a == layout.NEVER else timer
            if entry.a != layout.NEVER:
                heappush(self._runtime.clock.queue, (entry.a, LAST_PROCESS, entry.b, timer))
        self._free(raw)

    def call_of(self, raw: Any) -> CompiledCall:
        """The modeller's function that it runs."""
        if raw.kind == layout.ARRIVAL:
            return self._gaps[self._handles[addressof(raw)].arguments[1]]
        number: int = view(layout.Call, raw.subject).number
        return self.code.calls[number]

    def name_of(self, raw: Any) -> str:
        if addressof(raw) in self._handles:
            return repr(self._handles[addressof(raw)])
        return f"the timer {self.call_of(raw).timer.function.__name__}"

    def _new_arrival(self, timer: Timer) -> int:
        run = timer.arguments[1]
        if run not in self._arrivals:
            try:
                self._arrivals[run] = place_arrivals(self._runtime, run.process)
            except ModelError as error:
                self._arrivals[run], self.code.refusals[run.process] = None, str(error)
        if (state := self._arrivals[run]) is None:
            return 0
        if callable(gap := run.process.gap) and not isinstance(gap, Distribution):
            is_worth = self.code.is_worth_trying(gap)
            if not (call := is_worth and self.code.compiled(TimerFunction("gap", gap, ()))):
                return 0
            self._gaps[run], state.gap = call, call.hook
        state.last, state.place = run.last, run.place
        return self._new_lasting(timer, layout.ARRIVAL, addressof(state))

    def _new_call(self, timer: Any) -> int:
        function, arguments, period = timer.function, timer.arguments[1:], timer._evsim_period
        if not self.code.is_worth_trying(function) or len(arguments) > layout.MOST_ARGUMENTS:
            return 0
        try:
            pairs = [*map(self._encode, arguments)]
        except ModelError as error:
            self.code.refusals[function] = str(error)
            return 0
        call = self.code.compiled(TimerFunction("timer", function, tuple(k for k, _ in pairs)))
        # One that ends with this call has already cost its return to Python.
        if call is None or not (period or call.sets_timers):
            return 0
        if period:
            address = self._addresses[timer] = self._new_lasting(timer, layout.CALL, call.address)
            view(layout.Timer, address).period = period
            if self not in self._kernel.observers:
                self._kernel.observers.append(self)
        else:
            address = self._runtime.core.new_timer(layout.CALL, call.address)
            view(layout.Timer, address).key, timer.callbacks = timer.stream.key, ()
        _Arguments.from_address(address + ARGUMENTS_AT)[: len(pairs)] = [word for _, word in pairs]
        return address

    def _new_lasting(self, timer: Any, kind: int, subject: int) -> int:
        unused, own = self._unused_streams, timer.stream
        stream = unused.pop() if unused else self._runtime.memory.new(layout.Stream)
        stream.key, stream.drawn, view(layout.Vector, stream.made).size = own.key, own.drawn, 0
        for word in chain(*(own.made or {}).items()):
            self._runtime.core.push(stream.made, word)
        address: int = self._runtime.core.new_timer(kind, subject)
        view(layout.Timer, address).stream, self._handles[address] = addressof(stream), timer
        return address

    def _free(self, raw: Any) -> None:
        if raw.stream:
            self._unused_streams.append(view(layout.Stream, raw.stream))
        self._runtime.core.free_timer(addressof(raw))

    def _encode(self, value: Any) -> tuple[ArgumentKind, int]:
        if isinstance(value, type) and issubclass(value, Agent):
            return (value,), self._runtime.family(value).family.number
        is_agent = value is None or isinstance(value, Agent)
        kind = Kind(Agent, value is None) if is_agent else kind_of_value(value)
        is_plain = kind is not None and not isinstance(value, np.generic)
        if not (kind and is_plain) or (word := self._runtime.codec.encode(kind, value)) is None:
            raise ModelError(f"compiled code cannot take its argument, a {type(value).__name__}")
        return kind, word
