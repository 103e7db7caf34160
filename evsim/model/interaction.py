"""Interactions: what agents do, for how long, and whom they hold meanwhile."""

from collections.abc import Callable
from difflib import get_close_matches
from enum import StrEnum
from inspect import isfunction, signature
from math import inf
from typing import Any

from evsim.model import checks
from evsim.model.distribution import as_time
from evsim.model.errors import ModelError, suggest


class Occupancy(StrEnum):
    """Whether an interaction holds its target. It always holds its source."""

    EXCLUSIVE = "exclusive"
    PARALLEL = "parallel"


EXCLUSIVE = Occupancy.EXCLUSIVE
PARALLEL = Occupancy.PARALLEL
INSTANT = "instant"  # What records show for an instantaneous interaction, which holds nobody.
OFF_DUTY = "off duty"  # And for a spell off duty.


class AfterInterrupt(StrEnum):
    """How an interaction on a QUEUE row goes on, once it has lost a target and got another."""

    RESUME = "resume"
    RESTART = "restart"


RESUME = AfterInterrupt.RESUME
RESTART = AfterInterrupt.RESTART

ARGUMENTS = "source, target, world"
METHODS = {
    "trigger": ARGUMENTS,
    "prerequisite": ARGUMENTS,
    "begin": ARGUMENTS,
    "effect": ARGUMENTS,
    "abandon": f"{ARGUMENTS}, progress",
}
_FLAGS = ("interruptible", "keeps")
_SYNONYMS = {"precondition": "prerequisite", "condition": "prerequisite"}


class Interaction:
    """Subclass this, give it a `duration`, and override the methods that you need.

    `duration` is a number, a distribution or a method of (source, target, world). Keywords override
    class attributes. `name`, the class's name unless set, is what traces and summaries show.
    `source_needs` and `target_needs` name the methods and fields that it uses, so that a family
    without one is reported when the row is made. On a QUEUE row, `after_interrupt` may be RESUME
    or RESTART.
    """

    name: str = "Interaction"
    duration: Any = None
    occupancy: str | None = None
    interruptible: bool = False
    after_interrupt: str | None = None
    keeps: bool = False
    source_needs: tuple[str, ...] = ()
    target_needs: tuple[str, ...] = ()
    _evsim_target_bounds = (0, inf)  # The least and the most that it can work with.

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "name" not in vars(cls):
            cls.name = cls.__name__

    def __init__(self, **params: Any) -> None:
        cls = type(self)
        declared = checks.annotated(cls)
        known = [name for name in {*dir(cls), *declared} if not name.startswith("_")]
        for name, value in params.items():
            if name not in known:
                raise ModelError(
                    f"{cls.__name__} has no parameter {name!r}. {suggest(name, sorted(known))}"
                )
            setattr(self, name, value)

    def trigger(self, source: Any, target: Any, world: Any) -> bool:
        """The motive, asked once per candidate per decision. It may be random."""
        return True

    def prerequisite(self, source: Any, target: Any, world: Any) -> bool:
        """What must stay true. It is checked again later, so chance belongs in the trigger."""
        return True

    def begin(self, source: Any, target: Any, world: Any) -> None:
        """Called at the start."""

    def effect(self, source: Any, target: Any, world: Any) -> None:
        """The change that the interaction makes, at its end or its start."""

    def abandon(self, source: Any, target: Any, world: Any, progress: float) -> None:
        """Called once if the interaction ends without its effect; `progress` is in [0, 1]."""

    def _evsim_hooks(self) -> Any:
        """For layers: its `RowHooks`."""
        return None


def own_method(interaction: Interaction, name: str) -> Callable[..., Any] | None:
    """The interaction's method `name`, or None where the default stands."""
    method: Callable[..., Any] = getattr(interaction, name)
    return None if getattr(method, "__func__", None) is getattr(Interaction, name) else method


def is_instant(interaction: Interaction, rate: object) -> bool:
    """Whether it is instantaneous, in a row with that rate."""
    return rate is not None and not callable(interaction.duration) and not interaction.duration


def occupancy_of(interaction: Interaction, rate: object) -> str:
    """As records show it."""
    declared = str(interaction.occupancy or EXCLUSIVE).lower()
    return INSTANT if is_instant(interaction, rate) else declared


def check_interaction(interaction: object, targeted: bool, rate: object = None) -> None:
    """Check that `interaction` can run in a row with a target, or in one without."""
    if isinstance(interaction, type) and issubclass(interaction, Interaction):
        raise ModelError(f"A row takes an instance: write {interaction.__name__}().")
    if not isinstance(interaction, Interaction):
        raise ModelError(f"A row's second argument must be an Interaction, not {interaction!r}.")
    name = interaction.name
    if not isinstance(name, str) or not name:
        raise ModelError(f"{type(interaction).__name__}.name must be text, not {name!r}.")
    for parameter in checks.annotated(type(interaction)):
        if not parameter.startswith("_") and not hasattr(interaction, parameter):
            raise ModelError(f"{name}.{parameter} has no default: write {name}({parameter}=...).")
    if interaction.duration is not None:
        duration = interaction.duration
        if (checked := check_span(duration, f"{name}.duration")) is not duration:
            vars(interaction)["duration"] = checked
    elif rate is None:
        raise ModelError(
            f"{name} needs a duration: a number, or a method of ({ARGUMENTS}). If it happens at a "
            "rate and takes no time, give its Row a rate=... instead."
        )
    for flag in _FLAGS:
        if (value := getattr(interaction, flag)) not in (True, False):
            raise ModelError(f"{name}.{flag} must be True or False, not {value!r}.")
    if interaction.after_interrupt is not None:
        checks.one_of(interaction.after_interrupt, AfterInterrupt, f"{name}.after_interrupt")
    if not is_instant(interaction, rate):
        _check_occupancy(interaction, targeted)
    elif interaction.keeps or getattr(interaction._evsim_hooks(), "needs_duration", False):
        does = "keeps its target" if interaction.keeps else "acts while it lasts"
        raise ModelError(f"{name} {does}, so it cannot be instantaneous. Give it a duration.")
    check_methods(interaction)


def check_primitives(interaction: Interaction, source: type, target: type | None) -> None:
    for role, family in (("source", source), ("target", target)):
        needs = getattr(interaction, f"{role}_needs")
        # A model may have a parameter of its own by that name.
        if family is None or not isinstance(needs, tuple | list | str):
            continue
        has = [*dir(family), *checks.annotated(family)]
        names = [needs] if isinstance(needs, str) else needs
        if lacks := [name for name in names if isinstance(name, str) and name not in has]:
            close = get_close_matches(lacks[0], [n for n in has if not n.startswith("_")], n=1)
            raise ModelError(
                f"{interaction.name} needs its {role} to have {', '.join(lacks)}, and "
                f"{family.__name__} does not.{f' It has {close[0]!r}.' if close else ''}"
            )


def check_targets(interaction: Interaction, targeted: bool, many: bool = False) -> None:
    least, most = interaction._evsim_target_bounds
    if least and not targeted:
        raise ModelError(
            f"{interaction.name} needs a target, so it needs a row with a target family."
        )
    if many and most == 1:
        raise ModelError(
            f"{interaction.name} takes one target, so its row cannot have a count or a tuple."
        )


def check_span(span: object, what: str) -> Any:
    """Check a duration or a patience: a number, a distribution, or a function that gives one.

    Gives it in the form that the kernel takes.
    """
    span = as_time(span, what)
    if callable(span):
        checks.function(span, ARGUMENTS, what)
    else:
        checks.non_negative(span, what)
    return span


def _check_occupancy(interaction: Interaction, targeted: bool) -> None:
    name, occupancy = interaction.name, interaction.occupancy
    if occupancy is not None:
        occupancy = checks.one_of(occupancy, Occupancy, f"{name}.occupancy")
    elif targeted:
        raise ModelError(
            f"{name} has a target, so it needs an occupancy: EXCLUSIVE if it holds the target, "
            "PARALLEL if any number may share it."
        )
    if interaction.keeps and not (targeted and occupancy == EXCLUSIVE):
        raise ModelError(f"{name} has keeps=True, so it must be EXCLUSIVE and have a target.")


def check_methods(interaction: Interaction) -> None:
    unused = []
    for name, arguments in METHODS.items():
        if own_method(interaction, name):
            checks.function(getattr(interaction, name), arguments, f"{interaction.name}.{name}")
        else:
            unused.append(name)
    _check_spelling(interaction, unused)


def _check_spelling(interaction: Interaction, unused_methods: list[str]) -> None:
    """A misspelt method or flag is never read, and the model would run without a word."""
    cls = type(interaction)
    unused_flags = [flag for flag in _FLAGS if not getattr(interaction, flag)]
    for name in sorted(set(dir(cls)) - set(dir(Interaction))):
        value = getattr(cls, name)
        if name.startswith("_"):
            continue
        if isfunction(value) and len(signature(value).parameters) >= 4:
            candidates = unused_methods
        elif value is True:
            candidates = unused_flags
        elif isinstance(value, AfterInterrupt) and interaction.after_interrupt is None:
            raise ModelError(
                f"Nothing reads {interaction.name}.{name}. Did you mean 'after_interrupt'?"
            )
        else:
            continue
        close = get_close_matches(_SYNONYMS.get(name, name.lower()), candidates, n=1, cutoff=0.85)
        if close and not _is_used(cls, name):
            raise ModelError(f"Nothing reads {interaction.name}.{name}. Did you mean {close[0]!r}?")


def _is_used(cls: type, name: str) -> bool:
    methods = (value for base in cls.__mro__ for value in vars(base).values() if isfunction(value))
    return any(name in method.__code__.co_names for method in methods)
