"""Samples of the fields that `Model(record=...)` names."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from enum import Enum
from functools import partial
from itertools import repeat
from numbers import Integral, Real
from operator import attrgetter
from typing import Any

import numpy as np

from evsim.engine.history.spool import BlockSpool, Columns
from evsim.engine.history.table import Table
from evsim.engine.read_only import read_only
from evsim.engine.time.ticks import show
from evsim.engine.world import World
from evsim.model.agent import Agent
from evsim.model.errors import ModelError, add_context
from evsim.model.record import AGENT_COLUMNS

_AS_THEY_ARE = {int, str, bool, type(None)}
_ID, _FAMILY = attrgetter("id"), attrgetter("__class__.__name__")
Rows = Sequence[tuple[Any, ...]] | Columns


class AgentSamples:
    """Its rows hold only what a spool can. Bytes there stand for a place in `members`."""

    def __init__(self, record: Mapping[type[Agent], Sequence[str]]) -> None:
        self._record = record
        self._fields = [*dict.fromkeys(name for names in record.values() for name in names)]
        self.members: list[Enum] = []  # Each enum member that has been sampled.
        self._codes: dict[int, bytes] = {}
        self.rows: BlockSpool[Any] = BlockSpool(partial(_restored, self.members))
        self.last: list[Any] = []  # Of a sample off the grid, dropped if the run goes on.

    def read(self, world: World) -> Rows:
        """A row for each agent now, in id order."""
        now = world.now
        found: dict[int, tuple[str, dict[str, Any]]] = {}
        for family, names in self._record.items():
            if len(self._record) == 1:  # Speed: there is nothing to merge.
                return self._rows(world, family, self._fields)
            for _, id, kind, *values in self._rows(world, family, names):
                found.setdefault(id, (kind, {}))[1].update(zip(names, values, strict=True))
        return [
            (now, id, kind, *map(values.get, self._fields))
            for id, (kind, values) in sorted(found.items())
        ]

    def keep(self, rows: Rows) -> None:
        self.rows.extend(rows)

    def table(self) -> Table:
        last = [_restored(self.members, row) for row in self.last]
        return Table([*AGENT_COLUMNS, *self._fields], self.rows, last)

    def code(self, member: Enum) -> bytes:
        if id(member) not in self._codes:
            self._codes[id(member)] = b"%d" % len(self.members)
            self.members.append(member)
        return self._codes[id(member)]

    def _rows(self, world: World, family: type[Agent], names: Sequence[str]) -> Rows:
        """For each member: the time, its id, the name of its family, and those fields."""
        population = world._evsim.population
        if columns := population.plain_columns(world._evsim.matrix.family(family), names):
            return Columns(len(columns[0]), [float(world.now), *columns])
        with read_only(world, "A recorded field"):
            agents = world.agents(family)
            fields = [self._column(world, agents, name) for name in names]
        parts = map(_ID, agents), map(_FAMILY, agents), *fields
        return [*zip(repeat(world.now), *parts, strict=False)]

    def _column(self, world: World, agents: list[Agent], name: str) -> list[Any]:
        values: list[Any] = []
        try:
            for agent in agents:
                value = getattr(agent, name)
                kind = type(value)  # Speed: most values spare themselves the call.
                is_plain = kind in _AS_THEY_ARE or (kind is float and value == value)
                values.append(value if is_plain else self._stored(value))
        except Exception as error:
            time = show(world._evsim.clock.tick)
            add_context(error, f"in recording {name} of {agents[len(values)]!r} at time {time}")
            raise
        return values

    def _stored(self, value: Any) -> Any:
        """A copy that no later change can reach."""
        if type(value) in _AS_THEY_ARE:
            return value
        if type(value) is float:
            return value if value == value else None
        if isinstance(value, Enum):
            return self.code(value)
        if isinstance(value, Agent):
            return value.id
        if isinstance(value, np.ndarray | np.bool_):
            return self._stored(value.tolist())
        if isinstance(value, Real | Decimal):
            return int(value) if isinstance(value, Integral) else self._stored(float(value))
        if isinstance(value, Mapping | tuple | list | deque | set | frozenset):
            return _each(self._stored, value)
        if isinstance(value, type):
            return value.__name__
        kind: Any = type(value)
        if kind.__repr__ is object.__repr__ and kind.__str__ is object.__str__:
            raise ModelError(
                f"A {type(value).__name__} cannot be recorded. Give the family a property that "
                "makes a number or text of it, and record that."
            )
        return str.__str__(str(value))


def _restored(members: Sequence[Enum], value: Any) -> Any:
    if type(value) is bytes:
        return members[int(value)]
    if type(value) is float or type(value) in _AS_THEY_ARE:
        return value
    return _each(partial(_restored, members), value)


def _each(convert: Callable[[Any], Any], items: Any) -> Any:
    if isinstance(items, Mapping):
        return {convert(key): convert(item) for key, item in items.items()}
    kind: Any = next((kind for kind in (tuple, set, frozenset) if isinstance(items, kind)), list)
    return kind(map(convert, items))
