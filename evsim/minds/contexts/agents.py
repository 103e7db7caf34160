"""The four kinds of agent. All of a run's state is in their attributes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

from evsim.engine.layers import FamilyHooks
from evsim.minds.contexts.character import CharacterValue
from evsim.minds.contexts.rules import Behaviour
from evsim.model.agent import Agent
from evsim.model.errors import ModelError, suggest
from evsim.space.grid import BY_ID


class ContextAgent(Agent):
    """An actor, a context or a resource."""

    _evsim_hooks: ClassVar[FamilyHooks]  # Set beside the tracker, which needs these classes.
    _evsim_role = ""  # "actor", "context" or "resource", from when the tracker has set it up.
    _evsim_seen_at: tuple[float, ...] = (0.0, 0.0)  # By the tracker.
    _evsim_staged: bool  # Older checkpoints hold it. Nothing reads it.


def tracker_of(agent: Agent) -> Any:
    return agent._evsim.family.kernel.population.tracker


def _refuse(agent: Agent, name: str) -> None:
    raise ModelError(
        f"{type(agent).__name__}.{name} is the family's, so it cannot be set on {agent!r}."
    )


class Resource(ContextAgent):
    """A means of acting, such as legs, which the ledger holds apart from its `owner`.

    Its `rules` need it. One that `needs` other resources is a tool.
    """

    rules: ClassVar[Sequence[Behaviour]] = ()
    needs: ClassVar[Sequence[type[Resource]]] = ()
    owner: Any
    idle = None

    _evsim_label = ""
    _evsim_missed = False  # Its owner last decided while something else held it.
    _evsim_act: Any = None  # The `Act` that it is the source of, or is about to be.

    def __repr__(self) -> str:
        return f"{self._evsim_label} of {self.owner!r}" if self._evsim_label else super().__repr__()

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("rules", "needs"):
            _refuse(self, name)
        if name == "owner" and self._evsim_role == "resource":
            raise ModelError(f"The {self!r} cannot change hands. Remove it, and spawn another.")
        super().__setattr__(name, value)


class Slot(Resource):
    """The holder of a behaviour that needs no resource. There is one for each behaviour's name."""


class Actor(ContextAgent):
    """An agent that does what its contexts offer. It is born with one of each of `resources`."""

    resources: ClassVar[Sequence[type[Resource]]] = ()
    skills: Iterable[str] = ()

    _evsim_contexts: dict[Context, None]
    _evsim_parts: list[Resource]
    _evsim_reread: Any  # The timer for forces that depend on its character.
    _evsim_dropped: tuple[int, list[Any]]  # A tick, and what it started and dropped at that tick.

    @property
    def contexts(self) -> list[Context]:
        """The contexts that it is under, in id order."""
        return sorted(self._evsim_contexts, key=BY_ID)

    @property
    def doing(self) -> list[str]:
        """The names of the variations under way."""
        parts = self._evsim_parts  # Speed: not `acts_of`, as measures ask this of every actor.
        return [act.variation.name for part in parts if (act := part._evsim_act) and act.running]

    def tendency(self, name: str) -> float:
        """The value that a character attribute returns to."""
        values = {key: value for key, value in vars(self).items() if type(value) is CharacterValue}
        if name not in values:
            raise ModelError(f"{self!r} has no Character {name!r}. {suggest(name, values)}")
        return values[name].tendency

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "resources" or (name == "context" and isinstance(self, Group)):
            _refuse(self, name)
        if name == "skills":
            value = tracker_of(self).declarations.check_skills(self, value)
        super().__setattr__(name, value)
        if name == "skills":
            tracker_of(self).tasks.forget_skills()
            ask_again(self)


def acts_of(actor: Actor) -> list[Any]:
    """Its behaviours under way."""
    return [act for part in actor._evsim_parts if (act := part._evsim_act) and act.running]


def note_dropped(actor: Actor, act: Any) -> None:
    """It does not start again at this instant."""
    now, (when, earlier) = actor._evsim.family.kernel.clock.tick, actor._evsim_dropped
    actor._evsim_dropped = now, [*(earlier if when == now else ()), act.identity]


def is_due(actor: Actor) -> bool:
    """Whether it has a decision to come at this instant."""
    event = actor._evsim.next_decision
    return event is not None and event[0] == actor._evsim.family.kernel.clock.soonest


def ask_again(actor: Actor) -> None:
    """One that is held is asked when it comes free."""
    if actor._evsim_role and actor.alive and actor._evsim.claim is None and not is_due(actor):
        actor._evsim.family.kernel.activation.ask(actor._evsim)


def _set_members(context: Any, members: Iterable[Actor]) -> None:
    if not isinstance(members, Iterable):
        raise ModelError(f"The members of {context!r} must be a list, not {members!r}.")
    if isinstance(context, Context) and context._evsim_role == "context":
        tracker_of(context).membership.set_members(context, [*members])
    else:  # Given to spawn or become, before the tracker has set it up.
        context._evsim_first_members = [*members]


class Context(ContextAgent):
    """A source of behaviours, which also `pulls` character attributes toward levels.

    `force` is from 0 to 100: a number, or a method of (agent, distance). With a `radius` it is
    localized: it covers the `subjects` that near, and moves with the agent that it `follows`.
    Without, it covers its `members`.
    """

    rules: ClassVar[Sequence[Behaviour]] = ()
    subjects: ClassVar[type[Actor]] = Actor
    force: Any = 50.0
    radius: float | None = None
    follows: Agent | None = None
    pulls: Mapping[str, float] | None = None
    members: Any = property(lambda context: sorted(context._evsim_members, key=BY_ID), _set_members)

    _evsim_members: dict[Actor, None]
    _evsim_group: Group | None  # The group whose member context or task it is.
    _evsim_refused: tuple[int, list[Actor]]  # Of a task: a tick, and who gave it back at that tick.

    def add(self, agent: Actor) -> None:
        """Make the agent a member."""
        tracker_of(self).membership.set_member(self, agent, True)

    def discard(self, agent: Actor) -> None:
        """Let the agent go, if it is a member."""
        tracker_of(self).membership.set_member(self, agent, False)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("rules", "subjects"):
            _refuse(self, name)
        elif name not in ("force", "radius", "follows", "pulls"):
            super().__setattr__(name, value)
        elif self._evsim_role == "context":
            tracker_of(self).set_field(self, name, value)
        elif not (callable(value) and value is getattr(type(self), name)):  # Let a method bind.
            super().__setattr__(name, value)


class Group(Actor):
    """An actor that stands for its `members`, who are under a context of the family `context`."""

    context: ClassVar[type[Context]] = Context
    members: Any = property(
        lambda group: sorted(group._evsim_context._evsim_members, key=BY_ID),
        lambda group, members: _set_members(vars(group).get("_evsim_context", group), members),
    )

    _evsim_context: Context  # Its member context.
    _evsim_tasks: list[Context]

    @property
    def tasks(self) -> list[Context]:
        """Its tasks, oldest first. Each has the member who holds it, or none, as its `members`."""
        return [*self._evsim_tasks]

    def add(self, agent: Actor) -> None:
        """Make the agent a member."""
        self._evsim_context.add(agent)

    def discard(self, agent: Actor) -> None:
        """Let the agent go, if it is a member. Its task is handed on."""
        self._evsim_context.discard(agent)

    def assign(self, task: Context) -> None:
        """Keep this context in the hands of one member who can act on it, until it is removed."""
        tracker_of(self).tasks.add(self, task)
