"""Pedestrian crossings."""

from typing import Any

from evsim.bodies.base import XY
from evsim.bodies.motion.physics import Physics
from evsim.bodies.processes.process import Process
from evsim.bodies.roads.traffic import Traffic, roads_of
from evsim.model import checks
from evsim.model.errors import ModelError

_FURTHEST = 10.0  # Metres from the kerb.


class Crossing(Process):
    """A strip `width` metres wide across the road nearest to its point.

    Vehicles stop for whoever is on it or is walking up to it. Its `heading` is the road's.
    """

    width: float = 3.0

    _evsim_read_only = {"width": "Give it to world.spawn.", "heading": "It is the road's."}
    _evsim_on_road = True
    _evsim_strip = 0.0, 0.0  # The road's width and height there.

    @classmethod
    def _evsim_admit(cls, physics: Physics, x: float, y: float, values: dict[str, Any]) -> XY:
        name, roads = cls.__name__, roads_of(physics, cls.__name__)
        values["width"] = checks.positive(values["width"], f"{name}.width")
        segment = roads.segments[roads.nearest((x, y))[0]]
        along, _ = segment._line.locate(x, y)
        *at, z = segment._line.at(along).tolist()
        if (far := abs(complex(*at) - complex(x, y))) > segment.width / 2 + _FURTHEST:
            raise ModelError(
                f"{name} is at ({x:g}, {y:g}), {far:.0f} m from the nearest road. Give it a point "
                "on the road that it crosses."
            )
        values["heading"] = float(segment._line.heading(along))
        values["_evsim_strip"] = segment.width, z
        return physics.space.place(*at)

    def _evsim_entered(self) -> None:
        self._evsim_physics.part(Traffic).note_crossing(self, True)

    def _evsim_leaving(self) -> None:
        self._evsim_physics.part(Traffic).note_crossing(self, False)
