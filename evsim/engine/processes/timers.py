"""Timers: what `world.at`, `world.after` and `world.every` set."""

from collections.abc import Callable
from functools import partial
from inspect import CO_VARARGS
from types import FunctionType, GeneratorType
from typing import Any, Protocol

from evsim.engine.randomness.keys import label_of
from evsim.engine.randomness.streams import Stream, Streams
from evsim.model.errors import ModelError
from evsim.model.process import ProcessRun


def label_for(function: Any) -> int:
    return label_of("timer", function_name(function))


class TimerKernel(Protocol):
    """A timer's part of `AnyKernel`, which cannot be imported here: families' fields set timers."""

    world: Any
    clock: Any
    streams: Streams
    observers: list[Any]

    @property
    def activation(self) -> Any: ...
    def check_function(self, function: Any) -> None: ...


def _unwrapped(function: object) -> object:
    while isinstance(function, partial):
        function = function.func
    return function


def _code_of(function: object) -> object:
    function = _unwrapped(function)
    return getattr(function, "__code__", type(function))


def function_name(function: object) -> str:
    """Never its `repr`, which may hold an address."""
    function = _unwrapped(function)
    return str(getattr(function, "__name__", type(function).__name__))


class Timer:
    """A call that is due later. It is in SimPy's queue, and has `callbacks` until it is over."""

    def __init__(
        self,
        kernel: TimerKernel,
        period: int | None,
        function: Any,
        arguments: Any,
    ) -> None:
        if not callable(function):
            raise ModelError(
                f"A timer takes a function and then its arguments, not {function!r}. "
                "Write world.after(delay, fn, agent), not world.after(delay, fn(world, agent))."
            )
        # Only a count: a full check of the signature would cost more than the timer.
        if type(function) is FunctionType:
            code = function.__code__
            least = code.co_argcount - len(function.__defaults__ or ())
            most = len(arguments) if code.co_flags & CO_VARARGS else code.co_argcount
            if not least <= len(arguments) <= most:
                raise ModelError(
                    f"A timer calls {function.__name__}(world, *args), here with {len(arguments)} "
                    f"argument(s), but it takes {code.co_argcount}."
                )
        self._kernel = kernel
        self._period = period
        self.function = function
        self.arguments = arguments
        self.callbacks: Any = ()
        self._evsim_depth = 0
        self.stream: Stream | None = None  # evsim's own timers need none.

    def cancel(self) -> None:
        """Stop the timer. Harmless if it has fired or is already cancelled."""
        self._kernel.clock.check_writable("cancel a timer")
        if self.callbacks:
            self.callbacks = ()
            self.arguments = ()
            self._kernel.activation.note_dead()
            for observer in self._kernel.observers:
                observer.timer_cancelled(self)

    def __repr__(self) -> str:
        if (process := self._evsim_process) is not None:
            return str(process)
        return f"the timer {getattr(self.function, '__name__', self.function)}"

    @property
    def _evsim_process(self) -> object:
        """Which of the model's processes set it, if one did."""
        run = self.arguments[1] if len(self.arguments) > 1 else None
        return run.process if isinstance(run, ProcessRun) else None

    @property
    def _evsim_period(self) -> int | None:
        return self._period

    def calls(self, function: object) -> bool:
        """Whether it runs the same code, with whatever arguments."""
        return _code_of(function) is _code_of(self.function)

    def _evsim_take_stream(self) -> "Timer":
        """From the stream that is running."""
        self.stream = Stream(self._kernel.streams.new_key(label_for(self.function)))
        return self

    def _evsim_set(self, tick: int) -> None:
        self.callbacks = (Timer._fire,)
        self._kernel.clock.post(self, tick)

    def _fire(self) -> None:
        # Set first, so that the function can cancel the next call, and an error does not.
        if self._period is not None:
            self._evsim_set(self._kernel.clock.process_tick + self._period)
        streams = self._kernel.streams  # Speed: `streams.using` would add a fifth to the cost.
        outer = streams.running
        streams.running = self.stream or outer
        try:
            result = self.function(*self.arguments)
        finally:
            streams.running = outer
        if type(result) is GeneratorType:
            raise ModelError(
                "A timer cannot run a generator. Start it with world.env.process(...)."
            )


def start_timer(
    kernel: TimerKernel,
    tick: int,
    period: int | None,
    function: Callable[..., object],
    *arguments: Any,
) -> Timer:
    """Call `function(world, *arguments)` at that tick, and then at each `period`, if any."""
    kernel.check_function(function)
    timer = Timer(kernel, period, function, (kernel.world, *arguments))
    timer._evsim_set(tick)
    return timer
