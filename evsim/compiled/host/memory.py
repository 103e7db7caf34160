"""The memory of one compiled simulation. Python owns it, and frees it with the simulation."""

import ctypes
import mmap
import tempfile
import weakref
from array import array
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import IO, Any

import numpy as np

from evsim.compiled import layout

_INTEGERS = {1: ctypes.c_int8, 2: ctypes.c_int16, 4: ctypes.c_int32, 8: ctypes.c_int64}
_LARGE = 2**16  # Bytes, from which a block's pages are left untouched until they are used.
_HUGE = 2**22  # From which it has a mapping of its own, so that it can give pages back.
_SOME_WORDS = ctypes.c_int64 * 2**40  # Only the start of one is ever read.
_ZERO = array("q", [0])
_NOTHING = np.empty(0, np.int64)


def c_type(kind: Any, size: int = 8) -> Any:
    return ctypes.c_double if kind is float else ctypes.c_bool if kind is bool else _INTEGERS[size]


@cache
def c_struct(struct: type) -> Any:
    members = [(name, c_type(f.kind, f.size)) for name, f in layout.fields(struct).items()]
    return type(struct.__name__, (ctypes.Structure,), {"_fields_": members})


def view(struct: type, address: int) -> Any:
    return c_struct(struct).from_address(address)


# Speed: the two commonest, without `view`.
_vector_at, _area_at = c_struct(layout.Vector).from_address, c_struct(layout.Area).from_address


def start_of(items: Any) -> int:
    """The address of an array that is not empty. Speed: its `ctypes` is slow."""
    return ctypes.addressof(ctypes.c_char.from_buffer(items))


def words_at(address: int, count: int) -> Any:
    """A copy, as an array."""
    words = np.empty(count, np.int64)
    if count:
        ctypes.memmove(start_of(words), address, 8 * count)
    return words


def emptied(vector_at: int) -> Any:
    """Take all of a vector's words, as an array."""
    vector = _vector_at(vector_at)
    size, vector.size = vector.size, 0
    return words_at(vector.data, size) if size else _NOTHING


def area_at(address: int) -> int:
    area = _area_at(address)
    return int((area.high << 32) + area.low)


def set_area(address: int, ticks: int) -> None:
    area = _area_at(address)
    area.high, area.low = divmod(ticks, 2**32)


def words_in(vector_at: int) -> list[int]:
    vector = _vector_at(vector_at)
    return _SOME_WORDS.from_address(vector.data)[: vector.size]


def _bytes_in(block: Any) -> int:
    return int(len(block) * block.itemsize)


def _advise(mapping: mmap.mmap, advice: str, start: int = 0) -> None:
    if hasattr(mmap, advice) and start < len(mapping):
        with suppress(OSError):
            mapping.madvise(getattr(mmap, advice), start)


def _map(size: int) -> mmap.mmap:
    try:
        mapping = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    except OSError as error:
        raise MemoryError(f"A compiled run cannot get {size:,} more bytes.") from error
    _advise(mapping, "MADV_HUGEPAGE")
    return mapping


class Memory:
    def __init__(self) -> None:
        self._blocks: dict[int, Any] = {}
        self._files: dict[int, tuple[IO[bytes], mmap.mmap]] = {}  # Behind the blocks on disk.
        self._mappings: dict[int, mmap.mmap] = {}  # Behind the huge ones.
        self.size = 0

    def resize(self, address: int, size: int, clear: bool = False) -> int:
        """A block of zeros, in place of the one at `address`, with its contents unless `clear`."""
        mapping = self._mappings.get(address)
        if mapping and size <= len(mapping) and not clear:
            if size < _bytes_in(self._blocks[address]):
                _advise(mapping, "MADV_DONTNEED", size + -size % mmap.PAGESIZE)
            self._drop(address)
            return self._keep_mapped(mapping, size)
        if size < _LARGE:
            new = self.store(bytes(size + -size % 8))
        elif size < _HUGE:
            block = np.zeros(size, np.uint8)
            new = self._keep(block.ctypes.data, block)
        else:
            new = self._keep_mapped(_map(2 * size if address else size), size)  # Room to grow.
        if address in self._blocks and not clear:
            ctypes.memmove(new, address, min(size, _bytes_in(self._blocks[address])))
        self._drop(address)
        return new

    def extend_on_disk(self, address: int, size: int) -> int:
        """As `resize`, to a block that is backed by a temporary file."""
        if address in self._files:
            file, _ = self._files[address]
        else:
            file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, file.close)
            file.write(memoryview(self._blocks[address]))
        # Written out, as a full disk under a sparse file would kill the process.
        while (missing := size - file.seek(0, 2)) > 0:
            file.write(bytes(min(missing, 2**22)))
        file.flush()
        mapped = mmap.mmap(file.fileno(), size)
        block = np.frombuffer(mapped, np.uint8)
        self._drop(address)
        self._files.pop(address, None)
        self._files[block.ctypes.data] = file, mapped
        return self._keep(block.ctypes.data, block)

    def page_out(self) -> None:
        """Give back the memory that the blocks on disk have touched. Their contents stay."""
        for _, mapped in self._files.values():
            _advise(mapped, "MADV_DONTNEED")

    def new(self, struct: type, **values: Any) -> Any:
        """A struct whose vectors, pools, areas and sorted queues exist and are empty."""
        words, links = layout.with_parts(struct)
        block = _ZERO * words
        self._blocks[address := block.buffer_info()[0]] = block
        self.size += 8 * words
        for pointer, part in links:
            block[pointer] = address + 8 * part
        made = c_struct(struct).from_address(address)
        for name, value in values.items():
            setattr(made, name, value)
        return made

    def store(self, words: Sequence[int]) -> int:
        block = array("q", words or [0])
        address, count = block.buffer_info()
        self._blocks[address] = block
        self.size += 8 * count
        return address

    def fill(self, vector_at: int, words: Sequence[int], words_per_item: int = 1) -> None:
        vector = _vector_at(vector_at)
        if words or vector.size:
            if vector.data:
                self._drop(vector.data)
            vector.data = self.store(words)
            vector.size = vector.capacity = len(words) // words_per_item

    def append(self, vector_at: int, word: int) -> None:
        self.fill(vector_at, [*words_in(vector_at), word])

    def _keep(self, address: int, block: Any) -> int:
        self._blocks[address] = block
        self.size += _bytes_in(block)
        return address

    def _keep_mapped(self, mapping: mmap.mmap, size: int) -> int:
        block = np.frombuffer(mapping, np.uint8, size)
        self._mappings[block.ctypes.data] = mapping
        return self._keep(block.ctypes.data, block)

    def _drop(self, address: int) -> None:
        self._mappings.pop(address, None)
        if address in self._blocks:
            self.size -= _bytes_in(self._blocks.pop(address))
