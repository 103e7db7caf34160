"""Positions and neighbour search. Each class of agent has one grid, whatever the radius."""

from math import floor, inf, sqrt
from typing import cast

from evsim.compiled import layout
from evsim.compiled.core import indexes, regions
from evsim.compiled.core.members import tidy
from evsim.compiled.core.memory import ask_host, push, refuse, reserve, sort_by_id
from evsim.compiled.core.primitives import lowest_bit
from evsim.compiled.layout import AgentState, Family, Kernel, Region
from evsim.space.geometry import shortest, wrap


def need_space(k: Kernel) -> None:
    if not k.width:
        refuse(k, layout.NO_SPACE, 0.0)


def place(k: Kernel, value: float, size: float, axis: int) -> float:
    """Where a move arrives, along one axis."""
    if 0.0 < value < size:
        return value
    if not -inf < value < inf:
        refuse(k, axis, value)
    if not size:
        return value
    return wrap(value, size) if k.wraps else min(max(value, 0.0), size)


def offset(k: Kernel, start: float, end: float, size: float) -> float:
    return shortest(end - start, size) if k.wraps else end - start


def separation(k: Kernel, a: AgentState, b: AgentState) -> float:
    dx = abs(b.x - a.x)
    dy = abs(b.y - a.y)
    if k.wraps:  # Speed: the sizes of the offsets, without their branches.
        dx = min(dx, k.width - dx)
        dy = min(dy, k.height - dy)
    return sqrt(dx * dx + dy * dy)


def unit_cell(value: float, size: float) -> int:
    return floor(value) - (value == size and floor(value) == size)


def in_region(k: Kernel, region: Region, a: AgentState, b: AgentState) -> bool:
    if region.kind == layout.LINKS:
        return regions.are_linked(k, region.graph, a, b)
    dx = offset(k, a.x, b.x, k.width)
    return regions.covers(region, dx, offset(k, a.y, b.y, k.height), a.heading)


def in_reach(k: Kernel, within: float, a: AgentState, b: AgentState) -> bool:
    if within == layout.HERE:
        if unit_cell(a.x, k.width) != unit_cell(b.x, k.width):
            return False
        return unit_cell(a.y, k.height) == unit_cell(b.y, k.height)
    if within <= layout.FIRST_REGION:
        return in_region(k, regions.region_of(k, within), a, b)
    return within == layout.ANYWHERE or separation(k, a, b) <= within


def fold(cell: int, cells: int, table: int) -> int:
    """A cell's place in the table, along one axis. It may be up to one lap outside the space."""
    if 0 <= cell < table:
        return cell
    cell += cells if cell < 0 else -cells if cell >= cells else 0
    return cell if cell < table else cell % table


def slot_of(family: Family, agent: AgentState) -> int:
    column = int(agent.x * family.scale_x)
    row = int(agent.y * family.scale_y)
    if column >= family.table_columns or row >= family.table_rows:
        column = min(column, family.columns - 1) % family.table_columns
        row = min(row, family.rows - 1) % family.table_rows
    return row * family.table_columns + column


def drop_grid(family: Family) -> None:
    """The next search makes another."""
    family.borrows_cells = False
    family.cells.data = family.columns = 0


def enter_cell(family: Family, agent: AgentState) -> None:
    if family.borrows_cells:
        drop_grid(family)
    elif family.columns:
        slot = slot_of(family, agent)
        agent.next = family.cells[slot]
        family.cells[slot] = agent


def leave_cell(family: Family, agent: AgentState) -> None:
    if family.borrows_cells:
        drop_grid(family)
    elif family.columns:
        slot = slot_of(family, agent)
        other = family.cells[slot]
        if other == agent:
            family.cells[slot] = agent.next
        else:
            while other.next != agent:
                other = other.next
            other.next = agent.next


def relocate(k: Kernel, agent: AgentState, x: float, y: float) -> None:
    need_space(k)
    x = place(k, x, k.width, layout.BAD_X)
    y = place(k, y, k.height, layout.BAD_Y)
    family = k.families[agent.family]
    if agent.alive:
        leave_cell(family, agent)
        if k.crowded:
            indexes.note(k, agent, -1, True)
    agent.x = x
    agent.y = y
    if agent.alive:
        enter_cell(family, agent)
        if k.crowded:
            indexes.note(k, agent, 1, True)


def is_tiling(family: Family) -> bool:
    """Whether its list of members can stand for its grid."""
    members = family.members
    i = 0
    while i < members.size and not members[i].next and slot_of(family, members[i]) == i:
        i += 1
    return i == members.size == family.count == family.table_columns * family.table_rows


def regrid(k: Kernel, family: Family, within: float) -> None:
    if not family.cell_size:
        family.cell_size = within if within > 0 else 1.0
    columns = family.columns = floor(min(max(k.width / family.cell_size, 1.0), 16777216.0))
    rows = family.rows = floor(min(max(k.height / family.cell_size, 1.0), 16777216.0))
    family.scale_x = columns / k.width
    family.scale_y = rows / k.height
    while columns * rows > min(16 * family.count + 4096, 2 * family.count + 2**20):
        if columns > rows:
            columns = columns + 1 >> 1
        else:
            rows = rows + 1 >> 1
    family.table_columns = columns
    family.table_rows = rows
    tidy(k, family)
    family.borrows_cells = not family.regrid_at and is_tiling(family)
    family.regrid_at = 2 * family.count + 256
    if family.borrows_cells:
        family.cells.data = family.members.data
        return
    family.cells.data = ask_host(k, layout.RESIZE, family.cells.data, 8 * columns * rows, 1)
    i = 0
    while i < family.members.size:
        if family.members[i].alive:
            enter_cell(family, family.members[i])
        i += 1


def scan(k: Kernel, family: Family, centre: AgentState, within: float) -> None:
    tidy(k, family)
    i = 0
    while i < family.members.size:
        other = family.members[i]
        if other.alive and other != centre and in_reach(k, within, centre, other):
            push(k, k.found, other)
        i += 1


def edge(value: float, within: float, size: float, scale: float, side: int) -> int:
    """The first (side -1) or last (side 1) cell that can hold somebody in reach."""
    if within != layout.HERE:
        return floor((value + side * within) * scale + side * 1e-6)  # The margin is for rounding.
    return floor((unit_cell(value, size) + (side > 0 and scale != 1.0)) * scale)


def has_unit_cells(family: Family) -> bool:
    """Whether each slot of its grid is one unit cell of the space."""
    is_whole = family.table_columns == family.columns and family.table_rows == family.rows
    return is_whole and family.scale_x == 1.0 and family.scale_y == 1.0


def search_grid(k: Kernel, family: Family, centre: AgentState, within: float) -> None:
    span = regions.region_of(k, within).distance if within <= layout.FIRST_REGION else within
    if not family.columns or family.count > family.regrid_at:
        regrid(k, family, span)
    if within == layout.HERE and has_unit_cells(family):
        other = family.cells[slot_of(family, centre)]
        while other:
            if other != centre:
                push(k, k.found, other)
            other = other.next
        return
    across = 2 * span + 2 if span == layout.HERE else 2 * span
    if (abs(across) * family.scale_x + 1) * (abs(across) * family.scale_y + 1) > family.count:
        scan(k, family, centre, within)
        return
    left = edge(centre.x, span, k.width, family.scale_x, -1)
    right = edge(centre.x, span, k.width, family.scale_x, 1)
    row = edge(centre.y, span, k.height, family.scale_y, -1)
    top = edge(centre.y, span, k.height, family.scale_y, 1)
    if right - left >= family.columns:
        left = 0
        right = family.columns - 1
    if top - row >= family.rows:
        row = 0
        top = family.rows - 1
    # Speed: no branch depends on who is where. Each candidate is written, and counted if it is one.
    found = k.found
    size = found.size
    reserve(k, found, size + (top - row + 1) * (right - left + 1), 8)
    while row <= top:
        first = fold(row, family.rows, family.table_rows) * family.table_columns
        column = left
        while column <= right:
            other = family.cells[first + fold(column, family.columns, family.table_columns)]
            found[size] = other
            size += bool(other)
            column += 1
        row += 1
    i = found.size
    while i < size:
        other = cast(AgentState, found[i])
        reserve(k, found, size + 1, 8)
        found[size] = other.next
        size += bool(other.next)
        i += 1
    keep_in_reach(k, centre, within, size)


def keep_in_reach(k: Kernel, centre: AgentState, within: float, last: int) -> None:
    """Of those that lie past the end of `k.found`."""
    found = k.found
    i = kept = found.size
    while i < last and within < 0:
        other = found[kept] = found[i]
        kept += other != centre and in_reach(k, within, centre, other)
        i += 1
    while i < last:
        # Speed: a store whose place depends on a distance would hold up the next one's loads.
        first = i
        near = 0
        while i < min(last, first + 63):
            is_near = (found[i] != centre) & (separation(k, centre, found[i]) <= within)
            near |= int(is_near) << i - first
            i += 1
        while near:
            found[kept] = found[first + lowest_bit(near)]
            kept += 1
            near &= near - 1
    found.size = kept


def search(k: Kernel, family: Family, centre: AgentState, within: float) -> int:
    """Add the members in reach of `centre` to `k.found`, in id order. Gives where they start."""
    found = k.found
    start = found.size
    if within <= layout.FIRST_REGION and regions.region_of(k, within).kind == layout.LINKS:
        regions.search_links(k, regions.region_of(k, within).graph, family, centre)
        return start
    groups = i = 0
    while i < family.subfamilies.size:
        kind = family.subfamilies[i]
        if kind.count:
            groups += 1
            if within == layout.ANYWHERE:
                scan(k, kind, centre, within)
            else:
                search_grid(k, kind, centre, within)
        i += 1
    if found.size > start + 1 and (groups > 1 or within != layout.ANYWHERE):
        sort_by_id(found, start)
        drop_repeats(k, start)  # Two cells that fold onto one slot give its members twice.
    return start


def drop_repeats(k: Kernel, start: int) -> None:
    """From what is sorted in `k.found`."""
    found = k.found
    size = found.size
    found.size = i = min(start + 1, size)
    while i < size:
        if found[i] != found[i - 1]:
            found[found.size] = found[i]
            found.size += 1
        i += 1
