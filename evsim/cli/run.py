"""`evsim run` and `evsim resume`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import click

from evsim.checkpoint.file import change_warmup
from evsim.checkpoint.saver import Saver
from evsim.cli import shared
from evsim.cli.options import Options, run_options
from evsim.engine.output.result import Result
from evsim.files.folders import claiming
from evsim.files.formats import to_json
from evsim.loading.description import describe_run
from evsim.model.errors import EvsimError
from evsim.model.row import QUEUE, WAIT
from evsim.results.folder import RUN_FILES, write_run
from evsim.study import scenario_run
from evsim.study.scenario_run import ScenarioRun
from evsim.view.terminal.service import show_service
from evsim.view.terminal.tables import show_run, show_warnings


def _checkpoint_options(command: Callable[..., None]) -> Callable[..., None]:
    command = click.option(
        "--checkpoint-every", "period", type=float, metavar="T", help="Also save at this period."
    )(command)
    return click.option(
        "--checkpoint", type=Path, metavar="FILE", help="Save the simulation when it stops."
    )(command)


@click.command()
@click.option(
    "--warmup", type=float, metavar="T", help="Left out of statistics.  [default: the scenario's]"
)
@_checkpoint_options
@run_options()
def run(
    options: Options, warmup: float | None, checkpoint: Path | None, period: float | None
) -> None:
    """Run SCENARIO, a bundled name or a .py file, and summarise the run."""
    saver = Saver(checkpoint, period, _warn)
    built = options.load()
    if warmup is None:
        warmup = built.scenario.warmup
    simulation = options.simulate(built, bool(options.out or checkpoint), warmup)
    _carry_out(scenario_run.start(built, simulation, options.step, saver), options)


@click.command()
@click.argument("file", type=Path)
@click.option("--until", type=float, metavar="T", help="When to stop.  [default: as first asked]")
@click.option("--seed", type=int, metavar="N", help="Fork: other random numbers from here on.")
@click.option("--set", "settings", multiple=True, metavar="K=V", help="Fork: change a parameter.")
@click.option("--warmup", type=float, metavar="T", help="Start the statistics afresh at a later T.")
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
    warmup: float | None,
    trust: bool,
    checkpoint: Path | None,
    period: float | None,
) -> None:
    """Go on from the checkpoint FILE."""
    saver = Saver(checkpoint, period, _warn, resumed=file)
    label = "loading and compiling" if options.compiled else "loading"
    with shared.running_model_code(options.as_json, label):
        job = scenario_run.resume(
            file,
            saver,
            until=until,
            seed=seed,
            settings=settings,
            compiled=options.compiled,
            trust=trust,
        )
    if warmup is not None:
        change_warmup(job.simulation, warmup)
    if options.out is not None and not job.simulation._evsim.settings.trace:
        raise EvsimError(f"{file} was saved without trace=True, so it cannot make a run folder.")
    _carry_out(job, options)


def _warn(message: str) -> None:
    click.echo(message, err=True)


def _carry_out(job: ScenarioRun, options: Options) -> None:
    with claiming(options.out, RUN_FILES):
        try:
            with shared.running_model_code(options.as_json, job.name, job.share_done):
                result = job.run()
        except BaseException as error:
            # What was computed is kept. After a mistake, only the message is printed.
            stopped = isinstance(error, KeyboardInterrupt)
            result = replace(job.simulation.result(), partial=True)
            _report(job, options, result, stopped, stopped and not job.simulation._evsim.in_event)
            raise
        _report(job, options, result, show=True, save=True)


def _report(job: ScenarioRun, options: Options, result: Result, show: bool, save: bool) -> None:
    out, as_json = options.out, options.as_json
    try:
        if save:  # First, as a batch system that has asked us to stop will not wait long.
            job.save()
    finally:
        if out is not None:
            from evsim.view.plots.series import plot_run  # Matplotlib is slow to load.

            write_run(out, job.setup, result)
            plot_run(out / "series.png", job.title, result)
        if show and as_json:
            click.echo(to_json({**describe_run(job.setup, result), "series": result.series}))
            show_warnings(shared.console(stderr=True), result.warnings)
        elif show:
            rules = job.simulation._evsim.kernel.matrix.rules
            queued = {r.name for r in rules if r.families and r.when_busy in (QUEUE, WAIT)}
            show_run(console := shared.console(), job.title, result)
            show_service(console, result._evsim_statistics, queued)
            show_warnings(console, result.warnings)
        if out is not None:
            what = "the partial run" if result.partial else "the run"
            click.echo(f"Saved {what} in {out}", err=as_json or not show)
    if save and job.saver.path is not None:
        click.echo(f"Saved a checkpoint at time {result.until:g} as {job.saver.path}", err=as_json)
