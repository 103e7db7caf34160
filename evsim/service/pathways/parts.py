"""What a pathway is written with: steps, branches, actions and exits."""

from collections.abc import Callable, Iterable
from math import fsum, isclose
from typing import Any

from evsim.engine.layers import row_hooks
from evsim.model import checks
from evsim.model.agent import Agent, check_family
from evsim.model.distribution import Distribution, adopted
from evsim.model.errors import ModelError, brief, suggest
from evsim.model.interaction import (
    EXCLUSIVE,
    RESUME,
    Interaction,
    check_interaction,
    own_method,
)

OfAgent = Callable[[Any, Any], Any]
Families = type[Agent] | tuple[type[Agent], ...]

ARGUMENTS = "agent, world"
ROUTES = ("if_expired", "if_interrupted", "if_failed")
_ROW_OPTIONS = ["within", "patience", "count", "choose", "triage"]
_ROW_OPTIONS += ["urgency", "preempts", "reserve", "linger"]
_FLAGS = ("occupancy", "interruptible", "after_interrupt")
_METHODS = ("prerequisite", "begin", "effect", "abandon")
_ELSEWHERE = {
    "when_busy": "A step always queues. To turn away those who would wait, write patience=0.",
    "trigger": "To take it only sometimes, put it in an If.",
    "chance": "Write If(chance, Step(...)).",
    "priority": "For the order in its queue, write urgency=.",
    "capacity": "That is the number of members of its target family: see Roster.",
}


class Part:
    """One item of a pathway."""

    name: str | None = None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({'...' if self.name is None else repr(self.name)})"

    def inner_routes(self) -> tuple[tuple["Part", ...] | None, ...]:
        """The lists of parts that it holds."""
        return ()


Parts = Part | Iterable[Part]


class Step(Part):
    """Queue for a member of `target`, and hold it for `duration`. With no target, a delay.

    `duration` is a number, a distribution, a function of (source, target, world) or an
    `Interaction`. A step takes a row's `urgency`, `preempts`, `patience`, `count`, `linger`,
    `reserve`, `within`, `choose` and `triage`, and an interaction's `prerequisite`, `begin`,
    `effect`, `abandon`, `occupancy`, `interruptible` and `after_interrupt`. One that has a target
    is interruptible and resumes, unless it says otherwise.

    It goes on holding what it `keeps`: True for all its targets, or some of their families. As it
    starts it `releases` what was kept of those families.

    When patience runs out the agent leaves, and after any other early end it takes the step again.
    `if_expired`, `if_interrupted` and `if_failed` give another route, which ends in GoTo or Leave.
    """

    name: str

    def __init__(
        self,
        name: str,
        duration: Any = None,
        target: Families | None = None,
        *,
        keeps: bool | Families = False,
        releases: Families = (),
        if_expired: Parts | None = None,
        if_interrupted: Parts | None = None,
        if_failed: Parts | None = None,
        **options: Any,
    ) -> None:
        if not (isinstance(name, str) and name):
            raise ModelError(
                f"A step begins with its name, as in Step('Serve', 5, Clerk), not {brief(name)}."
            )
        if duration is None or _is_families(duration):
            raise ModelError(
                f"The step {name} needs a duration after its name, as in Step({name!r}, 5, Clerk)."
            )
        targets = () if target is None else _families(target, f"The target of {name}")
        routes = zip(ROUTES, (if_expired, if_interrupted, if_failed), strict=True)
        self.name, self.target = name, targets if isinstance(target, list) else target
        self.releases = _families(releases, f"What {name} releases")
        self.routes = tuple(
            None if given is None else listed(given, f"{key} of {name}") for key, given in routes
        )
        self._check_options(options)
        self.options = {key: value for key, value in options.items() if key in _ROW_OPTIONS}
        self.flags = {key: value for key, value in options.items() if key in _FLAGS}
        self.interaction = self._read_interaction(duration, options)
        self.keeps = self._read_keeps(keeps, targets)

    def inner_routes(self) -> tuple[tuple[Part, ...] | None, ...]:
        return self.routes

    def _check_options(self, options: dict[str, Any]) -> None:
        known = [*_ROW_OPTIONS, *_FLAGS, *_METHODS]
        for option in options:
            if option not in known:
                advice = suggest(option, [*known, *ROUTES, "keeps", "releases"])
                raise ModelError(
                    f"The step {self.name} has no option {option!r}. "
                    f"{_ELSEWHERE.get(option, advice)}"
                )
            if self.target is None and option in (*_ROW_OPTIONS, "after_interrupt"):
                raise ModelError(
                    f"The step {self.name} has {option}, but no target family to queue for."
                )
        if self.routes[0] is not None and "patience" not in options:
            raise ModelError(f"The step {self.name} has if_expired, so it needs a patience.")

    def _read_interaction(self, duration: Any, options: dict[str, Any]) -> Interaction:
        name, targeted = self.name, self.target is not None
        methods = {key: value for key, value in options.items() if key in _METHODS}
        methods = {key: value for key, value in methods.items() if value is not None}
        if isinstance(duration, type) and issubclass(duration, Interaction):
            raise ModelError(f"A step takes an instance: write {duration.__name__}().")
        if not isinstance(duration, Interaction):
            interaction = Interaction(name=name, duration=duration, occupancy=EXCLUSIVE, **methods)
        elif methods:
            raise ModelError(
                f"The step {name} performs {duration.name}, so its {next(iter(methods))} belongs "
                "in that interaction."
            )
        else:
            interaction = duration
        check_interaction(interaction, targeted and "occupancy" not in options)
        if targeted and "after_interrupt" not in options:
            resumes = self.routes[1] is None and not row_hooks(interaction).needs_duration
            default = RESUME if resumes else None
            self.flags["after_interrupt"] = interaction.after_interrupt or default
        if targeted and interaction is not duration:
            self.flags.setdefault("interruptible", True)
        # Either would leave the agent idle at the step, in no queue.
        if own_method(interaction, "trigger"):
            raise ModelError(
                f"The step {name} is taken whenever it is reached, so {interaction.name} cannot "
                "have a trigger. Put the step in an If."
            )
        if not targeted and own_method(interaction, "prerequisite"):
            raise ModelError(
                f"The step {name} has a prerequisite, which says which targets fit, but no target "
                "family. To take it only sometimes, put it in an If."
            )
        return interaction

    def _read_keeps(self, keeps: Any, targets: tuple[type[Agent], ...]) -> tuple[type[Agent], ...]:
        name = self.name
        if keeps is True and not targets:
            raise ModelError(f"The step {name} has keeps=True, but no target family.")
        if isinstance(keeps, bool):
            return targets if keeps or self.interaction.keeps else ()
        kept = _families(keeps, f"What {name} keeps, if not True,")
        for family in kept:
            if family not in targets:
                raise ModelError(f"{name} cannot keep {family.__name__}, which is not its target.")
        return kept


class If(Part):
    """Take the parts `then` if `test` holds, and `otherwise` if not. Then go on below.

    `test` is a chance, or a function of (agent, world) that gives True, False or a chance.
    """

    def __init__(
        self, test: float | OfAgent, then: Parts, otherwise: Parts = (), *, name: str | None = None
    ) -> None:
        self.name = _optional_name(name)
        what = f"The test of {self!r}"
        if isinstance(adopted(test, what), Distribution):
            raise ModelError(f"{what} is a distribution. Give a chance, or a function.")
        if callable(test):
            checks.function_of_agent(test, ARGUMENTS, what)
        self.test = test if callable(test) else chance(test, what)
        self.then = listed(then, repr(self))
        self.otherwise = listed(otherwise, f"otherwise of {self!r}")

    def inner_routes(self) -> tuple[tuple[Part, ...], ...]:
        return self.then, self.otherwise


class OneOf(Part):
    """Take one of `branches`, [(chance, parts), ...], whose chances add up to 1. Then go on."""

    def __init__(self, branches: Iterable[tuple[float, Parts]], *, name: str | None = None) -> None:
        self.name = _optional_name(name)
        pairs: Any = branches
        if not isinstance(pairs, list | tuple):
            pairs = [*pairs] if hasattr(pairs, "__next__") else [None]
        if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs):
            raise ModelError(f"{self!r} takes a list of pairs: [(chance, [Step(...), ...]), ...].")
        chances = tuple(chance(each, f"A chance of {self!r}") for each, _ in pairs)
        if not isclose(total := fsum(chances), 1, abs_tol=1e-9):
            raise ModelError(
                f"The chances of {self!r} add up to {total:.10g}, not 1. For those who take no "
                "branch, add (chance, [])."
            )
        self.chances = chances
        self.branches = tuple(listed(parts, repr(self)) for _, parts in pairs)

    def inner_routes(self) -> tuple[tuple[Part, ...], ...]:
        return self.branches


class Do(Part):
    """Call `action(agent, world)`, which takes no time."""

    def __init__(self, action: OfAgent, *, name: str | None = None) -> None:
        self.name, self.action = _optional_name(name), action
        checks.function_of_agent(action, ARGUMENTS, f"The action of {self!r}")


class Release(Part):
    """Let go of what the agent keeps of a family, or of a tuple of families."""

    def __init__(self, family: Families) -> None:
        self.families = _families(family, "The argument of Release")

    def __repr__(self) -> str:
        return f"Release({', '.join(family.__name__ for family in self.families)})"


class GoTo(Part):
    """Go on from the step, or the other part, of that name."""

    def __init__(self, to: str) -> None:
        if not isinstance(to, str):
            raise ModelError(f"GoTo takes the name of a step, not {brief(to)}.")
        self.to = to

    def __repr__(self) -> str:
        return f"GoTo({self.to!r})"


class Leave(Part):
    """Release all that is kept, and leave the world, or else `become` another family."""

    def __init__(self, *, become: type[Agent] | None = None) -> None:
        if become is not None:
            check_family(become, "In Leave, become")
        self.become = become

    def __repr__(self) -> str:
        return "Leave()" if self.become is None else f"Leave(become={self.become.__name__})"


def listed(given: Any, owner: str) -> tuple[Part, ...]:
    if isinstance(given, set | frozenset):
        raise ModelError(f"The parts of {owner} are in a set, which has no order. Use a list.")
    several = isinstance(given, Iterable) and not isinstance(given, str)
    parts = tuple(given) if several else (given,)
    for part in parts:
        if isinstance(part, Part):
            continue
        slip = ""
        if isinstance(part, str):
            slip = f" Write GoTo({part!r})."
        elif isinstance(part, type) and issubclass(part, Part):
            slip = f" Write {part.__name__}(...), with its brackets."
        elif isinstance(part, list | tuple):
            slip = " To put in a list of parts, write * before it."
        elif hasattr(part, "rows"):
            slip = " To share parts between pathways, keep them in a list, and write * before it."
        elif callable(part):
            slip = " Put a function in Do(...)."
        raise ModelError(
            f"A part of {owner} must be a Step, If, OneOf, Do, Release, GoTo or Leave, not "
            f"{brief(part)}.{slip}"
        )
    return parts


def chance(value: Any, what: str) -> float:
    number = float(value) if type(value).__name__ == "bool" else checks.number(value, what)
    if not 0 <= number <= 1:
        raise ModelError(f"{what} must be a chance from 0 to 1, not {value}.")
    return number


def _optional_name(name: Any) -> str | None:
    if name is not None and not (isinstance(name, str) and name):
        raise ModelError(f"The name of a pathway's part must be text, not {brief(name)}.")
    return name


def _is_families(given: Any) -> bool:
    return isinstance(given, tuple) or (isinstance(given, type) and issubclass(given, Agent))


def _families(given: Any, what: str) -> tuple[type[Agent], ...]:
    families = tuple(given) if isinstance(given, tuple | list) else (given,)
    for family in families:
        check_family(family, what)
    return families
