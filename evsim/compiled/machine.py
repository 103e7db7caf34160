"""Machine code: its cache on disk, and loading it. A cached start does not import Numba."""

import ctypes
import json
import os
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from threading import RLock
from typing import Any, NamedTuple

from evsim.compiled.target import cpu_features, llvm, target_machine
from evsim.files.writing import swapped_in
from evsim.model.errors import ModelError

CACHE_FORMAT = 1
MOST_CACHED = 500  # Files. The least recently used go first.
NEEDS_NUMBA = (
    "Compiled runs need Numba. Install evsim with its 'compiled' extra: "
    'in a clone, run pip install ".[compiled]".'
)
_PACKAGE = Path(__file__).parents[1]
_lock = RLock()
_loaded: dict[str, "Loaded"] = {}


class Code(NamedTuple):
    """An object file, the symbols that it needs, and what Python must know to run it."""

    binary: bytes
    needs: list[str]
    notes: dict[str, Any]


class Loaded:
    """Code in memory. It stays there for the life of the process."""

    def __init__(self, code: Code) -> None:
        binding = llvm()
        self.notes = code.notes
        self._addresses: dict[str, int] = {}
        if not code.binary:  # It only records a refusal.
            return
        self._engine = binding.create_mcjit_compiler(
            binding.parse_assembly(""), target_machine(), use_lmm=code.notes.get("near") or None
        )
        # LLVM ends the process over a symbol that it cannot find, so look first.
        if not all(map(binding.address_of_symbol, code.needs)):
            from evsim.compiled.compiler.bridge import load_runtime

            load_runtime()
        if missing := [name for name in code.needs if not binding.address_of_symbol(name)]:
            raise ModelError(f"Compiled code cannot run here: it lacks {', '.join(missing)}.")
        self._engine.add_object_file(binding.ObjectFileRef.from_data(code.binary))
        self._engine.finalize_object()

    def address(self, symbol: str) -> int:
        if symbol not in self._addresses:  # Speed: each run asks again.
            self._addresses[symbol] = int(self._engine.get_global_value_address(symbol))
        return self._addresses[symbol]

    def words(self, symbol: str, count: int) -> Any:
        return (ctypes.c_int64 * count).from_address(self.address(symbol))


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("EVSIM_CACHE_DIR") or user_cache_path("evsim"))


def obtain(description: str, compile_it: Callable[[], Code]) -> Loaded:
    """The code that a description stands for: from memory, from the cache, or newly compiled."""
    try:
        key = sha256(
            f"{_platform(_numba_file())}\n{description}".encode(errors="replace")
        ).hexdigest()
        with _lock:
            if key not in _loaded:
                path = cache_folder() / f"{key}.code"
                if (code := _read(path)) is None:
                    _write(path, code := compile_it())
                _loaded[key] = Loaded(code)
            return _loaded[key]
    except ImportError as error:
        raise ModelError(f"{NEEDS_NUMBA} ({error})") from None


@cache
def _numba_file() -> str:
    numba = find_spec("numba")
    if numba is None or numba.origin is None:
        raise ImportError("No module named 'numba'")
    return numba.origin


@cache
def _platform(numba: str) -> str:
    """All but the model that the code depends on, down to evsim's own source."""
    binding = llvm()
    digest = sha256(Path(numba).read_bytes())
    sources = [Path(numba).with_name("_version.py")]
    for layer in ("compiled", "engine", "service", "space", "model", "inspection"):
        sources += sorted((_PACKAGE / layer).rglob("*.py"))
    for source in sources:
        digest.update(source.read_bytes() if source.exists() else b"")
    cpu = binding.get_process_triple(), binding.get_host_cpu_name(), cpu_features()
    return repr((CACHE_FORMAT, sys.version, binding.llvm_version_info, cpu, digest.hexdigest()))


def _read(path: Path) -> Code | None:
    """None if the file is missing or damaged: either way it is compiled again."""
    try:
        checksum, _, body = path.read_bytes().partition(b"\n")
    except OSError:
        return None
    if checksum != sha256(body).hexdigest().encode():
        return None
    with suppress(OSError):
        path.touch()
    header, _, binary = body.partition(b"\n")
    return Code(binary, **json.loads(header)["code"])


def _write(path: Path, code: Code) -> None:
    header = {"format": CACHE_FORMAT, "code": {"needs": code.needs, "notes": code.notes}}
    body = json.dumps(header).encode() + b"\n" + code.binary
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with swapped_in(path, private=True) as temporary:  # Nobody else may change machine code.
            temporary.write_bytes(sha256(body).hexdigest().encode() + b"\n" + body)
    except OSError as error:
        warnings.warn(
            f"Cannot cache compiled code in {path.parent} ({error.strerror}), so every start will "
            "compile. Set EVSIM_CACHE_DIR to a folder that can be written.",
            stacklevel=1,
        )
    with suppress(OSError):  # Another process may be clearing out too.
        files = sorted(path.parent.glob(f"{'?' * 64}.code"), key=lambda file: -file.stat().st_mtime)
        for old in files[MOST_CACHED:]:
            old.unlink()
