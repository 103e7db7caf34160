"""A pool of local processes."""

import os
import pickle
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial
from itertools import islice
from typing import Any, Self

from evsim.study.arguments import whole
from evsim.study.failure import attempt
from evsim.study.pool.packing import pack
from evsim.study.pool.process import Process, call, quietly


def usable_cores() -> int:
    """How many cores this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Workers:
    """Runs tasks on up to `count` processes, which start when they are first needed.

    With a count of 1 it runs them in this process, unless they must be `isolated` so that a crash
    is survived. Either way a task gets its own copy of the function and of the model's code, so
    that it cannot change a later one; only in this process, what cannot be copied is used as it is.
    """

    def __init__(self, count: int, isolated: bool = False, first_task: bytes | None = None) -> None:
        self.count = whole(count, "workers", 1)
        self._here = count == 1 and not isolated
        # Isolated tasks must agree with a cluster's, and the others with this process's own.
        hash_seed = "0" if isolated else os.environ.get("PYTHONHASHSEED", "0")
        self._new_process = partial(Process, hash_seed, first_task)
        self._idle: list[Process] = []
        self._busy: dict[Future[bytes], tuple[int, Process]] = {}
        self._threads = ThreadPoolExecutor(count)  # Each only waits for a process.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._abandon()
        while self._idle:
            self._idle.pop().close()
        self._threads.shutdown(wait=False)

    def map(
        self, function: Callable[[Any], Any], tasks: Iterable[Any]
    ) -> Iterator[tuple[int, Any]]:
        """Yields each task's index with `function(task)` or a Failure, as they finish."""
        if self._here:
            for index, task in enumerate(tasks):
                copy = attempt(partial(pack, function, task))
                copied = isinstance(copy, bytes)
                yield index, call(copy) if copied else quietly(partial(function, task))
            return
        self._abandon()  # What an earlier map left unfinished.
        waiting = enumerate(tasks)
        while True:
            for index, task in islice(waiting, self.count - len(self._busy)):
                pickled = pack(function, task)
                process = self._idle.pop() if self._idle else self._new_process()
                self._busy[self._threads.submit(process.call, pickled)] = index, process
            if not self._busy:
                return
            # With no timeout, Ctrl-C would not get through on Windows.
            for future in wait(self._busy, 0.5, FIRST_COMPLETED).done:
                index, process = self._busy.pop(future)
                self._idle.append(process)
                yield index, pickle.loads(future.result())

    def _abandon(self) -> None:
        for _, process in self._busy.values():
            process.stop()
        wait(self._busy, timeout=5)
        while self._busy:
            self._busy.popitem()[1][1].close()
