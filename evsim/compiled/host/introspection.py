"""What `type(agent)` and `vars(agent)` give in a compiled run, where the fields lie in a row."""

from collections.abc import Iterator, MutableMapping
from typing import Any

from evsim.model.agent import Agent
from evsim.model.errors import ModelError

# The agent's real dictionary, which holds what is for Python only.
python_fields = vars(Agent)["__dict__"].__get__


class SkipInitSubclass:
    """As a first base, it keeps a family's `__init_subclass__` from hearing of the subclass."""

    def __init_subclass__(cls) -> None:
        pass


def metaclass_for(cls: type) -> Any:
    """That of a hidden subclass, which answers as `cls` does to everything but `is`."""

    class Forwarding(type(cls)):  # type: ignore[misc]
        def __new__(meta, *definition: Any) -> Any:
            return type.__new__(meta, *definition)

        def __init__(self, *definition: Any) -> None:
            pass

        def __eq__(self, other: object) -> bool:
            return other is self or other == cls

        def __hash__(self) -> int:
            return hash(cls)

        def __repr__(self) -> str:
            return repr(cls)

        def __getattribute__(self, name: str) -> Any:
            return getattr(cls, name)

        def __setattr__(self, name: str, value: Any) -> None:
            setattr(cls, name, value)

        def __delattr__(self, name: str) -> None:
            delattr(cls, name)

        def __instancecheck__(self, value: object) -> bool:
            return isinstance(value, cls)

        def __subclasscheck__(self, other: type) -> bool:
            return issubclass(other, cls)

    return Forwarding


class AgentVars(MutableMapping[str, Any]):
    """`vars(agent)`: what its dictionary would hold in a plain run. It can be written to."""

    def __init__(self, agent: Any) -> None:
        self._agent = agent

    @property
    def _family(self) -> Any:
        return self._agent._evsim.compiled

    def __iter__(self) -> Iterator[str]:
        fields, columns = self._family.fields, self._family.columns
        names = ["_evsim", *fields.shared, *fields.copied, *fields.required, *columns]
        names += self._family.optional_fields(self._agent._evsim)
        return filter(self.__contains__, dict.fromkeys([*names, *python_fields(self._agent)]))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, name: Any) -> bool:
        family = self._family
        if family.is_optional(name):
            return name in family.optional_fields(self._agent._evsim) | python_fields(self._agent)
        if name in family.columns:
            # A class attribute stays the class's, unless this agent has overridden it.
            is_field = name in family.fields.names
            return is_field or getattr(self._agent, name) != getattr(family.cls, name)
        held = name in family.fields.shared or name in family.fields.copied or name == "_evsim"
        return held or name in python_fields(self._agent)

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(name)
        own = python_fields(self._agent)
        return own[name] if name in own else getattr(self._agent, name)

    def __setitem__(self, name: str, value: Any) -> None:
        if name == "_evsim":
            raise ModelError(
                f"{self._agent!r} cannot take another's _evsim, which is evsim's own. Leave it out."
            )
        family = self._family
        if name in family.columns or name in family.fixed or family.is_optional(name):
            setattr(self._agent, name, value)
        else:
            python_fields(self._agent)[name] = value

    def __delitem__(self, name: str) -> None:
        if name in (*self._family.columns, *self._family.fields.names, "_evsim"):
            raise ModelError(f"In a compiled run, {self._agent!r} cannot lose its field {name}.")
        del python_fields(self._agent)[name]

    def __or__(self, other: Any) -> dict[str, Any]:
        return {**self, **other}

    def __ror__(self, other: Any) -> dict[str, Any]:
        return {**other, **self}

    def __ior__(self, other: Any) -> "AgentVars":
        self.update(other)
        return self

    def __repr__(self) -> str:
        return repr(self.copy())

    def copy(self) -> dict[str, Any]:
        return {**self}

    __copy__ = copy
