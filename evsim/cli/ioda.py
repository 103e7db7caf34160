"""`evsim ioda`."""

import shlex
from dataclasses import asdict
from pathlib import Path

import click

from evsim.cli import shared
from evsim.files.formats import to_json
from evsim.files.writing import write_text
from evsim.ioda.blocks import read_blocks
from evsim.ioda.entries import read_entries
from evsim.ioda.lint import lint
from evsim.ioda.outline import outline
from evsim.ioda.scaffold import scaffold
from evsim.model.errors import EvsimError
from evsim.version import __version__
from evsim.view.matrix import matrix_of
from evsim.view.terminal.matrix import show_matrix

IODA_FORMAT = 1
_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("interactions", type=_PATH)
@click.argument("matrix", type=_PATH)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
@click.option(
    "--scaffold",
    "written",
    type=_PATH,
    metavar="FILE.py",
    help="Write a scenario with the families and the primitives to fill in.",
)
@shared.reporting_mistakes()
def ioda(interactions: Path, matrix: Path, as_json: bool, written: Path | None) -> None:
    """Show and check the two files of an IODA NetLogo model."""
    blocks, in_blocks = read_blocks(interactions)
    entries, in_entries = read_entries(matrix, blocks)
    findings = sorted({*in_blocks, *in_entries, *lint(blocks, entries)})
    table = matrix_of(outline(blocks, entries))
    counts = {
        "interactions": len(blocks),
        "exclusive": sum(block.exclusive for block in blocks.values()),
        "rows": len(entries),
        "update_rows": sum(entry.update for entry in entries),
        "removals": sum(entry.removal for entry in entries),
    }
    if written:
        _write(written, scaffold(blocks, entries, interactions, matrix, written.parent))
    if as_json:
        warnings = [{**asdict(each.place), "message": each.message} for each in findings]
        about = {"format": IODA_FORMAT, "version": __version__}
        rest = {"warnings": warnings, "matrix": asdict(table), "scaffold": written and str(written)}
        click.echo(to_json(about | counts | rest))
        return
    show_matrix(shared.console(), str(matrix), table)
    click.echo(", ".join(f"{what.replace('_', ' ')}: {n}" for what, n in counts.items()))
    for finding in findings:
        click.echo(f"Warning: {finding}")
    if written:
        click.echo(f"Wrote {written}. Fill it in, then: evsim run {shlex.quote(str(written))}")


def _write(path: Path, text: str) -> None:
    if path.suffix != ".py":
        raise EvsimError(f"A scenario is a Python file, so {path} must end in .py.")
    write_text(path, text, new=True)
