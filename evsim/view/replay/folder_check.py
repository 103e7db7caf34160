"""Checking that a new run gives every number of a folder that the page would show."""

from typing import Any

from evsim.engine.output.result import Result
from evsim.engine.time.ticks import to_time
from evsim.inspection.parts import without_addresses
from evsim.model.errors import EvsimError
from evsim.results.run_tables import as_stored
from evsim.simulation import Simulation

_ROUNDING = 1e-12  # A spreadsheet keeps 15 digits.


class NotRepeatable(EvsimError):
    """The scenario may not be run, or no longer gives the folder's results."""


class FolderCheck:
    """The new run goes as far as the tick `last`."""

    def __init__(self, stored: Result, simulation: Simulation, last: int) -> None:
        self._stored, self._simulation, self._end = stored, simulation, to_time(last)
        self._places = {f"{time:.13g}": place for place, time in enumerate(stored.series["time"])}
        self._agent_rows = iter(stored._evsim_agents or ())
        self._next_row = next(self._agent_rows, None)

    def sample(self, sample: dict[str, Any]) -> None:
        """Call it at each new sample."""
        series, time = self._stored.series, sample["time"]
        place = self._places.get(f"{time:.13g}")
        if place is None and time >= self._end:  # The folder's run failed here, or went on.
            return
        if place is None or sample.keys() != series.keys():
            raise NotRepeatable("its scenario has changed, and now has other measures")
        for name, value in sample.items():
            if name != "time" and not _same(value, series[name][place]):
                raise _gives_another(repr(name), time)
        self._fields(time)

    def trace(self) -> None:
        """What the new run has closed so far must be as it was stored."""
        stored, trace = self._stored.trace, self._simulation.result().trace
        same = all(
            new == old
            or (new.end is None and (new.source, new.decided) == (old.source, old.decided))
            for new, old in zip(trace, stored, strict=False)
        )
        now = self._simulation.world.now
        rest = stored[len(trace)].decided if len(stored) > len(trace) else now
        if not same or len(trace) > len(stored) or rest < now:
            raise NotRepeatable("its scenario has changed, and no longer gives this trace")

    def _fields(self, time: float) -> None:
        """Those that both runs record."""
        run, table = self._simulation._evsim, self._stored._evsim_agents
        if table is None or run.agent_samples is None:
            return
        stored = {}
        while (row := self._next_row) is not None and row[0] <= time * (1 + _ROUNDING):
            if row[0] >= time * (1 - _ROUNDING):
                stored[row[1]] = dict(zip(table.columns, row, strict=True))
            self._next_row = next(self._agent_rows, None)
        run.agent_samples.last = [*run.agent_samples.read(run.world)]
        new = run.agent_samples.table()
        for _, id, *values in new:
            old = stored.get(id, {})
            for name, value in zip(new.columns[2:], values, strict=True):
                if name in old and not _same(value, old[name]):
                    raise _gives_another(f"{name!r} of agent {id}", time)


def _gives_another(what: str, time: float) -> NotRepeatable:
    return NotRepeatable(f"its scenario has changed, and gives another {what} at time {time:g}")


def _same(value: Any, old: Any) -> bool:
    new = as_stored(value)
    return bool(new == old) or without_addresses(repr(new)) == without_addresses(repr(old))
