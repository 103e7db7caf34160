"""The workspace: where the rules of an actor's contexts and resources combine."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from evsim.engine.randomness.stream import tie_order
from evsim.engine.tracing.explanation import LACKS, NO_PREMISE
from evsim.engine.wrapper import call
from evsim.minds.contexts.agents import Actor, Context, Resource
from evsim.minds.contexts.influence import without_chance
from evsim.minds.contexts.rows import Key, kind_of
from evsim.minds.contexts.rules import TARGET, Behaviour, is_function
from evsim.model.agent import Agent
from evsim.model.errors import ModelError, add_context

if TYPE_CHECKING:
    from evsim.minds.contexts.scene import Scene

Source = tuple[Any, int]  # A context or a resource, and the place of a rule in it.
VARIATION = ""  # Stands among the modalities, for the rule that gives the variation.


@dataclass(eq=False)
class Act:
    """A complete behaviour, on offer or under way."""

    name: str
    key: Key
    script: Any  # Its own copy of the variation, with the modalities set.
    target: Any
    force: float
    sources: list[Source]  # The first has the variation.
    given: dict[str, Any]  # For each modality, the context or resource that gave it.
    held: list[Any] = field(default_factory=list)  # Once planned: the record's source and targets.
    record: int | None = None

    @property
    def running(self) -> bool:
        claim = self.held[0]._evsim.claim
        return claim is not None and claim.id == self.record

    @property
    def identity(self) -> tuple[Any, ...]:
        """The rules that it comes from, whichever of two like resources offered it."""
        return self.key, *((o.id, place) for o, place in self.sources if isinstance(o, Context))

    def possible(self, world: Any) -> bool:
        alive = self.target is None or self.target.alive
        return bool(
            alive and call("prerequisite", self.script, self.held[0].owner, self.target, world)
        )

    def draws_on(self, context: Context) -> bool:
        return any(owner is context for owner, _ in self.sources)


class Verdict(NamedTuple):
    """What became of a behaviour. `detail` is a format, as few decisions are ever explained."""

    name: str
    key: Key | None
    force: float
    fate: str
    detail: str
    arguments: tuple[Any, ...] = ()
    target: Any = None


class Entry(NamedTuple):
    force: float  # 0 for a resource, which has none of its own.
    owner: Any
    place: int
    rule: Behaviour


class Workspace:
    """One look at an actor's contexts. The world must not change while it is in use."""

    def __init__(self, scene: Scene, actor: Actor, more: Iterable[Context] = ()) -> None:
        self._actor, self._world = actor, scene.world
        self.forces = {
            c: scene.influence.force(c, actor) for c in (*actor._contexts, *more) if c.rules
        }
        self.verdicts: list[Verdict] = []

    def offers(self) -> list[Act]:
        """The complete behaviours, strongest first."""
        actor, forces = self._actor, self.forces
        salt, tick = actor._evsim.salt, self._world._evsim.clock.tick
        contexts = [context for context in forces if forces[context]]
        if len(contexts) > 1:  # Equals go in a seeded order that is steady within an instant.
            contexts.sort(key=lambda c: (-forces[c], tie_order(c._evsim.salt ^ salt, tick)))
        named: dict[str, list[Entry]] = {}
        for context in contexts:
            for place, rule in enumerate(context.rules):
                if self._applies(entry := Entry(forces[context], context, place, rule)):
                    named.setdefault(rule._name, []).append(entry)
        called = {*named}
        for part in actor._parts:
            for place, rule in enumerate(part.rules):
                entry = Entry(0.0, part, place, rule)
                if rule._name in called:
                    if self._applies(entry):
                        named[rule._name].append(entry)
                elif rule._variation is not None:
                    missing = [m for m, must in rule._takes.items() if must]
                    missing = [m for m in missing if m not in rule._modalities]
                    lacks = f"the modality {', '.join(missing)}: " * bool(missing)
                    self._note(entry, LACKS, f"{lacks}no context offers {{}}", rule._name)
        acts = [act for entries in named.values() for act in self._combine(entries)]
        # By the strongest context of each, and then by the order of that context's rules.
        rank = {context: place for place, context in enumerate(contexts)}
        last = len(rank)
        return sorted(acts, key=lambda a: sorted((rank.get(o, last), i) for o, i in a.sources))

    def lapse(self, act: Act) -> tuple[str, Any] | None:
        """Why a behaviour can no longer go on, as a format and its argument."""
        for owner, place in act.sources:
            if not owner._role or (owner._role == "context" and not self.forces.get(owner)):
                return "{!r} no longer applies", owner
            rule = owner.rules[place] if place < len(owner.rules) else None
            if rule is None or rule._name != act.name:  # It has become something else.
                return "{!r} no longer offers it", owner
            if rule._skill is not None and rule._skill not in self._actor.skills:
                return "the skill {!r} is lost", rule._skill
            if rule._when is not None and not self._holds(owner, rule):
                return "the premise in {!r} no longer holds", owner
        if act.target is not None and not act.target.alive:
            return "{!r} has been removed", act.target
        return None

    def force_of(self, act: Act) -> float:
        return max(self.forces.get(owner, 0.0) for owner, _ in act.sources)

    def _applies(self, entry: Entry) -> bool:
        rule = entry.rule
        where = rule._name, entry.owner
        if rule._skill is not None and rule._skill not in self._actor.skills:
            self._note(entry, LACKS, "the skill {!r}, for {} in {!r}", rule._skill, *where)
        elif rule._when is not None and not self._holds(entry.owner, rule):
            self._note(entry, NO_PREMISE, "for {} in {!r}", *where)
        else:
            return True
        return False

    def _combine(self, entries: list[Entry]) -> Iterator[Act]:
        """One behaviour for each variation and each target that is offered for it."""
        scripts = [entry for entry in entries if entry.rule._variation is not None]
        if not scripts:
            detail = "a variation: {!r} offers {}, but no resource or context says how"
            self._note(entries[0], LACKS, detail, entries[0].owner, entries[0].rule._name)
        for script in scripts:
            takes = script.rule._takes
            # What a rule gives along with its variation, or with a target, is for that alone.
            fitting = [
                entry
                for entry in entries
                if entry is script
                or (entry.rule._variation is None and _fits(entry.rule._modalities, takes))
            ]
            aimed = [entry for entry in fitting if TARGET in entry.rule._modalities]
            for aim in aimed or [script]:
                givers = [e for e in fitting if e is aim or e is script or e not in aimed]
                if (act := self._complete(script, aim, givers)) is not None:
                    yield act

    def _complete(self, script: Entry, aim: Entry, givers: list[Entry]) -> Act | None:
        rule, values, given = script.rule, dict[str, Any](), {VARIATION: script.owner}
        # The strongest of those that only call for the behaviour is its motive.
        motive = next((e for e in givers if not e.rule._modalities and e.force), None)
        used = {id(script): script}
        for entry in givers:
            for modality, value in entry.rule._modalities.items():
                wanted = modality in rule._takes and (modality != TARGET or entry is aim)
                if wanted and modality not in values:
                    if is_function(value):
                        value = self._ask(value, entry.owner, entry.rule)
                    if value is not None:
                        values[modality], given[modality] = value, entry.owner
                        used[id(entry)] = entry
        if motive is not None and motive.force > max(entry.force for entry in used.values()):
            used[id(motive)] = motive
        force = max(entry.force for entry in used.values())
        missing = [m for m, must in rule._takes.items() if must and m not in values]
        if missing or not force:
            lacks = f"the modality {', '.join(missing)}" if missing else "a context that offers it"
            self._note(script._replace(force=givers[0].force), LACKS, lacks)
            return None
        target = values.pop(TARGET, None)
        if not (target is None or isinstance(target, Agent)):
            raise ModelError(
                f"In {aim.owner!r}, {rule._name}'s target is {target!r}, not an agent."
            )
        bound = copy(rule._variation)
        vars(bound).update(values)
        sources = [(entry.owner, entry.place) for entry in used.values()]
        return Act(rule._name, _key(script), bound, target, force, sources, given)

    def _holds(self, owner: Context | Resource, rule: Behaviour) -> bool:
        return bool(self._ask(partial(without_chance, self._world, rule._when), owner, rule))

    def _ask(self, function: Any, owner: Context | Resource, rule: Behaviour) -> Any:
        try:
            return function(self._actor, owner, self._world)
        except Exception as error:
            add_context(error, f"in the rule {rule!r} of {owner!r}")
            raise

    def _note(self, entry: Entry, fate: str, detail: str, *arguments: Any) -> None:
        key = None if entry.rule._variation is None else _key(entry)
        self.verdicts.append(Verdict(entry.rule._name, key, entry.force, fate, detail, arguments))


def _key(entry: Entry) -> Key:
    return kind_of(type(entry.owner)), entry.place


def _fits(modalities: dict[str, Any], takes: dict[str, bool]) -> bool:
    """Whether a rule with no variation has something to say to one that takes these."""
    if TARGET in modalities:
        return TARGET in takes
    return not modalities or not takes.keys().isdisjoint(modalities)
