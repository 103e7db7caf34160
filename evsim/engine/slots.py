"""Numbering the tuples of a row with a rate, so that one can be drawn without listing them all.

Each tuple has exactly one slot, and other slots are empty. So if every slot is tried at the row's
rate, so is every tuple. The numbering depends only on the present state, never on how it came
about, which is why a checkpoint need not hold it.
"""

from collections import Counter
from collections.abc import Callable
from operator import length_hint
from typing import Any

from evsim.engine.kernel.numbering import Entry, Numbering
from evsim.engine.kernel.state import AgentState, Family, Rule
from evsim.engine.population import Population, linked_nodes
from evsim.model.errors import ModelError
from evsim.model.reach import Links, Reach, Shape, is_spatial
from evsim.space.graph_marks import cache_of, mark_of
from evsim.space.grid import Grid

Pair = tuple[AgentState, AgentState | None]
Changed = Callable[[], None]


class Members:
    """A family's, by their rank in id order."""

    def __init__(self, changed: Changed) -> None:
        self.by_id = Numbering()
        self._entries: dict[AgentState, Entry] = {}
        self._changed = changed

    def at(self, rank: int) -> AgentState:
        return self.by_id.find(rank)[0].member

    def place(self, member: AgentState) -> None:
        if member not in self._entries:
            entry = self._entries[member] = Entry(member, 1)
            self.by_id.add(entry)
            self._changed()

    def discard(self, member: AgentState) -> None:
        self.by_id.remove(self._entries[member])
        del self._entries[member]
        self._changed()


class Crowding:
    """The most members of a family that any one cell has."""

    def __init__(self, grid: Grid[AgentState], changed: Changed) -> None:
        self.most = 0
        self._key = grid.key
        self._cells: dict[AgentState, int] = {}
        self._counts: dict[int, int] = {}  # By cell.
        self._at_least: Counter[int] = Counter()  # By count, the cells that have so many.
        self._changed = changed

    def place(self, member: AgentState) -> None:
        cell = self._key(member)
        if self._cells.get(member) != cell:
            if member in self._cells:
                self.discard(member)
            self._cells[member] = cell
            count = self._counts[cell] = self._counts.get(cell, 0) + 1
            self._at_least[count] += 1
            if count > self.most:
                self.most = count
                self._changed()

    def discard(self, member: AgentState) -> None:
        cell = self._cells.pop(member)
        count = self._counts.pop(cell)
        if count > 1:
            self._counts[cell] = count - 1
        self._at_least[count] -= 1
        if not self._at_least[count]:
            self.most = count - 1
            self._changed()


class Slots:
    def count(self) -> int:
        raise NotImplementedError

    def tuple_at(self, slot: int) -> Pair | None:
        """A source and a member of the target family in its reach, unless the slot is empty."""
        raise NotImplementedError


class Sources(Slots):
    """For a row with no target."""

    def __init__(self, sources: Members) -> None:
        self._sources = sources

    def count(self) -> int:
        return self._sources.by_id.size

    def tuple_at(self, slot: int) -> Pair | None:
        return self._sources.at(slot), None


class AllPairs(Slots):
    """It is right for any reach, but the narrower that is, the more slots are empty."""

    def __init__(
        self, rule: Rule, population: Population, sources: Members, targets: Members
    ) -> None:
        self._rule, self._population = rule, population
        self._sources, self._targets = sources, targets

    def count(self) -> int:
        return self._sources.by_id.size * self._targets.by_id.size

    def tuple_at(self, slot: int) -> Pair | None:
        i, j = divmod(slot, self._targets.by_id.size)
        source, target = self._sources.at(i), self._targets.at(j)
        fits = source is not target and self._population.is_in_reach(self._rule, source, target)
        return (source, target) if fits else None


class Nearby(Slots):
    """Each source has as many as its cell and those round it would hold, were they the fullest."""

    def __init__(
        self, rule: Rule, population: Population, sources: Members, crowding: Crowding
    ) -> None:
        self._rule, self._population = rule, population
        self._sources, self._crowding = sources, crowding
        self._cells = 1 if isinstance(rule.row.within, Reach) else 9

    def count(self) -> int:
        return self._sources.by_id.size * self._cells * self._crowding.most

    def tuple_at(self, slot: int) -> Pair | None:
        i, j = divmod(slot, self._cells * self._crowding.most)
        source = self._sources.at(i)
        reached = self._population.in_reach(self._rule, source, None)
        return (source, reached[j]) if j < len(reached) else None


class LinkedSource(Entry):
    """With the nodes in its reach, and the mark of the graph from which they were read."""

    __slots__ = ("mark", "nodes")

    def __init__(self, member: AgentState, nodes: list[Any], mark: object) -> None:
        super().__init__(member, max(len(nodes), 1))
        self.nodes = nodes
        self.mark = mark


class Linked(Slots):
    """Each source has one for every node in its reach, in a graph that does not change.

    Unless the graph is known to be as it was, a try checks its source's links, as a change may be
    undone before the run ends. For that, a source with no links has one empty slot.
    """

    def __init__(
        self,
        rule: Rule,
        links: Links,
        targets: dict[int, AgentState],
        changed: Changed,
        fail: Callable[[BaseException], None],
    ) -> None:
        self._rule, self._targets = rule, targets
        self._graph: Any = links.graph
        self._hops = int(links.hops)
        self._cache = cache_of(links.graph)
        self._changed, self._fail = changed, fail
        self._slots = Numbering()
        self._sources: dict[AgentState, LinkedSource] = {}
        self._new: dict[AgentState, None] = {}  # Looked up late, as setup may add their links last.

    def place(self, member: AgentState) -> None:
        if member not in self._sources:
            self._new[member] = None
            self._changed()

    def discard(self, member: AgentState) -> None:
        source = self._sources.get(member)
        if source is None:
            del self._new[member]
            return
        del self._sources[member]
        if not self._is_as_read(source) and source.nodes != self._nodes(source.id):
            self._fail(self._graph_changed())
        self._slots.remove(source)
        self._changed()

    def count(self) -> int:
        if self._new:
            mark = None if self._cache is None else mark_of(self._cache)
            for member in self._new:
                source = self._sources[member] = LinkedSource(member, self._nodes(member.id), mark)
                self._slots.add(source)
            self._new.clear()
        return self._slots.size

    def tuple_at(self, slot: int) -> Pair | None:
        source, place = self._slots.find(slot)
        assert isinstance(source, LinkedSource)
        if not (self._is_as_read(source) or self._is_unchanged(source.id, source.nodes, place)):
            raise self._graph_changed()
        target = self._targets.get(source.nodes[place]) if source.nodes else None
        return None if target is None else (source.member, target)

    def check(self) -> None:
        if any(each.nodes != self._nodes(each.id) for each in self._sources.values()):
            raise self._graph_changed()

    def _is_as_read(self, source: LinkedSource) -> bool:
        return self._cache is not None and source.mark is mark_of(self._cache)

    def _is_unchanged(self, id: int, nodes: list[Any], place: int) -> bool:
        graph = self._graph
        # Speed: a hub's links are too many to list at each try.
        if self._hops == 1 and nodes and graph.has_edge(id, nodes[place]):
            count: int = length_hint(graph.neighbors(id))
            if count - graph.has_edge(id, id) == len(nodes):
                return True
        return nodes == self._nodes(id)

    def _nodes(self, id: Any) -> list[Any]:
        graph, hops = self._graph, self._hops
        reached = (
            graph.neighbors(id) if hops == 1 and id in graph else linked_nodes(graph, id, hops)
        )
        return [node for node in reached if node != id]

    def _graph_changed(self) -> ModelError:
        return ModelError(
            f"The graph of the row {self._rule.row} changed during the run, so its rate has missed "
            "some links. For links that change, write Links(lambda world: ...) with a function "
            "that returns the graph."
        )


def slots_of(rule: Rule, kernel: Any, changed: Changed) -> Slots:
    """`changed` is called whenever their count may have."""
    population: Population = kernel.population
    within: Any = rule.row.within
    sources: Family = kernel.matrix.family(rule.row.source)
    if rule.target is None:
        return Sources(population.follow(sources, Members(changed)))
    targets: Family = kernel.matrix.family(rule.target)
    if isinstance(within, Links) and within.node == "id" and hasattr(within.graph, "adj"):
        linked = Linked(rule, within, population.by_id(targets), changed, kernel.errors.fail)
        kernel.matrix.final_checks.append(linked.check)
        return population.follow(sources, linked)
    members = population.follow(sources, Members(changed))
    if is_spatial(within) and population.has_plain_places:
        radius = within.radius if isinstance(within, Shape) else within
        reach = None if isinstance(within, Reach) else float(radius) or 1.0
        crowding = Crowding(Grid(population.space, reach, ()), changed)
        return Nearby(rule, population, members, population.follow(targets, crowding))
    return AllPairs(rule, population, members, population.follow(targets, Members(changed)))
