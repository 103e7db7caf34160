"""`evsim describe`."""

import sys
from contextlib import redirect_stdout

import click

from evsim.cli.options import Options, run_options


@click.command()
@run_options(without=["until", "compiled", "out", "as_json"])
def describe(options: Options) -> None:
    """Write SCENARIO's "process overview and scheduling", for an ODD description, as Markdown."""
    from evsim.view.odd.section import process_overview  # The layers are slow to load.

    with redirect_stdout(sys.stderr):  # What the model prints is no part of the document.
        built = options.load()
        simulation = options.simulate(built, trace=False)
    # As bytes, since Markdown is UTF-8 whatever the terminal's encoding.
    click.echo(process_overview(built, simulation).encode(), nl=False)
