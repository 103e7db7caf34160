"""Checks on a row's options for queues, and on a tuple of target families."""

from typing import Any

from evsim.model import checks
from evsim.model.distribution import adopted
from evsim.model.errors import ModelError, brief
from evsim.model.interaction import ARGUMENTS, check_span
from evsim.model.policy import ALL, bounds


def check_queue(row: Any, where: str) -> None:
    for flag in ("preempts", "reserve"):
        if (value := getattr(row, flag)) not in (True, False):
            raise ModelError(f"{where} {flag} must be True or False, not {brief(value)}.")
    object.__setattr__(row, "urgency", adopted(row.urgency, f"{where} urgency"))
    if callable(row.urgency):
        checks.function(row.urgency, ARGUMENTS, f"{where} urgency")
    else:
        checks.number(row.urgency, f"{where} urgency")
    if isinstance(row.target, tuple):
        _check_tuple(row, where)
    if row.when_busy == "queue":
        _check_options(row, where)
        return
    given = {
        "preempts": row.preempts,
        "urgency": row.urgency != 0,
        "reserve=False": not row.reserve,
        "linger": row.linger is not None,
        f"{row.interaction.name}.after_interrupt": row.interaction.after_interrupt is not None,
    }
    for option, is_given in given.items():
        if is_given:
            raise ModelError(
                f"{where} {option} works only in a queue. Write when_busy=QUEUE, or leave it out."
            )


def _check_tuple(row: Any, where: str) -> None:
    if row.count != 1:
        raise ModelError(
            f"{where} a tuple of families cannot have a count. For two of a kind, repeat the "
            "family, as in (Surgeon, Nurse, Nurse)."
        )
    if row.when_busy not in ("queue", "skip"):
        raise ModelError(
            f"{where} a tuple of families cannot have when_busy={row.when_busy.name}. Use QUEUE, "
            "with preempts=True if it is to interrupt, or SKIP."
        )


def _check_options(row: Any, where: str) -> None:
    if row.target is None:
        raise ModelError(f"{where} there is nobody to queue for. Give it a target family.")
    if row.count is ALL:
        raise ModelError(
            f"{where} a queue cannot wait for ALL, as more may always come. Use count=(1, None) "
            "for all that are free, or when_busy=WAIT for all that there are now."
        )
    hooks = row.interaction._evsim_hooks()
    if row.interaction.after_interrupt is not None and hooks is not None and hooks.needs_duration:
        raise ModelError(
            f"{where} {row.interaction.name} acts while it lasts, and cannot be taken up again. "
            "Leave out after_interrupt."
        )
    if row.linger is None:
        return
    object.__setattr__(row, "linger", check_span(row.linger, f"{where} linger"))
    least, most = bounds(row.count, "count")
    if least == most:
        raise ModelError(
            f"{where} linger is the time to wait for more than the least. Add count=(least, most)."
        )
    if not row.reserve:
        raise ModelError(f"{where} linger holds the targets so far. Leave out reserve=False.")
