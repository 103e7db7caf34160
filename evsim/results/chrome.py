"""A run in the Chrome trace format, which Perfetto opens. A unit of time is shown as a second."""

import json
import math
import os
from collections.abc import Iterator
from numbers import Real
from pathlib import Path
from typing import Any

from evsim.engine.output.result import Result
from evsim.files import checksum
from evsim.files.writing import replacing
from evsim.results.lanes import SHARED, WAITING, Bar, Names, Stacks, bars, trace_of
from evsim.version import __version__

CHROME_FORMAT = 1
_OPENING = '{"otherData":{"writer":"evsim",'
# Processes. Perfetto takes a thread with its process's number for the main one, so none has it.
_AGENTS, _MEASURES, _FIRST_THREAD = 1, 2, 3
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


def write_chrome_trace(path: str | os.PathLike[str], result: Result) -> None:
    """Memory grows with the number of agents, and not with the number of records."""
    path = Path(path)
    trace_of(result)
    check_replaceable(path)
    with replacing(path, follow_link=True) as temporary:
        with temporary.open("w", encoding="utf-8") as file:
            about = {"format": CHROME_FORMAT, "version": __version__, "partial": result.partial}
            opening = _encode({"checksum": checksum.BLANK, **about})[1:]
            file.write(f'{_OPENING}{opening},"traceEvents":[\n')
            file.write(_encode(_about("process_name", _AGENTS, 0, name="Agents")))
            for events in (_slices(result), _counters(result)):
                file.writelines(f",\n{_encode(event)}" for event in events)
            file.write("\n]}\n")
        checksum.fill_in(temporary)


def check_replaceable(path: Path) -> None:
    checksum.check_replaceable(path, _OPENING, "an exported trace")


def _slices(result: Result) -> Iterator[dict[str, Any]]:
    """Slices on one track may not overlap in part, so each level of a stack is a track.

    A first pass counts the levels, so that an agent's tracks can be numbered side by side.
    """
    stacks, names = Stacks(), Names(result.trace)
    for bar in bars(result.trace, result.until):
        stacks.place(bar)
        names.note(bar)
    first, thread = {}, _FIRST_THREAD
    for agent in names.seen():
        for shared, role in ((False, "held"), (True, "shared")):
            first[agent, shared] = thread
            for level in range(stacks.depth(agent, shared)):
                # Perfetto adds the thread's number, which must not run into the agent's.
                name = f"{names.of(agent)} ({role}{f', {level + 1}' if level else ''})"
                yield _about("thread_name", _AGENTS, thread, name=name)
                yield _about("thread_sort_index", _AGENTS, thread, sort_index=thread)
                thread += 1
    stacks = Stacks()
    for bar in bars(result.trace, result.until):
        yield _slice(bar, first[bar.agent, bar.role == SHARED] + stacks.place(bar))


def _slice(bar: Bar, thread: int) -> dict[str, Any]:
    record, start = bar.record, _microseconds(bar.start)
    return {
        "ph": "X",
        "name": f"{record.interaction} ({bar.role})",
        "cat": bar.role,
        "pid": _AGENTS,
        "tid": thread,
        "ts": start,
        "dur": _microseconds(bar.end) - start,
        "args": {
            "record": record.id,
            "source": record.source,
            "targets": " ".join(map(str, record.targets)),
            **({} if record.resumes is None else {"resumes": record.resumes}),
            "outcome": "started"
            if bar.role == WAITING and record.start is not None
            else record.outcome,
        },
    }


def _counters(result: Result) -> Iterator[dict[str, Any]]:
    measures = {name: values for name, values in result.series.items() if name != "time"}
    if measures:
        yield _about("process_name", _MEASURES, 0, name="Measures")
    for name, values in measures.items():
        for time, value in zip(result.series["time"], values, strict=True):
            if isinstance(value, Real) and math.isfinite(value):
                place = {"pid": _MEASURES, "tid": _MEASURES, "ts": _microseconds(time)}
                yield {"ph": "C", "name": name, **place, "args": {"value": float(value)}}


def _about(what: str, process: int, thread: int, **args: Any) -> dict[str, Any]:
    return {"ph": "M", "name": what, "pid": process, "tid": thread or process, "args": args}


def _microseconds(time: float) -> int:
    """Whole, so that a reader's rounding cannot make neighbours overlap."""
    return round(time * 1_000_000)
