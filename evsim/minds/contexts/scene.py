"""Who is under which context. The kernel tells the scene of every birth, move and removal.

It holds only indexes, which a loaded checkpoint builds again as its agents are placed.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from evsim.engine.kernel.kernel import Kernel
from evsim.engine.kernel.state import AgentState
from evsim.minds.contexts.agents import Actor, Context, Group, Resource, Slot, Staged
from evsim.minds.contexts.character import Course, percentage
from evsim.minds.contexts.choice import Choice
from evsim.minds.contexts.declared import Declared
from evsim.minds.contexts.influence import Influence, freeze
from evsim.minds.contexts.rows import Perform
from evsim.minds.contexts.tasks import Tasks
from evsim.minds.contexts.zones import Zones
from evsim.model.agent import Agent
from evsim.model.errors import ModelError
from evsim.model.row import Row

_ROLES = {"actor": Actor, "context": Context, "resource": Resource}


class Scene:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self.world, self.clock = kernel, kernel.world, kernel.clock
        self.choice, self.tasks = Choice(self), Tasks(self)
        self.declared, self.influence = Declared(kernel), Influence(kernel)
        self._zones = Zones(kernel)
        self._followers: dict[int, dict[Context, None]] = {}  # By the id of whom they follow.

    # What the kernel tells.

    def place(self, state: AgentState) -> None:
        agent, point = state.agent, state.point()
        at = point.x, point.y
        role = agent._role if isinstance(agent, Staged) else ""
        if role == "context" and isinstance(agent, Context):
            self._index(agent)
        if self._kernel.population.loading:  # A body may have moved since it was last told of.
            return
        if role in ("actor", "context") and agent._at != at:
            agent._at = at
            if role == "actor":
                for part in agent._parts:
                    self._kernel.population.move(part._evsim, *at)
                self._locate(agent)
            elif agent.radius is not None:
                self._cover(agent)
        if state.id in self._followers:
            for follower in self._following(state.id):
                if follower.alive and (follower.x, follower.y) != at:
                    self._kernel.population.move(follower._evsim, *at)

    def discard(self, state: AgentState) -> None:
        self._zones.discard(state.agent)

    def changed(self, agent: Any) -> None:
        """It has been born or removed, or has changed its family."""
        was = vars(agent).get("_role", "") if "_staged" in vars(agent) else ""
        role = next((r for r, base in _ROLES.items() if isinstance(agent, base)), "") * agent.alive
        if was and was != role:
            agent._role = ""
            getattr(self, f"_unmake_{was}")(agent)
        if not agent.alive:
            for follower in self._following(agent.id):
                self.world.remove(follower)
        elif role:
            self.declared.check_family(agent)
            agent._staged = True  # Another family's agent may have a `_role` of its own.
            getattr(self, f"_make_{role}")(agent, new=was != role)

    def check_source(self, who: Any, rows: Sequence[Row]) -> None:
        """A variation's row has a resource for its source, so it cannot change for an actor."""
        if issubclass(who if isinstance(who, type) else type(who), Actor):
            for row in rows:
                if isinstance(row.interaction, Perform):
                    raise ModelError(
                        f"The row {row} belongs to a resource, not to an actor. Pass the resource "
                        "as who, or give the rule a skill or a premise. To change what an actor "
                        "can undergo, pass it as target."
                    )

    def parts_of(self, agent: Agent) -> Sequence[Agent]:
        return agent._parts if isinstance(agent, Actor) and agent._role else ()

    def owner_of(self, agent: Agent) -> tuple[str, Agent] | None:
        return (agent._label, agent.owner) if isinstance(agent, Resource) and agent._label else None

    def radius_of(self, agent: Agent) -> float | None:
        if isinstance(agent, Context):
            return agent.radius or 0.0
        return 0.0 if isinstance(agent, Resource) else None

    def _make_actor(self, actor: Actor, new: bool) -> None:
        if new:
            vars(actor).update(_contexts={}, _parts=[], _reread=None, _dropped=(-1, []))
            actor._at, actor._role = (actor.x, actor.y), "actor"
        fields, now = vars(actor), self.clock.tick
        own = self.influence.characters_of(actor)
        freeze(actor, now, sparing=own)
        for name, character in own.items():
            if type(fields[name]) is not Course:
                value = percentage(fields[name], f"{type(actor).__name__}.{name}")
                fields[name] = Course(value, now, value, value, character._rate)
        lacking = [*actor.resources]
        for part in actor._parts:
            if type(part) in lacking:
                lacking.remove(type(part))
        for family in lacking:
            self.world.spawn(family, at=actor, owner=actor)
        if isinstance(actor, Group) and "_circle" not in fields:
            actor._tasks, actor._circle = [], self.world.spawn(actor.context, at=actor)
            actor._circle._group = actor
            self.enrol(actor._circle, fields.pop("_given", []))
        elif isinstance(actor, Group):
            self._renew_context(actor)
        else:
            self._disband(actor)
        for context in [*actor._contexts]:
            self._vet(context, actor)
        self._locate(actor)
        self.touch(actor)

    def _renew_context(self, group: Group) -> None:
        """Move the members to the context of the family that the group has become."""
        old = group._circle
        if old._evsim.family is self._kernel.matrix.family(group.context):
            return
        # A new agent, as `become` would keep the old one's force and pulls.
        new = self.world.spawn(group.context, at=group)
        self.enrol(new, [member for member in old._members if isinstance(member, new.subjects)])
        self.enrol(old, [*new._members])  # Those who drop out give back their tasks.
        old._group, new._group, group._circle = None, group, new
        self.world.remove(old)

    def _unmake_actor(self, actor: Any) -> None:
        while actor._contexts:  # Leaving a group takes its task away too.
            self.part(next(iter(actor._contexts)), actor)
        if actor._reread is not None:
            actor._reread.cancel()
        freeze(actor, self.clock.tick)
        for part in [*actor._parts]:
            self.world.remove(part)
        self._disband(actor)

    def _disband(self, group: Any) -> None:
        if "_circle" in vars(group):
            for context in (*group._tasks, group._circle):
                self.world.remove(context)
            if group.alive:  # It may become a group again.
                del group._circle

    def _vet(self, context: Context, actor: Actor) -> None:
        """One of the two has changed its family."""
        if actor in context._members and not isinstance(actor, context.subjects):
            self.part(context, actor)

    def _make_resource(self, part: Resource, new: bool) -> None:
        owner = part.owner
        if not (isinstance(owner, Actor) and owner._role):
            raise ModelError(f"The owner of {part!r} must be a living Actor, not {owner!r}.")
        if new:
            part._act, part._role = None, "resource"
            owner._parts.append(part)
            if self.world._evsim.matrix.model.space is not None:
                self._kernel.population.move(part._evsim, owner.x, owner.y)
        label = type(part).__name__.lower()
        alike = [each for each in owner._parts if type(each) is type(part)]
        for number, each in enumerate(alike if type(part) is not Slot else (), 1):
            each._label = f"{label} {number}" if len(alike) > 1 else label
        self.rouse(owner)

    def _unmake_resource(self, part: Any) -> None:
        part.owner._parts.remove(part)
        self.rouse(part.owner)

    def slot(self, actor: Actor, name: str) -> Resource | None:
        return next((part for part in actor._parts if part._label == f"{name} slot"), None)

    def spawn_slot(self, actor: Actor, name: str) -> Resource:
        part: Resource = self.world.spawn(Slot, at=actor, owner=actor)
        part._label = f"{name} slot"
        return part

    def _make_context(self, context: Context, new: bool) -> None:
        for name in ("force", "radius", "follows", "pulls"):
            self.declared.check_field(context, name, getattr(context, name))
        if new:
            context._members, context._group, context._at = {}, None, (context.x, context.y)
            context._role = "context"
        if (given := vars(context).pop("_given", None)) is not None:
            self.enrol(context, given)
        for member in [*context._members]:
            self._vet(context, member)
        self._refresh(context)

    def _unmake_context(self, context: Any) -> None:
        self._unfollow(context)
        for member in [*context._members]:
            self.part(context, member)
        if (group := context._group) is not None and context in group._tasks:
            group._tasks.remove(context)
        elif isinstance(group, Group) and group._role and context is group._circle:
            self.world.remove(group)

    # Changes to a context.

    def alter(self, context: Context, name: str, value: Any) -> None:
        self.clock.check_writable(f"change the {name} of a context")
        if name == "radius" and (value is None) != (context.radius is None):
            raise ModelError(f"{context!r} cannot gain or lose a zone. Spawn another context.")
        self.declared.check_field(context, name, value)
        self._unfollow(context)
        vars(context)[name] = value
        self._refresh(context)

    def _refresh(self, context: Context) -> None:
        leader = context.follows
        if leader is not None and not leader.alive:
            self.world.remove(context)
        elif context.radius is None:
            if context._group is not None:  # A task may now be strong enough for somebody.
                self.rouse(context._group)
            for member in [*context._members]:
                self.touch(member)
        else:
            if leader is not None:
                context._at = leader.x, leader.y
                self._kernel.population.move(context._evsim, *context._at)
            self._index(context)
            self._cover(context)

    def _index(self, context: Context) -> None:
        if context.radius is not None:
            self._zones.place(context)
        if context.follows is not None:
            self._followers.setdefault(context.follows.id, {})[context] = None

    def _following(self, id: int) -> list[Context]:
        return sorted(self._followers.get(id, ()), key=lambda context: context.id)

    def _unfollow(self, context: Any) -> None:
        if context.follows is not None and context.follows.id in self._followers:
            self._followers[context.follows.id].pop(context, None)
            if not self._followers[context.follows.id]:
                del self._followers[context.follows.id]

    # Membership.

    def admit(self, context: Context, agent: Any, member: bool) -> None:
        self._check_members(context, [agent])
        if member and context.alive and agent.alive:
            self.join(context, agent)
        elif agent in context._members:
            self.part(context, agent)

    def enrol(self, context: Context, members: list[Any]) -> None:
        self._check_members(context, members)
        staying = set(members)
        for member in [each for each in context._members if each not in staying]:
            self.part(context, member)
        for member in members:
            if member.alive:
                self.join(context, member)

    def _check_members(self, context: Context, agents: list[Any]) -> None:
        self.clock.check_writable("change the members of a context")
        if context.radius is not None:
            raise ModelError(f"{context!r} has a radius, so its members are whoever is that near.")
        if context._group is not None and context is not context._group._circle:
            raise ModelError(f"{context!r} is a task, so {context._group!r} says who holds it.")
        for agent in agents:
            self.world._evsim.matrix.state_of(agent)
            if not isinstance(agent, context.subjects):
                family = context.subjects.__name__
                raise ModelError(f"{agent!r} cannot be a member of {context!r}: it is no {family}.")

    def join(self, context: Context, actor: Actor) -> None:
        if actor not in context._members:
            context._members[actor] = actor._contexts[context] = None
            self.touch(actor)

    def part(self, context: Context, actor: Actor) -> None:
        del context._members[actor], actor._contexts[context]
        if (group := context._group) is not None:
            self.rouse(group)
            for task in group._tasks if context is group._circle else ():
                if actor in task._members:
                    self.part(task, actor)
        if actor._role:
            self.touch(actor)

    def _locate(self, actor: Actor) -> None:
        """The actor has a new place."""
        zones = self._zones.over(actor)
        zones = [z for z in zones if isinstance(actor, z.subjects) and z.follows is not actor]
        before = [context for context in actor._contexts if context.radius is not None]
        for zone in before:
            if zone not in zones:
                del zone._members[actor], actor._contexts[zone]
        for zone in zones:
            zone._members[actor] = actor._contexts[zone] = None
        if zones or before:
            self.touch(actor)
        elif actor._contexts:
            self.rouse(actor)

    def _cover(self, zone: Context) -> None:
        """The zone is new, or has moved or changed."""
        near = self.world.near(zone, zone.subjects, zone.radius)
        inside = {actor: None for actor in near if actor._role and actor is not zone.follows}
        before, zone._members = zone._members, inside
        for actor in before:
            if actor not in inside:
                del actor._contexts[zone]
        for actor in inside:
            actor._contexts[zone] = None
        for actor in before | inside:
            self.touch(actor)

    # Asking actors again.

    def touch(self, actor: Actor) -> None:
        """What influences the actor has changed."""
        self.rouse(actor)
        self.influence.steer(actor)

    def is_due(self, actor: Actor) -> bool:
        turn = actor._evsim.next_decision
        return turn is not None and turn[0] == self.clock.soonest

    def rouse(self, actor: Actor) -> None:
        # One that is held is asked when it comes free.
        if actor._role and actor.alive and actor._evsim.claim is None and not self.is_due(actor):
            self.world._evsim.activation.ask(actor._evsim)
