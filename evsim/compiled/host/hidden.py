"""Agents as Python sees them: hidden subclasses of the modeller's, with their fields in rows.

Speed: a class is slow to make, so runs share them. Each is made from its key alone, and finds all
else through the agent, whose family may be another run's.
"""

from copy import deepcopy
from ctypes import addressof, c_int64
from operator import attrgetter
from typing import Any, NamedTuple, NoReturn
from weakref import WeakValueDictionary

from evsim.compiled import layout
from evsim.compiled.host.family import CompiledFamily
from evsim.compiled.host.introspection import (
    AgentVars,
    SkipInitSubclass,
    metaclass_for,
    python_fields,
)
from evsim.compiled.host.memory import c_type
from evsim.compiled.host.views import HEADER_BYTES, AgentView
from evsim.engine.time.step_time import plain, share_of_now
from evsim.model.errors import ModelError


class _Key(NamedTuple):
    family: int  # The id of its class, as a checkpoint's copy equals its original.
    # Of each: the name, the offset, whether it has floats, and whether it is read as it is.
    columns: tuple[tuple[str, int, bool, bool], ...]
    copied: tuple[str, ...]
    optional: tuple[str, ...]
    taken: frozenset[str]
    is_stepped: bool


# Weak, or a class that the modeller has replaced would stay among its base's subclasses.
_views: WeakValueDictionary[tuple[int, frozenset[int]], type] = WeakValueDictionary()
_proxies: WeakValueDictionary[_Key, type] = WeakValueDictionary()


def classes_of(family: CompiledFamily) -> tuple[Any, Any]:
    """Its view, and its proxy, which keeps the modeller's fields in the row."""
    if family.classes is None:
        columns = tuple(
            (name, offset, kind.base is float, kind.base in (int, float) and not kind.optional)
            for name, (kind, offset) in family.columns.items()
        )
        key = _Key(
            id(family.cls),
            columns,
            tuple(family.fields.copied),
            tuple(filter(family.is_optional, family.shared.by_name)) if family.shared else (),
            frozenset(family.taken),
            family.step_times is not None,
        )
        row = family.row_bytes, frozenset(offset for _, offset, floats, _ in columns if floats)
        view: Any
        if (view := _views.get(row)) is None:
            view = _views[row] = _new_view(*row)
        if (proxy := _proxies.get(key)) is None:
            proxy = _proxies[key] = _new_proxy(family.cls, key)
        family.classes, family.row_at = (view, proxy), view.from_address
        family.hidden.append(proxy)
    return family.classes


def placeholder(cls: type) -> type:
    """The class of a loaded agent until `Proxies.adopt`, which needs the same slots."""
    return type(cls.__name__, (SkipInitSubclass, cls), _hidden(cls))


def _new_view(size: int, floats: frozenset[int]) -> type:
    offsets = range(HEADER_BYTES, size, 8)
    slots = [(f"at_{offset}", c_type(float if offset in floats else int)) for offset in offsets]
    return type(AgentView.__name__, (AgentView,), {"_fields_": slots, "__slots__": ()})


def _new_proxy(cls: type, key: _Key) -> type:
    members = {
        **_hidden(cls),
        "__class__": property(lambda agent: cls),
        "__dict__": property(AgentVars, _replace_fields),
        "__dir__": lambda agent: [*{*dir(cls), *vars(agent)}],
        "__reduce_ex__": _refuse_to_copy,
        "_evsim_place": property(_read_place, _set_place),
        **{name: _PythonField(name) for name in key.copied},
        **{column[0]: _field(*column, key.is_stepped) for column in key.columns},
        **{name: _optional_field(name) for name in key.optional},
    }
    proxy: type = metaclass_for(cls)(cls.__name__, (SkipInitSubclass, cls), members)
    for name in key.taken:
        type.__setattr__(proxy, name, _class_attribute(proxy, name))
    return proxy


def _hidden(cls: type) -> dict[str, Any]:
    name = f"{cls.__qualname__}.<locals>.compiled"
    return {"__slots__": ("_evsim",), "__module__": cls.__module__, "__qualname__": name}


def _field(name: str, offset: int, has_floats: bool, is_direct: bool, is_stepped: bool) -> property:
    slot = name if offset < HEADER_BYTES else f"at_{offset}"

    def get(agent: Any) -> Any:
        family, word = agent._evsim.compiled, c_int64.from_address(addressof(agent._evsim) + offset)
        return family.codec.decode(family.columns[name].kind, word.value)

    def put(agent: Any, value: Any) -> None:
        row = agent._evsim
        if has_floats and type(value) is float:
            setattr(row, slot, value)
        else:
            c_int64.from_address(addressof(row) + offset).value = row.compiled.encode(name, value)

    field = property(attrgetter(f"_evsim.{slot}") if is_direct else get, put)
    return _keeping_step_times(name, field) if has_floats and is_stepped else field


def _keeping_step_times(name: str, field: Any) -> property:
    """A StepTime comes back out of a field as it went in, as it does in a plain run."""
    read, write = field.fget, field.fset

    def get(agent: Any) -> Any:
        value, kept = read(agent), agent._evsim.compiled.step_times
        return time if kept and (time := kept.get((agent.id, name))) == value else value

    def put(agent: Any, value: Any) -> None:
        write(agent, value)
        kept = agent._evsim.compiled.step_times
        if share_of_now(value):
            kept[agent.id, name] = value
        elif kept:
            kept.pop((agent.id, name), None)

    return property(get, put)


def _optional_field(name: str) -> property:
    def columns_in(family: Any) -> Any:
        return [family.columns[name]] if name in family.columns else family.shared.by_name[name]

    def get(agent: Any) -> Any:
        family = agent._evsim.compiled
        for kind, offset in columns_in(family):
            if (word := c_int64.from_buffer(agent._evsim, offset).value) != layout.ABSENT:
                return family.codec.decode(kind, word)
        own = python_fields(agent)
        return own[name] if name in own else getattr(family.cls, name)

    def put(agent: Any, value: Any) -> None:
        family = agent._evsim.compiled
        if name in family.columns:
            family.encode(name, value)  # It refuses one that does not fit.
        is_stored = False
        for kind, offset in columns_in(family):
            word = None if is_stored else family.codec.encode(kind, plain(value))
            is_stored |= word is not None
            stored = layout.ABSENT if word is None else word
            c_int64.from_buffer(agent._evsim, offset).value = stored
        if not is_stored:
            python_fields(agent)[name] = value

    return property(get, put)


def _class_attribute(proxy: type, name: str) -> property:
    def put(agent: Any, value: Any) -> None:
        if isinstance(inherited := getattr(agent.__class__, name), property):
            return inherited.__set__(agent, value)
        raise ModelError(
            f"{agent!r} cannot have a {name} of its own: compiled code takes it from the class. "
            "Use fields that are numbers, text, enums or agents, or a subclass."
        )

    return property(lambda agent: getattr(super(proxy, agent), name), put)


class _PythonField:
    """A mutable default, copied when first read, as compiled code may have spawned the agent."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, agent: Any, owner: type) -> Any:
        if agent is None:
            return getattr(owner, self._name)  # It answers as the family does.
        default = agent._evsim.family.fields.copied[self._name]
        return python_fields(agent).setdefault(self._name, deepcopy(default))


def _read_place(agent: Any) -> tuple[str, str] | None:
    state = agent._evsim
    return state.family.kernel.runtime.places.name_of(state.place) if state.place else None


def _set_place(agent: Any, place: tuple[str, str] | None) -> None:
    row, places = agent._evsim, agent._evsim.family.kernel.runtime.places
    row.place = 0 if place is None else addressof(places.at(*place))


def _replace_fields(agent: Any, fields: Any) -> None:
    if not (isinstance(fields, AgentVars) and fields["_evsim"] is agent._evsim):  # As after |=.
        raise ModelError(f"{agent!r}.__dict__ cannot be replaced in a compiled run. Use update.")


def _refuse_to_copy(agent: Any, protocol: int) -> NoReturn:
    raise ModelError(f"{agent!r} lives in compiled memory and cannot be copied or pickled.")
