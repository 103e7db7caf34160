"""Where a family's fields lie in its agents' rows."""

from inspect import getattr_static
from typing import NamedTuple

from evsim.compiled.kinds import Kind, kind_of, kind_of_value
from evsim.compiled.layout import AgentState, Particulars, fields, sizeof
from evsim.model import checks
from evsim.model.agent import READ_ONLY, Agent
from evsim.model.errors import ModelError

_BUILT_IN = {"heading": Kind(float), "idle": Kind(float, optional=True)}
_OPERATORS = ("__eq__", "__bool__", "__len__", "__getattr__", "__getattribute__", "__setattr__")
_NEVER = {*vars(Agent), "__annotations__"}  # Speed: each family has these, and none is a field.


class Column(NamedTuple):
    kind: Kind
    offset: int


class SharedColumns:
    """Where agents can change their family, a field has one place in the rows of all families."""

    def __init__(self, words: int) -> None:
        self.by_name: dict[str, list[Column]] = {}  # One for each kind that the name has.
        self.row_bytes = sizeof(AgentState) + 8 * words
        self._used = sizeof(AgentState)

    def offset_of(self, family: type[Agent], name: str, kind: Kind) -> int:
        kind = Kind(Agent, True) if kind.is_agent else kind
        for column in self.by_name.get(name, ()):
            if column.kind == kind:
                return column.offset
        if self._used == self.row_bytes:
            raise ModelError(
                f"A compiled run whose agents change their family has no room left for "
                f"{family.__name__}.{name}. Name {family.__name__} in the model's rows or setup."
            )
        self.by_name.setdefault(name, []).append(Column(kind, self._used))
        self._used += 8
        return self._used - 8


def lay_out(
    family: type[Agent], decides: bool, shared: SharedColumns | None = None
) -> tuple[dict[str, Column], int]:
    """The fields that compiled code can hold, and the size of a row. Others stay in Python.

    A plain class attribute gets a column too, because Python lets one agent override it.
    """
    own = {name for base in family.__mro__ if base not in (Agent, object) for name in vars(base)}
    for name in _OPERATORS:
        if name in own and getattr(family, name, None) is not getattr(Agent, name, None):
            raise ModelError(
                f"{family.__name__} defines {name}, which compiled code cannot honour. "
                "Make it an ordinary method."
            )
    header = fields(AgentState)
    columns = {name: Column(kind, header[name].offset) for name, kind in _BUILT_IN.items()}
    size = header["role" if decides else "next_decision"].offset
    declared = checks.annotated(family)
    for name in dict.fromkeys([*declared, *sorted({*own, *vars(Agent)} - _NEVER)]):
        if name in columns or name.startswith(("__", "_evsim")) or name in READ_ONLY:
            continue
        if isinstance(value := getattr_static(family, name, ...), property):
            continue
        plain = value is None or kind_of_value(value)
        if (name in declared or plain) and (kind := kind_of(family, name, value)):
            columns[name] = Column(kind, shared.offset_of(family, name, kind) if shared else size)
            size += 8
    size += 0 if decides else sizeof(Particulars)
    return columns, shared.row_bytes if shared else size
