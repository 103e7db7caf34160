"""`evsim audit`."""

import sys
from pathlib import Path

import click

from evsim.auditing.overlaps import LIMIT, describe_audit
from evsim.auditing.overlaps import audit as audit_trace
from evsim.cli import shared
from evsim.files.formats import to_json
from evsim.view.terminal.audit import show_audit

VIOLATIONS = 1
_SCREENFUL = 20


@click.command()
@click.argument("trace", type=Path)
@click.option(
    "--limit",
    type=click.IntRange(min=0),
    metavar="N",
    help=f"How many overlaps to list.  [default: {_SCREENFUL}, or {LIMIT} with --json]",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
@shared.reporting_mistakes()
def audit(trace: Path, limit: int | None, as_json: bool) -> None:
    """Check that no agent in TRACE is held twice at once.

    TRACE is a run folder, or a CSV file from any program with the columns interaction, occupancy,
    source, targets, start and end. Exits 0 if it is clean, 1 if it has violations, and 2 if it
    cannot be read.
    """
    if limit is None:
        limit = LIMIT if as_json else _SCREENFUL
    with shared.waiting("auditing"):
        found = audit_trace(trace, limit=limit)
    if as_json:
        click.echo(to_json(describe_audit(trace, found)))
    else:
        show_audit(shared.console(), str(trace), found)
    if found.violations:
        sys.exit(VIOLATIONS)
