"""Fields: something, such as a scent or smoke, that lies over the plan and that bodies emit."""

from functools import cached_property
from math import inf
from typing import Any

import numpy as np

from evsim.bodies.arrays import Floats, Rows
from evsim.bodies.base import XY
from evsim.bodies.body import Body
from evsim.bodies.geometry import Vector, norm
from evsim.bodies.influences import Move, Reader
from evsim.bodies.land.surfaces import STEP
from evsim.bodies.motion.active import ActiveInfluence
from evsim.bodies.motion.distances import places
from evsim.bodies.motion.physics import Physics
from evsim.bodies.motion.reaction import Reaction
from evsim.bodies.processes.diffusion import Diffusion, terms_for
from evsim.bodies.processes.lattice import Lattice
from evsim.bodies.processes.process import Process
from evsim.bodies.sight.lines import batches
from evsim.bodies.sight.occlusion import OPAQUE, Haze
from evsim.engine.actions import point_of
from evsim.engine.time.ticks import to_time
from evsim.model import checks
from evsim.model.agent import Agent
from evsim.model.errors import ModelError

_MOST_CELLS = 1_000_000
_MOST_NUMBERS = 50_000_000  # Cells × terms, which is 400 MB.


class Field(Process):
    """A concentration, in units to a square metre, on a grid of cells at most `cell` metres a side.

    It decays at the rate `evaporation` a second, and spreads with the coefficient `diffusion`, in
    m²/s. It lies on every floor, and passes by stairs. Walls and shut doors hold it back, unless
    `through_walls`. A point (x, y) is on the floor at `z`. Its concentration × `extinction` is the
    extinction coefficient, to the metre, with which it hides bodies.
    """

    cell: float = 1.0
    evaporation: float = 0.0
    diffusion: float = 0.0
    extinction: float = 0.0
    z: float = 0.0
    through_walls: bool = False

    _evsim_read_only = dict.fromkeys(
        ("cell", "evaporation", "diffusion", "extinction", "z", "through_walls"),
        "Give it to world.spawn.",
    )
    _evsim_inner_points: Floats | None = None  # Of the lattice by which its amounts are numbered.

    def value(self, at: Any) -> float:
        """The concentration now, at a point or at an agent."""
        pieces, weights = self.__around(at)
        return float((self.__read(pieces) * weights).sum())

    def gradient(self, at: Any) -> tuple[float, float]:
        """How fast the concentration rises along x and along y, to the metre."""
        pieces, weights = self.__around(at)
        own, others, slopes = self._evsim_lattice.neighbours(pieces)
        values = self.__read(np.concatenate([pieces, others]))
        rise = complex(((values[4:] - values[own]) * slopes * weights[own]).sum())
        return rise.real, rise.imag

    def visibility(self, at: Any) -> float:
        """How many metres one could see, were it everywhere as dense as here."""
        coefficient = self.extinction * self.value(at)
        return OPAQUE / coefficient if coefficient else inf

    @property
    def values(self) -> Floats:
        """Every cell's mean concentration on the floor at `z`, as rows from y = 0 up."""
        return self._evsim_layers()[0]  # type: ignore[no-any-return]

    def values_on(self, z: float) -> Floats:
        """As `values`, on the floor at or below z + 0.5, with the stairs that rise from it."""
        heights = self._evsim_lattice.heights
        below = heights[heights <= checks.number(z, "The z of a floor") + STEP]
        return self._evsim_layers()[heights == below.max(initial=heights.min())][0]  # type: ignore[no-any-return]

    @property
    def total(self) -> float:
        """How much there is in all, on every floor."""
        return float(self._evsim_layers().sum()) * self._evsim_lattice.area

    def add(self, at: Any, amount: float) -> None:
        """Deposit an amount at once, at a point or at an agent."""
        self._evsim_check_writable("add to a field")
        amount = checks.non_negative(amount, "The amount added to a field")
        cells, weights = self.__around(at)
        self.__add(cells, weights * amount / self._evsim_lattice.area, 0 * weights)
        self._evsim_physics.notify("added", self, self.__point(at))

    @classmethod
    def _evsim_admit(cls, physics: Physics, x: float, y: float, values: dict[str, Any]) -> XY:
        kind, space = cls.__name__, physics.space
        values["z"] = checks.number(values["z"], f"{kind}.z")
        values["cell"] = checks.positive(values["cell"], f"{kind}.cell")
        for name in ("evaporation", "diffusion", "extinction"):
            values[name] = checks.non_negative(values[name], f"{kind}.{name}")
        rows, columns = Lattice.shape_for(space, values["cell"])
        if rows * columns > _MOST_CELLS:
            raise ModelError(
                f"{kind} would have {columns:,} × {rows:,} cells, and a field has at most "
                f"{_MOST_CELLS:,}. Give it a larger cell."
            )
        crowding = (columns / space.width) ** 2 + (rows / space.height) ** 2
        z = 2 * values["diffusion"] * crowding * space.refresh
        if z > 1e8 or terms_for(z) * rows * columns * Lattice.floors_of(physics) > _MOST_NUMBERS:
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
        physics, before = self._evsim_physics, self._evsim_inner_points
        lattice = Lattice(physics, self.cell, self.z, self.through_walls, self._evsim_shut)
        # A checkpoint may come from another version of GEOS, which cuts cells a little otherwise.
        if before is not None and not np.array_equal(before, lattice.inner_points):
            numbers = lattice.numbers_now(before, len(self._evsim_amounts.spreading))
            self._evsim_amounts.renumber(numbers, lattice.size)
            for source in self._evsim_sources.values():
                source.cells = numbers[source.cells]
        self._evsim_inner_points = lattice.inner_points
        return lattice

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

    def _evsim_layers(self) -> Floats:
        """`values` for each of the lattice's layers."""
        lattice, amounts = self._evsim_lattice, self._evsim_grid.read(self._evsim_now())
        return np.bincount(lattice.cells, amounts).reshape(-1, *lattice.shape)  # type: ignore[return-value]

    def _evsim_optical_depths(self, eye: Floats, ends: Floats) -> Floats:
        lattice, spans, depths = self._evsim_lattice, ends - eye, np.zeros(len(ends))
        for batch in batches(len(ends), sum(lattice.shape)):
            line, middles, shares = lattice.stretches(eye, spans[batch])
            # Lower by a step, or a point just under a floor would count as on it.
            points = eye + spans[batch][line] * middles[:, None] - (0, 0, STEP)
            pieces = lattice.locate(points[:, :2], lattice.layers(points))
            pieces, which = np.unique(pieces, return_inverse=True)
            depths[batch] = np.bincount(line, self.__read(pieces)[which] * shares)
        return self.extinction * depths * norm(spans)

    def __read(self, pieces: Rows) -> Floats:
        amounts = self._evsim_grid.read(self._evsim_now(), pieces)
        return amounts / self._evsim_lattice.shares[pieces]

    def __add(self, cells: Rows, amounts: Floats, rates: Floats) -> None:
        self._evsim_grid.add(self._evsim_now(), cells, amounts, rates)

    def __point(self, at: Any) -> Vector:
        physics, z = self._evsim_physics, self.z
        if isinstance(at, tuple | list | np.ndarray) and len(at) == 3:
            at, z = at[:2], checks.number(at[2], "The z of at")
        x, y = point_of(physics.world._evsim, at, physics.space)
        if isinstance(at, Agent) and len(self._evsim_lattice.heights) > 1:
            z = places(physics, [at], z)[0].item(2)
        return x, y, z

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
        if key in self._evsim_sources:
            now = self._evsim_now()  # First, as after a checkpoint it may renumber the sources.
            source = self._evsim_sources.pop(key)
            body, weights = source.body, source.weights
            self._evsim_grid.add(now, source.cells, 0 * weights, -source.rate * weights)
            if not self._evsim_sources:
                self._evsim_follow_sources()  # It clears what rounding left of the rates.
            self._evsim_physics.notify("emission ended", self, (body.x, body.y, body.z))

    def _evsim_follow_sources(self) -> None:
        sources = [*self._evsim_sources.values()]
        points = places(self._evsim_physics, [source.body for source in sources])[0]
        cells, weights = self._evsim_lattice.around(points)
        for source, *place in zip(sources, cells, weights, strict=True):
            source.cells, source.weights = place
        rates = weights * np.array([source.rate for source in sources])[:, None]
        self._evsim_grid.set_rates(self._evsim_now(), cells.ravel(), rates.ravel())


class _Source:
    def __init__(self, body: Body, rate: float, cells: Rows, weights: Floats) -> None:
        self.body, self.rate, self.cells, self.weights = body, rate, cells, weights


class _Fields(Haze):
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

    def optical_depths(self, eye: Floats, ends: Floats) -> Floats:
        each = (field._evsim_optical_depths(eye, ends) for field in self.fields if field.extinction)
        return sum(each, np.zeros(len(ends)))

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
