"""The two ends of a decision: the actor's, and that of each resource that it sets to work."""

from collections.abc import Iterator
from typing import Any

from evsim.engine.kernel.state import Rule
from evsim.engine.tracing.explanation import CHOSEN, UNDER_WAY, Candidate
from evsim.minds.contexts.agents import Actor, Resource, Slot, ask_again, is_due, note_dropped
from evsim.minds.contexts.combining import Act, Assessment, Combiner
from evsim.minds.contexts.declarations import Declarations
from evsim.minds.contexts.forces import asking
from evsim.minds.contexts.plan import Plan
from evsim.minds.contexts.tasks import Tasks


class Decisions:
    def __init__(self, declarations: Declarations, tasks: Tasks) -> None:
        self._declarations, self._tasks = declarations, tasks
        self._last: tuple[Plan, list[Assessment]] | None = None  # For a tracer, which comes next.

    def decide(self, actor: Actor, world: Any) -> None:
        now, self._last = world._evsim.clock.tick, None
        triggers: dict[Any, bool] = {}
        cut: list[Assessment] = []
        # An `abandon` may change the world, so the plan is made again after each cut.
        while (plan := Plan(actor, triggers)).cuts:
            act, assessment = next(iter(plan.cuts.items()))
            source = act.held[0]
            if source._evsim.claim.decided == now and act in plan.lapsed:
                note_dropped(actor, act)
            cut.append(assessment)
            world.interrupt(source)
            if actor._evsim_role != "actor":
                return
        for part in actor._evsim_parts:
            if part._evsim_act is not None and not part._evsim_act.running:
                part._evsim_act = None
            part._evsim_missed = part._evsim.claim is not None and plan.user_of(part) is None
        for act in plan.starts:
            if act.held[0] is None:
                act.held[0] = slot = world.spawn(Slot, at=actor, owner=actor)
                slot._evsim_label = f"{act.name} slot"
            act.held[0]._evsim_act = act
            world.wake(act.held[0])
        self._tasks.review(actor, [*plan.forces])
        self._last = plan, cut

    def confirm(self, source: Resource, world: Any) -> None:
        """Let a plan stand only if nothing has changed it since. Else the owner decides again."""
        act, actor = source._evsim_act, source.owner
        if source._evsim_missed:
            source._evsim_missed = False
            ask_again(actor)
        if act is None:
            return
        source._evsim_act = None
        if act.record is None and not is_due(actor):
            rule = self._declarations.rules[act.key]
            others = [other._evsim for other in act.held[1:]]
            free = all(
                a.alive and rule.can_target(a) and not (a.off or (rule.holds and a.claim))
                for a in others
            )
            free = free and not (act.target is not None and act.target._evsim.off)
            with asking(world):
                queues = rule.queue is not None
                stands = free and not Combiner(actor).why_lapsed(act)
                if stands and (queues or act.possible(world)):
                    source._evsim_act = act
                    if queues:  # Its record opens next, and may not begin for a long time.
                        act.record = world._evsim.ledger.next_id
                    return
        ask_again(actor)

    def candidates(self, actor: Actor) -> Iterator[tuple[Rule | None, Candidate]]:
        """The decision just taken, with the row of each behaviour that has one."""
        if self._last is None:
            return
        plan, cut = self._last
        assessments = [*(_going(*each) for each in plan.forces.items()), *cut, *plan.assessments]
        assessments.sort(key=lambda assessment: -assessment.force)
        found: dict[tuple[Rule | None, Candidate], None] = {}
        for name, key, force, reason, detail, arguments, target in assessments:
            rule = None if key is None else self._declarations.rules[key]
            form = f" as {rule.name}" if rule and rule.name != name else ""
            id, whom = (None, "") if target is None else (target.id, repr(target))
            row, words = f"{type(actor).__name__}: {name}{form}", detail.format(*arguments)
            found[rule, Candidate(row, force, id, whom, reason, words)] = None
        yield from found


def _going(act: Act, force: float) -> Assessment:
    contexts = " and ".join(dict.fromkeys(repr(context) for context, _ in act.context_rules))
    parts = [a._evsim_label for a in act.held if isinstance(a, Resource) and type(a) is not Slot]
    detail = "force {:.4g}, from {}" + ", with {}" * bool(parts)
    reason = CHOSEN if act.record is None else UNDER_WAY
    return act.assess(reason, detail, force, contexts, ", ".join(parts))._replace(force=force)
