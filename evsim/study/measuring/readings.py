"""Means over time, from readings of the measures between the samples.

Time is cut into spans, and each is read once, at a uniformly random moment, so the mean is unbiased
whatever the measure does. While that is cheap, a span also ends at each event. The mean of anything
that changes only at events is then exact.
"""

from collections.abc import Callable
from random import Random
from typing import Any

from evsim.engine.output.sampling import Sampler
from evsim.engine.run import Run
from evsim.engine.time.ticks import to_time
from evsim.model.agent import Agent
from evsim.model.errors import NeedsTrace
from evsim.study.failure import Failure
from evsim.study.measuring.means import MOST_POINTS, Average
from evsim.study.measuring.storing import storing_measures
from evsim.study.statistics import as_floats, is_number

FEWEST_CELLS = 50  # The time between two samples is split into cells until a run has this many.
# Readings that may go to events: some for each cell, and more at the start if agents are few,
# since a measure often goes through them all.
_FOR_EACH_CELL, _AT_THE_START, _COST_IN_AGENTS = 1, 20_000, 20


class Readings:
    """Of a run that is at time 0. The window is from the tick `first` to the tick `last`."""

    def __init__(self, run: Run, first: int, last: int) -> None:
        self._run, self._first, self._last = run, first, last
        self._sampler = Sampler(run.world)
        self._every = every = run.settings.every
        self._parts = min(-(-FEWEST_CELLS * every // max(last, 1)), every)
        cells = -(-last * self._parts // every)
        self._stride = -(-cells // MOST_POINTS)
        self._cell = self._now = 0
        # Not the run's generator. A seed has the same moments on every engine and in every set-up.
        self._random = Random(f"readings {run.settings.seed}")
        agents = run.kernel.population.count(run.kernel.matrix.family(Agent))
        self._spare = _AT_THE_START // (_COST_IN_AGENTS + agents)
        self.sampled = dict.fromkeys(storing_measures(run), "it stores something at each call")
        self._measures: dict[str, Callable[[Any], object]] = {
            name: measure for name, measure in run.measures.items() if name not in self.sampled
        }
        self.window = {name: Average() for name in self._measures}
        self._points: list[dict[str, Average]] = []

    def advance(self, tick: int) -> None:
        """Go on to just before the sample at that tick."""
        while self._now < tick and self._measures:
            if self._cell % self._stride == 0:
                self._points.append({name: Average() for name in self._measures})
            self._cell += 1
            end, share = min(self._start_of(self._cell), self._last), self._random.random()
            if self._now < self._first < end:
                self._cover(self._first, share)
            self._cover(end, share)
            if self._spare:  # Once spent it stays so, or each cell would spend it on a sliver.
                self._spare += _FOR_EACH_CELL

    def curves(self) -> dict[str, Any]:
        starts = range(0, self._stride * len(self._points), self._stride)
        curves = {name: as_floats(p[name].mean for p in self._points) for name in self._measures}
        return {"time": as_floats(to_time(self._start_of(cell)) for cell in starts), **curves}

    def _start_of(self, cell: int) -> int:
        return cell * self._every // self._parts

    def _cover(self, limit: int, share: float) -> None:
        run = self._run
        while (start := self._now) < limit:
            end = limit
            if self._spare:
                run.advance(start + 1)  # Only now has all of the instant `start` happened.
                if (due := run.kernel.activation.next_due()) < limit:
                    end = due
                    self._spare -= 1
            run.advance(start + 1 + int(share * (end - start - 1)))
            for name, value in self._read().items():
                if is_number(value):
                    self._points[-1][name].add(value := float(value), end - start)
                    if start >= self._first:
                        self.window[name].add(value, end - start)
            self._now = end

    def _read(self) -> dict[str, Any]:
        try:
            found = self._sampler.read([*self._measures.items()])
            return dict(zip(self._measures, found, strict=True))
        except NeedsTrace:
            raise
        except Exception:
            values: dict[str, Any] = {}
            for name, measure in [*self._measures.items()]:
                try:
                    (values[name],) = self._sampler.read([(name, measure)])
                except Exception as error:  # Such as a look-up in a table of whole times.
                    self.sampled[name] = f"it fails between them: {Failure.of(error).text}"
                    del self._measures[name]
            return values
