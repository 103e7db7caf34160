"""Each class's list of its own members. Those that come and go are put right only when needed."""

from typing import cast

from evsim.compiled.core.memory import push, sort_by_id
from evsim.compiled.layout import NULL, AgentState, Family, Kernel


def note_change(family: Family) -> None:
    """Before an agent joins it from another family, or leaves it for one."""
    if not family.is_shuffled:
        family.is_shuffled = True
        family.in_order = family.members.size


def merge_newcomers(k: Kernel, family: Family) -> None:
    members = family.members
    sort_by_id(members, family.in_order)
    first = k.found.size
    i = old = family.in_order
    while i < members.size:
        push(k, k.found, members[i])
        i += 1
    while k.found.size > first:
        newcomer = cast(AgentState, k.found[k.found.size - 1])
        i -= 1
        if old and members[old - 1].id > newcomer.id:
            old -= 1
            members[i] = members[old]
        else:
            k.found.size -= 1
            members[i] = newcomer
    family.is_shuffled = False


def prune(k: Kernel, family: Family) -> None:
    """Leave only the living members, in id order. The removed pass to the collector."""
    if family.is_shuffled:
        merge_newcomers(k, family)
    members = family.members
    size = members.size
    members.size = i = 0
    last = cast(AgentState, NULL)
    while i < size and size > family.count:
        agent = members[i]
        if agent != last and agent.family == family.number:
            push(k, members if agent.alive else k.removed, agent)
        last = agent
        i += 1
    members.size = family.count


def limit_size(k: Kernel, family: Family) -> None:
    if family.members.size > 2 * family.count + 8:
        prune(k, family)


def tidy(k: Kernel, family: Family) -> None:
    """Before a pass over its members, which need then only skip the removed."""
    if family.is_shuffled:
        prune(k, family)
    else:
        limit_size(k, family)
