"""A family's members in the order in which a queue takes them, without a pass over them all."""

from collections.abc import Callable, Iterator
from typing import Any

from evsim.engine.kernel.ordered import Ordered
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
    if claim is None or not claim.reserved or claim.outcome is not OPEN:
        return None
    if agent not in claim.reserved:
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

    def __init__(self, family: Family, key: Key) -> None:
        self.family = family
        self.key_of = key
        self._order = Ordered()
        self._keys: dict[AgentState, Any] = {}
        # Speed: the latest that it was told of is put in its place only when that matters. A
        # server that goes straight to the next waiter is then never ranked as free.
        self._latest: AgentState | None = None

    def place(self, member: AgentState) -> None:
        if self._latest is not None and self._latest is not member:
            self._move(self._latest, self.key_of(self._latest))
        self._latest = member

    def discard(self, member: AgentState) -> None:
        if self._latest is member:
            self._latest = None
        self._move(member, None)

    def after(self, key: Any) -> AgentState | None:
        """The member with the next higher key. For None, the first."""
        if self._latest is not None:
            self._move(self._latest, self.key_of(self._latest))
            self._latest = None
        while self._order.size:
            member: AgentState | None = self._order.after(key)
            if member is None or (own := self.key_of(member)) == self._keys[member]:
                return member
            self._move(member, own)
        return None

    def members(self) -> Iterator[AgentState]:
        key = None
        while (member := self.after(key)) is not None:
            key = self._keys[member]
            yield member

    def _move(self, member: AgentState, key: Any) -> None:
        before = self._keys.get(member) if self._order.size else None
        if before is not None:
            if before == key:
                return
            self._order.discard(before)
        if key is not None:
            self._keys[member] = key
            self._order.put(key, member)
        elif before is not None:
            del self._keys[member]


class Rankings:
    """Each is made when it is first needed. They follow from the ledger, so none is saved."""

    def __init__(self, population: Population) -> None:
        self._population = population
        self.made: list[Ranking] = []
        self._by_family: list[list[Ranking] | None] = []  # By number, with those of its bases.

    def of(self, family: Family, key: Key) -> Ranking:
        for ranking in self._all_of(family):
            if ranking.family is family and ranking.key_of is key:
                return ranking
        self.made.append(self._population.follow(family, Ranking(family, key)))
        self._by_family.clear()
        return self.made[-1]

    def note(self, agent: AgentState) -> None:
        """It may have gained a key."""
        if agent.alive:  # Or it is the source of an interaction that goes on without it.
            for ranking in self._all_of(agent.family):
                ranking.place(agent)

    def _all_of(self, family: Family) -> list[Ranking]:
        while len(self._by_family) <= family.number:
            self._by_family.append(None)
        found = self._by_family[family.number]
        if found is None:
            found = [ranking for ranking in self.made if ranking.family in family.lineage]
            self._by_family[family.number] = found
        return found
