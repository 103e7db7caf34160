"""One run of a scenario, from its start or from a checkpoint, with what run.json says of it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from evsim.checkpoint.file import Origin, read_checkpoint
from evsim.checkpoint.fork import Fork, with_values
from evsim.checkpoint.saver import Saver
from evsim.engine.output.result import Result
from evsim.engine.settings import family_names, schedule_text
from evsim.engine.time.length import check_length
from evsim.engine.time.ticks import to_time
from evsim.loading.parameters import change_settings, parameters_of
from evsim.loading.scenario import BuiltScenario
from evsim.model.errors import EvsimError
from evsim.model.model import Model
from evsim.pickling.unpickler import Loaded
from evsim.simulation import Simulation


class ScenarioRun:
    """A simulation on its way to `setup["until"]`. `build` is the scenario's `model`, if known."""

    def __init__(
        self,
        simulation: Simulation,
        name: str,
        setup: dict[str, Any],
        build: Callable[..., Model] | None,
        saver: Saver,
    ) -> None:
        self.simulation, self.name, self.setup, self.saver = simulation, name, setup, saver
        self._origin = None if build is None else Origin(setup, build)
        clock = simulation._evsim.kernel.clock
        last = clock.coming(setup["until"], "until")
        check_length(simulation._evsim.settings, last)
        self._saves = saver.times(clock.tick, last)

    @property
    def title(self) -> str:
        chosen = self.simulation._evsim.settings
        step = "" if chosen.step is None else f", step {to_time(chosen.step):g}"
        rest = f"effects at the {chosen.effects}, seed {chosen.seed}"
        if chosen.schedule != "random":
            step += f", schedule {schedule_text(chosen.schedule)}"
        return f"{self.name}: {chosen.engine} engine{step}, {rest}"

    def share_done(self) -> float:
        """From 0 to 1. Another thread may ask."""
        return self.simulation.world.now / float(self.setup["until"] or 1)

    def run(self) -> Result:
        """It saves at each period, but not at the end."""
        for time in self._saves:
            self.simulation.run(time)
            self.save()
        return self.simulation.run(self.setup["until"])

    def save(self) -> None:
        self.saver.save(self.simulation, self._origin)


def start(built: BuiltScenario, simulation: Simulation, step: float, saver: Saver) -> ScenarioRun:
    """`step` is recorded even on the event engine, which has none."""
    setup: dict[str, Any] = {"scenario": built.scenario.source, "parameters": built.values}
    setup |= {**_settings_of(simulation), "step": step, "until": built.until}
    return ScenarioRun(simulation, built.title, setup, built.scenario.module.model, saver)


def resume(
    file: Path,
    saver: Saver,
    *,
    until: float | None,
    seed: int | None,
    settings: Sequence[str],
    compiled: bool,
    trust: bool,
) -> ScenarioRun:
    """A `seed`, or `settings` such as "beds=3", make it a fork."""
    values: dict[str, Any] = {}

    def fork(origin: Origin | None, code: Loaded) -> Fork:
        if origin is None:
            raise EvsimError(f"{file} was not saved from a scenario, so it has nothing to --set.")
        saved = origin.setup["parameters"]
        values.update(change_settings(parameters_of(origin.build), saved, settings))
        return with_values(origin.build, saved, values, code)

    simulation, origin = read_checkpoint(file, seed, fork if settings else None, compiled, trust)
    now = simulation.world.now
    setup = dict(origin.setup) if origin else {"scenario": None, "parameters": {}}
    setup = {**setup, **_settings_of(simulation), **setup}
    if until is not None:
        setup["until"] = until
    elif setup.get("until", now) <= now:
        raise EvsimError(f"{file} was saved at time {now:g}. Say how far to go on, with --until.")
    if settings or seed is not None:
        setup["forks"] = [*setup.get("forks", []), {"time": now, "seed": seed, "set": [*settings]}]
        setup["parameters"] = values or setup["parameters"]
    name = f"{Path(setup['scenario'] or file).stem}, resumed at {now:g}"
    name += f" with {', '.join(settings)}" if settings else ""
    return ScenarioRun(simulation, name, setup, origin.build if origin else None, saver)


def _settings_of(simulation: Simulation) -> dict[str, Any]:
    chosen = simulation._evsim.settings
    return {
        "seed": chosen.seed,
        "engine": chosen.engine,
        "schedule": family_names(chosen.schedule) or chosen.schedule,
        "effects": chosen.effects,
        "step": 1.0 if chosen.step is None else to_time(chosen.step),
        "every": to_time(chosen.every),
    }
