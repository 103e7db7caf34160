"""A pathway as a flat table of places, and the checks that need the whole of it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from evsim.model.agent import Agent
from evsim.model.errors import ModelError, suggest
from evsim.service.pathways.parts import ROUTES, GoTo, Leave, Part, Release, Step

MOST_PLACES, MOST_DEPTH = 10_000, 100


@dataclass(eq=False)
class Place:
    """A part, where it stands. `ways` are the keys of the places that may come next.

    Those of a branch are in its order. A step's are for `done`, and then as in ROUTES.
    """

    part: Part
    ways: tuple[str, ...]


def places_of(parts: tuple[Part, ...]) -> dict[str, Place]:
    """By key, the first place first. A stored agent has a key, so their form cannot change."""
    table = _Table()
    first = table.add(parts, table.add((Leave(),), None, "", 0), "", 0)
    table.check_jumps()
    assert first is not None
    reached = _reached(table.places, first)
    for key, place in table.places.items():
        if key not in reached and key != "(Leave 1)":
            raise ModelError(f"Nothing leads to {place.part!r}: it comes after a GoTo or a Leave.")
    places = {key: table.places[key] for key in reached}
    if not any(isinstance(place.part, Step) for place in places.values()):
        raise ModelError("A pathway needs a Step.")
    _check_keeping(places)
    return places


def in_order(places: Mapping[str, Place]) -> list[str]:
    """Each place before all that it leads to, except round a loop."""
    first = next(iter(places))
    seen, finished, path = {first}, [], [(first, iter(places[first].ways))]
    while path:
        way = next((way for way in path[-1][1] if way not in seen), None)
        if way is None:
            finished.append(path.pop()[0])
        else:
            seen.add(way)
            path.append((way, iter(places[way].ways)))
    return finished[::-1]


class _Table:
    def __init__(self) -> None:
        self.places: dict[str, Place] = {}
        self._named: dict[str, Part] = {}
        self._counts: Counter[str] = Counter()
        self._jumps: list[str] = []

    def add(self, parts: tuple[Part, ...], after: str | None, owner: str, depth: int) -> str:
        """Gives the key of the first. With nothing `after` them, they must not run out."""
        if depth > MOST_DEPTH or len(self.places) > MOST_PLACES:
            raise ModelError(
                f"A pathway can have {MOST_PLACES:,} parts, nested {MOST_DEPTH} deep. Use GoTo."
            )
        keys = [*map(self._key, parts), after]
        for part, key, following in zip(parts, keys, keys[1:], strict=False):
            assert key is not None
            if not isinstance(part, GoTo):
                self.places[key] = Place(part, self._ways(part, key, following, owner, depth + 1))
        return _given(keys[0], owner)

    def check_jumps(self) -> None:
        for name in self._jumps:
            if name not in self._named:
                raise ModelError(
                    f"GoTo({name!r}) leads to no part of the pathway. {suggest(name, self._named)}"
                )
            if self._counts[name] > 1:
                raise ModelError(
                    f"GoTo({name!r}) could mean {self._counts[name]} places. Name them apart."
                )

    def _key(self, part: Part) -> str:
        if isinstance(part, GoTo):
            self._jumps.append(part.to)
            return part.to
        name = part.name or f"({type(part).__name__}"
        self._counts[name] += 1
        number = self._counts[name]
        if part.name is None:
            return f"{name} {number})"
        if self._named.setdefault(name, part) is not part:
            raise ModelError(
                f"Two parts of a pathway are named {name!r}. To take one step in two places, make "
                "it once and put it in both."
            )
        return name if number == 1 else f"({name}, {number})"

    def _ways(
        self, part: Part, key: str, following: str | None, owner: str, depth: int
    ) -> tuple[str, ...]:
        routes = part.inner_routes()
        if isinstance(part, Step):
            impatient = part.options.get("patience") is not None
            ways = [_given(following, owner)]
            for name, route in zip(ROUTES, routes, strict=True):
                if name == "if_expired" and route is None and impatient:
                    route = (Leave(),)
                where = f"{name} of {part.name}"
                ways.append(key if route is None else self.add(route, None, where, depth))
            return tuple(ways)
        if routes:
            return tuple(self.add(route or (), following, owner, depth) for route in routes)
        return () if isinstance(part, Leave) else (_given(following, owner),)


def _given(key: str | None, owner: str) -> str:
    if key is None:
        raise ModelError(f"{owner} must say where the agent goes next. End it with GoTo or Leave.")
    return key


def _reached(places: dict[str, Place], first: str) -> dict[str, None]:
    reached, frontier = {first: None}, [first]
    for key in frontier:
        for way in places[key].ways:
            if way not in reached:
                reached[way] = None
                frontier.append(way)
    return reached


def _check_keeping(places: dict[str, Place]) -> None:
    for key, kept in _may_keep(places).items():
        part = places[key].part
        for family in _released(part):
            if not any(issubclass(family, each) or issubclass(each, family) for each in kept):
                raise ModelError(
                    f"{part!r} releases {family.__name__}, but no step before it keeps one. Add "
                    "keeps=True to the step that takes it."
                )
        if not isinstance(part, Step) or part.target is None or "count" in part.options:
            continue
        for family in part.target if isinstance(part.target, tuple) else (part.target,):
            if family in _without(kept, part.releases):
                name = family.__name__
                raise ModelError(
                    f"The step {part.name} would queue for {name} while the agent keeps one. To "
                    f"use the one that it keeps, leave {name} out of the step. To change it for "
                    f"another, put Release({name}) first. To have both, write count=1."
                )


def _may_keep(places: dict[str, Place]) -> dict[str, set[type[Agent]]]:
    """The families of which an agent may keep a member as it comes to each place."""
    kept: dict[str, set[type[Agent]]] = {key: set() for key in places}
    frontier = [*places]
    for key in frontier:
        part = places[key].part
        for number, way in enumerate(places[key].ways):
            after = kept[key]
            if number == 0:
                after = _without(after, _released(part))
                after |= {*part.keeps} if isinstance(part, Step) else set()
            if not after <= kept[way]:
                kept[way] |= after
                frontier.append(way)
    return kept


def _released(part: Part) -> tuple[type[Agent], ...]:
    if isinstance(part, Step):
        return part.releases
    return part.families if isinstance(part, Release) else ()


def _without(kept: set[type[Agent]], released: tuple[type[Agent], ...]) -> set[type[Agent]]:
    return {family for family in kept if not issubclass(family, released)}
