"""An agent's way along its pathway.

The agent's `_evsim_place` is the name of the family that the pathway was given to, and a key of
its places. Names, and not objects, so that it stays right in a fork.
"""

from bisect import bisect_right
from collections.abc import Iterable
from inspect import isroutine
from itertools import accumulate
from numbers import Integral, Real
from typing import Any, Final

from evsim.engine import actions
from evsim.engine.kernel.kernel import Kernel
from evsim.engine.kernel.state import AgentState, Family, OpenRecord, Rule
from evsim.engine.kernel.totals import ABORTED, CANCELLED, DONE, EXPIRED, FAILED, INTERRUPTED
from evsim.engine.randomness.keys import label_of
from evsim.engine.read_only import read_only
from evsim.model.agent import Agent
from evsim.model.distribution import Distribution
from evsim.model.errors import ModelError, add_context, brief
from evsim.service.pathways.parts import Do, If, Leave, OneOf, Part, Release, Step, chance

MOST_PASSES: Final = 100_000  # Through parts that take no time, between two steps.
WATCHED_PASSES: Final = 1000  # The last of those, from which the loop is named.
_WAYS: Final = {DONE: 0, EXPIRED: 1, INTERRUPTED: 2, CANCELLED: 2, FAILED: 3, ABORTED: 3}
_LEFT: Final = ""  # The key of an agent that has left, for a family that still has the rows.


class RunPlace:
    """A place in one run. Speed: it has at hand, and typed, what cannot change."""

    def __init__(self, owner: str, key: str, place: Any) -> None:
        self.part = part = place.part
        self.ways: list[Any] = [(owner, way) for way in place.ways]
        self.is_step = isinstance(part, Step)
        self.is_leave = isinstance(part, Leave)
        self.is_if = isinstance(part, If)
        self.label: Any = label_of("pathway", key)


class StepRow:
    """A step's row in one run. It is called as the row's `ended`, and the row is known by it."""

    def __init__(self, take: Any) -> None:
        self.route = take.route
        self.owner: str = take.route.owner
        self.places: dict[str, Any] = take.route.places
        self.first: Any = self.owner, next(iter(self.places))
        self._step = take.step
        self._at: tuple[Any, ...] = take.at
        self._keeps = bool(take.keeps)
        self._met: dict[str, RunPlace] = {}

    def place_at(self, key: str) -> RunPlace:
        place = self._met.get(key)
        if place is None:
            if key not in self.places:
                raise missing_place(key)
            place = self._met[key] = RunPlace(self.owner, key, self.places[key])
        return place

    def is_next(self, agent: Any) -> bool:
        return agent._evsim_place in self._at

    def trigger(self, source: Any, target: Any, world: Any) -> bool:
        return self.is_next(source)

    def __call__(self, source: Any, target: Any, world: Any) -> None:
        state: AgentState = source._evsim
        kernel: Kernel = state.family.kernel
        record = kernel.calls.current
        if record is None or not state.alive:
            return
        at = source._evsim_place
        stays = at in self._at
        if self._keeps and record.outcome == DONE:
            self._release_unkept(record, stays, world)
        if not stays:
            return
        if record.outcome == EXPIRED:  # Or, to join this queue again, it would first be idle.
            when, rules = state.expired
            state.expired = when, tuple([rule for rule in rules if rule is not record.rule])
        way = 0 if record.outcome is DONE else _WAYS[record.outcome]
        at = source._evsim_place = self.place_at(_key_of(at)).ways[way]
        _walk(state, at, self, deciding=False)

    def _release_unkept(self, record: OpenRecord, stays: bool, world: Any) -> None:
        given = self._step.target
        families = given if isinstance(given, tuple) else (given,) * len(record.targets)
        for held, family in zip(record.targets, families, strict=False):
            is_kept = held.claim in (record.source.keeping or ())
            if is_kept and not (stays and family in self._step.keeps):
                world.release(held.agent)


def _key_of(at: tuple[Any, ...]) -> str:
    key: str = at[1]
    return key


def followed(family: Family, levels: list[list[Rule]]) -> StepRow | None:
    """A row of the pathway that a member with those rules follows: the most specific family's."""
    found: Rule | None = None
    nearest: StepRow | None = None
    rival = False
    for level in levels:
        for rule in level:
            row = _step_row(rule)
            if row is None or (nearest is not None and row.route is nearest.route):
                continue
            if found is None or _ancestors(rule) > _ancestors(found):
                found, nearest, rival = rule, row, False
            elif _ancestors(rule) == _ancestors(found):
                rival = True
    if rival:
        raise ModelError(
            f"{family.cls.__name__} has two pathways, and an agent follows one. Join their steps "
            "in one list, or give each pathway to a subfamily."
        )
    return nearest


def _step_row(rule: Rule) -> StepRow | None:
    ended: object = rule.ended
    return ended if isinstance(ended, StepRow) else None


def _ancestors(rule: Rule) -> int:
    return len(rule.row.source.__mro__)


def go_on(agent: Any, world: Any) -> None:
    """Before each decision: enter the pathway, or ask the condition at which the agent stands."""
    state: AgentState = agent._evsim
    if (route := followed(state.family, state.levels)) is None:
        return
    kernel: Kernel = state.family.kernel
    if kernel.clock.open_round is not None:
        raise ModelError(
            "A pathway cannot be followed in synchronous rounds. Use another schedule."
        )
    at = agent._evsim_place
    if at is None or at[0] != route.owner:
        if state.keeping:
            release(agent, world)
        at = agent._evsim_place = route.first
    _walk(state, at, route, deciding=True)


def step_name(agent: Any) -> str | None:
    state, place = agent._evsim, agent._evsim_place
    route = followed(state.family, state.levels) if agent.alive else None
    if route is None or place is None or place[0] != route.owner or place[1] not in route.places:
        return None
    part = route.places[place[1]].part
    return part.name if isinstance(part, Step) else None


def reassigned(agent: Any) -> None:
    """Its family or its rows have changed, which may be a way out or a way in."""
    state, place = agent._evsim, agent._evsim_place
    route = followed(state.family, state.levels)
    world, wait = state.family.kernel.world, state.claim
    if place is not None and (route is None or route.owner != place[0] or place[1] == _LEFT):
        agent._evsim_place = None
        release(agent, world)
        # A subfamily with a pathway of its own still has the row, so the kernel lets it wait on.
        waits = wait and wait.source is state and wait.start is None and wait.resumes is None
        if waits and _step_row(wait.rule) is not None:
            world.interrupt(agent)
    if route is not None and state.claim is None:  # It may be in the middle of an idle time.
        world.wake(agent)


def _walk(state: AgentState, at: Any, route: StepRow, deciding: bool) -> None:
    """Go from where it is to the next step, or out.

    A condition waits for the agent's decision, at the same instant. So of two agents that look at
    a queue, the second sees the first in it.
    """
    agent = state.agent
    loop: list[Part] | None = None
    for passes in range(MOST_PASSES):
        if (key := _key_of(at)) == _LEFT or (place := route.place_at(key)).is_step:
            return
        kernel: Kernel = state.family.kernel
        part, world = place.part, kernel.world
        if place.is_leave:
            _leave(agent, world, route, part.become)
            return
        if not deciding and place.is_if and callable(part.test):
            return
        try:
            # Its own stream, so that no wait and no other row changes what it draws.
            way = kernel.streams.call(state, place.label, _pass, part, agent, world)
        except BaseException as error:
            add_context(error, f"in {part!r} of its pathway")
            raise
        if not agent.alive or agent._evsim_place != at:
            return
        at = agent._evsim_place = place.ways[way]
        if passes >= MOST_PASSES - WATCHED_PASSES:
            loop = [*(loop or ()), part]
    raise endless_loop(loop or ())


def missing_place(key: str) -> ModelError:
    return ModelError(f"The agent is at {key}, which its pathway no longer has.")


def endless_loop(parts: Iterable[Part]) -> ModelError:
    return ModelError(
        f"A pathway has passed {MOST_PASSES:,} parts that take no time, and still goes round "
        f"{', '.join(dict.fromkeys(map(repr, parts)))}. Put a Step in that loop, or a way out."
    )


def _pass(part: Part, agent: Any, world: Any) -> int:
    """Gives the number of the way on."""
    if isinstance(part, If):
        test, draw = part.test, world.random.draw()
        return 1 if draw >= (_ask(test, agent, world) if callable(test) else test) else 0
    if isinstance(part, OneOf):
        sums = [*accumulate(part.chances)]
        return bisect_right(sums, world.random.random() * sums[-1])
    if isinstance(part, Do):
        if isinstance(given := part.action(agent, world), Part):
            raise ModelError(
                f"An action returned {given!r}, but only the pathway's own list says where an "
                f"agent goes. Write If(test, {given!r})."
            )
    elif isinstance(part, Release):
        release(agent, world, part.families)
    return 0


def _ask(test: Any, agent: Any, world: Any) -> float:
    with read_only(world, "The test of an If", may_draw=True):
        answer = test(agent, world)
    if isinstance(answer, Part | Distribution) or isroutine(answer):  # Each would count as true.
        cure = "Put that in a branch" if isinstance(answer, Part) else "Call it"
        raise ModelError(
            f"The test of an If gave {brief(answer)}. {cure}, and give True, False or a chance."
        )
    if isinstance(answer, Real) and not isinstance(answer, Integral):
        return chance(answer, "An answer that is not True or False")
    return float(bool(answer))


def _leave(agent: Any, world: Any, route: StepRow, family: type[Agent] | None) -> None:
    if family is None:
        actions.remove(world._evsim, agent)
        return
    release(agent, world)
    world.become(agent, family)
    if agent._evsim_place is not None:
        agent._evsim_place = route.owner, _LEFT


def release(agent: Any, world: Any, families: Any = (Agent,)) -> None:
    """Of what its pathway's steps have kept."""
    keeping = agent._evsim.keeping
    for hold in [*keeping] if keeping else []:
        wanted = hold.target.family.classes.intersection(map(world._evsim.matrix.resolve, families))
        if wanted and _step_row(hold.rule) is not None:
            world.release(hold.target.agent)
