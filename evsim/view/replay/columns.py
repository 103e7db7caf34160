"""The agents of either kernel, read a whole family at a time."""

import dis
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, lru_cache
from inspect import get_annotations
from itertools import pairwise
from operator import attrgetter
from types import CodeType, FunctionType, SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evsim.engine.interface import AnyKernel
from evsim.engine.kernel.state import Family
from evsim.engine.read_only import read_only
from evsim.model.look import Look
from evsim.view.replay.catalog import Catalog, is_shown, plain
from evsim.view.replay.shown import Region

Column = NDArray[Any]

_BUILT_IN = ("id", "x", "y")
_NUMBERS = (int, float, bool, "int", "float", "bool")


class Members:
    """Some members of a family, in id order. It is valid until the run goes on."""

    def __init__(self, kernel: AnyKernel, family: Family) -> None:
        self.family = family
        self._kernel = kernel
        self._rows: Any = slice(None)  # Among all the members, with those of its subclasses.
        self._whole: dict[str, Column] = {}

    def __len__(self) -> int:
        return len(self["id"])

    def __getitem__(self, field: str) -> Column:
        """Numbers, or else an array of objects."""
        if field not in self._whole:
            self._whole[field] = self._read(field)
        column: Column = self._whole[field][self._rows]
        return column

    @property
    def fields(self) -> list[str]:
        """Those that the page lists."""
        family = self.family
        names = (n for n in family.fields.names if is_shown(n, family.levels))
        return [n for n in names if not isinstance(getattr(family.cls, n, None), property)]

    def keep(self, wanted: Column) -> None:
        self._rows = np.arange(self._kernel.population.count(self.family))[self._rows][wanted]

    def shown(self, field: str) -> Column:
        """Numbers that the page can hold as they are, or else values as it spells them."""
        column = self[field]
        if column.dtype.kind in "bf" or (column.dtype.kind == "i" and (abs(column) < 2**53).all()):
            return column
        values = column.tolist()
        spelled = {key: plain(value) for key, value in {id(v): v for v in values}.items()}
        return np.array([spelled[id(value)] for value in values], object)

    def looks(self, catalog: Catalog) -> Column:
        """The number of each one's look."""
        catalog.family(self.family)
        style = catalog.styles[self.family]
        with read_only(self._kernel.world, "A look"):
            if self._kernel.population.tracker is None:  # Else each may have a zone of its own.
                if style is None or isinstance(style, Look):
                    return np.full(len(self), catalog.default_looks[self.family])
                # If it fails, it fails again below, where the error can name the agent.
                with suppress(Exception):
                    if (looks := self._looks_by_fields(catalog, style)) is not None:
                        return looks
            return np.array([catalog.look(each._evsim) for each in self._agents[self._rows]], int)

    def _looks_by_fields(self, catalog: Catalog, style: Callable[..., Look]) -> Column | None:
        """Speed: a function that only reads fields is called once for all who have the same."""
        names = fields_read(style.__code__) if type(style) is FunctionType else None
        if names is None or not {*names} <= {*_BUILT_IN, *self.family.fields.names}:
            return None
        kinds, one_of = np.zeros(len(self), int), np.zeros(1, int)
        for name in names:
            column = self[name]
            if column.dtype == object:
                column = np.array([*map(id, column)])
            distinct, codes = np.unique(column, return_inverse=True)
            if name != names[0]:
                distinct, codes = np.unique(kinds * len(distinct) + codes, return_inverse=True)
            kinds, one_of = codes, np.empty(len(distinct), int)
            one_of[kinds] = np.arange(len(kinds))
        rows = zip(*(self[name][one_of].tolist() for name in names), strict=True) if names else [()]
        world = self._kernel.world
        looks = [style(SimpleNamespace(**dict(zip(names, r, strict=True))), world) for r in rows]
        distinct_looks = {id(look): look for look in looks}
        if not all(isinstance(look, Look) for look in distinct_looks.values()):
            return None
        numbers = {key: catalog.number(look, self.family) for key, look in distinct_looks.items()}
        return np.array([numbers[id(look)] for look in looks])[kinds]

    @cached_property
    def _agents(self) -> Column:
        return np.fromiter(self._kernel.world.agents(self.family.cls), object)

    def _read(self, field: str) -> Column:
        if field in _BUILT_IN or _is_declared_a_number(self.family, field):
            with suppress(ValueError):  # Some hold a list.
                column: Column = self._kernel.population.values(self.family, field)
                if column.ndim == 1 and column.dtype.kind in "bif":
                    return column
        return np.fromiter(map(attrgetter(field), self._agents), object)


def everybody(kernel: AnyKernel, region: Region | None = None) -> list[Members]:
    """Each living agent in the region once, under its own family."""
    found: list[Members] = []
    for family in sorted(kernel.matrix.families, key=lambda family: -len(family.lineage)):
        below = [each["id"] for each in found if family in each.family.lineage]
        if kernel.population.count(family) > sum(map(len, below)):
            found.append(members := Members(kernel, family))
            if below:
                members.keep(~np.isin(members["id"], np.concatenate(below)))
    if region is not None:
        x0, y0, x1, y1 = region
        for members in found:
            x, y = members["x"], members["y"]
            members.keep((x0 <= x) & (x <= x1) & (y0 <= y) & (y <= y1))
    return sorted(filter(len, found), key=lambda members: members.family.number)


@lru_cache(256)
def fields_read(code: CodeType) -> tuple[str, ...] | None:
    """The attributes that it reads from its first argument. None if it has any other use for it."""
    if not code.co_argcount or (agent := code.co_varnames[0]) in code.co_cellvars:
        return None
    names: dict[str, None] = {}
    for step, following in pairwise(dis.get_instructions(code)):
        if "FAST" in step.opname:
            # From Python 3.13, one instruction may name two variables.
            *others, last = step.argval if isinstance(step.argval, tuple) else [step.argval]
            is_read = "LOAD_FAST" in step.opname and following.opname == "LOAD_ATTR"
            if agent in others or (last == agent and not is_read):
                return None
            if last == agent:
                names[following.argval] = None
    return None if {"locals", "vars", "eval"} & {*code.co_names} else tuple(names)


def _is_declared_a_number(family: Family, field: str) -> bool:
    """numpy would turn the members of an IntEnum into mere numbers."""
    if field not in family.fields.required:
        return type(family.fields.shared.get(field)) in _NUMBERS
    declared = (get_annotations(base).get(field) for base in family.cls.__mro__)
    return next(filter(None, declared), None) in _NUMBERS
