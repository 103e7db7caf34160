"""Asking whether a target fits a waiter, between two events, with no effect on the run."""

from typing import Any

from evsim.engine.kernel.state import AgentState, OpenRecord


def would_fit(kernel: Any, wait: OpenRecord, target: AgentState) -> bool | None:
    """By the reach and the prerequisite, which cannot draw here. None if either raises.

    A policy is not asked, as that would count as a call and change its later draws.
    """
    if target is wait.source:
        return False
    if not wait.rule.selective:
        return True
    errors = kernel.errors
    before, errors.first = (errors.paused, errors.first), None
    fits, error = kernel.definition.still_possible(wait, target), errors.first
    errors.paused, errors.first = before
    if error is not None and not isinstance(error, Exception):
        raise error
    return fits if error is None else None
