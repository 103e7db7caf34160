"""Activation for a compiled run: the core's loop, with world processes run between its calls."""

from evsim.compiled import layout
from evsim.compiled.host.ledger import CompiledLedger
from evsim.compiled.host.program import Program
from evsim.compiled.host.runtime import Runtime
from evsim.engine.kernel.activation import compact, first_live_tick
from evsim.engine.kernel.calls import Errors
from evsim.engine.processes.environment import Environment, run_process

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
    ) -> None:
        self._runtime = runtime
        self._program = program
        self._env = env
        self._errors = errors
        self._ledger = ledger
        self._collect_after = FEWEST_REMOVALS
        self._until_compaction = 0

    def advance(self, until: int) -> None:
        runtime, k, errors = self._runtime, self._runtime.k, self._errors
        while not errors.paused:
            if k.removals > self._collect_after:
                self._collect()
            try:
                self._program.make_ready()
            except BaseException as error:
                errors.fail(error)
                return
            k.paused, k.depth = False, runtime.clock.depth
            alarm = runtime.clock.alarm
            k.alarm = layout.NEVER if alarm is None else alarm[0]
            self.look_ahead()
            status = runtime.core.advance(until, BUDGET)
            runtime.follow()
            runtime.streams.clear()
            self._ledger.trim()
            if status == layout.REACHED:
                return
            if status == layout.ALARM:
                runtime.clock.ring_alarm()
            elif status == layout.PROCESS_DUE:
                run_process(self._env, errors.fail)
                runtime.step_times.clear()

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

    def look_ahead(self) -> None:
        """Tell the core when the next world process fires."""
        clock = self._runtime.clock
        due = max(clock.round(clock.queue[0][0]), clock.soonest) if clock.queue else layout.NEVER
        self._runtime.k.process = min(due, layout.NEVER)

    def _collect(self) -> None:
        core, proxies = self._runtime.core, self._runtime.proxies
        held = proxies.in_use()
        for addresses in held:
            core.pin(addresses.ctypes.data, len(addresses))
        work = core.collect() + sum(map(len, held))
        proxies.forget_freed()
        self._collect_after = max(FEWEST_REMOVALS, work // 16)
