"""The compiled kernel as the world sees it."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from evsim.compiled import layout
from evsim.compiled.forecast import UNFORESEEN, shared_columns
from evsim.compiled.host.activation import CompiledActivation
from evsim.compiled.host.answers import Answers
from evsim.compiled.host.class_tests import ClassTests
from evsim.compiled.host.core import RUNNING, Core
from evsim.compiled.host.ledger import CompiledLedger
from evsim.compiled.host.limits import CompiledChanges, objections_to_update, refuse, unsupported
from evsim.compiled.host.mirror import CompiledMirror
from evsim.compiled.host.population import CompiledPopulation
from evsim.compiled.host.program import Program
from evsim.compiled.host.rates import Rates
from evsim.compiled.host.refusals import all_objections, objections_beside_rows
from evsim.compiled.host.roles import Roles
from evsim.compiled.host.runtime import Runtime
from evsim.compiled.host.timer_code import TimerCode
from evsim.compiled.host.timers import Timers
from evsim.compiled.host.updates import CompiledUpdates
from evsim.compiled.host.watchers import Watchers
from evsim.engine.changes import Changes
from evsim.engine.kernel.calls import Calls, Errors
from evsim.engine.kernel.duty import off_duty_rule
from evsim.engine.kernel.state import Family
from evsim.engine.layers import Observer
from evsim.engine.matrix import Matrix
from evsim.engine.processes.environment import Environment
from evsim.engine.randomness.stream import Random
from evsim.engine.randomness.streams import Streams
from evsim.engine.settings import Settings
from evsim.engine.time.clock import Clock
from evsim.engine.time.step_time import share_of_now
from evsim.model.errors import ModelError
from evsim.model.model import Model
from evsim.model.row import Update

_CALL_BACK = ctypes.PYFUNCTYPE(*[ctypes.c_int64] * 5)


class _Environment(Environment):
    _evsim_hand_back_timers: Callable[[], None]

    def peek(self) -> float:
        self._evsim_hand_back_timers()
        return super().peek()


class _Definition:
    """For the warnings at the end of a run."""

    def __init__(self, kernel: "CompiledKernel") -> None:
        self._kernel = kernel

    def still_possible(self, wait: Any, target: Any) -> bool:
        self._kernel.get_ready()
        with RUNNING:
            return bool(self._kernel.runtime.core.would_fit(wait.address, ctypes.addressof(target)))


class CompiledKernel:
    def __init__(self, settings: Settings, world: Any) -> None:
        self.world = world
        self.settings = settings
        self.observers: list[Observer] = []  # Compiled code tells them nothing.
        self.errors = errors = Errors()
        self.clock = clock = Clock(settings.step, self.observers)
        self.streams = streams = Streams(settings.seed)
        self.env = _Environment(clock, streams)
        self.random = Random(streams.draw)
        self.calls = Calls(clock, self.random, streams, errors, world)  # Python runs no effect.
        self.matrix = Matrix(self, clock, settings.holding)
        self._answers = Answers(self)
        self.runtime = runtime = Runtime(settings, clock, self.matrix, _CALL_BACK(self._answers))
        self.program = program = Program(runtime)
        self.matrix.mirror = self._mirror = CompiledMirror(runtime, program)
        self._class_tests = ClassTests(self._compiled_functions)
        self.population = CompiledPopulation(runtime, self._class_tests)
        self.timers = timers = Timers(self, runtime, TimerCode(runtime, program))
        self.watchers = watchers = Watchers(self, runtime)
        self.ledger = ledger = CompiledLedger(runtime, watchers)
        self.activation = CompiledActivation(
            runtime, program, self.env, errors, ledger, timers, watchers
        )
        self.env._evsim_hand_back_timers = self.activation.hand_back_timers
        self.matrix.final_checks.append(self.activation.time_spent.check)
        self.definition = _Definition(self)
        self.changes = CompiledChanges(Changes(self), self._become)
        self.updates = CompiledUpdates(self)
        self.rates = Rates(runtime, streams)
        self._k = runtime.k
        self._has_own_timers = False
        self._reasons: dict[str, int] = {}  # The address of each one's rule.

    def install(self, model: Model, saved: Any = None, families: Sequence[type] = ()) -> None:
        """Take up the model's space and its rows, or a saved run's rows and families."""
        runtime = self.runtime
        if shared := shared_columns(model, [*families, *(row for row, *_ in saved or ())]):
            runtime.roles = Roles(runtime.memory, shared, runtime.families)
            runtime.k.changing = runtime.codec.changing = True
        try:
            refuse(objections_beside_rows(model, self.settings))
            self.matrix.install(model, saved)
        except ModelError as error:
            found = all_objections(model, self.settings)
            known = set(str(error).splitlines()) <= {str(each) for each in found}
            try:
                refuse(found if known else [error, *found])
            except ModelError as whole:
                raise whole from None
        self._mirror.installed()
        if (space := model.space) is not None:
            self._k.width, self._k.height, self._k.wraps = space.width, space.height, space.wraps
        actions = [update.action for update in model.updates]
        self._class_tests.check(model.setup, *model.measures.values(), *actions)
        self.program.expect_families()
        self.runtime.core = Core(ctypes.addressof(self._k), self._answers.raise_ready)
        self._admit = self.runtime.core.admit
        if saved is None:
            self.rates.follow({})

    def get_ready(self) -> None:
        self.program.make_ready()

    def rule_for_reason(self, reason: str) -> int:
        """The address of the rule of the spells off duty for that reason."""
        if reason not in self._reasons:
            if not reason:
                raise ModelError("The reason for being off duty must be text, not ''.")
            rule = off_duty_rule(self.matrix, reason)
            self._reasons[reason] = ctypes.addressof(self.runtime.rules[rule.index])
        return self._reasons[reason]

    # What the world calls.

    def check_function(self, function: Any) -> None:
        self._class_tests.check(function)

    def check_update(self, update: Update) -> None:
        refuse(objections_to_update(update))
        self.check_function(update.action)
        self._k.has_own_timers = self._has_own_timers = self._k.poisson

    def spawn(self, family: Family, x: float, y: float, values: dict[str, Any]) -> Any:
        """`values` has only the fields that were given."""
        runtime, number = self.runtime, family.number
        compiled = runtime.families[number]
        if values or compiled.lacks_defaults:
            values = compiled.own_values(values)  # A bad value must leave no agent behind.
        key = self.streams.new_key(family.label)
        if self.watchers.all or self._has_own_timers:
            runtime.lead()
            address = self._admit(number, x, y, key)
            runtime.follow()
            agent = runtime.proxies.at(address)
        else:  # Speed: no timer can be set, and Python hears nothing of the agent.
            self._k.depth = self.clock.depth
            agent = runtime.proxies.for_newborn(self._admit(number, x, y, key), compiled)
        if values:
            for name, value in values.items():
                setattr(agent, name, value)
        return agent

    def remove(self, agent: Any) -> None:
        self._act(self.runtime.core.remove, agent)

    def interrupt(self, agent: Any) -> None:
        self._act(self.runtime.core.interrupt, agent)

    def release(self, agent: Any) -> None:
        self._act(self.runtime.core.release, agent)

    def off_duty(self, agent: Any, reason: str, interrupt: bool) -> None:
        self.rule_for_reason(reason)
        self._act(self.runtime.core.off_duty, agent, self.runtime.codec.text(reason), interrupt)

    def on_duty(self, agent: Any, reason: str) -> None:
        self._act(self.runtime.core.on_duty, agent, self.runtime.codec.text(reason))

    def wake(self, agent: Any) -> None:
        self._act(self.runtime.core.wake, agent)

    def ask_if_asleep(self, agent: Any) -> None:
        self._k.depth = self.clock.depth
        self.runtime.core.ask_if_asleep(ctypes.addressof(agent))

    def call_core(self, method: Callable[..., None], *arguments: Any) -> None:
        """For one that may call the model, which must be ready."""
        self._k.paused = self.errors.first is not None  # How compiled code learns of a new error.
        self.watchers.refresh()
        self.runtime.lead()
        with RUNNING:
            method(*arguments)
        self.runtime.follow()

    def _act(self, method: Callable[..., None], agent: Any, *more: Any) -> None:
        if self._k.next_id:  # Before the first record there is no `abandon` to call.
            self.get_ready()
        self.call_core(method, ctypes.addressof(agent), *more)

    def _become(self, state: Any, family: Family, given: dict[str, Any]) -> None:
        runtime, agent = self.runtime, state.agent
        if runtime.roles is None:
            raise unsupported(f"make {agent!r} a {family.cls.__name__}", f"Here {UNFORESEEN}")
        new = runtime.families[family.number]
        family.fields.values(given, state.family.fields.names)  # It refuses a wrong name.
        words = [
            (new.columns[name].offset, new.encode(name, value))
            if name in new.columns
            else (layout.UNSET, 0)
            for name, value in given.items()
        ]

        def become(address: int) -> None:
            for offset, word in words:
                runtime.core.give(offset, word)
            runtime.core.become(address, family.number)

        self._act(become, state)
        for name, value in given.items():
            if name not in new.columns or (share_of_now(value) and getattr(agent, name) == value):
                setattr(agent, name, value)

    def _compiled_functions(self) -> Iterator[Any]:
        return (getattr(use.function, "__func__", use.function) for use in self.program.uses())
