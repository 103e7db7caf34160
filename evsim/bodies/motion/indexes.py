"""Finding what is near: k-d trees over enclosing discs."""

from functools import cached_property
from itertools import chain
from math import isqrt
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from evsim.bodies.arrays import Floats, Rows

_FEW = 48  # Queries. More than this are worth a tree of their own.
_MARGIN = 1e-6  # So that rounding loses nothing that touches.
_NONE: Rows = np.empty(0, np.intp)


def _tree(centres: Floats) -> Any:
    return cKDTree(centres, balanced_tree=False, compact_nodes=False)


def pairs_within(centres: Floats, reach: float) -> Rows:
    """Two rows, with the places of each two points that are so near, once."""
    return _tree(centres).query_pairs(reach + _MARGIN, output_type="ndarray").T.copy()  # type: ignore[no-any-return]


class Index:
    """Discs with whole numbers for keys. Answers may hold more than was asked for, never less.

    Each size of disc has a tree of its own, so that one large object does not slow every query.
    What is added later waits in a short list. The order of an answer, and so the rounding of sums
    over it, depends on the discs as they were given, so a checkpoint holds those.
    """

    def __init__(self, keys: Rows, centres: Floats, radii: Floats) -> None:
        self._keys, self._centres, self._radii = keys, centres, radii
        # By key: whether its place in a tree holds.
        self._current = np.ones(keys[keys.argmax()] + 1 if len(keys) else 0, bool)
        room = 64 + 2 * isqrt(len(keys))
        self._added_keys, self._added_discs = np.zeros(room, np.intp), np.zeros((room, 3))
        self._added = 0
        self._stale = False

    @cached_property
    def _stale(self) -> bool:
        return not self._current.all()

    @cached_property
    def _tiers(self) -> list[tuple[Rows, Any, float]]:
        """Speed: most refreshes of a crowd never ask for the trees."""
        keys, centres, radii = self._keys, self._centres, self._radii
        tiers = np.frexp(np.maximum(radii, 0.5) * 0.999)[1] // 2
        return [
            (keys[part], _tree(centres[part]), float(radii[part].max()) + _MARGIN)
            for part in (tiers == tier for tier in np.unique(tiers))
        ]

    def __bool__(self) -> bool:
        return bool(len(self._keys) or self._added)

    def add(self, key: int, x: float, y: float, radius: float) -> bool:
        """False if there is no room, and a new index is due."""
        if self._added == len(self._added_keys):
            return False
        self._added_keys[self._added] = key
        self._added_discs[self._added] = x, y, radius + _MARGIN
        self._added += 1
        return True

    def discard(self, key: int) -> None:
        if key < len(self._current):
            self._current[key], self._stale = False, True
        for place in np.flatnonzero(self._added_keys[: self._added] == key):
            self._added -= 1
            self._added_keys[place] = self._added_keys[self._added]
            self._added_discs[place] = self._added_discs[self._added]

    def around(self, x: float, y: float, radius: float) -> Rows:
        """The keys of the discs that touch this one, in no order."""
        found = [keys[tree.query_ball_point((x, y), radius + r)] for keys, tree, r in self._tiers]
        if self._stale:
            found = [keys[self._current[keys]] for keys in found]
        if self._added:
            discs = self._added_discs[: self._added]
            close = np.hypot(discs[:, 0] - x, discs[:, 1] - y) <= radius + discs[:, 2]
            found.append(self._added_keys[: self._added][close])
        return found[0] if len(found) == 1 else np.concatenate([_NONE, *found])

    def near(self, centres: Floats, radii: Floats) -> tuple[Rows, Rows]:
        """Each pair of a given disc, by its place, and the key of one that touches it."""
        if len(centres) == 1:  # Speed: the usual reaction to one influence.
            keys = self.around(centres[0, 0], centres[0, 1], radii[0])
            return np.zeros(len(keys), np.intp), keys
        askers, found = [_NONE], [_NONE]
        alone, together = np.arange(len(centres)), _NONE
        if len(centres) > _FEW and self._tiers:
            usual = radii <= 2 * np.partition(radii, len(radii) // 2)[len(radii) // 2]
            alone, together = alone[~usual], alone[usual]
            queries = _tree(centres[together])
        for keys, tree, largest in self._tiers:
            if len(together):
                reach = radii[together] + largest
                pairs = queries.sparse_distance_matrix(tree, reach.max(), output_type="ndarray")
                close = pairs["v"] <= reach[pairs["i"]]
                askers.append(together[pairs["i"][close]])
                found.append(keys[pairs["j"][close]])
            if len(alone):
                lists = tree.query_ball_point(centres[alone], radii[alone] + largest)
                askers.append(np.repeat(alone, [*map(len, lists)]))
                found.append(keys[np.fromiter(chain.from_iterable(lists), np.intp)])
        who, keys = np.concatenate(askers), np.concatenate(found)
        if self._stale:
            current = self._current[keys]
            who, keys = who[current], keys[current]
        if self._added:
            x, y, sizes = self._added_discs[: self._added].T
            i, j = np.nonzero(
                np.hypot(centres[:, :1] - x, centres[:, 1:] - y) <= radii[:, None] + sizes
            )
            who, keys = np.concatenate([who, i]), np.concatenate([keys, self._added_keys[j]])
        return who, keys
