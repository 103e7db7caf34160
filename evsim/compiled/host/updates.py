"""Updates in a compiled run. Those of one period run as machine code if all of them compile."""

from ctypes import addressof
from time import perf_counter
from types import MethodType
from typing import Any

from evsim.compiled import layout
from evsim.compiled.dependencies import TimerFunction
from evsim.compiled.host.memory import view, words_at
from evsim.compiled.host.time_spent import UPDATES
from evsim.engine.processes.updates import Due, Updates
from evsim.engine.time.ticks import period_ticks
from evsim.model.errors import add_context
from evsim.model.interaction import Interaction, own_method
from evsim.model.row import Update


def _passed_on(name: str) -> Any:
    return property(
        lambda self: getattr(self.plain, name), lambda self, new: setattr(self.plain, name, new)
    )


class CompiledUpdates:
    """`plain` keeps the timers, and under the schedule "poisson" it does everything."""

    actions = _passed_on("actions")
    removed = _passed_on("removed")
    timers = _passed_on("timers")

    def __init__(self, kernel: Any) -> None:
        self.plain = Updates(kernel)
        self.run_own = self.plain.run_own
        self._kernel = kernel
        self._runtime = kernel.runtime
        self._by_period: dict[int, list[tuple[Due, Any]]] = {}  # Each with its `layout.Visit`.
        self._visits: dict[Update, tuple[Due, Any]] = {}
        self._due: list[tuple[Due, Any]] = []  # Those in hand.

    def add(self, update: Update) -> None:
        self._by_period = {}
        self.plain.add(update)

    def remove(self, update: Update) -> bool:
        self._by_period = {}
        return self.plain.remove(update)

    def run(self, period: int) -> None:
        runtime, spent = self._runtime, self._kernel.activation.time_spent
        if period not in self._by_period:
            found = [u for u in self.actions if period_ticks(u.every, "every") == period]
            found.sort(key=lambda update: -update.priority)
            self._by_period[period] = [*map(self._visit_for, found)]
        if self._due is not (due := self._by_period[period]):
            self._due = due
            runtime.memory.fill(runtime.k.visits, [addressof(raw) for _, raw in due])
        runtime.lead()
        runtime.core.list_visited()
        visited = view(layout.Vector, runtime.k.visited)
        if visited.size and self._connect(visited.size):
            self._kernel.get_ready()
            began = perf_counter()
            self._kernel.call_core(runtime.core.run_updates)
            spent.move_to_core(UPDATES, perf_counter() - began)
        else:
            self._run_in_python(words_at(visited.data, 4 * visited.size)[3::4].tolist())

    def with_place(self, error: BaseException, number: int, agent: Any) -> BaseException:
        name, now = [*self._visits][number].name, self._kernel.world.now
        return add_context(error, f"in the update {name} of {agent!r} at time {now:.12g}")

    def _visit_for(self, update: Update) -> tuple[Due, Any]:
        if update not in self._visits:
            family = self._runtime.family(update.source)
            due = Due(update, self.actions[update], family.cls)
            self._visits[update] = (
                due,
                self._runtime.memory.new(
                    layout.Visit,
                    number=len(self._visits),
                    family=addressof(family.raw),
                    label=due.label,
                    is_exclusive=due.is_exclusive,
                ),
            )
        return self._visits[update]

    def _connect(self, calls: int) -> bool:
        """Give the visits their code, if all have it or are worth compiling."""
        timers = self._kernel.timers
        wanted = [(raw, each) for due, raw in self._due for each in _functions(due)]
        worth = [timers.code.is_worth_trying(each.function, calls) for _, each in wanted]
        if not all(worth):
            return False
        for raw, each in wanted:
            if (call := timers.code.compiled(each)) is None:
                self._kernel.activation.time_spent.of_updates[each.function] = None
                return False
            setattr(raw, "action" if each.role == "effect" else each.role, call.hook)
        if timers.code.is_out_of_date():  # One of them has brought in a family.
            timers.hand_back_all()
            return self._connect(0)
        return True

    def _run_in_python(self, addresses: list[int]) -> None:
        kernel, due, actions = self._kernel, self._due, self.actions
        for agent in [*map(self._runtime.proxies.at, addresses)]:
            for each, raw in due:
                if agent.alive and isinstance(agent, each.family) and each.update in actions:
                    kernel.streams.running = agent._evsim, each.label, 0
                    try:
                        if each.perform(each.action, agent, kernel.world):
                            break
                    except Exception as error:  # The others still get their updates.
                        kernel.errors.fail(self.with_place(error, raw.number, agent))


def _functions(due: Due) -> list[TimerFunction]:
    roles = ["action"] if due.is_function else ["trigger", "prerequisite", "effect"]
    found = []
    for role in roles:
        function: Any = due.action if due.is_function else own_method(due.action, role)
        if isinstance(function, MethodType) and isinstance(owner := function.__self__, Interaction):
            found.append(TimerFunction(role, function.__func__, (), due.family, owner))  # type: ignore[arg-type]
        elif function is not None:
            found.append(TimerFunction(role, function, (), due.family))
    return found
