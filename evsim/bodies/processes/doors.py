"""Doors: agents that open and shut the ground's named doorways."""

from typing import Any

import numpy as np

from evsim.bodies.arrays import Floats
from evsim.bodies.base import XY
from evsim.bodies.geometry import as_xy, planar, unit
from evsim.bodies.motion.contacts import measure
from evsim.bodies.motion.physics import Physics
from evsim.bodies.processes.process import Process
from evsim.engine.processes.timers import Timer, start_timer
from evsim.engine.time.ticks import period_ticks
from evsim.model import checks
from evsim.model.errors import ModelError, suggest


class Door(Process):
    """Works the ground's door of this `name`, and stands at its middle.

    `state` is "open", "shut", or "closing" while it waits for its doorway to clear. With a `cycle`
    of (seconds open, seconds shut), it goes through those in turn from the state it is spawned in.
    """

    name: str
    state: str = "open"
    cycle: tuple[float, float] | None = None

    _evsim_read_only = {
        "name": "Give it to world.spawn.",
        "cycle": "Give it to world.spawn.",
        "state": "Call its open() or its shut().",
    }
    _evsim_cycle_timer: Timer | None = None
    _evsim_closing_timer: Timer | None = None

    def open(self) -> None:
        """Open it now, or call off its closing."""
        self._evsim_check_writable("open a door")
        self.__set_state("open")

    def shut(self) -> None:
        """Shut it now, or at the first refresh at which no body is in the doorway."""
        self._evsim_check_writable("shut a door")
        if self.state == "open":
            self._evsim_try_to_shut(self._evsim_physics.world)

    @classmethod
    def _evsim_admit(cls, physics: Physics, x: float, y: float, values: dict[str, Any]) -> XY:
        name, walls, kind = values["name"], physics.walls, cls.__name__
        if name not in walls.doors:
            advice = suggest(name, walls.doors) if walls.doors else "It has none at all."
            raise ModelError(f"The ground has no door named {name!r}. {advice}")
        for other in physics.world.agents(Door):
            if other.name == name:
                raise ModelError(f"The door {name!r} already has an agent, {other!r}.")
        values["state"] = checks.one_of(values["state"], ("open", "shut"), f"{kind}.state")
        if (cycle := values["cycle"]) is not None:
            if not isinstance(cycle, tuple | list) or len(cycle) != 2:
                raise ModelError(
                    f"{kind}.cycle must be (seconds open, seconds shut), not {cycle!r}."
                )
            for seconds in cycle:
                period_ticks(seconds, f"Each part of {kind}.cycle")
            values["cycle"] = tuple(cycle)
        x, y = walls.segments[_leaves(physics, name)].reshape(-1, 2).mean(axis=0).tolist()
        return x, y

    def _evsim_sides(self) -> Floats:
        """A point of its floor just off each of its faces."""
        ground = self._evsim_physics.ground
        leaf = _leaves(self._evsim_physics, self.name)[0]
        start, end = planar(ground.walls.segments[leaf].reshape(2, 2))
        spots = complex(self.x, self.y) + np.array([2e-3j, -2e-3j]) * unit(end - start)
        return np.column_stack([as_xy(spots), ground.surfaces.z[ground.wall_floors[[leaf, leaf]]]])

    def _evsim_entered(self) -> None:
        wanted, vars(self)["state"] = self.state, "open"
        self._evsim_cycle_to(self._evsim_physics.world, wanted)

    def _evsim_leaving(self) -> None:
        if self._evsim_cycle_timer is not None:
            self._evsim_cycle_timer.cancel()
        self.__set_state("open")

    def _evsim_cycle_to(self, world: Any, wanted: str) -> None:
        shut, other = wanted == "shut", "open" if wanted == "shut" else "shut"
        if self.cycle is not None:
            self._evsim_cycle_timer = world.after(self.cycle[shut], self._evsim_cycle_to, other)
        self.shut() if shut else self.open()

    def _evsim_try_to_shut(self, world: Any) -> None:
        if self.__is_clear():
            return self.__set_state("shut")
        self.__set_state("closing")
        tick = self._evsim_physics.next_refresh
        self._evsim_closing_timer = start_timer(world._evsim, tick, None, self._evsim_try_to_shut)

    def __is_clear(self) -> bool:
        physics = self._evsim_physics
        leaves = _leaves(physics, self.name)
        shapes = physics.walls.footprints.take(leaves)
        centres = as_xy(shapes.centre)
        feet, tops = physics.walls.heights[leaves].T
        bodies = physics.near(centres, shapes.half.real, fixed=False)
        met = measure(physics, shapes, feet, tops, bodies, (leaves[:0], leaves[:0]))
        return not ((met.gap < 0) & (met.headroom < 0)).any()

    def __set_state(self, state: str) -> None:
        physics, before = self._evsim_physics, self.state
        if state == before:
            return
        if self._evsim_closing_timer is not None:
            self._evsim_closing_timer.cancel()
        vars(self).update(state=state, _evsim_closing_timer=None)
        if "shut" in (state, before):
            physics.set_doors(physics.shut ^ {self.name})
            if (tracker := physics.world._evsim.population.tracker) is not None:
                tracker.distances_changed()
        physics.notify("opened" if state == "open" else state, self)


def _leaves(physics: Physics, name: str) -> Any:
    """A door's rows among the walls."""
    walls = physics.walls
    return np.flatnonzero(walls.door == walls.doors.index(name))
