"""Junctions: the agents that vehicles cross."""

from __future__ import annotations

from math import pi, remainder
from typing import Any, Self

import numpy as np

from evsim.bodies.base import XY
from evsim.bodies.motion.physics import Physics, physics_of
from evsim.bodies.processes.process import Process
from evsim.bodies.roads.crossing import Crossing
from evsim.bodies.roads.light import Light
from evsim.bodies.roads.traffic import Cross, Traffic, roads_of
from evsim.bodies.roads.vehicle import Vehicle
from evsim.model import checks
from evsim.model.errors import ModelError
from evsim.model.row import QUEUE, Row


def next_junction(source: Vehicle, world: Any) -> list[Junction]:
    """The one that the vehicle is coming to, at an instant at which it may go."""
    traffic, row = source._evsim_traffic(), source._evsim_row
    junction = traffic.junctions.get(traffic.junction_ahead(row)) if row in traffic.offers else None
    return [] if junction is None else [junction]


class Junction(Process):
    """Where roads meet, or one ends. It stands at the junction nearest to its point."""

    _evsim_index = -1

    @classmethod
    def spawn_all(cls, world: Any, **fields: Any) -> list[Self]:
        """Spawn one at each junction of the world's roads that has none yet.

        The map's crossings come with them. So do its lights, where setup gives a junction none.
        """
        physics = physics_of(world)
        roads, traffic = roads_of(physics, cls.__name__), physics.part(Traffic)
        junctions = [
            world.spawn(cls, roads.layout.nodes[nodes[0], :2].tolist(), **fields)
            for index, nodes in roads.layout.junctions.items()
            if index not in traffic.junctions
        ]
        for junction in junctions:
            if junction._evsim_index in roads.priorities.signalled and len(junction.segments) > 2:
                world.after(0, junction._evsim_add_mapped_lights)
        for mark in roads.marks if junctions else ():
            if mark.kind == "crossing":
                world.spawn(Crossing, mark.at)
        return junctions

    @classmethod
    def row(cls, family: type[Vehicle], priority: float = 1000) -> Row:
        """The row by which these vehicles cross junctions. Their other rows must come below it."""
        if not (isinstance(family, type) and issubclass(family, Vehicle)):
            raise ModelError(f"Junction.row takes a family of vehicles, not {family!r}.")
        cross = Cross(occupancy="parallel")  # What vehicles hold is the zones within it.
        return Row(family, cross, cls, priority, within=next_junction, when_busy=QUEUE)

    @property
    def segments(self) -> list[int]:
        """The numbers of the segments that meet here. One that loops back is there twice."""
        return [link // 2 for link in self.__arms()]

    def add_lights(
        self, green: float = 20.0, amber: float = 3.0, offset: float = 0.0
    ) -> list[Light]:
        """Give each street that leads here a light. Those that face each other go together."""
        checks.positive(green, "green")
        checks.positive(amber, "amber")
        checks.number(offset, "offset")
        traffic = self._evsim_physics.part(Traffic)
        layout, tracks = traffic.layout, traffic.tracks
        groups: list[list[int]] = []
        for link in (arm ^ 1 for arm in self.__arms() if layout.lanes[arm ^ 1]):
            heading = layout.lines[link].headings[-1]
            turns = [remainder(heading - layout.lines[g[0]].headings[-1], pi) for g in groups]
            if groups and min(map(abs, turns)) < pi / 6:
                groups[int(np.abs(turns).argmin())].append(link)
            else:
                groups.append([link])
        turn = green + amber
        phases = [("green", green), ("amber", amber), ("red", turn * max(len(groups) - 1, 1))]
        lights = []
        for place, group in enumerate(groups):
            for lane in (tracks.first[link] for link in group):
                at = tracks.at(lane, tracks.length[lane])[:2].tolist()
                timing = {"phases": phases, "offset": offset - place * turn}
                lights.append(self._evsim_physics.world.spawn(Light, at, **timing))
        return lights

    def _evsim_add_mapped_lights(self, world: Any) -> None:
        traffic = self._evsim_physics.part(Traffic)
        if self.alive and not any(arm ^ 1 in traffic.lights for arm in self.__arms()):
            self.add_lights()

    def __arms(self) -> list[int]:
        layout = self._evsim_physics.part(Traffic).layout
        arms = [arm for node in layout.junctions[self._evsim_index] for arm in layout.arms[node]]
        return [arm for arm in arms if not layout.inner[arm]]

    @classmethod
    def _evsim_admit(cls, physics: Physics, x: float, y: float, values: dict[str, Any]) -> XY:
        layout = roads_of(physics, cls.__name__).layout
        if not len(layout.nodes):
            raise ModelError("These roads have no junction.")
        node = np.hypot(layout.nodes[:, 0] - x, layout.nodes[:, 1] - y).argmin()
        index = values["_evsim_index"] = layout.junction_of[node]
        if other := physics.part(Traffic).junctions.get(index):
            raise ModelError(f"The junction at ({x:g}, {y:g}) already has an agent, {other!r}.")
        x, y, _ = layout.nodes[layout.junctions[index]].mean(axis=0).tolist()
        return x, y

    def _evsim_entered(self) -> None:
        self._evsim_physics.part(Traffic).junctions[self._evsim_index] = self

    def _evsim_leaving(self) -> None:
        del self._evsim_physics.part(Traffic).junctions[self._evsim_index]
