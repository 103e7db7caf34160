"""What the kernel calls as the agents of an environment come, go and change."""

from math import inf
from typing import Any

import numpy as np

from evsim.bodies.base import InEnvironment
from evsim.bodies.body import CHANGEABLE, CONSTANT, Body, cannot_change, checked
from evsim.bodies.motion.distances import distance, distances, is_open_plan, z_beside
from evsim.bodies.motion.physics import Physics
from evsim.bodies.motion.placing import z_if_free
from evsim.bodies.motion.searching import MixedGrid
from evsim.bodies.motion.table import FLAGS, LIMITS, PedestrianColumns
from evsim.bodies.processes.doors import Door
from evsim.bodies.processes.process import Process, check_process_become
from evsim.engine.kernel.state import AgentState, Family, OpenRecord
from evsim.model.agent import Agent
from evsim.model.errors import ModelError


class BodyMotion(Physics):
    """The kernel's `Motion`."""

    def closing(self, record: OpenRecord) -> None:
        if active := self.influences.open.get(record.id):
            self.influences.end(active)

    def flatten(self, cls: type, at: Any, fields: dict[str, Any]) -> Any:
        if isinstance(at, tuple | list | np.ndarray) and len(at) == 3:
            if not issubclass(cls, Door):
                fields.setdefault("z", at[2])
            return at[:2]
        if isinstance(at, Agent) and (z := z_beside(self, cls, at)) is not None:
            fields.setdefault("z", z)
        return at

    def admit(self, cls: type, x: float, y: float, values: dict[str, Any]) -> tuple[float, float]:
        if not (issubclass(cls, InEnvironment) and cls._evsim_on_road):
            x, y = self.space.place(x, y)
        if issubclass(cls, InEnvironment):
            x, y = cls._evsim_admit(self, x, y, values)
        if issubclass(cls, Body) and not cls._evsim_on_road:
            values["z"] = z_if_free(self, cls.__name__, x, y, values, -1)
        return x, y

    def check_become(self, agent: Any, cls: type, values: dict[str, Any]) -> None:
        if len({c._evsim_on_road if issubclass(c, Body) else None for c in (type(agent), cls)}) > 1:
            raise ModelError(
                f"{agent!r} cannot become a {cls.__name__}: a body stays a body, and a vehicle a "
                "vehicle. Remove it, and spawn the other in its place."
            )
        check_process_become(agent, cls, values)
        for name, value in values.items() if isinstance(agent, Body) else ():
            if name in CONSTANT:
                raise cannot_change(agent, name)
            if name in CHANGEABLE:
                checked(cls, name, value)

    def place(self, member: AgentState) -> None:
        body = member.agent
        if isinstance(body, Process) and not body._evsim_started:
            vars(body).update(_evsim_physics=self, _evsim_started=True)
            body._evsim_entered()
        if not isinstance(body, Body):
            return
        if member.moving:
            return self._note_family(body)
        x, y, loaded = member.x, member.y, body._evsim_row >= 0
        member.start_moving()
        if loaded:
            return
        table = self.table
        row = table.add()
        for name in ("radius", "height", "heading", "id", *FLAGS, *LIMITS):
            value = getattr(body, name)
            getattr(table, name)[row] = inf if value is None else value
        table.half[row] = half = complex(body.length, body.width) / 2
        table.enclosing_radius[row] = abs(half) + body.radius
        table.body[row], table.live[row], table.on_road[row] = body, True, body._evsim_on_road
        position = x, y, body.z
        vars(body).update(_evsim_physics=self, _evsim_row=row)
        self._set_position(row, position)
        self._note_family(body)
        body._evsim_entered()
        self.notify("appeared", body)

    def _note_family(self, body: Body) -> None:
        if body._evsim_pedestrian and "pedestrian" not in vars(self.table):
            self.table.add_columns(PedestrianColumns)
            self.has_walkers = True
        if "pedestrian" in vars(self.table):
            self.table.pedestrian[body._evsim_row] = body._evsim_pedestrian

    def discard(self, member: AgentState) -> None:
        body = member.agent
        if member.alive or not isinstance(body, InEnvironment):
            return
        if not isinstance(body, Body):
            return body._evsim_leaving()
        self.notify("removed", body)
        self.influences.drop(body)
        body._evsim_leaving()
        row = body._evsim_row
        member.stop_moving(body.x, body.y)
        vars(body).update(_evsim_z=body.z, _evsim_heading=body.heading, _evsim_row=-1)
        self._remove_from_index(row)
        self._due_rows.discard(row)
        self.table.discard(row)

    def put(self, member: AgentState, x: float, y: float) -> bool:
        if not member.moving:
            return False
        body, row = member.agent, member.agent._evsim_row
        if body._evsim_on_road:
            raise ModelError(f"world.move cannot move {body!r}, which is on a road.")
        z = z_if_free(self, repr(body), x, y, {name: getattr(body, name) for name in CONSTANT}, row)
        self.rebase(np.array([row]))
        self._remove_from_index(row)
        self._set_position(row, (x, y, z))
        self.notify("moved", body)
        return True

    def _set_position(self, row: int, position: tuple[float, float, float]) -> None:
        self.table.position[row], self.table.since[row] = position, self.tick
        self._add_to_index(row)
        self.mark_due(None if self.table.fixed[row] else row)  # Others may be heading there.

    def distances(self, source: Any, targets: list[Any], limit: float) -> list[float]:
        if len(targets) == 1 or is_open_plan(self):
            return [distance(self, source, target, limit) for target in targets]
        return distances(self, source, targets, limit).tolist()  # type: ignore[no-any-return]

    def grid(self, family: Family, reach: float | None) -> MixedGrid:
        return MixedGrid(self, family, reach)
