"""A family's members in the order in which a queue takes them, without a pass over them all."""

from collections.abc import Callable, Iterator
from typing import Any

from sortedcontainers import SortedList

from evsim.engine.kernel.state import AgentState, Family
from evsim.engine.kernel.totals import OPEN
from evsim.engine.population import Population

# An agent's place in one order, or None if it has none.
Key = Callable[[AgentState], Any]


def free(agent: AgentState) -> Any:
    """The one that has been free longest."""
    return (agent.since, agent.id) if agent.claim is None else None


def on_duty(agent: AgentState) -> Any:
    """The same for a row that does not hold its targets."""
    return (agent.since, agent.id) if agent.off is None else None


def reserved(agent: AgentState) -> Any:
    """That of the last waiter."""
    claim = agent.claim
    if claim is None or claim.outcome is not OPEN or agent not in (claim.reserved or ()):
        return None
    return -claim.rank, agent.id


def interruptible(agent: AgentState) -> Any:
    """That of the least urgent interaction, and of equals the latest started."""
    claim = agent.claim
    if claim is None or claim.start is None or claim.kept or not claim.rule.interruptible:
        return None
    if claim.outcome is not OPEN or agent.off is not None:
        return None
    if agent is not claim.source and agent not in claim.targets:  # A newborn.
        return None
    return claim.urgency, -claim.start, -claim.rank, agent.id


class Ranking:
    """It must be told when a member gains a key. One that has lost its key is found when met."""

    def __init__(self, key: Key) -> None:
        self._key_of = key
        self._order: Any = SortedList()
        self._entries: dict[AgentState, tuple[Any, ...]] = {}

    def place(self, member: AgentState) -> None:
        key, entry = self._key_of(member), self._entries.get(member)
        if entry is not None:
            if entry[0] == key:
                return
            self.discard(member)
        if key is not None:
            entry = self._entries[member] = (key, member)
            self._order.add(entry)

    def discard(self, member: AgentState) -> None:
        if member in self._entries:
            self._order.remove(self._entries.pop(member))

    def members(self) -> Iterator[AgentState]:
        order, i = self._order, 0
        while i < len(order):
            key, member = order[i]
            if self._key_of(member) == key:
                yield member
                i += 1
            else:
                self.place(member)


class Rankings:
    """Each is made when it is first needed. They follow from the ledger, so none is saved."""

    def __init__(self, population: Population) -> None:
        self._population = population
        self.made: dict[tuple[Family, Key], Ranking] = {}
        self._by_family: dict[Family, list[Ranking]] = {}  # With those of its bases.

    def members(self, family: Family, key: Key) -> Iterator[AgentState]:
        ranking = self.made.get((family, key))
        if ranking is None:
            ranking = self.made[family, key] = self._population.follow(family, Ranking(key))
            self._by_family.clear()
        return ranking.members()

    def note(self, agent: AgentState) -> None:
        """It may have gained a key."""
        if not agent.alive:  # The source of an interaction that goes on without it.
            return
        family = agent.family
        if family not in self._by_family:
            made = self.made.items()
            self._by_family[family] = [each for (of, _), each in made if of in family.lineage]
        for ranking in self._by_family[family]:
            ranking.place(agent)
