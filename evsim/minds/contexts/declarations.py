"""What the model gave to `context_rows`, and the checks of each new agent against it."""

from collections.abc import Container
from functools import cache, cached_property
from typing import Any

from evsim.engine.kernel.kernel import Kernel
from evsim.engine.kernel.state import Rule
from evsim.minds.contexts.agents import Actor, Context, Resource, Slot
from evsim.minds.contexts.character import percentage
from evsim.minds.contexts.rows import Choose, Key, Perform, check_pulls, check_skills, kind_of
from evsim.minds.contexts.rules import TARGET, holds_target
from evsim.model import checks
from evsim.model.errors import ModelError


class Declarations:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self.kind_of = cache(kind_of)  # Speed: it is asked for each rule at each decision.

    @cached_property
    def _choose(self) -> Choose:
        found = {r.interaction for r in self._kernel.matrix.rules if type(r.interaction) is Choose}
        if len(found) != 1:
            raise ModelError(
                "A model with actors or contexts needs the rows of one call to context_rows, as in "
                f"Model(context_rows(Person, Evening), setup), and this has {len(found)}."
            )
        return found.pop()

    @cached_property
    def rules(self) -> dict[Key, Rule]:
        rules = self._kernel.matrix.rules
        return {r.interaction._key: r for r in rules if isinstance(r.interaction, Perform)}

    def has_row(self, source: Resource | None, rule: Rule) -> bool:
        if source is None:
            return self._kernel.matrix.family(Slot).has(rule)
        return self._kernel.matrix.has(source._evsim, rule)

    def missing(self, rule: Any, given: Container[str]) -> list[str]:
        """The modalities that the rule's variation needs, and is not given."""
        missing = [name for name, needed in rule._takes.items() if needed and name not in given]
        # A Drive or a Push has an occupancy even where it is meant to have no target.
        if TARGET in missing and rule._variation._evsim_target_bounds == (0, 1):
            rules = (r for f in self._choose._families if not issubclass(f, Actor) for r in f.rules)
            offered = any(r._name == rule._name and TARGET in r._modalities for r in rules)
            if not (offered or holds_target(rule._variation)):
                missing.remove(TARGET)
        return missing

    def check_skills(self, actor: Actor, skills: Any) -> tuple[str, ...]:
        self._kernel.clock.check_writable("change an actor's skills")
        return check_skills(skills, type(actor).__name__, self._choose._skills)

    def check_family(self, agent: Any) -> None:
        family, known = type(agent), self._choose._families
        if isinstance(agent, Actor):
            listed = isinstance(agent, known)
        else:
            kinds = [kind_of(each) for each in known if not issubclass(each, Actor)]
            listed = not agent.rules or kind_of(family) in kinds
        if not listed:
            raise ModelError(
                f"{family.__name__} must be given to context_rows, or it does nothing."
            )

    def check_field(self, context: Context, name: str, value: Any) -> None:
        family = type(context).__name__
        if name == "force" and callable(value):
            checks.function(value, "agent, distance", f"{family}.force")
        elif name == "force":
            percentage(value, f"{family}.force")
        elif name == "pulls":
            check_pulls(value, family, [f for f in self._choose._families if issubclass(f, Actor)])
        elif name == "radius" and value is not None:
            checks.non_negative(value, f"{family}.radius")
            _ = self._kernel.population.space
        elif name == "follows" and value is not None:
            self._kernel.matrix.state_of(value)
            if context.radius is None:
                raise ModelError(f"{family} follows {value!r}, so it needs a radius.")
            leader = value
            while isinstance(leader, Context):
                if leader is context:
                    raise ModelError(f"{context!r} cannot follow itself.")
                leader = leader.follows
