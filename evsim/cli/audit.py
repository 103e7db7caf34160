"""`evsim audit`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from evsim.auditing.layouts import ROLES
from evsim.auditing.logs import Log
from evsim.auditing.overlaps import LIMIT, describe_audit
from evsim.auditing.overlaps import audit as audit_trace
from evsim.auditing.reading import read_log
from evsim.auditing.times import UNITS
from evsim.auditing.usage import Utilisation, measure, period_beside, period_of
from evsim.cli import shared
from evsim.files.formats import to_json
from evsim.files.writing import check_writable
from evsim.model.errors import EvsimError
from evsim.view.terminal.audit import show_audit, show_utilisation

VIOLATIONS = 1
_SCREENFUL = 20


@click.command()
@click.argument("trace", type=Path)
@click.option(
    "--column",
    multiple=True,
    metavar="ROLE=NAME",
    help=f"The column for a role: {', '.join(ROLES)}. Repeatable.",
)
@click.option(
    "--capacity",
    multiple=True,
    metavar="[NAME=]N",
    help="How many a resource serves at once, or inf. With no name, every resource. Repeatable.",
)
@click.option(
    "--occupancy",
    type=click.Choice(["exclusive", "parallel", "kept"]),
    help="For every row. With kept, only resources are held; with parallel, only sources.",
)
@click.option(
    "--stage",
    multiple=True,
    metavar="WORD=STAGE",
    help="What a word in the lifecycle column means, as in begun=start. Repeatable.",
)
@click.option("--where", multiple=True, metavar="NAME=VALUE", help="Read only such rows.")
@click.option("--time-format", metavar="CODES", help='For dates such as "%d/%m/%Y %H:%M".')
@click.option("--zone", metavar="NAME", help="Of times with no offset, such as Europe/London.")
@click.option(
    "--unit",
    type=click.Choice(list(UNITS)),
    help="Of durations, and of the model's time when a log has dates.",
)
@click.option("--utilisation", is_flag=True, help="Also give waits, durations and utilisation.")
@click.option("--timeline", type=Path, metavar="FILE", help="Draw the log: .png, .svg or .pdf.")
@click.option("--from", "start", metavar="TIME", help="The start of the period for those two.")
@click.option("--to", "end", metavar="TIME", help="Its end, which is left out.")
@click.option("--agent", multiple=True, metavar="NAME", help="Show only these in them. Repeatable.")
@click.option("--beside", type=Path, metavar="TRACE", help="Show as long a period of a run or log.")
@click.option("--beside-from", metavar="TIME", help="Its start.  [default: after any warm-up]")
@click.option(
    "--limit",
    type=click.IntRange(min=0),
    metavar="N",
    help=f"How many overlaps to list.  [default: {_SCREENFUL}, or {LIMIT} with --json]",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
@shared.reporting_mistakes()
def audit(trace: Path, limit: int | None, as_json: bool, **options: Any) -> None:
    """Check that no agent in TRACE is held twice at once.

    TRACE is a run folder, or a CSV file from any program. The columns of evsim, Ciw, simmer, XES,
    Disco and bupaR are known, and --column names any others. Exits 0 if it is clean, 1 if it has
    violations, and 2 if it cannot be read or a resource in it cannot be checked.
    """
    if limit is None:
        limit = LIMIT if as_json else _SCREENFUL
    if picture := options["timeline"]:
        if picture.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise EvsimError(f"--timeline takes a file named .png, .svg or .pdf, not {picture}.")
        check_writable(picture)
    if options["beside_from"] and not options["beside"]:
        raise EvsimError("--beside-from needs --beside, which names the other run or log.")
    with shared.waiting("reading"):
        log = _read(trace, options)
        uses = _describe_period(trace, log, options)
    try:
        with shared.waiting("auditing"):
            found = audit_trace(log, limit=limit)
    except EvsimError:
        if not as_json:  # A log that cannot be checked can still be measured.
            _show_period(uses, limit, options)
        raise
    if as_json:
        about = describe_audit(trace, found) | {"layout": log.layout, "columns": log.columns}
        figures = zip(("utilisation", "beside"), uses, strict=False)
        click.echo(to_json(about | {key: asdict(use) for key, (_, use) in figures}))
    else:
        console = shared.console()
        show_audit(console, str(trace), log, found)
        if uses:
            console.print()
        _show_period(uses, limit, options)
    if found.violations:
        sys.exit(VIOLATIONS)
    if found.unchecked:
        sys.exit(shared.MISTAKE)


def _show_period(uses: list[tuple[str, Utilisation]], limit: int, options: dict[str, Any]) -> None:
    console = shared.console()
    show_utilisation(console, uses, max(limit, _SCREENFUL, len(options["agent"])))
    if options["timeline"]:
        console.print(f"Wrote {options['timeline']}", soft_wrap=True)


def _read(trace: Path, options: dict[str, Any]) -> Log:
    capacity: dict[str | None, float] = {}
    for setting in options["capacity"]:
        name, _, units = setting.rpartition("=")
        try:
            capacity[name or None] = float(units)
        except ValueError:
            raise EvsimError(f"--capacity takes NAME=N or N, as in nurse=3: {setting!r}.") from None
    return read_log(
        trace,
        columns=shared.named_values("--column", options["column"]),
        capacity=capacity,
        stages=shared.named_values("--stage", options["stage"]),
        where=shared.named_values("--where", options["where"]),
        **{name: options[name] for name in ("occupancy", "time_format", "zone", "unit")},
    )


def _describe_period(
    trace: Path, log: Log, options: dict[str, Any]
) -> list[tuple[str, Utilisation]]:
    """Draws the timeline, and gives each log's figures, as far as the options ask for them."""
    start, end, agents = options["start"], options["end"], options["agent"] or None
    picture, beside, other = options["timeline"], options["beside"], None
    uses = []
    if options["utilisation"] or beside or ((start or end or agents) and not picture):
        period = period_of(log, start, end)
        uses.append((str(trace), measure(log, period, agents)))
        if beside:
            other = read_log(beside, zone=options["zone"], unit=options["unit"])
            same = period_beside(log, period, other, options["beside_from"])
            uses.append((str(beside), measure(other, same, None)))
    if picture:
        from evsim.view.plots.log import log_timeline, save_timeline  # Speed: it loads slowly.

        figure = log_timeline(
            log, start, end, agents=agents, beside=other, beside_start=options["beside_from"]
        )
        save_timeline(figure, picture)
    return uses
