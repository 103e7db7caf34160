"""The force of a context on an actor, and the pull of all its contexts on its character."""

from typing import Any

from evsim.engine.kernel.kernel import Kernel
from evsim.engine.processes.timers import start_timer
from evsim.engine.read_only import read_only
from evsim.minds.contexts.agents import Actor, Context, ask_again, tracker_of
from evsim.minds.contexts.character import Character, CharacterValue, characters, percentage
from evsim.model.agent import Agent
from evsim.model.errors import add_context

_TOLERANCE = 0.5  # How far a character attribute may move before a force that reads it is stale.
_SETTLED = 0.01  # A character attribute this near its goal no longer moves a force.


class Forces:
    def __init__(self, kernel: Kernel) -> None:
        self.world, self.clock = kernel.world, kernel.clock
        self._characters: dict[type, dict[str, Character]] = {}
        # Whose forces are being asked for, and whether they have read its character.
        self.reading: Actor | None = None
        self.has_read = False

    def of(self, context: Context, actor: Actor) -> float:
        if not callable(force := context.force):
            return float(force)
        distance = 0.0 if context.radius is None else self.world.distance(context, actor)
        try:
            return percentage(without_chance(self.world, force, actor, distance), "A force")
        except Exception as error:
            add_context(error, f"in the force of {context!r} on {actor!r}")
            raise

    def changed(self, actor: Actor) -> None:
        """What acts on the actor has changed."""
        ask_again(actor)
        self.set_pulls(actor)

    def set_pulls(self, actor: Actor) -> None:
        """Read the forces that pull its character. They stand until they are read again."""
        if not (own := self.characters_of(actor)):
            return
        pulling = [c for c in actor._evsim_contexts if c.pulls and own.keys() & c.pulls.keys()]
        self.reading, self.has_read = actor, False
        try:
            weights = [(self.of(c, actor) / 100, c.pulls or {}) for c in pulling]
        finally:
            self.reading = None
        now, speed = self.clock.tick, 0.0
        for name, character in own.items():
            if type(state := vars(actor)[name]) is CharacterValue:
                pulls = [(weight, levels[name]) for weight, levels in weights if name in levels]
                state.set_pulls(now, character._rate, pulls)
                if (gap := abs(state.goal - state.at(now))) > _SETTLED:
                    speed = max(speed, state.speed * max(gap, 1.0))
        if actor._evsim_reread is not None:
            actor._evsim_reread.cancel()
            actor._evsim_reread = None
        if self.has_read and speed:
            tick = now + max(self.clock.span(_TOLERANCE / speed, "A character's time to move"), 1)
            actor._evsim_reread = start_timer(self.world._evsim, tick, None, forces, actor)

    def characters_of(self, actor: Agent) -> dict[str, Character]:
        if (family := type(actor)) not in self._characters:
            self._characters[family] = characters(family)
        return self._characters[family]


def asking(world: Any) -> read_only:
    return read_only(world, "A force, premise, modality, trigger or prerequisite", may_draw=True)


def no_chance(world: Any) -> read_only:
    """For what is asked many times, so that a chance in it would be skewed."""
    why = "it is asked many times. Put chance in the variation's trigger, or draw it into a field"
    return read_only(world, "A force, premise or prerequisite", False, why)


def without_chance(world: Any, function: Any, *arguments: Any) -> Any:
    with no_chance(world):
        return function(*arguments)


def forces(world: Any, actor: Actor) -> None:
    """The timer's function."""
    tracker_of(actor).forces.set_pulls(actor)


def fix_characters(agent: Any, now: int, sparing: Any = ()) -> None:
    """Leave plain numbers in place of character attributes."""
    for name, state in vars(agent).items():
        if type(state) is CharacterValue and name not in sparing:
            vars(agent)[name] = state.at(now)
