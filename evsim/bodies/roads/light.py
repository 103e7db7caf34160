"""Traffic lights."""

from typing import Any

from evsim.bodies.base import XY
from evsim.bodies.motion.physics import Physics
from evsim.bodies.processes.process import Process
from evsim.bodies.roads.graph import LANE
from evsim.bodies.roads.traffic import Traffic, roads_of
from evsim.engine.processes.timers import Timer
from evsim.engine.time.ticks import period_ticks
from evsim.model import checks
from evsim.model.errors import ModelError

STATES = ("green", "amber", "red")


class Light(Process):
    """Governs the stop line at the end of the lane nearest to its point, and stands beside it.

    `state` is "green", "amber" or "red". With `phases`, a list of (state, seconds), it goes through
    those in turn, starting `offset` seconds into them.
    """

    state: str = "green"
    phases: Any = None
    offset: float = 0.0

    _evsim_read_only = {
        "state": 'Call its show("red").',
        "phases": "Give them to world.spawn.",
        "offset": "Give it to world.spawn.",
    }
    _evsim_on_road = True
    _evsim_link = -1
    _evsim_timer: Timer | None = None

    def show(self, state: str) -> None:
        """Change it now. Its phases, if it has any, take over again at their next change."""
        self._evsim_check_writable("change a light")
        state = checks.one_of(state, STATES, "A light's state")
        if state != self.state:
            vars(self)["state"] = state
            self._evsim_physics.notify(state, self)
            self._evsim_physics.part(Traffic).signal(self._evsim_link, state == "green")

    @classmethod
    def _evsim_admit(cls, physics: Physics, x: float, y: float, values: dict[str, Any]) -> XY:
        name, roads = cls.__name__, roads_of(physics, cls.__name__)
        values["state"] = checks.one_of(values["state"], STATES, f"{name}.state")
        values["offset"] = checks.number(values["offset"], f"{name}.offset")
        if values["phases"] is not None:
            values["phases"] = _phases(values["phases"], f"{name}.phases")
        layout, tracks = roads.layout, roads.tracks
        lane, _ = roads.nearest_lane((x, y), f"The place of {name}", layout.inner)
        link = values["_evsim_link"] = tracks.link[lane]
        if layout.starts[link] < 0:
            raise ModelError(f"{name} needs a junction, and the ring at ({x:g}, {y:g}) has none.")
        if other := physics.part(Traffic).lights.get(link):
            raise ModelError(f"The street at ({x:g}, {y:g}) already has a light, {other!r}.")
        kerb = tracks.offset(link, 0) + tracks.side * LANE
        x, y, _ = layout.lines[link].at(layout.lengths[link] - layout.setbacks[link ^ 1], kerb)
        return physics.space.place(float(x), float(y))

    def _evsim_entered(self) -> None:
        traffic, world = self._evsim_physics.part(Traffic), self._evsim_physics.world
        traffic.lights[self._evsim_link] = self
        if self.phases is not None:
            index, into = 0, self.offset % sum(seconds for _, seconds in self.phases)
            while into >= self.phases[index][1]:
                index, into = (index + 1) % len(self.phases), into - self.phases[index][1]
            vars(self)["state"], seconds = self.phases[index]
            self._evsim_timer = world.after(seconds - into, self._evsim_next_phase, index + 1)
        traffic.signal(self._evsim_link, self.state == "green")

    def _evsim_next_phase(self, world: Any, index: int) -> None:
        state, seconds = self.phases[index := index % len(self.phases)]
        self._evsim_timer = world.after(seconds, self._evsim_next_phase, index + 1)
        self.show(state)

    def _evsim_leaving(self) -> None:
        if self._evsim_timer is not None:
            self._evsim_timer.cancel()
        traffic = self._evsim_physics.part(Traffic)
        del traffic.lights[self._evsim_link]
        traffic.signal(self._evsim_link, True)


def _phases(phases: Any, what: str) -> tuple[tuple[str, float], ...]:
    listed = isinstance(phases, list | tuple) and len(phases) > 0
    if not (listed and all(isinstance(p, list | tuple) and len(p) == 2 for p in phases)):
        raise ModelError(
            f'{what} must be a list such as [("green", 20), ("red", 25)], not {phases!r}.'
        )
    for _, seconds in phases:
        period_ticks(seconds, f"Each time in {what}")
    return tuple((checks.one_of(s, STATES, f"A state in {what}"), float(t)) for s, t in phases)
