"""What a picture of the space needs of a run at one moment."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from math import ceil, sqrt
from typing import Any

import numpy as np

from evsim.engine.read_only import read_only
from evsim.model.agent import Agent
from evsim.model.errors import ModelError
from evsim.model.reach import Links
from evsim.simulation import Simulation
from evsim.view.replay.columns import Column, Members, everybody
from evsim.view.replay.document import describe_simulation, heading, recorder_of
from evsim.view.replay.own_run import recorded_briefly
from evsim.view.replay.shown import shown_heading

MOST_NODES = 2000  # Of a network that has to be laid out.
Edges = list[tuple[Hashable, Hashable]]


@dataclass(frozen=True)
class Group:
    """One family's own members, a row each."""

    family: type[Agent]
    looks: Column  # Places in `Scenes.looks`.
    at: Column  # x and y.
    heading: Column
    z: Column
    bounds: Column | None  # A body's radius, length and width.
    nodes: Column | None

    def only(self, rows: Column) -> "Group":
        columns = {name: v[rows] for name, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **columns)  # type: ignore[arg-type]


@dataclass
class Scene:
    time: float
    groups: list[Group]
    edges: Edges
    shut: frozenset[str] = frozenset()  # Doors.
    fields: list[dict[str, Any]] = field(default_factory=list)
    lines: Column = field(default_factory=lambda: np.zeros((0, 2, 2)))  # The edges' two ends.


class Scenes:
    """Those of one simulation, in the order in which they were read."""

    def __init__(self, simulation: Simulation) -> None:
        self.simulation, self._kernel = simulation, simulation._evsim.kernel
        self.label: str = describe_simulation(simulation)["label"]
        self.space: dict[str, Any] | None = heading("", "", self._kernel.matrix.model)["space"]
        self.all: list[Scene] = []
        self.looks: list[dict[str, Any]] = []  # As the replay page has them.
        self.nodes: dict[Hashable, Any] = {}  # Each that a graph has had, with its "pos".
        with recorded_briefly(simulation):
            self._catalog = recorder_of(simulation, 1).catalog
        if self.space is None and not self._links():
            raise ModelError(
                "The model has no space, and no row with Links, so there is nothing to draw. "
                "replay(model, until) shows its queues, and result.timeline() its records."
            )

    def read(self) -> Scene:
        world, links = self._kernel.world, self._links()
        with read_only(world, "A picture"):
            graphs = [
                each.graph if hasattr(each.graph, "adj") else each.graph(world) for each in links
            ]
            groups = [self._group(members, links) for members in everybody(self._kernel)]
        graphs = [*{id(graph): graph for graph in graphs}.values()]
        edges = [edge for graph in graphs for edge in graph.edges()]
        for graph in graphs:
            self.nodes.update(graph.nodes(data="pos"))
        same = self.all and edges == self.all[-1].edges
        scene = Scene(world.now, groups, self.all[-1].edges if same else edges)
        if self._kernel.population.motion is not None:
            self._add_doors_and_fields(scene)
        self.looks += self._catalog.take(lambda tick: None)["looks"]
        self.all.append(scene)
        return scene

    def _links(self) -> list[Links]:
        """A picture has one kind of node."""
        reaches = (rule.row.within for rule in self._kernel.matrix.rules)
        links = [each for each in reaches if isinstance(each, Links)]
        return [each for each in links if each.node == links[0].node]

    def _group(self, members: Members, links: list[Links]) -> Group:
        def columns(*names: str) -> Column:
            return np.column_stack([members[name] for name in names]).astype(np.float32)

        cls, turned = members.family.cls, members["heading"]
        if turned.dtype == object:
            turned = np.array([*map(shown_heading, turned)])
        at, z, bounds, nodes = columns("x", "y"), np.zeros(len(members), np.float32), None, None
        if self._kernel.population.motion is not None:
            from evsim.bodies import Body

            z = columns("z")[:, 0] if hasattr(cls, "z") else z
            bounds = columns("radius", "length", "width") if issubclass(cls, Body) else None
        if tracker := self._kernel.population.tracker:
            agents = {agent.id: agent for agent in self._kernel.world.agents(cls)}
            for row, id in enumerate(members["id"].tolist()):
                if part := tracker.owner_of(agents[id]):
                    at[row] = part[1].x, part[1].y
        if links and _has(members, links[0].node):
            nodes = members[links[0].node]
        looks = members.looks(self._catalog).astype(np.int32)
        return Group(cls, looks, at, turned.astype(np.float32), z, bounds, nodes)

    def _add_doors_and_fields(self, scene: Scene) -> None:
        from evsim.bodies import Door, Field
        from evsim.bodies.motion.physics import physics_of
        from evsim.bodies.pictures import describe_field

        world = self._kernel.world
        scene.shut = physics_of(world).shut
        # The plan has them, in their doorways.
        scene.groups = [group for group in scene.groups if not issubclass(group.family, Door)]
        for agent in world.agents(Agent):
            if isinstance(agent, Field):
                with read_only(world, "A look"):
                    told = {
                        "look": self._catalog.look(agent._evsim),
                        "family": type(agent).__name__,
                    }
                for picture in describe_field(agent):
                    values = np.array(picture["values"], "f")
                    scene.fields.append(picture | told | {"values": values})


def _has(members: Members, name: str) -> bool:
    try:
        members[name]
    except AttributeError:
        return False
    return True


def place_networks(runs: list[Scenes]) -> dict[str, Any]:
    """Give the edges their ends, and agents with no space their places. Gives the space."""
    space = runs[0].space
    scenes = [scene for run in runs for scene in run.all]
    if space is not None:
        for scene in scenes:
            if scene.edges:
                scene.lines = _lines(scene.edges, _places_of_nodes(scene))
        return space
    edge_lists = {id(scene.edges): scene.edges for scene in scenes}
    nodes = {node: pos for run in runs for node, pos in run.nodes.items()}
    places, width, height = _lay_out(nodes, [e for edges in edge_lists.values() for e in edges])
    lines = {key: _lines(edges, places) for key, edges in edge_lists.items()}
    for scene in scenes:
        scene.lines = lines[id(scene.edges)]
        scene.groups = [
            group.only(np.array([node in places for node in group.nodes.tolist()]))
            for group in scene.groups
            if group.nodes is not None
        ]
        place = _spread_round(places)
        for group in scene.groups:
            for row, node in enumerate([] if group.nodes is None else group.nodes.tolist()):
                group.at[row] = place(node)
    return {"width": width, "height": height, "wraps": False, "network": True}


def _places_of_nodes(scene: Scene) -> dict[Hashable, Any]:
    """Each node is where the first agent on it is."""
    places: dict[Hashable, Any] = {}
    for group in scene.groups:
        if group.nodes is not None:
            for node, at in zip(group.nodes.tolist(), group.at, strict=True):
                places.setdefault(node, at)
    return places


def _lines(edges: Edges, places: dict[Hashable, Any]) -> Column:
    ends = [(places[a], places[b]) for a, b in edges if a in places and b in places]
    return np.array(ends, np.float32).reshape(-1, 2, 2)


def _spread_round(places: dict[Hashable, Any]) -> Callable[[Hashable], Any]:
    """Gives the next free place at a node, on a spiral, so that no agent hides another."""
    taken = dict.fromkeys(places, 0)

    def place(node: Hashable) -> Any:
        before, taken[node] = taken[node], taken[node] + 1
        angle = 2.4 * before  # The golden angle, which packs them evenly.
        return places[node] + 0.4 * sqrt(before) * np.array([np.cos(angle), np.sin(angle)])

    return place


def _lay_out(nodes: dict[Hashable, Any], edges: Edges) -> tuple[dict[Hashable, Any], float, float]:
    """The nodes' places, about three units apart, and the width and height that they need."""
    import networkx

    if any(pos is None for pos in nodes.values()):
        if len(nodes) > MOST_NODES:
            raise ModelError(
                f"The network has {len(nodes):,} nodes, and at most {MOST_NODES:,} are laid out. "
                'Give each node its place, as the attribute "pos".'
            )
        graph = networkx.Graph()
        graph.add_nodes_from(nodes)
        graph.add_edges_from(edges)
        nodes = networkx.spring_layout(graph, seed=0)
    at = np.array([pos[:2] for pos in nodes.values()] or [(0, 0)], float)
    at -= at.min(axis=0)
    side = 2 * ceil(sqrt(len(at))) + 6
    at = at * side / (at.max() or 1) + 2
    width, height = at.max(axis=0) + 2
    return dict(zip(nodes, at, strict=False)), float(width), float(height)
