"""The modules that are compiled ahead of time with mypyc, and loading their source instead.

Each extension module lies beside its source, and Python prefers it. Both give the same traces.
This file imports nothing of evsim's, as the build reads it too.
"""

import os
import sys
from collections.abc import Sequence
from functools import cache
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import BuiltinFunctionType, ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mypy_extensions import i64 as i64  # In an extension module it wraps at 64 bits.
else:
    i64 = int

FORCE_SOURCE = os.environ.get("EVSIM_SOURCE", "") not in ("", "0")
PACKAGE = Path(__file__).parent
_PATTERNS = """
    engine/kernel/[a-z]* engine/actions engine/changes engine/fields engine/matrix
    engine/population engine/slots engine/processes/firing
    engine/randomness/keys engine/randomness/streams engine/time/clock engine/time/ticks
    service/pathways/walking service/timers space/graph_marks space/grid space/indexes
"""


@cache
def sources() -> dict[str, Path]:
    """By the name of the module."""
    paths = sorted(path for each in _PATTERNS.split() for path in PACKAGE.glob(f"{each}.py"))
    return {".".join(("evsim", *p.relative_to(PACKAGE).with_suffix("").parts)): p for p in paths}


class _SourceFinder:
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return spec_from_file_location(name, sources()[name]) if name in sources() else None


@cache
def _source_of(name: str) -> ModuleType:
    spec = _SourceFinder().find_spec(name)
    assert spec is not None and spec.loader is not None
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def with_bytecode(value: Any) -> Any:
    """For a function of an extension module, the same from its source, which Numba can read."""
    if isinstance(value, BuiltinFunctionType) and value.__module__ in sources():
        return getattr(_source_of(value.__module__), value.__name__)
    return value


def interpret() -> None:
    """Python handles signals and switches threads as it enters any function of its own."""


def is_native() -> bool:
    """Whether the extension modules are in use."""
    return not str(sys.modules["evsim.engine.kernel.kernel"].__file__).endswith(".py")


if FORCE_SOURCE:
    sys.meta_path.insert(0, _SourceFinder())
