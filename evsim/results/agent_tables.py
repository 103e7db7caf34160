"""The agents and the transitions of a run, as files of its folder."""

from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any

from evsim.engine.history.spool import Spool
from evsim.engine.history.table import Table
from evsim.engine.history.transitions import CAUSES, CHANGES, TRANSITION_COLUMNS
from evsim.engine.output.result import Result
from evsim.files.formats import write_csv
from evsim.loading.description import CUT
from evsim.model.errors import EvsimError
from evsim.model.record import AGENT_COLUMNS
from evsim.results.run_tables import (
    check_ending,
    id_of,
    marked,
    read_table,
    text_of,
    time_of,
    value_of,
    word_of,
)

# Nothing else tells the order of those at one time.
_NUMBERED = ("number", *TRANSITION_COLUMNS)


def write_tables(folder: Path, result: Result) -> dict[str, int]:
    """Those that the run kept. Gives their sizes, for run.json."""
    sizes: dict[str, int] = {}
    if (agents := result._evsim_agents) is not None:
        samples = ((*row[:3], *map(marked, row[3:])) for row in agents)
        write_csv(path := folder / "agents.csv", agents.columns, samples, new=True)
        sizes |= {"agent_samples": len(agents), "agents_bytes": path.stat().st_size}
    if (transitions := result._evsim_transitions) is not None:
        rows = ((number, *row) for number, row in enumerate(transitions))
        write_csv(path := folder / "transitions.csv", _NUMBERED, rows, new=True)
        sizes |= {"transitions": len(transitions), "transitions_bytes": path.stat().st_size}
    return sizes


def read_agents(folder: Path, run: Mapping[str, Any]) -> Table | None:
    if "agent_samples" not in run:
        return None
    path, before, width = folder / "agents.csv", (0.0, -1), 0

    def sample(row: list[str]) -> tuple[Any, ...]:
        nonlocal before
        if (key := (time_of(row[0]), id_of(row[1]))) <= before:
            raise ValueError("it is out of order. Sort the rows by time, and then by agent")
        before = key
        return *key, text_of(row[2]), *map(value_of, row[3:width])

    rows = read_table(path, AGENT_COLUMNS, sample)
    columns = [*AGENT_COLUMNS, *next(rows)]
    if not columns[-1]:  # From a separator at each line's end.
        columns.pop()
    if (width := len(columns)) > len(set(columns)):
        raise EvsimError(f"{path} has two columns of one name. Rename one.")
    return Table(columns, _whole(path, rows, run["agent_samples"], run.get("agents_bytes")))


def read_transitions(folder: Path, run: Mapping[str, Any]) -> Table | None:
    if "transitions" not in run:
        return None
    path, numbers = folder / "transitions.csv", count()
    rows = read_table(path, _NUMBERED, lambda row: _transition(row, next(numbers)))
    next(rows)
    kept = _whole(path, rows, run["transitions"], run.get("transitions_bytes"))
    return Table(TRANSITION_COLUMNS, kept)


def _transition(row: list[str], expected: int) -> tuple[Any, ...]:
    number, time, agent, change, before, after, cause, name, *ids = row[: len(_NUMBERED)]
    if id_of(number) != expected:
        raise ValueError(f"the number should be {expected}. Keep every row, sorted by number")
    return (
        time_of(time),
        id_of(agent),
        word_of(change, CHANGES),
        *(text_of(family) or None for family in (before, after)),
        word_of(cause, CAUSES),
        text_of(name) or None,
        *(id_of(id) if id.strip() else None for id in ids),
    )


def _whole(path: Path, rows: Iterator[Any], expected: int, size: int | None) -> Spool[Any]:
    kept: Spool[Any] = Spool(tuple)
    for row in rows:
        kept.append(row)
    if len(kept) != expected:
        raise EvsimError(f"{path} has {len(kept):,} rows, but run.json counts {expected:,}. {CUT}")
    check_ending(path, size)
    return kept
