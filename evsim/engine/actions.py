"""What the methods of `World` do, for either kernel.

They are apart so that mypyc can compile them, while `World` keeps its signatures and takes any
attribute. What a modeller passes is typed Any, or mypyc's own check would come before ours.
"""

from collections.abc import Callable
from functools import partial
from math import cos, inf, sin
from typing import Any, Final, TypeVar

from evsim.engine.interface import AnyKernel
from evsim.engine.kernel.state import AgentState
from evsim.engine.population import Population, place_in
from evsim.engine.time.step_time import plain
from evsim.model import checks
from evsim.model.agent import Agent
from evsim.model.errors import ModelError, brief
from evsim.model.reach import Moore, Reach, VonNeumann, check_reach

T = TypeVar("T")
_ALWAYS_VALID: Final = {Reach, Moore, VonNeumann}  # Speed: the commonest reaches need no check.


def spawn(kernel: AnyKernel, family: Any, at: Any, fields: dict[str, Any]) -> Any:
    kernel.clock.check_writable("spawn an agent")
    matrix, population = kernel.matrix, kernel.population
    kind = matrix.family(family)
    if not isinstance(population, Population):  # Speed: compiled memory has the defaults already.
        x, y = point_of(kernel, at, matrix.model.space)
        return kernel.spawn(kind, x, y, fields)
    if (motion := population.motion) is None:
        x, y = point_of(kernel, at, matrix.model.space)
        agent = kernel.spawn(kind, x, y, kind.fields.values(fields))
    else:
        x, y = point_of(kernel, motion.flatten(kind.cls, at, fields), None)
        # Any agent can have a height, whether or not its family declares one.
        height = (
            {"z": checks.number(fields.pop("z"), "z")}
            if "z" in fields and "z" not in kind.fields.names
            else {}
        )
        values = kind.fields.values(fields) | height
        agent = kernel.spawn(kind, *motion.admit(kind.cls, x, y, values), values)
    if population.tracker is not None:
        population.tracker.changed(agent)
    return agent


def remove(kernel: AnyKernel, a: Any) -> None:
    if kernel.clock.open_round is not None:
        kernel.clock.check_writable("remove an agent")
        if kernel.matrix.state_of(a).alive:
            kernel.clock.open_round.draft.remove(a)
        return
    try:
        act(kernel, kernel.remove, a, "remove an agent")
    finally:  # Its `abandon` may have failed.
        if kernel.population.tracker is not None and isinstance(a, Agent) and not a.alive:
            kernel.population.tracker.changed(a)


def become(kernel: AnyKernel, a: Any, family: Any, fields: dict[str, Any]) -> None:
    clock, matrix = kernel.clock, kernel.matrix
    clock.check_writable("change an agent's family")
    state, kind = matrix.state_of(a), matrix.family(family)
    if not state.alive:
        return
    if clock.open_round is not None:
        clock.open_round.draft.become(a, kind, fields)
        return
    change(kernel, kernel.changes.become, state, kind, fields)
    if (tracker := kernel.population.tracker) is not None:
        tracker.changed(a)


class Places:
    """The actions in space. Speed: they are the commonest, so it has their parts at hand, typed."""

    def __init__(self, kernel: AnyKernel) -> None:
        self._clock = kernel.clock
        self._matrix = kernel.matrix
        self._population = population = kernel.population
        self._own = population if isinstance(population, Population) else None

    def near(self, a: Any, cls: Any, within: Any) -> list[Any]:
        family = self._matrix.family(cls)
        if within is family.latest_area:
            search = family.latest_search
        else:
            kind = type(within)
            if kind not in _ALWAYS_VALID and not (kind is float and 0 <= within < inf):
                within = check_reach(within, "within")
            search = self._population.search(family, within, True)
        if self._own is None:
            return [other.agent for other in search(self._matrix.state_of(a))]
        source: AgentState = self._matrix.state_of(a)  # Speed: the same, with types.
        if source.agent is None and self._own.motion is not None:
            source = source.after_removal()  # A copy, which can tell of its agent's height.
            source.agent = a
        states: list[AgentState] = search(source)
        return [state.agent for state in states]

    def distance(self, a: Any, b: Any) -> Any:
        first, second = self._matrix.state_of(a), self._matrix.state_of(b)
        if self._own is not None:
            if self._own.motion is not None:
                return self._own.motion.distances(a, [b], inf)[0]
            return self._own.distance(first, second)
        return self._population.space.distance(first.point(), second.point())

    def move(self, a: Any, x: Any, y: Any) -> None:
        self._clock.check_writable("move an agent")
        state = self._matrix.state_of(a)
        if self._clock.open_round is not None:
            self._clock.open_round.draft.move(a, x, y)
        elif self._own is not None:
            self._own.move(state, x, y)
        else:
            self._population.move(state, x, y)

    def forward(self, a: Any, d: Any) -> None:
        state, heading, clock = self._matrix.state_of(a), a.heading, self._clock
        at_once = self._own if clock.reading is None and clock.open_round is None else None
        if at_once is not None and type(d) is float and type(heading) is float:
            own: AgentState = state  # Speed: the same as below, with types.
            length: float = d
            angle: float = heading
            if not own.moving:
                at_once.move_to(own, own.x + length * cos(angle), own.y + length * sin(angle))
                return
        here = a if state.moving else state
        self.move(a, here.x + d * cos(heading), here.y + d * sin(heading))


def act(kernel: AnyKernel, action: Callable[[Any], None], a: Any, what: str) -> None:
    clock, errors = kernel.clock, kernel.errors
    clock.check_writable(what)
    state = kernel.matrix.state_of(a)
    if state.alive and clock.open_round is not None:
        change(kernel, clock.open_round.claim, action, state)
    elif state.alive:  # Speed: `change`, written out.
        earlier = errors.first
        action(state)
        if earlier is None:
            errors.raise_first()


def change_duty(
    kernel: AnyKernel, action: Callable[..., None], a: Any, reason: Any, interrupt: Any = False
) -> None:
    if not (isinstance(reason, str) and reason):
        raise ModelError(f"The reason for being off duty must be text, not {brief(reason)}.")
    act(kernel, partial(_with_reason, action, str.__str__(reason)), a, "change an agent's duty")
    if kernel.population.tracker is not None:
        kernel.population.tracker.duty_changed(a, interrupt)


def _with_reason(action: Callable[..., None], reason: str, state: Any) -> None:
    action(state, reason)


def check_matrix_can_change(kernel: AnyKernel, method: str) -> None:
    kernel.clock.check_writable("change the matrix")
    if kernel.clock.open_round is not None:
        raise ModelError(
            f"A synchronous round cannot hold back world.{method}. Test a field in the row's "
            "trigger, or change the matrix once the round is over, with world.after(0, ...)."
        )


def change(kernel: AnyKernel, action: Callable[..., T], *arguments: Any) -> T:
    earlier = kernel.errors.first
    result = action(*arguments)
    if earlier is None:  # An error in an `abandon` that this set off.
        kernel.errors.raise_first()
    return result


def one_side(who: Any, target: Any) -> Any:
    if who is not None and target is not None:
        raise ModelError(
            "A row is changed for who or for target, not both. To keep one source from one "
            "target, test the pair in the trigger."
        )
    return target if who is None else who


def as_given(kernel: AnyKernel, time: Any) -> Any:
    """An `abandon` that a late process sets off has plain numbers, as compiled code does."""
    return time if kernel.calls.current is None else plain(time)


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
    return (x, y) if space is None else place_in(space, x, y)
