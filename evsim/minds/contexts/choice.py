"""Sharing out an actor's resources among its behaviours, from the strongest down."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from evsim.engine.kernel.state import Rule
from evsim.engine.tracing.explanation import (
    BUSY,
    CHOSEN,
    CUT_SHORT,
    LACKS,
    NO_PREREQUISITE,
    NO_TRIGGER,
    PASSED,
    UNDER_WAY,
    Candidate,
)
from evsim.engine.tracing.tracer import holder
from evsim.engine.wrapper import call
from evsim.minds.contexts.agents import Actor, Context, Resource, Slot
from evsim.minds.contexts.influence import without_chance
from evsim.minds.contexts.rows import holds_target
from evsim.minds.contexts.workspace import Act, Verdict, Workspace

if TYPE_CHECKING:
    from evsim.minds.contexts.scene import Scene


def acts_of(actor: Actor) -> list[Act]:
    """Its behaviours under way."""
    return [part._act for part in actor._parts if part._act is not None and part._act.running]


def _verdict(act: Act, force: float, fate: str, detail: str, *arguments: Any) -> Verdict:
    return Verdict(act.name, act.key, force, fate, detail, arguments, act.target)


class Plan:
    """What an actor would do now. Making one changes nothing.

    `motives` has the triggers that were drawn at this decision. With None, they are taken to hold.
    """

    def __init__(
        self, scene: Scene, actor: Actor, motives: dict[Any, bool] | None, *more: Context
    ) -> None:
        self._scene, self._actor, self._motives = scene, actor, motives
        self.starts: list[Act] = []
        self.cuts: dict[Act, Verdict] = {}
        self.lapsed: list[Act] = []  # Those of the cuts that gave way to nothing.
        self.forces: dict[Act, float] = {}  # Of those that are under way and go on, or will start.
        with scene.influence.asking():
            self._workspace = workspace = Workspace(scene, actor, more)
            self.verdicts = workspace.verdicts
            for act in acts_of(actor):
                self._review(act, workspace)
            alike: dict[Any, list[Act]] = {}
            for act in workspace.offers():
                alike.setdefault(act.identity, []).append(act)
            for acts in alike.values():
                self._try_any(acts)

    def _review(self, act: Act, workspace: Workspace) -> None:
        claim = act.held[0]._evsim.claim
        if claim.applied:  # Its own effect may have ended its premises, and time is still owed.
            self.forces[act] = act.force
        elif lapse := workspace.lapse(act):
            self.cuts[act] = _verdict(act, act.force, CUT_SHORT, *lapse)
            self.lapsed.append(act)
        else:
            # At the instant of its start it cannot weaken, or two could cut each other for ever.
            floor = act.force if claim.decided == self._scene.clock.tick else 0.0
            self.forces[act] = max(workspace.force_of(act), floor)

    def _try_any(self, acts: list[Act]) -> None:
        """One behaviour, as each of some like resources offers it. The least needed goes first."""
        rivals = [other for other in self.forces if other.name == acts[0].name]
        if len(acts) > 1:
            acts.sort(key=lambda act: self._cost(act.sources[0][0], rivals, True))
        refusals = []
        for act in acts:
            if (refusal := self._try(act, rivals[0] if rivals else None)) is None:
                return
            refusals.append(refusal)
        self.verdicts += refusals

    def _try(self, act: Act, rival: Act | None) -> Verdict | None:
        """Take the behaviour into the plan, or say why not. `rival` has the same name."""
        actor, scene = self._actor, self._scene
        if rival is not None and rival.identity == act.identity:
            return None
        if rival is not None and not self._replaces(act, rival):
            detail = "it does {} once at a time, and {} has the force {:.4g}"
            words = act.name, rival.script.name, self.forces[rival]
            return _verdict(act, act.force, PASSED, detail, *words)
        if actor._dropped[0] == scene.clock.tick and act.identity in actor._dropped[1]:
            return _verdict(act, act.force, PASSED, "it was started and dropped at this instant")
        if act.target is not None and not act.target.alive:
            return _verdict(act, act.force, LACKS, "a target: {!r} has been removed", act.target)
        if self._motives is not None:
            if act.identity not in self._motives:
                self._motives[act.identity] = call(
                    "trigger", act.script, actor, act.target, scene.world
                )
            if not self._motives[act.identity]:
                return _verdict(act, act.force, NO_TRIGGER, "")
        if not without_chance(
            scene.world, call, "prerequisite", act.script, actor, act.target, scene.world
        ):
            return _verdict(act, act.force, NO_PREREQUISITE, "")
        doomed = [] if rival is None else [rival]
        if (refusal := self._gather(act, doomed)) is not None:
            return refusal
        for loser in doomed:
            force = self.forces.pop(loser)
            detail = "by {}, with the force {:.4g}"
            self.cuts[loser] = _verdict(loser, force, CUT_SHORT, detail, act.script.name, act.force)
        self.forces[act] = act.force
        self.starts.append(act)
        return None

    def _replaces(self, act: Act, rival: Act) -> bool:
        """Whether it is a stronger form of a behaviour under way."""
        if rival.record is None:
            return False
        force = self.forces[rival]
        if act.force != force:
            return act.force > force
        # Both may owe their force to one context, while a stronger one than before gives the rest.
        now = self._workspace.forces
        gains = [
            now.get(giver, 0.0) - now.get(rival.given[modality], 0.0)
            for modality, giver in act.given.items()
            if isinstance(rival.given.get(modality), Context)
        ]
        shared = set(_contexts(act)) & set(_contexts(rival))
        return bool(shared) and max(gains, default=0) > 0 <= min(gains)

    def _gather(self, act: Act, doomed: list[Act]) -> Verdict | None:
        """Find what the behaviour is to hold, and add those that must give way to `doomed`."""
        rule = self._scene.declared.rules[act.key]
        needs: tuple[type, ...] = rule.interaction._needs  # type: ignore[attr-defined]
        owner, parts = act.sources[0][0], self._actor._parts
        pools = [[part for part in parts if isinstance(part, need)] for need in needs]
        if isinstance(owner, Resource):  # Its rule's premises were about this very one.
            pools[0] = [owner]
        if holds_target(act.script):
            pools.append([act.target])
        for pool in pools[bool(needs) :] if rule.target_scopes else ():
            if pool and not any(rule.can_target(each._evsim) for each in pool):
                detail = "its row has been removed for {!r} as a target"
                return _verdict(act, act.force, PASSED, detail, pool[0])
            pool[:] = [each for each in pool if rule.can_target(each._evsim)]
        taken: dict[int, Any] = {}
        # The choosiest first, so that it is not left without by one that had a choice.
        for index in sorted(range(len(pools)), key=lambda index: len(pools[index])):
            pool = [each for each in pools[index] if each not in taken.values()]
            if not pool:
                more = "another " * bool(pools[index])
                return _verdict(
                    act, act.force, LACKS, "the resource {}", more + _noun(needs, index)
                )
            costs = [self._cost(each, doomed, rule.holds or index == 0) for each in pool]
            if (least := min(costs)) >= act.force:
                if index >= len(needs):
                    return _verdict(act, act.force, BUSY, "{}", _Holders(pool, self))
                detail, words = "the resource {}: {}", (_noun(needs, index), _Holders(pool, self))
                return _verdict(act, act.force, LACKS, detail, *words)
            taken[index] = pool[costs.index(least)]
            if least >= 0 and (loser := self.user_of(taken[index])) is not None:
                doomed.append(loser)
        held = [taken[index] for index in range(len(pools))]
        source = held[0] if needs else self._scene.slot(self._actor, act.name)
        if not self._scene.declared.has_row(source, rule):
            return _verdict(act, act.force, PASSED, "its row has been removed")
        act.held = held if needs else [source, *held]
        return None

    def _cost(self, agent: Any, doomed: list[Act], must_hold: bool) -> float:
        """The force that holds a resource or a target: below 0 if none, above 100 if not ours."""
        user, claim = self.user_of(agent), agent._evsim.claim
        if user is not None:
            if user in doomed:
                return -1
            return self.forces[user] if user.record is not None else 101
        ending = claim is not None and any(claim.id == cut.record for cut in self.cuts)
        return 101 if claim is not None and must_hold and not ending else -1

    def user_of(self, agent: Any) -> Act | None:
        """The actor's behaviour that holds the agent in the ledger, or is about to."""
        claim = agent._evsim.claim
        for act in self.forces:
            if act.record is None and agent in act.held:
                if agent is act.held[0] or self._scene.declared.rules[act.key].holds:
                    return act
            elif claim is not None and claim.id == act.record:
                return act
        return None


def _contexts(act: Act) -> list[tuple[Context, int]]:
    return [source for source in act.sources if isinstance(source[0], Context)]


def _noun(needs: tuple[type, ...], index: int) -> str:
    return needs[index].__name__ if index < len(needs) else "target"


class _Holders:
    """What holds some agents, put into words only if a decision is explained."""

    def __init__(self, agents: list[Any], plan: Plan) -> None:
        self._agents, self._plan = agents, plan

    def __str__(self) -> str:
        return "; ".join(map(self._one, self._agents))

    def _one(self, agent: Any) -> str:
        if (user := self._plan.user_of(agent)) is None:
            return f"{agent!r} is {holder(agent._evsim)}"
        return f"{user.script.name} (force {self._plan.forces[user]:.4g}) holds {agent!r}"


class Choice:
    """The two ends of a decision: the actor's, and that of each resource that it sets to work."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._last: tuple[Plan, list[Verdict]] | None = None  # For the witness, which comes next.

    def deliberate(self, actor: Actor) -> None:
        scene, world, self._last = self._scene, self._scene.world, None
        motives: dict[Any, bool] = {}
        cut: list[Verdict] = []
        # An `abandon` may change the world, so the plan is made again after each cut.
        while (plan := Plan(scene, actor, motives)).cuts:
            act, verdict = next(iter(plan.cuts.items()))
            now, source = scene.clock.tick, act.held[0]
            if source._evsim.claim.decided == now and act in plan.lapsed:
                earlier = actor._dropped[1] if actor._dropped[0] == now else []
                actor._dropped = now, [*earlier, act.identity]
            cut.append(verdict)
            world.interrupt(source)
            if actor._role != "actor":
                return
        for part in actor._parts:
            if part._act is not None and not part._act.running:
                part._act = None
            part._missed = part._evsim.claim is not None and plan.user_of(part) is None
        for act in plan.starts:
            if act.held[0] is None:
                act.held[0] = scene.spawn_slot(actor, act.name)
            act.held[0]._act = act
            world.wake(act.held[0])
        scene.tasks.review(actor, [*plan.forces])
        self._last = plan, cut

    def confirm(self, source: Resource) -> None:
        """Let a plan stand only if nothing has spoilt it since. Else the owner thinks again."""
        act, scene, actor = source._act, self._scene, source.owner
        if source._missed:
            source._missed = False
            scene.rouse(actor)
        if act is None:
            return
        source._act = None
        if act.record is None and not scene.is_due(actor):
            rule = scene.declared.rules[act.key]
            others = [other._evsim for other in act.held[1:]]
            free = all(
                a.alive and rule.can_target(a) and not (rule.holds and a.claim) for a in others
            )
            with scene.influence.asking():
                if free and not Workspace(scene, actor).lapse(act) and act.possible(scene.world):
                    source._act = act
                    return
        scene.rouse(actor)

    def account(self, actor: Actor) -> Iterator[tuple[Rule | None, Candidate]]:
        """The decision just taken, with the row of each behaviour that has one."""
        if self._last is None:
            return
        plan, cut = self._last
        going = [
            _verdict(
                act,
                force,
                CHOSEN if act.record is None else UNDER_WAY,
                "force {:.4g}, from {}" + ", with {}" * bool(parts := _parts(act)),
                force,
                " and ".join(dict.fromkeys(repr(context) for context, _ in _contexts(act))),
                parts,
            )
            for act, force in plan.forces.items()
        ]
        verdicts = sorted([*going, *cut, *plan.verdicts], key=lambda verdict: -verdict.force)
        told: dict[tuple[Rule | None, Candidate], None] = {}
        for name, key, force, fate, detail, arguments, target in verdicts:
            rule = None if key is None else self._scene.declared.rules[key]
            form = f" as {rule.name}" if rule and rule.name != name else ""
            id, whom = (None, "") if target is None else (target.id, repr(target))
            row, words = f"{type(actor).__name__}: {name}{form}", detail.format(*arguments)
            told[rule, Candidate(row, force, id, whom, fate, words)] = None
        yield from told


def _parts(act: Act) -> str:
    used = [a for a in act.held if isinstance(a, Resource) and not isinstance(a, Slot)]
    return ", ".join(part._label for part in used)
