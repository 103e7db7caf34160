"""A change of family. The agent keeps its row, in which every family's fields have a place."""

from typing import cast

from evsim.compiled import layout
from evsim.compiled.core import (
    activation,
    indexes,
    kernel,
    ledger,
    members,
    rankings,
    space,
    waiting,
    world,
)
from evsim.compiled.core.matching import can_undergo, has_rule, is_a
from evsim.compiled.core.memory import (
    after,
    ask_host,
    contains,
    links_of,
    push,
    push_records,
    sort_by_id,
)
from evsim.compiled.core.primitives import call_host, poke, unwind
from evsim.compiled.core.tallies import is_target
from evsim.compiled.layout import NULL, OPEN, UNSET, AgentState, Change, Family, Kernel, OpenRecord


def give(k: Kernel, offset: int, word: int) -> None:
    """A field for the `become` that follows."""
    push(k, k.given, offset)
    push(k, k.given, word)


def become(k: Kernel, agent: AgentState, index: int) -> None:
    if k.reading or not agent.alive:
        k.given.size = 0
        world.check_writable(k)
    elif not change_to(k, agent, k.families[index]):
        unwind()


def change_for(k: Kernel, agent: AgentState, family: Family) -> Change:
    """None if it is refused, with an error ready."""
    changes = agent.role.changes
    i = 0
    while i < changes.size and changes[i].family != family:
        i += 1
    if i == changes.size and not call_host(k, layout.NEW_CHANGE, agent.role, family.number, 0):
        return cast(Change, NULL)
    change = changes[i]
    i = 0
    while i < change.required.size:
        j = 0
        while j < k.given.size and k.given[j] != change.required[i]:
            j += 2
        if j == k.given.size:
            call_host(k, layout.LACKS_FIELD, agent.family, family.number, 0)
            return cast(Change, NULL)
        i += 1
    return change


def set_fields(agent: AgentState, pairs: layout.Vector[int]) -> None:
    i = 0
    while i < pairs.size:
        if pairs[i] != UNSET:
            poke(agent, pairs[i], pairs[i + 1])
        i += 2


def move(k: Kernel, agent: AgentState, was: Family, family: Family) -> None:
    """From one family's lists and indexes to the other's."""
    space.leave_cell(was, agent)
    rankings.leave_all(k, agent)
    if k.indexed:
        indexes.note(k, agent, -1, False)
    members.note_change(was)
    members.note_change(family)
    agent.family = family.number
    was.count -= 1
    family.count += 1
    push(k, family.members, agent)
    members.limit_size(k, family)
    space.enter_cell(family, agent)
    if k.indexed:
        indexes.note(k, agent, 1, False)
    push(k, k.changed, agent)


def change_to(k: Kernel, agent: AgentState, family: Family) -> bool:
    """False if it is refused. Then nothing has changed, and an error is ready."""
    was = k.families[agent.family]
    change = change_for(k, agent, family)
    if not change:
        k.given.size = 0
        return False
    if change.has_python_fields:
        ask_host(k, layout.PYTHON_FIELDS, agent, family.number, 0)
    set_fields(agent, change.resets)
    set_fields(agent, k.given)
    k.given.size = 0
    agent.role = change.role
    move(k, agent, was, family)
    ledger.change_family(k, agent, was)
    rankings.note(k, agent)
    world.meet(k, agent)
    if k.by_family:
        activation.reorder(k, agent)
    if agent.links:
        end_lost_candidacies(k, agent)
    if may_fit_others(was, family):
        world.announce(k, agent)
    world.ask_if_asleep(k, agent)
    if was.route or family.route:
        change_pathway(k, agent)
    end_lost_wait(k, agent)
    if agent.claim or links_of(k, agent).shares:
        abort_unfit(k, agent, was)
    return True


def end_lost_candidacies(k: Kernel, agent: AgentState) -> None:
    if links_of(k, agent).reservation and agent.claim.rule.queues:
        waiting.unreserve(k, agent)  # It is offered again, as what it now is.
    place = links_of(k, agent).waiters
    left = links_of(k, agent).waiter_count
    while left:
        following = place.next
        if not can_undergo(k, agent, place.record.rule):
            waiting.drop_candidate(k, place)
        place = following
        left -= 1


def may_fit_others(was: Family, family: Family) -> bool:
    """Whether it can now undergo another row, or take another place in one."""
    rules = family.target_of
    i = 0
    while i < rules.size and contains(was.target_of, 0, rules[i]) and not rules[i].places.size:
        i += 1
    return i < rules.size


def is_own_wait(agent: AgentState, record: OpenRecord) -> bool:
    return bool(record) and record.source == agent and record.start == UNSET


def change_pathway(k: Kernel, agent: AgentState) -> None:
    place = agent.place
    route = k.families[agent.family].route
    wait = agent.claim
    if place and (not route or route.owner != place.owner or place.kind == layout.LEFT):
        agent.place = NULL
        kernel.release_kept(k, agent, NULL)
        # A subfamily with a pathway of its own still has the row, and would wait on.
        if is_own_wait(agent, wait) and wait.resumes == UNSET and wait.rule.step:
            world.interrupt(k, agent)
    if route and not agent.claim and agent.alive:  # It may be in the middle of an idle time.
        world.wake(k, agent)


def end_lost_wait(k: Kernel, agent: AgentState) -> None:
    wait = agent.claim if agent.claim else links_of(k, agent).free_wait
    if not is_own_wait(agent, wait):
        return
    if wait.resumes == UNSET:
        is_lost = not has_rule(k, agent, wait.rule)
    else:  # It is under way, and ends only as a running one would.
        is_lost = not wait.applied and not is_a(k, agent, wait.rule.sources)
    if is_lost:
        kernel.cut_claim(k, agent)


def is_unfit(k: Kernel, record: OpenRecord, agent: AgentState, was: Family, now: Family) -> bool:
    rule = record.rule
    if record.source == agent:
        return has_left(rule.sources, was, now)
    if not is_target(record, agent):
        return False
    if not rule.places.size:
        return has_left(rule.targets, was, now)
    node = record.targets
    i = 0
    while node and is_a(k, node.agent, rule.places[i]):
        node = after(record.targets, node)
        i += 1
    return bool(node)


def has_left(family: Family, was: Family, now: Family) -> bool:
    return contains(was.lineage, 0, family) and not contains(now.lineage, 0, family)


def abort_unfit(k: Kernel, agent: AgentState, was: Family) -> None:
    """End what it had a part in as a member of a family that it has left."""
    i = first = k.found.size
    push_records(k, links_of(k, agent).involved_in)
    if agent.claim:
        push(k, k.found, agent.claim)
    sort_by_id(k.found, first)
    while i < k.found.size:
        record = cast(OpenRecord, k.found[i])
        to_come = record.outcome == OPEN and not (record.applied or record.kept)
        is_running = to_come and record.start != UNSET and record != k.current
        if is_running and is_unfit(k, record, agent, was, k.families[agent.family]):
            ledger.cut(k, record, layout.ABORTED)
        i += 1
    k.found.size = first
    kernel.close_cut(k)
