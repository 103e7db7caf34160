"""A QUEUE row's options in prose."""

from typing import Any

from evsim.engine.kernel.state import Rule
from evsim.model.distribution import Distribution
from evsim.model.row import Row
from evsim.view.odd.words import name, number, text, units


def patience(row: Row) -> str:
    if isinstance(row.patience, Distribution):
        return f" for a patience drawn from {text(repr(row.patience))}"
    if callable(row.patience):
        return " for as long as its patience lasts"
    return "" if row.patience is None else f" for a patience of {units(row.patience)}"


def describe_queue(rule: Rule) -> str:
    row = rule.row
    lack = ("too few are" if rule.many else "none is") + (" free" if rule.holds else " on duty")
    told = [f"If {lack}, the source queues{patience(row)}{_urgency(row.urgency)}."]
    if row.triage is not None:
        told.append(f"The equally urgent are served by the highest value of {name(row.triage)}.")
    if row.preempts and rule.holds:
        told.append(
            "But first it pre-empts the least urgent of the interruptible interactions that are "
            "less urgent than itself" + ", if that gives it all that it needs" * rule.many + "."
        )
    if rule.many and rule.holds:
        told.append(
            "It reserves targets as they come free, and takes those that later waiters have."
            if row.reserve
            else "It reserves nothing, and starts only when enough are free at once."
        )
    if row.linger is not None:
        told.append(f"Once it has the least, it waits for the most for {_length(row.linger)}.")
    return " ".join(told)


def describe_rejoining(rule: Rule) -> str:
    if not rule.rejoins:
        return ""
    rest = "starts again, for the same duration" if rule.restarts else "goes on for what was left"
    return f" If it loses a target, its source rejoins the queue in its first place, and it {rest}."


def _urgency(urgency: Any) -> str:
    if isinstance(urgency, Distribution):
        return f", with an urgency drawn from {text(repr(urgency))}"
    if callable(urgency):
        return ", with an urgency that the model computes at the decision"
    return f", with an urgency of {number(urgency)}" if urgency else ""


def _length(length: Any) -> str:
    if isinstance(length, Distribution):
        return f"up to a time drawn from {text(repr(length))}"
    return "up to a time that the model computes" if callable(length) else f"up to {units(length)}"
