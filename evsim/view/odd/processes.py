"""Updates, processes and timers, as the setup leaves them."""

from collections import defaultdict
from collections.abc import Iterator

from simpy import Process

from evsim.engine.kernel.kernel import Kernel
from evsim.engine.processes.timers import Timer
from evsim.engine.time.ticks import to_time
from evsim.inspection.files import is_evsims
from evsim.model.interaction import EXCLUSIVE, Interaction
from evsim.model.row import Update
from evsim.service import Arrivals, Roster
from evsim.view.odd import words
from evsim.view.odd.interactions import about, conditions
from evsim.view.odd.words import bullets, listed, name, number, text, units

# The timers of evsim's own that no other part tells of, by their tags in a checkpoint.
_BUILT_IN = {"cycle door": "A door's cycle", "next light phase": "A light's change of phase"}
_MOST_TIMES = 6


def describe_updates(kernel: Kernel) -> Iterator[str]:
    updates = sorted(kernel.updates.actions, key=lambda update: (update.every, -update.priority))
    if not updates:
        yield "The model has no updates."
        return
    yield "An update happens to each member of a family, whatever it is doing, and takes no time."
    yield bullets(_update(kernel, update, len(updates) > 1) for update in updates)


def _update(kernel: Kernel, update: Update, several: bool) -> str:
    action = kernel.updates.actions[update]
    told = f"**{name(action)}**" + f" (priority {number(update.priority)})" * several
    told += f" happens to each {name(update.source)} "
    if kernel.settings.schedule == "poisson" and not update.synchronous:
        told += f"on a clock of its own, at exponential intervals of mean {units(update.every)}."
    else:
        told += f"at time 0 and then every {units(update.every)}."
    told += about(action)
    if isinstance(action, Interaction):
        told += conditions(action)
        if several and str(action.occupancy).lower() == EXCLUSIVE:
            told += " Whenever it is possible, it rules out those below it that have its period."
    if update.synchronous:
        told += (
            " It is synchronous: each agent sees the world as it was before any was updated, and "
            "all the changes take effect together."
        )
    return told


def describe_processes(kernel: Kernel) -> Iterator[str]:
    yield "These start after the setup, and act on a family from outside the matrix."
    yield bullets(
        f"**{text(process)}**: {text(process._evsim_summary())}. {_meaning(process)}"
        for process in kernel.matrix.model.processes
    )


def _meaning(process: object) -> str:
    if isinstance(process, Roster):
        busy = "the least urgent at once" if process.interrupt else "busy ones as they finish"
        return (
            "It spawns the members that it lacks. When the count falls, free members go off duty "
            f"first, and then {busy}."
        )
    if isinstance(process, Arrivals):
        poisson = ", as a Poisson process" * (process.rate is not None)
        return f"New members arrive one at a time{poisson}."
    return "Each member fails on its own, is interrupted, and is off duty until it is repaired."


def describe_timers(kernel: Kernel) -> Iterator[str]:
    due: dict[tuple[str, int | None, str], list[int]] = defaultdict(list)
    processes: dict[str, int] = defaultdict(int)
    for tick, _, _, event in sorted(kernel.clock.queue, key=lambda entry: entry[:3]):
        if isinstance(event, Timer):
            if event.callbacks and (label := _label(event)):
                said = "" if is_evsims(event.function) else about(event.function)
                due[label, event._evsim_period, said].append(tick)
        else:
            for callback in getattr(event, "callbacks", None) or ():
                if isinstance(process := getattr(callback, "__self__", None), Process):
                    processes[process.name] += 1
    lines = [_timer(*key, ticks) for key, ticks in due.items()]
    lines += [
        f"**{text(label)}** is a SimPy process{f', started {count:,} times' * (count > 1)}."
        for label, count in processes.items()
    ]
    yield "The setup starts these:" if lines else "The setup starts no timer."
    if lines:
        yield bullets(lines)
    yield (
        "Timers that are set later, and later changes to the matrix, are part of the code that "
        "makes them, and belong with the submodels."
    )


def _label(timer: Timer) -> str | None:
    function = getattr(timer.function, "__func__", timer.function)
    return _BUILT_IN.get(tag) if (tag := words.tag(function)) else name(function)


def _timer(label: str, period: int | None, said: str, ticks: list[int]) -> str:
    times = [*dict.fromkeys(map(words.time, ticks))]
    when = f"at time{'s' * (len(times) > 1)} {listed(times)}"
    if len(times) > _MOST_TIMES:
        when = f"between times {times[0]} and {times[-1]}"
    count = f" ({len(ticks):,} timers)" * (len(ticks) > 1)
    again = "" if period is None else f" and then every {units(to_time(period))}"
    return f"**{label}**{count} is due {when}{again}.{said}"
