"""Values in the order of their keys."""

from bisect import bisect_left, bisect_right
from typing import Any, Final

_LONGEST: Final = 256


class Ordered:
    """Sorted lists of limited length, so that a change moves only a few items.

    Speed: sortedcontainers is built the same way, but would stay plain Python in the native
    kernel, and each service makes several calls.
    """

    def __init__(self) -> None:
        self.size = 0
        self._keys: list[list[Any]] = [[]]
        self._values: list[list[Any]] = [[]]
        self._starts: list[Any] = []  # From the second list on, a key that none of its is below.

    def put(self, key: Any, value: Any) -> None:
        part = self._part(key)
        keys, values = self._keys[part], self._values[part]
        if not keys or key > keys[-1]:
            keys.append(key)
            values.append(value)
        elif keys[at := bisect_left(keys, key)] == key:
            values[at] = value
            return
        else:
            keys.insert(at, key)
            values.insert(at, value)
        self.size += 1
        if len(keys) > _LONGEST:
            half = len(keys) // 2
            self._starts.insert(part, keys[half])
            self._keys[part : part + 1] = keys[:half], keys[half:]
            self._values[part : part + 1] = values[:half], values[half:]

    def discard(self, key: Any) -> None:
        part = self._part(key)
        keys = self._keys[part]
        at = 0 if not keys or keys[0] == key else bisect_left(keys, key)
        if at < len(keys) and keys[at] == key:
            del keys[at], self._values[part][at]
            self.size -= 1
            if not keys and self._starts:
                del self._keys[part], self._values[part], self._starts[max(part - 1, 0)]

    def after(self, key: Any) -> Any:
        """The value with the next higher key, or None. For the key None, the first."""
        part = at = 0
        if key is not None:
            part = self._part(key)
            at = bisect_right(self._keys[part], key)
        if at < len(self._values[part]):
            return self._values[part][at]
        return self._values[part + 1][0] if part < len(self._starts) else None

    def count_before(self, key: Any) -> int:
        part = self._part(key)
        return sum(map(len, self._keys[:part])) + bisect_left(self._keys[part], key)

    def _part(self, key: Any) -> int:
        starts = self._starts
        if not starts or key < starts[0]:  # Speed: most changes are at one end or the other.
            return 0
        return bisect_right(starts, key) if key < starts[-1] else len(starts)
