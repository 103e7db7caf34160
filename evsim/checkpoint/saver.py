"""Saving one run under one name as it goes, without losing another run that has that name."""

from collections.abc import Callable, Iterator
from pathlib import Path

from evsim.checkpoint.file import Origin, check_destination, saved_time, write_checkpoint
from evsim.engine.time.length import check_count
from evsim.engine.time.ticks import period_ticks, to_time
from evsim.model.errors import EvsimError
from evsim.simulation import Simulation

MOST_SAVES = 10**6
_OPTION = "--checkpoint-every"


class Saver:
    """With no `path` it saves nothing. `resumed` is the file that the run came from, if any."""

    def __init__(
        self,
        path: Path | None,
        period: float | None,
        warn: Callable[[str], object],
        resumed: Path | None = None,
    ) -> None:
        if path is not None:
            check_destination(path)
            time = saved_time(path)
            if time is not None and not (resumed and resumed.exists() and resumed.samefile(path)):
                raise EvsimError(
                    f"{path} already holds a run, at time {time:g}. To go on with that one, use "
                    f"'evsim resume {path} --checkpoint {path}'. Or choose another name."
                )
        self._period = None if period is None else period_ticks(period, _OPTION)
        if self._period and path is None:
            raise EvsimError(f"{_OPTION} needs a file: add --checkpoint FILE.")
        self.path, self._warn = path, warn
        self._last_seen = path and _version_of(path)

    def times(self, now: int, last: int) -> Iterator[float]:
        """At which to save, between these two ticks."""
        if not (period := self._period):
            return iter(())
        check_count(last - now, period, MOST_SAVES, "checkpoints", _OPTION)
        return map(to_time, range((now // period + 1) * period, last, period))

    def save(self, simulation: Simulation, origin: Origin | None) -> None:
        if (path := self.path) is None:
            return
        anothers = _version_of(path) != self._last_seen
        if kept := write_checkpoint(simulation, path, origin, keep_old=anothers):
            self._warn(f"Another run had been saved as {path}. It is now {kept}.")
        self._last_seen = _version_of(path)


def _version_of(path: Path) -> object:
    return path.exists() and ((status := path.stat()).st_ino, status.st_mtime_ns, status.st_size)
