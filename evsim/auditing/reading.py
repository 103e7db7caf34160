"""Reads a log from a CSV file, a DataFrame, a run folder or evsim's records."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import partial
from itertools import compress, islice
from numbers import Real
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TextIO

import numpy as np

from evsim.auditing import layouts, simulators
from evsim.auditing.agent_ids import Targets, one_id, text_of
from evsim.auditing.layouts import LAYOUTS, REQUIRED, ROLES, SIMULATORS, WHERE, Layout
from evsim.auditing.lifecycle import paired
from evsim.auditing.logs import INSTANT, KEPT, OFF_DUTY, TIMES, Log, checked
from evsim.auditing.rows import Floats, Numbering, Rows, joined, option
from evsim.auditing.times import UNITS, Clock, without_rounding
from evsim.engine.history.records import Record
from evsim.engine.output.result import Result
from evsim.files.sheets import MOST_LINES, NO_NUMBER, Batch, NoHeader, Sheet
from evsim.loading.description import check_counts, read_description
from evsim.model import checks
from evsim.model.errors import EvsimError, brief, suggest

_CLOCKED = (*TIMES, "time")
_COUNTED = ("duration", "capacity", "busy", "queue")
_SERIALS = (32_874, 55_153)  # 1990 and 2051, as a spreadsheet counts days.
_UNIX = 1e8  # 1973, in seconds. No model's clock starts at so many minutes.
_CONVERTERS = {
    layouts.CIW.name: simulators.from_ciw,
    layouts.SIMMER_ARRIVALS.name: simulators.from_simmer_arrivals,
    layouts.SIMMER_RESOURCES.name: simulators.from_simmer_resources,
}


@dataclass(frozen=True)
class _Options:
    columns: dict[str, str]
    where: dict[str, str]  # By role.
    stages: dict[str, str]
    occupancy: str | None
    clock: Clock


def read_log(
    source: Any,
    *,
    columns: Mapping[str, str | None] | None = None,
    capacity: float | Mapping[Any, float] | None = None,
    occupancy: str | None = None,
    stages: Mapping[str, str] | None = None,
    where: Mapping[str, Any] | None = None,
    time_format: str | None = None,
    zone: str | tzinfo | None = None,
    unit: str | None = None,
) -> Log:
    """An event log, for `audit`, `log_utilisation` and `log_timeline`.

    `source` is the path of a CSV file or a run folder, a DataFrame, a Result or its records. The
    columns of evsim, Ciw, simmer, XES, Disco and bupaR are known. For others, `columns` maps roles
    to names, as in {"source": "patient"}. `capacity` is a number for every resource, or one for
    each by name, with None for the rest.
    """
    mapped = {role.lower(): name for role, name in _texts(columns, "columns").items()}
    for role in mapped.keys() - set(ROLES):
        raise EvsimError(
            f"A column cannot be the {brief(role)}. The role comes first, then the file's name "
            f"for it. {suggest(role, ROLES)}"
        )
    if occupancy is not None:
        checks.one_of(occupancy, ("exclusive", "parallel", "kept"), "The occupancy")
    picked = {WHERE + name: one_id(value) for name, value in _texts(where, "where").items()}
    mapped |= {role: role.removeprefix(WHERE) for role in picked}
    clock = Clock(time_format, zone, unit)
    options = _Options(mapped, picked, _texts(stages, "stages"), occupancy, clock)
    if isinstance(source, str | os.PathLike):
        log = _from_path(Path(source), options)
    elif hasattr(source, "to_csv") and hasattr(source, "columns"):
        with TemporaryFile("w+", newline="", encoding="utf-8") as file:
            source.to_csv(file, index=any(source.index.names))
            file.seek(0)
            log = _from_file("The DataFrame", file, options, exact=False)
    elif mapped or stages or occupancy or time_format:
        raise EvsimError(
            f"Those options are for a file or a DataFrame, not {type(source).__name__}."
        )
    else:
        log = _from_trace(source, clock)
    if capacity is not None:
        _set_capacity(log, capacity)
    return log


def as_log(source: Any) -> Log:
    return source if isinstance(source, Log) else read_log(source)


def _texts(given: Any, what: str) -> dict[str, str]:
    if not isinstance(given, Mapping | None):
        raise EvsimError(f"{what} must be a dictionary, not {brief(given)}.")
    return {str(key): "" if text is None else str(text) for key, text in (given or {}).items()}


def _set_capacity(log: Log, capacity: float | Mapping[Any, float]) -> None:
    named = dict(capacity) if isinstance(capacity, Mapping) else {None: capacity}
    for units in named.values():
        if not (isinstance(units, Real) and float(units) >= 1 and np.floor(units) == units):
            raise EvsimError(f"A capacity is a whole number from 1 up, or inf, not {brief(units)}.")
    if None in named:
        log.capacity[log.resources] = named.pop(None)
    if named:
        log.capacity[log.find(list(named), "A capacity")] = list(named.values())


def _from_path(path: Path, options: _Options) -> Log:
    run = None
    if path.is_dir():
        run = read_description(path) if (path / "run.json").exists() else None
        path = path / "trace.csv"
    try:
        # An undecodable byte becomes its escape, so that different ids stay different.
        with path.open(newline="", encoding="utf-8-sig", errors="backslashreplace") as file:
            log = _from_file(str(path), file, options, exact=bool(run))
    except OSError as error:
        raise EvsimError(f"Cannot read {path}. {error.strerror}.") from None
    if not run:
        return log
    if not options.where:
        holds = int(np.isin(log.occupancy, (KEPT, OFF_DUTY)).sum())
        check_counts(path, run, len(log.source), holds)
    return _as_run(log, run.get("warmup") or 0, run["reached"])


def _as_run(log: Log, warmup: float, until: float) -> Log:
    log.capacity[:] = 1
    return replace(log, is_run=True, period=(warmup if warmup < until else 0, until))


def _from_file(name: str, file: TextIO, options: _Options, exact: bool) -> Log:
    clock = options.clock
    try:
        choosers = [partial(layouts.choose, layout, options.columns) for layout in LAYOUTS]
        sheet = Sheet(name, file, choosers, ())
    except NoHeader as header:
        raise layouts.no_layout(name, header, options.columns) from None
    layout = LAYOUTS[sheet.chosen]
    if layout not in SIMULATORS and sheet.columns.keys().isdisjoint(("start", "lifecycle")):
        found = layouts.quoted(sheet.header)
        raise EvsimError(f"{name} {layouts.ONE_TIME} Its columns are {found}.")
    rows = _rows(name, sheet, layout, options)
    last = float(np.fmax.reduce(rows.numbers.get("time", np.empty(0)), initial=-np.inf))
    rows = _records(rows, layout, options)
    if not (exact or clock.dated):
        times = {role: rows.numbers[role] for role in TIMES if role in rows.numbers}
        rows.numbers |= zip(times, without_rounding(list(times.values())), strict=True)
    cells = rows.texts["targets"].values if "targets" in rows.texts else None
    reader = Targets(() if cells is None else rows.texts["source"].values, cells or ())
    log = checked(rows, clock, reader.read)

    log.layout = layout.name
    log.columns = {
        role: "+".join(sheet.header[place] for place in places)
        for role, places in sheet.columns.items()
        if role not in options.where
    }
    # In a business's records, a case may be on several waiting lists at once.
    log.waits_hold = "occupancy" in sheet.columns or layout is layouts.CIW
    if layout in SIMULATORS:
        log.pooled = "resource" in rows.texts
        log.period = (min(log.period[0], 0), max(log.period[1], last))
    elif "occupancy" not in sheet.columns:
        _warn_of_gaps(rows, log)
    _check_durations(log, exact)
    _check_unit(log)
    if reader.unsure:
        log.warnings.append(
            f"The targets {brief(reader.unsure)} were read as several ids. If that is one id, "
            f"write it as {brief([reader.unsure])}, and others like it."
        )
    resources = rows.texts["resource"].values if "resource" in rows.texts else []
    for ids in (log.agents[: len(log.agents) - len(resources)], resources):
        spellings: dict[str, str] = {}
        for id in ids:
            if not id.isdecimal() and (other := spellings.setdefault(id.casefold(), id)) != id:
                log.warnings.append(f"{brief(other)} and {brief(id)} were read as two agents.")
                break
    return log


def _rows(name: str, sheet: Sheet, layout: Layout, options: _Options) -> Rows:
    roles = [role for role in sheet.columns if role not in options.where]
    numbers: dict[str, list[Floats]] = {r: [np.empty(0)] for r in roles if r in _CLOCKED + _COUNTED}
    texts = {role: Numbering() for role in roles if role not in numbers and role != "id"}
    lines, ids = [], list[str]()
    timed = next(role for role in numbers if role in _CLOCKED)
    titles = {role: " ".join(sheet.header[p] for p in sheet.columns[role]) for role in numbers}
    for batch in sheet:
        for role, value in options.where.items():
            batch = _picked(batch, role, value)
        at, cells = batch
        if titles[timed] in cells[timed]:
            raise sheet.error(
                at[cells[timed].index(titles[timed])],
                "the header comes again here: put each run in a file of its own.",
            )
        if layout is layouts.CIW:  # It writes False for a server or a start that there is not.
            for role in cells.keys() & {"server", "start"}:
                cells[role] = ["" if c.strip().lower() == "false" else c for c in cells[role]]
        lines.append(np.fromiter(at, np.int64, len(at)))
        ids += cells.get("id", ())
        for role, numbering in texts.items():
            numbering.add(cells[role])
        for role, batches in numbers.items():
            column = at, {(title := titles[role]): cells[role]}
            if role in _CLOCKED:
                batches.append(options.clock.read(sheet, column, title))
            else:
                batches.append(sheet.numbers(column, title, infinite=role == "capacity"))
    rows = Rows(
        name,
        joined(lines),
        {role: numbering.texts() for role, numbering in texts.items()},
        {role: np.concatenate(batches) for role, batches in numbers.items()},
        ids,
    )
    if options.where and not len(rows):
        wanted = (f"{r.removeprefix(WHERE)}={brief(value)}" for r, value in options.where.items())
        raise EvsimError(f"{name} has no row with {' and '.join(wanted)}.")
    return rows


def _picked(batch: Batch, role: str, value: str) -> Batch:
    lines, cells = batch
    keep = [one_id(cell) == value for cell in cells[role]]
    return [*compress(lines, keep)], {r: [*compress(column, keep)] for r, column in cells.items()}


def _records(rows: Rows, layout: Layout, options: _Options) -> Rows:
    """One record on each row, with every role that `checked` needs."""
    spellings = {"interaction": text_of, "resource": _resource, "server": _resource}
    spellings |= dict.fromkeys(("source", "instance", "replication"), one_id)
    for role in spellings.keys() & rows.texts.keys():
        rows.texts[role] = rows.texts[role].renamed(spellings[role])
    if layout in SIMULATORS:
        rows = _CONVERTERS[layout.name](rows)
    if "interaction" not in rows.texts:
        rows.fill("interaction", "activity")
    if "lifecycle" in rows.texts:
        rows = paired(rows, options.stages)
    if (duration := rows.numbers.get("duration")) is not None:
        if options.clock.dated:
            if not options.clock.unit:
                raise EvsimError(
                    f"{rows.file} does not say in what unit its durations are. Give "
                    f"{option('unit minutes')}, or seconds, hours or days."
                )
            duration = np.round(duration * options.clock.scale)
        rows.numbers["end"] = rows.numbers["start"] + duration
    if "source" not in rows.texts:
        rows.fill("source", "")
        rows.fill("occupancy", "kept")
    elif options.occupancy or "occupancy" not in rows.texts:
        rows.fill("occupancy", options.occupancy or "exclusive")
    return rows


def _warn_of_gaps(rows: Rows, log: Log) -> None:
    """What a simulator's log cannot lack, but a real one may."""
    rows.warn(
        ~np.isnan(log.start) & np.isnan(log.end),
        "Activities that start and never end hold their agents for ever",
    )
    if resources := rows.texts.get("resource"):
        rows.warn(resources.equal("") & (log.start < log.end), "Activities name no resource")
    first, last = log.period
    if not log.clock.dated and _SERIALS[0] < first <= last < _SERIALS[1]:
        log.warnings.append(
            "The times are plain numbers. If a spreadsheet made them of dates, they count days."
        )
    names: dict[str, str] = {}
    for name in log.interactions:
        if (other := names.setdefault(name.casefold(), name)) != name:
            log.warnings.append(f"{brief(other)} and {brief(name)} were read as two interactions.")
            break


def _resource(cell: str) -> str:
    return "" if (id := one_id(cell)).lower() in (*NO_NUMBER, "-") else id


def _check_durations(log: Log, is_run: bool) -> None:
    started = ~np.isnan(log.start)
    if "occupancy" not in log.columns:  # An export's last activities may well be open.
        started &= ~np.isnan(log.end)
    if (log.start != log.end)[started].any() or (log.occupancy == INSTANT)[started].all():
        return
    if not is_run:
        raise EvsimError(
            f"In {log.file}, every record ends as it starts, so none could overlap another. Give "
            "each its real end. In a stepped model, end a record at the next step."
        )
    log.warnings.append("Every record ends as it starts, so it overlaps nothing.")


def _check_unit(log: Log) -> None:
    """Otherwise a duration in minutes would be added to a time in seconds."""
    first, unit = log.period[0], log.clock.unit
    if unit and not log.clock.dated and _UNIX * UNITS["minutes"] < first * UNITS[unit] < np.inf:
        raise EvsimError(
            f"{log.file} has times such as {first:.15g}, which cannot count {unit}. Where times "
            f"are numbers, {option('unit')} is theirs too. Write any durations in the unit of the "
            "times, or write the times as dates."
        )


def _from_trace(trace: object, clock: Clock) -> Log:
    if isinstance(trace, Result):
        if trace.interactions and not trace.trace:
            raise EvsimError("This result has no trace to audit. Give the Simulation trace=True.")
        statistics = trace._evsim_statistics
        warmup = 0.0 if isinstance(statistics, str) else statistics.warmup
        return _as_run(_from_trace(trace.trace, clock), warmup, trace.until)
    if not isinstance(trace, Iterable):
        raise EvsimError(
            "A log is the path of a CSV file or a run folder, a DataFrame, a Result, or Records, "
            f"not {type(trace).__name__}."
        )
    texts: dict[str, Numbering] = {role: Numbering() for role in REQUIRED if role not in TIMES}
    times: dict[str, list[Floats]] = defaultdict(list)
    ids: list[int] = []
    remaining = iter(trace)
    while batch := list(islice(remaining, 256)):
        if len(ids) + len(batch) > MOST_LINES:
            raise EvsimError(
                f"This trace has more than {MOST_LINES:,} records, which is the limit."
            )
        for record in batch:
            if not isinstance(record, Record):
                raise EvsimError(
                    f"A trace is made of Records, but this one has {brief(record)}. For another "
                    "program's rows, give pandas.DataFrame(rows)."
                )
        ids += map(attrgetter("id"), batch)
        for role, numbering in texts.items():
            cells = map(attrgetter(role), batch)
            numbering.add(list(map(tuple, cells) if role == "targets" else cells))
        for role in TIMES:
            given = list(map(attrgetter(role), batch))
            times[role].append(values := np.array(given, dtype=np.float64))
            for position in np.flatnonzero(~np.isfinite(values)):
                if (time := given[position]) is not None:
                    id = batch[position].id
                    raise EvsimError(f"Record {id}: {role} is {time}. Give a finite time, or None.")
    columns = {role: numbering.texts() for role, numbering in texts.items()}
    columns["interaction"] = columns["interaction"].renamed(str)
    numbers = {role: np.concatenate(batches) for role, batches in times.items()}
    return checked(Rows(None, np.arange(len(ids)), columns, numbers, ids), clock, _flatten)


def _flatten(cells: list[Any]) -> tuple[list[Any], list[int]]:
    return [id for cell in cells for id in cell], [len(cell) for cell in cells]
