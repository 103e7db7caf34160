"""What both kernels offer to the world, the run, the ledger's queries, timers and updates.

An agent or a record that is typed Any may be the Python kernel's own object, or a compiled
kernel's view with the same attributes.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

import simpy

from evsim.engine.history.history import Life
from evsim.engine.history.records import Trace
from evsim.engine.kernel.activation import Activation
from evsim.engine.kernel.calls import Calls, Errors
from evsim.engine.kernel.ledger import Ledger
from evsim.engine.kernel.schedule import Order
from evsim.engine.kernel.state import AgentState, Family, Rule
from evsim.engine.kernel.totals import FamilyTotals, RowTotals
from evsim.engine.kernel.waiting import Waiting
from evsim.engine.layers import Motion, Observer, Tracker
from evsim.engine.matrix import Matrix
from evsim.engine.population import Population
from evsim.engine.randomness.stream import Random
from evsim.engine.settings import Settings
from evsim.engine.time.clock import Clock
from evsim.model.model import Model
from evsim.model.row import Row, Update
from evsim.model.space import Space


class AnyPopulation(Protocol):
    motion: Motion | None
    tracker: Tracker | None

    @property
    def space(self) -> Space: ...
    def members(self, family: Family) -> Iterable[Any]: ...
    def agents(self, family: Family) -> list[Any]: ...
    def count(self, family: Family) -> int: ...
    def values(self, family: Family, field: str) -> Any: ...
    def tile(self, family: Family) -> Sequence[Any]: ...
    def move(self, agent: Any, x: Any, y: Any) -> None: ...
    def search(self, family: Family, within: Any, varying: bool = ...) -> Callable[[Any], Any]: ...


class AnyHistory(Protocol):
    roles: dict[int, Any]

    @property
    def lives(self) -> Sequence[Life]: ...
    def size(self) -> tuple[int, int, int]: ...
    def trace(self, now: int) -> Trace: ...


class AnyLedger(Protocol):
    @property
    def history(self) -> AnyHistory | None: ...
    @property
    def holds(self) -> object: ...  # True while a kept hold is open.
    def row_totals(self, rule: Rule) -> RowTotals: ...
    def family_totals(self, family: Family) -> FamilyTotals: ...
    def waiters(self, rule: Rule) -> Iterable[Any]: ...


class AnyActivation(Protocol):
    def advance(self, until: int) -> None: ...
    def note_dead(self) -> None: ...


class AnyChanges(Protocol):
    def add_row(self, row: Any, who: Any, as_target: bool) -> None: ...
    def remove_row(self, row: Any, who: Any, as_target: bool) -> list[Row | Update]: ...
    def scope(self, who: Any) -> Any: ...
    def become(self, agent: Any, family: Family, given: dict[str, Any]) -> None: ...


class AnyUpdates(Protocol):
    actions: dict[Update, Any]
    removed: dict[Update, Any]
    timers: dict[int, Any]

    def add(self, update: Update) -> None: ...
    def remove(self, update: Update) -> bool: ...


class AnyKernel(Protocol):
    world: Any
    settings: Settings
    observers: list[Observer]
    errors: Errors
    clock: Clock
    random: Random
    calls: Calls
    matrix: Matrix

    @property
    def env(self) -> simpy.Environment: ...
    @property
    def population(self) -> AnyPopulation: ...
    @property
    def ledger(self) -> AnyLedger: ...
    @property
    def activation(self) -> AnyActivation: ...
    @property
    def changes(self) -> AnyChanges: ...
    @property
    def updates(self) -> AnyUpdates: ...
    def install(self, model: Model) -> None: ...
    def get_ready(self) -> None: ...
    def check_function(self, function: Any) -> None:
        """Refuse the function of a timer or an update, if it would go wrong in this kernel."""

    def spawn(self, family: Family, x: float, y: float, values: dict[str, Any]) -> Any: ...
    def remove(self, agent: Any) -> None: ...
    def interrupt(self, agent: Any) -> None: ...
    def release(self, agent: Any) -> None: ...
    def wake(self, agent: Any) -> None: ...
    def ask_if_asleep(self, agent: Any) -> None: ...


class FullKernel(Protocol):
    """What a change of targets or of an agent's family needs too. Only the Python kernel has it."""

    population: Population
    ledger: Ledger
    waiting: Waiting
    activation: Activation
    order: Order

    def announce(self, agent: AgentState) -> None: ...
    def abort_unfit(self, agent: AgentState, before: Family) -> None: ...
