"""Recording a compiled run, whose kernel tells of no event, as the chunks of FORMAT.md.

Records, births and removals come from its trace. Places, fields and looks are read as columns
between two instants, and compared with those of the reading before.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from evsim.engine.history.records import StoredRecord
from evsim.engine.kernel.state import Family
from evsim.engine.time.ticks import TICKS
from evsim.model.agent import Agent
from evsim.simulation import Simulation
from evsim.view.replay.catalog import Catalog, plain
from evsim.view.replay.columns import Column, Members, everybody
from evsim.view.replay.recording import Recording
from evsim.view.replay.records import overlaps, page_record
from evsim.view.replay.shown import NOWHERE, Region, place_digits, shown_heading

READINGS = 2000  # Up to the horizon, at most, besides those at the samples.
_POSE = ("x", "y", "heading")
_LOOK = "_look"  # No field that is shown has such a name.
_TABLES = ("agents", "gone", "parts", "changes", "look_changes", "decisions", "queue", "unread")

Reading = dict[str, Column]


class Poller(Recording):
    """A run with no trace can be watched only NOWHERE."""

    def __init__(self, simulation: Simulation, horizon: float) -> None:
        super().__init__(simulation, horizon)
        self._kernel = kernel = simulation._evsim.kernel
        self._history: Any = kernel.ledger.history
        self.catalog = Catalog(kernel, None)
        self._gap = max(int(horizon * TICKS) - self.tick, 0) // READINGS
        self._began = self._read_at = self.tick
        self._unread_from = self.tick  # The first instant since then.
        self._next_reading = self.tick + 1
        self._shown: dict[Family, Reading] = {}
        self._traced, _, self._born = self._history.size() if self._history else (0, 0, 0)
        self._records: dict[int, list[int]] = {}  # Those still to send, with their newborns.
        self._sent: dict[int, StoredRecord] = {}  # Those of them that the page has, as it has them.
        self._moves: list[tuple[int, int | None, int, list[float]]] = []
        self._tables: dict[str, list[Any]] = {name: [] for name in _TABLES}

    @property
    def watched(self) -> int:
        return sum(len(reading["id"]) for reading in self._shown.values())

    def watch(self, region: Region | None) -> None:
        self.region, self._began = region, self.tick
        self._read(self.tick)
        if region != NOWHERE and self._traced:
            self._follow(self._planned_ends([self._kernel.matrix.family(Agent)]), self._ids())
            self._note_newborns(self._ids())

    def advance(self, until: int) -> bool:
        run = self.simulation._evsim
        with run.pausing_on_ctrl_c():
            while len(self._records) < self.limit:
                run.advance(min(self._next_sample, self._next_reading, until))
                if self.tick >= self._next_reading:
                    self._read(self.tick - 1)
                    run.kernel.errors.raise_first()
                if self.tick >= self._next_sample:
                    self.sample()
                if self.tick >= until:
                    return True
        return False

    def take(self) -> dict[str, Any]:
        self._read(self.tick)
        tables, self._tables = self._tables, {name: [] for name in _TABLES}
        trace = self._history.trace(self.tick) if self._records else None
        entries = {id: trace.entry(id) for id in sorted(self._records)} if trace else {}
        deciders = [family for family in self._shown if family.levels]
        planned = self._planned_ends(deciders) if entries else {}
        ends = {id: planned.get(id) if e.end is None else e.end for id, e in entries.items()}
        records = [trace[id] for id in entries] if trace else []
        rows = [
            page_record(
                record,
                entry.rule,
                due=self.time(ends[id]) if self._is_timed(entry) else None,
                newborns=self._records[id],
                urgency=self._urgency(entry),
                place=_first_of(trace, id),
                rounded=self._round,
            )
            for (id, entry), record in zip(entries.items(), records, strict=True)
            if entry != self._sent.get(id)
        ]
        self._sent = {id: entry for id, entry in entries.items() if entry.end is None}
        self._records = {id: self._records[id] for id in self._sent}
        tables |= {"records": rows, "moves": self._glides(entries, ends)}
        return self._close_chunk(tables | overlaps(records, self._round))

    # Reading.

    def _read(self, tick: int) -> None:
        """Note how things stand after `tick`, or in the middle of it."""
        kernel = self._kernel
        for rule in kernel.matrix.rules:
            self.catalog.note_row(rule)
        try:
            groups = [] if self.region == NOWHERE else everybody(kernel, self.region)
            readings = {members.family: self._reading(members) for members in groups}
        except Exception as error:  # In a look. The run so far must still reach the page.
            kernel.errors.fail(error)
            return
        if self._history is not None:
            self._note(readings, tick)
        if self._unread_from < tick and self.region != NOWHERE:
            times = map(self.time, (self._unread_from, tick, self._read_at))
            self._tables["unread"].append([*times])
        self._read_at, self._unread_from = tick, max(kernel.activation.next_due(), self.tick)
        following = min(max(self._unread_from, tick + self._gap), self._next_sample) + 1
        if self.region == NOWHERE:
            following = self._next_sample + 1
        # A reading in the middle of an instant, or between two, puts off no other.
        self._next_reading = following if tick < self.tick else min(following, self._next_reading)

    def _reading(self, members: Members) -> Reading:
        reading = {name: members[name] for name in ("id", *_POSE)}
        reading[_LOOK] = members.looks(self.catalog)
        return reading | {name: members.shown(name) for name in members.fields}

    def _ids(self) -> set[int]:
        return {id for reading in self._shown.values() for id in reading["id"].tolist()}

    def _note(self, readings: dict[Family, Reading], tick: int) -> None:
        lives, (traced, _, born) = self._history.lives, self._history.size()
        known = self._ids() if self.region else set()
        came, went = set[int](), set[int]()
        for family, before in self._shown.items():
            left = np.setdiff1d(before["id"], readings.get(family, {}).get("id", []), True)
            went.update(left.tolist())
        for family, reading in readings.items():
            came.update(self._compare(family, reading, tick))
        self._shown = readings
        if self.region is None:
            self._records |= {id: [] for id in range(self._traced, traced)}
            for id in range(self._born, born):
                if id not in came:  # Born and removed between two readings.
                    self._appear(id, lives[id].born)
                    went.add(id)
        elif known := known | came:
            self._follow(range(self._traced, traced), known)
        for id in sorted(went - came):
            died = lives[id].died
            at = self.time(tick if died is None else died)
            self._tables["gone"].append([id, at, int(died is not None)])
        self._note_newborns(id for id in came | went if id >= self._born)
        self._traced, self._born = traced, born

    def _compare(self, family: Family, reading: Reading, tick: int) -> list[int]:
        """Note what has changed. Gives the ids that are new."""
        before, tables = self._shown.get(family, reading), self._tables
        places = np.minimum(np.searchsorted(before["id"], reading["id"]), len(before["id"]) - 1)
        is_new = (before["id"][places] != reading["id"]) | (before is reading)
        since = {id: self._since(id, tick) for id in reading["id"][is_new].tolist()}
        number, now = self.catalog.family(family), self.time(tick)
        tables["agents"] += [[id, number, self.time(at)] for id, at in since.items()]

        def changed(*names: str) -> Iterable[tuple[Any, ...]]:
            rows = is_new.copy()
            for name in names:
                rows |= reading[name] != before[name][places] if name in before else True
            return zip(*(reading[name][rows].tolist() for name in ("id", *names)), strict=True)

        if (space := self._kernel.matrix.model.space) is not None:
            digits = place_digits(space)
            for id, x, y, heading in changed(*_POSE):
                pose = [round(x, digits), round(y, digits), shown_heading(heading)]
                after = None if id in since else self._unread_from
                self._moves.append((id, after, since.get(id, tick), pose))
        for id, look in changed(_LOOK):
            if id not in since or look != self.catalog.default_looks[family]:
                tables["look_changes"].append([id, self.time(since.get(id, tick)), look])
        defaults = self.catalog.default_values[family]
        for name in [name for name in reading if name not in ("id", _LOOK, *_POSE)]:
            for id, value in changed(name):
                if id not in since:
                    tables["changes"].append([id, now, name, plain(value)])
                elif plain(value) != defaults.get(name, ...):
                    tables["changes"].append([id, self.time(since[id]), name, plain(value)])
        return [*since]

    def _since(self, id: int, tick: int) -> int:
        """When one that is first found at `tick` came on show in its present family."""
        if roles := self._history.roles.get(id):
            return int(roles[-1][0]) if roles[-1][0] > self._read_at else tick
        return int(self._history.lives[id].born) if id >= self._born else tick

    def _appear(self, id: int, tick: int) -> None:
        roles = self._history.roles.get(id)
        cls = roles[-1][1] if roles else self._history.lives[id].family
        family = self.catalog.family(self._kernel.matrix.family(cls))
        self._tables["agents"].append([id, family, self.time(tick)])

    # Records.

    def _follow(self, ids: Iterable[int], known: set[int]) -> None:
        """Those of these records in which a known agent takes part. The others get a name."""
        trace, outside = self._history.trace(self.tick), set[int]()
        for id in ids:
            entry = trace.entry(id)
            if not known.isdisjoint(involved := {entry.source, *entry.targets}):
                self._records.setdefault(id, [])
                outside |= involved - known
        for id in sorted(outside):
            if self._history.lives[id].died is None:
                self._appear(id, self.tick)
                self._tables["gone"].append([id, self.time(self.tick), 0])

    def _is_timed(self, entry: StoredRecord) -> bool:
        """Waits, kept holds and spells off duty have no planned end."""
        rule = self._kernel.matrix.rules[entry.rule]
        return not (entry.start is None or entry.kept or rule.off_duty)

    def _urgency(self, entry: StoredRecord) -> float | None:
        """The trace does not have what a function gave."""
        urgency = self._kernel.matrix.rules[entry.rule].row.urgency
        return None if callable(urgency) else float(urgency)

    def _note_newborns(self, ids: Iterable[int]) -> None:
        for id in sorted(ids):
            parent = self._history.lives[id].parent
            if parent in self._records and id not in self._records[parent]:
                self._records[parent].append(id)
                self._sent.pop(parent, None)

    def _planned_ends(self, families: list[Family]) -> dict[int, int | None]:
        """Of the open records that their members are in. The trace does not have them."""
        members = (m for family in families for m in self._kernel.population.members(family))
        records = filter(None, (member.claim or member.free_wait for member in members))
        return {record.id: record.due for record in records}

    def _glides(self, entries: dict[int, StoredRecord], ends: dict[int, int | None]) -> list[Any]:
        """Spread each move over the agent's last interaction that took effect just before it."""
        at_start = self._kernel.settings.effects == "start"
        effects = defaultdict[int, list[tuple[int, int, int]]](list)
        for id, entry in entries.items() if self._moves else ():
            if entry.applied and entry.start is not None and (end := ends[id]) is not None:
                for agent in (entry.source, *entry.targets):
                    effects[agent].append((entry.start if at_start else end, entry.start, end))
        for each in effects.values():
            each.sort()
        rows = []
        for id, after, tick, pose in self._moves:
            span, own = (tick, tick), effects.get(id, [])
            last = bisect_right(own, tick, key=lambda effect: effect[0]) - 1
            if after is not None and last >= 0 and own[last][0] >= after:
                span = min(max(own[last][1], self._began), own[last][2]), own[last][2]
            rows.append([id, *map(self.time, span), *pose])
        self._moves = []
        return rows


def _first_of(trace: Any, id: int) -> int:
    """The record that this one resumes, through any others."""
    while (earlier := trace.entry(id).resumes) is not None:
        id = earlier
    return id
