"""Who waits for whom. `serving` and `queueing` start and end the waits."""

from typing import cast

from evsim.compiled.core import ledger, matching, rankings, tallies, trees
from evsim.compiled.core.activation import ask, cancel_decision, note_dead, offer, review
from evsim.compiled.core.calls import has_motive, still_possible
from evsim.compiled.core.memory import (
    add_ticks,
    after,
    append,
    clear,
    link,
    links_of,
    own_links,
    push,
    push_agents,
    push_records,
    sort_by_id,
    unlink,
)
from evsim.compiled.core.space import search
from evsim.compiled.layout import (
    ANYWHERE,
    CANCELLED,
    FIRST_REGION,
    NEVER,
    NULL,
    UNSET,
    AgentState,
    Kernel,
    Node,
    OpenRecord,
    Rule,
)


def add_candidate(k: Kernel, wait: OpenRecord, agent: AgentState, before: Node) -> None:
    """Put the wait in the agent's queue, in front of `before` or else last."""
    links = own_links(k, agent)
    place = link(k, before if before else links.waiters, wait, agent)
    if before == links.waiters:
        links.waiters = place
    links.waiter_count += 1
    wait.nodes = append(k, wait.nodes, wait, agent)
    wait.candidates += 1
    place.counterpart = wait.nodes.previous
    place.counterpart.counterpart = place


def unlink_candidate(k: Kernel, place: Node) -> None:
    wait = place.record
    agent = place.agent
    wait.nodes = unlink(k, wait.nodes, place.counterpart)
    wait.candidates -= 1
    links_of(k, agent).waiters = unlink(k, links_of(k, agent).waiters, place)
    links_of(k, agent).waiter_count -= 1


def is_ahead(a: OpenRecord, level: int, line: int) -> bool:
    """Whether its rank is lower than that."""
    return a.level < level or (a.level == level and a.line < line)


def review_soon(k: Kernel, wait: OpenRecord) -> None:
    review(k, wait, k.soonest)


def wanted(k: Kernel, agent: AgentState) -> bool:
    """Whether anybody queues for its family."""
    rules = k.families[agent.family].queued_for
    i = 0
    while i < rules.size and not rules[i].waiters:
        i += 1
    return i < rules.size


def begin_spell(k: Kernel, agent: AgentState) -> None:
    cancel_decision(k, agent)
    rule = cast(Rule, links_of(k, agent).off.record)
    ledger.start_record(k, ledger.open_record(k, rule, agent), NULL)


def free(k: Kernel, agent: AgentState, record: OpenRecord) -> None:
    if agent.claim != record:
        return
    ledger.release(k, agent)
    if links_of(k, agent).off:
        begin_spell(k, agent)
        return
    queued = False
    if k.families[agent.family].queued_for.size:
        rankings.note(k, agent)
        queued = wanted(k, agent)
    if queued or links_of(k, agent).waiters or agent.unannounced:
        offer(k, agent)
    ask(k, agent, 0)


def note_in_queue(k: Kernel, wait: OpenRecord) -> None:
    """It has joined, or its reservations have changed."""
    rule = wait.rule
    first = k.found.size
    if rule.places.size:
        push_agents(k, wait.reservations)
    entry = wait.entries
    i = rule.families.size
    while entry:
        i -= 1
        if wait.reserved == rule.most or not matching.has_room(k, rule, first, rule.families[i]):
            trees.discard(entry)
        elif not entry.listed:
            trees.insert(entry, wait.level, wait.line, 0, 0)
        entry = entry.sibling
    k.found.size = first


def reserver(k: Kernel, agent: AgentState) -> OpenRecord:
    node = links_of(k, agent).reservation
    return node.record if node else cast(OpenRecord, NULL)


def unreserve(k: Kernel, agent: AgentState) -> None:
    wait = reserver(k, agent)
    ledger.drop_reservation(k, agent)
    free(k, agent, wait)
    if wait.rule.queues and wait.waiting:
        note_in_queue(k, wait)
        review_soon(k, wait)


def take_from_later(k: Kernel, agent: AgentState, wait: OpenRecord) -> None:
    other = reserver(k, agent)
    if other and is_ahead(wait, other.level, other.line):
        unreserve(k, agent)


def review_all(k: Kernel, rule: Rule, below: int) -> None:
    """Those of its waiters whose level is below that."""
    node = rule.waiters
    while node:
        if node.record.level < below:
            review_soon(k, node.record)
        node = after(rule.waiters, node)


def review_reservers(k: Kernel, source: AgentState) -> None:
    """Those that need it reserve nothing while it waits."""
    rules = k.families[source.family].queued_for
    i = 0
    while i < rules.size:
        if rules[i].many and rules[i].reserves:
            review_all(k, rules[i], NEVER)
        i += 1


def drop_candidate(k: Kernel, place: Node) -> None:
    """The waiter at this place in an agent's queue cannot use that agent."""
    wait = place.record
    agent = place.agent
    unlink_candidate(k, place)
    if reserver(k, agent) == wait:
        unreserve(k, agent)
    if wait.candidates < wait.rule.least or wait.rule.takes_all:
        review_soon(k, wait)


def drop_candidates(k: Kernel, wait: OpenRecord) -> None:
    while wait.nodes:
        drop_candidate(k, wait.nodes.counterpart)


def drop_unfit(k: Kernel, wait: OpenRecord) -> None:
    """Of those that it has reserved, or if it holds none, of all that are on duty."""
    node = wait.nodes
    left = wait.candidates
    while left:
        following = node.next
        at_hand = node.agent.claim == wait if wait.rule.holds else not links_of(k, node.agent).off
        if at_hand and not still_possible(k, wait, node.agent, False):
            drop_candidate(k, node.counterpart)
        node = following
        left -= 1


def end_free_wait(k: Kernel, agent: AgentState) -> None:
    wait = links_of(k, agent).free_wait
    if wait:
        links_of(k, agent).free_wait = NULL
        ledger.cut(k, wait, CANCELLED)


def lacks_members(k: Kernel, rule: Rule, agent: AgentState) -> bool:
    kinds = rule.targets.subfamilies
    others = i = 0
    while i < kinds.size:
        others += kinds[i].count - (kinds[i] == k.families[agent.family])
        i += 1
    return others < rule.least and not has_expired(k, agent, rule) and has_motive(k, rule, agent)


def set_free(k: Kernel, wait: OpenRecord) -> None:
    drop_candidates(k, wait)
    own_links(k, wait.source).free_wait = wait
    free(k, wait.source, wait)


def hold_again(k: Kernel, wait: OpenRecord) -> None:
    links_of(k, wait.source).free_wait = NULL
    ledger.claim(k, wait.source, wait)
    review_reservers(k, wait.source)
    cancel_decision(k, wait.source)


def waits_behind(agent: AgentState, wait: OpenRecord) -> bool:
    claim = agent.claim
    return bool(claim) and claim.start == UNSET and claim.source == agent and claim.id > wait.id


def go_on(k: Kernel, wait: OpenRecord, first: int) -> bool:
    """The targets that fit the free waiter are in `k.found`, from `first` on."""
    rule = wait.rule
    last = i = search(k, rule.targets, wait.source, ANYWHERE)
    while i < k.found.size:
        agent = cast(AgentState, k.found[i])
        if agent.claim:
            agent.unannounced = True
        i += 1
    k.found.size = i = first
    while i < last:
        agent = cast(AgentState, k.found[i])
        if not (rule.holds and waits_behind(agent, wait)):
            push(k, k.found, agent)
        i += 1
    enough = k.found.size - first >= rule.least
    if enough:
        hold_again(k, wait)
    i = first
    while enough and i < k.found.size:
        agent = cast(AgentState, k.found[i])
        add_candidate(k, wait, agent, first_younger(k, agent, wait))
        if rule.holds:
            take_from_later(k, agent, wait)
        if not agent.claim or not rule.holds:
            announce(k, agent)
        i += 1
    k.found.size = first
    return enough


def first_younger(k: Kernel, agent: AgentState, wait: OpenRecord) -> Node:
    """In the agent's queue. From the back, which is where most go."""
    first = links_of(k, agent).waiters
    younger = cast(Node, NULL)
    node = first
    while younger != first and node.previous.record.id > wait.id:
        younger = node = node.previous
    return younger


def try_again(k: Kernel, wait: OpenRecord) -> None:
    last = i = first = search(k, wait.rule.targets, wait.source, ANYWHERE)
    while i < k.found.size:
        if still_possible(k, wait, k.found[i], True):
            k.found[last] = k.found[i]
            last += 1
        i += 1
    k.found.size = last
    go_on(k, wait, first)


def reserve(k: Kernel, wait: OpenRecord, agent: AgentState) -> None:
    ledger.claim(k, agent, wait)
    end_free_wait(k, agent)
    ledger.add_reservation(k, wait, agent)
    rankings.note(k, agent)
    if wait.rule.queues:
        note_in_queue(k, wait)
    cancel_decision(k, agent)


def enlist(k: Kernel, wait: OpenRecord) -> None:
    """Make it one of its rule's waiters."""
    rule = wait.rule
    wait.waiting = True
    rule.waiters = append(k, rule.waiters, wait, NULL)
    wait.place = rule.waiters.previous
    rule.waiter_count += 1
    if rule.queues:
        wait.entries = NULL
        i = 0
        while i < rule.lacking.size:
            wait.entries = trees.new_entry(k, rule.lacking[i], wait, wait.entries)
            i += 1
        note_in_queue(k, wait)


def join(k: Kernel, wait: OpenRecord) -> None:
    """Unless it queues, the candidates are this rule's targets in `k.tuples`."""
    rule = wait.rule
    enlist(k, wait)
    add_ticks(rule.waiting_area, -k.now)
    tallies.change_queue(k, rule, 1)
    review_reservers(k, wait.source)
    i = 0
    while i < k.tuples.size and not rule.queues:
        if k.tuples[i] == rule:
            agent = cast(AgentState, k.tuples[i + 1])
            add_candidate(k, wait, agent, NULL)
            if agent.claim:
                take_from_later(k, agent, wait)
            elif rule.many and rule.holds:
                reserve(k, wait, agent)
        i += 2


def is_open_to_preemptors(k: Kernel, agent: AgentState) -> bool:
    rules = k.families[agent.family].queued_for
    i = 0
    while i < rules.size and not (rules[i].preempts and rules[i].waiters):
        i += 1
    return i < rules.size


def leave(k: Kernel, wait: OpenRecord) -> None:
    rule = wait.rule
    if links_of(k, wait.source).free_wait == wait:
        links_of(k, wait.source).free_wait = NULL
        if wait.source.alive:
            ask(k, wait.source, 0)
    if rule.queues:
        trees.free_entries(k, wait.entries)
    review_reservers(k, wait.source)
    if rule.interruptible and is_open_to_preemptors(k, wait.source):
        offer(k, wait.source)
    while wait.nodes:
        unlink_candidate(k, wait.nodes.counterpart)
    rule.waiters = unlink(k, rule.waiters, wait.place)
    rule.waiter_count -= 1
    add_ticks(rule.waiting_area, k.now)
    tallies.change_queue(k, rule, -1)
    wait.place = NULL
    wait.waiting = False
    if wait.due != UNSET:
        wait.due = UNSET
        note_dead(k)


def note_expired(k: Kernel, wait: OpenRecord) -> None:
    """Note that the source may not wait on this rule again at this instant."""
    links = own_links(k, wait.source)
    if links.expired_at != k.now:
        clear(k, links.expired)
        links.expired = NULL
        links.expired_at = k.now
    links.expired = append(k, links.expired, cast(OpenRecord, wait.rule), NULL)


def forget_expired(k: Kernel, agent: AgentState) -> None:
    """For a wait that has just expired, and so is the last."""
    links = links_of(k, agent)
    links.expired = unlink(k, links.expired, links.expired.previous)


def has_expired(k: Kernel, agent: AgentState, rule: Rule) -> bool:
    links = links_of(k, agent)
    if links.expired_at != k.now:
        return False
    node = links.expired
    while node and cast(Rule, node.record) != rule:
        node = after(links.expired, node)
    return bool(node)


def count_waiters(k: Kernel, agent: AgentState) -> int:
    """How many could have this agent as a candidate."""
    rules = k.families[agent.family].target_of
    count = i = 0
    while i < rules.size:
        count += 0 if rules[i].queues else rules[i].waiter_count
        i += 1
    return count


def announce(k: Kernel, agent: AgentState) -> None:
    if count_waiters(k, agent) or wanted(k, agent):
        agent.unannounced = True
        offer(k, agent)


def find_waits(k: Kernel, rule: Rule, agent: AgentState) -> None:
    """Add the rule's waits that may have the agent in reach to `k.found`."""
    if rule.within == ANYWHERE or rule.within <= FIRST_REGION:  # A region need not be mutual.
        push_records(k, rule.waiters)
    elif rule.waiters:
        i = search(k, rule.sources, agent, rule.within)
        last = k.found.size
        k.found.size = i
        while i < last:
            claim = cast(AgentState, k.found[i]).claim
            if claim and claim.waiting and claim.rule == rule and claim.source == k.found[i]:
                push(k, k.found, claim)
            i += 1


def show_to_waiters(k: Kernel, agent: AgentState) -> None:
    """If it is new or woken. Not while a wait holds it, or an older could wait for a younger."""
    if not agent.unannounced or (agent.claim and agent.claim.start == UNSET):
        return
    agent.unannounced = False
    if links_of(k, agent).waiter_count == count_waiters(k, agent):
        return
    rules = k.families[agent.family].target_of
    first = k.found.size
    i = 0
    while i < rules.size:
        if not rules[i].queues:
            find_waits(k, rules[i], agent)
        i += 1
    sort_by_id(k.found, first)
    last = k.found.size
    known = links_of(k, agent).waiters
    i = first
    while i < last:
        wait = cast(OpenRecord, k.found[i])
        while known and known.record.id < wait.id:
            known = after(links_of(k, agent).waiters, known)
        if wait.source != agent and not (known and known.record == wait):
            show(k, wait, agent, known)
        i += 1
    k.found.size = first


def show(k: Kernel, wait: OpenRecord, agent: AgentState, younger: Node) -> None:
    is_free = links_of(k, wait.source).free_wait == wait
    if is_free and links_of(k, wait.source).waiters:
        ask(k, wait.source, 0)
    elif is_free and wait.rule.many:
        try_again(k, wait)
    # One that waits for all would never catch up with the newcomers.
    elif not wait.rule.takes_all and still_possible(k, wait, agent, True):
        if is_free:
            hold_again(k, wait)
        add_candidate(k, wait, agent, younger)
