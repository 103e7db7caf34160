"""The timers that the core keeps. Python has the others, and one count orders them all."""

from typing import Any, cast

from evsim.compiled.core import trees
from evsim.compiled.core.memory import give_back, take
from evsim.compiled.layout import NULL, Kernel, Timer, sizeof

ARGUMENTS_AT = sizeof(Timer)


def new_timer(k: Kernel, kind: int, subject: Any) -> Timer:
    timer = cast(Timer, take(k, k.timer_rows))
    timer.entry = trees.new_entry(k, k.timers, timer, NULL)
    timer.kind = kind
    timer.subject = subject
    timer.stream = NULL
    timer.period = 0
    return timer


def place_timer(k: Kernel, timer: Timer, tick: int, order: int, depth: int) -> None:
    timer.depth = depth
    trees.insert(timer.entry, tick, order, 0, 0)


def set_at(k: Kernel, timer: Timer, tick: int) -> None:
    place_timer(k, timer, tick, k.posted, k.depth + 1 if tick == k.now - k.lag else 0)
    k.posted += 1


def free_timer(k: Kernel, timer: Timer) -> None:
    trees.free_entries(k, timer.entry)
    give_back(k.timer_rows, timer)
