"""Checks a trace against the occupancy table. It shares no code with the ledger."""

import os
import re
from collections.abc import Iterable
from dataclasses import asdict, astuple, dataclass, fields
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from evsim.auditing.agent_ids import one_id
from evsim.auditing.collisions import Holds, count_pairs, first_overlaps
from evsim.auditing.logs import KEPT, Floats, Log, log_of, read_log
from evsim.engine.history.records import Record
from evsim.engine.output.result import Result
from evsim.model import checks
from evsim.model.errors import EvsimError
from evsim.model.frames import data_frame
from evsim.version import __version__

AUDIT_FORMAT = 1
LIMIT = 1000
MOST_LISTED = 2_000_000  # About a gigabyte.
_ROLES = ("source", "target", "kept")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")  # Longer ones would be rounded by readers of JSON.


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
    start: float
    end: float | None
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
        return f"<Audit of {self.records:,} records: {self.violations:,} violations{cut}>"


def describe_audit(trace: Path, found: Audit) -> dict[str, Any]:
    """As other programs read it."""
    pairs = [{"first": a, "second": b, "violations": n} for (a, b), n in found.pairs.items()]
    about = {"format": AUDIT_FORMAT, "version": __version__, "trace": trace}
    return {**about, **asdict(found), "pairs": pairs}


def audit(
    trace: str | os.PathLike[str] | Result | Iterable[Record], *, limit: int | None = LIMIT
) -> Audit:
    """Find the records that hold one agent at the same time.

    `trace` is a CSV file, a run folder, a Result or its records. Every violation is counted. The
    earliest `limit` overlaps are listed, or all of them if it is None.
    """
    if limit is not None and not (isinstance(limit, Integral) and limit >= 0):
        raise EvsimError(f"The limit must be a whole number from 0 up, or None, not {limit!r}.")
    log = _load(trace)
    holds, times = _holds(log)
    total = int(holds.later.sum())
    listed = total if limit is None else min(int(limit), total)
    if listed > MOST_LISTED:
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
        overlaps=_overlaps(log, holds, times, listed),
        unlisted=total - listed,
        warnings=tuple(log.warnings),
    )


def _load(trace: object) -> Log:
    if isinstance(trace, str | os.PathLike):
        return read_log(Path(trace))
    if isinstance(trace, Result):
        if trace.interactions and not trace.trace:
            raise EvsimError("This result has no trace to audit. Give the Simulation trace=True.")
        return log_of(trace.trace)
    if not isinstance(trace, Iterable) or hasattr(trace, "to_csv"):
        raise EvsimError(
            "audit takes the path of a CSV file or a run folder, a Result, or Records, "
            f"not {type(trace).__name__}."
        )
    return log_of(trace)


def _holds(log: Log) -> tuple[Holds, Floats]:
    """The occupancy table: who holds whom, and when. Also the times that the ranks stand for."""
    sources = np.flatnonzero(log.occupancy != KEPT)
    holders = np.repeat(np.arange(len(log.source)), log.target_counts)
    record = np.concatenate([sources, holders])
    agent = np.concatenate([log.source[sources], log.targets])
    role = np.concatenate([np.zeros_like(sources), np.where(log.occupancy[holders] == KEPT, 2, 1)])
    begin = np.concatenate([np.fmin(log.decided, log.start)[sources], log.start[holders]])
    end = np.where(np.isnan(log.end), np.inf, log.end)

    # An empty interval holds nobody, and nor does one that never began, as NaN compares false.
    real = np.flatnonzero(begin < end[record])
    # An agent named twice in a record is held once: as the source, which comes first, if it is.
    real = real[np.unique((record * len(log.agents) + agent)[real], return_index=True)[1]]
    times, ranks = np.unique(np.concatenate([begin[real], end]), return_inverse=True)
    record = record[real]
    holds = Holds(agent[real], record, ranks[: len(real)], ranks[len(real) + record], role[real])
    return holds.contested(), times


def _overlaps(log: Log, holds: Holds, times: Floats, limit: int) -> tuple[Overlap, ...]:
    def named(id: Any) -> Any:
        """An id reads the same from a run's folder as from its Result."""
        if not len(log.lines):
            return id
        return int(id) if _INTEGER.fullmatch(id) else id or None

    def claims(some: Holds) -> Iterable[Claim]:
        for record, role in zip(some.record.tolist(), some.tag.tolist(), strict=True):
            id = log.ids[record] if log.ids else ""
            line = int(log.lines[record]) if len(log.lines) else None
            name = log.interactions[log.interaction[record]]
            yield Claim(id if line is None else named(one_id(id)), line, name, _ROLES[role])

    first, second = (holds[side] for side in first_overlaps(holds, limit))
    agents = [named(log.agents[agent]) for agent in first.agent.tolist()]
    ends = [None if t == np.inf else t for t in times[np.minimum(first.end, second.end)].tolist()]
    starts = times[second.begin].tolist()
    return tuple(map(Overlap, agents, starts, ends, claims(first), claims(second)))
