"""An agent's way along its pathway, and the interaction that each step's row has.

The agent's `_evsim_place` is the name of the family that the pathway was given to, and a key of
its places. Names, and not objects, so that it stays right in a fork.
"""

from bisect import bisect_right
from copy import copy
from dataclasses import dataclass, replace
from inspect import isroutine
from itertools import accumulate
from numbers import Integral, Real
from typing import Any, Self

from evsim.engine.kernel.totals import ABORTED, CANCELLED, DONE, EXPIRED, FAILED, INTERRUPTED
from evsim.engine.layers import NotCompiled, RowHooks
from evsim.engine.randomness.keys import label_of
from evsim.engine.read_only import read_only
from evsim.engine.wrapper import Wrapper
from evsim.model.agent import Agent
from evsim.model.distribution import Distribution
from evsim.model.errors import ModelError, add_context, brief
from evsim.model.interaction import Interaction
from evsim.service.pathways.parts import Do, If, Leave, OneOf, Part, Release, Step, chance
from evsim.service.pathways.places import Place

MOST_PASSES = 100_000  # Through parts that take no time, between two steps.
_WATCHED = 1000  # The last of those, from which the loop is named.
_WAYS = {DONE: 0, EXPIRED: 1, INTERRUPTED: 2, CANCELLED: 2, FAILED: 3, ABORTED: 3}
_LEFT = ""  # The key of an agent that has left, for a family that still has the rows.


@dataclass(eq=False)
class Route:
    """A pathway as one family was given it. `owner` is that family's name."""

    owner: str
    places: dict[str, Place]


class Take(Wrapper):
    """Possible only for an agent that has come to this step."""

    _evsim_not_compiled = NotCompiled("a pathway", "Write each step as a row")

    def __init__(self, route: Route, step: Step) -> None:
        self.route, self.step, self.inner = route, step, step.interaction
        self.at = tuple((route.owner, key) for key, at in route.places.items() if at.part is step)
        self._evsim_stand_for(self.inner)
        vars(self).update(step.flags, name=step.name, keeps=bool(step.keeps))

    def __copy__(self) -> Self:
        """A run has its own copy of the modeller's interaction too."""
        own = object.__new__(type(self))
        vars(own).update(vars(self), inner=copy(self.inner))
        return own

    def _evsim_inner(self) -> Interaction:
        return self.inner

    def _evsim_hooks(self) -> RowHooks:
        unused = ["prerequisite", "effect", "abandon", *["begin"] * (not self.step.releases)]
        return replace(
            super()._evsim_hooks(),
            methods=self._evsim_defaults(*unused),
            remark=self._remark,
            before_decision=go_on,
            ended=self._ended,
            reassigned=_reassigned,
        )

    def trigger(self, source: Any, target: Any, world: Any) -> bool:
        return source._evsim_place in self.at

    def begin(self, source: Any, target: Any, world: Any) -> None:
        _release(source, world, self.step.releases)
        super().begin(source, target, world)

    def _ended(self, source: Any, target: Any, world: Any) -> None:
        state, record = source._evsim, world._evsim.calls.current
        if not source.alive:
            return
        stays = self.trigger(source, target, world)
        if self.keeps and record.outcome == DONE:
            for held, family in zip(record.targets, self._families(record), strict=False):
                is_kept = held.claim in (state.keeping or ())
                if is_kept and not (stays and family in self.step.keeps):
                    world.release(held.agent)
        if not stays:
            return
        if record.outcome == EXPIRED:  # Or, to join this queue again, it would first be idle.
            when, rules = state.expired
            state.expired = when, tuple(rule for rule in rules if rule is not record.rule)
        key = self.route.places[source._evsim_place[1]].ways[_WAYS[record.outcome]]
        source._evsim_place = self.route.owner, key
        _walk(source, world, self.route, deciding=False)

    def _families(self, record: Any) -> tuple[Any, ...]:
        """As the step gives them, for each of the record's targets."""
        target = self.step.target
        return target if isinstance(target, tuple) else (target,) * len(record.targets)

    def _remark(self, source: Any) -> str:
        return "" if self.trigger(source, None, None) else "not its next step"


def followed(agent: Any) -> Route | None:
    """The pathway that the agent follows: that of its most specific family."""
    found: Any = None
    rival = False
    for level in agent._evsim.levels:
        for rule in level:
            step = rule.interaction
            if type(step) is not Take or (found and step.route is found.interaction.route):
                continue
            if found is None or _ancestors(rule) > _ancestors(found):
                found, rival = rule, False
            elif _ancestors(rule) == _ancestors(found):
                rival = True
    if rival:
        raise ModelError(
            f"{type(agent).__name__} has two pathways, and an agent follows one. Join their steps "
            "in one list, or give each pathway to a subfamily."
        )
    return None if found is None else found.interaction.route


def _ancestors(rule: Any) -> int:
    return len(rule.row.source.__mro__)


def go_on(agent: Any, world: Any) -> None:
    """Before each decision: enter the pathway, or ask the condition at which the agent stands."""
    if (route := followed(agent)) is None:
        return
    if world._evsim.clock.open_round is not None:
        raise ModelError(
            "A pathway cannot be followed in synchronous rounds. Use another schedule."
        )
    place = agent._evsim_place
    if place is None or place[0] != route.owner:
        _release(agent, world)
        agent._evsim_place = route.owner, next(iter(route.places))
    _walk(agent, world, route, deciding=True)


def step_name(agent: Any) -> str | None:
    route, place = followed(agent) if agent.alive else None, agent._evsim_place
    if route is None or place is None or place[0] != route.owner or place[1] not in route.places:
        return None
    part = route.places[place[1]].part
    return part.name if isinstance(part, Step) else None


def _reassigned(agent: Any) -> None:
    """Its family or its rows have changed, which may be a way out or a way in."""
    state, place, route = agent._evsim, agent._evsim_place, followed(agent)
    world, wait = state.family.kernel.world, state.claim
    if place is not None and (route is None or route.owner != place[0] or place[1] == _LEFT):
        agent._evsim_place = None
        _release(agent, world)
        # A subfamily with a pathway of its own still has the row, so the kernel lets it wait on.
        waits = wait and wait.source is state and wait.start is None and wait.resumes is None
        if waits and type(wait.rule.interaction) is Take:
            world.interrupt(agent)
    if route is not None and state.claim is None:  # It may be in the middle of an idle time.
        world.wake(agent)


def _walk(agent: Any, world: Any, route: Route, deciding: bool) -> None:
    """Go to the next step, or out.

    A condition waits for the agent's decision, at the same instant. So of two agents that look at
    a queue, the second sees the first in it.
    """
    loop: dict[str, None] = {}
    for passes in range(MOST_PASSES):
        at = agent._evsim_place
        if at[1] == _LEFT:
            return
        if (place := route.places.get(at[1])) is None:
            raise ModelError(f"The agent is at {at[1]}, which its pathway no longer has.")
        part = place.part
        if isinstance(part, Step) or (
            not deciding and isinstance(part, If) and callable(part.test)
        ):
            return
        if isinstance(part, Leave):
            _leave(agent, world, route, part.become)
            return
        try:
            # Its own stream, so that no wait and no other row changes what it draws.
            label = label_of("pathway", at[1])
            way = world._evsim.streams.call(agent._evsim, label, _pass, part, agent, world)
        except BaseException as error:
            add_context(error, f"in {part!r} of its pathway")
            raise
        if not agent.alive or agent._evsim_place != at:
            return
        agent._evsim_place = route.owner, place.ways[way]
        if passes >= MOST_PASSES - _WATCHED:
            loop[repr(part)] = None
    raise ModelError(
        f"A pathway has passed {MOST_PASSES:,} parts that take no time, and still goes round "
        f"{', '.join(loop)}. Put a Step in that loop, or a way out."
    )


def _pass(part: Part, agent: Any, world: Any) -> int:
    """Gives the number of the way on."""
    if isinstance(part, If):
        test = part.test
        return int(world.random.random() >= (_ask(test, agent, world) if callable(test) else test))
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
        _release(agent, world, part.families)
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


def _leave(agent: Any, world: Any, route: Route, family: type[Agent] | None) -> None:
    if family is None:
        world.remove(agent)
        return
    _release(agent, world)
    world.become(agent, family)
    if agent._evsim_place is not None:
        agent._evsim_place = route.owner, _LEFT


def _release(agent: Any, world: Any, families: tuple[type[Agent], ...] = (Agent,)) -> None:
    """Of what its pathway's steps have kept."""
    for hold in [*(agent._evsim.keeping or ())]:
        wanted = hold.target.family.classes.intersection(map(world._evsim.matrix.resolve, families))
        if wanted and type(hold.rule.interaction) is Take:
            world.release(hold.target.agent)
