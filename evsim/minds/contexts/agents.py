"""The four kinds of agent. All of a run's state is in their fields."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from evsim.engine.layers import FamilyHooks
from evsim.minds.contexts.character import Course
from evsim.minds.contexts.rules import Behaviour
from evsim.model.agent import Agent
from evsim.model.errors import ModelError, suggest

if TYPE_CHECKING:
    from evsim.engine.kernel.kernel import Kernel
    from evsim.minds.contexts.scene import Scene
    from evsim.minds.contexts.workspace import Act


def _refuse(agent: Agent, name: str) -> None:
    raise ModelError(
        f"{type(agent).__name__}.{name} is the family's, so it cannot be set on {agent!r}."
    )


def _new_tracker(kernel: Kernel) -> Scene:
    from evsim.minds.contexts.scene import Scene

    return Scene(kernel)


class Staged(Agent):
    """An agent that the scene follows."""

    _role = ""  # "actor", "context" or "resource", from when the scene has set it up.
    _staged = False
    _at = (0.0, 0.0)  # Where the scene last saw it.

    _evsim_hooks = FamilyHooks(None, new_tracker=_new_tracker)

    @property
    def _scene(self) -> Scene:
        scene: Scene = self._evsim.family.kernel.population.tracker
        return scene


class Resource(Staged):
    """A means of acting, such as legs, which the ledger holds apart from its `owner`.

    Its `rules` need it. One that `needs` other resources is a tool.
    """

    rules: ClassVar[Sequence[Behaviour]] = ()
    needs: ClassVar[Sequence[type[Resource]]] = ()
    owner: Any
    idle = None

    _label = ""
    _missed = False  # Its owner last decided while something else held it.
    if TYPE_CHECKING:
        _act: Act | None  # What it is the source of, or is about to be.
    else:
        _act = None

    def __repr__(self) -> str:
        return f"{self._label} of {self.owner!r}" if self._label else super().__repr__()

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("rules", "needs"):
            _refuse(self, name)
        if name == "owner" and self._role:
            raise ModelError(f"The {self!r} cannot change hands. Remove it, and spawn another.")
        super().__setattr__(name, value)

    def _before_decision(self, world: Any) -> None:
        if self._role:
            self._scene.choice.confirm(self)

    _evsim_hooks = FamilyHooks(None, None, _before_decision, lambda family: True)


class Slot(Resource):
    """The holder of a behaviour that needs no resource. There is one for each behaviour's name."""


class Actor(Staged):
    """An agent that does what its contexts offer. It is born with one of each of `resources`."""

    resources: ClassVar[Sequence[type[Resource]]] = ()
    skills: Iterable[str] = ()

    if TYPE_CHECKING:
        _contexts: dict[Context, None]
        _parts: list[Resource]
        _reread: Any  # The timer for forces that depend on its character.
        _dropped: tuple[int, list[Any]]  # A tick, and what it started and dropped at that tick.
    else:
        _reread = _dropped = None

    @property
    def contexts(self) -> list[Context]:
        """The contexts that it is under, in id order."""
        return sorted(self._contexts, key=lambda context: context.id)

    @property
    def doing(self) -> list[str]:
        """The names of the variations under way."""
        return [part._act.script.name for part in self._parts if part._act and part._act.running]

    def tendency(self, name: str) -> float:
        """The value that a character attribute returns to."""
        courses = {key: value for key, value in vars(self).items() if type(value) is Course}
        if name not in courses:
            raise ModelError(f"{self!r} has no Character {name!r}. {suggest(name, courses)}")
        return courses[name].tendency

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "resources" or (name == "context" and isinstance(self, Group)):
            _refuse(self, name)
        if name == "skills":
            value = self._scene.declared.check_skills(self, value)
        super().__setattr__(name, value)
        if name == "skills" and self._role:
            self._scene.rouse(self)

    def _before_decision(self, world: Any) -> None:
        if self._role:
            self._scene.choice.deliberate(self)

    _evsim_hooks = FamilyHooks(None, None, _before_decision)


def _members(context: Any) -> list[Actor]:
    return sorted(context._members, key=lambda member: member.id)


def _set_members(context: Any, members: Iterable[Actor]) -> None:
    if not isinstance(members, Iterable):
        raise ModelError(f"The members of {context!r} must be a list, not {members!r}.")
    if context._role:
        context._scene.enrol(context, [*members])
    else:
        context._given = [*members]


class Context(Staged):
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
    members: Any = property(_members, _set_members)

    if TYPE_CHECKING:
        _members: dict[Actor, None]
        _group: Group | None  # The group whose member context or task it is.
        _refused: tuple[int, list[Actor]]  # Of a task: a tick, and who gave it back at that tick.
    else:
        _members = _group = _refused = None

    def add(self, agent: Actor) -> None:
        """Make the agent a member."""
        self._scene.admit(self, agent, True)

    def discard(self, agent: Actor) -> None:
        """Let the agent go, if it is a member."""
        self._scene.admit(self, agent, False)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("rules", "subjects"):
            _refuse(self, name)
        elif name not in ("force", "radius", "follows", "pulls"):
            super().__setattr__(name, value)
        elif self._role:
            self._scene.alter(self, name, value)
        elif not (callable(value) and value is getattr(type(self), name)):  # Let a method bind.
            super().__setattr__(name, value)


class Group(Actor):
    """An actor that stands for its `members`, who are under a context of the family `context`."""

    context: ClassVar[type[Context]] = Context
    members: Any = property(
        lambda group: _members(group._circle),
        lambda group, members: _set_members(group._circle if group._role else group, members),
    )

    if TYPE_CHECKING:
        _circle: Context  # Its member context.
        _tasks: list[Context]

    @property
    def tasks(self) -> list[Context]:
        """Its tasks, oldest first. Each has the member who holds it, or none, as its `members`."""
        return [*self._tasks]

    def add(self, agent: Actor) -> None:
        """Make the agent a member."""
        self._circle.add(agent)

    def discard(self, agent: Actor) -> None:
        """Let the agent go, if it is a member. Its task is handed on."""
        self._circle.discard(agent)

    def assign(self, task: Context) -> None:
        """Keep this context in the hands of one member who can act on it, until it is removed."""
        self._scene.tasks.take_on(self, task)

    def _before_decision(self, world: Any) -> None:
        if self._role:
            self._scene.tasks.hand_out(self)

    _evsim_hooks = FamilyHooks(None, None, _before_decision, lambda family: True)
