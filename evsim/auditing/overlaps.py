"""Checks a trace against the occupancy table. It shares no code with the ledger."""

from collections.abc import Iterable
from dataclasses import asdict, astuple, dataclass, fields
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from evsim.auditing.agent_ids import one_id
from evsim.auditing.collisions import Holds, count_pairs, first_overlaps, in_units
from evsim.auditing.layouts import OWN
from evsim.auditing.logs import INSTANT, KEPT, Held, Log
from evsim.auditing.reading import as_log
from evsim.auditing.rows import Floats, Ints, option
from evsim.auditing.usage import listed
from evsim.model import checks
from evsim.model.errors import EvsimError
from evsim.model.frames import data_frame
from evsim.version import __version__

AUDIT_FORMAT = 1
LIMIT = 1000
MOST_LISTED = 2_000_000  # About a gigabyte.
_ROLES = ("source", "target", "kept")


@dataclass(frozen=True, slots=True)
class Claim:
    """One record's part in an overlap. Its `role` is "source", "target" or "kept"."""

    id: int | str | None  # None if the file has no ids.
    line: int | None  # None if there is no file.
    interaction: str
    role: str


@dataclass(frozen=True, slots=True)
class Overlap:
    """Two records hold `agent` over [start, end). `end` is None if both are open."""

    agent: int | str
    start: Any  # A number, or a datetime if the log has dates.
    end: Any
    first: Claim  # The one that held the agent first.
    second: Claim


@dataclass(frozen=True, kw_only=True, repr=False)
class Audit:
    """What `audit` found."""

    records: int
    violations: int  # Pairs of records, each counted once, in however many agents it collides.
    pairs: dict[tuple[str, str], int]  # The violations by pair of interactions, commonest first.
    overlaps: tuple[Overlap, ...]  # One per pair of records and agent, earliest first.
    unlisted: int  # The overlaps that the limit left out.
    unchecked: tuple[int | str, ...]  # Resources whose capacity or times the log does not give.
    warnings: tuple[str, ...]

    def to_pandas(self, table: str = "overlaps") -> Any:
        """The "overlaps" or the "pairs" as a pandas DataFrame."""
        table = checks.one_of(table, ("overlaps", "pairs"), "The table")
        if table == "pairs":
            counts = [(*pair, count) for pair, count in self.pairs.items()]
            return data_frame(counts, columns=["first", "second", "violations"])
        claims = [f"{side}_{field.name}" for side in ("first", "second") for field in fields(Claim)]
        rows = [
            (o.agent, o.start, o.end, *astuple(o.first), *astuple(o.second)) for o in self.overlaps
        ]
        return data_frame(rows, columns=["agent", "start", "end", *claims])

    def __repr__(self) -> str:
        cut = f", {self.unlisted:,} overlaps not listed" if self.unlisted else ""
        cut += f", {len(self.unchecked):,} resources not checked" * bool(self.unchecked)
        return f"<Audit of {self.records:,} records: {self.violations:,} violations{cut}>"


def describe_audit(trace: Path, found: Audit) -> dict[str, Any]:
    """As other programs read it."""
    pairs = [{"first": a, "second": b, "violations": n} for (a, b), n in found.pairs.items()]
    about = {"format": AUDIT_FORMAT, "version": __version__, "trace": trace}
    return {**about, **asdict(found), "pairs": pairs}


def audit(trace: Any, *, limit: int | None = LIMIT) -> Audit:
    """Find the records that hold one agent at the same time.

    `trace` is from `read_log`, or is a CSV file, a run folder, a DataFrame, a Result or its
    records. Every violation is counted. The earliest `limit` overlaps are listed, or all of them
    if it is None. A log in which nothing can be checked is refused.
    """
    if limit is not None and not (isinstance(limit, Integral) and limit >= 0):
        raise EvsimError(f"The limit must be a whole number from 0 up, or None, not {limit!r}.")
    log = as_log(trace)
    held = log.held(waits=True)
    unchecked, cures = _unchecked(log)
    warnings = [*log.warnings, *cures]
    if np.isin(held.agent, unchecked).all():
        _refuse_unless_idle(log, warnings)
    holds, times = _holds(log, held)
    holds, owners = in_units(holds, log.limits())
    total = int(holds.later.sum())
    shown = total if limit is None else min(int(limit), total)
    if shown > MOST_LISTED:
        raise EvsimError(
            f"There are {total:,} overlaps, and at most {MOST_LISTED:,} can be listed. "
            "Give a lower limit; the counts are complete with any."
        )
    pairs = {}
    for kinds, count in count_pairs(holds, log.interaction).items():
        a, b = sorted(log.interactions[kind] for kind in kinds)
        pairs[a, b] = count
    return Audit(
        records=len(log.source),
        violations=sum(pairs.values()),
        pairs=dict(sorted(pairs.items(), key=lambda item: (-item[1], item[0]))),
        overlaps=_overlaps(log, holds, times, owners, shown),
        unlisted=total - shown,
        unchecked=tuple(log.plain(log.agents[agent]) for agent in unchecked.tolist()),
        warnings=tuple(warnings),
    )


def _unchecked(log: Log) -> tuple[Ints, list[str]]:
    """The resources that cannot be checked, and what to do about them."""
    record = log.holders()
    capacity, started = log.capacity[log.targets], ~np.isnan(log.start[record])
    untimed = np.setdiff1d(
        log.targets[log.start_unknown[record] & ~np.isinf(capacity)], log.targets[started]
    )
    # A resource whose units are named, as Ciw's servers are, is checked through those.
    alone = log.pooled & ((log.target_counts == 1) & (log.start < log.end))[record]
    unsized = np.unique(log.targets[alone & np.isnan(capacity)])
    cures = []
    if len(untimed):
        cures.append(
            f"The log does not say when any use of {listed(log, untimed)} starts. To pass without "
            f"a check of such a resource, give {option('capacity NAME=inf')}."
        )
    if len(unsized):
        cures.append(
            f"The log states no capacity for {listed(log, unsized)}. Give "
            f"{option('capacity NAME=N')}, with inf for a resource that has no limit."
        )
    return np.union1d(untimed, unsized), cures


def _refuse_unless_idle(log: Log, warnings: list[str]) -> None:
    """A check that could not fail must not pass. A model may truly hold nobody, though."""
    own = log.layout == OWN.name
    if log.is_run or log.file is None or (own and (log.occupancy == INSTANT).all()):
        return
    if not len(log.source):
        cause = "It has no records."
    elif np.isnan(log.start).all() and not log.start_unknown.any():
        cause = f"No record has a start. Name that column with {option('column', 'columns')}."
    elif not warnings and (log.occupancy == KEPT).all() and not len(log.targets):
        cause = (
            "Its records are kept, so they hold only resources, and it has none. Name them with "
            f"{option('column resource=NAME', 'columns')}."
        )
    else:
        cause = " ".join(warnings) or "No record holds an agent for any time."
    raise EvsimError(f"Nothing in {log.file} can be checked. {cause}")


def _holds(log: Log, held: Held) -> tuple[Holds, Floats]:
    """Those that overlap another. Also the times that their ranks stand for."""
    ends = np.where(np.isnan(log.end), np.inf, log.end)
    times, ranks = np.unique(np.concatenate([held.begin, ends]), return_inverse=True)
    begin, end = ranks[: len(held.begin)], ranks[len(held.begin) + held.record]
    return Holds(held.agent, held.record, begin, end, held.role).contested(), times


def _overlaps(
    log: Log, holds: Holds, times: Floats, owners: Ints, limit: int
) -> tuple[Overlap, ...]:
    def claims(some: Holds) -> Iterable[Claim]:
        for record, role in zip(some.record.tolist(), some.tag.tolist(), strict=True):
            id = log.ids[record] if log.ids else ""
            line = None if log.file is None else int(log.lines[record])
            name = log.interactions[log.interaction[record]]
            yield Claim(id if line is None else log.plain(one_id(id)), line, name, _ROLES[role])

    first, second = (holds[side] for side in first_overlaps(holds, limit))
    agents = [log.plain(log.agents[agent]) for agent in owners[first.agent].tolist()]
    last = times[np.minimum(first.end, second.end)].tolist()
    ends = [None if time == np.inf else log.clock.shown(time) for time in last]
    starts = map(log.clock.shown, times[second.begin].tolist())
    return tuple(map(Overlap, agents, starts, ends, claims(first), claims(second)))
