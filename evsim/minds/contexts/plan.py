"""Sharing out an actor's resources among its behaviours, from the strongest down."""

from typing import Any

from evsim.engine.tracing.explanation import (
    BUSY,
    CUT_SHORT,
    LACKS,
    NO_PREREQUISITE,
    NO_TRIGGER,
    PASSED,
)
from evsim.engine.tracing.holding import holder
from evsim.engine.wrapper import call, call_as
from evsim.minds.contexts.agents import Actor, Context, Resource, acts_of, tracker_of
from evsim.minds.contexts.combining import Act, Assessment, Combiner
from evsim.minds.contexts.declarations import Declarations
from evsim.minds.contexts.forces import asking, without_chance
from evsim.minds.contexts.rules import holds_target


class Plan:
    """What an actor would do now. Making one changes nothing.

    `triggers` has the triggers that were drawn at this decision. With None, they are taken to hold.
    """

    def __init__(self, actor: Actor, triggers: dict[Any, bool] | None, *more: Context) -> None:
        tracker = tracker_of(actor)
        self._declarations: Declarations = tracker.declarations
        self._actor, self._triggers = actor, triggers
        self._world, self._tick = tracker.world, tracker.clock.tick
        self.starts: list[Act] = []
        self.cuts: dict[Act, Assessment] = {}
        self.lapsed: list[Act] = []  # Those of the cuts that gave way to nothing.
        self.forces: dict[Act, float] = {}  # Of those that are under way and go on, or will start.
        with asking(self._world):
            self._combiner = combiner = Combiner(actor, more)
            self.assessments = combiner.assessments
            for act in acts_of(actor):
                self._review(act, combiner)
            alike: dict[Any, list[Act]] = {}
            for act in combiner.acts():
                alike.setdefault(act.identity, []).append(act)
            for acts in alike.values():
                self._try_any(acts)

    def _review(self, act: Act, combiner: Combiner) -> None:
        claim = act.held[0]._evsim.claim
        if claim.applied:  # Its own effect may have ended its premises, and time is still owed.
            self.forces[act] = act.force
        elif lapse := combiner.why_lapsed(act):
            self.cuts[act] = act.assess(CUT_SHORT, *lapse)
            self.lapsed.append(act)
        else:
            # At the instant of its start it cannot weaken, or two could cut each other for ever.
            floor = act.force if claim.decided == self._tick else 0.0
            self.forces[act] = max(combiner.force_of(act), floor)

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
        self.assessments += refusals

    def _try(self, act: Act, rival: Act | None) -> Assessment | None:
        """Take the behaviour into the plan, or say why not. `rival` has the same name."""
        actor, world = self._actor, self._world
        if rival is not None and rival.identity == act.identity:
            return None
        if rival is not None and not self._replaces(act, rival):
            detail = "it does {} once at a time, and {} has the force {:.4g}"
            words = act.name, rival.variation.name, self.forces[rival]
            return act.assess(PASSED, detail, *words)
        if actor._evsim_dropped[0] == self._tick and act.identity in actor._evsim_dropped[1]:
            return act.assess(PASSED, "it was started and dropped at this instant")
        if act.target is not None and not act.target.alive:
            return act.assess(LACKS, "a target: {!r} has been removed", act.target)
        if act.target is not None and act.target._evsim.off:
            return act.assess(BUSY, "{!r} is off duty", act.target)
        arguments = act.variation, actor, act.target, world
        if self._triggers is not None:
            if act.identity not in self._triggers:
                self._triggers[act.identity] = call_as(act.variation.name, "trigger", *arguments)
            if not self._triggers[act.identity]:
                return act.assess(NO_TRIGGER, "")
        queues = self._declarations.rules[act.key].queue is not None
        if not (queues or without_chance(world, call, "prerequisite", *arguments)):
            return act.assess(NO_PREREQUISITE, "")
        displaced = [] if rival is None else [rival]
        if (refusal := self._allocate(act, displaced)) is not None:
            return refusal
        for weaker in displaced:
            detail = "by {}, with the force {:.4g}"
            cut = weaker.assess(CUT_SHORT, detail, act.variation.name, act.force)
            self.cuts[weaker] = cut._replace(force=self.forces.pop(weaker))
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
        now = self._combiner.forces
        gains = [
            now.get(giver, 0.0) - now.get(rival.given[modality], 0.0)
            for modality, giver in act.given.items()
            if isinstance(rival.given.get(modality), Context)
        ]
        shared = set(act.context_rules) & set(rival.context_rules)
        return bool(shared) and max(gains, default=0) > 0 <= min(gains)

    def _allocate(self, act: Act, displaced: list[Act]) -> Assessment | None:
        """Find what the behaviour is to hold, and add those that must give way to `displaced`."""
        rule = self._declarations.rules[act.key]
        needs: tuple[type, ...] = rule.interaction._needs  # type: ignore[attr-defined]
        owner, parts = act.sources[0][0], self._actor._evsim_parts
        pools = [[part for part in parts if isinstance(part, need)] for need in needs]
        if isinstance(owner, Resource):  # Its rule's premises were about this very one.
            pools[0] = [owner]
        if rule.queue is None and holds_target(act.variation):
            pools.append([act.target])
        for pool in pools[bool(needs) :] if rule.target_scopes else ():
            if pool and not any(rule.can_target(each._evsim) for each in pool):
                detail = "its row has been removed for {!r} as a target"
                return act.assess(PASSED, detail, pool[0])
            pool[:] = [each for each in pool if rule.can_target(each._evsim)]
        taken: dict[int, Any] = {}
        # The smallest pool first, or a need that had a choice could take its only member.
        for index in sorted(range(len(pools)), key=lambda index: len(pools[index])):
            pool = [each for each in pools[index] if each not in taken.values()]
            if not pool:
                more = "another " * bool(pools[index])
                return act.assess(LACKS, "the resource {}", more + _noun(needs, index))
            costs = [self._cost(each, displaced, rule.holds or index == 0) for each in pool]
            if (least := min(costs)) >= act.force:
                if index >= len(needs):
                    return act.assess(BUSY, "{}", _Holders(pool, self))
                detail, words = "the resource {}: {}", (_noun(needs, index), _Holders(pool, self))
                return act.assess(LACKS, detail, *words)
            taken[index] = pool[costs.index(least)]
            if least >= 0 and (weaker := self.user_of(taken[index])) is not None:
                displaced.append(weaker)
        held = [taken[index] for index in range(len(pools))]
        slots = (part for part in parts if part._evsim_label == f"{act.name} slot")
        source = held[0] if needs else next(slots, None)
        if not self._declarations.has_row(source, rule):
            return act.assess(PASSED, "its row has been removed")
        act.held = held if needs else [source, *held]
        return None

    def _cost(self, agent: Any, displaced: list[Act], must_hold: bool) -> float:
        """The force that holds a resource or a target: below 0 if none, above 100 if not ours."""
        if agent._evsim.off:
            return 101
        user, claim = self.user_of(agent), agent._evsim.claim
        if user is not None:
            if user in displaced:
                return -1
            return self.forces[user] if user.record is not None else 101
        ending = any(cut.is_record(claim) for cut in self.cuts)
        return 101 if claim is not None and must_hold and not ending else -1

    def user_of(self, agent: Any) -> Act | None:
        """The actor's behaviour that holds the agent in the ledger, or is about to."""
        claim = agent._evsim.claim
        for act in self.forces:
            if act.record is None and agent in act.held:
                if agent is act.held[0] or self._declarations.rules[act.key].holds:
                    return act
            elif act.is_record(claim):
                return act
        return None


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
        return f"{user.variation.name} (force {self._plan.forces[user]:.4g}) holds {agent!r}"
