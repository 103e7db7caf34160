"""`evsim explain`."""

from dataclasses import asdict

import click

from evsim.cli import shared
from evsim.cli.options import Options, run_options
from evsim.files.formats import to_json
from evsim.study.explain.explanation import explain_in
from evsim.view.terminal.decisions import show_explanation


@click.command()
@click.option("--agent", type=int, required=True, metavar="N", help="The agent's id.")
@click.option("--at", type=float, required=True, metavar="T", help="At or before this time.")
@run_options(without=["until", "every", "compiled", "out"])
def explain(options: Options, agent: int, at: float) -> None:
    """Show every row and candidate of an agent's decision, and what became of each."""
    simulation = options.simulate(options.load(), trace=False)
    with shared.running_model_code(options.as_json, "running"):
        decisions, afterwards = explain_in(simulation, agent, at)
    if options.as_json:
        click.echo(to_json({"decisions": [*map(asdict, decisions)], "afterwards": afterwards}))
        return
    for told in decisions:
        show_explanation(shared.console(), told)
    click.echo(afterwards)
