"""`evsim list`."""

import click

from evsim.cli import shared
from evsim.loading.scenario import bundled, load_scenario
from evsim.view.terminal.tables import show_scenario


@click.command("list")
@click.argument("scenario", required=False)
@shared.reporting_mistakes()
def list_scenarios(scenario: str | None) -> None:
    """Show the bundled scenarios, or SCENARIO, with parameters and defaults."""
    for source in bundled() if scenario is None else [scenario]:
        show_scenario(shared.console(), load_scenario(source))
