"""One run of a comparison, cut down to what the comparison needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from evsim.study.statistics import as_floats, is_number, mean_from, numeric

_MOST_POINTS = 600  # In one curve of a plot.


@dataclass(frozen=True, kw_only=True)
class Design:
    """What the runs of one comparison share."""

    model: Any  # Whatever the rungs run. Its `measures` has the names of its measures.
    until: float
    warmup: float
    step: float
    every: float
    compiled: bool


@dataclass(frozen=True, kw_only=True)
class Replication:
    means: dict[str, float | None]  # After the warm-up, for each measure made of numbers.
    gaps: set[str]  # The measures whose mean leaves out missing samples.
    curves: dict[str, Any]  # "time" and those measures as short arrays, with NaN where missing.
    seconds: float  # Of CPU time, without setting up or compiling.
    extinct: Sequence[str] = ()
    interactions: int = 0
    warnings: Sequence[str] = ()
    lost_writes: Mapping[str, int] = field(default_factory=dict)  # In synchronous rounds.
    untested: Sequence[str] = ()  # What it did that no rung changes, as noun phrases.
    traits: frozenset[str] = frozenset()  # What the run had, of what the rungs need.

    @classmethod
    def of(cls, samples: Mapping[str, Sequence[Any]], warmup: float, **rest: Any) -> "Replication":
        """From the samples of "time" and of each measure, and the fields from `seconds` on."""
        times = samples["time"]
        series = {name: v for name, v in samples.items() if name != "time" and numeric(v)}
        means = {name: mean_from(warmup, times, values) for name, values in series.items()}
        first = sum(at < warmup for at in times)
        stride = -(-len(times) // _MOST_POINTS)
        return cls(
            means=means,
            gaps={
                name
                for name, values in series.items()
                if means[name] is not None and not all(map(is_number, values[first:]))
            },
            curves={name: as_floats(v[::stride]) for name, v in {"time": times, **series}.items()},
            **rest,
        )
