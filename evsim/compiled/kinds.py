"""The kinds of value that compiled code can hold in 8 bytes, and their codes in both directions."""

import struct
import typing
from collections import ChainMap
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, Flag
from functools import lru_cache
from hashlib import blake2b
from types import NoneType, UnionType
from typing import Any, Literal

import numpy as np

from evsim.compiled.layout import CONE, MISSING, MOORE, VON_NEUMANN
from evsim.inspection.classes import variables_of
from evsim.model.agent import Agent
from evsim.model.checks import own_annotations
from evsim.model.reach import Cone, Moore, VonNeumann

# By exact class, as a subclass may cover another area.
SHAPES: dict[type, int] = {Moore: MOORE, VonNeumann: VON_NEUMANN, Cone: CONE}
_FLOAT, _INT = struct.Struct("d"), struct.Struct("q")
# Exact types, as a subclass, a Fraction or a float32 has an arithmetic of its own.
_PLAIN: dict[type, type] = {bool: bool, int: int, float: float, str: str}
_PLAIN |= {np.bool_: bool, np.int64: int, np.longlong: int, np.float64: float, np.str_: str}
_ARITHMETIC = "add sub mul truediv floordiv mod divmod pow lshift rshift and or xor"
_OPERATORS = [
    *(f"__{side}{name}__" for name in _ARITHMETIC.split() for side in ("", "r", "i")),
    *(f"__{name}__" for name in ("eq", "ne", "lt", "le", "gt", "ge", "neg", "pos", "abs")),
    *(f"__{name}__" for name in ("invert", "int", "float", "index", "round")),
]


@dataclass(frozen=True)
class Kind:
    """`base` is bool, int, float, str, an Enum or a family."""

    base: type
    optional: bool = False

    @property
    def is_agent(self) -> bool:
        return issubclass(self.base, Agent)

    def __str__(self) -> str:
        return self.base.__name__ + (" | None" if self.optional else "")


def kind_of_value(value: Any) -> Kind | None:
    cls = type(value)
    return Kind(_PLAIN[cls]) if cls in _PLAIN else Kind(cls) if _is_plain_enum(cls) else None


def literal(value: Any) -> str | None:
    """Text that differs for any two numbers or texts that differ. None for anything else."""
    if (base := _PLAIN.get(type(value))) is None:
        return None
    return f"{type(value).__name__} {hex(value) if base is int else ascii(base(value))}"


def _is_plain_enum(cls: Any) -> bool:
    """Whether its members are mere names, integers or texts, with no operators of their own."""
    if not isinstance(cls, type) or not issubclass(cls, Enum) or issubclass(cls, Flag):
        return False
    return _has_plain_operators(cls)


@lru_cache(maxsize=256)
def _has_plain_operators(enum: type[Enum]) -> bool:
    base = int if issubclass(enum, int) else str if issubclass(enum, str) else object
    # Compiled code refuses the other operators, unless the members are integers.
    names = _OPERATORS if base is int else ["__eq__", "__ne__"]
    owners = [cls for cls in enum.__mro__ if cls not in (base, object)]
    return not any(name in vars(cls) for cls in owners for name in names)


def kind_of(owner: type, name: str, value: Any) -> Kind | None:
    """The kind of an attribute, by its annotation or else by its value. None if it has none."""
    declaring = next((base for base in owner.__mro__ if name in own_annotations(base)), None)
    annotation = Any if declaring is None else own_annotations(declaring)[name]
    if type(annotation) is type and annotation in (bool, int, float, str):  # Speed.
        return Kind(annotation, value is None)
    parts = set(_parts(annotation, declaring or owner)) - {Any, object}
    optional = value is None or NoneType in parts
    parts.discard(NoneType)
    if not parts:
        found = Kind(Agent) if value is None else kind_of_value(value)
        return found and Kind(found.base, optional)
    if all(isinstance(part, type) and issubclass(part, Agent) for part in parts):
        return Kind(parts.pop() if len(parts) == 1 else Agent, True)
    base = float if parts == {int, float} else parts.pop() if len(parts) == 1 else None
    fits = base in (bool, int, float, str) or _is_plain_enum(base)
    return Kind(base, optional) if base and fits else None


def _parts(annotation: Any, owner: type) -> list[Any]:
    """The members of a union. A name that cannot be found says nothing."""
    if isinstance(annotation, typing.ForwardRef):
        annotation = annotation.__forward_arg__
    if isinstance(annotation, str):
        module = variables_of(owner)
        try:
            annotation = eval(annotation, {}, ChainMap({owner.__name__: owner}, module))
        except (NameError, AttributeError, TypeError):
            return [Any, NoneType] if "None" in annotation or "Optional" in annotation else [Any]
        return _parts(annotation, owner)
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Literal:
        return [type(value) for value in arguments]
    if origin in (typing.Annotated, typing.ClassVar, typing.Final):
        return _parts(arguments[0], owner)
    if origin in (UnionType, typing.Union):
        return [part for argument in arguments for part in _parts(argument, owner)]
    return [NoneType if annotation is None else origin or annotation]


@lru_cache(maxsize=4096, typed=True)
def code_of(symbol: str | Enum) -> int:
    """Text and enum members are compared by a code: a hash, or an IntEnum's own value."""
    if isinstance(symbol, int):
        return int(symbol)
    if not isinstance(symbol, str):
        symbol = f"\0{type(symbol).__qualname__}.{symbol.name}"
    digest = blake2b(symbol.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def bits_of(value: float) -> int:
    return int(_INT.unpack(_FLOAT.pack(value))[0])


def float_of(bits: int) -> float:
    return float(_FLOAT.unpack(_INT.pack(bits))[0])


class Codec:
    """Turns values into codes and back, for one simulation."""

    def __init__(
        self, agent_at: Callable[[int], Agent], address_of: Callable[[Agent], int]
    ) -> None:
        self._agent_at = agent_at
        self._address_of = address_of
        self.from_numpy: Any = None  # One of numpy's numbers, if any was taken in.
        self.changing = False  # Then an agent in a field may have left the field's family.
        self._texts: dict[int, str] = {}
        self._members: dict[type, dict[int, Enum]] = {}

    def text(self, text: str) -> int:
        self._texts.setdefault(code := code_of(text), text)
        return code

    def encode(self, kind: Kind, value: Any) -> int | None:
        """None if the value is not of that kind."""
        base = kind.base
        if value is None:
            return 0 if kind.is_agent else MISSING if kind.optional else None
        if kind.is_agent:
            fits = isinstance(value, Agent if self.changing else base)
            return self._address_of(value) if fits else None
        if (given := _PLAIN.get(type(value))) is None and not _is_plain_enum(type(value)):
            return None
        if base in (bool, int, float):
            if isinstance(value, np.generic):
                self.from_numpy = value
            if given is float:
                return bits_of(value) if base is float else None
            if not (given in (bool, int) or isinstance(value, int)):
                return None
            whole = int(value)
            if base is float:
                return bits_of(whole) if abs(whole) < 2**1023 and float(whole) == whole else None
            low, high = (0, 1) if base is bool else (-(2**63), 2**63 - 1)
            return whole if low <= whole <= high else None
        if not isinstance(value, base):
            return None
        return self.text(value) if isinstance(value, str) else code_of(value)

    def decode(self, kind: Kind, code: int) -> Any:
        base = kind.base
        if kind.is_agent:
            return self._agent_at(code) if code else None
        if code == MISSING and kind.optional:
            return None
        if issubclass(base, Enum):
            if base not in self._members:
                self._members[base] = {code_of(member): member for member in base}
            return self._members[base][code]
        if base is str:
            return self._texts[code]
        return float_of(code) if base is float else bool(code) if base is bool else code
