"""Writing and reading run folders."""

import math
import os
from collections.abc import Mapping
from itertools import count, pairwise
from pathlib import Path
from types import NoneType
from typing import Any

from evsim.engine.history.records import COLUMNS, KEPT, Record, Trace
from evsim.engine.history.spool import Spool
from evsim.engine.kernel.totals import OUTCOMES
from evsim.engine.output.result import Result
from evsim.files.formats import Text, to_json, write_csv
from evsim.files.writing import write_text
from evsim.loading.description import (
    CUT,
    check_counts,
    describe_run,
    is_time,
    read_description,
    statistics_of,
)
from evsim.model.errors import EvsimError
from evsim.model.interaction import EXCLUSIVE, INSTANT, OFF_DUTY, PARALLEL
from evsim.results.agent_tables import read_agents, read_transitions, write_tables
from evsim.results.run_tables import (
    TRUTH,
    check_ending,
    id_of,
    marked,
    read_table,
    text_of,
    time_of,
    value_of,
    word_of,
)

RUN_FILES = ("run.json", "series.csv", "trace.csv", "series.png", "agents.csv", "transitions.csv")
_OCCUPANCIES = (EXCLUSIVE, PARALLEL, KEPT, INSTANT, OFF_DUTY)
_ROUNDING = 1e-12  # A spreadsheet keeps 15 digits.


def write_run(folder: Path, setup: Mapping[str, Any], result: Result) -> None:
    names = [Text(name) if name.startswith(" ") else name for name in result.series]
    samples = (map(marked, row) for row in zip(*result.series.values(), strict=True))
    write_csv(folder / "series.csv", names, samples, new=True)
    write_csv(folder / "trace.csv", COLUMNS, map(_cells, result.trace), new=True)
    sizes = {"records": len(result.trace), "series_bytes": (folder / "series.csv").stat().st_size}
    sizes |= write_tables(folder, result)
    # Last, so that a folder with this file is whole.
    text = to_json(describe_run(setup, result) | sizes, indent=2)
    write_text(folder / "run.json", text + "\n", new=True)


def _cells(r: Record) -> tuple[Any, ...]:
    targets = r.targets[0] if len(r.targets) == 1 else " ".join(map(str, r.targets)) or None
    rest = r.decided, r.start, r.end, r.outcome, r.applied, r.resumes
    return r.id, r.interaction, r.occupancy, r.source, targets, *rest


class StoredTrace(Trace):
    """A trace that was read from a file."""

    def _record(self, id: int) -> Record:
        stored: Any = self.entry(id)
        return Record(*stored)


def load_run(folder: str | os.PathLike[str]) -> Result:
    """The result that `evsim run --out` saved. A long trace stays on disk until it is read."""
    folder = Path(folder)
    run = read_description(folder)
    return Result(
        until=run["reached"],
        series=_read_series(folder / "series.csv", run),
        trace=_read_trace(folder / "trace.csv", run),
        interactions=run["interactions"],
        outcomes=run["outcomes"],
        warnings=run["warnings"],
        partial=run["partial"],
        _evsim_agents=read_agents(folder, run),
        _evsim_transitions=read_transitions(folder, run),
        _evsim_statistics=statistics_of(run),
        conflicts=run["conflicts"],
        lost_writes=run["lost_writes"],
    )


def _read_series(path: Path, run: Mapping[str, Any]) -> dict[str, list[Any]]:
    def sample(row: list[str]) -> list[Any]:
        if not is_time(time := value_of(row[0].strip())):
            raise ValueError(f"{row[0]!r:.60} is not a time")
        return [float(time), *map(value_of, row[1:])]

    rows = read_table(path, ["time"], sample)
    names = ["time", *next(rows)]
    series: dict[str, list[Any]] = {name: [] for name in names}
    if len(series) < len(names):
        raise EvsimError(f"{path} has two columns of one name. Rename one.")
    for row in rows:
        for column, value in zip(series.values(), row, strict=True):
            column.append(value)
    if set(map(type, series.get("", ()))) == {NoneType}:  # From a separator at each line's end.
        del series[""]
    _check_times(path, series["time"], run)
    check_ending(path, run.get("series_bytes"))
    return series


def _check_times(path: Path, times: list[float], run: Mapping[str, Any]) -> None:
    """There is a sample at each multiple of `every`, and one at the end unless it is partial."""
    reached, partial = run["reached"], run["partial"]
    whole = partial or (bool(times) and math.isclose(times[-1], reached, rel_tol=_ROUNDING))
    if "every" in run:
        periods = reached / run["every"]
        fewest = math.ceil(periods * (1 - _ROUNDING)) + (not partial)
        whole &= fewest <= len(times) <= math.ceil(periods * (1 + _ROUNDING)) + 1
    if not whole:
        end = f", up to time {times[-1]:.12g}" if times else ""
        raise EvsimError(
            f"{path} has {len(times):,} samples{end}, which does not fit the run to "
            f"{reached:.12g} in run.json. {CUT}"
        )
    if any(earlier > later for earlier, later in pairwise(times)):
        raise EvsimError(f"{path} is out of order. Sort it by time.")


def _read_trace(path: Path, run: Mapping[str, Any]) -> Trace:
    ids = count()
    columns = [name for name in COLUMNS if name != "resumes" or run["format"] >= 3]
    rows = read_table(path, columns, lambda row: _record(row[: len(columns)], next(ids)))
    next(rows)
    records: Spool[Any] = Spool(tuple)
    holds = 0
    for row in rows:
        records.append(row)
        holds += row[2] in (KEPT, OFF_DUTY)
    check_counts(path, run, len(records), holds)
    return StoredTrace((), records)


def _record(row: list[str], expected: int) -> tuple[Any, ...]:
    id, name, occupancy, source, targets, decided, start, end, outcome, applied, *later = row
    if id_of(id) != expected:
        raise ValueError(f"the id should be {expected}. Keep every record, sorted by id")
    times = time_of(decided), time_of(start) if start else None, time_of(end) if end else None
    agents = id_of(source), tuple(map(id_of, targets.split()))
    occupancy, outcome = word_of(occupancy, _OCCUPANCIES), word_of(outcome, OUTCOMES)
    truth = TRUTH[word_of(applied, TRUTH)]
    resumes = id_of(later[0]) if later and later[0].strip() else None
    if resumes is not None and not 0 <= resumes < expected:
        raise ValueError(f"it resumes {resumes}, which is not the id of an earlier record")
    return expected, text_of(name), occupancy, *agents, *times, outcome, truth, resumes
