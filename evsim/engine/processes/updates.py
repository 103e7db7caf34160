"""Updates: one timer for each period, which visits the agents in the schedule's order.

Under the schedule "poisson", each agent has a timer of its own for each update.
"""

from copy import copy
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import Any, Final

import numpy as np

from evsim.engine.interface import AnyKernel
from evsim.engine.kernel.schedule import Order, exponential_ticks
from evsim.engine.processes.timers import start_timer
from evsim.engine.randomness.keys import MASK, MIX_1, MIX_2, label_of, tie_order
from evsim.engine.synchronous.rounds import Rounds
from evsim.engine.time.ticks import HORIZON, period_ticks
from evsim.model.errors import add_context
from evsim.model.interaction import EXCLUSIVE, Interaction, own_method
from evsim.model.row import Update

_WORTH_AN_ARRAY: Final = 24  # Agents.
_KEY: Final = attrgetter("_evsim.key")


class Due:
    """An update, with all that is the same for each agent worked out once."""

    def __init__(self, update: Update, action: Any, family: Any) -> None:
        self.update = update
        self.action = action
        self.family = family
        self.label = label_of("update", update.name)
        self.is_function = not isinstance(action, Interaction)
        self.is_exclusive = not self.is_function and str(action.occupancy).lower() == EXCLUSIVE
        self.trigger: Any = None if self.is_function else own_method(action, "trigger")
        self.prerequisite: Any = None if self.is_function else own_method(action, "prerequisite")

    def is_possible(self, agent: Any, world: Any) -> bool:
        if self.trigger is not None and not self.trigger(agent, None, world):
            return False
        return self.prerequisite is None or bool(self.prerequisite(agent, None, world))

    def perform(self, action: Any, agent: Any, world: Any) -> bool:
        """True if it is the agent's last update at this time."""
        if self.is_function:
            action(agent, world)
            return False
        if not self.is_possible(agent, world):
            return False
        action.effect(agent, None, world)
        return self.is_exclusive


class Updates:
    """A compiled kernel has no `order` and no `rounds`."""

    def __init__(
        self, kernel: AnyKernel, order: Order | None = None, rounds: Rounds | None = None
    ) -> None:
        self._kernel = kernel
        self._order = order
        self._rounds = rounds
        self._poisson = kernel.settings.schedule == "poisson"
        self.actions: dict[Update, Any] = {}  # With this run's own copy of each interaction.
        self.removed: dict[Update, Any] = {}
        self.timers: dict[int, Any] = {}  # By period.
        self.own_timers: dict[Update, dict[int, Any]] = {}  # Then by the agent's id.
        self._by_period: dict[int, list[Due]] = {}  # Emptied at each change to `actions`.

    def add(self, update: Update) -> None:
        self._kernel.check_update(update)
        period = period_ticks(update.every, "every")
        own = copy(update.action) if isinstance(update.action, Interaction) else update.action
        self._by_period = {}
        self.actions.setdefault(update, self.removed.pop(update, own))
        if self._has_own_timers(update):
            for agent in self._kernel.world.agents(update.source):
                self._start_own_timer(update, agent)
        elif period not in self.timers:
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
        self._by_period = {}
        return True

    def meet(self, agent: Any) -> None:
        """It has been born, or has changed its family."""
        for update in self.actions:
            if self._has_own_timers(update) and self._applies(update, agent):
                self._start_own_timer(update, agent)

    def run(self, period: int) -> None:
        """This and `run_own` leave the last update's stream running, for their timer to undo."""
        due = [each for each in self.due(period) if not self._has_own_timers(each.update)]
        finished: set[int] = set()  # Those that have had their last update.
        everything = self._kernel.settings.schedule == "synchronous"
        for synchronous, group in groupby(due, lambda each: everything or each.update.synchronous):
            if not synchronous:
                self._visit([*group], finished, None)
                continue
            assert self._rounds is not None
            for each in group:
                self._rounds.run(partial(self._visit, [each], finished, self._rounds))

    def run_own(self, update: Update, agent: Any) -> None:
        del self.own_timers[update][agent.id]
        if not self._applies(update, agent):
            return
        period = self._start_own_timer(update, agent)
        world, streams = self._kernel.world, self._kernel.streams
        try:
            for each in self.due(period):
                streams.running = agent._evsim, each.label, 0
                if each.update is update:
                    self._kernel.calls.caller = each.action, agent
                    each.perform(each.action, agent, world)
                    return
                # An exclusive update still rules out those below it.
                excludes = each.is_exclusive and self._applies(each.update, agent)
                if excludes and each.is_possible(agent, world):
                    return
        except Exception as error:
            self.fail(error, update, agent)

    def due(self, period: int) -> list[Due]:
        """By falling priority. It is the same list until an update is added or removed."""
        due = self._by_period.get(period)
        if due is None:
            resolve = self._kernel.matrix.resolve
            found = [u for u in self.actions if period_ticks(u.every, "every") == period]
            found.sort(key=lambda update: -update.priority)
            due = self._by_period[period] = [
                Due(u, self.actions[u], resolve(u.source)) for u in found
            ]
        return due

    def _visit(self, due: list[Due], finished: set[int], rounds: Rounds | None) -> None:
        world, families = self._kernel.world, {each.family for each in due}
        if len(families) == 1 and not finished:
            agents: list[Any] = world.agents(due[0].family)
        else:
            by_id = {a.id: a for family in families for a in world.agents(family)}
            agents = [agent for id, agent in by_id.items() if id not in finished]
        self.perform(self._in_order(agents), due, finished, rounds)

    def perform(
        self, agents: list[Any], due: list[Due], finished: set[int], rounds: Rounds | None
    ) -> None:
        """Give each agent its updates, in that order."""
        kernel, actions = self._kernel, self.actions
        world, streams, calls = kernel.world, kernel.streams, kernel.calls
        for agent in agents:
            for each in due:
                state: Any = agent._evsim
                if state.alive and isinstance(agent, each.family) and each.update in actions:
                    action = each.action
                    streams.running = state, each.label, 0
                    calls.caller = action, agent
                    try:
                        if rounds is not None:
                            last = rounds.update(each.perform, action, agent, world)
                        elif each.is_function:  # Speed: `perform`, written out.
                            action(agent, world)
                            continue
                        else:
                            last = each.perform(action, agent, world)
                    except Exception as error:  # The others still get their updates.
                        self.fail(error, each.update, agent)
                        continue
                    if last:
                        finished.add(state.id)
                        break

    def _in_order(self, agents: list[Any]) -> list[Any]:
        order = self._order
        tick = ~self._kernel.clock.process_tick  # Not the order of that instant's decisions.
        if order is None or order.is_random:
            return [*map(agents.__getitem__, in_tie_order([*map(_KEY, agents)], tick))]
        return sorted(agents, key=lambda agent: order.of(agent._evsim, tick))

    def _has_own_timers(self, update: Update) -> bool:
        return self._poisson and not update.synchronous

    def _applies(self, update: Update, agent: Any) -> bool:
        family = self._kernel.matrix.resolve(update.source)
        return agent.alive and isinstance(agent, family) and update in self.actions

    def _start_own_timer(self, update: Update, agent: Any) -> int:
        """Gives the update's period."""
        kernel, timers = self._kernel, self.own_timers.setdefault(update, {})
        mean = period_ticks(update.every, "every")
        if agent.id not in timers:  # One that is still running is as good as new.
            label = label_of("clock", update.name)
            delay = kernel.streams.resume(
                agent._evsim, label, exponential_ticks, kernel.random, mean
            )
            tick = min(kernel.clock.tick + delay, HORIZON + 1)
            timers[agent.id] = start_timer(kernel, tick, None, own_update, update, agent)
        return mean

    def fail(self, error: BaseException, update: Update, agent: Any) -> None:
        where = f"in the update {update.name} of {agent!r} at time {self._kernel.world.now:.12g}"
        self._kernel.errors.fail(add_context(error, where))


def updates(world: Any, period: int) -> None:
    """The function of a period's timer."""
    world._evsim.updates.run(period)


def own_update(world: Any, update: Update, agent: Any) -> None:
    """The function of an agent's own timer."""
    world._evsim.updates.run_own(update, agent)


def in_tie_order(keys: list[Any], tick: int) -> list[int]:
    """The places of the keys, in the order of `tie_order`."""
    if len(keys) < _WORTH_AN_ARRAY:
        return sorted(range(len(keys)), key=lambda place: tie_order(keys[place], tick))
    # Speed: `tie_order`, written out for all at once.
    z: Any = np.fromiter(map(MASK.__and__, keys), np.uint64, len(keys))
    z = (z ^ np.uint64(tick & MASK)) * np.uint64(MIX_1 & MASK)
    places: list[int] = np.argsort((z ^ z >> np.uint64(32)) * np.uint64(MIX_2 & MASK)).tolist()
    return places
