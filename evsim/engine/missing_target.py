"""Explaining a function that is asked before there is a target, and reads it."""

from collections.abc import Callable
from typing import Any, NoReturn

from evsim.model.errors import ModelError

_CURES = {
    "trigger": "Move the test of the target to the prerequisite, which says which targets fit.",
    "urgency": "To rank the waiters for each target, use triage.",
}


class _TargetUsed(BaseException):
    """Not an Exception, so that neither the model nor the world catches it."""


class _Target:
    def _used(self, *given: object) -> NoReturn:
        raise _TargetUsed

    __getattribute__ = __getitem__ = __iter__ = __len__ = __hash__ = _used


def refuse_if_it_reads_target(
    question: Callable[..., Any], source: Any, world: Any, what: str, error: Exception
) -> None:
    """It has raised that error."""
    if _uses_target(question, source, world):
        where = "On a QUEUE row the" if what == "trigger" else "The"
        raise ModelError(
            f"{where} {what} is asked once, with target=None, but this one reads its target "
            f"({type(error).__name__}: {error}). {_CURES.get(what, 'Use only the source.')}"
        ) from error


def _uses_target(question: Callable[..., Any], source: Any, world: Any) -> bool:
    try:
        question(source, _Target(), world)
    except _TargetUsed:
        return True
    except Exception:
        pass
    return False
