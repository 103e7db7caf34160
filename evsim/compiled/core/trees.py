"""Entries in the order of their keys: a treap (Aragon and Seidel 1989), threaded in that order.

A change at either end, which is what most are, takes constant time on average.
"""

from typing import Any, cast

from evsim.compiled.core.memory import give_back, take
from evsim.compiled.layout import NULL, Entry, Kernel, Tree


def weight(entry: Entry) -> int:
    """A hash of its address. It shapes the tree, and never the order."""
    return cast(int, entry) * -0x61C8864680B583EB


def new_entry(k: Kernel, tree: Tree, subject: Any, sibling: Entry) -> Entry:
    entry = cast(Entry, take(k, k.tree_entries))
    entry.tree = tree
    entry.subject = subject
    entry.sibling = sibling
    entry.listed = False
    return entry


def free_entries(k: Kernel, entry: Entry) -> None:
    """This one and its siblings."""
    while entry:
        discard(entry)
        give_back(k.tree_entries, entry)
        entry = entry.sibling


def is_before(entry: Entry, a: int, b: int, c: int, d: int) -> bool:
    if entry.a != a:
        return entry.a < a
    if entry.b != b:
        return entry.b < b
    return entry.c < c if entry.c != c else entry.d < d


def first_after(tree: Tree, a: int, b: int) -> Entry:
    """In a tree whose keys have two parts."""
    found = tree.first
    if found and is_before(found, a, b, 1, 0):
        found = cast(Entry, NULL)
        entry = tree.root
        while entry:
            if is_before(entry, a, b, 1, 0):
                entry = entry.right
            else:
                found = entry
                entry = entry.left
    return found


def replace(old: Entry, new: Entry) -> None:
    """As its parent's child."""
    parent = old.parent
    if not parent:
        old.tree.root = new
    elif parent.left == old:
        parent.left = new
    else:
        parent.right = new
    if new:
        new.parent = parent


def rotate_up(entry: Entry) -> None:
    parent = entry.parent
    replace(parent, entry)
    if parent.left == entry:
        moved = parent.left = entry.right
        entry.right = parent
    else:
        moved = parent.right = entry.left
        entry.left = parent
    parent.parent = entry
    if moved:
        moved.parent = parent


def join(tree: Tree, earlier: Entry, later: Entry) -> None:
    if earlier:
        earlier.next = later
    else:
        tree.first = later
    if later:
        later.previous = earlier
    else:
        tree.last = earlier


def insert(entry: Entry, a: int, b: int, c: int, d: int) -> None:
    tree = entry.tree
    entry.a = a
    entry.b = b
    entry.c = c
    entry.d = d
    entry.left = entry.right = NULL
    entry.listed = True
    parent = tree.last
    on_right = True
    if parent and not is_before(parent, a, b, c, d):
        below = tree.root
        while below:
            parent = below
            on_right = is_before(below, a, b, c, d)
            below = below.right if on_right else below.left
    entry.parent = parent
    if not parent:
        tree.root = tree.first = tree.last = entry
        entry.next = entry.previous = NULL
    elif on_right:
        parent.right = entry
        join(tree, entry, parent.next)
        join(tree, parent, entry)
    else:
        parent.left = entry
        join(tree, parent.previous, entry)
        join(tree, entry, parent)
    while entry.parent and weight(entry) > weight(entry.parent):
        rotate_up(entry)


def discard(entry: Entry) -> None:
    if entry.listed:
        entry.listed = False
        while entry.left and entry.right:
            rotate_up(entry.left if weight(entry.left) > weight(entry.right) else entry.right)
        replace(entry, entry.left if entry.left else entry.right)
        join(entry.tree, entry.previous, entry.next)
