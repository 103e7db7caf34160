"""`evsim run` and `evsim resume`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from evsim.checkpoint import file as checkpoints
from evsim.checkpoint.file import Origin
from evsim.checkpoint.fork import NO_ROW, Fork, build_again, rows_differ
from evsim.cli import shared
from evsim.cli.options import Options, run_options
from evsim.engine.output.result import Result
from evsim.engine.time.length import check_count, check_length
from evsim.engine.time.ticks import period_ticks, to_time
from evsim.files.formats import as_text, to_json
from evsim.loading.description import describe_run
from evsim.loading.parameters import change_settings, parameters_of
from evsim.model.errors import EvsimError
from evsim.model.model import Model
from evsim.pickling.unpickler import Loaded
from evsim.results.folder import RUN_FILES, claiming, write_run
from evsim.simulation import Simulation
from evsim.study.pool.failure import attempt
from evsim.view.terminal.tables import show_run, show_warnings

MOST_SAVES = 10**6


def _checkpoint_options(command: Callable[..., None]) -> Callable[..., None]:
    command = click.option(
        "--checkpoint-every", "period", type=float, metavar="T", help="Also save at this period."
    )(command)
    return click.option(
        "--checkpoint", type=Path, metavar="FILE", help="Save the simulation when it stops."
    )(command)


@click.command()
@_checkpoint_options
@run_options()
def run(options: Options, checkpoint: Path | None, period: float | None) -> None:
    """Run SCENARIO, a bundled name or a .py file, and summarise the run."""
    seen = _check_saving(checkpoint, period)
    loaded = options.load()
    simulation = options.simulate(loaded, trace=bool(options.out or checkpoint))
    setup: dict[str, Any] = {"scenario": loaded.scenario.source, "parameters": loaded.values}
    setup |= {**_settings_of(simulation), "step": options.step, "until": loaded.until}
    origin = Origin(setup, loaded.scenario.module.model)
    _Job(simulation, loaded.title, setup, options, origin, checkpoint, period).carry_out(seen)


@click.command()
@click.argument("file", type=Path)
@click.option("--until", type=float, metavar="T", help="When to stop.  [default: as first asked]")
@click.option("--seed", type=int, metavar="N", help="Fork: other random numbers from here on.")
@click.option("--set", "settings", multiple=True, metavar="K=V", help="Fork: change a parameter.")
@click.option(
    "--trust", is_flag=True, help="Run the code in a FILE that you did not save yourself."
)
@_checkpoint_options
@run_options(only=["compiled", "out", "as_json"])
def resume(
    options: Options,
    file: Path,
    until: float | None,
    seed: int | None,
    settings: tuple[str, ...],
    trust: bool,
    checkpoint: Path | None,
    period: float | None,
) -> None:
    """Go on from the checkpoint FILE."""
    seen = _check_saving(checkpoint, period, resumed=file)
    values: dict[str, Any] = {}

    def rebuild(origin: Origin | None, code: Loaded) -> Fork:
        if origin is None:
            raise EvsimError(f"{file} was not saved from a scenario, so it has nothing to --set.")
        saved = origin.setup["parameters"]
        values.update(change_settings(parameters_of(origin.build), saved, settings))
        model = build_again(origin.build, values)
        # One by one, or run.json would record a value that the run never used.
        for name, was in saved.items():
            if as_text(was) != as_text(values[name]):
                # The model may refuse this mixture of old and new values.
                without = attempt(partial(build_again, origin.build, values | {name: was}))
                if isinstance(without, Model) and not rows_differ(without, model, code):
                    raise EvsimError(f"The parameter {name} {NO_ROW}")
        return Fork(model, unchanged=build_again(origin.build, saved))

    label = "loading and compiling" if options.compiled else "loading"
    with shared.running_model_code(options.as_json), shared.waiting(label):
        revise = rebuild if settings else None
        simulation, origin = checkpoints.read_checkpoint(
            file, seed, revise, options.compiled, trust
        )
    now = simulation.world.now
    setup = dict(origin.setup) if origin else {"scenario": None, "parameters": {}}
    setup = {**setup, **_settings_of(simulation), **setup}
    if until is None and setup.get("until", now) <= now:
        raise EvsimError(f"{file} was saved at time {now:g}. Say how far to go on, with --until.")
    setup["until"] = setup["until"] if until is None else until
    simulation._evsim.kernel.clock.coming(setup["until"], "until")
    if options.out is not None and not simulation._evsim.settings.trace:
        raise EvsimError(f"{file} was saved without trace=True, so it cannot make a run folder.")
    if settings or seed is not None:
        fork = {"time": now, "seed": seed, "set": list(settings)}
        setup |= {
            "forks": [*setup.get("forks", []), fork],
            "parameters": values or setup["parameters"],
        }
    title = f"{Path(setup['scenario'] or file).stem}, resumed at {now:g}"
    title += f" with {', '.join(settings)}" if settings else ""
    _Job(simulation, title, setup, options, origin, checkpoint, period).carry_out(seen)


def _check_saving(
    checkpoint: Path | None, period: float | None, resumed: Path | None = None
) -> object:
    if checkpoint is not None:
        checkpoints.check_destination(checkpoint)
        time = checkpoints.saved_time(checkpoint)
        if time is not None and not (resumed and resumed.exists() and resumed.samefile(checkpoint)):
            raise EvsimError(
                f"{checkpoint} already holds a run, at time {time:g}. To go on with that one, use "
                f"'evsim resume {checkpoint} --checkpoint {checkpoint}'. Or choose another name."
            )
    if period is not None:
        period_ticks(period, "--checkpoint-every")
        if checkpoint is None:
            raise EvsimError("--checkpoint-every needs a file: add --checkpoint FILE.")
    return checkpoint and _version_of(checkpoint)


def _version_of(path: Path) -> object:
    return path.exists() and ((status := path.stat()).st_ino, status.st_mtime_ns, status.st_size)


def _settings_of(simulation: Simulation) -> dict[str, Any]:
    chosen = simulation._evsim.settings
    return {
        "seed": chosen.seed,
        "engine": chosen.engine,
        "effects": chosen.effects,
        "step": 1.0 if chosen.step is None else to_time(chosen.step),
        "every": to_time(chosen.every),
    }


@dataclass
class _Job:
    """A simulation on its way to `setup["until"]`, and where its results go."""

    simulation: Simulation
    name: str
    setup: dict[str, Any]
    options: Options
    origin: Origin | None
    checkpoint: Path | None
    period: float | None

    def carry_out(self, seen: object) -> None:
        """`seen` is the version of the checkpoint file that the command was started with."""
        self._last_seen = seen
        clock = self.simulation._evsim.kernel.clock
        last = clock.coming(self.setup["until"], "until")
        check_length(self.simulation._evsim.settings, last)
        if self.period is not None:
            period = period_ticks(self.period, "--checkpoint-every")
            check_count(last - clock.tick, period, MOST_SAVES, "checkpoints", "--checkpoint-every")
        with claiming(self.options.out, RUN_FILES):
            self._run()

    def _run(self) -> None:
        world, end = self.simulation.world, self.setup["until"]
        try:
            with (
                shared.running_model_code(self.options.as_json),
                shared.progress(self.name, lambda: world.now / (end or 1)),
            ):
                self._run_between_checkpoints(end)
                result = self.simulation.run(end)
        except BaseException as error:
            # What was computed is kept. After a mistake, only the message is printed.
            stopped = isinstance(error, KeyboardInterrupt)
            result = self.simulation.result()
            self._report(
                replace(result, partial=True),
                stopped,
                stopped and not self.simulation._evsim.in_event,
            )
            raise
        self._report(result, show=True, save=True)

    def _run_between_checkpoints(self, end: float) -> None:
        if self.checkpoint is None or self.period is None:
            return
        clock, period = self.simulation._evsim.kernel.clock, period_ticks(self.period, "The period")
        first = (clock.tick // period + 1) * period
        for due in range(first, clock.coming(end, "until"), period):
            self.simulation.run(to_time(due))
            self._save(self.checkpoint)

    def _save(self, path: Path) -> None:
        origin = self.origin and replace(self.origin, setup=self.setup)
        # Another command may have been given the same name.
        anothers = _version_of(path) != self._last_seen
        if kept := checkpoints.write_checkpoint(self.simulation, path, origin, keep_old=anothers):
            click.echo(f"Another run had been saved as {path}. It is now {kept}.", err=True)
        self._last_seen = _version_of(path)

    def _report(self, result: Result, show: bool, save: bool) -> None:
        chosen, out, as_json = (
            self.simulation._evsim.settings,
            self.options.out,
            self.options.as_json,
        )
        pace = "" if chosen.step is None else f", step {to_time(chosen.step):g}"
        title = f"{self.name}: {chosen.engine} engine{pace}"
        title += f", effects at the {chosen.effects}, seed {chosen.seed}"
        try:
            # First, as a batch system that has asked us to stop will not wait long.
            if save and self.checkpoint is not None:
                self._save(self.checkpoint)
        finally:
            if out is not None:
                from evsim.view.plots.series import plot_run  # Matplotlib is slow to load.

                write_run(out, self.setup, result)
                plot_run(out / "series.png", title, result)
            if show and as_json:
                click.echo(to_json({**describe_run(self.setup, result), "series": result.series}))
                show_warnings(shared.console(stderr=True), result.warnings)
            elif show:
                show_run(shared.console(), title, result)
            if out is not None:
                what = "the partial run" if result.partial else "the run"
                click.echo(f"Saved {what} in {out}", err=as_json or not show)
        if save and self.checkpoint is not None:
            click.echo(
                f"Saved a checkpoint at time {result.until:g} as {self.checkpoint}", err=as_json
            )
