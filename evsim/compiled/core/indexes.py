"""Indexes of a family, from which a member is found by its id or by its rank.

Each is a tree over the hexadecimal digits of a key, in which a branch has the weight below each of
its children. Empty branches are freed, so its size does not grow with the ids.
"""

from math import floor
from typing import Any, cast

from evsim.compiled import layout
from evsim.compiled.core.matching import is_a
from evsim.compiled.core.members import tidy
from evsim.compiled.core.memory import ask_host, give_back, push, take
from evsim.compiled.core.primitives import peek, poke
from evsim.compiled.layout import UNSET, AgentState, Family, Graph, Index, Kernel

CHILD = layout.BRANCH_BYTES // 2  # From a weight to its child.


def new_branch(k: Kernel) -> int:
    branch = cast(int, take(k, k.branches))
    poke(branch, 0, 0)  # The rest of a free one is zeros.
    return branch


def make_room(k: Kernel, index: Index, key: int) -> None:
    if not index.root:
        index.root = new_branch(k)
    while key >> index.shift >= 16:
        index.shift += 4
        if index.total:
            root = new_branch(k)
            poke(root, 0, index.total)
            poke(root, CHILD, index.root)
            index.root = root


def add(k: Kernel, index: Index, key: int, weight: int, agent: Any) -> int:
    """Gives the key's weight afterwards."""
    make_room(k, index, key)
    index.total += weight
    branch = index.root
    shift = index.shift
    total = 1
    while shift >= 0:
        is_empty = not total
        slot = branch + 8 * (key >> shift & 15)
        total = peek(slot, 0) + weight
        child = peek(slot, CHILD) if shift else agent
        if shift and not child:
            child = new_branch(k)
        poke(slot, 0, total)
        poke(slot, CHILD, child if total else 0)
        if is_empty:
            give_back(k.branches, branch)
        branch = child
        shift -= 4
    return total


def look_up(index: Index, key: int, part: int) -> int:
    """The key's weight (part 0) or its agent (part CHILD)."""
    shift = index.shift
    branch = index.root if 0 <= key >> shift < 16 else 0
    while branch and shift:
        branch = peek(branch + 8 * (key >> shift & 15), CHILD)
        shift -= 4
    return cast(int, peek(branch + 8 * (key & 15), part)) if branch else 0


def with_id(index: Index, id: int) -> AgentState:
    return cast(AgentState, look_up(index, id, CHILD))


def at_rank(k: Kernel, index: Index, rank: int) -> AgentState:
    """Each member has as many ranks as its weight. Which of them this is, is left in `k.rest`."""
    slot = index.root
    shift = index.shift
    while shift >= 0:
        while rank >= peek(slot, 0):
            rank -= peek(slot, 0)
            slot += 8
        slot = peek(slot, CHILD)
        shift -= 4
    k.rest = rank
    return cast(AgentState, slot)


def links_from(k: Kernel, graph: Graph, id: int) -> int:
    """The place of its list in `graph.nodes`."""
    if not graph.nodes.size:
        ask_host(k, layout.READ_GRAPH, graph.number, 0, 0)
    while id >= graph.starts.size:
        if graph.is_whole:
            return 0
        push(k, graph.starts, UNSET)
    if graph.starts[id] == UNSET:
        place = ask_host(k, layout.READ_LINKS, graph.number, id, 0)
        graph.starts[id] = place
    return graph.starts[id]


def add_pending(k: Kernel, index: Index) -> None:
    """A member has a rank for each of its links, or one if it has none."""
    while index.pending.size:
        index.pending.size -= 1
        agent = index.pending[index.pending.size]
        if agent.alive and is_a(k, agent, index.family) and not with_id(index, agent.id):
            place = links_from(k, index.graph, agent.id)
            add(k, index, agent.id, max(index.graph.nodes[place], 1), agent)


def count_in_cell(k: Kernel, index: Index, agent: AgentState, sign: int) -> None:
    column = min(floor(agent.x * index.scale_x), index.columns - 1)
    row = min(floor(agent.y * index.scale_y), index.rows - 1)
    count = add(k, index, column * index.rows + row, sign, 0) + (sign < 0)
    while index.at_least.size <= count:
        push(k, index.at_least, 0)
    index.at_least[count] += sign
    if count > index.most or not index.at_least[count]:
        index.most += sign
        k.stale = k.has_clocks


def count_in(k: Kernel, index: Index, agent: AgentState, sign: int) -> None:
    if index.kind == layout.BY_CELL:
        count_in_cell(k, index, agent, sign)
        return
    k.stale = k.has_clocks
    if index.kind == layout.BY_ID:
        add(k, index, agent.id, sign, agent)
    elif sign > 0:
        push(k, index.pending, agent)
    elif with_id(index, agent.id):
        add(k, index, agent.id, -look_up(index, agent.id, 0), 0)


def note(k: Kernel, agent: AgentState, sign: int, is_move: bool) -> None:
    """It comes to its family or its place (sign 1), or is about to leave (sign -1)."""
    lineage = k.families[agent.family].lineage
    i = 0
    while i < lineage.size:
        indexes = lineage[i].indexes
        j = 0
        while j < indexes.size:
            if not is_move or indexes[j].kind == layout.BY_CELL:
                count_in(k, indexes[j], agent, sign)
            j += 1
        i += 1


def follow(k: Kernel, index: Index, family: Family) -> None:
    """Fill it with the family's members, and keep it up."""
    index.family = family
    push(k, family.indexes, index)
    k.indexed = True
    k.crowded |= index.kind == layout.BY_CELL
    i = 0
    while i < family.subfamilies.size:
        tidy(k, family.subfamilies[i])
        members = family.subfamilies[i].members
        j = 0
        while j < members.size:
            if members[j].alive:
                count_in(k, index, members[j], 1)
            j += 1
        i += 1


def by_id(k: Kernel, family: Family) -> Index:
    if not family.by_id.family:
        follow(k, family.by_id, family)
    return family.by_id


def member_with(k: Kernel, family: Family, id: int) -> AgentState:
    return with_id(by_id(k, family), id)


def is_counted(k: Kernel, index: Index, id: int) -> bool:
    return bool(with_id(index, id))
