"""A simulation: one model on one engine with one seed."""

import warnings
from collections.abc import Sequence
from typing import Any

from evsim.engine.kernel.kernel import Kernel
from evsim.engine.output.result import Result
from evsim.engine.run import Run
from evsim.engine.settings import Schedule, Settings, check_settings
from evsim.engine.world import World
from evsim.inspection.files import remember_imported
from evsim.model.errors import ModelError, ModelWarning
from evsim.model.model import Model
from evsim.model.provided import Provided


def new_run(settings: Settings, compiled: bool) -> Run:
    if not compiled:
        return Run(settings, Kernel)
    from evsim.compiled.host.kernel import CompiledKernel

    return Run(settings, CompiledKernel)


class Simulation:
    """Sets a model up at time 0, ready to `run`.

    `engine` is "event", or one of the stepped "naive", "single" and "parallel", which use `step`.
    `effects` is "start" or "end"; the default is "end" on "event" and "start" on the others.
    Measures are sampled at each multiple of `every`. `trace` keeps a record of every interaction.
    `compiled` runs the same model as machine code, with the same results; it needs Numba.
    `schedule` is "random"; on a stepped engine "fixed", "by_family", a tuple of families or
    "synchronous"; or on "event", "poisson". `result.statistics` leaves out the time before
    `warmup`.
    """

    # What `replay` must know to tell whether the past can be run again.
    _evsim_loaded = True  # Until `__init__` says otherwise.
    _evsim_world_taken: int | None = None  # The tick at which it first was.

    def __init__(
        self,
        model: Model,
        engine: str = "event",
        seed: int = 0,
        effects: str | None = None,
        step: float = 1.0,
        every: float = 1.0,
        trace: bool = False,
        compiled: bool = False,
        schedule: Schedule = "random",
        warmup: float = 0,
    ) -> None:
        if not isinstance(model, Model):
            slip = " Call it first: Simulation(model())." if callable(model) else ""
            raise ModelError(f"A simulation takes a Model, not {model!r}.{slip}")
        remember_imported()
        settings = check_settings(engine, seed, effects, step, every, trace, schedule, warmup)
        self._evsim = new_run(settings, compiled)
        self._evsim.set_up(model)
        self._evsim_loaded = False

    @property
    def world(self) -> World:
        """What the model's own code sees."""
        if self._evsim_world_taken is None:
            self._evsim_world_taken = self._evsim.kernel.clock.tick
        return self._evsim.world

    def run(self, until: float) -> Result:
        """Run to the sample at `until`. Call it again with a later time to go on.

        After Ctrl-C or an error in the model, `result()` has what was computed, and the run can
        still go on.
        """
        run = self._evsim
        run.run(until)
        found = run.warnings()
        for subject, warning in found.items():
            if subject not in run.warned:
                run.warned.add(subject)
                warnings.warn(warning, ModelWarning, stacklevel=2)
        return run.result(found)

    def result(self) -> Result:
        """What has been computed so far."""
        return self._evsim.result(self._evsim.warnings())

    def replay(
        self,
        until: float | None = None,
        *,
        start: float | None = None,
        region: Sequence[float] | None = None,
        title: str = "Replay",
    ) -> Any:
        """This simulation's `Replay`, which plays in a notebook's cell or saves as a page.

        With a later `until`, it goes on to there as `run` does, and records what happens from now
        on, or from `start`. That works whatever has been done to it.

        Otherwise it shows the run so far, by running the model again. It refuses unless the repeat
        ends with the same records, measures, statistics and agents. It also refuses to show a time
        after `world` was first used, or the past of a simulation that was loaded or copied.
        """
        return Provided.simulation_replay(self, until, start, region, title)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle or a copy is a checkpoint in memory."""
        return Provided.reduce_simulation(self)
