"""A family as compiled memory holds it."""

from collections.abc import Callable
from ctypes import c_int64
from functools import cached_property
from typing import Any

from evsim.compiled.columns import SharedColumns, lay_out
from evsim.compiled.kinds import Codec
from evsim.compiled.layout import ABSENT
from evsim.engine.kernel.state import Family
from evsim.engine.time.step_time import plain
from evsim.model.errors import ModelError


class CompiledFamily:
    """`decides` says whether its agents can ever be sources, which takes a longer row."""

    raw: Any  # Its `layout.Family`.
    make_classes: Callable[[], tuple[Any, Any]]

    def __init__(
        self, family: Family, decides: bool, codec: Codec, shared: SharedColumns | None
    ) -> None:
        self.shared = shared
        self.family = family
        self.cls = family.cls
        self.fields = family.fields
        self.decides = decides
        self.codec = codec
        self.columns, self.row_bytes = lay_out(family.cls, decides, shared)
        self.fixed: set[str] = set()  # What compiled code takes from the class.
        self.subfamilies: list[CompiledFamily] = []  # Itself first.

    @cached_property
    def classes(self) -> tuple[Any, Any]:
        """Its subclass of `AgentView`, and the hidden subclass of the modeller's class.

        Speed: they are slow to make, and Python never sees the members of many families.
        """
        return self.make_classes()

    @property
    def proxy(self) -> Any:
        return self.classes[1]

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

    def encode(self, name: str, value: Any) -> int:
        kind, value = self.columns[name].kind, plain(value)
        if (code := self.codec.encode(kind, value)) is None:
            raise ModelError(
                f"{self.cls.__name__}.{name} is declared as {kind}, so in a compiled run it cannot "
                f"hold {value!r}, of type {type(value).__name__}. Change its annotation, or "
                "convert the value."
            )
        return code
