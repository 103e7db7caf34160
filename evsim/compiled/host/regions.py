"""Reaches in compiled memory, and keeping their graphs true."""

from collections.abc import Callable
from ctypes import addressof, c_int64
from typing import Any

from evsim.compiled import layout
from evsim.compiled.host.graphs import Version, ids_in_reach, version_of, whole_lists
from evsim.compiled.host.memory import Memory, view, words_at
from evsim.compiled.kinds import SHAPES
from evsim.model.reach import Links, Reach, Shape


class LinksCopy:
    """The core asks for it when it first needs it, and again after each change to the graph."""

    def __init__(self, links: Links, raw: Any) -> None:
        self.links = links
        self.raw = raw
        # Each may refuse a change, and gives the ids whose lists it will compare at the next.
        self.checks: list[Callable[[], list[int]]] = []
        self._starts, self._nodes = view(layout.Vector, raw.starts), view(layout.Vector, raw.nodes)
        self._version: Version | None = None  # It owns the whole lists.

    def read(self, core: Any) -> None:
        # A graph that has changed once may do so often, and is read only where it is needed.
        is_worth = self._version is None and self.links.hops == 1
        lists = whole_lists(self.links.graph) if is_worth else None
        self._version, self.raw.is_whole = version_of(self.links.graph), lists is not None
        if lists is None:
            core.push(self.raw.nodes, 0)
        for vector, words in zip((self._starts, self._nodes), lists or (), strict=False):
            vector.data, vector.size = words.ctypes.data, len(words)

    def read_from(self, core: Any, id: int) -> int:
        """Gives the place of its list."""
        place, ids = self._nodes.size, ids_in_reach(self.links.graph, id, self.links.hops)
        for word in (len(ids), *ids):
            core.push(self.raw.nodes, word)
        return int(place)

    def has_changed_for(self, id: int) -> bool:
        """For one whose list the core has."""
        starts = self._starts
        place = c_int64.from_address(starts.data + 8 * id).value if id < starts.size else 0
        first = self._nodes.data + 8 * place
        before = words_at(first + 8, c_int64.from_address(first).value).tolist()
        return bool(before != ids_in_reach(self.links.graph, id, self.links.hops))

    def check(self, core: Any) -> None:
        """Drop what was read, if the graph has changed."""
        if self._nodes.size and self._version is not version_of(self.links.graph):
            in_use = [id for check in self.checks for id in check()]
            self._starts.size = self._nodes.size = 0
            for id in in_use:
                core.links_from(addressof(self.raw), id)


class Regions:
    def __init__(self, memory: Memory, k: Any) -> None:
        self.graphs: list[LinksCopy] = []  # By number.
        self._memory = memory
        self._regions = k.regions
        self._places: dict[Any, int] = {}
        self._copies: dict[Links, LinksCopy] = {}
        memory.append(k.regions, addressof(memory.new(layout.Region)))

    def code_of(self, within: Any) -> float:
        """For a reach to which `limits` has no objection."""
        if within is None or isinstance(within, Reach):
            return layout.ANYWHERE if within is None else layout.HERE
        if isinstance(within, Shape | Links):
            return layout.FIRST_REGION - self.place_of(within)
        return float(within)

    def place_of(self, within: Shape | Links) -> int:
        if within not in self._places:
            if isinstance(within, Links):
                fields = {"kind": layout.LINKS, "graph": addressof(self.copy_of(within).raw)}
            else:
                fields = {"kind": SHAPES[type(within)], **vars(within)}
            self._memory.append(self._regions, addressof(self._memory.new(layout.Region, **fields)))
            self._places[within] = len(self._places) + 1
        return self._places[within]

    def copy_of(self, links: Links) -> LinksCopy:
        if links not in self._copies:
            raw = self._memory.new(layout.Graph, number=len(self.graphs))
            self._copies[links] = LinksCopy(links, raw)
            self.graphs.append(self._copies[links])
        return self._copies[links]
