"""Whom each waiter of a WAIT row is waiting for, as that changes."""

from collections import defaultdict
from collections.abc import Callable
from itertools import islice
from typing import Any

from evsim.engine.kernel.state import AgentState, OpenRecord
from evsim.engine.kernel.totals import OPEN

MOST_NAMED = 50  # Of one waiter's candidates. The rest are counted.
# The kernel tells of a lost candidate but not of a new one, so the waiters are looked over. In a
# longer queue than this, that is not done after every instant.
_LOOKS_PER_INSTANT = 200

Named = tuple[int, tuple[AgentState, ...]]  # How many there are, and the first of them.


class Candidates:
    def __init__(self, mention: Callable[[AgentState], None]) -> None:
        self._mention = mention
        self._sent: dict[OpenRecord, Named] = {}
        self._changed: dict[OpenRecord, None] = {}
        self._looks = 0

    def record_changed(self, record: OpenRecord) -> None:
        if record.outcome is OPEN and record.candidates is not None and record.rule.queue is None:
            self._changed[record] = None
        else:
            self._sent.pop(record, None)
            self._changed.pop(record, None)

    def new_rows(self, now: float | None) -> list[list[Any]]:
        """Call it after each instant."""
        changed, self._changed = self._changed, {}
        self._looks += _LOOKS_PER_INSTANT
        if len(self._sent) <= self._looks:
            self._looks = 0
            for wait, (count, _) in self._sent.items():
                if len(wait.candidates or ()) != count:
                    changed[wait] = None
        alike: dict[Named, list[int]] = defaultdict(list)
        for wait in changed:
            found = wait.candidates or {}
            if (named := (len(found), tuple(islice(found, MOST_NAMED)))) != self._sent.get(wait):
                self._sent[wait] = named
                alike[named].append(wait.id)
        for _, agents in alike:
            for agent in agents:
                self._mention(agent)
        return [
            [now, count, sorted(agent.id for agent in agents), waits]
            for (count, agents), waits in alike.items()
        ]
