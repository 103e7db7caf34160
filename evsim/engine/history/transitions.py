"""Each birth, change of family and removal, with its cause."""

from functools import partial
from typing import Any

from evsim.engine.history.spool import Spool
from evsim.engine.history.table import Table
from evsim.engine.kernel.calls import Calls
from evsim.engine.kernel.state import AgentState
from evsim.engine.processes.linear import crossing
from evsim.engine.processes.timers import Timer, function_name
from evsim.engine.time.clock import Clock
from evsim.engine.time.ticks import to_time
from evsim.model.interaction import Interaction

TRANSITION_COLUMNS = (
    *("time", "agent", "change", "before", "after"),
    *("cause", "name", "source", "target", "record"),
)
IDS = ("source", "target", "record")  # Whole numbers, which a row may lack.
BIRTH, BECOME, REMOVAL = CHANGES = ("birth", "become", "removal")
INTERACTION, UPDATE, TIMER, CROSSING = "interaction", "update", "timer", "crossing"
PROCESS, DECISION, SETUP, SCRIPT, OTHER = "process", "decision", "setup", "script", "other"
CAUSES = (INTERACTION, UPDATE, TIMER, CROSSING, PROCESS, DECISION, SETUP, SCRIPT, OTHER)

Cause = tuple[str, str | None, int | None, int | None, int | None]


class Transitions:
    """The ledger tells it of each. An `Observer` would be asked about every decision too."""

    def __init__(self, clock: Clock, calls: Calls, env: Any) -> None:
        self.rows: Spool[Any] = Spool(tuple)
        # The cause and its name, while the kernel is calling nothing.
        self.otherwise: tuple[str, str | None] = SCRIPT, None
        self._clock, self._calls, self._env = clock, calls, env

    def note(self, agent: int, before: type | None, after: type | None) -> None:
        change = BIRTH if before is None else REMOVAL if after is None else BECOME
        families = (None if cls is None else cls.__name__ for cls in (before, after))
        self.rows.append((to_time(self._clock.tick), agent, change, *families, *self._cause()))

    def table(self) -> Table:
        return Table(TRANSITION_COLUMNS, self.rows)

    def _cause(self) -> Cause:
        record, caller = self._calls.current, self._calls.caller
        if record is not None:
            target = record.targets[0].id if len(record.targets) == 1 else None
            return INTERACTION, _text(record.rule.name), record.source.id, target, record.id
        if caller is None:
            return *self.otherwise, None, None, None
        if isinstance(caller, tuple):
            return UPDATE, name_of(caller[0]), caller[1].id, None, None
        if isinstance(caller, AgentState):
            return DECISION, None, caller.id, None, None
        if not isinstance(caller, Timer):
            process = self._env.active_process
            return PROCESS, process and process.name, None, None, None
        if (declared := caller._evsim_process) is not None:
            return PROCESS, str(declared), None, None, None
        if caller.function is crossing:
            _, agent, field = caller.arguments
            return CROSSING, field, agent.id, None, None
        return TIMER, name_of(caller.function), None, None, None


def name_of(action: Any) -> str:
    """Of a function or an interaction. Never its `repr`, which may hold an address."""
    while isinstance(action, partial):
        action = action.func
    return _text(action.name if isinstance(action, Interaction) else function_name(action))


def _text(name: object) -> str:
    """A spool cannot hold a subclass of str."""
    return str.__str__(str(name))
