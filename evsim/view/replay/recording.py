"""What the recorders of a plain run and of a compiled run have in common."""

from collections.abc import Callable
from math import floor, inf, log10
from typing import Any

from evsim.engine.output.sampling import sample
from evsim.engine.time.ticks import to_time
from evsim.simulation import Simulation
from evsim.view.replay.catalog import Catalog, plain
from evsim.view.replay.shown import Region


class Recording:
    """Drives a simulation from where it stands, and notes what happens in a region."""

    catalog: Catalog

    def __init__(self, simulation: Simulation, horizon: float) -> None:
        self.simulation = simulation
        self.region: Region | None = None
        self.measures = [*simulation._evsim.measures]
        self.limit: float = inf  # Of records and decisions in a chunk.
        self.key_limit: float = inf
        self.on_sample: Callable[[dict[str, Any]], None] | None = None
        self._clock = simulation._evsim.kernel.clock
        self._digits = max(6 - floor(log10(horizon or 1)), 3) + 2
        self._from = self._clock.tick
        self._next_sample = self._from + -self._from % simulation._evsim.settings.every
        self._series: list[dict[str, Any]] = []

    @property
    def tick(self) -> int:
        return self._clock.tick

    @property
    def watched(self) -> int:
        """How many agents are on show."""
        raise NotImplementedError

    @property
    def full_of_keys(self) -> bool:
        return False

    def watch(self, region: Region | None) -> None:
        """From now on, follow the agents in this region, or all of them."""
        raise NotImplementedError

    def advance(self, until: int) -> bool:
        """Run to the tick `until`. False if the chunk became full first."""
        raise NotImplementedError

    def take(self) -> dict[str, Any]:
        """The chunk since the last."""
        raise NotImplementedError

    def sample(self) -> None:
        run = self.simulation._evsim
        self._series.append(sample(run.world, {name: run.measures[name] for name in self.measures}))
        if self.on_sample:
            self.on_sample(self._series[-1])
        self._next_sample += run.settings.every

    def time(self, tick: int | None) -> float | None:
        return None if tick is None else self._round(to_time(tick))

    def _round(self, time: float | None) -> float | None:
        if time is None:
            return None
        time = round(time, self._digits)
        return int(time) if time.is_integer() else time

    def _close_chunk(self, tables: dict[str, Any]) -> dict[str, Any]:
        chunk = {
            "from": self.time(self._from),
            "to": self.time(self.tick),
            "resolution": 10**-self._digits,
            "region": self.region,
            **tables,
            **self.catalog.take(self.time),
            "series": {
                name: [plain(row[name]) if name != "time" else row[name] for row in self._series]
                for name in (self._series[0] if self._series else ["time"])
            },
        }
        self._from, self._series = self.tick, []
        return chunk
