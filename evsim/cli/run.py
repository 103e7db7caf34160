"""`evsim run`."""

from pathlib import Path
from typing import Any

import click

from evsim.cli import shared
from evsim.engine.result import Result
from evsim.engine.ticks import to_ticks
from evsim.simulation import Simulation
from evsim.store.folder import RUN_FILES, describe_run, prepare_folder, write_run
from evsim.store.formats import to_json
from evsim.store.parameters import parse_settings
from evsim.store.scenario import load_scenario
from evsim.view.tables import show_run, show_warnings


@click.command()
@click.option(
    "--engine", default="event", metavar="E", help="event (default), naive, single or parallel."
)
@shared.scenario_options
@shared.reporting_mistakes()
def run(
    scenario: str,
    engine: str,
    until: float | None,
    seed: int,
    effects: str | None,
    step: float,
    every: float,
    settings: tuple[str, ...],
    compiled: bool,
    out: Path | None,
    as_json: bool,
) -> None:
    """Run SCENARIO, a bundled name or a .py file, and summarise the run."""
    with shared.running_model_code(as_json):
        source = load_scenario(scenario)
        values = parse_settings(source.parameters, settings)
        model = source.build(values)
        with shared.waiting("setting up and compiling" if compiled else "setting up"):
            tracing = out is not None
            simulation = Simulation(model, engine, seed, effects, step, every, tracing, compiled)
    end = source.until if until is None else until
    to_ticks(end, "until")  # Refused before a folder is made.
    if out is not None:
        prepare_folder(out, RUN_FILES)
    chosen = simulation._settings
    setup = {
        "scenario": source.source,
        "parameters": values,
        "seed": seed,
        "engine": chosen.engine,
        "effects": chosen.effects,
        "step": step,
        "every": every,
        "until": end,
    }
    pace = "" if chosen.step is None else f", step {step:g}"
    title = f"{shared.title_of(source, values)}: {chosen.engine} engine{pace}"
    title += f", effects at the {chosen.effects}, seed {seed}"
    try:
        with (
            shared.running_model_code(as_json),
            shared.progress(source.name, lambda: simulation.world.now / (end or 1)),
        ):
            result = simulation.run(end)
    except BaseException as error:
        # What was computed is kept. After a mistake, only the message is printed.
        stopped = isinstance(error, KeyboardInterrupt)
        _report(title, setup, simulation.result(), out, as_json, show=stopped)
        raise
    _report(title, setup, result, out, as_json, show=True)


def _report(
    title: str, setup: dict[str, Any], result: Result, out: Path | None, as_json: bool, show: bool
) -> None:
    if out is not None:
        from evsim.view.plots import plot_run  # Matplotlib is slow to load.

        write_run(out, setup, result)
        plot_run(out / "series.png", title, result)
    if show and as_json:
        click.echo(to_json({**describe_run(setup, result), "series": result.series}))
        show_warnings(shared.console(stderr=True), result.warnings)
    elif show:
        show_run(shared.console(), title, result)
    if out is not None:
        what = "the partial run" if result.partial else "the run"
        click.echo(f"Saved {what} in {out}", err=as_json or not show)
