"""The parts of a graph: activities, and the rules that lead out of them."""

from collections.abc import Callable, Iterable
from typing import Any

from evsim.engine.kernel.totals import ABORTED, CANCELLED, DONE, EXPIRED, FAILED, INTERRUPTED
from evsim.model import checks
from evsim.model.agent import Agent
from evsim.model.busy import check_when_busy_is_needless
from evsim.model.distribution import as_time
from evsim.model.errors import ModelError, suggest
from evsim.model.interaction import Interaction, check_interaction

OfAgent = Callable[[Any, Any], Any]
Actions = OfAgent | Iterable[OfAgent]

ARGUMENTS = "agent, world"
MISSED, WAITING = "missed", "waiting"
OUTCOMES = (DONE, FAILED, ABORTED, INTERRUPTED, EXPIRED, CANCELLED, MISSED, WAITING)
_ROW_OPTIONS = ["within", "when_busy", "patience", "count", "choose", "triage"]
_ROW_OPTIONS += ["urgency", "preempts", "reserve", "linger"]
_KEYWORDS = ("duration", "target", "entry", "standard", "exit", "rules", "interruptible")


class Go:
    """A rule: leave for the activity named `to` if `when(agent, world)` holds.

    `after` is an outcome, or several: the rule fires only if the agent's last attempt ended so.
    With neither, it always fires. `label` is its text in a drawing.
    """

    def __init__(
        self,
        to: str,
        when: OfAgent | None = None,
        *,
        after: str | Iterable[str] = (),
        label: str | None = None,
    ) -> None:
        if not isinstance(to, str):
            raise ModelError(f"Go takes the name of an activity, not {to!r}.")
        if when is not None:
            checks.function_of_agent(when, ARGUMENTS, f"The condition of Go({to!r})")
        if not isinstance(label, str | None):
            raise ModelError(f"The label of Go({to!r}) must be text, not {label!r}.")
        self.to, self.when, self.label = to, when, label
        self.after = tuple(
            checks.one_of(each, OUTCOMES, f"In Go({to!r}), after") for each in _listed(after)
        )


class Activity:
    """A node of a graph.

    `duration` is a number, a function of (agent, world), or an `Interaction`, which the activity
    then performs. Without one the activity is timeless. An interaction may have a `target` family,
    or a tuple of them, and a row's options, except those of a rate.

    `entry`, `standard` and `exit` are each a function of (agent, world), or a list of them.
    `rules` are tested in order. `interruptible` lets an INTERRUPT row cut the activity short.
    """

    def __init__(
        self,
        name: str,
        duration: float | OfAgent | Interaction | None = None,
        target: type[Agent] | tuple[type[Agent], ...] | None = None,
        *,
        entry: Actions = (),
        standard: Actions = (),
        exit: Actions = (),
        rules: Go | Iterable[Go] = (),
        interruptible: bool = False,
        **options: Any,
    ) -> None:
        if not (isinstance(name, str) and name):
            raise ModelError(f"An activity's name must be text, not {name!r}.")
        duration = as_time(duration, f"The duration of {name}")
        self.name, self.duration = name, duration
        self.target = tuple(target) if isinstance(target, list) else target
        self.entry = _actions(entry, f"An entry action of {name}")
        self.standard = _actions(standard, f"A standard action of {name}")
        self.exit = _actions(exit, f"An exit action of {name}")
        self.rules: tuple[Go, ...] = _in_order(rules, f"A rule of {name}")
        self.interruptible, self.options = interruptible, options
        self._check_duration()
        self._check_rules()

    def _check_duration(self) -> None:
        name, duration = self.name, self.duration
        for option in self.options:
            if option not in _ROW_OPTIONS:
                advice = suggest(option, [*_KEYWORDS, *_ROW_OPTIONS])
                if option == "after_interrupt":
                    advice = "Give it to the activity's Interaction."
                raise ModelError(f"The activity {name} has no option {option!r}. {advice}")
            if self.target is None:
                raise ModelError(f"The activity {name} has {option}, but no target family.")
        if isinstance(duration, Interaction | type):
            check_interaction(duration, targeted=self.target is not None)
            assert isinstance(duration, Interaction)
            if self.target is not None and self.options.get("when_busy") is None:
                check_when_busy_is_needless(f"The activity {name}", duration, None)
        elif self.target is not None:
            raise ModelError(
                f"The activity {name} has a target, so it needs an Interaction in place of its "
                "duration."
            )
        elif callable(duration):
            checks.function_of_agent(duration, ARGUMENTS, f"The duration of {name}")
        elif duration is not None:
            checks.non_negative(duration, f"The duration of {name}")
        if self.interruptible not in (True, False):
            raise ModelError(
                f"{name}.interruptible must be True or False, not {self.interruptible!r}."
            )
        if self.interruptible and duration is None:
            raise ModelError(f"The activity {name} is interruptible, but has no duration.")

    def _check_rules(self) -> None:
        for place, rule in enumerate(self.rules, 1):
            if not isinstance(rule, Go):
                raise ModelError(f"A rule of {self.name} must be a Go(to, when), not {rule!r}.")
            if rule.when is None and not rule.after and place < len(self.rules):
                raise ModelError(
                    f"In {self.name}, Go({rule.to!r}) always fires, so the rules after it would "
                    "never be tested. Put it last."
                )


def _listed(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)


def _in_order(value: Any, what: str) -> tuple[Any, ...]:
    if isinstance(value, set | frozenset):
        raise ModelError(f"{what} is in a set, whose order differs from run to run. Use a list.")
    return _listed(value)


def _actions(given: Actions, what: str) -> tuple[OfAgent, ...]:
    actions = _in_order(given, what)
    for action in actions:
        checks.function_of_agent(action, ARGUMENTS, what)
    return actions
