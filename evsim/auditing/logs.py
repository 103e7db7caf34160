"""A log as checked arrays: who holds whom, and when."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from evsim.auditing.agent_ids import Ambiguous, check_single, one_id
from evsim.auditing.rows import Bools, Floats, Ints, Numbering, Rows, joined, option, spans
from evsim.auditing.times import Clock
from evsim.files.sheets import BLANKS
from evsim.model.errors import EvsimError, brief, shortened, suggest

ReadTargets = Callable[[list[Any]], tuple[list[Any], list[int]]]  # As Targets.read.

OCCUPANCIES = ("exclusive", "parallel", "kept", "instant", "off duty")
EXCLUSIVE, PARALLEL, KEPT, INSTANT, OFF_DUTY, UNSTATED = range(6)
TIMES = ("decided", "start", "end")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")  # Longer ones would be rounded by readers of JSON.


class Held(NamedTuple):
    """Record `record[i]` holds `agent[i]` from `begin[i]` to `end[i]`, which is later."""

    agent: Ints
    record: Ints
    begin: Floats
    end: Floats  # Infinite if it is open.
    role: Ints  # 0 for a source, 1 for a target and 2 for one that is kept.

    def take(self, which: Ints | Bools) -> "Held":
        return Held._make(column[which] for column in self)


@dataclass(kw_only=True, repr=False, eq=False)
class Log:
    """What `read_log` gives. Arrays have one entry per record, and a missing time is NaN."""

    file: str | None
    interactions: list[str]
    interaction: Ints  # Positions in `interactions`.
    occupancy: Ints
    agents: list[Any]  # A resource may have the name of a source, and yet be another agent.
    source: Ints  # Positions in `agents`.
    target_counts: Ints  # 0 for a parallel record, whose targets are not read.
    targets: Ints  # Every record's targets, one record after another.
    decided: Floats
    start: Floats
    end: Floats
    start_unknown: Bools
    ids: list[Any]  # Empty if the file has no such column.
    lines: Ints
    warnings: list[str]
    clock: Clock
    resources: Ints  # The agents whose use is of interest.
    capacity: Floats  # By agent. NaN if it is not stated.
    period: tuple[float, float]  # That the log covers.
    layout: str = "evsim"
    columns: dict[str, str] = field(default_factory=dict)  # The file's name for each role.
    is_run: bool = False  # It is evsim's own, and lacks nothing.
    waits_hold: bool = True
    pooled: bool = False  # A resource has any number of units, so one is not assumed.

    def __repr__(self) -> str:
        return f"<Log of {len(self.source):,} records, read as {self.layout}>"

    def limits(self) -> Floats:
        """How many records may hold each agent at once."""
        assumed = np.ones(len(self.agents))
        if self.pooled:
            assumed[self.resources] = np.inf
        return np.where(np.isnan(self.capacity), assumed, self.capacity)

    def held(self, waits: bool) -> Held:
        """The occupancy table. With `waits`, a source is held from when it decided."""
        sources = np.flatnonzero(self.occupancy != KEPT)
        holders = self.holders()
        record = np.concatenate([sources, holders])
        agent = np.concatenate([self.source[sources], self.targets])
        kept = self.occupancy[holders] == KEPT
        role = np.concatenate([np.zeros_like(sources), np.where(kept, 2, 1)])
        since = np.fmin(self.decided, self.start) if waits and self.waits_hold else self.start
        begin = np.concatenate([since[sources], self.start[holders]])
        end = np.where(np.isnan(self.end), np.inf, self.end)[record]
        # An empty interval holds nobody, and nor does one that never began, as NaN compares false.
        real = np.flatnonzero(begin < end)
        # An agent named twice in a record is held once: as the source, which comes first, if it is.
        real = real[np.unique((record * len(self.agents) + agent)[real], return_index=True)[1]]
        return Held(agent, record, begin, end, role).take(real)

    def holders(self) -> Ints:
        """The record of each of `targets`."""
        return np.repeat(np.arange(len(self.source)), self.target_counts)

    def plain(self, id: Any) -> Any:
        """An id reads the same from a run's folder as from its Result."""
        if self.file is None:
            return id
        return int(id) if _INTEGER.fullmatch(id) else id or None

    def find(self, names: list[Any], what: str) -> list[int]:
        """The agents with those names. Where a resource and a source share one, the resource."""
        places = {str(name): place for place, name in enumerate(self.agents) if name != ""}
        ids = [one_id(str(name)) for name in names]
        for id in ids:
            if id not in places:
                close = suggest(id, (str(self.agents[agent]) for agent in self.resources[:1000]))
                raise EvsimError(
                    f"{what} names {brief(id)}, which is not in the log. {shortened(close, 400)}"
                )
        return [places[id] for id in ids]


def checked(rows: Rows, clock: Clock, read_targets: ReadTargets) -> Log:
    """`rows` has a record on each, with its names and ids already in their one spelling."""
    names, sources = rows.texts["interaction"], rows.texts["source"]
    occupancy = _occupancies(rows)
    rows.refuse(names.equal(""), "interaction is empty. Give it a name.")
    rows.refuse(
        sources.equal("") & (occupancy != KEPT),
        "source is empty. Give the id of the agent that acts.",
    )
    agents, counts, targets, resources = _targets(rows, occupancy, read_targets)
    rows.refuse(
        (occupancy == UNSTATED) & (counts > 0),
        "occupancy is empty, but there are targets. Write exclusive, parallel or kept.",
    )
    rows.refuse(
        (occupancy == OFF_DUTY) & (counts > 0),
        "occupancy is off duty, but there are targets. Give the agent as the source.",
    )
    decided, start, end = times = _times(rows, clock)
    rows.refuse(
        (occupancy == INSTANT) & ((start != end) | (decided < start)),
        "occupancy is instant, so decided, start and end must be the same.",
    )
    unknown = np.zeros(len(rows), np.bool_) if rows.start_unknown is None else rows.start_unknown
    if timeless := np.count_nonzero(np.isnan(decided) & np.isnan(start) & ~unknown):
        rows.warnings.append(
            f"Records with no start and no decided time hold nobody: {timeless:,}."
        )
    first = min(np.fmin.reduce(column, initial=np.inf) for column in times)
    last = max(np.fmax.reduce(column, initial=-np.inf) for column in times)
    return Log(
        file=rows.file,
        interactions=names.values,
        interaction=names.codes,
        occupancy=occupancy,
        agents=agents,
        source=sources.codes,
        target_counts=counts,
        targets=targets,
        decided=decided,
        start=start,
        end=end,
        start_unknown=unknown,
        ids=rows.ids,
        lines=rows.lines,
        warnings=rows.warnings,
        clock=clock,
        resources=resources,
        capacity=_capacities(rows, agents),
        period=(float(first), float(last)),
    )


def _occupancies(rows: Rows) -> Ints:
    texts, found = rows.texts["occupancy"], []
    for value in texts.values:
        word = str(value).strip().lower()
        if word not in (*BLANKS, *OCCUPANCIES):
            advice = suggest(word, OCCUPANCIES)
            raise rows.error(texts.equal(value), f"occupancy is {brief(value)}. {advice}")
        found.append(UNSTATED if word in BLANKS else OCCUPANCIES.index(word))
    return np.array(found, np.int64)[texts.codes]


def _targets(rows: Rows, occupancy: Ints, read: ReadTargets) -> tuple[list[Any], Ints, Ints, Ints]:
    """All the agents, each record's number of targets, the targets, and the resources."""
    agents, wanted = list(rows.texts["source"].values), occupancy != PARALLEL
    counts, targets = np.zeros(len(rows), np.int64), joined([])
    if texts := rows.texts.get("targets"):
        used = np.flatnonzero(np.bincount(texts.codes[wanted]))
        try:
            ids, lengths = read([texts.values[code] for code in used.tolist()])
        except Ambiguous as doubt:
            wrong = wanted & texts.equal(doubt.cell)
            raise rows.error(wrong, f"targets is {brief(doubt.cell)}, {doubt}") from None
        sizes = np.zeros(len(texts.values), np.int64)
        sizes[used] = lengths
        counts = sizes[texts.codes] * wanted
        numbering = Numbering()
        numbering.add(agents)
        targets = numbering.add(ids)[spans((np.cumsum(sizes) - sizes)[texts.codes], counts)]
        agents = list(numbering.values)
    resources = np.flatnonzero(np.bincount(targets))
    for role in ("server", "resource"):
        if texts := rows.texts.get(role):
            named = wanted & ~texts.equal("")
            added = len(agents) + texts.codes[named]
            targets = np.insert(targets, np.cumsum(counts)[named], added)
            counts = counts + named
            agents += texts.values
            if role == "resource":
                _check_one_resource(rows)
                resources = joined([resources, np.unique(added)])
    if not len(resources):
        sources = rows.texts["source"]
        resources = np.flatnonzero(np.bincount(sources.codes[occupancy != KEPT]))
    return agents, counts, targets, resources


def _check_one_resource(rows: Rows) -> None:
    texts = rows.texts["resource"]
    try:
        check_single(texts.values)
    except Ambiguous as doubt:
        raise rows.error(
            texts.equal(doubt.cell),
            f"resource is {brief(doubt.cell)}, {doubt} Then read the column as targets, with "
            f"--column resource= {option('column targets=NAME', 'columns')}.",
        ) from None


def _capacities(rows: Rows, agents: list[Any]) -> Floats:
    """A column gives the capacity of its row's resource, or else of its source."""
    capacity = np.full(len(agents), np.nan)
    if (stated := rows.numbers.get("capacity")) is None:
        return capacity
    owners = rows.texts.get("resource") or rows.texts["source"]
    if "resource" not in rows.texts and "targets" in rows.texts:
        raise EvsimError(
            f"{rows.file} has targets, so its column of capacities could be for any of them. Give "
            f"{option('capacity NAME=N')} instead."
        )
    owner = owners.codes + len(agents) - len(owners.values)  # They come last.
    given = ~np.isnan(stated) & ~owners.equal("")
    rows.refuse(
        given & ((stated < 1) | (stated != np.floor(stated))),
        "capacity must be a whole number from 1 up, or inf.",
    )
    owned, firsts = np.unique(owner[given], return_index=True)
    capacity[owned] = stated[given][firsts]
    rows.refuse(
        given & (capacity[owner] != stated),
        "capacity differs from that on an earlier row for the same resource. Take the rows of one "
        f"capacity at a time, with {option('where')}.",
    )
    return capacity


def _times(rows: Rows, clock: Clock) -> list[Floats]:
    times = {name: rows.numbers.get(name, np.full(len(rows), np.nan)) for name in TIMES}
    for early, late in (("start", "end"), ("decided", "start"), ("decided", "end")):
        if (wrong := times[late] < times[early]).any():
            a, b = (clock.shown(times[name][wrong][0]) for name in (late, early))
            advice = "Give each as a time on one clock, not as a duration."
            if clock.dated:
                advice = "Correct it. If the clocks went back between them, add their offsets."
            raise rows.error(wrong, f"{late} is {a}, which is before {early} at {b}. {advice}")
    return list(times.values())
