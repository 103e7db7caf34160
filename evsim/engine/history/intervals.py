"""A sorted index over the ledger's past. It catches up when asked, so tracing stays cheap."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from sortedcontainers import SortedList

from evsim.engine.history.history import Life
from evsim.engine.history.records import StoredRecord, Trace
from evsim.engine.kernel.state import Rule

_NEVER = 2**64  # The end of what is still open.


class Intervals:
    """Answers with record ids. All intervals are half-open, in ticks."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules
        # (agent, start, end, record). One agent's claims are disjoint, so they sort by end too.
        self._claims: SortedList[tuple[int, int, int, int]] = SortedList()
        # (start, end, record), by the length's number of bits: that bounds how early a record
        # can start and still reach a given window.
        self._records: dict[int, SortedList[tuple[int, int, int]]] = defaultdict(SortedList)
        self._newborns: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self._open: dict[int, StoredRecord] = {}
        self._open_claims: dict[int, tuple[int, int, int]] = {}
        # By agent, the (end, start) of each record that it is a target of, without being held.
        self._shares: dict[int, SortedList[tuple[int, int]]] = defaultdict(SortedList)
        self._open_shares: dict[int, int] = {}  # The earliest start.
        self._seen_records = self._seen_lives = 0

    def catch_up(self, trace: Trace, lives: Sequence[Life]) -> None:
        for agent in range(self._seen_lives, len(lives)):
            if (parent := lives[agent].parent) is not None:
                self._newborns[parent].append((agent, lives[agent].born))
        unsettled, self._open = [*self._open, *range(self._seen_records, len(trace))], {}
        self._seen_records, self._seen_lives = len(trace), len(lives)
        self._open_claims, self._open_shares = {}, {}
        for id in unsettled:
            entry = trace.entry(id)
            if entry.start is not None and not self._rules[entry.rule].holds:
                self._add_shares(entry.targets, entry.start, entry.end)
            if entry.end is None:
                self._open[id] = entry
                for agent, start in self._held_by(id, entry):
                    self._open_claims[agent] = (start, _NEVER, id)
            elif entry.end > entry.decided:
                size = (entry.end - entry.decided).bit_length()
                self._records[size].add((entry.decided, entry.end, id))
                self._claims.update(
                    (agent, start, entry.end, id)
                    for agent, start in self._held_by(id, entry)
                    if start < entry.end
                )

    def records(self, start: int, end: int) -> list[int]:
        """The records that are open at some time in [start, end)."""
        found = [id for id, entry in self._open.items() if entry.decided < end]
        for size, records in self._records.items():
            window = records.irange((start - 2**size, 0, 0), (end, 0, 0), inclusive=(True, False))
            found += [id for _, stop, id in window if stop > start]
        return sorted(found)

    def claims(self, agent: int, start: int, end: int) -> list[tuple[int, int, int]]:
        """The (start, end, record) of each claim on an agent that meets [start, end), in order.

        A claim on an agent that was removed is given to its planned end.
        """
        first = max(self._claims.bisect_left((agent, start, 0, 0)) - 1, 0)
        last = self._claims.bisect_left((agent, end, 0, 0))
        found = [c[1:] for c in self._claims.islice(first, last) if c[0] == agent and c[2] > start]
        present = self._open_claims.get(agent)
        return [*found, present] if present and present[0] < end else found

    def shares(self, agent: int, start: int, end: int) -> list[tuple[int, int]]:
        """Each (start, end) that meets that window, in which the agent was an unheld target."""
        later = self._shares[agent].irange((start + 1, 0)) if agent in self._shares else ()
        spans = [*later, (_NEVER, self._open_shares.get(agent, _NEVER))]
        return [(since, until) for until, since in spans if since < end]

    def _add_shares(self, agents: Sequence[int], start: int, end: int | None) -> None:
        for agent in agents:
            if end is None:
                self._open_shares[agent] = min(start, self._open_shares.get(agent, start))
            elif end > start:
                self._shares[agent].add((end, start))

    def _held_by(self, id: int, entry: StoredRecord) -> Iterator[tuple[int, int]]:
        if not entry.kept:
            yield entry.source, entry.decided
        if entry.start is not None and self._rules[entry.rule].holds:
            yield from ((target, entry.start) for target in entry.targets)
        yield from self._newborns.get(id, ())
