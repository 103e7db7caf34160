"""Counting the forbidden overlaps of a whole run, whatever part of it is recorded."""

from math import comb

from evsim.engine.kernel.state import AgentState, OpenRecord
from evsim.engine.kernel.totals import OPEN
from evsim.engine.layers import Observer
from evsim.model.interaction import EXCLUSIVE
from evsim.simulation import Simulation
from evsim.study.explain.explanation import kernel_of


class OverlapCount(Observer):
    """As the audit counts them: one for each pair of records in each agent. It joins at time 0."""

    def __init__(self, simulation: Simulation) -> None:
        # The ledger refuses a second claim, so only an engine that holds no target has any.
        possible = simulation._evsim.settings.holding is False
        self.known = not (possible and simulation._evsim.compiled)
        self.total = 0
        self._holds: dict[AgentState, set[OpenRecord]] = {}
        self._new: dict[AgentState, set[OpenRecord]] = {}  # Those of them from this instant.
        if possible and self.known:
            kernel_of(simulation).observers.append(self)

    def record_changed(self, record: OpenRecord) -> None:
        targets = record.targets if record.rule.occupancy == EXCLUSIVE else ()
        for agent in (record.source, *targets):
            holds = self._holds.setdefault(agent, set())
            if record.outcome is not OPEN:
                holds.discard(record)
                if not holds:
                    del self._holds[agent]
            elif record not in holds:
                holds.add(record)
                self._new.setdefault(agent, set()).add(record)

    def leaving_instant(self) -> None:
        for agent, new in self._new.items():
            if len(holds := self._holds.get(agent, set())) > 1:
                self.total += comb(len(holds), 2) - comb(len(holds - new), 2)
        self._new = {}
