"""Counts the pairs of records whose holds overlap, without listing them."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from heapq import heapreplace

import numpy as np
from numpy.typing import NDArray

from evsim.auditing.rows import Floats, Ints, spans

# Inclusion and exclusion visits up to 2^k sets of agents for a record that collides in k of them.
# Past this k, the record's partners are listed instead.
_NARROW = 8
_BATCH = 1_000_000  # Overlaps listed at a time, which bounds the memory.


@dataclass(frozen=True)
class Holds:
    """Record `record[i]` holds `agent[i]` over [begin[i], end[i]).

    Times are ranks. No interval is empty, a record holds an agent at most once, and all the holds
    of a record end together. `tag` is the caller's, and follows its hold.
    """

    agent: Ints
    record: Ints
    begin: Ints
    end: Ints
    tag: Ints

    def __len__(self) -> int:
        return len(self.agent)

    def __getitem__(self, which: Ints | NDArray[np.bool_]) -> "Holds":
        return Holds(
            self.agent[which],
            self.record[which],
            self.begin[which],
            self.end[which],
            self.tag[which],
        )

    def contested(self) -> "Holds":
        """Those that overlap another, by agent and then by time. The rest need that order."""
        ordered = self[np.argsort(self._key(self.begin), kind="stable")]
        return ordered[ordered.later + ordered.earlier > 0]

    @cached_property
    def later(self) -> Ints:
        """How many holds begin during each one. They are the ones that come next."""
        stops = np.searchsorted(self._key(self.begin), self._key(self.end))
        return stops - np.arange(1, len(self) + 1)

    @cached_property
    def earlier(self) -> Ints:
        """How many holds are running when each one begins."""
        places = np.arange(len(self))
        over = np.bincount(places + self.later + 1, minlength=len(self))
        return places - np.cumsum(over[: len(self)])

    def with_later(self, chosen: Ints) -> tuple[Ints, Ints]:
        """Each overlap (i, j), i < j, whose i is chosen."""
        return np.repeat(chosen, self.later[chosen]), spans(chosen + 1, self.later[chosen])

    def with_earlier(self, chosen: Ints) -> tuple[Ints, Ints]:
        """Each overlap (i, j), i < j, whose j is chosen. `chosen` ascends."""
        places = np.arange(len(self))
        passed = np.cumsum(np.bincount(chosen, minlength=len(self)))
        counts = passed[places + self.later] - passed
        return np.repeat(places, counts), chosen[spans(passed, counts)]

    def _key(self, time: Ints) -> Ints:
        return self.agent * (int(self.end.max(initial=0)) + 1) + time


def in_units(holds: Holds, limits: Floats) -> tuple[Holds, Ints]:
    """Makes an agent of each unit of those that have several. Also gives each one's owner.

    A hold takes the unit that is free soonest, so two share one just while all are taken.
    """
    owners = np.arange(len(limits))
    if (limits[holds.agent] == 1).all():
        return holds, owners
    holds = holds[np.isin(holds.agent, holds.agent[holds.earlier >= limits[holds.agent]])]
    unit, added = holds.agent.copy(), list[int]()
    for agent in np.unique(holds.agent[limits[holds.agent] > 1]).tolist():
        first, last = np.searchsorted(holds.agent, [agent, agent + 1]).tolist()
        free = [(0, len(owners) + len(added) + n) for n in range(int(limits[agent]))]
        added += [agent] * len(free)
        for place, end in enumerate(holds.end[first:last].tolist(), first):
            since, unit[place] = free[0]
            heapreplace(free, (max(since, end), free[0][1]))
    parted = Holds(unit, holds.record, holds.begin, holds.end, holds.tag).contested()
    return parted, np.append(owners, np.array(added, np.int64))


def first_overlaps(holds: Holds, limit: int) -> tuple[Ints, Ints]:
    """The overlaps (i, j) that begin soonest, in order. Each begins when its hold j does."""
    by_time = np.flatnonzero(holds.earlier)
    by_time = by_time[np.argsort(holds.begin[by_time], kind="stable")]
    enough = np.searchsorted(np.cumsum(holds.earlier[by_time]), limit) + 1
    i, j = holds.with_earlier(np.sort(by_time[:enough]))
    order = np.lexsort((i, j, holds.begin[j]))[:limit]
    return i[order], j[order]


def count_pairs(holds: Holds, kind: Ints) -> dict[tuple[int, int], int]:
    """By the kinds of the two records, how many pairs collide in at least one agent."""
    tally = _Tally(kind)
    if _is_wide(holds).any():
        holds = _without_repeats(holds)
        wide = _is_wide(holds)
        _count_by_listing(holds, wide, tally)
        holds = holds[~wide].contested()
    _count_by_inclusion(holds, tally)
    return {divmod(code, tally.kinds): n for code, n in tally.counts.items() if n}


class _Tally:
    def __init__(self, kind: Ints) -> None:
        self.kind = kind
        self.kinds = int(kind.max(initial=0)) + 1
        self.counts: Counter[int] = Counter()

    def add_records(self, a: Ints, b: Ints, sign: int = 1) -> None:
        codes, counts = np.unique(self._code(self.kind[a], self.kind[b]), return_counts=True)
        self._add(codes, sign * counts)

    def add_overlaps(self, holds: Holds, sign: int) -> None:
        """Each hold costs the lesser of its number of overlaps and the number of kinds."""
        few = np.flatnonzero((holds.later > 0) & (holds.later <= self.kinds))
        for batch in _batches(few, holds.later[few], _BATCH):
            i, j = holds.with_later(batch)
            self.add_records(holds.record[i], holds.record[j], sign)

        many = np.flatnonzero(holds.later > self.kinds)
        if not len(many):
            return
        kind = self.kind[holds.record]
        many = many[np.argsort(kind[many], kind="stable")]
        present, starts = np.unique(kind[many], return_index=True)
        lasts = many + holds.later[many]
        for other in np.unique(kind):
            passed = np.cumsum(kind == other)
            counts = np.add.reduceat(passed[lasts] - passed[many], starts)
            self._add(self._code(present, other), sign * counts)

    def _code(self, a: Ints, b: Ints) -> Ints:
        codes: Ints = np.minimum(a, b) * self.kinds + np.maximum(a, b)
        return codes

    def _add(self, codes: Ints, counts: Ints) -> None:
        self.counts.update(dict(zip(codes.tolist(), counts.tolist(), strict=True)))


def _count_by_inclusion(holds: Holds, tally: _Tally) -> None:
    """Add the pairs that collide in one agent, take away those in two, add those in three...

    A record's holds end together, so it holds a whole set of agents over one interval, and the
    set can be treated as an agent. A set's tag is the place of its last member in `members`.
    """
    order = np.argsort(holds.record, kind="stable")
    members = holds[order]
    places = np.arange(len(holds))
    following = np.cumsum(np.bincount(members.record))[members.record] - places - 1
    tags = np.empty_like(order)
    tags[order] = places
    agents = int(holds.agent.max(initial=0)) + 1

    sets, sign = Holds(holds.agent, holds.record, holds.begin, holds.end, tags), 1
    while len(sets):
        tally.add_overlaps(sets, sign)
        added = spans(sets.tag + 1, following[sets.tag])
        grown = sets[np.repeat(np.arange(len(sets)), following[sets.tag])]
        _, names = np.unique(grown.agent * agents + members.agent[added], return_inverse=True)
        begin = np.maximum(grown.begin, members.begin[added])
        sets, sign = Holds(names, grown.record, begin, grown.end, added).contested(), -sign


def _count_by_listing(holds: Holds, wide: NDArray[np.bool_], tally: _Tally) -> None:
    """Count the pairs that have a wide record. A pair of two belongs to the first."""
    records = len(tally.kind)
    work = np.zeros(records, np.int64)
    np.add.at(work, holds.record[wide], (holds.earlier + holds.later)[wide])
    owners = np.flatnonzero(work)
    for batch in _batches(owners, work[owners], max(_BATCH, len(holds))):
        chosen = np.flatnonzero(wide & (batch[0] <= holds.record) & (holds.record <= batch[-1]))
        (before, own), (also_own, after) = holds.with_earlier(chosen), holds.with_later(chosen)
        a = holds.record[np.concatenate([own, also_own])]
        b = holds.record[np.concatenate([before, after])]
        pairs = np.sort((a * records + b)[(a < b) | (work[b] == 0)])
        tally.add_records(*np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], records))


def _is_wide(holds: Holds) -> NDArray[np.bool_]:
    return np.bincount(holds.record)[holds.record] > _NARROW


def _without_repeats(holds: Holds) -> Holds:
    """Agents that are always held together, such as a team, give the same pairs. Keep one."""
    _, starts, sizes = np.unique(holds.agent, return_index=True, return_counts=True)
    history = np.column_stack([holds.record, holds.begin])
    keep = np.zeros(len(holds), np.bool_)
    slices = map(slice, starts.tolist(), (starts + sizes).tolist())
    for one in {history[own].tobytes(): own for own in slices}.values():
        keep[one] = True
    return holds[keep]


def _batches(items: Ints, work: Ints, size: int) -> list[Ints]:
    cuts = np.flatnonzero(np.diff(np.cumsum(work) // size)) + 1
    return np.split(items, cuts) if len(items) else []
