"""An error from a model: its message and place, in a form that can leave a worker process."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from traceback import FrameSummary, extract_tb, format_exception_only, format_list
from types import TracebackType
from typing import Any

from evsim.inspection.files import is_library
from evsim.inspection.parts import without_addresses
from evsim.model.errors import EvsimError
from evsim.pickling.pickler import Call, dumps


@dataclass(frozen=True)
class Failure:
    """`error` has its notes and its traceback. `text` is one line, the same in any process."""

    error: Exception
    text: str

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        kind = "" if isinstance(error, EvsimError) else f"{type(error).__name__}: "
        notes = [f"({note.rstrip('.')})" for note in getattr(error, "__notes__", ())]
        words = " ".join([f"{kind}{error}".removesuffix(": "), *notes]).split()
        return cls(error, without_addresses(" ".join(words)))

    def __reduce__(self) -> tuple[Any, ...]:
        from tblib import Traceback

        error = self.error
        traceback = first_traceback(error)
        frames = traceback and Traceback(traceback).as_dict()
        try:
            pickled = dumps(error)
            if str(pickle.loads(pickled)) != str(error):
                raise pickle.PicklingError
        except Exception:  # It holds a live object, or its class takes other arguments.
            base = EvsimError if isinstance(error, EvsimError) else Exception
            notes = getattr(error, "__notes__", [])
            pickled = dumps(Call(_stand_in, type(error).__name__, base, str(error), notes))
        return _restore, (pickled, frames, self.text)


def first_traceback(error: BaseException) -> TracebackType | None:
    """Where it was first raised. SimPy raises a copy of an error in a process."""
    cause = error.__cause__
    return (cause if cause and type(cause) is type(error) else error).__traceback__


def _own_frames(error: BaseException) -> list[FrameSummary]:
    """The lines of the modeller's code that led to it."""
    return [f for f in extract_tb(first_traceback(error)) if not is_library(f.filename)]


def place_of(error: BaseException) -> str:
    """The last of those, as in "model.py, line 3", or else nothing."""
    own = _own_frames(error)
    return f"{Path(own[-1].filename).name}, line {own[-1].lineno}" if own else ""


def explain_error(error: Exception) -> str:
    """The message, after the lines of the modeller's own code that led to it."""
    theirs = _own_frames(error)
    if isinstance(error, EvsimError):
        place = f"\n  at {theirs[-1].filename}, line {theirs[-1].lineno}" if theirs else ""
        return f"Error: {error}{place}"
    if not theirs and not isinstance(error, SyntaxError | OSError):
        # A fault in evsim or in a bundled scenario: show all of it.
        theirs = extract_tb(first_traceback(error))
    lines = [*format_list(theirs), *format_exception_only(error)]
    return f"Error: {type(error).__name__}\n{''.join(lines).rstrip()}"


def error_for_others(error: Exception) -> str:
    """The message and its place, with no source code, for a file that may be passed on."""
    place = place_of(error)
    return f"Error{place and f' at {place}'}: {Failure.of(error).text}"


def attempt(function: Callable[[], Any]) -> Any:
    """What the function returns, or a Failure. Only Ctrl-C gets through."""
    try:
        return function()
    except SystemExit as stop:
        error = EvsimError(f"The model called sys.exit({stop.code!r}).")
        return Failure.of(error.with_traceback(stop.__traceback__))
    except Exception as error:
        return Failure.of(error)


def _stand_in(name: str, base: type[Exception], message: str, notes: list[str]) -> Exception:
    error: Exception = type(name, (base,), {"__module__": "builtins"})(message)
    error.__notes__ = notes
    return error


def _restore(pickled: bytes, frames: dict[str, Any] | None, text: str) -> Failure:
    from tblib import Traceback

    traceback = Traceback.from_dict(frames).as_traceback() if frames else None
    return Failure(pickle.loads(pickled).with_traceback(traceback), text)
