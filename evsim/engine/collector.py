"""Keeping Python's garbage collector from going over a large population again and again.

By default it starts whenever 700 more objects have been made than freed. Among many agents that is
mere noise, and each search finds nothing. Here the number grows with the population, so a model's
own cycles are still freed, and never take much more room than its agents do.
"""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock

_FOR_EACH_AGENT = 2
_IN_SETUP = 10_000
_in_use = Lock()  # The thresholds are the process's, so only one run at a time may change them.


class _Thresholds:
    """A change that the model makes to them stands."""

    def __init__(self) -> None:
        self.before = self.own = gc.get_threshold()

    def set(self, thresholds: tuple[int, int, int]) -> None:
        if thresholds != self.own and gc.get_threshold() == self.own:
            gc.set_threshold(*thresholds)
            self.own = gc.get_threshold()

    def allow(self, objects: int, older: int) -> None:
        """A first threshold of 0 has turned the collector off."""
        self.set((objects, older, older) if 0 < self.before[0] < objects else self.before)


@contextmanager
def _thresholds() -> Iterator[_Thresholds | None]:
    if not _in_use.acquire(blocking=False):
        yield None
        return
    thresholds = _Thresholds()
    try:
        yield thresholds
    finally:
        thresholds.set(thresholds.before)
        _in_use.release()


@contextmanager
def collecting_for_setup() -> Iterator[None]:
    """A fixed number: nothing holds Ctrl-C back yet, and a callback would swallow it."""
    with _thresholds() as thresholds:
        if thresholds is not None:
            thresholds.allow(_IN_SETUP, thresholds.before[1])
        yield


@contextmanager
def collecting_for_run(count_agents: Callable[[], int]) -> Iterator[None]:
    with _thresholds() as thresholds:
        if thresholds is None:
            yield
            return

        def fit(phase: str, info: object) -> None:
            # Collections are then so rare that the older generations cannot wait for ten of them.
            thresholds.allow(_FOR_EACH_AGENT * count_agents(), 1)

        fit("start", None)
        gc.callbacks.append(fit)
        try:
            yield
        finally:
            if fit in gc.callbacks:
                gc.callbacks.remove(fit)
