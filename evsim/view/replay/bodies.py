"""What a run in an Environment adds to its chunks. No other run loads this."""

from base64 import b64encode
from collections.abc import Callable
from types import MethodType
from typing import Any

import numpy as np

from evsim.bodies.arrays import Flags, Floats, Rows
from evsim.bodies.body import Body, row_of
from evsim.bodies.motion.physics import physics_of
from evsim.bodies.pictures import describe_field, describe_frustum
from evsim.bodies.processes.doors import Door
from evsim.bodies.processes.fields import Field
from evsim.bodies.roads.crossing import Crossing
from evsim.bodies.roads.junction import Junction
from evsim.bodies.roads.light import Light
from evsim.bodies.roads.vehicle import Vehicle
from evsim.bodies.roads.zones import Zone
from evsim.bodies.sight.frustums import Frustum
from evsim.bodies.sight.perception import eye_height
from evsim.engine.kernel.state import AgentState, Family
from evsim.engine.time.ticks import TICKS
from evsim.engine.world import World
from evsim.model import checks
from evsim.model.look import Look
from evsim.view.replay.tracks import Tracks

_TOLERANCE = 0.05  # Metres along each axis, or a fifth of a body's reach if that is less.
_TURN_TOLERANCE = 0.1  # Radians, or as much as moves a corner by twice the tolerance.
_FIELD_PICTURES = 200  # Of one field, up to the horizon.
_LIGHTS = {
    "green": Look("green", "circle", 2.0, "green"),
    "amber": Look("orange", "diamond", 2.0, "amber"),
    "red": Look("#c4161c", "square", 2.0, "red"),
}
_LOOKS: dict[type, Any] = {
    Light: lambda light, world: _LIGHTS[light.state],
    Junction: Look("#8a93a0", "diamond", 1.5),
    Zone: Look("orange", "diamond", 1.0),
    Crossing: Look("#f3e9b5", "square", 3.0),
    Door: Look("#5b6675", "diamond", 0.3),
}
_TABLES = ("bodies", "frustums", "sights", "shut", "fields")


class Bodies:
    """Follows the bodies on show, and the doors and fields wherever they are."""

    def __init__(
        self, world: World, horizon: float, digits: int, time: Callable[[int], Any]
    ) -> None:
        self._physics = physics = physics_of(world)
        self._time = time
        small = min(physics.space.width, physics.space.height) < 20
        self._resolution = 0.001 if small else 0.01
        self.tracks = Tracks(digits, 3 if small else 2)
        self._followed = np.zeros(0, bool)  # By row.
        self._placed: dict[AgentState, None] = {}  # In this instant.
        self._tables: dict[str, list[Any]] = {name: [] for name in _TABLES}
        self._frustums: dict[Frustum, int] = {}
        self._sights: dict[int, list[Any]] = {}
        self._shut: frozenset[str] = frozenset()
        self._fields: dict[tuple[int, float], list[Any]] = {}  # By id and floor.
        self._field_period, self._fields_due = int(horizon * TICKS) // _FIELD_PICTURES, 0
        self._crossings_due = 0
        physics.on_reaction.append(self._reacted)

    def is_refresh(self, function: Any) -> bool:
        return bool(function == self._physics.refresh)

    def is_own_change(self, function: Any) -> bool:
        """Whether a door or a light set this timer for itself."""
        is_method = isinstance(function, MethodType) and isinstance(function.__self__, Door | Light)
        return is_method and function.__name__.startswith("_evsim")

    def of_family(self, family: Family) -> dict[str, Any]:
        if issubclass(family.cls, Door):
            return {"door": True}
        if issubclass(family.cls, Junction):
            return {"junction": True}
        if not issubclass(family.cls, Body):
            return {}
        return {"built_in": checks.annotated(Body), "vehicle": issubclass(family.cls, Vehicle)}

    def style(self, family: Family) -> Any:
        """For a family that the model gives no look."""
        return next((_LOOKS[f.cls] for f in family.lineage if f.cls in _LOOKS), None)

    def of_looks(self, family: Family) -> dict[str, Any]:
        """What a model's looks cannot choose."""
        if issubclass(family.cls, Field):
            return {"shape": "cell", "hidden": True, "field": True}
        if not issubclass(family.cls, Body):
            return {}
        one = next((member.agent for member in family.members), family.cls)
        return {"shape": "square" if one.length or one.width else "circle"}

    def follows(self, agent: AgentState) -> bool:
        return isinstance(agent.agent, Body)

    def is_everywhere(self, agent: AgentState) -> bool:
        return isinstance(agent.agent, Field)

    # What `ShownAgents` tells.

    def placed(self, agent: AgentState) -> None:
        """It is on show, and may have been put somewhere."""
        if isinstance(agent.agent, Body):
            self._placed[agent] = None

    def changed(self, agent: AgentState) -> None:
        if not isinstance(body := agent.agent, Body):
            return
        sight: list[Any] = []
        if isinstance(body.frustum, Frustum):
            sight = [self._number(body.frustum), round(eye_height(body), 2)]
        if sight != self._sights.get(agent.id, []):
            self._sights[agent.id] = sight
            self._tables["sights"].append([agent.id, self._time(self._physics.tick), *sight])

    def left(self, agent: AgentState) -> None:
        if isinstance(body := agent.agent, Body):
            self._note(rows := np.array([row_of(body)]))
            self.tracks.end(rows)
            self._followed[row_of(body)] = False
            self._placed.pop(agent, None)
            self._sights.pop(agent.id, None)

    def note_changes(self) -> None:
        physics = self._physics
        if self._placed:
            self._note(np.array([row_of(agent.agent) for agent in self._placed]))
            self._placed = {}
        if physics.shut != self._shut:
            self._shut = physics.shut
            doors = sorted(map(physics.walls.doors.index, self._shut))
            self._tables["shut"].append([self._time(physics.tick), doors])

    # What the recorder asks.

    def next_refresh(self) -> int:
        return self._physics.next_refresh

    def crossing(self, region: tuple[float, float, float, float]) -> list[AgentState]:
        """Those that have come into the region or left it, looked for once in a refresh."""
        physics, table = self._physics, self._physics.table
        if physics.tick < self._crossings_due:
            return []
        self._crossings_due = self.next_refresh()
        self._grow()
        rows = np.flatnonzero(table.live)
        at = physics.positions(rows, exact_z=False)[:, :2]
        inside = ((at >= region[:2]) & (at <= region[2:])).all(axis=1)
        return [body._evsim for body in table.body[rows[inside != self._followed[rows]]]]

    def sample_fields(self) -> None:
        physics = self._physics
        if physics.tick < self._fields_due:
            return
        self._fields_due = physics.tick + self._field_period
        # Asking the world for a family that it has not met would add one.
        family = next((f for f in physics.world._evsim.matrix.families if f.cls is Field), None)
        now = {
            (field.id, picture["z"]): _picture(picture)
            for field in (family.members if family else ())
            for picture in describe_field(field.agent)
        }
        for (id, z), picture in now.items():
            if picture != self._fields.get((id, z)):
                self._tables["fields"].append([id, self._time(physics.tick), *picture])
        self._fields = now

    def take(self) -> dict[str, Any]:
        self._reacted(rows := np.flatnonzero(self._followed))
        tables, self._tables = self._tables, {name: [] for name in _TABLES}
        return tables | {"tracks": self.tracks.take(rows)}

    # Following.

    def _grow(self) -> None:
        if (short := len(self._physics.table.live) - len(self._followed)) > 0:
            self._followed = np.pad(self._followed, (0, short))

    def _note(self, rows: Rows) -> None:
        table = self._physics.table
        self._reacted(rows)
        if not len(new := rows[~self._followed[rows]]):
            return
        metres = np.clip(table.enclosing_radius[new] / 5, self._resolution, _TOLERANCE)
        radians = np.minimum(2 * metres / np.maximum(abs(table.half[new]), 1e-9), _TURN_TOLERANCE)
        tolerance = np.column_stack([metres, metres, metres, np.maximum(radians, self._resolution)])
        self.tracks.begin(new, table.id[new], tolerance, self._physics.tick, *self._motion(new))
        self._followed[new] = True
        self._tables["bodies"] += [
            [b.id, b.radius, b.length, b.width, b.height, int(b.flies)] for b in table.body[new]
        ]

    def _reacted(self, rows: Rows) -> None:
        self._grow()
        if len(rows := rows[self._followed[rows]]):
            self.tracks.follow(rows, self._physics.tick, *self._motion(rows))

    def _motion(self, rows: Rows) -> tuple[Floats, Floats, Flags]:
        """Their poses and rates, and whether each is trying to move."""
        physics, table = self._physics, self._physics.table
        going = np.count_nonzero(table.wanted_velocity[rows], axis=1) > 0
        if isinstance(table.seeking, np.ndarray):  # It is a column once anybody has sought a goal.
            going |= table.seeking[rows]
        return (
            np.column_stack([physics.positions(rows), physics.headings(rows)]),
            np.column_stack([table.velocity[rows], table.turn[rows]]),
            going,
        )

    def _number(self, frustum: Frustum) -> int:
        if frustum not in self._frustums:
            self._frustums[frustum] = len(self._frustums)
            self._tables["frustums"].append(describe_frustum(frustum))
        return self._frustums[frustum]


def _picture(picture: dict[str, Any]) -> list[Any]:
    """A byte to a cell. It goes as the square root, so that faint traces keep some detail."""
    values = np.array(picture["values"])
    top = float(values.max())
    levels = np.rint(255 * np.sqrt(values / (top or 1))).astype(np.uint8)
    return [picture["z"], picture["cell"], values.shape[1], top, b64encode(levels).decode()]
