"""A trace as checked arrays, from evsim's records or from any program's CSV file."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count, islice
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evsim.auditing.agent_ids import Ambiguous, Targets, one_id, text_of
from evsim.engine.history.records import Record
from evsim.files.sheets import BLANKS, MOST_LINES, Sheet
from evsim.loading.description import check_counts, read_description
from evsim.model.errors import EvsimError, brief, suggest

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
_ReadTargets = Callable[[list[Any]], tuple[list[Any], list[int]]]  # As Targets.read.

REQUIRED = ("interaction", "occupancy", "source", "targets", "start", "end")
OCCUPANCIES = ("exclusive", "parallel", "kept", "instant", "off duty")
EXCLUSIVE, PARALLEL, KEPT, INSTANT, OFF_DUTY, UNSTATED = range(6)
_TIMES = ("decided", "start", "end")


@dataclass(frozen=True)
class Log:
    """Arrays with one entry per record. A missing time is NaN."""

    interactions: list[str]
    interaction: Ints  # Positions in `interactions`.
    occupancy: Ints
    agents: list[Any]
    source: Ints  # Positions in `agents`.
    target_counts: Ints  # 0 for a parallel record, whose targets are not read.
    targets: Ints  # Every record's targets, one record after another.
    decided: Floats
    start: Floats
    end: Floats
    ids: list[Any]  # Empty if the file has no such column.
    lines: Ints  # Empty if there is no file.
    warnings: list[str]


def read_log(path: Path) -> Log:
    """From a CSV file, or from the trace of a run folder."""
    run = None
    if path.is_dir():
        run = read_description(path) if (path / "run.json").exists() else None
        path = path / "trace.csv"
    table = _Table(str(path))
    try:
        # An undecodable byte becomes its escape, so that different ids stay different.
        with path.open(newline="", encoding="utf-8-sig", errors="backslashreplace") as file:
            sheet = Sheet(str(path), file, REQUIRED, ("id", "decided"))
            for batch in sheet:
                lines, cells = batch
                table.lines.append(np.fromiter(lines, np.int64, len(lines)))
                table.add(cells)
                for name in _TIMES:
                    if name in cells:
                        table.times[name].append(sheet.numbers(batch, name))
    except OSError as error:
        raise EvsimError(f"Cannot read {path}. {error.strerror}.") from None
    sources = [one_id(cell) for cell in table.source.values]
    reader = Targets(sources, table.targets.values)
    log = table.finish(text_of, sources, reader.read)
    if run:
        check_counts(
            path, run, len(log.source), int(np.isin(log.occupancy, (KEPT, OFF_DUTY)).sum())
        )
    if reader.unsure:
        log.warnings.append(
            f"The targets {brief(reader.unsure)} were read as several ids. If that is one id, "
            f"write it as {brief([reader.unsure])}, and others like it."
        )
    spellings: dict[str, str] = {}
    for id in log.agents:
        if not id.isdecimal() and (other := spellings.setdefault(id.casefold(), id)) != id:
            log.warnings.append(f"{brief(other)} and {brief(id)} were read as two agents.")
            break
    return log


def log_of(records: Iterable[Record]) -> Log:
    table, remaining = _Table(None), iter(records)
    names = ("id", "decided", *REQUIRED)
    while batch := list(islice(remaining, 256)):
        if len(table.ids) + len(batch) > MOST_LINES:
            raise EvsimError(
                f"This trace has more than {MOST_LINES:,} records, which is the limit."
            )
        for record in batch:
            if not isinstance(record, Record):
                raise EvsimError(f"A trace is made of Records, but this one has {brief(record)}.")
        cells = {name: list(map(attrgetter(name), batch)) for name in names}
        cells["targets"] = list(map(tuple, cells["targets"]))
        table.add(cells)
        for name in _TIMES:
            table.times[name].append(times := np.array(cells[name], dtype=np.float64))
            for position in np.flatnonzero(~np.isfinite(times)):
                if (time := cells[name][position]) is not None:
                    id = batch[position].id
                    raise EvsimError(f"Record {id}: {name} is {time}. Give a finite time, or None.")
    return table.finish(str, list(table.source.values), _flatten)


def _flatten(cells: list[Any]) -> tuple[list[Any], list[int]]:
    return [id for cell in cells for id in cell], [len(cell) for cell in cells]


class _Column:
    """Numbers its values as they first appear, so that each is interpreted only once."""

    def __init__(self) -> None:
        self.values: dict[Any, int] = defaultdict(count().__next__)
        self._batches: list[Ints] = []

    def add(self, cells: Sequence[Any]) -> "_Column":
        self._batches.append(np.fromiter(map(self.values.__getitem__, cells), np.int64, len(cells)))
        return self

    def codes(self) -> Ints:
        return _joined(self._batches)


@dataclass
class _Table:
    """Columns as they are gathered."""

    file: str | None
    interaction: _Column = field(default_factory=_Column)
    occupancy: _Column = field(default_factory=_Column)
    source: _Column = field(default_factory=_Column)
    targets: _Column = field(default_factory=_Column)
    times: dict[str, list[Floats]] = field(default_factory=lambda: {name: [] for name in _TIMES})
    ids: list[Any] = field(default_factory=list)
    lines: list[Ints] = field(default_factory=list)
    _occupancies: list[int] = field(default_factory=list)

    def add(self, cells: dict[str, Any]) -> None:
        for name in ("interaction", "occupancy", "source", "targets"):
            getattr(self, name).add(cells[name])
        self.ids += cells.get("id", ())
        for value in islice(self.occupancy.values, len(self._occupancies), None):
            self._occupancies.append(self._occupancy(value))

    def finish(
        self,
        read_name: Callable[[Any], str],
        sources: list[Any],
        read_targets: _ReadTargets,
    ) -> Log:
        occupancy = np.array(self._occupancies, np.int64)[self.occupancy.codes()]
        names = _Column().add([read_name(value) for value in self.interaction.values])
        interaction = names.codes()[self.interaction.codes()]
        if "" in names.values:
            self._refuse(interaction == names.values[""], "interaction is empty. Give it a name.")

        agents = _Column().add(sources)
        source = agents.codes()[self.source.codes()]
        if "" in agents.values:
            nobody = (source == agents.values[""]) & (occupancy != KEPT)
            self._refuse(nobody, "source is empty. Give the id of the agent that acts.")

        counts, targets = self._targets(occupancy != PARALLEL, read_targets, agents)
        self._refuse(
            (occupancy == UNSTATED) & (counts > 0),
            "occupancy is empty, but there are targets. Write exclusive, parallel or kept.",
        )
        self._refuse(
            (occupancy == OFF_DUTY) & (counts > 0),
            "occupancy is off duty, but there are targets. Give the agent as the source.",
        )
        decided, start, end = self._times(len(source))
        self._refuse(
            (occupancy == INSTANT) & ((start != end) | (decided < start)),
            "occupancy is instant, so decided, start and end must be the same.",
        )
        warnings = []
        if timeless := np.count_nonzero(np.isnan(decided) & np.isnan(start)):
            warnings.append(f"Records with no start and no decided time hold nobody: {timeless:,}.")
        if len(start) and self.file and (start == end).all() and (occupancy != INSTANT).any():
            warnings.append(
                "Every record ends as it starts, so it overlaps nothing. In a stepped model, end "
                "a record at the next step."
            )
        return Log(
            interactions=list(names.values),
            interaction=interaction,
            occupancy=occupancy,
            agents=list(agents.values),
            source=source,
            target_counts=counts,
            targets=targets,
            decided=decided,
            start=start,
            end=end,
            ids=self.ids,
            lines=_joined(self.lines),
            warnings=warnings,
        )

    def _occupancy(self, value: Any) -> int:
        word = str(value).strip().lower()
        if word in BLANKS:
            return UNSTATED
        if word in OCCUPANCIES:
            return OCCUPANCIES.index(word)
        advice = (
            "The header comes again here: put each run in a file of its own."
            if word == "occupancy"
            else suggest(word, OCCUPANCIES)
        )
        wrong = self.occupancy.codes() == self.occupancy.values[value]
        raise self._error(wrong, f"occupancy is {brief(value)}. {advice}")

    def _targets(
        self, wanted: NDArray[np.bool_], read: _ReadTargets, agents: _Column
    ) -> tuple[Ints, Ints]:
        codes, cells = self.targets.codes(), list(self.targets.values)
        used = np.flatnonzero(np.bincount(codes[wanted]))
        try:
            ids, lengths = read([cells[code] for code in used.tolist()])
        except Ambiguous as doubt:
            wrong = wanted & (codes == self.targets.values[doubt.cell])
            raise self._error(wrong, f"targets is {brief(doubt.cell)}, {doubt}") from None
        sizes = np.zeros(len(cells), np.int64)
        sizes[used] = lengths
        counts = sizes[codes] * wanted
        before = len(agents.codes())
        numbered = agents.add(ids).codes()[before:]
        return counts, numbered[spans((np.cumsum(sizes) - sizes)[codes], counts)]

    def _times(self, records: int) -> list[Floats]:
        times = {
            name: np.concatenate(batches or [np.full(records, np.nan)])
            for name, batches in self.times.items()
        }
        for early, late in (("start", "end"), ("decided", "start"), ("decided", "end")):
            if (wrong := times[late] < times[early]).any():
                a, b = (times[name][wrong][0] for name in (late, early))
                raise self._error(
                    wrong,
                    f"{late} is {a}, which is before {early} at {b}. Give each as a time on one "
                    "clock, not as a duration.",
                )
        return list(times.values())

    def _refuse(self, wrong: NDArray[np.bool_], message: str) -> None:
        if wrong.any():
            raise self._error(wrong, message)

    def _error(self, wrong: NDArray[np.bool_], message: str) -> EvsimError:
        first = int(wrong.argmax())
        if self.file is None:
            return EvsimError(f"Record {self.ids[first]}: {message}")
        return EvsimError(f"{self.file}, line {_joined(self.lines)[first]}: {message}")


def spans(starts: Ints, lengths: Ints) -> Ints:
    """Each range(start, start + length), one after another."""
    shifts: Ints = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    return np.arange(len(shifts)) + shifts


def _joined(batches: list[Ints]) -> Ints:
    return np.concatenate([np.empty(0, np.int64), *batches])
