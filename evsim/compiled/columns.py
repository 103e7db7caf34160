"""Where a family's fields lie in its agents' rows."""

from inspect import getattr_static
from typing import NamedTuple

from evsim.compiled.kinds import Kind, kind_of, kind_of_value
from evsim.compiled.layout import AgentState, fields, sizeof
from evsim.model import checks
from evsim.model.agent import READ_ONLY, Agent
from evsim.model.errors import ModelError

_BUILT_IN = {"heading": Kind(float), "idle": Kind(float, optional=True)}
_OPERATORS = ("__eq__", "__bool__", "__len__", "__getattr__", "__getattribute__", "__setattr__")


class Column(NamedTuple):
    kind: Kind
    offset: int


def lay_out(family: type[Agent], decides: bool) -> tuple[dict[str, Column], int]:
    """The fields that compiled code can hold, and the size of a row. Others stay in Python.

    A plain class attribute gets a column too, because Python lets one agent override it.
    """
    for name in _OPERATORS:
        if getattr(family, name, None) is not getattr(Agent, name, None):
            raise ModelError(
                f"{family.__name__} defines {name}, which compiled code cannot honour. "
                "Make it an ordinary method."
            )
    header = fields(AgentState)
    columns = {name: Column(kind, header[name].offset) for name, kind in _BUILT_IN.items()}
    size = sizeof(AgentState) if decides else header["next_decision"].offset
    declared = checks.annotated(family)
    for name in dict.fromkeys([*declared, *dir(family)]):
        if name in columns or name.startswith(("__", "_evsim")) or name in READ_ONLY:
            continue
        if isinstance(value := getattr_static(family, name, ...), property):
            continue
        plain = value is None or kind_of_value(value)
        if (name in declared or plain) and (kind := kind_of(family, name, value)):
            columns[name] = Column(kind, size)
            size += 8
    return columns, size
