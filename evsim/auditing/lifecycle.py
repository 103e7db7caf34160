"""Makes records of a log that has a row for each start and another for each end."""

from collections import defaultdict, deque
from collections.abc import Mapping
from itertools import groupby

import numpy as np

from evsim.auditing.layouts import ONE_TIME
from evsim.auditing.rows import Ints, Rows, option
from evsim.files.sheets import NO_NUMBER
from evsim.model.errors import EvsimError, brief, suggest

# Events at one instant are taken in this order, so the order of the file's rows does not matter.
_SCHEDULE, _SUSPEND, _COMPLETE, _ABORT, _START, _RESUME, _WITHDRAW, _IGNORE = range(8)
# The words of the XES standard, and of bupaR.
STAGES = {
    "schedule": _SCHEDULE,
    "start": _START,
    "suspend": _SUSPEND,
    "resume": _RESUME,
    "complete": _COMPLETE,
    **dict.fromkeys(["ate_abort", "pi_abort", "abort_activity", "abort_case"], _ABORT),
    **dict.fromkeys(["withdraw", "autoskip", "manualskip"], _WITHDRAW),
    **dict.fromkeys(["assign", "reassign", "unknown", "ignore"], _IGNORE),
}
_NONE = -1  # No row.


def paired(rows: Rows, stages: Mapping[str, str]) -> Rows:
    """A record for each stretch of work, and for each wait that ended without any."""
    stage, time = _stages(rows, stages), rows.numbers["time"]
    rows.refuse(np.isnan(time) & (stage != _IGNORE), "time is empty. Give every event its time.")
    key = _keys(rows)
    resources = rows.texts.get("resource")
    who = resources.codes if resources else np.zeros(len(rows), np.int64)
    pairing = _Pairing(stage.tolist(), who.tolist())
    order = np.lexsort((stage, time, key))
    times = time.tolist()
    for _, events in groupby(order[stage[order] != _IGNORE].tolist(), key.tolist().__getitem__):
        for _, together in groupby(events, times.__getitem__):
            late = [row for row in together if not pairing.take(row)]
            for row in late:
                pairing.take_late(row)
        pairing.finish()

    table = np.array(pairing.records, np.int64).reshape(-1, 3)
    decided, start, end = table.T
    first = np.where(start != _NONE, start, np.where(end != _NONE, end, decided))
    order = np.argsort(first, kind="stable")
    (decided, start, end), first = table[order].T, first[order]
    records = rows.take(first)
    padded = np.append(time, np.nan)
    records.numbers = {"decided": padded[decided], "start": padded[start], "end": padded[end]}
    records.numbers |= {r: v[first] for r, v in rows.numbers.items() if r != "time"}
    unknown = (start == _NONE) & (end != _NONE) & np.isin(stage[end], (_COMPLETE, _SUSPEND))
    whole = (start != _NONE) & (end != _NONE)
    if unknown.any() and not whole.any():
        if (stage == _START).any():
            raise EvsimError(
                f"{rows.file} has no start and complete with the same source and interaction. "
                f"Check which columns those are, with {option('column', 'columns')}."
            )
        raise EvsimError(f"{rows.file} {ONE_TIME}")
    records.start_unknown = unknown
    records.warn(unknown, "Activities that end with no start hold nobody")
    if resources:
        nobody = resources.equal("")
        records.texts["resource"].codes[:] = np.where(whole & nobody[first], who[end], who[first])
        records.warn(
            whole & (who[start] != who[end]) & ~nobody[start] & ~nobody[end],
            "Activities that one resource starts and another ends hold only the first",
        )
    return records


class _Pairing:
    """Follows one activity of one case at a time. A record is its rows: decided, start and end."""

    def __init__(self, stage: list[int], resource: list[int]) -> None:
        self.records: list[tuple[int, int, int]] = []
        self._stage, self._resource = stage, resource
        self._waiting: deque[int] = deque()
        self._running: dict[int, deque[tuple[int, int]]] = defaultdict(deque)  # By resource.
        self._suspended = 0

    def take(self, row: int) -> bool:
        """False for an end that must wait for the other events of its instant."""
        stage, resource = self._stage[row], self._resource[row]
        if stage == _SCHEDULE:
            self._waiting.append(row)
        elif stage == _START:
            self._running[resource].append((self._scheduled(), row))
        elif stage == _RESUME:
            self._suspended = max(self._suspended - 1, 0)
            self._running[resource].append((_NONE, row))
        elif stage == _WITHDRAW:
            self.records.append((self._scheduled(row), _NONE, row))
        elif resource in self._running:
            self._end(resource, row)
        else:
            return False
        return True

    def take_late(self, row: int) -> None:
        stage, resource = self._stage[row], self._resource[row]
        if self._running:
            self._end(resource if resource in self._running else next(iter(self._running)), row)
        elif self._suspended:
            self._suspended -= stage != _SUSPEND
        else:
            self.records.append((self._scheduled(row if stage == _ABORT else _NONE), _NONE, row))
            self._suspended += stage == _SUSPEND

    def finish(self) -> None:
        self.records += [(*begun, _NONE) for each in self._running.values() for begun in each]
        self.records += [(row, _NONE, _NONE) for row in self._waiting]
        self._running.clear()
        self._waiting.clear()
        self._suspended = 0

    def _scheduled(self, otherwise: int = _NONE) -> int:
        return self._waiting.popleft() if self._waiting else otherwise

    def _end(self, resource: int, row: int) -> None:
        self.records.append((*self._running[resource].popleft(), row))
        if not self._running[resource]:
            del self._running[resource]
        self._suspended += self._stage[row] == _SUSPEND


def _stages(rows: Rows, given: Mapping[str, str]) -> Ints:
    # In XES, an event that does not say is a completion.
    known = STAGES | dict.fromkeys(NO_NUMBER, _COMPLETE)
    for word, stage in given.items():
        if stage.lower() not in STAGES:
            raise EvsimError(f"There is no stage {brief(stage)}. {suggest(stage, STAGES)}")
        known[word.strip().lower()] = STAGES[stage.lower()]
    words = rows.texts["lifecycle"].renamed(lambda word: word.strip().lower())
    if unknown := [word for word in words.values if word not in known]:
        raise rows.error(
            words.equal(unknown[0]),
            f"lifecycle is {brief(unknown[0])}. Say what it means with "
            f"{option('stage WORD=STAGE', 'stages')}, where the stage is schedule, start, suspend, "
            "resume, complete, abort_activity, withdraw or ignore."
            + f" The same goes for {brief(unknown[1:])}."
            * (len(unknown) > 1),
        )
    return np.array([known[word] for word in words.values], np.int64)[words.codes]


def _keys(rows: Rows) -> Ints:
    """The same number for the rows that may belong to one activity."""

    def within(key: Ints, role: str) -> Ints:
        texts = rows.texts[role]
        return np.unique(key * len(texts.values) + texts.codes, return_inverse=True)[1]

    key = within(
        rows.texts["source" if "source" in rows.texts else "resource"].codes, "interaction"
    )
    # Where a log has no instances, bupaR numbers every event as one of its own.
    if "instance" in rows.texts and (finer := within(key, "instance")).max(initial=0) + 1 < len(
        key
    ):
        return finer
    return key
