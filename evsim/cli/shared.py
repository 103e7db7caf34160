"""What the commands share: output, progress and the reporting of mistakes."""

import signal
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import (
    AbstractContextManager,
    ExitStack,
    contextmanager,
    nullcontext,
    redirect_stdout,
)
from itertools import count
from pathlib import Path
from types import FrameType
from typing import Any

import click
from rich.console import Console
from rich.progress import Progress, TextColumn

from evsim.model.errors import EvsimError, ModelWarning
from evsim.study.pool.failure import Failure, first_traceback, own_frames, place_of

MISTAKE, INTERRUPTED = 2, 130


def console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


@contextmanager
def new_files(stem: str, *suffixes: str) -> Iterator[list[Path]]:
    """Unused names in the current folder, numbered if need be.

    They are made as empty files, so that a command that runs beside this one takes others.
    """
    for n in count(1):
        paths = [Path(f"{stem}{f'-{n}' if n > 1 else ''}{suffix}") for suffix in suffixes]
        with ExitStack() as made:
            try:
                for path in paths:
                    path.touch(exist_ok=False)
                    made.callback(_remove_if_empty, path)
            except FileExistsError:
                continue
            except OSError as error:
                raise EvsimError(f"Cannot write {path}. {error.strerror}.") from None
            yield paths
            return


def _remove_if_empty(path: Path) -> None:
    if not path.stat().st_size:
        path.unlink()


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
def running_model_code(as_json: bool) -> Iterator[None]:
    """Keep a model's prints out of the JSON, and leave its warnings to the summary."""
    # A batch system's request to stop is treated as Ctrl-C, so that the partial run is saved.
    before = signal.signal(signal.SIGTERM, _as_ctrl_c)
    try:
        with redirect_stdout(sys.stderr if as_json else sys.stdout), warnings.catch_warnings():
            warnings.simplefilter("ignore", ModelWarning)
            yield
    except SystemExit as stop:
        raise EvsimError(f"The model called sys.exit({stop.code!r}).") from None
    finally:
        signal.signal(signal.SIGTERM, before)


@contextmanager
def progress(label: str, share_done: Callable[[], float]) -> Iterator[None]:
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


def waiting(label: str) -> AbstractContextManager[object]:
    """A spinner on a terminal's stderr, for work of unknown length."""
    if not (sys.stderr.isatty() and sys.stdout.isatty()):
        return nullcontext()
    return console(stderr=True).status(label)


def _as_ctrl_c(number: int, frame: FrameType | None) -> None:
    handler = signal.getsignal(signal.SIGINT)
    (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, frame)


def explain_error(error: Exception) -> str:
    """The message, after the lines of the modeller's own code that led to it."""
    theirs = own_frames(error)
    if isinstance(error, EvsimError):
        place = f"\n  at {theirs[-1].filename}, line {theirs[-1].lineno}" if theirs else ""
        return f"Error: {error}{place}"
    if not theirs and not isinstance(error, SyntaxError | OSError):
        # A fault in evsim or in a bundled scenario: show all of it.
        theirs = traceback.extract_tb(first_traceback(error))
    lines = [*traceback.format_list(theirs), *traceback.format_exception_only(error)]
    return f"Error: {type(error).__name__}\n{''.join(lines).rstrip()}"


def error_for_others(error: Exception) -> str:
    """The message and its place, with no source code, for a file that may be passed on."""
    place = place_of(error)
    return f"Error{place and f' at {place}'}: {Failure.of(error).text}"
