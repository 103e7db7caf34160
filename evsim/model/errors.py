"""The errors that evsim raises, and the pieces that their messages share."""

import reprlib
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

_QUOTED = 80  # Characters.
_REPR = reprlib.Repr()
_REPR.maxlevel, _REPR.maxstring, _REPR.maxother = 3, _QUOTED, _QUOTED


class EvsimError(Exception):
    """The base of every error that evsim raises on purpose."""


class ModelError(EvsimError):
    """A mistake in a model, or in how it is run."""


class NeedsTrace(ModelError):
    """The model asked about the past of a run that keeps none. A command then starts again."""


class ModelWarning(UserWarning):
    """A run ended normally, but starved or deadlocked."""


def brief(value: Any) -> str:
    """A `repr` that stays short, however long or deep the value is."""
    return shortened(_REPR.repr(value))


def shortened(text: str, most: int = _QUOTED) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."


def suggest(word: object, known: Iterable[str]) -> str:
    """The sentence that follows "no such name": the likely slip, or else every choice."""
    names = {name.lower(): name for name in known}
    if close := get_close_matches(str(word).lower(), names, n=1):
        return f"Did you mean {names[close[0]]!r}?"
    return f"The choices are: {', '.join(names.values())}." if names else "There are none."


def add_context(error: BaseException, context: str) -> BaseException:
    """Say where in the run an error arose, keeping its type and its traceback."""
    if isinstance(error, ModelError):
        error.args = (f"{error} ({context})",)
    else:
        error.add_note(f"Raised {context}.")
    return error


def cannot_copy(what: str) -> ModelError:
    return ModelError(
        f"{what} cannot be pickled or deep-copied apart from its simulation. Copy the Simulation, "
        "or only the values that you need, such as an agent's id."
    )
