"""The compiled kernel as the world sees it, and Python's answers to compiled code."""

import ctypes
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from evsim.compiled import layout
from evsim.compiled.dependencies import ROLES, method_for
from evsim.compiled.host.activation import CompiledActivation
from evsim.compiled.host.class_tests import ClassTests
from evsim.compiled.host.core import Core
from evsim.compiled.host.ledger import CompiledLedger
from evsim.compiled.host.limits import (
    CompiledChanges,
    check_process,
    check_schedule,
    check_space,
    check_update,
    unsupported,
)
from evsim.compiled.host.memory import view, words_at
from evsim.compiled.host.mirror import CompiledMirror
from evsim.compiled.host.population import CompiledPopulation
from evsim.compiled.host.program import Program
from evsim.compiled.host.runtime import Runtime
from evsim.compiled.kinds import float_of
from evsim.engine.changes import Changes
from evsim.engine.kernel.calls import CONDITION, Calls, Errors, context
from evsim.engine.kernel.kernel import note_deep_decision
from evsim.engine.kernel.ledger import LedgerError
from evsim.engine.kernel.policies import check_weight, checked_key
from evsim.engine.kernel.state import Family, Targets
from evsim.engine.layers import Observer
from evsim.engine.matrix import Matrix
from evsim.engine.off_duty import NOT_COMPILED
from evsim.engine.processes.environment import Environment
from evsim.engine.processes.updates import Updates
from evsim.engine.randomness.stream import Random, refuse_second_draw
from evsim.engine.randomness.streams import Stream, Streams
from evsim.engine.settings import Settings
from evsim.engine.time.clock import Clock, cannot_change
from evsim.engine.time.ticks import show
from evsim.model import checks
from evsim.model.errors import add_context
from evsim.model.model import Model
from evsim.model.row import Update
from evsim.model.space import no_space

TRACE_IN_MEMORY = 2**24  # Bytes.
_CALL_BACK = ctypes.PYFUNCTYPE(*[ctypes.c_int64] * 5)


class CompiledKernel:
    def __init__(self, settings: Settings, world: Any) -> None:
        check_schedule(settings.schedule)
        self.world = world
        self.settings = settings
        self.observers: list[Observer] = []  # Compiled code tells them nothing.
        self.errors = errors = Errors()
        self.clock = clock = Clock(settings.step, self.observers)
        self.streams = streams = Streams(settings.seed)
        self.env = Environment(clock, streams)
        self.random = Random(streams.draw)
        self.calls = Calls(clock, self.random, streams, errors, world)  # Python runs no effect.
        self.matrix = Matrix(self, clock, settings.holding)
        self.runtime = runtime = Runtime(settings, clock, self.matrix, _CALL_BACK(self._answer))
        self.program = program = Program(runtime, errors)
        self.matrix.mirror = CompiledMirror(runtime, program)
        self._class_tests = ClassTests(self._compiled_functions)
        self.population = CompiledPopulation(runtime, self._class_tests)
        self.ledger = ledger = CompiledLedger(runtime)
        self.activation = CompiledActivation(runtime, program, self.env, errors, ledger)
        self.changes = CompiledChanges(Changes(self))
        self.updates = Updates(self)
        self._k = runtime.k
        self._ready: BaseException | None = None  # What compiled code is unwinding to raise.

    def install(self, model: Model, saved: Any = None) -> None:
        """Take up the model's space and its rows, or a saved run's rows."""
        if (space := model.space) is not None:
            check_space(space)
            self._k.width, self._k.height, self._k.wraps = space.width, space.height, space.wraps
        for update in model.updates:
            check_update(update)
        for process in model.processes:
            check_process(process)
        self.matrix.install(model, saved)
        actions = [update.action for update in model.updates]
        self._class_tests.check(model.setup, *model.measures.values(), *actions)
        self.program.dependencies()  # It numbers the families in an order that setup cannot change.
        self.runtime.core = Core(ctypes.addressof(self._k), self._raise)

    def get_ready(self) -> None:
        self.program.make_ready()

    # What the world calls.

    def check_function(self, function: Any) -> None:
        self._class_tests.check(function)

    def check_update(self, update: Update) -> None:
        check_update(update)
        self.check_function(update.action)

    def spawn(self, family: Family, x: float, y: float, values: dict[str, Any]) -> Any:
        runtime, shared = self.runtime, family.fields.shared
        compiled = runtime.families[family.number]
        given = {name: v for name, v in values.items() if v is not shared.get(name, ...)}
        key = self.streams.new_key(family.label)
        for name in given.keys() & compiled.columns:
            compiled.encode(name, given[name])  # A bad value must leave no agent behind.
        self._k.depth = self.clock.depth
        agent = runtime.proxies.at(runtime.core.admit(family.number, x, y, key))
        for name, value in given.items():
            setattr(agent, name, value)
        return agent

    def remove(self, agent: Any) -> None:
        self._act(self.runtime.core.remove, agent)

    def interrupt(self, agent: Any) -> None:
        self._act(self.runtime.core.interrupt, agent)

    def release(self, agent: Any) -> None:
        self._act(self.runtime.core.release, agent)

    def off_duty(self, agent: Any, reason: str, interrupt: bool) -> None:
        raise unsupported("use world.off_duty", NOT_COMPILED.instead)

    def on_duty(self, agent: Any, reason: str) -> None:
        """Everybody is."""

    def wake(self, agent: Any) -> None:
        self._act(self.runtime.core.wake, agent)

    def ask_if_asleep(self, agent: Any) -> None:
        self._k.depth = self.clock.depth
        self.runtime.core.ask_if_asleep(ctypes.addressof(agent))

    def _act(self, method: Callable[[int], None], agent: Any) -> None:
        if self._k.next_id:  # Before the first record there is no `abandon` to call.
            self.get_ready()
        self._k.paused = self.errors.first is not None  # How compiled code learns of a new error.
        self._k.depth = self.clock.depth
        method(ctypes.addressof(agent))

    def _compiled_functions(self) -> Iterator[Any]:
        methods = (method_for(rule, role) for rule in self.matrix.rules for role in ROLES)
        return (getattr(method, "__func__", method) for method in methods)

    # What compiled code calls.

    def _answer(self, request: int, a: int, b: int, c: int) -> int:
        try:
            if request == layout.RESIZE:
                history = self.ledger.history
                if b > TRACE_IN_MEMORY and history and history.owns(a):
                    return self.runtime.memory.extend_on_disk(a, b)
                return self.runtime.memory.resize(a, b, clear=bool(c))
            self.runtime.follow()
            if request == layout.REFUSE:
                self._refuse(a, float_of(b), self._participant(c))
            if request == layout.SET_TIMER:
                method, function, arguments = self.program.timer(a)
                stream = self.runtime.streams.setdefault(self._k.stream, Stream(self._k.stream))
                set_timer = getattr(self.world, method)
                self.streams.using(stream, set_timer, float_of(b), function, *arguments)
                self.activation.look_ahead()
            elif request == layout.OBSERVE:
                self.world.observe(*self.program.observed(a))
            else:
                rule = self.matrix.rules[view(layout.Rule, a).index] if a else None
                source, target = self._participant(b), self._participant(c)
                if request == layout.BLAME:
                    self._blame(rule, source, target)
                elif request == layout.EXCUSE:
                    self._blame(rule, source, target, excused=Exception)
                elif stuck := note_deep_decision(self.clock, source, rule):
                    self._fail(stuck)
        except BaseException as error:
            self._ready = error
            return 0
        return 1

    def _participant(self, address: int) -> Any:
        if address == self._k.passed_targets:
            targets = view(layout.Vector, address)
            return Targets([*map(self._participant, words_at(targets.data, targets.size).tolist())])
        return self.runtime.state_at(address) if address else None

    def _refuse(self, reason: int, value: float, target: Any) -> NoReturn:
        """Raise what the Python kernel would, by running its check."""
        spans = {layout.DURATION: "duration", layout.PATIENCE: "patience", layout.IDLE: "idle"}
        numbers = {layout.BAD_X: "x", layout.BAD_Y: "y"}
        if reason in spans:
            self.clock.span(value, spans[reason])
        elif reason in numbers:
            checks.number(value, numbers[reason])
        elif reason == layout.BAD_REACH:
            checks.non_negative(value, "within")
        elif reason == layout.BAD_KEY:
            checked_key(value, target.agent)
        elif reason == layout.BAD_WEIGHT:
            check_weight(value)
        elif reason == layout.NO_SPACE:
            raise no_space()
        elif reason == layout.NO_CURRENT:
            _ = self.world.current
        elif reason == layout.SECOND_DRAW:
            refuse_second_draw()
        elif reason == layout.READING:
            raise cannot_change(CONDITION, "change the world")
        raise LedgerError(f"Agent {value:.0f} cannot be held at time {show(self.clock.tick)}.")

    def _blame(self, rule: Any, source: Any, target: Any, excused: Any = ()) -> None:
        in_method = self._k.fault != 1
        error, self._ready = self._ready or self.program.exception(self._k.fault), None
        if isinstance(error, excused):
            return
        error = self.program.with_traceback(error) if in_method else error
        self._fail(add_context(error, context(rule, source, target, self.clock.tick)))

    def _fail(self, error: BaseException) -> None:
        self.errors.fail(error)
        self._k.paused = True

    def _raise(self, exception: int) -> NoReturn:
        error, self._ready = self._ready, None
        raise error or self.program.exception(exception)
