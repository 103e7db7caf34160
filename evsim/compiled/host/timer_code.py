"""The functions of timers and updates, compiled once they have been called often enough.

Each is an object file of its own. One that does not compile stays in Python, and so does one whose
constants change.
"""

from ctypes import addressof
from functools import partial
from types import CodeType, FunctionType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from evsim.compiled import layout, machine
from evsim.compiled.dependencies import Dependencies, TimerFunction
from evsim.compiled.host.code import ModelCode, compile_model
from evsim.compiled.host.constants import Constants
from evsim.compiled.host.program import Program
from evsim.compiled.host.runtime import Runtime
from evsim.compiled.kinds import Kind
from evsim.engine.processes.timers import label_for
from evsim.model.errors import ModelError

OFTEN = 200  # Calls in one run.
MOST_CLOSURES = 8  # Of one definition. Each has its own constants, and so its own compilation.
_EVSIMS_OWN = ("evsim.engine", "evsim.service")
_LATE = (
    "on a stepped engine, one that reads world.now and gives a time or sets a timer is not compiled"
)
_MANY = "it is one of many closures; write one function, and give each timer its own arguments"


class CompiledCall(NamedTuple):
    timer: TimerFunction
    code: ModelCode
    constants: Constants
    address: int  # Of its `layout.Call`.
    hook: int
    sets_timers: bool


class TimerCode:
    def __init__(self, runtime: Runtime, program: Program) -> None:
        self.calls: list[CompiledCall] = []  # By number.
        self.refusals: dict[Any, str] = {}  # Why each function stays in Python.
        self._runtime = runtime
        self._program = program
        self._counts: WeakKeyDictionary[FunctionType, int] = WeakKeyDictionary()
        self._tried: dict[CodeType, set[object]] = {}
        self._in_use: dict[TimerFunction, CompiledCall] = {}
        self._families = 0  # How many there were when that code was last checked.

    def is_worth_trying(self, function: Any, calls: int = 1) -> bool:
        """Count those calls of it."""
        if type(function) is not FunctionType or function in self.refusals:
            return False
        if str(function.__module__).startswith(_EVSIMS_OWN):
            return False
        count = self._counts[function] = self._counts.get(function, 0) + calls
        return count >= OFTEN

    def compiled(self, timer: TimerFunction) -> CompiledCall | None:
        if timer not in self._in_use:
            try:
                self._in_use[timer] = self._compile(timer)
            except Exception as error:  # It may reach any object, which may raise anything.
                self.refusals[timer.function] = str(error)
        return self._in_use.get(timer)

    def is_out_of_date(self) -> bool:
        """If so, the core must hand back its timers. They are compiled again as they come up."""
        if not self._in_use:
            return False
        layouts, stale = self._program.layouts, False
        for call in self._in_use.values():
            if len(layouts) != self._families:
                stale |= not all(map(call.code.dependencies.covers, layouts))
            try:
                call.constants.check()
                call.code.check_numpy()
            except ModelError as error:
                self.refusals[call.timer.function], stale = str(error), True
        self._families = len(layouts)
        if stale:
            self._in_use = {}
            for code in self._runtime.units:
                code.forget_calls()
        return stale

    def _compile(self, timer: TimerFunction) -> CompiledCall:
        runtime, tried = self._runtime, self._tried.setdefault(timer.function.__code__, set())
        if timer.function not in tried and len(tried) == MOST_CLOSURES:
            raise ModelError(_MANY)
        tried.add(timer.function)
        dependencies = Dependencies((), self._program.layouts, runtime.matrix.family, timer)
        # Python keeps track of how much of a late `world.now` is in a delay.
        gives_times = timer.role == "gap" or any(map(dependencies.reads, ("at", "after")))
        if runtime.k.step and gives_times and dependencies.reads("now"):
            raise ModelError(_LATE)
        loaded = machine.obtain(dependencies.description, partial(_compile_or_note, dependencies))
        if "refused" in loaded.notes:
            raise ModelError(loaded.notes["refused"])
        if own := runtime.proxies.own_names() & {name for _, name in loaded.notes["reads"]}:
            raise ModelError(f"an agent has a {min(own)} of its own, in place of its family's")
        code = ModelCode(runtime, dependencies, loaded, constants := Constants())
        words = code.parameters(0, timer.owner, constants)
        code.check_numpy()
        raw = runtime.memory.new(
            layout.Call,
            hook=code.hook(0, words, label_for(timer.function)),
            number=len(self.calls),
            count=len(timer.kinds),
            agents=sum(
                1 << i for i, k in enumerate(timer.kinds) if isinstance(k, Kind) and k.is_agent
            ),
        )
        call = CompiledCall(timer, code, constants, addressof(raw), raw.hook, code.sets_timers())
        self.calls.append(call)
        return call


def _compile_or_note(dependencies: Dependencies) -> machine.Code:
    """A refusal is cached too, or every run would load Numba to meet it again."""
    try:
        return compile_model(dependencies)
    except ModelError as error:
        return machine.Code(b"", [], {"refused": str(error)})
