"""A family's members in the order in which a queue takes them."""

from typing import cast

from evsim.compiled.core import trees
from evsim.compiled.core.members import tidy
from evsim.compiled.core.memory import links_of, node_of, own_links, push, take
from evsim.compiled.layout import NULL, OPEN, UNSET, AgentState, Entry, Family, Kernel, Tree

IDLE, ON_DUTY, RESERVED, INTERRUPTIBLE = range(4)


def is_interruptible(k: Kernel, agent: AgentState) -> bool:
    claim = agent.claim
    if not claim or claim.start == UNSET or claim.kept or not claim.rule.interruptible:
        return False
    is_newborn = bool(node_of(claim.nodes, agent))
    return claim.outcome == OPEN and not links_of(k, agent).off and not is_newborn


def has_key(k: Kernel, agent: AgentState, kind: int) -> bool:
    """If it has one, that is left in `k.key`."""
    key = k.key
    claim = agent.claim
    key.d = agent.id
    if kind <= ON_DUTY:
        key.a = agent.since
        key.b = key.c = 0
        return not claim if kind == IDLE else not links_of(k, agent).off
    if not claim:
        return False
    key.a = -claim.level
    key.c = -claim.line
    if kind == RESERVED:
        key.b = 0
        return claim.outcome == OPEN and bool(links_of(k, agent).reservation)
    key.b = -claim.start
    return is_interruptible(k, agent)


def is_current(k: Kernel, entry: Entry) -> bool:
    key = k.key
    return entry.a == key.a and entry.b == key.b and entry.c == key.c


def list_by_key(k: Kernel, entry: Entry) -> None:
    trees.discard(entry)
    trees.insert(entry, k.key.a, k.key.b, k.key.c, k.key.d)


def place(k: Kernel, tree: Tree, agent: AgentState) -> None:
    entry = links_of(k, agent).entries
    while entry and entry.tree != tree:
        entry = entry.sibling
    if not has_key(k, agent, tree.kind):
        if entry:
            trees.discard(entry)
        return
    if not entry:
        entry = trees.new_entry(k, tree, agent, links_of(k, agent).entries)
        own_links(k, agent).entries = entry
    if not (entry.listed and is_current(k, entry)):
        list_by_key(k, entry)


def note(k: Kernel, agent: AgentState) -> None:
    """It may have gained a key."""
    family = k.families[agent.family]
    i = 0
    while family.queued_for.size and agent.alive and i < family.lineage.size:
        made = family.lineage[i].rankings
        j = 0
        while j < made.size:
            place(k, made[j], agent)
            j += 1
        i += 1


def leave_all(k: Kernel, agent: AgentState) -> None:
    if agent.links:
        trees.free_entries(k, links_of(k, agent).entries)
        links_of(k, agent).entries = NULL


def ranking(k: Kernel, family: Family, kind: int) -> Tree:
    """Each is made when it is first needed."""
    i = 0
    while i < family.rankings.size:
        if family.rankings[i].kind == kind:
            return family.rankings[i]
        i += 1
    tree = cast(Tree, take(k, k.trees))
    tree.root = tree.first = tree.last = NULL
    tree.kind = kind
    push(k, family.rankings, tree)
    i = 0
    while i < family.subfamilies.size:
        tidy(k, family.subfamilies[i])
        members = family.subfamilies[i].members
        j = 0
        while j < members.size:
            if members[j].alive:
                place(k, tree, members[j])
            j += 1
        i += 1
    return tree


def following(k: Kernel, tree: Tree, before: Entry) -> Entry:
    """The next member, or with no `before` the first. One whose key has changed is put right."""
    entry = before.next if before else tree.first
    while entry and not (has_key(k, entry.subject, tree.kind) and is_current(k, entry)):
        place(k, tree, entry.subject)
        entry = before.next if before else tree.first
    return entry
