"""Pathways in compiled memory. Python knows a place by its pathway's owner and its key."""

from collections.abc import Callable, Sequence
from ctypes import addressof
from typing import Any

from evsim.compiled import layout
from evsim.compiled.host.distributions import sums_of
from evsim.compiled.host.memory import Memory, view
from evsim.compiled.kinds import code_of
from evsim.compiled.methods import take_of
from evsim.engine.kernel.state import Family
from evsim.engine.randomness.keys import label_of
from evsim.model.errors import ModelError
from evsim.service.pathways.following import Route, Take
from evsim.service.pathways.parts import Do, If, Leave, OneOf, Release, Step

_KINDS = {Step: layout.STEP, If: layout.IF, OneOf: layout.ONE_OF, Do: layout.DO}
_KINDS |= {Release: layout.RELEASE, Leave: layout.LEAVE}


def route_of(family: Family) -> Route | None:
    """The pathway that its own members follow: that of the most specific family."""
    depths = {
        take.route: len(rule.row.source.__mro__)
        for level in family.levels
        for rule in level
        if (take := take_of(rule))
    }
    nearest = [route for route, depth in depths.items() if depth == max(depths.values())]
    if len(nearest) > 1:
        raise ModelError(
            f"{family.cls.__name__} has two pathways, and an agent follows one. Join their steps "
            "in one list, or give each pathway to a subfamily."
        )
    return nearest[0] if nearest else None


class Places:
    def __init__(self, memory: Memory) -> None:
        self.routes: dict[str, Route] = {}  # By owner.
        self._memory = memory
        self._by_name: dict[tuple[str, str], Any] = {}
        self._names: list[tuple[str, str]] = []  # By number.
        self._steps: dict[tuple[str, Step], int] = {}

    def at(self, owner: str, key: str) -> Any:
        """One that no pathway has is LOST. That with no key is for those who have left."""
        if (owner, key) not in self._by_name:
            fields = {"owner": code_of(owner), "label": label_of("pathway", key)}
            self._by_name[owner, key] = self._memory.new(
                layout.Place,
                number=len(self._names),
                kind=layout.LOST if key else layout.LEFT,
                **fields,
            )
            self._names.append((owner, key))
        return self._by_name[owner, key]

    def name_of(self, address: int) -> tuple[str, str]:
        return self._names[int(view(layout.Place, address).number)]

    def start_of(self, family: Family) -> int:
        route = route_of(family)
        return 0 if route is None else addressof(self.at(route.owner, next(iter(route.places))))

    def step_for(self, take: Take, family_at: Callable[[type], int]) -> int:
        """With the first of its steps, the whole pathway is laid out."""
        route, memory = take.route, self._memory
        if route.owner not in self.routes:
            self.routes[route.owner] = route
            for key, place in route.places.items():
                raw, part = self.at(route.owner, key), place.part
                raw.kind = next(code for kind, code in _KINDS.items() if isinstance(part, kind))
                memory.fill(raw.ways, [addressof(self.at(route.owner, way)) for way in place.ways])
                if isinstance(part, Step):
                    raw.step = self._step(route.owner, part, family_at)
                elif isinstance(part, If) and not callable(part.test):
                    raw.chance = part.test
                elif isinstance(part, OneOf):
                    memory.fill(raw.sums, sums_of(part.chances))
                elif isinstance(part, Leave) and part.become is not None:
                    raw.kind, raw.becomes = layout.BECOME, family_at(part.become)
                    memory.fill(raw.ways, [addressof(self.at(route.owner, ""))])
                elif isinstance(part, Release):
                    memory.fill(raw.releases, [*map(family_at, part.families)])
        return self._steps[route.owner, take.step]

    def part_at(self, number: int) -> Any:
        owner, key = self._names[number]
        return self.routes[owner].places[key].part

    def cannot_go_on(self, address: int, loop: Sequence[int]) -> ModelError:
        if view(layout.Place, address).kind == layout.LOST:
            key = self.name_of(address)[1]
            return ModelError(f"The agent is at {key}, which its pathway no longer has.")
        parts = dict.fromkeys(repr(self.part_at(number)) for number in loop)
        return ModelError(
            f"A pathway has passed {layout.MOST_PASSES:,} parts that take no time, and still goes "
            f"round {', '.join(parts)}. Put a Step in that loop, or a way out."
        )

    def _step(self, owner: str, step: Step, family_at: Callable[[type], int]) -> int:
        if (owner, step) not in self._steps:
            keeps = -1 if step.keeps else 0
            if isinstance(step.target, tuple):
                keeps = sum(1 << i for i, family in enumerate(step.target) if family in step.keeps)
            raw = self._memory.new(layout.Step, keeps=keeps)
            self._memory.fill(raw.releases, [*map(family_at, step.releases)])
            self._steps[owner, step] = addressof(raw)
        return self._steps[owner, step]
