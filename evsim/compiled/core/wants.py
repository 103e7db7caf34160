"""Which waiter in a queue would take an agent. Nothing here changes the ledger."""

from typing import cast

from evsim.compiled.core import supply, trees
from evsim.compiled.core.matching import is_a
from evsim.compiled.core.memory import contains, links_of
from evsim.compiled.core.queue import SIGN
from evsim.compiled.core.waiting import is_ahead
from evsim.compiled.layout import NULL, AgentState, Kernel, OpenRecord, Rule
from evsim.engine.kernel.state import WAITING

ANY_ROW, NOT_PASSED, SELECTIVE = range(3)  # The rows that are looked at.
FRONT = SIGN  # A level before all others.


def is_open_to(k: Kernel, rule: Rule, agent: AgentState) -> bool:
    return not agent.claim or (not rule.holds and not links_of(k, agent).off)


def next_waiter(k: Kernel, agent: AgentState, level: int, line: int, rows: int) -> OpenRecord:
    """The first after that rank that could use a member of the agent's family."""
    first = cast(OpenRecord, NULL)
    rules = k.families[agent.family].queued_for
    index = 0
    while index < rules.size:
        rule = rules[index]
        index += 1
        if not rule.waiters or (rows == NOT_PASSED and rule.passed == k.offers):
            continue
        if rows == SELECTIVE and not (rule.selective and rule.reserves):
            continue
        i = 0
        while i < rule.families.size and is_open_to(k, rule, agent):
            entry = trees.first_after(rule.lacking[i], level, line)
            if entry and is_a(k, agent, rule.families[i]):
                wait = cast(OpenRecord, entry.subject)
                if not first or is_ahead(wait, first.level, first.line):
                    first = wait
            i += 1
    return first


def reserves(k: Kernel, wait: OpenRecord) -> bool:
    """Not while it needs another waiter, which may be waiting for what it would hold."""
    rule = wait.rule
    return rule.many and rule.holds and rule.reserves and not supply.needs_a_waiter(k, wait)


def would_take(k: Kernel, wait: OpenRecord, agent: AgentState) -> bool:
    if not wait.rule.many or reserves(k, wait):
        return supply.fits(k, wait, agent)
    first = k.found.size
    takes = supply.find(k, wait) != WAITING and contains(k.found, first, agent)
    k.found.size = first
    return takes


def is_wanted_ahead(k: Kernel, agent: AgentState, other: OpenRecord) -> bool:
    """Whether a free agent is due to a waiter before that one."""
    wait = next_waiter(k, agent, FRONT, 0, ANY_ROW)
    while wait and is_ahead(wait, other.level, other.line):
        if wait.rule.holds and would_take(k, wait, agent):
            return True
        wait = next_waiter(k, agent, wait.level, wait.line, ANY_ROW)
    return False


def first_to_fit(k: Kernel, agent: AgentState) -> OpenRecord:
    wait = next_waiter(k, agent, FRONT, 0, SELECTIVE)
    while wait and not would_take(k, wait, agent):
        wait = next_waiter(k, agent, wait.level, wait.line, SELECTIVE)
    return wait
