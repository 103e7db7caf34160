"""What a run gives back."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from evsim.engine.history.records import COLUMNS, Record
from evsim.model import checks
from evsim.model.agent import Agent
from evsim.model.frames import data_frame
from evsim.model.provided import Provided

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
    conflicts: int = 0  # How many writes were lost to another in a synchronous round.
    lost_writes: dict[str, int] = field(default_factory=dict)  # The same, by what was written.

    def to_pandas(self, table: str = "series") -> Any:
        """The "series" or the "trace" as a pandas DataFrame."""
        table = checks.one_of(table, ("series", "trace"), "The table")
        if table == "series":
            return data_frame(self.series)
        rows = [[getattr(record, name) for name in COLUMNS] for record in self.trace]
        return data_frame(rows, list(COLUMNS))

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
