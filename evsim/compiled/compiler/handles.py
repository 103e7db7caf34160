"""evsim's own types. Each is one 64-bit word at run time."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Meaning:
    """What a word stands for."""

    def join(self, other: "Meaning") -> "Meaning | None":
        """The type of a variable that may hold either."""
        return None

    @property
    def is_integer(self) -> bool:
        return False


@dataclass(frozen=True)
class Address(Meaning):
    """A struct's address. Only the core sees these."""

    struct: Any

    @property
    def is_integer(self) -> bool:
        return True


@dataclass(frozen=True)
class Agents(Meaning):
    """The address of an agent whose class is one of these families, given by their numbers."""

    families: frozenset[int]

    def join(self, other: Meaning) -> Meaning | None:
        return Agents(self.families | other.families) if isinstance(other, Agents) else None

    def __str__(self) -> str:
        return "an agent"


@dataclass(frozen=True)
class Families(Meaning):
    """The number of one of these families."""

    families: frozenset[int]

    def join(self, other: Meaning) -> Meaning | None:
        return Families(self.families | other.families) if isinstance(other, Families) else None

    def __str__(self) -> str:
        return "a family"


@dataclass(frozen=True)
class Symbol(Meaning):
    """The code of a text, or of a member of an enum."""

    base: Any

    def join(self, other: Meaning) -> Meaning | None:
        texts = (
            isinstance(other, Symbol) and issubclass(other.base, str) and issubclass(self.base, str)
        )
        return Symbol(str) if texts else None

    @property
    def is_integer(self) -> bool:
        return issubclass(self.base, int)

    def __str__(self) -> str:
        return str(self.base.__name__)


@dataclass(frozen=True, eq=False)
class Static(Meaning):
    """A function, class, module or other object that is fixed when the code is compiled."""

    value: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Static) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)

    def __str__(self) -> str:
        return str(getattr(self.value, "__name__", f"a {type(self.value).__name__}"))


@dataclass(frozen=True)
class Lattice(Meaning):
    """A Moore or a VonNeumann that is made in a method. The word is the bits of its distance."""

    shape: type

    def __str__(self) -> str:
        return f"a {self.shape.__name__}"


@dataclass(frozen=True)
class Parameters(Meaning):
    """`self`: the address of an interaction's parameters."""

    representative: int

    def __str__(self) -> str:
        return "the interaction"


@dataclass(frozen=True)
class Service(Meaning):
    """The world, its random stream, or its current record."""

    name: str

    def __str__(self) -> str:
        return self.name


WORLD, RANDOM, CURRENT = Service("world"), Service("world.random"), Service("world.current")


@dataclass(frozen=True)
class Method(Meaning):
    """The word is the receiver's."""

    receiver: Meaning
    name: str

    def join(self, other: Meaning) -> Meaning | None:
        if isinstance(other, Method) and other.name == self.name:
            receiver = self.receiver.join(other.receiver)
            return receiver and Method(receiver, self.name)
        return None

    def __str__(self) -> str:
        return f"the method {self.name}"
