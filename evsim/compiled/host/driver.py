"""Activation for a compiled run: the core's loop, and Python's share between its turns."""

from typing import Any

from evsim.compiled import layout
from evsim.engine.kernel.activation import Activation, compact, run_process

BUDGET = 20_000  # Events between two looks at Ctrl-C, progress and the collector.
FEWEST_REMOVALS = 4096  # That are worth a collection.


class Driver(Activation):
    def __init__(self, kernel: Any) -> None:
        super().__init__(kernel, kernel.clock)
        self._host = kernel
        self._collect_after = FEWEST_REMOVALS

    def advance(self, until: int) -> None:
        host, k, clock = self._host, self._host.k, self._clock
        while not host.paused:
            if k.removals > self._collect_after:
                self._collect()
            try:
                host.get_ready()
            except BaseException as error:
                host.fail(error)
                return
            k.paused, k.depth = False, clock.depth
            self.look_ahead()
            status = host.core.advance(until, BUDGET)
            host.follow()
            if host.ledger.history is not None:
                host.ledger.history.trim()
            if status == layout.REACHED:
                return
            if status == layout.PROCESS_DUE:
                run_process(clock, host.fail)
                host.step_times.clear()

    def look_ahead(self) -> None:
        """Tell the core when the next world process fires."""
        clock = self._clock
        due = max(clock.round(clock._queue[0][0]), clock.soonest) if clock._queue else layout.NEVER
        self._host.k.process = min(due, layout.NEVER)

    def _collect(self) -> None:
        host = self._host
        held = host.proxies.in_use()
        for addresses in held:
            host.core.pin(addresses.ctypes.data, len(addresses))
        work = host.core.collect() + sum(map(len, held))
        host.proxies.forget_freed()
        self._collect_after = max(FEWEST_REMOVALS, work // 16)

    def _compact(self) -> int:
        return compact(self._clock._queue)
