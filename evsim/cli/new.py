"""`evsim new`."""

import shlex

import click

from evsim.cli import shared
from evsim.loading.new import TEMPLATES, new_scenario

_NEXT = {
    "run": "run it",
    "view": "watch it",
    "matrix": "see who does what to whom",
    "compare": "measure what time steps would do to it",
}


@click.command()
@click.argument("name")
@click.option(
    "--template",
    type=click.Choice([*TEMPLATES], case_sensitive=False),
    default="space",
    show_default=True,
    help="space: agents that move and meet. service: arrivals, queues and a roster.",
)
@shared.reporting_mistakes()
def new(name: str, template: str) -> None:
    """Write NAME.py, a small working scenario to start from."""
    path = new_scenario(name, template)
    word = shlex.quote(f"./{path}" if str(path).startswith("-") else str(path))
    click.echo(f"Wrote {path}. Next:\n")
    for command, purpose in _NEXT.items():
        click.echo(f"  {f'evsim {command} {word}':{len(word) + 14}}  # {purpose}")
    if template != "service":
        click.echo(
            "\nFor a clinic, a counter or a factory, start with --template service.", err=True
        )
