"""`evsim export`."""

from pathlib import Path

import click

from evsim.cli import shared
from evsim.files.writing import check_writable
from evsim.results.chrome import check_replaceable
from evsim.results.folder import load_run


@click.command()
@click.argument("folder", type=Path, metavar="RUN-FOLDER")
@click.option(
    "--out", type=Path, metavar="FILE", help="Where to write.  [default: RUN-FOLDER/trace.json]"
)
@shared.reporting_mistakes()
def export(folder: Path, out: Path | None) -> None:
    """Write a run's trace in the Chrome trace format, for Perfetto.

    It replaces an earlier export that has not been edited, and no other file.
    """
    if out is None:
        check_writable(out := folder / "trace.json")
    check_replaceable(out)  # Before a long trace is read.
    with shared.waiting("exporting"):
        result = load_run(folder)
        result.to_chrome_trace(out)
    click.echo(f"Wrote {len(result.trace):,} records to {out}. Open it in Perfetto.")
