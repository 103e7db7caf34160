"""Fields: something, such as a scent or smoke, that lies over the plan and that bodies emit."""

from __future__ import annotations

from functools import cached_property
from math import ceil
from typing import Any

import numpy as np

from evsim.bodies.body import Body
from evsim.bodies.influences import Move
from evsim.bodies.listeners import tell
from evsim.bodies.motion.efforts import Effort
from evsim.bodies.motion.physics import Part, Physics
from evsim.bodies.motion.reaction import Reaction
from evsim.bodies.motion.table import Floats, Rows
from evsim.bodies.processes.diffusion import Diffusion, terms_for
from evsim.bodies.processes.lattice import Lattice
from evsim.bodies.processes.process import Process
from evsim.engine.time.ticks import to_time
from evsim.model import checks
from evsim.model.errors import ModelError

_MOST_CELLS = 1_000_000
_MOST_NUMBERS = 50_000_000  # Cells × terms, which is 400 MB.
_PICTURE = 100  # Cells a side, at most.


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

    _settled = dict.fromkeys(
        ("cell", "evaporation", "diffusion", "z", "through_walls"), "Give it to world.spawn."
    )

    def value(self, at: Any) -> float:
        """The concentration now, at a point or at an agent."""
        cells, weights = self._around(at)
        return float((self._read(cells) * weights).sum())

    def gradient(self, at: Any) -> tuple[float, float]:
        """How fast the concentration rises along x and along y, to the metre."""
        (cells, weights), lattice = self._around(at), self._lattice
        west, east, south, north = self._read(lattice.beside[:, cells].ravel()).reshape(4, 4)
        return (
            float(((east - west) * weights).sum()) / (2 * lattice.dx),
            float(((north - south) * weights).sum()) / (2 * lattice.dy),
        )

    @property
    def values(self) -> Floats:
        """Every cell's concentration now, as a new array of rows from y = 0 up."""
        return self._read(slice(None)).reshape(self._lattice.shape)

    @property
    def total(self) -> float:
        """How much there is in all."""
        return float(self.values.sum()) * self._lattice.area

    def add(self, at: Any, amount: float) -> None:
        """Deposit an amount at once, at a point or at an agent."""
        self._check_writable("add to a field")
        amount = checks.non_negative(amount, "The amount added to a field")
        cells, weights = self._around(at)
        self._grid.add(self._now(), cells, weights * amount / self._lattice.area, 0 * weights)
        x, y = self._physics.world._point(at)
        tell(self._physics, "added", self, (x, y, self.z))

    @classmethod
    def _admit(
        cls, physics: Physics, x: float, y: float, values: dict[str, Any]
    ) -> tuple[float, float]:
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

    def _start(self) -> None:
        physics = self._physics
        self._shut = physics.shut  # The doors that the lattice is cut by.
        self._reached = physics.tick // physics.period  # The period that the grid is in.
        times = to_time(physics.period), to_time(physics.tick)
        self._amounts = Diffusion(self._lattice.size, self.evaporation, *times)
        self._sources: dict[int, _Source] = {}  # By the id of the record.
        physics.part(_Fields).fields.append(self)

    @cached_property
    def _lattice(self) -> Lattice:
        return Lattice(self._physics, self.cell, None if self.through_walls else self.z, self._shut)

    @cached_property
    def _grid(self) -> Diffusion:
        self._amounts.connect(*self._lattice.links(self.diffusion))
        return self._amounts

    def _leaving(self) -> None:
        for key in [*self._sources]:
            self._switch_off(key)
        self._physics.part(_Fields).fields.remove(self)

    def _now(self) -> float:
        """The time, to which this brings the grid. The steps are the same whenever it is done."""
        physics, grid = self._physics, self._grid
        due = physics.tick // physics.period
        if self._reached < due - 1 and grid.empty:
            self._reached = due - 1
        while self._reached < due:
            self._reached += 1
            grid.begin_period(to_time(self._reached * physics.period))
        return to_time(physics.tick)

    def _read(self, cells: Rows | slice) -> Floats:
        return self._grid.read(self._now(), cells)

    def _around(self, at: Any) -> tuple[Rows, Floats]:
        cells, weights = self._lattice.around(np.array([self._physics.world._point(at)]))
        return cells[0], weights[0]

    # Sources.

    def _switch_on(self, key: int, body: Body, rate: float) -> None:
        cells, weights = self._around(body)
        source = self._sources[key] = _Source(body, rate / self._lattice.area, cells, weights)
        self._grid.add(self._now(), cells, 0 * weights, source.rate * weights)
        tell(self._physics, "emission began", self, (body.x, body.y, body.z))

    def _switch_off(self, key: int) -> None:
        if (source := self._sources.pop(key, None)) is not None:
            body, weights = source.body, source.weights
            self._grid.add(self._now(), source.cells, 0 * weights, -source.rate * weights)
            if not self._sources:
                self._follow_sources()  # It clears what rounding left of the rates.
            tell(self._physics, "emission ended", self, (body.x, body.y, body.z))

    def _follow_sources(self) -> None:
        sources = [*self._sources.values()]
        rows = np.array([source.body._row for source in sources], np.intp)
        cells, weights = self._lattice.around(self._physics.positions(rows, exact_z=False)[:, :2])
        for source, *place in zip(sources, cells, weights, strict=True):
            source.cells, source.weights = place
        rates = weights * np.array([source.rate for source in sources])[:, None]
        self._grid.set_rates(self._now(), cells.ravel(), rates.ravel())

    def _picture(self) -> dict[str, Any]:
        """Means over blocks of cells, as rows from y = 0 up. The last of each may be cut short."""
        values, lattice = self.values, self._lattice
        block = ceil(max(values.shape) / _PICTURE)
        for axis, count in enumerate(values.shape):
            starts = np.arange(0, count, block)
            sizes = np.expand_dims(np.diff(starts, append=count), 1 - axis)
            values = np.add.reduceat(values, starts, axis) / sizes
        cell = [lattice.dx * block, lattice.dy * block]
        rounded = [[float(f"{value:.3g}") for value in row] for row in values.tolist()]
        return {"cell": cell, "z": self.z, "values": rounded}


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

    def carry(self, rows: Rows, whole: bool) -> None:
        self._follow()

    def _follow(self) -> None:
        tick = self.physics.tick
        if tick % self.physics.period == 0 and tick != self._followed:
            self._followed = tick
            for field in self.fields:
                if field._sources:
                    field._follow_sources()

    def doors_moved(self) -> None:
        for field in self.fields:
            if not field.through_walls:
                now = field._now()  # Until now it has spread by the doors as they were.
                field._shut = self.physics.shut
                field._lattice.cut(field._shut)
                field._grid.reconnect(now, *field._lattice.links(field.diffusion))


class Emit(Move):
    """The source deposits `rate` units a second in the target, a Field, wherever it is.

    As any interaction holds its source, this takes Move's `velocity` and `turn` too.
    """

    occupancy: str | None = "parallel"
    rate: Any = 1.0

    _evsim_target_bounds = (1, 1)

    def _emit(self, effort: Effort, source: Any, target: Any, world: Any) -> None:
        if not isinstance(target, Field):
            raise ModelError(f"{self.name} deposits in a Field, and {target!r} is not one.")
        rate = checks.non_negative(self._read("rate", source, target, world), f"{self.name}.rate")
        if self.velocity is not Move.velocity or self.turn is not None:
            super()._emit(effort, source, target, world)
        if target.alive:
            target._switch_on(effort.activity.id, source, rate)

    def _withdraw(self, effort: Effort) -> None:
        for field in effort.body._physics.part(_Fields).fields:
            field._switch_off(effort.activity.id)
