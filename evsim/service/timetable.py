"""A value that changes at stated times: a rate of arrivals, or a head count."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Number
from typing import Any

from evsim.engine.time.ticks import period_ticks, show, to_ticks
from evsim.model.errors import ModelError, brief
from evsim.service.inputs import listed
from evsim.service.timers import entry_at

Table = float | Mapping[float, float] | Iterable[Any]

_MOST_SHOWN = 8


@dataclass(frozen=True)
class Timetable:
    """Each value holds from its start, in ticks, to the next. The first start is 0."""

    starts: tuple[int, ...]
    values: tuple[float, ...]
    period: int | None

    def at(self, tick: int) -> tuple[float, int]:
        """The value at that tick, and the tick of the next entry."""
        return entry_at(self, tick)

    def __str__(self) -> str:
        if len(self.starts) == 1:
            return f"{self.values[0]:g}"
        if len(self.starts) > _MOST_SHOWN:
            text = f"{min(self.values):g} to {max(self.values):g} in {len(self.starts)} periods"
        else:
            entries = zip(self.starts, self.values, strict=True)
            text = ", ".join(f"{value:g} from {show(start)}" for start, value in entries)
        return f"{text}, repeating every {show(self.period)}" if self.period else text


def read_timetable(
    given: Any, repeat: Any, owner: str, noun: str, rule: Callable[[Any, str], float]
) -> Timetable:
    """From one value or a table. Before its first entry it is 0, or if it repeats, as its last."""
    period = None if repeat is None else period_ticks(repeat, f"In {owner}, repeat")
    if getattr(given, "ndim", None) == 0:
        given = given.item()
    if isinstance(given, str) or not isinstance(given, Iterable):
        return Timetable((0,), (rule(given, f"In {owner}, the {noun}"),), period)
    starts: list[int] = []
    values: list[float] = []
    for time, value in _pairs(given, f"In {owner}, the table", noun):
        start = to_ticks(time, f"In {owner}, a from_time")
        if starts and start <= starts[-1]:
            raise ModelError(
                f"In {owner}, the time {show(start)} comes after {show(starts[-1])}. Each entry is "
                f"(from_time, {noun}): sort them by time, and give each time once. With repeat, "
                "the last entry lasts until the first comes round again."
            )
        if period and start >= period:
            raise ModelError(
                f"In {owner}, the time {show(start)} is not below repeat={show(period)}, so it "
                f"would never come. Write it as {show(start % period)}, or make repeat longer."
            )
        starts.append(start)
        values.append(rule(value, f"In {owner}, the {noun} from time {show(start)}"))
    if not starts:
        raise ModelError(f"In {owner}, the table is empty. Give it a (from_time, {noun}).")
    if starts[0]:
        starts, values = [0, *starts], [values[-1] if period else 0, *values]
    return Timetable(tuple(starts), tuple(values), period)


def _pairs(given: Any, what: str, noun: str) -> Iterable[list[Any]]:
    if hasattr(given, "columns"):
        one_column = len(given.columns) == 1
        given = given[given.columns[0]] if one_column else given.to_numpy(dtype=object)
    # A Series that pandas numbered by itself has no times.
    index = getattr(given, "index", None)
    numbered = type(index).__name__ == "RangeIndex" and getattr(index, "name", None) is None
    for entry in given.items() if hasattr(given, "items") and not numbered else given:
        if isinstance(entry, Mapping):
            entry = [*entry.values()]
        alone = isinstance(entry, Number | str) or not isinstance(entry, Iterable)
        if alone or len(entry := listed(entry, what)) != 2 or not isinstance(entry[0], Number):
            raise ModelError(
                f"{what} has the entry {brief(entry)}, but each must be a pair of numbers, "
                f"(from_time, {noun}). From two lists or columns, write zip(times, {noun}s)."
            )
        yield entry
