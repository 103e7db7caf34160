"""`evsim diverge`."""

from dataclasses import asdict

import click

from evsim.cli import shared
from evsim.cli.options import Options, run_options
from evsim.files.formats import to_json
from evsim.study.explain.divergence import first_divergence
from evsim.version import __version__
from evsim.view.terminal.decisions import show_divergence

DIVERGENCE_FORMAT = 1


@click.command()
@click.option(
    "--engines",
    default="naive,event",
    metavar="A,B",
    show_default=True,
    help="Two rungs, such as parallel,event:start or naive,naive:fixed.",
)
@run_options(without=["engine", "schedule", "every", "compiled", "out"])
def diverge(options: Options, engines: str) -> None:
    """Show where two engines' traces of one seed first part, and why."""
    built = options.load()
    with shared.running_model_code(options.as_json, "comparing the traces"):
        found = first_divergence(
            built.model,
            built.until,
            engines,
            seed=options.seed,
            effects=options.effects,
            step=options.step,
        )
    if options.as_json:
        about = {"format": DIVERGENCE_FORMAT, "version": __version__, "until": built.until}
        click.echo(to_json({**about, "divergence": found and asdict(found)}))
    elif found is None:
        click.echo(f"On {engines}, the traces are the same up to time {built.until:g}.")
    else:
        show_divergence(shared.console(), f"{built.title}, seed {options.seed}", found)
