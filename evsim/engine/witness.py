"""Watching the Selection Unit decide. It asks the model nothing itself, so the run is the same."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from heapq import nsmallest
from itertools import chain
from typing import Any

from evsim.engine.kernel import Kernel
from evsim.engine.policies import Tuple
from evsim.engine.rule import Rule
from evsim.engine.selection import Choice, Selection
from evsim.engine.state import BARRED, DROPPED, FREE, WAITING, Group, State
from evsim.engine.ticks import show, to_time
from evsim.model.policy import ALL, NEAREST, AllBest, Best
from evsim.model.reach import Reach, describe_reach, is_spatial
from evsim.model.row import INTERRUPT

CHOSEN = "chosen"
LOST = "lost the draw"
BUSY = "busy"
NO_TRIGGER = "trigger false"
NO_PREREQUISITE = "prerequisite false"
OUT_OF_REACH = "out of reach"
LOWER = "lower priority"
PASSED = "passed over"  # By the row's policy.
TOO_FEW = "too few"
# Of an agent that acts through parts of its own.
UNDER_WAY = "under way"
CUT_SHORT = "cut short"
LACKS = "lacks"
NO_PREMISE = "premise false"
FATES = (
    *(CHOSEN, LOST, BUSY, NO_TRIGGER, NO_PREREQUISITE, OUT_OF_REACH, LOWER, PASSED, TOO_FEW),
    *(UNDER_WAY, CUT_SHORT, LACKS, NO_PREMISE),
)
ACTIONS = ("start", "interrupt", "wait", "rest", "continue")


@dataclass(frozen=True, slots=True)
class Candidate:
    """What became of one row and target at a decision. With no `target`, it speaks of the row."""

    row: str
    priority: float
    target: int | None
    name: str  # The target as messages give it, or "".
    fate: str
    detail: str


@dataclass(frozen=True)
class Explanation:
    """One decision: what the agent did, and the fate of everything that it might have done.

    `action` is "start", "interrupt", "wait" or "rest". `record` is the id, in the trace, of the
    record that the decision opened. A waiter has no `targets` yet, and `needs` is how many of the
    chosen it must have to start.

    An actor's resources open its records, so it has no `record`. It may start several behaviours
    at once, which `interaction` joins with "and", or "continue" with those under way.
    """

    agent: int
    name: str
    time: float
    action: str
    interaction: str | None
    targets: tuple[int, ...]
    record: int | None
    candidates: tuple[Candidate, ...]
    needs: int | None = None

    @property
    def summary(self) -> str:
        chosen = [c for c in self.candidates if c.fate == CHOSEN and c.name]
        if self.action != "wait":
            chosen = [c for c in chosen if c.target in self.targets]
        whom, busy = _names(chosen), _names([c for c in chosen if c.detail])
        if self.needs and self.needs < len(chosen):
            whom = f"{'one' if self.needs == 1 else self.needs} of {whom}"
        did = {
            "start": f"starts {self.interaction}{f' on {whom}' if whom else ''}",
            "interrupt": f"interrupts {busy} to start {self.interaction}"
            + f" on {whom}" * (whom != busy),
            "wait": f"waits in {self.interaction} for {whom}",
            "rest": "finds nothing to do",
            "continue": f"goes on with {self.interaction}",
        }
        return f"At time {self.time:.12g}, {self.name} {did[self.action]}."


def _names(candidates: list[Candidate]) -> str:
    more = f" and {len(candidates) - 5} more" if len(candidates) > 5 else ""
    return ", ".join(c.name for c in candidates[:5]) + more


def of_layer(agent: State, name: str) -> Any:
    """A private attribute that a layer gives its agents. None for any other agent."""
    return getattr(agent.agent, name, None) if hasattr(agent.family.cls, "_watcher") else None


def holder(agent: State) -> str:
    """What holds the agent and until when, as it would follow "it is"."""
    claim = agent.claim
    if claim is None:
        parts = [part._evsim for part in of_layer(agent, "_parts") or ()]
        busy = [holder(part) for part in parts if part.claim and part.claim.source is part]
        return " and ".join(busy) or "free"
    source, name = claim.source.agent, claim.rule.name
    if claim.kept:
        return f"kept by {source!r} since its {name}"
    if agent in (claim.reserved or ()):
        return f"reserved for {source!r}'s {name}"
    if claim.start is None or claim.due is None:
        return f"waiting in {name} since {show(claim.decided)}"
    if claim.source is agent:
        role = f"doing {name}"
    else:
        role = f"{'the target' if agent in claim.targets else 'a newborn'} of {source!r}'s {name}"
    return f"{role} until {show(claim.due)}"


class Witness(Selection):
    """Takes the place of a kernel's Selection, and tells `report` of each `wanted` decision.

    Of the agents out of a row's reach, the `far` nearest are listed and the rest are counted.
    """

    def __init__(
        self,
        kernel: Kernel,
        wanted: Callable[[State], bool],
        report: Callable[[Explanation], None],
        far: int = 0,
    ) -> None:
        super().__init__(kernel.clock, kernel.random, kernel.world)
        kernel.selection = self
        self._kernel, self._wanted, self._report, self._far = kernel, wanted, report, far
        self.rules: list[int] = []  # For each candidate just reported, its rule's index.
        self._reached: dict[Rule, list[State]] = {}
        self._failed: dict[tuple[Rule, State | None], str] = {}
        self._ways: dict[tuple[Rule, State | None], int] = {}
        self._pools: dict[Rule, int] = {}  # For a row with too few targets, how many it had.
        self._drawn: set[Tuple] = set()  # What the choice was drawn from.
        self._chosen: set[State | None] = set()

    @property
    def reached(self) -> Iterator[State]:
        """The agents that were in reach at the decision just reported."""
        return chain.from_iterable(self._reached.values())

    def choose(self, agent: State) -> Choice | None:
        if not self._wanted(agent):
            return super().choose(agent)
        self._reached, self._failed, self._ways, self._pools = {}, {}, {}, {}
        rules = [rule for level in agent.levels for rule in level]
        own = [(rule.targets, rule.trigger, rule.prerequisite) for rule in rules]
        try:
            for rule in rules:
                self._listen(rule)
            choice = super().choose(agent)
        finally:
            for rule, methods in zip(rules, own, strict=True):
                rule.targets, rule.trigger, rule.prerequisite = methods
        self._report(self._explain(agent, rules, choice))
        return choice

    def _listen(self, rule: Rule) -> None:
        def noting(test: Any, fate: str) -> Any:
            def noted(source: Any, target: Any, world: Any) -> bool:
                if not (holds := bool(test(source, target, world))):
                    self._failed[rule, None if target is None else target._evsim] = fate
                return holds

            return test and noted

        if (search := rule.targets) is not None:
            rule.targets = lambda agent: self._reached.setdefault(rule, search(agent))
        rule.trigger = noting(rule.trigger, NO_TRIGGER)
        rule.prerequisite = noting(rule.prerequisite, NO_PREREQUISITE)

    def _way(self, rule: Rule, agent: State, target: State) -> int:
        way = self._ways[rule, target] = super()._way(rule, agent, target)
        return way

    def _narrow(self, rule: Rule, agent: State, targets: list[State]) -> list[State]:
        kept = super()._narrow(rule, agent, targets)
        self._failed |= {(rule, target): PASSED for target in set(targets).difference(kept)}
        self._pools[rule] = len(kept)
        return kept

    def _pool(self, rule: Rule, agent: State, ways: dict[State, int]) -> tuple[int, list[State]]:
        way, found = super()._pool(rule, agent, ways)
        if found:
            del self._pools[rule]
        return way, found

    def _explain(self, agent: State, rules: list[Rule], choice: Choice | None) -> Explanation:
        if choice is not None:
            way, (rule, target), tuples = choice
            waited_for = [each for row, each in tuples if row is rule]
            taken = target.members if isinstance(target, Group) else [target]
            self._drawn, self._chosen = set(tuples), set(waited_for if way == WAITING else taken)
        found = [each for rule in rules for each in self._found(agent, rule, choice)]
        self.rules, candidates = [rule.index for rule, _ in found], tuple(c for _, c in found)
        time = to_time(self._clock.tick)
        told = Explanation(agent.id, repr(agent.agent), time, "rest", None, (), None, candidates)
        if choice is None:
            for action, fate in (("start", CHOSEN), ("continue", UNDER_WAY)):
                if own := [(rule.name, c.target) for rule, c in found if c.fate == fate]:
                    names = " and ".join(name for name, _ in own)
                    targets = tuple(id for _, id in own if id is not None)
                    return replace(told, action=action, interaction=names, targets=targets)
            return told
        needs = len(waited_for) if rule.row.count is ALL else rule.least
        return replace(
            told,
            needs=needs if way == WAITING else None,
            action=ACTIONS[way],
            interaction=rule.name,
            targets=() if way == WAITING else tuple(each.id for each in taken if each),
            record=self._kernel.ledger._next_id,
        )

    def _found(
        self, agent: State, rule: Rule, choice: Choice | None
    ) -> list[tuple[Rule, Candidate]]:
        # A layer's row may stand for a choice that was made just before, and give its own account.
        if account := getattr(rule.interaction, "_account", None):
            return [(other or rule, candidate) for other, candidate in account(agent.agent)]
        found = [*self._candidates(agent, rule, choice)]
        # Or it may add a remark, for a chosen candidate if there is one. A busy one goes first,
        # as the summary takes those with a detail for the busy.
        if found and (remark := getattr(rule.interaction, "_remark", None)):
            ranks = [(each.fate == CHOSEN, bool(each.detail)) for each in found]
            i = ranks.index(max(ranks))
            detail = "; ".join(filter(None, [found[i].detail, remark(agent.agent)]))
            found[i] = replace(found[i], detail=detail)
        return [(rule, candidate) for candidate in found]

    def _candidates(self, agent: State, rule: Rule, choice: Choice | None) -> Iterator[Candidate]:
        def candidate(target: State | None, fate: str, detail: str = "") -> Candidate:
            id, name = (None, "") if target is None else (target.id, repr(target.agent))
            return Candidate(str(rule.row), rule.row.priority, id, name, fate, detail)

        if choice is not None and rule.row.priority < choice[1][0].row.priority:
            yield candidate(None, LOWER)
        elif rule.targets is None:
            yield candidate(None, *self._fate(rule, None, choice))
        else:
            for target in self._reached[rule]:
                yield candidate(target, *self._fate(rule, target, choice))
            for other, detail in self._beyond(agent, rule):
                yield candidate(other, OUT_OF_REACH, detail)

    def _fate(self, rule: Rule, target: State | None, choice: Choice | None) -> tuple[str, str]:
        if target is not None and not rule.can_target(target):
            return PASSED, "the row has been removed for it as a target"
        if (rule, target) in self._failed:
            fate = self._failed[rule, target]
            why = "not among the best" if isinstance(rule.row.choose, AllBest) else "filtered out"
            return fate, why if fate == PASSED else ""
        way = self._ways.get((rule, target), FREE)
        state = "" if target is None or target.claim is None else holder(target)
        if way == BARRED:
            return BUSY, f"{state}; its patience for this row has just run out"
        if way == DROPPED:
            safe = rule.when_busy is INTERRUPT
            return (
                BUSY,
                f"{state}; {'that cannot be cut short now' if safe else 'the row skips it'}",
            )
        if rule in self._pools:
            needs = "all" if rule.row.count is ALL else rule.least
            return TOO_FEW, f"{self._pools[rule]} could be had, and it needs {needs}"
        assert choice is not None
        best, (chosen, _), tuples = choice
        if (rule, target) not in self._drawn:
            return (
                (BUSY, f"{state}; another could be had sooner")
                if way > best
                else (PASSED, "another row could start sooner")
            )
        state += ", but need not be held" if state and way == FREE else ""
        if rule is chosen and target in self._chosen:
            drawn = len(tuples) > 1 and best != WAITING and not rule.picky
            return CHOSEN, "; ".join(filter(None, [state, f"drawn from {len(tuples)}" * drawn]))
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

    def _beyond(self, agent: State, rule: Rule) -> Iterator[tuple[State | None, str]]:
        assert rule.row.target is not None
        definition, reached, within = self._kernel.definition, self._reached[rule], rule.row.within
        family, name = definition.family(rule.row.target), rule.row.target.__name__
        left = len(family.members) - (agent in family.members) - len(reached)
        if not left:
            if not reached:
                yield None, f"there is no {'other ' * (agent in family.members)}{name}"
            return
        limit = "in another cell" if isinstance(within, Reach) else f"not {describe_reach(within)}"
        limit = f"beyond {within:g}" if isinstance(within, int | float) else limit
        listed: list[tuple[float, int, State]] = []
        if self._far and is_spatial(within):
            others = set(family.others(agent)).difference(reached)
            listed = nsmallest(
                self._far, ((definition.space.distance(agent, o), o.id, o) for o in others)
            )
        for distance, _, nearby in listed:
            yield nearby, f"{distance:.3g} away, {limit}"
        if left > len(listed):
            other = "other " if reached or listed or agent in family.members else ""
            yield None, f"every {other}{name} is {limit}"
