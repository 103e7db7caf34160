"""What a Drive asks of a vehicle, and the streets that it will take."""

from dataclasses import dataclass
from math import remainder, tau
from typing import Any

from evsim.bodies.roads.layout import Layout, Way
from evsim.bodies.roads.tracks import Tracks
from evsim.model.errors import ModelError

MOST_STREETS = 30  # In one passage.


@dataclass
class Journey:
    """It lasts through the junctions that interrupt its Drive."""

    drive: Any
    target: Any
    streets: list[int]  # From the one that the vehicle is on.
    end: float | None  # Along the last of them. None if it just drives on.
    goals: list[tuple[int, float]]  # Where else it could end. None of them, on a given route.
    began: int = 0  # The tick.
    applied: bool = False  # In an older checkpoint, a Drive may have had its effect as it set off.
    abandoned: bool = False
    stuck_since: int | None = None  # When it first found no room beyond the junction.

    @property
    def may_divert(self) -> bool:
        return self.end is None or bool(self.goals)


def streets_of(layout: Layout, links: list[int]) -> list[int]:
    return [link for link in links if not layout.inner[link]]


def by_straightness(layout: Layout, link: int, exits: Any) -> list[int]:
    heading = layout.lines[link].headings[-1]
    return sorted(exits, key=lambda k: abs(remainder(layout.lines[k].headings[0] - heading, tau)))


def straight_on(tracks: Tracks, link: int) -> list[int]:
    """The next street, or those round a roundabout to the exit that is most nearly ahead."""
    layout = tracks.layout
    if not (exits := by_straightness(layout, link, tracks.exits[link])):
        return []
    ways = {exits[0]: exits[:1]}
    pending = exits[:1]
    for street in pending:
        for after in tracks.exits[street] if layout.circulates(street) else ():
            if after not in ways:
                ways[after] = [*ways[street], after]
                pending.append(after)
    leaving = [street for street in ways if not layout.circulates(street)]
    return ways[by_straightness(layout, link, leaving)[0]] if leaving else exits[:1]


def shortest(layout: Layout, starts: Any, goals: list[tuple[int, float]]) -> Way | None:
    """The best way from any of the places in `starts`."""
    ways = [layout.shortest(link, along, goals) for link, along in starts]
    if (best := min(filter(None, ways), default=None)) is None:
        return None
    return streets_of(layout, best[1][0]), best[1][1]


def follow(layout: Layout, link: int, segments: list[int], what: str) -> list[int]:
    """The streets of a route, for a vehicle on `link`. It turns round if it faces the wrong way."""
    segments = segments[segments[0] == link // 2 :]
    problems = []
    for links in ([link], [link, link ^ 1])[: 1 + (link ^ 1 in layout.onward[link])]:
        for segment in segments:
            if not (after := [k for k in layout.onward[links[-1]] if k // 2 == segment]):
                problems.append(
                    (len(links), f"segment {links[-1] // 2} does not lead to {segment}")
                )
                break
            links.append(after[0])
        else:
            while len(links) > 1 and layout.short[links[-1]]:
                links.pop()
            return streets_of(layout, links)
    raise ModelError(f"{what} cannot be driven: {max(problems)[1]}.")
