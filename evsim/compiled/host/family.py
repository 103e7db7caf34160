"""A family as compiled memory holds it."""

from collections.abc import Callable
from ctypes import c_int64
from typing import Any

from evsim.compiled.columns import SharedColumns, lay_out
from evsim.compiled.kinds import Codec, bits_of
from evsim.compiled.layout import ABSENT
from evsim.engine.kernel.state import Family
from evsim.engine.time.step_time import plain
from evsim.model.errors import ModelError


class CompiledFamily:
    """`decides` says whether its agents can ever be sources, which takes a longer row."""

    raw: Any  # Its `layout.Family`.
    row_at: Callable[[int], Any]  # Gives a view, once it has `classes`.

    def __init__(
        self,
        family: Family,
        decides: bool,
        codec: Codec,
        shared: SharedColumns | None,
        step_times: dict[Any, float] | None,
    ) -> None:
        self.shared = shared
        self.family = family
        self.cls = family.cls
        self.fields = family.fields
        self.decides = decides
        self.codec = codec
        self.columns, self.row_bytes = lay_out(family.cls, decides, shared)
        self.has_slots = any(vars(base).get("__slots__") for base in family.cls.__mro__)
        self.step_times = step_times  # On a stepped engine.
        # Whether a new row leaves some of its fields to be set.
        self.lacks_defaults = bool(self.fields.required or self.fields.copied)
        self.taken: set[str] = set()  # What compiled code takes from the class,
        self.fixed: set[str] = set()  # and those of them that are not properties.
        # Its subclass of `AgentView` and its hidden subclass, once Python has seen a member.
        self.classes: tuple[Any, Any] | None = None
        self.hidden: list[type] = []  # Each hidden subclass that it has had.
        self.subfamilies: list[CompiledFamily] = []  # Itself first.

    def is_optional(self, name: str) -> bool:
        """Whether it is a shared column that only some members have a value of their own in."""
        if self.shared is None or name not in self.shared.by_name or name in self.fields.names:
            return False
        return name in self.columns or not hasattr(self.cls, name)

    def optional_fields(self, row: Any) -> dict[str, Any]:
        """Those that an agent has: what it kept of former families, and what it has overridden."""
        found = {}
        for name, columns in self.shared.by_name.items() if self.shared else ():
            for kind, offset in columns if self.is_optional(name) else ():
                if (word := c_int64.from_buffer(row, offset).value) != ABSENT:
                    found[name] = self.codec.decode(kind, word)
        return found

    def own_values(self, given: dict[str, Any]) -> dict[str, Any]:
        """The fields of a new member that differ from a new row's. It refuses a bad one."""
        shared, columns, own = self.fields.shared, self.columns, {}
        for name, value in self.fields.values(given).items():
            if value is not shared.get(name, ...):
                own[name] = value
                if name in columns and not (type(value) is columns[name].kind.base is float):
                    self.encode(name, value)
        return own

    def encode(self, name: str, value: Any) -> int:
        kind = self.columns[name].kind
        if type(value) is int and kind.base is int and -(2**63) <= value < 2**63:  # Speed.
            return value
        if type(value) is float and kind.base is float:
            return bits_of(value)
        value = plain(value)
        if (code := self.codec.encode(kind, value)) is None:
            raise ModelError(
                f"{self.cls.__name__}.{name} is declared as {kind}, so in a compiled run it cannot "
                f"hold {value!r}, of type {type(value).__name__}. Change its annotation, or "
                "convert the value."
            )
        return code
