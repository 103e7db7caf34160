"""Fields: something, such as a scent or smoke, that lies over the plan and that bodies emit."""

from functools import cached_property
from typing import Any

import numpy as np

from evsim.bodies.arrays import Floats, Rows
from evsim.bodies.base import XY
from evsim.bodies.body import Body
from evsim.bodies.influences import Move, Reader
from evsim.bodies.motion.active import ActiveInfluence
from evsim.bodies.motion.physics import Part, Physics
from evsim.bodies.motion.reaction import Reaction
from evsim.bodies.processes.diffusion import Diffusion, terms_for
from evsim.bodies.processes.lattice import Lattice
from evsim.bodies.processes.process import Process
from evsim.engine.actions import point_of
from evsim.engine.time.ticks import to_time
from evsim.model import checks
from evsim.model.errors import ModelError

_MOST_CELLS = 1_000_000
_MOST_NUMBERS = 50_000_000  # Cells × terms, which is 400 MB.


class Field(Process):
    """A concentration, in units to a square metre, on a grid of cells at most `cell` metres a side.

    It decays at the rate `evaporation` a second, and spreads with the coefficient `diffusion`, in
    m²/s. The opaque walls and shut doors of the floor at `z` hold it back, unless `through_walls`.
    """

    cell: float = 1.0
    evaporation: float = 0.0
    diffusion: float = 0.0
    z: float = 0.0
    through_walls: bool = False

    _evsim_read_only = dict.fromkeys(
        ("cell", "evaporation", "diffusion", "z", "through_walls"), "Give it to world.spawn."
    )

    def value(self, at: Any) -> float:
        """The concentration now, at a point or at an agent."""
        cells, weights = self.__around(at)
        return float((self.__read(cells) * weights).sum())

    def gradient(self, at: Any) -> tuple[float, float]:
        """How fast the concentration rises along x and along y, to the metre."""
        (cells, weights), lattice = self.__around(at), self._evsim_lattice
        west, east, south, north = self.__read(lattice.beside[:, cells].ravel()).reshape(4, 4)
        return (
            float(((east - west) * weights).sum()) / (2 * lattice.dx),
            float(((north - south) * weights).sum()) / (2 * lattice.dy),
        )

    @property
    def values(self) -> Floats:
        """Every cell's concentration now, as a new array of rows from y = 0 up."""
        return self.__read(slice(None)).reshape(self._evsim_lattice.shape)

    @property
    def total(self) -> float:
        """How much there is in all."""
        return float(self.values.sum()) * self._evsim_lattice.area

    def add(self, at: Any, amount: float) -> None:
        """Deposit an amount at once, at a point or at an agent."""
        self._evsim_check_writable("add to a field")
        amount = checks.non_negative(amount, "The amount added to a field")
        cells, weights = self.__around(at)
        self.__add(cells, weights * amount / self._evsim_lattice.area, 0 * weights)
        self._evsim_physics.notify("added", self, (*self.__point(at), self.z))

    @classmethod
    def _evsim_admit(cls, physics: Physics, x: float, y: float, values: dict[str, Any]) -> XY:
        kind, space = cls.__name__, physics.space
        values["z"] = checks.number(values["z"], f"{kind}.z")
        values["cell"] = checks.positive(values["cell"], f"{kind}.cell")
        for name in ("evaporation", "diffusion"):
            values[name] = checks.non_negative(values[name], f"{kind}.{name}")
        rows, columns = Lattice.shape_for(space, values["cell"])
        if rows * columns > _MOST_CELLS:
            raise ModelError(
                f"{kind} would have {columns:,} × {rows:,} cells, and a field has at most "
                f"{_MOST_CELLS:,}. Give it a larger cell."
            )
        crowding = (columns / space.width) ** 2 + (rows / space.height) ** 2
        z = 2 * values["diffusion"] * crowding * space.refresh
        if z > 1e8 or terms_for(z) * rows * columns > _MOST_NUMBERS:
            raise ModelError(
                f"{kind}.diffusion, {values['diffusion']:g}, is too fast for so fine a grid. "
                "Give it a larger cell, or the environment a shorter refresh."
            )
        return x, y

    def _evsim_entered(self) -> None:
        physics = self._evsim_physics
        self._evsim_shut = physics.shut  # The doors that the lattice is cut by.
        self._evsim_period = physics.tick // physics.period  # The period that the grid is in.
        times = to_time(physics.period), to_time(physics.tick)
        self._evsim_amounts = Diffusion(self._evsim_lattice.size, self.evaporation, *times)
        self._evsim_sources: dict[int, _Source] = {}  # By the id of the record.
        physics.part(_Fields).fields.append(self)

    @cached_property
    def _evsim_lattice(self) -> Lattice:
        z = None if self.through_walls else self.z
        return Lattice(self._evsim_physics, self.cell, z, self._evsim_shut)

    @cached_property
    def _evsim_grid(self) -> Diffusion:
        self._evsim_amounts.connect(*self._evsim_lattice.links(self.diffusion))
        return self._evsim_amounts

    def _evsim_leaving(self) -> None:
        for key in [*self._evsim_sources]:
            self._evsim_switch_off(key)
        self._evsim_physics.part(_Fields).fields.remove(self)

    def _evsim_now(self) -> float:
        """The time, to which this brings the grid. The steps are the same whenever it is done."""
        physics, grid = self._evsim_physics, self._evsim_grid
        due = physics.tick // physics.period
        if self._evsim_period < due - 1 and grid.empty:
            self._evsim_period = due - 1
        while self._evsim_period < due:
            self._evsim_period += 1
            grid.begin_period(to_time(self._evsim_period * physics.period))
        return to_time(physics.tick)

    def __read(self, cells: Rows | slice) -> Floats:
        return self._evsim_grid.read(self._evsim_now(), cells)

    def __add(self, cells: Rows, amounts: Floats, rates: Floats) -> None:
        self._evsim_grid.add(self._evsim_now(), cells, amounts, rates)

    def __point(self, at: Any) -> tuple[float, float]:
        return point_of(self._evsim_physics.world._evsim, at, self._evsim_physics.space)

    def __around(self, at: Any) -> tuple[Rows, Floats]:
        cells, weights = self._evsim_lattice.around(np.array([self.__point(at)]))
        return cells[0], weights[0]

    # Sources.

    def _evsim_switch_on(self, key: int, body: Body, rate: float) -> None:
        (cells, weights), area = self.__around(body), self._evsim_lattice.area
        source = self._evsim_sources[key] = _Source(body, rate / area, cells, weights)
        self.__add(cells, 0 * weights, source.rate * weights)
        self._evsim_physics.notify("emission began", self, (body.x, body.y, body.z))

    def _evsim_switch_off(self, key: int) -> None:
        if (source := self._evsim_sources.pop(key, None)) is not None:
            body, weights = source.body, source.weights
            self.__add(source.cells, 0 * weights, -source.rate * weights)
            if not self._evsim_sources:
                self._evsim_follow_sources()  # It clears what rounding left of the rates.
            self._evsim_physics.notify("emission ended", self, (body.x, body.y, body.z))

    def _evsim_follow_sources(self) -> None:
        sources = [*self._evsim_sources.values()]
        rows = np.array([source.body._evsim_row for source in sources], np.intp)
        points = self._evsim_physics.positions(rows, exact_z=False)[:, :2]
        cells, weights = self._evsim_lattice.around(points)
        for source, *place in zip(sources, cells, weights, strict=True):
            source.cells, source.weights = place
        rates = weights * np.array([source.rate for source in sources])[:, None]
        self._evsim_grid.set_rates(self._evsim_now(), cells.ravel(), rates.ravel())


class _Source:
    def __init__(self, body: Body, rate: float, cells: Rows, weights: Floats) -> None:
        self.body, self.rate, self.cells, self.weights = body, rate, cells, weights


class _Fields(Part):
    """Acts within the reactions, whose times are the same on every engine."""

    def __init__(self, physics: Physics) -> None:
        super().__init__(physics)
        self.fields: list[Field] = []
        self._followed = -1

    def steer(self, reaction: Reaction) -> None:
        self._follow()

    def move_vehicles(self, rows: Rows, everybody: bool) -> None:
        self._follow()

    def _follow(self) -> None:
        tick = self.physics.tick
        if tick % self.physics.period == 0 and tick != self._followed:
            self._followed = tick
            for field in self.fields:
                if field._evsim_sources:
                    field._evsim_follow_sources()

    def doors_moved(self) -> None:
        for field in self.fields:
            if not field.through_walls:
                now = field._evsim_now()  # Until now it has spread by the doors as they were.
                field._evsim_shut = self.physics.shut
                field._evsim_lattice.cut(field._evsim_shut)
                field._evsim_grid.reconnect(now, *field._evsim_lattice.links(field.diffusion))


class Emit(Move):
    """The source deposits `rate` units a second in the target, a Field, wherever it is.

    As any interaction holds its source, this takes Move's `velocity` and `turn` too.
    """

    occupancy: str | None = "parallel"
    rate: Any = 1.0

    _evsim_target_bounds = (1, 1)

    def _evsim_emit(self, active: ActiveInfluence, source: Any, target: Any, read: Reader) -> None:
        if not isinstance(target, Field):
            raise ModelError(f"{self.name} deposits in a Field, and {target!r} is not one.")
        rate = checks.non_negative(read("rate"), f"{self.name}.rate")
        if self.velocity is not Move.velocity or self.turn is not None:
            super()._evsim_emit(active, source, target, read)
        if target.alive:
            target._evsim_switch_on(active.record.id, source, rate)

    def _evsim_withdraw(self, active: ActiveInfluence) -> None:
        for field in active.body._evsim_physics.part(_Fields).fields:
            field._evsim_switch_off(active.record.id)
