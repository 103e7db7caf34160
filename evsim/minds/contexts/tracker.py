"""Setting agents up and taking them down. The kernel tells of every birth, move and removal.

The tracker holds only indexes, which a loaded checkpoint builds again as its agents are placed.
"""

from collections.abc import Callable, Sequence
from typing import Any

from evsim.engine.kernel.kernel import Kernel
from evsim.engine.kernel.state import AgentState
from evsim.engine.layers import FamilyHooks
from evsim.minds.contexts.agents import Actor, Context, Group, Resource, Slot, ask_again, tracker_of
from evsim.minds.contexts.character import CharacterValue, percentage
from evsim.minds.contexts.decisions import Decisions
from evsim.minds.contexts.declarations import Declarations
from evsim.minds.contexts.forces import Forces, fix_characters
from evsim.minds.contexts.membership import Membership
from evsim.minds.contexts.rows import NOT_COMPILED, Perform
from evsim.minds.contexts.tasks import Tasks
from evsim.model.agent import Agent
from evsim.model.errors import ModelError
from evsim.model.row import Row
from evsim.space.grid import BY_ID

_ROLES = {"actor": Actor, "context": Context, "resource": Resource}
OWNER_OFF = "owner off duty"  # The reason of an actor's resources.


class ContextTracker:
    def __init__(self, kernel: Kernel) -> None:
        self._population, self.world, self.clock = kernel.population, kernel.world, kernel.clock
        self._matrix = kernel.matrix
        self.declarations, self.forces = Declarations(kernel), Forces(kernel)
        self.membership = Membership(self.forces)
        self.tasks = Tasks(self.forces, self.membership)
        self.decisions = Decisions(self.declarations, self.tasks)
        self._followers: dict[int, dict[Context, None]] = {}  # By the id of whom they follow.

    def place(self, state: AgentState) -> None:
        agent, point = state.agent, state.point()
        at = point.x, point.y
        role = getattr(agent, "_evsim_role", "")
        if role == "context" and isinstance(agent, Context):
            self._index(agent)
        if self._population.loading:  # A body may have moved since it was last told of.
            return
        seen = self._place_of(agent) if role and self._population.motion is not None else at
        if role in ("actor", "context") and agent._evsim_seen_at != seen:
            agent._evsim_seen_at = seen
            if role == "actor":
                for part in agent._evsim_parts:
                    self._population.bring(part._evsim, agent)
                self.membership.locate(agent)
            elif agent.radius is not None:
                self.membership.cover(agent)
        if state.id in self._followers:
            for follower in self._following(state.id):
                if follower.alive and (
                    (follower.x, follower.y) != at
                    or not self._population.is_level_with(follower._evsim, agent)
                ):
                    self._population.bring(follower._evsim, agent)

    def _place_of(self, agent: Any) -> tuple[float, ...]:
        """With its height, if that counts and it has one."""
        z = None if self._population.motion is None else getattr(agent, "z", None)
        return (agent.x, agent.y, z) if z else (agent.x, agent.y)

    def distances_changed(self) -> None:
        self.membership.cover_again()

    def discard(self, state: AgentState) -> None:
        self.membership.zones.discard(state.agent)

    def changed(self, agent: Any) -> None:
        """It has been born or removed, or has changed its family."""
        was = vars(agent).get("_evsim_role", "")
        role = next((r for r, base in _ROLES.items() if isinstance(agent, base)), "") * agent.alive
        if {was, role} & {"actor", "context"}:
            self.tasks.forget_skills()
        if was and was != role:
            agent._evsim_role = ""
            getattr(self, f"_unmake_{was}")(agent)
        if not agent.alive:
            for follower in self._following(agent.id):
                self.world.remove(follower)
        elif role:
            self.declarations.check_family(agent)
            getattr(self, f"_make_{role}")(agent, new=was != role)

    def duty_changed(self, agent: Any, interrupt: bool) -> None:
        """An actor's resources go off duty with it, and come back with it."""
        for part in [*self.parts_of(agent)]:
            if agent._evsim.off:
                self.world.off_duty(part, OWNER_OFF, interrupt)
            else:
                self.world.on_duty(part, OWNER_OFF)
        for context in agent.contexts if isinstance(agent, Actor) and agent._evsim_role else ():
            if context._evsim_group is not None:  # It may have a task to hand on.
                ask_again(context._evsim_group)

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
        return agent._evsim_parts if isinstance(agent, Actor) and agent._evsim_role else ()

    def owner_of(self, agent: Agent) -> tuple[str, Agent] | None:
        if isinstance(agent, Resource) and agent._evsim_label:
            return agent._evsim_label, agent.owner
        return None

    def radius_of(self, agent: Agent) -> float | None:
        if isinstance(agent, Context):
            return agent.radius or 0.0
        return 0.0 if isinstance(agent, Resource) else None

    def _make_actor(self, actor: Actor, new: bool) -> None:
        if new:
            actor._evsim_contexts, actor._evsim_parts = {}, []
            actor._evsim_reread, actor._evsim_dropped = None, (-1, [])
            actor._evsim_seen_at, actor._evsim_role = self._place_of(actor), "actor"
        fields, now = vars(actor), self.clock.tick
        own = self.forces.characters_of(actor)
        fix_characters(actor, now, sparing=own)
        for name, character in own.items():
            if type(fields[name]) is not CharacterValue:
                value = percentage(fields[name], f"{type(actor).__name__}.{name}")
                fields[name] = CharacterValue(value, now, value, value, character._rate)
        lacking = [*actor.resources]
        for part in actor._evsim_parts:
            if type(part) in lacking:
                lacking.remove(type(part))
        for family in lacking:
            self.world.spawn(family, at=actor, owner=actor)
        if isinstance(actor, Group) and "_evsim_context" not in fields:
            actor._evsim_tasks, actor._evsim_context = [], self.world.spawn(actor.context, at=actor)
            actor._evsim_context._evsim_group = actor
            actor._evsim_context.members = fields.pop("_evsim_first_members", [])
        elif isinstance(actor, Group):
            self._renew_context(actor)
        else:
            self._remove_group_contexts(actor)
        for context in [*actor._evsim_contexts]:
            self.membership.drop_if_no_subject(context, actor)
        self.membership.locate(actor)
        self.forces.changed(actor)

    def _renew_context(self, group: Group) -> None:
        """Move the members to the context of the family that the group has become."""
        old = group._evsim_context
        if old._evsim.family is self._matrix.family(group.context):
            return
        # A new agent, as `become` would keep the old one's force and pulls.
        new = self.world.spawn(group.context, at=group)
        new.members = [member for member in old._evsim_members if isinstance(member, new.subjects)]
        old.members = new._evsim_members  # Those who drop out give back their tasks.
        old._evsim_group, new._evsim_group, group._evsim_context = None, group, new
        self.tasks.forget_skills()
        self.world.remove(old)

    def _unmake_actor(self, actor: Any) -> None:
        while actor._evsim_contexts:  # Leaving a group takes its task away too.
            self.membership.leave(next(iter(actor._evsim_contexts)), actor)
        if actor._evsim_reread is not None:
            actor._evsim_reread.cancel()
        fix_characters(actor, self.clock.tick)
        for part in [*actor._evsim_parts]:
            self.world.remove(part)
        self._remove_group_contexts(actor)

    def _remove_group_contexts(self, group: Any) -> None:
        if "_evsim_context" in vars(group):
            for context in (*group._evsim_tasks, group._evsim_context):
                self.world.remove(context)
            if group.alive:  # It may become a group again.
                del group._evsim_context

    def _make_resource(self, part: Resource, new: bool) -> None:
        owner = part.owner
        if not (isinstance(owner, Actor) and owner._evsim_role):
            raise ModelError(f"The owner of {part!r} must be a living Actor, not {owner!r}.")
        if new:
            part._evsim_act, part._evsim_role = None, "resource"
            owner._evsim_parts.append(part)
            if owner._evsim.off:
                self.world.off_duty(part, OWNER_OFF)
            if self._matrix.model.space is not None:
                self._population.bring(part._evsim, owner)
        label = type(part).__name__.lower()
        alike = [each for each in owner._evsim_parts if type(each) is type(part)]
        for number, each in enumerate(alike if type(part) is not Slot else (), 1):
            each._evsim_label = f"{label} {number}" if len(alike) > 1 else label
        ask_again(owner)

    def _unmake_resource(self, part: Any) -> None:
        part.owner._evsim_parts.remove(part)
        ask_again(part.owner)

    def _make_context(self, context: Context, new: bool) -> None:
        for name in ("force", "radius", "follows", "pulls"):
            self.declarations.check_field(context, name, getattr(context, name))
        if new:
            context._evsim_members, context._evsim_group = {}, None
            context._evsim_seen_at, context._evsim_role = self._place_of(context), "context"
        if (given := vars(context).pop("_evsim_first_members", None)) is not None:
            context.members = given
        for member in [*context._evsim_members]:
            self.membership.drop_if_no_subject(context, member)
        self._refresh(context)

    def _unmake_context(self, context: Any) -> None:
        self._unfollow(context)
        for member in [*context._evsim_members]:
            self.membership.leave(context, member)
        if (group := context._evsim_group) is not None and context in group._evsim_tasks:
            group._evsim_tasks.remove(context)
        elif isinstance(group, Group) and group._evsim_role and context is group._evsim_context:
            self.world.remove(group)

    # Changes to a context.

    def set_field(self, context: Context, name: str, value: Any) -> None:
        self.clock.check_writable(f"change the {name} of a context")
        if name == "radius" and (value is None) != (context.radius is None):
            raise ModelError(f"{context!r} cannot gain or lose a zone. Spawn another context.")
        self.declarations.check_field(context, name, value)
        self._unfollow(context)
        vars(context)[name] = value
        self._refresh(context)

    def _refresh(self, context: Context) -> None:
        leader = context.follows
        if leader is not None and not leader.alive:
            self.world.remove(context)
        elif context.radius is None:
            if context._evsim_group is not None:  # A task may now be strong enough for somebody.
                ask_again(context._evsim_group)
            for member in [*context._evsim_members]:
                self.forces.changed(member)
        else:
            if leader is not None:
                context._evsim_seen_at = self._place_of(leader)
                self._population.bring(context._evsim, leader)
            self._index(context)
            self.membership.cover(context)

    def _index(self, context: Context) -> None:
        if context.radius is not None:
            self.membership.zones.place(context)
        if context.follows is not None:
            self._followers.setdefault(context.follows.id, {})[context] = None

    def _following(self, id: int) -> list[Context]:
        return sorted(self._followers.get(id, ()), key=BY_ID)

    def _unfollow(self, context: Any) -> None:
        if context.follows is not None and context.follows.id in self._followers:
            self._followers[context.follows.id].pop(context, None)
            if not self._followers[context.follows.id]:
                del self._followers[context.follows.id]


def _hooks(step: Callable[[ContextTracker], Callable[..., None]], first: bool) -> FamilyHooks:
    def before_decision(agent: Actor | Resource, world: Any) -> None:
        if agent._evsim_role:
            step(tracker_of(agent))(agent, world)

    return FamilyHooks(NOT_COMPILED, None, before_decision, lambda family: first, ContextTracker)


Actor._evsim_hooks = _hooks(lambda tracker: tracker.decisions.decide, first=False)
# First, so that it starts what its owner chose before anybody else decides.
Resource._evsim_hooks = _hooks(lambda tracker: tracker.decisions.confirm, first=True)
# First, so that a member hears of its task before it starts something weaker.
Group._evsim_hooks = _hooks(lambda tracker: tracker.tasks.hand_out, first=True)
Context._evsim_hooks = FamilyHooks(NOT_COMPILED, new_tracker=ContextTracker)
