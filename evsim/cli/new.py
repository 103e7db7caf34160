"""`evsim new`."""

import shlex
import sys
from importlib.resources import files
from pathlib import Path

import click

from evsim.cli import shared
from evsim.files.formats import replacing
from evsim.model.errors import EvsimError

# Python looks in the current folder first, so a file of one of these names would be imported.
_TAKEN = {
    *sys.stdlib_module_names,
    "evsim",
    "simpy",
    "numpy",
    "scipy",
    "matplotlib",
    "click",
    "rich",
}
_NEXT = {
    "run": "run it",
    "view": "watch it",
    "matrix": "see who does what to whom",
    "compare": "measure what time steps would do to it",
}


@click.command()
@click.argument("name")
@shared.reporting_mistakes()
def new(name: str) -> None:
    """Write NAME.py, a small working scenario to start from."""
    stem = name[:-3] if name.lower().endswith(".py") else name
    if stem.rpartition("/")[2].strip() in ("", ".", ".."):
        raise EvsimError(f"{name!r} names no file. Try: evsim new meadow")
    path = Path(f"{stem}.py")
    if path.stem in _TAKEN:
        raise EvsimError(
            f"{path.name} would hide Python's module {path.stem}. Try: evsim new my_{path.stem}"
        )
    template = files(__package__).joinpath("template.py").read_bytes()
    with replacing(path, new=True) as temporary:
        temporary.write_bytes(template)
    word = shlex.quote(f"./{path}" if str(path).startswith("-") else str(path))
    click.echo(f"Wrote {path}. Next:\n")
    for command, purpose in _NEXT.items():
        click.echo(f"  {f'evsim {command} {word}':{len(word) + 14}}  # {purpose}")
