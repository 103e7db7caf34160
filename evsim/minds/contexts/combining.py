"""Combining the rules of an actor's contexts and resources into complete behaviours."""

from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from evsim.engine.randomness.keys import tie_order
from evsim.engine.tracing.explanation import LACKS, NO_PREMISE
from evsim.engine.wrapper import call
from evsim.minds.contexts.agents import Actor, Context, Resource, tracker_of
from evsim.minds.contexts.forces import no_chance
from evsim.minds.contexts.rows import Key
from evsim.minds.contexts.rules import TARGET, Behaviour, is_function
from evsim.model.agent import Agent
from evsim.model.errors import ModelError, add_context

Source = tuple[Any, int]  # A context or a resource, and the place of a rule in it.
VARIATION = ""  # Stands among the modalities, for the rule that gives the variation.


class Assessment(NamedTuple):
    """What became of a behaviour. `detail` is a format, as few decisions are ever explained."""

    name: str
    key: Key | None
    force: float
    reason: str
    detail: str
    arguments: tuple[Any, ...] = ()
    target: Any = None


@dataclass(eq=False)
class Act:
    """A complete behaviour, on offer or under way."""

    name: str
    key: Key
    variation: Any  # Its own copy, with the modalities set.
    target: Any
    force: float
    sources: list[Source]  # The first has the variation.
    given: dict[str, Any]  # For each modality, the context or resource that gave it.
    held: list[Any] = field(default_factory=list)  # Once planned: the record's source and targets.
    record: int | None = None

    @property
    def running(self) -> bool:
        return self.is_record(self.held[0]._evsim.claim)

    def is_record(self, claim: Any) -> bool:
        """Whether that claim is its record, or one in which it goes on after an interruption."""
        if claim is None or claim.rule.hooks.wraps is None:
            return False
        if claim.resumes is None:
            return bool(claim.id == self.record)
        return claim.source is self.held[0]._evsim and self.held[0]._evsim_act is self

    @property
    def context_rules(self) -> list[Source]:
        return [source for source in self.sources if isinstance(source[0], Context)]

    @property
    def identity(self) -> tuple[Any, ...]:
        """The rules that it comes from, whichever of two like resources offered it."""
        return self.key, *[(o.id, place) for o, place in self.sources if isinstance(o, Context)]

    def possible(self, world: Any) -> bool:
        if self.target is not None and not self.target.alive:
            return False
        return bool(call("prerequisite", self.variation, self.held[0].owner, self.target, world))

    def assess(self, reason: str, detail: str, *arguments: Any) -> Assessment:
        return Assessment(self.name, self.key, self.force, reason, detail, arguments, self.target)

    def draws_on(self, context: Context) -> bool:
        return any(owner is context for owner, _ in self.sources)


class Offer(NamedTuple):
    """A rule, as one context or resource offers it."""

    force: float  # 0 for a resource, which has none of its own.
    owner: Any
    place: int
    rule: Behaviour


class Combiner:
    """One look at an actor's contexts. The world must not change while it is in use."""

    def __init__(self, actor: Actor, more: Iterable[Context] = ()) -> None:
        tracker = tracker_of(actor)
        self._actor, self._world, self._declarations = actor, tracker.world, tracker.declarations
        self.forces: dict[Context, float] = {
            c: tracker.forces.of(c, actor) for c in (*actor._evsim_contexts, *more) if c.rules
        }
        self.assessments: list[Assessment] = []
        self._without_chance = no_chance(self._world)

    def acts(self) -> list[Act]:
        """The complete behaviours, strongest first."""
        actor, forces = self._actor, self.forces
        key, tick = actor._evsim.key, self._world._evsim.clock.tick
        contexts = [context for context in forces if forces[context]]
        if len(contexts) > 1:  # Equals go in a seeded order that is steady within an instant.
            contexts.sort(key=lambda c: (-forces[c], tie_order(c._evsim.key ^ key, tick)))
        named: dict[str, list[Offer]] = {}
        for context in contexts:
            for place, rule in enumerate(context.rules):
                if self._applies(offer := Offer(forces[context], context, place, rule)):
                    named.setdefault(rule._name, []).append(offer)
        called = {*named}
        for part in actor._evsim_parts:
            for place, rule in enumerate(part.rules):
                offer = Offer(0.0, part, place, rule)
                if rule._name in called:
                    if self._applies(offer):
                        named[rule._name].append(offer)
                elif rule._variation is not None:
                    missing = self._declarations.missing(rule, rule._modalities)
                    lacks = f"the modality {', '.join(missing)}: " * bool(missing)
                    self._note(offer, LACKS, f"{lacks}no context offers {{}}", rule._name)
        acts = [act for offers in named.values() for act in self._combine(offers)]
        if len(acts) < 2:
            return acts
        # By the strongest context of each, and then by the order of that context's rules.
        rank = {context: place for place, context in enumerate(contexts)}
        last = len(rank)
        return sorted(acts, key=lambda a: sorted((rank.get(o, last), i) for o, i in a.sources))

    def why_lapsed(self, act: Act) -> tuple[str, Any] | None:
        """Why a behaviour can no longer go on, as a format and its argument."""
        for owner, place in act.sources:
            if owner._evsim_role != "resource" and not self.forces.get(owner):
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

    def _applies(self, offer: Offer) -> bool:
        rule = offer.rule
        where = rule._name, offer.owner
        if rule._skill is not None and rule._skill not in self._actor.skills:
            self._note(offer, LACKS, "the skill {!r}, for {} in {!r}", rule._skill, *where)
        elif rule._when is not None and not self._holds(offer.owner, rule):
            self._note(offer, NO_PREMISE, "for {} in {!r}", *where)
        else:
            return True
        return False

    def _combine(self, offers: list[Offer]) -> Iterator[Act]:
        """One behaviour for each variation and each target that is offered for it."""
        variations = [offer for offer in offers if offer.rule._variation is not None]
        if not variations:
            detail = "a variation: {!r} offers {}, but no resource or context says how"
            self._note(offers[0], LACKS, detail, offers[0].owner, offers[0].rule._name)
        for base in variations:
            takes = base.rule._takes
            # What a rule gives along with its variation, or with a target, is for that alone.
            fitting = [
                offer
                for offer in offers
                if offer is base
                or (offer.rule._variation is None and _fits(offer.rule._modalities, takes))
            ]
            targeted = [offer for offer in fitting if TARGET in offer.rule._modalities]
            for targeting in targeted or [base]:
                givers = [e for e in fitting if e is targeting or e is base or e not in targeted]
                if (act := self._complete(base, targeting, givers)) is not None:
                    yield act

    def _complete(self, base: Offer, targeting: Offer, givers: list[Offer]) -> Act | None:
        """`base` gives the variation, and `targeting` the target if there is one."""
        rule, values, given = base.rule, dict[str, Any](), {VARIATION: base.owner}
        # The strongest of those that only call for the behaviour is its motive.
        motive = next((e for e in givers if not e.rule._modalities and e.force), None)
        used = {id(base): base}
        for offer in givers:
            for modality, value in offer.rule._modalities.items():
                wanted = modality in rule._takes and (modality != TARGET or offer is targeting)
                if wanted and modality not in values:
                    if is_function(value):
                        value = self._ask(value, offer.owner, offer.rule)
                    if value is not None:
                        values[modality], given[modality] = value, offer.owner
                        used[id(offer)] = offer
        if motive is not None and motive.force > max(offer.force for offer in used.values()):
            used[id(motive)] = motive
        force = max(offer.force for offer in used.values())
        missing = self._declarations.missing(rule, values)
        if missing or not force:
            lacks = f"the modality {', '.join(missing)}" if missing else "a context that offers it"
            self._note(base._replace(force=givers[0].force), LACKS, lacks)
            return None
        target = values.pop(TARGET, None)
        if not (target is None or isinstance(target, Agent)):
            raise ModelError(
                f"In {targeting.owner!r}, {rule._name}'s target is {target!r}, not an agent."
            )
        bound = copy(rule._variation)
        vars(bound).update(values)
        sources = [(offer.owner, offer.place) for offer in used.values()]
        return Act(rule._name, self._key(base), bound, target, force, sources, given)

    def _holds(self, owner: Context | Resource, rule: Behaviour) -> bool:
        self._without_chance.begin()
        try:
            return bool(self._ask(rule._when, owner, rule))
        finally:
            self._without_chance.end()

    def _ask(self, function: Any, owner: Context | Resource, rule: Behaviour) -> Any:
        try:
            return function(self._actor, owner, self._world)
        except Exception as error:
            add_context(error, f"in the rule {rule!r} of {owner!r}")
            raise

    def _note(self, offer: Offer, reason: str, detail: str, *arguments: Any) -> None:
        name, key = offer.rule._name, None if offer.rule._variation is None else self._key(offer)
        self.assessments.append(Assessment(name, key, offer.force, reason, detail, arguments))

    def _key(self, offer: Offer) -> Key:
        return self._declarations.kind_of(type(offer.owner)), offer.place


def _fits(modalities: dict[str, Any], takes: dict[str, bool]) -> bool:
    """Whether a rule with no variation has something to say to one that takes these."""
    if TARGET in modalities:
        return TARGET in takes
    return not modalities or not takes.keys().isdisjoint(modalities)
