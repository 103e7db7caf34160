"""Where the boxes and arrows of a directed graph go: in layers, from the top down.

Nodes lie in the even layers, by their distance from the first. An arrow has a point in each layer
that it crosses, and its label in an odd one, so nothing is drawn over anything else.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean

Size = tuple[float, float]
_GAP_X, _GAP_Y, _SWEEPS = 0.22, 0.3, 8  # Inches, as sizes are.


@dataclass(eq=False)
class Spot:
    """A node, a label or a bend. `reach` is half the height of its layer, and y points down."""

    layer: int
    width: float = 0.0
    height: float = 0.0
    x: float = 0.0
    y: float = 0.0
    reach: float = 0.0
    neighbours: list["Spot"] = field(default_factory=list)


def lay_out(
    nodes: Sequence[Size], arrows: Sequence[tuple[int, int, Size]], ordered: bool = False
) -> tuple[list[Spot], list[list[Spot]]]:
    """A spot for each node, and for each arrow its way: tail, label, any bends, head.

    If the nodes are `ordered`, every arrow to a later one points down.
    """
    depths, queue = {0: 0}, [0]
    for node in queue:
        for tail, head, _ in arrows:
            if tail == node and head not in depths:
                depths[head] = depths[node] + 2
                queue.append(head)
    for tail, head, _ in sorted(arrows) if ordered else ():
        if tail < head:
            depths[head] = max(depths[head], depths[tail] + 2)
    spots = [Spot(depths[node], *size) for node, size in enumerate(nodes)]
    ways = []
    for tail, head, size in arrows:
        start, end = depths[tail], depths[head]
        label = Spot(start - 1 if end < start else start + 1, *size)
        bends = range(start - 2, end, -1) if end < start else range(start + 2, end)
        ways.append([spots[tail], label, *map(Spot, bends), spots[head]])
        for a, b in pairwise(ways[-1]):
            a.neighbours.append(b)
            b.neighbours.append(a)
    every = [*spots, *(spot for way in ways for spot in way[1:-1])]
    layers = [[s for s in every if s.layer == n] for n in range(max(s.layer for s in every) + 1)]
    top = 0.0
    for layer in layers:
        reach = max(spot.height for spot in layer) / 2
        for spot in layer:
            spot.y, spot.reach = top + reach, reach
        top += 2 * reach + _GAP_Y
        _spread(layer, dict.fromkeys(layer, 0.0))
    for sweep in range(_SWEEPS):
        for layer in layers[:: -1 if sweep % 2 else 1]:
            _spread(layer, {s: fmean(n.x for n in s.neighbours or [s]) for s in layer})
    for way in ways:
        _straighten(way[2:-1], layers)
    return spots, ways


def _straighten(bends: list[Spot], layers: list[list[Spot]]) -> None:
    """Put an arrow's bends in one vertical line, if there is room along one of them."""
    others = [spot for bend in bends for spot in layers[bend.layer] if spot is not bend]
    for x in [bend.x for bend in bends]:
        if all(abs(x - spot.x) > spot.width / 2 + 0.9 * _GAP_X for spot in others):
            for bend in bends:
                bend.x = x
            return


def _spread(layer: list[Spot], wanted: dict[Spot, float]) -> None:
    """Put each as near to where it is wanted as the others allow."""
    layer.sort(key=wanted.__getitem__)
    offsets = [0.0]
    for a, b in pairwise(layer):
        offsets.append(offsets[-1] + (a.width + b.width) / 2 + _GAP_X)
    # Spots that would overlap join a block, which lies at the mean of their wishes.
    blocks: list[list[float]] = []
    for spot, offset in zip(layer, offsets, strict=True):
        blocks.append([wanted[spot] - offset])
        while len(blocks) > 1 and fmean(blocks[-2]) > fmean(blocks[-1]):
            blocks[-2:] = [blocks[-2] + blocks[-1]]
    shifts = [fmean(block) for block in blocks for _ in block]
    for spot, offset, shift in zip(layer, offsets, shifts, strict=True):
        spot.x = offset + shift
