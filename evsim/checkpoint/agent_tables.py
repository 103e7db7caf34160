"""The rows of the agents and the transitions, which a checkpoint holds beside the state."""

import pickle
from typing import Any
from zipfile import ZipFile

from evsim.engine.history.spool import BlockSpool, Spool
from evsim.engine.run import Run

AGENTS, TRANSITIONS = "agents.pickle", "transitions.pickle"
_BATCH = 4096


def write_tables(archive: ZipFile, run: Run) -> None:
    for name, table in ((AGENTS, run.agent_samples), (TRANSITIONS, run.transitions)):
        if table is not None:
            ids = range(len(table.rows))
            with archive.open(name, "w", force_zip64=True) as file:
                for first in ids[::_BATCH]:
                    pickle.dump([*map(table.rows.raw, ids[first : first + _BATCH])], file, 5)
                pickle.dump(None, file, 5)


def read_tables(archive: ZipFile, run: Run) -> None:
    """A run that has not kept its transitions from the start does not begin to now."""
    if run.agent_samples is not None:
        _fill(run.agent_samples.rows, archive, AGENTS)
    if TRANSITIONS in archive.namelist():
        run.keep_transitions()
        if run.transitions is not None:
            _fill(run.transitions.rows, archive, TRANSITIONS)


def _fill(rows: Spool[Any] | BlockSpool[Any], archive: ZipFile, name: str) -> None:
    with archive.open(name) as file:
        while (batch := pickle.load(file)) is not None:
            for row in batch:
                rows.append(row)
