"""The memory of one compiled simulation. Python owns it, and frees it with the simulation."""

import ctypes
import mmap
import tempfile
import weakref
from collections.abc import Sequence
from functools import cache
from typing import IO, Any, get_origin

import numpy as np

from evsim.compiled import layout

_INTEGERS = {1: ctypes.c_int8, 2: ctypes.c_int16, 4: ctypes.c_int32, 8: ctypes.c_int64}


def c_type(kind: Any, size: int = 8) -> Any:
    return ctypes.c_double if kind is float else ctypes.c_bool if kind is bool else _INTEGERS[size]


@cache
def c_struct(struct: type) -> Any:
    members = [(name, c_type(f.kind, f.size)) for name, f in layout.fields(struct).items()]
    return type(struct.__name__, (ctypes.Structure,), {"_fields_": members})


def view(struct: type, address: int) -> Any:
    return c_struct(struct).from_address(address)


def words_at(address: int, count: int) -> Any:
    """A copy, as an array."""
    words = np.empty(count, np.int64)
    ctypes.memmove(words.ctypes.data, address, 8 * count)
    return words


def area_at(address: int) -> int:
    area = view(layout.Area, address)
    return int((area.high << 32) + area.low)


def set_area(address: int, ticks: int) -> None:
    area = view(layout.Area, address)
    area.high, area.low = divmod(ticks, 2**32)


class Memory:
    def __init__(self) -> None:
        self._blocks: dict[int, Any] = {}
        self._files: dict[int, tuple[IO[bytes], mmap.mmap]] = {}  # Behind the blocks on disk.

    @property
    def size(self) -> int:
        return sum(block.size for block in self._blocks.values())

    def resize(self, address: int, size: int, clear: bool = False) -> int:
        """A block of zeros, in place of the one at `address`, with its contents unless `clear`."""
        block = np.zeros(max(size, 8), np.uint8)
        old = self._blocks.pop(address, None)
        if old is not None and not clear:
            block[: old.size] = old
        self._blocks[block.ctypes.data] = block
        return int(block.ctypes.data)

    def extend_on_disk(self, address: int, size: int) -> int:
        """As `resize`, to a block that is backed by a temporary file."""
        if address in self._files:
            file, _ = self._files[address]
        else:
            file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, file.close)
            file.write(self._blocks[address].data)
        # Written out, as a full disk under a sparse file would kill the process.
        while (missing := size - file.seek(0, 2)) > 0:
            file.write(bytes(min(missing, 2**22)))
        file.flush()
        mapped = mmap.mmap(file.fileno(), size)
        block = np.frombuffer(mapped, np.uint8)
        del self._blocks[address]
        self._files.pop(address, None)
        self._blocks[block.ctypes.data], self._files[block.ctypes.data] = block, (file, mapped)
        return int(block.ctypes.data)

    def page_out(self) -> None:
        """Give back the memory that the blocks on disk have touched. Their contents stay."""
        for _, mapped in self._files.values():
            if hasattr(mmap, "MADV_DONTNEED"):
                mapped.madvise(mmap.MADV_DONTNEED)

    def new(self, struct: type, **values: Any) -> Any:
        """A struct whose vectors, pools, areas and sorted queues exist and are empty."""
        made = view(struct, self.resize(0, layout.sizeof(struct)))
        for name, field in layout.fields(struct).items():
            part = layout.Vector if get_origin(field.kind) else field.kind
            if part in (layout.Vector, layout.Pool, layout.Area, layout.SortedQueue):
                setattr(made, name, ctypes.addressof(self.new(part)))
        for name, value in values.items():
            setattr(made, name, value)
        return made

    def store(self, words: Sequence[int]) -> int:
        address = self.resize(0, 8 * len(words))
        self._blocks[address].view(np.int64)[: len(words)] = words
        return address

    def fill(self, vector_at: int, words: Sequence[int], words_per_item: int = 1) -> None:
        vector = view(layout.Vector, vector_at)
        self._blocks.pop(vector.data, None)
        vector.data = self.store(words)
        vector.size = vector.capacity = len(words) // words_per_item
