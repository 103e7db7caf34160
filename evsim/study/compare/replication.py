"""One run of a comparison, cut down to what the comparison needs."""

import time
from dataclasses import dataclass
from typing import Any

from evsim.engine.kernel.state import Family
from evsim.model.agent import Agent
from evsim.model.errors import add_context
from evsim.model.model import Model
from evsim.simulation import Simulation
from evsim.study.compare.ladder import Rung
from evsim.study.statistics import as_floats, is_number, mean_from, numeric

_MOST_POINTS = 600  # In one curve of a plot.
_RETURNS = "\0returns"  # A measure that no model has.


@dataclass(frozen=True, kw_only=True)
class Design:
    """What the runs of one comparison share."""

    model: Model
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
    extinct: list[str]
    interactions: int
    seconds: float  # Of CPU time, without setting up or compiling.
    warnings: list[str]


def replicate(design: Design, task: tuple[Rung, int]) -> Replication:
    rung, seed = task
    try:
        simulation = Simulation(
            design.model,
            rung.engine,
            seed,
            rung.effects,
            rung.step or design.step,
            design.every,
            compiled=design.compiled,
        )
        kernel = simulation._evsim.kernel
        count = kernel.population.count
        at_start = [family for family in kernel.matrix.families if count(family)]
        returned = _note_returns(simulation, at_start)
        started = time.process_time()
        result = simulation.run(design.until)
        seconds = time.process_time() - started
    except Exception as error:
        add_context(error, f"on {rung} with seed {seed}")
        raise
    # A family that only passes through, as customers do, is often absent without being extinct.
    del result.series[_RETURNS]
    extinct = [
        family.cls.__name__
        for family in at_start
        if not count(family) and family.cls is not Agent and family not in returned
    ]
    everyone = kernel.matrix.family(Agent)
    if not extinct and not count(everyone) and kernel.ledger.family_totals(everyone).living_area:
        extinct = [Agent.__name__]

    times = result.series["time"]
    series = {name: v for name, v in result.series.items() if name != "time" and numeric(v)}
    means = {name: mean_from(design.warmup, times, values) for name, values in series.items()}
    first = sum(at < design.warmup for at in times)
    stride = -(-len(times) // _MOST_POINTS)
    return Replication(
        means=means,
        gaps={
            name
            for name, values in series.items()
            if means[name] is not None and not all(map(is_number, values[first:]))
        },
        curves={name: as_floats(v[::stride]) for name, v in {"time": times, **series}.items()},
        extinct=extinct,
        interactions=result.interactions,
        seconds=seconds,
        warnings=result.warnings,
    )


def _note_returns(simulation: Simulation, families: list[Family]) -> set[Family]:
    """The set fills, as the run goes, with the families that come back after being absent."""
    absent, returned = set[Family](), set[Family]()

    def look(world: object) -> None:
        for family in families:
            if not simulation._evsim.kernel.population.count(family):
                absent.add(family)
            elif family in absent:
                returned.add(family)

    simulation._evsim.measures[_RETURNS], simulation._evsim.series[_RETURNS] = look, []
    return returned
