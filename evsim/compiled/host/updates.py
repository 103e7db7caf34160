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
        self._visits: dict[Update, Any] = {}  # Each `layout.Visit`.
        self._due: list[Due] = []  # Those in hand,
        self._wanted: list[tuple[Any, TimerFunction]] = []  # and their functions, with the visits.

    def add(self, update: Update) -> None:
        self.plain.add(update)

    def remove(self, update: Update) -> bool:
        return self.plain.remove(update)

    def run(self, period: int) -> None:
        runtime, spent = self._runtime, self._kernel.activation.time_spent
        if self._due is not (due := self.plain.due(period)):
            visits = [*map(self._visit_for, due)]
            runtime.memory.fill(runtime.k.visits, [*map(addressof, visits)])
            pairs = zip(visits, map(_functions, due), strict=True)
            self._due, self._wanted = due, [(raw, f) for raw, found in pairs for f in found]
        runtime.lead()
        runtime.core.list_visited()
        visited = view(layout.Vector, runtime.k.visited)
        if visited.size and self._connect(visited.size):
            self._kernel.get_ready()
            began = perf_counter()
            self._kernel.call_core(runtime.core.run_updates)
            spent.move_to_core(UPDATES, perf_counter() - began)
        else:
            addresses = words_at(visited.data, 4 * visited.size)[3::4].tolist()
            self.plain.perform(runtime.proxies.all_at(addresses), due, set(), None)

    def fail(self, error: BaseException, number: int, agent: Any) -> None:
        self.plain.fail(error, [*self._visits][number], agent)

    def _visit_for(self, due: Due) -> Any:
        if due.update not in self._visits:
            self._visits[due.update] = self._runtime.memory.new(
                layout.Visit,
                number=len(self._visits),
                family=addressof(self._runtime.family(due.family).raw),
                label=due.label,
                is_exclusive=due.is_exclusive,
            )
        return self._visits[due.update]

    def _connect(self, calls: int) -> bool:
        """Give the visits their code, if all have it or are worth compiling."""
        timers, wanted = self._kernel.timers, self._wanted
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
