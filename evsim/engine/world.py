"""The world: all that a model's code can see and do."""

from collections.abc import Callable, Sequence
from math import ceil, cos, inf, sin
from operator import attrgetter
from typing import Any, NoReturn, TypeVar

import numpy as np
import simpy

from evsim.engine.family import Family
from evsim.engine.kernel import Kernel
from evsim.engine.missing import Looks, note_empty
from evsim.engine.questions import Questions, Rows
from evsim.engine.randomness import Random
from evsim.engine.records import Current, entry_of, record_values
from evsim.engine.rule import is_named, no_such_row
from evsim.engine.settings import Settings
from evsim.engine.state import State, cannot_copy
from evsim.engine.step_time import plain
from evsim.engine.ticks import TICKS_AS_FLOAT, period_ticks, to_time
from evsim.engine.timers import Timer
from evsim.engine.updates import Updates
from evsim.model import checks
from evsim.model.agent import READ_ONLY, Agent
from evsim.model.errors import ModelError, suggest
from evsim.model.model import Model
from evsim.model.reach import Within, check_reach
from evsim.model.row import Row, Update
from evsim.space.geometry import centre

A = TypeVar("A", bound=Agent)
T = TypeVar("T")
Whom = Agent | type[Agent] | None


def _one_side(who: Whom, target: Whom) -> Whom:
    if who is not None and target is not None:
        raise ModelError(
            "A row is changed for who or for target, not both. To keep one source from one "
            "target, test the pair in the trigger."
        )
    return target if who is None else who


class World:
    """Handed to setup, to an interaction's methods, to timers and to measures."""

    _new_kernel = Kernel

    def __init__(self, model: Model, settings: Settings) -> None:
        self._kernel = kernel = self._new_kernel(model, settings, self)
        self._clock = kernel.clock
        self._definition = kernel.definition
        self._space = model.space
        self._empty_looks: Looks | None = None  # While a measure is being read.
        self.random: Random = kernel.random
        self.env: simpy.Environment = kernel.clock
        self.ledger = Questions(kernel, self._state)
        self._updates = Updates(self)
        if model.space is not None:
            kernel.definition.take_motion(model.space._motion(self))
        for update in model.updates:
            self._updates.add(update)

    def __reduce__(self) -> NoReturn:
        raise cannot_copy("A world")

    @property
    def now(self) -> float:
        """The time."""
        clock = self._clock
        return clock.late or clock.tick / TICKS_AS_FLOAT  # Speed: to_time, inlined.

    @property
    def current(self) -> Current:
        """Inside `begin`, `effect` and `abandon`: this interaction's record so far."""
        activity = self._kernel.current
        if activity is None:
            raise ModelError("world.current exists only inside begin, effect and abandon.")
        entry = entry_of(activity, self._clock.tick)
        start, due = activity.start, activity.due
        duration = 0.0 if start is None or due is None else to_time(due - start)
        return Current(*record_values(activity.id, entry, self._definition.rules), duration)  # type: ignore[call-arg]

    # Agents.

    def spawn(
        self, family: type[A], /, at: Agent | tuple[float, ...] | None = None, **fields: Any
    ) -> A:
        """Make an agent at a point, at another agent's position, or at (0, 0)."""
        self._clock.check_writable("spawn an agent")
        kind = self._definition.family(family)
        if (motion := self._definition.motion) is None:
            agent: A = self._kernel.spawn(kind, *self._point(at), kind.values(fields))
        else:
            x, y = self._point(motion.flatten(kind.cls, at, fields), inside=False)
            values = kind.values(fields)
            agent = self._kernel.spawn(kind, *motion.admit(kind.cls, x, y, values), values)
        if self._definition.watcher is not None:
            self._definition.watcher.changed(agent)
        return agent

    def tile(self, family: type[A], /) -> Sequence[A]:
        """Make one agent at the centre of each unit cell, a row at a time from y = 0."""
        space = self._definition.space
        return [
            self.spawn(family, (centre(i, space.width), centre(j, space.height)))
            for j in range(ceil(space.height))
            for i in range(ceil(space.width))
        ]

    def remove(self, a: Agent) -> None:
        """Take an agent out of the world. Removing it again does nothing."""
        try:
            self._act(self._kernel.remove, a, "remove an agent")
        finally:  # Its `abandon` may have failed.
            if self._definition.watcher is not None and isinstance(a, Agent) and not a.alive:
                self._definition.watcher.changed(a)

    def agents(self, family: type[A]) -> list[A]:
        """The living members of a family and of its subclasses, as a new list in id order."""
        return [member.agent for member in self._looked_at(family).in_order()]

    def count(self, family: type[Agent]) -> int:
        """How many living members a family has, with its subclasses."""
        return len(self._looked_at(family).members)

    def values(self, family: type[Agent], field: str) -> Any:
        """One field of every living member, as a new numpy array in id order."""
        known = [*self._definition.family(family).fields, *READ_ONLY]
        if field not in known and not hasattr(family, field):
            raise ModelError(f"{family.__name__} has no field {field!r}. {suggest(field, known)}")
        return np.array([*map(attrgetter(field), self.agents(family))])

    def become(self, a: Agent, family: type[Agent], /, **fields: Any) -> None:
        """Change an agent's family. It keeps its id, its place, its fields and what holds it.

        The fields that it lacks take the new family's defaults, and `fields` sets any.
        """
        self._clock.check_writable("change an agent's family")
        state, kind = self._state(a), self._definition.family(family)
        if state.alive:
            kept = {name for name in state.family.fields if name != "idle"}
            values = kind.values(fields, kept)
            values = {name: v for name, v in values.items() if name in fields or name not in kept}
            for name in kind.linear.keys() - values.keys():
                checks.number(getattr(a, name), f"To become a {kind.cls.__name__}, {a!r}.{name}")
            if self._definition.motion is not None:
                self._definition.motion.check_become(a, kind.cls, values)
            self._change(self._kernel.matrix.become, state, kind, values)
            if self._definition.watcher is not None:
                self._definition.watcher.changed(a)

    def set_rate(self, a: Agent, field: str, rate: float) -> None:
        """From now on, let one of the agent's `Linear` fields change by `rate` per unit of time."""
        linear = self._state(a).family.linear
        if field not in linear:
            raise ModelError(f"{a!r} has no Linear field {field!r}. {suggest(field, linear)}")
        linear[field].set_rate(a, rate)

    # The matrix.

    def add_row(self, row: Row | Update, who: Whom = None, *, target: Whom = None) -> None:
        """Give a row to its source family, or only to `who`: an agent or a subfamily.

        A `target`, or a `who` that can only be one, can undergo it from now on. Sources that were
        asleep are asked now. Adding a row again changes nothing.
        """
        self._clock.check_writable("change the matrix")
        row, who = self._definition.own(row), _one_side(who, target)
        if isinstance(row, Update) and who is None:
            self._updates.add(row)
        elif not isinstance(row, Row):
            raise ModelError(
                f"add_row takes a Row, or an Update for its whole family, not {row!r}."
            )
        elif not isinstance(who, Agent) or who.alive:
            if self._definition.watcher is not None and who is not None and target is None:
                self._definition.watcher.check_source(who, [row])
            self._change(self._kernel.matrix.add, row, self._scope(who), target is not None)

    def remove_row(
        self, row: Rows | Update, who: Whom = None, *, target: Whom = None
    ) -> list[Row | Update]:
        """Take a row from everybody, or only from `who`. Gives those taken, for adding again.

        An interaction's class or name means all its rows and updates. A `target`, or a `who` that
        is the source of none of them, can no longer undergo them. What is under way goes on, and
        waits that have lost their row or their candidates are cancelled.
        """
        self._clock.check_writable("change the matrix")
        who, as_target = _one_side(who, target), target is not None
        definition, scope = self._definition, self._scope(who)
        rules, wanted = definition.named(row), definition.own(row)
        known = [*self._updates.actions, *self._updates.retired]
        updates = [u for u in known if is_named(wanted, u, u.action, u.name)]
        if not (rules or updates):
            if not isinstance(row, Row | Update):
                names = [rule.name for rule in definition.rules]
                raise no_such_row(row, names + [update.name for update in known])
            if str(row) in map(str, [*(rule.row for rule in definition.rules), *known]):
                raise ModelError(
                    f"This run has {row}, but as another object. Pass that one, which world.rows "
                    "gives, or the interaction's class or name."
                )
        if who is not None:
            if definition.watcher is not None and not as_target:
                definition.watcher.check_source(who, [rule.row for rule in rules])
            covered = [
                u
                for u in updates
                if isinstance(scope, Family) and scope in definition.family(u.source).lineage
            ]
            if updates and not (covered or rules):
                raise ModelError(
                    f"The update {updates[0]} can be removed only for its whole family."
                )
            updates = [] if as_target else covered
            # Not row by row, or a sheep that stops eating could no longer be eaten.
            as_target |= not (covered or self._kernel.matrix.is_source(scope, rules))
        updates = [update for update in updates if self._updates.remove(update)]
        alive = not isinstance(who, Agent) or who.alive
        removed = self._change(self._kernel.matrix.remove, rules, scope, as_target) if alive else []
        return [*dict.fromkeys(rule.row for rule in removed), *updates]

    def rows(self, who: Agent | type[Agent]) -> list[Row]:
        """The rows that an agent or a family has now, from the highest priority down."""
        scope = self._scope(who) or self._definition.family(who)  # type: ignore[arg-type]
        return [rule.row for level in scope.levels for rule in level]

    # Space.

    def near(self, a: Agent, family: type[A], within: Within) -> list[A]:
        """The other members of a family in reach of `a`, in id order. `within` is as in a row."""
        if not (type(within) is float and 0 <= within < inf):
            within = check_reach(within, "within")
        search = self._definition.search(self._looked_at(family), within, varying=True)
        return [other.agent for other in search(self._state(a))]

    def distance(self, a: Agent, b: Agent) -> float:
        """The length of the shortest way from `a` to `b`."""
        return self._definition.space.distance(self._state(a), self._state(b))

    def bearing(self, a: Agent, b: Agent) -> float:
        """The heading of the shortest way from `a` to `b`, from -pi to pi."""
        return self._definition.space.bearing(self._state(a), self._state(b))

    def move(self, a: Agent, x: float, y: float) -> None:
        """Put an agent at (x, y), wrapped on a torus and clamped in a box."""
        self._clock.check_writable("move an agent")
        self._definition.move(self._state(a), x, y)

    def forward(self, a: Agent, d: float) -> None:
        """Move an agent a distance `d` along its heading."""
        if self._clock.reading:  # Speed: the commonest action spares itself a call.
            self._clock.check_writable("move an agent")
        state, heading = self._state(a), a.heading
        self._definition.move(state, state.x + d * cos(heading), state.y + d * sin(heading))

    # Time.

    def at(self, time: float, fn: Callable[..., object], *args: Any) -> Timer:
        """Call `fn(world, *args)` at a time. The handle has `cancel()`."""
        # Only a timer that sets itself again makes up for its lag. Any other may be a deadline,
        # which `fn` must find to have passed.
        late = self._clock.late_event
        time = self._as_given(time) if isinstance(late, Timer) and late._calls(fn) else plain(time)
        tick = self._clock.coming(time, "The time given to world.at")
        return self._timer(tick, None, fn, args)

    def after(self, delay: float, fn: Callable[..., object], *args: Any) -> Timer:
        """Call `fn(world, *args)` after a delay. The handle has `cancel()`."""
        tick = self._clock.after(self._as_given(delay), "The delay given to world.after")
        return self._timer(tick, None, fn, args)

    def every(self, period: float, fn: Callable[..., object], *args: Any) -> Timer:
        """Call `fn(world, *args)` now and then at each period. The handle has `cancel()`."""
        ticks = period_ticks(period, "The period given to world.every")
        return self._timer(self._clock._now, ticks, fn, args)

    # Claims.

    def wake(self, a: Agent) -> None:
        """As soon as the agent is free, show it to the waiters and then ask it to decide."""
        self._act(self._kernel.wake, a, "wake an agent")

    def interrupt(self, a: Agent) -> None:
        """Cut short the interaction or wait that holds the agent, interruptible or not."""
        self._act(self._kernel.interrupt, a, "interrupt an agent")

    def release(self, a: Agent) -> None:
        """End the hold on an agent that an interaction with `keeps` left behind."""
        self._act(self._kernel.release, a, "release an agent")

    def _act(self, action: Callable[[State], None], a: Agent, what: str) -> None:
        self._clock.check_writable(what)
        state = self._state(a)
        if state.alive:
            self._change(action, state)

    def _change(self, action: Callable[..., T], *arguments: Any) -> T:
        earlier = self._kernel.error
        result = action(*arguments)
        if earlier is None:  # An error in an `abandon` that this set off.
            self._kernel.raise_error()
        return result

    def _scope(self, who: Whom) -> State | Family | None:
        if who is None:
            return None
        return self._definition.family(who) if isinstance(who, type) else self._state(who)

    def _as_given(self, time: float) -> Any:
        """An `abandon` that a late process sets off has plain numbers, as compiled code does."""
        return time if self._kernel.current is None else plain(time)

    def _timer(
        self, tick: int, period: int | None, fn: Callable[..., object], args: tuple[Any, ...]
    ) -> Timer:
        timer = Timer(self._clock, period, fn, (self, *args), self._kernel.activation.note_dead)
        timer._set(tick)
        return timer

    def _state(self, a: Agent) -> State:
        try:
            state: State = a._evsim
        except AttributeError:
            raise ModelError(f"Expected an agent, not {a!r}.") from None
        if state.family.definition is not self._definition:
            raise ModelError(f"{a!r} belongs to another simulation.")
        return state

    def _looked_at(self, family: type[Agent]) -> Family:
        found = self._definition.family(family)
        if self._empty_looks is not None and not found.members:
            note_empty(self._empty_looks)
        return found

    def _point(self, at: Any, inside: bool = True) -> tuple[float, float]:
        if at is None:
            return 0.0, 0.0
        if isinstance(at, Agent):
            state = self._state(at)
            return state.x, state.y
        try:
            x, y = at
        except (TypeError, ValueError):
            raise ModelError(f"at must be a point (x, y) or an agent, not {at!r}.") from None
        x, y = checks.number(x, "The x of at"), checks.number(y, "The y of at")
        return self._space.place(x, y) if inside and self._space is not None else (x, y)
