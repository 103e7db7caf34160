"""Explaining decisions from the kernel's notes. It asks the model nothing, so changes no run."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from heapq import nsmallest
from itertools import chain

from evsim.engine.kernel.kernel import Kernel
from evsim.engine.kernel.selection import access
from evsim.engine.kernel.state import (
    DROPPED,
    EXPIRED_NOW,
    FREE,
    WAITING,
    AgentState,
    Choice,
    OpenRecord,
    Option,
    Rule,
    Targets,
)
from evsim.engine.layers import DecisionNotes, Observer
from evsim.engine.time.ticks import to_time
from evsim.engine.tracing.explanation import (
    ACTIONS,
    BUSY,
    CHOSEN,
    LOST,
    LOWER,
    OUT_OF_REACH,
    PASSED,
    QUEUED,
    TOO_FEW,
    UNDER_WAY,
    Candidate,
    Explanation,
)
from evsim.engine.tracing.holding import holder
from evsim.engine.tracing.queue_fates import Fate, QueueFates
from evsim.model.agent import Agent
from evsim.model.policy import ALL, NEAREST, AllBest, Best
from evsim.model.reach import Links, Reach, describe_reach, is_spatial
from evsim.model.row import INTERRUPT


class DecisionTracer(Observer):
    """Joins a kernel's observers, and tells `report` of each `wanted` decision.

    Of the agents out of a row's reach, the `far` nearest are listed and the rest are counted.
    A tuple that comes up is told for its source, and with `as_target` for its target too.
    """

    def __init__(
        self,
        kernel: Kernel,
        wanted: Callable[[AgentState], bool],
        report: Callable[[Explanation], None],
        far: int = 0,
        as_target: bool = False,
    ) -> None:
        kernel.observers.append(self)
        self._kernel, self._wanted, self._report, self._far = kernel, wanted, report, far
        self._as_target = as_target
        self.rules: list[int] = []  # For each candidate just reported, its rule's index.
        self._notes = DecisionNotes()
        self._drawn: set[Option] = set()  # What the choice was drawn from.
        self._chosen: set[AgentState | None] = set()
        self._waits = False
        self._named: list[AgentState] = []  # The candidates of QUEUE rows.
        # A start on a QUEUE row may yet give way to a waiter, so it is reported once it is sure.
        self._unsure: tuple[Explanation, int] | None = None

    @property
    def reached(self) -> Iterator[AgentState]:
        """The agents that were in reach at the decision just reported."""
        return chain(self._named, *self._notes.in_reach.values())

    def wants_decision(self, agent: AgentState) -> bool:
        return self._wanted(agent)

    def decided(self, agent: AgentState, choice: Choice | None, notes: DecisionNotes) -> None:
        self._notes, self._named = notes, []
        told = self._explain(agent, [*chain.from_iterable(agent.levels)], choice)
        if choice is not None and choice[1].queue is not None and choice[0] != WAITING:
            self._unsure = told, self._overlooked()
        else:
            self._report(told)

    def record_changed(self, record: OpenRecord) -> None:
        if self._unsure is None or self._unsure[0].record != record.id:
            return
        (told, overlooked), self._unsure = self._unsure, None
        self._report(told if overlooked == self._overlooked() else _given_way(told))

    def _overlooked(self) -> int:
        return sum(rule.totals.overlooked for rule in self._kernel.matrix.rules)

    def came_up(
        self, rule: Rule, source: AgentState, target: AgentState | None, rate: float
    ) -> None:
        self._notes, self._named, self.rules = DecisionNotes(), [], [rule.index]
        how = f"at a rate of {rate:g}"
        if self._wanted(source):
            each = " for each target" * (target is not None and not callable(rule.row.rate))
            self._report(self._arrival(rule, source, target, "start", rate, how + each))
        if self._as_target and target is not None and self._wanted(target):
            how += self._other_sources(rule, target)
            self._report(self._arrival(rule, target, source, "undergo", rate, how))

    def _arrival(
        self,
        rule: Rule,
        agent: AgentState,
        other: AgentState | None,
        action: str,
        rate: float,
        how: str,
    ) -> Explanation:
        id, name = (None, "") if other is None else (other.id, repr(other.agent))
        target = agent if action == "undergo" else other
        return Explanation(
            agent=agent.id,
            name=repr(agent.agent),
            time=to_time(self._kernel.clock.tick),
            action=action,
            interaction=rule.name,
            targets=() if target is None else (target.id,),
            record=self._kernel.ledger.next_id,
            candidates=(Candidate(str(rule.row), 0, id, name, CHOSEN, how),),
            rate=rate,
        )

    def _other_sources(self, rule: Rule, target: AgentState) -> str:
        """Nothing where only the model's own code could tell."""
        matrix, population, within = self._kernel.matrix, self._kernel.population, rule.row.within
        if callable(within) or (isinstance(within, Links) and not hasattr(within.graph, "adj")):
            return ""
        count = sum(
            each is not target
            and matrix.has(each, rule)
            and population.is_in_reach(rule, each, target)
            for each in matrix.family(rule.row.source).members
        )
        if count == 1:
            return " from the only source in reach"
        one = callable(rule.row.rate) or rule.trigger or rule.prerequisite
        return f" from {'one' if one else 'each'} of {count:,} sources in reach"

    def _explain(self, agent: AgentState, rules: list[Rule], choice: Choice | None) -> Explanation:
        if choice is not None:
            way, rule, target, options = choice
            waited_for = [each for row, each in options if row is rule]
            taken = target.members if isinstance(target, Targets) else [target]
            if rule.queue is not None and way != WAITING:
                taken = [*target.found]
                taken = rule.as_target(taken).members if rule.many else taken
            # A free waiter goes on in its old record, and older waiters may get the targets first.
            old = agent.free_wait if agent.free_wait and agent.free_wait.rule is rule else None
            self._waits = way == WAITING or old is not None
            self._drawn, self._chosen = set(options), set(waited_for if self._waits else taken)
        found = [each for rule in rules for each in self._found(agent, rule, choice)]
        self.rules, candidates = [rule.index for rule, _ in found], tuple(c for _, c in found)
        time = to_time(self._kernel.clock.tick)
        told = Explanation(agent.id, repr(agent.agent), time, "rest", None, (), None, candidates)
        if choice is None:
            for action, reason in (("start", CHOSEN), ("continue", UNDER_WAY)):
                if own := [(rule.name, c.target) for rule, c in found if c.fate == reason]:
                    names = " and ".join(name for name, _ in own)
                    targets = tuple(id for _, id in own if id is not None)
                    return replace(told, action=action, interaction=names, targets=targets)
            return told
        needs = len(waited_for) if rule.row.count is ALL else rule.least
        record = self._kernel.ledger.next_id if old is None else old.id
        told = replace(told, interaction=rule.name, record=record)
        if not self._waits:
            targets = tuple(each.id for each in taken if each)
            return replace(told, action=ACTIONS[way], targets=targets)
        if rule.queue is None:
            return replace(told, action=ACTIONS[WAITING], needs=needs)
        place = QueueFates(self._kernel, self._notes, agent, rule, way).place().ahead + 1
        return replace(told, action=QUEUED, needs=needs, place=place)

    def _found(
        self, agent: AgentState, rule: Rule, choice: Choice | None
    ) -> list[tuple[Rule, Candidate]]:
        # A layer's row may stand for a choice made just before, and give its own candidates.
        if candidates := rule.hooks.candidates:
            return [(other or rule, candidate) for other, candidate in candidates(agent.agent)]
        found = [*self._candidates(agent, rule, choice)]
        # Or it may add a remark, for a chosen candidate if there is one. A busy one goes first,
        # as the summary takes those with a detail for the busy.
        if found and (remark := rule.hooks.remark):
            ranks = [(each.fate == CHOSEN, bool(each.detail)) for each in found]
            i = ranks.index(max(ranks))
            detail = "; ".join(filter(None, [found[i].detail, remark(agent.agent)]))
            found[i] = replace(found[i], detail=detail)
        return [(rule, candidate) for candidate in found]

    def _candidates(
        self, agent: AgentState, rule: Rule, choice: Choice | None
    ) -> Iterator[Candidate]:
        def candidate(target: AgentState | None, reason: str, detail: str = "") -> Candidate:
            id, name = (None, "") if target is None else (target.id, repr(target.agent))
            return Candidate(str(rule.row), rule.row.priority, id, name, reason, detail)

        if choice is not None and rule.row.priority < choice[1].row.priority:
            yield candidate(None, LOWER)
        elif rule.target is None:
            yield candidate(None, *self._reason(agent, rule, None, choice))
        elif rule.queue is not None and (choice is None or choice[1] is not rule):
            yield candidate(*self._unchosen_queue(rule, choice))
        else:
            if choice is not None and rule.queue is not None:
                for fate in QueueFates(self._kernel, self._notes, agent, rule, choice[0]):
                    self._named += [fate[0]] if fate[0] else []
                    yield candidate(*fate)
            else:
                for target in self._notes.in_reach[rule]:
                    yield candidate(target, *self._reason(agent, rule, target, choice))
            for family in rule.families:
                for other, detail in self._beyond(agent, rule, family):
                    yield candidate(other, OUT_OF_REACH, detail)

    def _unchosen_queue(self, rule: Rule, choice: Choice | None) -> Fate:
        """Such a row is one tuple, so it has one fate."""
        if (rule, None) in self._notes.ruled_out:
            return None, self._notes.ruled_out[rule, None], ""
        way = self._notes.plans[rule][0]
        if choice is not None and (rule, None) in self._drawn:
            return None, LOST, ""
        if way == EXPIRED_NOW:
            return None, BUSY, "it would have to queue, and its patience has just run out"
        verb = "queue" if way == WAITING else "pre-empt"
        return None, BUSY, f"it would have to {verb}; another could be had sooner"

    def _reason(
        self, agent: AgentState, rule: Rule, target: AgentState | None, choice: Choice | None
    ) -> tuple[str, str]:
        if target is not None and not rule.can_target(target):
            return PASSED, "the row has been removed for it as a target"
        if (rule, target) in self._notes.ruled_out:
            reason = self._notes.ruled_out[rule, target]
            why = "not among the best" if isinstance(rule.row.choose, AllBest) else "filtered out"
            return reason, why if reason == PASSED else ""
        way = FREE if target is None else access(rule, agent, target, self._kernel.clock.tick)
        state = "" if target is None or target.claim is None else holder(target)
        if way == EXPIRED_NOW:
            return BUSY, f"{state}; its patience for this row has just run out"
        if way == DROPPED:
            safe = rule.when_busy is INTERRUPT
            return (
                BUSY,
                f"{state}; {'that cannot be cut short now' if safe else 'the row skips it'}",
            )
        if rule in self._notes.too_few:
            needs: object = "all" if rule.row.count is ALL else rule.least
            if rule.places is not None:
                needs = " + ".join(family.__name__ for family in rule.places)
            return TOO_FEW, f"{self._notes.too_few[rule]} could be had, and it needs {needs}"
        assert choice is not None
        best, chosen, _, options = choice
        if (rule, target) not in self._drawn:
            return (
                (BUSY, f"{state}; another could be had sooner")
                if way > best
                else (PASSED, "another row could start sooner")
            )
        state += ", but need not be held" if state and way == FREE else ""
        if rule is chosen and target in self._chosen:
            drawn = len(options) > 1 and not self._waits and not rule.uses_policy
            return CHOSEN, "; ".join(filter(None, [state, f"drawn from {len(options)}" * drawn]))
        ranks = rule.row.choose is NEAREST or isinstance(rule.row.choose, Best)
        if (
            ranks
            and best != WAITING
            and (rule.name, rule.row.choose) == (chosen.name, chosen.row.choose)
        ):
            return (
                PASSED,
                f"another is as {'near' if rule.row.choose is NEAREST else 'good'}, or more so",
            )
        return LOST, state

    def _beyond(
        self, agent: AgentState, rule: Rule, cls: type[Agent]
    ) -> Iterator[tuple[AgentState | None, str]]:
        family, name, within = self._kernel.matrix.family(cls), cls.__name__, rule.row.within
        if within is None:
            if len(family.members) == (agent in family.members):
                yield None, f"there is no {'other ' * (agent in family.members)}{name}"
            return
        reached = [each for each in self._notes.in_reach.get(rule, ()) if each in family.members]
        left = len(family.members) - (agent in family.members) - len(reached)
        if not left:
            if not reached:
                yield None, f"there is no {'other ' * (agent in family.members)}{name}"
            return
        limit = "in another cell" if isinstance(within, Reach) else f"not {describe_reach(within)}"
        limit = f"beyond {within:g}" if isinstance(within, int | float) else limit
        listed: list[tuple[float, int, AgentState]] = []
        if self._far and is_spatial(within):
            others = family.members.keys() - {agent, *reached}
            between = self._kernel.population.distance
            listed = nsmallest(self._far, ((between(agent, o), o.id, o) for o in others))
        for distance, _, nearby in listed:
            yield nearby, f"{distance:.3g} away, {limit}"
        if left > len(listed):
            other = "other " if reached or listed or agent in family.members else ""
            yield None, f"every {other}{name} is {limit}"


def _given_way(told: Explanation) -> Explanation:
    why = "a waiter ahead of it has come to fit one of these, and goes first"
    candidates = tuple(
        replace(c, fate=PASSED, detail=why) if c.fate == CHOSEN else c for c in told.candidates
    )
    return replace(told, action=QUEUED, targets=(), candidates=candidates)
