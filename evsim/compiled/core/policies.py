"""Drawing a tuple where a row has a count or a policy.

A group is the tuples of one interaction. Each is an item, and those picked move to the front.
"""

from math import floor, inf
from typing import cast

from evsim.compiled import layout
from evsim.compiled.core.calls import blamed, call_keyed, reject
from evsim.compiled.core.matching import has_room, is_a
from evsim.compiled.core.memory import contains, grow, push
from evsim.compiled.core.particulars import particulars_of
from evsim.compiled.core.primitives import float_of, peek, poke
from evsim.compiled.core.space import separation
from evsim.compiled.core.streams import count_at, next_double
from evsim.compiled.layout import NULL, AgentState, Item, Kernel, Rule, Table, sizeof
from evsim.engine.kernel.state import INTERRUPTING, WAITING
from evsim.engine.randomness.keys import PICK

ITEM_BYTES = sizeof(Item)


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
    items = k.items
    if way == WAITING or rule.queues or not rule.targets:
        return items[one_of(k, items.size)].place
    place = items[0].place
    if rule.places.size:
        fill(k, rule, agent)
        return failed(k, agent) if k.fault else place
    wanted = rule.least - k.found.size if way == INTERRUPTING and not rule.takes_all else rule.most
    count = pick(k, rule, agent, min(wanted, items.size))
    if k.fault:
        return failed(k, agent)
    while rule.many and count:
        count -= 1
        push(k, k.found, k.tuples[items[count].place + 1])
    return items[0].place


def failed(k: Kernel, agent: AgentState) -> int:
    blamed(k, first_with_policy(k), agent, NULL)
    k.tuples.size = k.found.size = 0
    return 0


def fill(k: Kernel, rule: Rule, agent: AgentState) -> None:
    """The row's tuple, a family at a time."""
    index = 0
    while index < rule.families.size:
        family = rule.families[index]
        k.left.size = i = 0
        while i < k.tuples.size:
            target = cast(AgentState, k.tuples[i + 1])
            if k.tuples[i] == rule and is_a(k, target, family) and not contains(k.found, 0, target):
                push(k, k.left, target)
            i += 2
        while k.left.size and not k.fault and has_room(k, rule, 0, family):
            push(k, k.found, pick_one(k, rule, agent))
        index += 1


def pick_one(k: Kernel, rule: Rule, source: AgentState) -> AgentState:
    """Take one from `k.left`, by the row's policy. After an error, it is the first."""
    left = k.left
    index = 0
    if left.size > 1:
        first = k.tuples.size
        k.items.size = 0
        while k.items.size < left.size:
            i = grow(k, k.items, ITEM_BYTES)
            k.items[i].place = k.tuples.size
            push(k, k.tuples, rule)
            push(k, k.tuples, left[i])
        stream = k.stream
        drawn = k.drawn
        count = count_at(k, source, PICK)
        k.stream = particulars_of(k, source).key + PICK
        k.drawn = peek(count, 0)
        pick(k, rule, source, 1)
        poke(count, 0, k.drawn)
        k.stream = stream
        k.drawn = drawn
        k.tuples.size = first
        if not k.fault:
            index = k.items[0].place - first >> 1
    picked = left[index]
    left.size -= 1
    while index < left.size:
        left[index] = left[index + 1]
        index += 1
    return picked


def draw_group(k: Kernel, way: int) -> Rule:
    """Draw a group, list its items and give one of its rules. Free targets go to `k.found`."""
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
    free_first = way == INTERRUPTING and rule.many and not (rule.takes_all or rule.queues)
    k.items.size = groups.size = i = 0
    while i < k.tuples.size:
        if cast(Rule, k.tuples[i]).group == rule:
            if free_first and not cast(AgentState, k.tuples[i + 1]).claim:
                push(k, k.found, k.tuples[i + 1])
            else:
                index = grow(k, k.items, ITEM_BYTES)
                k.items[index].place = i
        i += 2
    return rule


def pick(k: Kernel, rule: Rule, agent: AgentState, count: int) -> int:
    """Gives how many items at the front are picked. The other targets go to `k.found`."""
    if count == k.items.size or rule.policy == layout.UNIFORM:
        sample(k, 0, count)
        return count
    k.parts = k.key_parts
    k.parts.size = i = 0
    while i < k.items.size and not k.fault:
        item = k.items[i]
        item.parts = k.parts.size
        target = cast(AgentState, k.tuples[item.place + 1])
        if rule.policy == layout.NEAREST:
            value = -separation(k, agent, target)
        else:
            value = call_keyed(k, cast(Rule, k.tuples[item.place]).key, agent, target, 0.0)
            if value != value:
                reject(k, layout.BAD_KEY, value, target)
        item.value = item.copy = value
        i += 1
    if k.fault:
        return 0
    if rule.policy != layout.WEIGHTED:
        return highest(k, count)
    if k.parts.size:
        reject(k, layout.TUPLE_WEIGHT, k.parts.size // k.items.size, NULL)
        return 0
    weighted(k, count)
    return count


def sample(k: Kernel, first: int, last: int) -> None:
    """Fill these places by Fisher and Yates's shuffle. Taking all that are left draws nothing."""
    items = k.items
    while first < last < items.size:
        other = items[first + one_of(k, items.size - first)]
        place = other.place
        other.place = items[first].place
        items[first].place = place
        first += 1


def ranked(items: Table[Item], rank: int) -> float:
    """The value that would have this index if they were sorted, by Hoare's selection."""
    low = 0
    high = items.size - 1
    while low < high:
        pivot = items[low + high >> 1].copy
        i = low
        j = high
        while i <= j:
            while items[i].copy < pivot:
                i += 1
            while items[j].copy > pivot:
                j -= 1
            if i <= j:
                value = items[i].copy
                items[i].copy = items[j].copy
                items[j].copy = value
                i += 1
                j -= 1
        if j < rank:
            low = i
        if rank < i:
            high = j
    return items[rank].copy


def highest(k: Kernel, count: int) -> int:
    """Keys that are tuples are gone through from the left."""
    width = k.parts.size // k.items.size
    count = keep_level(k, count)
    part = 1
    while part < width:
        i = 0
        while i < k.items.size:
            item = k.items[i]
            item.value = item.copy = float_of(k.parts[item.parts + part])
            i += 1
        count = keep_level(k, count)
        part += 1
    sample(k, 0, count)
    return count


def keep_level(k: Kernel, count: int) -> int:
    """Keep the items that tie for the last place. Gives how many of those are wanted."""
    items = k.items
    size = items.size
    edge = ranked(items, size - count)
    items.size = i = 0
    while i < size:
        if items[i].value > edge:
            push(k, k.found, k.tuples[items[i].place + 1])
            count -= 1
        elif items[i].value == edge:
            items[items.size].place = items[i].place
            items[items.size].parts = items[i].parts
            items.size += 1
        i += 1
    return count


def weighted(k: Kernel, count: int) -> None:
    items = k.items
    picked = i = 0
    while i < items.size:
        if not 0.0 <= items[i].value < inf:
            reject(k, layout.BAD_WEIGHT, items[i].value, NULL)
            return
        i += 1
    while picked < count:
        total = 0.0
        i = picked
        while i < items.size:
            total += items[i].value
            i += 1
        if not total:
            sample(k, picked, count)
            return
        left = total * next_double(k)
        last = i = picked
        while i < items.size and not left < 0:
            if items[i].value:
                last = i
                left -= items[i].value
            i += 1
        # The others keep their order.
        place = items[last].place
        while last > picked:
            items[last].place = items[last - 1].place
            items[last].value = items[last - 1].value
            last -= 1
        items[picked].place = place
        picked += 1
