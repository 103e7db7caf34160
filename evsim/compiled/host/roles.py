"""Changes of family: what each does to an agent's fields, and the families that it has had."""

from collections.abc import Iterator
from copy import deepcopy
from ctypes import addressof, c_int64
from typing import Any

from evsim.compiled import layout
from evsim.compiled.columns import SharedColumns
from evsim.compiled.host.family import CompiledFamily
from evsim.compiled.host.introspection import python_fields
from evsim.compiled.host.limits import unsupported
from evsim.compiled.host.memory import Memory, view

Former = frozenset[CompiledFamily]


class Roles:
    """Only a run whose agents can change their family has these."""

    def __init__(self, memory: Memory, columns: SharedColumns, families: list[CompiledFamily]):
        self.columns = columns
        self._memory = memory
        self._families = families
        self._roles: list[tuple[CompiledFamily, Former]] = []  # By number.
        self._addresses: dict[tuple[CompiledFamily, Former], int] = {}
        self._defaults: dict[CompiledFamily, int] = {}

    def add_family(self, new: CompiledFamily) -> None:
        """Its template has the class's values so far. An agent's own are only its fields'."""
        raw, memory, first = new.raw, self._memory, (self._families or [new])[0]
        raw.pool, raw.labels, raw.references = (
            first.raw.pool,
            first.raw.labels,
            first.raw.references,
        )
        every = [column for columns in self.columns.by_name.values() for column in columns]
        memory.fill(raw.references, [column.offset for column in every if column.kind.is_agent])
        words: Any = (c_int64 * (new.row_bytes // 8)).from_address(raw.template)
        names = {column.offset // 8: name for name, column in new.columns.items()}
        places = range(layout.sizeof(layout.AgentState) // 8, len(words))
        for place in places:
            if place not in names or names[place] in new.fields.required:
                words[place] = layout.ABSENT
        self._defaults[new] = memory.store(words[:])
        for place in places:
            if names.get(place) not in new.fields.names:
                words[place] = layout.ABSENT
        view(layout.AgentState, raw.template).role = self._role(new, frozenset())

    def names_of(self, number: int) -> tuple[str, ...]:
        """Of a role: those of all its families, for the statistics."""
        family, _ = self._roles[number]
        return tuple(dict.fromkeys([*self.former_names(number), *family.family.names]))

    def former_names(self, number: int) -> list[str]:
        return sorted({name for each in self._roles[number][1] for name in each.family.names})

    def add_change(self, role_at: int, new: CompiledFamily) -> CompiledFamily:
        """Gives the family that it leaves."""
        role, memory = view(layout.Role, role_at), self._memory
        old, former = self._roles[int(role.number)]
        for each in (old, *former):
            _check_fields_agree(each, new)
        resets, required = [], []
        for name in new.fields.names:
            column = new.columns.get(name)
            if name in old.fields.names and name != "idle":
                continue
            if name in new.fields.required:
                required.append(column.offset if column else layout.UNSET)
            elif column:
                word = c_int64.from_address(new.raw.template + column.offset).value
                resets += [column.offset, word]
        change = memory.new(
            layout.Change,
            family=addressof(new.raw),
            role=self._role(new, former | {old}),
            has_python_fields=any([*_for_python(old), *_for_python(new)]),
        )
        memory.fill(change.resets, resets)
        memory.fill(change.required, required)
        memory.append(role.changes, addressof(change))
        return old

    def _role(self, family: CompiledFamily, former: Former) -> int:
        if (family, former) not in self._addresses:
            number, defaults = len(self._roles), self._defaults[family]
            raw = self._memory.new(layout.Role, number=number, defaults=defaults)
            self._addresses[family, former] = addressof(raw)
            self._roles.append((family, former))
        return self._addresses[family, former]


def change_python_fields(agent: Any, new: CompiledFamily) -> None:
    """Just before it joins that family."""
    old, own = agent._evsim.compiled, python_fields(agent)
    own.update({name: getattr(agent, name) for name in _for_python(old) if hasattr(agent, name)})
    for name in _for_python(new):
        if name not in old.fields.names and name not in new.fields.required:
            own[name] = deepcopy(getattr(new.cls, name))


def _for_python(family: CompiledFamily) -> Iterator[str]:
    for name in family.fields.names:
        if name not in family.columns and not isinstance(getattr(family.cls, name, None), property):
            yield name


def _check_fields_agree(old: CompiledFamily, new: CompiledFamily) -> None:
    def has(family: CompiledFamily, name: str) -> bool:
        return name in family.fields.names or hasattr(family.cls, name)

    what = f"let a {old.cls.__name__} become a {new.cls.__name__}"
    for name in old.columns | new.columns:
        a, b = old.columns.get(name), new.columns.get(name)
        if has(old, name) and has(new, name) and not (a and b and a.offset == b.offset):
            first, second = (column.kind if column else "no plain field" for column in (a, b))
            raise unsupported(
                f"{what}, as {name} is {first} in one and {second} in the other",
                "Give it one type in both",
            )
    if old.has_slots or new.has_slots:
        raise unsupported(f"{what}, as one has __slots__", "Leave those out")
