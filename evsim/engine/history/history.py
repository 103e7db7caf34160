"""The ledger's past, which is kept only while tracing."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from evsim.engine.history.records import StoredRecord, Trace, stored_record
from evsim.engine.history.spool import Spool
from evsim.engine.kernel.state import AgentState, Family, OpenRecord
from evsim.engine.matrix import Matrix
from evsim.model.agent import Agent


class Life(NamedTuple):
    family: type[Agent]
    born: int
    died: int | None
    parent: int | None  # The record that held it as a newborn.


def _entry(stored: tuple[Any, ...]) -> StoredRecord:
    return StoredRecord(*stored)  # One from an older checkpoint has no `resumes`.


def _life(families: Sequence[Family], stored: tuple[Any, ...]) -> Life:
    return Life(families[stored[0]].cls, *stored[1:])


class History:
    """Every record and every life, by id. Writing is a plain append; `intervals` sorts them."""

    def __init__(self, matrix: Matrix) -> None:
        self.rules = matrix.rules
        self.entries = Spool(_entry)
        self.lives = Spool(partial(_life, matrix.families))
        self.roles: dict[int, list[tuple[int, type[Agent]]]] = {}  # Changes of family, by agent.
        self.open: dict[int, OpenRecord] = {}

    def opened(self, record: OpenRecord) -> None:
        self.entries.reserve()
        self.open[record.id] = record

    def closed(self, record: OpenRecord, now: int) -> None:
        del self.open[record.id]
        self.entries.put(record.id, stored_record(record, now))

    def born(self, agent: AgentState, parent: OpenRecord | None) -> None:
        self.lives.append((agent.family.number, agent.born, None, parent.id if parent else None))

    def died(self, agent: AgentState) -> None:
        family, born, _, parent = self.lives.raw(agent.id)
        self.lives.put(agent.id, (family, born, agent.died, parent))

    def size(self) -> tuple[int, int, int]:
        """How many records there are, how many of them are open, and how many lives."""
        return len(self.entries), len(self.open), len(self.lives)

    def trace(self, now: int) -> Trace:
        still_open = {id: stored_record(record, now) for id, record in self.open.items()}
        return Trace(self.rules, self.entries, still_open)
