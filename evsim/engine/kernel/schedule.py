"""Who goes first among those that are due at one instant, and the lengths of "poisson"."""

from evsim.engine.kernel.state import AgentState, Family
from evsim.engine.randomness.keys import tie_order
from evsim.engine.randomness.stream import Random
from evsim.engine.settings import Schedule


def exponential_ticks(random: Random, mean: int) -> int:
    """Zero stays zero, and any other length is at least a tick."""
    return max(round(random.exponential(float(mean))), 1) if mean else 0


class Order:
    """Of decisions, offers, updates and the sources of rates."""

    def __init__(self, schedule: Schedule) -> None:
        self.by_id = schedule == "fixed"
        self.by_family = schedule == "by_family" or isinstance(schedule, tuple)
        self.is_random = not (self.by_id or self.by_family)
        self.bits = 96 if self.by_family else 64  # No place needs more.
        self.named: tuple[type | str, ...] = schedule if isinstance(schedule, tuple) else ()
        self.ranks: dict[Family, int] = {}

    def of(self, agent: AgentState, tick: int) -> int:
        """The agent's place."""
        if self.by_id:
            return agent.id
        place = tie_order(agent.key, tick)
        return place + (self.ranks[agent.family] << 64) if self.by_family else place

    def meet(self, family: Family) -> None:
        """It has a member. It goes with the nearest family that is named, or else last so far."""
        if family not in self.ranks:
            resolve = family.kernel.matrix.resolve
            named = [resolve(cls) for cls in self.named]
            known = [each for kind in family.lineage for each in (kind.cls, kind.cls.__name__)]
            places = [named.index(each) for each in known if each in named]
            self.ranks[family] = places[0] if places else len(named) + len(self.ranks)
