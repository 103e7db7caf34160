"""The world: all that a model's code can see and do."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import simpy

from evsim.engine import actions
from evsim.engine.history.queries import LedgerQueries, Rows
from evsim.engine.history.records import Current, record_values, stored_record
from evsim.engine.interface import AnyKernel
from evsim.engine.kernel.state import Family
from evsim.engine.output.missing import Looks, note_empty
from evsim.engine.output.summary import observe
from evsim.engine.processes.timers import Timer, start_timer
from evsim.engine.randomness.stream import NamedRandom, Random
from evsim.engine.time.step_time import plain
from evsim.engine.time.ticks import period_ticks, to_time
from evsim.model.agent import READ_ONLY, Agent
from evsim.model.errors import ModelError, brief, cannot_copy, suggest
from evsim.model.reach import Within
from evsim.model.row import Row, Update

A = TypeVar("A", bound=Agent)
Whom = Agent | type[Agent] | None


class World:
    """Handed to setup, to an interaction's methods, to timers and to measures."""

    def __init__(self, new_kernel: Callable[["World"], AnyKernel]) -> None:
        self._evsim = kernel = new_kernel(self)
        self._evsim_places = actions.Places(kernel)
        self._evsim_empty_looks: Looks | None = None  # While a measure is being read.
        self.random: Random = kernel.random
        self.env: simpy.Environment = kernel.env
        self.ledger = LedgerQueries(kernel)

    def __reduce__(self) -> NoReturn:
        raise cannot_copy("A world")

    if TYPE_CHECKING:

        @property
        def now(self) -> float:
            """The time."""
            return 0.0

    else:  # Speed: attrgetter reads without a Python call.
        now = property(attrgetter("_evsim.clock.now"), doc="The time.")

    @property
    def current(self) -> Current:
        """Inside `begin`, `effect` and `abandon`: this interaction's record so far.

        After an interruption, `decided`, `start` and `duration` are still the first ones.
        """
        kernel = self._evsim
        if (record := kernel.calls.current) is None:
            raise ModelError("world.current exists only inside begin, effect and abandon.")
        stored, start, due = stored_record(record, kernel.clock.tick), record.start, record.due
        duration = 0.0 if start is None or due is None else to_time(due - start)
        if record.resumes is not None and (request := record.request) is not None:
            stored = stored._replace(decided=request.first_decided, start=request.first_start)
            duration = to_time(request.duration)
        return Current(*record_values(record.id, stored, kernel.matrix.rules), duration)  # type: ignore[call-arg]

    def stream(self, name: str) -> Random:
        """The run's one stream of that name. It has the methods of `world.random`."""
        if not isinstance(name, str):
            raise ModelError(f"world.stream takes a name, such as 'weather', not {name!r}.")
        return NamedRandom(self, name)

    # Agents.

    def spawn(
        self, family: type[A], /, at: Agent | tuple[float, ...] | None = None, **fields: Any
    ) -> A:
        """Make an agent at a point, at another agent's position, or at (0, 0)."""
        agent: A = actions.spawn(self._evsim, family, at, fields)
        return agent

    def tile(self, family: type[A], /) -> Sequence[A]:
        """Make one agent at the centre of each unit cell, a row at a time from y = 0."""
        kernel = self._evsim
        kernel.clock.check_writable("spawn an agent")
        return kernel.population.tile(kernel.matrix.family(family))

    def remove(self, a: Agent) -> None:
        """Take an agent out of the world. Removing it again does nothing."""
        actions.remove(self._evsim, a)

    def agents(self, family: type[A]) -> list[A]:
        """The living members of a family and of its subclasses, as a new list in id order."""
        return self._evsim.population.agents(_looked_at(self, family))

    def count(self, family: type[Agent]) -> int:
        """How many living members a family has, with its subclasses."""
        return self._evsim.population.count(_looked_at(self, family))

    def values(self, family: type[Agent], field: str) -> Any:
        """One field of every living member, as a new numpy array in id order."""
        kind = _looked_at(self, family)
        known = [*kind.fields.names, *READ_ONLY]
        if field not in known and not hasattr(family, field):
            raise ModelError(f"{family.__name__} has no field {field!r}. {suggest(field, known)}")
        return self._evsim.population.values(kind, field)

    def become(self, a: Agent, family: type[Agent], /, **fields: Any) -> None:
        """Change an agent's family. It keeps its id, its place and its fields.

        An interaction under way is aborted if the agent leaves the row's family before the effect.
        The fields that it lacks take the new family's defaults, and `fields` sets any.
        """
        actions.become(self._evsim, a, family, fields)

    def set_rate(self, a: Agent, field: str, rate: float) -> None:
        """From now on, let one of the agent's `Linear` fields change by `rate` per unit of time."""
        linear = self._evsim.matrix.state_of(a).family.fields.linear
        if field not in linear:
            raise ModelError(f"{a!r} has no Linear field {field!r}. {suggest(field, linear)}")
        if (open_round := self._evsim.clock.open_round) is None:
            linear[field].set_rate(a, rate)
        else:
            self._evsim.clock.check_writable(f"set {field}, which is Linear")
            open_round.draft.set_rate(a, field, rate)

    # The matrix.

    def add_row(self, row: Row | Update, who: Whom = None, *, target: Whom = None) -> None:
        """Give a row to its source family, or only to `who`: an agent or a subfamily.

        A `target`, or a `who` that can only be one, can undergo it from now on. Sources that were
        asleep are asked now. Adding a row again changes nothing.
        """
        kernel = self._evsim
        actions.check_matrix_can_change(kernel, "add_row")
        actions.change(
            kernel, kernel.changes.add_row, row, actions.one_side(who, target), target is not None
        )

    def remove_row(
        self, row: Rows | Update, who: Whom = None, *, target: Whom = None
    ) -> list[Row | Update]:
        """Take a row from everybody, or only from `who`. Gives those taken, for adding again.

        An interaction's class or name means all its rows and updates. A `target`, or a `who` that
        is the source of none of them, can no longer undergo them. What is under way goes on, and
        waits that have lost their row or their candidates are cancelled.
        """
        kernel = self._evsim
        actions.check_matrix_can_change(kernel, "remove_row")
        side = actions.one_side(who, target)
        return actions.change(kernel, kernel.changes.remove_row, row, side, target is not None)

    def rows(self, who: Agent | type[Agent]) -> list[Row]:
        """The rows that an agent or a family has now, by falling priority, then rates."""
        matrix = self._evsim.matrix
        scope = self._evsim.changes.scope(who) or matrix.family(who)
        has = scope.has if isinstance(who, type) else partial(matrix.has, scope)
        rated = [rule for rule in matrix.rules if rule.row.rate is not None and has(rule)]
        return [rule.row for level in (*scope.levels, rated) for rule in level]

    # Space. The sides are not properties, so that a model may keep its own under those names.

    @cached_property
    def width(self) -> float:
        """Of the space."""
        return self._evsim.population.space.width

    @cached_property
    def height(self) -> float:
        """Of the space."""
        return self._evsim.population.space.height

    def near(self, a: Agent, family: type[A], within: Within) -> list[A]:
        """The other members of a family in reach of `a`, in id order. `within` is as in a row."""
        if self._evsim_empty_looks is not None:
            _looked_at(self, family)
        return self._evsim_places.near(a, family, within)

    def distance(self, a: Agent, b: Agent) -> float:
        """The length of the shortest way from `a` to `b`. If walls leave none, it is infinite."""
        length: float = self._evsim_places.distance(a, b)
        return length

    def bearing(self, a: Agent, b: Agent) -> float:
        """The heading of the shortest way from `a` to `b`, from -pi to pi."""
        state_of = self._evsim.matrix.state_of
        return self._evsim.population.space.bearing(state_of(a).point(), state_of(b).point())

    def move(self, a: Agent, x: float, y: float) -> None:
        """Put an agent at (x, y), wrapped on a torus and clamped in a box."""
        self._evsim_places.move(a, x, y)

    def forward(self, a: Agent, d: float) -> None:
        """Move an agent a distance `d` along its heading."""
        self._evsim_places.forward(a, d)

    # Time.

    def at(self, time: float, fn: Callable[..., object], *args: Any) -> Timer:
        """Call `fn(world, *args)` at a time. The handle has `cancel()`."""
        kernel, late = self._evsim, self._evsim.clock.late_event
        # Only a timer that sets itself again makes up for its lag. Any other may be a deadline,
        # which `fn` must find to have passed.
        time = (
            actions.as_given(kernel, time)
            if isinstance(late, Timer) and late.calls(fn)
            else plain(time)
        )
        tick = kernel.clock.coming(time, "The time given to world.at")
        return start_timer(kernel, tick, None, fn, *args)._evsim_take_stream()

    def after(self, delay: float, fn: Callable[..., object], *args: Any) -> Timer:
        """Call `fn(world, *args)` after a delay. The handle has `cancel()`."""
        kernel = self._evsim
        tick = kernel.clock.after(actions.as_given(kernel, delay), "The delay given to world.after")
        return start_timer(kernel, tick, None, fn, *args)._evsim_take_stream()

    def every(self, period: float, fn: Callable[..., object], *args: Any) -> Timer:
        """Call `fn(world, *args)` now and then at each period. The handle has `cancel()`."""
        ticks = period_ticks(period, "The period given to world.every")
        now = self._evsim.clock.process_tick
        return start_timer(self._evsim, now, ticks, fn, *args)._evsim_take_stream()

    # Claims.

    def wake(self, a: Agent) -> None:
        """As soon as the agent is free, show it to the waiters and then ask it to decide."""
        actions.act(self._evsim, self._evsim.wake, a, "wake an agent")

    def interrupt(self, a: Agent) -> None:
        """Cut short the interaction or wait that holds the agent, interruptible or not."""
        actions.act(self._evsim, self._evsim.interrupt, a, "interrupt an agent")

    def release(self, a: Agent) -> None:
        """End the hold on an agent that an interaction with `keeps` left behind."""
        actions.act(self._evsim, self._evsim.release, a, "release an agent")

    # Duty.

    def off_duty(self, a: Agent, reason: str = "off", interrupt: bool = False) -> None:
        """Until `on_duty` with the same reason, the agent is nobody's target and decides nothing.

        It first finishes what holds it, unless `interrupt` is set.
        """
        if interrupt not in (True, False):
            raise ModelError(f"interrupt must be True or False, not {brief(interrupt)}.")
        kernel = self._evsim
        actions.change_duty(
            kernel, partial(kernel.off_duty, interrupt=bool(interrupt)), a, reason, interrupt
        )
        if kernel.clock.open_round is not None and a.alive and a._evsim.off is None:
            raise ModelError(
                "A newborn cannot go off duty in the synchronous round that spawns it. Do that "
                "once the round is over, with world.after(0, ...)."
            )

    def on_duty(self, a: Agent, reason: str = "off") -> None:
        """End one reason for being off duty. The agent is on duty when none is left."""
        actions.change_duty(self._evsim, self._evsim.on_duty, a, reason)

    def is_on_duty(self, a: Agent) -> bool:
        """False from `off_duty` on, though it may still be finishing, and once it is removed."""
        state = self._evsim.matrix.state_of(a)
        return bool(state.alive and state.off is None)

    # Statistics.

    def observe(self, name: str, value: float) -> None:
        """Add a number to the statistics `name.mean`, `name.p95` and so on. True counts as 1."""
        observe(self._evsim, name, value)


# This is not a method, as a model may keep what it likes on the world, under any name.
def _looked_at(world: World, family: type[Agent]) -> Family:
    found = world._evsim.matrix.family(family)
    if world._evsim_empty_looks is not None and not world._evsim.population.count(found):
        note_empty(world._evsim_empty_looks)
    return found
