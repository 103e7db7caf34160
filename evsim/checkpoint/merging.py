"""Comparing a saved model with a changed one, through the functions and objects that they hold.

Each difference is taken, or is the run's own state and is kept, or is refused by name. `base` is
the same part of the model as it is built now with the saved parameters. With it, that choice is
exact. Without it, the choice goes by the part's `Role`.
"""

from collections import deque
from collections.abc import Callable
from copy import copy
from types import FunctionType
from typing import Any, NoReturn

from evsim.checkpoint.parts import WHOLE, Parts, Role, is_foreign, kind_of, put
from evsim.inspection.files import is_evsims
from evsim.inspection.usage import ABSENT
from evsim.model.errors import ModelError
from evsim.model.interaction import Interaction

UNKNOWN: Any = object()


class Merge:
    def __init__(self, parts: Parts) -> None:
        self.changes: list[tuple[Callable[[Any], object], Any]] = []
        self._parts = parts
        self._merged: dict[tuple[int, int], tuple[Any, ...]] = {}
        self._taken: list[tuple[Any, Any]] = []  # The kinds of each old value and of the new.
        self._cells: dict[int, Any] = {}  # The saved run's, by the id of the new model's.
        self._in_setup = self._only_looking = False

    def in_place(self, old: Any, base: Any, new: Any, name: str) -> None:
        self._merge(old, base, new, name, Role.PARAMETER)

    def setup(self, old: Any, base: Any, new: Any) -> None:
        """Its timers may read its variables, but only one that a row has too may change."""
        self._in_setup = True
        self._merge(old, base, new, "setup", Role.FIXED)

    def apply(self) -> None:
        for change, value in self.changes:
            change(self._with_saved_variables(value))

    def pass_on(self, own: Any, models: Any) -> None:
        """Give a run's own copy of an interaction the changes that were made to the model's."""
        kind = type(own)
        if own is not models and kind is type(models) and any(map(is_evsims, kind.__mro__)):
            for name, value in self._parts.assigned.get(id(models), {}).items():
                put(own, name, value)
            for name, value in getattr(models, "__dict__", {}).items():
                self.pass_on(vars(own).get(name), value)

    def _merge(self, old: Any, base: Any, new: Any, name: str, role: Role) -> Any:
        """What should stand where `old` does. Changes within it are put off until `apply`."""
        if old is new or base is new or (base is UNKNOWN and role is Role.STATE):
            return old
        if (key := (id(old), id(new))) in self._merged:
            return self._merged[key][0]
        kind, other = kind_of(old), kind_of(new)
        if kind is None or other is None or (kind == other and kind[0] == WHOLE):
            return old
        if is_foreign(old) and not self._only_looking:
            return self._choose(old, base, new, name, role) if self._differ(old, new) else old
        if kind != other or (base is not UNKNOWN and kind_of(base) != kind):
            return self._choose(old, base, new, name, role)
        self._merged[key] = old, new  # Both are kept, so that no id is used twice.
        if isinstance(old, FunctionType):
            pairs = zip(new.__closure__ or (), old.__closure__ or (), strict=True)
            self._cells |= {id(theirs): ours for theirs, ours in pairs}
        self._merged[key] = self._merge_parts(old, base, new, name, role), old, new
        return self._merged[key][0]

    def _merge_parts(self, old: Any, base: Any, new: Any, name: str, role: Role) -> Any:
        before, after = self._parts.of(old, role), self._parts.of(new, role)
        between = None if base is UNKNOWN else self._parts.of(base, role)
        # An interaction has only the parameters that it was given. Other objects may hold caches.
        given = isinstance(old, Interaction)
        replaced = {}
        for label in {**before, **after} if given else [each for each in after if each in before]:
            unset = self._parts.unset(old, label)
            part = before.get(label, unset)
            was = UNKNOWN if between is None else between.get(label, unset).value
            place = f"{name}, {label}" if isinstance(label, str) else name
            value = self._merge(part.value, was, after.get(label, unset).value, place, part.role)
            if value is part.value:
                continue
            if part.set is None:
                replaced[label] = value
            else:
                self.changes.append((part.set, value))
        if not replaced:
            return old
        if type(old) is tuple:
            return tuple(replaced.get(at, item) for at, item in enumerate(old))
        return new

    def _choose(self, old: Any, base: Any, new: Any, name: str, role: Role) -> Any:
        if self._only_looking:
            return new
        if base is not UNKNOWN:
            if not self._differ(base, new):
                return old
            if self._differ(old, base):
                _refuse(
                    name,
                    f"the saved run has {_show(old)}, but its parameters now give {_show(base)}. "
                    "The run has changed it, or a file that model() reads was edited",
                )
            role = Role.PARAMETER if self._in_setup else role
        elif role is Role.EITHER:
            if isinstance(new, list | dict | set | deque) and not new:
                return old
            _refuse(
                name,
                "it differs from the saved run's, and may be a parameter or the run's own state. "
                "Give a parameter as a tuple or a frozen dataclass, or use evsim resume --set",
            )
        elif self._in_setup and (kind_of(old), kind_of(new)) not in self._taken:
            role = Role.FIXED
        if role is Role.FIXED:
            _refuse(
                name,
                f"it was {_show(old)} and is now {_show(new)}, which comes too late for a run that "
                "has begun. Build the model with that as it was",
            )
        self._taken.append((kind_of(old), kind_of(new)))
        return new

    def _differ(self, one: Any, other: Any) -> bool:
        look = copy(self)
        look.changes, look._merged, look._cells, look._only_looking = [], {}, {}, True
        return look._merge(one, one, other, "", Role.PARAMETER) is not one or bool(look.changes)

    def _with_saved_variables(self, value: Any) -> Any:
        """A new function shares the variables that the saved run's functions share."""
        if not (isinstance(value, FunctionType) and value.__closure__):
            return value
        cells = tuple(self._cells.get(id(cell), cell) for cell in value.__closure__)
        twin = FunctionType(value.__code__, value.__globals__, None, value.__defaults__, cells)
        twin.__kwdefaults__ = value.__kwdefaults__
        return twin


def _refuse(name: str, why: str) -> NoReturn:
    raise ModelError(f"A fork cannot change {name}: {why}.")


def _show(value: Any) -> str:
    if isinstance(value, FunctionType):
        return f"the code of {value.__name__}"
    return "not given" if value is ABSENT else f"{value!r:.60}"
