"""What a run gives back."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from evsim.engine.history.records import COLUMNS, Record
from evsim.engine.history.table import Table
from evsim.engine.history.transitions import IDS
from evsim.engine.output.series import Columns, SeriesSoFar
from evsim.engine.output.statistics import TOO_OLD, Statistics
from evsim.model import checks
from evsim.model.agent import Agent
from evsim.model.errors import EvsimError
from evsim.model.frames import data_frame
from evsim.model.provided import Provided

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NOT_KEPT = {
    "trace": "This run kept no trace. Run it with Simulation(..., trace=True).",
    "agents": "This run recorded no agents. Name the fields to sample, as in "
    'Model(..., record={Person: ["x", "y"]}), and run it again.',
    "transitions": "This run did not keep its transitions from the start. Run it from time 0 with "
    "Simulation(..., trace=True) or --out, and not compiled: a compiled run keeps no transitions.",
}


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
    """A run from time 0 to `until`. Running the simulation further does not change it."""

    until: float
    series: dict[str, list[Any]]  # "time" and each measure; a missing value is None.
    trace: Sequence[Record]  # Empty unless the simulation has trace=True.
    interactions: int  # How many started.
    outcomes: dict[str, dict[str, int]]  # By interaction, then by outcome.
    warnings: list[str]
    partial: bool  # An error or Ctrl-C stopped the run early.
    # None unless the run kept them. A compiled run equals one that has transitions.
    _evsim_agents: Table | None = field(default=None, compare=False)
    _evsim_transitions: Table | None = field(default=None, compare=False)
    _evsim_statistics: Statistics | str = field(default=TOO_OLD, compare=False)  # Or why not.
    conflicts: int = 0  # How many writes were lost to another in a synchronous round.
    lost_writes: dict[str, int] = field(default_factory=dict)  # The same, by what was written.

    @property
    def statistics(self) -> Statistics:
        """Waits, stays, queues, lifetimes, utilisation and observed values, after the warm-up."""
        if isinstance(self._evsim_statistics, str):
            raise EvsimError(self._evsim_statistics)
        return self._evsim_statistics

    def to_pandas(self, table: str = "series") -> Any:
        """The "series", "statistics", "trace", "agents" or "transitions" as a pandas DataFrame."""
        table = checks.one_of(table, ("series", "statistics", *_NOT_KEPT), "The table")
        if table == "statistics":
            return self.statistics.to_pandas()
        if table == "series":
            return data_frame(self.series)
        if table == "agents" and self._evsim_agents is not None:
            return data_frame([*self._evsim_agents], [*self._evsim_agents.columns])
        if table == "transitions" and self._evsim_transitions is not None:
            frame = data_frame([*self._evsim_transitions], [*self._evsim_transitions.columns])
            return frame.astype(dict.fromkeys(IDS, "Int64"))
        decided = any(any(counts.values()) for counts in self.outcomes.values())
        if table == "trace" and (self.trace or not decided):
            rows = [[getattr(record, name) for name in COLUMNS] for record in self.trace]
            return data_frame(rows, list(COLUMNS)).astype({"resumes": "Int64"})
        raise EvsimError(_NOT_KEPT[table])

    def plot(self) -> "Figure":
        """Each numeric measure against time. With none, the records of each interaction."""
        return Provided.series_figure(self)

    def timeline(
        self,
        start: float = 0,
        end: float | None = None,
        agents: Iterable[int | Agent] | None = None,
        labels: Mapping[int, str] | None = None,
    ) -> "Figure":
        """The trace from `start` to `end`, with a lane for each of `agents`, or their ids.

        Without `end` or `agents` it shows as much as can be read, and says what it left out.
        `labels` names lanes by id.
        """
        return Provided.timeline_figure(self, start, end, agents, labels)

    def to_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Write the trace for Perfetto. It replaces an earlier export, and no other file."""
        Provided.write_chrome_trace(path, self)

    def _repr_html_(self) -> str:
        return Provided.result_html(self)

    def __repr__(self) -> str:
        partial = "partial, " if self.partial else ""
        return (
            f"<Result {partial}until {self.until:g}: {self.interactions:,} interactions, "
            f"series {', '.join(self.series)}>"
        )


def _series(result: Result) -> Columns:
    series: Columns | SeriesSoFar = vars(result)["series"]
    if isinstance(series, SeriesSoFar):
        series = vars(result)["series"] = series.copy()
    return series


def _set_series(result: Result, series: Columns | SeriesSoFar) -> None:
    vars(result)["series"] = series


# Only now, or the dataclass would take it for a default.
Result.series = property(_series, _set_series)  # type: ignore[assignment]
Result.lost_writes = {}  # For a result in an older checkpoint, which has none of its own.
