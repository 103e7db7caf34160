"""Vectors, pools, rings and sorting. Python owns the memory beneath them."""

from typing import Any, cast

from evsim.compiled.core.primitives import bits_of, call_host, copy_bytes, peek, unwind
from evsim.compiled.layout import (
    NULL,
    REFUSE,
    RESIZE,
    AgentState,
    Area,
    FreeRow,
    Kernel,
    Links,
    Node,
    OpenRecord,
    Pool,
    Vector,
    sizeof,
)

LINKS_BYTES = sizeof(Links)
# Speed: asking Python for each small block would be most of the cost of a short run.
SMALL, SPARE = 2**12, 2**16  # Bytes.
KEPT = 2**22  # The room that a vector never gives back.


def ask_host(k: Kernel, request: int, a: Any, b: Any, c: Any) -> int:
    answer = call_host(k, request, a, b, c)
    if not answer:
        unwind()
    return answer


def refuse(k: Kernel, reason: int, value: float) -> None:
    ask_host(k, REFUSE, reason, bits_of(value), 0)


def allocate(k: Kernel, size: int) -> int:
    """A block of zeros. A small one lasts as long as the run."""
    if size > SMALL:
        return ask_host(k, RESIZE, 0, size, 0)
    if size >= k.spare_bytes:  # Python would take one at the very start for the whole block.
        k.spare = ask_host(k, RESIZE, 0, SPARE, 0)
        k.spare_bytes = SPARE
    k.spare_bytes -= size
    return k.spare + k.spare_bytes


def enlarge(k: Kernel, vector: Vector[Any], items: int, item_bytes: int) -> None:
    capacity = items + (items >> 1) + 32
    if vector.capacity * item_bytes > SMALL:
        vector.data = ask_host(k, RESIZE, vector.data, capacity * item_bytes, 0)
    else:
        data = allocate(k, capacity * item_bytes)
        copy_bytes(data, vector.data, vector.capacity * item_bytes)
        vector.data = data
    vector.capacity = capacity


def reserve(k: Kernel, vector: Vector[Any], items: int, item_bytes: int) -> None:
    if items > vector.capacity:
        enlarge(k, vector, items, item_bytes)


def shrink(k: Kernel, vector: Vector[Any], item_bytes: int) -> None:
    """Give back the room of one that has become much shorter. A large run's queues take turns."""
    if vector.capacity * item_bytes > 2 * KEPT and vector.capacity > 2 * vector.size:
        vector.capacity = max(vector.size, KEPT // item_bytes)
        vector.data = ask_host(k, RESIZE, vector.data, vector.capacity * item_bytes, 0)


def grow(k: Kernel, vector: Vector[Any], item_bytes: int) -> int:
    """Make room for one more item, and give its index."""
    size = vector.size
    reserve(k, vector, size + 1, item_bytes)
    vector.size = size + 1
    return size


def push(k: Kernel, vector: Vector[Any], item: Any) -> None:
    index = grow(k, vector, 8)
    vector[index] = item


def add_slab(k: Kernel, pool: Pool) -> None:
    rows = min(pool.rows + 16, 65536)
    pool.cursor = allocate(k, rows * pool.row_bytes)
    pool.limit = pool.cursor + rows * pool.row_bytes
    pool.rows += rows


def take(k: Kernel, pool: Pool) -> Any:
    """A row, with whatever it held before."""
    row = pool.free
    if row:
        pool.free = row.next
        return row
    if pool.cursor == pool.limit:
        add_slab(k, pool)
    pool.cursor += pool.row_bytes
    return pool.cursor - pool.row_bytes


def give_back(pool: Pool, row: Any) -> None:
    cast(FreeRow, row).next = pool.free
    pool.free = row


def add_ticks(area: Area, ticks: int) -> None:
    low = area.low + (ticks & 0xFFFFFFFF)
    area.high += ticks // 2**32 + (low >> 32)
    area.low = low & 0xFFFFFFFF


def link(k: Kernel, before: Node, record: OpenRecord, agent: AgentState) -> Node:
    """A new node, put in front of `before`, or in a ring of its own if there is none."""
    node = cast(Node, take(k, k.nodes))
    node.record = record
    node.agent = agent
    if before:
        node.next = before
        node.previous = before.previous
        before.previous.next = node
        before.previous = node
    else:
        node.next = node.previous = node
    return node


def unlink(k: Kernel, first: Node, node: Node) -> Node:
    """Take a node out of the ring that starts at `first`, and give the ring's new start."""
    following = node.next
    following.previous = node.previous
    node.previous.next = following
    give_back(k.nodes, node)
    if following == node:
        return cast(Node, NULL)
    return following if first == node else first


def append(k: Kernel, first: Node, record: OpenRecord, agent: AgentState) -> Node:
    """Add a node to the end of a ring, and give the ring's start."""
    node = link(k, first, record, agent)
    return first if first else node


def clear(k: Kernel, first: Node) -> None:
    while first:
        first = unlink(k, first, first)


def links_of(k: Kernel, agent: AgentState) -> Links:
    """To read, or to take from. The address holds until `own_links` is next called."""
    return k.links[agent.links]


def own_links(k: Kernel, agent: AgentState) -> Links:
    """To add to."""
    if not agent.links:
        if k.unused_links:
            agent.links = k.unused_links
            k.unused_links = links_of(k, agent).waiter_count
        else:
            agent.links = grow(k, k.links, LINKS_BYTES)
        links_of(k, agent).waiter_count = 0
    return links_of(k, agent)


def free_links(k: Kernel, agent: AgentState) -> None:
    if agent.links:
        links = links_of(k, agent)
        clear(k, links.expired)
        while links.uptimes:
            uptime = links.uptimes
            links.uptimes = uptime.sibling
            give_back(k.uptimes, uptime)
        links.expired = NULL
        links.time_off = 0
        links.waiter_count = k.unused_links
        k.unused_links = agent.links


def after(first: Node, node: Node) -> Node:
    """The next node, or none at the end of the ring."""
    if node.next == first:
        return cast(Node, NULL)
    return node.next


def node_of(first: Node, agent: AgentState) -> Node:
    """The agent's node in a ring, if it has one."""
    node = first
    while node and node.agent != agent:
        node = after(first, node)
    return node


def push_agents(k: Kernel, first: Node) -> None:
    """Put a ring's agents on `k.found`."""
    node = first
    while node:
        push(k, k.found, node.agent)
        node = after(first, node)


def push_records(k: Kernel, first: Node) -> None:
    node = first
    while node:
        push(k, k.found, node.record)
        node = after(first, node)


def contains(items: Vector[Any], start: int, item: Any) -> bool:
    while start < items.size and items[start] != item:
        start += 1
    return start < items.size


def bisect_right(ascending: Vector[int], value: int) -> int:
    low = 0
    high = ascending.size
    while low < high:
        middle = low + high >> 1
        if value < ascending[middle]:
            high = middle
        else:
            low = middle + 1
    return low


def sort_by_id(found: Vector[Any], start: int) -> None:
    """Shell's sort of the agents or records from `start` on. Both begin with their id."""
    gap = 1
    while gap * 9 < found.size - start:
        gap = 3 * gap + 1
    while gap:
        i = start + gap
        while i < found.size:
            item = found[i]
            j = i
            while j >= start + gap and peek(found[j - gap], 0) > peek(item, 0):
                found[j] = found[j - gap]
                j -= gap
            found[j] = item
            i += 1
        gap //= 3
