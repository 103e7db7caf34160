"""What a run gives back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from evsim.engine.records import COLUMNS, Record
from evsim.model import checks
from evsim.model.errors import EvsimError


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

    def to_pandas(self, table: str = "series") -> Any:
        """The "series" or the "trace" as a pandas DataFrame."""
        table = checks.one_of(table, ("series", "trace"), "The table")
        try:
            import pandas
        except ImportError:
            raise EvsimError("to_pandas needs pandas: run 'pip install pandas'.") from None
        if table == "series":
            return pandas.DataFrame(self.series)
        rows = [[getattr(record, name) for name in COLUMNS] for record in self.trace]
        return pandas.DataFrame(rows, columns=list(COLUMNS))

    def __repr__(self) -> str:
        partial = "partial, " if self.partial else ""
        return (
            f"<Result {partial}until {self.until:g}: {self.interactions:,} interactions, "
            f"series {', '.join(self.series)}>"
        )
