"""The world: all that a model's code can see and do."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from math import cos, inf, sin
from typing import Any, NoReturn, TypeVar

import simpy

from evsim.engine.history.queries import LedgerQueries, Rows
from evsim.engine.history.records import Current, record_values, stored_record
from evsim.engine.interface import AnyKernel
from evsim.engine.kernel.state import Family
from evsim.engine.output.missing import Looks, note_empty
from evsim.engine.output.summary import observe
from evsim.engine.processes.timers import Timer, start_timer
from evsim.engine.randomness.stream import NamedRandom, Random
from evsim.engine.time.step_time import plain
from evsim.engine.time.ticks import TICKS_AS_FLOAT, period_ticks, to_time
from evsim.model import checks
from evsim.model.agent import READ_ONLY, Agent
from evsim.model.errors import ModelError, brief, cannot_copy, suggest
from evsim.model.reach import Within, check_reach
from evsim.model.row import Row, Update

A = TypeVar("A", bound=Agent)
T = TypeVar("T")
Whom = Agent | type[Agent] | None


class World:
    """Handed to setup, to an interaction's methods, to timers and to measures."""

    def __init__(self, new_kernel: Callable[["World"], AnyKernel]) -> None:
        self._evsim = kernel = new_kernel(self)
        self._evsim_empty_looks: Looks | None = None  # While a measure is being read.
        self.random: Random = kernel.random
        self.env: simpy.Environment = kernel.env
        self.ledger = LedgerQueries(kernel)

    def __reduce__(self) -> NoReturn:
        raise cannot_copy("A world")

    @property
    def now(self) -> float:
        """The time."""
        clock = self._evsim.clock
        now: float = clock.late or clock.tick / TICKS_AS_FLOAT  # Speed: to_time, inlined.
        return now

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
        kernel = self._evsim
        kernel.clock.check_writable("spawn an agent")
        kind, population = kernel.matrix.family(family), kernel.population
        if (motion := population.motion) is None:
            x, y = point_of(kernel, at, kernel.matrix.model.space)
            agent: A = kernel.spawn(kind, x, y, kind.fields.values(fields))
        else:
            x, y = point_of(kernel, motion.flatten(kind.cls, at, fields), None)
            values = kind.fields.values(fields)
            agent = kernel.spawn(kind, *motion.admit(kind.cls, x, y, values), values)
        if population.tracker is not None:
            population.tracker.changed(agent)
        return agent

    def tile(self, family: type[A], /) -> Sequence[A]:
        """Make one agent at the centre of each unit cell, a row at a time from y = 0."""
        kernel = self._evsim
        kernel.clock.check_writable("spawn an agent")
        return kernel.population.tile(kernel.matrix.family(family))

    def remove(self, a: Agent) -> None:
        """Take an agent out of the world. Removing it again does nothing."""
        kernel = self._evsim
        if kernel.clock.open_round is not None:
            kernel.clock.check_writable("remove an agent")
            if kernel.matrix.state_of(a).alive:
                kernel.clock.open_round.draft.remove(a)
            return
        try:
            _act(kernel, kernel.remove, a, "remove an agent")
        finally:  # Its `abandon` may have failed.
            if kernel.population.tracker is not None and isinstance(a, Agent) and not a.alive:
                kernel.population.tracker.changed(a)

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
        kernel = self._evsim
        kernel.clock.check_writable("change an agent's family")
        state, kind = kernel.matrix.state_of(a), kernel.matrix.family(family)
        if state.alive and kernel.clock.open_round is not None:
            kernel.clock.open_round.draft.become(a, kind, fields)
        elif state.alive:
            _change(kernel, kernel.changes.become, state, kind, fields)
            if kernel.population.tracker is not None:
                kernel.population.tracker.changed(a)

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
        _check_matrix_can_change(kernel, "add_row")
        _change(kernel, kernel.changes.add_row, row, _one_side(who, target), target is not None)

    def remove_row(
        self, row: Rows | Update, who: Whom = None, *, target: Whom = None
    ) -> list[Row | Update]:
        """Take a row from everybody, or only from `who`. Gives those taken, for adding again.

        An interaction's class or name means all its rows and updates. A `target`, or a `who` that
        is the source of none of them, can no longer undergo them. What is under way goes on, and
        waits that have lost their row or their candidates are cancelled.
        """
        kernel = self._evsim
        _check_matrix_can_change(kernel, "remove_row")
        side = _one_side(who, target)
        return _change(kernel, kernel.changes.remove_row, row, side, target is not None)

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
        if not (type(within) is float and 0 <= within < inf):
            within = check_reach(within, "within")
        search = self._evsim.population.search(_looked_at(self, family), within, varying=True)
        return [other.agent for other in search(self._evsim.matrix.state_of(a))]

    def distance(self, a: Agent, b: Agent) -> float:
        """The length of the shortest way from `a` to `b`."""
        state_of = self._evsim.matrix.state_of
        return self._evsim.population.space.distance(state_of(a).point(), state_of(b).point())

    def bearing(self, a: Agent, b: Agent) -> float:
        """The heading of the shortest way from `a` to `b`, from -pi to pi."""
        state_of = self._evsim.matrix.state_of
        return self._evsim.population.space.bearing(state_of(a).point(), state_of(b).point())

    def move(self, a: Agent, x: float, y: float) -> None:
        """Put an agent at (x, y), wrapped on a torus and clamped in a box."""
        kernel = self._evsim
        kernel.clock.check_writable("move an agent")
        state = kernel.matrix.state_of(a)
        if kernel.clock.open_round is None:
            kernel.population.move(state, x, y)
        else:
            kernel.clock.open_round.draft.move(a, x, y)

    def forward(self, a: Agent, d: float) -> None:
        """Move an agent a distance `d` along its heading."""
        kernel = self._evsim
        if kernel.clock.reading:  # Speed: the commonest action spares itself two calls.
            kernel.clock.check_writable("move an agent")
        state, heading = kernel.matrix.state_of(a), a.heading
        here = a if state.moving else state
        x, y = here.x + d * cos(heading), here.y + d * sin(heading)
        if kernel.clock.open_round is None:
            kernel.population.move(state, x, y)
        else:
            kernel.clock.open_round.draft.move(a, x, y)

    # Time.

    def at(self, time: float, fn: Callable[..., object], *args: Any) -> Timer:
        """Call `fn(world, *args)` at a time. The handle has `cancel()`."""
        kernel, late = self._evsim, self._evsim.clock.late_event
        # Only a timer that sets itself again makes up for its lag. Any other may be a deadline,
        # which `fn` must find to have passed.
        time = (
            _as_given(kernel, time) if isinstance(late, Timer) and late.calls(fn) else plain(time)
        )
        tick = kernel.clock.coming(time, "The time given to world.at")
        return start_timer(kernel, tick, None, fn, *args)._evsim_take_stream()

    def after(self, delay: float, fn: Callable[..., object], *args: Any) -> Timer:
        """Call `fn(world, *args)` after a delay. The handle has `cancel()`."""
        kernel = self._evsim
        tick = kernel.clock.after(_as_given(kernel, delay), "The delay given to world.after")
        return start_timer(kernel, tick, None, fn, *args)._evsim_take_stream()

    def every(self, period: float, fn: Callable[..., object], *args: Any) -> Timer:
        """Call `fn(world, *args)` now and then at each period. The handle has `cancel()`."""
        ticks = period_ticks(period, "The period given to world.every")
        now = self._evsim.clock.process_tick
        return start_timer(self._evsim, now, ticks, fn, *args)._evsim_take_stream()

    # Claims.

    def wake(self, a: Agent) -> None:
        """As soon as the agent is free, show it to the waiters and then ask it to decide."""
        _act(self._evsim, self._evsim.wake, a, "wake an agent")

    def interrupt(self, a: Agent) -> None:
        """Cut short the interaction or wait that holds the agent, interruptible or not."""
        _act(self._evsim, self._evsim.interrupt, a, "interrupt an agent")

    def release(self, a: Agent) -> None:
        """End the hold on an agent that an interaction with `keeps` left behind."""
        _act(self._evsim, self._evsim.release, a, "release an agent")

    # Duty.

    def off_duty(self, a: Agent, reason: str = "off", interrupt: bool = False) -> None:
        """Until `on_duty` with the same reason, the agent is nobody's target and decides nothing.

        It first finishes what holds it, unless `interrupt` is set.
        """
        if interrupt not in (True, False):
            raise ModelError(f"interrupt must be True or False, not {brief(interrupt)}.")
        kernel = self._evsim
        _change_duty(
            kernel, partial(kernel.off_duty, interrupt=bool(interrupt)), a, reason, interrupt
        )
        if kernel.clock.open_round is not None and a.alive and a._evsim.off is None:
            raise ModelError(
                "A newborn cannot go off duty in the synchronous round that spawns it. Do that "
                "once the round is over, with world.after(0, ...)."
            )

    def on_duty(self, a: Agent, reason: str = "off") -> None:
        """End one reason for being off duty. The agent is on duty when none is left."""
        _change_duty(self._evsim, self._evsim.on_duty, a, reason)

    def is_on_duty(self, a: Agent) -> bool:
        """False from `off_duty` on, though it may still be finishing, and once it is removed."""
        state = self._evsim.matrix.state_of(a)
        return bool(state.alive and state.off is None)

    # Statistics.

    def observe(self, name: str, value: float) -> None:
        """Add a number to the statistics `name.mean`, `name.p95` and so on. True counts as 1."""
        observe(self._evsim, name, value)


# These are not methods, as a model may keep what it likes on the world, under any name.


def _act(kernel: AnyKernel, action: Callable[[Any], None], a: Agent, what: str) -> None:
    kernel.clock.check_writable(what)
    state = kernel.matrix.state_of(a)
    if state.alive and kernel.clock.open_round is not None:
        _change(kernel, kernel.clock.open_round.claim, action, state)
    elif state.alive:
        _change(kernel, action, state)


def _change_duty(
    kernel: AnyKernel, action: Callable[..., None], a: Agent, reason: str, interrupt: bool = False
) -> None:
    if not (isinstance(reason, str) and reason):
        raise ModelError(f"The reason for being off duty must be text, not {brief(reason)}.")
    _act(kernel, partial(_with_reason, action, str.__str__(reason)), a, "change an agent's duty")
    if kernel.population.tracker is not None:
        kernel.population.tracker.duty_changed(a, interrupt)


def _with_reason(action: Callable[..., None], reason: str, state: Any) -> None:
    action(state, reason)


def _check_matrix_can_change(kernel: AnyKernel, method: str) -> None:
    kernel.clock.check_writable("change the matrix")
    if kernel.clock.open_round is not None:
        raise ModelError(
            f"A synchronous round cannot hold back world.{method}. Test a field in the row's "
            "trigger, or change the matrix once the round is over, with world.after(0, ...)."
        )


def _change(kernel: AnyKernel, action: Callable[..., T], *arguments: Any) -> T:
    earlier = kernel.errors.first
    result = action(*arguments)
    if earlier is None:  # An error in an `abandon` that this set off.
        kernel.errors.raise_first()
    return result


def _one_side(who: Whom, target: Whom) -> Whom:
    if who is not None and target is not None:
        raise ModelError(
            "A row is changed for who or for target, not both. To keep one source from one "
            "target, test the pair in the trigger."
        )
    return target if who is None else who


def _as_given(kernel: AnyKernel, time: float) -> Any:
    """An `abandon` that a late process sets off has plain numbers, as compiled code does."""
    return time if kernel.calls.current is None else plain(time)


def _looked_at(world: World, family: type[Agent]) -> Family:
    found = world._evsim.matrix.family(family)
    if world._evsim_empty_looks is not None and not world._evsim.population.count(found):
        note_empty(world._evsim_empty_looks)
    return found


def point_of(kernel: AnyKernel, at: Any, space: Any) -> tuple[float, float]:
    """Within the space, if one is given."""
    if at is None:
        return 0.0, 0.0
    if isinstance(at, Agent):
        point = kernel.matrix.state_of(at).point()
        return point.x, point.y
    try:
        x, y = at
    except (TypeError, ValueError):
        raise ModelError(f"at must be a point (x, y) or an agent, not {at!r}.") from None
    x, y = checks.number(x, "The x of at"), checks.number(y, "The y of at")
    return (x, y) if space is None else space.place(x, y)
