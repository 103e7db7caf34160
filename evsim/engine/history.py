"""The ledger's past, which is kept only while tracing."""

from collections.abc import Sequence
from typing import NamedTuple

from evsim.engine.definition import Rule
from evsim.engine.records import Entry, Trace, entry_of
from evsim.engine.state import Activity, State
from evsim.model.agent import Agent


class Life(NamedTuple):
    family: type[Agent]
    born: int
    died: int | None
    parent: int | None  # The record that held it as a newborn.


class History:
    """Every record and every life, by id. Writing is a plain append; `intervals` sorts them."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = rules
        self.entries: list[Entry | None] = []
        self.lives: list[Life] = []
        self._open: dict[int, Activity] = {}

    def opened(self, activity: Activity) -> None:
        self.entries.append(None)
        self._open[activity.id] = activity

    def closed(self, activity: Activity, now: int) -> None:
        self.entries[activity.id] = entry_of(activity, now)
        del self._open[activity.id]

    def born(self, agent: State, parent: Activity | None) -> None:
        self.lives.append(Life(agent.family.cls, agent.born, None, parent.id if parent else None))

    def died(self, agent: State) -> None:
        self.lives[agent.id] = self.lives[agent.id]._replace(died=agent.died)

    def size(self) -> tuple[int, int, int]:
        """How many records there are, how many of them are open, and how many lives."""
        return len(self.entries), len(self._open), len(self.lives)

    def trace(self, now: int) -> Trace:
        still_open = {id: entry_of(activity, now) for id, activity in self._open.items()}
        return Trace(self.rules, self.entries, still_open)
