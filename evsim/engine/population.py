"""The living agents, their places, and the search for those in reach of one."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from math import ceil, inf, sqrt
from numbers import Real
from operator import attrgetter
from typing import Any, Final, TypeVar

import numpy as np

from evsim.engine.kernel.state import AgentState, Family, Rule
from evsim.engine.layers import DecisionNotes, Index, Motion, Tracker
from evsim.engine.matrix import Matrix
from evsim.engine.randomness.streams import Streams
from evsim.engine.time.clock import Clock
from evsim.model import checks
from evsim.model.errors import ModelError
from evsim.model.reach import Links, Moore, Reach, Shape, VonNeumann
from evsim.model.space import Space, has_own_geometry, no_space
from evsim.space.geometry import centre
from evsim.space.grid import BY_ID, DIAMOND, SQUARE, Grid, SpatialIndex, along
from evsim.space.indexes import IdIndex, reach_of_grid

Search = Callable[[AgentState], list[AgentState]]
AnIndex = TypeVar("AnIndex", bound=Index)
_NO_WAY: Final = 1e9  # Metres. Longer than any way.
_WORTH_ARRAYS: Final = 256  # Members.
_ARRAY_TYPES: Final[dict[type, type]] = {int: np.int64, float: np.float64, bool: np.bool_}
_ON_A_GRID: Final[dict[type, int]] = {Moore: SQUARE, VonNeumann: DIAMOND}


class Population:
    def __init__(self, matrix: Matrix, clock: Clock, streams: Streams, world: Any) -> None:
        self.motion: Motion | None = None
        self.tracker: Tracker | None = None
        self.loading = False  # Whether the agents that are being added come from a checkpoint.
        self._matrix = matrix
        self._clock = clock
        self._streams = streams
        self._observers = clock.observers
        self._world = world
        self._space: Space | None = None
        self._usual_space = True  # A subclass's own geometry rules out grids and short cuts.
        self._width = self._height = 0.0  # Of the part in which a move arrives where it aims.
        self._half_x = self._half_y = inf  # As `along` takes them.
        self._searches: dict[Rule, Search] = {}
        self._by_id: dict[Family, IdIndex[AgentState]] = {}
        self._followers: list[tuple[Family, Index]] = []
        matrix.on_new_family = self._index_family

    @property
    def space(self) -> Space:
        if self._space is None:
            raise no_space()
        return self._space

    @property
    def has_plain_places(self) -> bool:
        """Whether agents move only when told to, in a Box or a Torus."""
        return self._usual_space and self.motion is None

    def take_space(self, space: Space | None, motion: Any) -> None:
        """Call this before any agent is added."""
        self._space, self._usual_space = space, space is None or not has_own_geometry(space)
        if space is not None and self._usual_space:
            self._width, self._height = float(space.width), float(space.height)
            if space.wraps:
                self._half_x, self._half_y = self._width / 2, self._height / 2
        if motion is not None:
            self.motion = self._clock.motion = motion
            for family in self._matrix.families:
                family.indexes.insert(len(family.indexes) - (self.tracker is not None), motion)

    # Members.

    def members(self, family: Family) -> Iterable[AgentState]:
        """In id order."""
        return family.in_order()

    def agents(self, family: Family) -> list[Any]:
        return [member.agent for member in family.in_order()]

    def count(self, family: Family) -> int:
        return len(family.members)

    def values(self, family: Family, field: str) -> Any:
        return np.array([*map(attrgetter(field), self.agents(family))])

    def plain_columns(self, family: Family, fields: Sequence[str]) -> list[Any] | None:
        """Speed: an array of the members' ids, their family's name, and an array of each field.

        None unless they are many and of one family, and each field holds one type of plain number.
        """
        members = family.in_order()
        if len(members) < _WORTH_ARRAYS:
            return None
        own, agents = next(iter(members)).family, self.agents(family)
        if not own.fields.are_stored(fields) or any(each.family is not own for each in members):
            return None
        columns: list[Any] = [np.array([each.id for each in members], np.int64), own.names[0]]
        for field in fields:
            try:
                values = [*map(attrgetter(field), agents)]
                (kind,) = {*map(type, values)}
                columns.append(np.array(values, _ARRAY_TYPES[kind]))
            except (AttributeError, ValueError, KeyError, OverflowError):
                return None
            if kind is float and np.isnan(columns[-1]).any():
                return None
        return columns

    def tile(self, family: Family) -> Sequence[Any]:
        space = self.space
        return [
            self._world.spawn(family.cls, (centre(i, space.width), centre(j, space.height)))
            for j in range(ceil(space.height))
            for i in range(ceil(space.width))
        ]

    def add(self, agent: AgentState) -> None:
        self._join(agent, agent.family.lineage)

    def _join(self, agent: AgentState, families: list[Family]) -> None:
        """It is already a member of the rest of its lineage."""
        agent.levels = agent.family.levels
        if agent.own_rules:
            self._matrix.arrange(agent)
        for family in families:
            family.members[agent] = None
        for index in agent.family.indexes:
            index.place(agent)

    def discard(self, agent: AgentState) -> None:
        for family in agent.family.lineage:
            del family.members[agent]
        for index in agent.family.indexes:
            index.discard(agent)
        if agent.family.fields.linear:
            for linear in agent.family.fields.linear.values():
                linear.cancel(agent.agent)

    def change_family(self, agent: AgentState, family: Family, values: dict[str, Any]) -> None:
        """Move an agent, whose class has changed, to that family."""
        instance, before = agent.agent, agent.family
        was_linear, is_linear = before.fields.linear, family.fields.linear
        for kind in before.lineage:
            if kind.cls not in family.classes:
                del kind.members[agent]
        joined = [kind for kind in family.lineage if kind not in before.lineage]
        for kind in joined:
            kind.shuffled = True
        for index in before.indexes:
            index.discard(agent)
        if was_linear:
            for name, linear in was_linear.items():
                if is_linear.get(name) is not linear:
                    linear.stop(instance)
        agent.family = family
        if agent.own_rules:  # A change for a family would miss it while it is away.
            agent.own_rules = {
                rule: on
                for rule, on in agent.own_rules.items()
                if self._matrix.resolve(rule.row.source) in family.classes
            }
        if agent.own_rules_as_target:
            agent.own_rules_as_target = {
                r: on for r, on in agent.own_rules_as_target.items() if r.takes(family.classes)
            }
        if is_linear:
            restarted = {
                name: vars(instance)[name]
                for name, linear in is_linear.items()
                if name in vars(instance) and was_linear.get(name) is not linear
            }
            values = restarted | values
        for name, value in values.items():
            setattr(instance, name, value)
        self._join(agent, joined)

    def show_as(self, agent: AgentState, family: Family, x: float, y: float, alive: bool) -> None:
        """For a synchronous round, which will undo it: only counts and searches are told."""
        staying = family.lineage if alive else []
        for kind in agent.family.lineage:
            if kind not in staying and agent in kind.members:
                del kind.members[agent]
                for index in self._search_indexes(kind):
                    index.discard(agent)
        if alive != agent.alive:
            agent.died = None if alive else self._clock.tick
        agent.family, agent.x, agent.y, agent.alive = family, x, y, alive
        for kind in staying:
            if agent not in kind.members:
                kind.members[agent], kind.shuffled = None, True
            for index in self._search_indexes(kind):
                index.place(agent)

    def _search_indexes(self, family: Family) -> list[Any]:
        return [*family.grids, self._by_id[family]] if family in self._by_id else [*family.grids]

    # Places.

    def move(self, agent: AgentState, x: Any, y: Any) -> None:
        if type(x) is float and type(y) is float:
            self.move_to(agent, x, y)
        else:
            self.move_to(agent, checks.number(x, "x"), checks.number(y, "y"))

    def move_to(self, agent: AgentState, x: float, y: float) -> None:
        # Speed: most moves end inside the space, and need neither checking nor wrapping.
        if not (0.0 < x < self._width and 0.0 < y < self._height):
            x, y = place_in(self.space, checks.number(x, "x"), checks.number(y, "y"))
        if self.motion is None or not self.motion.put(agent, x, y):
            agent.x, agent.y = x, y
        if agent.alive:
            for index in agent.family.indexes:
                index.place(agent)
        if self._observers:
            for observer in self._observers:
                observer.moved(agent)

    def bring(self, agent: AgentState, to: Any) -> None:
        """Move it to where another agent is, on that one's floor."""
        if (z := self._z_beside(agent, to)) is not None:
            vars(agent.agent)["z"] = z
        self.move(agent, to.x, to.y)

    def is_level_with(self, agent: AgentState, other: Any) -> bool:
        """Whether `bring` would leave it at its height."""
        z = self._z_beside(agent, other)
        return z is None or bool(z == getattr(agent.agent, "z", None))

    def _z_beside(self, agent: AgentState, other: Any) -> Any:
        if self.motion is None:
            return None
        fields: dict[str, Any] = {}
        self.motion.flatten(agent.family.cls, other, fields)
        return fields.get("z")

    def distance(self, a: AgentState, b: AgentState) -> float:
        if self._width and self.motion is None:
            dx, dy = along(b.x - a.x, self._half_x), along(b.y - a.y, self._half_y)
            return sqrt(dx * dx + dy * dy)
        if self.motion is not None:
            return self.motion.distances(a.agent, [b.agent], inf)[0]
        space: Any = self.space
        return float(space.distance(a.point(), b.point()))

    def distances_to_rank(self, source: AgentState, targets: list[AgentState]) -> list[float]:
        """For `NEAREST`. Those to which there is no way come last, in their order in plan."""
        if self.motion is None:
            return [self.distance(source, target) for target in targets]
        ways = self.motion.distances(source.agent, [target.agent for target in targets], inf)
        return [
            way if way < inf else _NO_WAY + float(self.space.distance(source.point(), to.point()))
            for way, to in zip(ways, targets, strict=True)
        ]

    # Reach.

    def in_reach(
        self, rule: Rule, source: AgentState, notes: DecisionNotes | None
    ) -> list[AgentState]:
        """The row's targets in the source's reach. Sets `rule.search`, Definition's short cut."""
        within, concerns = rule.row.within, rule.hooks.concerns
        if rule not in self._searches:  # Speed: each grid slows every move, so none is built early.
            self._searches[rule] = self._search_of(rule)
        if notes is not None:
            notes.in_reach[rule] = self._searches[rule](source)
            return notes.in_reach[rule]
        if concerns is None or callable(within) or isinstance(within, Links):
            rule.search = self._searches[rule]
        elif not concerns(source.agent):
            return []
        return self._searches[rule](source)

    def _search_of(self, rule: Rule) -> Search:
        within = rule.row.within
        each = [self.search(self._matrix.family(family), within) for family in rule.families]
        search = each[0] if len(each) == 1 else partial(_union, each)
        if not callable(within):
            return search
        return lambda source: self._streams.call(source, rule.labels["reach"], search, source)

    def is_in_reach(self, rule: Rule, source: AgentState, target: AgentState) -> bool:
        within = rule.row.within
        if not rule.takes(target.family.classes):
            return False
        if rule.target_scopes and not rule.can_target(target):
            return False
        if within is None:
            return True
        if isinstance(within, Reach):
            cells = self._grid(self._matrix.family(rule.families[0]), None)
            if cells.key(source.point()) != cells.key(target.point()):
                return False
            return self.motion is None or target in self.in_reach(rule, source, None)
        if isinstance(within, Links):
            return _node_of(target, within) in self._nodes_in_reach(source, within)
        if isinstance(within, Shape) or callable(within):
            return target in self.in_reach(rule, source, None)
        if self.motion is None:
            return self.distance(source, target) <= within
        limit = float(within)  # Speed: most pairs are too far apart even in plan.
        near = self.space.distance(source.point(), target.point()) <= limit
        return near and self.motion.distances(source.agent, [target.agent], limit)[0] <= limit

    def sources_near(self, rule: Rule, target: AgentState) -> list[AgentState] | None:
        """The row's sources that have the target in reach. None if only each of them can tell."""
        if not (isinstance(rule.row.within, Real | Reach) and self._usual_space):
            return None  # Other reaches need not be mutual.
        return self.search(self._matrix.family(rule.row.source), rule.row.within)(target)

    def search(self, family: Family, within: Any, varying: bool = False) -> Search:
        """A function from an agent to the other members of `family` in reach of it, in id order."""
        if within is None:
            return partial(_others, family)
        if isinstance(within, (Reach, Shape)):
            if within is not family.latest_area:
                family.latest_search = (
                    self._in_shape(family, within)
                    if isinstance(within, Shape)
                    else self._from_point(self._grid(family, None).here)
                )
                family.latest_area = within
            search: Search = family.latest_search
            return search
        if isinstance(within, Links):
            return self._linked(family, within)
        if callable(within):
            return self._perceived(family, within)
        if not self._usual_space:
            return lambda a: [b for b in _others(family, a) if self.distance(a, b) <= within]
        reach = reach_of_grid(family.grids, float(within), varying)
        return self._from_point(self._grid(family, reach).within(float(within)))

    def _from_point(self, search: Search) -> Search:
        return search if self.motion is None else lambda source: search(source.point())

    def _in_shape(self, family: Family, shape: Any) -> Search:
        """What a modeller's shape or space gives is typed Any, as mypyc would refuse numpy's."""
        if type(shape) in _ON_A_GRID and self._width and self.motion is None:
            distance = float(shape.distance)
            grid = self._grid(family, reach_of_grid(family.grids, distance, False))
            assert isinstance(grid, Grid)
            return grid.within(distance, _ON_A_GRID[type(shape)])
        # By a space's own distance, the enclosing circle might cut the shape's corners.
        circle = self.search(family, shape.radius if self._usual_space else None)
        offset: Any = self.space.offset

        def search(source: AgentState) -> list[AgentState]:
            heading, here = source.agent.heading, source.point()
            if self._width and self.motion is None:
                return self._covered(shape, source, heading, circle(source))
            return [b for b in circle(source) if shape.covers(*offset(here, b.point()), heading)]

        return search

    def _covered(
        self, shape: Any, source: AgentState, heading: Any, near: list[AgentState]
    ) -> list[AgentState]:
        """Speed: in a Box or a Torus, with `offset` written out."""
        half_x, half_y = self._half_x, self._half_y
        return [
            b
            for b in near
            if shape.covers(along(b.x - source.x, half_x), along(b.y - source.y, half_y), heading)
        ]

    def _linked(self, family: Family, links: Links) -> Search:
        if links.node == "id":
            return _LinkedById(self.by_id(family), links, self._world).search

        def search(source: AgentState) -> list[AgentState]:
            reached = self._nodes_in_reach(source, links)
            # Nothing tells of a change to a field, so there is no index.
            return [b for b in _others(family, source) if _node_of(b, links) in reached]

        return search

    def _nodes_in_reach(self, source: AgentState, links: Links) -> Collection[Any]:
        graph = links.graph if hasattr(links.graph, "adj") else links.graph(self._world)
        return linked_nodes(graph, _node_of(source, links), links.hops)

    def _perceived(self, family: Family, perceive: Callable[..., Any]) -> Search:
        def search(source: AgentState) -> list[AgentState]:
            given = perceive(source.agent, self._world)
            if not hasattr(given, "__iter__"):
                raise ModelError(f"A perception function must return agents, not {given!r}.")
            found = {self._matrix.state_of(agent) for agent in given} - {source}
            return sorted([other for other in found if other in family.members], key=BY_ID)

        return search

    # Indexes.

    def by_id(self, family: Family) -> dict[int, AgentState]:
        """Its members, kept up from now on."""
        if family not in self._by_id:
            self._by_id[family] = self.follow(family, IdIndex())
        return self._by_id[family].members

    def follow(self, family: Family, index: AnIndex) -> AnIndex:
        """Fill an index with a family's members, and keep it up."""
        for member in family.members:
            index.place(member)
        self._followers.append((family, index))
        self._keep_up(family, index)
        return index

    def _grid(self, family: Family, reach: float | None) -> SpatialIndex[AgentState]:
        for grid in family.grids:
            if grid.reach == reach:
                return grid
        if self.motion is None:
            family.grids.append(Grid(self.space, reach, family.members))
        else:
            family.grids.append(self.motion.grid(family, reach))
        self._keep_up(family, family.grids[-1])
        return family.grids[-1]

    def _keep_up(self, family: Family, index: Index) -> None:
        for other in self._matrix.families:
            if family in other.lineage:
                other.indexes.insert(0, index)  # The tracker comes last, as it may search.

    def _index_family(self, family: Family) -> None:
        if self.motion is not None:
            family.indexes.append(self.motion)
        for base in family.lineage:
            family.indexes += base.grids
        family.indexes += [index for base, index in self._followers if base in family.lineage]
        if self.tracker is not None:
            family.indexes.append(self.tracker)
            return
        for hooks in family.hooks:
            if hooks.new_tracker is not None and self.tracker is None:
                self.tracker = tracker = hooks.new_tracker(family.kernel)
                for each in self._matrix.families:
                    each.indexes.append(tracker)


class _LinkedById:
    def __init__(self, members: dict[Any, AgentState], links: Links, world: Any) -> None:
        self._members = members
        self._graph = links.graph
        self._is_function = not hasattr(links.graph, "adj")
        self._hops = int(links.hops)
        self._world = world

    def search(self, source: AgentState) -> list[AgentState]:
        graph: Any = self._graph(self._world) if self._is_function else self._graph
        id, hops = source.id, self._hops
        try:  # Speed: `linked_nodes` would look for the node first, and copy its neighbours.
            nodes = graph.neighbors(id) if hops == 1 else linked_nodes(graph, id, hops)
        except Exception:
            if id in graph:
                raise
            return []
        found: list[AgentState] = []
        for node in nodes:
            if (member := self._members.get(node)) is not None and member.id != id:
                found.append(member)
        if len(found) > 1:
            found.sort(key=BY_ID)
        return found


def _union(searches: list[Search], agent: AgentState) -> list[AgentState]:
    return sorted({found for search in searches for found in search(agent)}, key=BY_ID)


def _others(family: Family, agent: AgentState) -> list[AgentState]:
    found = [*family.in_order()]
    if agent in family.members:
        found.remove(agent)
    return found


def place_in(space: Any, x: float, y: float) -> tuple[float, float]:
    """A modeller's own `place` may give any pair of numbers, such as an array."""
    point = space.place(x, y)
    return float(point[0]), float(point[1])


def linked_nodes(graph: Any, node: Any, hops: int) -> Collection[Any]:
    """Those at most `hops` links from a node, itself included."""
    if node not in graph:
        return ()
    if hops == 1:
        return dict.fromkeys([node, *graph.neighbors(node)])
    from networkx import single_source_shortest_path_length

    reached: dict[Any, int] = single_source_shortest_path_length(graph, node, hops)
    return reached


def _node_of(agent: AgentState, links: Links) -> Any:
    try:
        return getattr(agent.agent, links.node)
    except AttributeError:
        raise ModelError(f"{agent.agent!r} has no field {links.node!r} for Links.") from None
