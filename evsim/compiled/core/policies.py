"""Drawing a tuple where a row has a count or a policy.

A group is the tuples of one interaction. Each gets a ticket, and those picked move to the front.
"""

from math import floor, inf
from typing import cast

from evsim.compiled import layout
from evsim.compiled.core.hooks import blamed, object_to
from evsim.compiled.core.memory import grow, push
from evsim.compiled.core.primitives import call_hook, next_double
from evsim.compiled.core.space import separation
from evsim.compiled.layout import NULL, AgentState, Kernel, Rule, Table, Ticket, sizeof
from evsim.engine.kernel.state import INTERRUPTING, WAITING

TICKET_BYTES = sizeof(Ticket)


def one_of(k: Kernel, count: int) -> int:
    return floor(count * next_double(k)) if count > 1 else 0


def first_with_policy(k: Kernel) -> Rule:
    i = 0
    while i < k.tuples.size:
        if cast(Rule, k.tuples[i]).uses_policy:
            return cast(Rule, k.tuples[i])
        i += 2
    return cast(Rule, NULL)


def draw(k: Kernel, agent: AgentState, way: int) -> int:
    """A place in `k.tuples`. Several targets that can be had now are left in `k.found`.

    After an error, there are no tuples.
    """
    if not first_with_policy(k):
        return 2 * one_of(k, k.tuples.size >> 1)
    rule = draw_group(k, way)
    tickets = k.tickets
    if way == WAITING or not rule.targets:
        return tickets[one_of(k, tickets.size)].place
    wanted = rule.least - k.found.size if way == INTERRUPTING and not rule.takes_all else rule.most
    count = pick(k, rule, agent, min(wanted, tickets.size))
    if blamed(k, first_with_policy(k), agent, NULL):
        k.tuples.size = k.found.size = 0
        return 0
    while rule.many and count:
        count -= 1
        push(k, k.found, k.tuples[tickets[count].place + 1])
    return tickets[0].place


def draw_group(k: Kernel, way: int) -> Rule:
    """Hand out the tickets, and give one of the group's rules. Free targets need none."""
    groups = k.found
    i = 0
    while i < k.tuples.size:
        group = cast(Rule, k.tuples[i]).group
        j = groups.size
        while j and groups[j - 1] != group:
            j -= 1
        if not j:
            push(k, groups, group)
        i += 2
    rule = cast(Rule, groups[one_of(k, groups.size)])
    sure = way == INTERRUPTING and rule.many and not rule.takes_all
    k.tickets.size = groups.size = i = 0
    while i < k.tuples.size:
        if cast(Rule, k.tuples[i]).group == rule:
            if sure and not cast(AgentState, k.tuples[i + 1]).claim:
                push(k, k.found, k.tuples[i + 1])
            else:
                index = grow(k, k.tickets, TICKET_BYTES)
                k.tickets[index].place = i
        i += 2
    return rule


def pick(k: Kernel, rule: Rule, agent: AgentState, count: int) -> int:
    """Gives how many tickets at the front are picked. The other targets go to `k.found`."""
    if count == k.tickets.size or rule.policy == layout.UNIFORM:
        sample(k, 0, count)
        return count
    i = 0
    while i < k.tickets.size and not k.fault:
        ticket = k.tickets[i]
        target = cast(AgentState, k.tuples[ticket.place + 1])
        if rule.policy == layout.NEAREST:
            value = -separation(k, agent, target)
        else:
            value = call_hook(cast(Rule, k.tuples[ticket.place]).key, agent, target, k, 0.0)
            if value != value:
                object_to(k, layout.BAD_KEY, value, target)
        ticket.value = ticket.spare = value
        i += 1
    if k.fault:
        return 0
    if rule.policy != layout.WEIGHTED:
        return highest(k, count)
    weighted(k, count)
    return count


def sample(k: Kernel, first: int, last: int) -> None:
    """Fill these places by Fisher and Yates's shuffle. Taking all that are left draws nothing."""
    tickets = k.tickets
    while first < last < tickets.size:
        other = tickets[first + one_of(k, tickets.size - first)]
        place = other.place
        other.place = tickets[first].place
        tickets[first].place = place
        first += 1


def ranked(tickets: Table[Ticket], rank: int) -> float:
    """The value that would have this index if they were sorted, by Hoare's selection."""
    low = 0
    high = tickets.size - 1
    while low < high:
        pivot = tickets[low + high >> 1].spare
        i = low
        j = high
        while i <= j:
            while tickets[i].spare < pivot:
                i += 1
            while tickets[j].spare > pivot:
                j -= 1
            if i <= j:
                value = tickets[i].spare
                tickets[i].spare = tickets[j].spare
                tickets[j].spare = value
                i += 1
                j -= 1
        if j < rank:
            low = i
        if rank < i:
            high = j
    return tickets[rank].spare


def highest(k: Kernel, count: int) -> int:
    tickets = k.tickets
    size = tickets.size
    edge = ranked(tickets, size - count)
    tickets.size = i = 0
    while i < size:
        if tickets[i].value > edge:
            push(k, k.found, k.tuples[tickets[i].place + 1])
            count -= 1
        elif tickets[i].value == edge:
            tickets[tickets.size].place = tickets[i].place
            tickets.size += 1
        i += 1
    sample(k, 0, count)
    return count


def weighted(k: Kernel, count: int) -> None:
    tickets = k.tickets
    picked = i = 0
    while i < tickets.size:
        if not 0.0 <= tickets[i].value < inf:
            object_to(k, layout.BAD_WEIGHT, tickets[i].value, NULL)
            return
        i += 1
    while picked < count:
        total = 0.0
        i = picked
        while i < tickets.size:
            total += tickets[i].value
            i += 1
        if not total:
            sample(k, picked, count)
            return
        left = total * next_double(k)
        last = i = picked
        while i < tickets.size and not left < 0:
            if tickets[i].value:
                last = i
                left -= tickets[i].value
            i += 1
        # The others keep their order.
        place = tickets[last].place
        while last > picked:
            tickets[last].place = tickets[last - 1].place
            tickets[last].value = tickets[last - 1].value
            last -= 1
        tickets[picked].place = place
        picked += 1
