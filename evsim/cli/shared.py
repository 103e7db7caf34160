"""What the commands share: output, progress and the reporting of mistakes."""

import signal
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from types import FrameType
from typing import Any

import click
from rich.console import Console
from rich.progress import Progress, TextColumn

from evsim.model.errors import EvsimError, ModelWarning
from evsim.study.failure import explain_error

MISTAKE, INTERRUPTED = 2, 130


def console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


@contextmanager
def reporting_mistakes() -> Iterator[None]:
    """Turn an error into one message and an exit status."""
    try:
        yield
    except BrokenPipeError:
        raise  # Click ends quietly when the reader of our output has left.
    except KeyboardInterrupt:
        click.echo("Interrupted.", err=True)
        sys.exit(INTERRUPTED)
    except Exception as error:
        click.echo(explain_error(error), err=True)
        sys.exit(MISTAKE)


@contextmanager
def running_model_code(
    as_json: bool, label: str = "", share_done: Callable[[], float] | None = None
) -> Iterator[None]:
    """Keep a model's prints out of the JSON, and leave its warnings to the summary.

    A `label` is shown meanwhile, with a bar if there is a `share_done`.
    """
    # A batch system's request to stop is treated as Ctrl-C, so that the partial run is saved.
    before = signal.signal(signal.SIGTERM, _as_ctrl_c)
    try:
        with redirect_stdout(sys.stderr if as_json else sys.stdout), warnings.catch_warnings():
            warnings.simplefilter("ignore", ModelWarning)
            with _progress(label, share_done) if share_done else waiting(label):
                yield
    except SystemExit as stop:
        raise EvsimError(f"The model called sys.exit({stop.code!r}).") from None
    finally:
        signal.signal(signal.SIGTERM, before)


@contextmanager
def _progress(label: str, share_done: Callable[[], float]) -> Iterator[None]:
    """A bar on a terminal's stderr. It only reads the clock, from its own thread."""

    class Bar(Progress):
        def get_renderables(self) -> Any:
            for task in self.task_ids:
                self.update(task, completed=share_done())
            return super().get_renderables()

    if not sys.stderr.isatty():
        yield
        return
    with Bar(
        TextColumn("{task.description}", markup=False),
        *Progress.get_default_columns()[1:],
        console=console(stderr=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        bar.add_task(label, total=1.0)
        yield


def named_values(flag: str, settings: Iterable[str]) -> dict[str, str]:
    """The text after each NAME=, as --set and --vary take it."""
    found = {}
    for setting in settings:
        name, equals, text = (part.strip() for part in setting.partition("="))
        if not equals:
            wanted, form = ("values", "A,B") if flag == "--vary" else ("a value", "VALUE")
            raise EvsimError(f"{flag} {name} needs {wanted}: write {flag} {name}={form}.")
        if name in found and flag == "--vary":
            raise EvsimError(f"{name} is varied twice. Put its values together: {name}=A,B.")
        found[name] = text
    return found


def waiting(label: str) -> AbstractContextManager[object]:
    """A spinner on a terminal's stderr, for work of unknown length."""
    if not (label and sys.stderr.isatty() and sys.stdout.isatty()):
        return nullcontext()
    return console(stderr=True).status(label)


def _as_ctrl_c(number: int, frame: FrameType | None) -> None:
    handler = signal.getsignal(signal.SIGINT)
    (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, frame)
