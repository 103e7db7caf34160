"""Agents and their families."""

from collections.abc import Callable
from dataclasses import Field
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NoReturn

from evsim.inspection.files import is_evsims
from evsim.model import checks
from evsim.model.errors import ModelError

_HOW_TO_PLACE = "Use world.spawn(..., at=(x, y)), world.move or world.forward."
READ_ONLY = {
    "id": "Ids are given in spawn order.",
    "alive": "Use world.remove.",
    "x": _HOW_TO_PLACE,
    "y": _HOW_TO_PLACE,
}


class BuiltIn(property):
    """One of the attributes that every agent has, and that no model can set or declare."""


def built_in(name: str, read: Callable[[Any], Any]) -> BuiltIn:
    def refuse(agent: "Agent", value: object) -> NoReturn:
        raise ModelError(f"{agent!r}.{name} cannot be set. {READ_ONLY[name]}")

    return BuiltIn(read, refuse)


class Agent:
    """Subclass this to declare a family. Annotated class attributes are its fields.

    `heading` is in radians, counter-clockwise from +x. `idle` is how long an agent with nothing
    to do rests before it is asked again; None means until it is woken.
    """

    heading: float = 0.0
    idle: float | None = 1.0
    _evsim_place: Any = None  # Where it is on a pathway.

    if TYPE_CHECKING:
        _evsim: Any  # The kernel's side of this agent.

        @property
        def id(self) -> int: ...
        @property
        def alive(self) -> bool: ...
        @property
        def x(self) -> float: ...
        @property
        def y(self) -> float: ...

    else:
        # Speed: attrgetter reads without a Python call.
        id = built_in("id", attrgetter("_evsim.id"))
        alive = built_in("alive", attrgetter("_evsim.alive"))
        x = built_in("x", attrgetter("_evsim.x"))
        y = built_in("y", attrgetter("_evsim.y"))
        # By id and not by address, so that a set of agents has the same order in every run.
        __hash__ = property(attrgetter("_evsim.id.__hash__"))

    def __init__(self, *args: object, **fields: object) -> None:
        name = type(self).__name__
        raise ModelError(f"Agents are made by the world: write world.spawn({name}, ...).")

    @classmethod
    def __subclasses__(cls) -> list[Any]:
        """Without those that compiled runs make, which have a slot for the kernel's side."""
        found: list[Any] = type.__subclasses__(cls)
        return [each for each in found if "_evsim" not in type.__getattribute__(each, "__dict__")]

    def __repr__(self) -> str:
        return f"{type(self).__name__} {self.id}"


def check_family(family: object, what: str) -> None:
    """Check that `family` is a well-formed subclass of Agent."""
    if not (isinstance(family, type) and issubclass(family, Agent)):
        raise ModelError(f"{what} must be a family, a subclass of Agent, not {family!r}.")
    name = family.__name__
    if family.__init__ is not Agent.__init__:
        raise ModelError(
            f"{name} has an __init__ (or is a dataclass), which would never be called. Declare "
            f"fields as annotated class attributes and set them with world.spawn({name}, ...)."
        )
    fields = checks.annotated(family)
    for own, advice in READ_ONLY.items():
        if own in fields or not isinstance(getattr(family, own), BuiltIn):
            raise ModelError(f"{name}.{own} is built in and cannot be declared. {advice}")
    for base in filter(is_evsims, family.__mro__):
        for own, value in vars(base).items():
            acts = isinstance(value, property) and value.fset  # A plain value would do nothing.
            if acts and not isinstance(getattr(family, own), property):
                raise ModelError(
                    f"{name}.{own} is built in to a {base.__name__} and cannot have a default. "
                    f"Delete it, and write world.spawn({name}, {own}=...)."
                )
    for field in fields:
        if isinstance(getattr(family, field, None), Field):
            raise ModelError(f"{name}.{field} needs a plain default, such as []. It is copied.")
    if family.idle is not None and not isinstance(family.idle, property):
        checks.non_negative(family.idle, f"{name}.idle")
