"""Consecutive numbers for a changing set of agents, some for each, in id order."""

from evsim.engine.kernel.state import AgentState
from evsim.engine.randomness.keys import word


class Entry:
    """One agent, which has `size` numbers. The rest is its place in the tree."""

    __slots__ = ("before", "id", "left", "member", "priority", "right", "size")

    def __init__(self, member: AgentState, size: int) -> None:
        self.member = member
        self.size = size
        self.id: int = member.id
        self.priority: int = word(member.id, 1) & 0x3FFF_FFFF
        self.left: Entry | None = None
        self.right: Entry | None = None
        self.before = 0  # The sum of the sizes on its left.


class Numbering:
    """A treap (Seidel and Aragon 1996), whose priorities are a hash of the ids."""

    def __init__(self) -> None:
        self.size = 0
        self._root: Entry | None = None

    def add(self, entry: Entry) -> None:
        self._root = _with(self._root, entry)
        self.size += entry.size

    def remove(self, entry: Entry) -> None:
        self._root = _without(self._root, entry)
        self.size -= entry.size

    def find(self, number: int) -> tuple[Entry, int]:
        """Whose it is, and which of its numbers."""
        entry = self._root
        while entry is not None:
            if number < entry.before:
                entry = entry.left
            elif number < entry.before + entry.size:
                return entry, number - entry.before
            else:
                number -= entry.before + entry.size
                entry = entry.right
        raise IndexError(number)


def _with(top: Entry | None, new: Entry) -> Entry:
    if top is None:
        return new
    if new.id < top.id:
        top.before += new.size
        child = top.left = _with(top.left, new)
        if child.priority > top.priority:
            top.left, child.right = child.right, top
            top.before -= child.before + child.size
            return child
    else:
        child = top.right = _with(top.right, new)
        if child.priority > top.priority:
            top.right, child.left = child.left, top
            child.before += top.before + top.size
            return child
    return top


def _without(top: Entry | None, gone: Entry) -> Entry | None:
    assert top is not None
    if top is gone:
        return _joined(top.left, top.before, top.right)
    if gone.id < top.id:
        top.before -= gone.size
        top.left = _without(top.left, gone)
    else:
        top.right = _without(top.right, gone)
    return top


def _joined(left: Entry | None, size_of_left: int, right: Entry | None) -> Entry | None:
    if left is None or right is None:
        return right if left is None else left
    if left.priority > right.priority:
        left.right = _joined(left.right, size_of_left - left.before - left.size, right)
        return left
    right.before += size_of_left
    right.left = _joined(left, size_of_left, right.left)
    return right
