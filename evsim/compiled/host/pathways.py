"""Pathways in compiled memory. Python knows a place by its pathway's owner and its key."""

from collections.abc import Callable, Sequence
from ctypes import addressof
from typing import Any

from evsim.compiled import layout
from evsim.compiled.host.distributions import sums_of
from evsim.compiled.host.memory import Memory, view
from evsim.compiled.kinds import code_of
from evsim.engine.kernel.state import Family
from evsim.engine.randomness.keys import label_of
from evsim.model.errors import ModelError
from evsim.service.pathways.following import Route, Take
from evsim.service.pathways.parts import Do, If, Leave, OneOf, Release, Step
from evsim.service.pathways.walking import endless_loop, followed, missing_place

_KINDS = {Step: layout.STEP, If: layout.IF, OneOf: layout.ONE_OF, Do: layout.DO}
_KINDS |= {Release: layout.RELEASE, Leave: layout.LEAVE}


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
        row = followed(family, family.levels)
        return 0 if row is None else addressof(self.at(*row.first))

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
            return missing_place(self.name_of(address)[1])
        return endless_loop(map(self.part_at, loop))

    def _step(self, owner: str, step: Step, family_at: Callable[[type], int]) -> int:
        if (owner, step) not in self._steps:
            keeps = -1 if step.keeps else 0
            if isinstance(step.target, tuple):
                keeps = sum(1 << i for i, family in enumerate(step.target) if family in step.keeps)
            raw = self._memory.new(layout.Step, keeps=keeps)
            self._memory.fill(raw.releases, [*map(family_at, step.releases)])
            self._steps[owner, step] = addressof(raw)
        return self._steps[owner, step]
