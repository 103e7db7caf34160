"""An audit as terminal tables."""

from collections.abc import Sequence
from dataclasses import astuple
from datetime import datetime
from itertools import islice
from math import isnan

from rich.console import Console

from evsim.auditing.layouts import OWN
from evsim.auditing.logs import Log
from evsim.auditing.overlaps import Audit, Claim
from evsim.auditing.times import Time
from evsim.auditing.usage import Utilisation
from evsim.view.terminal.tables import as_figure, plain_table, show_warnings


def show_audit(console: Console, title: str, log: Log, audit: Audit) -> None:
    found = _counted(audit.violations, "violation") if audit.violations else "no violations"
    summary = f"{title}: {found} in {_counted(audit.records, 'record')}"
    if audit.unchecked:
        summary += f", but {_counted(len(audit.unchecked), 'resource')} could not be checked"
    console.print(summary, style="bold", soft_wrap=True)
    if log.layout != OWN.name:
        roles = ", ".join(f"{role}={name}" for role, name in log.columns.items())
        console.print(printable(f"Read as {log.layout}: {roles}"), soft_wrap=True)

    pairs = plain_table("interaction", "with", "violations", right=1)
    for names, count in audit.pairs.items():
        pairs.add_row(*map(printable, names), f"{count:,}")
    overlaps = plain_table("agent", "interval", "held by", "and by", right=0)
    overlaps.columns[1].no_wrap = bool(log.clock.dated)
    for o in audit.overlaps:
        gap = "\n " if log.clock.dated else " "
        interval = f"[{_time(o.start)},{gap}{_time(o.end)})"
        overlaps.add_row(printable(o.agent), interval, _claim(o.first), _claim(o.second))
    for table in (pairs, overlaps):
        if table.rows:
            console.print(table)

    if audit.unlisted:
        total = _counted(len(audit.overlaps) + audit.unlisted, "overlap")
        console.print(f"Listed the first {len(audit.overlaps):,} of {total}. --limit lists more.")
    if "occupancy" not in log.columns and not log.pooled:
        if log.columns.keys().isdisjoint(("resource", "targets", "busy")):
            console.print("Only sources were checked. --column resource=NAME adds resources.")
        sides = {overlap.first.role == "source" for overlap in audit.overlaps}
        if False in sides and any(map(isnan, log.capacity[log.resources])):
            console.print("If a resource can serve several at once, give --capacity NAME=N.")
        if True in sides and "capacity" not in log.columns:
            console.print(
                "If a source may be in several activities at once, give --occupancy kept."
            )
    show_warnings(console, map(printable, audit.warnings))


def show_utilisation(console: Console, logs: Sequence[tuple[str, Utilisation]], most: int) -> None:
    """Of one log, or of two in the same tables. Each lists its `most` busiest resources."""
    which = ["log"] * (len(logs) > 1)
    interactions = plain_table(
        "interaction", *which, "started", "not started", "wait", "duration", "running", right=5
    )
    resources = plain_table(
        "resource", *which, "capacity", "in use", "peak", "utilisation", right=4
    )
    rows, notes = [], []
    for title, found in logs:
        length = f"{found.length:,.10g} {found.unit or 'units of time'}"
        period = f"{title}: {length}, from {_time(found.start)} to {_time(found.end)}"
        console.print(period, style="bold", soft_wrap=True)
        log = [title] * len(which)
        for name, use in found.interactions.items():
            rows.append([printable(name), *log, *map(as_figure, astuple(use))])
        for name, used in islice(found.resources.items(), most):
            share = "-" if used.utilisation is None else f"{used.utilisation:.3f}"
            resources.add_row(printable(name), *log, *map(as_figure, astuple(used)[:-1]), share)
        own = list(found.notes)
        if len(found.resources) > most:
            own.append(
                f"Listed the busiest {most:,} of {len(found.resources):,}. --limit lists more."
            )
        notes += [": ".join([*log, printable(note)]) for note in own]
    for row in sorted(rows, key=lambda row: row[0].casefold()):
        interactions.add_row(*row)
    for table in (interactions, resources):
        if table.rows:
            console.print(table)
    for note in notes:
        console.print(note, soft_wrap=True)


def _claim(claim: Claim) -> str:
    place = f"line {claim.line}" if claim.id is None else f"id {claim.id}"
    return printable(f"{claim.interaction} {claim.role}, {place}")


def _time(time: Time | None) -> str:
    """In full, as an overlap may be very short."""
    if isinstance(time, datetime):
        return str(time)
    return "open" if time is None else repr(time).removesuffix(".0")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(value: object) -> str:
    """A log's text must not send control codes to the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))
