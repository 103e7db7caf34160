"""Running a simulation for a study."""

from collections.abc import Callable, Sequence

import numpy as np

from evsim.engine.output.result import Result
from evsim.engine.time.ticks import to_ticks, to_time
from evsim.model.errors import suggest
from evsim.simulation import Simulation
from evsim.study.measuring.means import Measured, of_samples
from evsim.study.measuring.readings import Readings
from evsim.study.statistics import numbers


def measure(
    simulation: Simulation,
    until: float,
    warmup: float,
    statistics: Sequence[str] = (),
    at_each_sample: Callable[[], None] | None = None,
) -> tuple[Result, Measured]:
    """Run it from time 0. The result is the one that `simulation.run(until)` would give."""
    run, first, last = simulation._evsim, to_ticks(warmup, "warmup"), to_ticks(until, "until")
    readings = Readings(run, first, last)

    def before_sample(tick: int) -> None:
        readings.advance(tick)
        if at_each_sample:
            run.advance(tick)
            at_each_sample()

    run.run(until, before_sample if run.measures or at_each_sample else None)
    result = simulation.result()
    # A window of no length has only its sample.
    samples = of_samples(result.series, to_time(first))
    means, missing = samples.means, samples.missing
    read = [name for name in means if name not in readings.sampled]
    if last > first:
        for name in read:
            means[name] = readings.window[name].mean
            missing[name] = 1 - readings.window[name].covered / (last - first)
    curves = samples.curves
    if last and read:
        found, times = readings.curves(), curves["time"]
        at = np.searchsorted(times, found["time"], side="right") - 1
        curves = {name: found.get(name, values[at]) for name, values in curves.items()}
    known = result.statistics if statistics else {}
    for name in statistics:
        value = next(iter(numbers([known.get(name)])), None)
        means[name], missing[name] = value, float(value is None)
    return result, Measured(
        means=means,
        missing=missing,
        curves=curves,
        rising=samples.rising,
        falling=samples.falling,
        unknown={
            name: f"There is no statistic {name!r}. {suggest(name, known)}"
            for name in statistics
            if name not in known
        },
        sampled={
            name: f"The mean of {name!r} is that of its samples, as {why.rstrip('.')}."
            for name, why in sorted(readings.sampled.items())
            if name in means
        },
    )
