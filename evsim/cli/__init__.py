"""The command line."""

import io
import sys
from typing import Any

import click

from evsim.cli.audit import audit
from evsim.cli.compare import compare
from evsim.cli.describe import describe
from evsim.cli.diverge import diverge
from evsim.cli.explain import explain
from evsim.cli.export import export
from evsim.cli.ioda import ioda
from evsim.cli.list import list_scenarios
from evsim.cli.matrix import matrix
from evsim.cli.new import new
from evsim.cli.run import resume, run
from evsim.cli.sweep import sweep
from evsim.cli.view import view
from evsim.native import is_native
from evsim.version import __version__

_KERNEL = "native kernel" if is_native() else "source kernel"


class _Group(click.Group):
    def main(self, *arguments: Any, **named: Any) -> Any:
        # Redirected output on Windows lacks most letters. Python's stderr already escapes them.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        return super().main(*arguments, **named)


@click.group(
    cls=_Group,
    commands=[
        run,
        view,
        resume,
        list_scenarios,
        compare,
        diverge,
        explain,
        audit,
        sweep,
        new,
        matrix,
        describe,
        ioda,
        export,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, message=f"%(prog)s, version %(version)s ({_KERNEL})")
def main() -> None:
    """Agent-based models in continuous time, and what time steps do to them.

    Start with: evsim run sheep
    """
