"""Saying where a compiled run spends its time, if most of that is in Python."""

import warnings
from collections import defaultdict
from collections.abc import Mapping
from time import perf_counter
from typing import Any

from evsim.engine.processes.timers import Timer, function_name
from evsim.engine.processes.updates import updates
from evsim.model.process import Process

WORTH_SAYING = 2.0  # Seconds in Python.
SAMPLES = "samples of the measures, which a larger `every` makes fewer"
UPDATES = "updates"
_MOST_NAMED = 3


def subject_of(event: Any) -> Any:
    """What a world process's time is put down to."""
    if not isinstance(event, Timer):
        return "SimPy processes"
    if event.function is updates:
        return UPDATES
    return event._evsim_process or getattr(
        event.function, "__code__", function_name(event.function)
    )


class TimeSpent:
    """`refusals` says why functions and processes stay in Python."""

    def __init__(self, refusals: Mapping[Any, str]) -> None:
        self.of_updates: dict[Any, None] = {}  # Their functions.
        self.in_core = 0.0
        self.in_python: dict[Any, float] = defaultdict(float)
        self._refusals = refusals
        self._left_at: float | None = None
        self._has_warned = False

    def move_to_core(self, subject: Any, seconds: float) -> None:
        """Part of the time that will be put down to it was spent in machine code."""
        self.in_core += seconds
        self.in_python[subject] -= seconds

    def leave(self) -> None:
        """For a sample, or else at the end of the run."""
        self._left_at = perf_counter()

    def come_back(self) -> None:
        if self._left_at is not None:
            self.in_python[SAMPLES] += perf_counter() - self._left_at
        self._left_at = None

    def check(self) -> None:
        """At the end of each call of `run`."""
        self._left_at = None
        python = sum(self.in_python.values())
        if self._has_warned or python < WORTH_SAYING or python <= self.in_core:
            return
        self._has_warned, total = True, python + self.in_core
        longest = sorted(self.in_python.items(), key=lambda item: -item[1])[:_MOST_NAMED]
        parts = [f"{s / total:.0%} in {self._name(what)}" for what, s in longest if s > total / 20]
        lines = [f"This compiled run spent {python / total:.0%} of its time in Python:", *parts]
        warnings.warn("\n  ".join(lines), RuntimeWarning, stacklevel=5)  # The call of `run`.

    def _name(self, subject: Any) -> str:
        if isinstance(subject, str):
            refused = [each for each in self.of_updates if each in self._refusals]
            has_reason = subject is UPDATES and refused
            return f"{subject}: {self._refusals[refused[0]]}" if has_reason else subject
        name = str(subject) if isinstance(subject, Process) else f"the timer {subject.co_name}"
        gap = getattr(subject, "gap", None)
        for refused, why in self._refusals.items():
            if (
                refused is subject
                or refused is gap
                or getattr(refused, "__code__", None) is subject
            ):
                return f"{name}: {why}"
        return name
