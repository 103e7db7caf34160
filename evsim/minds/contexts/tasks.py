"""Groups: keeping each task in the hands of one member who can act on it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from evsim.engine.randomness.stream import tie_order
from evsim.minds.contexts.agents import Actor, Context, Group
from evsim.minds.contexts.choice import Plan, acts_of
from evsim.minds.contexts.workspace import Act
from evsim.model.errors import ModelError

if TYPE_CHECKING:
    from evsim.minds.contexts.scene import Scene


class Tasks:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene

    def take_on(self, group: Group, task: Any) -> None:
        self._scene.clock.check_writable("assign a task")
        if not isinstance(task, Context):
            raise ModelError(f"A task is a context that world.spawn has made, not {task!r}.")
        if not (group.alive and task.alive):
            return
        if task.radius is not None or task._members or task._group is not None:
            raise ModelError(
                f"{task!r} cannot be a task of {group!r}: it has a radius, members or a group."
            )
        task._group, task._refused = group, (-1, [])
        group._tasks.append(task)
        self._scene.rouse(group)

    def review(self, member: Actor, acts: list[Act]) -> None:
        """After its decision, a member gives back each task that it is not acting on."""
        scene = self._scene
        for context in [*member._contexts]:
            if (group := context._group) is None:
                continue
            if context is group._circle:
                if not all(task._members for task in group._tasks):
                    scene.rouse(group)
            elif not any(act.draws_on(context) for act in acts):
                when, who = context._refused
                now = scene.clock.tick
                context._refused = now, [*(who if when == now else ()), member]
                scene.part(context, member)

    def hand_out(self, group: Group) -> None:
        scene = self._scene
        for task in [*group._tasks]:
            for member in [*task._members]:
                # One that is held takes no decision, so it cannot give the task back itself.
                if member._evsim.claim and not any(a.draws_on(task) for a in acts_of(member)):
                    scene.part(task, member)
        waiting = [task for task in group._tasks if not task._members]
        members = [member for member in group.members if member._evsim.claim is None]
        with scene.influence.asking():
            forces = {
                t: {m: scene.influence.force(t, m) for m in members if isinstance(m, t.subjects)}
                for t in waiting
            }
        for task in sorted(waiting, key=lambda task: -max(forces[task].values(), default=0)):
            able = (
                member
                for member in sorted(
                    forces[task], key=lambda member: self._rank(group, task, member)
                )
                if self._would_act(group, task, member, forces[task][member])
            )
            if (taker := next(able, None)) is not None:
                scene.join(task, taker)

    def _rank(self, group: Group, task: Context, member: Actor) -> tuple[float, ...]:
        """Those with no task first, then the nearest, then by a seeded order."""
        world = self._scene.world
        distance = 0.0 if world._evsim.matrix.model.space is None else world.distance(task, member)
        tie = tie_order(member._evsim.salt, self._scene.clock.tick)
        return len(_held_by(group, member)), distance, tie

    def _would_act(self, group: Group, task: Context, member: Actor, force: float) -> bool:
        scene = self._scene
        if task._refused[0] == scene.clock.tick and member in task._refused[1]:
            return False
        with scene.influence.asking():
            if any(
                scene.influence.force(other, member) >= force for other in _held_by(group, member)
            ):
                return False
        return any(act.draws_on(task) for act in Plan(scene, member, None, task).starts)


def _held_by(group: Group, member: Actor) -> list[Context]:
    return [c for c in member._contexts if c._group is group and c is not group._circle]
