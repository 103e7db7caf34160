"""Activation for a compiled run: the core's loop, with world processes run between its calls."""

from time import perf_counter

from evsim.compiled import layout
from evsim.compiled.host.core import RUNNING
from evsim.compiled.host.ledger import CompiledLedger
from evsim.compiled.host.program import Program
from evsim.compiled.host.runtime import Runtime
from evsim.compiled.host.time_spent import TimeSpent, subject_of
from evsim.compiled.host.timers import Timers
from evsim.compiled.host.views import events_of
from evsim.compiled.host.watchers import Watchers
from evsim.engine.kernel.activation import Event, compact, first_live_tick, is_live
from evsim.engine.kernel.calls import Errors
from evsim.engine.processes.environment import Environment
from evsim.engine.processes.firing import run_process

BUDGET = 20_000  # Events between two looks at Ctrl-C, progress and the collector.
FEWEST_REMOVALS = 4096  # That are worth a collection.


class CompiledActivation:
    def __init__(
        self,
        runtime: Runtime,
        program: Program,
        env: Environment,
        errors: Errors,
        ledger: CompiledLedger,
        timers: Timers,
        watchers: Watchers,
    ) -> None:
        self.time_spent = TimeSpent(timers.code.refusals)
        self._timers = timers
        self._watchers = watchers
        self._runtime = runtime
        self._program = program
        self._env = env
        self._errors = errors
        self._ledger = ledger
        self._collect_after = FEWEST_REMOVALS
        self._until_compaction = 0

    def advance(self, until: int) -> None:
        runtime, k, errors = self._runtime, self._runtime.k, self._errors
        spent = self.time_spent
        spent.come_back()
        while not errors.paused:
            if k.removals > self._collect_after:
                self._collect()
            try:
                self._program.make_ready()
                if self._timers.code.is_out_of_date():
                    self._timers.hand_back_all()
            except BaseException as error:
                errors.fail(error)
                return
            k.paused = False
            alarm = runtime.clock.alarm
            k.alarm = layout.NEVER if alarm is None else alarm[0]
            if self._watchers.all:
                self._watchers.pass_clocks()
                self._watchers.refresh()
            runtime.lead()
            with RUNNING:
                began = perf_counter()
                status = runtime.core.advance(until, BUDGET)
            spent.in_core += perf_counter() - began
            runtime.follow()
            self._ledger.trim()
            if status == layout.REACHED:
                if runtime.matrix.model.measures:
                    spent.leave()
                return
            if status == layout.ALARM:
                runtime.clock.ring_alarm()
            elif status == layout.PROCESS_DUE and not self._timers.adopt_first():
                subject, began = subject_of(runtime.clock.queue[0][3]), perf_counter()
                run_process(self._env, runtime.clock, errors)
                runtime.step_times.clear()
                spent.in_python[subject] += perf_counter() - began

    def next_due(self) -> int:
        runtime = self._runtime
        if runtime.k.step:
            return int(runtime.k.soonest)
        return min(int(runtime.core.next_due()), first_live_tick(runtime.clock.queue))

    def note_dead(self) -> None:
        """Count a cancelled timer."""
        self._until_compaction -= 1
        if self._until_compaction < 0:
            self._until_compaction = compact(self._runtime.clock.queue) + 64

    def hand_back_timers(self) -> None:
        """Afterwards the clock's queue has every world process."""
        self._timers.hand_back_all()
        self._watchers.hand_back_all()

    def pending(self) -> list[Event]:
        """The events that are still to come. Those of agents have an address for a subject."""
        self.hand_back_timers()
        return [*filter(is_live, self._runtime.clock.queue), *events_of(self._runtime)]

    def _collect(self) -> None:
        core, proxies = self._runtime.core, self._runtime.proxies
        held = proxies.in_use()
        for addresses in held:
            core.pin(addresses.ctypes.data, len(addresses))
        work = core.collect() + sum(map(len, held))
        proxies.forget_freed()
        self._collect_after = max(FEWEST_REMOVALS, work // 16)
