"""Warnings about a run that ended normally: starvation and deadlock."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from evsim.engine.kernel.state import AgentState, OpenRecord, Rule
from evsim.engine.kernel.totals import RowTotals
from evsim.engine.time.ticks import show
from evsim.model.interaction import PARALLEL
from evsim.model.row import INTERRUPT
from evsim.space.grid import BY_ID

STARVED_SHARE = 0.9
ENOUGH_DECISIONS = 30


def starvation(rules: Mapping[Rule, RowTotals]) -> Iterator[tuple[object, str]]:
    """A subject and a warning for each row that is nearly always blocked."""
    for rule, totals in rules.items():
        starved, chances = totals.starved, totals.starved + totals.served
        if starved < ENOUGH_DECISIONS or starved < STARVED_SHARE * chances:
            continue
        advice = "Use when_busy=WAIT to queue for the target, or INTERRUPT to cut its work short."
        if rule.occupancy == PARALLEL:
            advice = f"This engine holds even the targets of PARALLEL interactions. {advice}"
        elif rule.when_busy is INTERRUPT:
            advice = "INTERRUPT cuts only interruptible claims. Mark more so, or use WAIT."
        warning = (
            f"The row {rule.row} is starved: at {starved:,} of the {chances:,} decisions where it "
            f"was possible ({starved / chances:.1%}), it was blocked only because every target "
            f"was busy. {advice}"
        )
        yield rule, warning


def deadlocks(waits: Iterable[OpenRecord]) -> Iterator[tuple[object, str]]:
    """A subject and a warning for each cycle of waiters that only the world could break."""
    stuck = _stuck([wait for wait in waits if wait.due is None])
    visited: set[OpenRecord] = set()
    for wait in sorted(stuck, key=BY_ID):
        path = []
        while wait not in visited:
            visited.add(wait)
            path.append(wait)
            blocker = _blocker(_first_candidate(wait))
            assert blocker is not None
            wait = blocker
        if wait in path:
            cycle = path[path.index(wait) :]
            since = show(max(wait.decided for wait in cycle))
            warning = (
                f"Deadlock since time {since}: {'; '.join(map(_link, cycle))}. This cycle lasts "
                "until world.release breaks it. Give one of these rows a patience, or have "
                "every agent take things in the same order."
            )
            yield frozenset(wait.id for wait in cycle), warning


def _stuck(waits: list[OpenRecord]) -> set[OpenRecord]:
    """The largest set of waits all of whose candidates are held up by waits in that set."""
    stuck = {wait for wait in waits if len(wait.candidates or ()) > len(wait.reserved or ())}
    blocks = defaultdict(list)
    for wait in stuck:
        for candidate in wait.candidates or ():
            blocks[_blocker(candidate)].append(wait)
    moving = [blocker for blocker in blocks if blocker not in stuck]
    while moving:
        for wait in blocks.get(moving.pop(), ()):
            if wait in stuck:
                stuck.remove(wait)
                moving.append(wait)
    return stuck


def _blocker(agent: AgentState) -> OpenRecord | None:
    """The record that must end before the agent can come free."""
    claim = agent.claim
    while claim is not None and claim.kept:
        claim = claim.source.claim
    return claim


def _first_candidate(wait: OpenRecord) -> AgentState:
    return next(agent for agent in wait.candidates or () if agent.claim is not wait)


def _link(wait: OpenRecord) -> str:
    wanted = _first_candidate(wait)
    assert wanted.claim is not None
    verb = "keeps" if wanted.claim.kept else "has reserved"
    holder = wanted.claim.source
    held = "which waits too" if holder is wanted else f"which {holder.agent!r} {verb}"
    return f"{wait.source.agent!r} waits in {wait.rule.name} for {wanted.agent!r}, {held}"
