"""`evsim view`."""

import sys
import webbrowser
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from evsim.cli import shared
from evsim.cli.options import Options, run_options
from evsim.engine.output.result import Result
from evsim.files.formats import new_files, to_json, write_text
from evsim.loading.description import read_description
from evsim.loading.scenario import BuiltScenario, bundled
from evsim.model.errors import EvsimError
from evsim.results.folder import load_run, prepare_folder
from evsim.simulation import Simulation
from evsim.study.compare.ladder import Rung, named_rungs
from evsim.study.failure import error_for_others, explain_error

if TYPE_CHECKING:
    from evsim.view.replay.document import Window

_FIXED_BY_A_FOLDER = ("engine", "engines", "seed", "effects", "step", "every", "live")


@click.command()
@click.option("--engines", metavar="A,B", help="Show two engines side by side.")
@click.option("--from", "start", default=0.0, metavar="T", help="Where the page begins.")
@click.option("--region", metavar="X0,Y0,X1,Y1", help="Show only this part of the space.")
@click.option("--out", "file", type=Path, metavar="FILE", help="The page.  [default: NAME.html]")
@click.option("--scenario", "named", metavar="FILE", help="For a run folder: run this again.")
@click.option("--live", is_flag=True, help="Serve the page, with controls, and follow the run.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="For --live.")
@click.option("--open/--no-open", "browse", default=None, help="[default: open, on a terminal]")
@run_options(without=["out"])
def view(
    options: Options,
    engines: str | None,
    start: float,
    region: str | None,
    file: Path | None,
    named: str | None,
    live: bool,
    port: int,
    browse: bool | None,
) -> None:
    """Make a page that replays SCENARIO, or a run folder: space, ledger, measures and queue."""
    # These load Matplotlib, which is slow.
    from evsim.view.replay.document import TooLarge, Window, check_region, check_sides, heading

    browse = sys.stdout.isatty() and not options.as_json if browse is None else browse
    if options.compiled:
        click.echo("The page watches each decision, so this run is not compiled.", err=True)
        options = replace(options, compiled=False)
    folder = Path(options.scenario).expanduser()
    folder = folder.parent if folder.name == "run.json" else folder
    if folder.is_dir() and options.scenario.lower() not in bundled():
        _check_destination(file)
        document = _from_folder(options, folder, named, start, region)
        _save(document, file, folder.resolve().name, options, browse)
        return
    if named is not None:
        raise EvsimError(f"--scenario is for a run folder, and {options.scenario} is not one.")
    rungs = named_rungs(engines or [options.engine], options.effects)
    check_sides(rungs)
    loaded = options.load()
    window = Window(
        start, loaded.until, None if region is None else check_region(region, loaded.model)
    )
    if live:
        if given := _given(("file", "start")):
            raise EvsimError(f"--live follows a run from time 0 and saves nothing: drop {given}.")
        _serve(options, loaded, rungs, window, port, browse)
        return
    _check_destination(file)
    simulations = [_simulate(options, loaded, rung) for rung in rungs]
    document = heading(loaded.title, loaded.scenario.summary, loaded.model)
    try:
        _record(document, options, simulations, window)
    except (Exception, KeyboardInterrupt) as error:
        # The run up to an error is what a modeller most needs to look at.
        if document["runs"] and not isinstance(error, TooLarge):
            document["notices"].insert(0, _stopped_early(error))
            _save(document, file, loaded.scenario.name, options, browse=False, failed=True)
        raise
    _save(document, file, loaded.scenario.name, options, browse)


def _given(names: Sequence[str]) -> str:
    """The flags, among those named, that were typed."""
    context = click.get_current_context()
    return ", ".join(
        parameter.opts[0]
        for parameter in context.command.params
        if parameter.name in names
        and context.get_parameter_source(parameter.name) is not ParameterSource.DEFAULT
    )


def _simulate(options: Options, loaded: BuiltScenario, rung: Rung) -> Simulation:
    # Traced, in case a measure asks the ledger about the past.
    return replace(options, engine=rung.engine, effects=rung.effects).simulate(loaded, trace=True)


def _record(
    document: dict[str, Any],
    options: Options,
    simulations: list[Simulation],
    window: "Window",
    on_sample: Callable[[dict[str, Any]], None] | None = None,
) -> None:
    from evsim.view.replay.document import record

    with (
        shared.running_model_code(options.as_json),
        shared.progress(document["title"], lambda: simulations[-1].world.now / (window.until or 1)),
    ):
        record(document, simulations, window, on_sample)


def _stopped_early(error: BaseException) -> str:
    why = error_for_others(error) if isinstance(error, Exception) else "Interrupted."
    return f"The run stopped early. {why}"


def _from_folder(
    options: Options, folder: Path, named: str | None, start: float, region: str | None
) -> dict[str, Any]:
    from evsim.view.replay.document import Window
    from evsim.view.replay.repeating import NotRepeatable
    from evsim.view.replay.stored import from_trace

    run = read_description(folder, with_setup=True)
    if given := _given(_FIXED_BY_A_FOLDER if named else (*_FIXED_BY_A_FOLDER, "settings")):
        raise EvsimError(
            f"{folder} is a finished run, so it cannot take {given}. View its scenario instead."
        )
    stored = load_run(folder)
    window = Window(
        start, stored.until if options.until is None else min(options.until, stored.until)
    )
    window.check()
    try:
        return _repeat(options, run, stored, named, window, region)
    except NotRepeatable as why:
        return from_trace(run, stored, window, str(why))


def _repeat(
    options: Options,
    run: dict[str, Any],
    stored: Result,
    named: str | None,
    window: "Window",
    region: str | None,
) -> dict[str, Any]:
    """The document of the same run, made again and checked against the stored one."""
    from evsim.view.replay.document import TooLarge, check_region, heading
    from evsim.view.replay.repeating import (
        NotRepeatable,
        check_trace,
        find_scenario,
        sample_checker,
    )

    def failed(error: Exception) -> NotRepeatable:
        return NotRepeatable(f"its scenario now stops. {error_for_others(error).rstrip('.')}")

    options = replace(options, seed=run["seed"], step=run["step"], every=run["every"])
    with shared.running_model_code(options.as_json):
        scenario, values = find_scenario(run, named, options.settings)
        try:
            loaded = BuiltScenario(scenario, values, scenario.build(values), window.until)
            simulation = _simulate(options, loaded, Rung(run["engine"], run["effects"]))
        except Exception as error:
            raise failed(error) from None
    if region is not None:
        window = replace(window, region=check_region(region, loaded.model))
    document = heading(loaded.title, scenario.summary, loaded.model)
    try:
        _record(document, options, [simulation], window, sample_checker(stored))
    except NotRepeatable:
        raise
    except TooLarge as error:
        raise NotRepeatable(f"it does not fit. {str(error).rstrip('.')}") from None
    except Exception as error:
        if not (stored.partial and document["runs"] and simulation.world.now == stored.until):
            raise failed(error) from None
        document["notices"].insert(0, _stopped_early(error))  # As it did the first time.
    check_trace(simulation, stored)
    return document


def _check_destination(file: Path | None) -> None:
    from evsim.view.replay.page import check_replaceable

    if file is None:
        return
    if file.is_dir():
        raise EvsimError(f"{file} is a folder. Give --out a file, such as {file / 'page.html'}.")
    check_replaceable(file)
    prepare_folder(file.parent, ())


def _save(
    document: dict[str, Any],
    given: Path | None,
    name: str,
    options: Options,
    browse: bool,
    failed: bool = False,
) -> None:
    from evsim.view.replay.page import write_page

    with nullcontext([given]) if given else new_files(name, ".html") as (file,):
        write_page(file, document)
    size = file.stat().st_size
    if failed:
        click.echo(f"Saved the run as far as it went as {file}", err=True)
    elif options.as_json:
        click.echo(to_json({"page": str(file), "bytes": size, "notices": document["notices"]}))
    else:
        for notice in document["notices"]:
            click.echo(notice)
        click.echo(f"Saved the page as {file} ({size / 1e6:.1f} MB)")
    if browse:
        webbrowser.open(file.resolve().as_uri())


def _serve(
    options: Options,
    loaded: BuiltScenario,
    rungs: list[Rung],
    window: "Window",
    port: int,
    browse: bool,
) -> None:
    from evsim.view.replay.live import Live
    from evsim.view.replay.server import Server

    live = Live(
        scenario=loaded.scenario,
        values=loaded.values,
        rungs=rungs,
        effects=options.effects,
        seed=options.seed,
        step=options.step,
        every=options.every,
        until=window.until,
        region=window.region,
        explain_error=explain_error,
    )
    with shared.running_model_code(options.as_json), shared.waiting("setting up"):
        live.start({})  # A mistake is reported here, and not first in the browser.
    server = Server(live, port)
    told = f"Serving {server.url} to whoever has that address on this machine. Ctrl-C stops it."
    click.echo(to_json({"url": server.url}) if options.as_json else told)
    with (
        TemporaryDirectory() as private,
        suppress(KeyboardInterrupt),
        shared.running_model_code(options.as_json),
    ):
        if browse:
            # Any user can read the browser's command line, so the token goes in a file.
            forward = f'<meta http-equiv="refresh" content="0;url={server.url}">'
            write_text(file := Path(private, "evsim.html"), f"<!doctype html>{forward}")
            webbrowser.open(file.as_uri())
        server.serve()
