"""Updates: one timer for each period, which visits the agents in the schedule's order.

Under the schedule "poisson", each agent has a timer of its own for each update.
"""

from collections.abc import Callable
from copy import copy
from functools import partial
from itertools import groupby
from typing import Any

from evsim.engine.interface import AnyKernel
from evsim.engine.kernel.schedule import Order, exponential_ticks
from evsim.engine.processes.timers import start_timer
from evsim.engine.randomness.keys import label_of, tie_order
from evsim.engine.synchronous.rounds import Rounds
from evsim.engine.time.ticks import HORIZON, period_ticks
from evsim.model.errors import add_context
from evsim.model.interaction import EXCLUSIVE, Interaction
from evsim.model.row import Update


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

    def add(self, update: Update) -> None:
        self._kernel.check_update(update)
        period = period_ticks(update.every, "every")
        own = copy(update.action) if isinstance(update.action, Interaction) else update.action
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
        return True

    def meet(self, agent: Any) -> None:
        """It has been born, or has changed its family."""
        for update in self.actions:
            if self._has_own_timers(update) and self._applies(update, agent):
                self._start_own_timer(update, agent)

    def run(self, period: int) -> None:
        """This and `run_own` leave the last update's stream running, for their timer to undo."""
        due = [update for update in self._due(period) if not self._has_own_timers(update)]
        finished: set[int] = set()  # Those that have had their last update.
        everything = self._kernel.settings.schedule == "synchronous"
        for synchronous, group in groupby(due, lambda update: everything or update.synchronous):
            if not synchronous:
                self._visit([*group], finished, _perform)
                continue
            assert self._rounds is not None
            for update in group:
                perform = partial(self._rounds.update, _perform)
                self._rounds.run(partial(self._visit, [update], finished, perform))

    def run_own(self, update: Update, agent: Any) -> None:
        del self.own_timers[update][agent.id]
        if not self._applies(update, agent):
            return
        self._start_own_timer(update, agent)
        due, world = self._due(period_ticks(update.every, "every")), self._kernel.world
        streams = self._kernel.streams
        try:
            # An exclusive update still rules out those below it.
            for other in due[: due.index(update)]:
                action = self.actions[other]
                streams.running = agent._evsim, _label(other), 0
                excludes = _is_exclusive(action) and self._applies(other, agent)
                if excludes and _is_possible(action, agent, world):
                    return
            streams.running = agent._evsim, _label(update), 0
            _perform(self.actions[update], agent, world)
        except Exception as error:
            self._fail(error, update, agent)

    def _due(self, period: int) -> list[Update]:
        due = [u for u in self.actions if period_ticks(u.every, "every") == period]
        return sorted(due, key=lambda update: -update.priority)

    def _visit(self, due: list[Update], finished: set[int], perform: Callable[..., bool]) -> None:
        kernel, world = self._kernel, self._kernel.world
        families = {update: kernel.matrix.resolve(update.source) for update in due}
        agents = {a.id: a for family in set(families.values()) for a in world.agents(family)}
        labels = {update: _label(update) for update in due}
        for id in finished:
            agents.pop(id, None)
        for id in self._in_order(agents):
            agent = agents[id]
            for update in due:
                if agent.alive and isinstance(agent, families[update]) and update in self.actions:
                    kernel.streams.running = agent._evsim, labels[update], 0
                    try:
                        if perform(self.actions[update], agent, world):
                            finished.add(id)
                            break
                    except Exception as error:  # The others still get their updates.
                        self._fail(error, update, agent)

    def _in_order(self, agents: dict[int, Any]) -> list[int]:
        order = self._order
        tick = ~self._kernel.clock.process_tick  # Not the order of that instant's decisions.
        if order is None or order.is_random:
            return sorted(agents, key=lambda id: tie_order(agents[id]._evsim.key, tick))
        return sorted(agents, key=lambda id: order.of(agents[id]._evsim, tick))

    def _has_own_timers(self, update: Update) -> bool:
        return self._poisson and not update.synchronous

    def _applies(self, update: Update, agent: Any) -> bool:
        family = self._kernel.matrix.resolve(update.source)
        return agent.alive and isinstance(agent, family) and update in self.actions

    def _start_own_timer(self, update: Update, agent: Any) -> None:
        kernel, timers = self._kernel, self.own_timers.setdefault(update, {})
        if agent.id not in timers:  # One that is still running is as good as new.
            label, mean = label_of("clock", update.name), period_ticks(update.every, "every")
            delay = kernel.streams.resume(
                agent._evsim, label, exponential_ticks, kernel.random, mean
            )
            tick = min(kernel.clock.tick + delay, HORIZON + 1)
            timers[agent.id] = start_timer(kernel, tick, None, own_update, update, agent)

    def _fail(self, error: Exception, update: Update, agent: Any) -> None:
        where = f"in the update {update.name} of {agent!r} at time {self._kernel.world.now:.12g}"
        self._kernel.errors.fail(add_context(error, where))


def updates(world: Any, period: int) -> None:
    """The function of a period's timer."""
    world._evsim.updates.run(period)


def own_update(world: Any, update: Update, agent: Any) -> None:
    """The function of an agent's own timer."""
    world._evsim.updates.run_own(update, agent)


def _label(update: Update) -> int:
    return label_of("update", update.name)


def _perform(action: Any, agent: Any, world: Any) -> bool:
    """True if it is the agent's last update at this time."""
    world._evsim.calls.caller = action, agent
    if not isinstance(action, Interaction):
        action(agent, world)
        return False
    if not _is_possible(action, agent, world):
        return False
    action.effect(agent, None, world)
    return _is_exclusive(action)


def _is_possible(action: Interaction, agent: Any, world: Any) -> bool:
    return bool(action.trigger(agent, None, world) and action.prerequisite(agent, None, world))


def _is_exclusive(action: Any) -> bool:
    return isinstance(action, Interaction) and str(action.occupancy).lower() == EXCLUSIVE
