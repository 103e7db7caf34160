"""Who is under which context."""

from collections.abc import Callable
from math import frexp, ldexp
from typing import Any

from evsim.engine.population import Population
from evsim.minds.contexts.agents import Actor, Context, ask_again
from evsim.minds.contexts.forces import Forces
from evsim.model.errors import ModelError
from evsim.space.grid import BY_ID, Grid, Located


class Zones:
    """A grid for each power of two, so that a vast zone does not slow the search for small ones."""

    def __init__(self, population: Population) -> None:
        self._population = population
        self._grids: dict[float, Grid[Located]] = {}
        self._places: dict[Context, tuple[float, Located]] = {}  # With the reach of its grid.
        self._zones: dict[int, Any] = {}  # By id.

    def place(self, zone: Any) -> None:
        self.discard(zone)
        reach = ldexp(1.0, min(frexp(zone.radius)[1], 1023))
        if reach not in self._grids:
            self._grids[reach] = Grid(self._population.space, reach, ())
        centre = Located(zone.id, zone.x, zone.y)
        self._grids[reach].place(centre)
        self._places[zone], self._zones[zone.id] = (reach, centre), zone

    def discard(self, zone: Any) -> None:
        if zone in self._places:
            reach, centre = self._places.pop(zone)
            self._grids[reach].discard(centre)
            del self._zones[centre.id]

    def in_order(self) -> list[Context]:
        return sorted(self._places, key=BY_ID)

    def over(self, agent: Any) -> list[Context]:
        """The zones that cover the agent's place, in id order."""
        grids, population = self._grids.items(), self._population
        here = Located(-1, agent.x, agent.y)
        near = [self._zones[c.id] for reach, grid in grids for c in grid.within(reach)(here)]
        found = [
            z for z in near if z is not agent and population.space.distance(z, agent) <= z.radius
        ]
        if (motion := population.motion) is not None:  # Floors and walls may put it farther off.
            found = [z for z in found if motion.distances(z, [agent], z.radius)[0] <= z.radius]
        return sorted(found, key=BY_ID)


class Membership:
    def __init__(self, forces: Forces) -> None:
        self._forces, self._world = forces, forces.world
        self.zones = Zones(self._world._evsim.population)
        self.on_join: Callable[[], None] = lambda: None  # Told when a group gains a member.

    def drop_if_no_subject(self, context: Context, actor: Actor) -> None:
        """One of the two has changed its family."""
        if actor in context._evsim_members and not isinstance(actor, context.subjects):
            self.leave(context, actor)

    def set_member(self, context: Context, agent: Any, member: bool) -> None:
        self._check_members(context, [agent])
        if member and context.alive and agent.alive:
            self.join(context, agent)
        elif agent in context._evsim_members:
            self.leave(context, agent)

    def set_members(self, context: Context, members: list[Any]) -> None:
        self._check_members(context, members)
        staying = set(members)
        for member in [each for each in context._evsim_members if each not in staying]:
            self.leave(context, member)
        for member in members:
            if member.alive:
                self.join(context, member)

    def _check_members(self, context: Context, agents: list[Any]) -> None:
        self._forces.clock.check_writable("change the members of a context")
        if context.radius is not None:
            raise ModelError(f"{context!r} has a radius, so its members are whoever is that near.")
        if (group := context._evsim_group) is not None and context is not group._evsim_context:
            raise ModelError(f"{context!r} is a task, so {group!r} says who holds it.")
        for agent in agents:
            self._world._evsim.matrix.state_of(agent)
            if not isinstance(agent, context.subjects):
                family = context.subjects.__name__
                raise ModelError(f"{agent!r} cannot be a member of {context!r}: it is no {family}.")

    def join(self, context: Context, actor: Actor) -> None:
        if actor not in context._evsim_members:
            context._evsim_members[actor] = actor._evsim_contexts[context] = None
            if (group := context._evsim_group) is not None and context is group._evsim_context:
                self.on_join()
            self._forces.changed(actor)

    def leave(self, context: Context, actor: Actor) -> None:
        del context._evsim_members[actor], actor._evsim_contexts[context]
        if (group := context._evsim_group) is not None:
            ask_again(group)
            for task in group._evsim_tasks if context is group._evsim_context else ():
                if actor in task._evsim_members:
                    self.leave(task, actor)
        if actor._evsim_role:
            self._forces.changed(actor)

    def locate(self, actor: Actor) -> None:
        """The actor has a new place."""
        zones = self.zones.over(actor)
        zones = [z for z in zones if isinstance(actor, z.subjects) and z.follows is not actor]
        before = [context for context in actor._evsim_contexts if context.radius is not None]
        for zone in before:
            if zone not in zones:
                del zone._evsim_members[actor], actor._evsim_contexts[zone]
        for zone in zones:
            zone._evsim_members[actor] = actor._evsim_contexts[zone] = None
        if zones or before:
            self._forces.changed(actor)
        elif actor._evsim_contexts:
            ask_again(actor)

    def _inside(self, zone: Context) -> dict[Actor, None]:
        near = self._world.near(zone, zone.subjects, zone.radius)
        return {actor: None for actor in near if actor._evsim_role and actor is not zone.follows}

    def cover_again(self) -> None:
        """Distances have changed. The members of a zone that stays as it was are not disturbed."""
        for zone in self.zones.in_order():
            if self._inside(zone) != zone._evsim_members:
                self.cover(zone)

    def cover(self, zone: Context) -> None:
        """The zone is new, or has moved or changed."""
        inside = self._inside(zone)
        before, zone._evsim_members = zone._evsim_members, inside
        for actor in before:
            if actor not in inside:
                del actor._evsim_contexts[zone]
        for actor in inside:
            actor._evsim_contexts[zone] = None
        for actor in before | inside:
            self._forces.changed(actor)
