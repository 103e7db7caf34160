"""The agents that are on show: where they are, their fields and their looks."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from math import floor, log10, pi, remainder
from operator import is_
from typing import TYPE_CHECKING, Any

from evsim.engine.kernel.kernel import Kernel
from evsim.engine.kernel.state import AgentState, Family, OpenRecord
from evsim.engine.kernel.totals import OPEN
from evsim.engine.read_only import read_only
from evsim.model.agent import Agent
from evsim.model.space import Space
from evsim.view.replay.catalog import Catalog, is_shown, plain

if TYPE_CHECKING:
    from evsim.view.replay.bodies import Bodies

Region = tuple[float, float, float, float]  # x0, y0, x1, y1.
NOWHERE: Region = (-2, -2, -1, -1)

# Nothing tells of a change to a field, so fields are read. After an instant, those of its
# participants are. Everybody's are at each sample, and whenever that costs at most this many reads
# an event. Among bodies the limit is one, as moving a body costs less than reading it.
_READS_PER_EVENT = 10
_SMALL_CROWD = 60  # All are read after every instant.
_FROZEN = (int, float, str, Enum, Agent, type(None), AgentState)
_TABLES = ("agents", "parts", "moves", "changes", "look_changes")


@dataclass(slots=True)
class ShownAgent:
    """What the page knows of an agent."""

    family: Family
    since: int
    look: int | None = None
    values: dict[str, Any] = field(default_factory=dict)
    raw: tuple[Any, ...] | None = None  # Its fields' objects, if none can change in place.
    pose: tuple[float, float, float] | None = None
    part: tuple[str, Agent] | None = None  # Its name, if it is a part of another agent, and whose.
    glide: tuple[int, int] | None = None  # The interaction that moved it in this instant.


class ShownAgents:
    def __init__(
        self, kernel: Kernel, catalog: Catalog, time: Callable[[int], Any], bodies: "Bodies | None"
    ) -> None:
        self._bodies = bodies
        self._reads_per_event = 1 if bodies else _READS_PER_EVENT
        self._kernel, self._clock, self._catalog, self._time = kernel, kernel.clock, catalog, time
        self._space = kernel.matrix.model.space
        self._digits = place_digits(self._space)
        self.region: Region | None = None
        self.agents: dict[AgentState, ShownAgent] = {}
        self._changed: dict[AgentState, None] = {}
        self._events = 0  # Since everybody was read.
        self._mentioned: set[int] = set()
        self._gone: dict[tuple[int, float], int] = {}
        self._tables: dict[str, list[Any]] = {name: [] for name in _TABLES}

    def moved(self, agent: AgentState, by: OpenRecord | None) -> bool:
        """Follow a birth or a move. True if the agent has come on show."""
        region, bodies = self.region, self._bodies
        if bodies and bodies.is_everywhere(agent):
            region = None
        if region and not _is_inside(agent.point(), region):
            if agent in self.agents:
                self.leave(agent, removed=False)
            return False
        if bodies and agent.alive:
            bodies.placed(agent)
        if (shown := self.agents.get(agent)) is None:
            if agent.alive:
                self.agents[agent] = shown = ShownAgent(agent.family, self._clock.tick)
                self._appear(agent)
                self._note_pose(agent, shown)
                self._changed[agent] = None
            return agent.alive
        if by is not None and by.start is not None and by.due is not None:
            # An effect at the start is spread over the time to come; any other, over the past.
            end = by.due if by.outcome is OPEN else self._clock.tick
            shown.glide = (max(by.start, shown.since), end)
        self._changed[agent] = None
        return False

    def leave(self, agent: AgentState, removed: bool) -> None:
        if agent in self.agents:
            self._note_fields(agent, self.agents[agent])
            self._note_pose(agent, self.agents.pop(agent))
            if self._bodies:
                self._bodies.left(agent)
            self._gone[agent.id, self._time(self._clock.tick)] = int(removed)
            if not removed:
                self._mentioned.add(agent.id)

    def takes_part(self, agent: AgentState) -> None:
        """In a record that is on show."""
        self._events += 1
        self._changed[agent] = None
        self.mention(agent)

    def mention(self, agent: AgentState) -> None:
        """Tell the page the family of an agent outside the region, so that it has a name."""
        if agent not in self.agents and agent.alive and agent.id not in self._mentioned:
            self._mentioned.add(agent.id)
            self._appear(agent)
            self._gone[agent.id, self._time(self._clock.tick)] = 0

    def changed(self, agent: AgentState) -> None:
        self._changed[agent] = None

    def all_changed(self) -> None:
        self._events = len(self.agents)

    def note_changes(self) -> None:
        if self._bodies:
            self._bodies.note_changes()
        moved, self._changed = self._changed, {}
        changed: Any = moved
        if len(self.agents) <= max(self._events * self._reads_per_event, _SMALL_CROWD):
            changed, self._events = self.agents, 0
        now = self._time(self._clock.tick)
        with read_only(self._kernel.world, "A look"):
            for agent in changed:
                if (shown := self.agents.get(agent)) is None:
                    continue
                if shown.family is not agent.family:
                    self.agents[agent] = shown = ShownAgent(
                        agent.family, shown.since, pose=shown.pose
                    )
                    self._appear(agent)
                if self._note_fields(agent, shown) or agent in moved:
                    self._note_pose(agent, shown)
                if (look := self._catalog.look(agent)) != shown.look:
                    self._tables["look_changes"].append([agent.id, now, look])
                    shown.look = look

    def take(self) -> dict[str, Any]:
        tables, self._tables = self._tables, {name: [] for name in _TABLES}
        tables["gone"] = [[*when, removed] for when, removed in self._gone.items()]
        self._mentioned, self._gone = set(), {}
        return tables | (self._bodies.take() if self._bodies else {})

    def _appear(self, agent: AgentState) -> None:
        family = self._catalog.family(agent.family)
        self._gone.pop((agent.id, self._time(self._clock.tick)), None)  # Out and back at once.
        self._tables["agents"].append([agent.id, family, self._time(self._clock.tick)])
        if agent in self.agents:
            self.agents[agent].look = self._catalog.default_looks[agent.family]
            self.agents[agent].values = dict(self._catalog.default_values[agent.family])

    def _note_fields(self, agent: AgentState, shown: ShownAgent) -> bool:
        """False if it is certain that nothing has changed."""
        fields, raw = vars(agent.agent), shown.raw
        if raw is not None and len(raw) == len(fields) and all(map(is_, raw, fields.values())):
            return False
        before = dict(zip(fields, raw, strict=True)) if raw and len(raw) == len(fields) else {}
        shown.raw = tuple(fields.values())
        if self._bodies:
            self._bodies.changed(agent)
        tracker = self._kernel.population.tracker
        if tracker and (part := tracker.owner_of(agent.agent)) and part != shown.part:
            shown.part = part
            self._tables["parts"].append([agent.id, part[0], part[1].id])
        for name, value in fields.items():
            if before.get(name, ...) is value or not is_shown(name, agent.levels):
                continue
            if not _frozen(value):  # It may stand for one that changes with time.
                shown.raw = None
                value = getattr(agent.agent, name)
            if (value := plain(value)) != shown.values.get(name, ...):
                shown.values[name] = value
                self._tables["changes"].append(
                    [agent.id, self._time(self._clock.tick), name, value]
                )
        return True

    def _note_pose(self, agent: AgentState, shown: ShownAgent) -> None:
        if self._bodies and self._bodies.follows(agent):
            return
        point, turned = agent.point(), shown_heading(agent.agent.heading)
        pose, now = (point.x, point.y, turned), self._clock.tick
        if pose != shown.pose and not shown.part and self._space is not None:
            span = shown.glide if shown.glide and shown.pose else (now, now)
            place = round(point.x, self._digits), round(point.y, self._digits)
            self._tables["moves"].append([agent.id, *map(self._time, span), *place, turned])
            shown.since = max(shown.since, span[0])
        shown.pose, shown.glide = pose, None


def place_digits(space: Space | None) -> int:
    return 2 if space is None else max(2, 3 - floor(log10(min(space.width, space.height))))


def shown_heading(heading: Any) -> float:
    heading = plain(heading)
    return round(remainder(heading, 2 * pi), 2) if isinstance(heading, int | float) else 0


def _is_inside(point: Any, region: Region) -> bool:
    return bool(region[0] <= point.x <= region[2] and region[1] <= point.y <= region[3])


def _frozen(value: Any) -> bool:
    """Whether what the page shows of it cannot change in place."""
    if isinstance(value, _FROZEN):
        return True
    if isinstance(value, tuple | frozenset):
        return all(map(_frozen, value))
    made = getattr(type(value), "__dataclass_params__", None)
    return bool(made and made.frozen) and all(
        _frozen(getattr(value, name, None)) for name in value.__dataclass_fields__
    )
