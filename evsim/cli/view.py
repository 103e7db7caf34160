"""`evsim view`."""

import sys
import webbrowser
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from evsim.cli import shared
from evsim.cli.options import Options, run_options
from evsim.files.folders import prepare_folder
from evsim.files.formats import to_json
from evsim.files.writing import new_files
from evsim.loading.description import read_description
from evsim.loading.scenario import BuiltScenario, bundled
from evsim.model.errors import EvsimError
from evsim.results.folder import load_run
from evsim.study.compare.ladder import Rung, named_rungs
from evsim.study.failure import error_for_others
from evsim.view.replay.document import (
    TooLarge,
    Window,
    check_region,
    check_sides,
    heading,
    note_early_stop,
    record,
)
from evsim.view.replay.folder_check import NotRepeatable
from evsim.view.replay.live import Live
from evsim.view.replay.page import check_replaceable, write_page
from evsim.view.replay.repeating import find_scenario, repeat
from evsim.view.replay.stored import from_trace

_FIXED_BY_A_FOLDER = ("engine", "engines", "schedule", "seed", "effects", "step", "every", "live")


@click.command()
@click.option("--engines", metavar="A,B", help="Two rungs side by side, such as naive,naive:fixed.")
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
    browse = sys.stdout.isatty() and not options.as_json if browse is None else browse
    folder = Path(options.scenario).expanduser()
    folder = folder.parent if folder.name == "run.json" else folder
    if folder.is_dir() and options.scenario.lower() not in bundled():
        _check_destination(file)
        document = _from_folder(options, folder, named, start, region)
        _save(document, file, folder.resolve().name, options, browse)
        return
    if named is not None:
        raise EvsimError(f"--scenario is for a run folder, and {options.scenario} is not one.")
    rungs = named_rungs(engines or [options.engine], options.effects, options.schedule)
    check_sides(rungs)
    built = options.load()
    window = Window(
        start, built.until, None if region is None else check_region(region, built.model)
    )
    if live:
        if given := _given(("file", "start")):
            raise EvsimError(f"--live follows a run from time 0 and saves nothing: drop {given}.")
        _serve(options, built, rungs, window, port, browse)
        return
    _check_destination(file)
    # Traced, in case a measure asks the ledger about the past.
    chosen = [
        replace(options, engine=r.engine, effects=r.effects, schedule=r.schedule) for r in rungs
    ]
    simulations = [each.simulate(built, trace=True) for each in chosen]
    document = heading(built.title, built.scenario.summary, built.model)
    last, until = simulations[-1].world, window.until or 1
    try:
        with shared.running_model_code(options.as_json, built.title, lambda: last.now / until):
            record(document, simulations, window)
    except (Exception, KeyboardInterrupt) as error:
        # The run up to an error is what a modeller most needs to look at.
        if document["runs"] and not isinstance(error, TooLarge):
            why = error_for_others(error) if isinstance(error, Exception) else "Interrupted."
            note_early_stop(document, why)
            _save(document, file, built.scenario.name, options, browse=False, failed=True)
        raise
    _save(document, file, built.scenario.name, options, browse)


def _given(names: Sequence[str]) -> str:
    """The flags, among those named, that were typed."""
    context = click.get_current_context()
    return ", ".join(
        parameter.opts[0]
        for parameter in context.command.params
        if parameter.name in names
        and context.get_parameter_source(parameter.name) is not ParameterSource.DEFAULT
    )


def _from_folder(
    options: Options, folder: Path, named: str | None, start: float, region: str | None
) -> dict[str, Any]:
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
    running = partial(shared.running_model_code, options.as_json)
    try:
        with running():
            scenario, values = find_scenario(run, named, options.settings)
        return repeat(run, stored, scenario, values, window, region, options.compiled, running)
    except NotRepeatable as why:
        return from_trace(run, stored, window, str(why))


def _check_destination(file: Path | None) -> None:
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
    built: BuiltScenario,
    rungs: list[Rung],
    window: Window,
    port: int,
    browse: bool,
) -> None:
    from evsim.view.replay.server import Server  # Speed: http.server is slow to load.

    live = Live(
        scenario=built.scenario,
        values=built.values,
        rungs=rungs,
        effects=options.effects,
        seed=options.seed,
        step=options.step,
        every=options.every,
        until=window.until,
        region=window.region,
        compiled=options.compiled,
    )
    label = "setting up and compiling" if options.compiled else "setting up"
    with shared.running_model_code(options.as_json, label):
        live.start({})  # A mistake is reported here, and not first in the browser.
    server = Server(live, port)
    told = f"Serving {server.url} to whoever has that address on this machine. Ctrl-C stops it."
    click.echo(to_json({"url": server.url}) if options.as_json else told)
    with (
        suppress(KeyboardInterrupt),
        shared.running_model_code(options.as_json),
        server.opened_in_browser() if browse else nullcontext(),
    ):
        server.serve()
