"""The rows that carry behaviours into the matrix, and the checks on a model's rules."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from evsim.engine.kernel.totals import EXPIRED
from evsim.engine.layers import NotCompiled, RowHooks
from evsim.engine.wrapper import Wrapper
from evsim.minds.contexts.agents import (
    Actor,
    Context,
    Group,
    Resource,
    Slot,
    note_dropped,
    tracker_of,
)
from evsim.minds.contexts.character import characters, percentage
from evsim.minds.contexts.rules import TARGET, Behaviour, holds_target
from evsim.model.agent import Agent, check_family
from evsim.model.errors import ModelError, suggest
from evsim.model.interaction import EXCLUSIVE, Interaction
from evsim.model.row import QUEUE, SKIP, Row

# A rule, by its family and its place there. Unlike identity, that survives a checkpoint.
Key = tuple[type, int]
NOT_COMPILED = NotCompiled("contexts", "Write each behaviour as a row")


class Choose(Interaction):
    """Never starts. Actors and resources are asked for it, and it carries the declarations."""

    duration = 0
    _families: tuple[Any, ...] = ()
    _skills: tuple[str, ...] = ()

    def trigger(self, source: Any, target: Any, world: Any) -> bool:
        return False

    def _evsim_hooks(self) -> RowHooks:
        return RowHooks(NOT_COMPILED, listed=False, candidates=_candidates)


def _candidates(agent: Actor | Resource) -> Any:
    return tracker_of(agent).decisions.candidates(agent) if isinstance(agent, Actor) else ()


class Perform(Wrapper):
    """Runs a variation on behalf of the owner of its source."""

    occupancy: str | None = EXCLUSIVE
    _evsim_not_compiled = NOT_COMPILED
    _key: Key
    _variation: Interaction
    _needs: tuple[type[Resource], ...]

    def _evsim_inner(self) -> Interaction:
        return self._variation

    def _evsim_bind(self, source: Any, target: Any) -> tuple[Any, Any, Any]:
        return source._evsim_act.variation, source.owner, source._evsim_act.target

    def trigger(self, source: Any, target: Any, world: Any) -> bool:
        """The variation's own was asked when the actor decided."""
        act = source._evsim_act
        return act is not None and act.record is None and act.key == self._key

    def prerequisite(self, source: Any, target: Any, world: Any) -> bool:
        act = source._evsim_act
        return act.record is None or bool(act.possible(world))  # A plan has just been confirmed.

    def begin(self, source: Any, target: Any, world: Any) -> None:
        source._evsim_act.record = source._evsim.claim.id
        super().begin(source, target, world)


class PerformInQueue(Perform):
    """The kernel finds its targets, and the behaviour is under way from when it joins the queue."""

    def _evsim_hooks(self) -> RowHooks:
        return replace(super()._evsim_hooks(), methods=self._evsim_defaults("prerequisite"))

    def _evsim_bind(self, source: Any, target: Any) -> tuple[Any, Any, Any]:
        return source._evsim_act.variation, source.owner, target

    def _evsim_ended_early(self, source: Any, outcome: str) -> None:
        if outcome == EXPIRED:  # It cannot join again now, so a weaker one may have the resource.
            note_dropped(source.owner, source._evsim_act)
        super()._evsim_ended_early(source, outcome)

    def trigger(self, source: Any, target: Any, world: Any) -> bool:
        act = source._evsim_act
        return act is not None and act.key == self._key

    def prerequisite(self, source: Any, target: Any, world: Any) -> bool:
        return Wrapper.prerequisite(self, source, target, world)


def planned(source: Resource, world: Any) -> list[Agent]:
    """The reach of each row: whatever else the source's behaviour is to hold."""
    return [] if source._evsim_act is None else source._evsim_act.held[1:]


def kind_of(family: type) -> type:
    """The family itself, or the base that has all that its rules say."""
    base = next(base for base in family.__mro__ if "rules" in vars(base) or "needs" in vars(base))
    return base if issubclass(base, Agent) else family  # A mixin cannot be a row's source.


def context_rows(*families: type[Agent], skills: Iterable[str] = ()) -> list[Row]:
    """The matrix rows for these actors, contexts and tools, after checking their rules.

    Call it once for a model. An actor's `resources` and a group's `context` need not be listed.
    `skills` declares the names that rules and actors may use.
    """
    given, skills = skills, tuple(skills) if isinstance(skills, Iterable) else (skills,)
    if isinstance(given, str) or not all(isinstance(skill, str) for skill in skills):
        raise ModelError(f"skills must be a list of names, not {given!r}.")
    known = _gather(families)
    actors = [family for family in known if issubclass(family, Actor)]
    if not actors:
        raise ModelError("context_rows needs at least one family of Actor.")
    kinds = [*dict.fromkeys(kind_of(family) for family in known if family not in actors)]
    rules = [((kind, i), rule) for kind in kinds for i, rule in enumerate(_rules(kind))]
    for (kind, _), rule in rules:
        _check_rule(kind, rule, [each for _, each in rules], skills)
    for family in known:
        if issubclass(family, Context):
            check_pulls(family.pulls, family.__name__, actors)
        elif issubclass(family, Actor):
            characters(family)
            check_skills(family.skills, family.__name__, skills)
    choose = Choose()
    choose._families, choose._skills = tuple(known), skills
    roots = [a for a in actors if not any(a is not b and issubclass(a, b) for b in actors)]
    rows = [_row(key, rule, known) for key, rule in rules if rule._variation is not None]
    return [*(Row(family, choose) for family in (*roots, Resource)), *rows]


def _gather(families: Iterable[Any]) -> list[Any]:
    known: dict[Any, None] = {}
    for family in families:
        if not (isinstance(family, type) and issubclass(family, Actor | Context | Resource)):
            raise ModelError(
                f"context_rows takes subclasses of Actor, Context and Resource, not {family!r}."
            )
        check_family(family, "A family")
        known[family] = None
        if issubclass(family, Actor):
            known |= dict.fromkeys(_resources(family.resources, f"{family.__name__}.resources"))
        if issubclass(family, Group):
            _check_base(family.context, Context, f"{family.__name__}.context")
            known[family.context] = None
        if issubclass(family, Context):
            _check_base(family.subjects, Actor, f"{family.__name__}.subjects")
    for family in known:
        _check_spelling(family)
    return [*known]


def _check_base(value: Any, base: type, what: str) -> None:
    if not (isinstance(value, type) and issubclass(value, base)):
        raise ModelError(f"{what} takes subclasses of {base.__name__}, not {value!r}.")


def _check_spelling(family: Any) -> None:
    """A misspelt class attribute is never read, and the model would run without a word."""
    base = next(base for base in (Group, Actor, Context, Resource) if issubclass(family, base))
    read = ("rules", "needs", "resources", "skills", "pulls", "follows", "subjects")
    for name in read:
        slip = name.removesuffix("s")
        unset = hasattr(base, name) and getattr(family, name) is getattr(base, name)
        if unset and isinstance(getattr(family, slip, None), list | tuple | dict | type):
            raise ModelError(f"Nothing reads {family.__name__}.{slip}. Did you mean {name!r}?")


def _resources(families: Any, what: str) -> list[type[Resource]]:
    if not isinstance(families, list | tuple):
        raise ModelError(f"{what} must be a list of resources, not {families!r}.")
    for family in families:
        _check_base(family, Resource, what)
    return [*families]


def _rules(kind: Any) -> list[Behaviour]:
    rules = kind.rules
    if not (isinstance(rules, list | tuple) and all(isinstance(r, Behaviour) for r in rules)):
        raise ModelError(f"{kind.__name__}.rules must be a list of Behaviour, not {rules!r}.")
    return [*rules]


def _check_rule(kind: type, rule: Behaviour, rules: list[Behaviour], skills: Any) -> None:
    where, name = f"{kind.__name__}'s rule {rule!r}", rule._name
    with_variation = [each for each in rules if each._variation is not None]
    if not (namesakes := [each for each in with_variation if each._name == name]):
        advice = suggest(name, [each._name for each in with_variation])
        raise ModelError(f"In {where}, no rule gives {name} a variation. {advice}")
    takers = namesakes if rule._variation is None else [rule]
    takes = [modality for each in takers for modality in each._takes]
    for modality in rule._modalities:
        if modality not in takes:
            advice = suggest(modality, takes)
            if modality == TARGET:
                advice = "A variation takes a target once it has an occupancy."
                advice += " One that queues takes no other." * any(r._queue for r in takers)
            elif modality in ("when_busy", "urgency", "preempts", "patience"):
                advice = "To queue, write target=QueueFor(Family, urgency=..., patience=...)."
            raise ModelError(f"In {where}, {name} has no modality {modality!r}. {advice}")
    if rule._skill is not None:
        check_skills([rule._skill], where, skills)


def check_skills(skills: Any, where: str, declared: Iterable[str]) -> tuple[str, ...]:
    if isinstance(skills, str) or not isinstance(skills, Iterable):
        raise ModelError(f"The skills of {where} must be a list of names, not {skills!r}.")
    for skill in (skills := tuple(skills)):
        if skill not in declared:
            raise ModelError(
                f"{where} has the skill {skill!r}, which is not in context_rows(..., skills=...). "
                f"{suggest(skill, declared)}"
            )
    return tuple(sorted(set(skills)))


def check_pulls(pulls: Any, where: str, actors: Iterable[type]) -> None:
    if not (pulls is None or isinstance(pulls, Mapping)):
        raise ModelError(f"{where}.pulls must map character attributes to levels, not {pulls!r}.")
    known = [name for family in actors for name in characters(family)] if pulls else []
    for name, level in (pulls or {}).items():
        if name not in known:
            raise ModelError(
                f"{where} pulls {name!r}, which is no actor's Character. {suggest(name, known)}"
            )
        percentage(level, f"The level to which {where} pulls {name}")


def _expand(needs: Any, where: str, within: tuple[type, ...] = ()) -> Iterator[type[Resource]]:
    """The resources, each followed by those that it needs in turn."""
    for need in _resources(needs, where):
        if need in within:
            cycle = " needs ".join(each.__name__ for each in (*within, need))
            raise ModelError(f"A tool cannot need itself: {cycle}.")
        yield need
        yield from _expand(need.needs, f"{need.__name__}.needs", (*within, need))


def _row(key: Key, rule: Behaviour, known: list[type]) -> Row:
    kind, variation = key[0], rule._variation
    assert variation is not None
    where = f"In {kind.__name__}'s rule {rule!r}, needs"
    needs = tuple(_expand([kind] * issubclass(kind, Resource) + [*rule._needs], where))
    for need in needs:
        if not any(issubclass(family, need) for family in known):
            raise ModelError(
                f"{where} has {need.__name__}, which is neither among an actor's resources nor "
                "given to context_rows."
            )
    carrier = Perform if rule._queue is None else PerformInQueue
    perform = carrier(name=variation.name, interruptible=variation.interruptible)
    if not (callable(variation.duration) or "duration" in rule._takes):
        vars(perform)["duration"] = variation.duration
    perform._key, perform._needs, perform._variation = key, needs, variation
    source, *others = needs or (Slot,)
    if (queue := rule._queue) is not None:
        if others:
            raise ModelError(
                f"{where} has {', '.join(need.__name__ for need in needs)}, but a behaviour that "
                "queues holds one resource at most. Leave out the others."
            )
        perform.occupancy = variation.occupancy
        perform.after_interrupt = variation.after_interrupt
        return Row(source, perform, queue.family, when_busy=QUEUE, **queue.options)
    targets: list[type[Agent]] = [*others, *[Agent] * holds_target(variation)]
    if not targets:
        return Row(source, perform)
    target = next(b for b in targets[0].__mro__ if all(issubclass(t, b) for t in targets))
    return Row(source, perform, target, within=planned, count=len(targets), when_busy=SKIP)
