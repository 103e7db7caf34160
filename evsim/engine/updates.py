"""Updates: one timer for each period, which visits the agents in a seeded random order."""

from __future__ import annotations

from copy import copy
from typing import TYPE_CHECKING, Any

from evsim.engine.randomness import agent_salt, tie_order
from evsim.engine.ticks import period_ticks
from evsim.model.errors import add_context
from evsim.model.interaction import EXCLUSIVE, Interaction
from evsim.model.row import Update

if TYPE_CHECKING:
    from evsim.engine.world import World


class Updates:
    def __init__(self, world: World) -> None:
        self._world = world
        self.actions: dict[Update, Any] = {}  # With this run's own copy of each interaction.
        self.retired: dict[Update, Any] = {}  # Those that were removed.
        self.timers: dict[int, Any] = {}  # By period.

    def add(self, update: Update) -> None:
        world, period = self._world, period_ticks(update.every, "every")
        own = copy(update.action) if isinstance(update.action, Interaction) else update.action
        self.actions.setdefault(update, self.retired.pop(update, own))
        if period not in self.timers:
            now = world._clock._now
            self.timers[period] = world._timer(now + -now % period, period, updates, (period,))

    def remove(self, update: Update) -> bool:
        """False if it was removed already."""
        if update not in self.actions:
            return False
        # Its timer stays, so that removing and adding within an instant does not repeat a round.
        self.retired[update] = self.actions.pop(update)
        return True

    def run(self, period: int) -> None:
        world = self._world
        due = [u for u in self.actions if period_ticks(u.every, "every") == period]
        due.sort(key=lambda update: -update.priority)
        families = {update: world._definition.own(update.source) for update in due}
        agents = {a.id: a for family in set(families.values()) for a in world.agents(family)}
        key, tick = world.random._tie_key, world._clock._now
        for id in sorted(agents, key=lambda id: tie_order(agent_salt(key, id), ~tick)):
            agent = agents[id]
            for update in due:
                if agent.alive and isinstance(agent, families[update]) and update in self.actions:
                    try:
                        if _perform(self.actions[update], agent, world):
                            break
                    except Exception as error:  # The others still get their updates.
                        where = f"in the update {update.name} of {agent!r} at time {world.now:.12g}"
                        world._kernel.fail(add_context(error, where))


def updates(world: World, period: int) -> None:
    """The timer's function."""
    world._updates.run(period)


def _perform(action: Any, agent: Any, world: World) -> bool:
    """True if it is the agent's last update of this round."""
    if not isinstance(action, Interaction):
        action(agent, world)
        return False
    if not (action.trigger(agent, None, world) and action.prerequisite(agent, None, world)):
        return False
    action.effect(agent, None, world)
    return str(action.occupancy).lower() == EXCLUSIVE
