"""`evsim view`."""

import sys
import webbrowser
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from evsim.cli import shared
from evsim.cli.options import Loaded, Options, run_options
from evsim.model.errors import EvsimError
from evsim.simulation import Simulation
from evsim.store.folder import load_run, read_description
from evsim.store.formats import to_json, write_text
from evsim.store.scenario import bundled
from evsim.study.ladder import Rung, named_rungs

if TYPE_CHECKING:
    from evsim.view.replay.document import Window

_FIXED_BY_A_FOLDER = ("engine", "engines", "seed", "effects", "step", "every", "settings", "live")


@click.command()
@click.option("--engines", metavar="A,B", help="Show two engines side by side.")
@click.option("--from", "start", default=0.0, metavar="T", help="Where the page begins.")
@click.option("--region", metavar="X0,Y0,X1,Y1", help="Show only this part of the space.")
@click.option("--out", "file", type=Path, metavar="FILE", help="The page.  [default: NAME.html]")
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
    live: bool,
    port: int,
    browse: bool | None,
) -> None:
    """Make a page that replays SCENARIO, or a run folder: space, ledger, measures and queue."""
    # These load Matplotlib, which is slow.
    from evsim.view.replay.document import Window, check_region, check_sides

    browse = sys.stdout.isatty() and not options.as_json if browse is None else browse
    if options.compiled:
        click.echo("The page watches each decision, so this run is not compiled.", err=True)
        options = replace(options, compiled=False)
    folder = Path(options.scenario).expanduser()
    folder = folder.parent if folder.name == "run.json" else folder
    if folder.is_dir() and options.scenario.lower() not in bundled():
        _view_folder(options, folder, start, region, file, browse)
        return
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
    file = _destination(file, loaded.scenario.name)
    simulations = [_simulate(options, loaded, rung) for rung in rungs]
    _save(_record(options, loaded, simulations, window, file), file, options, browse)


def _given(names: Sequence[str]) -> str:
    """The flags, among those named, that were typed."""
    context = click.get_current_context()
    return ", ".join(
        parameter.opts[0]
        for parameter in context.command.params
        if parameter.name in names
        and context.get_parameter_source(parameter.name) is not ParameterSource.DEFAULT
    )


def _simulate(options: Options, loaded: Loaded, rung: Rung) -> Simulation:
    # Traced, in case a measure asks the ledger about the past.
    return replace(options, engine=rung.engine, effects=rung.effects).simulate(loaded, trace=True)


def _record(
    options: Options, loaded: Loaded, simulations: list[Simulation], window: "Window", file: Path
) -> dict[str, Any]:
    from evsim.view.replay.document import TooLarge, heading, record

    document = heading(loaded.title, loaded.scenario.summary, loaded.model)
    try:
        with (
            shared.running_model_code(options.as_json),
            shared.progress(loaded.title, lambda: simulations[-1].world.now / (window.until or 1)),
        ):
            record(document, simulations, window)
    except (Exception, KeyboardInterrupt) as error:
        # The run up to an error is what a modeller most needs to look at.
        if document["runs"] and not isinstance(error, TooLarge):
            why = shared.explain_error(error) if isinstance(error, Exception) else "Interrupted."
            document["notices"].insert(0, f"The run stopped early. {why}")
            _save(document, file, options, browse=False, failed=True)
        raise
    return document


def _view_folder(
    options: Options,
    folder: Path,
    start: float,
    region: str | None,
    file: Path | None,
    browse: bool,
) -> None:
    from evsim.view.replay.document import Window, check_region
    from evsim.view.replay.stored import NotRepeatable, check_repeated, find_scenario, from_trace

    run, stored = read_description(folder), load_run(folder)
    if given := _given(_FIXED_BY_A_FOLDER):
        raise EvsimError(
            f"{folder} is a finished run, so it cannot take {given}. Name its scenario."
        )
    window = Window(
        start, stored.until if options.until is None else min(options.until, stored.until)
    )
    window.check()
    file = _destination(file, folder.resolve().name)
    try:
        with shared.running_model_code(options.as_json):
            scenario, values = find_scenario(folder, run)
            loaded = Loaded(scenario, values, scenario.build(values), window.until)
        if region is not None:
            window = replace(window, region=check_region(region, loaded.model))
        options = replace(options, seed=run["seed"], step=run["step"], every=run["every"])
        simulation = _simulate(options, loaded, Rung(run["engine"], run["effects"]))
        document = _record(options, loaded, [simulation], window, file)
        check_repeated(simulation, stored)
    except NotRepeatable as why:
        document = from_trace(run, stored, window, str(why))
    _save(document, file, options, browse)


def _destination(file: Path | None, name: str) -> Path:
    from evsim.view.replay.page import is_page

    if file is None:
        return shared.unused_paths(name, ".html")[0]
    if file.is_dir():
        raise EvsimError(f"{file} is a folder. Give --out a file, such as {file / 'page.html'}.")
    if file.exists() and file.stat().st_size and not is_page(file):
        raise EvsimError(f"{file} is not a replay page, so it will not be replaced.")
    file.parent.mkdir(parents=True, exist_ok=True)
    return file


def _save(
    document: dict[str, Any], file: Path, options: Options, browse: bool, failed: bool = False
) -> None:
    from evsim.view.replay.page import render

    write_text(file, render(document), follow_link=True)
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
    options: Options, loaded: Loaded, rungs: list[Rung], window: "Window", port: int, browse: bool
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
        explain_error=shared.explain_error,
    )
    with shared.running_model_code(options.as_json), shared.waiting("setting up"):
        live.start({})  # A mistake is reported here, and not first in the browser.
    server = Server(live, port)
    told = f"Serving {server.url} on this machine only. Press Ctrl-C to stop."
    click.echo(to_json({"url": server.url}) if options.as_json else told)
    if browse:
        webbrowser.open(server.url)
    with suppress(KeyboardInterrupt), shared.running_model_code(options.as_json):
        server.serve()
