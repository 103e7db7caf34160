"""How much a log's resources were in use over a period, and by what."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from evsim.auditing.layouts import CIW, SIMMER_ARRIVALS, SIMMER_RESOURCES
from evsim.auditing.logs import KEPT, OFF_DUTY, Held, Log
from evsim.auditing.reading import as_log
from evsim.auditing.rows import Bools, Floats, Ints, option
from evsim.auditing.times import UNITS, Bound, Time
from evsim.model import checks
from evsim.model.errors import EvsimError, brief
from evsim.model.frames import data_frame


@dataclass(frozen=True, slots=True)
class ResourceUse:
    """A figure is None where the log cannot give it."""

    capacity: float | None
    in_use: float | None  # The mean number of records that hold it.
    peak: int | None
    utilisation: float | None


@dataclass(frozen=True, slots=True)
class InteractionUse:
    """`wait` and `duration` are means over those that started in the period."""

    started: int
    not_started: int
    wait: float | None
    duration: float | None
    running: float | None  # The mean number under way.


@dataclass(frozen=True, kw_only=True)
class Utilisation:
    """What `log_utilisation` found."""

    start: Time
    end: Time
    length: float
    unit: str | None  # Of the length, the waits and the durations.
    resources: dict[Any, ResourceUse]  # The busiest first.
    interactions: dict[str, InteractionUse]
    notes: tuple[str, ...]

    def to_pandas(self, table: str = "resources") -> Any:
        """The "resources" or the "interactions" as a pandas DataFrame."""
        table = checks.one_of(table, ("resources", "interactions"), "The table")
        rows = [(name, *astuple(use)) for name, use in getattr(self, table).items()]
        kind = ResourceUse if table == "resources" else InteractionUse
        return data_frame(rows, columns=[table[:-1], *(field.name for field in fields(kind))])


class Levels(NamedTuple):
    """`level[i]` intervals of `group[i]` cover the `length[i]` from `time[i]`."""

    group: Ints
    time: Floats
    length: Floats
    level: Ints


def log_utilisation(
    log: Any, start: Bound = None, end: Bound = None, *, agents: Iterable[Any] | None = None
) -> Utilisation:
    """The use of each resource and the figures of each interaction, from `start` to `end`.

    `log` is from `read_log`, or is anything that it takes. `agents` names others to measure.
    """
    log = as_log(log)
    return measure(log, period_of(log, start, end), agents)


def period_of(log: Log, start: Bound, end: Bound) -> tuple[float, float]:
    first, last = log.period
    if not first < last:
        raise EvsimError(f"{log.file or 'The log'} covers no time.")
    a = first if start is None else log.clock.bound(start, "The period's start")
    b = last if end is None else log.clock.bound(end, "The period's end")
    outside = (a < 0 or b > last) if log.is_run else (b <= first or a >= last)
    if a >= b or outside:
        asked, covered = (
            " to ".join(text_of_time(log, t) for t in p) for p in ((a, b), log.period)
        )
        raise EvsimError(f"{log.file or 'The log'} covers {covered}, and not {asked}.")
    return a, b


def period_beside(
    log: Log, period: tuple[float, float], other: Log, start: Bound
) -> tuple[float, float]:
    """As long a period of the other log, or as much of that as it has."""
    a, last = period_of(other, start, None)
    b = a + length_beside(log, period, other)
    return a, b if other.clock.dated else min(b, last)


def length_beside(log: Log, period: tuple[float, float], other: Log) -> float:
    """The period's length on the other log's clock."""
    length = period[1] - period[0]
    if log.clock.dated and other.clock.dated:
        return length
    if not (log.clock.dated or other.clock.dated):
        mine, theirs = log.clock.unit, other.clock.unit
        return length * (UNITS[mine] / UNITS[theirs]) if mine and theirs else length
    dated, plain = (log.clock, other.clock) if log.clock.dated else (other.clock, log.clock)
    if not (unit := plain.unit or dated.unit):
        raise EvsimError(
            "One log has dates and the other has numbers. Say what those count with "
            f"{option('unit minutes')}, or seconds, hours or days."
        )
    return length / UNITS[unit] if log.clock.dated else length * UNITS[unit]


def text_of_time(log: Log, time: float) -> str:
    shown = log.clock.shown(time)
    return f"{shown:.15g}" if isinstance(shown, float) else str(shown)


def chosen(log: Log, agents: Iterable[Any] | None) -> Ints:
    if agents is None:
        return log.resources
    if isinstance(agents, str) or not isinstance(agents, Iterable):
        raise EvsimError(f"agents must be a list of names or ids, not {brief(agents)}.")
    return np.array([*dict.fromkeys(log.find(list(agents), "The list of agents"))], np.int64)


def held_within(log: Log, period: tuple[float, float]) -> Held:
    held = log.held(waits=False)
    begin, end = np.maximum(held.begin, period[0]), np.minimum(held.end, period[1])
    return held._replace(begin=begin, end=end).take(begin < end)


def levels(group: Ints, begin: Floats, end: Floats) -> Levels:
    """By group and then by time. Each group's last level is 0."""
    groups, times = np.concatenate([group, group]), np.concatenate([end, begin])
    order = np.lexsort((times, groups))  # It is stable, so an end comes before a start.
    level = np.cumsum(np.where(order < len(group), -1, 1))
    times = times[order]
    return Levels(groups[order], times, np.diff(times, append=times[-1:]), level)


def measure(log: Log, period: tuple[float, float], agents: Iterable[Any] | None) -> Utilisation:
    a, b = period
    notes: list[str] = []
    # With no known start, one that ends after the period may have been under way in it.
    unknown = log.start_unknown & ~(log.end < a) & ~(log.decided >= b)
    resources = _resources(log, period, chosen(log, agents), unknown, notes)
    if log.clock.dated and log.clock.zone is None:
        notes.append(
            "The times have no zone, so the clocks are taken never to change. If they did, give "
            f"{option('zone')}."
        )
    unfinished = np.count_nonzero(np.isnan(log.end) & (log.start < b))
    if unfinished and not log.is_run and log.layout != SIMMER_RESOURCES.name:
        notes.append(f"Records with no end count as under way to the period's end: {unfinished:,}.")
    if log.layout in (CIW.name, SIMMER_ARRIVALS.name) and b >= log.period[1] and not unfinished:
        notes.append(
            "The log lacks any service that was still under way at its end. If services are long, "
            "end the period earlier."
        )
    if not log.is_run and (a < log.period[0] or b > log.period[1]):
        first, last = (text_of_time(log, time) for time in log.period)
        notes.append(f"The log's times run only from {first} to {last}.")
    return Utilisation(
        start=log.clock.shown(a),
        end=log.clock.shown(b),
        length=(b - a) / log.clock.scale,
        unit=log.clock.shown_unit,
        resources=resources,
        interactions=_interactions(log, period, unknown),
        notes=tuple(notes),
    )


def _resources(
    log: Log, period: tuple[float, float], agents: Ints, unknown: Bools, notes: list[str]
) -> dict[Any, ResourceUse]:
    size, length, limits = len(log.agents), period[1] - period[0], log.limits()
    held = held_within(log, period)
    off = log.occupancy[held.record] == OFF_DUTY
    off_duty = np.bincount(held.agent[off], (held.end - held.begin)[off], size)
    steps = levels(held.agent[~off], held.begin[~off], held.end[~off])
    in_use = np.bincount(steps.group, steps.level * steps.length, size) / length
    counted = np.minimum(steps.level, limits[steps.group])
    busy = np.bincount(steps.group, counted * steps.length, size)
    peak = np.zeros(size, np.int64)
    np.maximum.at(peak, steps.group, steps.level)

    no_start, no_end = np.zeros((2, size), np.bool_)
    no_start[log.targets[unknown[log.holders()]]] = True
    no_start[log.source[unknown & (log.occupancy != KEPT)]] = True
    if not log.is_run and log.layout != SIMMER_RESOURCES.name:
        no_end[held.agent[np.isnan(log.end[held.record])]] = True
        no_end &= peak > limits
    no_capacity = np.isnan(log.capacity) & (np.isinf(limits) | (peak > 1))
    untimed = no_start | no_end
    for lacking, why in (
        (no_start, "a record has no known start. Add it, or begin the period after its end"),
        (
            no_end & ~no_start,
            "others overlap a record with no end. Add it, or end the period first",
        ),
        (
            no_capacity & ~untimed,
            f"the log states no capacity. Give {option('capacity NAME=N')}, even if it is 1",
        ),
    ):
        if len(some := agents[lacking[agents]]):
            notes.append(f"There is no utilisation for {listed(log, some)}, as {why}.")

    found = {}
    for agent in agents[np.argsort(-in_use[agents], kind="stable")].tolist():
        units = None if no_capacity[agent] else float(limits[agent])
        on_duty = (units or 0) * length - off_duty[agent]
        share = min(float(busy[agent] / on_duty), 1.0) if 0 < on_duty < np.inf else None
        figures = float(in_use[agent]), int(peak[agent]), share
        found[log.plain(log.agents[agent])] = ResourceUse(
            units, *((None, None, None) if untimed[agent] else figures)
        )
    return found


def listed(log: Log, agents: Ints) -> str:
    names = ", ".join(brief(log.plain(log.agents[agent])) for agent in agents[:5].tolist())
    return names + f" and {len(agents) - 5:,} more" * (len(agents) > 5)


def _interactions(
    log: Log, period: tuple[float, float], unknown: Bools
) -> dict[str, InteractionUse]:
    a, b = period
    # evsim names a kept hold after the interaction that began it.
    kept = log.occupancy == KEPT
    kind = 2 * log.interaction + (kept & np.isin(log.interaction, log.interaction[~kept]))
    size, work = 2 * len(log.interactions), log.occupancy != OFF_DUTY

    def within(times: Floats) -> Bools:
        found: Bools = work & (times >= a) & (times <= b if b >= log.period[1] else times < b)
        return found

    def total(which: Bools, values: Floats | None = None) -> list[Any]:
        sums: list[Any] = np.bincount(
            kind[which], None if values is None else values[which], size
        ).tolist()
        return sums

    def mean(values: Floats) -> list[float | None]:
        which = started & ~np.isnan(values)
        pairs = zip(total(which, values / log.clock.scale), total(which), strict=True)
        return [summed / count if count else None for summed, count in pairs]

    started = within(log.start)
    waiting = np.isnan(log.start) & ~log.start_unknown & within(np.fmin(log.decided, log.end))
    overlap = np.fmin(log.end, b) - np.maximum(log.start, a)
    running = total(work & (overlap > 0), overlap / (b - a))
    counts_only = log.layout == SIMMER_RESOURCES.name  # It does not say who left.
    uses = map(
        InteractionUse,
        total(started | (unknown & within(log.end))),
        total(waiting),
        mean(log.start - log.decided),
        [None] * size if counts_only else mean(log.end - log.start),
        [None if lacks else float(n) for n, lacks in zip(running, total(unknown), strict=True)],
    )
    names = (name + suffix for name in log.interactions for suffix in ("", " (kept)"))
    found = zip(names, uses, strict=True)
    seen = {name: use for name, use in found if use.started or use.not_started or use.running}
    return {name: seen[name] for name in sorted(seen)}
