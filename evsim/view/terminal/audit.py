"""An audit as terminal tables."""

from rich.console import Console

from evsim.auditing.overlaps import Audit, Claim
from evsim.view.terminal.tables import plain_table, show_warnings


def show_audit(console: Console, title: str, audit: Audit) -> None:
    found = _counted(audit.violations, "violation") if audit.violations else "no violations"
    summary = f"{title}: {found} in {_counted(audit.records, 'record')}"
    console.print(summary, style="bold", soft_wrap=True)

    pairs = plain_table("interaction", "with", "violations", right=1)
    for names, count in audit.pairs.items():
        pairs.add_row(*map(printable, names), f"{count:,}")
    overlaps = plain_table("agent", "interval", "held by", "and by", right=0)
    for o in audit.overlaps:
        interval = f"[{_time(o.start)}, {_time(o.end)})"
        overlaps.add_row(printable(o.agent), interval, _claim(o.first), _claim(o.second))
    for table in (pairs, overlaps):
        if table.rows:
            console.print(table)

    if audit.unlisted:
        total = _counted(len(audit.overlaps) + audit.unlisted, "overlap")
        console.print(f"Listed the first {len(audit.overlaps):,} of {total}. --limit lists more.")
    show_warnings(console, audit.warnings)


def _claim(claim: Claim) -> str:
    place = f"line {claim.line}" if claim.id is None else f"id {claim.id}"
    return printable(f"{claim.interaction} {claim.role}, {place}")


def _time(time: float | None) -> str:
    """In full, as an overlap may be no longer than a rounding error."""
    return "open" if time is None else repr(time).removesuffix(".0")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(value: object) -> str:
    """A log's text must not send control codes to the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))
