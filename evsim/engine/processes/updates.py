"""Updates: one timer for each period, which visits the agents in the schedule's order."""

from copy import copy
from typing import Any

from evsim.engine.interface import AnyKernel
from evsim.engine.kernel.schedule import Order
from evsim.engine.processes.timers import start_timer
from evsim.engine.randomness.stream import agent_salt, tie_order
from evsim.engine.time.ticks import period_ticks
from evsim.model.errors import add_context
from evsim.model.interaction import EXCLUSIVE, Interaction
from evsim.model.row import Update


class Updates:
    def __init__(self, kernel: AnyKernel, order: Order | None = None) -> None:
        self._order = order
        self._kernel = kernel
        self.actions: dict[Update, Any] = {}  # With this run's own copy of each interaction.
        self.removed: dict[Update, Any] = {}
        self.timers: dict[int, Any] = {}  # By period.

    def add(self, update: Update) -> None:
        self._kernel.check_function(update.action)
        period = period_ticks(update.every, "every")
        own = copy(update.action) if isinstance(update.action, Interaction) else update.action
        self.actions.setdefault(update, self.removed.pop(update, own))
        if period not in self.timers:
            now = self._kernel.clock.process_tick
            self.timers[period] = start_timer(
                self._kernel, now + -now % period, period, updates, period
            )

    def remove(self, update: Update) -> bool:
        """False if it was removed already."""
        if update not in self.actions:
            return False
        # Its timer stays, so that removing and adding within an instant does not repeat a round.
        self.removed[update] = self.actions.pop(update)
        return True

    def run(self, period: int) -> None:
        kernel, world = self._kernel, self._kernel.world
        due = [u for u in self.actions if period_ticks(u.every, "every") == period]
        due.sort(key=lambda update: -update.priority)
        families = {update: kernel.matrix.resolve(update.source) for update in due}
        agents = {a.id: a for family in set(families.values()) for a in world.agents(family)}
        for id in self._in_order(agents):
            agent = agents[id]
            for update in due:
                if agent.alive and isinstance(agent, families[update]) and update in self.actions:
                    try:
                        if _perform(self.actions[update], agent, world):
                            break
                    except Exception as error:  # The others still get their updates.
                        where = f"in the update {update.name} of {agent!r} at time {world.now:.12g}"
                        kernel.errors.fail(add_context(error, where))

    def _in_order(self, agents: dict[int, Any]) -> list[int]:
        order, key = self._order, self._kernel.random.tie_key
        tick = ~self._kernel.clock.process_tick  # Not the order of that instant's decisions.
        if order is None or order.is_random:
            return sorted(agents, key=lambda id: tie_order(agent_salt(key, id), tick))
        return sorted(agents, key=lambda id: order.of(agents[id]._evsim, tick))


def updates(world: Any, period: int) -> None:
    """The timer's function."""
    world._evsim.updates.run(period)


def _perform(action: Any, agent: Any, world: Any) -> bool:
    """True if it is the agent's last update of this round."""
    world._evsim.calls.caller = action, agent
    if not isinstance(action, Interaction):
        action(agent, world)
        return False
    if not (action.trigger(agent, None, world) and action.prerequisite(agent, None, world)):
        return False
    action.effect(agent, None, world)
    return str(action.occupancy).lower() == EXCLUSIVE
