"""Groups: keeping each task in the hands of one member who can act on it."""

from contextlib import suppress
from typing import Any

from evsim.engine.randomness.keys import tie_order
from evsim.minds.contexts.agents import Actor, Context, Group, acts_of, ask_again
from evsim.minds.contexts.combining import Act
from evsim.minds.contexts.forces import Forces, without_chance
from evsim.minds.contexts.membership import Membership
from evsim.minds.contexts.plan import Plan
from evsim.model.errors import ModelError


class Tasks:
    def __init__(self, forces: Forces, membership: Membership) -> None:
        self._forces, self._membership, self._clock = forces, membership, forces.clock
        membership.on_join = self.forget_skills
        # By task, whether any member of its group has a skill for it.
        self._skilled: dict[Context, bool] = {}

    def forget_skills(self) -> None:
        """Some actor's skills or groups, or some context's rules, may have changed."""
        self._skilled.clear()

    def add(self, group: Group, task: Any) -> None:
        self._clock.check_writable("assign a task")
        if not isinstance(task, Context):
            raise ModelError(f"A task is a context that world.spawn has made, not {task!r}.")
        if not (group.alive and task.alive):
            return
        if task.radius is not None or task._evsim_members or task._evsim_group is not None:
            raise ModelError(
                f"{task!r} cannot be a task of {group!r}: it has a radius, members or a group."
            )
        task._evsim_group, task._evsim_refused = group, (-1, [])
        group._evsim_tasks.append(task)
        ask_again(group)

    def review(self, member: Actor, acts: list[Act]) -> None:
        """After its decision, a member gives back each task that it is not acting on."""
        for context in [*member._evsim_contexts]:
            if (group := context._evsim_group) is None:
                continue
            if context is group._evsim_context:
                if not all(task._evsim_members for task in group._evsim_tasks):
                    ask_again(group)
            elif not any(act.draws_on(context) for act in acts):
                when, who = context._evsim_refused
                now = self._clock.tick
                context._evsim_refused = now, [*(who if when == now else ()), member]
                self._membership.leave(context, member)

    def hand_out(self, group: Group, world: Any) -> None:
        for task in [*group._evsim_tasks]:
            for member in [*task._evsim_members]:
                # One that is held takes no decision, so it cannot give the task back itself.
                if member._evsim.claim and not any(a.draws_on(task) for a in acts_of(member)):
                    self._membership.leave(task, member)
        waiting = [task for task in group._evsim_tasks if not task._evsim_members]
        # Speed: the group is asked after each member's decision, so this must not go over them all.
        if not any(self._has_skill_for(group, task) for task in waiting):
            return
        members = [member for member in group.members if member._evsim.claim is None]
        forces = {
            t: {m: self._forces.of(t, m) for m in members if isinstance(m, t.subjects)}
            for t in waiting
        }
        passed: list[tuple[Context, Actor, float]] = []
        for task in sorted(waiting, key=lambda task: -max(forces[task].values(), default=0)):
            for member in sorted(forces[task], key=lambda each: self._rank(group, task, each)):
                if self._takes(group, task, member, forces[task][member], passed):
                    self._membership.join(task, member)
                    break

    def _takes(
        self, group: Group, task: Context, member: Actor, force: float, passed: list[Any]
    ) -> bool:
        """Speed: no plan is made for one who lacks the skill, unless its draws could matter.

        A modality may draw, and then gets the numbers that come after those of the `passed`.
        """
        if not _is_skilled(member, task):
            passed.append((task, member, force))
            return False
        if passed:
            with suppress(ModelError):
                takes = without_chance(
                    self._forces.world, self._would_act, group, task, member, force
                )
                if not (takes and any(member is each for _, each, _ in passed)):
                    return bool(takes)
            while passed:
                self._would_act(group, *passed.pop(0))
        return self._would_act(group, task, member, force)

    def _has_skill_for(self, group: Group, task: Context) -> bool:
        if task not in self._skilled:
            members = group._evsim_context._evsim_members
            subjects = (member for member in members if isinstance(member, task.subjects))
            self._skilled[task] = any(_is_skilled(member, task) for member in subjects)
        return self._skilled[task]

    def _rank(self, group: Group, task: Context, member: Actor) -> tuple[float, ...]:
        """Those with no task first, then the nearest, then by a seeded order."""
        world = self._forces.world
        distance = 0.0 if world._evsim.matrix.model.space is None else world.distance(task, member)
        tie = tie_order(member._evsim.key, self._clock.tick)
        return len(_held_by(group, member)), distance, tie

    def _would_act(self, group: Group, task: Context, member: Actor, force: float) -> bool:
        if task._evsim_refused[0] == self._clock.tick and member in task._evsim_refused[1]:
            return False
        if any(self._forces.of(other, member) >= force for other in _held_by(group, member)):
            return False
        return any(act.draws_on(task) for act in Plan(member, None, task).starts)


def _is_skilled(member: Actor, task: Context) -> bool:
    return any(rule._skill is None or rule._skill in member.skills for rule in task.rules)


def _held_by(group: Group, member: Actor) -> list[Context]:
    own = (context for context in member._evsim_contexts if context._evsim_group is group)
    return [context for context in own if context is not group._evsim_context]
