"""What the ledger keeps for a run's statistics, beyond its totals. Times are in ticks."""

from collections import defaultdict

from evsim.engine.kernel.state import AgentState, Family, OpenRecord
from evsim.engine.kernel.tally import Tally


class QueueLength:
    """A length counts toward the longest only once it has lasted for some time."""

    def __init__(self) -> None:
        self.length = 0
        self.since = 0
        self.longest = 0  # Before `since`.

    def change(self, by: int, now: int) -> None:
        self.longest, self.since = self.longest_until(now), now
        self.length += by

    def longest_until(self, now: int) -> int:
        return self.length if self.length > self.longest and now > self.since else self.longest


class Tallies:
    """By the name of an interaction, a family or an observation. The warm-up's end empties them."""

    def __init__(self) -> None:
        # Speed: waits of zero are left out, as the totals give their number.
        self.waits: dict[str, Tally] = defaultdict(Tally)
        self.stays: dict[str, Tally] = defaultdict(Tally)
        self.lifetimes: dict[str, Tally] = defaultdict(Tally)
        self.observed: dict[str, Tally] = {}
        self.queues: dict[str, QueueLength] = defaultdict(QueueLength)
        self.former: dict[int, tuple[str, ...]] = {}  # The families that each agent has had.
        # Each family whose members were removed as an interaction of theirs began, and its name.
        self.left_early: dict[tuple[str, str], None] = {}
        self.before: dict[tuple[str, str], int] = {}  # The totals as the warm-up ended.

    def restart(self, tick: int, totals: dict[tuple[str, str], int]) -> None:
        self.before, self.left_early = totals, {}
        for tallies in (self.waits, self.stays, self.lifetimes, self.observed):
            tallies.update({name: Tally() for name in tallies})
        for queue in self.queues.values():
            queue.longest, queue.since = 0, tick

    def changed_family(self, agent: AgentState) -> None:
        """Call this while it still has the old one."""
        self.former[agent.id] = _names(agent.family, self.former.get(agent.id, ()))
        for name in agent.family.names:
            if name not in self.lifetimes:  # So that a family which has emptied is still listed.
                self.lifetimes[name] = Tally()

    def removed(self, family: Family, id: int, lifetime: int) -> None:
        former = self.former.pop(id, None) if self.former else None
        for name in family.names if former is None else _names(family, former):
            self.lifetimes[name].add(float(lifetime))

    def removed_in(self, record: OpenRecord, agent: AgentState, now: int) -> None:
        """By a method of that interaction."""
        involved = agent is record.source or agent in record.targets
        if record.applied and record.due != now and involved:
            self.left_early[agent.family.names[0], record.rule.name] = None


def _names(family: Family, former: tuple[str, ...]) -> tuple[str, ...]:
    if not former:
        return family.names
    for name in family.names:
        if name not in former:
            former += (name,)
    return former
