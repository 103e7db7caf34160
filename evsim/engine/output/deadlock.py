"""Cycles of waiters, each of which holds what the next one needs."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol, runtime_checkable

from evsim.engine.kernel.state import AgentState, OpenRecord, Rule
from evsim.engine.matrix import Matrix
from evsim.engine.time.ticks import show
from evsim.engine.tracing.fitting import would_fit
from evsim.engine.tracing.places import overlap
from evsim.model.process import ProcessRun
from evsim.model.row import INTERRUPT
from evsim.space.grid import BY_ID

MOST_TESTS = 20_000  # Of whether a target fits. Beyond that a waiter is taken not to be stuck.


@runtime_checkable
class FindsDeadlocks(Protocol):
    """An interaction whose sources can hold each other up outside the ledger, as vehicles do."""

    def _evsim_deadlocks(self, kernel: Any) -> Iterator[tuple[object, str]]:
        """A subject and a warning for each cycle, of all its kind's rows."""


class _Pool:
    """Agents of which some waiters each need a number more."""

    def __init__(self, agents: Iterable[AgentState]) -> None:
        self.agents = dict.fromkeys(agents)
        self.coming = 0  # How many of them no stuck waiter holds up.
        self.needs: dict[int, list[OpenRecord]] = defaultdict(list)  # Those not met, by number.
        self._ranks: list[int] | None = None

    def reserved_after(self, rank: int) -> int:
        if self._ranks is None:
            claims = ((agent, agent.claim) for agent in self.agents)
            self._ranks = sorted(c.rank for a, c in claims if c and a in (c.reserved or ()))
        return len(self._ranks) - bisect_right(self._ranks, rank)


def deadlocks(kernel: Any, processes: Sequence[ProcessRun]) -> Iterator[tuple[object, str]]:
    """A subject and a warning for each cycle of waiters that only the world could break."""
    ledger, rules = kernel.ledger, kernel.matrix.rules
    for interaction in {type(rule.interaction): rule.interaction for rule in rules}.values():
        if isinstance(interaction, FindsDeadlocks):
            yield from interaction._evsim_deadlocks(kernel)
    if not ledger.holds and not _may_want_waiters(ledger, kernel.matrix):
        return
    waits = [
        wait
        for rule in rules
        for wait in ledger.waiters(rule)
        if not _may_end(wait) and (rule.queue is None or _may_hold_up(wait))
    ]
    growing = [each.process.family for each in processes if each.may_spawn()]
    stuck = _stuck(_Demands(kernel, waits, growing).pools)
    visited: set[OpenRecord] = set()
    for wait in sorted(stuck, key=BY_ID):
        path: dict[OpenRecord, AgentState] = {}
        while wait not in visited:
            visited.add(wait)
            path[wait] = _wanted(wait, stuck)
            blocker = _blocker(path[wait])
            assert blocker is not None
            wait = blocker
        if wait in path:
            cycle = [*path][[*path].index(wait) :]
            yield frozenset(wait.id for wait in cycle), _warning(cycle, path)


def _may_want_waiters(ledger: Any, matrix: Matrix) -> bool:
    """With nothing kept, a cycle needs somebody to queue for an agent that waits too."""
    waiting = [rule for rule in matrix.rules if any(True for _ in ledger.waiters(rule))]
    wanted = [family for rule in waiting if rule.queue is not None for family in rule.families]
    return any(overlap(r.row.source, f, matrix.families) for r in waiting for f in wanted)


class _Demands:
    """What each waiter lacks. Those that any member of a family would fit share its pool."""

    def __init__(self, kernel: Any, waits: list[OpenRecord], growing: list[type]) -> None:
        self._kernel, self._tests = kernel, MOST_TESTS
        self._waits = set(waits)
        self._families: dict[type, _Pool] = {}
        self._held_up: dict[type, bool] = {}
        self.pools: list[_Pool] = []
        for wait in waits:
            for family in wait.rule.families:
                if not any(issubclass(each, family) for each in growing):
                    self._add(wait, family)

    def _add(self, wait: OpenRecord, family: type) -> None:
        rule = wait.rule
        if rule.queue is None:
            if wanted := [a for a in wait.candidates or () if a.claim is not wait]:
                self._new_pool(wanted).needs[1].append(wait)
            return
        least = rule.least if rule.places is None else rule.places.count(family)
        need = least - sum(family in a.family.classes for a in wait.reserved or ())
        pool = self._pool_of(wait, rule, family) if need > 0 else None
        # One that lacks members waits for births, and not for another waiter.
        if pool is None or len(pool.agents) - (wait.source in pool.agents) < least:
            return
        if (need := need - pool.reserved_after(wait.rank)) > 0:
            pool.needs[need].append(wait)

    def _pool_of(self, wait: OpenRecord, rule: Rule, family: type) -> _Pool | None:
        if family not in self._families:
            members = [*self._kernel.population.members(self._kernel.matrix.family(family))]
            self._families[family] = self._new_pool(members)
            self._held_up[family] = any(_blocker(agent) in self._waits for agent in members)
        if not self._held_up[family]:
            return None
        if not rule.selective:
            return self._families[family]
        agents = self._families[family].agents
        self._tests -= len(agents)
        if self._tests < 0:
            return None
        return self._new_pool(a for a in agents if would_fit(self._kernel, wait, a) is not False)

    def _new_pool(self, agents: Iterable[AgentState]) -> _Pool:
        self.pools.append(_Pool(agents))
        return self.pools[-1]


def _may_end(wait: OpenRecord) -> bool:
    """Without its targets: by its patience, or by a row that interrupts its source."""
    rules = wait.source.family.target_of if wait.rule.interruptible else ()
    return wait.due is not None or any(r.when_busy is INTERRUPT and r.holds for r in rules)


def _may_hold_up(wait: OpenRecord) -> bool:
    source = wait.source
    return bool(wait.rule.holds and (source.keeping or wait.reserved or source.family.target_of))


def _stuck(pools: list[_Pool]) -> dict[OpenRecord, list[_Pool]]:
    """The largest set of waits that waits in that set hold up, each with what it lacks."""
    stuck: dict[OpenRecord, list[_Pool]] = defaultdict(list)
    holds_up: dict[OpenRecord | None, list[_Pool]] = defaultdict(list)
    for pool in pools:
        for waits in pool.needs.values():
            for wait in waits:
                stuck[wait].append(pool)
        for agent in pool.agents if pool.needs else ():
            holds_up[_blocker(agent)].append(pool)
    moving = [blocker for blocker in holds_up if blocker not in stuck]
    while moving:
        for pool in holds_up.get(moving.pop(), ()):
            pool.coming += 1
            for wait in pool.needs.pop(pool.coming, ()):
                stuck[wait].remove(pool)
                if not stuck[wait]:
                    del stuck[wait]
                    moving.append(wait)
    return stuck


def _blocker(agent: AgentState) -> OpenRecord | None:
    """The record that must end before the agent can come free."""
    claim = agent.claim
    while claim is not None and claim.kept:
        claim = claim.source.claim
    return claim


def _wanted(wait: OpenRecord, stuck: dict[OpenRecord, list[_Pool]]) -> AgentState:
    """An agent that another stuck waiter holds up, or else one that this one keeps."""
    held = (a for a in stuck[wait][0].agents if a.claim is not wait and _blocker(a) in stuck)
    first = next(held)
    if _blocker(first) is not wait:
        return first
    return next((agent for agent in held if _blocker(agent) is not wait), first)


def _warning(cycle: list[OpenRecord], wanted: dict[OpenRecord, AgentState]) -> str:
    since = show(max(wait.decided for wait in cycle))
    links = "; ".join(_link(wait, wanted[wait]) for wait in cycle)
    if not any(claim.kept for wait in cycle if (claim := wanted[wait].claim)):
        reserves = all(wait.rule.row.reserve for wait in cycle)
        cure = "Give one of these rows a patience" + ", or leave out reserve=False" * (not reserves)
        return f"Deadlock since time {since}: {links}. {cure}."
    return (
        f"Deadlock since time {since}: {links}. This cycle lasts until world.release breaks it. "
        "Give one of these rows a patience, or have every agent take things in the same order."
    )


def _link(wait: OpenRecord, wanted: AgentState) -> str:
    assert wanted.claim is not None
    verb = "keeps" if wanted.claim.kept else "has reserved"
    holder = wanted.claim.source
    held = "which waits too" if holder is wanted else f"which {holder.agent!r} {verb}"
    return f"{wait.source.agent!r} waits in {wait.rule.name} for {wanted.agent!r}, {held}"
