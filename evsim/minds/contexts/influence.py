"""The force of a context on an actor, and the pull of all its contexts on its character."""

from typing import Any

from evsim.engine.kernel.kernel import Kernel
from evsim.engine.processes.timers import start_timer
from evsim.engine.read_only import read_only
from evsim.minds.contexts.agents import Actor, Context
from evsim.minds.contexts.character import Character, Course, characters, percentage
from evsim.model.agent import Agent
from evsim.model.errors import add_context

_ASKING = "A force, premise, modality, trigger or prerequisite"
_GRAIN = 0.5  # How far a character attribute may move before a force that reads it is stale.
_SETTLED = 0.01  # A character attribute this near its goal no longer moves a force.


class Influence:
    def __init__(self, kernel: Kernel) -> None:
        self.world, self.clock = kernel.world, kernel.clock
        self._characters: dict[type, dict[str, Character]] = {}
        # Whose forces are being asked for, and whether they have read its character.
        self.reading: Actor | None = None
        self.has_read = False

    def asking(self) -> read_only:
        return read_only(self.world, _ASKING, may_draw=True)

    def force(self, context: Context, actor: Actor) -> float:
        if not callable(force := context.force):
            return float(force)
        distance = 0.0 if context.radius is None else self.world.distance(context, actor)
        try:
            return percentage(without_chance(self.world, force, actor, distance), "A force")
        except Exception as error:
            add_context(error, f"in the force of {context!r} on {actor!r}")
            raise

    def steer(self, actor: Actor) -> None:
        """Read the forces that pull its character. They stand until they are read again."""
        if not (own := self.characters_of(actor)):
            return
        pulling = [c for c in actor._contexts if c.pulls and not own.keys().isdisjoint(c.pulls)]
        self.reading, self.has_read = actor, False
        try:
            with self.asking():
                weights = [(self.force(c, actor) / 100, c.pulls or {}) for c in pulling]
        finally:
            self.reading = None
        now, pace = self.clock.tick, 0.0
        for name, character in own.items():
            if type(course := vars(actor)[name]) is Course:
                course.steer(now, character._rate, [(w, p[name]) for w, p in weights if name in p])
                if (gap := abs(course.goal - course.at(now))) > _SETTLED:
                    pace = max(pace, course.speed * max(gap, 1.0))
        if actor._reread is not None:
            actor._reread.cancel()
            actor._reread = None
        if self.has_read and pace:
            tick = now + max(self.clock.span(_GRAIN / pace, "A character's time to move"), 1)
            actor._reread = start_timer(self.world._evsim, tick, None, forces, actor)

    def characters_of(self, actor: Agent) -> dict[str, Character]:
        if (family := type(actor)) not in self._characters:
            self._characters[family] = characters(family)
        return self._characters[family]


def without_chance(world: Any, function: Any, *arguments: Any) -> Any:
    """Call what is asked many times, so that a chance in it would be skewed."""
    why = "it is asked many times. Put chance in the variation's trigger, or draw it into a field"
    with read_only(world, "A force, premise or prerequisite", why=why):
        return function(*arguments)


def forces(world: Any, actor: Actor) -> None:
    """The timer's function."""
    actor._scene.influence.steer(actor)


def freeze(agent: Any, now: int, sparing: Any = ()) -> None:
    """Leave plain numbers in place of character attributes."""
    for name, course in vars(agent).items():
        if type(course) is Course and name not in sparing:
            vars(agent)[name] = course.at(now)
