"""`evsim matrix`."""

from dataclasses import asdict

import click

from evsim.cli import shared
from evsim.cli.options import Options, run_options
from evsim.files.formats import to_json
from evsim.version import __version__
from evsim.view.matrix import matrix_of
from evsim.view.terminal.matrix import show_matrix

MATRIX_FORMAT = 1


@click.command()
@run_options(only=["scenario", "settings", "as_json"])
def matrix(options: Options) -> None:
    """Show who may do what to whom in SCENARIO, as a source × target table."""
    built = options.load()
    table = matrix_of(built.model)
    if options.as_json:
        about = {"format": MATRIX_FORMAT, "version": __version__}
        scenario = {"scenario": built.scenario.source, "parameters": built.values}
        click.echo(to_json({**about, **scenario, **asdict(table)}))
    else:
        show_matrix(shared.console(), built.title, table)
